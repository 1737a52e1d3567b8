//! Configures and runs a group of PEs.

use std::any::Any;
use std::cell::Cell;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indicatif::ProgressBar;
use parking_lot::Mutex;
use pto_ir::{Code, Diagnostic};

use crate::advice::{self, Advice, FirstCheck};
use crate::device::{self, Executor, Log, Machine};
use crate::export;
use crate::host::{self, Collectives, Host, Polls};
use crate::modes::{self, Findings};
use crate::options::{Choices, Options, Settings};
use crate::scheduler::{self, HostStack, Job, Task};
use crate::trial::Trial;
use crate::{
    Coverage, Dump, Math, Mode, Model, Optimize, Pe, Prediction, Profile, Result, Target, Warning,
};

/// As much as a main thread gets. Only what is touched costs memory.
const HOST_STACK_BYTES: usize = 8 << 20;

/// A number of simulated cards, each with a host program: the PEs.
///
/// An option that code does not set is taken from its `PTO_*` environment variable.
#[derive(Clone, Debug)]
#[must_use = "a world does nothing until it is run"]
pub struct World {
    /// As text, so that an error can show any integer that was passed.
    pes: String,
    choices: Choices,
    last_run: Arc<Mutex<RunOutcome>>,
}

#[derive(Debug, Default)]
struct RunOutcome {
    warnings: Vec<Warning>,
    findings: Findings,
    advice: Option<Advice>,
}

impl Options {
    /// A world with these options.
    pub fn world(&self) -> World {
        World::with_choices(self.pes, self.choices.clone())
    }
}

/// Defines builder methods that each set one field of the world's [`Choices`].
macro_rules! setters {
    ($($(#[$doc:meta])* fn $name:ident($parameter:ident: $ty:ty) sets $field:ident = $value:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $parameter: $ty) -> Self {
            self.choices.$field = $value;
            self
        }
    )*};
}

impl World {
    /// A world of `pes` PEs, from 1 to 16384. Under an MPI launcher it has one for each rank instead.
    pub fn new(pes: impl TryInto<u32> + Display) -> Self {
        Self::with_choices(pes, Choices::default())
    }

    fn with_choices(pes: impl Display, choices: Choices) -> Self {
        Self { pes: pes.to_string(), choices, last_run: Arc::default() }
    }

    setters! {
        /// The chip to simulate. The default is [`Target::Ascend950`].
        fn target(target: Target) sets target = Some(target);

        /// The chip to simulate if no option, variable or profile names one.
        fn default_target(target: Target) sets default_target = target;

        /// What to find out. The default is [`Mode::Run`].
        fn mode(mode: Mode) sets mode = Some(mode);

        /// The memory model that [`Mode::Check`] holds the program to. The default is [`Model::Pto`].
        fn model(model: Model) sets model = Some(model);

        /// The seed of the first schedule in [`Mode::Check`]. The default is 0.
        fn seed(seed: u64) sets seed = Some(seed);

        /// The number of schedules that [`Mode::Check`] tries, each with the next seed. The default is 1.
        fn schedules(count: u64) sets schedules = Some(count);

        /// After a check that has passed, repeats it without each fence, `quiet`, barrier and wait of the kernels, and
        /// gives [advice](Self::advice) on which can go. It selects [`Mode::Check`], with 16 schedules by default.
        ///
        /// The host program then runs many times, also on results that are wrong. Its last run is with the kernels as they are.
        fn advise(advises: bool) sets advise = Some(advises);

        /// The figures that predictions and the choice of engines rest on. It also selects its chip.
        fn profile(profile: Profile) sets profile = Some(profile);

        /// Makes [`Mode::Time`] skip the arithmetic and the copying of payloads. Results are then nonsense.
        fn no_data(skips_data: bool) sets no_data = Some(skips_data);

        /// Makes [`Mode::Time`] write a trace that Perfetto opens.
        fn trace(path: impl Into<PathBuf>) sets trace = Some(path.into());

        /// Makes [`Mode::Time`] write the timeline as one HTML page.
        fn report(path: impl Into<PathBuf>) sets report = Some(path.into());

        /// Writes the kernels that were launched, and a program that replays the run, as source for the hardware.
        /// The destination is `"cuda:DIR"` or `"ascend:DIR"`. The kernels then run as they are exported.
        fn export(destination: impl Into<String>) sets export = Some(destination.into());

        /// The number of threads that run the simulation. The default is the machine's cores. Only
        /// [`Mode::Run`] uses more than one.
        fn workers(workers: usize) sets workers = Some(workers);

        /// When SIMT code is compiled again for the host's widest vectors. The default is [`Optimize::Auto`].
        fn optimize(when: Optimize) sets optimize = Some(when);

        /// How exact elementary functions and row sums are. The default is [`Math::Exact`].
        fn math(math: Math) sets math = Some(math);

        /// The loop iterations allowed to one task. The default is 10⁹.
        fn step_limit(iterations: u64) sets step_limit = Some(iterations);

        /// Under MPI, how long all ranks may stand still before that counts as a hang. The default is 10 seconds.
        fn hang_timeout(timeout: Duration) sets hang_timeout = Some(timeout);

        /// The global memory of each card. The default, 64 GiB, is an assumed figure.
        fn card_memory(bytes: u64) sets card_memory = Some(bytes);

        /// The stages to write out for each kernel that is launched.
        fn dump(stages: impl IntoIterator<Item = Dump>) sets dump = Some(stages.into_iter().collect());

        /// Writes dumps to files in this directory, not to standard error.
        fn dump_dir(directory: impl Into<PathBuf>) sets dump_dir = Some(directory.into());

        /// Keeps a run from printing its summary. Warnings are printed all the same.
        fn quiet(is_quiet: bool) sets is_quiet = is_quiet;

        /// Overrides the number of lanes wherever a kernel leaves the choice. For tests.
        #[doc(hidden)]
        fn lanes(lanes: u32) sets lanes = Some(lanes);
    }

    /// Makes every warning an error with the same code. The run goes on to the end of its schedule,
    /// and then fails with all of them.
    pub fn deny_warnings(mut self, denies: bool) -> Self {
        self.choices.warnings.deny_warnings = Some(denies);
        self
    }

    /// Drops the warnings with this code, such as `"chip-rule"`. Each call adds one. If it is not the
    /// code of a warning, [`run`](Self::run) fails with `invalid-option`.
    pub fn allow(mut self, code: impl Into<String>) -> Self {
        self.choices.warnings.allow.push(code.into());
        self
    }

    /// Runs `program` once for each PE, and waits for them and for their kernels.
    ///
    /// Returns their values in rank order, or the first fault, error or panic. That stops every PE:
    /// their calls return the same error from then on. [`Mode::Check`] does all this once for each
    /// schedule, and returns the values of the last. Under MPI it returns only this rank's value.
    ///
    /// PEs share threads, so they must not wait for each other except through [`Pe`].
    pub fn run<T: Send>(&self, program: impl Fn(&Pe<'_>) -> Result<T> + Sync) -> Result<Vec<T>> {
        let (settings, mut values) = (self.choices.settle(&self.pes)?, Vec::new());
        crate::outputs::check(&settings)?;
        values.resize_with(settings.pes as usize, || Mutex::new(None));
        self.run_and_record(&settings, &|pe| {
            *values[pe.id() as usize].lock() = Some(program(pe)?);
            Ok(())
        })?;
        Ok(values.into_iter().filter_map(Mutex::into_inner).collect())
    }

    fn run_and_record(&self, settings: &Settings, program: Program<'_>) -> Result<()> {
        let log = Arc::new(Log::new(settings, settings.advises.then(Trial::unchanged)));
        let mut findings = Findings::default();
        let outcome = run_schedules(settings, &log, &mut findings, program);
        let dumped = log.dumper.dump_tiers(settings);
        if let Some(coverage) = findings.coverage.filter(|_| !settings.is_quiet) {
            eprintln!("check: {coverage}");
        }
        let (warnings, mut advice): (Vec<Warning>, Option<Advice>) =
            (log.warnings.lock().take(), None);
        let outcome = outcome.and_then(|recorded| {
            dumped?;
            recorded.map_or(Ok(()), |machine| export::write(&machine, &warnings))?;
            let Some((trial, coverage)) = log.trial.as_ref().zip(findings.coverage) else {
                return Ok(());
            };
            let rerun = |settings: &Settings, log: &Arc<Log>| {
                let mut findings = Findings::default();
                run_schedules(settings, log, &mut findings, program).map(|_| findings)
            };
            let first = FirstCheck { trial, coverage, warnings: &warnings };
            advice = Some(advice::search(settings, first, &rerun)?);
            Ok(())
        });
        if let Some(advice) = advice.as_ref().filter(|_| !settings.is_quiet) {
            // A reader that has gone, such as `head`, is no error.
            let _ = write!(std::io::stdout(), "{advice}");
        }
        *self.last_run.lock() = RunOutcome { warnings, findings, advice };
        Ok(outcome?)
    }

    /// The warnings of the last run of this world, or of a clone of it. Those that were allowed or
    /// denied are not among them.
    pub fn warnings(&self) -> Vec<Warning> {
        self.last_run.lock().warnings.clone()
    }

    /// What that run covered, if it was in [`Mode::Check`] and passed. It is also written to standard error.
    pub fn coverage(&self) -> Option<Coverage> {
        self.last_run.lock().findings.coverage
    }

    /// How long that run would take, if it was in [`Mode::Time`] and had no fault. It is also written to standard output.
    pub fn prediction(&self) -> Option<Prediction> {
        self.last_run.lock().findings.prediction.clone()
    }

    /// The advice of that run, if it was [asked for](Self::advise) and the check passed. It is also written to standard output.
    pub fn advice(&self) -> Option<Advice> {
        self.last_run.lock().advice.clone()
    }
}

/// What each PE's host runs.
type Program<'a> = &'a (dyn Fn(&Pe<'_>) -> Result<()> + Sync);

/// Stops at the first schedule that fails. Returns the machine of the last, if that was recorded for an export.
fn run_schedules(
    settings: &Settings,
    log: &Arc<Log>,
    findings: &mut Findings,
    program: Program<'_>,
) -> Result<Option<Arc<Machine>>, Diagnostic> {
    let count: u64 = settings.schedules;
    let bar = if count > 1 && !settings.is_rerun {
        ProgressBar::new(count)
    } else {
        ProgressBar::hidden()
    };
    let mut last: Option<Arc<Machine>> = None;
    let outcome = (0..count).try_for_each(|n| {
        let settings = Settings { seed: settings.seed.wrapping_add(n), ..settings.clone() };
        let run = |machine: &Arc<Machine>, executor: &dyn Executor| {
            last = Some(machine.clone()).filter(|machine| machine.recorder.is_some());
            run_hosts(machine, executor, program)
        };
        modes::simulate(settings, log, findings, run).map(|()| bar.inc(1))
    });
    bar.finish_and_clear();
    outcome.map(|()| last)
}

fn run_hosts(
    machine: &Arc<Machine>,
    executor: &dyn Executor,
    program: Program<'_>,
) -> Result<(), Diagnostic> {
    let (pes, workers) = (machine.settings.pes, machine.settings.workers);
    let collectives = &Collectives::new(pes);
    let host = |id: u32| {
        let executor = executor.fork();
        let body = move |task: Task<'_>| {
            let (_stack, futile_time) = (HostStack::enter(id), &Cell::default());
            let polls = &Polls::default();
            let host = Host { machine, executor: &*executor, task, pe: id, futile_time, polls };
            let pe = Pe::new(host, collectives);
            let outcome = catch_unwind(AssertUnwindSafe(|| program(&pe)));
            host::finish(host);
            let error = match outcome {
                Ok(Ok(())) => return,
                Ok(Err(error)) => {
                    error.report.note(format!("the host code of PE {id} returned this error"))
                }
                Err(payload) => {
                    let message =
                        format!("the host code of PE {id} panicked: {}", panic_text(&*payload));
                    Diagnostic::new(Code::HostPanic, message)
                }
            };
            machine.scheduler.fail(error);
        };
        // Neighbours talk most, so they share a worker.
        (id as usize * workers / pes as usize, Job::new(HOST_STACK_BYTES, body))
    };
    let outside = machine.ranks.as_ref().map(|(ranks, _)| &**ranks as _);
    scheduler::run(&machine.scheduler, outside, machine.own_pes().map(host));
    device::outcome(machine)
}

fn panic_text(payload: &(dyn Any + Send)) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("(not a string)")
}
