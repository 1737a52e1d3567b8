//! What one round of a traced loop has found in memory, and where its tallies go.

use std::hash::BuildHasher;
use std::ops::Range;

use pto_codegen::Bearing;
use pto_ir::ir::Scalar;
use rustc_hash::FxBuildHasher;

use super::waiters::Footprint;
use crate::memory::Span;

/// A round that touches more than this is taken to be at work.
const MAX_SPANS: usize = 4096;
const MAX_BYTES: usize = 64 << 10;

/// Memory that a statement of the loop's slice was about to touch, and what it held.
struct Sample {
    span: Span,
    element: Scalar,
    hash: u64,
}

impl PartialEq for Sample {
    fn eq(&self, other: &Self) -> bool {
        (self.span.bytes(), self.hash) == (other.span.bytes(), other.hash)
    }
}

fn hash(span: Span) -> u64 {
    span.with_bytes(|bytes| FxBuildHasher.hash_one(bytes))
}

#[derive(Default)]
pub(super) struct Round {
    samples: Vec<Sample>,
    sampled_bytes: usize,
    tallies: Vec<Range<usize>>,
    /// A hash of the tiles' valid regions at its end.
    pub(super) shapes: u64,
    /// Whether it did something that the samples do not show.
    pub(super) is_opaque: bool,
    pub(super) has_barrier: bool,
}

impl Round {
    pub(super) fn record(&mut self, bearing: Bearing, span: Span, element: Scalar) {
        self.is_opaque |= self.samples.len() + self.tallies.len() >= MAX_SPANS;
        if self.is_opaque || span.len() == 0 {
            return;
        }
        match bearing {
            Bearing::Input if span.is_mapped() && self.sampled_bytes + span.len() <= MAX_BYTES => {
                self.sampled_bytes += span.len();
                self.samples.push(Sample { span, element, hash: hash(span) });
            }
            Bearing::Tally => self.tallies.push(span.bytes()),
            Bearing::Input | Bearing::Progress => self.is_opaque = true,
        }
    }

    /// Whether it has gone like `other` so far, given that it had before its last record.
    pub(super) fn follows(&self, other: &Self) -> bool {
        let last = self.samples.len().checked_sub(1);
        !self.is_opaque && last.is_none_or(|last| other.samples.get(last) == self.samples.last())
    }

    pub(super) fn repeats(&self, other: &Self) -> bool {
        !self.is_opaque
            && !other.is_opaque
            && self.shapes == other.shapes
            && self.samples == other.samples
    }

    pub(super) fn has_tallies(&self) -> bool {
        !self.tallies.is_empty()
    }

    pub(super) fn inputs(&self) -> Footprint {
        let everything = self.is_opaque.then_some(0..usize::MAX);
        self.samples.iter().map(|sample| sample.span.bytes()).chain(everything).collect()
    }

    pub(super) fn tallies(&self) -> Footprint {
        self.tallies.iter().cloned().collect()
    }

    fn samples_outside(&self, private: &Range<usize>) -> impl Iterator<Item = &Sample> {
        let is_private = |span: Span| span.home().is_tile() || private.contains(&span.address());
        self.samples.iter().filter(move |sample| !is_private(sample.span))
    }

    /// Its inputs that other tasks can reach, if each still holds what the round found there. The
    /// loop may change `private` memory and tiles on its way round, since nobody else sees that.
    pub(super) fn unchanged_inputs(&self, private: &Range<usize>) -> Option<Vec<Range<usize>>> {
        let unchanged =
            |sample: &Sample| (hash(sample.span) == sample.hash).then(|| sample.span.bytes());
        self.samples_outside(private).map(unchanged).collect()
    }

    /// The first input that is one element outside `private`.
    pub(super) fn first_word(&self, private: &Range<usize>) -> Option<(Span, Scalar)> {
        let mut all = self.samples_outside(private).map(|sample| (sample.span, sample.element));
        all.find(|(span, element)| span.len() == element.size() as usize)
    }
}
