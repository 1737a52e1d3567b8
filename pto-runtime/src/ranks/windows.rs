//! Under MPI: the symmetric allocations, which all ranks make and free together.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pto_ir::{Code, Diagnostic};

use super::transport::Transport;
use crate::memory::{Allocation, Heap, Lease, Owner, Shape};

/// So many are offered for freeing at once, which keeps the message short.
const MAX_OFFERED: usize = 256;

pub(crate) struct Windows {
    transport: &'static dyn Transport,
    /// By their numbers. Another rank may use one long after this one has dropped it.
    all: Mutex<(u32, BTreeMap<u32, Arc<Allocation>>)>,
}

impl Windows {
    pub(crate) fn new(transport: &'static dyn Transport) -> Self {
        Self { transport, all: Mutex::default() }
    }

    /// The numbers of the windows that neither the host nor any launch holds.
    pub(crate) fn dropped(&self) -> Vec<u32> {
        let all = &self.all.lock().1;
        let unused = all.iter().filter(|(_, allocation)| Arc::strong_count(allocation) == 1);
        unused.map(|(&number, _)| number).take(MAX_OFFERED).collect()
    }

    /// Frees the windows that are due. Every rank must make the same call.
    pub(crate) fn free(&self, is_due: impl Fn(u32) -> bool) {
        let all = &mut self.all.lock().1;
        let due = all.extract_if(.., |&number, _| is_due(number));
        due.for_each(|(number, _)| self.transport.free(number));
    }

    /// Every rank makes the same call.
    pub(crate) fn allocate(
        &self,
        heap: &Arc<Heap>,
        shape: Shape,
    ) -> Result<Arc<Lease>, Diagnostic> {
        let room = heap.room_for(Owner::EveryPe, shape);
        if !self.transport.all(room.is_ok()) {
            return Err(room.err().unwrap_or_else(|| {
                Diagnostic::new(Code::OutOfMemory, "another PE's card has no room for this buffer")
            }));
        }
        let (count, all) = &mut *self.all.lock();
        *count += 1;
        let lease = Lease::new(heap, Owner::EveryPe, shape, |bytes, _| {
            let backing = self.transport.allocate(*count, bytes as usize, shape.is_zeroed);
            backing.map_err(std::io::Error::other)
        })?;
        all.insert(*count, lease.0.clone());
        Ok(lease)
    }
}
