//! The figures that time mode gives.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use pto_ir::Location;
use rustc_hash::FxHashMap;

use super::basis::assumptions;
use super::network::Network;
use super::record::{Record, Time, Unit, microseconds};
use crate::profile::Profile;

/// How long the hardware would take. All its times are estimates, in microseconds.
///
/// `Display` writes the summary that a run prints.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// From the first launch call until the last launch has ended, and any host that waits for it knows.
    pub microseconds: f64,
    /// Of the time in which a PE has a transfer to or from another under way: the share, from 0 to 1,
    /// in which it also computes, less the time by which the transfers hold up its own loads and
    /// stores. `None` if nothing is sent.
    pub hidden_share: Option<f64>,
    /// The share of the critical path, from 0 to 1, that rests on assumed constants.
    pub assumed_share: f64,
    /// Those constants, longest first.
    pub assumptions: Vec<Assumption>,
    /// In the order of their first launches.
    pub kernels: Vec<KernelTime>,
    /// The lines that the end had to wait for, longest first. Their times add up to the whole.
    pub critical_path: Vec<LineTime>,
    /// The lines at which kernels waited, longest wait first.
    pub waits: Vec<WaitTime>,
    /// For each pair of PEs that have any.
    pub traffic: Vec<Traffic>,
}

/// An assumed constant of the profile, and the part of the critical path that rests on it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assumption {
    /// Its key, such as `memory.latency_us`.
    pub key: &'static str,
    /// How long that part is.
    pub microseconds: f64,
}

/// The launches of one kernel, on all PEs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KernelTime {
    /// Its name.
    pub name: String,
    /// How many there were.
    pub launches: u64,
    /// The mean time from a launch's turn on its stream to its end.
    pub microseconds: f64,
    /// What it used.
    pub engines: Vec<EngineUse>,
}

/// What a kernel asks of one kind of pipe or engine.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EngineUse {
    /// `scalar`, `simt`, `load`, `move`, `cube`, `vector`, `store`, `sdma`, `urma` or `ccu`.
    pub engine: &'static str,
    /// How long it is busy in one launch: the mean over the cores that use it.
    pub microseconds: f64,
    /// That as a share of those cores' launches, from 0 to 1.
    pub share: f64,
    /// What it moves or works on, in all launches on all PEs.
    pub bytes: u64,
}

/// The time that one line of the program takes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LineTime {
    /// The file, as rustc names it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The kernel that it is in, or that it launches or waits for.
    pub kernel: String,
    /// What it does, such as `tload`.
    pub operation: String,
    /// For how long.
    pub microseconds: f64,
}

/// The waits at one line.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WaitTime {
    /// The line, with the longest of them.
    pub longest: LineTime,
    /// The PE that had that one.
    pub pe: u32,
    /// How many there were.
    pub count: u64,
}

/// What goes from one PE's card to another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The source.
    pub from: u32,
    /// The destination.
    pub to: u32,
    /// How much.
    pub bytes: u64,
}

impl Prediction {
    pub(super) fn of(record: &Record, network: &Network, profile: &Profile) -> Self {
        let (whole, assumptions): (f64, Vec<Assumption>) =
            (microseconds(record.end.time), assumptions(record, profile));
        let assumed: f64 = assumptions.iter().fold(0.0, |sum, part| sum + part.microseconds);
        Self {
            microseconds: whole,
            hidden_share: hidden_share(record, network),
            assumed_share: if whole > 0.0 { (assumed / whole).min(1.0) } else { 0.0 },
            assumptions,
            kernels: kernels(record),
            critical_path: critical_path(record),
            waits: waits(record),
            traffic: network.traffic(),
        }
    }
}

/// Kernel, file, line and operation.
type Line = (String, String, u32, String);

fn line_of(record: &Record, activity: usize) -> Line {
    let activity = record.activities[activity].0;
    let Location { file, line, .. } = activity.site.location();
    let kernel = record.kernels[activity.kernel as usize];
    (kernel.into(), file.to_string(), line, activity.label.to_string())
}

fn line_time((kernel, file, line, operation): Line, time: Time) -> LineTime {
    LineTime { file, line, kernel, operation, microseconds: microseconds(time) }
}

fn critical_path(record: &Record) -> Vec<LineTime> {
    let (mut times, mut by_line) = (vec![0; record.activities.len()], BTreeMap::<_, Time>::new());
    record.critical_path().for_each(|(span, time)| times[span.activity as usize] += time);
    for (activity, time) in times.into_iter().enumerate().filter(|&(_, time)| time > 0) {
        *by_line.entry(line_of(record, activity)).or_default() += time;
    }
    let mut lines = Vec::from_iter(by_line);
    lines.sort_by_key(|&(_, time)| Reverse(time));
    lines.into_iter().map(|(line, time)| line_time(line, time)).collect()
}

fn waits(record: &Record) -> Vec<WaitTime> {
    let mut by_activity = BTreeMap::<_, ((Time, Reverse<u16>), u64)>::new();
    for (_, span) in record.waits() {
        let (longest, count) = by_activity.entry(span.activity as usize).or_default();
        (*longest, *count) =
            ((span.end - span.start, Reverse(span.core.pe)).max(*longest), *count + 1);
    }
    let mut waits = Vec::from_iter(by_activity);
    waits.sort_by_key(|&(_, (longest, _))| Reverse(longest));
    let wait = |(activity, ((time, Reverse(pe)), count)): (_, ((_, Reverse<u16>), _))| WaitTime {
        longest: line_time(line_of(record, activity), time),
        pe: pe.into(),
        count,
    };
    waits.into_iter().map(wait).collect()
}

/// Intervals of time, mostly added in order.
#[derive(Clone, Default)]
struct Intervals(Vec<Range<Time>>);

impl Intervals {
    fn add(&mut self, stretch: Range<Time>) {
        match self.0.last_mut() {
            Some(last) if (last.start..=last.end).contains(&stretch.start) => {
                last.end = last.end.max(stretch.end)
            }
            _ => self.0.push(stretch),
        }
    }

    /// The length of the intervals' union.
    fn length(mut self) -> Time {
        self.0.sort_unstable_by_key(|stretch| stretch.start);
        let (mut length, mut reached) = (0, 0);
        for stretch in self.0 {
            length += stretch.end.saturating_sub(stretch.start.max(reached));
            reached = stretch.end.max(reached);
        }
        length
    }
}

fn hidden_share(record: &Record, network: &Network) -> Option<f64> {
    let mut by_pe = BTreeMap::<_, [Intervals; 2]>::new();
    for span in &record.spans {
        let activity = record.activity(span);
        if activity.communicates || activity.unit.computes() {
            by_pe.entry(span.core.pe).or_default()[usize::from(activity.communicates)]
                .add(span.start..span.end);
        }
    }
    let (mut sent, mut hidden) = (0.0, 0.0);
    for (pe, [computing, sending]) in by_pe {
        let either = Intervals([&computing.0[..], &sending.0].concat()).length();
        let sending = sending.length();
        sent += sending as f64;
        let both: Time = computing.length() + sending - either;
        hidden += both.saturating_sub(network.cards[usize::from(pe)].memory.interference()) as f64;
    }
    (sent > 0.0).then(|| hidden / sent)
}

fn kernels(record: &Record) -> Vec<KernelTime> {
    // By kernel and PE: the launches, and their time.
    let (mut launches, mut busy_times) =
        (BTreeMap::<_, (u64, f64)>::new(), FxHashMap::<_, Intervals>::default());
    for span in &record.spans {
        let activity = record.activity(span);
        match activity.unit {
            Unit::Host | Unit::Start | Unit::Wait => {}
            Unit::Kernel => {
                let (count, time) = launches.entry((activity.kernel, span.core.pe)).or_default();
                (*count, *time) = (*count + 1, *time + microseconds(span.end - span.start));
            }
            unit => {
                let key = (activity.kernel, unit, span.core);
                busy_times.entry(key).or_default().add(span.start..span.end);
            }
        }
    }
    // By kernel and unit, summed over the cores: the busy time, the launches and their time.
    let mut uses = BTreeMap::<_, [f64; 3]>::new();
    for ((kernel, unit, core), intervals) in BTreeMap::from_iter(busy_times) {
        let ((count, time), sums) =
            (launches[&(kernel, core.pe)], uses.entry((kernel, unit)).or_default());
        *sums =
            [sums[0] + microseconds(intervals.length()), sums[1] + count as f64, sums[2] + time];
    }
    let engine = |(&key, &[busy, launches, time]): (&(u32, Unit), &[f64; 3])| {
        let own = record.activities.iter().filter(|(what, _)| (what.kernel, what.unit) == key);
        let bytes = own.map(|(_, bytes)| bytes).sum();
        let share = if time > 0.0 { busy / time } else { 0.0 };
        EngineUse { engine: key.1.name(), microseconds: busy / launches, share, bytes }
    };
    let kernel = |(number, name): (u32, &&str)| {
        let own = launches.range((number, 0)..=(number, u16::MAX)).map(|(_, &on_pe)| on_pe);
        let (count, time) =
            own.fold((0, 0.0), |sums, (count, time)| (sums.0 + count, sums.1 + time));
        let engines = uses.range((number, Unit::Host)..=(number, Unit::Wait)).map(engine).collect();
        let microseconds = time / count as f64;
        KernelTime { name: name.to_string(), launches: count, microseconds, engines }
    };
    (0..).zip(&record.kernels).map(kernel).collect()
}
