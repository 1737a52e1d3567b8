//! Programs that must not build, with the errors that users see, and their nearest neighbours that
//! must. After changing a message, refresh the `.stderr` files with `TRYBUILD=overwrite`.

use pto_runtime::prelude::*;

#[device(simt)]
fn lane() -> u32 {
    lane_id()
}

#[simt_vf(launch_bounds = 2048, target = Ascend950)]
fn simt(remote: Sym<u32>, local: Gm<u32>, pairs: Sym<half2>, wide: Gm<u64>) {
    put(remote, local, 1, lane());
    put_bits::<32>(pairs, pairs, 1, 0);
    atomic_cas(wide, 0, 1);
    atomic_cas(ub!(u32, 1), 0, 1);
    let mut x = match local[0] as u8 {
        0..=254 => 1,
        255 => 2,
    };
    x += const { 2u32.pow(3) };
    local[0] = x;
}

#[vector(target = Ascend950)]
fn caller(remote: Sym<u32>, pairs: Sym<half2>, wide: Gm<u64>) {
    vf_call!(dim3(32, 1, 1), simt(remote, remote, pairs, wide));
}

#[test]
fn the_neighbours_build_and_verify() {
    caller::ir().verify().unwrap();
}

#[test]
fn rejected_programs_fail_with_clear_errors() {
    trybuild::TestCases::new().compile_fail("tests/rejected/*.rs");
}

/// The messages in which rustc shows how kernels are staged, and gives us no way to prevent it.
const SHOW_STAGING: &[&str] = &[
    // rustc suggests a missing argument by its type.
    "this method takes 1 argument but 0 arguments were supplied",
    // A note names the `impl` of a built-in method whose bound has failed.
    "items of type `f32` have no total order",
    "a kernel has no heap, so it cannot make a `Vec<u32>`",
];

#[test]
fn no_other_message_shows_how_kernels_are_staged() {
    let mut found = Vec::new();
    for entry in std::fs::read_dir("tests/rejected").unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "stderr") {
            for message in std::fs::read_to_string(path).unwrap().split("\n\n") {
                let mut words = message.split(|c: char| !c.is_alphanumeric() && c != '_');
                if words.any(|word| ["Val", "Place", "__private"].contains(&word)) {
                    found.push(
                        message.lines().next().unwrap().split_once(": ").unwrap().1.to_owned(),
                    );
                }
            }
        }
    }
    let mut expected = SHOW_STAGING.to_vec();
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}
