//! A block's background transfers, and the chip's rules for their sessions.
//!
//! In the language, an event ends all earlier transfers of its session. URMA has a queue for each peer,
//! so there it ends only those to the same peer. SDMA keeps a word in the session's scratch tile until
//! the last wait.

use std::ops::Range;

use pto_ir::ir::Engine;

use super::slots::queue_slot;
use crate::action::Event;
use crate::site::Site;

pub(super) struct Transfer {
    pub(super) site: Site,
    time: u64,
    /// Under URMA: the peer, and the number of its queue.
    pub(super) urma: Option<(u32, usize)>,
}

#[derive(Default)]
struct Session {
    /// The number of its queue, once it has a transfer.
    queue: Option<usize>,
    transfers: Vec<Transfer>,
    /// So many have been waited for.
    awaited: usize,
    /// Its scratch tile, and whether the engine uses that.
    scratch: Range<usize>,
    uses_scratch: bool,
    /// For each peer of URMA: its queue, and the session's count at the last transfer there and at the
    /// last that was waited for.
    peers: Vec<Peer>,
}

struct Peer {
    pe: u32,
    queue: usize,
    issued: usize,
    awaited: usize,
}

#[derive(Default)]
pub(super) struct Queues {
    sessions: Vec<Session>,
    count: usize,
    /// The sessions whose scratch tiles are in use.
    busy: Vec<usize>,
}

/// The slots of a transfer: its session's, and under URMA its peer's.
pub(super) type Slots = (u32, Option<u32>);

impl Queues {
    fn session(&mut self, event: Event) -> &mut Session {
        let number = event.session as usize;
        self.sessions.resize_with(self.sessions.len().max(number + 1), Session::default);
        &mut self.sessions[number]
    }

    pub(super) fn open(&mut self, session: Event, scratch: Range<usize>) {
        self.session(session).scratch = scratch;
    }

    /// Gives a transfer its slots. It is issued at `time`, and `peer` is at its other end.
    pub(super) fn issue(
        &mut self,
        event: Event,
        (engine, peer): (Engine, Option<u32>),
        site: Site,
        time: u64,
    ) -> Slots {
        let mut count = self.count;
        let mut new_queue = || {
            count += 1;
            count - 1
        };
        let session = self.session(event);
        let (queue, issued) =
            (*session.queue.get_or_insert_with(&mut new_queue), session.transfers.len() + 1);
        let urma = peer.filter(|_| engine == Engine::Urma).map(|pe| {
            let place = session.peers.iter().position(|peer| peer.pe == pe).unwrap_or_else(|| {
                session.peers.push(Peer { pe, queue: new_queue(), issued, awaited: 0 });
                session.peers.len() - 1
            });
            session.peers[place].issued = issued;
            (pe, session.peers[place].queue)
        });
        session.transfers.push(Transfer { site, time, urma });
        if engine == Engine::Sdma && !std::mem::replace(&mut session.uses_scratch, true) {
            self.busy.push(event.session as usize);
        }
        self.count = count;
        (queue_slot(queue), urma.map(|(_, queue)| queue_slot(queue)))
    }

    /// The slots that have reached some time once the event has occurred, and that time.
    pub(super) fn end(&self, event: Event) -> Option<(Slots, u64)> {
        let session = self.sessions.get(event.session as usize)?;
        let transfer = session.transfers.get((event.count as usize).checked_sub(1)?)?;
        let peer_slot = transfer.urma.map(|(_, queue)| queue_slot(queue));
        Some(((queue_slot(session.queue?), peer_slot), transfer.time))
    }

    /// The block has waited for the event.
    pub(super) fn awaited(&mut self, event: Event) {
        let (count, session) = (event.count as usize, self.session(event));
        session.awaited = session.awaited.max(count);
        let urma = count.checked_sub(1).and_then(|n| session.transfers.get(n)?.urma);
        for peer in
            session.peers.iter_mut().filter(|peer| urma.is_some_and(|(pe, _)| pe == peer.pe))
        {
            peer.awaited = peer.awaited.max(count);
        }
        if session.awaited >= session.transfers.len() {
            session.uses_scratch = false;
            self.busy.retain(|&number| number != event.session as usize);
        }
    }

    /// The last transfer of a session that is using some of these bytes as scratch space.
    pub(super) fn scratch_user(&self, bytes: &Range<usize>) -> Option<&Transfer> {
        let mut sessions = self.busy.iter().map(|&number| &self.sessions[number]);
        let user = sessions.find(|it| it.scratch.start < bytes.end && bytes.start < it.scratch.end);
        user?.transfers.last()
    }

    /// The scratch tile of a session that is using none yet.
    pub(super) fn idle_scratch(&self, event: Event) -> Option<Range<usize>> {
        let session = self.sessions.get(event.session as usize)?;
        (!session.uses_scratch).then(|| session.scratch.clone())
    }

    /// A transfer of URMA that only the wait for another peer's event has covered.
    pub(super) fn implied(&self) -> Option<&Transfer> {
        self.sessions.iter().find_map(|session| {
            let is_implied =
                |peer: &&Peer| peer.awaited < peer.issued && peer.issued <= session.awaited;
            Some(&session.transfers[session.peers.iter().find(is_implied)?.issued - 1])
        })
    }
}
