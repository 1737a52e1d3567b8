//! Every atomic, transfer, wait and collective that the verifier allows.
//!
//! Each case has a slot of its own in two symmetric buffers. Those of `to` start with one byte all over, and those of
//! `from` with numbers that differ from PE to PE. In a case's text, `#` stands for its number.

use std::collections::HashSet;

use pto_ir::ir::{
    AtomicOp, CompareOp, Constant, Form, Intrinsic, Opcode, Quantifier, Reply, Scalar, Scope,
    SyncOp, TeamOp, TeamQuery, Unit,
};
use pto_runtime::prelude::*;

use crate::export::{EXACTLY, Export, QUICKLY, kernel};

const SLOT: usize = 128;
const FILLER: u8 = 0x35;
const THREADS: u32 = 64;
const SIGNALS: [Scalar; 4] = [Scalar::U64, Scalar::U32, Scalar::I32, Scalar::I64];

struct Case {
    opcode: Opcode,
    ty: Scalar,
    text: String,
}

impl Case {
    /// `%d` and `%s` are its slots, `%x` is a number, and `%local` is a part of `%d` that no peer writes.
    fn in_slot(&self, slot: usize) -> String {
        let Self { opcode, ty, text } = self;
        let guard = match opcode.row().scope {
            _ if is_vector_code(*opcode) => "true",
            Scope::Thread => "%is_first",
            Scope::Warp => "%is_last_warp",
            Scope::Block => "true",
        };
        let (start, barrier) =
            (slot * SLOT, if is_vector_code(*opcode) { "" } else { "pto.simt.sync_threads" });
        format!(
            "if {guard} {{
            %to#: sym<u8> = pto.buffer.slice %to, {start}_usize, {SLOT}_usize
            %from#: sym<u8> = pto.buffer.slice %from, {start}_usize, {SLOT}_usize
            %d#: sym<{ty}> = pto.buffer.cast %to#
            %s#: sym<{ty}> = pto.buffer.cast %from#
            %x#: {ty} = pto.mem.load %s#, 15_u32
            %tail#: sym<u8> = pto.buffer.slice %to#, 96_usize
            %local#: sym<{ty}> = pto.buffer.cast %tail#
            {text}\n}}\n{barrier}\n"
        )
        .replace('#', &format!("_{slot}"))
    }
}

fn is_vector_code(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::Intrinsic(Intrinsic::Notify(_) | Intrinsic::Wait(_) | Intrinsic::Test(_))
    )
}

fn text(cases: &[(usize, &Case)]) -> String {
    let (head, threads) = match is_vector_code(cases[0].1.opcode) {
        true => ("vector".into(), ""),
        false => (
            format!("simt({THREADS})"),
            "%thread: u32 = pto.id.thread_idx.x\n%is_first: bool = eq %thread, 0_u32\n%is_last_warp: bool = ge %thread, 32_u32",
        ),
    };
    let body = String::from_iter(cases.iter().map(|(slot, case)| case.in_slot(*slot)));
    format!(
        "{head} @cases(%to: sym<u8>, %from: sym<u8>, %counts: sym<u32>, %team: u64) {{\n{threads}
        %me: u32 = pto.id.my_pe\n%pes: u32 = pto.id.n_pes\n%after: u32 = add %me, 1_u32\n%next: u32 = rem %after, %pes\n{body}}}\n"
    )
}

/// Stores the result near the end of the slot.
fn keep(ty: Scalar, operation: &str) -> String {
    if ty == Scalar::Bool {
        return format!("%holds#: bool = {operation}\n{}", keep(Scalar::U8, "cast %holds#"));
    }
    format!(
        "%r#: {ty} = {operation}\n%end#: sym<u8> = pto.buffer.slice %tail#, 24_usize
        %kept#: sym<{ty}> = pto.buffer.cast %end#\npto.mem.store %kept#, 0_u32, %r#"
    )
}

/// The ways to use an operation on one type. The verifier refuses many of them.
fn texts(opcode: Opcode, ty: Scalar, turn: usize) -> Vec<String> {
    let filler = Constant::from_bits(ty, u64::from_le_bytes([FILLER; 8]));
    // Where every type would add only time, each operation takes its turn with a few.
    let has_turn = |period: usize| (turn + ty as usize).is_multiple_of(period);
    let number = |x: i32| {
        if ty.is_float() { Constant::float(ty, x.into()) } else { Constant::integer(ty, x.into()) }
    };
    let is_number = ty.is_float() || ty.is_integer();
    let peer = format!("%peer#: peer<{ty}> = pto.view.on");
    match opcode {
        Opcode::Atomic(op) => {
            let in_ub = format!(
                "%ub#: ub<{ty}> = pto.buffer.alloc 1\npto.mem.store %ub#, 0_u32, {filler}\n"
            );
            let read_back = format!(
                "\n%new#: {ty} = pto.mem.load %ub#, 0_u32\npto.mem.store %d#, 0_u32, %new#"
            );
            let values = match op {
                AtomicOp::Cas => [format!("{filler}, %x#"), "%x#, %x#".into()],
                _ => ["%x#".into(), filler.to_string()],
            };
            let odd = format!("%odd#: sym<{ty}> = pto.buffer.slice %d#, 1_usize\n");
            let mut all = Vec::from(
                values
                    .clone()
                    .map(|value| odd.clone() + &keep(ty, &format!("{opcode} %odd#, {value}"))),
            );
            all.push(in_ub + &keep(ty, &format!("{opcode} %ub#, {}", values[0])) + &read_back);
            all
        }
        Opcode::Transfer(transfer) if transfer.unit == Unit::Element || ty == Scalar::U32 => {
            let call = format!("{opcode} %d#, %s#, 3_usize, %next");
            let word = SIGNALS[(turn / 2 + ty as usize) % SIGNALS.len()];
            vec![match transfer.form {
                Form::Contiguous => call,
                Form::Strided => call + ", 2_usize, 3_usize",
                Form::Signalled(_) => format!(
                    "%signal#: sym<{word}> = pto.buffer.cast %tail#\n{call}, %signal#, 9_{word}"
                ),
            }]
        }
        Opcode::PutValue => vec![format!("{opcode} %d#, %x#, %next")],
        Opcode::GetValue => vec![keep(ty, &format!("{opcode} %s#, %next"))],
        Opcode::Load(_) if ty != Scalar::Bool => {
            vec![format!("{peer} %s#, %next\n{}", keep(ty, &format!("{opcode} %peer#, 2_u32")))]
        }
        Opcode::Store(_) if ty != Scalar::Bool => {
            vec![format!("{peer} %d#, %next\n{opcode} %peer#, 2_u32, %x#")]
        }
        Opcode::Amo(amo) => {
            let values = [
                vec![String::new()],
                vec!["%x#, ".into()],
                vec![format!("{filler}, %x#, "), "%x#, %x#, ".into()],
            ];
            let call = |values: &String| {
                let call = format!("{opcode} %odd#, {values}%next");
                format!("%odd#: sym<{ty}> = pto.buffer.slice %d#, 3_usize\n")
                    + &match amo.reply {
                        Reply::Discarded => call,
                        Reply::Returned => keep(ty, &call),
                        Reply::Deferred => call + ", %local#",
                    }
            };
            values[amo.op.arity()].iter().map(call).collect()
        }
        Opcode::Intrinsic(Intrinsic::Watch(watch)) if is_number && has_turn(14) => {
            // A wait for the first or for all must find what it waits for. The mask hides the third signal.
            let is_certain = watch.blocks && watch.quantifier <= Quantifier::All;
            let sure = match watch.comparison {
                CompareOp::Ne | CompareOp::Lt => [1; 5],
                CompareOp::Gt => [3; 5],
                _ => [2; 5],
            };
            let mut start = format!("%signals#: sym<{ty}> = pto.buffer.slice %d#, 0_usize, 5_usize
                %values#: ub<{ty}> = pto.buffer.alloc 5\n%mask#: ub<i32> = pto.buffer.alloc 5\n%indices#: sym<usize> = pto.buffer.cast %from#\n");
            for (n, signal) in
                if is_certain { sure } else { [3, 1, 2, 2, 3] }.into_iter().enumerate()
            {
                start += &format!(
                    "pto.mem.store %signals#, {n}_u32, {}\npto.mem.store %values#, {n}_u32, {}\npto.mem.store %mask#, {n}_u32, {}_i32\n",
                    number(signal),
                    number(if n == 0 && !is_certain { 3 } else { 2 }),
                    u8::from(n == 2)
                );
            }
            let indices = if watch.quantifier == Quantifier::Some { ", %indices#" } else { "" };
            let calls = [format!("{}{indices}", number(2)), format!("%values#{indices}, %mask#")]
                .map(|rest| format!("{opcode} %signals#, {rest}"));
            let uses = |call: String| {
                [keep(ty, &call), keep(Scalar::Bool, &call), keep(Scalar::Usize, &call), call]
            };
            calls.into_iter().flat_map(uses).map(|call| start.clone() + &call).collect()
        }
        Opcode::Intrinsic(Intrinsic::Notify(_)) => {
            vec![format!("{opcode} %d#, %x#"), format!("{peer} %d#, %next\n{opcode} %peer#, %x#")]
        }
        Opcode::Intrinsic(Intrinsic::Test(_)) => {
            vec![keep(Scalar::Bool, &format!("{opcode} %d#, %x#"))]
        }
        Opcode::Intrinsic(Intrinsic::Wait(comparison)) if is_number => {
            let offset = [0, 1, 1, 0, -1, 0][comparison as usize];
            vec![format!(
                "pto.mem.store %d#, 0_u32, {}\n{opcode} %d#, {}",
                number(2),
                number(2 + offset)
            )]
        }
        Opcode::Intrinsic(Intrinsic::TeamQuery(query)) if ty == Scalar::U32 => {
            let operands: &[&str] = match query {
                TeamQuery::Size => &["%team", "0_u64"],
                TeamQuery::RankOf => {
                    &["%team, %me", "%team, %next", "%team, 9_u32", "0_u64, %next"]
                }
                TeamQuery::Pe => &["%team, 1_u32", "0_u64, %next"],
                TeamQuery::Translate => {
                    &["%team, 1_u32, 0_u64", "0_u64, %next, %team", "%team, 4294967295_u32, 0_u64"]
                }
            };
            operands.iter().map(|operands| keep(ty, &format!("{opcode} {operands}"))).collect()
        }
        Opcode::Intrinsic(Intrinsic::Team(op, _)) if has_turn(7) && ty != Scalar::Bool => {
            let rest = match op {
                TeamOp::Barrier | TeamOp::Sync => return vec![format!("{opcode} %team")],
                TeamOp::Broadcast => ", 1_u32",
                TeamOp::Alltoallv => ", %received#, %counts",
                _ => "",
            };
            let call = |(team, to)| {
                format!(
                    "%received#: sym<u32> = pto.buffer.cast %tail#\n{opcode} {team}, {to}, %s#, 2_usize{rest}"
                )
            };
            [("%team", "%d#"), ("0_u64", "%s#")].map(call).into()
        }
        // The cases have barriers of the block between them, and random programs have those of a warp.
        Opcode::Sync(op) if ty == Scalar::U32 && !matches!(op, SyncOp::Threads | SyncOp::Warp) => {
            vec![opcode.to_string()]
        }
        _ => Vec::new(),
    }
}

/// Runs all that `is_meant` on four PEs, which must come to at least so many opcodes.
#[track_caller]
fn assert_family(opcodes: usize, is_meant: fn(Opcode) -> bool) {
    let mut cases = Vec::<Case>::new();
    for (turn, opcode) in Opcode::all().into_iter().filter(|&opcode| is_meant(opcode)).enumerate() {
        for &ty in Scalar::ALL {
            let all = texts(opcode, ty, turn).into_iter().map(|text| Case { opcode, ty, text });
            cases.extend(all.filter(|case| kernel(&text(&[(0, case)])).is_ok()));
        }
    }
    assert_eq!(HashSet::<Opcode>::from_iter(cases.iter().map(|case| case.opcode)).len(), opcodes);
    let numbered = Vec::from_iter(cases.iter().enumerate());
    let kernels = numbered
        .chunk_by(|x, y| is_vector_code(x.1.opcode) == is_vector_code(y.1.opcode))
        .flat_map(|alike| alike.chunks(20));
    let kernels = Vec::from_iter(kernels.map(|cases| kernel(&text(cases)).unwrap()));
    let export = Export::cuda(4, |pe| {
        let (len, mut random) = (cases.len() * SLOT, fastrand::Rng::with_seed(pe.id().into()));
        let (to, from, counts) =
            (pe.symmetric::<u8>(len)?, pe.symmetric::<u8>(len)?, pe.symmetric::<u32>(4)?);
        to.write(&vec![FILLER; len])?;
        // Without this bit, every float is finite.
        from.write(&Vec::from_iter((0..len).map(|_| random.u8(..) & !0x40)))?;
        counts.write(&[0, 1, 2, 3].map(|rank| (rank + pe.id()) % 3))?;
        let (_, column) = pe.split_2d(Team::WORLD, 2)?;
        pe.barrier_all()?;
        for ir in &kernels {
            let arguments = [(&to).into(), (&from).into(), (&counts).into(), column.word().into()];
            ir.launch(pe, 1, ir.launch_bounds().unwrap_or(1), &arguments)?;
        }
        pe.barrier_all()?;
        to.read().and(from.read()).map(drop)
    });
    // These options only save time.
    export.assert_replays(&[EXACTLY, "CXXFLAGS=-O0"]);
    export.assert_builds(&[QUICKLY, "BOUNDS_CHECKS=0"]);
}

#[test]
fn every_transfer_moves_the_same_bytes() {
    assert_family(210, |opcode| matches!(opcode, Opcode::Transfer(_)));
}

#[test]
fn every_atomic_and_every_access_to_a_peer_has_the_same_effect() {
    assert_family(36, |opcode| {
        matches!(
            opcode,
            Opcode::Atomic(_)
                | Opcode::Amo(_)
                | Opcode::PutValue
                | Opcode::GetValue
                | Opcode::Load(_)
                | Opcode::Store(_)
        )
    });
}

#[test]
fn every_wait_and_every_collective_has_the_same_effect() {
    assert_family(122, |opcode| matches!(opcode, Opcode::Intrinsic(_) | Opcode::Sync(_)));
}
