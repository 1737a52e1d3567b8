//! `run`, with files that NumPy wrote.

use super::*;

/// The type, the shape and the data.
fn contents(path: &Path) -> (String, Vec<u64>, Vec<u8>) {
    let bytes = std::fs::read(path).unwrap();
    let mut rest = &bytes[..];
    let header = npyz::NpyHeader::from_reader(&mut rest).unwrap();
    (header.dtype().descr(), header.shape().to_vec(), rest.to_vec())
}

#[track_caller]
fn assert_doubles(element: &str, options: &str, input: &str, expected: &str) {
    let folder = tempfile::tempdir().unwrap();
    let threads = if element.ends_with('2') && !element.ends_with("32") { 12 } else { 24 };
    let line =
        format!("run - --threads {threads} --arg x=NUMPY/{input}.npy --out x=out.npy {options}");
    pto_in(folder.path(), &line, double(element).as_bytes()).output();
    assert_eq!(
        contents(&folder.path().join("out.npy")),
        contents(&Path::new(NUMPY).join(format!("{expected}.npy")))
    );
}

#[test]
fn every_element_type_goes_in_and_out() {
    let types = "i8:i1 i16:i2 i32:i4 i64:i8 isize:i8 u8:u1 u16:u2 u32:u4 u64:u8 usize:u8 f16:f2 bf16:f4 f32:f4 f64:f8 half2:f2 bf16x2:f4";
    for (element, dtype) in types.split(' ').filter_map(|pair| pair.split_once(':')) {
        assert_doubles(element, "--pes 1", dtype, &format!("{dtype}-doubled"));
    }
    assert_doubles("bf16", "--pes 1", "bf16-bits", "f4-doubled");
}

#[test]
fn every_layout_reads_the_same() {
    for input in ["fortran", "big-endian", "version-2"] {
        assert_doubles("f32", "--pes 1", input, "f4-doubled");
    }
}

#[test]
fn every_mode_stacks_the_pes() {
    for mode in ["run", "check", "time"] {
        assert_doubles("f32", &format!("--pes 2 --mode {mode}"), "f4", "stacked");
    }
}

const PASS_ON: &str = "ptoir 1
target ascend910b
vector @pass_on(%inbox: sym<f32>, %message: gm<f32>, %count: usize) {
  %me: u32 = pto.id.my_pe
  %other: u32 = xor %me, 1_u32
  pto.shmem.put %inbox, %message, %count, %other
}";

#[test]
fn each_pe_can_have_its_own_files() {
    let folder = tempfile::tempdir().unwrap();
    for (pe, name) in ["f4", "f4-doubled"].into_iter().enumerate() {
        std::fs::copy(format!("{NUMPY}/{name}.npy"), folder.path().join(format!("in{pe}")))
            .unwrap();
    }
    let line =
        "run - --arg inbox=empty:2x3x4 --arg message=in{pe} --arg count=24 --out inbox=out{pe}";
    pto_in(folder.path(), line, PASS_ON.as_bytes()).output();
    let read = |name: &str| contents(&folder.path().join(name));
    assert_eq!([read("out0"), read("out1")], [read("in1"), read("in0")]);
}

#[test]
fn a_bad_argument_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let whole = std::fs::read(format!("{NUMPY}/f4.npy")).unwrap();
    for (name, bytes) in [
        ("short", &whole[..whole.len() - 1]),
        ("stub", &whole[..20]),
        ("scrap", &whole[..3]),
        ("nothing", b""),
        ("packed", b"\x1f\x8b\x08\0"),
        ("long", &[&whole[..], b"\0"].concat()),
        ("vast", b"\x93NUMPY\x02\0\xff\xff\xff\xff{"),
        ("text", b"1, 2, 3, 4, 5, 6"),
    ] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    for (arguments, phrase) in [
        ("--arg x=NUMPY/f8.npy", "holds float64, but `f32` needs float32"),
        ("--arg x=NUMPY/records.npy", "holds records"),
        ("--arg x=NUMPY/objects.npy", "objects.npy"),
        (
            "--arg x=short",
            "short is truncated: it has 95 bytes of data, and its shape [2, 3, 4] needs 96",
        ),
        ("--arg x=long", "long is too long: it has more than the 96 bytes"),
        ("--arg x=vast", "vast has a header longer than the limit"),
        ("--arg x=stub", "stub ends inside its header"),
        ("--arg x=scrap", "scrap ends inside its header"),
        ("--arg x=nothing", "nothing is empty"),
        ("--arg x=packed", "packed is compressed with gzip"),
        ("--arg x=NUMPY/archive.npz", "such as an .npz, and not a .npy file; unzip"),
        ("--arg x=text", "text is not a .npy file, since it lacks the header"),
        ("--arg x=/dev/zero", "/dev/zero is not a .npy file"),
        ("--arg x=.", ". cannot be read"),
        ("--arg x=missing", "missing cannot be read"),
        ("--arg x=zeros:many", "expected a shape"),
        ("", "`%x: gm<f32>` needs `--arg x=..`"),
        ("--arg y=1", "no parameter `y`; it takes (%x: gm<f32>)"),
        ("--arg x=zeros:1 --arg x=zeros:1", "given twice"),
    ] {
        pto_in(folder.path(), &format!("run - {arguments}"), double("f32").as_bytes())
            .fails(2, phrase);
    }
    pto("run - --arg inbox=zeros:1 --arg message=zeros:1 --arg count=-1", PASS_ON)
        .fails(2, "expected a `usize`");
}

#[test]
fn outputs_are_written_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("out"), "earlier").unwrap();
    let run = |rest: &str| {
        pto_in(
            folder.path(),
            &format!("run - --arg inbox=zeros:4 --arg message=zeros:4 --out inbox=out {rest}"),
            PASS_ON.as_bytes(),
        )
    };
    run("--arg count=5").fails(1, "error[out-of-bounds]");
    for (rest, phrase) in [
        ("--out message=no/folder", "cannot write no/folder"),
        ("--out message=folder/", "cannot write folder/"),
        ("--out message=./out", "two outputs would go to ./out"),
        ("--out message=a{pe} --out inbox=a1", "two outputs would go to a1"),
        ("--trace ./out", "two outputs would go to out"),
        ("--report new --out message=./new", "two outputs would go to ./new"),
        ("--trace new --report ./new", "would both go to ./new"),
        ("--out message=-", "/dev/stdout"),
        ("--no-data", "computes nothing"),
        ("--threads 2", "for SIMT kernels only"),
    ] {
        run(&format!("--arg count=4 {rest}")).fails(2, phrase);
    }
    assert_eq!(std::fs::read(folder.path().join("out")).unwrap(), b"earlier");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn an_output_keeps_its_link_and_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
    symlink("file", &link).unwrap();
    let run = || {
        pto_in(folder.path(), "run - --arg x=zeros:32 --out x=link", double("u8").as_bytes())
            .output()
    };
    run();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o666)).unwrap();
    run();
    assert!(link.is_symlink());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o666);
}

#[test]
fn an_option_of_check_mode_selects_it() {
    for option in ["--schedules 2", "--seed 1", "--model openshmem"] {
        let line = format!("run - --arg x=zeros:32 --blocks 2 {option}");
        pto(&line, &double("u8")).fails(1, "error[data-race]");
    }
}

#[test]
fn a_kernel_that_prints_to_a_closed_pipe_gets_an_error_and_no_panic() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(b"ptoir 1\nvector @greet() {\nprint stdout \"hello\\n\"\n}").unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_pto"));
    let output = command.arg("run").arg(file.path()).stdout(writer).output().unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    assert!(report.starts_with("error[io]"), "{report}");
}

/// Each first number lies just above the midpoint between 1 and the next number of its type.
#[test]
fn a_half_float_argument_rounds_once() {
    for (element, word, value, bits) in [
        ("f16", "u16", "1.00048828125000000000001", "3c01"),
        ("bf16", "u16", "1.00390625000000000000001", "3f81"),
        ("half2", "u32", "1.0004882813,-inf", "fc003c01"),
        ("bf16x2", "u32", "1.0039062501,2", "40003f81"),
    ] {
        let kernel = format!(
            "ptoir 1\nvector @k(%x: {element}) {{\n%bits: {word} = bitcast %x\nprint stdout \"{{:x}}\" %bits\n}}"
        );
        assert_eq!(pto(&format!("run - --pes 1 --arg x={value}"), &kernel).output(), bits);
    }
}

#[test]
fn the_timeline_can_go_to_standard_output() {
    let line = "run - --arg x=zeros:32 --trace /dev/stdout --report /dev/null --out x=/dev/null";
    assert!(pto(line, &double("u8")).output().contains("traceEvents"));
}
