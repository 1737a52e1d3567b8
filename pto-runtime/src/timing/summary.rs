//! A prediction as text.

use std::fmt;

use indicatif::HumanBytes;

use super::prediction::{Assumption, EngineUse, KernelTime, LineTime, Prediction, WaitTime};

/// The longest of each list are shown.
const MAX_LINES: usize = 8;
const MAX_ASSUMPTIONS: usize = 3;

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
        write!(f, "assumed constants: {:.0}% of the critical path", 100.0 * self.assumed_share)?;
        let named: Vec<String> = self
            .assumptions
            .iter()
            .map(|&Assumption { key, microseconds }| {
                (key, 100.0 * microseconds / self.microseconds)
            })
            .take_while(|&(_, share)| share >= 1.0)
            .take(MAX_ASSUMPTIONS)
            .map(|(key, share)| format!("{key} {share:.0}%"))
            .collect();
        if named.is_empty() { writeln!(f) } else { writeln!(f, " ({})", named.join(", ")) }?;
        for KernelTime { name, launches, microseconds, engines } in &self.kernels {
            let noun = if *launches == 1 { "launch" } else { "launches" };
            write!(f, "\n`{name}`: {launches} {noun} of {microseconds:.1} us on average; ")?;
            writeln!(f, "a core that uses each is busy for")?;
            for &EngineUse { engine, microseconds, share, bytes } in engines {
                let (share, bytes) = (100.0 * share, HumanBytes(bytes).to_string());
                writeln!(f, "{microseconds:>10.1} us {share:>3.0}%  {engine:<6} {bytes:>11}")?;
            }
        }
        for (n, line) in self.critical_path.iter().take(MAX_LINES).enumerate() {
            f.write_str(if n == 0 { "\ncritical path:\n" } else { "" })?;
            let share = 100.0 * line.microseconds / self.microseconds;
            writeln!(f, "{:>10.1} us {share:>3.0}%  {}", line.microseconds, line.describe())?;
        }
        for (n, WaitTime { longest, pe, count }) in self.waits.iter().take(MAX_LINES).enumerate() {
            f.write_str(if n == 0 { "\nlongest waits:\n" } else { "" })?;
            let (time, line) = (longest.microseconds, longest.describe());
            writeln!(f, "{time:>10.1} us  {line}, on PE {pe} (of {count} there)")?;
        }
        Ok(())
    }
}
