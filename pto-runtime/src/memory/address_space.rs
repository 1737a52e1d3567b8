//! The memory that one core can reach. It turns the addresses that generated code passes into spans.

#![expect(unsafe_code, reason = "makes the first span of each bank and buffer")]

use std::cell::Cell;
use std::ops::Range;

use pto_ir::ir::Bank;

use super::allocation::Mapping;
use super::span::{Home, Span};

/// What a bank holds before it is written. Zeros would hide a missing initialisation.
const BANK_FILL: u8 = 0xCD;

/// Aligned like a line of the checker's shadow, so that a report does not depend on the host's allocator.
#[derive(Clone)]
#[repr(align(128))]
struct Line(#[expect(dead_code, reason = "it is reached through spans")] Cell<[u8; 128]>);

/// A core's own banks, and the allocations behind its launch's arguments.
pub(crate) struct AddressSpace {
    pe: u32,
    banks: [Vec<Line>; Bank::ALL.len()],
    mappings: Vec<Mapping>,
}

impl AddressSpace {
    /// # Safety
    /// The address space must outlive every use of a span in its banks, and each allocation every
    /// use of a span in that.
    pub(crate) unsafe fn new(
        pe: u32,
        bytes_in: impl Fn(Bank) -> u64,
        mappings: Vec<Mapping>,
    ) -> Self {
        let lines = |n: usize| (bytes_in(Bank::ALL[n]) as usize).div_ceil(size_of::<Line>());
        let banks = std::array::from_fn(|n| vec![Line(Cell::new([BANK_FILL; _])); lines(n)]);
        Self { pe, banks, mappings }
    }

    fn bank(&self, bank: Bank, home: Home) -> Span {
        let lines = self.banks[bank as usize].as_ptr_range();
        // SAFETY: lines are whole words, and the caller of `new` keeps them alive.
        unsafe { Span::new(lines.start as usize..lines.end as usize, home) }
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
        let (mapping, offset) = self.find(address);
        // SAFETY: the caller of `new` keeps the allocation alive.
        unsafe { mapping.span(peer.unwrap_or(self.pe), home) }.slice(offset, len)
    }
}
