//! Appends statements to a function.

use super::{Source, Storage, Tree};
use crate::eval;
use crate::ir::{
    BinaryOp, CompareOp, Constant, Entity, Function, FunctionId, Message, Opcode, Operand,
    Operands, Operation, Region, Scalar, Statement, StatementKind, Type, UnaryOp, Value, ValueData,
    Variable, VariableData,
};
use crate::location::Location;

/// A function under construction.
pub struct Builder {
    pub(crate) function: Function,
    pub(crate) callees: Vec<Function>,
    /// The helpers that are being inlined, outermost first.
    pub(crate) helpers: Vec<&'static Source>,
    /// The constant arrays that are in variables, and the statements that put them there.
    pub(crate) tables: Vec<(Tree<Type>, Vec<Operand>, Storage)>,
    pub(crate) prologue: Vec<Statement>,
    /// The location that new statements get.
    pub(crate) location: Location,
    open: Vec<Construct>,
}

/// An `if`, `loop` or `block` that is not closed yet.
struct Construct {
    statement: Statement,
    /// The region that it will join.
    outer: Region,
    /// How many of its own regions are complete.
    stored: usize,
}

impl Builder {
    pub(crate) fn new(function: Function) -> Self {
        let location = function.location.clone();
        Self {
            function,
            callees: Vec::new(),
            helpers: Vec::new(),
            tables: Vec::new(),
            prologue: Vec::new(),
            location,
            open: Vec::new(),
        }
    }

    pub(crate) fn push(&mut self, kind: StatementKind) {
        self.function.body.0.push(Statement { kind, location: self.location.clone() });
    }

    /// Starts the first region of an `if`, `loop` or `block`.
    pub(crate) fn open(&mut self, kind: StatementKind) {
        let outer = std::mem::take(&mut self.function.body);
        let statement = Statement { kind, location: self.location.clone() };
        self.open.push(Construct { statement, outer, stored: 0 });
    }

    pub(crate) fn open_if(&mut self, condition: Operand) {
        self.open(StatementKind::If {
            condition,
            then: Region::default(),
            otherwise: Region::default(),
        });
    }

    pub(crate) fn open_else(&mut self) {
        self.store_region();
    }

    pub(crate) fn close(&mut self) {
        self.store_region();
        let Construct { statement, outer, .. } =
            self.open.pop().expect("the macro closes only what it opened");
        self.function.body = outer;
        self.function.body.0.push(statement);
    }

    fn store_region(&mut self) {
        let construct = self.open.last_mut().expect("the macro closes only what it opened");
        let region = construct.statement.kind.regions_mut().nth(construct.stored);
        *region.expect("only an `if` has an `else`") = std::mem::take(&mut self.function.body);
        construct.stored += 1;
    }

    pub(crate) fn value(&mut self, ty: Type) -> Value {
        self.function.values.push(ValueData { ty, name: None })
    }

    pub(crate) fn variable(&mut self, ty: Type, len: Option<u32>, name: Option<&str>) -> Variable {
        self.function.variables.push(VariableData { ty, len, name: name.map(str::to_owned) })
    }

    pub(crate) fn get(&mut self, variable: Variable, index: Option<Operand>) -> Operand {
        let result = self.value(self.function.variables[variable].ty);
        self.push(StatementKind::Get { result, variable, index });
        Operand::Value(result)
    }

    pub(crate) fn set(&mut self, variable: Variable, index: Option<Operand>, value: Operand) {
        self.push(StatementKind::Set { variable, index, value });
    }

    pub(crate) fn callee(&mut self, function: Function) -> FunctionId {
        let position =
            self.callees.iter().position(|known| *known == function).unwrap_or_else(|| {
                self.callees.push(function);
                self.callees.len() - 1
            });
        FunctionId::new(position + 1)
    }

    pub(crate) fn type_of(&self, operand: Operand) -> Type {
        self.function.type_of(operand)
    }

    /// The type of a scalar, or of a buffer's elements.
    pub(crate) fn scalar_of(&self, operand: Operand) -> Scalar {
        self.function.type_of(operand).element()
    }

    /// Emits an operation that yields nothing.
    pub(crate) fn effect(&mut self, opcode: Opcode, operands: &[Operand]) {
        self.operation(opcode, operands, None);
    }

    /// Emits an operation, or folds it if that hides no overflow.
    pub(crate) fn compute(
        &mut self,
        opcode: Opcode,
        operands: &[Operand],
        ty: impl Into<Type>,
    ) -> Operand {
        let ty = ty.into();
        let constants =
            operands.iter().map(|operand| operand.constant()).collect::<Option<Vec<_>>>();
        let constants = constants.filter(|constants| !eval::overflows(opcode, constants));
        if let Some(folded) =
            constants.and_then(|constants| eval::evaluate(opcode, &constants, ty.element()))
        {
            return folded.into();
        }
        let result = self.value(ty);
        self.operation(opcode, operands, Some(result));
        Operand::Value(result)
    }

    fn operation(&mut self, opcode: Opcode, operands: &[Operand], result: Option<Value>) {
        let operands = Operands::from_slice(operands);
        self.push(StatementKind::Operation(Operation { opcode, operands, result, route: None }));
    }

    pub(crate) fn unary(&mut self, op: UnaryOp, x: Operand) -> Operand {
        self.compute(Opcode::Unary(op), &[x], self.scalar_of(x))
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, x: Operand, y: Operand) -> Operand {
        self.compute(Opcode::Binary(op), &[x, y], self.scalar_of(x))
    }

    pub(crate) fn compare(&mut self, op: CompareOp, x: Operand, y: Operand) -> Operand {
        self.compute(Opcode::Compare(op), &[x, y], Scalar::Bool)
    }

    /// [`binary`](Self::binary) with a small number on the right.
    pub(crate) fn binary_with(&mut self, op: BinaryOp, x: Operand, y: i128) -> Operand {
        self.binary(op, x, self.number_like(x, y))
    }

    /// [`compare`](Self::compare) with a small number on the right.
    pub(crate) fn compare_with(&mut self, op: CompareOp, x: Operand, y: i128) -> Operand {
        self.compare(op, x, self.number_like(x, y))
    }

    pub(crate) fn select(&mut self, condition: Operand, x: Operand, y: Operand) -> Operand {
        self.compute(Opcode::Select, &[condition, x, y], self.scalar_of(x))
    }

    pub(crate) fn cast(&mut self, x: Operand, to: Scalar) -> Operand {
        if self.scalar_of(x) == to { x } else { self.compute(Opcode::Cast, &[x], to) }
    }

    /// `value` in the type of `model`.
    pub(crate) fn number_like(&self, model: Operand, value: i128) -> Operand {
        let scalar = self.scalar_of(model);
        if scalar.is_float() {
            Constant::float_from_integer(scalar, value)
        } else {
            Constant::integer(scalar, value)
        }
        .into()
    }

    /// Repeats `attempt` until it yields `true`.
    pub(crate) fn repeat_until(&mut self, attempt: impl FnOnce(&mut Self) -> Operand) {
        let label = self.function.labels.push(());
        self.open(StatementKind::Loop { label, body: Region::default() });
        let succeeded = attempt(self);
        self.open_if(succeeded);
        self.push(StatementKind::Break { label });
        self.close();
        self.close();
    }

    /// Faults with `text` if `condition` holds.
    pub(crate) fn panic_if(&mut self, condition: Operand, text: &str) {
        self.open_if(condition);
        self.push(StatementKind::Panic {
            message: Message { format: text.into(), arguments: Operands::new() },
        });
        self.close();
    }
}
