//! Statements and the regions that hold them.

use smallvec::SmallVec;

use super::{Constant, FunctionId, Label, Message, Opcode, OutputStream, Value, Variable};
use crate::keyword::keywords;
use crate::location::Location;

/// An input of a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// Computed when the kernel runs.
    Value(Value),
    /// Known now.
    Constant(Constant),
}

/// The inputs of a statement.
pub type Operands = SmallVec<[Operand; 4]>;

impl Operand {
    /// The constant, if this is one.
    pub fn constant(self) -> Option<Constant> {
        match self {
            Self::Value(_) => None,
            Self::Constant(constant) => Some(constant),
        }
    }

    /// The value, unless this is a constant.
    pub fn value(self) -> Option<Value> {
        match self {
            Self::Value(value) => Some(value),
            Self::Constant(_) => None,
        }
    }
}

impl From<Constant> for Operand {
    fn from(constant: Constant) -> Self {
        Self::Constant(constant)
    }
}

keywords! {
    /// The hardware that carries a transfer.
    pub enum Engine {
        Mte = "mte",
        Sdma = "sdma",
        Urma = "urma",
        Ccu = "ccu",
    }
}

/// The compiler's choice of engine for one transfer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// The engine.
    pub engine: Engine,
    /// Why, for the reader of a dump.
    pub reason: String,
}

/// An opcode applied to operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    /// What is done.
    pub opcode: Opcode,
    /// The inputs, in the order that the opcode lists.
    pub operands: Operands,
    /// The output, if the opcode has one.
    pub result: Option<Value>,
    /// Set by lowering, on remote operations.
    pub route: Option<Route>,
}

/// One step of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// What it does.
    pub kind: StatementKind,
    /// Where the user wrote it.
    pub location: Location,
}

/// The forms of a [`Statement`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum StatementKind {
    /// Applies an opcode.
    Operation(Operation),
    /// Reads a variable, or the element `index` of an array variable.
    Get { result: Value, variable: Variable, index: Option<Operand> },
    /// Writes a variable, or the element `index` of an array variable.
    Set { variable: Variable, index: Option<Operand>, value: Operand },
    /// Yields a tile, or a buffer in UB, of `len` elements. Lowering sets `offset`, in bytes.
    Allocate { result: Value, len: u64, offset: Option<u64> },
    /// Runs one of two regions.
    If { condition: Operand, then: Region, otherwise: Region },
    /// Repeats `body` until a `break` leaves it.
    Loop { label: Label, body: Region },
    /// Runs `body` once; a `break` skips the rest of it.
    Block { label: Label, body: Region },
    /// Goes on after the enclosing loop or block `label`. It ends its region.
    Break { label: Label },
    /// Writes a message.
    Print { stream: OutputStream, message: Message },
    /// Faults with a message. It ends its region.
    Panic { message: Message },
    /// Runs one block of a SIMT function on the calling core, and waits for it.
    Call { function: FunctionId, threads: [Operand; 3], arguments: Operands },
    /// Stands for source code that could not be turned into IR. It never verifies.
    Invalid { reason: String },
}

/// A list of statements. The values that it defines are visible only inside it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Region(pub Vec<Statement>);

// Written once for both `&` and `&mut`.
macro_rules! operands_of {
    ($kind:expr, $($mutability:tt)?) => {{
        let mut found = SmallVec::<[_; 4]>::new();
        match $kind {
            Self::Operation(operation) => found.extend(&$($mutability)? operation.operands),
            Self::Get { index, .. } => found.extend(index),
            Self::Set { index, value, .. } => {
                found.extend(index);
                found.push(value);
            }
            Self::If { condition, .. } => found.push(condition),
            Self::Print { message, .. } | Self::Panic { message } => {
                found.extend(&$($mutability)? message.arguments);
            }
            Self::Call { threads, arguments, .. } => {
                found.extend(threads);
                found.extend(arguments);
            }
            Self::Allocate { .. }
            | Self::Loop { .. }
            | Self::Block { .. }
            | Self::Break { .. }
            | Self::Invalid { .. } => {}
        }
        found.into_iter()
    }};
}

macro_rules! regions_of {
    ($kind:expr) => {
        match $kind {
            Self::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Self::Loop { body, .. } | Self::Block { body, .. } => [Some(body), None],
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    };
}

impl StatementKind {
    /// The inputs, without those of nested statements.
    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        operands_of!(self,).copied()
    }

    pub(crate) fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        operands_of!(self, mut)
    }

    /// The regions directly inside.
    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        regions_of!(self)
    }

    /// The same, to be changed.
    pub fn regions_mut(&mut self) -> impl Iterator<Item = &mut Region> {
        regions_of!(self)
    }

    /// The value that the statement defines.
    pub fn result(&self) -> Option<Value> {
        match self {
            Self::Operation(operation) => operation.result,
            Self::Get { result, .. } | Self::Allocate { result, .. } => Some(*result),
            _ => None,
        }
    }

    /// The opcode, if this is an operation.
    pub fn opcode(&self) -> Option<Opcode> {
        match self {
            Self::Operation(operation) => Some(operation.opcode),
            _ => None,
        }
    }

    /// Whether nothing may follow in the same region.
    pub fn is_terminator(&self) -> bool {
        matches!(self, Self::Break { .. } | Self::Panic { .. })
    }
}

impl Region {
    /// Visits every statement at any depth, each before those inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        for statement in &self.0 {
            visit(statement);
            statement.kind.regions().for_each(|region| region.walk(visit));
        }
    }

    /// The same, to be changed.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Statement)) {
        for statement in &mut self.0 {
            visit(statement);
            statement.kind.regions_mut().for_each(|region| region.walk_mut(visit));
        }
    }

    /// Whether any statement at any depth satisfies `predicate`.
    pub fn contains(&self, predicate: &impl Fn(&StatementKind) -> bool) -> bool {
        self.0.iter().any(|Statement { kind, .. }| {
            predicate(kind) || kind.regions().any(|region| region.contains(predicate))
        })
    }

    /// Whether the last statement is a terminator.
    pub fn is_terminated(&self) -> bool {
        self.0.last().is_some_and(|statement| statement.kind.is_terminator())
    }
}
