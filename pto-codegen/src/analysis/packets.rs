//! Finds packets: words that a loop polls with a volatile load, and that also carry data.
//!
//! Either the loop tests some of the bits for equality, and the others are the data. Or it compares the
//! whole word with a sentinel, and what the word holds is then stored somewhere.

use std::collections::{HashMap, HashSet};

use pto_ir::ir::{
    Access, BinaryOp, CompareOp, Function, Opcode, Operand, Operation, StatementKind, Value,
    Variable,
};

use crate::device::PacketTest;

/// How far back a compared value or an address is followed.
const MAX_STEPS: u32 = 6;

/// A load's test, and the sentinel if it has one.
pub(crate) type Packet = (PacketTest, Option<Operand>);

/// Each load that polls a packet.
pub(crate) fn packets(function: &Function) -> HashMap<Value, Packet> {
    let mut pass = Pass { function, definitions: HashMap::new(), assignments: HashMap::new() };
    let (mut comparisons, mut stored, mut polls) = (Vec::new(), Vec::new(), HashSet::new());
    function.body.walk(&mut |statement| {
        let kind = &statement.kind;
        pass.definitions.extend(kind.result().map(|result| (result, kind)));
        match kind {
            &StatementKind::Set { variable, value, .. } => {
                pass.assignments.entry(variable).or_default().push(value)
            }
            StatementKind::Loop { body, .. } => body.walk(&mut |inner| {
                let is_poll = inner.kind.opcode() == Some(Opcode::Load(Access::Volatile));
                polls.extend(inner.kind.result().filter(|_| is_poll));
            }),
            StatementKind::Operation(Operation { opcode, operands, .. }) => match *opcode {
                Opcode::Compare(op) => comparisons.push((op, [operands[0], operands[1]])),
                Opcode::Store(_) => stored.push(operands[2]),
                Opcode::PutValue | Opcode::Atomic(_) => stored.push(operands[1]),
                _ => {}
            },
            _ => {}
        }
    });
    let (data, mut flags, mut packets) =
        (pass.loads_behind(stored), HashMap::new(), HashMap::new());
    for (op, sides) in comparisons {
        for [side, other] in [sides, [sides[1], sides[0]]] {
            pass.trace(side, u64::MAX, MAX_STEPS, &mut |load, bits| {
                if bits != pass.all_bits(Operand::Value(load)) {
                    let is_equality = matches!(op, CompareOp::Eq | CompareOp::Ne);
                    *flags.entry(load).or_default() |= if is_equality { bits } else { 0 };
                } else if data.iter().any(|&read| pass.have_one_address(load, read)) {
                    let op = if side == sides[0] { op } else { mirrored(op) };
                    packets.extend(pass.sentinel(op, side, other).map(|packet| (load, packet)));
                }
            });
        }
    }
    flags.retain(|&load, &mut bits| bits != 0 && bits != pass.all_bits(Operand::Value(load)));
    packets.extend(flags.into_iter().map(|(load, bits)| (load, (PacketTest::Flag(bits), None))));
    packets.retain(|load, _| polls.contains(load));
    packets
}

/// The comparison that says the same of swapped operands.
fn mirrored(op: CompareOp) -> CompareOp {
    match op {
        CompareOp::Lt => CompareOp::Gt,
        CompareOp::Le => CompareOp::Ge,
        CompareOp::Gt => CompareOp::Lt,
        CompareOp::Ge => CompareOp::Le,
        CompareOp::Eq | CompareOp::Ne => op,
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
    fn sentinel(&self, op: CompareOp, word: Operand, other: Operand) -> Option<Packet> {
        let scalar = self.function.type_of(word).element();
        let is_parameter = other.value().is_some_and(|it| self.function.parameters.contains(&it));
        if other == word {
            return scalar.is_float().then_some((PacketTest::Nan(scalar), None));
        }
        let is_fixed = other.constant().is_some()
            || (is_parameter && matches!(op, CompareOp::Eq | CompareOp::Ne));
        is_fixed.then_some((PacketTest::Sentinel(op, scalar), Some(other)))
    }

    /// The volatile loads whose values go into the `operands`, other than by a comparison or an address.
    fn loads_behind(&self, mut operands: Vec<Operand>) -> Vec<Value> {
        let (mut seen, mut loads) = (HashSet::new(), Vec::new());
        while let Some(operand) = operands.pop() {
            let Some(value) = operand.value().filter(|&value| seen.insert(value)) else { continue };
            match self.definitions.get(&value) {
                Some(StatementKind::Get { variable, .. }) => {
                    operands.extend(self.assignments.get(variable).into_iter().flatten())
                }
                Some(StatementKind::Operation(operation)) => match operation.opcode {
                    Opcode::Load(Access::Volatile) => loads.push(value),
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
        loads
    }

    /// Whether two loads compute their addresses in the same way.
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

    /// These `bits` of the operand are compared. Shows `found` the bits of volatile loads that they are.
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
            (Opcode::Load(Access::Volatile), _) => found(value, bits),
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
