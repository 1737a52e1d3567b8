//! The types and instructions of the lane-wise IR.

use pto_ir::ir::{CompareOp, Scalar};
use pto_math::{Accuracy, Elementary};
use smallvec::SmallVec;

/// A number as the host sees it. An integer has no sign: operations say how they read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Element {
    pub(crate) fn integer(bytes: u32) -> Self {
        match bytes {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }

    pub(crate) fn bytes(self) -> u32 {
        match self {
            Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    pub(crate) fn bits(self) -> u32 {
        8 * self.bytes()
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// A condition is an `I8` that is 0 or 1.
    Scalar(Element),
    /// An element of 32 or 64 bits for each lane.
    Vector(Element),
    /// A condition for each lane. It never stands in a register or in memory.
    Mask,
}

pub(crate) const I8: Type = Type::Scalar(Element::I8);
pub(crate) const I16: Type = Type::Scalar(Element::I16);
pub(crate) const I32: Type = Type::Scalar(Element::I32);
pub(crate) const I64: Type = Type::Scalar(Element::I64);
pub(crate) const F32: Type = Type::Scalar(Element::F32);
pub(crate) const F64: Type = Type::Scalar(Element::F64);

impl Type {
    /// A mask is split among the host's registers as 32-bit elements are.
    pub(crate) fn element(self) -> Element {
        match self {
            Self::Scalar(element) | Self::Vector(element) => element,
            Self::Mask => Element::I32,
        }
    }

    pub(crate) fn is_scalar(self) -> bool {
        matches!(self, Self::Scalar(_))
    }

    /// A scalar if this is one, and else a vector.
    pub(crate) fn with(self, element: Element) -> Self {
        if self.is_scalar() { Self::Scalar(element) } else { Self::Vector(element) }
    }

    pub(crate) fn as_int(self) -> Self {
        self.with(Element::integer(self.element().bytes()))
    }
}

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub(super) u32);

        impl $name {
            pub(crate) fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

entities! {
    /// The result of an instruction, or a block's parameter. Its definition dominates its uses.
    Value,
    Block,
    /// A variable, which starts as 0.
    Register,
    /// Room on the stack, aligned for any vector.
    Slot
}

/// Operations whose result has the type of their first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Sub,
    Mul,
    /// The upper half of the unsigned product of two `I32`.
    MulHigh,
    /// Only scalars of an integer type can be divided, and the quotient must be defined.
    Div {
        signed: bool,
    },
    Rem {
        signed: bool,
    },
    /// Of floats, it is the first unless the second is less. The same goes for `Max`.
    Min {
        signed: bool,
    },
    Max {
        signed: bool,
    },
    And,
    Or,
    Xor,
    Not,
    Neg,
    Abs,
    /// The amount is a scalar of any type, or a vector like the first operand. It is less than the
    /// element's bits.
    Shl,
    Shr {
        signed: bool,
    },
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    RoundTiesEven,
    MulAdd,
}

/// From the operand's type to the result's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    Bitcast,
    /// Rust's `as`. The sign is that of the integer side, or of the operand if both are integers.
    /// A float becomes an integer of 32 or 64 bits, and comes from one.
    Cast {
        signed: bool,
    },
    /// A vector of `F32` that lie in the range of `I32`, to that. A NaN gives a number whose low half is 0.
    Truncate,
    /// From the low bits of an `I32`, which hold this kind of half, to `F32`.
    FromHalf(Scalar),
    ToHalf(Scalar),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overflow {
    Add,
    Sub,
    Mul,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Update {
    Add,
    Sub,
    Swap,
}

/// How each lane's element stands in memory. A narrower one is extended to 32 bits as it is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stored {
    pub(crate) bytes: u32,
    pub(crate) signed: bool,
}

/// What an instruction does. Each variant lists its operands, unless its name tells them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    /// A scalar with these bits.
    Constant(u64),
    /// A vector of integers.
    Constants(Box<[i64]>),
    Arithmetic(Arithmetic),
    Compare {
        op: CompareOp,
        signed: bool,
    },
    /// Of two scalars.
    Overflows {
        op: Overflow,
        signed: bool,
    },
    /// `condition, yes, no`. A scalar condition holds unless it is 0.
    Select,
    Convert(Conversion),
    Splat,
    FirstLane,
    /// Lane `n` takes the lane that the `n`th number names.
    Permute(Box<[u8]>),
    /// `vector, sources, address`: the same by numbers in a vector. The address has room for a copy.
    Shuffle,
    /// `vector, function, address`: [`Elementary::attempt`] of each lane. A tier may instead put the vector
    /// at the address, and call the function with that and the number of lanes.
    Attempt(Elementary, Accuracy),
    /// From an `I32` with a bit for each lane.
    ToMask,
    ToBits,

    Get(Register),
    Set(Register),
    /// The address of the function's [`Frame`](crate::abi::Frame).
    Frame,
    /// A field of the frame, at this offset, that does not change while the function runs.
    Field(u32),
    /// The word of the launch's arguments that has this position.
    Argument(u32),
    /// An address in this process, by its position in the program's table. The second tier's source
    /// must not contain it, since other processes share that code.
    Symbol(u32),
    Address(Slot),

    /// `address`. The lanes of a vector take consecutive elements.
    Load {
        stored: Stored,
        offset: u32,
    },
    /// `value, address`, and perhaps the bits of the lanes that store, which `CanStore` has accepted.
    Store {
        stored: Stored,
        offset: u32,
    },
    /// `bits`: whether the tier can store just these lanes of a vector.
    CanStore(Stored),
    /// `address, indices`. The indices are `I32` that are not negative.
    Gather(Stored),
    /// `value, address, indices`, from the first lane to the last.
    Scatter(Stored),
    AtomicLoad,
    /// `value, address`
    AtomicStore,
    /// `address, operand`. It yields the old value.
    AtomicUpdate(Update),
    /// `address, expected, new`. It yields the old value.
    CompareSwap,

    /// `function`, and then the arguments of that `extern "C"` function.
    Call,
    /// `dispatch` and its arguments. The result is dropped, and the call is so rare that it must not
    /// push values out of registers.
    DispatchRarely,
}

impl Op {
    /// Whether it must stay although nothing uses its result.
    pub(super) fn has_effect(&self) -> bool {
        matches!(
            self,
            Self::Set(_)
                | Self::Store { .. }
                | Self::Scatter(_)
                | Self::AtomicLoad
                | Self::AtomicStore
                | Self::AtomicUpdate(_)
                | Self::CompareSwap
                | Self::Call
                | Self::DispatchRarely
        )
    }
}

pub(crate) struct Instruction {
    pub(crate) op: Op,
    pub(crate) operands: SmallVec<[Value; 4]>,
    pub(crate) result: Option<Value>,
}

pub(crate) struct Edge {
    pub(crate) target: Block,
    pub(crate) arguments: SmallVec<[Value; 4]>,
}

impl From<Block> for Edge {
    fn from(target: Block) -> Self {
        Self { target, arguments: SmallVec::new() }
    }
}

/// How a block ends.
pub(crate) enum Exit {
    Jump(Edge),
    /// It takes the first edge unless the condition is 0.
    Branch(Value, [Edge; 2]),
    /// It takes the edge that the `I32` names, or the last if there is none such.
    Switch(Value, Vec<Edge>),
    Return(u32),
}

impl Exit {
    pub(crate) fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch(_, edges) => edges,
            Self::Return(_) => &[],
        }
    }

    pub(crate) fn operands(&self) -> impl Iterator<Item = Value> {
        let chooser = match *self {
            Self::Branch(value, _) | Self::Switch(value, _) => Some(value),
            Self::Jump(_) | Self::Return(_) => None,
        };
        chooser.into_iter().chain(self.edges().iter().flat_map(|edge| &edge.arguments).copied())
    }
}

pub(crate) struct BlockData {
    pub(crate) parameters: SmallVec<[Value; 4]>,
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) exit: Exit,
    pub(crate) is_cold: bool,
    /// The edges that lead here from blocks that can be reached.
    pub(crate) predecessors: u32,
}

pub(crate) struct Function {
    /// The lanes of a group.
    pub(crate) width: u32,
    pub(crate) values: Vec<Type>,
    pub(crate) registers: Vec<Type>,
    /// The bytes of each slot.
    pub(crate) slots: Vec<u32>,
    pub(crate) blocks: Vec<BlockData>,
    /// The blocks that can be reached, from the entry. Each comes after those that dominate it.
    pub(crate) layout: Vec<Block>,
}

impl Function {
    pub(crate) fn block(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }

    pub(crate) fn type_of(&self, value: Value) -> Type {
        self.values[value.index()]
    }

    pub(crate) fn bytes_of(&self, ty: Type) -> u32 {
        ty.element().bytes() * if ty.is_scalar() { 1 } else { self.width }
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.layout.iter().flat_map(|&block| &self.block(block).instructions)
    }
}
