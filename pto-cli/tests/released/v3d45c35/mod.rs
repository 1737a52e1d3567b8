//! The `pto` command of commit 3d45c35. That commit laid out the IR and wrote the profile in `files`.
//! NumPy wrote the arrays, which hold 1 to 24 in the shape (2, 3, 4).

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A copy of `files`, in which commands run.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("v3d45c35-cli").join(name);
        let _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir_all(&folder).unwrap();
        for entry in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/v3d45c35/files")).unwrap() {
            let entry = entry.unwrap();
            std::fs::copy(entry.path(), folder.join(entry.file_name())).unwrap();
        }
        Self(folder)
    }

    /// As in a shell, `PTO_X=..` is a variable and `<FILE` the standard input. Gives the status and both outputs.
    fn run(&self, line: &str) -> (i32, String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pto"));
        command.current_dir(&self.0).env_clear().stdin(Stdio::null());
        for word in line.split_whitespace() {
            match (word.split_once('=').filter(|_| word.starts_with("PTO_")), word.strip_prefix('<')) {
                (Some((name, value)), _) => command.env(name, value),
                (_, Some(file)) => command.stdin(File::open(self.0.join(file)).unwrap()),
                _ => command.arg(word),
            };
        }
        let output = command.output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    fn output(&self, line: &str) -> String {
        let (status, stdout, stderr) = self.run(line);
        assert_eq!(status, 0, "{line}\n{stderr}");
        stdout
    }

    fn text(&self, file: &str) -> String {
        std::fs::read_to_string(self.0.join(file)).unwrap()
    }

    fn write(&self, file: &str, text: &str) {
        std::fs::write(self.0.join(file), text).unwrap();
    }

    /// The dtype, the shape and the bytes of a row-major `.npy` file.
    fn array(&self, file: &str) -> (String, Vec<usize>, Vec<u8>) {
        let bytes = std::fs::read(self.0.join(file)).unwrap();
        let end = 12 + bytes[12..].iter().position(|&byte| byte == b'\n').unwrap() + 1;
        let header = String::from_utf8_lossy(&bytes[..end]).replace(' ', "");
        assert!(bytes.starts_with(b"\x93NUMPY") && header.contains("'fortran_order':False"));
        let field = |start: &str, end: char| header.split_once(start).unwrap().1.split_once(end).unwrap().0.to_owned();
        let shape = field("'shape':(", ')').split(',').filter_map(|extent| extent.parse().ok()).collect();
        (field("'descr':'", '\'')[1..].to_owned(), shape, bytes[end..].to_vec())
    }
}

/// 1 to 24 times `factor`, as often as the shape needs.
fn floats(shape: &[usize], factor: f32) -> (String, Vec<usize>, Vec<u8>) {
    let values = (0..shape.iter().product()).map(|i: usize| (i % 24 + 1) as f32 * factor);
    ("f4".into(), shape.into(), values.flat_map(f32::to_le_bytes).collect())
}

const PASS_ON: &str = "run pass_on.ptoir --blocks 1,2 --threads 12 --arg inbox=empty:4x6 --arg x=f4.npy --arg factor=-2.5";

#[test]
fn help_and_version() {
    let folder = Folder::new("help");
    for subcommand in ["new", "verify", "fmt", "lower", "run", "explain", "targets"] {
        assert!(folder.output("--help").contains(subcommand));
        assert!(folder.output(&format!("{subcommand} --help")).contains(subcommand));
    }
    assert!(folder.output("--version").starts_with("pto "));
    assert_eq!(folder.run("--no-such-flag").0, 2);
}

#[test]
fn verify() {
    let folder = Folder::new("verify");
    for file in ["pass_on.ptoir", "stamp.ptoir", "stamp.lowered.ptoir", "scalars.ptoir", "- <sum.ptoir"] {
        assert_eq!(folder.output(&format!("verify {file}")), "");
    }
    for (text, code) in [("no IR", "error[syntax]"), (&folder.text("stamp.ptoir").replace("gm<u32>", "gm<f32>"), "error[invalid-ir]")] {
        folder.write("bad.ptoir", text);
        let (status, _, stderr) = folder.run("verify bad.ptoir");
        assert!(status == 1 && stderr.contains(code), "{stderr}");
    }
}

#[test]
fn fmt() {
    let folder = Folder::new("fmt");
    let standard = folder.text("pass_on.ptoir");
    folder.write("untidy.ptoir", &standard.replace("  ", "\t").replace('\n', "\r\n"));
    assert_eq!(folder.output("fmt pass_on.ptoir --check"), "");
    assert_eq!(folder.run("fmt untidy.ptoir --check").0, 1);
    assert_eq!(folder.output("fmt - <untidy.ptoir"), standard);
    folder.output("fmt untidy.ptoir --write");
    assert_eq!(folder.text("untidy.ptoir"), standard);
}

#[test]
fn lower() {
    let folder = Folder::new("lower");
    for (options, chip) in [
        ("", "ascend950"),
        ("--emit lowered --target ascend910c", "ascend910c"),
        ("--profile ascend910b.toml", "ascend910b"),
        ("PTO_TARGET=ascend910c", "ascend910c"),
        ("PTO_PROFILE=ascend910b.toml", "ascend910b"),
    ] {
        folder.write("lowered.ptoir", &folder.output(&format!("lower stamp.ptoir {options}")));
        assert!(folder.text("lowered.ptoir").contains(&format!("target {chip}")), "{options}");
        folder.output("run lowered.ptoir --arg x=zeros:1 --out x=x.npy");
        assert_eq!(folder.array("x.npy").2, [0, 0, 0, 0, 1, 0, 0, 0]);
    }
    for stage in ["clif", "asm"] {
        assert!(!folder.output(&format!("lower - --emit {stage} <pass_on.ptoir")).is_empty());
    }
}

#[test]
fn run_takes_the_shared_options() {
    let folder = Folder::new("options");
    folder.write("ascend950.toml", "version = 1\nchip = \"ascend950\"\n");
    for options in [
        "--mode run --target ascend950 --workers 2 --step-limit 1000 --hang-timeout 0.5",
        "--mode check --model pto",
        "--model openshmem --seed 3 --schedules 2",
        "--mode time --profile ascend950.toml --trace trace.json --report report.html",
        "--dump ir,lowered,clif,asm --dump-dir dumps",
    ] {
        folder.output(&format!("{PASS_ON} --pes 3 --out inbox=out.npy {options}"));
        assert_eq!(folder.array("out.npy"), floats(&[3, 4, 6], -2.5), "{options}");
        std::fs::remove_file(folder.0.join("out.npy")).unwrap();
    }
    for file in ["trace.json", "report.html", "dumps/pass_on.ptoir", "dumps/pass_on.lowered.ptoir", "dumps/pass_on.clif", "dumps/pass_on.s"] {
        assert!(!folder.text(file).is_empty(), "{file}");
    }
    folder.output(&format!("{PASS_ON} --no-data"));
}

#[test]
fn run_reads_and_writes_a_file_for_each_pe() {
    let folder = Folder::new("each");
    folder.output("run - --arg x=zeros:2x1 --out x=in{pe}.npy <stamp.lowered.ptoir");
    assert_eq!(folder.array("in1.npy"), ("u4".into(), vec![2, 1], vec![1, 0, 0, 0, 0, 0, 0, 0]));
    folder.write("keep.ptoir", "ptoir 1\nvector @keep(%x: gm<u32>) {\n}\n");
    folder.output("run keep.ptoir --blocks 2,1,2 --arg x=in{pe}.npy --out x=all.npy");
    assert_eq!(folder.array("all.npy"), ("u4".into(), vec![2, 2, 1], [0u32, 0, 1, 0].map(u32::to_le_bytes).concat()));
}

#[test]
fn run_knows_every_dtype() {
    let folder = Folder::new("dtypes");
    let plain = [("i8", "i1"), ("i16", "i2"), ("i32", "i4"), ("i64", "i8"), ("isize", "i8"), ("u8", "u1"), ("u16", "u2"), ("u32", "u4"),
        ("u64", "u8"), ("usize", "u8"), ("f16", "f2"), ("f32", "f4"), ("f64", "f8"), ("bf16", "f4"), ("half2", "f2"), ("bf16x2", "f4")];
    let converted = [("f32", "fortran", "f4"), ("f32", "big-endian", "f4"), ("bf16", "bf16-bits", "f4")];
    for (element, input, output) in plain.map(|(element, file)| (element, file, file)).into_iter().chain(converted) {
        folder.write("keep.ptoir", &format!("ptoir 1\nvector @keep(%x: gm<{element}>) {{\n}}\n"));
        folder.output(&format!("run keep.ptoir --pes 1 --arg x={input}.npy --out x=out.npy"));
        assert_eq!(folder.array("out.npy"), folder.array(&format!("{output}.npy")), "{element} from {input}");
    }
}

#[test]
fn run_takes_scalars_and_ccus() {
    let folder = Folder::new("scalars");
    let printed = folder.output("run scalars.ptoir --pes 1 --arg a=true --arg b=-5 --arg c=2.5 --arg d=0.5 --arg e=1,2");
    assert_eq!(printed, "true -5 2.5 0.5 (1, 2)\n");
    folder.output("run sum.ptoir --pes 3 --arg x=f4.npy --arg total=zeros:24 --arg ccu=treduce.sum --out total=total{pe}.npy");
    assert_eq!(folder.array("total0.npy"), floats(&[24], 3.0));
    folder.write("idle.ptoir", "ptoir 1\ntarget ascend950\nvector @idle(%ccu: ccu) {\n}\n");
    for collective in ["tbroadcast", "tgather", "tscatter", "treduce.max", "treduce.min"] {
        folder.output(&format!("run idle.ptoir --arg ccu={collective}"));
    }
}

#[test]
fn run_tells_a_fault_from_bad_usage() {
    let folder = Folder::new("faults");
    let (status, _, stderr) = folder.run(&format!("{} --out inbox=out.npy", PASS_ON.replace("--threads 12", "")));
    assert!(status == 1 && stderr.contains("error[out-of-bounds]") && !folder.0.join("out.npy").exists(), "{stderr}");
    for arguments in ["", "--arg x=missing.npy", "--arg x=f4.npy", "--arg x=zeros:1 --pes 0"] {
        assert_eq!(folder.run(&format!("run stamp.ptoir {arguments}")).0, 2, "{arguments}");
    }
}

#[test]
fn explain() {
    let folder = Folder::new("explain");
    let listed = folder.output("explain");
    let codes = "assertion asymmetric-allocation collective-mismatch data-race deadlock divide-by-zero engine-fallback false-sharing host
        host-panic internal invalid-ir invalid-launch invalid-option invalid-pe invalid-profile invalid-transfer io misaligned missed-signal
        mpi out-of-bounds out-of-memory overflow shape-mismatch skipped-data skipped-read step-limit syntax unexpected-buffer
        uninitialized-read unwaited-event unwritten-buffer";
    for code in codes.split_whitespace() {
        assert!(listed.split_whitespace().any(|word| word == code), "{code}");
        assert!(folder.output(&format!("explain {code}")).contains(code));
    }
    assert_eq!(folder.run("explain no-such-code").0, 2);
}

#[test]
fn targets() {
    let folder = Folder::new("targets");
    for chip in ["ascend910b", "ascend910c", "ascend950"] {
        assert!(folder.output("targets").contains(chip));
        folder.write("own.toml", &folder.output(&format!("targets --profile-of {chip}")));
        assert!(folder.output("lower stamp.ptoir --profile own.toml").contains(&format!("target {chip}")));
    }
}

#[test]
fn new() {
    let folder = Folder::new("new");
    folder.output("new ring");
    assert!(folder.text("ring/Cargo.toml").contains("name = \"ring\"") && folder.text("ring/src/main.rs").contains("fn main"));
    folder.output("new other --git https://example.com/pto.git");
    assert!(folder.text("other/Cargo.toml").contains("git = \"https://example.com/pto.git\""));
    assert_eq!(folder.run("new ring").0, 2);
}
