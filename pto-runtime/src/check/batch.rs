//! Joins the plain accesses that the lanes of a warp report one by one.
//!
//! No other task runs between them, so the checker can wait for the last, and then treat neighbouring
//! elements, or loads of one element, as a single access.

use pto_ir::chip::WARP_SIZE;

use super::event::Kind;
use crate::action::{Actor, Threads};
use crate::memory::Home;

/// Accesses of one element by each of the actor's threads.
#[derive(Clone, Copy)]
pub(crate) struct Elements {
    pub(crate) actor: Actor,
    pub(crate) home: Home,
    pub(crate) address: usize,
    pub(crate) size: usize,
    /// Whether `address` is lane 0's, and the lanes touch consecutive elements.
    pub(crate) is_run: bool,
    /// Whether a later lane is about to make the same access.
    pub(crate) has_more: bool,
}

impl Elements {
    /// The access by all the actor's threads to the same bytes.
    pub(crate) fn alone(actor: Actor, address: usize, size: usize) -> Self {
        Self { actor, home: Home::Local, address, size, is_run: false, has_more: false }
    }

    /// The bytes that these lanes touch.
    pub(super) fn bytes(&self, lanes: std::ops::Range<usize>) -> std::ops::Range<usize> {
        let step = if self.is_run { self.size } else { 0 };
        self.address + lanes.start * step..self.address + (lanes.end - 1) * step + self.size
    }

    /// Adds the `next` lane's access, if one access can stand for both.
    pub(super) fn absorb(&mut self, next: &Self, kind: Kind) -> bool {
        let (Threads::Lanes { warp, mask }, true) = (self.actor.threads, self.home == next.home)
        else {
            return false;
        };
        let start_of_run = |one: &Self| {
            one.address.wrapping_sub((one.actor.threads.first() % WARP_SIZE) as usize * one.size)
        };
        if !self.is_run && mask.is_power_of_two() && start_of_run(self) == start_of_run(next) {
            (self.address, self.is_run) = (start_of_run(self), true);
        }
        let fits = match self.is_run {
            true => self.address == start_of_run(next),
            false => self.address == next.address && kind == Kind::Read,
        };
        if fits {
            self.actor.threads = Threads::Lanes { warp, mask: mask | next.actor.threads.mask() };
        }
        fits
    }
}
