//! Statements, and the control flow around them.
//!
//! Every region keeps its braces, and a label stands directly after one, so no `goto` passes an initialiser.

use pto_ir::ir::{
    Access, Effect, Label, Opcode, Operand, Operation, Region, Space, Statement, StatementKind,
    Type, Value, Variable,
};

use super::expression::{Expression, call};
use super::printer::{Construct, Printer, Refusal, is_object};
use super::tree::{self, Node};
use super::{arithmetic, memory, message, signature};
use crate::edit::exit_of;

impl<'a> Printer<'a> {
    /// `is_last` says that the function ends with the region.
    pub(super) fn region(&mut self, region: &'a Region, is_last: bool) -> Vec<Node> {
        let (outer, location, mask) =
            (std::mem::take(&mut self.nodes), self.location, self.mask.clone());
        self.quoted.push(location);
        for (n, statement) in region.0.iter().enumerate() {
            (self.location, self.position) = (&statement.location, self.position + 1);
            let previous: Option<&Statement> = n.checked_sub(1).map(|n| &region.0[n]);
            if let Err(refusal) =
                self.statement(&statement.kind, previous, is_last && n + 1 == region.0.len())
            {
                self.refusals.push(refusal.at(&statement.location));
            }
        }
        self.flush();
        self.quoted.pop();
        (self.location, self.mask) = (location, mask);
        std::mem::replace(&mut self.nodes, outer)
    }

    fn statement(
        &mut self,
        kind: &'a StatementKind,
        previous: Option<&Statement>,
        is_last: bool,
    ) -> Result<(), Refusal> {
        match kind {
            StatementKind::Operation(operation) => self.operation(operation)?,
            StatementKind::Get { result, variable, index } => self.get(*result, *variable, *index),
            StatementKind::Set { variable, index, value } => {
                let (place, contents) = (self.place(*variable, *index), self.operand(*value));
                let value: Expression =
                    if is_object(self.type_of(*value)) { contents.address() } else { contents };
                self.flush();
                self.push(Node::Assignment { variable: place.to_string(), value });
            }
            StatementKind::Allocate { result, len, offset } => self.dialect.allocate(
                self,
                *result,
                *len,
                offset.expect("lowering places every allocation"),
            )?,
            StatementKind::If { condition, then, otherwise } => {
                self.branch(kind, *condition, [then, otherwise])
            }
            StatementKind::Loop { label, body } => self.repetition(kind, (*label, body), previous),
            StatementKind::Block { label, body } => {
                let (body, exit) = self.construct(
                    Construct {
                        has_mask: self.dialect.needs_mask(kind),
                        label: *label,
                        is_loop: false,
                        is_last,
                        exit: None,
                    },
                    body,
                );
                match exit {
                    Some(label) => self.nodes.extend([Node::Scope(body), Node::Label(label)]),
                    None => self.nodes.extend(body),
                }
            }
            StatementKind::Break { label } => self.leave(*label),
            StatementKind::Print { message, .. } => message::print(self, message, "print")?,
            StatementKind::Panic { message } => message::print(self, message, "panic")?,
            StatementKind::Call { function, threads, arguments } => {
                let arguments: Vec<Expression> = signature::arguments(self, arguments);
                self.dialect.call(self, *function, *threads, arguments)?
            }
            StatementKind::Invalid { .. } => unreachable!("it never verifies"),
        }
        Ok(())
    }

    fn operation(&mut self, operation: &Operation) -> Result<(), Refusal> {
        let Operation { opcode, operands, result, .. } = operation;
        let element = result.map(|result| self.function.values[result].ty.element());
        self.dialect.release(self, operation);
        let printed: Option<Expression> =
            match arithmetic::operation(self, *opcode, operands, element) {
                Some(expression) => Some(expression),
                None => match memory::operation(self, *opcode, operands, element) {
                    Some(expression) => Some(expression),
                    None => self.dialect.operation(self, operation)?,
                },
            };
        // A wait only reads, but nothing may pass it.
        let effect: Effect =
            if opcode.row().waits { Effect::Writes } else { opcode.effect(element) };
        match (printed, *result) {
            (Some(expression), Some(result)) if self.is_fixed(*opcode, result) => {
                self.alias(result, expression)
            }
            (Some(read), Some(result)) if acquires(*opcode) && self.uses.count(result) > 0 => {
                let space: Option<Space> = self.type_of(operands[0]).space();
                self.define(result, self.dialect.acquired(read, space), effect)
            }
            (Some(expression), Some(result)) => self.define(result, expression, effect),
            (Some(expression), None) => self.line(expression),
            (None, _) => {}
        }
        Ok(())
    }

    /// Whether the result never changes and has no name of its own, so that each use can ask for it again.
    fn is_fixed(&self, opcode: Opcode, result: Value) -> bool {
        matches!(opcode, Opcode::Identity(_)) && self.function.values[result].name.is_none()
    }

    fn place(&mut self, variable: Variable, index: Option<Operand>) -> Expression {
        let name: Expression = Expression::simple(&self.variables[variable]);
        let (Some(index), Some(len)) = (index, self.function.variables[variable].len) else {
            return name;
        };
        let position: Expression = self.operand(index);
        match index.constant().is_some_and(|index| (0..len.into()).contains(&index.as_integer())) {
            true => name.index(&position),
            false => name.index(&call("rs::check_index", [position.to_string(), len.to_string()])),
        }
    }

    fn get(&mut self, result: Value, variable: Variable, index: Option<Operand>) {
        let (place, ty): (Expression, Type) =
            (self.place(variable, index), self.function.values[result].ty);
        match index {
            _ if is_object(ty) => self.define(result, place.prefixed("*"), Effect::Reads),
            None if self.uses.stays(variable, result) => self.alias(result, place),
            _ => self.define(result, place, Effect::Reads),
        }
    }

    fn branch(
        &mut self,
        kind: &StatementKind,
        condition: Operand,
        [then, otherwise]: [&'a Region; 2],
    ) {
        let exit: Option<Label> = exit_of(kind);
        let narrows: bool =
            self.constructs.last().is_some_and(|inner| Some(inner.label) == exit && inner.has_mask);
        let splits: bool = narrows || self.dialect.needs_mask(kind);
        let condition: Expression =
            if splits { self.named(condition) } else { self.operand(condition) };
        self.flush();
        self.quote();
        let all: Expression = self.mask();
        let taken: Expression = match splits {
            true => {
                self.local("const uint32_t", "taken", call("__ballot_sync", [&all, &condition]))
            }
            false => all.clone(),
        };
        let rest: Expression =
            if splits { all.infix("&", &taken.prefixed("~")) } else { all.clone() };
        let [then, otherwise] = [(then, taken), (otherwise, rest.clone())].map(|(region, mask)| {
            self.mask = mask;
            self.region(region, false)
        });
        self.nodes.push(match then.is_empty() {
            true => Node::If { condition: condition.negated(), then: otherwise, otherwise: then },
            false => Node::If { condition, then, otherwise },
        });
        self.nodes
            .extend(narrows.then(|| Node::Assignment { variable: all.to_string(), value: rest }));
        self.mask = all;
    }

    /// Returns the body, and the label that must follow it.
    fn construct(&mut self, construct: Construct, body: &'a Region) -> (Vec<Node>, Option<String>) {
        self.flush();
        let (outer, is_last): (Expression, bool) = (self.mask(), construct.is_last);
        if construct.is_loop {
            self.quote();
        }
        if construct.has_mask {
            self.mask = self.local("uint32_t", "active", outer.clone());
        }
        self.constructs.push(construct);
        let body: Vec<Node> = self.region(body, is_last);
        self.mask = outer;
        (body, self.constructs.pop().and_then(|construct| construct.exit))
    }

    fn leave(&mut self, label: Label) {
        let depth: usize = self
            .constructs
            .iter()
            .rposition(|it| it.label == label)
            .expect("the verifier found it");
        let innermost_loop: Option<usize> = self.constructs.iter().rposition(|it| it.is_loop);
        let construct: &mut Construct = &mut self.constructs[depth];
        let jump: String = match construct.is_last {
            true => "return".into(),
            false if innermost_loop == Some(depth) => "break".into(),
            false => {
                format!("goto {}", construct.exit.get_or_insert_with(|| self.names.fresh("done")))
            }
        };
        self.line(jump);
    }

    /// A loop that follows the setting of a variable, and ends by setting it again, is a `for` over that.
    fn repetition(
        &mut self,
        kind: &StatementKind,
        (label, body): (Label, &'a Region),
        previous: Option<&Statement>,
    ) {
        let (start, before): (usize, usize) = (self.position - 1, self.nodes.len());
        let (mut body, exit) = self.construct(
            Construct {
                has_mask: self.dialect.needs_mask(kind),
                label,
                is_loop: true,
                is_last: false,
                exit: None,
            },
            body,
        );
        let mut header: [String; 3] = Default::default();
        if let Some(Node::If { condition, then, otherwise }) = body.first()
            && matches!((&then[..], &otherwise[..]), ([Node::Line(jump)], []) if jump == "break")
        {
            header[1] = condition.negated().to_string();
            body.remove(0);
        }
        if let Some(Node::Assignment { variable: name, value }) = body.last()
            && let Some(&StatementKind::Set { variable, index: None, .. }) =
                previous.map(|it| &it.kind)
            && self.variables[variable] == *name
            && !body
                .iter()
                .any(|node| matches!(node, Node::Declaration { name, .. } if value.mentions(name)))
            && let Node::Assignment { value: first, .. } = self.nodes.remove(before - 1)
        {
            let is_own = |[first, last]: [usize; 2]| first + 1 == start && last < self.position;
            let mut head: String = name.clone();
            if self.uses.extent(variable).is_some_and(is_own) {
                self.counters.insert(variable);
                head = tree::declarator(&self.dialect.variable_type(self.function, variable), name);
            }
            (header[0], header[2]) =
                (tree::assignment(&head, &first), tree::assignment(name, value));
            body.pop();
        }
        self.nodes.push(Node::Loop { header, body });
        self.nodes.extend(exit.map(Node::Label));
    }
}

/// Whether a thread learns, by the result of this operation, what the word's writers have published.
fn acquires(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::Load(Access::Volatile) | Opcode::Atomic(_) | Opcode::Amo(_))
}
