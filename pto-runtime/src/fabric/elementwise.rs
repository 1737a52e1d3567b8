//! Element-wise arithmetic, comparisons and broadcasts, straight from one tile to another.

use std::cell::Cell;

use bytemuck::Pod;
use pto_ir::eval::holds;
use pto_ir::ir::{CompareOp, Constant, Line, Scalar, TileBinary, TileUnary};
use pto_ir::{Code, Diagnostic};
use pto_math::Accuracy;

use super::numbers::{Operand, Working, map, zip};
use super::rows::{Buffers, Piece, Rows, pieces, with_type_of_size};

/// The second operand of an instruction.
#[derive(Clone, Copy)]
pub(super) enum Second<'a> {
    Number(Constant),
    Tile(Rows<'a>),
    /// One element for each row or column.
    Each(Line, Rows<'a>),
}

impl<'a> Second<'a> {
    /// Whether the operand lets the instruction treat its tiles as one long row.
    fn is_contiguous(self) -> bool {
        match self {
            Self::Number(_) => true,
            Self::Tile(rows) => rows.is_contiguous(),
            Self::Each(..) => false,
        }
    }

    #[inline(always)]
    fn at<W: Working>(self, piece: Piece, buffer: &'a mut [W]) -> Operand<'a, W> {
        match self {
            Self::Number(number) => Operand::One(W::of(number)),
            Self::Tile(rows) => Operand::Many(rows.read(piece, buffer)),
            Self::Each(Line::Row, rows) => {
                Operand::One(rows.read(Piece { col: 0, len: 1, ..piece }, buffer)[0].get())
            }
            Self::Each(Line::Col, rows) => {
                Operand::Many(rows.read(Piece { row: 0, ..piece }, buffer))
            }
        }
    }
}

pub(super) fn unary<W: Working>(
    op: TileUnary,
    accuracy: Accuracy,
    to: Rows<'_>,
    x: Rows<'_>,
    [results, xs, _]: Buffers<'_, W>,
) {
    for piece in pieces(to.shape, to.is_contiguous() && x.is_contiguous()) {
        to.write(piece, results, |to| W::apply(op, accuracy, to, x.read(piece, xs)));
    }
}

pub(super) fn binary<W: Working>(
    op: TileBinary,
    to: Rows<'_>,
    x: Rows<'_>,
    y: Second<'_>,
    [results, xs, ys]: Buffers<'_, W>,
) -> Result<(), Diagnostic> {
    let pieces = || pieces(to.shape, to.is_contiguous() && x.is_contiguous() && y.is_contiguous());
    let mut find = |is_bad: &dyn Fn(W) -> bool| {
        pieces().find_map(|piece: Piece| match y.at(piece, ys) {
            Operand::One(y) => is_bad(y).then_some(y),
            Operand::Many(ys) => ys.iter().map(Cell::get).find(|&y| is_bad(y)),
        })
    };
    let divides: bool = matches!(op, TileBinary::Div | TileBinary::Fmod | TileBinary::Rem);
    if divides && W::IS_INTEGER && find(&|y| y == W::default()).is_some() {
        let error = Diagnostic::new(Code::DivideByZero, "attempt to divide a tile by zero");
        return Err(error.help("test the divisors first"));
    }
    if let TileBinary::Shl | TileBinary::Shr = op {
        let (bits, element) = (x.element.bits(), x.element);
        let counts = W::default()..W::of(Constant::integer(Scalar::U32, bits.into()));
        if let Some(count) = find(&|y| !counts.contains(&y)) {
            let error = Diagnostic::new(
                Code::InvalidOperand,
                format!("a tile of `{element}` cannot be shifted by {count}"),
            );
            return Err(error.help(format!("the chips define counts from 0 to {}", bits - 1)));
        }
    }
    let truncates: bool = op == TileBinary::Rem && x.element == Scalar::F16;
    for piece in pieces() {
        to.write(piece, results, |to| {
            W::combine(op, to, x.read(piece, xs), y.at(piece, ys));
            if truncates {
                map(to, to, truncated_to_f16);
            }
        });
    }
    Ok(())
}

/// The chips narrow a remainder towards zero. The nearest `f16` might be the divisor.
#[inline(always)]
fn truncated_to_f16<W: Working>(x: W) -> W {
    const DROPPED: u32 = f32::MANTISSA_DIGITS - pto_ir::lang::f16::MANTISSA_DIGITS;
    bytemuck::cast(bytemuck::cast::<W, u32>(x) >> DROPPED << DROPPED)
}

pub(super) fn compare<W: Working>(
    op: CompareOp,
    to: Rows<'_>,
    x: Rows<'_>,
    y: Second<'_>,
    [_, xs, ys]: Buffers<'_, W>,
) {
    for piece in pieces(to.shape, to.is_contiguous() && x.is_contiguous() && y.is_contiguous()) {
        let (to, x, y) = (to.cells::<u8>(piece), x.read(piece, xs), y.at(piece, ys));
        macro_rules! each {
            ($($op:ident)*) => {
                match op {
                    $(CompareOp::$op => zip(to, x, y, |x, y| holds(CompareOp::$op, x, y).into()),)*
                }
            };
        }
        each!(Eq Ne Lt Le Gt Ge);
    }
}

/// Fills `to` with a number, or with one for each of its lines.
pub(super) fn expand<W: Working>(to: Rows<'_>, x: Second<'_>, [results, _, xs]: Buffers<'_, W>) {
    for piece in pieces(to.shape, false) {
        to.write(piece, results, |to| zip(to, to, x.at(piece, xs), |_, x| x));
    }
}

/// The elements of `x` where the mask is set, and those of `y` elsewhere.
pub(super) fn select(to: Rows<'_>, [mask, x, y]: [Rows<'_>; 3]) {
    fn of_type<T: Pod>(all: [Rows<'_>; 4]) {
        let [to, mask, x, y] = all;
        for piece in pieces(to.shape, all.iter().all(|rows| rows.is_contiguous())) {
            let [to, x, y] = [to, x, y].map(|rows| rows.cells::<T>(piece));
            super::numbers::zip_three(to, mask.cells::<u8>(piece), x, y, |is_set, x, y| {
                if is_set != 0 { x } else { y }
            });
        }
    }
    with_type_of_size!(to.element, of_type([to, mask, x, y]));
}

/// The elements of `x` where the mask is set, and `y` elsewhere.
pub(super) fn select_or(to: Rows<'_>, mask: Rows<'_>, x: Rows<'_>, y: Constant) {
    fn of_type<T: Pod>([to, mask, x]: [Rows<'_>; 3], y: Constant) {
        let y: T = bits_of(y);
        for piece in pieces(to.shape, false) {
            let xs: &[Cell<T>] = x.cells(piece);
            super::numbers::zip_three(
                to.cells(piece),
                mask.cells::<u8>(piece),
                xs,
                xs,
                |is_set, x, _| if is_set != 0 { x } else { y },
            );
        }
    }
    with_type_of_size!(to.element, of_type([to, mask, x], y));
}

/// A constant, as a type of its size.
pub(super) fn bits_of<T: Pod>(value: Constant) -> T {
    bytemuck::pod_read_unaligned(&value.bits().to_le_bytes()[..size_of::<T>()])
}
