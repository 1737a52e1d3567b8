//! What users read: the IR, and the report of a fault.

use pto_runtime::prelude::*;
use pto_runtime::{Dump, Ir};

#[device]
fn first_above(data: Gm<f32>, threshold: f32) -> usize {
    for i in 0..=data.len() {
        if data[i] > threshold {
            return i;
        }
    }
    data.len()
}

#[simt_vf(launch_bounds = 64)]
fn send(inbox: Sym<f32>, staged: Ub<f32>, count: usize) {
    block::put_nbi(inbox, staged, count, (my_pe() + 1) % n_pes());
}

#[vector(target = Ascend950)]
fn pipeline(inbox: Sym<f32>, data: Gm<f32>) {
    let (_padding, staged) = (ub!(u8, 5), ub!(f32, 16));
    let count = first_above(data, 0.5);
    assert!(count <= staged.len(), "{count} is \"too many\"");
    vf_call!(dim3(64, 1, 1), send(inbox, staged, count));
}

#[test]
fn the_ir_before_and_after_lowering() {
    let (ir, lowered) = (pipeline::ir(), pipeline::ir().lower(Target::Ascend950).unwrap());
    insta::assert_snapshot!("ir", ir);
    insta::assert_snapshot!("lowered", lowered);
    for stage in [ir, lowered] {
        assert_eq!(stage.to_string().parse::<Ir>().unwrap(), stage);
    }
}

fn launch_pipeline(world: World, data: f32) -> Result<Vec<()>> {
    world.run(|pe| {
        pipeline::launch(pe, 1, &pe.symmetric(16)?, &crate::oracle::upload(pe, &[data; 3])?)
    })
}

#[test]
fn the_report_of_a_fault_in_a_helper() {
    insta::assert_snapshot!("fault", launch_pipeline(World::new(1), 0.0).unwrap_err());
}

#[test]
fn each_stage_goes_to_its_own_file_even_if_the_kernel_is_cached() {
    let directory = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("dumps");
    let _ = std::fs::remove_dir_all(&directory);
    launch_pipeline(World::new(2), 1.0).unwrap();
    launch_pipeline(
        World::new(2).dump([Dump::Ir, Dump::Lowered, Dump::Clif, Dump::Asm]).dump_dir(&directory),
        1.0,
    )
    .unwrap();
    let read = |name| std::fs::read_to_string(directory.join(name)).unwrap();
    assert_eq!(read("pipeline.ptoir"), pipeline::ir().to_string());
    assert!(read("pipeline.lowered.ptoir").contains("engine mte"));
    assert!(read("pipeline.clif").contains("fcmp") && read("pipeline.s").contains("ret"));
}
