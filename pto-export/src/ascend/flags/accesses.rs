//! What each statement does to which resource, and on which pipe.

use pto_ir::ir::{
    Access as Strength, Amo, AmoOp, Bank, CommOp, CorePipe, FifoOp, Function, Intrinsic, Module,
    Opcode, Operand, Operation, Pipe, Role, Row, Space, StatementKind, SyncOp, Type,
};

use super::flow::{Flow, Node, Point};
use super::resources::{Key, Resources};

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) key: Key,
    pub(super) pipe: CorePipe,
    pub(super) writes: bool,
    /// Whether it may go on while later statements are issued. That of a library's call does not.
    pub(super) lasts: bool,
}

/// What one point does.
#[derive(Default)]
pub(super) struct Accesses {
    pub(super) all: Vec<Access>,
    /// Whether the library has every other pipe of these accesses wait for MTE2.
    pub(super) is_staged: bool,
    /// The pipe that tells other cores something, and so must follow all earlier accesses to global memory.
    pub(super) publisher: Option<CorePipe>,
    /// The tracks that a pipe waits for here, on behalf of the loop that follows.
    pub(super) awaited: Vec<(usize, CorePipe)>,
    /// The tracks that count as lasting until here, after the loop that has their accesses.
    pub(super) renewed: Vec<usize>,
}

pub(super) fn of_each(
    module: &Module,
    function: &Function,
    flow: &Flow<'_>,
    resources: &Resources<'_>,
) -> Vec<Accesses> {
    let publishing =
        module.functions.map(|callee| callee.body.contains(&|kind| publishes(callee, kind)));
    let of_point = |point: &Point<'_>| {
        let mut found = Accesses::default();
        let keys = |kind: &StatementKind| {
            Vec::from_iter(kind.operands().filter_map(|operand| resources.key(operand)))
        };
        match (point.node, point.kind()) {
            (Node::Return, _) => found.add_brief(resources.of_calls(), false),
            (_, Some(kind @ (StatementKind::Print { .. } | StatementKind::Panic { .. }))) => {
                keys(kind).into_iter().for_each(|key| found.add_brief(key, false));
            }
            (_, Some(kind @ StatementKind::Call { function: callee, .. })) => {
                keys(kind)
                    .into_iter()
                    .chain([resources.of_calls()])
                    .for_each(|key| found.add(key, CorePipe::V, true));
                found.publisher = publishing[*callee].then_some(CorePipe::V);
            }
            (_, Some(kind @ StatementKind::Operation(operation))) => {
                found.add_operands(module, function, operation, resources);
                found.publisher = publishes(function, kind).then_some(CorePipe::S);
                if let Some((op, position, ring)) = resources.fifo_call(kind) {
                    let bank: Option<Bank> =
                        ring.detour.is_none().then_some(ring.ty.popped(ring.consumer).bank);
                    let pipe: CorePipe =
                        CorePipe::of_slot(ring.consumer == function.mode, function.mode, bank);
                    let taken: Option<Key> =
                        operation.result.and_then(|result| resources.key(Operand::Value(result)));
                    taken
                        .into_iter()
                        .chain([resources.slots(position)])
                        .for_each(|key| found.add(key, pipe, true));
                    found.publisher =
                        matches!(op, FifoOp::Push | FifoOp::PushFixed | FifoOp::PushView)
                            .then_some(pipe);
                }
            }
            _ => {}
        }
        found
    };
    flow.points.iter().map(of_point).collect()
}

/// Whether another core may take the statement as a sign that this one has finished what came before.
fn publishes(function: &Function, kind: &StatementKind) -> bool {
    let space: Option<Space> =
        kind.operands().next().and_then(|first| function.type_of(first).space());
    match kind.opcode() {
        Some(Opcode::Sync(op)) => !matches!(op, SyncOp::Threads | SyncOp::Warp),
        Some(Opcode::Amo(Amo { op, .. })) => op != AmoOp::Fetch,
        Some(Opcode::Store(Strength::Plain)) => space == Some(Space::Peer),
        Some(Opcode::Store(Strength::Volatile) | Opcode::Atomic(_)) => space != Some(Space::Ub),
        Some(Opcode::Intrinsic(Intrinsic::Collective(_))) => {
            kind.operands().any(|operand| function.type_of(operand) == Type::Ccu)
        }
        opcode => matches!(
            opcode,
            Some(
                Opcode::Transfer(_)
                    | Opcode::PutValue
                    | Opcode::Intrinsic(
                        Intrinsic::Notify(_)
                            | Intrinsic::Team(..)
                            | Intrinsic::Comm(CommOp::PutAsync | CommOp::GetAsync)
                    )
            )
        ),
    }
}

impl Accesses {
    fn add(&mut self, key: Key, pipe: CorePipe, writes: bool) {
        self.all.push(Access { key, pipe, writes, lasts: true });
    }

    fn add_brief(&mut self, key: Key, writes: bool) {
        self.all.push(Access { key, pipe: CorePipe::S, writes, lasts: false });
    }

    fn add_operands(
        &mut self,
        module: &Module,
        function: &Function,
        operation: &Operation,
        resources: &Resources<'_>,
    ) {
        let (opcode, row): (Opcode, Row) = (operation.opcode, operation.opcode.row());
        let (operands, scratch) = module.split_scratch(operation);
        scratch
            .and_then(|tile| resources.key(tile))
            .inspect(|&key| self.add(key, CorePipe::V, true));
        let ty = |position: usize| operands.get(position).map(|&operand| function.type_of(operand));
        let bank = |position: usize| {
            if let Some(Type::Tile(tile)) = ty(position) { Some(tile.bank) } else { None }
        };
        let pipe: CorePipe = CorePipe::of(row.pipe, function.mode, bank(0), bank(1));
        self.is_staged =
            !opcode.library_pipes().is_empty() && !matches!(opcode, Opcode::Transfer(_));
        let is_own_access: bool =
            matches!(opcode, Opcode::Load(_) | Opcode::Store(_) | Opcode::Atomic(_))
                && ty(0).and_then(Type::space) != Some(Space::Peer);
        for (position, &operand) in operands.iter().enumerate() {
            let (Some(key), role) = (resources.key(operand), row.role(position)) else { continue };
            let writes: bool = matches!(role, Role::Written | Role::Updated | Role::Scratch);
            match role {
                Role::Value => {}
                Role::Scratch if self.is_staged => {
                    opcode
                        .library_pipes()
                        .iter()
                        .for_each(|&pipe| self.add(key, pipe, pipe != CorePipe::Mte3));
                }
                _ if self.is_staged => {
                    self.add(key, if writes { CorePipe::Mte3 } else { CorePipe::Mte2 }, writes)
                }
                // The scalar unit reads the indices of rows, and issues a copy for each.
                Role::Control
                    if matches!(row.pipe, Pipe::Load | Pipe::Store)
                        && bank(position) == Some(Bank::Ub) =>
                {
                    self.add_brief(key, false);
                }
                _ if pipe == CorePipe::S && !is_own_access => self.add_brief(key, writes),
                _ => self.add(key, pipe, writes),
            }
        }
    }
}
