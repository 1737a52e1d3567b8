//! The cards' global memory.
//!
//! Each allocation is a host mapping of its own, so it costs only the pages that are touched. The
//! addresses that users see are simulated, and are handed out by an [`Arena`].

mod allocation;
mod arena;
mod windows;

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use pto_ir::ir::Scalar;
use pto_ir::lang::scalar::Element;
use pto_ir::{Code, Diagnostic};

use self::allocation::Backing;
pub(crate) use self::allocation::{Allocation, Lease, Window};
use self::arena::Arena;
pub(crate) use self::windows::Windows;

/// Allocations start at multiples of this.
const ALIGNMENT: u64 = 512;
const MAX_ALIGNMENT: u64 = 1 << 30;
const SYMMETRIC_BASE: u64 = 0x1000_0000_0000;
const PRIVATE_BASE: u64 = 0x5000_0000_0000;

/// Whose memory an allocation takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Pe(u32),
    EveryPe,
}

/// What is asked of an allocation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Shape {
    pub(crate) element: Scalar,
    pub(crate) len: usize,
    /// Of the simulated address, in bytes.
    pub(crate) alignment: u64,
    /// Whether the program may rely on the zeros that all new memory holds.
    pub(crate) is_zeroed: bool,
}

impl Shape {
    pub(crate) fn of<T: Element>(len: usize) -> Self {
        Self { element: T::SCALAR, len, alignment: 1, is_zeroed: false }
    }

    fn refusal(self, why: String) -> Diagnostic {
        Diagnostic::new(Code::OutOfMemory, format!("cannot allocate {} bytes: {why}", self.bytes()))
    }

    fn bytes(self) -> u128 {
        self.len as u128 * u128::from(self.element.size())
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} {}{} of `{}`",
            self.len,
            if self.is_zeroed { "zeroed " } else { "" },
            if self.len == 1 { "element" } else { "elements" },
            self.element
        )?;
        if self.alignment == 1 { Ok(()) } else { write!(f, ", aligned to {}", self.alignment) }
    }
}

/// The space taken on every card of a world.
pub(crate) struct Memory {
    card_bytes: u64,
    pes: u32,
    arenas: Mutex<Arenas>,
    /// In check mode: the host's bytes that have been unmapped, until the checker has heard of it.
    freed: Option<Mutex<Vec<Range<usize>>>>,
}

struct Arenas {
    symmetric: Arena,
    private: Vec<Arena>,
}

impl Arenas {
    fn of(&mut self, owner: Owner) -> &mut Arena {
        match owner {
            Owner::Pe(pe) => &mut self.private[pe as usize],
            Owner::EveryPe => &mut self.symmetric,
        }
    }

    /// The most bytes that `measure` finds on any of the owner's cards.
    fn fullest(&self, owner: Owner, measure: fn(&Arena) -> u64) -> u64 {
        let private = match owner {
            Owner::Pe(pe) => measure(&self.private[pe as usize]),
            Owner::EveryPe => self.private.iter().map(measure).max().unwrap_or(0),
        };
        private + measure(&self.symmetric)
    }
}

impl Memory {
    pub(crate) fn new(pes: u32, card_bytes: u64, is_checked: bool) -> Arc<Self> {
        let private = (0..pes).map(|_| Arena::new(PRIVATE_BASE)).collect();
        Arc::new(Self {
            card_bytes,
            pes,
            freed: is_checked.then(Mutex::default),
            arenas: Mutex::new(Arenas { symmetric: Arena::new(SYMMETRIC_BASE), private }),
        })
    }

    pub(crate) fn take_freed(&self) -> Vec<Range<usize>> {
        self.freed.as_ref().map(|freed| std::mem::take(&mut *freed.lock())).unwrap_or_default()
    }

    /// Whether there is no room now, but will be when the launches that hold dropped buffers end.
    pub(crate) fn will_have_room(&self, owner: Owner, shape: Shape) -> bool {
        let arenas = self.arenas.lock();
        let fits = |measure| {
            shape.bytes() + u128::from(arenas.fullest(owner, measure)) <= self.card_bytes.into()
        };
        !fits(Arena::used) && fits(Arena::leased)
    }

    fn room_for(&self, owner: Owner, shape: Shape) -> Result<(), Diagnostic> {
        self.check_room(&self.arenas.lock(), owner, shape)
    }

    fn check_room(&self, arenas: &Arenas, owner: Owner, shape: Shape) -> Result<(), Diagnostic> {
        if !shape.alignment.is_power_of_two() || shape.alignment > MAX_ALIGNMENT {
            let message = format!(
                "an alignment is a power of two up to {MAX_ALIGNMENT}, not {}",
                shape.alignment
            );
            return Err(Diagnostic::new(Code::Misaligned, message));
        }
        let free = self.card_bytes.saturating_sub(arenas.fullest(owner, Arena::used));
        if shape.bytes() > free.into() {
            let error = shape.refusal(format!("{free} of the card's {} are free", self.card_bytes));
            return Err(
                error.help("drop buffers first, or give the cards more with `World::card_memory`")
            );
        }
        Ok(())
    }

    pub(crate) fn allocate(
        self: &Arc<Self>,
        owner: Owner,
        shape: Shape,
    ) -> Result<Arc<Lease>, Diagnostic> {
        let copies = if owner == Owner::EveryPe { self.pes } else { 1 };
        self.allocate_with(owner, shape, |bytes| allocation::map(bytes, copies))
    }

    /// `back` takes the bytes of one copy.
    fn allocate_with(
        self: &Arc<Self>,
        owner: Owner,
        shape: Shape,
        back: impl FnOnce(u64) -> std::io::Result<Backing>,
    ) -> Result<Arc<Lease>, Diagnostic> {
        let mut arenas = self.arenas.lock();
        self.check_room(&arenas, owner, shape)?;
        let padded =
            (shape.bytes() as u64).max(1).saturating_add(ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        let backing = back(padded)
            .map_err(|error| shape.refusal(format!("the host cannot map them: {error}")))?;
        let address = arenas.of(owner).take(padded, shape.alignment);
        Ok(Arc::new(Lease(Arc::new(Allocation::new(
            self.clone(),
            owner,
            backing,
            address,
            padded,
        )))))
    }
}
