//! The method that every case shares.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use pto_runtime::{Error, Pe, World};

/// Lets the other side's threads stop spinning before a sample starts.
const SETTLE_TIME: Duration = Duration::from_millis(2);
const LEAST_SAMPLE: Duration = Duration::from_millis(10);

/// Each side's median, in seconds.
#[derive(Clone, Copy)]
pub(crate) struct Times {
    ours: f64,
    peer: f64,
    /// The least and the greatest speedup of one turn.
    range: [f64; 2],
}

impl Times {
    pub(crate) fn speedup(self) -> f64 {
        self.peer / self.ours
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [ours, peer] = [self.ours, self.peer].map(|seconds| match seconds {
            ..1e-3 => format!("{:.3}us", seconds * 1e6),
            _ => format!("{:.3}ms", seconds * 1e3),
        });
        let [least, greatest] = self.range;
        write!(f, "{ours:>12} {peer:>12} {:>9.2}  {least:.2}-{greatest:.2}", self.speedup())
    }
}

/// The threads that each side may use: `PTO_WORKERS`, or the machine's cores.
pub(crate) fn threads() -> usize {
    let chosen = std::env::var("PTO_WORKERS").ok().and_then(|count| count.parse().ok());
    chosen.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// Runs a case as the host program of a single PE.
pub(crate) fn on_one_pe<T: Send>(case: impl Fn(&Pe) -> Result<T> + Sync) -> Result<T> {
    with_workers(threads(), case)
}

/// The same, against a peer that has one thread.
pub(crate) fn on_one_worker<T: Send>(case: impl Fn(&Pe) -> Result<T> + Sync) -> Result<T> {
    with_workers(1, case)
}

fn with_workers<T: Send>(workers: usize, case: impl Fn(&Pe) -> Result<T> + Sync) -> Result<T> {
    Ok(World::new(1)
        .workers(workers)
        .run(|pe| case(pe).map_err(|error| Error::host(format!("{error:#}"))))?
        .remove(0))
}

pub(crate) fn seconds<E: Into<anyhow::Error>>(work: impl FnOnce() -> Result<(), E>) -> Result<f64> {
    let start = Instant::now();
    work().map_err(Into::into)?;
    Ok(start.elapsed().as_secs_f64())
}

/// The mean seconds of a short piece of work, which is repeated for a while.
pub(crate) fn per_call<E: Into<anyhow::Error>>(
    mut work: impl FnMut() -> Result<(), E>,
) -> Result<f64> {
    // The other side's turn has pushed the data out of the caches.
    work().map_err(Into::into)?;
    let (start, mut calls) = (Instant::now(), 0u32);
    while start.elapsed() < LEAST_SAMPLE {
        work().map_err(Into::into)?;
        calls += 1;
    }
    Ok(start.elapsed().as_secs_f64() / f64::from(calls))
}

/// Runs a process that prints its own time.
pub(crate) fn seconds_of_child(command: &mut std::process::Command) -> Result<f64> {
    let output = command.output()?;
    anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

/// Takes one sample of each side to warm up, and then `samples` more of each, in turns.
pub(crate) fn in_turns(
    samples: usize,
    mut ours: impl FnMut() -> Result<f64>,
    mut peer: impl FnMut() -> Result<f64>,
) -> Result<Times> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..=samples {
        std::thread::sleep(SETTLE_TIME);
        times[0].push(ours()?);
        std::thread::sleep(SETTLE_TIME);
        times[1].push(peer()?);
    }
    let speedups = times[0].iter().zip(&times[1]).skip(1).map(|(ours, peer)| peer / ours);
    let range = speedups.fold([f64::INFINITY, 0.0], |[least, greatest], speedup| {
        [least.min(speedup), greatest.max(speedup)]
    });
    let [ours, peer] = times.map(|mut times| {
        times[1..].sort_by(f64::total_cmp);
        times[1 + samples / 2]
    });
    Ok(Times { ours, peer, range })
}

pub(crate) fn check<T: PartialEq + fmt::Debug>(
    side: &str,
    found: &[T],
    expected: &[T],
) -> Result<()> {
    anyhow::ensure!(
        found.len() == expected.len(),
        "{side} gave {} results, not {}",
        found.len(),
        expected.len()
    );
    match found.iter().zip(expected).position(|(found, expected)| found != expected) {
        Some(i) => anyhow::bail!("{side} gave {:?} at {i}, not {:?}", found[i], expected[i]),
        None => Ok(()),
    }
}

/// The tolerance is a share of the largest expected magnitude.
pub(crate) fn check_close<T: Copy + Into<f64>>(
    side: &str,
    found: &[T],
    expected: &[f64],
    tolerance: f64,
) -> Result<()> {
    let allowed = tolerance * expected.iter().fold(0.0, |largest, x| x.abs().max(largest));
    let snap = |(&found, &expected): (&T, &f64)| {
        if (found.into() - expected).abs() <= allowed { expected } else { found.into() }
    };
    check(side, &Vec::from_iter(found.iter().zip(expected).map(snap)), expected)
}
