//! Finds the loads that repeat a recent access, and so find their line at hand.
//!
//! Two addresses are the same if *value numbering* says so: each value is replaced by the first that is computed in the same way.

use std::collections::{HashMap, HashSet, VecDeque};

use pto_ir::ir::{
    Access, Effect, Function, Opcode, Operand, Operation, Region, StatementKind, Type, Value,
    Variable,
};

/// An access is recent until so many others have followed it.
const RECENT_ACCESSES: usize = 4;

/// The buffers and indices of the latest plain accesses on every path to a statement.
type Recent = VecDeque<[Operand; 2]>;

struct Numbering<'a> {
    function: &'a Function,
    /// For a value, the first that is known to equal it.
    leaders: HashMap<Value, Value>,
    computations: HashMap<(Opcode, Vec<Operand>, Type), Value>,
    /// The first read of each variable since it may last have changed.
    reads: HashMap<Variable, Value>,
    repeats: HashSet<Value>,
}

/// The results of the plain loads that repeat a recent access.
pub(crate) fn repeated_loads(function: &Function) -> HashSet<Value> {
    let (leaders, computations, reads, repeats) = Default::default();
    let mut numbering = Numbering { function, leaders, computations, reads, repeats };
    numbering.region(&function.body, Recent::new());
    numbering.repeats
}

impl Numbering<'_> {
    fn region(&mut self, region: &Region, mut recent: Recent) {
        for statement in &region.0 {
            match &statement.kind {
                StatementKind::Operation(operation) => self.operation(operation, &mut recent),
                &StatementKind::Get { result, variable, index: None } => {
                    self.leaders.insert(result, *self.reads.entry(variable).or_insert(result));
                }
                StatementKind::Set { variable, .. } => _ = self.reads.remove(variable),
                StatementKind::Loop { body, .. } => {
                    // An earlier iteration may have changed any variable, and touched any lines.
                    self.reads = HashMap::new();
                    recent.clear();
                    self.region(body, Recent::new());
                }
                kind => kind.regions().for_each(|inner| self.region(inner, recent.clone())),
            }
        }
    }

    fn operation(&mut self, operation: &Operation, recent: &mut Recent) {
        let &Operation { opcode, ref operands, result, .. } = operation;
        let leader = |&operand: &Operand| {
            let known: Option<&Value> = operand.value().and_then(|value| self.leaders.get(&value));
            known.map_or(operand, |&value| Operand::Value(value))
        };
        let operands: Vec<Operand> = operands.iter().map(leader).collect();
        if let Opcode::Load(Access::Plain) | Opcode::Store(Access::Plain) = opcode {
            let place: [Operand; 2] = [operands[0], operands[1]];
            self.repeats.extend(result.filter(|_| recent.contains(&place)));
            recent.retain(|earlier| *earlier != place);
            recent.truncate(RECENT_ACCESSES - 1);
            recent.push_front(place);
        } else if let Some(result) = result
            && matches!(opcode.row().effect, Effect::None | Effect::Faults)
        {
            let key = (opcode, operands, self.function.values[result].ty);
            self.leaders.insert(result, *self.computations.entry(key).or_insert(result));
        }
    }
}
