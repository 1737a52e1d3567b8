//! A tile's rows, in the type that they are computed in.
//!
//! An instruction works piece by piece. A piece of the working type is used where it lies. Any other is
//! widened into a small buffer that stays in the cache, and narrowed again on its way back.

use std::cell::{Cell, RefCell};

use bytemuck::Pod;
use pto_ir::ir::Scalar;

use super::numbers::Working;
use crate::memory::{Span, Tensor};

/// The most elements of a piece.
pub(super) const PIECE: usize = 1024;

/// Room for a piece of the result, and for one of each operand.
pub(super) type Buffers<'a, W> = [&'a mut [W]; 3];

/// Lends the worker's buffers. No task can run while it has them.
pub(super) fn with_buffers<W: Working, R>(work: impl FnOnce(Buffers<'_, W>) -> R) -> R {
    #[repr(align(64))]
    struct Aligned([[u64; PIECE]; 3]);
    thread_local!(static BUFFERS: RefCell<Box<Aligned>> = RefCell::new(Box::new(Aligned([[0; PIECE]; 3]))));
    BUFFERS.with_borrow_mut(|buffers| {
        work(buffers.0.each_mut().map(|words| bytemuck::cast_slice_mut(words)))
    })
}

/// Calls a generic function with an integer type that is as large as an element.
macro_rules! with_type_of_size {
    ($element:expr, $function:ident $arguments:tt) => {
        match $element.size() {
            1 => $function::<u8> $arguments,
            2 => $function::<u16> $arguments,
            4 => $function::<u32> $arguments,
            _ => $function::<u64> $arguments,
        }
    };
}

pub(super) use with_type_of_size;

/// A part of one row. In contiguous tiles, row 0 may run on through all the others.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) row: usize,
    pub(super) col: usize,
    pub(super) len: usize,
}

#[inline(always)]
pub(super) fn pieces([rows, cols]: [usize; 2], is_contiguous: bool) -> impl Iterator<Item = Piece> {
    let [rows, cols] = if is_contiguous { [1, rows * cols] } else { [rows, cols] };
    (0..rows).flat_map(move |row| {
        (0..cols).step_by(PIECE).map(move |col| Piece { row, col, len: PIECE.min(cols - col) })
    })
}

/// A matrix with dense rows in this process's memory.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    bounds: &'a Span,
    pub(super) element: Scalar,
    pub(super) shape: [usize; 2],
    pub(super) pitch: usize,
}

impl<'a> Rows<'a> {
    pub(super) fn of(tile: &'a Tensor) -> Self {
        let Tensor { element, layout, .. } = *tile;
        assert!(layout.is_matrix() && layout.has_dense_rows(), "it is a tile");
        Self { bounds: tile.span(), element, shape: layout.face(), pitch: layout.pitch() }
    }

    pub(super) fn is_contiguous(self) -> bool {
        self.pitch == self.shape[1] || self.shape[0] <= 1
    }

    /// All elements, with the gaps between the rows. `T` has the size of one.
    #[inline(always)]
    pub(super) fn all<T: Pod>(self) -> &'a [Cell<T>] {
        self.bounds.cells()
    }

    #[inline(always)]
    pub(super) fn cells<T: Pod>(self, Piece { row, col, len }: Piece) -> &'a [Cell<T>] {
        &self.all()[row * self.pitch + col..][..len]
    }

    #[inline(always)]
    pub(super) fn bytes(self, Piece { row, col, len }: Piece) -> Span {
        let size = self.element.size() as usize;
        self.bounds.slice((row * self.pitch + col) * size, len * size)
    }

    #[inline(always)]
    pub(super) fn load<W: Working>(self, piece: Piece, values: &mut [W]) {
        self.bytes(piece).with_bytes(|bytes| W::widen(self.element, bytes, values));
    }

    #[inline(always)]
    pub(super) fn store<W: Working>(self, piece: Piece, values: &[W]) {
        self.bytes(piece).with_bytes_mut(|bytes| W::narrow(self.element, values, bytes));
    }

    /// The piece itself, or its copy in `buffer`.
    #[inline(always)]
    pub(super) fn read<W: Working>(self, piece: Piece, buffer: &'a mut [W]) -> &'a [Cell<W>] {
        if self.element == W::ELEMENT {
            return self.cells(piece);
        }
        let values = &mut buffer[..piece.len];
        self.load(piece, values);
        Cell::from_mut(values).as_slice_of_cells()
    }

    /// Has `fill` set the piece itself, or its copy in `buffer`.
    #[inline(always)]
    pub(super) fn write<W: Working>(
        self,
        piece: Piece,
        buffer: &mut [W],
        fill: impl FnOnce(&[Cell<W>]),
    ) {
        let values = &mut buffer[..piece.len];
        let is_direct = self.element == W::ELEMENT;
        fill(if is_direct {
            self.cells(piece)
        } else {
            Cell::from_mut(&mut *values).as_slice_of_cells()
        });
        if !is_direct {
            self.store(piece, values);
        }
    }
}
