//! Finds the atomic and volatile reads that *poll*: those that a loop around them branches on, and other
//! reads of the same address, such as one before the loop.
//!
//! A polled word is a *packet* if it also carries data. Either the loop tests some of the bits, and the
//! others are the data. Or it compares the whole word with a sentinel, and then uses what the word holds.

use std::collections::{HashMap, HashSet};

use pto_ir::ir::{
    Access, Amo, AmoOp, BinaryOp, CompareOp, Function, Opcode, Operand, Operation, Region, Reply,
    StatementKind, Value, Variable,
};

use crate::device::{PacketTest, Reading};

/// How far back a compared value or an address is followed.
const MAX_STEPS: u32 = 6;

/// What a read is for, and the sentinel if its test has one.
pub(crate) type Poll = (Reading, Option<Operand>);

fn is_read(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::Load(Access::Volatile)
            | Opcode::Amo(Amo { op: AmoOp::Fetch, reply: Reply::Returned })
    )
}

/// Each read that polls.
pub(crate) fn polls(function: &Function) -> HashMap<Value, Poll> {
    use BinaryOp::{Add, Mul, Sub, WrappingAdd, WrappingMul, WrappingSub};
    let mut pass = Pass { function, definitions: HashMap::new(), assignments: HashMap::new() };
    let (mut comparisons, mut used, mut reads, mut loops) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    function.body.walk(&mut |statement| {
        let kind = &statement.kind;
        pass.definitions.extend(kind.result().map(|result| (result, kind)));
        match kind {
            &StatementKind::Set { variable, value, .. } => {
                pass.assignments.entry(variable).or_default().push(value)
            }
            StatementKind::Loop { body, .. } => loops.push(body),
            StatementKind::Operation(Operation { opcode, operands, result, .. }) => {
                reads.extend(result.filter(|_| is_read(*opcode)));
                match *opcode {
                    Opcode::Compare(op) => comparisons.push((op, [operands[0], operands[1]])),
                    Opcode::Binary(Add | Sub | Mul | WrappingAdd | WrappingSub | WrappingMul) => {
                        used.extend(operands)
                    }
                    _ if !opcode.effect(None).is_pure() => used.extend(operands),
                    _ => {}
                }
            }
            _ => {}
        }
    });
    if reads.is_empty() {
        return HashMap::new();
    }
    let awaited = Vec::from_iter(loops.into_iter().flat_map(|body| pass.awaited_in(body)));
    reads.retain(|&read| awaited.iter().any(|&poll| pass.have_one_address(read, poll)));
    let data = pass.reads_behind(used, false);
    let (mut sentinels, mut tested) = (HashMap::new(), HashMap::<Value, Tested>::new());
    for (op, sides) in comparisons {
        let is_equality = matches!(op, CompareOp::Eq | CompareOp::Ne);
        for [side, other] in [sides, [sides[1], sides[0]]] {
            pass.trace(side, u64::MAX, MAX_STEPS, &mut |read, bits| {
                let tested = tested.entry(read).or_default();
                if bits != pass.all_bits(Operand::Value(read)) {
                    *if is_equality { &mut tested.for_equality } else { &mut tested.for_order } |=
                        bits;
                } else if data.iter().any(|&used| pass.have_one_address(read, used)) {
                    let op = if side == sides[0] { op } else { op.swapped() };
                    sentinels.extend(pass.sentinel(op, side, other).map(|test| (read, test)));
                } else {
                    tested.as_whole |= is_equality;
                }
            });
        }
    }
    let classify = |read: Value| {
        let Tested { for_equality, for_order, as_whole } = tested.remove(&read).unwrap_or_default();
        let is_part = |bits: &u64| ![0, pass.all_bits(Operand::Value(read))].contains(bits);
        let flag =
            |bits: u64| Some(bits).filter(is_part).map(|bits| (PacketTest::Flag(bits), None));
        let size = function.values[read].ty.element().size();
        // Bits that are tested for order may be data, so they are the flag only if nothing else is.
        let test = flag(for_equality)
            .or(sentinels.remove(&read))
            .or(flag(for_order))
            .or((as_whole && size < 8).then_some((PacketTest::Half(size), None)));
        (
            read,
            test.map_or((Reading::Poll, None), |(test, sentinel)| {
                (Reading::Packet(test), sentinel)
            }),
        )
    };
    reads.into_iter().map(classify).collect()
}

/// The bits of a word that comparisons look at.
#[derive(Default)]
struct Tested {
    for_equality: u64,
    for_order: u64,
    /// Whether all of them are tested for equality, and none is used otherwise.
    as_whole: bool,
}

/// The conditions of a loop's own branches, but for those of assertions.
fn conditions(region: &Region, found: &mut Vec<Operand>) {
    let panics = |arm: &Region| {
        arm.0.last().is_some_and(|last| matches!(last.kind, StatementKind::Panic { .. }))
    };
    for statement in &region.0 {
        match &statement.kind {
            StatementKind::Loop { .. } => continue,
            StatementKind::If { condition, then, otherwise }
                if !panics(then) && !panics(otherwise) =>
            {
                found.push(*condition)
            }
            _ => {}
        }
        statement.kind.regions().for_each(|inner| conditions(inner, found));
    }
}

struct Pass<'a> {
    function: &'a Function,
    definitions: HashMap<Value, &'a StatementKind>,
    assignments: HashMap<Variable, Vec<Operand>>,
}

impl Pass<'_> {
    fn all_bits(&self, operand: Operand) -> u64 {
        u64::MAX >> (64 - self.function.type_of(operand).element().bits())
    }

    fn operation(&self, operand: Operand) -> Option<&Operation> {
        match self.definitions.get(&operand.value()?)? {
            StatementKind::Operation(operation) => Some(operation),
            _ => None,
        }
    }

    /// The test `word op other`, if `other` means the same in every round. An order holds of every
    /// later value of a counter, so it takes a sentinel only if that is a constant.
    fn sentinel(
        &self,
        op: CompareOp,
        word: Operand,
        other: Operand,
    ) -> Option<(PacketTest, Option<Operand>)> {
        let scalar = self.function.type_of(word).element();
        let is_parameter = other.value().is_some_and(|it| self.function.parameters.contains(&it));
        if other == word {
            return scalar.is_float().then_some((PacketTest::Nan(scalar), None));
        }
        let is_fixed = other.constant().is_some()
            || (is_parameter && matches!(op, CompareOp::Eq | CompareOp::Ne));
        is_fixed.then_some((PacketTest::Sentinel(op, scalar), Some(other)))
    }

    /// The reads in a loop that its branches depend on.
    fn awaited_in(&self, body: &Region) -> Vec<Value> {
        let (mut own, mut inside) = (Vec::new(), HashSet::new());
        conditions(body, &mut own);
        body.walk(&mut |statement| inside.extend(statement.kind.result()));
        let mut reads = self.reads_behind(own, true);
        reads.retain(|read| inside.contains(read));
        reads
    }

    /// The reads whose values go into the `operands`, other than by an address.
    fn reads_behind(&self, mut operands: Vec<Operand>, through_tests: bool) -> Vec<Value> {
        let (mut seen, mut reads) = (HashSet::new(), Vec::new());
        while let Some(operand) = operands.pop() {
            let Some(value) = operand.value().filter(|&value| seen.insert(value)) else { continue };
            match self.definitions.get(&value) {
                Some(StatementKind::Get { variable, .. }) => {
                    operands.extend(self.assignments.get(variable).into_iter().flatten())
                }
                Some(StatementKind::Operation(operation)) => match operation.opcode {
                    opcode if is_read(opcode) => reads.push(value),
                    Opcode::Compare(_) | Opcode::Vote(_) if through_tests => {
                        operands.extend(&operation.operands)
                    }
                    Opcode::Unary(_)
                    | Opcode::Binary(_)
                    | Opcode::MulAdd
                    | Opcode::Select
                    | Opcode::Cast
                    | Opcode::Bitcast
                    | Opcode::Shuffle(_)
                    | Opcode::Reduce(_) => operands.extend(&operation.operands),
                    _ => {}
                },
                _ => {}
            }
        }
        reads
    }

    /// Whether two reads compute their addresses in the same way.
    fn have_one_address(&self, a: Value, b: Value) -> bool {
        self.are_alike(Operand::Value(a), Operand::Value(b), 2 * MAX_STEPS)
    }

    fn are_alike(&self, a: Operand, b: Operand, steps: u32) -> bool {
        let variable = |operand: Operand| match self.definitions.get(&operand.value()?)? {
            StatementKind::Get { variable, .. } => Some(*variable),
            _ => None,
        };
        match (self.operation(a), self.operation(b)) {
            _ if a == b => true,
            (Some(a), Some(b)) => {
                let mut pairs = a.operands.iter().zip(&b.operands);
                steps > 0
                    && (a.opcode, a.operands.len()) == (b.opcode, b.operands.len())
                    && pairs.all(|(&a, &b)| self.are_alike(a, b, steps - 1))
            }
            _ => variable(a).is_some_and(|own| Some(own) == variable(b)),
        }
    }

    /// These `bits` of the operand are compared. Shows `found` the bits of reads that they are.
    fn trace(&self, operand: Operand, bits: u64, steps: u32, found: &mut dyn FnMut(Value, u64)) {
        let Some((value, steps)) = operand.value().zip(steps.checked_sub(1)) else { return };
        let bits = bits & self.all_bits(operand);
        if let Some(StatementKind::Get { variable, .. }) = self.definitions.get(&value) {
            let sources = self.assignments.get(variable).into_iter().flatten();
            return sources.for_each(|&source| self.trace(source, bits, steps, found));
        }
        let Some(operation) = self.operation(operand) else { return };
        let is_integer = |operand: Operand| self.function.type_of(operand).element().is_integer();
        match (operation.opcode, &operation.operands[..]) {
            (opcode, _) if is_read(opcode) => found(value, bits),
            (Opcode::Bitcast, &[x]) => self.trace(x, bits, steps, found),
            (Opcode::Cast, &[x]) if is_integer(x) && is_integer(operand) => {
                self.trace(x, bits, steps, found)
            }
            (
                Opcode::Binary(BinaryOp::And),
                &[x, Operand::Constant(mask)] | &[Operand::Constant(mask), x],
            ) => self.trace(x, bits & mask.bits(), steps, found),
            (Opcode::Binary(BinaryOp::Shr), &[x, Operand::Constant(amount)]) => {
                self.trace(x, bits.wrapping_shl(amount.bits() as u32), steps, found)
            }
            _ => {}
        }
    }
}
