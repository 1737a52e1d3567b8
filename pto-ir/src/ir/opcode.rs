//! The operations, by family.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use super::{Amo, Intrinsic, Scalar, Scope, Space, Transfer};
use crate::keyword::keywords;

keywords! {
    /// An operation on one number, named after the Rust method that it implements.
    pub enum UnaryOp {
        Neg = "neg",
        WrappingNeg = "wrapping_neg",
        Not = "not",
        Abs = "abs",
        WrappingAbs = "wrapping_abs",
        CountOnes = "count_ones",
        LeadingZeros = "leading_zeros",
        TrailingZeros = "trailing_zeros",
        SwapBytes = "swap_bytes",
        ReverseBits = "reverse_bits",
        Isqrt = "isqrt",
        Sqrt = "sqrt",
        Cbrt = "cbrt",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "trunc",
        Round = "round",
        RoundTiesEven = "round_ties_even",
        Exp = "exp",
        Exp2 = "exp2",
        ExpM1 = "exp_m1",
        Ln = "ln",
        Ln1p = "ln_1p",
        Log2 = "log2",
        Log10 = "log10",
        Sin = "sin",
        Cos = "cos",
        Tan = "tan",
        Asin = "asin",
        Acos = "acos",
        Atan = "atan",
        Sinh = "sinh",
        Cosh = "cosh",
        Tanh = "tanh",
        Erf = "erf",
    }
}

keywords! {
    /// An operation on two numbers, named after the Rust method that it implements.
    pub enum BinaryOp {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        Div = "div",
        Rem = "rem",
        WrappingAdd = "wrapping_add",
        WrappingSub = "wrapping_sub",
        WrappingMul = "wrapping_mul",
        SaturatingAdd = "saturating_add",
        SaturatingSub = "saturating_sub",
        SaturatingMul = "saturating_mul",
        And = "and",
        Or = "or",
        Xor = "xor",
        Shl = "shl",
        Shr = "shr",
        WrappingShl = "wrapping_shl",
        WrappingShr = "wrapping_shr",
        RotateLeft = "rotate_left",
        RotateRight = "rotate_right",
        Min = "min",
        Max = "max",
        Pow = "pow",
        WrappingPow = "wrapping_pow",
        Powi = "powi",
        Powf = "powf",
        Atan2 = "atan2",
        Hypot = "hypot",
        Copysign = "copysign",
    }
}

impl BinaryOp {
    /// Whether the right operand counts bits, and so may be an integer of any type.
    pub const fn is_shift(self) -> bool {
        use BinaryOp::*;
        matches!(self, Shl | Shr | WrappingShl | WrappingShr | RotateLeft | RotateRight)
    }
}

keywords! {
    /// A comparison. With a NaN only `ne` holds.
    pub enum CompareOp {
        Eq = "eq",
        Ne = "ne",
        Lt = "lt",
        Le = "le",
        Gt = "gt",
        Ge = "ge",
    }
}

impl CompareOp {
    /// The same comparison with its operands exchanged.
    pub const fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }
}

keywords! {
    /// A dimension of a grid or block.
    pub enum Axis {
        X = "x",
        Y = "y",
        Z = "z",
    }
}

/// A `u32` that tells a thread where it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    /// This PE's rank.
    MyPe,
    /// The number of PEs.
    PeCount,
    /// The thread's position in its warp.
    LaneId,
    /// The thread's position in its block.
    ThreadIdx(Axis),
    /// The block's position in its grid.
    BlockIdx(Axis),
    /// The threads of a block.
    BlockDim(Axis),
    /// The blocks of the grid.
    GridDim(Axis),
}

/// Whether a load or store may be merged with others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// It may.
    Plain,
    /// It reaches memory each time.
    Volatile,
}

keywords! {
    /// A read-modify-write of one element. Each yields the old value.
    pub enum AtomicOp {
        Add = "add",
        Sub = "sub",
        Min = "min",
        Max = "max",
        Exch = "exch",
        Cas = "cas",
        And = "and",
        Or = "or",
        Xor = "xor",
        Inc = "inc",
        Dec = "dec",
    }
}

/// The hardware's table of local atomics. It hands `$callback` one row per family:
/// `Trait: operations; types in any memory; types in global memory only`.
macro_rules! atomic_table {
    ($callback:ident) => {
        $callback! {
            AtomicArithmetic: Add Sub Min Max; i32 u32 f32 f16 bf16 half2 bf16x2; i64 u64;
            AtomicExchange: Exch Cas; i32 u32 f32 half2 bf16x2; i64 u64;
            AtomicBitwise: And Or Xor; i32 u32; i64 u64;
            AtomicCounter: Inc Dec; u32; u64;
        }
    };
}

pub(crate) use atomic_table;

macro_rules! atomic_support {
    ($($family:ident: $($op:ident)*; $($anywhere:ident)*; $($global:ident)*;)*) => {
        impl AtomicOp {
            /// Whether the hardware has this operation for `element` in `space`.
            pub fn supports(self, space: Space, element: Scalar) -> bool {
                let (anywhere, global): (&[&str], &[&str]) = match self {
                    $($(Self::$op)|* => (&[$(stringify!($anywhere)),*], &[$(stringify!($global)),*]),)*
                };
                anywhere.contains(&element.name())
                    || (space != Space::Ub && global.contains(&element.name()))
            }
        }
    };
}

atomic_table!(atomic_support);

keywords! {
    /// A question put to the active lanes of a warp.
    pub enum Vote {
        All = "all",
        Any = "any",
        Ballot = "ballot",
    }
}

keywords! {
    /// How a shuffle names the lane that it reads.
    pub enum Shuffle {
        Index = "shfl",
        Up = "shfl_up",
        Down = "shfl_down",
        Xor = "shfl_xor",
    }
}

keywords! {
    /// How the active lanes' values are combined.
    pub enum Reduction {
        Add = "reduce_add",
        Min = "reduce_min",
        Max = "reduce_max",
    }
}

keywords! {
    /// An operation that orders or waits, and has no operands.
    pub enum SyncOp {
        Threads = "simt.sync_threads",
        Warp = "simt.sync_warp",
        ThreadFence = "mem.thread_fence",
        Fence = "shmem.fence",
        Quiet = "shmem.quiet",
        BarrierAll = "shmem.barrier_all",
        SyncAll = "shmem.sync_all",
        BlockBarrierAll = "shmem.barrier_all.block",
        BlockSyncAll = "shmem.sync_all.block",
    }
}

/// What an [`Operation`](super::Operation) does. Each variant lists its operands.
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

/// How freely an operation may be moved or dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It only computes its result.
    None,
    /// Its result depends on which lanes are active.
    CrossLane,
    /// It may fault, read or write memory, or wait.
    Observable,
}

impl Opcode {
    /// The effect, given the type of the result.
    pub fn effect(self, result: Option<Scalar>) -> Effect {
        match self {
            Self::Binary(BinaryOp::Div | BinaryOp::Rem)
                if result.is_some_and(Scalar::is_integer) =>
            {
                Effect::Observable
            }
            Self::Unary(_)
            | Self::Binary(_)
            | Self::Compare(_)
            | Self::MulAdd
            | Self::Select
            | Self::Cast
            | Self::Bitcast
            | Self::Identity(_)
            | Self::Len
            | Self::Local => Effect::None,
            Self::Vote(_) | Self::Shuffle(_) | Self::Reduce(_) => Effect::CrossLane,
            Self::CheckIndex
            | Self::Slice
            | Self::Reinterpret
            | Self::Load(_)
            | Self::Store(_)
            | Self::Atomic(_)
            | Self::Sync(_)
            | Self::Transfer(_)
            | Self::PutValue
            | Self::GetValue
            | Self::Amo(_)
            | Self::Intrinsic(_) => Effect::Observable,
        }
    }

    /// The threads that make the call together, with equal arguments.
    pub fn scope(self) -> Scope {
        match self {
            Self::Transfer(Transfer { scope, .. }) | Self::Intrinsic(Intrinsic::Team(_, scope)) => {
                scope
            }
            Self::Sync(SyncOp::Threads | SyncOp::BlockBarrierAll | SyncOp::BlockSyncAll) => {
                Scope::Block
            }
            _ => Scope::Thread,
        }
    }

    /// Whether only SIMT code may use the operation.
    pub fn needs_simt(self) -> bool {
        self.scope() != Scope::Thread
            || self.effect(None) == Effect::CrossLane
            || matches!(
                self,
                Self::Identity(Identity::LaneId | Identity::ThreadIdx(_))
                    | Self::Sync(SyncOp::Warp)
            )
    }

    /// Whether the operation moves data between PEs, and so needs an engine.
    pub fn is_remote(self) -> bool {
        matches!(self, Self::Transfer(_) | Self::PutValue | Self::GetValue | Self::Amo(_))
            || matches!(self, Self::Intrinsic(intrinsic) if intrinsic.is_transfer())
    }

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

    /// The opcode with this spelling.
    pub fn from_name(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<HashMap<String, Opcode>> =
            LazyLock::new(|| Opcode::all().into_iter().map(|op| (op.to_string(), op)).collect());
        BY_NAME.get(name).copied()
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MyPe => f.write_str("my_pe"),
            Self::PeCount => f.write_str("n_pes"),
            Self::LaneId => f.write_str("lane_id"),
            Self::ThreadIdx(axis) => write!(f, "thread_idx.{axis}"),
            Self::BlockIdx(axis) => write!(f, "block_idx.{axis}"),
            Self::BlockDim(axis) => write!(f, "block_dim.{axis}"),
            Self::GridDim(axis) => write!(f, "grid_dim.{axis}"),
        }
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unary(op) => write!(f, "{op}"),
            Self::Binary(op) => write!(f, "{op}"),
            Self::Compare(op) => write!(f, "{op}"),
            Self::MulAdd => f.write_str("mul_add"),
            Self::Select => f.write_str("select"),
            Self::Cast => f.write_str("cast"),
            Self::Bitcast => f.write_str("bitcast"),
            Self::CheckIndex => f.write_str("check_index"),
            Self::Identity(identity) => write!(f, "pto.id.{identity}"),
            Self::Len => f.write_str("pto.buffer.len"),
            Self::Slice => f.write_str("pto.buffer.slice"),
            Self::Reinterpret => f.write_str("pto.buffer.cast"),
            Self::Local => f.write_str("pto.buffer.local"),
            Self::Load(Access::Plain) => f.write_str("pto.mem.load"),
            Self::Load(Access::Volatile) => f.write_str("pto.mem.load_volatile"),
            Self::Store(Access::Plain) => f.write_str("pto.mem.store"),
            Self::Store(Access::Volatile) => f.write_str("pto.mem.store_volatile"),
            Self::Atomic(op) => write!(f, "pto.atomic.{op}"),
            Self::Vote(op) => write!(f, "pto.warp.{op}"),
            Self::Shuffle(op) => write!(f, "pto.warp.{op}"),
            Self::Reduce(op) => write!(f, "pto.warp.{op}"),
            Self::Sync(op) => write!(f, "pto.{op}"),
            Self::Transfer(transfer) => write!(f, "pto.shmem.{transfer}"),
            Self::Amo(amo) => write!(f, "pto.amo.{amo}"),
            Self::PutValue => f.write_str("pto.shmem.p"),
            Self::GetValue => f.write_str("pto.shmem.g"),
            Self::Intrinsic(intrinsic) => intrinsic.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_opcode_has_a_name_of_its_own() {
        for opcode in Opcode::all() {
            assert_eq!(Opcode::from_name(&opcode.to_string()), Some(opcode));
        }
    }
}
