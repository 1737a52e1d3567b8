//! Flagged modules: the checker of pipes, their time, and the pass that inserts flags.

mod generator;
mod pass;
mod random;
mod rules;

use pto_export::{Options, Platform, Prepared};
use pto_runtime::prelude::*;
use pto_runtime::{Ir, IrArgument};

const CHIPS: [Target; 2] = [Target::Ascend910B, Target::Ascend950];
/// The elements of each buffer.
const LEN: usize = 1024;
const PARAMETERS: &str = "%a: gm<f32>, %b: sym<f32>, %signal: sym<u32>, %n: u32";

#[track_caller]
fn prepared(text: &str, target: Target, overlapping: &[[usize; 2]]) -> Prepared {
    let options =
        Options { platform: Platform::Ascend, adds_quiets: true, overlapping: overlapping.into() };
    let lower = |module| pto_ir::lower(&pto_ir::verify(module)?, target, 0);
    let outcome = text.parse().and_then(|module| pto_export::prepare(module, &options, &lower));
    outcome.unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// A kernel as the passes of the export leave it.
#[track_caller]
fn flagged(text: &str, target: Target, overlapping: &[[usize; 2]]) -> String {
    let Prepared { module, refusals, .. } = prepared(text, target, overlapping);
    refusals.first().inspect(|error| panic!("{error}\n{text}"));
    module.to_string()
}

fn checked(target: Target) -> World {
    // Scalar and tile stores into one line are among the things that flags must order.
    World::new(1).target(target).mode(Mode::Check).allow("false-sharing").schedules(1).quiet(true)
}

/// Runs a kernel that takes [`PARAMETERS`], and returns the bits of both buffers.
fn run(world: &World, text: &str, n: u32) -> Result<Vec<u32>> {
    let ir = Ir::read(text, "test.ptoir")?;
    let mut results = world.run(|pe| {
        let (a, b) = (pe.alloc::<f32>(LEN)?, pe.symmetric::<f32>(LEN)?);
        let signal = pe.symmetric_zeroed::<u32>(16)?;
        a.write(&Vec::from_iter((0..LEN).map(|i| (i % 13) as f32 / 8.0)))?;
        b.write(&Vec::from_iter((0..LEN).map(|i| (i % 7) as f32 / -4.0)))?;
        let arguments: [IrArgument<'_>; 4] = [(&a).into(), (&b).into(), (&signal).into(), n.into()];
        ir.launch(pe, 1, 1, &arguments)?;
        pe.synchronize()?;
        Ok(a.read()?.into_iter().chain(b.read()?).map(f32::to_bits).collect())
    })?;
    Ok(results.remove(0))
}

/// The lines that have `word`, by their positions.
fn lines_with(text: &str, word: &str) -> Vec<usize> {
    text.lines().enumerate().filter(|(_, line)| line.contains(word)).map(|(n, _)| n).collect()
}

fn replace_lines(text: &str, positions: &[usize], with: &str) -> String {
    let lines =
        text.lines().enumerate().map(|(n, line)| if positions.contains(&n) { with } else { line });
    Vec::from_iter(lines).join("\n")
}

/// Whether check mode reports a lack of synchronisation once these lines are gone.
#[track_caller]
fn is_missed(text: &str, positions: &[usize], target: Target, n: u32) -> bool {
    let Err(error) = run(&checked(target), &replace_lines(text, positions, ""), n) else {
        return false;
    };
    assert!(["data-race", "deadlock", "missed-signal"].contains(&error.code()), "{error}");
    true
}
