//! What a core knows of its tiles.
//!
//! A tile's *handle* is one word: its offset in its bank, the number of the value that declares it, and
//! a *generation*. The generation moves on when the space is given to another tile, so that a handle
//! which has outlived its tile is refused.

use std::cell::Cell;

const NUMBER_SHIFT: u32 = 32;
const GENERATION_SHIFT: u32 = 52;

#[derive(Clone, Copy)]
pub(super) struct Handle(pub(super) u64);

impl Handle {
    pub(super) fn offset(self) -> usize {
        self.0 as u32 as usize
    }

    /// `usize::MAX` for the handle in a variable that nothing has set.
    pub(super) fn number(self) -> usize {
        (((self.0 % (1 << GENERATION_SHIFT)) >> NUMBER_SHIFT) as usize).wrapping_sub(1)
    }

    fn generation(self) -> u64 {
        self.0 >> GENERATION_SHIFT
    }
}

#[derive(Clone, Default)]
pub(super) struct TileState {
    pub(super) valid: Cell<[u32; 2]>,
    /// The rows and columns that it has room for.
    pub(super) capacity: Cell<[u32; 2]>,
    /// The number of the value that owns its space: its own, unless it is an alias.
    owner: Cell<usize>,
    generation: Cell<u64>,
}

/// The state of each tile, by the number of its value.
pub(super) struct Tiles {
    states: Vec<TileState>,
    has_aliases: Cell<bool>,
}

impl Tiles {
    pub(super) fn new(values: usize) -> Self {
        Self { states: vec![TileState::default(); values], has_aliases: Cell::new(false) }
    }

    /// The tile's state, or else the number of its owner if its space has been taken away.
    #[inline(always)]
    pub(super) fn get(&self, handle: Handle) -> Result<&TileState, Option<usize>> {
        let state: &TileState = self.states.get(handle.number()).ok_or(None)?;
        let owner: usize = state.owner.get();
        if self.states[owner].generation.get() == handle.generation() {
            Ok(state)
        } else {
            Err(Some(owner))
        }
    }

    /// The number of the value that owns the tile's space.
    pub(super) fn owner(&self, handle: Handle) -> usize {
        self.states[handle.number()].owner.get()
    }

    /// Whether any two tiles have shared bytes so far.
    #[inline(always)]
    pub(super) fn has_aliases(&self) -> bool {
        self.has_aliases.get()
    }

    /// A tile that starts so many bytes into `whole`, and lasts as long. All of it is valid.
    pub(super) fn make_alias(
        &self,
        number: usize,
        whole: Handle,
        skipped: usize,
        capacity: [u32; 2],
    ) -> Handle {
        self.has_aliases.set(true);
        self.make(number, self.owner(whole), whole.offset() + skipped, capacity)
    }

    pub(super) fn valid_regions(&self) -> impl Iterator<Item = [u32; 2]> {
        self.states.iter().map(|state| state.valid.get())
    }

    /// Ends every tile that lies in the space of this value.
    pub(super) fn release(&self, owner: usize) {
        self.states[owner]
            .generation
            .update(|old| (old + 1) % (1 << (u64::BITS - GENERATION_SHIFT)));
    }

    /// A tile in the space of `owner`, all of which is valid.
    pub(super) fn make(
        &self,
        number: usize,
        owner: usize,
        offset: usize,
        capacity: [u32; 2],
    ) -> Handle {
        let state: &TileState = &self.states[number];
        state.valid.set(capacity);
        state.capacity.set(capacity);
        state.owner.set(owner);
        Handle(
            self.states[owner].generation.get() << GENERATION_SHIFT
                | (number as u64 + 1) << NUMBER_SHIFT
                | offset as u64,
        )
    }
}
