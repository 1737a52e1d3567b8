//! Which loops may be waiting for another task, and what must stay the same for that to be so.
//!
//! A loop's *slice* is all that decides its exits, its faults, its barriers and its writes. If an
//! iteration leaves the slice's variables as they were, and finds the same in the slice's memory as
//! the one before, then so will the next. The loop is waiting, whatever else it computes.
//!
//! A *tally* is a write that may change with every iteration though no exit depends on it, such as a
//! count of attempts. It is left out of the slice, and the device makes sure that no waiting task
//! reads what it writes. That check is by address, so any choice of tallies is safe.

use std::collections::{BTreeSet, HashMap};

use pto_ir::ir::{
    Access, CommOp, Direction, Effect, Function, Intrinsic, Label, Module, Opcode, Operand,
    Operation, Pipe, Region, Reply, Role, Scope, Space, Statement, StatementKind, SyncOp, TileOp,
    Type, Value, Variable,
};

use super::StatementKey;
use super::counters::{Period, counters};
use super::dependence::{Definitions, Graph, Node, Root, accumulates};
use crate::device::Bearing;

/// A loop with more levels of loops inside is not analysed, which keeps compiling linear.
const MAX_HEIGHT: usize = 8;

/// A whole buffer that any point of the function can name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Buffer {
    /// A parameter, or an allocation in UB.
    pub(crate) value: Value,
    /// For an allocation: its offset in bytes, and its number of elements.
    pub(crate) allocation: Option<[u64; 2]>,
}

/// What the code of a loop that may be waiting has to watch.
pub(crate) struct Watch {
    /// Whether it reads with an atomic, a volatile load, a remote read or a test.
    pub(crate) polls: bool,
    pub(crate) has_barrier: bool,
    pub(crate) is_innermost: bool,
    /// The variables of the slice that the loop assigns.
    pub(crate) variables: BTreeSet<Variable>,
    /// A round takes a multiple of this. It stands for the counters that are not among the variables.
    pub(crate) period: Period,
    /// Each stands for accesses that are too many to report, or whose addresses drift.
    pub(crate) buffers: Vec<(Buffer, Bearing)>,
    bearings: HashMap<StatementKey, Bearing>,
}

impl Watch {
    /// `None` if the device need not hear of the statement.
    pub(crate) fn bearing(&self, statement: &Statement) -> Option<Bearing> {
        self.bearings.get(&statement.into()).copied()
    }
}

/// The loops of one function.
#[derive(Default)]
pub(crate) struct Loops {
    /// Those whose course may depend on what other tasks write.
    pub(crate) polling: BTreeSet<Label>,
    /// Those that may be waiting.
    pub(crate) watched: HashMap<Label, Watch>,
}

impl Loops {
    pub(crate) fn of(module: &Module, function: &Function) -> Self {
        let (definitions, polls) = (Definitions::of(function), poll_test(module, function));
        let mut loops = Self::default();
        function.body.walk(&mut |statement| {
            let StatementKind::Loop { label, body } = &statement.kind else { return };
            let polls = body.contains(&polls);
            loops.polling.extend(polls.then_some(*label));
            if height(body) > MAX_HEIGHT {
                return;
            }
            let graph = Graph::of(&definitions, body);
            let this = Loop { module, definitions: &definitions, graph, polls };
            let exits = this.graph.slice(this.graph.exits.iter().copied());
            let reads_memory = this.members(&exits).any(|node| !node.read.is_empty());
            let watch = (polls || reads_memory).then(|| this.watch());
            if let Some(watch) = watch.filter(|watch| !this.always_advances(&exits, watch)) {
                loops.polling.extend(this.only_spins(&exits).then_some(*label));
                loops.watched.insert(*label, watch);
            }
        });
        loops
    }
}

fn height(region: &Region) -> usize {
    let of_statement = |Statement { kind, .. }: &Statement| {
        let inner = kind.regions().map(height).max().unwrap_or(0);
        inner + usize::from(matches!(kind, StatementKind::Loop { .. }))
    };
    region.0.iter().map(of_statement).max().unwrap_or(0)
}

/// Whether a statement of `function` reads what other tasks may write.
fn poll_test<'a>(
    module: &'a Module,
    function: &'a Function,
) -> Box<dyn Fn(&StatementKind) -> bool + 'a> {
    let used = function.used_values();
    let is_peer = |operand| function.type_of(operand).space() == Some(Space::Peer);
    Box::new(move |kind| {
        let is_used = kind.result().is_some_and(|result| used.contains(&result));
        match (kind, kind.opcode()) {
            (StatementKind::Call { function, .. }, _) => {
                let callee = &module.functions[*function];
                callee.body.contains(&poll_test(module, callee))
            }
            (_, Some(Opcode::Load(Access::Volatile) | Opcode::Atomic(_) | Opcode::GetValue)) => {
                is_used
            }
            (_, Some(Opcode::Load(Access::Plain))) => is_used && kind.operands().any(is_peer),
            (_, Some(Opcode::Amo(amo))) => is_used || amo.reply == Reply::Deferred,
            (_, Some(Opcode::Transfer(transfer))) => transfer.direction == Direction::Get,
            (_, Some(Opcode::Intrinsic(intrinsic))) => {
                is_used && intrinsic.row().effect == Effect::Polls
            }
            _ => false,
        }
    })
}

/// Whether the operation meets other tasks, or asks what memory cannot tell.
fn is_progress(opcode: Opcode) -> bool {
    match opcode {
        Opcode::Sync(_) => opcode.row().waits,
        Opcode::Transfer(transfer) => transfer.scope == Scope::Block,
        Opcode::Intrinsic(intrinsic) => matches!(
            intrinsic,
            Intrinsic::Team(..)
                | Intrinsic::Collective(_)
                | Intrinsic::Comm(CommOp::Session | CommOp::TestEvent)
        ),
        _ => false,
    }
}

/// Whether all that a call does shows in its arguments' memory once it has returned.
fn is_self_contained(callee: &Function) -> bool {
    let is_plain = |&parameter: &Value| {
        let ty = callee.values[parameter].ty;
        matches!(ty, Type::Scalar(_) | Type::Buffer(Space::Gm | Space::Sym | Space::Ub, _))
    };
    let reaches_out = |opcode: Opcode| {
        let row = opcode.row();
        let signals = row.role(0) == Role::Updated || opcode == Opcode::Store(Access::Volatile);
        signals || row.waits || row.pipe == Pipe::Engine
    };
    callee.parameters.iter().all(is_plain)
        && callee.values.iter().all(|(_, value)| value.ty.space() != Some(Space::Peer))
        && !callee.body.contains(&|kind| kind.opcode().is_some_and(reaches_out))
}

struct Loop<'a> {
    module: &'a Module,
    definitions: &'a Definitions<'a>,
    graph: Graph<'a>,
    polls: bool,
}

impl Loop<'_> {
    fn members<'s>(&'s self, slice: &'s [bool]) -> impl Iterator<Item = &'s Node<'s>> {
        self.graph.nodes.iter().filter(|node| slice[node.id])
    }

    /// Whether every iteration steps a count that an exit depends on, in a variable of the watch or in
    /// memory. Such a loop is never waiting.
    fn always_advances(&self, exits: &[bool], watch: &Watch) -> bool {
        // A poller may well step by what it has found, which may be 0.
        let is_step = |step: Operand| step.constant().map_or(!self.polls, |step| step.bits() != 0);
        let in_variable = counters(self.definitions, &self.graph).iter().any(|counter| {
            exits[counter.assignment.id]
                && is_step(counter.step)
                && watch.variables.contains(&counter.variable)
        });
        let in_memory = |node: &Node<'_>| match node.statement.kind {
            StatementKind::Operation(Operation {
                opcode: opcode @ (Opcode::Atomic(_) | Opcode::Amo(_)),
                ref operands,
                ..
            }) => {
                accumulates(opcode)
                    && self.definitions.is_global(operands[0])
                    && is_step(operands[1])
            }
            _ => false,
        };
        in_variable || self.members(exits).filter(|node| node.is_certain).any(in_memory)
    }

    /// Whether the exits depend on nothing that the loop builds up, so that it can only be a spin.
    fn only_spins(&self, exits: &[bool]) -> bool {
        let is_global = |&operand: &Operand| self.definitions.is_global(operand);
        !self.members(exits).any(|node| node.written.iter().any(is_global))
            && !self.graph.drifting(|id| exits[id], true).contains(&true)
    }

    fn buffer(&self, operand: Operand) -> Option<Buffer> {
        let Root::Value(value) = self.definitions.root(operand)? else { return None };
        let allocation = match (
            self.definitions.function.values[value].ty,
            self.definitions.statement(Operand::Value(value)),
        ) {
            (Type::Buffer(Space::Gm | Space::Sym | Space::Ub, _), None) => None,
            (Type::Buffer(..), Some(&StatementKind::Allocate { len, offset, .. })) => {
                Some([offset?, len])
            }
            _ => return None,
        };
        Some(Buffer { value, allocation })
    }

    fn watch(&self) -> Watch {
        let graph = &self.graph;
        // These act on other tasks or on a tile's shape, so they are in the slice whatever they yield.
        let is_pinned = |node: &&Node<'_>| match node.statement.kind.opcode() {
            Some(
                Opcode::Sync(SyncOp::Threads)
                | Opcode::Intrinsic(Intrinsic::Tile(TileOp::SetValid)),
            ) => true,
            Some(opcode) => opcode.row().waits || is_progress(opcode),
            None => matches!(node.statement.kind, StatementKind::Call { .. }),
        };
        let mut seeds = [&graph.exits[..], &graph.faults].concat();
        seeds.extend(graph.nodes.iter().filter(is_pinned).map(|node| node.id));
        let needed = graph.slice(seeds.iter().copied());
        let drifts = graph.drifting(|id| !needed[id], false);
        for node in graph.nodes.iter().filter(|node| !node.written.is_empty()) {
            if !drifts[node.id] {
                seeds.push(node.id);
            } else if !drifts[node.place]
                || node.written.iter().any(|&operand| self.buffer(operand).is_none())
            {
                seeds.push(node.place);
            }
        }
        let slice = graph.slice(seeds);

        let (variables, buffers, bearings) = Default::default();
        let mut watch = Watch {
            polls: self.polls,
            has_barrier: false,
            is_innermost: true,
            period: Period::ONE,
            variables,
            buffers,
            bearings,
        };
        for node in &graph.nodes {
            let (kind, is_member) = (&node.statement.kind, slice[node.id]);
            watch.is_innermost &= !node.is_nested;
            watch.has_barrier |= kind.opcode() == Some(Opcode::Sync(SyncOp::Threads));
            if let (StatementKind::Set { variable, .. }, true) = (kind, is_member) {
                watch.variables.insert(*variable);
            }
            let Some(bearing) = self.bearing(node, is_member) else { continue };
            let is_local =
                |operand| self.definitions.function.type_of(operand).space() != Some(Space::Peer);
            let is_plain = matches!(
                kind.opcode(),
                Some(Opcode::Load(Access::Plain) | Opcode::Store(Access::Plain))
            ) && kind.operands().all(is_local);
            let whole = match bearing {
                Bearing::Tally if !slice[node.place] => node.written.clone(),
                Bearing::Input | Bearing::Tally if is_plain && node.is_nested => {
                    [&node.read[..], &node.written].concat()
                }
                _ => Vec::new(),
            };
            let whole =
                Vec::from_iter(whole.into_iter().filter_map(|operand| self.buffer(operand)));
            if whole.is_empty() || !is_plain {
                watch.bearings.insert(node.statement.into(), bearing);
            }
            for buffer in whole {
                if !watch.buffers.contains(&(buffer, bearing)) {
                    watch.buffers.push((buffer, bearing));
                }
            }
        }
        for counter in
            counters(self.definitions, graph).iter().filter(|counter| slice[counter.assignment.id])
        {
            let own = counter.period(self.definitions, graph, &slice);
            if let Some(period) = own.and_then(|own| watch.period.with(own)) {
                watch.period = period;
                watch.variables.remove(&counter.variable);
            }
        }
        watch
    }

    fn bearing(&self, node: &Node<'_>, is_member: bool) -> Option<Bearing> {
        Some(match node.statement.kind {
            StatementKind::Set { index: Some(_), .. } if is_member => Bearing::Progress,
            StatementKind::Call { function, .. }
                if !is_self_contained(&self.module.functions[function]) =>
            {
                Bearing::Progress
            }
            StatementKind::Operation(Operation { opcode, .. }) if is_progress(opcode) => {
                Bearing::Progress
            }
            _ if node.read.is_empty() && node.written.is_empty() => return None,
            _ if is_member => Bearing::Input,
            _ if node.written.is_empty() => return None,
            _ => Bearing::Tally,
        })
    }
}
