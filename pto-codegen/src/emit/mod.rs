//! Translates one function to the lane-wise IR, for a group of lanes at once.
//!
//! The generated function loops over the groups of its threads. `active` has a bit for each lane
//! that runs, and code with an effect is reached only while some bit is set.

mod arithmetic;
mod atomic;
mod calls;
mod compare;
mod constants;
mod control;
mod convert;
mod divide;
mod elementary;
mod forms;
mod gather;
mod guesses;
mod identity;
mod intrinsic;
mod jumps;
mod memory;
mod meter;
mod names;
mod overflow;
mod phases;
mod progress;
mod remote;
mod saved;
mod turns;
mod unspecified;
mod unwritten;
mod variables;
mod waiting;
mod warp;

use std::collections::HashMap;
use std::mem::offset_of;
use std::sync::Arc;

use pto_ir::Location;
use pto_ir::ir::{
    Access, CompareOp, Constant, Function, Module, Opcode, Operand, Operation, Region, Scalar,
    Space, Statement, StatementKind, Table, Type, Value, Variable,
};
use smallvec::{SmallVec, smallvec};

use self::control::{Divergence, Scope};
use self::forms::Lanes;
use self::guesses::Guesses;
use self::phases::Phases;
use self::turns::Turns;
use self::unspecified::Unspecified;
use self::unwritten::Unwritten;
use self::variables::Storage;
use self::waiting::Watched;
use crate::abi::{Frame, ScalarOperation, Site};
use crate::analysis::{self, Barrier, Liveness, Uniformity};
use crate::device::ElementOp;
use crate::lanes::{self, Block, Builder, I32, I64, Op, Register, Slot};
use crate::plan::{Plan, Probes};

/// Data that generated code refers to.
#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) sites: Vec<Site>,
    /// The addresses of this process that generated code uses.
    pub(crate) symbols: Vec<usize>,
    /// Generated code holds the address of each, so each has an allocation that never moves.
    pub(crate) scalar_operations: Vec<Arc<ScalarOperation>>,
    /// The bytes of each table of constants, which never move either.
    pub(crate) constants: Vec<Arc<[u64]>>,
}

/// A scalar or a handle has one component. A buffer has two, its address and its length.
type Components = SmallVec<[Lanes; 2]>;

pub(crate) fn component_types(ty: Type) -> SmallVec<[Scalar; 2]> {
    match ty {
        Type::Scalar(scalar) => smallvec![scalar],
        Type::Buffer(..) => smallvec![Scalar::Usize; 2],
        Type::View(..) => smallvec![Scalar::Usize; crate::VIEW_WORDS],
        Type::Tile(_) | Type::Fifo(_) | Type::Session(_) | Type::Event | Type::Ccu => {
            smallvec![Scalar::U64]
        }
    }
}

struct Emitter<'a> {
    code: Builder,
    module: &'a Module,
    function: &'a Function,
    plan: &'a Plan,
    liveness: &'a Liveness,
    uniformity: &'a Uniformity,
    tables: &'a mut Tables,
    /// The statement being translated.
    location: &'a Location,
    definitions: Table<Value, Option<&'a Operation>>,
    /// The variable that each `get` reads.
    read_from: Table<Value, Option<Variable>>,
    values: Table<Value, Components>,
    /// For a value that outlasts a barrier: the registers that hold its components.
    carried: Table<Value, Option<Vec<Register>>>,
    phases: Option<Phases<'a>>,
    turns: Option<Turns>,
    /// Set only if the code tracks unwritten values: in check mode, and under `--no-data`.
    unwritten: Option<Unwritten>,
    guesses: Guesses,
    /// Set only in checked code that has a shuffle.
    unspecified: Option<Unspecified>,
    /// For checked code: the reads that poll.
    polls: HashMap<Value, analysis::Poll>,
    /// For comparisons of a sequence with a limit: a condition under which all lanes get this outcome.
    usual_outcomes: HashMap<Value, (lanes::Value, bool)>,
    variables: Table<Variable, SmallVec<[Storage; 2]>>,
    scopes: Vec<Scope>,
    /// The enclosing loops that may be waiting.
    watched: Vec<Watched<'a>>,
    /// Those of scopes that have ended. Cranelift keeps a table of all blocks for each register,
    /// so new ones for every scope would take quadratic space.
    spare_divergences: Vec<Divergence>,
    frame: lanes::Value,
    /// The linear index of lane 0's thread.
    first_thread: Register,
    /// Lane 0's `thread_idx()`, in regular launches.
    position: [Register; 3],
    /// `block_idx().x`, where blocks are joined.
    block: Register,
    active: Register,
    /// Inside a loop over lanes: the lane whose turn it is.
    lane: Option<lanes::Value>,
    steps_left: Register,
    /// Counts writes to memory, so that a polling loop can tell whether it made any.
    effects: Register,
    scratch: Vec<Slot>,
    words: Slot,
    stopped: Block,
}

pub(crate) fn function(
    module: &Module,
    function: &Function,
    plan: &Plan,
    tables: &mut Tables,
) -> lanes::Function {
    let liveness = Liveness::of(function);
    let uniformity = Uniformity::of(function, plan, &liveness);
    let barriers = if plan.has_phases { analysis::barriers(function) } else { Vec::new() };
    let mut code = Builder::new(plan.width);
    let mut emitter = Emitter {
        module,
        function,
        plan,
        liveness: &liveness,
        uniformity: &uniformity,
        tables,
        location: &function.location,
        definitions: function.values.map(|_| None),
        read_from: function.values.map(|_| None),
        values: function.values.map(|_| Components::new()),
        carried: function.values.map(|_| None),
        phases: None,
        turns: None,
        unwritten: None,
        guesses: Guesses::new(function, &uniformity, plan.probes),
        unspecified: None,
        polls: if plan.probes == Probes::Check {
            analysis::polls(function)
        } else {
            HashMap::new()
        },
        usual_outcomes: HashMap::new(),
        variables: Table::default(),
        scopes: Vec::new(),
        watched: Vec::new(),
        spare_divergences: Vec::new(),
        frame: code.value(Op::Frame, &[], I64),
        first_thread: code.declare(I32),
        position: [(); 3].map(|()| code.declare(I32)),
        block: code.declare(I32),
        active: code.declare(I32),
        lane: None,
        steps_left: code.declare(I64),
        effects: code.declare(I64),
        scratch: Vec::new(),
        words: code.create_slot(8),
        stopped: code.create_block(),
        code,
    };
    emitter.body(&barriers);
    emitter.code.finish()
}

impl<'a> Emitter<'a> {
    fn body(&mut self, barriers: &'a [Barrier<'a>]) {
        self.load_parameters();
        self.declare_variables();
        let first = self.frame_field(I32, offset_of!(Frame<'_>, invocation.first_thread));
        let end = self.frame_field(I32, offset_of!(Frame<'_>, invocation.end_thread));
        self.code.set(self.first_thread, first);
        self.load_position();
        if self.plan.has_phases {
            self.prepare_phases(barriers);
        }
        self.prepare_turns();

        let group = self.enter_loop();
        let first = self.code.get(self.first_thread);
        let remaining = self.code.sub(end, first);
        let active = match self.plan.width == 1 || self.plan.has_whole_warps {
            true => self.every_lane(),
            false => self.first_lanes(remaining),
        };
        self.code.set(self.active, active);
        self.resume_phase();
        self.skip_if_finished();
        self.reset_progress();
        self.reset_variables();
        if self.plan.probes.marks_values() {
            self.track_unwritten();
        }
        if self.plan.probes == Probes::Check {
            self.track_unspecified();
        }
        self.region(&self.function.body);
        self.arrive();
        self.end_turn();

        let width = self.plan.width;
        let next = self.code.add_imm(first, i64::from(width));
        self.code.set(self.first_thread, next);
        self.advance_position();
        let (is_last, done) = (self.code.ucmp(CompareOp::Ge, next, end), self.code.create_block());
        self.continue_if(is_last, group);
        self.next_turn(group);
        self.next_phase(group, done);
        self.code.set_cold(self.stopped);
        for (block, status) in [(done, 0), (self.stopped, 1)] {
            self.enter(block);
            self.code.exit(lanes::Exit::Return(status));
        }
    }

    fn load_parameters(&mut self) {
        let mut positions = 0..;
        for &parameter in &self.function.parameters {
            let types = component_types(self.function.values[parameter].ty);
            let load = |(scalar, n): (Scalar, u32)| {
                Lanes::uniform(
                    scalar,
                    self.code.value(Op::Argument(n), &[], forms::scalar_type(scalar)),
                )
            };
            self.values[parameter] = types.into_iter().zip(&mut positions).map(load).collect();
        }
    }

    fn region(&mut self, region: &'a Region) {
        if self.plan.probes.counts_instructions() {
            return self.metered_region(region);
        }
        region.0.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &'a Statement) {
        self.location = &statement.location;
        self.trace_statement(statement);
        if self.plan.probes.marks_values() {
            self.before_marked(&statement.kind);
        }
        if self.unspecified.is_some() {
            self.require_specified(&statement.kind);
        }
        match &statement.kind {
            StatementKind::Operation(operation) => {
                let components = self.operation(operation);
                if let Some(result) = operation.result {
                    self.definitions[result] = Some(operation);
                    self.define(result, components);
                    self.after_load(operation, result);
                }
            }
            StatementKind::Get { result, variable, index } => {
                self.read_from[*result] = Some(*variable);
                let components = self.get(*variable, *index);
                self.define(*result, components);
            }
            StatementKind::Set { variable, index, value } => {
                self.set(*variable, *index, *value, self.uniformity.is_masked(statement));
            }
            StatementKind::Allocate { result, len, offset } => {
                self.allocate(*result, *len, offset.expect("lowering places every allocation"));
            }
            StatementKind::If { condition, then, otherwise } => {
                match self.only_selects([then, otherwise]) {
                    true => self.selection(statement, *condition, [then, otherwise]),
                    false => self.branch(statement, *condition, [then, otherwise]),
                }
            }
            StatementKind::Loop { label, body } => self.labelled(statement, *label, body, true),
            StatementKind::Block { label, body } => self.labelled(statement, *label, body, false),
            StatementKind::Break { label } => self.leave(*label),
            StatementKind::Print { stream, message } => self.print(*stream, message),
            StatementKind::Panic { message } => self.panic(message),
            StatementKind::Call { function, threads, arguments } => {
                self.call(*function, threads, arguments)
            }
            StatementKind::Invalid { .. } => unreachable!("the verifier refuses it"),
        }
        if self.unspecified.is_some() {
            self.pass_on_unspecified(&statement.kind);
        }
    }

    /// The components of the result, if there is one.
    fn operation(&mut self, operation: &Operation) -> Components {
        let Operation { opcode, ref operands, result, ref route } = *operation;
        let result_type =
            || self.function.values[result.expect("the opcode has a result")].ty.element();
        let is_used = result.is_some_and(|result| self.plan.used.contains(&result));
        let poll = result.and_then(|result| self.polls.get(&result).copied()).unwrap_or_default();
        match opcode {
            Opcode::Unary(_)
            | Opcode::Binary(_)
            | Opcode::Compare(_)
            | Opcode::MulAdd
            | Opcode::Select
            | Opcode::Cast
            | Opcode::Bitcast => smallvec![self.arithmetic(operation, result_type())],
            Opcode::CheckIndex => smallvec![self.check_index(operands[0], operands[1])],
            Opcode::Identity(identity) => smallvec![self.identity(identity)],
            Opcode::Len => smallvec![self.components(operands[0]).swap_remove(1)],
            Opcode::Slice => self.slice(operands),
            Opcode::Reinterpret => self.reinterpret(operands[0], result_type()),
            Opcode::Local => self.components(operands[0]),
            Opcode::Load(access) | Opcode::Store(access)
                if self.function.type_of(operands[0]).space() == Some(Space::Peer) =>
            {
                smallvec![self.peer_access(access, poll, operands)]
            }
            Opcode::Load(access) => smallvec![self.load(access, poll, operands[0], operands[1])],
            Opcode::Store(access) => {
                self.store(access, operands[0], operands[1], operands[2]);
                smallvec![]
            }
            Opcode::Atomic(op) => smallvec![self.atomic(op, operands, is_used)],
            Opcode::Vote(vote) => smallvec![self.vote(vote, operands[0])],
            Opcode::Shuffle(shuffle) => smallvec![self.shuffle(shuffle, operands)],
            Opcode::Reduce(reduction) => smallvec![self.reduce(reduction, operands[0])],
            Opcode::Sync(op) => {
                self.synchronize(op);
                smallvec![]
            }
            Opcode::Transfer(transfer) => {
                let route = route.as_ref().expect("lowering routes every transfer");
                self.transfer(transfer, route.engine, operands);
                smallvec![]
            }
            Opcode::PutValue => {
                self.remote_element(ElementOp::Store(Access::Plain), poll, operands)
            }
            Opcode::GetValue => self.remote_element(ElementOp::Load(Access::Plain), poll, operands),
            Opcode::Amo(amo) => self.remote_element(ElementOp::Amo(amo), poll, operands),
            Opcode::Intrinsic(intrinsic) => self.intrinsic(
                intrinsic,
                operands,
                result,
                route.as_ref().map(|route| route.engine),
            ),
        }
    }

    fn components(&mut self, operand: Operand) -> Components {
        match operand {
            Operand::Value(value) => self.look_up(value),
            Operand::Constant(constant) => {
                smallvec![Lanes::uniform(constant.scalar(), self.constant(constant))]
            }
        }
    }

    /// The components of several operands, one after another.
    fn all_components(&mut self, operands: &[Operand]) -> Vec<Lanes> {
        operands.iter().flat_map(|&operand| self.components(operand)).collect()
    }

    /// A scalar operand.
    fn lanes(&mut self, operand: Operand) -> Lanes {
        self.components(operand).swap_remove(0)
    }

    /// The type of a scalar operand, or of a buffer's elements.
    fn scalar_of(&self, operand: Operand) -> Scalar {
        self.function.type_of(operand).element()
    }

    fn constant(&mut self, constant: Constant) -> lanes::Value {
        self.code.constant(forms::scalar_type(constant.scalar()), constant.bits())
    }

    fn frame_field(&mut self, ty: lanes::Type, offset: usize) -> lanes::Value {
        self.code.value(Op::Field(offset as u32), &[], ty)
    }
}
