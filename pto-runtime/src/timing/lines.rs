//! Global memory moves whole lines, so strides and short bursts cost more than their bytes.
//!
//! Each burst is taken to start on a line, which keeps times independent of where buffers lie.

use std::ops::Range;

use pto_ir::ir::MAX_RANK;
use smallvec::SmallVec;

use crate::memory::{Layout, Tensor};
use crate::profile::{Constant, Profile};

/// An access as the memory sees it: runs of neighbouring bytes, all of one length.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Bursts {
    len: usize,
    /// A stride in bytes and an extent, for each dimension in which the burst repeats.
    repeats: SmallVec<[(usize, usize); 2]>,
    /// The bytes of the elements.
    bytes: usize,
}

impl Bursts {
    pub(super) fn one(len: usize) -> Self {
        Self { len, repeats: SmallVec::new(), bytes: len }
    }

    pub(super) fn count(&self) -> usize {
        self.repeats.iter().map(|&(_, extent)| extent).product()
    }

    /// Visits the bytes of each burst, given where the first starts.
    pub(super) fn for_each(&self, start: usize, mut visit: impl FnMut(Range<usize>)) {
        for number in 0..self.count() {
            let step = |(address, rest): (usize, usize), &(stride, extent): &(usize, usize)| {
                (address + rest % extent * stride, rest / extent)
            };
            let (address, _): (usize, usize) = self.repeats.iter().fold((start, number), step);
            visit(address..address + self.len);
        }
    }
}

impl Profile {
    pub(super) fn bursts_of(&self, tensor: &Tensor) -> Bursts {
        let Layout { shape, strides } = tensor.layout;
        let dimensions: [(usize, usize); MAX_RANK] =
            std::array::from_fn(|n| (strides[n], shape[n]));
        self.bursts(tensor.element.size() as usize, dimensions)
    }

    /// The bursts of elements of `size` bytes. Each dimension has a stride in elements, and an extent.
    pub(super) fn bursts<const N: usize>(
        &self,
        size: usize,
        mut dimensions: [(usize, usize); N],
    ) -> Bursts {
        let line: usize = self.value(Constant::LineBytes) as usize;
        let bytes: usize = size * dimensions.iter().map(|&(_, extent)| extent).product::<usize>();
        if bytes == 0 {
            return Bursts::one(0);
        }
        dimensions.sort_unstable();
        let mut bursts = Bursts { bytes, ..Bursts::one(size) };
        for (stride, extent) in dimensions.into_iter().filter(|&(_, extent)| extent > 1) {
            // A burst that starts within the lines of the last one continues it.
            if bursts.repeats.is_empty() && stride * size <= bursts.len.next_multiple_of(line) {
                bursts.len += (extent - 1) * stride * size;
            } else {
                bursts.repeats.push((stride * size, extent));
            }
        }
        bursts
    }

    /// The bytes of the lines that hold the bursts.
    pub(super) fn lines(&self, bursts: &Bursts) -> u64 {
        let line: usize = self.value(Constant::LineBytes) as usize;
        // Elements that repeat are still delivered each time.
        (bursts.count() * bursts.len.next_multiple_of(line)).max(bursts.bytes) as u64
    }
}

/// The constant that accounts for a transfer at the pace of `rate`, which moves `lines` for its `bytes`.
pub(super) fn blame(rate: Constant, bytes: u64, lines: u64) -> Constant {
    if lines > 2 * bytes { Constant::LineBytes } else { rate }
}
