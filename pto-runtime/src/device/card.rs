//! One card's cores and streams.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use pto_ir::chip::Chip;

use super::launch::Launch;
use super::stream::StreamState;

pub(super) struct Card {
    cores: Mutex<Cores>,
    /// In the order of their numbers.
    streams: Mutex<Vec<Arc<StreamState>>>,
}

struct Cores {
    /// The vector cores, and the cube cores.
    free: [u32; 2],
    /// Launches that asked for a core when none was free.
    starved: VecDeque<Arc<Launch>>,
}

impl Card {
    pub(super) fn new(chip: &Chip) -> Self {
        let cores = Cores { free: [chip.vector_cores, chip.cube_cores], starved: VecDeque::new() };
        Self { cores: Mutex::new(cores), streams: Mutex::default() }
    }

    /// Takes the cores for a block, or else queues the launch for the next that are released.
    ///
    /// On the hardware every block that finds a core starts at once. So the launch reserves them
    /// all now, though it puts them to work only as its blocks wait.
    pub(super) fn take_core(&self, launch: &Arc<Launch>) -> bool {
        let (mut cores, each) = (self.cores.lock(), launch.cores_per_block());
        let mut reserved = launch.reserved_cores.load(Relaxed);
        if reserved == 0 {
            let room =
                cores.free.iter().zip(each).filter_map(|(free, each)| free.checked_div(each));
            reserved = room.map(u64::from).fold(launch.unclaimed(), u64::min) as u32;
            cores.free.iter_mut().zip(each).for_each(|(free, each)| *free -= reserved * each);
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
        let (mut cores, each) = (self.cores.lock(), launch.cores_per_block());
        let blocks: u32 = 1 + launch.reserved_cores.swap(0, Relaxed);
        cores.free.iter_mut().zip(each).for_each(|(free, each)| *free += blocks * each);
        let gains = |other: &Arc<Launch>| {
            other.cores_per_block().iter().zip(each).any(|(wanted, freed)| wanted * freed > 0)
        };
        let (helped, others) = std::mem::take(&mut cores.starved).into_iter().partition(gains);
        cores.starved = others;
        helped
    }

    /// The launches that hold no core, or too few.
    pub(super) fn starved(&self) -> Vec<Arc<Launch>> {
        self.cores.lock().starved.iter().cloned().collect()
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
