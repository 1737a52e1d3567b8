//! `export`.

use super::*;

const SEND: &str =
    "ptoir 1\ntarget ascend950\nsimt(1) @send(%x: sym<u32>) {\n  pto.shmem.p %x, 7_u32, 0_u32\n}\n";

#[test]
fn a_kernel_is_printed_or_written_with_its_headers() {
    let printed = pto("export - --to cuda", &double("i32")).output();
    assert!(printed.contains("__global__ void __launch_bounds__(64) double_("), "{printed}");
    assert!(printed.contains("rs::add(old, old)"), "{printed}");

    let folder = tempfile::tempdir().unwrap();
    let export = || pto_in(folder.path(), "export - --to cuda --out out", double("i32").as_bytes());
    let read = |file: &str| std::fs::read_to_string(folder.path().join("out").join(file));
    assert_eq!(export().output(), "");
    assert_eq!(read("kernels/double_.cu").unwrap(), printed);
    assert!(read("Makefile").unwrap().contains("all: kernels") && read("replay.cpp").is_err());
    export().output();
    std::fs::write(folder.path().join("out/Makefile"), "mine").unwrap();
    export().fails(1, "holds Makefile");
    assert_eq!(read("Makefile").unwrap(), "mine");
}

#[test]
fn the_model_decides_whether_quiets_are_added() {
    assert!(pto("export - --to cuda", SEND).output().contains("nvshmem_quiet();"));
    assert!(!pto("export - --to cuda --model openshmem", SEND).output().contains("quiet"));
}

#[test]
fn bad_input_is_refused() {
    pto("export -", SEND).fails(2, "--to <PLATFORM>");
    pto("export - --to hip", SEND).fails(2, "expected cuda or ascend");
    pto("export missing.ptoir --to cuda", "").fails(2, "cannot read missing.ptoir");
    pto("export - --to cuda", &SEND.replace("7_u32", "7_u8")).fails(1, "<stdin>:4:3");
    let meets = "ptoir 2\nvector @k() {\n  pto.launch.sync_cores\n}\n";
    pto("export - --to cuda", meets)
        .fails(1, "CUDA has no barrier of vector or cube cores\n --> <stdin>:3:3");
}

#[test]
fn every_released_kernel_is_exported_or_refused() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../pto-runtime/tests/released/v3d45c35/ir");
    for file in std::fs::read_dir(folder).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let ran = pto("export - --to cuda", &text);
        if text.contains("\nsimt(") && !text.contains("\nvector ") {
            assert!(ran.output().contains("__global__"));
        } else if ran.status != 0 || text.contains("tile<") {
            ran.fails(1, "error[cannot-export]");
        }
    }
}
