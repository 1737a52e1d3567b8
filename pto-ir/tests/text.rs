//! The parser and the verifier, on text.

use pto_ir::ir::Module;
use pto_ir::{Diagnostic, Locations, parse, verify};

fn check(text: &str) -> Result<Module, Diagnostic> {
    let module = Module::clone(&*verify(parse(text, "test.ptoir", Locations::AsStated)?)?);
    assert_eq!(module.to_string().parse::<Module>()?, module, "round trip");
    Ok(module)
}

/// Each line of `rules.txt` is `MODE | ACCEPTED | REJECTED | MESSAGE`, with `;;` between statements.
/// The mode may follow the word `flagged`.
#[test]
fn each_rule_accepts_one_body_and_rejects_another() {
    for line in
        include_str!("rules.txt").lines().filter(|line| !line.starts_with('#') && !line.is_empty())
    {
        let [mode, accepted, rejected, message] = line.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (flagged, mode) =
            mode.strip_prefix("flagged ").map_or(("", mode), |mode| ("flagged\n", mode));
        let module = |body: &str| {
            let body = body.replace(";;", "\n");
            format!(
                "ptoir 2\ntarget ascend950\n{flagged}{mode} @k(%gm: gm<u32>, %sym: sym<u32>, %n: u32) {{\n{body}\n}}\nsimt(32) @f(%x: u32) {{\n}}\nvector @v() {{\n}}"
            )
        };
        check(&module(accepted)).unwrap_or_else(|error| panic!("{line}\n{error}"));
        let error = check(&module(rejected)).expect_err(line);
        assert!(error.message().contains(message), "{line}\n{error}");
        assert_eq!(&*error.location().unwrap().file, "test.ptoir");
    }
}

#[test]
fn the_header_is_checked() {
    for (text, message) in [
        ("", "expected the version line"),
        ("module {\n  func.func @f() {", "MLIR, as PTOAS reads it"),
        ("ptoir 3\n", "format version 3"),
        ("ptoir 1\nvector @f() {\npto.mem.block_fence\n}\n", "does not exist in format version 1"),
        ("ptoir 1\n", "expected a function"),
        (
            "ptoir 1\ntarget ascend950\nflagged\nvector @k() {\n}",
            "does not exist in format version 1",
        ),
        ("ptoir 2\nflagged\nvector @k() {\n}", "a flagged module needs a target"),
        ("ptoir 1\ntarget h100\n", "not a known target"),
        ("ptoir 1\nsimt(32) @k() {\n}", "needs a target that has SIMT"),
        ("ptoir 1\ntarget ascend910b\nsimt(32) @k() {\n}", "needs a target that has SIMT"),
        ("ptoir 1\ntarget ascend950\nsimt(2049) @k() {\n}", "launch_bounds is 2049"),
        ("ptoir 1\nvector @k() {\n}\nvector @k() {\n}", "`@k` is defined twice"),
        ("ptoir 1\nvector @k(%b: gm<bool>) {\n}", "cannot hold `bool`"),
    ] {
        let error = check(text).unwrap_err();
        assert!(error.message().contains(message), "{text}\n{error}");
    }
}

const SAMPLE: &str = r#"ptoir 1
// A comment.
vector @größe(%data: gm<f32>) { at "a \"b\".rs":1:1..2
  var $x: [f16; 2]
  set $x[0_u8], -0.0_f16 at 2:1..2 in @helper at "c.rs":3:1..9
  pto.mem.store %data, -1_i64, 0x7fc00001_f32
  print stderr "\u{7f}\t{:>4} {}\n" 1e-45_f32, 0x3c003c00_half2
}
"#;

#[test]
fn line_endings_and_a_byte_order_mark_do_not_matter() {
    let module = check(SAMPLE).unwrap();
    for variant in
        [SAMPLE.replace('\n', "\r\n"), format!("\u{feff}{SAMPLE}"), SAMPLE.trim_end().into()]
    {
        assert_eq!(check(&variant).unwrap(), module);
    }
}

#[test]
fn damaged_text_is_an_error_and_no_panic() {
    let cuts: Vec<_> = SAMPLE.trim_end().char_indices().collect();
    for &(offset, removed) in &cuts {
        let error = check(&SAMPLE[..offset]).unwrap_err();
        assert!(error.to_string().contains("test.ptoir"), "{error}");
        for inserted in ["", "\"", "é", "\0", "\n", "9999999999999999999999"] {
            let damaged =
                [&SAMPLE[..offset], inserted, &SAMPLE[offset + removed.len_utf8()..]].concat();
            assert!(
                check(&damaged).err().is_none_or(|error| error.to_string().starts_with("error["))
            );
        }
    }
}

#[test]
fn nesting_is_bounded() {
    let nested = |depth| {
        format!("ptoir 1\nvector @k() {{\n{}{}}}", "if true {\n".repeat(depth), "}\n".repeat(depth))
    };
    check(&nested(100)).unwrap();
    assert!(check(&nested(100_000)).unwrap_err().message().contains("nests more than"));
}

#[test]
fn a_late_variable_is_told_to_come_first() {
    for body in ["%i: u32 = pto.id.my_pe\nvar $n: u32", "if true {\nvar $n: u32\n}"] {
        let error = check(&format!("ptoir 1\nvector @k() {{\n{body}\n}}")).unwrap_err();
        assert!(error.message().starts_with("variables come first"), "{error}");
        assert_eq!(error.location().unwrap().line, 4);
    }
}

#[test]
fn the_verifier_reports_every_error() {
    let text = "ptoir 1\nvector @k(%n: u32, %x: f32) {\n%a: u32 = add %n, %x\n%b: u32 = add %n, %n\n%c: f32 = add %x, %n\n}";
    let report = check(text).unwrap_err().to_string();
    let lines = [3, 4, 5].map(|line| report.contains(&format!("test.ptoir:{line}:")));
    assert_eq!(lines, [true, false, true], "{report}");
}
