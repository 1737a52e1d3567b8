//! A vector or cube core, while it works on one launch.

#![expect(unsafe_code, reason = "vouches that a core's memory outlives its actions")]

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use pto_ir::ir::{Bank, Entity, Function, FunctionId};

use super::launch::Launch;
use super::machine::Machine;
use super::rings::Rings;
use super::sessions::Sessions;
use super::tiles::Tiles;
use super::trail::Trail;
use crate::memory::AddressSpace;
use crate::scheduler::Task;

type Recruit = Box<dyn FnOnce(Task<'_>)>;

pub(crate) struct Core {
    pub(crate) machine: Arc<Machine>,
    pub(crate) launch: Arc<Launch>,
    pub(crate) memory: AddressSpace,
    /// In a mixed kernel, 0 for the cube core, and 1 or 2 for a vector core. In any other, 0.
    pub(crate) position: usize,
    /// Set in a mixed kernel.
    pub(super) rings: Option<Rc<Rings>>,
    pub(super) tiles: Tiles,
    pub(crate) sessions: Sessions,
    pub(super) trail: Trail,
    /// The mode's number for the running block, if it keeps any.
    pub(crate) agent: Cell<usize>,
    recruit: Cell<Option<Recruit>>,
}

impl Core {
    pub(super) fn new(
        machine: Arc<Machine>,
        launch: Arc<Launch>,
        rings: Option<Rc<Rings>>,
        position: usize,
        recruit: Recruit,
    ) -> Self {
        let (module, mappings) = (&launch.kernel.module, launch.mappings.clone());
        let kernel: &Function = &module.functions[FunctionId::new(position.min(1))];
        let tiles = if kernel.mode.is_simt() { 0 } else { kernel.values.iter().len() };
        let bytes_in = |bank: Bank| {
            if module.is_mixed && bank.mode() != kernel.mode { 0 } else { module.bytes_in(bank) }
        };
        let shared = rings.as_ref().map(|rings| rings.memory.clone());
        Self {
            // SAFETY: a block ends only when its actions have landed, and the launch holds its
            // buffers until every block has ended. Once the world is stopping, nothing lands.
            memory: unsafe { AddressSpace::new(launch.geometry.pe, bytes_in, shared, mappings) },
            position,
            rings,
            tiles: Tiles::new(tiles),
            sessions: Sessions::default(),
            trail: Trail::default(),
            agent: Cell::new(0),
            recruit: Cell::new(Some(recruit)),
            machine,
            launch,
        }
    }

    pub(super) fn kernel_id(&self) -> FunctionId {
        FunctionId::new(self.position.min(1))
    }

    /// The function that its blocks start with.
    pub(crate) fn kernel(&self) -> &'static Function {
        self.function(self.kernel_id())
    }

    pub(super) fn function(&self, id: FunctionId) -> &'static Function {
        &self.launch.kernel.module.functions[id]
    }

    /// The block is about to wait for something outside itself, which may be a later block. So the
    /// first such call puts one more core to work.
    pub(crate) fn recruit(&self, task: Task<'_>) {
        if let Some(recruit) = self.recruit.take() {
            recruit(task);
        }
    }
}
