//! Hand-written flags: what check mode says of them, and what they cost.

use pto_runtime::prelude::*;

use super::{PARAMETERS, checked, run};

const TILE: &str = "tile<ub, f32, 8, 16> = pto.buffer.alloc 128";

/// `;` parts the statements, and the names of pipe and tile operations lack their prefixes.
fn kernel(target: Target, body: &str) -> String {
    let spell = |statement: &str| match statement.trim() {
        it if it.starts_with(['s', 'w', 'b']) => format!("pto.pipe.{it}\n"),
        it if it.starts_with('t') => format!("pto.tile.{it}\n"),
        it => format!("{it}\n"),
    };
    format!(
        "ptoir 2\ntarget {target}\nflagged\nvector @k({PARAMETERS}) {{
        %va: view<gm, f32> = pto.view.make %a, 8_usize, 16_usize, 32_usize, 1_usize
        %vb: view<sym, f32> = pto.view.make %b, 8_usize, 16_usize, 16_usize, 1_usize
        %peer: view<peer, f32> = pto.view.on %vb, 0_u32
        %x: {TILE}\n%y: {TILE}\n%z: {TILE}
        %column: tile<ub, f32, 8, 1> = pto.buffer.alloc 8
        %words: ub<f32> = pto.tile.buffer %x\n{}}}",
        String::from_iter(body.split(';').map(spell))
    )
}

/// What stands in brackets is needed: `[needed]`, or `[right|wrong]`.
const CASES: [(&str, &str, &str); 19] = [
    (
        "tload %x, %va; [set_flag.mte2.v 0_u32; wait_flag.mte2.v 0_u32]; tneg %y, %x",
        "data-race",
        "pipe V races with pipe MTE2 at `x`",
    ),
    (
        "tload %x, %va; barrier.all; tneg %y, %x; [set_flag.v.mte2 7_u32; wait_flag.v.mte2 7_u32]; tload %x, %va",
        "data-race",
        "pipe MTE2 races with pipe V at `x`",
    ),
    (
        "texpands %x, 1.0_f32; [barrier.all]; tload %x, %va",
        "data-race",
        "pipe MTE2 races with pipe V at `x`",
    ),
    (
        "[tload %x, %va; set_flag.mte2.v %n|set_flag.mte2.v %n; tload %x, %va]; wait_flag.mte2.v %n; tneg %y, %x",
        "data-race",
        "at `x`",
    ),
    (
        "tload %x, %va; set_flag.mte2.v 0_u32; [wait_flag.mte2.v 0_u32; tneg %y, %x|tneg %y, %x; wait_flag.mte2.v 0_u32]",
        "data-race",
        "at `x`",
    ),
    // Order passes through a third pipe, and from the scalar unit to all.
    (
        "tload %x, %va; [set_flag.mte2.v 0_u32; wait_flag.mte2.v 0_u32]; set_flag.v.mte3 0_u32; wait_flag.v.mte3 0_u32; tstore %vb, %x",
        "data-race",
        "pipe MTE3 races with pipe MTE2",
    ),
    (
        "tload %x, %va; [set_flag.mte2.s 0_u32; wait_flag.mte2.s 0_u32]; tstore %vb, %x",
        "data-race",
        "pipe MTE3 races with pipe MTE2",
    ),
    (
        "texpands %x, 1.0_f32; [barrier.v]; tneg %y, %x",
        "data-race",
        "two instructions of pipe V race at `x`",
    ),
    (
        "texpands %x, 1.0_f32; barrier.all; tstore %vb, %x; [set_flag.mte3.mte2 0_u32; wait_flag.mte3.mte2 0_u32]; tload %y, %vb",
        "data-race",
        "pipe MTE2 races with pipe MTE3 at `b[0..128]`",
    ),
    // The view has gaps between its rows.
    (
        "tload %x, %va; pto.mem.store %a, [16_u32|32_u32], 1.0_f32",
        "data-race",
        "pipe S races with pipe MTE2 at `a[32]`",
    ),
    (
        "tload %x, %va; barrier.all; pto.mem.store %words, 0_u32, 1.0_f32; [set_flag.s.v 0_u32; wait_flag.s.v 0_u32]; tneg %y, %x",
        "data-race",
        "pipe V races with pipe S at `x`",
    ),
    (
        "tload %x, %va; [barrier.all]; print stdout \"{}\" %x",
        "data-race",
        "pipe S races with pipe MTE2 at `x`",
    ),
    (
        "tload %x, %va; barrier.all; trowsum %column, %x, %y; [barrier.all]; tload %y, %va",
        "data-race",
        "pipe MTE2 races with pipe V at `y`",
    ),
    (
        "tload %x, %va; [barrier.all]; pto.comm.tnotify.add %signal, 1_u32",
        "data-race",
        "publishes to other cores while pipe MTE2",
    ),
    (
        "[set_flag.v.mte3 1_u32]; wait_flag.v.mte3 1_u32",
        "deadlock",
        "MTE3 waits for flag 1 from V to MTE3",
    ),
    (
        "set_flag.v.mte3 1_u32; [wait_flag.v.mte3 1_u32]; set_flag.v.mte3 1_u32; wait_flag.v.mte3 1_u32",
        "missed-signal",
        "is set twice",
    ),
    (
        "set_flag.v.mte3 1_u32; [wait_flag.v.mte3 1_u32]",
        "missed-signal",
        "a block ends while flag 1 from V to MTE3 is set",
    ),
    (
        "%id: u32 = add [2_u32|1_u32], 0_u32; set_flag.mte3.mte2 %id; pto.comm.tput %peer, %va, %x; wait_flag.mte3.mte2 %id",
        "missed-signal",
        "during a transfer",
    ),
    (
        "tload %x, %va; barrier.all; trowsum %column, %x, [%y|%x]",
        "invalid-operand",
        "the scratch tile overlaps `x`",
    ),
];

#[test]
fn each_rule_accepts_one_kernel_and_rejects_another() {
    let target = Target::Ascend910B;
    for (body, code, message) in CASES {
        let [before, choice, after] = Vec::from_iter(body.split(['[', ']']))[..] else {
            panic!("{body}")
        };
        let (right, wrong) = choice.split_once('|').unwrap_or((choice, ""));
        let outcome =
            |part: &str| run(&checked(target), &kernel(target, &[before, part, after].concat()), 3);
        outcome(right).unwrap_or_else(|error| panic!("{body}\n{error}"));
        let error = outcome(wrong).expect_err(body);
        assert!(error.code() == code && error.message().contains(message), "{body}\n{error}");
    }
}

#[test]
fn a_race_names_both_lines() {
    let text: String = kernel(Target::Ascend950, "tload %x, %va; tneg %y, %x");
    let report: String = run(&checked(Target::Ascend950), &text, 0).unwrap_err().to_string();
    assert!(report.contains("V reads `x`") && report.contains("MTE2 writes `x`"), "{report}");
}

#[test]
fn a_950_orders_its_vector_instructions() {
    run(
        &checked(Target::Ascend950),
        &kernel(Target::Ascend950, "texpands %x, 1.0_f32; tneg %y, %x"),
        0,
    )
    .unwrap();
}

#[test]
fn a_scratch_tile_holds_nothing_afterwards() {
    let body = "texpands %x, 1.0_f32; texpands %y, 1.0_f32; trowsum %column, %x, %y; barrier.all; tstore %vb, %y";
    let error =
        run(&checked(Target::Ascend950).deny_warnings(true), &kernel(Target::Ascend950, body), 0)
            .unwrap_err();
    assert_eq!(error.code(), "unwritten-buffer", "{error}");
}

#[test]
fn an_id_out_of_range_is_a_fault_in_every_mode() {
    let text: String = kernel(Target::Ascend950, "set_flag.v.mte3 %n; wait_flag.v.mte3 %n");
    for mode in [Mode::Run, Mode::Check, Mode::Time] {
        let world = World::new(1).mode(mode).quiet(true);
        run(&world, &text, 7).unwrap();
        assert_eq!(run(&world, &text, 8).unwrap_err().message(), "there is no flag 8");
    }
}

#[test]
fn a_wait_holds_up_its_own_pipe_and_no_other() {
    let time = |between: &str| {
        let world = World::new(1).mode(Mode::Time).quiet(true);
        let body =
            format!("texpands %y, 1.0_f32; barrier.all; tload %x, %va; {between}; tstore %vb, %y");
        run(&world, &kernel(Target::Ascend950, &body), 0).unwrap();
        world.prediction().unwrap().microseconds
    };
    let flag = |to: &str| time(&format!("set_flag.mte2.{to} 0_u32; wait_flag.mte2.{to} 0_u32"));
    // The store starts after the load, and not beside it, which takes a latency of the memory longer.
    let (beside, after): (f64, f64) = (time(""), time("barrier.all"));
    assert!(after - beside > 0.1, "{beside} {after}");
    for (to, expected) in [("v", beside), ("mte3", after), ("s", after)] {
        assert!((flag(to) - expected).abs() < 0.01, "{to}: {} {expected}", flag(to));
    }
}
