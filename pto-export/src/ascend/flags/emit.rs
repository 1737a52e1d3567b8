//! Writes the function again, with its steps as statements.
//!
//! A variable whose tiles need computed ids gets a *shadow*, which holds the number of its tile's member.

use std::collections::{HashMap, HashSet};

use pto_ir::Location;
use pto_ir::ir::{
    BinaryOp, CompareOp, FifoOp, Function, Intrinsic, Opcode, Operand, Operation, PipeOp, Region,
    Scalar, StatementKind, Type, Value, Variable, VariableData,
};

use super::flow::{Flow, Node};
use super::ids::{Flag, Step};
use super::levels::{Level, Plan};
use super::resources::{Class, Key, Member, Resources};
use crate::edit::{Cursor, word};

/// What a variable of the pass is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Shadow(Variable),
    /// Which of its two tiles the ring at this position pops into next.
    Turn(usize),
    /// A bit for each mirrored flag of this pair of pipes.
    Mirror(usize),
}

struct Emitter<'a> {
    flow: &'a Flow<'a>,
    resources: &'a Resources<'a>,
    plan: &'a Plan,
    /// The classes that have computed ids.
    shadowed: HashSet<Class>,
    variables: HashMap<Purpose, Variable>,
    /// The number of the member that each value has chosen.
    numbers: HashMap<Value, Operand>,
}

pub(super) fn rebuild(
    original: &Function,
    flow: &Flow<'_>,
    resources: &Resources<'_>,
    plan: &Plan,
) -> Function {
    let choosers = plan.steps.iter().flatten().filter_map(|(step, _)| step.flag()?.choice);
    let shadowed = choosers
        .filter_map(|(value, _)| Some(resources.key(Operand::Value(value))?.class))
        .collect();
    let mut emitter = Emitter {
        flow,
        resources,
        plan,
        shadowed,
        variables: HashMap::new(),
        numbers: HashMap::new(),
    };
    let mut function: Function = original.clone();
    function.body = emitter.region(&mut function, 0, &original.location);
    function
}

fn binary(cursor: &mut Cursor<'_>, op: BinaryOp, x: Operand, y: Operand) -> Operand {
    cursor.compute(Opcode::Binary(op), &[x, y], Scalar::U32)
}

fn call(op: PipeOp, id: Option<Operand>) -> StatementKind {
    let opcode: Opcode = Opcode::Intrinsic(Intrinsic::Pipe(op));
    StatementKind::Operation(Operation {
        opcode,
        operands: id.into_iter().collect(),
        result: None,
        route: None,
    })
}

impl<'a> Emitter<'a> {
    /// A release stands at the line before its point, and any other step at the point's own.
    fn region(&mut self, function: &mut Function, mut at: usize, mut last: &'a Location) -> Region {
        let mut region = Region::default();
        loop {
            let point = &self.flow.points[at];
            let location: &Location = if let Node::Statement(statement) = point.node {
                &statement.location
            } else {
                last
            };
            let mut cursor = Cursor { function, region: &mut region, location };
            point.kind().inspect(|kind| self.count_pop(&mut cursor, kind));
            for &(step, level) in &self.plan.steps[at] {
                cursor.location = if let Step::Release(_) = step { last } else { location };
                self.step(&mut cursor, step, level);
            }
            cursor.location = location;
            match point.node {
                Node::End => return region,
                Node::Return | Node::Exit => {}
                Node::Statement(statement) => {
                    self.statement(&mut cursor, at, &statement.kind, location)
                }
            }
            (at, last) = (point.next, location);
        }
    }

    fn statement(
        &mut self,
        cursor: &mut Cursor<'_>,
        at: usize,
        kind: &StatementKind,
        location: &'a Location,
    ) {
        let mut starts = self.flow.regions(at);
        let mut inner =
            || self.region(cursor.function, starts.next().expect("it has the region"), location);
        let copy: StatementKind = match *kind {
            StatementKind::If { condition, .. } => {
                StatementKind::If { condition, then: inner(), otherwise: inner() }
            }
            StatementKind::Loop { label, .. } => StatementKind::Loop { label, body: inner() },
            StatementKind::Block { label, .. } => StatementKind::Block { label, body: inner() },
            _ => kind.clone(),
        };
        cursor.push(copy);
        self.shadow(cursor, kind);
    }

    fn variable(&mut self, function: &mut Function, purpose: Purpose, name: String) -> Variable {
        *self.variables.entry(purpose).or_insert_with(|| {
            let len: Option<u32> =
                if let Purpose::Shadow(of) = purpose { function.variables[of].len } else { None };
            function.variables.push(VariableData {
                ty: Scalar::U32.into(),
                len,
                name: Some(name),
                constants: None,
            })
        })
    }

    fn number(&self, key: Key) -> Operand {
        match key.member {
            Member::Fixed(number) => word(number),
            Member::Chosen(value) => self.numbers[&value],
        }
    }

    /// Repeats an access to a variable on its shadow.
    fn shadow(&mut self, cursor: &mut Cursor<'_>, kind: &StatementKind) {
        let (StatementKind::Get { variable: of, index, .. }
        | StatementKind::Set { variable: of, index, .. }) = *kind
        else {
            return;
        };
        if !self.resources.class_in(of).is_some_and(|class| self.shadowed.contains(&class)) {
            return;
        }
        let name: String =
            format!("{}_number", cursor.function.variables[of].name.as_deref().unwrap_or("tile"));
        let variable: Variable = self.variable(cursor.function, Purpose::Shadow(of), name);
        let key = |tile: Operand| self.resources.key(tile).expect("it is a tile");
        match *kind {
            StatementKind::Set { value, .. } => {
                cursor.push(StatementKind::Set { variable, index, value: self.number(key(value)) });
            }
            StatementKind::Get { result: tile, .. }
                if key(Operand::Value(tile)).chooser() == Some(tile) =>
            {
                let result: Value = cursor.function.values.push(Type::from(Scalar::U32).into());
                cursor.push(StatementKind::Get { result, variable, index });
                self.numbers.insert(tile, Operand::Value(result));
            }
            _ => {}
        }
    }

    /// The entries of a ring in global memory take turns with its two tiles, whether or not they are loaded.
    fn count_pop(&mut self, cursor: &mut Cursor<'_>, kind: &StatementKind) {
        let Some((op @ (FifoOp::Pop | FifoOp::PopView), ring, _)) = self.resources.fifo_call(kind)
        else {
            return;
        };
        let first: Key = self.resources.first_landing(ring);
        if self.shadowed.contains(&first.class) {
            let variable: Variable =
                self.variable(cursor.function, Purpose::Turn(ring), "landing".into());
            let turn: Operand = cursor.get(variable);
            let other: Operand = binary(cursor, BinaryOp::Xor, turn, word(1));
            cursor.set(variable, other);
            if let Some(tile) = kind.result().filter(|_| op == FifoOp::Pop) {
                let number: Operand = offset(cursor, turn, self.number(first));
                self.numbers.insert(tile, number);
            }
        }
    }

    fn id(&self, cursor: &mut Cursor<'_>, flag: Flag) -> Operand {
        let Some((value, count)) = flag.choice else { return word(flag.first) };
        let key: Key = self.resources.key(Operand::Value(value)).expect("it is a tile");
        let mut number: Operand = self.number(key);
        if self.resources.members(key.class) > count {
            number = binary(cursor, BinaryOp::Rem, number, word(count));
        }
        offset(cursor, number, word(flag.first))
    }

    fn step(&mut self, cursor: &mut Cursor<'_>, step: Step, level: Level) {
        let (flag @ Flag { from, to, .. }, sets): (Flag, bool) = match (step, level) {
            (Step::Barrier(pipe), _) => return cursor.push(call(PipeOp::Barrier(pipe), None)),
            (Step::Acquire(_), Level::Clear) | (Step::Prime(_), Level::Set) => return,
            (Step::Acquire(flag), _) => (flag, false),
            (Step::Release(flag) | Step::Prime(flag), _) => (flag, true),
        };
        let id: Operand = self.id(cursor, flag);
        let wait: StatementKind = call(PipeOp::Wait { from, to }, Some(id));
        if level == Level::Set {
            cursor.push(wait.clone());
        }
        if self.plan.is_mirrored(flag) && !(sets && level == Level::Set) {
            let variable: Variable = self.variable(
                cursor.function,
                Purpose::Mirror(flag.pair()),
                format!("{from}_to_{to}"),
            );
            let bit: Operand = match flag.choice {
                Some(_) => binary(cursor, BinaryOp::Shl, word(1), id),
                None => word(flag.ids().into()),
            };
            let old: Operand = cursor.get(variable);
            let mut own: Operand = bit;
            if level == Level::Unknown {
                own = binary(cursor, BinaryOp::And, old, bit);
                let is_set: Operand = cursor.compare(CompareOp::Ne, own, word(0));
                cursor.when(is_set, wait);
            }
            let new: Operand = if sets {
                binary(cursor, BinaryOp::Or, old, bit)
            } else {
                binary(cursor, BinaryOp::Xor, old, own)
            };
            cursor.set(variable, new);
        }
        if sets {
            cursor.push(call(PipeOp::Set { from, to }, Some(id)));
        }
    }
}

fn offset(cursor: &mut Cursor<'_>, number: Operand, first: Operand) -> Operand {
    if first == word(0) { number } else { binary(cursor, BinaryOp::Add, number, first) }
}
