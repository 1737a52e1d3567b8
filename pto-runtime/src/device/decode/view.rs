//! Makes views. Their bounds are checked here, once.

use pto_ir::Code;
use pto_ir::ir::{MAX_RANK, Type, ViewOp};

use super::operands::{Operands, Outcome, View, Words, check_pe, fault};
use crate::memory::Layout;

/// A stride of 0 repeats elements. Beyond the buffer's own length, a view may have this many.
const MAX_REPEATED_LEN: u128 = 1 << 28;

pub(super) fn view(operands: &mut Operands<'_>, op: ViewOp) -> Outcome<Words> {
    let is_buffer = matches!(operands.peek(), Some(Type::Buffer(..)));
    let view = operands.view();
    let view = match op {
        ViewOp::Rows => return Ok(Words::from_slice(&[view.layout.face()[0] as u64])),
        ViewOp::Cols => return Ok(Words::from_slice(&[view.layout.face()[1] as u64])),
        ViewOp::On => {
            let pe = operands.word() as u32;
            check_pe(operands.call, pe)?;
            if is_buffer {
                return Ok(Words::from_slice(&[view.on(pe).word(), view.layout.len() as u64]));
            }
            view.on(pe)
        }
        ViewOp::Make => View { layout: layout_over(operands, &view)?, ..view },
        ViewOp::Window | ViewOp::WindowClipped => {
            window(operands, view, op == ViewOp::WindowClipped)?
        }
        ViewOp::Transposed => View { layout: view.layout.transposed(), ..view },
    };
    Ok(view.words())
}

fn layout_over(operands: &mut Operands<'_>, buffer: &View<'_>) -> Outcome<Layout> {
    let (rank, len) = (operands.what.operands.len() / 2, buffer.layout.len() as u128);
    let mut layout = Layout { shape: [1; MAX_RANK], strides: [0; MAX_RANK] };
    for sizes in [&mut layout.shape, &mut layout.strides] {
        sizes[MAX_RANK - rank..].fill_with(|| operands.word() as usize);
    }
    let extents = layout.shape.map(|extent| extent.max(1) as u128);
    let count = extents.into_iter().fold(1, u128::saturating_mul);
    let reach =
        |(&extent, stride): (&usize, usize)| extent.saturating_sub(1) as u128 * stride as u128;
    let end = layout.shape.iter().zip(layout.strides).map(reach).fold(1, u128::saturating_add);
    let name = buffer.name;
    if end > len && !layout.shape.contains(&0) {
        let message = format!(
            "a view of {layout} reaches elements 0..{end} of {name}, whose length is {len}"
        );
        let help = "check the extents and strides against the allocation";
        return fault(Code::OutOfBounds, message, help);
    }
    if count > len.max(MAX_REPEATED_LEN) {
        let message = format!("a view of {layout} is too large for {name}");
        return fault(Code::OutOfBounds, message, "use smaller extents");
    }
    // A stride that is never taken may be anything, and must not overflow later sums.
    let is_empty = layout.shape.contains(&0);
    (0..MAX_RANK)
        .filter(|&n| is_empty || layout.shape[n] == 1)
        .for_each(|n| layout.strides[n] = (n + 1 == MAX_RANK).into());
    Ok(layout)
}

fn window<'v>(operands: &mut Operands<'_>, view: View<'v>, clips: bool) -> Outcome<View<'v>> {
    let (mut corner, mut size, face) = (operands.pair(), operands.pair(), view.layout.face());
    // A negative corner stays out of bounds.
    if clips && corner.iter().all(|&start| start as isize >= 0) {
        corner = [0, 1].map(|side| corner[side].min(face[side]));
        size = [0, 1].map(|side| size[side].min(face[side].saturating_sub(corner[side])));
    }
    let Some((layout, offset)) = view.layout.window(corner, size) else {
        let [rows, cols] = [0, 1].map(|side| {
            let start = corner[side] as isize as i128;
            format!("{start}..{}", start + size[side] as i128)
        });
        let View { name, layout, .. } = view;
        let message = format!(
            "the window of rows {rows} and columns {cols} is out of bounds of {name}, which is {layout}"
        );
        return fault(Code::OutOfBounds, message, "`window_clipped` stops at the far edges");
    };
    Ok(View { address: view.address + offset * view.element.size() as usize, layout, ..view })
}
