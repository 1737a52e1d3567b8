//! Advice as text.

use std::fmt;

use super::{Advice, TriedCall, Verdict};

const HEADINGS: [(Verdict, &str); 5] = [
    (Verdict::Needless, "can be removed"),
    (Verdict::SyncSuffices, "can be a sync, which completes no transfer"),
    (Verdict::Alternative, "could be changed alone, but not together with those"),
    (
        Verdict::Unreached,
        "not judged, because the run never made them, or never from one of the places that call their helper",
    ),
    (
        Verdict::Inconclusive,
        "not judged, because hardware may need them to order atomics, volatile accesses or a warp's lanes",
    ),
];

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let with = |wanted: Verdict| self.calls.iter().filter(move |call| call.verdict == wanted);
        let changes: usize = with(Verdict::Needless).chain(with(Verdict::SyncSuffices)).count();
        write!(
            f,
            "advice: {changes} of {} fences, barriers and waits can be changed",
            self.calls.len()
        )?;
        if changes > 0 {
            write!(
                f,
                ", which together saves {:.1} of {:.1} us",
                rounded(self.saving),
                self.microseconds
            )?;
        }
        writeln!(f)?;
        for (verdict, heading) in HEADINGS {
            for (n, TriedCall { file, line, text, saving, .. }) in with(verdict).enumerate() {
                if n == 0 {
                    writeln!(f, "\n{heading}:")?;
                }
                let saving: String = if let Verdict::Unreached | Verdict::Inconclusive = verdict {
                    String::new()
                } else {
                    // Rounding must not leave a minus before a zero.
                    format!("{:.1} us", rounded(*saving))
                };
                writeln!(f, "{saving:>13}  {text}, {file}:{line}")?;
            }
        }
        let (schedules, model) = (self.coverage.schedules, self.coverage.model);
        let noun: &str = if schedules == 1 { "schedule" } else { "schedules" };
        writeln!(
            f,
            "\nEach change was checked alone, and then all together, in {schedules} {noun} under the `{model}` model."
        )?;
        for result in &self.varying_results {
            writeln!(
                f,
                "Some of {result} depends on the schedule, and that part was not compared."
            )?;
        }
        writeln!(
            f,
            "This is no proof: other inputs, PE counts or schedules may need these calls. The times are estimates."
        )
    }
}

/// A tiny loss would be printed as `-0.0`.
fn rounded(saving: f64) -> f64 {
    if saving.abs() < 0.05 { 0.0 } else { saving }
}
