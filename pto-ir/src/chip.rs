//! The chips that can be simulated, and the facts about each.

use crate::keyword::keywords;

/// Threads in a warp.
pub const WARP_SIZE: u32 = 32;
/// The most threads that any SIMT block may have.
pub const MAX_BLOCK_THREADS: u32 = 2048;
/// The most PEs in one world.
pub const MAX_PES: u32 = 16384;
/// Every allocation in the Unified Buffer starts at a multiple of this many bytes.
pub const UB_ALIGNMENT: u64 = 32;

const KIB: u64 = 1024;

keywords! {
    /// A chip to compile for and to simulate.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Target {
        Ascend910B = "ascend910b",
        Ascend910C = "ascend910c",
        #[default]
        Ascend950 = "ascend950",
    }
}

/// What the compiler and the simulator know of a chip.
#[derive(Debug)]
#[non_exhaustive]
pub struct Chip {
    /// Vector cores (AIV). A block holds one until it ends.
    pub vector_cores: u32,
    /// Bytes of Unified Buffer for a kernel without SIMT code.
    pub ub_bytes: u64,
    /// Bytes of Unified Buffer left beside the SIMT data cache; `None` if the chip has no SIMT.
    pub simt_ub_bytes: Option<u64>,
}

const ASCEND_910: Chip = Chip { vector_cores: 48, ub_bytes: 192 * KIB, simt_ub_bytes: None };
const ASCEND_950: Chip =
    Chip { vector_cores: 64, ub_bytes: 248 * KIB, simt_ub_bytes: Some(216 * KIB) };

impl Target {
    /// The facts about this chip.
    #[doc(hidden)]
    pub const fn chip(self) -> &'static Chip {
        match self {
            Self::Ascend910B | Self::Ascend910C => &ASCEND_910,
            Self::Ascend950 => &ASCEND_950,
        }
    }
}
