//! The column of the table that says what each chip accepts. [`crate::rules`] evaluates it.

use crate::chip::Family;
use crate::types::{Bank, Scalar, TypeSet};

/// What the chips ask of an operation, beyond what the verifier does.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Accepts {
    /// The element types that its operands may have.
    pub elements: &'static [Elements],
    /// Its other rules, each with the case and the chips in which it holds.
    pub rules: &'static [(Case, &'static [Family], Rule)],
}

/// The element types of one operand.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Elements {
    /// When the limit holds.
    pub case: Case,
    /// The operand's position.
    pub operand: usize,
    /// The types that each [`Family`] takes.
    pub(super) types: ByFamily,
}

/// The 910's types, and the 950's.
pub(super) type ByFamily = [TypeSet; Family::ALL.len()];

impl Elements {
    /// The types that the chips of this family take.
    pub const fn on(&self, family: Family) -> TypeSet {
        self.types[family as usize]
    }
}

/// Some of the uses of an operation. One opcode may stand for several instructions of a chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Case {
    /// Every use.
    Always,
    /// The first tile after the destination is in this bank. If there is none, the destination is.
    In(Bank),
    /// The last operand is a tile.
    WithTile,
    /// The last operand is a number.
    WithNumber,
    /// The core moves the data through staging tiles, and does not leave it to the CCU.
    Staged,
}

/// A rule of a chip. `C0` stands for the number of elements in 32 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// The types of the source and the destination are one of these pairs.
    Converts(&'static [Conversions]),
    /// A conversion that has to round to odd is from `f32` to `f16`.
    RoundsToOdd,
    /// `i32` is compared only for equality.
    EqualityOfI32,
    /// 16-bit integers are not compared, because the chip would take their bits for `f16`.
    NoShortIntegers,
    /// The destination is a mask with one bit for each element, which only `tsel` can read.
    WritesMask,
    /// The first source is such a mask.
    ReadsMask,
    /// The source is not empty.
    NotEmpty,
    /// The destination has a valid column.
    ColumnsToFill,
    /// All of the destination is valid.
    FillsWholeTile,
    /// Each of a product's three extents is from 1 to this.
    ProductExtents(usize),
    /// The destination is not the source.
    NotInPlace,
    /// The destination is none of the sources.
    Distinct,
    /// A result of several rows fills the width of its tile. It has one column for each so many of the last operand.
    DenseResult(usize),
    /// The chip lacks the instruction. The text says what does the same.
    Absent(&'static str),
    /// With a word of the fix pipe, the types of the source and the destination are one of these pairs.
    Quantises(&'static [Conversions]),
    /// The left factor of an MX product is declared with an even number of groups.
    ScaledDepth,
    /// The destination is not the source, if the elements are integers.
    IntegersNotInPlace,
    /// UB has room for the instruction's scratch space, beside what is live.
    Scratch(Scratch),
    /// Each view has a stride of 1 in one of its last two dimensions.
    UnitStride,
    /// The view is row-major.
    RowMajor,
    /// The view is row-major, unless the tile is a single row or column.
    RowMajorUnlessLine,
    /// Both views are row-major, or both are column-major.
    SameOrder,
    /// The view has no leading dimensions, other than those that merge with its rows.
    PlainMatrix,
    /// The view's lines, and the stride between them, are at most this many elements.
    MaxLine(usize),
    /// The tile has at most this many rows.
    MaxRows(u32),
    /// The tile has at most this many columns.
    MaxCols(u32),
    /// The tile is whole fractals of the order in which it is loaded.
    FractalsOfView,
    /// A move that transposes each fractal is between tiles of whole square fractals.
    SquareFractals,
    /// The part is declared no larger than the tile that it leaves or enters.
    PartFits,
    /// The part starts at a multiple of `C0` columns, and its rows are an even number of bytes.
    PartAligned,
    /// The whole destination lies inside the source, and starts at the corner of a fractal.
    PartOfFractals,
    /// The chip has no such route.
    NoRoute,
    /// The indices are declared as one row.
    IndexRow,
    /// The indices are declared as one row or one column.
    IndexLine,
    /// The session's scratch tile suits SDMA, if that is its engine.
    SessionScratch,
    /// The engine can count the elements of the transfer.
    TransferSize,
    /// A buffer in UB starts at a multiple of 32 bytes.
    UbAligned,
}

/// A source type, and the types that each [`Family`] converts it to.
pub type Conversions = (Scalar, [TypeSet; Family::ALL.len()]);

/// The space in UB that the vendor's library needs for an instruction, and a kernel does not name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scratch {
    /// This many bytes at the top of UB.
    Top(u64),
    /// This many bytes anywhere.
    Bytes(u64),
    /// As much as the source for floats, and 32 bytes for integers.
    Reduction,
    /// As much as the source, with its rows rounded up to 16, or to 32 for 8-bit elements.
    Transposition,
    /// As much as all the lists that are merged.
    Lists,
}
