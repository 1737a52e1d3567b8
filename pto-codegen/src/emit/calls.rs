//! Calls from generated code to the device.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, Signature, Value};
use cranelift_codegen::isa::{CallConv, TargetFrontendConfig};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use pto_ir::ir::{
    FunctionId, Intrinsic, Message, Module, Opcode, Operand, OutputStream, Scalar, StatementKind,
    SyncOp, Template, Type, ViewOp,
};

use super::lanes::{Lanes, scalar_type};
use super::{CHECKED, Emitter, component_types};
use crate::abi::{self, Frame, Request, Site};
use crate::device::BufferInfo;

/// A nameless operand is traced back so far for a name.
const MAX_ANCESTORS: usize = 16;

/// Calls an `extern "C"` function of this process.
pub(super) fn call_host(
    builder: &mut FunctionBuilder<'_>,
    function: *const (),
    arguments: &[Value],
    result: clif::Type,
) -> Value {
    let mut signature = Signature::new(CallConv::triple_default(&target_lexicon::HOST));
    signature.params.extend(
        arguments.iter().map(|&argument| AbiParam::new(builder.func.dfg.value_type(argument))),
    );
    signature.returns.push(AbiParam::new(result));
    let (signature, address) =
        (builder.import_signature(signature), builder.ins().iconst(I64, function as i64));
    let call = builder.ins().call_indirect(signature, address, arguments);
    builder.inst_results(call)[0]
}

pub(crate) fn needs_trampoline(module: &Module) -> bool {
    let is_loop = |kind: &StatementKind| matches!(kind, StatementKind::Loop { .. });
    module.functions.iter().any(|(_, function)| function.body.contains(&is_loop))
}

/// Builds a trampoline that calls `dispatch` and preserves every register. A plain call on a loop's
/// back edge, however rare, makes the register allocator spill inside the loop.
pub(crate) fn trampoline(output: &mut clif::Function, config: TargetFrontendConfig) {
    output.signature = Signature::new(CallConv::PreserveAll);
    output.signature.params.extend([I64, I32, I32, I32, I64].map(AbiParam::new));
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(output, &mut context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let arguments = builder.block_params(entry).to_vec();
    call_host(&mut builder, abi::dispatch as *const (), &arguments, I32);
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    builder.finalize(config);
}

impl Emitter<'_> {
    /// A scalar's bits, extended with zeros.
    pub(super) fn word(&mut self, value: Value) -> Value {
        let bits = self.bitcast(self.type_of(value).as_int(), value);
        self.resize(bits, I64, false)
    }

    pub(super) fn scalar_from_word(&mut self, scalar: Scalar, word: Value) -> Value {
        let bits = self.resize(word, scalar_type(scalar).as_int(), false);
        self.bitcast(scalar_type(scalar), bits)
    }

    /// Registers a site, stores its operands, and returns the arguments of `dispatch`.
    fn site(&mut self, request: Request, operands: &[Value]) -> [Value; 5] {
        let site = self.integer(I32, self.tables.sites.len() as i64);
        self.tables.sites.push(Site {
            location: self.location.clone(),
            request,
            is_alone: self.lane.is_some(),
            words: operands.len(),
        });
        let slot = self.words;
        let size = &mut self.builder.func.sized_stack_slots[slot].size;
        *size = (*size).max(8 * operands.len() as u32);
        let words = self.ins().stack_addr(I64, slot, 0);
        for (n, &operand) in operands.iter().enumerate() {
            let word = self.word(operand);
            self.ins().store(CHECKED, word, words, 8 * n as i32);
        }
        let (first, lane) = (self.builder.use_var(self.first_thread), self.current_lane());
        [self.frame, site, self.ins().iadd(first, lane), self.active_bits(), words]
    }

    fn stop_unless_zero(&mut self, status: Value) {
        let is_zero = self.ins().icmp_imm_u(IntCC::Equal, status, 0);
        self.continue_if(is_zero, self.stopped);
    }

    pub(super) fn request(&mut self, request: Request, operands: &[Value]) {
        let arguments = self.site(request, operands);
        let status = call_host(&mut self.builder, abi::dispatch as *const (), &arguments, I32);
        self.stop_unless_zero(status);
    }

    /// Makes a rare request through the [`trampoline`], so that live values stay in their registers.
    pub(super) fn request_preserving_registers(&mut self, request: Request, operands: &[Value]) {
        let (arguments, trampoline) = (self.site(request, operands), self.trampoline);
        self.ins().call(trampoline.expect("a module with loops has a trampoline"), &arguments);
        let status =
            self.ins().load(I32, CHECKED, arguments[0], offset_of!(Frame<'_>, status) as i32);
        self.stop_unless_zero(status);
        self.mark_cold();
    }

    /// Reports a fault and returns. Code goes on in `next`.
    fn fault(&mut self, fault: Request, operands: &[Value], next: clif::Block) {
        self.mark_cold();
        let arguments = self.site(fault, operands);
        call_host(&mut self.builder, abi::dispatch as *const (), &arguments, I32);
        self.jump_and_enter(self.stopped, next);
    }

    /// Faults if `condition` is zero.
    pub(super) fn require(&mut self, condition: Value, fault: Request, operands: &[Value]) {
        let (failed, next) = (self.builder.create_block(), self.builder.create_block());
        self.branch_on_zero(condition, failed, next);
        self.enter(failed);
        self.fault(fault, operands, next);
    }

    pub(super) fn buffer_info(&self, buffer: Operand) -> BufferInfo {
        BufferInfo { description: self.describe(buffer), element: self.scalar_of(buffer) }
    }

    /// How a message refers to an operand: by its name, or by that of what it was made from.
    pub(super) fn describe(&self, operand: Operand) -> String {
        let (mut origin, mut relation) = (operand, "");
        for _ in 0..MAX_ANCESTORS {
            let definition = origin.value().and_then(|value| self.definitions[value]);
            let (None, Some(definition)) = (self.function.name_of(origin), definition) else {
                break;
            };
            relation = match definition.opcode {
                Opcode::Slice if relation.is_empty() => "a slice of ",
                Opcode::Intrinsic(Intrinsic::View(ViewOp::Window | ViewOp::WindowClipped))
                    if relation.is_empty() =>
                {
                    "a window of "
                }
                Opcode::Slice | Opcode::Reinterpret | Opcode::Local | Opcode::Intrinsic(_) => {
                    relation
                }
                _ => break,
            };
            origin = definition.operands[0];
        }
        match (self.function.name_of(origin), self.function.type_of(operand)) {
            (Some(name), _) => format!("{relation}`{name}`"),
            (None, Type::Tile(_)) => "the tile".into(),
            (None, Type::View(..)) => "the view".into(),
            (None, _) => "the buffer".into(),
        }
    }

    fn message(&mut self, message: &Message) -> (Template, Vec<Scalar>, Vec<Lanes>) {
        let inputs = self.all_components(&message.arguments);
        let template = Template::parse(&message.format).expect("the verifier parsed it");
        (template, inputs.iter().map(|input| input.scalar).collect(), inputs)
    }

    fn request_for_each_lane(&mut self, request: Request, inputs: &[Lanes]) {
        self.each_lane(inputs, [], |this, values| {
            this.request(request, values);
            []
        });
    }

    pub(super) fn print(&mut self, stream: OutputStream, message: &Message) {
        let (template, types, inputs) = self.message(message);
        self.note_effect(None);
        self.request_for_each_lane(Request::Print(stream, template, types), &inputs);
    }

    pub(super) fn panic(&mut self, message: &Message) {
        let cold = self.builder.create_block();
        self.jump_and_enter(cold, cold);
        let (template, types, inputs) = self.message(message);
        let (values, unreachable) = (self.first_lane_values(&inputs), self.builder.create_block());
        self.fault(Request::Panic(template, types), &values, unreachable);
    }

    pub(super) fn call(
        &mut self,
        function: FunctionId,
        threads: &[Operand],
        arguments: &[Operand],
    ) {
        let inputs = self.all_components(&[threads, arguments].concat());
        self.note_effect(None);
        self.request_for_each_lane(Request::Call(function), &inputs);
    }

    pub(super) fn synchronize(&mut self, op: SyncOp) {
        if op == SyncOp::Threads && self.plan.has_phases {
            return self.end_phase();
        }
        // Arriving at a barrier lets others go on.
        if !matches!(
            op,
            SyncOp::Warp | SyncOp::BlockFence | SyncOp::ThreadFence | SyncOp::Fence | SyncOp::Quiet
        ) {
            self.note_effect(None);
        }
        self.request(Request::Synchronize(op), &[]);
    }

    /// Makes one request for the whole warp, once its lanes are found to agree on the arguments.
    pub(super) fn request_together(&mut self, request: Request, operands: &[Operand]) {
        let inputs = self.all_components(operands);
        // A buffer's length does not change what a call does.
        let matters: Vec<_> = operands
            .iter()
            .flat_map(|&operand| {
                (0..component_types(self.function.type_of(operand)).len()).map(|n| n == 0)
            })
            .collect();
        let first = self.first_lane_values(&inputs);
        self.map_lanes(&inputs, [], |this, values| {
            for n in (0..values.len()).filter(|&n| matters[n] && values[n] != first[n]) {
                let agrees = this.same_bits(values[n], first[n]);
                this.require(agrees, Request::ArgumentsFault, &[]);
            }
            []
        });
        self.request(request, &first);
    }

    /// The `n`th word that the last request yielded.
    pub(super) fn reply(&mut self, scalar: Scalar, n: usize) -> Value {
        let slot = self.words;
        self.ins().stack_load(I64, scalar_type(scalar), slot, 8 * n as i32)
    }
}
