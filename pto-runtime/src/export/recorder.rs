//! Notes what each host does, so that a replay can do the same.
//!
//! How often a host polls depends on timing. So of the questions that it asks between two other steps, one of each
//! kind is kept, and the replay asks until it gets the last answer. It stands where the first did, since the reads that
//! follow may count on it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use pto_export::run::{Action, Argument, Comparison, Event, Grid, Kernel, Launch, Part, Run, Step};
use pto_export::{Files, Options};
use pto_ir::ir::{Constant, Record, Type};
use pto_ir::{Code, Diagnostic};

use super::Destination;
use crate::Mode;
use crate::device::Mark;
use crate::kernels::{self, Definition, KernelId};
use crate::launch_info::LaunchInfo;
use crate::memory::{Mapping, Owner, Shape};
use crate::options::Settings;
use crate::site::CallSite;

/// Launches of other shapes compile a kernel again, but export the same text.
type KernelKey = (KernelId, Option<(CallSite, u8)>, Option<Options>);

/// The record of one schedule.
pub(crate) struct Recorder {
    hosts: Vec<Mutex<HostRecord>>,
    kernels: Mutex<HashMap<KernelKey, (usize, &'static kernels::Kernel)>>,
}

#[derive(Default)]
pub(crate) struct HostRecord {
    steps: Vec<Step>,
    /// The number and the end of the latest buffer that has started at each host address.
    buffers: BTreeMap<usize, (usize, usize)>,
    comparisons: Vec<Comparison>,
    /// By the simulator's number for each.
    streams: HashMap<u64, StreamRecord>,
    /// The launch of the query that is under way.
    query: Option<Launch>,
}

/// A query that is dropped takes its launch along, so the replay counts a stream's entries differently.
#[derive(Default)]
struct StreamRecord {
    number: usize,
    /// The simulator's count of entries after each that is kept.
    kept: Vec<u64>,
    all: u64,
    /// How many of those that are kept the host has waited for.
    awaited: u64,
}

impl Recorder {
    pub(crate) fn new(pes: u32) -> Self {
        Self { hosts: (0..pes).map(|_| Mutex::default()).collect(), kernels: Mutex::default() }
    }

    pub(crate) fn host(&self, pe: u32) -> parking_lot::MutexGuard<'_, HostRecord> {
        self.hosts[pe as usize].lock()
    }

    /// The kernel's number.
    pub(crate) fn kernel(
        &self,
        definition: Definition<'_>,
        options: Option<Options>,
        kernel: &'static kernels::Kernel,
    ) -> usize {
        let mut kernels = self.kernels.lock();
        let next: usize = kernels.len();
        kernels
            .entry((definition.id.clone(), definition.host_call, options))
            .or_insert((next, kernel))
            .0
    }

    /// Prints the run. Kernels are numbered again as the PEs come to them in rank order, so that timing has no say in their names.
    pub(crate) fn print(
        &self,
        destination: &Destination,
        settings: &Settings,
    ) -> Result<Files, Diagnostic> {
        let known: HashMap<usize, &'static kernels::Kernel> =
            self.kernels.lock().values().copied().collect();
        let mut hosts: Vec<Vec<Step>> =
            self.hosts.iter().map(|host| std::mem::take(&mut host.lock().steps)).collect();
        let (mut numbers, mut kernels) =
            (HashMap::<usize, usize>::new(), Vec::<Kernel<'static>>::new());
        for step in hosts.iter_mut().flatten() {
            if let Action::Launch(launch) | Action::Query { launch, .. } = &mut step.action {
                launch.kernel = *numbers.entry(launch.kernel).or_insert_with(|| {
                    let kernels::Kernel { module, refusals, overlapping, .. } =
                        known[&launch.kernel];
                    kernels.push(Kernel { module, refusals, overlapping });
                    kernels.len() - 1
                });
            }
        }
        let (target, was_checked) = (settings.target, settings.mode == Mode::Check);
        let allowed_warnings: Vec<Code> = settings.warnings.allowed.clone();
        Files::of(
            destination.platform,
            &Run { target, kernels, hosts, was_checked, allowed_warnings },
        )
    }
}

impl HostRecord {
    pub(crate) fn note(&mut self, action: Action, site: CallSite) {
        self.steps.push(Step { action, site });
    }

    pub(crate) fn allocate(&mut self, pe: u32, mapping: &Mapping, shape: Shape, site: CallSite) {
        let (bytes, is_symmetric): (Range<usize>, bool) =
            (mapping.copy_of(pe), mapping.owner() == Owner::EveryPe);
        self.buffers.extract_if(bytes.clone(), |_, _| true).for_each(drop);
        self.buffers.extend(
            (!bytes.is_empty()).then_some((bytes.start, (self.comparisons.len(), bytes.end))),
        );
        self.comparisons.push(Comparison::InOrder);
        self.note(
            Action::Allocate {
                element: shape.element,
                len: shape.len,
                alignment: shape.alignment,
                is_symmetric,
            },
            site,
        );
    }

    /// `None` if there are no bytes, or they are those of a query's answer.
    fn part(&self, bytes: Range<usize>) -> Option<Part> {
        let (&start, &(buffer, end)) = self.buffers.range(..=bytes.start).next_back()?;
        (!bytes.is_empty() && bytes.end <= end).then(|| Part {
            buffer,
            offset: bytes.start - start,
            bytes: bytes.len(),
        })
    }

    pub(crate) fn compare(&mut self, bytes: Range<usize>, comparison: Comparison) {
        self.part(bytes).inspect(|part| self.comparisons[part.buffer] = comparison);
    }

    pub(crate) fn write(&mut self, place: Range<usize>, bytes: &[u8], site: CallSite) {
        self.part(place)
            .inspect(|&part| self.note(Action::Write { part, bytes: bytes.into() }, site));
    }

    pub(crate) fn read(
        &mut self,
        place: Range<usize>,
        bytes: &[u8],
        element: Record,
        site: CallSite,
    ) {
        if let Some(launch) = self.query.take() {
            return self.answer(launch, bytes, site);
        }
        let Some(part) = self.part(place) else { return };
        let earlier: Option<usize> = self.find_question(
            site,
            |action| matches!(action, Action::Read { part: old, .. } if *old == part),
        );
        let is_poll: bool = earlier.is_some_and(|n| matches!(&self.steps[n].action, Action::Read { bytes: old, is_poll, .. } if *is_poll || old != bytes));
        let comparison: Comparison = self.comparisons[part.buffer];
        self.note_question(
            earlier,
            Action::Read {
                part,
                bytes: bytes.into(),
                element: Arc::new(element),
                comparison,
                is_poll,
            },
            site,
        );
    }

    fn answer(&mut self, launch: Launch, bytes: &[u8], site: CallSite) {
        let earlier: Option<usize> = self.find_question(
            site,
            |action| matches!(action, Action::Query { launch: old, .. } if *old == launch),
        );
        if let Some(stream) =
            self.streams.values_mut().find(|stream| stream.number == launch.stream)
        {
            // Only queries have followed the one that is dropped, so it does not matter which entry goes.
            stream.kept.truncate(stream.kept.len() - usize::from(earlier.is_some()));
            stream.kept.push(stream.all);
            stream.awaited = stream.kept.len() as u64;
        }
        let answer: u64 = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        self.note_question(earlier, Action::Query { launch, answer }, site);
    }

    fn note_question(&mut self, earlier: Option<usize>, action: Action, site: CallSite) {
        match earlier {
            Some(position) => self.steps[position].action = action,
            None => self.note(action, site),
        }
    }

    /// The position of an earlier question at this line, if the host has only asked since.
    fn find_question(&self, site: CallSite, is_same: impl Fn(&Action) -> bool) -> Option<usize> {
        /// A polling loop asks few different questions, and a loop that reads out many results is none.
        const MOST_QUESTIONS: usize = 256;
        let is_question =
            |step: &&Step| matches!(step.action, Action::Read { .. } | Action::Query { .. });
        let mut questions = self.steps.iter().rev().take_while(is_question).take(MOST_QUESTIONS);
        let back: usize = questions.position(|step| step.site == site && is_same(&step.action))?;
        Some(self.steps.len() - 1 - back)
    }

    /// The first to be named is the default stream.
    pub(crate) fn open_stream(&mut self, id: u64) {
        let number: usize = self.streams.len();
        self.streams.insert(id, StreamRecord { number, ..StreamRecord::default() });
    }

    /// Returns the stream's number.
    fn enter(&mut self, id: u64, is_kept: bool) -> usize {
        let stream: &mut StreamRecord = self.streams.entry(id).or_default();
        stream.all += 1;
        stream.kept.extend(is_kept.then_some(stream.all));
        stream.number
    }

    fn event(&self, mark: &Mark) -> Event {
        let stream: &StreamRecord = &self.streams[&mark.stream().id];
        Event {
            stream: stream.number,
            count: stream.kept.partition_point(|&count| count <= mark.count) as u64,
        }
    }

    pub(crate) fn launch(&mut self, kernel: usize, stream: u64, info: &LaunchInfo, is_query: bool) {
        let argument = |(position, (_, ty, words)): (usize, (_, Type, &[u64]))| match *words {
            _ if is_query && position == 0 => Argument::Answer,
            [start, len] => {
                let bytes: Range<usize> =
                    start as usize..(start + len * u64::from(ty.element().size())) as usize;
                self.part(bytes).map_or(Argument::Empty, Argument::Buffer)
            }
            _ => Argument::Scalar(Constant::from_bits(ty.element(), words[0])),
        };
        let arguments: Vec<Argument> = info.parameters().enumerate().map(argument).collect();
        let grid = Grid { blocks: info.geometry.grid, threads: info.geometry.threads };
        let launch = Launch { kernel, stream: self.enter(stream, !is_query), grid, arguments };
        if is_query {
            self.query = Some(launch)
        } else {
            self.note(Action::Launch(launch), info.site)
        }
    }

    pub(crate) fn hold(&mut self, stream: u64, mark: &Mark, site: CallSite) {
        let (event, stream): (Event, usize) = (self.event(mark), self.enter(stream, true));
        self.note(Action::Hold { stream, event }, site);
    }

    pub(crate) fn synchronize(&mut self, mark: &Mark, site: CallSite) {
        let event: Event = self.event(mark);
        let awaited: &mut u64 = &mut self.streams.entry(mark.stream().id).or_default().awaited;
        if event.count > *awaited {
            *awaited = event.count;
            self.note(Action::Synchronize(event), site);
        }
    }
}
