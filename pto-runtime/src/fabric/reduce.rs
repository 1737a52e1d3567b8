//! Reductions along the rows or the columns of a tile. An empty line gives 0.
//!
//! A line is combined from its first element to its last. A row is taken in another order only where
//! that cannot change the result, or where `--math fast` allows it.

use std::cell::Cell;

use pto_ir::ir::{ReduceOp, TileBinary};
use pto_math::{Accuracy, vectorised};

use super::numbers::{Operand, Working};
use super::rows::{Buffers, PIECE, Piece, Rows, pieces};

/// The partial results of a row. Their number fixes the bits of a fast sum, so it is the same on every host.
const PARTIALS: usize = 32;
/// So many rows are summed side by side, since each addition must wait for the one before.
const BAND: usize = 8;

pub(super) fn columns<W: Working>(
    op: ReduceOp,
    to: Rows<'_>,
    x: Rows<'_>,
    [results, xs, _]: Buffers<'_, W>,
) {
    for piece in pieces(to.shape, false) {
        let results = &mut results[..piece.len];
        if x.shape[0] == 0 {
            results.fill(W::default())
        } else {
            x.load(piece, results)
        }
        let cells = Cell::from_mut(&mut *results).as_slice_of_cells();
        for row in 1..x.shape[0] {
            W::combine(op.into(), cells, cells, Operand::Many(x.read(Piece { row, ..piece }, xs)));
        }
        to.store(piece, results);
    }
}

pub(super) fn rows<W: Working>(
    op: ReduceOp,
    accuracy: Accuracy,
    to: Rows<'_>,
    x: Rows<'_>,
    [buffer, ..]: Buffers<'_, W>,
) {
    let store = |row: usize, result: W| to.store(Piece { row, col: 0, len: 1 }, &[result]);
    let [rows, cols] = x.shape;
    if cols == 0 {
        return (0..rows).for_each(|row| store(row, W::default()));
    }
    let sum = |x: W, y: W| W::scalar(TileBinary::Add, x, y);
    match op {
        ReduceOp::Sum if W::IS_INTEGER || accuracy == Accuracy::Fast => {
            (0..rows).for_each(|row| store(row, in_a_tree(x, row, W::default(), buffer, sum)))
        }
        ReduceOp::Sum => {
            for first in (0..rows).step_by(BAND) {
                let results = in_order::<W, BAND>(x, first, buffer, sum);
                (first..rows).zip(results).for_each(|(row, result)| store(row, result));
            }
        }
        ReduceOp::Max => {
            (0..rows).for_each(|row| store(row, extreme(op, x, row, buffer, |x, y| y > x)))
        }
        ReduceOp::Min => {
            (0..rows).for_each(|row| store(row, extreme(op, x, row, buffer, |x, y| y < x)))
        }
    }
}

/// The greatest or the least of a row. `beats` says whether its second argument replaces its first.
fn extreme<W: Working>(
    op: ReduceOp,
    x: Rows<'_>,
    row: usize,
    buffer: &mut [W],
    beats: impl Fn(W, W) -> bool,
) -> W {
    let first = x.read(Piece { row, col: 0, len: 1 }, buffer)[0].get();
    let found = in_a_tree(x, row, first, buffer, |x, y| if beats(x, y) { y } else { x });
    // The order decides which zero wins, and nothing beats a NaN that comes first.
    match W::IS_INTEGER || found > W::default() || found < W::default() {
        true => found,
        false => in_order::<W, 1>(x, row, buffer, |x, y| W::scalar(op.into(), x, y))[0],
    }
}

/// `N` rows from `first` on. The last row stands in for those that the tile lacks.
fn in_order<W: Working, const N: usize>(
    x: Rows<'_>,
    first: usize,
    buffer: &mut [W],
    combine: impl Fn(W, W) -> W,
) -> [W; N] {
    let ([rows, cols], mut results) = (x.shape, [W::default(); N]);
    for col in (0..cols).step_by(PIECE / N) {
        let (len, mut buffers) = ((PIECE / N).min(cols - col), buffer.chunks_mut(PIECE / N));
        let lines: [&[Cell<W>]; N] = std::array::from_fn(|n| {
            let piece = Piece { row: (first + n).min(rows - 1), col, len };
            &x.read(piece, buffers.next().expect("it holds a piece"))[..len]
        });
        if col == 0 {
            results = lines.map(|line| line[0].get());
        }
        for position in usize::from(col == 0)..len {
            for (result, line) in results.iter_mut().zip(lines) {
                *result = combine(*result, line[position].get());
            }
        }
    }
    results
}

/// Each partial result begins as `start`, and element `n` goes to number `n % PARTIALS`. Then the upper
/// half joins the lower, until one is left.
fn in_a_tree<W: Working>(
    x: Rows<'_>,
    row: usize,
    start: W,
    buffer: &mut [W],
    combine: impl Fn(W, W) -> W,
) -> W {
    let mut partials = [start; PARTIALS];
    for piece in pieces([1, x.shape[1]], false) {
        let (chunks, rest) = x.read(Piece { row, ..piece }, buffer).as_chunks::<PARTIALS>();
        partials = vectorised(
            #[inline(always)]
            || {
                let mut partials = partials;
                for chunk in chunks {
                    for n in 0..PARTIALS {
                        partials[n] = combine(partials[n], chunk[n].get());
                    }
                }
                partials
            },
        );
        partials
            .iter_mut()
            .zip(rest)
            .for_each(|(partial, x)| *partial = combine(*partial, x.get()));
    }
    let sixteen: [W; 16] = halved(partials, &combine);
    let eight: [W; 8] = halved(sixteen, &combine);
    let four: [W; 4] = halved(eight, &combine);
    let [x, y]: [W; 2] = halved(four, &combine);
    combine(x, y)
}

#[inline(always)]
fn halved<W: Copy, const WHOLE: usize, const HALF: usize>(
    all: [W; WHOLE],
    combine: &impl Fn(W, W) -> W,
) -> [W; HALF] {
    std::array::from_fn(|n| combine(all[n], all[n + HALF]))
}
