//! What CUDA spells in its own way.

use pto_ir::ir::{
    Function, FunctionId, Identity, Intrinsic, Opcode, Operand, Operation, Quantifier, Scope,
    Shuffle, Space, StatementKind, SyncOp, Table, Type, Value, Vote, Watch,
};

use super::{exits, shmem};
use crate::cpp::{Dialect, Expression, Printed, Printer, Refusal, call, element_type, wait};

pub(super) struct Cuda<'a> {
    pub(super) functions: &'a Table<FunctionId, String>,
}

pub(super) fn no_tiles(what: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        format!("CUDA has no {what}"),
        "export tile kernels with `--export ascend:DIR`, or write this one as SIMT code",
    )
}

impl Dialect for Cuda<'_> {
    fn operation(&self, printer: &mut Printer<'_>, operation: &Operation) -> Printed {
        let (opcode, operands): (Opcode, &[Operand]) = (operation.opcode, &operation.operands);
        if let Some(ty @ Type::View(..)) =
            operation.result.map(|result| printer.function.values[result].ty)
        {
            return Err(no_tiles(format_args!("`{ty}`")));
        }
        let masked = |printer: &mut Printer<'_>, name: &str| {
            call(name, [printer.mask()].into_iter().chain(printer.operands(operands)))
        };
        let first =
            |blocks: bool, comparison| Watch { blocks, quantifier: Quantifier::First, comparison };
        Ok(Some(match opcode {
            Opcode::Identity(which) => identity(printer.function, which),
            Opcode::Atomic(op) => {
                let mut all: Vec<Expression> = printer.operands(operands);
                all[0] = all[0].method("first", ["1"]);
                call(format!("rs::atomic_{op}"), all)
            }
            Opcode::Vote(Vote::Ballot) => masked(printer, "__ballot_sync"),
            Opcode::Vote(vote) => call("bool", [masked(printer, &format!("__{vote}_sync"))]),
            Opcode::Shuffle(shuffle) => masked(printer, &format!("rs::{}", Shuffle::name(shuffle))),
            Opcode::Reduce(reduction) => masked(printer, &format!("rs::{reduction}")),
            Opcode::Sync(op) => synchronisation(printer, op)?,
            Opcode::Transfer(transfer) => shmem::transfer(printer, transfer, operands),
            Opcode::PutValue | Opcode::GetValue => shmem::element(printer, opcode, operands),
            Opcode::Amo(amo) => shmem::atomic(printer, amo, operands),
            Opcode::Intrinsic(Intrinsic::Notify(update)) => {
                shmem::notify(printer, update, operands)
            }
            Opcode::Intrinsic(Intrinsic::Wait(comparison)) => {
                wait(printer, first(true, comparison), operands)
            }
            Opcode::Intrinsic(Intrinsic::Test(comparison)) => {
                wait(printer, first(false, comparison), operands)
            }
            Opcode::Intrinsic(Intrinsic::Watch(watch)) => wait(printer, watch, operands),
            Opcode::Intrinsic(Intrinsic::Team(op, scope)) => {
                shmem::team(printer, op, scope, operands)
            }
            _ => return Err(no_tiles(format_args!("`{opcode}`"))),
        }))
    }

    fn allocate(
        &self,
        printer: &mut Printer<'_>,
        result: Value,
        len: u64,
        offset: u64,
    ) -> Result<(), Refusal> {
        let Type::Buffer(_, element) = printer.function.values[result].ty else {
            return Err(no_tiles("tiles"));
        };
        let buffer: Expression =
            call(format!("rs::shared<{}>", element_type(element)), [offset, len]);
        printer.define(result, buffer, pto_ir::ir::Effect::None);
        Ok(())
    }

    /// The block has the callee's shape already, and all its threads have run the vector code so far.
    fn call(
        &self,
        printer: &mut Printer<'_>,
        callee: FunctionId,
        _: [Operand; 3],
        arguments: Vec<Expression>,
    ) -> Result<(), Refusal> {
        printer.line(call(&self.functions[callee], arguments));
        printer.line("__syncthreads()");
        Ok(())
    }

    fn release(&self, printer: &mut Printer<'_>, operation: &Operation) {
        if shmem::needs_release(printer, operation.opcode, &operation.operands) {
            printer.line("rs::release()");
        }
    }

    fn acquired(&self, read: Expression, space: Option<Space>) -> Expression {
        call(
            if space == Some(Space::Ub) { "rs::acquired_in_block" } else { "rs::acquired" },
            [read],
        )
    }

    fn needs_mask(&self, statement: &StatementKind) -> bool {
        exits::needs_mask(statement)
    }
}

fn identity(function: &Function, which: Identity) -> Expression {
    Expression::simple(match which {
        Identity::MyPe => "rs::my_pe()".into(),
        Identity::PeCount => "rs::n_pes()".into(),
        Identity::LaneId => "rs::lane_id()".into(),
        Identity::BlockDim(_) if !function.mode.is_simt() => "1u".into(),
        Identity::ThreadIdx(axis) => format!("threadIdx.{axis}"),
        Identity::BlockIdx(axis) => format!("blockIdx.{axis}"),
        Identity::BlockDim(axis) => format!("blockDim.{axis}"),
        Identity::GridDim(axis) => format!("gridDim.{axis}"),
    })
}

fn synchronisation(printer: &Printer<'_>, op: SyncOp) -> Result<Expression, Refusal> {
    let name: String = match op {
        SyncOp::Warp => return Ok(call("__syncwarp", [printer.mask()])),
        SyncOp::Threads => "__syncthreads".into(),
        // The plain fence covers only one GPU.
        SyncOp::ThreadFence => "__threadfence_system".into(),
        SyncOp::BlockFence => "__threadfence_block".into(),
        SyncOp::Fence => "nvshmem_fence".into(),
        SyncOp::Quiet => "nvshmem_quiet".into(),
        SyncOp::BarrierAll => shmem::name("barrier_all", Scope::Thread),
        SyncOp::SyncAll => shmem::name("sync_all", Scope::Thread),
        SyncOp::BlockBarrierAll => shmem::name("barrier_all", Scope::Block),
        SyncOp::BlockSyncAll => shmem::name("sync_all", Scope::Block),
        SyncOp::Cores | SyncOp::MixedCores => {
            return Err(no_tiles("barrier of vector or cube cores"));
        }
    };
    Ok(call(name, [""]))
}
