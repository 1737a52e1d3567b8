//! Turns a function's values into expressions and declarations.
//!
//! An unnamed value with one use is *pending*: its expression waits to be written into that use. It may read memory or a
//! variable, so whatever is still pending gets a declaration before any statement that has an effect.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;

use pto_ir::ir::{
    Effect, Function, FunctionId, Label, Operand, Operation, Scalar, Space, StatementKind, Table,
    Type, Value, Variable,
};
use pto_ir::{Code, Diagnostic, Location};

use super::expression::{Expression, call, literal};
use super::names::{Names, comment_text, source_line};
use super::signature::Parameter;
use super::tree::{self, Node};
use super::types::value_type;
use super::uses::Uses;

/// A longer expression gets a name. That also keeps the work in proportion to the function's length.
const LONGEST_INLINED: usize = 64;

/// Why a statement cannot be exported.
pub(crate) struct Refusal {
    reason: String,
    help: &'static str,
}

impl Refusal {
    pub(crate) fn new(reason: impl Into<String>, help: &'static str) -> Self {
        Self { reason: reason.into(), help }
    }

    pub(crate) fn at(self, location: &Location) -> Diagnostic {
        Diagnostic::new(Code::CannotExport, self.reason).at(location, "").help(self.help)
    }
}

/// An operation's result, or the call that carries it out. `None` if its statements have been written.
pub(crate) type Printed = Result<Option<Expression>, Refusal>;

/// What a platform spells in its own way.
pub(crate) trait Dialect {
    fn operation(&self, printer: &mut Printer<'_>, operation: &Operation) -> Printed;

    /// The result is a tile, a FIFO or a buffer, so many bytes into its bank.
    fn allocate(
        &self,
        printer: &mut Printer<'_>,
        result: Value,
        len: u64,
        offset: u64,
    ) -> Result<(), Refusal>;

    /// `arguments` are those of the callee's C++ signature.
    fn call(
        &self,
        printer: &mut Printer<'_>,
        callee: FunctionId,
        threads: [Operand; 3],
        arguments: Vec<Expression>,
    ) -> Result<(), Refusal>;

    /// Writes a fence, if the operation publishes what its thread has written and the platform's call does not.
    fn release(&self, _printer: &mut Printer<'_>, _operation: &Operation) {}

    /// Wraps a read of a word in this space, so that later accesses see what the word's writer has published.
    fn acquired(&self, read: Expression, _space: Option<Space>) -> Expression {
        read
    }

    /// The type of a variable's contents.
    fn variable_type(&self, function: &Function, variable: Variable) -> String {
        value_type(function.variables[variable].ty)
    }

    /// The namespace of those functions of `support/` that depend on the kind of code.
    fn namespace(&self) -> &'static str {
        "rs"
    }

    /// Whether the lanes that run this statement must be known by a mask.
    fn needs_mask(&self, _statement: &StatementKind) -> bool {
        false
    }
}

/// A loop or a block that is being printed.
pub(super) struct Construct {
    pub(super) label: Label,
    pub(super) is_loop: bool,
    /// Whether it has a mask of its own, which narrows as lanes leave it.
    pub(super) has_mask: bool,
    /// Whether the function ends with it.
    pub(super) is_last: bool,
    /// The label after it, once a `goto` has needed one.
    pub(super) exit: Option<String>,
}

pub(crate) struct Printer<'a> {
    pub(crate) function: &'a Function,
    pub(super) dialect: &'a dyn Dialect,
    pub(super) uses: Uses,
    pub(super) names: Names,
    pub(super) variables: Table<Variable, String>,
    /// The variables that a `for` declares.
    pub(super) counters: HashSet<Variable>,
    expressions: Table<Value, Option<Expression>>,
    pending: BTreeSet<Value>,
    /// What the function starts with.
    prologue: Vec<Node>,
    /// The region so far.
    pub(super) nodes: Vec<Node>,
    pub(super) constructs: Vec<Construct>,
    /// The active lanes, where the dialect needs them.
    pub(super) mask: Expression,
    /// The statement that is being printed, and its number.
    pub(super) location: &'a Location,
    pub(super) position: usize,
    /// The lines that the statements around this one have quoted, and then the last that its region has.
    pub(super) quoted: Vec<&'a Location>,
    pub(super) refusals: Vec<Diagnostic>,
}

/// Whether a value of this type is an object in C++, to which variables point.
pub(super) fn is_object(ty: Type) -> bool {
    matches!(ty, Type::Tile(_) | Type::Fifo(_))
}

impl<'a> Printer<'a> {
    /// The statements of a function whose signature has these parameters.
    pub(crate) fn body(
        function: &'a Function,
        dialect: &'a dyn Dialect,
        (parameters, mut names): (&[Parameter], Names),
    ) -> Result<String, Vec<Diagnostic>> {
        let variables =
            function.variables.map(|data| names.fresh(data.name.as_deref().unwrap_or("state")));
        let mut printer = Self {
            function,
            dialect,
            uses: Uses::of(function),
            names,
            variables,
            counters: HashSet::new(),
            expressions: function.values.map(|_| None),
            pending: BTreeSet::new(),
            prologue: Vec::new(),
            nodes: Vec::new(),
            constructs: Vec::new(),
            mask: Expression::simple("rs::warp_mask()"),
            location: &function.location,
            position: 0,
            quoted: Vec::new(),
            refusals: Vec::new(),
        };
        for (&value, parameter) in function.parameters.iter().zip(parameters) {
            printer.alias(value, Expression::simple(&parameter.name));
            if let Some(buffer) = parameter.buffer().filter(|_| printer.uses.count(value) > 0) {
                printer.at_start(buffer);
            }
        }
        let body: Vec<Node> = printer.region(&function.body, true);
        printer.declare_variables();
        let mut text: String = String::new();
        tree::write(&mut text, &printer.prologue, 1);
        tree::write(&mut text, &body, 1);
        if printer.refusals.is_empty() { Ok(text) } else { Err(printer.refusals) }
    }

    fn declare_variables(&mut self) {
        for (variable, data) in self.function.variables.iter() {
            if self.uses.extent(variable).is_none() || self.counters.contains(&variable) {
                continue;
            }
            let (ty, name) =
                (self.dialect.variable_type(self.function, variable), &self.variables[variable]);
            let declarator: String = tree::declarator(&ty, name);
            self.at_start(match (data.len, &data.constants) {
                (_, Some(constants)) if !constants.is_empty() => {
                    let all: Vec<String> =
                        constants.iter().map(|&constant| literal(constant).to_string()).collect();
                    format!("const {declarator}[] = {{{}}}", all.join(", "))
                }
                // C++ has no empty arrays.
                (Some(len), _) => format!("{declarator}[{}]{{}}", len.max(1)),
                (None, _) => format!("{declarator}{{}}"),
            });
        }
    }

    pub(crate) fn type_of(&self, operand: Operand) -> Type {
        self.function.type_of(operand)
    }

    /// The type of a scalar, or of the elements of anything else.
    pub(crate) fn element(&self, operand: Operand) -> Scalar {
        self.type_of(operand).element()
    }

    /// The operand, to be written once into the current statement.
    pub(crate) fn operand(&mut self, operand: Operand) -> Expression {
        match operand {
            Operand::Constant(constant) => literal(constant),
            Operand::Value(value) => {
                self.pending.remove(&value);
                // Only a statement that was refused leaves its result undefined.
                self.expressions[value].clone().unwrap_or_else(|| Expression::simple("refused"))
            }
        }
    }

    pub(crate) fn operands(&mut self, operands: &[Operand]) -> Vec<Expression> {
        operands.iter().map(|&operand| self.operand(operand)).collect()
    }

    /// The operand as a name or a literal, which can be written many times, and into several statements.
    pub(crate) fn named(&mut self, operand: Operand) -> Expression {
        let expression: Expression = self.operand(operand);
        match operand {
            Operand::Value(value) if !expression.is_simple() => self.declare(value, expression),
            _ => expression,
        }
    }

    /// A call of such a function.
    pub(crate) fn support(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item: Display>,
    ) -> Expression {
        call(format!("{}::{name}", self.dialect.namespace()), arguments)
    }

    pub(crate) fn is_in_loop(&self) -> bool {
        self.constructs.iter().any(|construct| construct.is_loop)
    }

    /// The mask of the lanes that run the current statement.
    pub(crate) fn mask(&self) -> Expression {
        self.mask.clone()
    }

    /// Has each use of the value be this expression, which must mean the same at all of them.
    pub(crate) fn alias(&mut self, value: Value, expression: Expression) {
        self.expressions[value] = Some(expression);
    }

    /// Has the value name an object that lives as long as the function, since a variable may point to it.
    pub(crate) fn hoist(
        &mut self,
        value: Value,
        otherwise: &str,
        object: impl Display,
    ) -> Expression {
        let name = Expression::simple(
            self.names.fresh(self.function.values[value].name.as_deref().unwrap_or(otherwise)),
        );
        self.at_start(format_args!("[[maybe_unused]] auto {name} = {object}"));
        self.alias(value, name.clone());
        name
    }

    /// Declares a local that no value stands for.
    pub(crate) fn local(&mut self, head: &str, wanted: &str, value: Expression) -> Expression {
        let name: String = self.names.fresh(wanted);
        self.push(Node::Declaration { head: head.into(), name: name.clone(), value });
        Expression::simple(name)
    }

    fn declare(&mut self, value: Value, expression: Expression) -> Expression {
        let (data, is_unused) = (&self.function.values[value], self.uses.count(value) == 0);
        let head: String = match is_object(data.ty) {
            true => "auto &".into(),
            false => format!("const {}", value_type(data.ty)),
        };
        let head: String = if is_unused { format!("[[maybe_unused]] {head}") } else { head };
        let name: Expression = self.local(&head, data.name.as_deref().unwrap_or("t"), expression);
        self.alias(value, name.clone());
        name
    }

    /// Gives a value its expression, whose evaluation has this effect.
    pub(crate) fn define(&mut self, value: Value, expression: Expression, effect: Effect) {
        let (data, uses) = (&self.function.values[value], self.uses.count(value));
        let can_move: bool = matches!(effect, Effect::None | Effect::Faults | Effect::Reads);
        if !can_move && uses == 0 {
            return self.line(expression);
        }
        if !can_move {
            self.flush();
        }
        if can_move && uses == 1 && data.name.is_none() && expression.len() <= LONGEST_INLINED {
            self.alias(value, expression);
            self.pending.insert(value);
        } else {
            self.declare(value, expression);
        }
    }

    pub(super) fn flush(&mut self) {
        while let Some(value) = self.pending.pop_first() {
            let expression: Expression = self.operand(Operand::Value(value));
            self.declare(value, expression);
        }
    }

    /// Writes a statement that has an effect.
    pub(crate) fn line(&mut self, statement: impl Display) {
        self.flush();
        self.push(Node::Line(statement.to_string()));
    }

    /// Writes a declaration at the top of the function.
    fn at_start(&mut self, statement: impl Display) {
        self.prologue.push(Node::Line(statement.to_string()));
    }

    pub(super) fn push(&mut self, node: Node) {
        self.quote();
        self.nodes.push(node);
    }

    /// Quotes the current statement's line of Rust, unless a reader has just seen it.
    pub(super) fn quote(&mut self) {
        let location: &'a Location = self.location;
        let is_same =
            |other: &&Location| other.line == location.line && other.file == location.file;
        if self.quoted.iter().any(is_same) {
            return;
        }
        if let Some(last) = self.quoted.last_mut() {
            *last = location;
        }
        let place: String = source_line(&location.file, location.line);
        let text: String = location
            .text
            .as_ref()
            .map_or(place.clone(), |text| format!("{place}: {}", text.trim()));
        self.nodes.push(Node::Comment(comment_text(&text)));
    }
}
