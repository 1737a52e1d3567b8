//! The FIFOs between the three cores of a mixed kernel's block. They run on one worker.
//!
//! Each core counts the slots that it has taken and those that it has given up. As on the chips, the consumer's
//! credits reach the producer only in batches.

use std::cell::{Cell, RefCell};

use pto_codegen::Stop;
use pto_ir::chip::SUB_BLOCKS;
use pto_ir::ir::{Entity, ExecutionMode};
use pto_ir::{Code, Diagnostic, Ring};
use smallvec::SmallVec;

use super::core::Core;
use crate::action::Token;
use crate::launch_info::{MIXED_CORES, core_name};
use crate::memory::{Home, Layout, RingMemory, Span, Tensor};
use crate::scheduler::{Task, TaskId};
use crate::site::Site;

const SLOT_ALIGNMENT: usize = 128;

/// One core's use of one ring.
#[derive(Default)]
struct Progress {
    taken: Cell<u64>,
    given: Cell<u64>,
    /// By slot: what the mode made of its last handover.
    tokens: RefCell<Vec<Option<Token>>>,
    last_site: Cell<Option<Site>>,
}

struct State {
    ring: &'static Ring,
    /// Of its first slot, in the rings' memory.
    offset: usize,
    cores: [Progress; MIXED_CORES],
}

pub(super) struct Rings {
    states: Vec<State>,
    pub(super) memory: RingMemory,
    waiting: [Cell<Option<TaskId>>; MIXED_CORES],
    has_ended: [Cell<bool>; MIXED_CORES],
}

fn slot_bytes(ring: &Ring) -> usize {
    let [rows, cols] = ring.ty.whole.map(|extent| extent as usize);
    (rows * cols * ring.ty.element.size() as usize).next_multiple_of(SLOT_ALIGNMENT)
}

fn consumes(ring: &Ring, position: usize) -> bool {
    (position == 0) == (ring.consumer == ExecutionMode::Cube)
}

impl Rings {
    pub(super) fn new(rings: &'static [Ring]) -> Self {
        let mut bytes: usize = 0;
        let state = |ring: &'static Ring| {
            let (offset, depth) = (bytes, ring.ty.depth as usize);
            bytes += depth * slot_bytes(ring);
            State {
                ring,
                offset,
                cores: std::array::from_fn(|_| Progress {
                    tokens: vec![None; depth].into(),
                    ..Progress::default()
                }),
            }
        };
        let states: Vec<State> = rings.iter().map(state).collect();
        Self {
            states,
            memory: RingMemory::new(bytes as u64),
            waiting: Default::default(),
            has_ended: Default::default(),
        }
    }

    fn ends<'a>(&'a self, core: &'a Core) -> impl Iterator<Item = End<'a>> {
        self.states.iter().map(move |state| End {
            rings: self,
            state,
            core,
            ring: state.ring,
            consumes: consumes(state.ring, core.position),
        })
    }

    /// The end at which the core pops from, or else pushes to, the FIFO whose value has this number.
    pub(super) fn end<'a>(
        &'a self,
        core: &'a Core,
        number: usize,
        consumes: bool,
    ) -> Option<End<'a>> {
        self.ends(core).find(|end| {
            end.consumes == consumes && end.ring.declaration(core.kernel().mode).index() == number
        })
    }

    /// Whether the core holds the slot at this address, for the entry whose number has these low bits.
    pub(super) fn is_held(&self, core: &Core, address: usize, entry: u16) -> bool {
        self.ends(core).any(|end| {
            end.holds_slot() && end.entry() as u16 == entry && end.slot().bytes().contains(&address)
        })
    }

    /// Has the next change wake the task, unless `is_done`.
    fn watch(&self, task: Task<'_>, position: usize, is_done: bool) -> bool {
        self.waiting[position].set((!is_done).then(|| task.id()));
        is_done
    }

    fn wake(&self, task: Task<'_>) {
        task.wake_local(self.waiting.iter().filter_map(Cell::take));
    }

    /// The core at `position` has run its side to the end.
    pub(super) fn finish(&self, position: usize) {
        self.has_ended[position].set(true);
    }

    /// Makes ready for the next block. An entry that was never popped would keep a chip from draining the ring.
    pub(super) fn drain(&self) -> Result<(), Diagnostic> {
        for state in &self.states {
            let count = |position: usize| state.cores[position].taken.get();
            let is_whole: bool = (0..MIXED_CORES).all(|position| {
                count(position) == count(0)
                    && (consumes(state.ring, position)
                        || state.cores[position].given.get() == count(0))
            });
            if !is_whole {
                let error = Diagnostic::new(
                    Code::Deadlock,
                    format!(
                        "a block ends, but not every entry of {} has been pushed and popped",
                        state.ring.name
                    ),
                );
                let site: Option<Site> = (0..MIXED_CORES)
                    .filter(|&position| !consumes(state.ring, position))
                    .find_map(|position| state.cores[position].last_site.get());
                let error = site
                    .iter()
                    .fold(error, |error, site| error.at(&site.location(), "the last push"));
                return Err(error.note(self.counts(state)).help("all three cores must handle every entry, or a chip waits for ever at the block's end"));
            }
            state.cores.iter().for_each(|core| {
                [&core.taken, &core.given].into_iter().for_each(|count| count.set(0))
            });
        }
        self.has_ended.iter().for_each(|has_ended| has_ended.set(false));
        Ok(())
    }

    /// How far each core has got with a ring.
    fn counts(&self, State { ring, cores, .. }: &State) -> String {
        let of_core = |(position, core): (usize, &Progress)| {
            let (name, taken, given) = (core_name(position), core.taken.get(), core.given.get());
            let ended: &str = if self.has_ended[position].get() { ", and has ended" } else { "" };
            match consumes(ring, position) {
                true => format!("{name} has popped {taken} and freed {given}{ended}"),
                false => format!("{name} has pushed {given}{ended}"),
            }
        };
        let (name, depth, period, all) = (
            &ring.name,
            ring.ty.depth,
            ring.ty.period(),
            Vec::from_iter(cores.iter().enumerate().map(of_core)),
        );
        format!(
            "{name} has {depth} slots, which return to the producer {period} at a time: {}",
            all.join("; ")
        )
    }
}

/// One core's end of one ring.
#[derive(Clone, Copy)]
pub(super) struct End<'a> {
    rings: &'a Rings,
    state: &'a State,
    core: &'a Core,
    pub(super) ring: &'static Ring,
    pub(super) consumes: bool,
}

impl<'a> End<'a> {
    fn own(self) -> &'a Progress {
        &self.state.cores[self.core.position]
    }

    fn other_side(self) -> &'a [Progress] {
        if self.core.position == 0 { &self.state.cores[1..] } else { &self.state.cores[..1] }
    }

    pub(super) fn holds_slot(self) -> bool {
        self.own().taken.get() > self.own().given.get()
    }

    /// The number of the entry that the core holds, or will take next.
    pub(super) fn entry(self) -> u64 {
        self.own().given.get()
    }

    /// The slots that the other side must have given up before the core can take its next.
    fn needed(self) -> u64 {
        let (entry, depth, period) =
            (self.entry(), u64::from(self.ring.ty.depth), u64::from(self.ring.ty.period()));
        if self.consumes {
            entry + 1
        } else {
            (entry / period * period + period).saturating_sub(depth)
        }
    }

    fn slot(self) -> Span {
        let bank = self.ring.ty.popped(self.ring.consumer).bank;
        let home: Home = if self.ring.detour.is_some() { Home::Local } else { Home::Tile(bank) };
        let (index, bytes) =
            ((self.entry() % u64::from(self.ring.ty.depth)) as usize, slot_bytes(self.ring));
        self.core.memory.rings(home).slice(self.state.offset + index * bytes, bytes)
    }

    /// The core's part of the slot.
    pub(super) fn own_part(self) -> Tensor {
        let [[rows, cols], part] = [self.ring.ty.whole, self.ring.ty.part]
            .map(|shape| shape.map(|extent| extent as usize));
        let whole: Tensor =
            Tensor::new(self.slot(), self.ring.ty.element, Layout::matrix(rows, cols, cols));
        let Some(sub_block) = self.core.position.checked_sub(1) else { return whole };
        whole
            .window([sub_block * (rows - part[0]), sub_block * (cols - part[1])], part)
            .expect("a part is inside")
    }

    /// Waits until the core can take its next slot.
    pub(super) fn wait(self, task: Task<'_>) -> Result<(), Stop> {
        let is_ready = || self.other_side().iter().all(|core| core.given.get() >= self.needed());
        task.block_until(|| self.rings.watch(task, self.core.position, is_ready()))
    }

    /// Returns the tokens of the handovers that the core has waited for, and the slot if no one has begun to fill it.
    pub(super) fn take(self) -> (SmallVec<[Token; SUB_BLOCKS]>, Option<Span>) {
        let is_first: bool = self.state.cores.iter().all(|core| core.taken.get() <= self.entry());
        self.own().taken.set(self.entry() + 1);
        let slot: Option<usize> = self
            .needed()
            .checked_sub(1)
            .map(|entry| (entry % u64::from(self.ring.ty.depth)) as usize);
        (
            self.other_side()
                .iter()
                .filter_map(|core| core.tokens.borrow()[slot?].clone())
                .collect(),
            is_first.then(|| self.slot()),
        )
    }

    pub(super) fn give_up(self, task: Task<'_>, site: Site, token: Option<Token>) {
        let own: &Progress = self.own();
        own.tokens.borrow_mut()[(self.entry() % u64::from(self.ring.ty.depth)) as usize] = token;
        own.given.update(|count| count + 1);
        own.last_site.set(Some(site));
        self.rings.wake(task);
    }

    /// For the report of a hang. It completes "waits ...".
    pub(super) fn awaited(self) -> String {
        let (name, entry) = (&self.ring.name, self.entry());
        match self.consumes {
            true => format!("to pop entry {entry} of {name}"),
            false => format!(
                "to push entry {entry} of {name}, which needs the first {} to be freed",
                self.needed()
            ),
        }
    }

    pub(super) fn counts(self) -> String {
        self.rings.counts(self.state)
    }
}
