//! A prediction as text.

use std::fmt;

use indicatif::HumanBytes;

use super::{LineTime, Prediction};

/// The longest of each list are shown.
const MAX_LINES: usize = 8;

impl LineTime {
    fn describe(&self) -> String {
        format!("{} in `{}`, {}:{}", self.operation, self.kernel, self.file, self.line)
    }
}

impl fmt::Display for Prediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "predicted: {:.1} us", self.microseconds)?;
        if let Some(share) = self.hidden_share {
            let sent = HumanBytes(self.traffic.iter().map(|traffic| traffic.bytes).sum());
            writeln!(
                f,
                "communication: {sent} between cards, {:.0}% of its time hidden behind computation",
                100.0 * share
            )?;
        }
        for kernel in &self.kernels {
            let noun = if kernel.launches == 1 { "launch" } else { "launches" };
            writeln!(
                f,
                "\n`{}`: {} {noun} of {:.1} us on average; a core that uses each is busy for",
                kernel.name, kernel.launches, kernel.microseconds
            )?;
            for engine in &kernel.engines {
                let share = 100.0 * engine.share;
                writeln!(
                    f,
                    "{:>10.1} us {share:>3.0}%  {:<6} {:>11}",
                    engine.microseconds,
                    engine.engine,
                    HumanBytes(engine.bytes).to_string()
                )?;
            }
        }
        for (n, line) in self.critical_path.iter().take(MAX_LINES).enumerate() {
            f.write_str(if n == 0 { "\ncritical path:\n" } else { "" })?;
            writeln!(
                f,
                "{:>10.1} us {:>3.0}%  {}",
                line.microseconds,
                100.0 * line.microseconds / self.microseconds,
                line.describe()
            )?;
        }
        for (n, wait) in self.waits.iter().take(MAX_LINES).enumerate() {
            f.write_str(if n == 0 { "\nlongest waits:\n" } else { "" })?;
            writeln!(
                f,
                "{:>10.1} us  {}, on PE {} (of {} there)",
                wait.longest.microseconds,
                wait.longest.describe(),
                wait.pe,
                wait.count
            )?;
        }
        Ok(())
    }
}
