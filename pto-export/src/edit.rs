//! Appends statements to a region of a function, for the passes.

use pto_ir::Location;
use pto_ir::eval::evaluate;
use pto_ir::ir::{
    BinaryOp, CompareOp, Constant, Function, Label, Opcode, Operand, Operation, Region, Scalar,
    Statement, StatementKind, Type, Value, Variable,
};

/// The end of a region. Whatever is appended stands at one place in the user's source.
pub(crate) struct Cursor<'a> {
    pub(crate) function: &'a mut Function,
    pub(crate) region: &'a mut Region,
    pub(crate) location: &'a Location,
}

/// A `usize`.
pub(crate) fn size(value: u64) -> Operand {
    Constant::from_bits(Scalar::Usize, value).into()
}

/// A `u32`.
pub(crate) fn word(value: u32) -> Operand {
    Constant::from_bits(Scalar::U32, value.into()).into()
}

impl Cursor<'_> {
    pub(crate) fn push(&mut self, kind: StatementKind) {
        self.region.0.push(Statement { kind, location: self.location.clone() });
    }

    /// An operation with no result.
    pub(crate) fn perform(&mut self, opcode: Opcode, operands: &[Operand]) {
        let operation = Operation { opcode, operands: operands.into(), result: None, route: None };
        self.push(StatementKind::Operation(operation));
    }

    pub(crate) fn compute(
        &mut self,
        opcode: Opcode,
        operands: &[Operand],
        ty: impl Into<Type>,
    ) -> Operand {
        let result: Value = self.function.values.push(ty.into().into());
        let operation =
            Operation { opcode, operands: operands.into(), result: Some(result), route: None };
        self.push(StatementKind::Operation(operation));
        Operand::Value(result)
    }

    /// Of two `usize`s.
    pub(crate) fn arithmetic(&mut self, op: BinaryOp, x: Operand, y: Operand) -> Operand {
        let opcode: Opcode = Opcode::Binary(op);
        let known = x
            .constant()
            .zip(y.constant())
            .and_then(|(x, y)| evaluate(opcode, &[x, y], Scalar::Usize));
        match (op, known) {
            (_, Some(constant)) => constant.into(),
            (BinaryOp::Mul | BinaryOp::Div, _) if y == size(1) => x,
            (BinaryOp::Add | BinaryOp::SaturatingSub, _) if y == size(0) => x,
            _ => self.compute(opcode, &[x, y], Scalar::Usize),
        }
    }

    pub(crate) fn compare(&mut self, op: CompareOp, x: Operand, y: Operand) -> Operand {
        self.compute(Opcode::Compare(op), &[x, y], Scalar::Bool)
    }

    pub(crate) fn get(&mut self, variable: Variable) -> Operand {
        let result: Value = self.function.values.push(self.function.variables[variable].ty.into());
        self.push(StatementKind::Get { result, variable, index: None });
        Operand::Value(result)
    }

    pub(crate) fn set(&mut self, variable: Variable, value: Operand) {
        self.push(StatementKind::Set { variable, index: None, value });
    }

    /// An `if` with no `else`, around one statement.
    pub(crate) fn when(&mut self, condition: Operand, kind: StatementKind) {
        let then = Region(vec![Statement { kind, location: self.location.clone() }]);
        self.push(StatementKind::If { condition, then, otherwise: Region::default() });
    }
}

/// Has `replace` append, for each statement at any depth, whatever is to stand in its place. Inner statements come first.
pub(crate) fn replace_statements(
    function: &mut Function,
    replace: &mut impl FnMut(&mut Cursor<'_>, StatementKind),
) {
    let mut body: Region = std::mem::take(&mut function.body);
    replace_in(function, &mut body, replace);
    function.body = body;
}

fn replace_in(
    function: &mut Function,
    region: &mut Region,
    replace: &mut impl FnMut(&mut Cursor<'_>, StatementKind),
) {
    for Statement { mut kind, location } in std::mem::take(&mut region.0) {
        kind.regions_mut().for_each(|inner| replace_in(function, inner, replace));
        replace(&mut Cursor { function, region, location: &location }, kind);
    }
}

/// The target of the `break` that ends an `if`'s first branch.
pub(crate) fn exit_of(kind: &StatementKind) -> Option<Label> {
    let StatementKind::If { then, .. } = kind else { return None };
    if let StatementKind::Break { label } = then.0.last()?.kind { Some(label) } else { None }
}
