//! The memory that one core can reach. It turns the addresses that generated code passes into spans.

#![expect(unsafe_code, reason = "makes the first span of each bank and buffer")]

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use pto_ir::ir::Bank;

use super::allocation::Mapping;
use super::span::{Home, Span};

/// What a bank holds before it is written. Zeros would hide a missing initialisation.
const BANK_FILL: u8 = 0xCD;

/// Aligned like a line of the checker's shadow, so that a report does not depend on the host's allocator.
#[derive(Clone)]
#[repr(align(128))]
struct Line(#[expect(dead_code, reason = "it is reached through spans")] Cell<[u8; 128]>);

fn lines(bytes: u64) -> Vec<Line> {
    vec![Line(Cell::new([BANK_FILL; _])); (bytes as usize).div_ceil(size_of::<Line>())]
}

/// The slots of the FIFOs that the three cores of a mixed kernel's block share.
#[derive(Clone)]
pub(crate) struct RingMemory(Rc<Vec<Line>>);

impl RingMemory {
    pub(crate) fn new(bytes: u64) -> Self {
        Self(Rc::new(lines(bytes)))
    }
}

/// A core's own banks, its rings, and the allocations behind its launch's arguments.
pub(crate) struct AddressSpace {
    pe: u32,
    banks: [Vec<Line>; Bank::ALL.len()],
    rings: Option<RingMemory>,
    mappings: Vec<Mapping>,
}

impl AddressSpace {
    /// # Safety
    /// The address space must outlive every use of a span in its banks, and each allocation every
    /// use of a span in that.
    pub(crate) unsafe fn new(
        pe: u32,
        bytes_in: impl Fn(Bank) -> u64,
        rings: Option<RingMemory>,
        mappings: Vec<Mapping>,
    ) -> Self {
        Self { pe, banks: std::array::from_fn(|n| lines(bytes_in(Bank::ALL[n]))), rings, mappings }
    }

    fn whole(&self, lines: &[Line], home: Home) -> Span {
        let lines = lines.as_ptr_range();
        // SAFETY: lines are whole words, and the caller of `new` keeps them alive.
        unsafe { Span::new(lines.start as usize..lines.end as usize, home) }
    }

    fn bank(&self, bank: Bank, home: Home) -> Span {
        self.whole(&self.banks[bank as usize], home)
    }

    /// All slots of all FIFOs. A slot is at home wherever its route puts it.
    pub(crate) fn rings(&self, home: Home) -> Span {
        self.rings.as_ref().map_or(Span::empty(home), |rings| self.whole(&rings.0, home))
    }

    pub(crate) fn ub(&self) -> Range<usize> {
        self.bank(Bank::Ub, Home::Local).bytes()
    }

    pub(crate) fn tile(&self, bank: Bank, offset: usize, len: usize) -> Span {
        self.bank(bank, Home::Tile(bank)).slice(offset, len)
    }

    /// The allocation in which this PE has `address`, and the address's offset in it.
    #[inline]
    pub(crate) fn find(&self, address: usize) -> (&Mapping, usize) {
        let found = self.mappings.iter().find_map(|mapping| {
            let own = mapping.copy_of(self.pe);
            own.contains(&address).then(|| (mapping, address - own.start))
        });
        found.expect("a kernel gets global memory only from its arguments")
    }

    /// The bytes at an address of this PE, or with a `peer`, the same bytes of that PE's copy.
    #[inline]
    pub(crate) fn span(&self, address: usize, len: usize, peer: Option<u32>) -> Span {
        let home = peer.map_or(Home::Local, Home::Peer);
        if len == 0 {
            return Span::empty(home);
        }
        if peer.is_none() && self.ub().contains(&address) {
            return self.bank(Bank::Ub, home).slice(address - self.ub().start, len);
        }
        if self.rings.is_some() && self.rings(home).bytes().contains(&address) {
            return self.rings(home).slice(address - self.rings(home).address(), len);
        }
        let (mapping, offset) = self.find(address);
        // SAFETY: the caller of `new` keeps the allocation alive.
        unsafe { mapping.span(peer.unwrap_or(self.pe), home) }.slice(offset, len)
    }
}
