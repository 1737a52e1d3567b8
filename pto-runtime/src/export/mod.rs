//! Writing a run as source for the hardware. [`World::export`](crate::World::export) asks for that.

mod destination;
mod recorder;

use itertools::Itertools;
pub use pto_export::run::Comparison;
use pto_export::{Files, Platform};
use pto_ir::{Code, Diagnostic};

pub(crate) use self::destination::{Destination, overlapping};
pub(crate) use self::recorder::{HostRecord, Recorder};
use crate::Warning;
use crate::device::Machine;
use crate::options::Settings;

/// Writes the export of a run that has succeeded with these warnings.
pub(crate) fn write(machine: &Machine, warnings: &[Warning]) -> Result<(), Diagnostic> {
    let settings: &Settings = &machine.settings;
    let (Some(recorder), Some(destination)) = (&machine.recorder, &settings.export) else {
        return Ok(());
    };
    let files: Result<Files, Diagnostic> = recorder.print(destination, settings);
    // Some of a chip's rules can be seen broken only as a kernel runs.
    let is_broken_rule = |warning: &Diagnostic| {
        matches!(warning.code(), Code::ChipRule | Code::FalseSharing)
            && destination.platform == Platform::Ascend
    };
    let broken_rules = warnings
        .iter()
        .map(|warning| warning.0.clone())
        .filter(is_broken_rule)
        .map(Diagnostic::into_error);
    let refusals = files.as_ref().err().into_iter().flat_map(Diagnostic::each).chain(broken_rules);
    match Diagnostic::join(refusals.unique_by(|error| error.to_string())) {
        Some(error) => Err(error),
        None => files?.write(&destination.folder),
    }
}
