//! Seeded random programs: each must survive the text round trip, and at every lane width and on
//! both tiers must compute what a thread-by-thread interpreter does.

#![expect(unsafe_code, reason = "runs generated code without the runtime")]

mod generate;
mod interpret;
#[cfg(target_arch = "x86_64")]
mod processors;

use pto_codegen::{
    Caller, Device, ElementCall, ElementReply, Fault, Geometry, Invocation, LANE_WIDTHS, Listings,
    Observation, Probes, Program, Repetition, Stop, TraceEvent, TransferCall, Variant, Verdict,
};
use pto_ir::chip::Target;
use pto_ir::ir::{Entity, FunctionId, Module, OutputStream, SyncOp};
use pto_math::{Accuracy, InstructionSet};

use crate::generate::{INPUT_LEN, OUTPUTS_PER_THREAD};

/// Set `PTO_TEST_PROGRAMS` for a longer search.
const DEFAULT_PROGRAMS: u64 = 50;

/// The programs call out only to report a fault.
#[derive(Default)]
struct Faults(Vec<String>);

impl Device for Faults {
    fn fault(&mut self, caller: Caller<'_>, fault: Fault<'_>) -> Stop {
        let index = if let Fault::Index { index, .. } = fault { Some(index) } else { None };
        let kind = std::mem::discriminant(&fault);
        self.0.push(format!(
            "{kind:?} {index:?} in thread {} at site {}",
            caller.thread, caller.site
        ));
        Stop
    }

    fn synchronize(&mut self, _: Caller<'_>, _: SyncOp) -> Result<(), Stop> {
        Err(Stop)
    }

    fn transfer(&mut self, _: Caller<'_>, _: &TransferCall<'_>) -> Result<bool, Stop> {
        Err(Stop)
    }

    fn remote_element(&mut self, _: Caller<'_>, _: &ElementCall<'_>) -> Result<ElementReply, Stop> {
        Err(Stop)
    }

    fn observe(&mut self, _: Caller<'_>, _: &Observation) -> Result<u32, Stop> {
        Err(Stop)
    }

    fn use_unwritten(&mut self, _: Caller<'_>) -> Result<(), Stop> {
        unreachable!("the code has no probes")
    }

    fn guess(&mut self, _: Caller<'_>, _: pto_codegen::ScalarWork) {
        unreachable!("the code has no probes")
    }

    fn spend(&mut self, _: u64) {
        unreachable!("the code has no probes")
    }

    fn approach(&mut self, _: Caller<'_>, _: bool, _: bool) -> Result<(), Stop> {
        unreachable!("the code has no probes")
    }

    fn intrinsic(
        &mut self,
        _: Caller<'_>,
        _: &pto_codegen::IntrinsicCall,
        _: &mut [u64],
    ) -> Result<(), Stop> {
        Err(Stop)
    }

    fn contents(
        &mut self,
        _: Caller<'_>,
        _: pto_ir::ir::Type,
        _: &[u64],
    ) -> Result<pto_ir::ir::Shown, Stop> {
        Err(Stop)
    }

    fn print(&mut self, _: OutputStream, _: &str) -> Result<(), Stop> {
        Err(Stop)
    }

    fn call(&mut self, _: Caller<'_>, _: FunctionId, _: [u32; 3], _: &[u64]) -> Result<(), Stop> {
        Err(Stop)
    }

    fn tick(&mut self, _: Caller<'_>, _: bool) -> Result<(), Stop> {
        Ok(())
    }

    fn repeat(&mut self, _: Caller<'_>, repetition: Repetition) -> Result<Verdict, Stop> {
        if repetition.silent_rounds > 0 {
            Err(Stop)
        } else {
            Ok(Verdict { delay: 1, is_traced: false })
        }
    }

    fn trace(&mut self, _: Caller<'_>, _: TraceEvent) {
        unreachable!("no verdict asks for a trace")
    }
}

/// What makes a program's code.
#[derive(Clone, Copy, Debug)]
enum Tier<'a> {
    /// With only these extensions, or with all that the host has.
    Cranelift(Option<&'a [&'a str]>),
    Rustc(InstructionSet),
}

/// The second tier, on each instruction set that the host has.
fn second_tiers() -> impl Iterator<Item = Tier<'static>> {
    InstructionSet::ALL
        .into_iter()
        .skip(1)
        .filter(|&set| set <= InstructionSet::host())
        .map(Tier::Rustc)
}

/// The output, or the fault. Its thread and what had been stored until then are part of it.
type Outcome = Result<Vec<u64>, (Vec<String>, Vec<u64>)>;

fn run(
    module: &pto_ir::Verified,
    tier: Tier<'_>,
    width: u32,
    threads: u32,
    input: &[u32],
) -> Outcome {
    let lowered = pto_ir::lower(module, Target::Ascend950, 0).unwrap();
    let geometry =
        Geometry { pe: 0, pe_count: 3, grid: [1; 3], block: [0; 3], threads: [threads, 1, 1] };
    let variant = Variant::of_launch(
        geometry.grid,
        geometry.threads,
        Some(width),
        Probes::None,
        Accuracy::Exact,
    );
    let program = match tier {
        Tier::Cranelift(Some(extensions)) => {
            Program::compile_with_extensions(&lowered, variant, extensions).unwrap()
        }
        _ => Program::compile(&lowered, variant, &mut Listings::default()).unwrap(),
    };
    if let Tier::Rustc(instructions) = tier {
        program.optimize(instructions);
        if let Some(Err(why)) = program.second_tier() {
            panic!("{why}\n{}", program.source(instructions).unwrap_or_default());
        }
    }
    let mut output = vec![0; threads as usize * OUTPUTS_PER_THREAD];
    let arguments = [
        input.as_ptr() as u64,
        input.len() as u64,
        output.as_mut_ptr() as u64,
        output.len() as u64,
    ];
    let (arguments, ub) = (arguments.as_ptr(), std::ptr::null_mut());
    let invocation = Invocation {
        geometry,
        first_thread: 0,
        end_thread: threads,
        step_limit: 1 << 20,
        slow_step_limit: 1 << 20,
        arguments,
        ub,
    };
    let mut device = Faults::default();
    // SAFETY: the arguments are the two buffers that every program takes, and none uses UB.
    match unsafe { program.run(FunctionId::new(0), &invocation, &mut device) } {
        Ok(_) => Ok(output),
        Err(Stop) => Err((device.0, output)),
    }
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("PTO_TEST_PROGRAMS").map_or(DEFAULT_PROGRAMS, |count| count.parse().unwrap())
}

/// A program, its threads and its input.
fn case(seed: u64) -> (String, u32, Vec<u32>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let text = generate::program(&mut random);
    let threads = if random.u8(..3) == 0 { 64 } else { random.u32(33..=80) };
    (text, threads, (0..INPUT_LEN).map(|_| random.u32(..) >> random.u32(..32)).collect())
}

fn assert_agrees(seed: u64, tier: Tier<'_>, width: u32) {
    let (text, threads, input) = case(seed);
    let agrees = |text: &str| {
        let module = pto_ir::verify(text.parse().ok()?).ok()?;
        let expected = interpret::run(module.kernel(), threads, &input)?;
        Some(run(&module, tier, width, threads, &input) == Ok(expected))
    };
    let fails = |text: &str| agrees(text) == Some(false);
    assert!(
        agrees(&text).unwrap(),
        "seed {seed}, {tier:?}, {width} lanes, {threads} threads:\n{}",
        shrink(&text, fails)
    );
}

#[test]
fn every_width_agrees_with_the_interpreter() {
    for seed in seeds() {
        LANE_WIDTHS.into_iter().for_each(|width| assert_agrees(seed, Tier::Cranelift(None), width));
    }
}

/// Each takes a run of `rustc`, so there are fewer, and each has one width.
#[test]
fn the_second_tier_agrees_with_the_interpreter() {
    for seed in seeds().step_by(3) {
        second_tiers()
            .for_each(|tier| assert_agrees(seed, tier, [32, 16, 32, 8, 32][seed as usize % 5]));
    }
}

#[test]
fn both_tiers_stop_at_the_same_fault() {
    let mut faults = 0;
    for seed in seeds().step_by(6) {
        let (text, threads, input) = case(seed);
        let module = pto_ir::verify(text.parse().unwrap()).unwrap();
        let outcomes = |tier| [40, 90].map(|len| run(&module, tier, 32, threads, &input[..len]));
        let expected = outcomes(Tier::Cranelift(None));
        faults += expected.iter().filter(|outcome| outcome.is_err()).count();
        second_tiers()
            .for_each(|tier| assert_eq!(outcomes(tier), expected, "seed {seed}, {tier:?}"));
    }
    assert!(faults > 0);
}

/// Removes lines, and whole constructs, for as long as the program still `fails`.
fn shrink(text: &str, fails: impl Fn(&str) -> bool) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    for start in (0..lines.len()).rev() {
        let mut depth = 0;
        let closing = lines[start..].iter().position(|line| {
            depth += i32::from(line.ends_with('{')) - i32::from(line.starts_with('}'));
            depth <= 0
        });
        let shorter = [&lines[..start], &lines[start + closing.unwrap_or(0) + 1..]].concat();
        if fails(&shorter.join("\n")) {
            lines = shorter;
        }
    }
    lines.join("\n")
}

#[test]
fn text_reads_back_as_the_same_ir() {
    for seed in seeds() {
        let module: Module =
            generate::program(&mut fastrand::Rng::with_seed(seed)).parse().unwrap();
        assert!(module.to_string().parse::<Module>().unwrap() == module, "seed {seed}");
    }
}
