//! Who acts, and what one actor can pass on to another.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use pto_ir::chip::WARP_SIZE;

use crate::site::{CallSite, Site};

/// Threads of one block.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Threads {
    /// Also the single thread of a vector core or a host.
    All,
    Lanes {
        warp: u32,
        mask: u32,
    },
}

impl Threads {
    /// Stands for [`All`](Self::All) where the number of a thread is expected.
    pub(crate) const WHOLE_BLOCK: u32 = 4095;

    pub(crate) fn one(thread: u32) -> Self {
        match thread {
            Self::WHOLE_BLOCK => Self::All,
            _ => Self::Lanes { warp: thread / WARP_SIZE, mask: 1 << (thread % WARP_SIZE) },
        }
    }

    pub(crate) fn each(self) -> impl Iterator<Item = u32> {
        let (first, mut mask) = match self {
            Self::All => (Self::WHOLE_BLOCK, 1),
            Self::Lanes { warp, mask } => (warp * WARP_SIZE, mask),
        };
        std::iter::from_fn(move || {
            let lane = (mask != 0).then(|| mask.trailing_zeros())?;
            mask &= mask - 1;
            Some(first + lane)
        })
    }

    pub(crate) fn first(self) -> u32 {
        self.each().next().expect("some lane is active")
    }

    pub(crate) fn mask(self) -> u32 {
        if let Self::Lanes { mask, .. } = self { mask } else { 1 }
    }
}

/// Threads of a running block, or a host, at a line.
#[derive(Clone, Copy)]
pub(crate) struct Actor {
    /// The mode's number for the running block. A host's is the number of its PE.
    pub(crate) party: usize,
    pub(crate) threads: Threads,
    pub(crate) site: Site,
}

impl Actor {
    pub(crate) fn host(pe: u32, site: CallSite) -> Self {
        Self { party: pe as usize, threads: Threads::All, site: Site::Host(site) }
    }

    /// The thread that stands for a group, between the group's barriers.
    pub(crate) fn leader(self) -> Self {
        Self { threads: Threads::one(self.threads.first()), ..self }
    }
}

/// A host's copy of consecutive elements out of a buffer.
pub(crate) struct HostRead {
    pub(crate) bytes: Range<usize>,
    /// The index of the first in the buffer.
    pub(crate) first: usize,
    pub(crate) element_size: usize,
}

/// What a mode wants handed from one task to another that is ordered after it, such as a vector
/// clock. The device only carries it.
#[derive(Clone)]
pub(crate) struct Token(Arc<dyn Any + Send + Sync>);

impl Token {
    pub(crate) fn new(contents: impl Any + Send + Sync) -> Self {
        Self(Arc::new(contents))
    }

    pub(crate) fn contents<T: Any>(&self) -> &T {
        self.0.downcast_ref().expect("a mode gets back only its own tokens")
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
