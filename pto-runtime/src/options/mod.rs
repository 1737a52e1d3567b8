//! The options of a world: from code, from flags, and from the environment.

mod parse;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use pto_export::Platform;
use pto_ir::{Code, Diagnostic};
use pto_math::Accuracy;

use self::parse::{
    checked, count, keyword, omission, or_path, pes, seconds, seed, target, workers,
};
pub(crate) use self::parse::{invalid, one_of, or_variable, switch};
pub use self::values::{Dump, Math, Mode, Model, Optimize};
use crate::export::Destination;
use crate::timing::mte_limit;
use crate::warnings::{Policy, WarningOptions};
use crate::{Profile, Result, Target, ranks};

const DEFAULT_STEP_LIMIT: u64 = 1_000_000_000;
const DEFAULT_CARD_MEMORY: u64 = 64 << 30;
const DEFAULT_HANG_TIMEOUT: Duration = Duration::from_secs(10);
/// With a shorter one, ranks would keep telling each other of ordinary waits.
const LEAST_HANG_TIMEOUT: Duration = Duration::from_millis(100);
/// A barrier that orders only atomics prevents no race, so only a schedule with another result can show the need for it.
const DEFAULT_ADVICE_SCHEDULES: u64 = 16;

/// The standard flags, for `#[command(flatten)]` in a program's own `clap` parser.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Options {
    /// The number of PEs (simulated cards)
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = pes, allow_negative_numbers = true)]
    pub(crate) pes: u32,
    #[command(flatten)]
    pub(crate) choices: Choices,
}

impl Options {
    /// The number of PEs. Under an MPI launcher, that is the number of ranks.
    pub fn pes(&self) -> u32 {
        ranks::launched().unwrap_or(self.pes)
    }

    /// The mode, if the flag was given.
    pub fn mode(&self) -> Option<Mode> {
        self.choices.mode
    }

    /// For the `pto` command: the files that the trace and the report will go to.
    #[doc(hidden)]
    pub fn timeline_files(&self) -> Vec<PathBuf> {
        let Ok(Mode::Time) = self.choices.mode() else { return Vec::new() };
        self.choices.timeline_files()
    }
}

/// The options that were set. The others come from the environment, or else take their defaults.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Choices {
    /// The chip: ascend910b, ascend910c or ascend950 [default: ascend950] [env: PTO_TARGET]
    #[arg(long, value_name = "CHIP", value_parser = target)]
    pub(crate) target: Option<Target>,
    #[arg(skip)]
    pub(crate) default_target: Target,
    /// What to find out [default: run] [env: PTO_MODE]
    #[arg(long, ignore_case = true)]
    pub(crate) mode: Option<Mode>,
    /// The memory model of check mode [default: pto] [env: PTO_MODEL]
    #[arg(long, ignore_case = true)]
    pub(crate) model: Option<Model>,
    /// The seed of the first schedule in check mode [default: 0] [env: PTO_SEED]
    #[arg(long, value_name = "N", value_parser = seed, allow_negative_numbers = true)]
    pub(crate) seed: Option<u64>,
    /// The schedules to try in check mode [default: 1, or 16 with --advise] [env: PTO_SCHEDULES]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub(crate) schedules: Option<u64>,
    /// Check again without each fence, barrier and wait, and list those that can go [env: PTO_ADVISE]
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub(crate) advise: Option<bool>,
    #[command(flatten)]
    pub(crate) warnings: WarningOptions,
    /// A chip profile in TOML, in place of the built-in one [env: PTO_PROFILE]
    #[arg(long = "profile", value_name = "FILE")]
    pub(crate) profile_file: Option<PathBuf>,
    #[arg(skip)]
    pub(crate) profile: Option<Profile>,
    /// In time mode, skip the arithmetic and the copying of payloads [env: PTO_NO_DATA]
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub(crate) no_data: Option<bool>,
    /// In time mode, write a trace that Perfetto opens [env: PTO_TRACE]
    #[arg(long, value_name = "FILE")]
    pub(crate) trace: Option<PathBuf>,
    /// In time mode, write the timeline as one HTML page [env: PTO_REPORT]
    #[arg(long, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
    /// Write the kernels and a replay of the run as source: cuda:DIR or ascend:DIR [env: PTO_EXPORT]
    #[arg(long, value_name = "PLATFORM:DIR")]
    pub(crate) export: Option<String>,
    /// For tests of the checker: leaves out the `N`th synchronising operation of a kernel
    #[arg(long, hide = true, value_name = "KERNEL:N", value_parser = omission)]
    pub(crate) omit: Option<(String, usize)>,
    /// When to compile SIMT code again, with rustc [default: auto] [env: PTO_OPTIMIZE]
    #[arg(long, value_name = "WHEN", ignore_case = true)]
    pub(crate) optimize: Option<Optimize>,
    /// How exact elementary functions and row sums are [default: exact] [env: PTO_MATH]
    #[arg(long, ignore_case = true)]
    pub(crate) math: Option<Math>,
    /// Worker threads [default: the machine's cores] [env: PTO_WORKERS]
    #[arg(long, value_name = "N", value_parser = workers, allow_negative_numbers = true)]
    pub(crate) workers: Option<usize>,
    /// Loop iterations allowed to one task [default: 1000000000] [env: PTO_STEP_LIMIT]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub(crate) step_limit: Option<u64>,
    /// Under MPI, the seconds that all ranks may stand still before that is a hang [default: 10] [env: PTO_HANG_TIMEOUT]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    pub(crate) hang_timeout: Option<Duration>,
    /// Stages to write out for each kernel, separated by commas [env: PTO_DUMP]
    #[arg(long, value_name = "STAGES", value_delimiter = ',', ignore_case = true)]
    pub(crate) dump: Option<Vec<Dump>>,
    /// Write dumps to files in this directory, not to standard error [env: PTO_DUMP_DIR]
    #[arg(long, value_name = "DIR")]
    pub(crate) dump_dir: Option<PathBuf>,
    #[arg(skip)]
    pub(crate) card_memory: Option<u64>,
    #[arg(skip)]
    pub(crate) is_quiet: bool,
    #[arg(skip)]
    pub(crate) lanes: Option<u32>,
}

/// Every option, decided and checked.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) pes: u32,
    pub(crate) target: Target,
    pub(crate) mode: Mode,
    pub(crate) model: Model,
    pub(crate) seed: u64,
    pub(crate) schedules: u64,
    pub(crate) advises: bool,
    /// Whether this is one of the repetitions that advice needs. Those print neither warnings nor the kernels' messages.
    pub(crate) is_rerun: bool,
    pub(crate) warnings: Policy,
    pub(crate) profile: Profile,
    /// The largest transfer, in bytes, that goes by MTE. It follows from the profile.
    pub(crate) mte_limit: u64,
    pub(crate) skips_data: bool,
    pub(crate) trace: Option<PathBuf>,
    pub(crate) report: Option<PathBuf>,
    pub(crate) export: Option<Destination>,
    pub(crate) omit: Option<(String, usize)>,
    pub(crate) optimize: Optimize,
    pub(crate) accuracy: Accuracy,
    pub(crate) workers: usize,
    pub(crate) step_limit: u64,
    /// `None` unless the PEs are the ranks of an MPI job.
    pub(crate) hang_timeout: Option<Duration>,
    pub(crate) dump: Vec<Dump>,
    pub(crate) dump_dir: Option<PathBuf>,
    pub(crate) card_memory: u64,
    pub(crate) is_quiet: bool,
    pub(crate) lanes: Option<u32>,
}

impl Settings {
    /// The model that check mode holds the kernels to. Those that leave for NVSHMEM can assume no more than it promises.
    pub(crate) fn checked_model(&self) -> Model {
        if self.exports_to(Platform::Cuda) { Model::OpenShmem } else { self.model }
    }

    pub(crate) fn exports_to(&self, platform: Platform) -> bool {
        self.export.as_ref().is_some_and(|export| export.platform == platform)
    }
}

impl Choices {
    pub(crate) fn settle(&self, pe_count: &str) -> Result<Settings> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let stages = |list: &str| list.split(',').map(|stage| keyword(stage.trim())).collect();
        let (mode, profile) = (self.mode()?, self.profile()?);
        if let Some(lanes) = self.lanes.filter(|lanes| !pto_codegen::LANE_WIDTHS.contains(lanes)) {
            let why = "expected 1, 4, 8, 16 or 32";
            return Err(invalid("the number of lanes", &lanes.to_string(), why));
        }
        let advises: bool = mode == Mode::Check && self.advises()?;
        let mut settings = Settings {
            pes: pes(pe_count).map_err(|why| invalid("the number of PEs", pe_count, &why))?,
            target: profile.target(),
            mte_limit: mte_limit(&profile),
            profile,
            skips_data: mode == Mode::Time && self.skips_data()?,
            trace: or_path(&self.trace, "PTO_TRACE"),
            report: or_path(&self.report, "PTO_REPORT"),
            mode,
            model: or_variable(self.model, "PTO_MODEL", keyword)?.unwrap_or_default(),
            seed: or_variable(self.seed, "PTO_SEED", seed)?.unwrap_or(0),
            schedules: checked(self.schedules, "`schedules`", "PTO_SCHEDULES", count)?
                .unwrap_or(if advises { DEFAULT_ADVICE_SCHEDULES } else { 1 }),
            advises,
            is_rerun: false,
            warnings: self.warnings.settle()?,
            export: checked(self.export.as_ref(), "`--export`", "PTO_EXPORT", Destination::parse)?,
            omit: self.omit.clone(),
            hang_timeout: None,
            optimize: or_variable(self.optimize, "PTO_OPTIMIZE", keyword)?.unwrap_or_default(),
            accuracy: match or_variable(self.math, "PTO_MATH", keyword)?.unwrap_or_default() {
                Math::Exact => Accuracy::Exact,
                Math::Fast => Accuracy::Fast,
            },
            workers: checked(self.workers, "`workers`", "PTO_WORKERS", workers)?
                .unwrap_or_else(cores),
            step_limit: checked(self.step_limit, "`step_limit`", "PTO_STEP_LIMIT", count)?
                .unwrap_or(DEFAULT_STEP_LIMIT),
            dump: or_variable(self.dump.clone(), "PTO_DUMP", stages)?.unwrap_or_default(),
            dump_dir: or_path(&self.dump_dir, "PTO_DUMP_DIR"),
            card_memory: self.card_memory.unwrap_or(DEFAULT_CARD_MEMORY),
            is_quiet: self.is_quiet,
            lanes: self.lanes,
        };
        match settings.mode {
            Mode::Run => settings.schedules = 1,
            Mode::Check => settings.workers = 1,
            Mode::Time => (settings.schedules, settings.workers) = (1, 1),
        }
        let timeout = or_variable(self.hang_timeout, "PTO_HANG_TIMEOUT", seconds)?
            .unwrap_or(DEFAULT_HANG_TIMEOUT);
        match ranks::launched() {
            None => {}
            Some(1) => settings.pes = 1,
            Some(size) if settings.mode == Mode::Run => {
                (settings.pes, settings.workers, settings.hang_timeout) =
                    (size, 1, Some(timeout.max(LEAST_HANG_TIMEOUT)))
            }
            Some(size) => {
                let message = format!(
                    "check mode and time mode need a single process, but this is one of {size} ranks"
                );
                return Err(Diagnostic::new(Code::InvalidOption, message)
                    .help(format!("start the program without the launcher, with `--pes {size}`"))
                    .into());
            }
        }
        if settings.export.is_some() && (settings.skips_data || settings.hang_timeout.is_some()) {
            let (lacking, help) = match settings.skips_data {
                true => ("the data of the run", "leave out `--no-data`"),
                false => ("a single process", "start the program without the launcher"),
            };
            return Err(Diagnostic::new(
                Code::InvalidOption,
                format!("`--export` needs {lacking}"),
            )
            .help(help)
            .into());
        }
        if settings.export.is_some() && advises {
            return Err(Diagnostic::new(
                Code::InvalidOption,
                "`--advise` cannot be combined with `--export`",
            )
            .help("follow the advice first, and then export")
            .into());
        }
        Ok(settings)
    }

    fn timeline_files(&self) -> Vec<PathBuf> {
        let (trace, report) =
            (or_path(&self.trace, "PTO_TRACE"), or_path(&self.report, "PTO_REPORT"));
        trace.into_iter().chain(report).collect()
    }

    fn skips_data(&self) -> Result<bool> {
        Ok(or_variable(self.no_data, "PTO_NO_DATA", switch)?.unwrap_or(false))
    }

    fn advises(&self) -> Result<bool> {
        Ok(or_variable(self.advise, "PTO_ADVISE", switch)?.unwrap_or(false))
    }

    /// An option of time mode or check mode selects that mode, unless another is named.
    fn mode(&self) -> Result<Mode> {
        let given = [
            ("`--no-data` needs `--mode time`", Mode::Time, self.no_data == Some(true)),
            ("`--trace` needs `--mode time`", Mode::Time, self.trace.is_some()),
            ("`--report` needs `--mode time`", Mode::Time, self.report.is_some()),
            ("`--advise` needs `--mode check`", Mode::Check, self.advise == Some(true)),
        ];
        let mode: Mode =
            or_variable(self.mode, "PTO_MODE", keyword)?.map_or_else(|| self.implied_mode(), Ok)?;
        match given.into_iter().find(|&(_, needed, is_given)| is_given && needed != mode) {
            Some((message, ..)) => Err(Diagnostic::new(Code::InvalidOption, message).into()),
            None => Ok(mode),
        }
    }

    fn implied_mode(&self) -> Result<Mode> {
        let is_timed = !self.timeline_files().is_empty() || self.skips_data()?;
        let is_checked =
            self.model.is_some() || self.seed.or(self.schedules).is_some() || self.advises()?;
        Ok(match (is_timed, is_checked) {
            (true, _) => Mode::Time,
            (false, true) => Mode::Check,
            (false, false) => Mode::Run,
        })
    }

    /// A profile selects its chip, unless one is named.
    fn profile(&self) -> Result<Profile> {
        let named = or_variable(self.target, "PTO_TARGET", target)?;
        let profile = match (&self.profile, or_path(&self.profile_file, "PTO_PROFILE")) {
            (Some(profile), _) => profile.clone(),
            (None, Some(path)) => Profile::read(path)?,
            (None, None) => Profile::builtin(named.unwrap_or(self.default_target)),
        };
        let chip = profile.target();
        if let Some(named) = named.filter(|&named| named != chip) {
            let message =
                format!("the profile is for an {chip}, but the world simulates an {named}");
            return Err(Diagnostic::new(Code::InvalidProfile, message).into());
        }
        Ok(profile)
    }
}
