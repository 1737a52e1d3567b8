//! Element-wise arithmetic, reductions and broadcasts, on a tile's elements row after row.

use std::iter::repeat_n;

use pto_ir::eval::holds;
use pto_ir::ir::{CompareOp, Line, ReduceOp, Scalar, Spread, TileBinary};
use pto_ir::{Code, Diagnostic};

use super::numbers::Working;

/// Repeats one value for each line over a whole shape.
pub(super) fn expand<W: Working>(line: Line, values: &[W], [rows, cols]: [usize; 2]) -> Vec<W> {
    match line {
        Line::Row => values.iter().flat_map(|&value| repeat_n(value, cols)).collect(),
        Line::Col => values.repeat(rows),
    }
}

pub(super) fn binary<W: Working>(
    op: TileBinary,
    spread: Spread,
    mut xs: Vec<W>,
    ys: Vec<W>,
    shape: [usize; 2],
) -> Result<Vec<W>, Diagnostic> {
    let ys = if let Spread::Each(line) = spread { expand(line, &ys, shape) } else { ys };
    if op == TileBinary::Div && W::IS_INTEGER && ys.contains(&W::default()) {
        let error = Diagnostic::new(Code::DivideByZero, "attempt to divide a tile by zero");
        return Err(error.help("test the divisors first"));
    }
    W::combine(op, &mut xs, ys.into_iter());
    Ok(xs)
}

pub(super) fn compare<W: Working>(op: CompareOp, xs: &[W], ys: &[W]) -> Vec<u8> {
    xs.iter().zip(ys).map(|(x, y)| holds(op, x, y).into()).collect()
}

/// Combines each line from its first element to its last. An empty line gives 0.
pub(super) fn reduce<W: Working>(
    line: Line,
    op: ReduceOp,
    values: &[W],
    shape: [usize; 2],
) -> Vec<W> {
    let [rows, cols] = shape;
    let (lines, length, line_step, step) =
        if line == Line::Row { (rows, cols, cols, 1) } else { (cols, rows, 1, cols) };
    let nth =
        |n: usize| values.iter().skip(n * step).step_by(line_step.max(1)).take(lines).copied();
    let mut results = Vec::from_iter(nth(0));
    results.resize(lines, W::default());
    (1..length).for_each(|n| W::combine(op.into(), &mut results, nth(n)));
    results
}

/// The bytes of `x` where the mask is set, and those of `y` elsewhere.
pub(super) fn select(mask: &[u8], mut x: Vec<u8>, y: &[u8], element: Scalar) -> Vec<u8> {
    let size = element.size() as usize;
    let pairs = x.chunks_mut(size).zip(y.chunks(size)).zip(mask);
    pairs.filter(|&(_, &is_set)| is_set == 0).for_each(|((x, y), _)| x.copy_from_slice(y));
    x
}
