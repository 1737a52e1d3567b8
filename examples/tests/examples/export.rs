//! The examples with `--export`. The target `exported` builds and runs what they write.

use super::{SMALL, assert_succeeds, run};

const SIMT: [&str; 9] = [
    "claim_task",
    "halo",
    "hash_table",
    "hello_pe",
    "ll_allreduce",
    "moe",
    "moe_fp8",
    "peer_exchange",
    "simt_rma",
];

fn is_simt(line: &str) -> bool {
    SIMT.contains(&line.split(' ').next().unwrap())
}

#[test]
fn what_leaves_for_cuda_is_clean_under_openshmem() {
    for line in SMALL.into_iter().filter(|line| is_simt(line)) {
        let folder = tempfile::tempdir().unwrap();
        let options =
            format!("--pes 3 --mode check --schedules 2 --export cuda:{}", folder.path().display());
        let stderr = assert_succeeds(&format!("{line} {options}"), 3);
        assert!(stderr.starts_with("check: no fault in 2 schedules"), "{line}\n{stderr}");
        assert!(folder.path().join("data/pe2.bin").exists());
    }
}

#[test]
fn the_other_examples_are_refused_for_cuda() {
    let mut lines = Vec::from_iter(SMALL.into_iter().filter(|line| !is_simt(line)));
    lines.dedup_by_key(|line| line.split(' ').next());
    for line in lines {
        let folder = tempfile::tempdir().unwrap();
        let (status, _, stderr) = run(&format!("{line} --export cuda:{}", folder.path().display()));
        assert!(status == 1 && stderr.contains("error[cannot-export]"), "{line}\n{stderr}");
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn the_variable_does_what_the_flag_does() {
    let folder = tempfile::tempdir().unwrap();
    assert_succeeds(&format!("hello_pe PTO_EXPORT=CUDA:{}", folder.path().display()), 2);
    assert!(folder.path().join("replay.cpp").exists());
    for (line, culprit) in
        [("hello_pe --export cuda", "`--export`"), ("hello_pe PTO_EXPORT=hip:out", "PTO_EXPORT")]
    {
        let (status, _, stderr) = run(line);
        assert!(
            status == 2 && stderr.contains(culprit) && stderr.contains("`cuda:DIR`"),
            "{stderr}"
        );
    }
}

#[test]
fn the_text_for_ascend() {
    for (line, name) in [
        ("simt_rma", "simt_rma"),
        ("claim_task", "claim_task"),
        ("hash_table --one-card --keys 150", "hash_table"),
        ("flash_attention --seq 70 --causal --target ascend910b", "flash_attention"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        assert_succeeds(&format!("{line} --export ascend:{}", folder.path().display()), 2);
        let mut files = Vec::from_iter(
            folder.path().join("kernels").read_dir().unwrap().map(|file| file.unwrap().path()),
        );
        files.sort();
        let text =
            String::from_iter(files.iter().map(|file| std::fs::read_to_string(file).unwrap()));
        // Without the quoted source, a line that moves in an example changes no snapshot.
        let code = Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//")));
        insta::assert_snapshot!(name, code.join("\n"));
    }
}
