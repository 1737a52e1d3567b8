//! Packets, which carry their own flag and are polled with volatile loads.
//!
//! Such a load races with no write. But if two launches accept the same flag in the same word, and the
//! second's packet is not ordered before its poll, that poll may as well take the first's.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::event::{Event, Observer, Origin};
use super::report::{self, Finding};
use super::shadow::Access;
use super::vector_clock::VectorClock;

#[derive(Default)]
pub(super) struct Packets {
    by_address: BTreeMap<usize, Packet>,
    /// A fault in memory that has been freed since.
    found: Option<pto_ir::Diagnostic>,
}

struct Packet {
    /// The last poll, its thread, and the flag that it saw.
    poll: (Arc<Event>, u32),
    flag: u64,
    /// The last poll of the launch before, if it saw the same flag.
    earlier: Option<Origin>,
    /// The writes since that one; and the first, while nothing is known to order it.
    writes: u32,
    racing: Option<(Arc<Event>, u32)>,
    /// The writes since the last poll, and the first of them.
    unpolled: (u32, Option<(Arc<Event>, u32)>),
}

impl Packet {
    fn verdict(&self, address: usize) -> Finding {
        match (&self.earlier, &self.racing) {
            (Some(earlier), Some(write)) => {
                Err(report::stale_packet(&self.poll, earlier, write, address))
            }
            _ => Ok(()),
        }
    }
}

impl Packets {
    pub(super) fn polled(
        &mut self,
        address: usize,
        poll: (Arc<Event>, u32),
        clock: &VectorClock,
        flag: u64,
    ) -> Finding {
        let first = || Packet {
            poll: poll.clone(),
            flag,
            earlier: None,
            writes: 0,
            racing: None,
            unpolled: (0, None),
        };
        let packet = self.by_address.entry(address).or_insert_with(first);
        let (writes, write) = std::mem::take(&mut packet.unpolled);
        if !packet.poll.0.origin.has_execution_of(&poll.0.origin) {
            packet.verdict(address)?;
            (packet.earlier, packet.writes, packet.racing) =
                (Some(packet.poll.0.origin.clone()), writes, write);
        }
        let observer = Observer { clock, origin: &poll.0.origin, delivers_to: None };
        packet.racing.take_if(|(write, thread)| {
            packet.writes > 1 || observer.follows(poll.1, write, *thread)
        });
        packet.earlier.take_if(|_| flag != packet.flag);
        (packet.poll, packet.flag) = (poll, flag);
        Ok(())
    }

    pub(super) fn written(&mut self, access: &Access<'_>, bytes: Range<usize>) {
        for (&address, packet) in self.by_address.range_mut(bytes) {
            let write = (access.event.clone(), access.thread_at(address));
            (packet.writes, packet.unpolled.0) = (packet.writes + 1, packet.unpolled.0 + 1);
            if packet.writes == 1
                && !access.observer.follows(write.1, &packet.poll.0, packet.poll.1)
            {
                packet.racing = Some(write.clone());
            }
            packet.unpolled.1.get_or_insert(write);
        }
    }

    pub(super) fn forget(&mut self, bytes: Range<usize>) {
        for (address, packet) in self.by_address.extract_if(bytes, |_, _| true) {
            self.found = self.found.take().or_else(|| packet.verdict(address).err());
        }
    }

    /// Only a launch's last poll of a word is known to have accepted what it saw.
    pub(super) fn finish(&mut self) -> Finding {
        let mut left = Vec::from_iter(std::mem::take(&mut self.by_address));
        // Host addresses differ from run to run, and a seed must replay exactly.
        left.sort_by_key(|(_, packet)| {
            (packet.poll.0.origin.execution.pe, packet.poll.0.origin.execution.ordinal)
        });
        self.found.take().map_or(Ok(()), Err)?;
        left.iter().try_for_each(|(address, packet)| packet.verdict(*address))
    }
}
