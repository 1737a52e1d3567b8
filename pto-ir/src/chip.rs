//! The chips that can be simulated, and the facts about each.

pub use crate::ir::Target;
use crate::ir::{Bank, Engine, ExecutionMode};

/// Threads in a warp.
pub const WARP_SIZE: u32 = 32;
/// The most threads that any SIMT block may have.
pub const MAX_BLOCK_THREADS: u32 = 2048;
/// The most PEs in one world.
pub const MAX_PES: u32 = 16384;
/// Every allocation on a core starts at a multiple of this many bytes.
pub const UB_ALIGNMENT: u64 = 32;

/// The vector cores that work beside each cube core.
pub const SUB_BLOCKS: usize = 2;
/// The numbers that share one MX scale.
pub const MX_GROUP: usize = 32;

const KIB: u64 = 1024;

/// Chips that accept the same instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// The 910B and the 910C.
    Ascend910,
    /// The 950.
    Ascend950,
}

impl Family {
    /// Every family, in declaration order.
    pub const ALL: &'static [Self] = &[Self::Ascend910, Self::Ascend950];
}

/// What the compiler and the simulator know of a chip.
#[derive(Debug)]
#[non_exhaustive]
pub struct Chip {
    /// Whose rules it follows.
    pub family: Family,
    /// Vector cores (AIV). A block holds one until it ends.
    pub vector_cores: u32,
    /// Cube cores (AIC). Likewise.
    pub cube_cores: u32,
    /// Bytes in each [`Bank`] of a core.
    bank_bytes: [u64; Bank::ALL.len()],
    /// Bytes of Unified Buffer left beside the SIMT data cache; `None` if the chip has no SIMT.
    pub simt_ub_bytes: Option<u64>,
    /// Whether SDMA can write to a peer, and not only read.
    pub sdma_writes: bool,
    /// Whether it has URMA.
    pub has_urma: bool,
    /// The most PEs in a collective of its CCU; `None` if it has none.
    pub ccu_members: Option<u32>,
    /// Whether a cube core and its vector cores can write to each other's banks.
    pub has_direct_routes: bool,
    /// The transfers of one session that may be in flight.
    pub queue_depth: u64,
}

const ASCEND_910: Chip = Chip {
    family: Family::Ascend910,
    vector_cores: 48,
    cube_cores: 24,
    bank_bytes: [192 * KIB, 512 * KIB, 64 * KIB, 64 * KIB, 128 * KIB, KIB, 2 * KIB, 0, 0],
    simt_ub_bytes: None,
    sdma_writes: true,
    has_urma: false,
    ccu_members: None,
    has_direct_routes: false,
    queue_depth: 64,
};

const ASCEND_950: Chip = Chip {
    family: Family::Ascend950,
    vector_cores: 64,
    cube_cores: 32,
    bank_bytes: [
        248 * KIB,
        512 * KIB,
        64 * KIB,
        64 * KIB,
        256 * KIB,
        4 * KIB,
        4 * KIB,
        4 * KIB,
        4 * KIB,
    ],
    simt_ub_bytes: Some(216 * KIB),
    sdma_writes: false,
    has_urma: true,
    ccu_members: Some(16),
    has_direct_routes: true,
    ..ASCEND_910
};

impl Chip {
    /// The bytes of a bank that a kernel may use.
    pub const fn capacity(&self, bank: Bank, has_simt_code: bool) -> u64 {
        match (bank, self.simt_ub_bytes) {
            (Bank::Ub, Some(bytes)) if has_simt_code => bytes,
            _ => self.bank_bytes[bank as usize],
        }
    }

    /// The cores that run blocks of this mode.
    pub const fn cores(&self, mode: ExecutionMode) -> u32 {
        if matches!(mode, ExecutionMode::Cube) { self.cube_cores } else { self.vector_cores }
    }

    /// The engine for large transfers in the background.
    pub const fn best_dma(&self) -> Engine {
        if self.has_urma { Engine::Urma } else { Engine::Sdma }
    }
}

impl Target {
    /// The number of vector cores on a card.
    pub const fn vector_cores(self) -> u32 {
        self.chip().vector_cores
    }

    /// The number of cube cores on a card.
    pub const fn cube_cores(self) -> u32 {
        self.chip().cube_cores
    }

    /// What a card has, in a few lines for people to read.
    pub fn describe(self) -> String {
        let chip = self.chip();
        let banks = Bank::ALL
            .iter()
            .filter(|bank| !bank.is_auxiliary())
            .map(|&bank| format!("{} {} KiB", bank.title(), chip.capacity(bank, false) / KIB));
        let extras = [
            (chip.has_urma, ", URMA"),
            (chip.ccu_members.is_some(), ", CCU"),
            (chip.simt_ub_bytes.is_some(), "; runs SIMT code"),
        ];
        format!(
            "{} vector cores, {} cube cores\n{}\nMTE, SDMA{}",
            chip.vector_cores,
            chip.cube_cores,
            Vec::from_iter(banks).join(", "),
            String::from_iter(extras.into_iter().filter_map(|(has, name)| has.then_some(name)))
        )
    }

    /// The facts about this chip.
    #[doc(hidden)]
    pub const fn chip(self) -> &'static Chip {
        match self {
            Self::Ascend910B | Self::Ascend910C => &ASCEND_910,
            Self::Ascend950 => &ASCEND_950,
        }
    }
}
