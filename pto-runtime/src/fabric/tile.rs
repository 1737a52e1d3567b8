//! Applies the steps of tile instructions.
//!
//! Each step reads its sources before it writes its result, so the destination may be one of them.

use std::sync::atomic::{Ordering, fence};

use pto_ir::Diagnostic;
use pto_ir::ir::{Collective, Constant, ReduceOp, RoundMode};

use super::numbers::Working;
use super::{access, arithmetic, convert, product};
use crate::action::{Computation, Exchange, Step};
use crate::memory::Tensor;

/// A fold works on this many columns at a time, so that its sums stay in the cache.
const FOLDED_COLS: usize = 4096;

/// The elements, row after row, in the type that they are computed in.
pub(crate) fn read<W: Working>(tensor: &Tensor) -> Vec<W> {
    let mut values = Vec::with_capacity(tensor.layout.len());
    tensor.for_each_run(|run| {
        access::read(run, |bytes| W::widen(tensor.element, bytes, &mut values))
    });
    values
}

fn write<W: Working>(tensor: &Tensor, mut values: &[W]) {
    tensor.for_each_run(|run| {
        let own = values.split_off(..run.len() / tensor.element.size() as usize);
        access::write(run, |bytes| {
            W::narrow(tensor.element, own.expect("the shapes agree"), bytes)
        });
    });
}

fn bytes(tensor: &Tensor) -> Vec<u8> {
    let mut all = Vec::with_capacity(tensor.byte_count() as usize);
    tensor.for_each_run(|run| access::read(run, |bytes| all.extend_from_slice(bytes)));
    all
}

fn set_bytes(tensor: &Tensor, mut all: &[u8]) {
    tensor.for_each_run(|run| run.write(all.split_off(..run.len()).expect("the shapes agree")));
}

/// Fails only if it divides an integer by zero.
pub(crate) fn compute(step: &Step<'_>) -> Result<(), Diagnostic> {
    match step.from.first().unwrap_or(step.to).element.is_float() {
        true => compute_in::<f32>(step),
        false => compute_in::<i64>(step),
    }
}

fn compute_in<W: Working>(
    &Step { computation, to, from, .. }: &Step<'_>,
) -> Result<(), Diagnostic> {
    let shape = || from[0].layout.flat();
    let second = |number: Option<Constant>| match number {
        Some(number) => vec![W::of(number); from[0].layout.len()],
        None => read(&from[1]),
    };
    match computation {
        Computation::Copy if to.element == from[0].element => access::copy(to, &from[0]),
        Computation::Copy => write(to, &read::<W>(&from[0])),
        Computation::Rearrange => set_bytes(to, &bytes(&from[0])),
        Computation::Add => add(to, &from[0]),
        Computation::Fill(value) => {
            let element = &value.bits().to_le_bytes()[..value.scalar().size() as usize];
            let row = element.repeat(to.layout.flat()[1]);
            to.for_each_run(|run| run.write(&row));
        }
        Computation::Unary(op) => {
            let mut values = read(&from[0]);
            W::apply(op, &mut values);
            write(to, &values);
        }
        Computation::Binary(op, spread, number) => {
            write(to, &arithmetic::binary(op, spread, read(&from[0]), second(number), shape())?)
        }
        Computation::Compare(op, number) => {
            set_bytes(to, &arithmetic::compare(op, &read(&from[0]), &second(number)))
        }
        Computation::Convert(mode) => convert(mode, to, &from[0]),
        Computation::Reduce(line, op) => {
            write(to, &arithmetic::reduce::<W>(line, op, &read(&from[0]), shape()))
        }
        Computation::Expand(line) => {
            write(to, &arithmetic::expand::<W>(line, &read(&from[0]), to.layout.flat()))
        }
        Computation::Select => {
            let [mask, x, y] = [0, 1, 2].map(|n| bytes(&from[n]));
            set_bytes(to, &arithmetic::select(&mask, x, &y, to.element));
        }
        Computation::Multiply => {
            let (addend, factors) = from.split_at(from.len() - 2);
            let is_elsewhere =
                |addend: &&Tensor| addend.bounds().address() != to.bounds().address();
            addend.iter().filter(is_elsewhere).for_each(|addend| access::copy(to, addend));
            product::multiply(to, &factors[0], &factors[1], !addend.is_empty());
        }
        Computation::Fold(op) => fold::<W>(op, to, from),
    }
    Ok(())
}

fn convert(mode: RoundMode, to: &Tensor, from: &Tensor) {
    let (source, target) = (from.element, to.element);
    match (source.is_float(), target.is_float()) {
        (true, true) if mode == RoundMode::None && source == target => access::copy(to, from),
        (true, true) => write(to, &convert::between_floats(read(from), source, target, mode)),
        (true, false) => write(to, &convert::float_to_integer(read(from), target, mode)),
        (false, true) => write(to, &convert::integer_to_float(read(from), target, mode)),
        (false, false) => write(to, &convert::between_integers(read(from), target)),
    }
}

/// Floats are converted to the destination's type first.
fn add(to: &Tensor, from: &Tensor) {
    let ([rows, cols], size) = (to.layout.flat(), to.element.size() as usize);
    let mut words = vec![0u64; (cols * size).div_ceil(size_of::<u64>())];
    for row in 0..rows {
        let (addends, source) =
            (&mut bytemuck::cast_slice_mut(&mut words)[..cols * size], from.row(row));
        match from.element == to.element {
            true => addends.copy_from_slice(&bytes(&source)),
            false => f32::narrow(to.element, &read(&source), addends),
        }
        let mut rest = &*addends;
        to.row(row).for_each_run(|run| {
            access::add(run, to.element, rest.split_off(..run.len()).expect("the shapes agree"))
        });
    }
}

fn fold<W: Working>(op: ReduceOp, to: &Tensor, from: &[Tensor]) {
    let ([rows, cols], element) = (to.layout.flat(), to.element);
    let mut rounded = vec![0u16; cols.min(FOLDED_COLS)];
    for row in 0..rows {
        for col in (0..cols).step_by(FOLDED_COLS) {
            let len = FOLDED_COLS.min(cols - col);
            let piece =
                |tensor: &Tensor| tensor.row(row).window([0, col], [1, len]).expect("it is inside");
            let mut sums = read::<W>(&piece(&from[0]));
            for source in &from[1..] {
                W::combine(op.into(), &mut sums, read(&piece(source)).into_iter());
                if element.is_float() && element.size() == 2 {
                    let bytes = bytemuck::cast_slice_mut(&mut rounded[..len]);
                    W::narrow(element, &sums, bytes);
                    sums.clear();
                    W::widen(element, bytes, &mut sums);
                }
            }
            write(&piece(to), &sums);
        }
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
