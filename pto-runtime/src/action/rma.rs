//! Copies between PEs, and operations on one word.

use std::ops::RangeInclusive;

use pto_codegen::{ElementOp, Reading};
use pto_ir::eval::evaluate;
use pto_ir::ir::{AmoOp, BinaryOp, Constant, Engine, Opcode, Reply, Scalar, Scope};

use crate::memory::Span;

/// A get of up to this many bytes may be a poll.
pub(crate) const MAX_POLLED_BYTES: usize = 256;

/// An indivisible operation on one aligned element.
#[derive(Clone, Copy)]
pub(crate) struct Atomic {
    pub(crate) target: Span,
    pub(crate) op: AmoOp,
    pub(crate) element: Scalar,
    /// The bits of as many values as the operation takes.
    pub(crate) values: [u64; 2],
    /// Where the old value goes, if the call does not wait for it.
    pub(crate) reply: Option<Span>,
}

impl Atomic {
    /// What an element that holds `old` becomes.
    pub(crate) fn result(&self, old: u64) -> u64 {
        let [first, second] = self.values;
        match self.op {
            AmoOp::Fetch => old,
            AmoOp::Swap => first,
            AmoOp::CompareSwap if old == first => second,
            AmoOp::CompareSwap => old,
            AmoOp::Add if self.element.is_float() => {
                let terms = [old, first].map(|bits| Constant::from_bits(self.element, bits));
                let sum = evaluate(Opcode::Binary(BinaryOp::Add), &terms, self.element);
                sum.expect("a sum exists").bits()
            }
            AmoOp::Add => Constant::from_bits(self.element, old.wrapping_add(first)).bits(),
            AmoOp::And => old & first,
            AmoOp::Or => old | first,
            AmoOp::Xor => old ^ first,
        }
    }
}

/// A remote atomic, a signal, a `p`, a `g`, or a load or store through a peer's buffer.
pub(crate) struct WordAccess {
    pub(crate) opcode: Opcode,
    pub(crate) op: ElementOp,
    pub(crate) reading: Reading,
    pub(crate) atomic: Atomic,
    /// The lanes for which a store copies a value that the probes have marked.
    pub(crate) marked: u32,
}

impl WordAccess {
    /// Whether the kernel gets the old value, at once or later.
    pub(crate) fn fetches(&self) -> bool {
        match self.op {
            ElementOp::Load(_) => true,
            ElementOp::Store(_) => false,
            ElementOp::Amo(amo) => amo.reply != Reply::Discarded,
        }
    }
}

/// What lands in one piece.
#[derive(Clone, Copy)]
pub(crate) enum Delivery {
    Copy { to: Span, from: Span },
    Atomic(Atomic),
}

impl Delivery {
    /// Its destination or target, and the place of its reply.
    pub(crate) fn written(&self) -> [Option<Span>; 2] {
        match *self {
            Self::Copy { to, .. } => [Some(to), None],
            Self::Atomic(Atomic { target, reply, .. }) => [Some(target), reply],
        }
    }

    /// Whether it reads or writes one of these addresses.
    pub(crate) fn uses(&self, addresses: &std::ops::Range<usize>) -> bool {
        let spans = match *self {
            Self::Copy { to, from } => [Some(to), Some(from)],
            Self::Atomic(Atomic { reply, .. }) => [reply, None],
        };
        spans.iter().flatten().any(|span| span.is_mapped() && addresses.contains(&span.address()))
    }
}

/// Stands for one transfer of an `AsyncSession`, and for all before it. Kernels hold it as a word.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Event {
    /// From 1, within its block. Session 0 has only transfers that are over.
    pub(crate) session: u32,
    /// From 1, within its session.
    pub(crate) count: u32,
}

impl Event {
    pub(crate) const OVER: Self = Self { session: 0, count: 0 };

    pub(crate) fn from_word(word: u64) -> Self {
        Self { session: (word >> 32) as u32, count: word as u32 }
    }

    pub(crate) fn word(self) -> u64 {
        u64::from(self.session) << 32 | u64::from(self.count)
    }

    /// The words of its session's events, up to the one that came `back` before it.
    pub(crate) fn up_to(self, back: u64) -> RangeInclusive<u64> {
        Self { count: 1, ..self }.word()..=self.word().saturating_sub(back)
    }
}

/// What tells a kernel that its transfer is over.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Completion {
    /// The call's return.
    Return,
    /// A `quiet`, a barrier, or the end of the block.
    Quiet,
    Event(Event),
}

/// A put or a get, perhaps strided, perhaps followed by a signal.
pub(crate) struct Transfer {
    pub(crate) opcode: Opcode,
    pub(crate) scope: Scope,
    pub(crate) engine: Engine,
    pub(crate) completion: Completion,
    /// Each side, from its first byte to its last. Exactly one is on a peer.
    pub(crate) to: Span,
    pub(crate) from: Span,
    /// The type of the destination's elements.
    pub(crate) element: Scalar,
    /// It moves `count` units of `unit` bytes.
    pub(crate) count: usize,
    pub(crate) unit: usize,
    /// In units: the destination's, and the source's.
    pub(crate) strides: [usize; 2],
    pub(crate) signal: Option<Atomic>,
}

impl Transfer {
    pub(crate) fn is_get(&self) -> bool {
        self.from.home().peer().is_some()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.count * self.unit
    }

    /// The destination and the source of each contiguous part.
    #[inline]
    pub(crate) fn pieces(&self) -> impl Iterator<Item = [Span; 2]> {
        let is_dense = self.strides == [1; 2];
        let (count, len) =
            if is_dense { (self.count.min(1), self.bytes()) } else { (self.count, self.unit) };
        let piece = move |side: Span, position: usize| side.slice(position * self.unit, len);
        (0..count).map(move |n| {
            [piece(self.to, n * self.strides[0]), piece(self.from, n * self.strides[1])]
        })
    }

    /// The pieces, and then the signal.
    #[inline]
    pub(crate) fn deliveries(&self) -> impl Iterator<Item = Delivery> {
        let copies = self.pieces().map(|[to, from]| Delivery::Copy { to, from });
        copies.chain(self.signal.map(Delivery::Atomic))
    }

    /// Whether a loop may be using it to wait for something.
    pub(crate) fn may_poll(&self) -> bool {
        let is_small = self.count <= MAX_POLLED_BYTES
            && self.pieces().next().is_none_or(|[to, _]| to.len() <= MAX_POLLED_BYTES);
        self.is_get() && is_small && !matches!(self.completion, Completion::Event(_))
    }
}
