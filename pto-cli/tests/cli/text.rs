//! `verify`, `fmt` and `lower`.

use super::*;

#[test]
fn an_error_points_at_the_line_of_the_file() {
    pto("verify -", &double("f32")).output();
    pto("verify -", &double("f32").replace("%old, %old", "%old %old"))
        .fails(1, "expected the end of the line, found `%old`\n --> <stdin>:7:24");
    pto("verify -", &double("f32").replace("%old, %old", "%old, %i at \"a.rs\":1:1..2"))
        .fails(1, "cannot take (f32, u32) and yield `f32`\n --> <stdin>:7:3");
    pto("verify missing.ptoir", "").fails(2, "cannot read missing.ptoir");
    pto_in(Path::new("."), "verify -", b"ptoir 1\n// \xff\n")
        .fails(1, "line 2 of <stdin> is not UTF-8");
}

#[test]
fn fmt_keeps_comments_and_agrees_with_the_printer() {
    let tidy = double("f32");
    let messy = format!(
        "\u{feff}\n{}",
        tidy.replace("\n  ", "\n\t")
            .replace(", ", " ,")
            .replace("\n\n", "\n\n\n")
            .replace('\n', " \r\n")
            .trim_end()
    );
    assert_eq!(pto("fmt -", &messy).output(), tidy);
    pto("fmt --check -", &messy).fails(1, "not in the standard layout");
    for text in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fuzz/corpus")).unwrap()
    {
        let printed =
            pto("lower -", &std::fs::read_to_string(text.unwrap().path()).unwrap()).output();
        assert_eq!(pto("fmt -", &printed).output(), printed);
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k"), messy).unwrap();
    pto_in(folder.path(), "fmt --write k", b"").output();
    assert_eq!(std::fs::read_to_string(folder.path().join("k")).unwrap(), tidy);
}

#[test]
fn lower_shows_each_stage() {
    let put = "ptoir 1\nvector @k(%s: sym<u8>, %n: usize) {\npto.shmem.put %s, %s, %n, 0_u32\n}";
    assert!(pto("lower - --target ascend910b", put).output().contains("engine sdma"));
    assert!(pto("lower -", put).output().contains("engine urma"));
    assert!(pto("lower - --emit clif", &double("f32")).output().contains("fadd"));
    assert!(pto("lower - --emit asm", &double("f32")).output().contains("ret"));
    pto("lower - --target ascend910b", &double("f32")).fails(1, "needs an ascend950");
}

#[test]
fn each_limit_is_named() {
    type NthLine = fn(usize) -> String;
    let kernel = |count: usize, line: NthLine| {
        format!("ptoir 1\nvector @k() {{\n{}}}\n", String::from_iter((0..count).map(line)))
    };
    let lines: [(usize, NthLine); 4] = [
        (100_000, |_| "pto.shmem.fence\n".into()),
        (16_384, |n| format!("var ${n}: u8\n")),
        (1024, |n| format!("%{n}: ub<u8> = pto.buffer.alloc 1\n")),
        (255, |n| format!("}}\nvector @f{n}() {{\n")),
    ];
    for (most, line) in lines {
        pto("verify -", &kernel(most, line)).output();
        pto("verify -", &kernel(most + 1, line)).fails(1, "but the limit is");
    }
    pto("verify -", &"é".repeat(9 << 20)).fails(1, "longer than the limit of 16 MiB");
}

#[test]
fn the_deepest_nesting_runs() {
    let open = String::from_iter((0..150).map(|n| format!("loop ^{n} {{\nif %c {{\n")));
    let close = String::from_iter((0..150).rev().map(|n| format!("}}\nbreak ^{n}\n}}\n")));
    let text = format!("ptoir 1\nvector @k(%c: bool) {{\n{open}print stdout \"deep\"\n{close}}}");
    assert_eq!(pto("run - --pes 1 --arg c=true", &text).output(), "deep");
}
