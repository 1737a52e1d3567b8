//! Functions and modules.

use std::collections::HashSet;
use std::sync::Arc;

use super::{
    Bank, Constant, Entity, FifoType, FunctionId, Label, Opcode, Operand, Operation, Record,
    Region, StatementKind, Table, Type, Value, Variable,
};
use crate::diagnostic::Diagnostic;
use crate::keyword::keywords;
use crate::location::Location;

keywords! {
    /// A chip to compile for and to simulate.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Target {
        Ascend910B = "ascend910b",
        Ascend910C = "ascend910c",
        #[default]
        Ascend950 = "ascend950",
    }
}

/// How a function runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecutionMode {
    /// Many threads a block, in warps.
    Simt {
        /// The most threads that a block may have.
        launch_bounds: u32,
    },
    /// One scalar flow a block, on a vector core.
    Vector,
    /// One scalar flow a block, on a cube core.
    Cube,
}

impl ExecutionMode {
    /// Whether a block has many threads.
    pub const fn is_simt(self) -> bool {
        matches!(self, Self::Simt { .. })
    }
}

impl Bank {
    /// The code that runs on the core that has this buffer.
    pub const fn mode(self) -> ExecutionMode {
        if matches!(self, Self::Ub) { ExecutionMode::Vector } else { ExecutionMode::Cube }
    }
}

/// What is known of a [`Value`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueData {
    /// Its type.
    pub ty: Type,
    /// The name that the source binds it to.
    pub name: Option<String>,
    /// For a buffer of structs or arrays, what its words stand for.
    pub record: Option<Record>,
}

impl From<Type> for ValueData {
    fn from(ty: Type) -> Self {
        Self { ty, name: None, record: None }
    }
}

/// What is known of a [`Variable`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariableData {
    /// Its type, or that of its elements.
    pub ty: Type,
    /// The number of elements, if it is an array.
    pub len: Option<u32>,
    /// Its name in the source.
    pub name: Option<String>,
    /// The elements of a constant table, which is an array that nothing sets.
    pub constants: Option<Arc<[Constant]>>,
}

impl VariableData {
    /// The number of elements, if it is an array of which each thread has its own.
    pub fn local_len(&self) -> Option<u32> {
        self.len.filter(|_| self.constants.is_none())
    }
}

/// A kernel, or a SIMT function that one calls, with every helper inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Its name in the source.
    pub name: String,
    /// How it runs.
    pub mode: ExecutionMode,
    /// Where it is declared.
    pub location: Location,
    /// Its parameters.
    pub parameters: Vec<Value>,
    /// Every value.
    pub values: Table<Value, ValueData>,
    /// Every variable.
    pub variables: Table<Variable, VariableData>,
    /// Every label.
    pub labels: Table<Label, ()>,
    /// Its statements.
    pub body: Region,
    /// What staging found doubtful in its source. The text form leaves these out.
    pub warnings: Vec<Diagnostic>,
}

impl Function {
    /// A function with no parameters and no statements.
    pub fn new(name: String, mode: ExecutionMode, location: Location) -> Self {
        Self {
            name,
            mode,
            location,
            parameters: Vec::new(),
            values: Table::default(),
            variables: Table::default(),
            labels: Table::default(),
            body: Region::default(),
            warnings: Vec::new(),
        }
    }

    /// The type of an operand.
    pub fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::Value(value) => self.values[value].ty,
            Operand::Constant(constant) => constant.scalar().into(),
        }
    }

    /// The source name of an operand.
    pub fn name_of(&self, operand: Operand) -> Option<&str> {
        self.values[operand.value()?].name.as_deref()
    }

    /// The values that some statement takes.
    pub fn used_values(&self) -> HashSet<Value> {
        let mut used: HashSet<Value> = HashSet::new();
        self.body.walk(&mut |statement| {
            used.extend(statement.kind.operands().filter_map(Operand::value))
        });
        used
    }
}

/// A kernel and the functions that it calls.
///
/// `Display` writes the `.ptoir` text form, and `FromStr` reads it back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// The chip that the kernel needs; `None` if it runs on any.
    #[doc(hidden)]
    pub target: Option<Target>,
    /// Whether each block runs the first function on a cube core, and the second on two vector cores.
    #[doc(hidden)]
    pub is_mixed: bool,
    /// Whether the instructions of a vector or cube core are ordered only within a pipe, and by flags.
    #[doc(hidden)]
    pub has_flags: bool,
    /// The kernel comes first.
    #[doc(hidden)]
    pub functions: Table<FunctionId, Function>,
}

impl Module {
    /// The function that is launched.
    #[doc(hidden)]
    pub fn kernel(&self) -> &Function {
        &self.functions[FunctionId::new(0)]
    }

    /// The functions that a block starts with: the kernel, or both sides of a mixed one.
    #[doc(hidden)]
    pub fn sides(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().take(1 + usize::from(self.is_mixed)).map(|(_, function)| function)
    }

    /// Whether operations with this opcode have one more operand here: a scratch tile, which comes last.
    #[doc(hidden)]
    pub fn takes_scratch(&self, opcode: Opcode) -> bool {
        self.has_flags && opcode.takes_scratch(self.target.unwrap_or_default().chip().family)
    }

    /// The operands that an operation has in any module, and its scratch tile if it has one in this.
    #[doc(hidden)]
    pub fn split_scratch<'a>(&self, operation: &'a Operation) -> (&'a [Operand], Option<Operand>) {
        match operation.operands.split_last() {
            Some((&last, rest)) if self.takes_scratch(operation.opcode) => (rest, Some(last)),
            _ => (&operation.operands, None),
        }
    }

    pub(crate) fn uses_simt(&self) -> bool {
        self.functions.iter().any(|(_, function)| function.mode.is_simt())
    }
}

impl Function {
    /// The FIFOs that a region of it declares.
    pub(crate) fn fifos(&self, region: &Region) -> Vec<(Value, FifoType)> {
        let mut found: Vec<(Value, FifoType)> = Vec::new();
        region.walk(&mut |statement| {
            if let StatementKind::Allocate { result, .. } = statement.kind
                && let Type::Fifo(fifo) = self.values[result].ty
            {
                found.push((result, fifo));
            }
        });
        found
    }
}
