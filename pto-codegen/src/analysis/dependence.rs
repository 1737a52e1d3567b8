//! The dependence graph of one loop's body.
//!
//! It ignores the order of statements: a read of a variable or of memory depends on every write of
//! it in the loop. Memory is told apart by its root and by constant indices. That is a guess, since
//! two parameters may overlap, so nothing that must be exact may rest on the edges through memory.

use std::collections::HashMap;

use pto_ir::ir::{
    AmoOp, AtomicOp, BinaryOp, CommOp, Effect, Form, Function, Intrinsic, Label, Opcode, Operand,
    Operation, Region, Role, Space, Statement, StatementKind, Table, TileOp, Type, Update, Value,
    Variable,
};

/// What a buffer, a view or a tile was made from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Root {
    /// A parameter or an allocation.
    Value(Value),
    Variable(Variable),
}

/// Where the values of a function come from.
pub(super) struct Definitions<'a> {
    pub(super) function: &'a Function,
    statements: Table<Value, Option<&'a StatementKind>>,
    roots: Table<Value, Root>,
}

impl<'a> Definitions<'a> {
    pub(super) fn of(function: &'a Function) -> Self {
        let mut statements = function.values.map(|_| None);
        let mut roots =
            Table::from_iter(function.values.iter().map(|(value, _)| Root::Value(value)));
        function.body.walk(&mut |Statement { kind, .. }| {
            let Some(result) = kind.result() else { return };
            statements[result] = Some(kind);
            match (kind, kind.operands().next()) {
                (StatementKind::Get { variable, .. }, _) => {
                    roots[result] = Root::Variable(*variable)
                }
                (_, Some(Operand::Value(source))) => roots[result] = roots[source],
                _ => {}
            }
        });
        Self { function, statements, roots }
    }

    pub(super) fn statement(&self, operand: Operand) -> Option<&'a StatementKind> {
        self.statements[operand.value()?]
    }

    /// `None` unless the operand stands for memory.
    pub(super) fn root(&self, operand: Operand) -> Option<Root> {
        let value = operand.value()?;
        let ty = self.function.values[value].ty;
        matches!(ty, Type::Buffer(..) | Type::View(..) | Type::Tile(_)).then(|| self.roots[value])
    }

    pub(super) fn is_global(&self, operand: Operand) -> bool {
        self.function.type_of(operand).space().is_some_and(|space| space != Space::Ub)
    }

    /// Whether an index stays in a fixed range, however far what it is computed from drifts.
    fn is_confined(&self, mut index: Operand) -> bool {
        loop {
            match self.statement(index) {
                Some(StatementKind::Operation(Operation {
                    opcode: Opcode::Cast,
                    operands,
                    ..
                })) => index = operands[0],
                other => {
                    let opcode = other.and_then(StatementKind::opcode);
                    return matches!(
                        opcode,
                        Some(Opcode::Binary(BinaryOp::Rem | BinaryOp::And | BinaryOp::Min))
                    );
                }
            }
        }
    }
}

pub(super) type NodeId = usize;

/// The nodes that one node depends on.
#[derive(Default)]
struct Edges {
    data: Vec<NodeId>,
    control: Vec<NodeId>,
    /// The loop's own writes to global memory that it polls. They are seldom to the polled word.
    doubtful: Vec<NodeId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Value(Value),
    Variable(Variable),
    /// The writes with this constant index, or with none.
    Element(Root, Option<u64>),
    Whole(Root),
}

/// One statement of the body, at any depth.
pub(super) struct Node<'a> {
    pub(super) statement: &'a Statement,
    pub(super) id: NodeId,
    /// Stands for whether the statement runs, and where it reads and writes.
    pub(super) place: NodeId,
    pub(super) read: Vec<Operand>,
    pub(super) written: Vec<Operand>,
    /// Whether every iteration that does not leave the loop runs it.
    pub(super) is_certain: bool,
    /// Whether it stands in an inner loop.
    pub(super) is_nested: bool,
}

/// Where a region stands in the body.
#[derive(Clone, Copy)]
struct Position {
    /// Stands for whether control gets here.
    guard: NodeId,
    is_certain: bool,
    is_nested: bool,
}

pub(super) struct Graph<'a> {
    definitions: &'a Definitions<'a>,
    edges: Vec<Edges>,
    keys: HashMap<Key, NodeId>,
    /// The labels in the body that enclose the statement being added.
    labels: Vec<Label>,
    pub(super) nodes: Vec<Node<'a>>,
    /// The `break`s that leave the loop.
    pub(super) exits: Vec<NodeId>,
    /// Panics, divisors, and indices that may leave their bounds.
    pub(super) faults: Vec<NodeId>,
}

/// Whether the number at this position goes into memory, and has no say in where.
fn is_stored(opcode: Opcode, position: usize) -> bool {
    match opcode {
        Opcode::Store(_) => position == 2,
        Opcode::Atomic(_) => position > 0,
        Opcode::Amo(amo) => (1..=amo.op.arity()).contains(&position),
        Opcode::Transfer(transfer) => matches!(transfer.form, Form::Signalled(_)) && position == 5,
        Opcode::PutValue
        | Opcode::Intrinsic(Intrinsic::Notify(_) | Intrinsic::Tile(TileOp::Fill)) => position == 1,
        Opcode::Intrinsic(
            Intrinsic::Binary(..) | Intrinsic::Compare(_) | Intrinsic::Tile(TileOp::Pad),
        ) => position == 2,
        _ => false,
    }
}

/// Whether doing the same again changes memory again.
pub(super) fn accumulates(opcode: Opcode) -> bool {
    use AtomicOp::{Add, Dec, Inc, Sub, Xor};
    match opcode {
        Opcode::Atomic(op) => matches!(op, Add | Sub | Xor | Inc | Dec),
        Opcode::Amo(amo) => matches!(amo.op, AmoOp::Add | AmoOp::Xor),
        Opcode::Transfer(transfer) => transfer.form == Form::Signalled(Update::Add),
        Opcode::Intrinsic(intrinsic) => matches!(
            intrinsic,
            Intrinsic::Notify(Update::Add)
                | Intrinsic::Tile(TileOp::StoreAdd)
                | Intrinsic::Comm(CommOp::PutAdd)
        ),
        _ => false,
    }
}

impl<'a> Graph<'a> {
    pub(super) fn of(definitions: &'a Definitions<'a>, body: &'a Region) -> Self {
        let (edges, keys, labels, nodes, exits, faults) = Default::default();
        let mut graph = Self { definitions, edges, keys, labels, nodes, exits, faults };
        let guard = graph.add(Vec::new(), Vec::new());
        graph.region(body, Position { guard, is_certain: true, is_nested: false });
        graph
    }

    fn add(&mut self, data: Vec<NodeId>, control: Vec<NodeId>) -> NodeId {
        self.edges.push(Edges { data, control, doubtful: Vec::new() });
        self.edges.len() - 1
    }

    fn key(&mut self, key: Key) -> NodeId {
        *self.keys.entry(key).or_insert_with(|| {
            self.edges.push(Edges::default());
            self.edges.len() - 1
        })
    }

    fn assign(&mut self, key: Key, source: NodeId) {
        let target = self.key(key);
        self.edges[target].data.push(source);
    }

    /// Returns the `break`s that leave the region but not the loop, with their labels.
    fn region(&mut self, region: &'a Region, mut at: Position) -> Vec<(Label, NodeId)> {
        let mut escapes = Vec::new();
        for statement in &region.0 {
            let own = self.statement(statement, at);
            if !own.is_empty() {
                let control = own.iter().map(|&(_, id)| id).chain([at.guard]).collect();
                at = Position { guard: self.add(Vec::new(), control), is_certain: false, ..at };
            }
            escapes.extend(own);
        }
        escapes
    }

    fn statement(&mut self, statement: &'a Statement, at: Position) -> Vec<(Label, NodeId)> {
        let id = self.add_node(statement, at);
        match &statement.kind {
            StatementKind::If { then, otherwise, .. } => {
                let arms = [(then, otherwise), (otherwise, then)].map(|(arm, other)| {
                    let is_certain = at.is_certain && self.ends_loop(other);
                    self.region(arm, Position { guard: id, is_certain, ..at })
                });
                arms.concat()
            }
            StatementKind::Block { label, body } | StatementKind::Loop { label, body } => {
                let repeats = matches!(statement.kind, StatementKind::Loop { .. });
                let inner = Position {
                    guard: id,
                    is_certain: at.is_certain && !repeats,
                    is_nested: at.is_nested || repeats,
                };
                self.labels.push(*label);
                let mut escapes = self.region(body, inner);
                self.labels.pop();
                self.edges[id]
                    .control
                    .extend(escapes.iter().filter(|_| repeats).map(|&(_, exit)| exit));
                escapes.retain(|(target, _)| target != label);
                escapes
            }
            StatementKind::Break { label } if self.labels.contains(label) => vec![(*label, id)],
            StatementKind::Break { .. } => {
                self.exits.push(id);
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    fn ends_loop(&self, arm: &Region) -> bool {
        arm.0.last().is_some_and(|last| match last.kind {
            StatementKind::Break { label } => !self.labels.contains(&label),
            ref other => other.is_terminator(),
        })
    }

    fn add_node(&mut self, statement: &'a Statement, at: Position) -> NodeId {
        let (definitions, kind) = (self.definitions, &statement.kind);
        let (opcode, place) = (kind.opcode(), self.add(Vec::new(), vec![at.guard]));
        let (id, row) = (self.add(vec![place], Vec::new()), opcode.map(Opcode::row));
        let scalar = kind.result().map(|result| definitions.function.values[result].ty.element());
        let (mut read, mut written) = (Vec::new(), Vec::new());
        for (position, operand) in kind.operands().enumerate() {
            let Some(source) = operand.value().map(|value| self.key(Key::Value(value))) else {
                continue;
            };
            let is_stored = opcode.is_some_and(|opcode| is_stored(opcode, position));
            self.edges[if is_stored { id } else { place }].data.push(source);
            let may_fault = match (kind, opcode) {
                (_, Some(opcode @ Opcode::Binary(_))) => {
                    position == 1 && opcode.effect(scalar) == Effect::Faults
                }
                (_, Some(opcode)) => !opcode.effect(scalar).is_pure() && !is_stored,
                (StatementKind::Get { index, .. } | StatementKind::Set { index, .. }, _) => {
                    index.is_some() && position == 0
                }
                _ => false,
            };
            if definitions.root(operand).is_none() {
                self.faults
                    .extend((may_fault && !definitions.is_confined(operand)).then_some(source));
                continue;
            }
            let (reads, writes) = match row.as_ref().map(|row| row.role(position)) {
                Some(Role::Read(_) | Role::Control) => (true, false),
                Some(Role::Written | Role::Scratch) => (false, true),
                Some(Role::Updated) => (true, true),
                Some(Role::Value) => (false, false),
                None => [matches!(kind, StatementKind::Call { .. }); 2].into(),
            };
            read.extend(reads.then_some(operand));
            written.extend(writes.then_some(operand));
        }
        kind.result().inspect(|&result| self.assign(Key::Value(result), id));
        match *kind {
            StatementKind::Get { variable, .. } => {
                let source = self.key(Key::Variable(variable));
                self.edges[id].data.push(source);
            }
            StatementKind::Set { variable, .. } => self.assign(Key::Variable(variable), id),
            StatementKind::Panic { .. } => self.faults.push(at.guard),
            _ => {}
        }
        let Position { is_certain, is_nested, .. } = at;
        let node = Node { statement, id, place, read, written, is_certain, is_nested };
        self.link_memory(&node, row.is_some_and(|row| row.effect == Effect::Polls));
        self.nodes.push(node);
        id
    }

    fn link_memory(&mut self, node: &Node<'_>, polls: bool) {
        let (definitions, kind) = (self.definitions, &node.statement.kind);
        let locate = |operand: Operand| {
            let root = definitions.root(operand).expect("it stands for memory");
            let is_indexed = matches!(kind.opcode(), Some(Opcode::Load(_) | Opcode::Store(_)))
                && operand.value().map(Root::Value) == Some(root);
            let index = kind.operands().nth(1).and_then(Operand::constant);
            (root, index.filter(|_| is_indexed).map(|index| index.bits()))
        };
        for (root, index) in node.written.iter().copied().map(locate) {
            self.assign(Key::Element(root, index), node.id);
            self.assign(Key::Whole(root), node.id);
        }
        if kind.opcode().is_some_and(accumulates) {
            self.edges[node.id].data.push(node.id);
        }
        let is_update = kind.opcode().is_some_and(|opcode| {
            matches!(
                opcode,
                Opcode::Atomic(_) | Opcode::Amo(_) | Opcode::Intrinsic(Intrinsic::Notify(_))
            )
        });
        for &operand in
            node.read.iter().filter(|&&operand| !(is_update && definitions.is_global(operand)))
        {
            let keys = match locate(operand) {
                (root, None) => vec![Key::Whole(root)],
                (root, index) => vec![Key::Element(root, index), Key::Element(root, None)],
            };
            let sources = Vec::from_iter(keys.into_iter().map(|key| self.key(key)));
            let Edges { data, doubtful, .. } = &mut self.edges[node.id];
            if polls && definitions.is_global(operand) { doubtful } else { data }.extend(sources);
        }
    }

    /// The values that the loop reads from a variable.
    pub(super) fn readings(&self, variable: Variable) -> impl Iterator<Item = Value> {
        self.nodes.iter().filter_map(move |node| match node.statement.kind {
            StatementKind::Get { result, variable: read, .. } if read == variable => Some(result),
            _ => None,
        })
    }

    /// The statements through which a slice depends on a value. `None` if a fault does so directly.
    pub(super) fn users(&self, value: Value, slice: &[bool]) -> Option<Vec<&Node<'a>>> {
        let source = self.keys[&Key::Value(value)];
        let takes_it = |id: NodeId| slice[id] && self.edges[id].data.contains(&source);
        let users = self.nodes.iter().filter(|node| takes_it(node.id) || takes_it(node.place));
        (!self.faults.contains(&source)).then(|| users.collect())
    }

    /// The backward slice of some nodes: a flag for each node, set if one of them depends on it.
    pub(super) fn slice(&self, seeds: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let (mut members, mut pending) = (vec![false; self.edges.len()], Vec::from_iter(seeds));
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut members[id], true) {
                pending.extend(self.edges[id].data.iter().chain(&self.edges[id].control));
            }
        }
        members
    }

    /// Flags the nodes that depend on a cycle of `admitted` nodes, so that they may change in every
    /// iteration. With `data_only`, no other edges count.
    pub(super) fn drifting(&self, admitted: impl Fn(NodeId) -> bool, data_only: bool) -> Vec<bool> {
        let (mut open, mut users) =
            (vec![0usize; self.edges.len()], vec![Vec::new(); self.edges.len()]);
        for (id, edges) in self.edges.iter().enumerate().filter(|&(id, _)| admitted(id)) {
            let others = edges.control.iter().chain(&edges.doubtful).filter(|_| !data_only);
            for &source in edges.data.iter().chain(others).filter(|&&source| admitted(source)) {
                open[id] += 1;
                users[source].push(id);
            }
        }
        let mut settled = Vec::from_iter((0..open.len()).filter(|&id| open[id] == 0));
        while let Some(id) = settled.pop() {
            for &user in &users[id] {
                open[user] -= 1;
                settled.extend((open[user] == 0).then_some(user));
            }
        }
        open.into_iter().map(|count| count > 0).collect()
    }
}
