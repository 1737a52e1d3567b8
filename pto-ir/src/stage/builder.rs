//! Appends statements to a function.

use std::any::TypeId;
use std::collections::HashMap;

use super::variables::Variables;
use super::{Layout, Parts, Storage};
use crate::diagnostic::Diagnostic;
use crate::eval;
use crate::ir::{
    BinaryOp, CompareOp, Constant, Entity, Function, FunctionId, Label, Message, Opcode, Operand,
    Operands, Operation, Region, Role, Scalar, Statement, StatementKind, Type, UnaryOp, Value,
    ValueData, Variable, VariableData,
};
use crate::location::Location;

/// A function under construction.
pub struct Builder {
    pub(crate) function: Function,
    pub(crate) callees: Vec<Function>,
    /// The helpers that are being inlined, outermost first.
    pub(crate) helpers: Vec<TypeId>,
    /// The arrays of constants that have become tables.
    pub(super) tables: Vec<(Layout, Vec<Operand>, Variables)>,
    /// Tiles that have two names, each with the warning that a write to it will draw.
    pub(crate) aliases: Vec<(Operand, Diagnostic)>,
    /// For each variable in the payload of a [result](Storage::result), the operands that it has been set to.
    pub(super) payloads: HashMap<Variable, Vec<Operand>>,
    /// The region that defines each value, by the value's number.
    value_regions: Vec<usize>,
    /// The location that new statements get.
    pub(crate) location: Location,
    open: Vec<Construct>,
    /// How many regions have been started. Each is known by its number; the function's body is 0.
    regions: usize,
}

/// An `if`, `loop` or `block` that is not closed yet.
struct Construct {
    statement: Statement,
    /// The region that it will join.
    outer: Region,
    /// How many of its own regions are complete.
    stored: usize,
    /// The number of the region that is being built.
    region: usize,
}

impl Builder {
    pub(crate) fn new(function: Function) -> Self {
        let location = function.location.clone();
        Self {
            function,
            callees: Vec::new(),
            helpers: Vec::new(),
            tables: Vec::new(),
            aliases: Vec::new(),
            payloads: HashMap::new(),
            value_regions: Vec::new(),
            regions: 0,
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
        self.regions += 1;
        self.open.push(Construct { statement, outer, stored: 0, region: self.regions });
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
        self.regions += 1;
        (construct.stored, construct.region) = (construct.stored + 1, self.regions);
    }

    /// The number of the region that statements now go to.
    pub(super) fn region(&self) -> usize {
        self.open.last().map_or(0, |construct| construct.region)
    }

    /// Whether the values of a region are still visible.
    pub(super) fn is_open(&self, region: usize) -> bool {
        region == 0 || self.open.iter().any(|construct| construct.region == region)
    }

    pub(crate) fn open_loop(&mut self) -> Label {
        let label = self.function.labels.push(());
        self.open(StatementKind::Loop { label, body: Region::default() });
        label
    }

    pub(crate) fn open_block(&mut self) -> Label {
        let label = self.function.labels.push(());
        self.open(StatementKind::Block { label, body: Region::default() });
        label
    }

    pub(crate) fn leave(&mut self, label: Label) {
        self.push(StatementKind::Break { label });
    }

    pub(crate) fn leave_if(&mut self, condition: Operand, label: Label) {
        self.only_if(condition, |builder| builder.leave(label));
    }

    pub(crate) fn leave_unless(&mut self, condition: Operand, label: Label) {
        let fails = self.unary(UnaryOp::Not, condition);
        self.leave_if(fails, label);
    }

    pub(crate) fn only_if(&mut self, condition: Operand, then: impl FnOnce(&mut Self)) {
        self.open_if(condition);
        then(self);
        self.close();
    }

    /// The value of `if condition { then } else { otherwise }`.
    pub(crate) fn either(
        &mut self,
        layout: &Layout,
        condition: Operand,
        then: impl FnOnce(&mut Self) -> Parts,
        otherwise: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        let result = Storage::result(self, layout);
        self.only_if(condition, |builder| {
            let value = then(builder);
            result.write(builder, &value);
            builder.open_else();
            let value = otherwise(builder);
            result.write(builder, &value);
        });
        result.read(self)
    }

    /// Runs the arm whose position, of `count`, is `choice`.
    pub(crate) fn switch(
        &mut self,
        choice: Operand,
        count: usize,
        mut arm: impl FnMut(&mut Self, usize),
    ) {
        for position in 0..count {
            let is_chosen = self.compare_with(CompareOp::Eq, choice, position as i128);
            self.only_if(is_chosen, |builder| arm(builder, position));
        }
    }

    /// Stands for source code that has no IR. It is refused when the kernel is verified.
    pub(crate) fn invalid(&mut self, reason: impl Into<String>) {
        self.push(StatementKind::Invalid { reason: reason.into() });
    }

    /// A value for code that no thread reaches.
    pub(crate) fn unspecified(&mut self, layout: &Layout) -> Parts {
        Storage::declare(self, layout, None).read(self)
    }

    pub(crate) fn value(&mut self, ty: Type) -> Value {
        self.value_regions.push(self.region());
        self.function.values.push(ValueData::from(ty))
    }

    pub(crate) fn variable(&mut self, ty: Type, len: Option<u32>, name: Option<&str>) -> Variable {
        self.function.variables.push(VariableData {
            ty,
            len,
            name: name.map(str::to_owned),
            constants: None,
        })
    }

    pub(crate) fn get(&mut self, variable: Variable, index: Option<Operand>) -> Operand {
        // A payload means nothing unless its variant was assigned, so one from a single source needs no copy.
        if let Some(&[only]) = self.payloads.get(&variable).map(Vec::as_slice)
            && only.value().is_none_or(|value| self.is_open(self.value_regions[value.index()]))
        {
            return only;
        }
        let result = self.value(self.function.variables[variable].ty);
        self.push(StatementKind::Get { result, variable, index });
        Operand::Value(result)
    }

    pub(crate) fn set(&mut self, variable: Variable, index: Option<Operand>, value: Operand) {
        self.payloads.entry(variable).and_modify(|sources| sources.push(value));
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
        let writes = |tile: Operand| {
            let mut uses = operands.iter().enumerate().filter(|&(_, &operand)| operand == tile);
            uses.any(|(n, _)| matches!(opcode.row().role(n), Role::Written | Role::Updated))
        };
        for (_, warning) in self.aliases.extract_if(.., |(tile, _)| writes(*tile)) {
            self.function.warnings.push(warning.at(&self.location, "this changes both"));
        }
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
        match (self.scalar_of(x), op, y) {
            (Scalar::Bool, CompareOp::Eq, 1) | (Scalar::Bool, CompareOp::Ne, 0) => x,
            (Scalar::Bool, CompareOp::Eq, 0) | (Scalar::Bool, CompareOp::Ne, 1) => {
                self.unary(UnaryOp::Not, x)
            }
            _ => self.compare(op, x, self.number_like(x, y)),
        }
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
        let label = self.open_loop();
        let succeeded = attempt(self);
        self.leave_if(succeeded, label);
        self.close();
    }

    /// The halves of a packed pair.
    pub(crate) fn unpack(&mut self, pair: Operand) -> [Operand; 2] {
        let half = self.scalar_of(pair).packed_half().expect("it is a pair");
        let bits = self.compute(Opcode::Bitcast, &[pair], Scalar::U32);
        [bits, self.binary_with(BinaryOp::Shr, bits, 16)].map(|bits| {
            let bits = self.cast(bits, Scalar::U16);
            self.compute(Opcode::Bitcast, &[bits], half)
        })
    }

    pub(crate) fn pack(&mut self, halves: [Operand; 2], pair: Scalar) -> Operand {
        let [low, high] = halves.map(|half| {
            let bits = self.compute(Opcode::Bitcast, &[half], Scalar::U16);
            self.cast(bits, Scalar::U32)
        });
        let high = self.binary_with(BinaryOp::Shl, high, 16);
        let bits = self.binary(BinaryOp::Or, low, high);
        self.compute(Opcode::Bitcast, &[bits], pair)
    }

    /// The same bits as another scalar of the same size.
    pub(crate) fn bitcast(&mut self, x: Operand, to: Scalar) -> Operand {
        if self.scalar_of(x) == to { x } else { self.compute(Opcode::Bitcast, &[x], to) }
    }

    /// `x & y`, for truth values.
    pub(crate) fn both(&mut self, x: Operand, y: Operand) -> Operand {
        match (x.constant(), y.constant()) {
            (Some(known), _) if known.bits() != 0 => y,
            (_, Some(known)) if known.bits() != 0 => x,
            _ => self.binary(BinaryOp::And, x, y),
        }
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
