//! What becomes of a warning: it is given once, made an error, or dropped.

use pto_ir::{Code, Diagnostic, Location};
use rustc_hash::FxHashMap;

use crate::options::{invalid, one_of, or_variable, switch};
use crate::{Ir, Result, Target, Warning};

/// The flags for warnings, which `pto verify` shares with every program.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct WarningOptions {
    /// Make every warning an error [env: PTO_DENY_WARNINGS]
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub(crate) deny_warnings: Option<bool>,
    /// Drop the warnings with this code; may be repeated [env: PTO_ALLOW]
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    pub(crate) allow: Vec<String>,
}

/// Those options, decided and checked.
#[derive(Clone)]
pub(crate) struct Policy {
    denies: bool,
    pub(crate) allowed: Vec<Code>,
}

impl WarningOptions {
    pub(crate) fn settle(&self) -> Result<Policy> {
        let code =
            |text: &String| warning_code(text).map_err(|why| invalid("`--allow`", text, &why));
        let given = self.allow.iter().map(code).collect::<Result<Vec<_>>>()?;
        let codes = |list: &str| list.split(',').map(warning_code).collect();
        let allowed = or_variable((!given.is_empty()).then_some(given), "PTO_ALLOW", codes)?;
        let denies = or_variable(self.deny_warnings, "PTO_DENY_WARNINGS", switch)?;
        Ok(Policy { denies: denies.unwrap_or(false), allowed: allowed.unwrap_or_default() })
    }

    /// The warnings of `ir` on `target` that these options let through, or the error that they make
    /// of them. With no `target` there are none, unless they are denied: then the chip is the
    /// kernel's own or the default, so that denying never passes for want of a chip.
    pub fn verify(&self, ir: &Ir, target: Option<Target>) -> Result<Vec<Warning>> {
        let mut warnings = Warnings::new(self.settle()?);
        let implied = warnings.policy.denies.then(|| ir.target().unwrap_or_default());
        let Some(target) = target.or(implied) else { return Ok(Vec::new()) };
        for Warning(warning) in ir.warnings(target)? {
            warnings.add(warning);
        }
        warnings.deny(Ok(()))?;
        Ok(warnings.take())
    }
}

fn warning_code(text: &str) -> Result<Code, String> {
    let warnings = Code::ALL.iter().filter(|code| code.is_warning());
    let expected = one_of(warnings.map(|code| code.name()));
    match Code::from_name(&text.trim().to_lowercase()) {
        Some(code) if code.is_warning() => Ok(code),
        Some(code) => {
            Err(format!("`{code}` is an error, and only a warning can be allowed; {expected}"))
        }
        None => Err(expected),
    }
}

/// The warnings of one run. A place in the source gets at most one of each code.
pub(crate) struct Warnings {
    policy: Policy,
    given: Vec<Diagnostic>,
    /// Positions in `given`, by code and line.
    by_line: FxHashMap<(Code, Option<u32>), Vec<usize>>,
}

impl Warnings {
    pub(crate) fn new(policy: Policy) -> Self {
        Self { policy, given: Vec::new(), by_line: FxHashMap::default() }
    }

    /// Whether a warning with this code and location would be kept.
    pub(crate) fn wants(&self, code: Code, location: Option<&Location>) -> bool {
        let same_line = self.by_line.get(&(code, location.map(|location| location.line)));
        !self.policy.allowed.contains(&code)
            && !same_line.into_iter().flatten().any(|&n| self.given[n].location() == location)
    }

    /// Keeps a warning that is wanted, and returns it if it is to be shown now.
    pub(crate) fn add(&mut self, warning: Diagnostic) -> Option<&Diagnostic> {
        let (code, location) = (warning.code(), warning.location());
        if !self.wants(code, location) {
            return None;
        }
        let key = (code, location.map(|location| location.line));
        self.by_line.entry(key).or_default().push(self.given.len());
        self.given.push(warning);
        self.given.last().filter(|_| !self.policy.denies)
    }

    /// If warnings are denied, adds all of them to `outcome` as errors, after any that it has.
    pub(crate) fn deny(&mut self, outcome: Result<(), Diagnostic>) -> Result<(), Diagnostic> {
        let denied = if self.policy.denies { self.take() } else { Vec::new() };
        let errors = denied.into_iter().map(|Warning(warning)| {
            let note = format!("warnings are denied; `--allow {}` drops this one", warning.code());
            warning.into_error().note(note)
        });
        Diagnostic::join(outcome.err().into_iter().chain(errors)).map_or(Ok(()), Err)
    }

    pub(crate) fn take(&mut self) -> Vec<Warning> {
        self.by_line.clear();
        self.given.drain(..).map(Warning).collect()
    }
}
