//! The rows of the vector instructions that are not plain element-wise functions.

use super::accepts::{Accepts, ByFamily, Rule, Scratch};
use super::intrinsic::Line;
use super::limits::{
    A910, ALL, ANY, BASE, EIGHT_BIT_FLOATS, FLOATS, INTEGERS, PAD, SELECT, SMALL, TOP_OF_UB, WORDS,
    accepts,
};
use super::row::Role::{self, Control, Value, Written};
use super::row::{CostClass, Reach, Row};
use super::table::{COLS, COPIED, EACH, IF_SET, ROWS, named};
use crate::keyword::keywords;
use crate::types::Scalar::{Bf16, F16, F32, I8, I16, I64, U8, U16, U32};
use crate::types::TypeSet;

const INDEXED: Role = Role::Read(Reach::Indexed);
const HALVES_AND_WORDS: TypeSet = TypeSet::sized(2, 4);
const ONLY_ON_THE_950: Rule =
    Rule::Absent("compute it with other instructions, or simulate an `ascend950`");
const TWO_INSTRUCTIONS: Rule = Rule::Absent("use two additions or subtractions");

/// Rows are `Variant "spelling" cost [roles] what the chips accept;`, and their comments list the operands.
macro_rules! families {
    ($($(#[$meta:meta])* $family:ident { $($(#[$doc:meta])* $op:ident $text:literal $cost:ident $roles:tt $accepts:expr;)* })*) => {$(
        keywords! {
            $(#[$meta])*
            pub enum $family {
                $($(#[$doc])* $op = $text,)*
            }
        }

        impl $family {
            pub(super) fn row(self) -> Row {
                match self {
                    $(Self::$op => vector(&["pto.tile.", $text], $accepts, CostClass::$cost, &$roles),)*
                }
            }
        }
    )*};
}

fn vector(
    spelling: &[&'static str],
    accepts: Accepts,
    cost: CostClass,
    roles: &'static [Role],
) -> Row {
    named(spelling, accepts).vector(cost, roles).of_version_2()
}

families! {
    /// Several element-wise steps in one instruction. Each takes `destination, x, y`, and most a `z`.
    FusedOp {
        /// `x * y + z`, where `y` is a number and `z` the destination.
        Axpy "taxpy" Arithmetic [Written, EACH] accepts!(1: [FLOATS; 2]);
        /// `x * y + z`, where `z` is the destination.
        MulAddDst "tmuladddst" Arithmetic [Written, EACH] accepts!(1: [FLOATS; 2]);
        /// `x * y + z`, where `y` is the destination.
        MulAdd "tfusedmuladd" Arithmetic [Written, EACH] accepts!(1: [FLOATS; 2]);
        /// The same, and then a ReLU.
        MulAddRelu "tfusedmuladdrelu" Arithmetic [Written, EACH] accepts!(1: [FLOATS; 2]);
        /// `x + y + z`
        AddC "taddc" Composite [Written, EACH] accepts!(, ALL TWO_INSTRUCTIONS);
        /// `x - y + z`
        SubC "tsubc" Composite [Written, EACH] accepts!(, ALL TWO_INSTRUCTIONS);
        /// `x + y + z`, where `y` is a number.
        AddSC "taddsc" Composite [Written, EACH] accepts!(, ALL TWO_INSTRUCTIONS);
        /// `x - y + z`, where `y` is a number.
        SubSC "tsubsc" Composite [Written, EACH] accepts!(, ALL TWO_INSTRUCTIONS);
        /// `max(x - y, 0)`
        SubRelu "tsubrelu" Arithmetic [Written, EACH] accepts!(1: [FLOATS; 2]);
        /// `max(x + y, 0)`, narrowed with saturation.
        AddReluConv "taddreluconv" Arithmetic [Written, EACH] ANY;
        /// `max(x - y, 0)`, narrowed with saturation.
        SubReluConv "tsubreluconv" Arithmetic [Written, EACH] ANY;
        /// `max((x + y) * z, 0)`, from `i32` to `f16`, where `z` is a number.
        AddDeqRelu "tadddeqrelu" Composite [Written, EACH] ANY;
    }

    /// An operation where both sources are valid, and a copy where only one is: `destination, x, y`.
    PartialOp {
        Add "tpartadd" Arithmetic [Written, EACH] accepts!(1: [BASE, SMALL.with(&[I64])]);
        Mul "tpartmul" Arithmetic [Written, EACH] accepts!(1: [BASE, SMALL]);
        Max "tpartmax" Arithmetic [Written, EACH] accepts!(1: [BASE, SMALL.with(&[I64])]);
        Min "tpartmin" Arithmetic [Written, EACH] accepts!(1: [BASE, SMALL.with(&[I64])]);
        /// The indices of those three follow.
        ArgMax "tpartargmax" Composite [Written, EACH, EACH, Written, EACH] accepts!(1: [FLOATS; 2]);
        /// The indices of those three follow.
        ArgMin "tpartargmin" Composite [Written, EACH, EACH, Written, EACH] accepts!(1: [FLOATS; 2]);
    }

    /// An instruction that puts elements in other places.
    ArrangeOp {
        /// `destination, x, indices`
        GatherAt "tgather_at" Arithmetic [Written, INDEXED, Control]
            accepts!(1: [HALVES_AND_WORDS, TypeSet::sized(1, 8)]; 2: [WORDS, WORDS.with(&[I16, U16])], ALL Rule::DenseResult(1));
        /// `destination, x, offsets`
        GatherBlocks "tgatherb" Arithmetic [Written, INDEXED, Control] accepts!(1: [TypeSet::sized(1, 4); 2]);
        /// `destination, x, indices`
        ScatterAt "tscatter_at" Serial [Written, INDEXED, Control] accepts!(1: [SMALL, SMALL.with(&[I64])]);
        /// `positions, counts, x, thresholds, base`
        GatherGreater "tgather_gt" Composite [Written, Written, ROWS] accepts!(2: [FLOATS, BASE.with(&[U16, U32])]);
        /// `positions, counts, x, values, base`
        GatherEqual "tgather_eq" Composite [Written, Written, ROWS] accepts!(2: [BASE.without(&[I16]), BASE.with(&[U16, U32])]);
        /// `destination, x, y`
        Concat "tconcat" Light [Written, COPIED] accepts!(1: [SMALL; 2]);
        /// `first_half, second_half, x, y`
        Interleave "tinterleave" Light [Written, Written, COPIED] accepts!(2: [SMALL; 2], A910 ONLY_ON_THE_950);
        /// `even, odd, x, y`
        Deinterleave "tdeinterleave" Light [Written, Written, COPIED] accepts!(2: [SMALL; 2], A910 ONLY_ON_THE_950);
        /// `destination, x, number`
        PadExpand "tfillpad_expand" Light [Written, COPIED] PAD;
        /// `destination, mask, x, number`
        SelectOr "tsels" Arithmetic [Written, Control, IF_SET] SELECT;
    }

    /// An instruction that makes numbers.
    GenerateOp {
        /// `destination, first`
        Ascending "tci" Light [Written, Value] accepts!(0: [HALVES_AND_WORDS, INTEGERS.without(&[I8, U8])]);
        /// `destination, first`
        Descending "tci_descending" Light [Written, Value] Self::Ascending.row().accepts;
        /// `destination, diagonal`
        Lower "ttri_lower" Arithmetic [Written, Value] accepts!(0: [BASE.with(&[U16, U32]), SMALL.with(&[I64])]);
        /// `destination, diagonal`
        Upper "ttri_upper" Arithmetic [Written, Value] Self::Lower.row().accepts;
        /// `destination`, two words of a key, and four of a counter.
        Random "trandom" Composite [Written, Value] accepts!(, A910 ONLY_ON_THE_950);
        /// The same, with 7 rounds in place of 10.
        Random7 "trandom7" Composite [Written, Value] accepts!(, A910 ONLY_ON_THE_950);
        /// `destination, x, higher_bytes, byte`
        Histogram "thistogram" Composite [Written, ROWS, Control] accepts!(, A910 ONLY_ON_THE_950);
        /// `destination, x`
        PairSum "tpairreducesum" Arithmetic [Written, ROWS] accepts!(1: [FLOATS; 2]);
    }

    /// An instruction that sorts records, each a value and an index, by descending value.
    SortOp {
        /// `destination, values, indices`
        Sort32 "tsort32" Sort [Written, ROWS] ANY;
        /// `destination, records, run_length`
        MergeRuns "tmrgsort" Merge [Written, ROWS] ANY;
        /// `destination`, and two to four lists.
        MergeLists "tmrgsort_lists" Merge [Written, ROWS] accepts!(, ALL Rule::Scratch(Scratch::Lists));
        /// `destination, counts`, and two to four lists.
        MergeUntilEmpty "tmrgsort_until_empty" Merge [Written, Written, ROWS] Self::MergeLists.row().accepts;
    }

    /// A conversion with scales.
    QuantOp {
        /// `destination, x, scales`, and perhaps offsets.
        Integer "tquant" Composite [Written, EACH, ROWS] accepts!(, A910 TOP_OF_UB);
        /// `destination, x, scales, offsets`
        Dequantise "tdequant" Composite [Written, EACH, ROWS] accepts!(, A910 TOP_OF_UB);
    }
}

keywords! {
    /// An operation along each row or each column.
    pub enum LineOp {
        /// `destination, x`
        Prod = "prod",
        /// `indices, x`
        ArgMax = "argmax",
        /// `indices, x`
        ArgMin = "argmin",
        /// `destination, x, y`: `exp(x - y)`, with one `y` for each line.
        ExpDif = "expandexpdif",
    }
}

impl LineOp {
    pub(super) fn row(self, line: Line) -> Row {
        let accepts: Accepts = match (self, line) {
            (Self::Prod, Line::Row) => {
                accepts!(1: [BASE; 2], ALL Rule::NotEmpty, A910 Rule::Scratch(Scratch::Reduction))
            }
            (Self::Prod, Line::Col) => {
                accepts!(1: [BASE, BASE.with(&[U16, U32, Bf16])], ALL Rule::NotEmpty)
            }
            (Self::ArgMax | Self::ArgMin, Line::Row) => {
                accepts!(1: [BASE, HALVES_AND_WORDS], A910 Rule::Scratch(Scratch::Reduction))
            }
            (Self::ArgMax | Self::ArgMin, Line::Col) => {
                accepts!(1: [FLOATS.with(&[U16, U32]), INTEGERS.with(&[F16, F32])])
            }
            (Self::ExpDif, Line::Row) => accepts!(1: [FLOATS; 2], A910 TOP_OF_UB),
            (Self::ExpDif, Line::Col) => accepts!(1: [FLOATS; 2]),
        };
        let (cost, roles): (CostClass, &[Role]) = match (self, line) {
            (Self::ExpDif, Line::Row) => (CostClass::Arithmetic, &[Written, EACH, ROWS]),
            (Self::ExpDif, Line::Col) => (CostClass::Arithmetic, &[Written, EACH, COLS]),
            (_, Line::Row) => (CostClass::Reduce, &[Written, ROWS]),
            (_, Line::Col) => (CostClass::Reduce, &[Written, COLS]),
        };
        vector(&["pto.tile.t", line.name(), self.name()], accepts, cost, roles)
    }
}

keywords! {
    /// Which of each two or four neighbours are meant. The last digit stands for the first of them.
    #[non_exhaustive]
    pub enum Pattern {
        P0101 = "p0101",
        P1010 = "p1010",
        P0001 = "p0001",
        P0010 = "p0010",
        P0100 = "p0100",
        P1000 = "p1000",
        P1111 = "p1111",
    }
}

impl Pattern {
    /// The position of the first that is meant, and the distance to the next.
    #[doc(hidden)]
    pub const fn spacing(self) -> [usize; 2] {
        [[0, 2], [1, 2], [0, 4], [1, 4], [2, 4], [3, 4], [0, 1]][self as usize]
    }

    /// `destination, x`
    pub(super) fn row(self, scatters: bool, line: Line) -> Row {
        const GATHERED: ByFamily = [HALVES_AND_WORDS, TypeSet::sized(1, 8).union(EIGHT_BIT_FLOATS)];
        let (name, accepts) = match (scatters, line, self.spacing()[1]) {
            (true, ..) => ("tscatter", accepts!(1: [SMALL, SMALL.with(&[I64])])),
            (_, Line::Row, _) => ("tgather", accepts!(1: GATHERED)),
            (_, _, 1) => ("tgather", accepts!(1: GATHERED, ALL Rule::DenseResult(1))),
            (_, _, 2) => ("tgather", accepts!(1: GATHERED, ALL Rule::DenseResult(2))),
            _ => ("tgather", accepts!(1: GATHERED, ALL Rule::DenseResult(4))),
        };
        vector(
            &["pto.tile.", name, "_", line.name(), "s.", self.name()],
            accepts,
            CostClass::Arithmetic,
            &[Written, COPIED],
        )
    }
}

keywords! {
    /// How a group's scale follows from its largest magnitude.
    #[non_exhaustive]
    pub enum MxRule {
        /// By its exponent, as the Open Compute Project specifies. The largest elements may saturate.
        Ocp = "ocp",
        /// Rounded up, as NVIDIA does, so that none saturates.
        Nv = "nv",
    }
}

impl MxRule {
    /// `destination, scales, x`, in groups along each line.
    pub(super) fn row(self, line: Line) -> Row {
        let (name, roles): (&str, &[Role]) = match line {
            Line::Row => ("tquant_mx.", &[Written, Written, ROWS]),
            Line::Col => ("tquant_mx_cols.", &[Written, Written, COLS]),
        };
        vector(&["pto.tile.", name, self.name()], ANY, CostClass::Composite, roles)
    }
}
