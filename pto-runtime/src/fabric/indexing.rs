//! Instructions that move the elements of tiles by indices or with gaps.

use bytemuck::Pod;
use pto_ir::chip::UB_ALIGNMENT;
use pto_ir::eval::holds;
use pto_ir::ir::{ArrangeOp, CompareOp};
use pto_ir::{Code, Diagnostic};

use super::numbers::{Working, in_working_type};
use super::tile::{read, read_bits, store_bits};
use crate::memory::Tensor;

/// For each element of the result, the position in `x` that it comes from, unless it becomes 0.
///
/// The source of a gather is one row, with the gaps between a tile's rows.
pub(crate) fn origins(
    op: ArrangeOp,
    to: &Tensor,
    x: &Tensor,
    indices: &Tensor,
) -> Result<Vec<Option<u32>>, Diagnostic> {
    let (values, width) = (read::<i64>(indices), indices.layout.flat()[1]);
    let refuse = |code: Code, n: usize, why: String| {
        let message =
            format!("the index {} in row {}, column {} {why}", values[n], n / width, n % width);
        Diagnostic::new(code, message).help("check the indices: the chips do not")
    };
    let outside = |n: usize, len: usize, unit: &str| {
        refuse(Code::OutOfBounds, n, format!("is outside its tile, which has {len} {unit}"))
    };
    let (size, len) = (x.element.size() as usize, x.layout.len());
    let below = |n: usize, end: usize| usize::try_from(values[n]).ok().filter(|&index| index < end);
    let mut origins: Vec<Option<u32>> = vec![None; to.layout.len()];
    match op {
        ArrangeOp::ScatterAt => {
            let (cols, pitch, room) = (to.layout.flat()[1], to.layout.pitch(), to.layout.reach());
            for n in 0..values.len() {
                let index: usize = below(n, room)
                    .filter(|index| index % pitch < cols)
                    .ok_or_else(|| outside(n, room, "elements"))?;
                origins[index / pitch * cols + index % pitch] = Some(n as u32);
            }
        }
        ArrangeOp::GatherBlocks => {
            for (n, block) in origins.chunks_mut(UB_ALIGNMENT as usize / size).enumerate() {
                let end: usize = (len * size + 1).saturating_sub(UB_ALIGNMENT as usize);
                let offset: usize = below(n, end).ok_or_else(|| outside(n, len * size, "bytes"))?;
                if !offset.is_multiple_of(UB_ALIGNMENT as usize) {
                    return Err(refuse(
                        Code::Misaligned,
                        n,
                        format!("is not a multiple of {UB_ALIGNMENT} bytes"),
                    ));
                }
                block
                    .iter_mut()
                    .zip((offset / size) as u32..)
                    .for_each(|(origin, position)| *origin = Some(position));
            }
        }
        _ => {
            for (n, origin) in origins.iter_mut().enumerate() {
                *origin = Some(below(n, len).ok_or_else(|| outside(n, len, "elements"))? as u32);
            }
        }
    }
    Ok(origins)
}

pub(super) fn permute<T: Pod>(to: &Tensor, x: &Tensor, origins: &[Option<u32>]) {
    let xs: Vec<T> = read_bits(x);
    store_bits(
        to,
        &Vec::from_iter(
            origins.iter().map(|origin| origin.map_or(T::zeroed(), |n| xs[n as usize])),
        ),
    );
}

/// The columns in which a row compares so with the only element of `other`.
pub(crate) fn matches(op: CompareOp, row: &Tensor, other: &Tensor) -> Vec<u32> {
    fn of_type<W: Working>(op: CompareOp, row: &Tensor, other: &Tensor) -> Vec<u32> {
        let y: W = read(other)[0];
        (0..).zip(read::<W>(row)).filter(|&(_, x)| holds(op, x, y)).map(|(col, _)| col).collect()
    }
    in_working_type!(row.element, of_type(op, row, other))
}

/// A copy between two tiles that do not overlap, and whose columns may have gaps.
pub(super) fn copy_spaced<T: Pod>(to: &Tensor, from: &Tensor) {
    let [rows, cols] = to.layout.flat();
    for row in 0..rows {
        let [(targets, to_step), (sources, from_step)] = [to, from].map(|tile| {
            (
                &tile.span().cells::<T>()[row * tile.layout.pitch()..],
                tile.layout.strides[pto_ir::ir::MAX_RANK - 1],
            )
        });
        // The last pair may lack its second element.
        let whole: usize = if [to_step, from_step] == [1, 2] { cols - 1 } else { 0 };
        let pairs = targets[..whole].iter().zip(sources.as_chunks::<2>().0);
        pto_math::vectorised(
            #[inline(always)]
            move || pairs.for_each(|(to, [first, _])| to.set(first.get())),
        );
        (whole..cols).for_each(|col| targets[col * to_step].set(sources[col * from_step].get()));
    }
}
