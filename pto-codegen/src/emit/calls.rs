//! Calls from generated code to the device.

use std::mem::offset_of;

use pto_ir::ir::{
    CompareOp, FunctionId, Message, Operand, OutputStream, Scalar, SyncOp, Template, Type,
};

use super::forms::{Lanes, scalar_type};
use super::{Emitter, component_types};
use crate::abi::{self, Frame, Request, Site};
use crate::lanes::{Block, I32, I64, Op, Value};

impl Emitter<'_> {
    /// The address of a function or of some data in this process.
    pub(super) fn symbol(&mut self, address: *const ()) -> Value {
        let symbols = &mut self.tables.symbols;
        let position =
            symbols.iter().position(|&known| known == address as usize).unwrap_or_else(|| {
                symbols.push(address as usize);
                symbols.len() - 1
            });
        self.code.value(Op::Symbol(position as u32), &[], I64)
    }

    /// Calls an `extern "C"` function of this process.
    pub(super) fn call_host(
        &mut self,
        function: *const (),
        arguments: &[Value],
        result: crate::lanes::Type,
    ) -> Value {
        let function = self.symbol(function);
        self.code.value(Op::Call, &[&[function], arguments].concat(), result)
    }

    /// A scalar's bits, extended with zeros.
    pub(super) fn word(&mut self, value: Value) -> Value {
        let bits = self.code.bitcast(self.code.type_of(value).as_int(), value);
        self.code.cast(bits, I64, false)
    }

    pub(super) fn scalar_from_word(&mut self, scalar: Scalar, word: Value) -> Value {
        let bits = self.code.cast(word, scalar_type(scalar).as_int(), false);
        self.code.bitcast(scalar_type(scalar), bits)
    }

    /// Registers a site, stores its operands, and returns the arguments of `dispatch`.
    fn site(&mut self, request: Request, operands: &[Value]) -> [Value; 5] {
        let site = self.code.integer(I32, self.tables.sites.len() as i64);
        self.tables.sites.push(Site {
            location: self.location.clone(),
            request,
            is_alone: self.lane.is_some(),
            words: operands.len(),
        });
        let slot = self.words;
        self.code.grow_slot(slot, 8 * operands.len() as u32);
        let words = self.code.address(slot);
        for (n, &operand) in operands.iter().enumerate() {
            let word = self.word(operand);
            self.code.store(word, words, 8 * n as u32);
        }
        let (first, lane) = (self.code.get(self.first_thread), self.current_lane());
        [self.frame, site, self.code.add(first, lane), self.active_bits(), words]
    }

    fn stop_unless_zero(&mut self, status: Value) {
        let is_zero = self.code.ucmp_imm(CompareOp::Eq, status, 0);
        self.continue_if(is_zero, self.stopped);
    }

    pub(super) fn request(&mut self, request: Request, operands: &[Value]) {
        let arguments = self.site(request, operands);
        let status = self.call_host(abi::dispatch as *const (), &arguments, I32);
        self.stop_unless_zero(status);
    }

    /// Makes a rare request, in such a way that live values stay in their registers.
    pub(super) fn request_preserving_registers(&mut self, request: Request, operands: &[Value]) {
        let (arguments, dispatch) =
            (self.site(request, operands), self.symbol(abi::dispatch as *const ()));
        self.code.effect(Op::DispatchRarely, &[&[dispatch], &arguments[..]].concat());
        let status = self.code.load(I32, arguments[0], offset_of!(Frame<'_>, status) as u32);
        self.stop_unless_zero(status);
        self.mark_cold();
    }

    /// Reports a fault and returns. Code goes on in `next`.
    fn fault(&mut self, fault: Request, operands: &[Value], next: Block) {
        self.mark_cold();
        self.blame_guess();
        let arguments = self.site(fault, operands);
        self.call_host(abi::dispatch as *const (), &arguments, I32);
        self.jump_and_enter(self.stopped, next);
    }

    /// Faults if `condition` is zero.
    pub(super) fn require(&mut self, condition: Value, fault: Request, operands: &[Value]) {
        let (failed, next) = (self.code.create_block(), self.code.create_block());
        self.branch_on_zero(condition, failed, next);
        self.enter(failed);
        self.fault(fault, operands, next);
    }

    fn message(&mut self, message: &Message) -> (Template, Vec<Type>, Vec<Lanes>) {
        let inputs = self.all_components(&message.arguments);
        let template = Template::parse(&message.format).expect("the verifier parsed it");
        (template, message.arguments.iter().map(|&x| self.function.type_of(x)).collect(), inputs)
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
        let cold = self.code.create_block();
        self.jump_and_enter(cold, cold);
        let (template, types, inputs) = self.message(message);
        let (values, unreachable) = (self.first_lane_values(&inputs), self.code.create_block());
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
        let words = self.code.address(self.words);
        self.code.load(scalar_type(scalar), words, 8 * n as u32)
    }
}
