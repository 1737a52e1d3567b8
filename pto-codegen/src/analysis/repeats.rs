//! Finds the loads that repeat a recent access, and so find their line at hand.
//!
//! Two addresses are the same if *value numbering* says so: each value is replaced by the first that is computed in the same way.

use std::collections::{HashMap, HashSet, VecDeque};

use pto_ir::ir::{
    Access, Effect, Function, Opcode, Operand, Operation, Region, StatementKind, Type, Value,
    Variable,
};

use super::{Shape, Uniformity};

/// An access is recent until so many others have followed it. That of a warp may take two lines.
const RECENT_ACCESSES: usize = 4;
const RECENT_WARP_ACCESSES: usize = RECENT_ACCESSES / 2;

/// The buffers and indices of the latest plain accesses on every path to a statement.
type Recent = VecDeque<[Operand; 2]>;

struct Numbering<'a> {
    function: &'a Function,
    uniformity: &'a Uniformity,
    /// For a value, the first that is known to equal it.
    leaders: HashMap<Value, Value>,
    computations: HashMap<(Opcode, Vec<Operand>, Type), Value>,
    /// The first read of each variable since it may last have changed.
    reads: HashMap<Variable, Value>,
    repeats: HashSet<Value>,
}

/// The results of the plain loads that repeat a recent access.
pub(crate) fn repeated_loads(function: &Function, uniformity: &Uniformity) -> HashSet<Value> {
    let (leaders, computations, reads, repeats) = Default::default();
    let mut numbering = Numbering { function, uniformity, leaders, computations, reads, repeats };
    numbering.region(&function.body, &mut Recent::new());
    numbering.repeats
}

impl Numbering<'_> {
    fn region(&mut self, region: &Region, recent: &mut Recent) {
        for statement in &region.0 {
            match &statement.kind {
                StatementKind::Operation(operation) => self.operation(operation, recent),
                &StatementKind::Get { result, variable, index: None } => {
                    self.leaders.insert(result, *self.reads.entry(variable).or_insert(result));
                }
                StatementKind::Set { variable, .. } => _ = self.reads.remove(variable),
                StatementKind::Loop { body, .. } => {
                    // An earlier iteration may have changed any variable, and touched any lines.
                    self.reads = HashMap::new();
                    recent.clear();
                    self.region(body, &mut Recent::new());
                }
                StatementKind::Call { .. } => recent.clear(),
                kind => {
                    // What was recent before stays so only if it outlasts each region.
                    let before: Recent = recent.clone();
                    for inner in kind.regions() {
                        let mut after: Recent = before.clone();
                        self.region(inner, &mut after);
                        recent.retain(|place| after.contains(place));
                    }
                }
            }
        }
    }

    fn operation(&mut self, operation: &Operation, recent: &mut Recent) {
        let &Operation { opcode, ref operands, result, .. } = operation;
        let leader = |&operand: &Operand| {
            let known: Option<&Value> = operand.value().and_then(|value| self.leaders.get(&value));
            known.map_or(operand, |&value| Operand::Value(value))
        };
        let leaders: Vec<Operand> = operands.iter().map(leader).collect();
        match (opcode, opcode.row().effect, result) {
            (Opcode::Load(Access::Plain) | Opcode::Store(Access::Plain), ..)
                if self.is_compact(operands) =>
            {
                let place: [Operand; 2] = [leaders[0], leaders[1]];
                let is_simt: bool = self.function.mode.is_simt();
                self.repeats.extend(result.filter(|_| recent.contains(&place)));
                recent.retain(|earlier| *earlier != place);
                recent.push_front(place);
                recent.truncate(if is_simt { RECENT_WARP_ACCESSES } else { RECENT_ACCESSES });
            }
            (_, Effect::None | Effect::Faults, Some(result)) => {
                let key = (opcode, leaders, self.function.values[result].ty);
                self.leaders.insert(result, *self.computations.entry(key).or_insert(result));
            }
            (_, Effect::None | Effect::Faults | Effect::CrossLane, _) => {}
            // A scattered access takes all lines, and a load after a tile instruction may have to wait for it.
            _ => recent.clear(),
        }
    }

    /// Whether the lanes of an access reach the same element, or neighbouring ones.
    fn is_compact(&self, operands: &[Operand]) -> bool {
        self.uniformity.shape(operands[0]) == Shape::UNIFORM
            && matches!(self.uniformity.shape(operands[1]), Shape::Affine(-1..=1))
    }
}
