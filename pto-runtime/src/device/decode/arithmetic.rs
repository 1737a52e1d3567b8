//! Products, quantisation, and the arithmetic that takes more than two operands of one shape.

use pto_ir::Code;
use pto_ir::chip::MX_GROUP;
use pto_ir::ir::{
    Constant, FusedOp, GenerateOp, Line, LineOp, MxRule, PartialOp, Product, QuantOp, Spread,
    Start, TileBinary,
};
use smallvec::SmallVec;

use super::operands::{Operands, Outcome, Tile, fault, keep_apart};
use super::tile::{self, expect_shape, leading, one_each, packed_shape};
use crate::action::Computation;
use crate::memory::Tensor;

type Sources = SmallVec<[Tensor; 5]>;

/// The valid regions, of which all but the first must have `shape`.
fn after_first(tiles: &[Tile<'_>], shape: [usize; 2]) -> Outcome<Sources> {
    tiles[1..]
        .iter()
        .try_for_each(|tile| expect_shape(tile.name, tile.shape(), tiles[0].name, shape))?;
    Ok(tiles.iter().map(Tile::valid).collect())
}

pub(super) fn product(operands: &mut Operands<'_>, form: Product) -> Outcome {
    let (target, tiles) = (operands.tile()?, operands.next_tiles()?);
    let (start, [a, b]) = form.split(&tiles).expect("the verifier counted the operands");
    let ([all_rows, k], n) = (a[0].shape(), b[0].shape()[1]);
    expect_shape(b[0].name, b[0].shape(), a[0].name, [k, n])?;
    let (m, groups) = (
        if form.is_gemv { all_rows.min(1) } else { all_rows },
        (k * a[0].whole.element.numbers()).div_ceil(MX_GROUP),
    );
    let mut from: Sources = Sources::new();
    if let Some(addend) = start.filter(|_| form.start == Start::Addend) {
        expect_shape(addend.name, addend.shape(), "the product", [m, n])?;
        from.push(addend.valid());
    }
    let wanted = a.iter().zip([[m, k], [m, groups]]).chain(b.iter().zip([[k, n], [groups, n]]));
    for (tile, shape) in
        wanted.chain(start.filter(|_| form.start == Start::Bias).map(|bias| (bias, [1, n])))
    {
        from.push(leading(tile, "the product", shape)?);
    }
    operands.step(Computation::Multiply(form), &target.resize([m, n])?, &from)
}

pub(super) fn fused(operands: &mut Operands<'_>, op: FusedOp) -> Outcome {
    let (to, mut tiles) = (operands.tile()?, operands.next_tiles()?);
    let number: Option<Constant> = operands.number();
    tiles.extend(operands.next_tiles()?);
    operands.step_into(Computation::Fused(op, number), to, &after_first(&tiles, tiles[0].shape())?)
}

pub(super) fn along(operands: &mut Operands<'_>, line: Line, op: LineOp) -> Outcome {
    let computation = Computation::Along(line, op, operands.accuracy());
    match op {
        LineOp::ExpDif => tile::of_two(operands, Some(line), |_| computation),
        _ => tile::of_each_line(operands, line, computation, Some(op.name())),
    }
}

/// The part where both sources are valid is combined, and the two strips around it are copied.
pub(super) fn partial(operands: &mut Operands<'_>, op: PartialOp) -> Outcome {
    let tiles = operands.next_tiles()?;
    let (x, y) = (tiles[1], tiles[2]);
    let contains = |outer: Tile<'_>, inner: Tile<'_>| {
        inner.valid().layout.len() == 0 || outer.valid().window([0; 2], inner.shape()).is_some()
    };
    let larger: usize = if contains(x, y) { 1 } else { 2 };
    if !contains(tiles[larger], tiles[3 - larger]) {
        let message = format!(
            "{} is {} and {} is {}, so neither contains the other",
            x.name,
            x.valid().layout,
            y.name,
            y.valid().layout
        );
        return fault(Code::ShapeMismatch, message, "one source must have the shape of the result");
    }
    tiles.iter().skip(4).zip([x, y]).try_for_each(|(indices, values)| {
        expect_shape(indices.name, indices.shape(), values.name, values.shape())
    })?;
    let (regions, outer @ [rows, cols]) =
        (Vec::from_iter(tiles.iter().map(Tile::valid)), tiles[larger].shape());
    let inner: [usize; 2] = [0, 1].map(|side| tiles[3 - larger].shape()[side].min(outer[side]));
    let part = |whole: &Tensor, corner: [usize; 2], size: [usize; 2]| {
        whole.window(corner, size).expect("it is inside")
    };
    let combination: TileBinary = match op {
        PartialOp::Add => TileBinary::Add,
        PartialOp::Mul => TileBinary::Mul,
        PartialOp::Max | PartialOp::ArgMax => TileBinary::Max,
        PartialOp::Min | PartialOp::ArgMin => TileBinary::Min,
    };
    if let Some(indices) = tiles.get(3) {
        keep_apart(&indices.whole, tiles[..3].iter().map(|values| &values.whole))?;
    }
    // The indices come first, since the values may be overwritten.
    let results: [(usize, Computation, &[usize]); 2] = [
        (3, Computation::Winner { is_greater: op == PartialOp::ArgMax }, &[1, 2, 4, 5]),
        (0, Computation::Binary(combination, Spread::Tile, None), &[1, 2]),
    ];
    for (position, computation, sources) in
        results.into_iter().filter(|result| result.0 < tiles.len())
    {
        let to: Tensor = tiles[position].resize(outer)?;
        operands.step(
            computation,
            &part(&to, [0; 2], inner),
            &Sources::from_iter(sources.iter().map(|&n| part(&regions[n], [0; 2], inner))),
        )?;
        for (corner, size) in
            [([0, inner[1]], [inner[0], cols - inner[1]]), ([inner[0], 0], [rows - inner[0], cols])]
        {
            if !size.contains(&0) {
                operands.step(
                    Computation::Copy,
                    &part(&to, corner, size),
                    &[part(&regions[position + larger], corner, size)],
                )?;
            }
        }
    }
    Ok(())
}

pub(super) fn generate(operands: &mut Operands<'_>, op: GenerateOp) -> Outcome {
    let to: Tile<'_> = operands.tile()?;
    let computation: Computation = match op {
        GenerateOp::Ascending | GenerateOp::Descending => {
            Computation::Generate(op, operands.scalar().bits() as i64)
        }
        GenerateOp::Lower | GenerateOp::Upper => {
            Computation::Generate(op, operands.scalar().as_integer().min(i64::MAX.into()) as i64)
        }
        GenerateOp::Random | GenerateOp::Random7 => {
            let (rounds, mut next) =
                (if op == GenerateOp::Random { 10 } else { 7 }, |()| operands.word() as u32);
            Computation::Random { rounds, key: [(); 2].map(&mut next), counter: [(); 4].map(next) }
        }
        GenerateOp::PairSum => {
            let x: Tensor = operands.tile()?.valid();
            return operands.step_into(Computation::Generate(op, 0), to, &[x]);
        }
        GenerateOp::Histogram => return histogram(operands, to),
    };
    operands.step(computation, &to.valid(), &[])
}

fn histogram(operands: &mut Operands<'_>, to: Tile<'_>) -> Outcome {
    let ([x, higher], byte) = (operands.tiles()?, operands.word() as u32);
    let (rows, element) = (x.shape()[0], x.whole.element);
    let Some(filters) = (element.size() - 1).checked_sub(byte) else {
        return fault(
            Code::InvalidOperand,
            format!("a `{element}` has no byte {byte}"),
            "the lowest byte is number 0",
        );
    };
    let mut from: Vec<Tensor> = vec![x.valid()];
    if filters > 0 {
        from.push(leading(
            &higher,
            x.name,
            [if element.size() == 2 { rows } else { filters as usize }, 1],
        )?);
    }
    operands.step(
        Computation::Generate(GenerateOp::Histogram, byte.into()),
        &to.resize([rows, 256])?,
        &from,
    )
}

pub(super) fn quantise(operands: &mut Operands<'_>, op: QuantOp) -> Outcome {
    let (to, tiles) = (operands.tile()?, operands.next_tiles()?);
    operands.step_into(
        Computation::Quant(op),
        to,
        &after_first(&tiles, one_each(Line::Row, tiles[0].shape()))?,
    )?;
    // A 910 multiplies in place.
    if op == QuantOp::Integer
        && operands.call.core.machine.settings.target.chip().family
            == pto_ir::chip::Family::Ascend910
    {
        operands.executor.declare(tiles[0].whole.bounds());
    }
    Ok(())
}

pub(super) fn quantise_mx(operands: &mut Operands<'_>, line: Line, rule: MxRule) -> Outcome {
    let [to, scales, x] = operands.tiles()?;
    let (mut shape, source, element) = (x.shape(), x.valid(), to.whole.element);
    let (extent, unit) =
        if line == Line::Row { (&mut shape[1], "columns") } else { (&mut shape[0], "rows") };
    if !extent.is_multiple_of(MX_GROUP) {
        let message =
            format!("{} has {extent} valid {unit}, which do not make groups of {MX_GROUP}", x.name);
        return fault(Code::ShapeMismatch, message, "pad it with zeros, by `tfillpad`");
    }
    *extent /= MX_GROUP;
    let scales: Tensor = scales.resize(shape)?;
    operands.step(Computation::MxScales(line, rule, element), &scales, &[source])?;
    operands.step(
        Computation::MxElements(line),
        &to.resize(packed_shape(&x, element.numbers())?)?,
        &[source, scales],
    )
}
