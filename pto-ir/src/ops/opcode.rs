//! The list of all operations.

use super::intrinsic::Intrinsic;
use super::scalar::{
    Access, AtomicOp, Axis, BinaryOp, CompareOp, Identity, Reduction, Shuffle, SyncOp, UnaryOp,
    Vote,
};
use super::shmem::{Amo, Transfer};

/// What an [`Operation`](crate::ir::Operation) does. Each variant lists its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opcode {
    /// `x`
    Unary(UnaryOp),
    /// `x, y`
    Binary(BinaryOp),
    /// `x, y`
    Compare(CompareOp),
    /// `x, y, z`: `x * y + z`, rounded once.
    MulAdd,
    /// `condition, if_true, if_false`
    Select,
    /// `x`, converted as by Rust's `as`.
    Cast,
    /// `x`, with its bits read as another type.
    Bitcast,
    /// `index, len`: the index as a `usize`, or a fault if it is out of bounds.
    CheckIndex,
    /// No operands.
    Identity(Identity),
    /// `buffer`
    Len,
    /// `buffer, start` or `buffer, start, len`
    Slice,
    /// `buffer`, with another element type.
    Reinterpret,
    /// `symmetric_buffer`, as a private one.
    Local,
    /// `buffer, index`
    Load(Access),
    /// `buffer, index, value`
    Store(Access),
    /// `buffer, value`, or `buffer, compare, value` for `cas`.
    Atomic(AtomicOp),
    /// `predicate`
    Vote(Vote),
    /// `value, selector, width`
    Shuffle(Shuffle),
    /// `value`
    Reduce(Reduction),
    /// No operands.
    Sync(SyncOp),
    /// `destination, source, count, pe`, and what its [`Form`](super::Form) adds.
    Transfer(Transfer),
    /// `destination, value, pe`
    PutValue,
    /// `source, pe`
    GetValue,
    /// `target`, its values, `pe`, and the buffer for a deferred reply.
    Amo(Amo),
    /// See the variants.
    Intrinsic(Intrinsic),
}

impl Opcode {
    /// Every opcode.
    pub fn all() -> Vec<Self> {
        let mut all = vec![Self::MulAdd, Self::Select, Self::Cast, Self::Bitcast, Self::CheckIndex];
        all.extend([Self::Len, Self::Slice, Self::Reinterpret, Self::Local]);
        all.extend([Self::PutValue, Self::GetValue]);
        all.extend(Intrinsic::all().into_iter().map(Self::Intrinsic));
        all.extend([Identity::MyPe, Identity::PeCount, Identity::LaneId].map(Self::Identity));
        for identity in
            [Identity::ThreadIdx, Identity::BlockIdx, Identity::BlockDim, Identity::GridDim]
        {
            all.extend(Axis::ALL.iter().map(|&axis| Self::Identity(identity(axis))));
        }
        for access in [Access::Plain, Access::Volatile] {
            all.extend([Self::Load(access), Self::Store(access)]);
        }
        all.extend(UnaryOp::ALL.iter().copied().map(Self::Unary));
        all.extend(BinaryOp::ALL.iter().copied().map(Self::Binary));
        all.extend(CompareOp::ALL.iter().copied().map(Self::Compare));
        all.extend(AtomicOp::ALL.iter().copied().map(Self::Atomic));
        all.extend(Vote::ALL.iter().copied().map(Self::Vote));
        all.extend(Shuffle::ALL.iter().copied().map(Self::Shuffle));
        all.extend(Reduction::ALL.iter().copied().map(Self::Reduce));
        all.extend(SyncOp::ALL.iter().copied().map(Self::Sync));
        all.extend(Transfer::all().into_iter().map(Self::Transfer));
        all.extend(Amo::all().map(Self::Amo));
        all
    }
}
