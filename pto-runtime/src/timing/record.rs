//! What has happened when, where, and after what.
//!
//! Each piece of work is a span, and names as its cause the span that it had to wait for. Following
//! the causes back from the end gives the critical path.

use std::fmt;

use pto_ir::ir::Opcode;
use pto_ir::{Code, Diagnostic};
use rustc_hash::FxHashMap;

use super::basis::Basis;
use crate::site::Site;

/// A time or a duration, in picoseconds.
pub(super) type Time = u64;

pub(crate) fn microseconds(time: Time) -> f64 {
    time as f64 / 1e6
}

/// This many spans take 1 GiB.
const MAX_SPANS: usize = 1 << 25;
/// About 13 days, which leaves room for sums.
const MAX_TIME: Time = 1 << 60;

/// A position in [`Record::spans`], from 1.
pub(super) type SpanId = u32;

/// A time, and the span that it could not have come without.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    pub(crate) time: Time,
    pub(super) cause: SpanId,
}

impl Moment {
    pub(super) fn plus(self, delay: Time) -> Self {
        Self { time: self.time + delay, ..self }
    }
}

/// What does the work of a span.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Unit {
    Host,
    /// A whole launch, whose other spans say what it did.
    Kernel,
    Start,
    Scalar,
    Simt,
    Load,
    Move,
    Cube,
    Vector,
    Store,
    Sdma,
    Urma,
    Ccu,
    Wait,
}

impl Unit {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Kernel => "kernel",
            Self::Start => "start",
            Self::Scalar => "scalar",
            Self::Simt => "simt",
            Self::Load => "load",
            Self::Move => "move",
            Self::Cube => "cube",
            Self::Vector => "vector",
            Self::Store => "store",
            Self::Sdma => "sdma",
            Self::Urma => "urma",
            Self::Ccu => "ccu",
            Self::Wait => "wait",
        }
    }

    pub(super) fn computes(self) -> bool {
        matches!(self, Self::Simt | Self::Cube | Self::Vector)
    }
}

/// A core of a card, or the card as a whole.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct CoreId {
    pub(super) pe: u16,
    pub(super) number: u8,
}

impl CoreId {
    pub(super) const CUBE_CORES: std::ops::Range<u8> = 1..128;
    pub(super) const VECTOR_CORES: std::ops::Range<u8> = 128..255;

    pub(super) fn card(pe: u32) -> Self {
        Self { pe: pe as u16, number: 0 }
    }

    pub(super) fn is_cube(self) -> bool {
        Self::CUBE_CORES.contains(&self.number)
    }

    /// The hardware's name for the core, and a space.
    pub(super) fn prefix(self) -> String {
        match self.number {
            0 => String::new(),
            n if self.is_cube() => format!("AIC {} ", n - Self::CUBE_CORES.start),
            n => format!("AIV {} ", n - Self::VECTOR_CORES.start),
        }
    }
}

/// What a span is called.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Label {
    Text(&'static str),
    Operation(Opcode),
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            // Without the `pto.family.` of the IR.
            Self::Operation(opcode) => {
                f.write_str(opcode.to_string().splitn(3, '.').last().unwrap_or_default())
            }
        }
    }
}

/// What many spans have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Activity {
    /// A position in [`Record::kernels`].
    pub(super) kernel: u32,
    pub(super) site: Site,
    pub(super) label: Label,
    pub(super) unit: Unit,
    /// Whether it moves data from one card to another.
    pub(super) communicates: bool,
    pub(super) basis: Basis,
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) start: Time,
    pub(super) end: Time,
    /// What let it start, or for a wait, end.
    pub(super) cause: SpanId,
    /// A position in [`Record::activities`].
    pub(super) activity: u32,
    pub(super) core: CoreId,
    /// What it moves or works on, up to `u32::MAX`.
    pub(super) bytes: u32,
}

#[derive(Default)]
pub(super) struct Record {
    pub(super) spans: Vec<Span>,
    /// With the bytes of all their spans.
    pub(super) activities: Vec<(Activity, u64)>,
    positions: FxHashMap<Activity, u32>,
    pub(super) kernels: Vec<&'static str>,
    /// The end of the last launch, or of a host's wait for it.
    pub(super) end: Moment,
}

impl Record {
    pub(super) fn kernel(&mut self, name: &'static str) -> u32 {
        self.kernels.iter().position(|&known| known == name).unwrap_or_else(|| {
            self.kernels.push(name);
            self.kernels.len() - 1
        }) as u32
    }

    /// Adds a span, and returns its end, with the span as the cause.
    pub(super) fn add(
        &mut self,
        activity: Activity,
        core: CoreId,
        start: Moment,
        end: Time,
        bytes: u64,
    ) -> Moment {
        let activity = *self.positions.entry(activity).or_insert_with(|| {
            self.activities.push((activity, 0));
            self.activities.len() as u32 - 1
        });
        self.activities[activity as usize].1 += bytes;
        let bytes = bytes.try_into().unwrap_or(u32::MAX);
        self.spans.push(Span { start: start.time, end, cause: start.cause, activity, core, bytes });
        Moment { time: end, cause: self.spans.len() as SpanId }
    }

    pub(super) fn extend(&mut self, id: SpanId, end: Time, bytes: u64) -> &mut Span {
        let span = &mut self.spans[id as usize - 1];
        self.activities[span.activity as usize].1 += bytes;
        (span.end, span.bytes) =
            (end, span.bytes.saturating_add(bytes.try_into().unwrap_or(u32::MAX)));
        span
    }

    /// The span has had to wait until `start`.
    pub(super) fn postpone(&mut self, id: SpanId, start: Moment) {
        let span: &mut Span = &mut self.spans[id as usize - 1];
        (span.start, span.end, span.cause) = (start.time, span.end.max(start.time), start.cause);
    }

    pub(super) fn span(&self, id: SpanId) -> Option<&Span> {
        self.spans.get((id as usize).checked_sub(1)?)
    }

    pub(super) fn activity(&self, span: &Span) -> &Activity {
        &self.activities[span.activity as usize].0
    }

    /// The spans in which a kernel waited, with their positions.
    pub(super) fn waits(&self) -> impl Iterator<Item = (usize, &Span)> {
        self.spans.iter().enumerate().filter(|(_, span)| self.activity(span).unit == Unit::Wait)
    }

    /// The spans that the end had to wait for, latest first, each with the time until the next began.
    pub(super) fn critical_path(&self) -> impl Iterator<Item = (&Span, Time)> {
        let mut later = self.end.time;
        std::iter::successors(self.span(self.end.cause), |span| self.span(span.cause))
            .map(move |span| (span, std::mem::replace(&mut later, span.start) - span.start))
    }

    pub(super) fn check_limits(&self, time: Time) -> Result<(), Diagnostic> {
        let excess = match (self.spans.len() > MAX_SPANS, time > MAX_TIME) {
            (false, false) => return Ok(()),
            (true, _) => format!("{MAX_SPANS} operations"),
            (_, true) => "13 days".into(),
        };
        Err(Diagnostic::new(Code::OutOfMemory, format!("the timeline has grown beyond {excess}"))
            .help("predict fewer iterations, or use larger tiles"))
    }
}
