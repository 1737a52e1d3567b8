//! The table: a [`Row`] for each operation.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use super::accepts::Accepts;
use super::elementwise::{TileBinary, TileUnary};
use super::intrinsic::{Collective, CommOp, FifoOp, Intrinsic, Line, ReduceOp, Spread, TileOp};
use super::limits::{self, ANY};
use super::opcode::Opcode;
use super::row::CostClass::{self, Arithmetic, Light};
use super::row::Role::{self, Control, Scratch, Updated, Value, Written};
use super::row::{Effect, Pipe, Reach, Row};
use super::scalar::{Access, BinaryOp, Identity, SyncOp};
use super::shmem::{Amo, AmoOp, Form, Quantifier, Reply, Scope, TeamOp, Transfer, Watch};
use crate::types::Scalar;

pub(super) const COPIED: Role = Role::Read(Reach::Copy);
pub(super) const EACH: Role = Role::Read(Reach::Element);
pub(super) const ROWS: Role = Role::Read(Reach::Row);
pub(super) const COLS: Role = Role::Read(Reach::Col);
pub(super) const IF_SET: Role = Role::Read(Reach::Selected(true));
const IF_CLEAR: Role = Role::Read(Reach::Selected(false));

/// A scalar operation that only computes its result. The methods below state how a row differs.
/// What the chips accept has no default, so that no row can leave it out.
pub(super) fn named(spelling: &[&'static str], accepts: Accepts) -> Row {
    Row {
        spelling: spelling.into(),
        since: 1,
        roles: &[],
        effect: Effect::None,
        waits: false,
        scope: Scope::Thread,
        pipe: Pipe::Scalar,
        cost: None,
        accepts,
    }
}

impl Row {
    fn does(self, effect: Effect, roles: &'static [Role]) -> Self {
        Self { effect, roles, ..self }
    }

    pub(super) fn of_version_2(self) -> Self {
        Self { since: 2, ..self }
    }

    fn faults(self) -> Self {
        self.does(Effect::Faults, &[])
    }

    pub(super) fn writes(self, roles: &'static [Role]) -> Self {
        self.does(Effect::Writes, roles)
    }

    fn waiting(self) -> Self {
        Self { waits: true, ..self }
    }

    pub(super) fn on(self, pipe: Pipe) -> Self {
        Self { pipe, ..self }
    }

    fn costs(self, cost: CostClass) -> Self {
        Self { cost: Some(cost), ..self }
    }

    pub(super) fn vector(self, cost: CostClass, roles: &'static [Role]) -> Self {
        self.writes(roles).on(Pipe::Vector).costs(cost)
    }

    /// A call of a whole warp or block, whose spelling ends in the group's name.
    fn shared_by(mut self, scope: Scope) -> Self {
        if scope != Scope::Thread {
            self.spelling.extend([".", scope.name()]);
        }
        Self { scope, ..self }
    }
}

impl Opcode {
    /// Its row of the table.
    pub fn row(self) -> Row {
        let warp =
            |name| named(&["pto.warp.", name], ANY).does(Effect::CrossLane, &[]).on(Pipe::Simt);
        match self {
            Self::Unary(op) => named(&[op.name()], ANY),
            Self::Binary(op) => named(&[op.name()], ANY),
            Self::Compare(op) => named(&[op.name()], ANY),
            Self::MulAdd => named(&["mul_add"], ANY),
            Self::Select => named(&["select"], ANY),
            Self::Cast => named(&["cast"], ANY),
            Self::Bitcast => named(&["bitcast"], ANY),
            Self::CheckIndex => named(&["check_index"], ANY).faults(),
            Self::Identity(which) => identity(which),
            Self::Len => named(&["pto.buffer.len"], ANY),
            Self::Slice => named(&["pto.buffer.slice"], ANY).faults(),
            Self::Reinterpret => named(&["pto.buffer.cast"], ANY).faults(),
            Self::Local => named(&["pto.buffer.local"], ANY),
            Self::Load(Access::Plain) => {
                named(&["pto.mem.load"], ANY).does(Effect::Reads, &[COPIED])
            }
            Self::Load(Access::Volatile) => {
                named(&["pto.mem.load_volatile"], ANY).does(Effect::Polls, &[COPIED])
            }
            Self::Store(Access::Plain) => named(&["pto.mem.store"], ANY).writes(&[Written]),
            Self::Store(Access::Volatile) => {
                named(&["pto.mem.store_volatile"], ANY).writes(&[Written])
            }
            Self::Atomic(op) => named(&["pto.atomic.", op.name()], ANY).writes(&[Updated]),
            Self::Vote(op) => warp(op.name()),
            Self::Shuffle(op) => warp(op.name()),
            Self::Reduce(op) => warp(op.name()),
            Self::Sync(op) => synchronisation(op),
            Self::Transfer(which) => transfer(which),
            Self::PutValue => named(&["pto.shmem.p"], ANY).writes(&[Written]).on(Pipe::Engine),
            Self::GetValue => {
                named(&["pto.shmem.g"], ANY).does(Effect::Polls, &[COPIED]).on(Pipe::Engine)
            }
            Self::Amo(amo) => remote_atomic(amo),
            Self::Intrinsic(intrinsic) => intrinsic.row(),
        }
    }

    /// The effect, given the type of the result: division can fault only on integers.
    pub fn effect(self, result: Option<Scalar>) -> Effect {
        let divides = matches!(self, Self::Binary(BinaryOp::Div | BinaryOp::Rem));
        if divides && result.is_some_and(Scalar::is_integer) {
            return Effect::Faults;
        }
        self.row().effect
    }

    /// Whether the operation moves data between PEs, and so needs an engine.
    pub fn is_remote(self) -> bool {
        self.row().pipe == Pipe::Engine
    }

    /// Whether its result is another tile over the bytes of its first operand.
    pub fn makes_alias(self) -> bool {
        matches!(self, Self::Intrinsic(Intrinsic::Tile(TileOp::Reshape | TileOp::Subview)))
    }

    /// The opcode with this spelling.
    pub fn from_name(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<HashMap<String, Opcode>> =
            LazyLock::new(|| Opcode::all().into_iter().map(|op| (op.to_string(), op)).collect());
        BY_NAME.get(name).copied()
    }
}

fn identity(identity: Identity) -> Row {
    match identity {
        Identity::MyPe => named(&["pto.id.my_pe"], ANY),
        Identity::PeCount => named(&["pto.id.n_pes"], ANY),
        Identity::LaneId => named(&["pto.id.lane_id"], ANY).on(Pipe::Simt),
        Identity::ThreadIdx(axis) => {
            named(&["pto.id.thread_idx.", axis.name()], ANY).on(Pipe::Simt)
        }
        Identity::BlockIdx(axis) => named(&["pto.id.block_idx.", axis.name()], ANY),
        Identity::BlockDim(axis) => named(&["pto.id.block_dim.", axis.name()], ANY),
        Identity::GridDim(axis) => named(&["pto.id.grid_dim.", axis.name()], ANY),
    }
}

fn synchronisation(op: SyncOp) -> Row {
    let row = named(&["pto.", op.name()], ANY).writes(&[]);
    match op {
        SyncOp::Threads => Row { scope: Scope::Block, ..row },
        SyncOp::Warp => row.on(Pipe::Simt),
        SyncOp::BlockFence => row.of_version_2(),
        SyncOp::Cores | SyncOp::MixedCores => row.waiting().of_version_2(),
        SyncOp::ThreadFence | SyncOp::Fence | SyncOp::Quiet => row,
        SyncOp::BarrierAll | SyncOp::SyncAll => row.waiting(),
        SyncOp::BlockBarrierAll | SyncOp::BlockSyncAll => {
            Row { scope: Scope::Block, ..row.waiting() }
        }
    }
}

fn transfer(Transfer { direction, scope, unit, completion, form }: Transfer) -> Row {
    let (direction, unit, completion) = (direction.name(), unit.name(), completion.name());
    let row = match form {
        Form::Contiguous => named(&["pto.shmem.", direction, unit, completion], limits::COPY),
        Form::Strided => named(&["pto.shmem.i", direction, unit, completion], limits::COPY),
        Form::Signalled(update) => named(
            &["pto.shmem.", direction, unit, "_signal", completion, ".", update.name()],
            limits::COPY,
        ),
    };
    row.writes(&[Written, COPIED, Value, Value, Updated]).on(Pipe::Engine).shared_by(scope)
}

fn remote_atomic(Amo { op, reply }: Amo) -> Row {
    let name = match (op, reply) {
        (AmoOp::Swap, Reply::Discarded) => ["", "set"],
        (AmoOp::Fetch | AmoOp::Swap | AmoOp::CompareSwap, _) | (_, Reply::Discarded) => {
            ["", op.name()]
        }
        (AmoOp::Add | AmoOp::And | AmoOp::Or | AmoOp::Xor, _) => ["fetch_", op.name()],
    };
    let suffix = if reply == Reply::Deferred { "_nbi" } else { "" };
    named(&["pto.amo.", name[0], name[1], suffix], ANY).writes(&[Updated, Written]).on(Pipe::Engine)
}

impl Intrinsic {
    /// Its row of the table.
    pub fn row(self) -> Row {
        let by_line = |line| -> &'static [Role] {
            if line == Line::Row { &[Written, ROWS] } else { &[Written, COLS] }
        };
        match self {
            Self::View(op) => named(&["pto.view.", op.name()], ANY).faults(),
            Self::Tile(op) => tile(op),
            Self::Fixed(op) => fixed(op),
            Self::Product(product) => product.row(),
            Self::Fused(op) => op.row(),
            Self::Partial(op) => op.row(),
            Self::Along(line, op) => op.row(line),
            Self::Arrange(op) => op.row(),
            Self::GatherLines(line, pattern) => pattern.row(false, line),
            Self::ScatterLines(line, pattern) => pattern.row(true, line),
            Self::Generate(op) => op.row(),
            Self::Sort(op) => op.row(),
            Self::Quant(op) => op.row(),
            Self::QuantMx(line, rule) => rule.row(line),
            Self::Fifo(op) => fifo(op),
            Self::Pipe(op) => op.row(),
            Self::Unary(op) => {
                let row = named(&["pto.tile.t", op.name()], op.accepts())
                    .vector(op.cost(), &[Written, EACH]);
                if op <= TileUnary::Recip { row } else { row.of_version_2() }
            }
            Self::Binary(op, spread) => {
                let roles: &[Role] = match spread {
                    Spread::Tile | Spread::Scalar => &[Written, EACH],
                    Spread::Each(Line::Row) => &[Written, EACH, ROWS],
                    Spread::Each(Line::Col) => &[Written, EACH, COLS],
                };
                let (name, cost, accepts) = op.form(spread);
                let row = named(&["pto.tile.", name], accepts).vector(cost, roles);
                if op <= TileBinary::Max { row } else { row.of_version_2() }
            }
            Self::Compare(op) => named(&["pto.tile.tcmp.", op.name()], limits::COMPARE)
                .vector(Arithmetic, &[Written, EACH]),
            Self::Convert(mode) => named(&["pto.tile.tcvt.", mode.name()], limits::CONVERT)
                .vector(Arithmetic, &[Written, COPIED]),
            Self::Reduce(line, op) => {
                let accepts = match (line, op) {
                    (Line::Row, ReduceOp::Sum) => limits::ROW_SUM,
                    (Line::Row, ReduceOp::Max | ReduceOp::Min) => limits::ROW_EXTREME,
                    (Line::Col, _) => limits::COL_REDUCTION,
                };
                named(&["pto.tile.t", line.name(), op.name()], accepts)
                    .vector(CostClass::Reduce, by_line(line))
            }
            Self::Expand(line) => {
                let accepts =
                    if line == Line::Row { limits::EXPAND_ROWS } else { limits::EXPAND_COLS };
                named(&["pto.tile.t", line.name(), "expand"], accepts).vector(Light, by_line(line))
            }
            Self::Comm(op) => communication(op),
            Self::Notify(update) => {
                named(&["pto.comm.tnotify.", update.name()], limits::SIGNAL).writes(&[Updated])
            }
            Self::Wait(op) => named(&["pto.comm.twait.", op.name()], limits::SIGNAL)
                .does(Effect::Reads, &[Control])
                .waiting(),
            Self::Test(op) => named(&["pto.comm.ttest.", op.name()], limits::SIGNAL)
                .does(Effect::Polls, &[Control]),
            Self::Collective(op) => collective(op),
            Self::Watch(which) => watch(which),
            Self::TeamQuery(query) => named(&["pto.team.", query.name()], ANY).faults(),
            Self::Team(op, scope) => {
                let roles: &[Role] = match op.combination(Scalar::U8) {
                    Some(_) => &[Value, Written, EACH],
                    None if op == TeamOp::Alltoallv => {
                        &[Value, Written, COPIED, Value, Written, Control]
                    }
                    None => &[Value, Written, COPIED],
                };
                let row = named(&["pto.team.", op.name()], limits::COPY)
                    .writes(roles)
                    .waiting()
                    .shared_by(scope);
                if op <= TeamOp::XorReduce { row } else { row.of_version_2() }
            }
        }
    }
}

fn tile(op: TileOp) -> Row {
    let row = |accepts| named(&["pto.tile.", op.name()], accepts);
    let moves = |accepts| row(accepts).writes(&[Written, COPIED]).on(Pipe::Move).costs(Light);
    match op {
        TileOp::Load => row(limits::LOAD).writes(&[Written, COPIED]).on(Pipe::Load),
        TileOp::Store => row(limits::STORE).writes(&[Written, COPIED]).on(Pipe::Store),
        TileOp::StoreAdd => row(limits::STORE_ADD).writes(&[Updated, COPIED]).on(Pipe::Store),
        TileOp::Move => moves(limits::MOVE),
        TileOp::Extract => moves(limits::EXTRACT),
        TileOp::Insert => moves(limits::INSERT),
        TileOp::Fill => moves(limits::FILL),
        TileOp::Transpose => row(limits::TRANSPOSE).vector(Arithmetic, &[Written, COPIED]),
        TileOp::Pad => row(limits::PAD).vector(Light, &[Written, COPIED]),
        TileOp::Select => {
            row(limits::SELECT).vector(Arithmetic, &[Written, Control, IF_SET, IF_CLEAR])
        }
        TileOp::GatherRows => {
            row(limits::GATHER_ROWS).writes(&[Written, COPIED, Control]).on(Pipe::Load)
        }
        TileOp::ScatterRows => {
            row(limits::SCATTER_ROWS).writes(&[Written, COPIED, Control]).on(Pipe::Store)
        }
        TileOp::Reshape | TileOp::Subview => row(ANY).writes(&[]).of_version_2(),
        TileOp::Prefetch => row(ANY).writes(&[Written, COPIED]).on(Pipe::Load).of_version_2(),
        TileOp::SetValid => row(ANY).writes(&[]),
        TileOp::ValidRows | TileOp::ValidCols | TileOp::Buffer => row(ANY).does(Effect::Reads, &[]),
    }
}

fn fixed(op: TileOp) -> Row {
    let (accepts, roles): (Accepts, &[Role]) = match op {
        TileOp::Store => (limits::FIXED_STORE, &[Written, EACH, Control]),
        TileOp::StoreAdd => (limits::FIXED_STORE, &[Updated, EACH, Control]),
        _ => (limits::FIXED_MOVE, &[Written, EACH, Control]),
    };
    let mut row = Row { accepts, roles, ..tile(op).of_version_2() };
    row.spelling.push("_fp");
    row
}

fn fifo(op: FifoOp) -> Row {
    let row = |accepts| named(&["pto.fifo.", op.name()], accepts).of_version_2();
    match op {
        FifoOp::Push => row(ANY).writes(&[Written, COPIED]).waiting().on(Pipe::Store),
        FifoOp::PushFixed => {
            row(limits::FIXED_STORE).writes(&[Written, EACH, Control]).waiting().on(Pipe::Store)
        }
        FifoOp::Pop => row(ANY).writes(&[Value, COPIED]).waiting().on(Pipe::Load),
        FifoOp::Alloc | FifoOp::PopView => row(ANY).writes(&[]).waiting(),
        FifoOp::PushView | FifoOp::Free => row(ANY).writes(&[]),
        FifoOp::SubBlock => row(ANY).does(Effect::Reads, &[]),
    }
}

fn communication(op: CommOp) -> Row {
    let row = |accepts| named(&["pto.comm.", op.name()], accepts);
    match op {
        CommOp::Put | CommOp::Get => {
            row(limits::STAGED).writes(&[Written, COPIED, Scratch]).on(Pipe::Engine)
        }
        CommOp::PutAdd => {
            row(limits::STAGED_ADD).writes(&[Updated, COPIED, Scratch]).on(Pipe::Engine)
        }
        CommOp::Session => row(limits::SESSION).writes(&[Scratch]),
        CommOp::PutAsync | CommOp::GetAsync => {
            row(limits::BACKGROUND).writes(&[Written, COPIED]).on(Pipe::Engine)
        }
        CommOp::WaitEvent => row(ANY).does(Effect::Reads, &[]).waiting(),
        CommOp::TestEvent => row(ANY).does(Effect::Polls, &[]),
    }
}

fn collective(op: Collective) -> Row {
    const TO_MEMBERS: &[Role] = &[Written, Value, Value, Value, COPIED, Scratch];
    let row = match op {
        Collective::Broadcast => {
            named(&["pto.comm.", "tbroadcast"], limits::STAGED).writes(TO_MEMBERS)
        }
        Collective::Scatter => named(&["pto.comm.", "tscatter"], limits::STAGED).writes(TO_MEMBERS),
        Collective::Gather => named(&["pto.comm.", "tgather"], limits::STAGED)
            .writes(&[COPIED, Value, Value, Value, Written, Scratch]),
        Collective::Reduce(op) => {
            named(&["pto.comm.", "treduce.", op.name()], limits::STAGED_REDUCTION)
                .writes(&[EACH, Value, Value, Value, Written, Scratch])
        }
    };
    row.on(Pipe::Engine).waiting()
}

fn watch(Watch { blocks, quantifier, comparison }: Watch) -> Row {
    let verb = if blocks { "wait_until" } else { "test" };
    let roles: &[Role] = match quantifier {
        Quantifier::First | Quantifier::All | Quantifier::Any => &[Control],
        Quantifier::Some => &[Control, Control, Written, Control],
    };
    let row = named(&["pto.shmem.", verb, quantifier.name(), ".", comparison.name()], ANY);
    Row { waits: blocks, ..row.does(Effect::Polls, roles) }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.row().spelling.concat())
    }
}

impl fmt::Display for Collective {
    /// Writes the name that kernels call it by, without the family's prefix.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&collective(*self).spelling[1..].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_opcode_has_a_name_of_its_own() {
        for opcode in Opcode::all() {
            assert_eq!(Opcode::from_name(&opcode.to_string()), Some(opcode));
        }
    }

    #[test]
    fn the_columns_of_each_row_agree() {
        for opcode in Opcode::all() {
            let row = opcode.row();
            let writes = row.roles.iter().any(|role| matches!(role, Written | Updated | Scratch));
            let reads = row.roles.iter().any(|role| matches!(role, Role::Read(_) | Control));
            assert!(!writes || matches!(row.effect, Effect::Writes | Effect::Polls), "{opcode}");
            assert!(!(reads || row.waits) || !row.effect.is_pure(), "{opcode}");
            assert_eq!(
                row.cost.is_some(),
                matches!(row.pipe, Pipe::Vector | Pipe::Move),
                "{opcode}"
            );
        }
    }
}
