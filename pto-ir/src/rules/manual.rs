//! Writes the manual's tables of types from the rows, and tests that its copy is up to date.

use itertools::Itertools;

use super::conversions::targets;
use super::elements::qualifier;
use super::instruction::call_name;
use crate::chip::Family;
use crate::ir::{CONVERSIONS, Case, Opcode, TypeSet};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/chips.md");
const START: &str = "<!-- Start of generated tables -->\n";
const END: &str = "<!-- End of generated tables -->\n";

fn cells(types: impl Fn(Family) -> TypeSet) -> String {
    let cell = |&family: &Family| match types(family).iter().join(" ") {
        names if names.is_empty() => "None".into(),
        names => format!("`{names}`"),
    };
    Family::ALL.iter().map(cell).join(" | ")
}

/// Instructions that take the same types in the same case share a line.
fn element_table() -> String {
    let mut lines = Vec::<(Vec<String>, String)>::new();
    for opcode in Opcode::all() {
        for limit in opcode.row().accepts.elements {
            let name = format!("`{}`", call_name(opcode, limit.case == Case::WithNumber));
            let rest = format!("{} | {}", qualifier(opcode, limit), cells(|chips| limit.on(chips)));
            match lines.iter_mut().find(|(_, known)| *known == rest) {
                Some((names, _)) => names.push(name),
                None => lines.push((vec![name], rest)),
            }
        }
    }
    let line = |(names, rest): &(Vec<String>, String)| {
        format!("| {}{rest} |\n", names.iter().unique().join(" "))
    };
    format!(
        "| Instruction | 910B, 910C | 950 |\n|---|---|---|\n{}",
        lines.iter().map(line).join("")
    )
}

fn conversion_table() -> String {
    let mut lines = CONVERSIONS.iter().map(|&(from, _)| {
        format!("| `{from}` | {} |\n", cells(|family| targets(CONVERSIONS, family, from)))
    });
    format!(
        "| `tcvt` from | To, on a 910B or 910C | To, on a 950 |\n|---|---|---|\n{}",
        lines.join("")
    )
}

#[test]
fn the_manual_has_the_types_of_the_rows() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (before, after) = (page.split_once(START).unwrap().0, page.split_once(END).unwrap().1);
    let fresh =
        format!("{before}{START}\n{}\n{}\n{END}{after}", element_table(), conversion_table());
    if std::env::var_os("PTO_UPDATE_MANUAL").is_some() {
        std::fs::write(PAGE, fresh).unwrap();
    } else {
        assert!(page == fresh, "docs/chips.md is stale: run this test with PTO_UPDATE_MANUAL=1");
    }
}
