//! One card's cores and streams.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, MutexGuard};
use pto_ir::chip::Chip;
use pto_ir::ir::ExecutionMode;

use super::launch::Launch;
use super::stream::StreamState;

pub(super) struct Card {
    /// The vector cores, and the cube cores.
    cores: [Mutex<Cores>; 2],
    /// In the order of their numbers.
    streams: Mutex<Vec<Arc<StreamState>>>,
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
        Self { cores, streams: Mutex::default() }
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

    pub(super) fn add_stream(&self, id: u64) -> Arc<StreamState> {
        let (mut streams, stream) = (self.streams.lock(), Arc::new(StreamState::new(id)));
        // No host can use the others again.
        streams.retain(|stream| Arc::strong_count(stream) > 1 || !stream.is_empty());
        streams.push(stream.clone());
        stream
    }

    /// The stream of a launch that has not ended.
    pub(super) fn stream(&self, id: u64) -> Arc<StreamState> {
        let streams = self.streams.lock();
        streams[streams.partition_point(|stream| stream.id < id)].clone()
    }

    pub(super) fn streams(&self) -> Vec<Arc<StreamState>> {
        self.streams.lock().clone()
    }

    /// Streams that wait for each other would keep their launches alive after a failure.
    pub(super) fn clear(&self) {
        self.streams.lock().drain(..).for_each(|stream| stream.clear());
    }
}
