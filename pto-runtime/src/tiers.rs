//! Decides when a kernel goes from Cranelift's code to the second tier, which `rustc` builds.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pto_codegen::Program;
use pto_math::InstructionSet;

use crate::Optimize;

/// A kernel is hot once its blocks have taken this long, all launches together.
const HOT: Duration = Duration::from_millis(25);
/// About the least time that the iterations between two ticks take.
const LEAST_TICK: Duration = Duration::from_micros(50);

pub(crate) struct Tiers {
    optimize: Optimize,
    /// The time of its blocks so far. It stops counting when the kernel is hot.
    nanoseconds: AtomicU64,
}

impl Tiers {
    pub(crate) fn new(optimize: Optimize, program: &Program) -> Self {
        if optimize == Optimize::Always {
            program.optimize(InstructionSet::host());
        }
        Self { optimize, nanoseconds: AtomicU64::new(0) }
    }

    fn time(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }

    fn may_warm_up(&self, program: &Program) -> bool {
        self.optimize == Optimize::Auto && program.is_optimizable() && self.time() < HOT
    }

    /// Runs some blocks, and counts their time.
    #[inline]
    pub(crate) fn measure<R>(&self, program: &'static Program, blocks: impl FnOnce() -> R) -> R {
        let (start, result) = (self.may_warm_up(program).then(Instant::now), blocks());
        start.inspect(|start| self.warm_up(program, start.elapsed()));
        result
    }

    /// A loop has worked from one tick to the next. So a long block starts the build for those after it.
    pub(crate) fn note_tick(&self, program: &'static Program) {
        if self.may_warm_up(program) {
            self.warm_up(program, LEAST_TICK);
        }
    }

    /// If this time makes the kernel hot, a thread starts on the second tier.
    fn warm_up(&self, program: &'static Program, time: Duration) {
        let before =
            Duration::from_nanos(self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed));
        if before < HOT && before + time >= HOT {
            // Nothing joins the thread, so an exit never waits for it. Without it, Cranelift's code stays.
            let thread = std::thread::Builder::new().name("pto-optimize".into());
            let _ = thread.spawn(|| program.optimize(InstructionSet::host()));
        }
    }

    /// Which tier has run, and why.
    pub(crate) fn describe(&self, program: &Program) -> String {
        let why = match (program.second_tier(), self.optimize) {
            (Some(Ok(tier)), optimize) => {
                let when = match optimize {
                    Optimize::Always => "from its first launch",
                    _ => "for the blocks that started after it was built",
                };
                let origin = if tier.was_cached { "the cache" } else { "`rustc`" };
                return format!(
                    "the second tier {when}, with {} code from {origin}",
                    tier.instructions.name()
                );
            }
            (Some(Err(why)), _) => why.into(),
            (None, Optimize::Off) => "`--optimize` is `off`".into(),
            _ if let Err(why) = program.source(InstructionSet::host()) => why,
            _ if self.time() < HOT => {
                format!("it ran for {:.1?}, and a kernel is hot only after {HOT:?}", self.time())
            }
            _ => "the second tier was still being built".to_owned(),
        };
        format!("Cranelift, because {why}")
    }
}
