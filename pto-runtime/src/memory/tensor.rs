//! Strided memory. A view and a tile both become a [`Tensor`].

use std::ops::Range;

use pto_ir::ir::{Line, MAX_RANK, Scalar};

use super::span::{Home, Span};

/// How far ahead of a strided copy its rows are prefetched. The host's own prefetcher does not
/// cross pages.
const ROWS_AHEAD: usize = 6;
const ROWS: usize = MAX_RANK - 2;
const COLS: usize = MAX_RANK - 1;

/// Extents and strides, in elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) shape: [usize; MAX_RANK],
    pub(crate) strides: [usize; MAX_RANK],
}

impl Layout {
    #[inline(always)]
    pub(crate) fn matrix(rows: usize, cols: usize, pitch: usize) -> Self {
        Self { shape: [1, 1, 1, rows, cols], strides: [0, 0, 0, pitch, 1] }
    }

    pub(crate) fn pitch(&self) -> usize {
        self.strides[ROWS]
    }

    /// The last two extents.
    pub(crate) fn face(&self) -> [usize; 2] {
        [self.shape[ROWS], self.shape[COLS]]
    }

    /// The rows of all leading dimensions together, and the columns.
    #[inline(always)]
    pub(crate) fn flat(&self) -> [usize; 2] {
        [self.shape[..COLS].iter().product(), self.shape[COLS]]
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The elements from the first to the last, with the gaps between them.
    #[inline(always)]
    pub(crate) fn reach(&self) -> usize {
        let last = |(extent, stride): (&usize, usize)| (extent - 1) * stride;
        if self.len() == 0 {
            0
        } else {
            self.shape.iter().zip(self.strides).map(last).sum::<usize>() + 1
        }
    }

    pub(crate) fn has_dense_rows(&self) -> bool {
        self.strides[COLS] == 1 || self.shape[COLS] == 1
    }

    /// Whether it has no leading dimensions.
    #[inline(always)]
    pub(crate) fn is_matrix(&self) -> bool {
        self.flat() == self.face()
    }

    pub(crate) fn is_column_major(&self) -> bool {
        self.is_matrix() && !self.has_dense_rows() && self.transposed().has_dense_rows()
    }

    #[inline(always)]
    pub(crate) fn is_contiguous(&self) -> bool {
        let mut dimensions = self.shape.iter().zip(self.strides).rev();
        dimensions
            .try_fold(1, |dense, (&extent, stride)| {
                (extent == 1 || stride == dense).then(|| dense * extent)
            })
            .is_some()
    }

    /// A part of the last two dimensions, and its offset in elements. `None` unless it is inside.
    #[inline(always)]
    pub(crate) fn window(mut self, corner: [usize; 2], size: [usize; 2]) -> Option<(Self, usize)> {
        let mut offset = 0usize;
        for (side, dimension) in [ROWS, COLS].into_iter().enumerate() {
            corner[side].checked_add(size[side]).filter(|&end| end <= self.shape[dimension])?;
            self.shape[dimension] = size[side];
            offset = offset.wrapping_add(corner[side].wrapping_mul(self.strides[dimension]));
        }
        Some((self, if self.len() == 0 { 0 } else { offset }))
    }

    pub(crate) fn transposed(mut self) -> Self {
        self.shape.swap(ROWS, COLS);
        self.strides.swap(ROWS, COLS);
        self
    }
}

impl std::fmt::Display for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let leading = self.shape[..ROWS].iter().skip_while(|&&extent| extent == 1);
        let extents = Vec::from_iter(leading.chain(&self.face()).map(usize::to_string));
        f.write_str(&extents.join(" x "))
    }
}

/// Elements of one type, laid out in a span.
#[derive(Clone, Copy)]
pub(crate) struct Tensor {
    /// Starts at the first element, and may go on past the last.
    span: Span,
    pub(crate) element: Scalar,
    pub(crate) layout: Layout,
}

impl Tensor {
    pub(crate) fn new(span: Span, element: Scalar, layout: Layout) -> Self {
        Self { span, element, layout }
    }

    /// From the first element on. It may go on past the last.
    pub(crate) fn span(&self) -> &Span {
        &self.span
    }

    pub(crate) fn home(&self) -> Home {
        self.span.home()
    }

    fn size(&self) -> usize {
        self.element.size() as usize
    }

    pub(crate) fn byte_count(&self) -> u64 {
        (self.layout.len() * self.size()) as u64
    }

    /// From the first element to the last.
    #[inline(always)]
    pub(crate) fn bounds(&self) -> Span {
        self.span.slice(0, self.layout.reach() * self.size())
    }

    #[inline(always)]
    fn part(&self, offset: usize, layout: Layout) -> Self {
        let start = offset * self.size();
        Self { span: self.span.slice(start, self.span.len() - start), layout, ..*self }
    }

    #[inline(always)]
    pub(crate) fn window(&self, corner: [usize; 2], size: [usize; 2]) -> Option<Self> {
        self.layout.window(corner, size).map(|(layout, offset)| self.part(offset, layout))
    }

    pub(crate) fn transposed(self) -> Self {
        Self { layout: self.layout.transposed(), ..self }
    }

    /// Of a matrix, the row or column `first`, and each that is `step` further on.
    pub(crate) fn spaced(&self, line: Line, [first, step]: [usize; 2]) -> Self {
        let (dimension, mut layout) = (if line == Line::Row { ROWS } else { COLS }, self.layout);
        layout.shape[dimension] = layout.shape[dimension].saturating_sub(first).div_ceil(step);
        layout.strides[dimension] *= step;
        self.part(
            if layout.len() == 0 { 0 } else { first * self.layout.strides[dimension] },
            layout,
        )
    }

    /// The same bits, as another type of the same size.
    pub(crate) fn cast(self, element: Scalar) -> Self {
        assert_eq!(element.size(), self.element.size());
        Self { element, ..self }
    }

    /// Whether two tiles have a byte in common.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start) < a.end.min(b.end);
        meet(&self.bounds().bytes(), &other.bounds().bytes()) && {
            let (mut own, mut is_shared) = (Vec::<Range<usize>>::new(), false);
            self.for_each_run(|run| own.push(run.bytes()));
            other.for_each_run(|run| {
                let next: usize = own.partition_point(|bytes| bytes.end <= run.address());
                is_shared |= own.get(next).is_some_and(|bytes| meet(bytes, &run.bytes()));
            });
            is_shared
        }
    }

    /// The `n`th matrix of the leading dimensions.
    pub(crate) fn plane(&self, n: usize) -> Self {
        let [rows, cols] = self.layout.face();
        self.part(self.row_offset(n * rows), Layout { shape: [1, 1, 1, rows, cols], ..self.layout })
    }

    /// One row of the flattened leading dimensions.
    pub(crate) fn row(&self, row: usize) -> Self {
        let shape = [1, 1, 1, 1, self.layout.shape[COLS]];
        self.part(self.row_offset(row), Layout { shape, ..self.layout })
    }

    /// In elements.
    #[inline]
    fn row_offset(&self, mut row: usize) -> usize {
        let (Layout { shape, strides }, mut offset) = (&self.layout, 0);
        for dimension in (0..COLS).rev().filter(|_| shape[COLS] > 0) {
            if row < shape[dimension] {
                return offset + row * strides[dimension];
            }
            offset += row % shape[dimension] * strides[dimension];
            row /= shape[dimension];
        }
        offset
    }

    /// The bytes of `count` adjacent elements.
    #[inline]
    fn run(&self, offset: usize, count: usize) -> Span {
        self.span.slice(offset * self.size(), count * self.size())
    }

    /// Shows `visit` each row in turn, or each element if those of a row are not adjacent.
    #[inline]
    pub(crate) fn for_each_run(&self, mut visit: impl FnMut(Span)) {
        let cols = self.layout.shape[COLS];
        let length = if self.layout.has_dense_rows() { cols } else { 1 };
        for row in (0..self.layout.flat()[0]).take_while(|_| cols > 0) {
            let start = self.row_offset(row);
            for col in (0..cols).step_by(length) {
                visit(self.run(start + col * self.layout.strides[COLS], length));
            }
        }
    }

    /// Shows `visit` each stretch that is contiguous both here and in `source`, which has the same
    /// type and the same flat shape.
    #[inline]
    pub(crate) fn zip_runs(&self, source: &Self, mut visit: impl FnMut(Span, Span)) {
        let [rows, cols] = self.layout.flat();
        assert!(source.layout.flat() == [rows, cols] && self.element == source.element);
        let are_strided = [self, source].map(|tensor| !tensor.layout.is_contiguous());
        if rows * cols == 0 || are_strided == [false; 2] {
            return visit(self.run(0, rows * cols), source.run(0, rows * cols));
        }
        let are_dense = self.layout.has_dense_rows() && source.layout.has_dense_rows();
        let [to_step, from_step] = [self, source].map(|tensor| tensor.layout.strides[COLS]);
        for row in 0..rows {
            let (to, from) = (self.row_offset(row), source.row_offset(row));
            if !are_dense {
                for col in 0..cols {
                    visit(self.run(to + col * to_step, 1), source.run(from + col * from_step, 1));
                }
                continue;
            }
            let (to, from) = (self.run(to, cols), source.run(from, cols));
            for ((run, tensor), is_strided) in
                [(to, self), (from, source)].into_iter().zip(are_strided)
            {
                if is_strided {
                    run.prefetch(tensor.layout.pitch().wrapping_mul(ROWS_AHEAD * self.size()));
                }
            }
            visit(to, from);
        }
    }
}
