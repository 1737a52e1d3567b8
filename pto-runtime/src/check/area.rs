//! The bytes that a transfer or a tile instruction reads and writes, as the checker needs them.

use std::ops::Range;

use pto_ir::ir::{Reach, Scalar};
use smallvec::SmallVec;

use crate::action::{Computation, Step, Transfer};
use crate::fabric;
use crate::memory::{Home, Span, Tensor};

/// Elements in rows and columns.
pub(crate) struct Area {
    /// Their bytes, row after row.
    pub(crate) runs: Vec<Range<usize>>,
    pub(crate) shape: [usize; 2],
    pub(crate) element: Scalar,
    pub(crate) home: Home,
}

impl Area {
    pub(crate) fn of_spans(spans: impl IntoIterator<Item = Span>, home: Home) -> Self {
        let runs = Vec::from_iter(spans.into_iter().map(Span::bytes));
        Self { shape: [1, runs.iter().map(Range::len).sum()], runs, element: Scalar::U8, home }
    }

    pub(crate) fn of(tensor: &Tensor) -> Self {
        let mut runs = Vec::<Range<usize>>::new();
        tensor.for_each_run(|run| match runs.last_mut() {
            Some(last) if last.end == run.address() => last.end += run.len(),
            _ => runs.push(run.bytes()),
        });
        Self { runs, shape: tensor.layout.flat(), element: tensor.element, home: tensor.home() }
    }
}

/// Which elements of a source the result's element in row `r` and column `c` depends on.
pub(crate) enum Dependence {
    /// The one in the same place.
    Same,
    /// That one, where this says so.
    Where(Vec<bool>),
    /// All of row `r`.
    Row,
    /// All of column `c`.
    Col,
    /// The one in row `c` and column `r`.
    Transposed,
    /// The one at the position that this gives for it, if any.
    From(Vec<Option<u32>>),
    /// All of them.
    Whole,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    Copy,
    Compute,
    /// The source is added to the target atomically.
    Add,
}

pub(crate) struct Flow {
    pub(crate) to: Area,
    pub(crate) from: Vec<(Area, Dependence)>,
    pub(crate) effect: Effect,
}

impl Flow {
    /// A write of what depends on no memory.
    pub(crate) fn fill(to: Span) -> Self {
        Self { to: Area::of_spans([to], to.home()), from: Vec::new(), effect: Effect::Copy }
    }

    /// Whether a tile instruction with this flow replaces elements of global memory.
    pub(crate) fn is_tile_store(&self) -> bool {
        !self.to.home.is_tile() && self.effect != Effect::Add
    }

    pub(super) fn areas(&self) -> impl Iterator<Item = &Area> {
        self.from.iter().map(|(area, _)| area).chain([&self.to])
    }

    pub(crate) fn of_transfer(transfer: &Transfer) -> Self {
        let side = |n: usize, home| Area::of_spans(transfer.pieces().map(|sides| sides[n]), home);
        let from = vec![(side(1, transfer.from.home()), Dependence::Same)];
        Self { to: side(0, transfer.to.home()), from, effect: Effect::Copy }
    }

    /// What each source means for the result is in the instruction's row.
    pub(crate) fn of_step(step: &Step<'_>) -> Self {
        let mut effect = if step.adds() { Effect::Add } else { Effect::Copy };
        let source = |(tensor, reach): (&Tensor, Reach)| {
            let ([rows, cols], [own_rows, own_cols]) =
                (tensor.layout.flat(), step.to.layout.flat());
            let dependence = match reach {
                // A bad index is reported when the step is computed.
                Reach::Indexed if let Computation::Indexed(op) = step.computation => {
                    fabric::origins(op, step.to, tensor, &step.from[1])
                        .map_or(Dependence::Whole, Dependence::From)
                }
                Reach::Indexed => Dependence::Whole,
                // A pair depends on two numbers.
                Reach::Element if rows == own_rows && cols != own_cols => Dependence::Row,
                Reach::Row if rows != own_rows => Dependence::Whole,
                Reach::Col if cols != own_cols => Dependence::Whole,
                // The columns of a column-major matrix are runs, so it is described by those.
                Reach::Copy if tensor.layout.is_column_major() => {
                    return (Area::of(&tensor.transposed()), Dependence::Transposed);
                }
                Reach::Copy | Reach::Element => Dependence::Same,
                Reach::Selected(wanted) => {
                    let mask = fabric::read::<i64>(step.mask().expect("it selects"));
                    Dependence::Where(mask.into_iter().map(|bit| (bit != 0) == wanted).collect())
                }
                Reach::Row => Dependence::Row,
                Reach::Col => Dependence::Col,
            };
            if let Reach::Element | Reach::Row | Reach::Col = reach {
                effect = if step.adds() { Effect::Add } else { Effect::Compute };
            }
            (Area::of(tensor), dependence)
        };
        Self { to: Area::of(step.to), from: step.sources().map(source).collect(), effect }
    }
}

/// Bytes outside tiles that one operation both reads and writes. An element may be written where it
/// was read.
pub(super) fn overlap(flows: &[Flow]) -> Option<Range<usize>> {
    let is_in_place = |flow: &Flow, source: &Area| source.runs == flow.to.runs;
    let changes_nothing = |flow: &Flow| {
        flow.effect == Effect::Copy && flow.from.iter().all(|(source, _)| is_in_place(flow, source))
    };
    let written = flows.iter().filter(|flow| !flow.to.home.is_tile() && !changes_nothing(flow));
    let read = flows.iter().flat_map(|flow| {
        let sources = flow.from.iter().map(|(source, _)| source);
        sources.filter(move |source| !source.home.is_tile() && !is_in_place(flow, source))
    });
    let shared = |a: &Range<usize>, b: &Range<usize>| {
        Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
    };
    let mut read = read.flat_map(|area| &area.runs).peekable();
    read.peek()?;
    let mut written = SmallVec::<[_; 1]>::from_iter(written.flat_map(|flow| &flow.to.runs));
    written.sort_by_key(|run| run.start);
    read.find_map(|run| {
        let before = written.partition_point(|other| other.start < run.end);
        shared(run, written[before.checked_sub(1)?])
    })
}
