//! The entries of the column [`Accepts`], from the published description of the vendor's library.
//!
//! An entry is wider than the library where other C++ of the same cost makes up the difference. So
//! a signal may be a `u32`, although the library spells it `int32_t`.

use super::accepts::Case::{Always, In, Staged, WithNumber, WithTile};
use super::accepts::{Accepts, ByFamily, Case, Conversions, Elements, Rule, Scratch};
use crate::chip::Family;
use crate::types::Bank::{Acc, Bias, Mat, Ub};
use crate::types::Scalar::{
    Bf16, F4e1m2x2, F4e2m1x2, F8e4m3, F8e5m2, F8e8m0, F16, F32, Hif8, I4x2, I8, I16, I32, I64, U8,
    U16, U32, U64,
};
use crate::types::TypeSet;

pub(super) const FLOATS: TypeSet = TypeSet::of(&[F16, F32]);
pub(super) const BASE: TypeSet = FLOATS.with(&[I16, I32]);
pub(super) const SMALL: TypeSet = BASE.with(&[I8, U8, U16, U32, Bf16]);
pub(super) const WIDE: TypeSet = SMALL.with(&[I64, U64]);
/// The 950 multiplies no 8-bit integers, and divides neither those nor `bf16`.
pub(super) const FACTORS: TypeSet = WIDE.without(&[I8, U8]);
pub(super) const DIVIDENDS: TypeSet = FACTORS.without(&[Bf16]);
pub(super) const INTEGERS: TypeSet = SMALL.without(&[F16, Bf16, F32]);
pub(super) const EIGHT_BIT_FLOATS: TypeSet = TypeSet::of(&[F8e4m3, F8e5m2, Hif8]);
const NARROW_FLOATS: TypeSet = EIGHT_BIT_FLOATS.with(&[F8e8m0, F4e2m1x2, F4e1m2x2]);
/// What each family moves between UB and global memory.
const MOVED: ByFamily = [WIDE.with(&[I4x2]), WIDE.union(NARROW_FLOATS)];
const ADDENDS: TypeSet = BASE.with(&[I8, Bf16]);
const CUBE_FACTORS: TypeSet = TypeSet::of(&[I8, F16, Bf16, F32]);
const CUBE_SUMS: TypeSet = TypeSet::of(&[I32, F32]);
pub(super) const WORDS: TypeSet = TypeSet::of(&[I32, U32]);

pub(super) const ALL: &[Family] = Family::ALL;
pub(super) const A910: &[Family] = &[Family::Ascend910];
const A950: &[Family] = &[Family::Ascend950];

/// The library on a 910 takes the top 8 KiB of UB for itself.
pub(super) const TOP_OF_UB: Rule = Rule::Scratch(Scratch::Top(8 << 10));

pub(super) const fn takes(case: Case, operand: usize, types: ByFamily) -> Elements {
    Elements { case, operand, types }
}

/// `accepts!(operand: [the 910's types, the 950's], chips rule, ..)`
macro_rules! accepts {
    ($($operand:literal: $types:expr);* $(, $chips:ident $rule:expr)*) => {
        const {
            Accepts {
                elements: &const { [$($crate::ops::limits::takes($crate::ops::Case::Always, $operand, $types)),*] },
                rules: &[$(($crate::ops::Case::Always, $chips, $rule)),*],
            }
        }
    };
}

pub(super) use accepts;

/// An operation on which no chip puts a limit.
pub(super) const ANY: Accepts = Accepts { elements: &[], rules: &[] };

const INTO_MAT: TypeSet = TypeSet::sized(1, 4);

pub(super) const LOAD: Accepts = Accepts {
    elements: &[
        takes(In(Ub), 0, [MOVED[0], MOVED[1].union(TypeSet::sized(1, 8))]),
        takes(In(Mat), 0, [INTO_MAT, INTO_MAT.union(NARROW_FLOATS)]),
    ],
    rules: &[
        (Always, A910, Rule::NotEmpty),
        (Always, ALL, Rule::UnitStride),
        (In(Ub), ALL, Rule::RowMajor),
        (In(Ub), A910, Rule::MaxRows(4095)),
        (In(Mat), ALL, Rule::MaxRows(16384)),
        (In(Mat), ALL, Rule::PlainMatrix),
        (In(Mat), ALL, Rule::FractalsOfView),
        (In(Mat), A910, Rule::MaxLine(65535)),
    ],
};

pub(super) const STORE: Accepts = Accepts {
    elements: &[takes(In(Ub), 1, MOVED), takes(In(Acc), 1, [CUBE_SUMS; 2])],
    rules: &[
        (Always, A910, Rule::NotEmpty),
        (Always, ALL, Rule::UnitStride),
        (In(Ub), ALL, Rule::RowMajorUnlessLine),
        (In(Acc), ALL, Rule::RowMajor),
        (In(Acc), ALL, Rule::MaxRows(8192)),
        (In(Acc), ALL, Rule::MaxCols(4095)),
        (In(Acc), A910, Rule::PlainMatrix),
    ],
};

pub(super) const STORE_ADD: Accepts = Accepts {
    elements: &[takes(In(Ub), 1, [ADDENDS; 2]), takes(In(Acc), 1, [CUBE_SUMS; 2])],
    ..STORE
};

const OUT_OF_MAT: Elements = takes(In(Mat), 1, [CUBE_FACTORS, CUBE_FACTORS.union(NARROW_FLOATS)]);
const INTO_BIAS: Elements =
    takes(In(Bias), 1, [CUBE_SUMS.with(&[F16]), CUBE_SUMS.with(&[F16, Bf16])]);
const OUT_OF_ACC: Elements = takes(In(Acc), 1, [TypeSet::of(&[F32]), CUBE_SUMS]);
const ACC_INTO_MAT: Elements =
    takes(In(Acc), 0, [TypeSet::of(&[F16, Bf16]), CUBE_SUMS.with(&[F16, Bf16])]);
const PART_IN_UB: Elements =
    takes(In(Ub), 1, [SMALL, CUBE_FACTORS.with(&[I32]).union(NARROW_FLOATS)]);

pub(super) const MOVE: Accepts = Accepts {
    elements: &[OUT_OF_MAT, INTO_BIAS, OUT_OF_ACC, ACC_INTO_MAT],
    rules: &[(Always, A910, Rule::NotEmpty), (In(Mat), ALL, Rule::SquareFractals)],
};

pub(super) const EXTRACT: Accepts = Accepts {
    elements: &[PART_IN_UB, OUT_OF_MAT, OUT_OF_ACC, ACC_INTO_MAT],
    rules: &[
        (In(Ub), ALL, Rule::PartFits),
        (In(Ub), A910, Rule::PartAligned),
        (In(Ub), A910, TOP_OF_UB),
        (In(Mat), A910, Rule::PartOfFractals),
        (In(Mat), ALL, Rule::SquareFractals),
    ],
};

pub(super) const INSERT: Accepts = Accepts {
    elements: &[PART_IN_UB, OUT_OF_ACC, ACC_INTO_MAT],
    rules: &[
        (In(Ub), ALL, Rule::PartFits),
        (In(Ub), A910, Rule::PartAligned),
        (In(Mat), ALL, Rule::NoRoute),
    ],
};

pub(super) const TRANSPOSE: Accepts = Accepts {
    elements: PAD.elements,
    rules: &[
        (Always, A910, Rule::NotInPlace),
        (Always, A910, Rule::NotEmpty),
        (Always, A910, Rule::Scratch(Scratch::Transposition)),
    ],
};

pub(super) const PAD: Accepts =
    Accepts { elements: &[takes(Always, 1, [TypeSet::sized(1, 4); 2])], rules: &[] };

pub(super) const FILL: Accepts =
    Accepts { elements: EXPAND_COLS.elements, rules: &[(In(Mat), ALL, Rule::FillsWholeTile)] };

pub(super) const EXPAND_ROWS: Accepts = Accepts {
    elements: EXPAND_COLS.elements,
    rules: &[(Always, ALL, Rule::NotEmpty), (Always, ALL, Rule::ColumnsToFill)],
};

pub(super) const EXPAND_COLS: Accepts =
    Accepts { elements: &[takes(Always, 0, [SMALL, WIDE])], rules: &[] };

pub(super) const ROW_SUM: Accepts = Accepts {
    elements: &[takes(Always, 1, [BASE, BASE.with(&[I64, U64])])],
    rules: &[(Always, ALL, Rule::NotEmpty), (Always, A910, Rule::Scratch(Scratch::Reduction))],
};

pub(super) const ROW_EXTREME: Accepts =
    Accepts { elements: &[takes(Always, 1, [BASE, BASE.with(&[I8, U8, I64, U64])])], ..ROW_SUM };

pub(super) const COL_REDUCTION: Accepts =
    Accepts { elements: &[takes(Always, 1, [BASE, WIDE])], rules: &[] };

pub(super) const COMPARE: Accepts = Accepts {
    elements: &[
        takes(WithTile, 1, [FLOATS.with(&[I32]), WIDE]),
        takes(WithNumber, 1, [BASE.with(&[U16]), WIDE]),
    ],
    rules: &[
        (Always, ALL, Rule::WritesMask),
        (Always, A910, Rule::EqualityOfI32),
        (WithNumber, A910, Rule::NoShortIntegers),
    ],
};

pub(super) const SELECT: Accepts = Accepts {
    elements: &[takes(Always, 0, [TypeSet::sized(2, 4), TypeSet::sized(1, 8)])],
    rules: &[(Always, ALL, Rule::ReadsMask), (Always, A910, Rule::Scratch(Scratch::Bytes(16)))],
};

const NONE: TypeSet = TypeSet::of(&[]);

/// The pairs of `tcvt`.
pub(crate) const CONVERSIONS: &[Conversions] = &[
    (I8, [TypeSet::of(&[F16]), TypeSet::of(&[F16, I16, I32])]),
    (I16, [FLOATS, FLOATS.with(&[U8, I32, U32])]),
    (I32, [FLOATS.with(&[I16, I64]), TypeSet::of(&[F32, I16, I64, U8, U16])]),
    (I64, [CUBE_SUMS; 2]),
    (U8, [TypeSet::of(&[F16]), TypeSet::of(&[F16, U16])]),
    (U32, [TypeSet::of(&[]), TypeSet::of(&[U8, U16, I16])]),
    (
        F16,
        [TypeSet::of(&[F32, I8, U8, I16, I32, I4x2]), TypeSet::of(&[F32, I8, U8, I16, I32, Hif8])],
    ),
    (Bf16, [CUBE_SUMS, CUBE_SUMS.with(&[F16, F4e2m1x2, F4e1m2x2])]),
    (F32, [BASE.with(&[Bf16, I64]), BASE.with(&[Bf16, I64]).union(EIGHT_BIT_FLOATS)]),
    (F8e4m3, [NONE, TypeSet::of(&[F32])]),
    (F8e5m2, [NONE, TypeSet::of(&[F32])]),
    (Hif8, [NONE, TypeSet::of(&[F32])]),
    (F4e2m1x2, [NONE, TypeSet::of(&[Bf16])]),
    (F4e1m2x2, [NONE, TypeSet::of(&[Bf16])]),
    (I4x2, [TypeSet::of(&[F16]), NONE]),
];

pub(super) const CONVERT: Accepts = Accepts {
    elements: &[],
    rules: &[
        (Always, ALL, Rule::Converts(CONVERSIONS)),
        (Always, ALL, Rule::RoundsToOdd),
        (Always, A910, TOP_OF_UB),
    ],
};

const INDICES: Elements = takes(Always, 2, [WORDS; 2]);

pub(super) const GATHER_ROWS: Accepts =
    Accepts { elements: &[takes(Always, 0, [SMALL; 2]), INDICES], ..SCATTER_ROWS };

pub(super) const SCATTER_ROWS: Accepts = Accepts {
    elements: &[INDICES],
    rules: &[
        (Always, A910, Rule::IndexRow),
        (Always, A950, Rule::IndexLine),
        (Always, ALL, Rule::UnitStride),
        (Always, ALL, Rule::RowMajor),
    ],
};

const MULTIPLIED: ByFamily = [CUBE_FACTORS, CUBE_FACTORS.union(EIGHT_BIT_FLOATS)];

pub(super) const PRODUCT: Accepts = accepts!(1: MULTIPLIED, ALL Rule::ProductExtents(4095));
pub(super) const PRODUCT_WITH_ADDEND: Accepts =
    accepts!(2: MULTIPLIED, ALL Rule::ProductExtents(4095));
pub(super) const SCALED_PRODUCT: Accepts =
    accepts!(, ALL Rule::ProductExtents(4095), ALL Rule::ScaledDepth);

const BYTES: TypeSet = TypeSet::of(&[I8, U8]);

/// What a word of the fix pipe converts an accumulator to, on its way to global memory.
const QUANTISED: &[Conversions] = &[
    (F32, [BYTES, BYTES.with(&[F16, Bf16, F32, F8e4m3, Hif8])]),
    (I32, [BYTES.with(&[F16]), BYTES.with(&[F16, Bf16])]),
];
const QUANTISED_INTO_MAT: &[Conversions] = &[
    (F32, [TypeSet::of(&[I8]), QUANTISED[0].1[1]]),
    (I32, [BYTES.with(&[F16, I16]), QUANTISED[1].1[1]]),
];

pub(super) const FIXED_STORE: Accepts = Accepts {
    elements: &[],
    rules: &[
        (Always, ALL, Rule::Quantises(QUANTISED)),
        (Always, A910, Rule::NotEmpty),
        (Always, ALL, Rule::UnitStride),
        (Always, ALL, Rule::RowMajor),
        (Always, ALL, Rule::MaxRows(8192)),
        (Always, ALL, Rule::MaxCols(4095)),
        (Always, A910, Rule::PlainMatrix),
    ],
};

pub(super) const FIXED_MOVE: Accepts =
    accepts!(, ALL Rule::Quantises(QUANTISED_INTO_MAT), A910 Rule::NotEmpty);

/// Each chunk is loaded into a staging tile, and stored from there.
pub(super) const STAGED: Accepts = Accepts {
    elements: &[takes(Staged, 0, MOVED)],
    rules: &[
        (Staged, ALL, Rule::UnitStride),
        (Staged, ALL, Rule::SameOrder),
        (Staged, A910, Rule::MaxRows(4095)),
    ],
};

pub(super) const STAGED_ADD: Accepts =
    Accepts { elements: &[takes(Staged, 0, [ADDENDS; 2])], ..STAGED };

pub(super) const STAGED_REDUCTION: Accepts =
    Accepts { elements: &[takes(Staged, 0, [BASE, WIDE])], ..STAGED };

pub(super) const SESSION: Accepts =
    Accepts { elements: &[], rules: &[(Always, ALL, Rule::SessionScratch)] };

pub(super) const BACKGROUND: Accepts =
    Accepts { elements: &[], rules: &[(Always, ALL, Rule::TransferSize)] };

pub(super) const SIGNAL: Accepts =
    Accepts { elements: &[takes(Always, 0, [WORDS; 2])], rules: &[] };

/// A call that copies between buffers, of which one may be in UB.
pub(super) const COPY: Accepts =
    Accepts { elements: &[], rules: &[(Always, ALL, Rule::UbAligned)] };
