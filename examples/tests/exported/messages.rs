//! What kernels print, how they fail, and what they are called.

use std::fmt::Write;

use pto_ir::ir::{Constant, Scalar, Shown, Template};
use pto_runtime::prelude::*;

use crate::export::{Export, QUICKLY, kernel};
use crate::scalars::{edges, types};

const PLACEHOLDERS: &str =
    "{} {:?} {:9}| {:é^+12.1} {:<6.0}| {:012.3} {:.30} {:e} {:.2E} {:#x} {:#012b} {:o} {:X?}";

/// The text, as it is written between quotes in IR.
fn quoted(text: &str) -> String {
    format!("{text:?}")
}

#[test]
fn every_placeholder_prints_what_the_simulator_prints() {
    let (mut kernels, mut expected, mut random) =
        (Vec::new(), String::new(), fastrand::Rng::with_seed(2));
    for ty in types() {
        let fits =
            |placeholder: &&str| Template::parse(placeholder).unwrap().check(&[ty.into()]).is_ok();
        let placeholders = Vec::from_iter(PLACEHOLDERS.split(' ').filter(fits));
        let format = format!("{ty} 100%s %n \"*/ \\ ??/ {{{{}}}} {}\n", placeholders.join(" "));
        let mut values = edges(ty);
        values.extend((0..if ty.is_float() { 200 } else { 0 }).map(|_| random.u64(..)));
        for &bits in &values {
            let shown = vec![Shown::Scalar(Constant::from_bits(ty, bits)); placeholders.len()];
            expected += &Template::parse(&format).unwrap().render(shown);
        }
        let value = if ty == Scalar::Bool { "gt %bits, 0_u8" } else { "bitcast %bits" };
        let text = format!(
            "simt(1) @show(%prints: gm<u32>, %values: gm<u64>) {{
            var $n: usize\n%flag: u32 = pto.mem.load %prints, 0_u32\n%len: usize = pto.buffer.len %values
            %is_silent: bool = eq %flag, 0_u32\nloop ^0 {{\n%n: usize = get $n\n%is_over: bool = eq %n, %len
            %leaves: bool = or %is_over, %is_silent\nif %leaves {{\nbreak ^0\n}}
            %word: u64 = pto.mem.load %values, %n\n%bits: {} = cast %word\n%x: {ty} = {value}
            print stdout {} {}\n%next: usize = add %n, 1_usize\nset $n, %next\n}}\n}}\n",
            ty.unsigned(),
            quoted(&format),
            vec!["%x"; placeholders.len()].join(", ")
        );
        kernels.push((kernel(&text).unwrap(), values));
    }
    let export = Export::cuda(1, |pe| {
        let prints = pe.alloc::<u32>(1)?;
        prints.write(&[0])?;
        kernels.iter().try_for_each(|(ir, bits)| {
            let values = pe.alloc::<u64>(bits.len())?;
            values.write(bits)?;
            ir.launch(pe, 1, 1, &[(&prints).into(), (&values).into()])
        })
    });
    export.set_first_input(1);
    let printed = export.assert_replays(&[]);
    expected += "[SKIPPED] PE 0: its host reads nothing, so no result is compared\n";
    expected += "[SUCCESS] PE 0\n";
    printed.lines().zip(expected.lines()).for_each(|(found, expected)| assert_eq!(found, expected));
    assert_eq!(printed.len(), expected.len());
    export.assert_builds(&[QUICKLY]);
}

#[simt_vf]
fn misbehave(choice: Gm<u32>, data: Sym<i32>) {
    let (how, near, mut array) = (choice[0], ub!(i32, 4), [0; 4]);
    let beyond = how as usize + 2;
    assert!(how != 1, "100%d \"wrong\" */ \\ {:#x} {data:?}", how + 254); // A backslash ends this line. \
    assert_eq!(how.checked_sub(2).filter(|&rest| rest == 0), None);
    match how {
        3 => data[beyond] = 1,
        4 => near[beyond] = 1,
        5 => array[beyond] = 1,
        6 => put(data, data.at(1), beyond, 0),
        7 => p(data, 1, how),
        8 => data[0] = data.at(beyond).len() as i32,
        9 => data[0] = 1 / data[1],
        10 => iput(data, data.at(1), 4, 1, 2, 0),
        _ => {}
    }
    data[3] = array[how as usize % 4];
}

#[test]
fn a_kernel_stops_where_the_simulator_stops_it() {
    let program = |pe: &Pe, how: u32| {
        let choice = pe.alloc::<u32>(1)?;
        choice.write(&[how])?;
        misbehave::launch(pe, (1, 1), &choice, &pe.symmetric_zeroed(4)?)
    };
    let export = Export::cuda(1, |pe| program(pe, 0));
    for how in 1..=10 {
        let error = World::new(1).run(|pe| program(pe, how)).unwrap_err();
        export.set_first_input(how);
        let printed = export.assert_fails("[FAILURE] PE 0");
        let expected = match how {
            1 | 2 => format!(
                "panicked at messages.rs:{}: {}",
                error.location().unwrap().1,
                error.message()
            ),
            9 => "by zero".into(),
            _ => "is out of bounds".into(),
        };
        assert!(printed.contains(&expected), "{how}: no {expected:?} in {printed}");
    }
    // This store lands in the room that the replay leaves after each buffer.
    export.set_first_input(3);
    export.assert_replays(&["BOUNDS_CHECKS=0"]);
    export.assert_builds(&["BOUNDS_CHECKS=0"]);
}

#[test]
fn names_stay_names() {
    let names = "float class this new int linux unix errno stdout NULL EOF M_PI M_PI.1 INT32_MIN threadIdx blockDim uint32_t \
        size_t rs kernels dim3 stream blocks threads taken active done t sa_handler sched_priority rs_shared_memory \
        __syncthreads nvshmem_quiet printf x_data x_len _ main assert isascii isdigit_l sigmask htobe32 launch_main min";
    let names = Vec::from_iter(names.split(' '));
    let mut body = String::from(
        "%0: ub<u32> = pto.buffer.alloc 1\npto.mem.store %0, 0_u32, 1_u32\n%1: u32 = pto.mem.load %0, 0_u32\n",
    );
    for (n, name) in names.iter().enumerate() {
        writeln!(body, "%{name}: u32 = add %1, {n}_u32\npto.mem.store %x, {n}_u32, %{name}")
            .unwrap();
    }
    let mut kernels = vec![
        kernel(&format!("simt(1) @locals(%x: gm<u32>) {{\n{body}pto.shmem.quiet\n}}\n")).unwrap(),
    ];
    for (n, name) in names.iter().enumerate().filter(|(_, name)| !name.contains('.')) {
        let body = format!("%0: u32 = pto.atomic.add %{name}, {n}_u32");
        kernels
            .push(kernel(&format!("simt(1) @{name}(%{name}: gm<u32>) {{\n{body}\n}}\n")).unwrap());
    }
    let export = Export::cuda(1, |pe| {
        let data = pe.alloc_zeroed::<u32>(names.len())?;
        kernels.iter().try_for_each(|ir| ir.launch(pe, 1, 1, &[(&data).into()]))?;
        data.read().map(drop)
    });
    export.assert_replays(&[]);
    export.assert_builds(&[QUICKLY]);
}
