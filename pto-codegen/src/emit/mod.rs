//! Translates one function to Cranelift's IR, for a group of lanes at once.
//!
//! The generated function loops over the groups of its threads. `active` has a bit for each lane
//! that runs, and code with an effect is reached only while some bit is set.

mod arithmetic;
mod atomic;
mod calls;
mod compare;
mod control;
mod convert;
mod halves;
mod identity;
mod intrinsic;
mod lanes;
mod memory;
mod meter;
mod overflow;
mod phases;
mod progress;
mod remote;
mod unspecified;
mod unwritten;
mod variables;
mod waiting;
mod warp;

use std::collections::HashMap;
use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, Block, FuncRef, InstBuilder, MemFlagsData, StackSlot,
};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable as Register};
use pto_ir::Location;
use pto_ir::ir::{
    Access, Constant, Function, Opcode, Operand, Operation, Region, Scalar, Space, Statement,
    StatementKind, Table, Type, Value, Variable,
};
use smallvec::{SmallVec, smallvec};

pub(crate) use self::calls::{needs_trampoline, trampoline};
use self::control::{Divergence, Scope};
use self::lanes::Lanes;
use self::phases::Phases;
use self::unspecified::Unspecified;
use self::unwritten::Unwritten;
use self::variables::Storage;
use self::waiting::Watched;
use crate::abi::{Frame, ScalarOperation, Site};
use crate::analysis::{self, Barrier, Liveness, Uniformity};
use crate::device::ElementOp;
use crate::plan::{Plan, Probes};

/// Data that generated code refers to.
#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) sites: Vec<Site>,
    /// Generated code holds the address of each, so each has an allocation that never moves.
    pub(crate) scalar_operations: Vec<Arc<ScalarOperation>>,
}

/// A scalar or a handle has one component. A buffer has two, its address and its length.
type Components = SmallVec<[Lanes; 2]>;

fn component_types(ty: Type) -> SmallVec<[Scalar; 2]> {
    match ty {
        Type::Scalar(scalar) => smallvec![scalar],
        Type::Buffer(..) => smallvec![Scalar::Usize; 2],
        Type::View(..) => smallvec![Scalar::Usize; crate::VIEW_WORDS],
        Type::Tile(_) | Type::Session(_) | Type::Event | Type::Ccu => smallvec![Scalar::U64],
    }
}

struct Emitter<'a> {
    builder: FunctionBuilder<'a>,
    function: &'a Function,
    plan: &'a Plan,
    liveness: &'a Liveness,
    uniformity: &'a Uniformity,
    tables: &'a mut Tables,
    /// The statement being translated.
    location: &'a Location,
    definitions: Table<Value, Option<&'a Operation>>,
    values: Table<Value, Components>,
    /// For a value that outlasts a barrier: the registers that hold its components.
    carried: Table<Value, Option<Vec<Register>>>,
    phases: Option<Phases<'a>>,
    /// Set only if the code tracks unwritten values: in check mode, and under `--no-data`.
    unwritten: Option<Unwritten>,
    /// Set only in checked code that has a shuffle.
    unspecified: Option<Unspecified>,
    /// For checked code: the reads that poll.
    polls: HashMap<Value, analysis::Poll>,
    variables: Table<Variable, SmallVec<[Storage; 2]>>,
    scopes: Vec<Scope>,
    /// The enclosing loops that may be waiting.
    watched: Vec<Watched<'a>>,
    /// Those of scopes that have ended. Cranelift keeps a table of all blocks for each register,
    /// so new ones for every scope would take quadratic space.
    spare_divergences: Vec<Divergence>,
    frame: clif::Value,
    /// The linear index of lane 0's thread.
    first_thread: Register,
    /// Lane 0's `thread_idx()`, in regular launches.
    position: [Register; 3],
    active: Register,
    /// Inside a loop over lanes: the lane whose turn it is.
    lane: Option<clif::Value>,
    steps_left: Register,
    /// Counts writes to memory, so that a polling loop can tell whether it made any.
    effects: Register,
    scratch: Vec<StackSlot>,
    words: StackSlot,
    stopped: Block,
    /// The register-preserving way to call the device. Only a module with loops has one.
    trampoline: Option<FuncRef>,
}

pub(crate) fn function(
    function: &Function,
    plan: &Plan,
    output: &mut clif::Function,
    config: TargetFrontendConfig,
    trampoline: Option<FuncRef>,
    tables: &mut Tables,
) {
    let liveness = Liveness::of(function);
    let uniformity = Uniformity::of(function, plan, &liveness);
    let barriers = if plan.has_phases { analysis::barriers(function) } else { Vec::new() };
    output.signature.params.push(AbiParam::new(I64));
    output.signature.returns.push(AbiParam::new(I32));
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(output, &mut context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    builder.seal_block(entry);
    let mut emitter = Emitter {
        function,
        plan,
        liveness: &liveness,
        uniformity: &uniformity,
        tables,
        location: &function.location,
        definitions: function.values.map(|_| None),
        values: function.values.map(|_| Components::new()),
        carried: function.values.map(|_| None),
        phases: None,
        unwritten: None,
        unspecified: None,
        polls: if plan.probes == Probes::Check {
            analysis::polls(function)
        } else {
            HashMap::new()
        },
        variables: Table::default(),
        scopes: Vec::new(),
        watched: Vec::new(),
        spare_divergences: Vec::new(),
        frame: builder.block_params(entry)[0],
        first_thread: builder.declare_var(I32),
        position: [(); 3].map(|()| builder.declare_var(I32)),
        active: builder.declare_var(I32),
        lane: None,
        steps_left: builder.declare_var(I64),
        effects: builder.declare_var(I64),
        scratch: Vec::new(),
        words: lanes::stack_slot(&mut builder, 8),
        stopped: builder.create_block(),
        trampoline,
        builder,
    };
    emitter.body(&barriers);

    emitter.builder.finalize(config);
}

impl<'a> Emitter<'a> {
    fn body(&mut self, barriers: &'a [Barrier<'a>]) {
        self.load_parameters();
        self.declare_variables();
        let first = self.frame_field(I32, offset_of!(Frame<'_>, invocation.first_thread));
        let end = self.frame_field(I32, offset_of!(Frame<'_>, invocation.end_thread));
        self.builder.def_var(self.first_thread, first);
        self.load_position();
        if self.plan.has_phases {
            self.prepare_phases(barriers);
        }

        let group = self.enter_loop();
        let first = self.builder.use_var(self.first_thread);
        let remaining = self.ins().isub(end, first);
        let active =
            if self.plan.width == 1 { self.integer(I32, 1) } else { self.first_lanes(remaining) };
        self.builder.def_var(self.active, active);
        self.resume_phase();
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

        let width = self.plan.width;
        let next = self.ins().iadd_imm_u(first, i64::from(width));
        self.builder.def_var(self.first_thread, next);
        self.advance_position();
        let (is_last, done) = (
            self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, next, end),
            self.builder.create_block(),
        );
        self.continue_if(is_last, group);
        self.next_phase(group, done);
        self.builder.seal_block(group);
        self.builder.set_cold_block(self.stopped);
        for (block, status) in [(done, 0), (self.stopped, 1)] {
            self.enter(block);
            let status = self.integer(I32, status);
            self.ins().return_(&[status]);
        }
    }

    fn load_parameters(&mut self) {
        let words = self.frame_field(I64, offset_of!(Frame<'_>, invocation.arguments));
        let mut offsets = (0..).step_by(8);
        for &parameter in &self.function.parameters {
            let types =
                component_types(self.function.values[parameter].ty).into_iter().zip(&mut offsets);
            self.values[parameter] = types
                .map(|(scalar, offset): (_, i32)| {
                    Lanes::uniform(
                        scalar,
                        self.ins().load(lanes::scalar_type(scalar), UNCHANGING, words, offset),
                    )
                })
                .collect();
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
                self.branch(statement, *condition, [then, otherwise])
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
            Opcode::Intrinsic(intrinsic) => {
                let result = result.map(|result| self.function.values[result].ty);
                self.intrinsic(
                    intrinsic,
                    operands,
                    result,
                    route.as_ref().map(|route| route.engine),
                )
            }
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

    fn ins(&mut self) -> cranelift_frontend::FuncInstBuilder<'_, 'a> {
        self.builder.ins()
    }

    fn integer(&mut self, ty: clif::Type, value: i64) -> clif::Value {
        self.ins().iconst(ty, value & (u64::MAX >> (64 - ty.bits())) as i64)
    }

    fn constant(&mut self, constant: Constant) -> clif::Value {
        match constant.scalar() {
            Scalar::F32 => self.ins().f32const(f32::from_bits(constant.bits() as u32)),
            Scalar::F64 => self.ins().f64const(f64::from_bits(constant.bits())),
            scalar => self.integer(lanes::scalar_type(scalar), constant.bits() as i64),
        }
    }

    fn frame_field(&mut self, ty: clif::Type, offset: usize) -> clif::Value {
        let frame = self.frame;
        self.ins().load(ty, UNCHANGING, frame, offset as i32)
    }

    /// Goes on in a block whose every predecessor exists. Sealing it now, and not at the end,
    /// spares the variables needless block parameters.
    fn enter(&mut self, block: Block) {
        self.builder.seal_block(block);
        self.builder.switch_to_block(block);
    }

    /// Falls through into the top of a loop. The caller seals it after the last back edge.
    fn enter_loop(&mut self) -> Block {
        let top = self.builder.create_block();
        self.ins().jump(top, &[]);
        self.builder.switch_to_block(top);
        top
    }

    fn jump_and_enter(&mut self, target: Block, next: Block) {
        self.ins().jump(target, &[]);
        self.enter(next);
    }

    /// What follows cannot be reached.
    fn jump_away(&mut self, target: Block) {
        let unreachable = self.builder.create_block();
        self.jump_and_enter(target, unreachable);
    }

    /// Goes to `target` if `condition` is zero.
    fn continue_if(&mut self, condition: clif::Value, target: Block) {
        let next = self.builder.create_block();
        self.branch_on_zero(condition, target, next);
        self.enter(next);
    }

    /// The order of the targets matters. Cranelift visits the second one first, and stops hoisting
    /// code out of a loop once it has visited a block outside it.
    fn branch_on_zero(&mut self, condition: clif::Value, aside: Block, onwards: Block) {
        let is_zero = self.ins().icmp_imm_u(IntCC::Equal, condition, 0);
        self.ins().brif(is_zero, aside, &[], onwards, &[]);
    }

    /// Runs `rare`, laid out away from the hot code, if `is_usual` is zero.
    fn unless(&mut self, is_usual: clif::Value, rare: impl FnOnce(&mut Self)) {
        let (cold, next) = (self.builder.create_block(), self.builder.create_block());
        self.builder.set_cold_block(cold);
        self.branch_on_zero(is_usual, cold, next);
        self.enter(cold);
        rare(self);
        self.jump_and_enter(next, next);
    }

    /// The values of `yes` if `condition` is not zero, or else those of `no`.
    fn either<R: AsRef<[clif::Value]>>(
        &mut self,
        condition: clif::Value,
        yes: impl FnOnce(&mut Self) -> R,
        no: impl FnOnce(&mut Self) -> R,
    ) -> lanes::Parts {
        let [yes_block, no_block, join] = [(); 3].map(|()| self.builder.create_block());
        let arguments = |values: &R| {
            values.as_ref().iter().map(|&value| value.into()).collect::<Vec<clif::BlockArg>>()
        };
        self.branch_on_zero(condition, no_block, yes_block);
        self.enter(yes_block);
        let first = yes(self);
        self.ins().jump(join, &arguments(&first));
        self.enter(no_block);
        let second = no(self);
        self.ins().jump(join, &arguments(&second));
        self.enter(join);
        first
            .as_ref()
            .iter()
            .map(|&value| {
                let ty = self.type_of(value);
                self.builder.append_block_param(join, ty)
            })
            .collect()
    }

    fn mark_cold(&mut self) {
        if let Some(block) = self.builder.current_block() {
            self.builder.set_cold_block(block);
        }
    }

    fn type_of(&self, value: clif::Value) -> clif::Type {
        self.builder.func.dfg.value_type(value)
    }
}

/// For memory that is constant while the function runs, so that loads may move freely.
const UNCHANGING: MemFlagsData = MemFlagsData::trusted().with_readonly().with_can_move();
/// For accesses whose bounds were checked. Vectors need not be aligned.
const CHECKED: MemFlagsData = MemFlagsData::new().with_notrap();
