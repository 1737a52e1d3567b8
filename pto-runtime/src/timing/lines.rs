//! Global memory moves whole lines, so strides and short bursts cost more than their bytes.
//!
//! Each burst is taken to start on a line, which keeps times independent of where buffers lie.

use pto_ir::ir::MAX_RANK;

use crate::memory::{Layout, Tensor};
use crate::profile::{Constant, Profile};

impl Profile {
    /// The bytes of the lines that hold a tensor.
    pub(super) fn lines_of(&self, tensor: &Tensor) -> u64 {
        let Layout { shape, strides } = tensor.layout;
        let dimensions: [(usize, usize); MAX_RANK] =
            std::array::from_fn(|n| (strides[n], shape[n]));
        self.lines(tensor.element.size() as usize, dimensions)
    }

    /// The same for units of `size` bytes, with a stride in units and an extent for each dimension.
    pub(super) fn lines<const N: usize>(
        &self,
        size: usize,
        mut dimensions: [(usize, usize); N],
    ) -> u64 {
        let line: usize = self.value(Constant::LineBytes) as usize;
        let bytes: usize = size * dimensions.iter().map(|&(_, extent)| extent).product::<usize>();
        if bytes == 0 {
            return 0;
        }
        dimensions.sort_unstable();
        let (mut burst, mut bursts): (usize, usize) = (size, 1);
        for (stride, extent) in dimensions.into_iter().filter(|&(_, extent)| extent > 1) {
            // A burst that starts within the lines of the last one continues it.
            if bursts == 1 && stride * size <= burst.next_multiple_of(line) {
                burst += (extent - 1) * stride * size;
            } else {
                bursts *= extent;
            }
        }
        // Elements that repeat are still delivered each time.
        (bursts * burst.next_multiple_of(line)).max(bytes) as u64
    }
}

/// The constant that accounts for a transfer at the pace of `rate`, which moves `lines` for its `bytes`.
pub(super) fn blame(rate: Constant, bytes: u64, lines: u64) -> Constant {
    if lines > 2 * bytes { Constant::LineBytes } else { rate }
}
