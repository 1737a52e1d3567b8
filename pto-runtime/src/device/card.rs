//! One card's cores and streams.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use pto_ir::chip::Chip;
use pto_ir::ir::ExecutionMode;
use pto_ir::{Code, Diagnostic, Location};

use super::{Launch, StreamState};
use crate::site::CallSite;

pub(super) struct Card {
    /// The vector cores, and the cube cores.
    cores: [Mutex<Cores>; 2],
    streams: Mutex<Vec<Arc<StreamState>>>,
    /// Where the host has read skipped data.
    skipped_read: OnceLock<CallSite>,
}

struct Cores {
    free: u32,
    /// Launches that asked for a core when none was free.
    starved: VecDeque<Arc<Launch>>,
}

impl Card {
    pub(super) fn new(chip: &Chip) -> Self {
        let cores = [chip.vector_cores, chip.cube_cores]
            .map(|free| Mutex::new(Cores { free, starved: VecDeque::new() }));
        Self { cores, streams: Mutex::default(), skipped_read: OnceLock::new() }
    }

    fn cores_for(&self, launch: &Launch) -> MutexGuard<'_, Cores> {
        self.cores[usize::from(launch.kernel.module.kernel().mode == ExecutionMode::Cube)].lock()
    }

    /// Takes a core for the launch, or else queues the launch for the next that is released.
    ///
    /// On the hardware every block that finds a core starts at once. So the launch reserves them
    /// all now, though it puts them to work only as its blocks wait.
    pub(super) fn take_core(&self, launch: &Arc<Launch>) -> bool {
        let mut cores = self.cores_for(launch);
        let mut reserved = launch.reserved_cores.load(Relaxed);
        if reserved == 0 {
            reserved = launch.unclaimed().min(cores.free.into()) as u32;
            cores.free -= reserved;
        }
        launch.reserved_cores.store(reserved.saturating_sub(1), Relaxed);
        if reserved == 0 && !cores.starved.iter().any(|waiting| Arc::ptr_eq(waiting, launch)) {
            cores.starved.push_back(launch.clone());
        }
        reserved > 0
    }

    /// Frees a core that found no more blocks, and with it the launch's reserve. Returns the
    /// launches that should ask again.
    pub(super) fn release_core(&self, launch: &Launch) -> VecDeque<Arc<Launch>> {
        let mut cores = self.cores_for(launch);
        cores.free += 1 + launch.reserved_cores.swap(0, Relaxed);
        std::mem::take(&mut cores.starved)
    }

    /// The launches that hold no core, or too few.
    pub(super) fn starved(&self) -> Vec<Arc<Launch>> {
        self.cores.iter().flat_map(|cores| cores.lock().starved.clone()).collect()
    }

    /// Queued launches refer back to the machine, and would keep it alive after a failure.
    pub(super) fn abandon_launches(&self) {
        self.cores.iter().for_each(|cores| cores.lock().starved.clear());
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

    pub(crate) fn note_skipped_read(&self, pe: u32, site: CallSite) {
        self.cards[pe as usize].skipped_read.get_or_init(|| site);
    }

    /// At a launch. What a host does with the values that it reads cannot be followed.
    pub(crate) fn warn_of_skipped_read(&self, pe: u32) {
        if let Some(site) = self.cards[pe as usize].skipped_read.get() {
            let warning = Diagnostic::new(
                Code::SkippedRead,
                "the host reads data that was skipped, and then launches a kernel",
            );
            self.warn(
                warning
                    .at(&Location::of_host(site), "")
                    .help("if the launch depends on these values, predict without `--no-data`"),
            );
        }
    }

    pub(crate) fn streams(&self, pe: u32) -> Vec<Arc<StreamState>> {
        self.cards[pe as usize].streams.lock().clone()
    }
}
