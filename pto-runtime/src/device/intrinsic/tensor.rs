//! Strided memory. Views and tiles both become a [`Tensor`], and only this module and `product` touch them.

#![expect(
    unsafe_code,
    reason = "device memory is shared with running kernels, so it has no lasting references"
)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use pto_ir::ir::{Direction, MAX_RANK, Scalar};
use pto_ir::lang::{bf16, f16};

use super::numbers::Working;
use crate::check::{Area, Home, Reach};
use crate::ranks::{Far, Spot};
use crate::timing::Region;

const ROWS: usize = MAX_RANK - 2;
const COLS: usize = MAX_RANK - 1;

/// Extents and strides, in elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Layout {
    pub(super) shape: [usize; MAX_RANK],
    pub(super) strides: [usize; MAX_RANK],
}

impl Layout {
    pub(super) fn matrix(rows: usize, cols: usize, pitch: usize) -> Self {
        Self { shape: [1, 1, 1, rows, cols], strides: [0, 0, 0, pitch, 1] }
    }

    pub(super) fn pitch(&self) -> usize {
        self.strides[ROWS]
    }

    /// The last two extents.
    pub(super) fn face(&self) -> [usize; 2] {
        [self.shape[ROWS], self.shape[COLS]]
    }

    /// The rows of all leading dimensions together, and the columns.
    pub(super) fn flat(&self) -> [usize; 2] {
        [self.shape[..COLS].iter().product(), self.shape[COLS]]
    }

    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn is_contiguous(&self) -> bool {
        let mut dimensions = self.shape.iter().zip(self.strides).rev();
        dimensions
            .try_fold(1, |dense, (&extent, stride)| {
                (extent == 1 || stride == dense).then(|| dense * extent)
            })
            .is_some()
    }

    /// A part of the last two dimensions, and its offset in elements. `None` unless it is inside.
    pub(super) fn window(mut self, corner: [usize; 2], size: [usize; 2]) -> Option<(Self, usize)> {
        let mut offset = 0usize;
        for (side, dimension) in [ROWS, COLS].into_iter().enumerate() {
            corner[side].checked_add(size[side]).filter(|&end| end <= self.shape[dimension])?;
            self.shape[dimension] = size[side];
            offset = offset.wrapping_add(corner[side].wrapping_mul(self.strides[dimension]));
        }
        Some((self, if self.len() == 0 { 0 } else { offset }))
    }

    pub(super) fn transposed(mut self) -> Self {
        self.shape.swap(ROWS, COLS);
        self.strides.swap(ROWS, COLS);
        self
    }
}

impl std::fmt::Display for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let leading = self.shape[..ROWS].iter().skip_while(|&&extent| extent == 1);
        f.write_str(
            &leading.chain(&self.face()).map(usize::to_string).collect::<Vec<_>>().join(" x "),
        )
    }
}

/// Elements in the host's memory. Every one is valid and aligned while its launch runs.
#[derive(Clone, Copy)]
pub(super) struct Tensor {
    address: usize,
    element: Scalar,
    layout: Layout,
    home: Home,
    /// Whether reading and writing it is skipped.
    is_hollow: bool,
    /// If its addresses only name its elements: the way to the one that has this address.
    far: Option<(Far, usize)>,
}

impl Tensor {
    /// # Safety
    /// Every element must lie in device memory that outlives all uses of the tensor.
    pub(super) unsafe fn new(
        address: usize,
        element: Scalar,
        layout: Layout,
        home: Home,
        is_hollow: bool,
    ) -> Self {
        Self { address, element, layout, home, is_hollow, far: None }
    }

    /// The same, on a rank whose memory has no address here. `far` leads to its first element.
    pub(super) fn through(self, far: Far) -> Self {
        Self { far: Some((far, self.address)), ..self }
    }

    fn far_at(&self, address: usize, bytes: usize) -> Option<Far> {
        self.far.map(|(far, origin)| Far {
            spot: Spot { offset: far.spot.offset + (address - origin), bytes, ..far.spot },
            ..far
        })
    }

    /// Whether each row can be a slice.
    fn has_rows_at_hand(&self) -> bool {
        self.far.is_none() && self.has_dense_rows()
    }

    pub(super) fn solid(self) -> Self {
        Self { is_hollow: false, ..self }
    }

    pub(super) fn is_hollow(&self) -> bool {
        self.is_hollow
    }

    pub(super) fn home(&self) -> Home {
        self.home
    }

    pub(super) fn byte_count(&self) -> u64 {
        (self.layout.len() * self.size()) as u64
    }

    pub(super) fn region(&self) -> Region {
        let Layout { shape, strides } = self.layout;
        if self.layout.len() == 0 {
            return (self.address..self.address).into();
        }
        let last: usize =
            shape.iter().zip(strides).map(|(extent, stride)| (extent - 1) * stride).sum();
        let bounds = Region::from(self.address..self.address + (last + 1) * self.size());
        match self.has_dense_rows()
            && shape[ROWS] > 1
            && strides[ROWS] > 0
            && self.layout.flat() == self.layout.face()
        {
            true => Region {
                width: shape[COLS] * self.size(),
                pitch: strides[ROWS] * self.size(),
                ..bounds
            },
            false => bounds,
        }
    }

    pub(super) fn area(&self) -> Area {
        let (mut runs, size) = (Vec::<std::ops::Range<usize>>::new(), self.size());
        let mut add = |start: usize, bytes: usize| match runs.last_mut() {
            Some(last) if last.end == start => last.end += bytes,
            _ => runs.push(start..start + bytes),
        };
        if self.has_dense_rows() {
            self.rows().for_each(|row| add(self.row_address(row), self.layout.shape[COLS] * size));
        } else {
            self.addresses().for_each(|address| add(address, size));
        }
        Area { runs, shape: self.layout.flat(), element: self.element, home: self.home }
    }

    /// As the source of a copy. A column-major matrix is described by its columns, which are runs.
    pub(super) fn source(&self) -> (Area, Reach) {
        let is_matrix = self.layout.flat() == self.layout.face();
        match is_matrix && !self.has_dense_rows() && self.transposed().has_dense_rows() {
            true => (self.transposed().area(), Reach::Transposed),
            false => (self.area(), Reach::Same),
        }
    }

    pub(super) fn address(&self) -> usize {
        self.address
    }

    pub(super) fn element(&self) -> Scalar {
        self.element
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.layout
    }

    fn size(&self) -> usize {
        self.element.size() as usize
    }

    pub(super) fn window(self, corner: [usize; 2], size: [usize; 2]) -> Option<Self> {
        let (layout, offset) = self.layout.window(corner, size)?;
        Some(Self { address: self.address + offset * self.size(), layout, ..self })
    }

    pub(super) fn transposed(self) -> Self {
        Self { layout: self.layout.transposed(), ..self }
    }

    /// The `n`th matrix of the leading dimensions.
    pub(super) fn plane(self, n: usize) -> Self {
        let [rows, cols] = self.layout.face();
        let layout = Layout { shape: [1, 1, 1, rows, cols], ..self.layout };
        Self { address: self.row_address(n * rows), layout, ..self }
    }

    /// One row of the flattened leading dimensions.
    pub(super) fn row(self, row: usize) -> Self {
        Self {
            address: self.row_address(row),
            layout: Layout { shape: [1, 1, 1, 1, self.layout.shape[COLS]], ..self.layout },
            ..self
        }
    }

    fn row_address(&self, mut row: usize) -> usize {
        let (Layout { shape, strides }, mut offset) = (&self.layout, 0);
        for dimension in (0..COLS).rev() {
            if row < shape[dimension] {
                return self.address + (offset + row * strides[dimension]) * self.size();
            }
            offset += row % shape[dimension] * strides[dimension];
            row /= shape[dimension];
        }
        unreachable!("the row is inside the tensor")
    }

    fn rows(&self) -> std::ops::Range<usize> {
        0..if self.is_hollow || self.layout.len() == 0 { 0 } else { self.layout.flat()[0] }
    }

    fn has_dense_rows(&self) -> bool {
        self.layout.strides[COLS] == 1 || self.layout.shape[COLS] == 1
    }

    /// Copies a tensor of the same type and the same flat shape.
    pub(super) fn copy_from(&self, source: &Self) {
        assert!(self.layout.flat() == source.layout.flat() && self.element == source.element);
        let Some((Far { transport, .. }, _)) = self.far.or(source.far) else {
            // SAFETY: each range is elements of one tensor. `copy` lets them overlap.
            return self.for_each_run(source, |to, from, bytes| unsafe {
                std::ptr::copy(from as *const u8, to as *mut u8, bytes)
            });
        };
        self.for_each_run(source, |to, from, bytes| {
            match (self.far_at(to, bytes), source.far_at(from, bytes)) {
                (Some(far), None) => transport.copy(Direction::Put, from, far.spot),
                (None, Some(far)) => transport.copy(Direction::Get, to, far.spot),
                _ => unreachable!("one side of every transfer is on this PE"),
            }
        });
        transport.flush();
    }

    /// Shows `copy` the two addresses and the bytes of each stretch that is contiguous in both.
    #[inline]
    fn for_each_run(&self, source: &Self, copy: impl Fn(usize, usize, usize)) {
        let (size, cols) = (self.size(), self.layout.shape[COLS]);
        if !self.rows().is_empty() && self.layout.is_contiguous() && source.layout.is_contiguous() {
            return copy(self.address, source.address, self.layout.len() * size);
        }
        let is_strided = !source.layout.is_contiguous();
        for row in self.rows() {
            let (to, from) = (self.row_address(row), source.row_address(row));
            if self.has_dense_rows() && source.has_dense_rows() {
                if is_strided {
                    prefetch(
                        from.wrapping_add(source.layout.pitch().wrapping_mul(ROWS_AHEAD * size)),
                        cols * size,
                    );
                }
                copy(to, from, cols * size);
                continue;
            }
            let (to_step, from_step) =
                (self.layout.strides[COLS] * size, source.layout.strides[COLS] * size);
            (0..cols).for_each(|col| copy(to + col * to_step, from + col * from_step, size));
        }
    }

    /// Lends `use_row` a dense, aligned row of the same length, which is not device memory.
    fn with_spare_row(&self, use_row: impl FnOnce(Self)) {
        let cols = self.layout.shape[COLS];
        let mut words = vec![0u64; (cols * self.size()).div_ceil(8)];
        use_row(Self {
            address: words.as_mut_ptr() as usize,
            element: self.element,
            layout: Layout::matrix(1, cols, cols),
            home: Home::Tile,
            is_hollow: false,
            far: None,
        });
    }

    fn with_row_bytes(&self, row: usize, access: impl FnOnce(&mut [u8])) {
        let bytes = self.layout.shape[COLS] * self.size();
        // SAFETY: the callers pass dense rows, and never nest two that could overlap.
        access(unsafe { std::slice::from_raw_parts_mut(self.row_address(row) as *mut u8, bytes) });
    }

    /// Shows `read` the bytes of each row in turn.
    pub(super) fn read_rows(&self, mut read: impl FnMut(&[u8])) {
        if self.has_rows_at_hand() {
            let bytes = self.layout.shape[COLS] * self.size();
            for row in self.rows() {
                // SAFETY: the row is dense, and `read` writes no device memory.
                read(unsafe { std::slice::from_raw_parts(self.row_address(row) as _, bytes) });
            }
            return;
        }
        self.with_spare_row(|spare| {
            for row in self.rows() {
                spare.copy_from(&self.row(row));
                spare.with_row_bytes(0, |bytes| read(bytes));
            }
        });
    }

    /// Has `write` fill in the bytes of each row in turn.
    pub(super) fn write_rows(&self, mut write: impl FnMut(usize, &mut [u8])) {
        if self.has_rows_at_hand() {
            return self.rows().for_each(|row| self.with_row_bytes(row, |bytes| write(row, bytes)));
        }
        self.with_spare_row(|spare| {
            for row in self.rows() {
                spare.with_row_bytes(0, |bytes| write(row, bytes));
                self.row(row).copy_from(&spare);
            }
        });
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        let mut all = Vec::with_capacity(self.layout.len() * self.size());
        self.read_rows(|bytes| all.extend_from_slice(bytes));
        all
    }

    pub(super) fn set_bytes(&self, all: &[u8]) {
        self.write_rows(|row, bytes| {
            bytes.copy_from_slice(&all[row * bytes.len()..][..bytes.len()])
        });
    }

    /// The elements, row after row, in the type that they are computed in.
    pub(super) fn read<W: Working>(&self) -> Vec<W> {
        let mut values = Vec::with_capacity(self.layout.len());
        self.read_rows(|bytes| W::widen(self.element, bytes, &mut values));
        values
    }

    pub(super) fn write<W: Working>(&self, values: &[W]) {
        let cols = self.layout.shape[COLS];
        self.write_rows(|row, bytes| W::narrow(self.element, &values[row * cols..][..cols], bytes));
    }

    /// Adds a tensor of the same flat shape, atomically for each element. Floats are converted.
    pub(super) fn add_from(&self, source: &Self) {
        assert!(self.layout.flat() == source.layout.flat());
        self.with_spare_row(|spare| {
            for row in self.rows() {
                spare.assign(&source.row(row));
                let target = self.row(row);
                spare.with_row_bytes(0, |bytes| match self.element {
                    _ if target.far.is_some() => target.add_far_row(bytes),
                    Scalar::F32 => target.add_row(bytes, |x: f32, y| x + y),
                    Scalar::F16 => target.add_row(bytes, |x: f16, y| x + y),
                    Scalar::Bf16 => target.add_row(bytes, |x: bf16, y| x + y),
                    Scalar::I8 => target.add_row(bytes, i8::wrapping_add),
                    Scalar::I16 => target.add_row(bytes, i16::wrapping_add),
                    Scalar::I32 => target.add_row(bytes, i32::wrapping_add),
                    other => unreachable!("the verifier refuses to add `{other}`"),
                });
            }
        });
    }

    /// Copies, and converts between float types.
    pub(super) fn assign(&self, source: &Self) {
        if self.element == source.element {
            self.copy_from(source)
        } else {
            self.write(&source.read::<f32>())
        }
    }

    fn add_far_row(&self, bytes: &[u8]) {
        let runs = bytes.chunks(if self.has_dense_rows() { bytes.len() } else { self.size() });
        for (run, address) in runs.zip(self.addresses()) {
            self.far_at(address, run.len()).expect("the row is far").add(self.element, run);
        }
    }

    /// Swaps whole words, each with as many elements as lie in it, so it is also atomic against
    /// the scalar atomics.
    fn add_row<T: bytemuck::Pod>(&self, bytes: &[u8], add: impl Fn(T, T) -> T) {
        let (mut addends, mut address) = (bytemuck::cast_slice::<u8, T>(bytes), self.address);
        while !addends.is_empty() {
            let first = address % 8 / size_of::<T>();
            let count = if self.has_dense_rows() {
                addends.len().min(8 / size_of::<T>() - first)
            } else {
                1
            };
            // SAFETY: allocations are padded to whole words, so the word around an element exists.
            let word = unsafe { AtomicU64::from_ptr((address & !7) as *mut u64) };
            let _ = word.fetch_update(SeqCst, Relaxed, |mut bits| {
                let elements =
                    &mut bytemuck::cast_slice_mut::<u64, T>(std::slice::from_mut(&mut bits))
                        [first..first + count];
                elements
                    .iter_mut()
                    .zip(addends)
                    .for_each(|(element, &addend)| *element = add(*element, addend));
                Some(bits)
            });
            addends = &addends[count..];
            address = address.wrapping_add(
                count.wrapping_mul(self.layout.strides[COLS]).wrapping_mul(size_of::<T>()),
            );
        }
    }

    /// The addresses of the elements, row after row.
    pub(super) fn addresses(&self) -> impl Iterator<Item = usize> {
        let step = self.layout.strides[COLS].wrapping_mul(self.size());
        self.rows().flat_map(move |row| {
            (0..self.layout.shape[COLS]).map(move |col| self.row_address(row) + col * step)
        })
    }
}

/// How far ahead of a strided copy its rows are prefetched.
const ROWS_AHEAD: usize = 6;

/// Asks for the start of a row. The host's own prefetcher does not cross pages.
#[inline]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch(address: usize, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..bytes.min(1024)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch of any address is harmless.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.wrapping_add(offset) as _) };
    }
}
