//! Which memory each buffer, view and tile may stand for.
//!
//! A *resource* is memory that is ordered as a whole: allocations whose placed bytes overlap, parameters
//! that overlap, or the slots of a ring. Resources whose tiles pass through one variable form a *class*. A
//! tile that is read from such a variable is one member of its class, and only the run tells which.

use std::collections::HashMap;

use pto_ir::ir::{
    Bank, Entity, FifoOp, Function, Intrinsic, Opcode, Operand, Operation, Region, Space,
    Statement, StatementKind, Table, Type, Value, Variable,
};
use pto_ir::{Code, Diagnostic, Ring};

/// A name for one resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) class: Class,
    pub(super) member: Member,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Class {
    pub(super) number: usize,
    /// Whether other cores can reach it without a FIFO.
    pub(super) is_global: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Member {
    /// The one with this number in its class.
    Fixed(u32),
    /// The one that this value was given when it was last defined.
    Chosen(Value),
}

impl Key {
    /// The only member of a class.
    pub(super) fn only(class: Class) -> Self {
        Self { class, member: Member::Fixed(0) }
    }

    pub(super) fn chooser(self) -> Option<Value> {
        if let Member::Chosen(value) = self.member { Some(value) } else { None }
    }

    pub(super) fn may_be(self, other: Self) -> bool {
        self == other || (self.class == other.class && self.chooser().or(other.chooser()).is_some())
    }
}

/// Disjoint sets of nodes.
struct Partition(Vec<usize>);

impl Partition {
    fn find(&mut self, mut node: usize) -> usize {
        while self.0[node] != node {
            self.0[node] = self.0[self.0[node]];
            node = self.0[node];
        }
        node
    }

    fn unite(&mut self, nodes: [usize; 2]) {
        let [first, second] = nodes.map(|node| self.find(node));
        self.0[first.max(second)] = first.min(second);
    }
}

/// By variable and index: the node of the handle that it is known to hold.
type Held = HashMap<Variable, HashMap<Option<Operand>, usize>>;

/// The nodes are the values, the variables, the calls, and for each ring its slots and the tiles that it pops into.
pub(super) struct Resources<'a> {
    function: &'a Function,
    rings: &'a [Ring],
    /// The node that each handle was derived from.
    origins: Table<Value, Option<usize>>,
    keys: Vec<Key>,
    members: HashMap<Class, u32>,
}

struct Builder<'a> {
    resources: Resources<'a>,
    same: Partition,
    classes: Partition,
    /// The nodes that stand for some member of their class, and not for one resource.
    is_choice: Vec<bool>,
    /// Choices that are kept where no number can follow them. Their classes become single resources.
    lost: Vec<usize>,
    error: Option<Diagnostic>,
}

impl<'a> Resources<'a> {
    /// A ring's own nodes: its slots, and at most two tiles that entries from global memory land in.
    const RING_NODES: usize = 3;

    pub(super) fn new(
        function: &'a Function,
        rings: &'a [Ring],
        overlapping: &[[usize; 2]],
    ) -> Result<Self, Diagnostic> {
        let origins: Table<Value, Option<usize>> = function.values.map(|_| None);
        let resources =
            Self { function, rings, origins, keys: Vec::new(), members: HashMap::new() };
        let count: usize = resources.ring_node(rings.len());
        let [same, classes] = [(); 2].map(|()| Partition(Vec::from_iter(0..count)));
        let mut builder = Builder {
            resources,
            same,
            classes,
            is_choice: vec![false; count],
            lost: Vec::new(),
            error: None,
        };
        for &parameter in &function.parameters {
            if is_handle(function.values[parameter].ty) {
                builder.resources.origins[parameter] = Some(parameter.index());
            }
        }
        for pair in overlapping {
            builder.identify(pair.map(|position| function.parameters[position].index()));
        }
        builder.identify_placed();
        builder.region(&function.body, Held::new());
        builder.finish()
    }

    fn variable_node(&self, variable: Variable) -> usize {
        self.function.values.iter().len() + variable.index()
    }

    fn call_node(&self) -> usize {
        self.function.values.iter().len() + self.function.variables.iter().len()
    }

    fn ring_node(&self, ring: usize) -> usize {
        self.call_node() + 1 + ring * Self::RING_NODES
    }

    /// `None` for an operand that has no elements.
    pub(super) fn key(&self, operand: Operand) -> Option<Key> {
        let value: Value = operand.value()?;
        let is_fifo: bool = matches!(self.function.values[value].ty, Type::Fifo(_));
        self.origins[value].filter(|_| !is_fifo).map(|node| self.keys[node])
    }

    /// The class of the tiles that a variable holds.
    pub(super) fn class_in(&self, variable: Variable) -> Option<Class> {
        let holds_tiles: bool = matches!(self.function.variables[variable].ty, Type::Tile(_));
        holds_tiles.then(|| self.keys[self.variable_node(variable)].class)
    }

    pub(super) fn members(&self, class: Class) -> u32 {
        self.members.get(&class).copied().unwrap_or(1)
    }

    /// Stands for all that a SIMT function does.
    pub(super) fn of_calls(&self) -> Key {
        self.keys[self.call_node()]
    }

    pub(super) fn slots(&self, ring: usize) -> Key {
        self.keys[self.ring_node(ring)]
    }

    /// The first of the tiles that a ring in global memory pops into, by turns.
    pub(super) fn first_landing(&self, ring: usize) -> Key {
        self.keys[self.ring_node(ring) + 1]
    }

    /// If it is a call on a FIFO: which one, and on which ring, with that ring's position.
    pub(super) fn fifo_call(&self, kind: &StatementKind) -> Option<(FifoOp, usize, &'a Ring)> {
        let StatementKind::Operation(Operation {
            opcode: Opcode::Intrinsic(Intrinsic::Fifo(op)),
            operands,
            ..
        }) = kind
        else {
            return None;
        };
        let (fifo, mode) = (self.origins[operands.first()?.value()?]?, self.function.mode);
        let consumes: bool = matches!(op, FifoOp::Pop | FifoOp::PopView | FifoOp::Free);
        let is_meant = |ring: &Ring| {
            ring.declaration(mode).index() == fifo && (ring.consumer == mode) == consumes
        };
        self.rings.iter().position(is_meant).map(|position| (*op, position, &self.rings[position]))
    }
}

fn is_handle(ty: Type) -> bool {
    matches!(ty, Type::Buffer(..) | Type::View(..) | Type::Tile(_) | Type::Fifo(_))
}

impl<'a> Builder<'a> {
    fn identify(&mut self, nodes: [usize; 2]) {
        self.same.unite(nodes);
        self.classes.unite(nodes);
    }

    fn identify_placed(&mut self) {
        let (function, mut placed) =
            (self.resources.function, Vec::<(Bank, u64, u64, usize)>::new());
        function.body.walk(&mut |statement| {
            let StatementKind::Allocate { result, len, offset: Some(start) } = statement.kind
            else {
                return;
            };
            let ty: Type = function.values[result].ty;
            let bank: Bank = match ty {
                Type::Tile(tile) => tile.bank,
                // A FIFO keeps its space to itself.
                Type::Fifo(_) => return,
                _ => Bank::Ub,
            };
            placed.push((
                bank,
                start,
                start + len * u64::from(ty.element().size()),
                result.index(),
            ));
        });
        placed.sort_unstable();
        let mut group: Option<(Bank, u64, usize)> = None;
        for (bank, start, end, node) in placed {
            match &mut group {
                Some((own_bank, own_end, first)) if *own_bank == bank && start < *own_end => {
                    *own_end = end.max(*own_end);
                    self.identify([*first, node]);
                }
                _ => group = Some((bank, end, node)),
            }
        }
    }

    fn region(&mut self, region: &Region, mut held: Held) {
        for statement in &region.0 {
            let forget = |held: &mut Held| {
                statement.kind.regions().for_each(|inner| {
                    inner.walk(&mut |inner| {
                        if let StatementKind::Set { variable, .. } = inner.kind {
                            held.remove(&variable);
                        }
                    })
                });
            };
            if let StatementKind::Loop { .. } = statement.kind {
                forget(&mut held);
            }
            statement.kind.regions().for_each(|inner| self.region(inner, held.clone()));
            forget(&mut held);
            self.statement(statement, &mut held);
        }
    }

    /// Joins a handle with the variable that it passes through.
    fn pass(&mut self, node: usize, variable: Variable) {
        let nodes: [usize; 2] = [node, self.resources.variable_node(variable)];
        match self.resources.function.variables[variable].ty {
            Type::Tile(_) => {
                self.is_choice[nodes[1]] = true;
                self.classes.unite(nodes);
            }
            _ => {
                self.lost.extend(self.is_choice[node].then_some(node));
                self.identify(nodes);
            }
        }
    }

    fn statement(&mut self, Statement { kind, location }: &Statement, held: &mut Held) {
        let function: &Function = self.resources.function;
        if let StatementKind::Set { variable, index, value: Operand::Value(value) } = *kind
            && let Some(node) = self.resources.origins[value]
        {
            let position = |index: Option<Operand>| index?.constant().map(|it| it.as_integer());
            let known = held.entry(variable).or_default();
            known.retain(|&other, _| {
                position(other).zip(position(index)).is_some_and(|(x, y)| x != y)
            });
            known.insert(index, node);
            self.pass(node, variable);
        }
        let fifo_call = self.resources.fifo_call(kind);
        let takes_fifo: bool =
            kind.operands().any(|operand| matches!(function.type_of(operand), Type::Fifo(_)));
        if takes_fifo && kind.opcode().is_some() && fifo_call.is_none() {
            let error = Diagnostic::new(
                Code::CannotExport,
                "the FIFO of this call is chosen when the kernel runs",
            );
            let help: &str =
                "a chip's FIFO has its flags in its type, so call each FIFO by its own name";
            self.error.get_or_insert(error.at(location, "").help(help));
        }
        let Some(result) = kind.result().filter(|&result| is_handle(function.values[result].ty))
        else {
            return;
        };
        let own: usize = result.index();
        self.resources.origins[result] = Some(match (kind, fifo_call) {
            (&StatementKind::Get { variable, index, .. }, _) => {
                let node: usize = *held.entry(variable).or_default().entry(index).or_insert(own);
                if node == own {
                    self.is_choice[own] = matches!(function.values[result].ty, Type::Tile(_));
                    self.pass(own, variable);
                }
                node
            }
            (_, Some((FifoOp::Pop, position, ring))) if ring.detour.is_some() => {
                let first: usize = self.resources.ring_node(position) + 1;
                if ring.local_slots == 2 {
                    self.is_choice[own] = true;
                    [first, first + 1]
                        .into_iter()
                        .for_each(|landing| self.classes.unite([own, landing]));
                    own
                } else {
                    first
                }
            }
            (_, Some((_, position, _))) => self.resources.ring_node(position),
            _ => kind
                .operands()
                .next()
                .and_then(|whole| self.resources.origins[whole.value()?])
                .unwrap_or(own),
        });
    }

    fn finish(self) -> Result<Resources<'a>, Diagnostic> {
        let Self { mut resources, mut same, mut classes, is_choice, lost, error } = self;
        error.map_or(Ok(()), Err)?;
        let (function, count): (&Function, usize) = (resources.function, is_choice.len());
        let values: usize = function.values.iter().len();
        let [mut has_choice, mut is_single, mut is_global] = [(); 3].map(|()| vec![false; count]);
        (0..values)
            .filter(|&node| is_choice[node])
            .for_each(|node| has_choice[classes.find(node)] = true);
        lost.into_iter().for_each(|node| is_single[classes.find(node)] = true);
        for &parameter in &function.parameters {
            let space: Option<Space> = function.values[parameter].ty.space();
            is_global[classes.find(parameter.index())] |=
                space.is_some_and(|space| space != Space::Ub);
        }
        let mut numbers: HashMap<usize, u32> = HashMap::new();
        for (node, &is_choice) in is_choice.iter().enumerate() {
            let (root, resource): (usize, usize) = (classes.find(node), same.find(node));
            let class = Class { number: root, is_global: is_global[root] };
            let key: Key = match (has_choice[root], is_single[root]) {
                (false, _) => Key::only(Class { number: resource, ..class }),
                (true, true) => Key::only(class),
                _ if is_choice => Key { class, member: Member::Chosen(Value::new(node)) },
                _ => {
                    let members: &mut u32 = resources.members.entry(class).or_default();
                    let number: u32 = *numbers.entry(resource).or_insert(*members);
                    *members = (number + 1).max(*members);
                    Key { class, member: Member::Fixed(number) }
                }
            };
            resources.keys.push(key);
        }
        Ok(resources)
    }
}
