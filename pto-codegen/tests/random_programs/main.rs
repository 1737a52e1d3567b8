//! Seeded random programs: each must survive the text round trip, and at every lane width must
//! compute what a thread-by-thread interpreter does.

#![expect(unsafe_code, reason = "runs generated code without the runtime")]

mod generate;
mod interpret;
#[cfg(target_arch = "x86_64")]
mod old_processors;

use pto_codegen::{
    Caller, Device, ElementCall, ElementReply, Fault, Geometry, Invocation, LANE_WIDTHS, Listings,
    Observation, Program, Repetition, Stop, TraceEvent, TransferCall, Variant, Verdict,
};
use pto_ir::chip::Target;
use pto_ir::ir::{Entity, FunctionId, Module, OutputStream, SyncOp};

use crate::generate::{INPUT_LEN, OUTPUTS_PER_THREAD};

/// Set `PTO_TEST_PROGRAMS` for a longer search.
const DEFAULT_PROGRAMS: u64 = 50;

/// The programs never fault and never call out.
struct NoDevice;

impl Device for NoDevice {
    fn fault(&mut self, _: Caller<'_>, _: Fault<'_>) -> Stop {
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

/// `extensions` limits the instruction set. Without it, the code uses all that the host has.
fn run(
    module: &pto_ir::Verified,
    extensions: Option<&[&str]>,
    width: u32,
    threads: u32,
    input: &[u32],
) -> Option<Vec<u64>> {
    let lowered = pto_ir::lower(module, Target::Ascend950, 0).unwrap();
    let geometry =
        Geometry { pe: 0, pe_count: 3, grid: [1; 3], block: [0; 3], threads: [threads, 1, 1] };
    let variant =
        Variant::of_launch(geometry.grid, geometry.threads, Some(width), pto_codegen::Probes::None);
    let program = match extensions {
        Some(extensions) => {
            Program::compile_with_extensions(&lowered, variant, extensions).unwrap()
        }
        None => Program::compile(&lowered, variant, &mut Listings::default()).unwrap(),
    };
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
    // SAFETY: the arguments are the two buffers that every program takes, and none uses UB.
    unsafe { program.run(FunctionId::new(0), &invocation, &mut NoDevice) }.ok().map(|_| output)
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("PTO_TEST_PROGRAMS").map_or(DEFAULT_PROGRAMS, |count| count.parse().unwrap())
}

#[test]
fn every_width_agrees_with_the_interpreter() {
    for seed in seeds() {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = generate::program(&mut random);
        let threads = random.u32(33..=80);
        let input: Vec<_> = (0..INPUT_LEN).map(|_| random.u32(..) >> random.u32(..32)).collect();
        for width in LANE_WIDTHS {
            let agrees = |text: &str| {
                let module = pto_ir::verify(text.parse().ok()?).ok()?;
                let expected = interpret::run(module.kernel(), threads, &input)?;
                Some(run(&module, None, width, threads, &input) == Some(expected))
            };
            let fails = |text: &str| agrees(text) == Some(false);
            assert!(
                agrees(&text).unwrap(),
                "seed {seed}, {width} lanes:\n{}",
                shrink(&text, fails)
            );
        }
    }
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
