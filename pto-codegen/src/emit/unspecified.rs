//! In checked code, follows what a shuffle has read from an inactive lane.
//!
//! Such a value is unspecified. It may be computed with and discarded, but it is a fault to store it,
//! to branch on it, or to make an address of it.
//!
//! Each lane of a value has an *origin*: 0, or the number of the shuffle that is to blame, from 1.
//! Origins are kept in bit planes, so that one instruction serves all lanes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use pto_ir::Location;
use pto_ir::ir::{
    BinaryOp, CompareOp, Function, Opcode, Operand, Operation, Scalar, Shuffle, Statement,
    StatementKind, Value, Variable,
};
use smallvec::SmallVec;

use super::Emitter;
use crate::abi::Request;
use crate::lanes::{self, I32, I64, Register, Slot};

const PLANE_BYTES: usize = size_of::<u32>();

/// Plane `n` has bit `n` of each lane's origin.
type Origins = SmallVec<[lanes::Value; 4]>;

#[derive(Clone)]
enum Storage {
    Registers(Vec<Register>),
    /// The planes of each element, one element after another.
    Array(Slot),
}

pub(super) struct Unspecified {
    /// Where each shuffle stands, in the order of the text.
    shuffles: Arc<[Location]>,
    /// The shuffles translated so far.
    translated: usize,
    planes: usize,
    /// Only those that some shuffle can reach.
    values: HashMap<Value, Origins>,
    variables: HashMap<Variable, Storage>,
}

/// Whether the operation only passes on an unspecified operand at this position.
fn passes_on(opcode: Opcode, position: usize, scalar: Option<Scalar>) -> bool {
    let is_dividend = position == 0 && matches!(opcode, Opcode::Binary(_));
    opcode.effect(scalar).is_pure() || is_dividend
}

/// The variables that may be assigned a value that comes from a shuffle.
fn reached_variables(function: &Function) -> BTreeSet<Variable> {
    let (mut values, mut variables) = (HashSet::new(), BTreeSet::new());
    loop {
        let known = variables.len();
        function.body.walk(&mut |Statement { kind, .. }| {
            let takes_one = kind.operands().filter_map(Operand::value).any(|x| values.contains(&x));
            match *kind {
                StatementKind::Get { result, variable, .. } if variables.contains(&variable) => {
                    values.insert(result);
                }
                StatementKind::Set { variable, .. } if takes_one => variables.extend([variable]),
                StatementKind::Operation(Operation { opcode, result, .. })
                    if takes_one || matches!(opcode, Opcode::Shuffle(_)) =>
                {
                    values.extend(result);
                }
                _ => {}
            }
        });
        if variables.len() == known {
            return variables;
        }
    }
}

impl Emitter<'_> {
    /// At the start of a group of lanes.
    pub(super) fn track_unspecified(&mut self) {
        let mut shuffles = Vec::new();
        self.function.body.walk(&mut |statement| {
            if let Some(Opcode::Shuffle(_)) = statement.kind.opcode() {
                shuffles.push(statement.location.clone());
            }
        });
        let Some(planes) = shuffles.len().checked_ilog2().map(|log| log as usize + 1) else {
            return;
        };
        let (none, mut variables) = (self.code.integer(I32, 0), HashMap::new());
        for variable in reached_variables(self.function) {
            let storage = match self.function.variables[variable].len {
                Some(len) => Storage::Array(self.zeroed_slot(len, (planes * PLANE_BYTES) as u32)),
                None => {
                    let registers = Vec::from_iter((0..planes).map(|_| self.code.declare(I32)));
                    registers.iter().for_each(|&register| self.code.set(register, none));
                    Storage::Registers(registers)
                }
            };
            variables.insert(variable, storage);
        }
        let (shuffles, values) = (shuffles.into(), HashMap::new());
        self.unspecified = Some(Unspecified { shuffles, translated: 0, planes, values, variables });
    }

    fn shuffled(&mut self) -> &mut Unspecified {
        self.unspecified.as_mut().expect("the function has a shuffle")
    }

    fn origins(&mut self, operand: Operand) -> Option<Origins> {
        self.shuffled().values.get(&operand.value()?).cloned()
    }

    fn no_origins(&mut self) -> Origins {
        Origins::from_elem(self.code.integer(I32, 0), self.shuffled().planes)
    }

    fn origins_or_none(&mut self, operand: Operand) -> Origins {
        self.origins(operand).unwrap_or_else(|| self.no_origins())
    }

    fn unspecified_lanes(&mut self, origins: &Origins) -> lanes::Value {
        origins[1..].iter().fold(origins[0], |lanes, &plane| self.code.or(lanes, plane))
    }

    /// `yes` in these lanes, and `no` in the others.
    fn blend_origins(&mut self, lanes: lanes::Value, yes: &Origins, no: &Origins) -> Origins {
        yes.iter().zip(no).map(|(&yes, &no)| self.code.select_bits(lanes, yes, no)).collect()
    }

    /// In each lane, the first origin that is not 0.
    fn first_origins(&mut self, all: impl IntoIterator<Item = Option<Origins>>) -> Option<Origins> {
        all.into_iter().flatten().reduce(|first, second| {
            let lanes = self.unspecified_lanes(&first);
            self.blend_origins(lanes, &first, &second)
        })
    }

    /// Before a statement: faults if an active lane is about to depend on an unspecified operand.
    pub(super) fn require_specified(&mut self, kind: &StatementKind) {
        let scalar = kind.result().map(|result| self.function.values[result].ty.element());
        for (position, operand) in kind.operands().enumerate() {
            let is_harmless = match *kind {
                StatementKind::Operation(Operation { opcode, .. }) => {
                    passes_on(opcode, position, scalar)
                }
                StatementKind::Set { index, .. } => index.is_none() || position == 1,
                _ => false,
            };
            let Some(origins) = self.origins(operand).filter(|_| !is_harmless) else { continue };
            let (lanes, active) = (self.unspecified_lanes(&origins), self.active_bits());
            let offending = self.code.and(lanes, active);
            let is_fine = self.code.ucmp_imm(CompareOp::Eq, offending, 0);
            let fault = Request::ShuffleFault(self.shuffled().shuffles.clone());
            self.require(is_fine, fault, &[&[offending], &origins[..]].concat());
        }
    }

    /// After a statement: works out the origins of what it has defined or assigned.
    pub(super) fn pass_on_unspecified(&mut self, kind: &StatementKind) {
        let origins = match *kind {
            StatementKind::Operation(ref operation) => self.origins_of(operation),
            StatementKind::Get { variable, index, .. } => {
                let storage = self.shuffled().variables.get(&variable).cloned();
                storage.map(|storage| self.load_origins(storage, index))
            }
            StatementKind::Set { variable, index, value } => {
                if let Some(storage) = self.shuffled().variables.get(&variable).cloned() {
                    let origins = self.origins_or_none(value);
                    self.store_origins(storage, index, &origins);
                }
                None
            }
            _ => None,
        };
        self.shuffled().values.extend(kind.result().zip(origins));
    }

    fn origins_of(
        &mut self,
        &Operation { opcode, ref operands, result, .. }: &Operation,
    ) -> Option<Origins> {
        let scalar = self.function.values[result?].ty.element();
        let inputs = Vec::from_iter(operands.iter().map(|&operand| self.origins(operand)));
        if let Opcode::Shuffle(shuffle) = opcode {
            let own = self.origins_of_shuffle(shuffle, operands);
            return self.first_origins(inputs.into_iter().skip(1).chain([Some(own)]));
        }
        let any =
            self.first_origins(inputs.clone()).filter(|_| passes_on(opcode, 0, Some(scalar)))?;
        match (opcode, &operands[..]) {
            (Opcode::Select, &[condition, x, y]) => {
                let (x, y, condition) =
                    (self.origins_or_none(x), self.origins_or_none(y), self.lanes(condition));
                let takes_x = self.bits(&condition);
                let chosen = self.blend_origins(takes_x, &x, &y);
                self.first_origins([inputs[0].clone(), Some(chosen)])
            }
            (Opcode::Binary(op), &[x, y]) => {
                let absorbing = match op {
                    BinaryOp::And | BinaryOp::Mul | BinaryOp::WrappingMul
                        if scalar.is_integer() || scalar == Scalar::Bool =>
                    {
                        0
                    }
                    BinaryOp::Or if scalar == Scalar::Bool => 1,
                    _ => return Some(any),
                };
                // One operand settles the result there, whatever the other is.
                let [x, y] = [x, y].map(|operand| self.lanes_specified_as(operand, absorbing));
                let (settled, none) = (self.code.or(x, y), self.no_origins());
                Some(self.blend_origins(settled, &none, &any))
            }
            (Opcode::Vote(_) | Opcode::Reduce(_), _) => {
                let (lanes, active) = (self.unspecified_lanes(&any), self.active_bits());
                let offending = self.code.and(lanes, active);
                let others = self.code.neg(offending);
                let first = self.code.and(offending, others);
                let spread = |&plane: &lanes::Value| {
                    let bit = self.code.and(plane, first);
                    self.code.ones_if(I32, bit)
                };
                Some(any.iter().map(spread).collect())
            }
            _ => Some(any),
        }
    }

    /// The lanes in which an integer or `bool` is known to be `number`.
    fn lanes_specified_as(&mut self, operand: Operand, number: i64) -> lanes::Value {
        let input = self.lanes(operand);
        let [is_equal] = self.map_lanes(&[input], [Scalar::Bool], |this, values| {
            [this.code.ucmp_imm(CompareOp::Eq, values[0], number)]
        });
        let (equal, origins) = (self.bits(&is_equal), self.origins_or_none(operand));
        let unspecified = self.unspecified_lanes(&origins);
        self.code.and_not(equal, unspecified)
    }

    /// Each lane takes the origin of the lane that it reads, which is this shuffle if that is inactive.
    fn origins_of_shuffle(&mut self, shuffle: Shuffle, operands: &[Operand]) -> Origins {
        self.shuffled().translated += 1;
        let Unspecified { translated, planes, .. } = *self.shuffled();
        let own =
            (0..planes).map(|n| self.code.integer(I32, -((translated >> n & 1) as i64))).collect();
        let (active, given) = (self.active_bits(), self.origins_or_none(operands[0]));
        let offered = self.blend_origins(active, &given, &own);
        self.gather_origins(&operands[1..], |this, values| {
            (offered, this.own_source_lane(shuffle, values))
        })
    }

    /// Gives each active lane the origin that `source` names: some planes, and a lane of them.
    fn gather_origins(
        &mut self,
        operands: &[Operand],
        source: impl FnOnce(&mut Self, &[lanes::Value]) -> (Origins, lanes::Value),
    ) -> Origins {
        let (inputs, none) = (self.all_components(operands), self.no_origins());
        let registers = Vec::from_iter(none.iter().map(|_| self.code.declare(I32)));
        registers.iter().for_each(|&register| self.code.set(register, none[0]));
        self.each_lane(&inputs, [], |this, values| {
            let ((planes, from), to) = (source(this, values), this.current_lane());
            for (&register, plane) in registers.iter().zip(planes) {
                let bit = this.code.ushr(plane, from);
                let bit = this.code.and_imm(bit, 1);
                let (before, bit) = (this.code.get(register), this.code.shl(bit, to));
                let after = this.code.or(before, bit);
                this.code.set(register, after);
            }
            []
        });
        registers.into_iter().map(|register| self.code.get(register)).collect()
    }

    /// The address and the planes of an array's element. The statement has checked the index.
    fn element_origins(&mut self, slot: Slot, index: lanes::Value) -> (lanes::Value, Origins) {
        let (planes, position) = (self.shuffled().planes, self.code.cast(index, I64, false));
        let start = self.code.address(slot);
        let offset = self.code.mul_imm(position, (planes * PLANE_BYTES) as i64);
        let address = self.code.add(start, offset);
        let load = |n: usize| self.code.load(I32, address, (n * PLANE_BYTES) as u32);
        (address, (0..planes).map(load).collect())
    }

    fn load_origins(&mut self, storage: Storage, index: Option<Operand>) -> Origins {
        match storage {
            Storage::Registers(registers) => {
                registers.into_iter().map(|register| self.code.get(register)).collect()
            }
            Storage::Array(slot) => self.gather_origins(index.as_slice(), |this, values| {
                (this.element_origins(slot, values[0]).1, this.current_lane())
            }),
        }
    }

    fn store_origins(&mut self, storage: Storage, index: Option<Operand>, origins: &Origins) {
        match &storage {
            Storage::Registers(registers) => {
                let (old, active) = (self.load_origins(storage.clone(), None), self.active_bits());
                let merged = self.blend_origins(active, origins, &old);
                registers
                    .iter()
                    .zip(merged)
                    .for_each(|(&register, plane)| self.code.set(register, plane));
            }
            &Storage::Array(slot) => {
                let inputs = self.all_components(index.as_slice());
                self.each_lane(&inputs, [], |this, values| {
                    let (address, old) = this.element_origins(slot, values[0]);
                    let (one, lane) = (this.code.integer(I32, 1), this.current_lane());
                    let own = this.code.shl(one, lane);
                    for (n, plane) in this.blend_origins(own, origins, &old).into_iter().enumerate()
                    {
                        this.code.store(plane, address, (n * PLANE_BYTES) as u32);
                    }
                    []
                });
            }
        }
    }
}
