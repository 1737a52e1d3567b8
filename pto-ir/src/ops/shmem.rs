//! The families of SHMEM operations: transfers, remote atomics, waits, and teams.

use super::scalar::{BinaryOp, CompareOp};
use crate::keyword::keywords;
use crate::types::Scalar;

keywords! {
    /// Which way a transfer goes.
    pub enum Direction {
        Put = "put",
        Get = "get",
    }
}

keywords! {
    /// The threads that make a call together.
    pub enum Scope {
        Thread = "thread",
        Warp = "warp",
        Block = "block",
    }
}

keywords! {
    /// What a transfer counts.
    pub enum Unit {
        Element = "",
        Byte = "_mem",
        Bits8 = "8",
        Bits16 = "16",
        Bits32 = "32",
        Bits64 = "64",
        Bits128 = "128",
    }
}

impl Unit {
    /// The bytes in one unit, for buffers of `element`.
    pub const fn size(self, element: Scalar) -> u32 {
        match self {
            Self::Element => element.size(),
            Self::Byte | Self::Bits8 => 1,
            Self::Bits16 => 2,
            Self::Bits32 => 4,
            Self::Bits64 => 8,
            Self::Bits128 => 16,
        }
    }
}

keywords! {
    /// Whether a transfer is over when its call returns.
    pub enum Completion {
        Blocking = "",
        NonBlocking = "_nbi",
    }
}

keywords! {
    /// How a signal is changed.
    pub enum Update {
        Set = "set",
        Add = "add",
    }
}

/// What a transfer takes after `destination, source, count, pe`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// Nothing.
    Contiguous,
    /// `destination_stride, source_stride`, in units.
    Strided,
    /// `signal, value`. The signal is updated once the data has arrived.
    Signalled(Update),
}

/// One member of the put and get family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transfer {
    /// Which side is remote.
    pub direction: Direction,
    /// Who shares the copy.
    pub scope: Scope,
    /// What the count means.
    pub unit: Unit,
    /// When it is over.
    pub completion: Completion,
    /// Its further operands.
    pub form: Form,
}

impl Transfer {
    pub(super) fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for (&direction, &scope, &unit, &completion) in
            itertools::iproduct!(Direction::ALL, Scope::ALL, Unit::ALL, Completion::ALL)
        {
            let mut forms = vec![Form::Contiguous];
            forms.extend((completion == Completion::Blocking).then_some(Form::Strided));
            if direction == Direction::Put {
                forms.extend(Update::ALL.iter().copied().map(Form::Signalled));
            }
            all.extend(forms.into_iter().map(|form| Self {
                direction,
                scope,
                unit,
                completion,
                form,
            }));
        }
        all
    }
}

keywords! {
    /// What a remote atomic does to its element.
    pub enum AmoOp {
        Fetch = "fetch",
        Swap = "swap",
        CompareSwap = "compare_swap",
        Add = "add",
        And = "and",
        Or = "or",
        Xor = "xor",
    }
}

impl AmoOp {
    /// The number of values that it takes.
    pub const fn arity(self) -> usize {
        match self {
            Self::Fetch => 0,
            Self::CompareSwap => 2,
            Self::Swap | Self::Add | Self::And | Self::Or | Self::Xor => 1,
        }
    }

    pub(crate) fn supports(self, element: Scalar) -> bool {
        match self {
            Self::Fetch | Self::Swap | Self::CompareSwap => element.supports_remote_exchange(),
            Self::Add => element.supports_remote_add(),
            Self::And | Self::Or | Self::Xor => element.supports_signal(),
        }
    }
}

impl From<Update> for AmoOp {
    fn from(update: Update) -> Self {
        match update {
            Update::Set => Self::Swap,
            Update::Add => Self::Add,
        }
    }
}

/// What becomes of the old value of a remote atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reply {
    /// There is none, so the call need not wait for the target.
    Discarded,
    /// It is the result.
    Returned,
    /// It is written to a buffer, the last operand, by the next `quiet`.
    Deferred,
}

/// A remote atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Amo {
    /// What it does.
    pub op: AmoOp,
    /// What it gives back.
    pub reply: Reply,
}

impl Amo {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        itertools::iproduct!(AmoOp::ALL, [Reply::Discarded, Reply::Returned, Reply::Deferred])
            .filter(|&(op, reply)| op.arity() == 1 || reply != Reply::Discarded)
            .map(|(&op, reply)| Self { op, reply })
    }
}

keywords! {
    /// Which signals must meet a condition.
    pub enum Quantifier {
        /// The first. A wait yields the value that it saw.
        First = "",
        /// Every one.
        All = "_all",
        /// One, whose index is the result.
        Any = "_any",
        /// At least one. Their indices go to a buffer, and their number is the result.
        Some = "_some",
    }
}

/// One member of the `wait_until` and `test` family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Watch {
    /// Whether it waits, and does not only test.
    pub blocks: bool,
    /// Which signals count.
    pub quantifier: Quantifier,
    /// How each is compared with its value.
    pub comparison: CompareOp,
}

impl Watch {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        itertools::iproduct!([true, false], Quantifier::ALL, CompareOp::ALL)
            .map(|(blocks, &quantifier, &comparison)| Self { blocks, quantifier, comparison })
    }
}

keywords! {
    /// A question about a team. A team is a `u64`, and `u32::MAX` is the rank of no member.
    pub enum TeamQuery {
        /// `team`
        Size = "size",
        /// `team, pe`
        RankOf = "rank_of",
        /// `team, rank`
        Pe = "pe",
        /// `team, rank, other_team`
        Translate = "translate",
    }
}

keywords! {
    /// What the members of a team do together. All but the first two take
    /// `destination, source, count` after the team.
    pub enum TeamOp {
        Barrier = "barrier",
        Sync = "sync",
        /// Also takes the root's rank.
        Broadcast = "broadcast",
        Fcollect = "fcollect",
        Alltoall = "alltoall",
        SumReduce = "sum_reduce",
        ProdReduce = "prod_reduce",
        MaxReduce = "max_reduce",
        MinReduce = "min_reduce",
        AndReduce = "and_reduce",
        OrReduce = "or_reduce",
        XorReduce = "xor_reduce",
        SumReduceScatter = "sum_reduce_scatter",
        MaxReduceScatter = "max_reduce_scatter",
        MinReduceScatter = "min_reduce_scatter",
        /// Also takes the counts that are received, and those that are sent.
        Alltoallv = "alltoallv",
    }
}

impl TeamOp {
    /// Whether each source has a part for each member.
    pub const fn scatters(self) -> bool {
        matches!(
            self,
            Self::Alltoall
                | Self::Alltoallv
                | Self::SumReduceScatter
                | Self::MaxReduceScatter
                | Self::MinReduceScatter
        )
    }

    /// How a reduction combines two elements of this type.
    pub const fn combination(self, element: Scalar) -> Option<BinaryOp> {
        Some(match (self, element.is_integer()) {
            (Self::SumReduce | Self::SumReduceScatter, _) => BinaryOp::Add,
            (Self::ProdReduce, _) => BinaryOp::Mul,
            (Self::MaxReduce | Self::MaxReduceScatter, _) => BinaryOp::Max,
            (Self::MinReduce | Self::MinReduceScatter, _) => BinaryOp::Min,
            (Self::AndReduce, true) => BinaryOp::And,
            (Self::OrReduce, true) => BinaryOp::Or,
            (Self::XorReduce, true) => BinaryOp::Xor,
            _ => return None,
        })
    }
}
