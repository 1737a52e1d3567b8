//! The operations that generated code carries out by itself.

use crate::keyword::keywords;
use crate::types::{Scalar, Space};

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
        BlockFence = "mem.block_fence",
        Fence = "shmem.fence",
        Quiet = "shmem.quiet",
        BarrierAll = "shmem.barrier_all",
        SyncAll = "shmem.sync_all",
        BlockBarrierAll = "shmem.barrier_all.block",
        BlockSyncAll = "shmem.sync_all.block",
        Cores = "launch.sync_cores",
        MixedCores = "launch.sync_mixed_cores",
    }
}
