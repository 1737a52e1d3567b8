//! What CUDA cannot do is refused at the user's line, all at once, and nothing is written.

use pto_runtime::prelude::*;

use super::{assert_refused, to_cuda};

#[vector]
fn tiled(data: Gm<f32>) {
    let sum = tile!(f32, 1, 8); // Refused: CUDA has no tiles
    tload(sum, data.matrix(1, 8)); // Refused: CUDA has no `view<gm, f32>`
}

#[cube]
fn cubic() {} // Refused: CUDA has no cube cores

#[simt_vf(launch_bounds = 2048)]
fn wide(data: Gm<f32>) {
    if thread_idx().x == 0 && thread_idx().z == 0 && block_idx().y == 0 {
        data[0] = 1.0;
    }
}

#[simt_vf]
fn by_warp(data: Sym<f32>) {
    if thread_idx().x < 32 {
        warp::put(data, data.at(1), 1, my_pe());
    }
}

#[vector(target = Ascend950)]
fn busy_caller(data: Gm<f32>) {
    vf_call!(dim3(32, 1, 1), wide(data));
    data[1] = 2.0; // Refused: can do nothing else but compute its arguments
    vf_call!(dim3(64, 1, 1), wide(data)); // Refused: need one constant `dim3`
}

#[vector]
fn meets() {
    barrier_all();
}

#[rustfmt::skip]
#[vector(target = Ascend950)]
fn hoards(data: Gm<f32>) { // Refused: at most 227 KiB of shared memory, but this kernel needs 240 KiB
    let near = ub!(f32, 240 * 256);
    near[0] = 1.0;
    data[0] = near[0];
}

#[vector]
fn shows_a_peer(data: Sym<f32>) {
    if data.len() == 0 {
        println!("{:?}", data.on(0)); // Refused: cannot print a `peer<f32>`
        println!("before\0after"); // Refused: cannot print `\0`
    }
}

fn program(pe: &Pe) -> Result<()> {
    let data = pe.symmetric_zeroed::<f32>(8)?;
    tiled::launch(pe, 1, &data)?;
    cubic::launch(pe, 1)?;
    wide::launch(pe, (1, 1024), &data)?;
    wide::launch(pe, (1, 1025), &data)?; // Refused: but this one has 1025
    wide::launch(pe, (1, dim3(1, 1, 65)), &data)?; // Refused: but this one has 65
    wide::launch(pe, (dim3(1, 65536, 1), 1), &data)?; // Refused: at most 65535 blocks along y and z
    by_warp::launch(pe, (1, 20), &data)?;
    by_warp::launch(pe, (1, 40), &data)?; // Refused: count on whole warps
    busy_caller::launch(pe, 1, &data)?;
    meets::launch(pe, 1)?;
    meets::launch(pe, 2)?; // Refused: can have only one block
    hoards::launch(pe, 1, &data)?;
    shows_a_peer::launch(pe, 1, &data)
}

#[test]
fn each_is_reported_at_its_line() {
    assert_refused("cuda", program, ("refusals.rs", include_str!("refusals.rs")));
}

#[test]
fn a_destination_must_name_a_platform_and_a_folder() {
    for destination in ["", "cuda", "cuda:", ":out", "rocm:out"] {
        let error = World::new(1).export(destination).run(|_| Ok(())).unwrap_err();
        assert_eq!(error.code(), "invalid-option");
        assert!(error.to_string().contains("expected `cuda:DIR` or `ascend:DIR`"), "{error}");
    }
    let folder = tempfile::tempdir().unwrap();
    let error = to_cuda(World::new(1).no_data(true), folder.path()).run(|_| Ok(())).unwrap_err();
    assert_eq!(error.message(), "`--export` needs the data of the run");
}
