//! Tile instructions. Each checks its operands' shapes, sets its destination's valid region, and
//! becomes one step or several.

use pto_ir::Code;
use pto_ir::ir::{
    CompareOp, Constant, Line, ReduceOp, RoundMode, Spread, TileBinary, TileOp, Type,
};

use super::alias;
use super::operands::{Operands, Outcome, Tile, View, Words, fault};
use crate::action::{Chunks, Computation};
use crate::device::tiles::Handle;
use crate::fabric;
use crate::memory::Tensor;

/// Faults unless an operand has the shape that another demands.
pub(super) fn expect_shape(
    name: &str,
    found: [usize; 2],
    because: &str,
    expected: [usize; 2],
) -> Outcome {
    if found == expected {
        return Ok(());
    }
    let help = shape_advice(found, expected);
    let [found, expected] = [found, expected].map(|[rows, cols]| format!("{rows} x {cols}"));
    let message = format!("{name} is {found}, but {because} makes that {expected}");
    fault(Code::ShapeMismatch, message, &help)
}

/// Names the call that does what two unequal shapes suggest was meant.
fn shape_advice(found: [usize; 2], expected @ [rows, cols]: [usize; 2]) -> String {
    const RULE: &str =
        "a tile's shape is its valid region: that of whatever was last written to it";
    if found == [1, rows * cols] {
        format!(
            "a buffer counts as one row; give it the tile's shape with `.matrix({rows}, {cols})`"
        )
    } else if found == [cols, rows] {
        format!("{RULE}; `ttrans` transposes a tile, and `.transposed()` a view")
    } else if found[0] <= expected[0] && found[1] <= expected[1]
        || found[0] >= rows && found[1] >= cols
    {
        format!(
            "{RULE}; `tfillpad` pads a short tile to its full size, and `set_valid` or `window_clipped` cuts the longer side"
        )
    } else {
        RULE.into()
    }
}

/// The shape that has one element for each line of another.
pub(super) fn one_each(line: Line, [rows, cols]: [usize; 2]) -> [usize; 2] {
    if line == Line::Row { [rows, 1] } else { [1, cols] }
}

/// An instruction that computes one tile from another of the same shape.
pub(super) fn of_one(operands: &mut Operands<'_>, computation: Computation) -> Outcome {
    let (to, x) = (operands.tile()?, operands.tile()?);
    operands.step_into(computation, to, &[x.valid()])
}

/// A pair counts as one column.
pub(super) fn convert(operands: &mut Operands<'_>, mode: RoundMode) -> Outcome {
    let [to, x] = operands.tiles()?;
    let (shape, source) = (packed_shape(&x, to.whole.element.numbers())?, x.valid());
    operands.step(Computation::Convert(mode), &to.resize(shape)?, &[source])
}

/// The shape that the numbers of `x` have when each element holds so many.
pub(super) fn packed_shape(x: &Tile<'_>, numbers: usize) -> Outcome<[usize; 2]> {
    let [rows, cols] = x.shape();
    if !cols.is_multiple_of(numbers) {
        let message = format!("{} has {cols} valid columns, which do not make pairs", x.name);
        return fault(
            Code::ShapeMismatch,
            message,
            "the chips lose an odd last column, so pad it with `tfillpad`",
        );
    }
    Ok([rows, cols * x.whole.element.numbers() / numbers])
}

pub(super) fn binary(operands: &mut Operands<'_>, op: TileBinary, spread: Spread) -> Outcome {
    let line = if let Spread::Each(line) = spread { Some(line) } else { None };
    of_two(operands, line, |number| Computation::Binary(op, spread, number))
}

pub(super) fn compare(operands: &mut Operands<'_>, op: CompareOp) -> Outcome {
    of_two(operands, None, |number| Computation::Compare(op, number))
}

/// The second operand is a number, a tile like the first, or with a `line` has one element for each.
pub(super) fn of_two(
    operands: &mut Operands<'_>,
    line: Option<Line>,
    computation: impl FnOnce(Option<Constant>) -> Computation,
) -> Outcome {
    let (to, x) = (operands.tile()?, operands.tile()?);
    if let Some(number) = operands.number() {
        return operands.step_into(computation(Some(number)), to, &[x.valid()]);
    }
    let y = operands.tile()?;
    let expected = line.map_or(x.shape(), |line| one_each(line, x.shape()));
    expect_shape(y.name, y.shape(), x.name, expected)?;
    operands.step_into(computation(None), to, &[x.valid(), y.valid()])
}

pub(super) fn reduce(operands: &mut Operands<'_>, line: Line, op: ReduceOp) -> Outcome {
    let computation = Computation::Reduce(line, op, operands.accuracy());
    of_each_line(operands, line, computation, (op != ReduceOp::Sum).then(|| op.name()))
}

/// One result for each line. `undefined` names that result if an empty line has none.
pub(super) fn of_each_line(
    operands: &mut Operands<'_>,
    line: Line,
    computation: Computation,
    undefined: Option<&str>,
) -> Outcome {
    let (to, x) = (operands.tile()?, operands.tile()?);
    let (source, shape) = (x.valid(), one_each(line, x.shape()));
    if let Some(result) = undefined.filter(|_| source.layout.len() == 0 && !shape.contains(&0)) {
        let message = format!("{} is empty, so it has no {result}", x.name);
        return fault(Code::ShapeMismatch, message, "skip empty tiles");
    }
    operands.step(computation, &to.resize(shape)?, &[source])
}

pub(super) fn expand(operands: &mut Operands<'_>, line: Line) -> Outcome {
    let (to, x) = (operands.tile()?, operands.tile()?);
    let (source, [rows, cols]) = (x.valid(), x.shape());
    let shape = if line == Line::Row { [rows, to.shape()[1]] } else { [to.shape()[0], cols] };
    expect_shape(x.name, x.shape(), to.name, one_each(line, shape))?;
    operands.step(Computation::Expand(line), &to.resize(shape)?, &[source])
}

pub(super) fn instruction(operands: &mut Operands<'_>, op: TileOp) -> Outcome<Words> {
    let words = |words: &[usize]| Ok(words.iter().map(|&word| word as u64).collect());
    match op {
        TileOp::ValidRows => return words(&operands.tile()?.shape()[..1]),
        TileOp::ValidCols => return words(&operands.tile()?.shape()[1..]),
        TileOp::Buffer => {
            let tile @ Tile { whole, .. } = operands.tile()?;
            tile.refuse_popped(operands.call, "its buffer")
                .and(alias::refuse_gaps(&tile, whole.layout.reach()))?;
            return words(&[whole.bounds().address(), whole.layout.len()]);
        }
        TileOp::SetValid if operands.what.declares => return declare(operands),
        TileOp::SetValid => drop(operands.tile()?.resize(operands.pair())?),
        TileOp::Load => {
            let (tile, source) = (operands.tile()?, operands.view());
            operands.step_into(Computation::Copy, tile, &[operands.tensor(&source)])?;
        }
        TileOp::Store | TileOp::StoreAdd | TileOp::Move | TileOp::Extract | TileOp::Insert => {
            copy(operands, op)?
        }
        TileOp::Reshape | TileOp::Subview => return alias::make(operands),
        TileOp::Prefetch => prefetch(operands)?,
        TileOp::Transpose => {
            let (to, source) = (operands.tile()?, operands.tile()?.valid());
            operands.step_into(Computation::Rearrange, to, &[source.transposed()])?;
        }
        TileOp::Fill => {
            let (region, value) = (operands.tile()?.valid(), operands.scalar());
            operands.step(Computation::Fill(value), &region, &[])?;
        }
        TileOp::Pad => pad(operands)?,
        TileOp::Select => {
            let (to, mask, x, y) =
                (operands.tile()?, operands.tile()?, operands.tile()?, operands.tile()?);
            expect_shape(mask.name, mask.shape(), x.name, x.shape())?;
            expect_shape(y.name, y.shape(), x.name, x.shape())?;
            operands.step_into(
                Computation::Select(None),
                to,
                &[mask.valid(), x.valid(), y.valid()],
            )?;
        }
        TileOp::GatherRows => {
            let (tile, source, indices) = (operands.tile()?, operands.view(), operands.tile()?);
            let rows = indexed_rows(operands, &source, &indices)?;
            let target = tile.resize([rows.len(), source.layout.flat()[1]])?;
            for (n, row) in rows.into_iter().enumerate() {
                operands.step(Computation::Copy, &target.row(n), &[row])?;
            }
        }
        TileOp::ScatterRows => {
            let (target, tile, indices) = (operands.view(), operands.tile()?, operands.tile()?);
            let rows = indexed_rows(operands, &target, &indices)?;
            let expected = [rows.len(), target.layout.flat()[1]];
            expect_shape(tile.name, tile.shape(), "the indices and the view", expected)?;
            for (n, row) in rows.iter().enumerate() {
                operands.step(Computation::Copy, row, &[tile.valid().row(n)])?;
            }
        }
    }
    Ok(Words::new())
}

/// Gives the handle of a tile that a kernel has just come to.
fn declare(operands: &mut Operands<'_>) -> Outcome<Words> {
    let (Some(Type::Tile(ty)), place) = (operands.peek(), Handle(operands.word())) else {
        unreachable!("it declares a tile")
    };
    let (core, number) = (operands.call.core, place.number());
    core.tiles.release(number);
    operands.executor.declare(core.memory.tile(
        ty.bank,
        place.offset(),
        ty.capacity() as usize * ty.element.size() as usize,
    ));
    Ok(Words::from_slice(&[core.tiles.make(number, number, place.offset(), [ty.rows, ty.cols]).0]))
}

/// One of [`TileOp::FIXABLE`], with or without the options of the fix pipe.
pub(super) fn copy(operands: &mut Operands<'_>, op: TileOp) -> Outcome {
    let [to, from]: [Tensor; 2] = match op {
        TileOp::Store | TileOp::StoreAdd => {
            let (target, tile) = (operands.view(), operands.tile()?);
            expect_shape(target.name, target.layout.flat(), tile.name, tile.shape())?;
            [operands.tensor(&target), tile.valid()]
        }
        TileOp::Move => {
            let [target, source] = operands.tiles()?;
            [target.resize(source.shape())?, source.valid()]
        }
        _ => parts(operands, op == TileOp::Extract)?,
    };
    copy_with_options(operands, &to, from, op == TileOp::StoreAdd)
}

/// The operands that are left, if any, are the options of the fix pipe.
#[inline]
pub(super) fn copy_with_options(
    operands: &mut Operands<'_>,
    to: &Tensor,
    from: Tensor,
    adds: bool,
) -> Outcome {
    if operands.peek().is_none() {
        return operands.step(if adds { Computation::Add } else { Computation::Copy }, to, &[from]);
    }
    let (mut sources, cols) = (vec![from], from.layout.flat()[1]);
    for words in operands.next_tiles()? {
        sources.push(leading(&words, "the sums", [1, cols])?);
    }
    let word: Option<u64> =
        (operands.peek() == Some(pto_ir::ir::Scalar::U64.into())).then(|| operands.word());
    let applies_relu: bool = operands.scalar().bits() != 0;
    operands.step(Computation::FixPipe { word, applies_relu, adds }, to, &sources)
}

/// The top left of a tile's valid region, which `because` demands.
pub(super) fn leading(tile: &Tile<'_>, because: &str, shape: [usize; 2]) -> Outcome<Tensor> {
    match tile.valid().window([0; 2], shape) {
        Some(part) => Ok(part),
        None => expect_shape(tile.name, tile.shape(), because, shape).map(|()| tile.valid()),
    }
}

/// The view comes piece by piece, and the last piece is of no use.
fn prefetch(operands: &mut Operands<'_>) -> Outcome {
    let (tile, view) = (operands.tile()?, operands.view());
    let source: Tensor = operands.tensor(&view);
    let chunks: Chunks = Chunks::new(&source, &tile.whole);
    (0..chunks.count)
        .try_for_each(|n| operands.step_into(Computation::Copy, tile, &[chunks.nth(&source, n)]))?;
    operands.executor.declare(tile.whole.bounds());
    tile.resize(tile.capacity()).map(drop)
}

/// What an extraction or an insertion writes, and what it reads.
fn parts(operands: &mut Operands<'_>, extracts: bool) -> Outcome<[Tensor; 2]> {
    let (target, source, corner) = (operands.tile()?, operands.tile()?, operands.pair());
    let clipped = |side: usize| {
        target.capacity()[side].min(source.shape()[side].saturating_sub(corner[side]))
    };
    let (outer, size) =
        if extracts { (source, [0, 1].map(clipped)) } else { (target, source.shape()) };
    let Some(part) = outer.valid().window(corner, size) else {
        let ([rows, cols], [row, col]) = (size, corner.map(|position| position as isize));
        let (name, valid) = (outer.name, outer.valid().layout);
        let message = format!(
            "{rows} x {cols} elements at ({row}, {col}) are out of bounds of {name}, whose valid region is {valid}"
        );
        let help = "check the position against `valid_rows()` and `valid_cols()`";
        return fault(Code::OutOfBounds, message, help);
    };
    Ok(if extracts { [target.resize(size)?, part] } else { [part, source.valid()] })
}

pub(super) fn pad(operands: &mut Operands<'_>) -> Outcome {
    let (target, source) = (operands.tile()?, operands.tile()?.valid());
    // A subview may have less room than its type says.
    let copy: Tensor = target.resize(source.layout.flat())?;
    let (fill, whole) = (Computation::Fill(operands.scalar()), target.resize(target.capacity())?);
    let ([rows, cols], [all_rows, all_cols]) = (source.layout.flat(), target.capacity());
    let part = |corner, size| whole.window(corner, size).expect("the source fits");
    operands.step(Computation::Copy, &copy, &[source])?;
    operands.step(fill, &part([0, cols], [rows, all_cols - cols]), &[])?;
    operands.step(fill, &part([rows, 0], [all_rows - rows, all_cols]), &[])
}

fn indexed_rows(
    operands: &Operands<'_>,
    view: &View<'_>,
    indices: &Tile<'_>,
) -> Outcome<Vec<Tensor>> {
    let (tensor, rows, name) = (operands.tensor(view), view.layout.flat()[0], view.name);
    let row = |index: i64| match usize::try_from(index) {
        Ok(row) if row < rows => Ok(tensor.row(row)),
        _ => {
            let message = format!("row {index} is out of bounds of {name}, which has {rows}");
            fault(Code::OutOfBounds, message, "check the indices")
        }
    };
    operands.depend_on(&indices.valid())?;
    fabric::read(&indices.valid()).into_iter().map(row).collect()
}
