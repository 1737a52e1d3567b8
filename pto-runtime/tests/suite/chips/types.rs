//! Every instruction with every element type, on every chip.

use pto_runtime::Ir;

use super::*;

const NUMBERS: &str = "i8 u8 i16 u16 i32 u32 i64 f16 bf16 f32";
const ELEMENTS: &str = "i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64";
const FLOATS: &str = "f16 f32";
const BASE: &str = "i16 i32 f16 f32";
const SMALL: &str = "i8 u8 i16 u16 i32 u32 f16 bf16 f32";
const WIDE: &str = "i8 u8 i16 u16 i32 u32 f16 bf16 f32 i64 u64";
const NO_BYTES: &str = "i16 u16 i32 u32 f16 bf16 f32 i64";
const DIVIDENDS: &str = "i16 i32 f16 f32 u16 u32 i64";
const ADDENDS: &str = "i8 i16 i32 f16 bf16 f32";
const FACTORS: &str = "i8 f16 bf16 f32";

/// What a statement may name. `T` is the type under test, and `U` a second one.
const OPERANDS: [(&str, &str); 14] = [
    ("%x", "ub, T, 32, 32"),
    ("%y", "ub, T, 32, 32"),
    ("%z", "ub, U, 32, 32"),
    ("%per_row", "ub, T, 32, 1"),
    ("%per_col", "ub, T, 1, 32"),
    ("%mask", "ub, u8, 32, 32"),
    ("%table", "ub, f32, 32, 32"),
    ("%ids", "ub, i32, 1, 32"),
    ("%mat", "mat, T, 32, 32"),
    ("%left", "left, T, 32, 32"),
    ("%right", "right, T, 32, 32"),
    ("%acc", "acc, T, 32, 32"),
    ("%sum", "acc, f32, 32, 32"),
    ("%whole", "acc, i32, 32, 32"),
];

fn kernel(statement: &str, t: &str, u: &str) -> Ir {
    let tiles = Vec::from_iter(OPERANDS.iter().filter(|(name, _)| statement.contains(name)));
    let core = if tiles.iter().all(|(_, ty)| ty.starts_with("ub")) { "vector" } else { "cube" };
    let declare = |(name, ty): &&(&str, &str)| {
        let len: u32 = ty.split(", ").filter_map(|part| part.parse::<u32>().ok()).product();
        format!("{name}: tile<{ty}> = pto.buffer.alloc {len}\n")
    };
    let text = format!(
        "ptoir 1\n{core} @k(%data: sym<T>, %floats: gm<f32>, %number: T) {{
        %view: view<sym, T> = pto.view.make %data, 32_usize, 1_usize
        %peer: view<peer, T> = pto.view.on %view, 0_u32
        %rows: view<gm, f32> = pto.view.make %floats, 32_usize, 1_usize
        {}{statement}\n}}",
        String::from_iter(tiles.iter().map(declare)),
    );
    Ir::read(&text.replace('T', t).replace('U', u), "k.ptoir").unwrap()
}

/// The report of the one warning, if there is any.
#[track_caller]
fn report(ir: &Ir, target: Target) -> Option<String> {
    let warnings = ir.warnings(target).unwrap();
    assert!(
        warnings.len() <= 1 && warnings.iter().all(|it| it.code() == "chip-rule"),
        "{warnings:?}"
    );
    warnings.first().map(ToString::to_string)
}

fn has(types: &str, ty: &str) -> bool {
    types.split(' ').any(|listed| listed == ty)
}

/// The instructions, their operands, the types that the language takes, the 910's and the 950's.
#[rustfmt::skip]
const TABLE: &[(&str, &str, &str, &str, &str)] = &[
    ("tile.tadd tile.tsub tile.tmin tile.tmax", "%x, %y, %y", NUMBERS, BASE, WIDE),
    ("tile.tadds tile.tsubs tile.tmins tile.tmaxs", "%x, %y, %number", NUMBERS, BASE, WIDE),
    ("tile.tmul", "%x, %y, %y", NUMBERS, BASE, NO_BYTES),
    ("tile.tmuls", "%x, %y, %number", NUMBERS, BASE, NO_BYTES),
    ("tile.tneg", "%x, %y", NUMBERS, BASE, NO_BYTES),
    ("tile.tdiv", "%x, %y, %y", NUMBERS, FLOATS, DIVIDENDS),
    ("tile.tdivs", "%x, %y, %number", NUMBERS, BASE, DIVIDENDS),
    ("tile.texp tile.tlog tile.tsqrt tile.trsqrt tile.trecip", "%x, %y", "f16 bf16 f32", FLOATS, FLOATS),
    ("tile.tabs", "%x, %y", NUMBERS, FLOATS, "i8 i16 i32 f16 f32"),
    ("tile.trelu", "%x, %y", NUMBERS, "i32 f16 f32", "i32 f16 f32"),
    ("tile.trowexpandadd tile.trowexpandsub tile.trowexpandmul tile.trowexpandmin tile.trowexpandmax", "%x, %y, %per_row", NUMBERS, BASE, SMALL),
    ("tile.tcolexpandadd tile.tcolexpandsub tile.tcolexpandmul tile.tcolexpandmin tile.tcolexpandmax", "%x, %y, %per_col", NUMBERS, BASE, SMALL),
    ("tile.trowexpanddiv", "%x, %y, %per_row", NUMBERS, FLOATS, SMALL),
    ("tile.tcolexpanddiv", "%x, %y, %per_col", NUMBERS, FLOATS, SMALL),
    ("tile.trowexpand", "%x, %per_row", NUMBERS, SMALL, WIDE),
    ("tile.tcolexpand", "%x, %per_col", NUMBERS, SMALL, WIDE),
    ("tile.texpands", "%x, %number", ELEMENTS, SMALL, WIDE),
    ("tile.trowsum", "%per_row, %x", NUMBERS, BASE, "i16 i32 f16 f32 i64"),
    ("tile.trowmax tile.trowmin", "%per_row, %x", NUMBERS, BASE, "i16 i32 f16 f32 i8 u8 i64"),
    ("tile.tcolsum tile.tcolmax tile.tcolmin", "%per_col, %x", NUMBERS, BASE, WIDE),
    ("tile.tcmp.eq tile.tcmp.ne", "%mask, %x, %y", NUMBERS, "i32 f16 f32", WIDE),
    // A 910 takes more types than these, but compares them wrongly.
    ("tile.tcmp.lt tile.tcmp.le tile.tcmp.gt tile.tcmp.ge", "%mask, %x, %y", NUMBERS, FLOATS, WIDE),
    ("tile.tcmp.eq tile.tcmp.ne", "%mask, %x, %number", NUMBERS, "i32 f16 f32", WIDE),
    ("tile.tcmp.lt tile.tcmp.le tile.tcmp.gt tile.tcmp.ge", "%mask, %x, %number", NUMBERS, FLOATS, WIDE),
    ("tile.tsel", "%x, %mask, %y, %y", ELEMENTS, "i16 u16 i32 u32 f16 bf16 f32", ELEMENTS),
    ("tile.ttrans", "%x, %y", ELEMENTS, SMALL, SMALL),
    ("tile.tfillpad", "%x, %y, %number", ELEMENTS, SMALL, SMALL),
    ("tile.tmov", "%x, %y", ELEMENTS, ELEMENTS, ELEMENTS),
    ("tile.textract tile.tinsert", "%x, %y, 0_u32, 0_u32", ELEMENTS, SMALL, "i8 i32 f16 bf16 f32"),
    ("tile.tmov", "%left, %mat", ELEMENTS, FACTORS, FACTORS),
    ("tile.textract", "%right, %mat, 0_u32, 0_u32", ELEMENTS, FACTORS, FACTORS),
    ("tile.tmov", "%mat, %sum", "f16 bf16 f32", "f16 bf16", "f16 bf16 f32"),
    ("tile.textract tile.tinsert", "%mat, %acc, 0_u32, 0_u32", ELEMENTS, "", "f32 i32"),
    ("tile.tload", "%x, %view", ELEMENTS, WIDE, ELEMENTS),
    ("tile.tstore", "%view, %x", ELEMENTS, WIDE, WIDE),
    ("tile.tload", "%mat, %view", ELEMENTS, SMALL, SMALL),
    ("tile.tstore", "%view, %acc", ELEMENTS, "f32 i32", "f32 i32"),
    ("tile.tstore tile.tstore_add", "%view, %sum", "f16 bf16 f32", "f16 bf16 f32", "f16 bf16 f32"),
    ("tile.tstore_add", "%view, %x", ADDENDS, ADDENDS, ADDENDS),
    ("comm.tput_add", "%peer, %view, %x", ADDENDS, ADDENDS, ADDENDS),
    ("comm.tput", "%peer, %view, %x", ELEMENTS, WIDE, WIDE),
    ("tile.tmatmul", "%sum, %left, %right", "f16 bf16 f32", FACTORS, FACTORS),
    ("tile.tmatmul_acc", "%whole, %whole, %left, %right", "i8", FACTORS, FACTORS),
    ("tile.mgather", "%x, %view, %ids", ELEMENTS, SMALL, SMALL),
    ("tile.mgather", "%table, %rows, %per_col", "i8 u8 i16 u16 i32 u32 i64 u64", "i32 u32", "i32 u32"),
    ("tile.mscatter", "%rows, %table, %per_col", "i8 u8 i16 u16 i32 u32 i64 u64", "i32 u32", "i32 u32"),
    ("comm.treduce.sum comm.treduce.max comm.treduce.min", "%view, 0_u32, 0_u32, 1_u32, %view, %x, %y", NUMBERS, BASE, WIDE),
    // A `u32` has the bits of the library's `i32`.
    ("comm.tnotify.set comm.tnotify.add comm.twait.ge", "%data, %number", "i32 u32 i64 u64", "i32 u32", "i32 u32"),
];

#[test]
fn each_instruction_warns_of_the_types_that_its_chip_lacks() {
    for &(names, operands, types, on_910, on_950) in TABLE {
        for (name, ty) in
            names.split(' ').flat_map(|name| types.split(' ').map(move |ty| (name, ty)))
        {
            let ir = kernel(&format!("pto.{name} {operands}"), ty, ty);
            for &target in ALL {
                let accepted = if A910.contains(&target) { on_910 } else { on_950 };
                let report = report(&ir, target);
                assert_eq!(
                    report.is_none(),
                    has(accepted, ty),
                    "{name} {operands} of {ty} on {target}"
                );
                let Some(report) = report else { continue };
                assert!(report.contains(target.name()), "{report}");
                // The mend ends in the type to use, which the same chip must take.
                let help = report.split_once("help: ").unwrap().1;
                let advised = help.rsplit('`').find(|word| has(ELEMENTS, word));
                assert!(
                    advised.is_some_and(|ty| has(accepted, ty)) || accepted.is_empty(),
                    "{report}"
                );
            }
        }
    }
}

/// A source, its targets on both families, those only on a 910, and those only on a 950.
const CONVERSIONS: [(&str, &str, &str, &str); 10] = [
    ("f32", "f32 f16 bf16 i16 i32 i64", "", ""),
    ("f16", "f32 i8 u8 i16 i32", "", ""),
    ("bf16", "f32 i32", "", "f16"),
    ("i8", "f16", "", "i16 i32"),
    ("u8", "f16", "", "u16"),
    ("i16", "f16 f32", "", "u8 i32 u32"),
    ("u16", "", "", ""),
    ("i32", "f32 i16 i64", "f16", "u8 u16"),
    ("u32", "", "", "u8 u16 i16"),
    ("i64", "f32 i32", "", ""),
];

fn converts(target: Target, from: &str, to: &str) -> bool {
    let &(_, both, on_910, on_950) = CONVERSIONS.iter().find(|row| row.0 == from).unwrap();
    has(both, to) || has(if A910.contains(&target) { on_910 } else { on_950 }, to)
}

#[test]
fn tcvt_warns_of_each_missing_pair_and_advises_only_pairs_that_exist() {
    let mut routes = 0;
    for (from, to) in
        NUMBERS.split(' ').flat_map(|from| NUMBERS.split(' ').map(move |to| (from, to)))
    {
        let ir = kernel("pto.tile.tcvt.rint %z, %x", from, to);
        for &target in ALL {
            let report = report(&ir, target);
            assert_eq!(report.is_none(), converts(target, from, to), "{from} to {to} on {target}");
            let Some((_, route)) = report.as_ref().and_then(|it| it.split_once("with `tcvt`"))
            else {
                continue;
            };
            let steps = route.split('`').filter(|word| has(NUMBERS, word));
            let end = steps.fold(from, |last, next| {
                assert!(converts(target, last, next), "{route}");
                next
            });
            assert_eq!(end, to);
            routes += 1;
        }
    }
    assert!(routes > 50, "{routes}");
}

#[test]
fn rounding_to_odd_warns_wherever_the_chip_would_round_otherwise() {
    for (from, to, is_kept) in [
        ("f32", "f16", true),
        ("f32", "bf16", false),
        ("f32", "f32", false),
        ("f32", "i32", false),
        ("i32", "f32", false),
        ("i16", "f16", false),
        // Nothing is rounded.
        ("f16", "f32", true),
        ("i16", "f32", true),
        ("i32", "i16", true),
    ] {
        let ir = kernel("pto.tile.tcvt.odd %z, %x", from, to);
        for &target in ALL {
            assert_eq!(report(&ir, target).is_none(), is_kept, "{from} to {to} on {target}");
        }
    }
}
