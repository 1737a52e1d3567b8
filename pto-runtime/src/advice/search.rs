//! Repeats a run without each of its fences, barriers and waits.

use std::collections::BTreeMap;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use pto_ir::{Diagnostic, Location, Position, SyncCall, SyncEdit};

use super::expectation::Expectation;
use super::{Advice, TriedCall, Verdict};
use crate::device::Log;
use crate::modes::Findings;
use crate::options::Settings;
use crate::trial::{Results, Trial};
use crate::{Coverage, Mode, Optimize, Warning};

/// A trial may make so many times the launches and the loop iterations of the program as it is. More counts as a hang.
const SLACK: u64 = 10;
/// The least limit on iterations that is tried.
const FEW_STEPS: u64 = 10_000;

/// Runs the user's program in all the schedules of the settings.
pub(crate) type Rerun<'a> = &'a dyn Fn(&Settings, &Arc<Log>) -> Result<Findings, Diagnostic>;

/// The check that has passed before any change is tried.
#[derive(Clone, Copy)]
pub(crate) struct FirstCheck<'a> {
    pub(crate) trial: &'a Trial,
    pub(crate) coverage: Coverage,
    pub(crate) warnings: &'a [Warning],
}

/// What a change is compared with: the check of the program as it is.
struct Baseline<'a> {
    checked: Settings,
    timed: Settings,
    warnings: &'a [Warning],
    expectation: Expectation,
    most_launches: u64,
    rerun: Rerun<'a>,
}

/// A change that is harmless by itself.
struct Change {
    edit: SyncEdit,
    microseconds: f64,
}

pub(crate) fn search(
    settings: &Settings,
    first: FirstCheck<'_>,
    rerun: Rerun<'_>,
) -> Result<Advice, Diagnostic> {
    let baseline = Baseline::new(settings, first, rerun)?;
    let mut by_position: BTreeMap<Position, Vec<SyncCall>> = BTreeMap::new();
    first
        .trial
        .calls()
        .into_iter()
        .for_each(|call| by_position.entry(Position::of(&call.location)).or_default().push(call));
    let sites: Vec<Vec<SyncCall>> = by_position
        .into_values()
        .filter(|copies| copies.iter().all(|copy| copy.stands_alone))
        .collect();

    let bar: ProgressBar = progress_bar(sites.len() as u64 + 1);
    let (mut calls, mut options): (Vec<TriedCall>, Vec<Vec<Change>>) = Default::default();
    for copies in &sites {
        let call: TriedCall = describe(&copies[0]);
        bar.set_message(format!("{}:{}", call.file, call.line));
        let changes: Vec<Change> = baseline.changes(copies);
        let doubt: Option<Verdict> = if changes.is_empty() { None } else { baseline.doubt(copies) };
        calls.push(TriedCall { verdict: doubt.unwrap_or(Verdict::Needed), ..call });
        options.push(if doubt.is_some() { Vec::new() } else { changes });
        bar.inc(1);
    }
    bar.set_message("all together");
    let (chosen, together): (Vec<Option<&Change>>, Option<f64>) = baseline.combine(&options);
    bar.finish_and_clear();

    // This run is the last, so that the host program's values and files come from the kernels as they were written.
    let microseconds: f64 = predict(&baseline.timed, Trial::unchanged(), rerun)?.0;
    for ((call, options), chosen) in calls.iter_mut().zip(&options).zip(chosen) {
        let Some(change) = chosen.or(options.first()) else { continue };
        call.saving = microseconds - change.microseconds;
        call.verdict = match (chosen, &change.edit) {
            (None, _) => Verdict::Alternative,
            (_, SyncEdit::Weaken(_)) => Verdict::SyncSuffices,
            _ => Verdict::Needless,
        };
    }
    Ok(Advice {
        calls,
        microseconds,
        saving: together.map_or(0.0, |time| microseconds - time),
        coverage: first.coverage,
        varying_results: baseline.expectation.gaps(),
    })
}

/// What a trial that has passed leaves behind.
struct Passed {
    findings: Findings,
    warnings: Vec<Warning>,
    results: Vec<Results>,
}

fn run(settings: &Settings, trial: Trial, rerun: Rerun<'_>) -> Result<Passed, Diagnostic> {
    let log = Arc::new(Log::new(settings, Some(trial)));
    let findings: Findings = rerun(settings, &log)?;
    let results: Vec<Results> =
        log.trial.iter().flat_map(|trial| trial.take_results(settings.schedules)).collect();
    Ok(Passed { findings, warnings: log.warnings.lock().take(), results })
}

fn predict(
    timed: &Settings,
    trial: Trial,
    rerun: Rerun<'_>,
) -> Result<(f64, Vec<Results>), Diagnostic> {
    let Passed { findings, results, .. } = run(timed, trial, rerun)?;
    Ok((findings.prediction.expect("time mode has passed").microseconds, results))
}

impl<'a> Baseline<'a> {
    fn new(
        settings: &Settings,
        FirstCheck { trial, coverage, warnings }: FirstCheck<'a>,
        rerun: Rerun<'a>,
    ) -> Result<Self, Diagnostic> {
        let mut checked = Settings {
            is_quiet: true,
            is_rerun: true,
            optimize: Optimize::Off,
            dump: Vec::new(),
            ..settings.clone()
        };
        let mut timed = Settings {
            mode: Mode::Time,
            schedules: 1,
            trace: None,
            report: None,
            ..checked.clone()
        };
        // Time mode's order is one more schedule, and one that lets a slow PE fall far behind.
        let mut results: Vec<Results> = predict(&timed, Trial::unchanged(), rerun)?.1;
        results.extend(trial.take_results(settings.schedules));
        let suffices = |&step_limit: &u64| {
            let passes = |settings: &Settings| {
                run(&Settings { step_limit, ..settings.clone() }, Trial::unchanged(), rerun).is_ok()
            };
            passes(&checked) && passes(&timed)
        };
        let limits = std::iter::successors(Some(FEW_STEPS), |limit| limit.checked_mul(SLACK));
        if let Some(enough) =
            limits.take_while(|&limit| limit < settings.step_limit / SLACK).find(suffices)
        {
            (checked.step_limit, timed.step_limit) = (SLACK * enough, SLACK * enough);
        }
        Ok(Self {
            checked,
            timed,
            warnings,
            expectation: Expectation::of(&results),
            most_launches: SLACK * coverage.launches,
            rerun,
        })
    }

    fn trial(&self, edits: &[SyncEdit]) -> Trial {
        Trial::new(edits, self.most_launches)
    }

    /// The predicted time with these edits, if they bring no fault and no new warning, and change no result.
    /// A wait can matter without preventing a race, as one before an atomic read does.
    fn judge(&self, edits: &[SyncEdit]) -> Option<f64> {
        let are_expected =
            |results: &[Results]| results.iter().all(|one| self.expectation.admits(one));
        let is_known = |new: &Warning| {
            self.warnings
                .iter()
                .any(|old| (old.code(), old.location()) == (new.code(), new.location()))
        };
        let Passed { warnings, results, .. } =
            run(&self.checked, self.trial(edits), self.rerun).ok()?;
        if !(warnings.iter().all(is_known) && are_expected(&results)) {
            return None;
        }
        let (microseconds, results) = predict(&self.timed, self.trial(edits), self.rerun).ok()?;
        are_expected(&results).then_some(microseconds)
    }

    /// What can be done to a call, from the boldest change down.
    fn changes(&self, copies: &[SyncCall]) -> Vec<Change> {
        let position: Position = Position::of(&copies[0].location);
        let weakening: Option<SyncEdit> =
            copies.iter().all(SyncCall::is_barrier).then(|| SyncEdit::Weaken(position.clone()));
        let harmless = |edit: SyncEdit| {
            Some(Change { microseconds: self.judge(std::slice::from_ref(&edit))?, edit })
        };
        [SyncEdit::Remove(position)].into_iter().chain(weakening).filter_map(harmless).collect()
    }

    /// Why it proves nothing that a change to this call did no harm, if that is so.
    fn doubt(&self, copies: &[SyncCall]) -> Option<Verdict> {
        if !self.reaches(copies) {
            return Some(Verdict::Unreached);
        }
        copies.iter().any(|copy| copy.may_order_relaxed).then_some(Verdict::Inconclusive)
    }

    /// Whether each copy of a call runs. One that never does could be removed unnoticed, however much it is needed.
    fn reaches(&self, copies: &[SyncCall]) -> bool {
        let mut paths = copies.iter().map(|copy| Position::path_to(&copy.location)).unique();
        paths.all(|path| {
            run(&self.checked, self.trial(&[SyncEdit::Trap(path)]), self.rerun).is_err()
        })
    }

    /// Picks at most one of each call's changes, so that all are harmless together, and gives the time with those.
    /// Two fences may each cover for the other. The one that saves more then goes.
    fn combine<'c>(&self, options: &'c [Vec<Change>]) -> (Vec<Option<&'c Change>>, Option<f64>) {
        let judge = |chosen: &[Option<&Change>]| match chosen.iter().flatten().exactly_one() {
            Ok(alone) => Some(alone.microseconds),
            Err(changes) => self.judge(&changes.map(|change| change.edit.clone()).collect_vec()),
        };
        let boldest: Vec<Option<&Change>> = options.iter().map(|changes| changes.first()).collect();
        if boldest.iter().all(Option::is_none) {
            return (boldest, None);
        }
        if let Some(time) = judge(&boldest) {
            return (boldest, Some(time));
        }
        let (mut chosen, mut time): (Vec<Option<&Change>>, Option<f64>) =
            (vec![None; options.len()], None);
        let by_saving = (0..options.len())
            .filter(|&n| !options[n].is_empty())
            .sorted_by(|&m, &n| options[m][0].microseconds.total_cmp(&options[n][0].microseconds));
        for n in by_saving {
            for change in &options[n] {
                chosen[n] = Some(change);
                if let found @ Some(_) = judge(&chosen) {
                    time = found;
                    break;
                }
                chosen[n] = None;
            }
        }
        (chosen, time)
    }
}

/// The call, before anything is known of it.
fn describe(SyncCall { opcode, location, .. }: &SyncCall) -> TriedCall {
    let Location { file, line, column, end_column, text, .. } = location;
    let quoted = text.iter().flat_map(|text| {
        text.chars()
            .take(end_column.saturating_sub(1) as usize)
            .skip(column.saturating_sub(1) as usize)
    });
    let text: String = Some(String::from_iter(quoted))
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| opcode.to_string());
    TriedCall { file: file.to_string(), line: *line, text, verdict: Verdict::Needed, saving: 0.0 }
}

fn progress_bar(steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} trying {wide_msg}")
        .expect("the template is valid");
    ProgressBar::new(steps).with_style(style)
}
