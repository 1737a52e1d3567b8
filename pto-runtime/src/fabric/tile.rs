//! Applies the steps of tile instructions.
//!
//! A step's destination may be one of its sources. Two such tiles have one type and so one shape, and
//! each element is read before it is written.

use std::cell::RefCell;
use std::sync::atomic::{Ordering, fence};

use bytemuck::Pod;
use pto_ir::Diagnostic;
use pto_ir::ir::{
    Collective, Constant, Line, LineOp, ReduceOp, RoundMode, Spread, TileBinary, TileUnary,
};

use super::elementwise::{self, Second};
use super::fused::{along, winners};
use super::generation::generate;
use super::indexing::{copy_spaced, permute};
use super::numbers::{Operand, Working, in_working_type};
use super::rows::{PIECE, Piece, Rows, pieces, with_buffers, with_type_of_size};
use super::{
    access, convert, fix_pipe, fused, generation, indexing, product, quantisation, reduce, sorting,
    transpose,
};
use crate::action::{Computation, Exchange, Step};
use crate::memory::{Span, Tensor};

/// The elements, row after row, in the type that they are computed in.
pub(crate) fn read<W: Working>(tensor: &Tensor) -> Vec<W> {
    let mut values = vec![W::default(); tensor.layout.len()];
    load(tensor, &mut values);
    values
}

/// These two take any strides, and memory that only MPI can reach.
fn load<W: Working>(tensor: &Tensor, mut values: &mut [W]) {
    tensor.for_each_run(|run| {
        let own = values.split_off_mut(..run.len() / tensor.element.size() as usize);
        access::read(run, |bytes| W::widen(tensor.element, bytes, own.expect("the shapes agree")))
    });
}

pub(super) fn store<W: Working>(tensor: &Tensor, mut values: &[W]) {
    tensor.for_each_run(|run| {
        let own = values.split_off(..run.len() / tensor.element.size() as usize);
        access::write(run, |bytes| {
            W::narrow(tensor.element, own.expect("the shapes agree"), bytes)
        });
    });
}

/// The bytes of some tiles, row after row, as words of any size.
pub(super) fn read_all<T: Pod>(tiles: &[Tensor]) -> Vec<T> {
    let mut words: Vec<T> = vec![
        T::zeroed();
        tiles.iter().map(Tensor::byte_count).sum::<u64>() as usize
            / size_of::<T>()
    ];
    let mut rest: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
    for tile in tiles {
        tile.for_each_run(|run| {
            run.with_bytes(|bytes| {
                rest.split_off_mut(..run.len()).expect("they were counted").copy_from_slice(bytes)
            })
        });
    }
    words
}

pub(super) fn read_bits<T: Pod>(tile: &Tensor) -> Vec<T> {
    read_all(std::slice::from_ref(tile))
}

pub(super) fn store_bits<T: Pod>(tensor: &Tensor, words: &[T]) {
    let mut rest: &[u8] = bytemuck::cast_slice(words);
    tensor.for_each_run(|run| {
        access::write(run, |bytes| {
            bytes.copy_from_slice(rest.split_off(..run.len()).expect("the shapes agree"))
        })
    });
}

fn part(tensor: &Tensor, Piece { row, col, len }: Piece) -> Tensor {
    tensor.row(row).window([0, col], [1, len]).expect("it is inside")
}

/// Fails if the elements are such that the chips do not define the result.
pub(crate) fn compute(step: &Step<'_>) -> Result<(), Diagnostic> {
    let Step { computation, to, from, .. } = *step;
    product::forget_packed(to);
    match computation {
        _ if to.layout.len() == 0 => {}
        Computation::Copy
            if [to, &from[0]].iter().any(|it| !it.layout.has_dense_rows())
                && to.home().is_tile()
                && from[0].home().is_tile() =>
        {
            with_type_of_size!(to.element, copy_spaced(to, &from[0]))
        }
        Computation::Copy
            if to.home().is_tile()
                && from[0].layout.is_column_major()
                && from[0].span().is_mapped() =>
        {
            transpose::transpose(Rows::of(to), Rows::of(&from[0].transposed()))
        }
        Computation::Copy if to.element == from[0].element => access::copy(to, &from[0]),
        Computation::Convert(RoundMode::None)
            if to.element == from[0].element && to.element.is_float() =>
        {
            access::copy(to, &from[0])
        }
        // A fold of one source only converts it.
        Computation::Copy => in_working_type!(to.element, fold(ReduceOp::Sum, to, from)),
        Computation::Fold(op) => in_working_type!(to.element, fold(op, to, from)),
        Computation::Add => add(to, &from[0]),
        Computation::Fill(value) => with_type_of_size!(to.element, fill(Rows::of(to), value)),
        Computation::Rearrange => {
            apart_from(to, &from[0].transposed(), |from| transpose::transpose(Rows::of(to), from))
        }
        Computation::Convert(mode) if to.element.is_nibbles() || from[0].element.is_nibbles() => {
            quantisation::store_numbers(to, mode, &quantisation::numbers(&from[0]))
        }
        Computation::Convert(mode) => convert::convert(mode, Rows::of(to), Rows::of(&from[0])),
        Computation::Select(None) => {
            elementwise::select(Rows::of(to), [0, 1, 2].map(|n| Rows::of(&from[n])))
        }
        Computation::Select(Some(y)) => {
            elementwise::select_or(Rows::of(to), Rows::of(&from[0]), Rows::of(&from[1]), y)
        }
        Computation::Multiply(form) => product::compute(form, to, from),
        Computation::FixPipe { word, applies_relu, adds } => {
            let results: Vec<u64> = fix_pipe::convert(to.element, from, word, applies_relu)?;
            if adds {
                add_bytes(to, bytemuck::cast_slice(&results))
            } else {
                store_bits(to, &results)
            }
        }
        Computation::Fused(op, number) => fused::fused(op, number, to, from),
        Computation::Along(line, LineOp::ExpDif, accuracy) => {
            compute(&Step {
                computation: Computation::Binary(TileBinary::Sub, Spread::Each(line), None),
                ..*step
            })?;
            compute(&Step {
                computation: Computation::Unary(TileUnary::Exp, accuracy),
                from: &[*to],
                ..*step
            })?
        }
        Computation::Along(line, op, _) => {
            in_working_type!(from[0].element, along(line, op, to, &from[0]))
        }
        Computation::Winner { is_greater } => {
            with_type_of_size!(to.element, winners(is_greater, to, from))
        }
        Computation::Indexed(op) => {
            let origins: Vec<Option<u32>> = indexing::origins(op, to, &from[0], &from[1])?;
            with_type_of_size!(to.element, permute(to, &from[0], &origins))
        }
        Computation::Matches { op, base } => store_bits(
            to,
            &Vec::from_iter(
                indexing::matches(op, &from[0], &from[1])
                    .into_iter()
                    .map(|col| col.wrapping_add(base)),
            ),
        ),
        Computation::Generate(op, parameter) => {
            in_working_type!(to.element, generate(op, parameter, to, from))
        }
        Computation::Random { rounds, key, counter } => {
            generation::random(rounds, key, counter, to)
        }
        Computation::Sort32 => sorting::sort_runs(to, &from[0], &from[1])?,
        Computation::Merge { run } => sorting::merge(to, from, run)?,
        Computation::Quant(op) => quantisation::by_rows(op, to, from),
        Computation::MxScales(line, rule, element) => {
            quantisation::mx_scales(line, rule, element, to, &from[0])
        }
        Computation::MxElements(line) => quantisation::mx_elements(line, to, &from[0], &from[1]),
        Computation::Unary(..)
        | Computation::Binary(..)
        | Computation::Compare(..)
        | Computation::Reduce(..)
        | Computation::Expand(_) => return in_working_type!(from[0].element, arithmetic(step)),
    }
    Ok(())
}

fn arithmetic<W: Working>(
    &Step { computation, to, from, .. }: &Step<'_>,
) -> Result<(), Diagnostic> {
    let (to, x) = (Rows::of(to), Rows::of(&from[0]));
    let second = |number: Option<Constant>| {
        number.map_or_else(|| Second::Tile(Rows::of(&from[1])), Second::Number)
    };
    with_buffers::<W, _>(|buffers| {
        match computation {
            Computation::Unary(op, accuracy) => elementwise::unary(op, accuracy, to, x, buffers),
            Computation::Binary(op, Spread::Each(line), _) => {
                elementwise::binary(op, to, x, Second::Each(line, Rows::of(&from[1])), buffers)?
            }
            Computation::Binary(op, _, number) => {
                elementwise::binary(op, to, x, second(number), buffers)?
            }
            Computation::Compare(op, number) => {
                elementwise::compare(op, to, x, second(number), buffers)
            }
            Computation::Reduce(Line::Row, op, accuracy) => {
                reduce::rows(op, accuracy, to, x, buffers)
            }
            Computation::Reduce(Line::Col, op, _) => reduce::columns(op, to, x, buffers),
            Computation::Expand(line) => elementwise::expand(to, Second::Each(line, x), buffers),
            _ => unreachable!("`compute` takes the others"),
        }
        Ok(())
    })
}

/// Lends the source of a transposition, or a copy of it if it is also the destination.
fn apart_from<R>(to: &Tensor, source: &Tensor, work: impl FnOnce(Rows<'_>) -> R) -> R {
    thread_local!(static COPY: RefCell<Vec<u64>> = RefCell::default());
    let [written, read] = [to, source].map(|tensor| tensor.bounds().bytes());
    if written.end <= read.start || read.end <= written.start {
        return work(Rows::of(source));
    }
    COPY.with_borrow_mut(|words| {
        words.resize(words.len().max(read.len().div_ceil(size_of::<u64>())), 0);
        Span::lend(words, source.home(), |copy| {
            copy.slice(0, read.len()).copy_from(source.bounds());
            work(Rows::of(&Tensor::new(copy, source.element, source.layout)))
        })
    })
}

fn fill<T: Pod>(to: Rows<'_>, value: Constant) {
    let value: T = elementwise::bits_of(value);
    for piece in pieces(to.shape, to.is_contiguous()) {
        let cells = to.cells::<T>(piece);
        pto_math::vectorised(|| cells.iter().for_each(|cell| cell.set(value)));
    }
}

/// Floats are converted to the destination's type first.
fn add(to: &Tensor, from: &Tensor) {
    let (size, from) = (to.element.size() as usize, Rows::of(from));
    let (mut words, mut floats) = ([0u64; PIECE], [0f32; PIECE]);
    for piece in pieces(to.layout.flat(), false) {
        let addends = &mut bytemuck::cast_slice_mut(&mut words)[..piece.len * size];
        if from.element == to.element {
            from.bytes(piece).with_bytes(|bytes| addends.copy_from_slice(bytes));
        } else {
            from.load(piece, &mut floats[..piece.len]);
            f32::narrow(to.element, &floats[..piece.len], addends);
        }
        add_bytes(&part(to, piece), addends);
    }
}

fn add_bytes(to: &Tensor, mut addends: &[u8]) {
    to.for_each_run(|run| {
        access::add(run, to.element, addends.split_off(..run.len()).expect("the shapes agree"))
    });
}

/// It has buffers of its own, since other tasks may run while MPI fetches a source.
fn fold<W: Working>(op: ReduceOp, to: &Tensor, from: &[Tensor]) {
    let (mut sums, mut terms) = ([W::default(); PIECE], [W::default(); PIECE]);
    for piece in pieces(to.layout.flat(), false) {
        let (sums, terms) = (&mut sums[..piece.len], &mut terms[..piece.len]);
        load(&part(&from[0], piece), sums);
        for source in &from[1..] {
            load(&part(source, piece), terms);
            let [sum_cells, term_cells] = [&mut *sums, &mut *terms]
                .map(|values| std::cell::Cell::from_mut(values).as_slice_of_cells());
            W::combine(op.into(), sum_cells, sum_cells, Operand::Many(term_cells));
            if to.element.is_float() && to.element.size() == 2 {
                let rounded = &mut bytemuck::cast_slice_mut(terms)[..2 * piece.len];
                W::narrow(to.element, sums, rounded);
                W::widen(to.element, rounded, sums);
            }
        }
        store(&part(to, piece), sums);
    }
}

/// Applies an exchange. It is visible to every PE on return.
pub(crate) fn exchange(exchange: &Exchange) {
    let stage = || {
        for tile in &exchange.staging {
            tile.last_chunk.inspect(|chunk| access::copy(&tile.valid, chunk));
        }
    };
    // A broadcast's tiles hold chunks of its source, which it may overwrite. Any other's hold results.
    let stages_first = exchange.op == Collective::Broadcast;
    stages_first.then(stage);
    exchange.steps(compute).expect("no step divides");
    (!stages_first).then(stage);
    fence(Ordering::SeqCst);
}
