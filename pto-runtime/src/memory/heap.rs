//! The space that buffers take on the cards.
//!
//! A symmetric buffer counts against every card, and a private one against its own. Space passes
//! through three states: leased while a host holds the buffer, retired while only launches do, and
//! free. An allocation that only retired space stands in the way of can wait for those launches.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use pto_ir::ir::Scalar;
use pto_ir::lang::Storable;
use pto_ir::{Code, Diagnostic};

use super::arena::Arena;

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
    pub(crate) fn of<T: Storable>(len: usize) -> Self {
        let record = T::__record();
        Self {
            element: record.word(),
            len: len.saturating_mul(record.words()),
            alignment: 1,
            is_zeroed: false,
        }
    }

    pub(super) fn refusal(self, why: String) -> Diagnostic {
        Diagnostic::new(Code::OutOfMemory, format!("cannot allocate {} bytes: {why}", self.bytes()))
    }

    /// The bytes that one copy takes.
    pub(super) fn padded_bytes(self) -> u64 {
        (self.bytes() as u64).max(1).saturating_add(ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT
    }

    fn bytes(self) -> u128 {
        self.len as u128 * u128::from(self.element.size())
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { element, len, alignment, is_zeroed } = *self;
        let zeroed = if is_zeroed { "zeroed " } else { "" };
        let noun = if len == 1 { "element" } else { "elements" };
        write!(f, "{len} {zeroed}{noun} of `{element}`")?;
        if alignment == 1 { Ok(()) } else { write!(f, ", aligned to {alignment}") }
    }
}

/// Tells a world from every other of the process, also from another schedule of the same program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct WorldId(u64);

/// The space taken on every card of a world.
pub(crate) struct Heap {
    pub(crate) world: WorldId,
    card_bytes: u64,
    pub(super) pes: u32,
    arenas: Mutex<Arenas>,
}

struct Arenas {
    symmetric: Arena,
    private: Vec<Arena>,
    /// The host's bytes that have been unmapped since [`Heap::take_freed`] was last called.
    freed: Vec<Range<usize>>,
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

impl Heap {
    pub(crate) fn new(pes: u32, card_bytes: u64) -> Self {
        static WORLDS: AtomicU64 = AtomicU64::new(0);
        let private = (0..pes).map(|_| Arena::new(PRIVATE_BASE)).collect();
        let arenas = Arenas { symmetric: Arena::new(SYMMETRIC_BASE), private, freed: Vec::new() };
        let world = WorldId(WORLDS.fetch_add(1, Relaxed));
        Self { world, card_bytes, pes, arenas: arenas.into() }
    }

    pub(crate) fn take_freed(&self) -> Vec<Range<usize>> {
        std::mem::take(&mut self.arenas.lock().freed)
    }

    /// Whether there is no room now, but will be when the launches that hold dropped buffers end.
    pub(crate) fn will_have_room(&self, owner: Owner, shape: Shape) -> bool {
        let arenas = self.arenas.lock();
        let fits = |measure| {
            shape.bytes() + u128::from(arenas.fullest(owner, measure)) <= self.card_bytes.into()
        };
        !fits(Arena::used) && fits(Arena::leased)
    }

    pub(crate) fn room_for(&self, owner: Owner, shape: Shape) -> Result<(), Diagnostic> {
        self.check_room(&self.arenas.lock(), owner, shape)
    }

    fn check_room(&self, arenas: &Arenas, owner: Owner, shape: Shape) -> Result<(), Diagnostic> {
        let alignment = shape.alignment;
        if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT {
            let message =
                format!("an alignment is a power of two up to {MAX_ALIGNMENT}, not {alignment}");
            return Err(Diagnostic::new(Code::Misaligned, message));
        }
        let free = self.card_bytes.saturating_sub(arenas.fullest(owner, Arena::used));
        if shape.bytes() > free.into() {
            let error = shape.refusal(format!("{free} of the card's {} are free", self.card_bytes));
            let help = "drop buffers first, or give the cards more with `World::card_memory`";
            return Err(error.help(help));
        }
        Ok(())
    }

    /// If there is room, calls `back` and takes the room. Returns the simulated address too.
    pub(super) fn take<T>(
        &self,
        owner: Owner,
        shape: Shape,
        back: impl FnOnce() -> Result<T, Diagnostic>,
    ) -> Result<(u64, T), Diagnostic> {
        let mut arenas = self.arenas.lock();
        self.check_room(&arenas, owner, shape)?;
        let backing = back()?;
        Ok((arenas.of(owner).take(shape.padded_bytes(), shape.alignment), backing))
    }

    /// No host holds these bytes any more, though a launch may.
    pub(super) fn retire(&self, owner: Owner, bytes: u64) {
        self.arenas.lock().of(owner).retire(bytes);
    }

    pub(super) fn give_back(&self, owner: Owner, address: u64, bytes: u64, freed: Range<usize>) {
        let mut arenas = self.arenas.lock();
        arenas.of(owner).give_back(address, bytes);
        arenas.freed.push(freed);
    }
}
