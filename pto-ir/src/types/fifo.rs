//! The queues between the cube core and the two vector cores of a mixed kernel's block.

use std::fmt;

use super::{Bank, Scalar, TileType};
use crate::ir::ExecutionMode;

/// A FIFO of `depth` matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FifoType {
    /// The type of their elements.
    pub element: Scalar,
    /// The rows and columns of an entry, all of which the cube core handles.
    pub whole: [u32; 2],
    /// The most entries that can wait in it.
    pub depth: u32,
    /// What each vector core handles: all of an entry, half of its rows, or half of its columns.
    pub part: [u32; 2],
}

impl FifoType {
    /// A flag counts to this. An odd depth from 5 on would let the producer overwrite unread entries.
    const MAX_DEPTH: u32 = 15;

    /// The rule that it breaks, if it cannot exist.
    pub const fn complaint(self) -> Option<&'static str> {
        let ([rows, cols], [own_rows, own_cols]) = (self.whole, self.part);
        let splits_rows: bool = rows % 2 == 0 && own_rows == rows / 2 && own_cols == cols;
        let splits_cols: bool = cols % 2 == 0 && own_rows == rows && own_cols == cols / 2;
        if self.depth == 0
            || self.depth > Self::MAX_DEPTH
            || (self.depth >= 5 && self.depth % 2 == 1)
        {
            Some("the depth of a FIFO is 1, 3, or an even number up to 14")
        } else if rows == 0 || cols == 0 || rows as u64 * cols as u64 > 1 << 18 {
            Some("an entry of a FIFO has from 1 to 2^18 elements")
        } else if !splits_rows && !splits_cols && self.is_split() {
            Some("a FIFO can be split only along an even extent, into two halves")
        } else {
            None
        }
    }

    /// Whether each vector core has a half of its own.
    pub const fn is_split(self) -> bool {
        self.part[0] != self.whole[0] || self.part[1] != self.whole[1]
    }

    /// The tile that a pop gives to code of this mode.
    pub const fn popped(self, mode: ExecutionMode) -> TileType {
        let (bank, [rows, cols]) = if matches!(mode, ExecutionMode::Cube) {
            (Bank::Mat, self.whole)
        } else {
            (Bank::Ub, self.part)
        };
        TileType { bank, element: self.element, rows, cols }
    }

    /// The consumer frees entries in batches of this many.
    pub const fn period(self) -> u32 {
        if self.depth <= 2 { self.depth } else { self.depth / 2 }
    }
}

impl fmt::Display for FifoType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { element, whole: [rows, cols], depth, part: [own_rows, own_cols] } = self;
        write!(f, "fifo<{element}, {rows}, {cols}, {depth}, {own_rows}, {own_cols}>")
    }
}
