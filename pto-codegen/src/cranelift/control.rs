//! Prints a function's blocks, registers and slots.

use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, BlockArg, FuncRef, InstBuilder, JumpTableData, Signature, StackSlot,
    StackSlotData, StackSlotKind, Value,
};
use cranelift_codegen::isa::{CallConv, TargetFrontendConfig};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, FunctionBuilderContext, Variable};

use crate::abi;
use crate::lanes::{self, Edge, Element, Exit, Instruction, Op, Parts, Type};

pub(super) const VECTOR_BYTES: u32 = 16;

/// Prints single instructions.
pub(super) struct Clif<'a> {
    pub(super) builder: FunctionBuilder<'a>,
    pub(super) width: u32,
    pub(super) frame: Value,
    pub(super) symbols: &'a [usize],
    pub(super) slots: Vec<StackSlot>,
    pub(super) trampoline: Option<FuncRef>,
}

impl<'a> Clif<'a> {
    pub(super) fn ins(&mut self) -> FuncInstBuilder<'_, 'a> {
        self.builder.ins()
    }

    pub(super) fn type_of(&self, value: Value) -> clif::Type {
        self.builder.func.dfg.value_type(value)
    }
}

/// The type of a scalar, or of one register of a vector.
pub(super) fn part_type(ty: Type) -> clif::Type {
    let lane = match ty.element() {
        Element::I8 => I8,
        Element::I16 => I16,
        Element::I32 => I32,
        Element::I64 => I64,
        Element::F32 => F32,
        Element::F64 => F64,
    };
    let lanes = if ty.is_scalar() { 1 } else { VECTOR_BYTES / lane.bytes() };
    lane.by(lanes).expect("a register holds whole elements")
}

pub(super) fn print(
    function: &lanes::Function,
    symbols: &[usize],
    trampoline: Option<FuncRef>,
    output: &mut clif::Function,
    config: TargetFrontendConfig,
) {
    output.signature.params.extend([AbiParam::new(I64); 2]);
    output.signature.returns.push(AbiParam::new(I32));
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(output, &mut context);
    let part_types = |ty: Type| {
        let count = function.bytes_of(ty).div_ceil(VECTOR_BYTES);
        std::iter::repeat_n(part_type(ty), count as usize)
    };
    let mut values = vec![Parts::<Value>::new(); function.values.len()];
    let mut blocks: Vec<Option<clif::Block>> = vec![None; function.blocks.len()];
    for &block in &function.layout {
        let (data, own) = (function.block(block), builder.create_block());
        data.is_cold.then(|| builder.set_cold_block(own));
        for &parameter in &data.parameters {
            let types = part_types(function.type_of(parameter));
            values[parameter.index()] =
                types.map(|ty| builder.append_block_param(own, ty)).collect();
        }
        blocks[block.index()] = Some(own);
    }
    let own = |block: lanes::Block| blocks[block.index()].expect("it can be reached");
    let entry = own(function.layout[0]);
    builder.append_block_params_for_function_params(entry);
    builder.seal_block(entry);
    let declare = |&ty: &Type| part_types(ty).map(|ty| builder.declare_var(ty)).collect();
    let registers: Vec<Parts<Variable>> = function.registers.iter().map(declare).collect();
    let slot = |&bytes: &u32| {
        StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, VECTOR_BYTES.ilog2() as u8)
    };
    let slots =
        function.slots.iter().map(|bytes| builder.create_sized_stack_slot(slot(bytes))).collect();
    let frame = builder.block_params(entry)[0];
    let mut clif = Clif { builder, width: function.width, frame, symbols, slots, trampoline };

    let mut missing_edges = Vec::from_iter(function.blocks.iter().map(|data| data.predecessors));
    for &block in &function.layout {
        let data = function.block(block);
        clif.builder.switch_to_block(own(block));
        for instruction @ Instruction { op, operands, result } in &data.instructions {
            let parts = match *op {
                Op::Get(register) => registers[register.index()]
                    .iter()
                    .map(|&part| clif.builder.use_var(part))
                    .collect(),
                Op::Set(register) => {
                    let parts =
                        registers[register.index()].iter().zip(&values[operands[0].index()]);
                    parts.for_each(|(&part, &value)| clif.builder.def_var(part, value));
                    continue;
                }
                _ => lanes::split(&mut clif, function, instruction, |x| &values[x.index()]),
            };
            if let Some(result) = result {
                values[result.index()] = parts;
            }
        }
        let arguments = |edge: &Edge| -> Vec<BlockArg> {
            let parts = edge.arguments.iter().flat_map(|argument| &values[argument.index()]);
            parts.map(|&part| part.into()).collect()
        };
        match &data.exit {
            Exit::Jump(edge) => clif.ins().jump(own(edge.target), &arguments(edge)),
            Exit::Branch(condition, [yes, no]) => {
                let condition = values[condition.index()][0];
                clif.ins().brif(
                    condition,
                    own(yes.target),
                    &arguments(yes),
                    own(no.target),
                    &arguments(no),
                )
            }
            Exit::Switch(index, edges) => {
                let dfg = &mut clif.builder.func.dfg;
                let mut calls = Vec::from_iter(
                    edges.iter().map(|edge| dfg.block_call(own(edge.target), &arguments(edge))),
                );
                let default = calls.pop().expect("a switch has a last edge");
                let table = clif.builder.create_jump_table(JumpTableData::new(default, &calls));
                clif.ins().br_table(values[index.index()][0], table)
            }
            &Exit::Return(status) => {
                let status = clif.ins().iconst(I32, i64::from(status));
                clif.ins().return_(&[status])
            }
        };
        // Sealing a block now, and not at the end, spares the variables needless block parameters.
        for &Edge { target, .. } in data.exit.edges() {
            missing_edges[target.index()] -= 1;
            (missing_edges[target.index()] == 0).then(|| clif.builder.seal_block(own(target)));
        }
    }
    clif.builder.finalize(config);
}

/// Calls an `extern "C"` function of this process.
pub(super) fn call_host(
    builder: &mut FunctionBuilder<'_>,
    function: Value,
    arguments: &[Value],
    result: Option<clif::Type>,
) -> Option<Value> {
    let mut signature = Signature::new(CallConv::triple_default(&target_lexicon::HOST));
    signature.params.extend(
        arguments.iter().map(|&argument| AbiParam::new(builder.func.dfg.value_type(argument))),
    );
    signature.returns.extend(result.map(AbiParam::new));
    let signature = builder.import_signature(signature);
    let call = builder.ins().call_indirect(signature, function, arguments);
    builder.inst_results(call).first().copied()
}

/// Builds a trampoline that calls `dispatch` and preserves every register. A plain call on a loop's
/// back edge, however rare, makes the register allocator spill inside the loop.
pub(super) fn trampoline(output: &mut clif::Function, config: TargetFrontendConfig) {
    output.signature = Signature::new(CallConv::PreserveAll);
    output.signature.params.extend([I64, I32, I32, I32, I64].map(AbiParam::new));
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(output, &mut context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let arguments = builder.block_params(entry).to_vec();
    let dispatch = builder.ins().iconst(I64, abi::dispatch as *const () as i64);
    call_host(&mut builder, dispatch, &arguments, Some(I32));
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    builder.finalize(config);
}
