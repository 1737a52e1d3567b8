//! One card's cores and streams.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Launch, StreamState};

pub(super) struct Card {
    cores: Mutex<Cores>,
    streams: Mutex<Vec<Arc<StreamState>>>,
}

struct Cores {
    free: u32,
    /// Launches that asked for a core when none was free.
    starved: VecDeque<Arc<Launch>>,
}

impl Card {
    pub(super) fn new(cores: u32) -> Self {
        Self {
            cores: Mutex::new(Cores { free: cores, starved: VecDeque::new() }),
            streams: Mutex::default(),
        }
    }

    /// Takes a core for the launch, or else queues the launch for the next that is released.
    pub(super) fn take_core(&self, launch: &Arc<Launch>) -> bool {
        let mut cores = self.cores.lock();
        if cores.free > 0 {
            cores.free -= 1;
            return true;
        }
        if !cores.starved.iter().any(|waiting| Arc::ptr_eq(waiting, launch)) {
            cores.starved.push_back(launch.clone());
        }
        false
    }

    /// Frees a core, and returns the launches that should ask again.
    pub(super) fn release_core(&self) -> VecDeque<Arc<Launch>> {
        let mut cores = self.cores.lock();
        cores.free += 1;
        std::mem::take(&mut cores.starved)
    }

    pub(super) fn is_starved(&self, launch: &Launch) -> bool {
        self.cores.lock().starved.iter().any(|waiting| std::ptr::eq(&**waiting, launch))
    }

    /// Queued launches refer back to the machine, and would keep it alive after a failure.
    pub(super) fn abandon_launches(&self) {
        self.cores.lock().starved.clear();
        self.streams.lock().drain(..).for_each(|stream| stream.clear());
    }
}

impl super::Machine {
    pub(crate) fn new_stream(&self, pe: u32) -> Arc<StreamState> {
        let (mut streams, stream) =
            (self.cards[pe as usize].streams.lock(), Arc::<StreamState>::default());
        // Neither the host nor any launch refers to the others.
        streams.retain(|stream| Arc::strong_count(stream) > 1);
        streams.push(stream.clone());
        stream
    }

    pub(crate) fn streams(&self, pe: u32) -> Vec<Arc<StreamState>> {
        self.cards[pe as usize].streams.lock().clone()
    }
}
