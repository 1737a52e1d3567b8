//! Time mode: when the hardware would do what the program does.
//!
//! Each task has a time of its own, and sleeps until that is the earliest before it does what others
//! can see. A tile instruction or a transfer does not hold up its task: it books its pipe, the memory
//! and the link for when its operands will be ready, so its end is known as soon as it is issued.
//! Every piece of work becomes a span of the [`Record`], with the span that it had to wait for.

mod calendar;
mod clock;
mod cores;
mod costs;
mod launches;
mod network;
mod prediction;
mod record;
mod report;
mod skipped;
mod summary;
mod trace;
mod tracks;
mod transfers;
mod watch;

use std::path::Path;

use pto_ir::{Code, Diagnostic};
use rustc_hash::FxHashMap;

pub(crate) use self::clock::Clock;
use self::clock::Flow;
use self::cores::Core;
pub(crate) use self::costs::{Mover, mte_limit};
use self::launches::LaunchId;
use self::launches::{Host, Launch};
use self::network::Network;
pub use self::prediction::{EngineUse, KernelTime, LineTime, Prediction, Traffic, WaitTime};
pub(crate) use self::record::{Label, Moment};
use self::record::{Record, Seat};
pub(crate) use self::skipped::Skipped;
pub(crate) use self::transfers::RemoteCopy;
use self::watch::Watchers;
use crate::Profile;

/// In picoseconds.
pub(crate) type Time = u64;

fn microseconds(time: Time) -> f64 {
    time as f64 / 1e6
}

/// The state of the model.
pub(crate) struct Timeline {
    profile: Profile,
    /// The task that slept last, or the alarm that rang last, is the cause of all that happens now.
    present: Moment,
    /// By the index of a task.
    flows: Vec<Flow>,
    /// Those that a launch holds.
    cores: FxHashMap<Seat, Core>,
    hosts: Vec<Host>,
    launches: FxHashMap<LaunchId, Launch>,
    /// By the number of a stream: when its last launch ended.
    stream_ends: FxHashMap<u64, Moment>,
    network: Network,
    watchers: Watchers,
    record: Record,
}

impl Timeline {
    pub(crate) fn new(pes: u32, profile: Profile) -> Self {
        Self {
            profile,
            present: Moment::default(),
            flows: Vec::new(),
            cores: Default::default(),
            hosts: (0..pes).map(|_| Host::default()).collect(),
            launches: Default::default(),
            stream_ends: Default::default(),
            network: Network::new(pes),
            watchers: Watchers::new(pes),
            record: Record::default(),
        }
    }

    pub(crate) fn predict(&self) -> Prediction {
        Prediction::of(&self.record, self.network.traffic())
    }

    pub(crate) fn write_trace(&self, path: &Path) -> Result<(), Diagnostic> {
        write_file(path, |file| trace::write(file, &self.record))
    }

    pub(crate) fn write_report(
        &self,
        path: &Path,
        prediction: &Prediction,
    ) -> Result<(), Diagnostic> {
        write_file(path, |file| {
            report::write(file, &self.record, prediction, self.hosts.len(), self.profile.target())
        })
    }
}

fn write_file(
    path: &Path,
    write: impl FnOnce(&mut dyn std::io::Write) -> std::io::Result<()>,
) -> Result<(), Diagnostic> {
    let written = std::fs::File::create(path).map(std::io::BufWriter::new).and_then(|mut file| {
        write(&mut file)?;
        std::io::Write::flush(&mut file)
    });
    written.map_err(|error| {
        Diagnostic::new(Code::Io, format!("cannot write {}: {error}", path.display()))
    })
}
