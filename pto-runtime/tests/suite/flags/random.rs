//! The pass, on seeded random programs. `PTO_TEST_PROGRAMS=N` searches further.

use pto_runtime::prelude::*;

use super::generator::{Style, program};
use super::{CHIPS, checked, flagged, is_missed, lines_with, replace_lines, run};

const VECTOR: Style =
    Style { on_cube: false, has_control: true, is_crowded: false, statements: 30 };
const STYLES: [Style; 3] = [
    VECTOR,
    Style { on_cube: true, ..VECTOR },
    Style { is_crowded: true, statements: 60, ..VECTOR },
];
/// These decide the branches.
const ARGUMENTS: [u32; 4] = [0x5a5a_5a5a, u32::MAX, 0x0003_9c63, 0];

/// Each program, with its chip and its flagged form.
fn cases(styles: &[Style], usual: u64) -> impl Iterator<Item = (String, Target, String)> {
    let count: u64 =
        std::env::var("PTO_TEST_PROGRAMS").map_or(usual, |count| count.parse().unwrap());
    (0..count).map(|seed| {
        let text: String = program(seed, styles[seed as usize / 2 % styles.len()]);
        let target: Target = CHIPS[seed as usize % 2];
        let with_flags: String = flagged(&text, target, &[]);
        (text, target, with_flags)
    })
}

fn assert_sound(text: &str, target: Target, with_flags: &str) {
    for n in ARGUMENTS {
        let found = run(&checked(target), with_flags, n)
            .unwrap_or_else(|error| panic!("{error}\n{n}\n{with_flags}"));
        assert!(found == run(&World::new(1).target(target), text, n).unwrap(), "{with_flags}");
    }
}

#[test]
fn flagged_programs_are_clean_and_give_the_same_bytes() {
    let (mut has_last_id, mut has_computed_id, mut has_condition, mut reuses_space) =
        (false, false, false, false);
    for (text, target, with_flags) in cases(&STYLES, 24) {
        assert_sound(&text, target, &with_flags);
        let operands =
            with_flags.lines().filter_map(|line| line.split_once("set_flag")?.1.split(' ').nth(1));
        has_last_id |= operands.clone().any(|id| id == "7_u32");
        has_computed_id |= operands.clone().any(|id| id.starts_with('%'));
        has_condition |= with_flags.contains("_to_");
        let loaded: usize = with_flags
            .lines()
            .filter(|it| it.contains("alloc 5120") && !it.contains("scratch"))
            .count();
        reuses_space |= loaded * 5120 * size_of::<f32>() > 248 << 10;
    }
    assert_eq!([has_last_id, has_computed_id, has_condition, reuses_space], [true; 4]);
}

#[test]
fn a_program_with_too_many_choices_to_follow_is_clean() {
    let text: String = program(1, Style { statements: 400, ..VECTOR });
    assert_sound(&text, Target::Ascend910B, &flagged(&text, Target::Ascend910B, &[]));
}

#[test]
fn each_set_or_wait_that_runs_is_missed() {
    let small = STYLES.map(|style| Style { statements: 8, ..style });
    for (_, target, text) in cases(&small[..2], 4) {
        for line in lines_with(&text, "_flag.") {
            let probe: String = replace_lines(&text, &[line], "if true {\npanic \"it runs\"\n}");
            let runs = || run(&checked(target), &probe, ARGUMENTS[0]).is_err();
            assert!(
                is_missed(&text, &[line], target, ARGUMENTS[0]) || !runs(),
                "line {line} of\n{text}"
            );
        }
    }
}

/// With branches, what one path needs can be idle on the path that a run takes.
#[test]
fn straight_code_has_no_barrier_to_spare() {
    for (_, target, text) in cases(&[Style { has_control: false, statements: 20, ..VECTOR }], 4) {
        for line in lines_with(&text, "pipe.barrier") {
            assert!(is_missed(&text, &[line], target, 0), "line {line} of\n{text}");
        }
    }
}

#[test]
#[ignore = "a measurement of some minutes: `-- --ignored --nocapture spare`"]
fn count_spare_pairs() {
    for has_control in [false, true] {
        let (styles, mut sets, mut spare) =
            (STYLES.map(|style| Style { has_control, statements: 12, ..style }), 0, 0);
        for (_, target, text) in cases(&styles[..2], 12) {
            let is_missed =
                |lines: &[usize]| ARGUMENTS.iter().any(|&n| is_missed(&text, lines, target, n));
            for set in lines_with(&text, "set_flag").into_iter().filter(|&set| is_missed(&[set])) {
                let name: String = text
                    .lines()
                    .nth(set)
                    .unwrap()
                    .split_whitespace()
                    .next()
                    .unwrap()
                    .replace("set_", "wait_");
                let mut waits = lines_with(&text, &name).into_iter();
                (sets, spare) =
                    (sets + 1, spare + usize::from(waits.any(|wait| !is_missed(&[set, wait]))));
            }
        }
        println!(
            "with control flow: {has_control}; {spare} of {sets} sets can go together with a wait"
        );
    }
}
