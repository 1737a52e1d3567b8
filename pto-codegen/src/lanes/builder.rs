//! Appends instructions to a function. Those of integers take scalars and vectors alike.

use pto_ir::ir::CompareOp;

use super::ir::{
    Arithmetic, Block, BlockData, Conversion, Edge, Element, Exit, Function, I8, I32, I64,
    Instruction, Op, Register, Slot, Stored, Type, Value,
};

pub(crate) struct Builder {
    function: Function,
    current: Block,
    /// For each value that is a scalar constant: its bits.
    constants: Vec<Option<u64>>,
}

macro_rules! arithmetic {
    ($($name:ident($($operand:ident),*) $(/ $with_number:ident)? = $op:expr;)*) => {$(
        pub(crate) fn $name(&mut self, $($operand: Value),*) -> Value {
            self.arithmetic($op, &[$($operand),*])
        }

        $(pub(crate) fn $with_number(&mut self, x: Value, y: i64) -> Value {
            let y = self.integer(self.type_of(x), y);
            self.$name(x, y)
        })?
    )*};
}

impl Builder {
    /// Starts in the entry block.
    pub(crate) fn new(width: u32) -> Self {
        let (values, registers, slots, blocks, layout) = Default::default();
        let function = Function { width, values, registers, slots, blocks, layout };
        let mut builder = Self { function, current: Block(0), constants: Vec::new() };
        let entry = builder.create_block();
        builder.switch_to_block(entry);
        builder
    }

    /// Drops the blocks that cannot be reached, and the instructions that nothing needs.
    pub(crate) fn finish(self) -> Function {
        let mut function = self.function;
        let entry = function.layout[0];
        let mut pending = vec![entry];
        while let Some(block) = pending.pop() {
            for n in 0..function.block(block).exit.edges().len() {
                let target = function.block(block).exit.edges()[n].target;
                let predecessors = &mut function.blocks[target.index()].predecessors;
                *predecessors += 1;
                pending.extend((*predecessors == 1).then_some(target));
            }
        }
        let Function { blocks, layout, values, .. } = &mut function;
        layout.retain(|&block| block == entry || blocks[block.index()].predecessors > 0);
        let mut is_used = vec![false; values.len()];
        for block in layout.iter().rev() {
            let BlockData { instructions, exit, .. } = &mut blocks[block.index()];
            exit.operands().for_each(|operand| is_used[operand.index()] = true);
            instructions.reverse();
            instructions.retain(|Instruction { op, operands, result }| {
                let stays = op.has_effect() || result.is_some_and(|result| is_used[result.index()]);
                operands.iter().for_each(|operand| is_used[operand.index()] |= stays);
                stays
            });
            instructions.reverse();
        }
        function
    }

    pub(crate) fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    pub(crate) fn size_of(&self, ty: Type) -> u32 {
        self.function.bytes_of(ty)
    }

    pub(crate) fn bytes_of(&self, value: Value) -> u32 {
        self.size_of(self.type_of(value))
    }

    /// The bits of a scalar that is a constant.
    pub(crate) fn known(&self, value: Value) -> Option<u64> {
        self.constants[value.index()]
    }

    fn new_value(&mut self, ty: Type) -> Value {
        self.function.values.push(ty);
        self.constants.push(None);
        Value(self.constants.len() as u32 - 1)
    }

    /// Appends an instruction that yields a value.
    pub(crate) fn value(&mut self, op: Op, operands: &[Value], ty: Type) -> Value {
        let result = self.new_value(ty);
        self.append(Instruction { op, operands: operands.into(), result: Some(result) });
        result
    }

    /// Appends an instruction that yields nothing.
    pub(crate) fn effect(&mut self, op: Op, operands: &[Value]) {
        self.append(Instruction { op, operands: operands.into(), result: None });
    }

    fn append(&mut self, instruction: Instruction) {
        self.function.blocks[self.current.index()].instructions.push(instruction);
    }

    pub(crate) fn create_block(&mut self) -> Block {
        let (parameters, instructions, is_cold, predecessors) = Default::default();
        let block =
            BlockData { parameters, instructions, exit: Exit::Return(0), is_cold, predecessors };
        self.function.blocks.push(block);
        Block(self.function.blocks.len() as u32 - 1)
    }

    pub(crate) fn append_parameter(&mut self, block: Block, ty: Type) -> Value {
        let parameter = self.new_value(ty);
        self.function.blocks[block.index()].parameters.push(parameter);
        parameter
    }

    /// Each block is entered once.
    pub(crate) fn switch_to_block(&mut self, block: Block) {
        self.current = block;
        self.function.layout.push(block);
    }

    pub(crate) fn current_block(&self) -> Block {
        self.current
    }

    pub(crate) fn set_cold(&mut self, block: Block) {
        self.function.blocks[block.index()].is_cold = true;
    }

    /// Marks `block`, and all that were created after it.
    pub(crate) fn set_cold_from(&mut self, block: Block) {
        self.function.blocks[block.index()..].iter_mut().for_each(|data| data.is_cold = true);
    }

    pub(crate) fn exit(&mut self, exit: Exit) {
        self.function.blocks[self.current.index()].exit = exit;
    }

    pub(crate) fn jump(&mut self, target: Block, arguments: &[Value]) {
        self.exit(Exit::Jump(Edge { target, arguments: arguments.into() }));
    }

    pub(crate) fn branch(&mut self, condition: Value, yes: impl Into<Edge>, no: impl Into<Edge>) {
        self.exit(Exit::Branch(condition, [yes.into(), no.into()]));
    }

    pub(crate) fn declare(&mut self, ty: Type) -> Register {
        self.function.registers.push(ty);
        Register(self.function.registers.len() as u32 - 1)
    }

    pub(crate) fn register_type(&self, register: Register) -> Type {
        self.function.registers[register.index()]
    }

    pub(crate) fn get(&mut self, register: Register) -> Value {
        self.value(Op::Get(register), &[], self.register_type(register))
    }

    pub(crate) fn set(&mut self, register: Register, value: Value) {
        debug_assert_eq!(self.register_type(register), self.type_of(value));
        self.effect(Op::Set(register), &[value]);
    }

    pub(crate) fn create_slot(&mut self, bytes: u32) -> Slot {
        self.function.slots.push(bytes);
        Slot(self.function.slots.len() as u32 - 1)
    }

    pub(crate) fn grow_slot(&mut self, slot: Slot, bytes: u32) {
        let size = &mut self.function.slots[slot.index()];
        *size = bytes.max(*size);
    }

    pub(crate) fn address(&mut self, slot: Slot) -> Value {
        self.value(Op::Address(slot), &[], I64)
    }

    /// A scalar with these bits, or a vector that has them in every lane.
    pub(crate) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let element = ty.element();
        if let (Type::Vector(_), false) = (ty, element.is_float()) {
            return self.constants(element, |_| bits as i64);
        }
        let bits = bits & (u64::MAX >> (64 - element.bits()));
        let scalar = self.value(Op::Constant(bits), &[], Type::Scalar(element));
        self.constants[scalar.index()] = Some(bits);
        if ty.is_scalar() { scalar } else { self.splat(scalar) }
    }

    pub(crate) fn integer(&mut self, ty: Type, number: i64) -> Value {
        self.constant(ty, number as u64)
    }

    /// A vector whose lane `n` holds `number(n)`.
    pub(crate) fn constants(&mut self, element: Element, number: impl Fn(u32) -> i64) -> Value {
        let numbers = (0..self.function.width).map(number).collect();
        self.value(Op::Constants(numbers), &[], Type::Vector(element))
    }

    pub(crate) fn arithmetic(&mut self, op: Arithmetic, operands: &[Value]) -> Value {
        self.value(Op::Arithmetic(op), operands, self.type_of(operands[0]))
    }

    arithmetic! {
        add(x, y) / add_imm = Arithmetic::Add;
        sub(x, y) = Arithmetic::Sub;
        mul(x, y) / mul_imm = Arithmetic::Mul;
        udiv(x, y) = Arithmetic::Div { signed: false };
        urem(x, y) = Arithmetic::Rem { signed: false };
        umin(x, y) / umin_imm = Arithmetic::Min { signed: false };
        umax(x, y) / umax_imm = Arithmetic::Max { signed: false };
        smin(x, y) / smin_imm = Arithmetic::Min { signed: true };
        smax(x, y) / smax_imm = Arithmetic::Max { signed: true };
        and(x, y) / and_imm = Arithmetic::And;
        or(x, y) / or_imm = Arithmetic::Or;
        xor(x, y) / xor_imm = Arithmetic::Xor;
        not(x) = Arithmetic::Not;
        neg(x) = Arithmetic::Neg;
        shl(x, amount) = Arithmetic::Shl;
        ushr(x, amount) = Arithmetic::Shr { signed: false };
        trailing_zeros(x) = Arithmetic::TrailingZeros;
    }

    pub(crate) fn shl_imm(&mut self, x: Value, amount: u32) -> Value {
        let amount = self.integer(I32, amount.into());
        self.shl(x, amount)
    }

    pub(crate) fn shr_imm(&mut self, x: Value, amount: u32, signed: bool) -> Value {
        let amount = self.integer(I32, amount.into());
        self.arithmetic(Arithmetic::Shr { signed }, &[x, amount])
    }

    pub(crate) fn ushr_imm(&mut self, x: Value, amount: u32) -> Value {
        self.shr_imm(x, amount, false)
    }

    pub(crate) fn and_not(&mut self, x: Value, y: Value) -> Value {
        let others = self.not(y);
        self.and(x, others)
    }

    /// The bits of `yes` where `mask` has ones, and those of `no` elsewhere.
    pub(crate) fn select_bits(&mut self, mask: Value, yes: Value, no: Value) -> Value {
        let (yes, no) = (self.and(yes, mask), self.and_not(no, mask));
        self.or(yes, no)
    }

    /// All ones where the condition holds, and else 0.
    pub(crate) fn ones_if(&mut self, ty: Type, condition: Value) -> Value {
        let [ones, zero] = [-1, 0].map(|number| self.integer(ty, number));
        self.select(condition, ones, zero)
    }

    pub(crate) fn compare(&mut self, op: CompareOp, signed: bool, x: Value, y: Value) -> Value {
        let ty = if self.type_of(x).is_scalar() { I8 } else { Type::Mask };
        self.value(Op::Compare { op, signed }, &[x, y], ty)
    }

    pub(crate) fn ucmp(&mut self, op: CompareOp, x: Value, y: Value) -> Value {
        self.compare(op, false, x, y)
    }

    pub(crate) fn ucmp_imm(&mut self, op: CompareOp, x: Value, y: i64) -> Value {
        let y = self.integer(self.type_of(x), y);
        self.ucmp(op, x, y)
    }

    pub(crate) fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.value(Op::Select, &[condition, yes, no], self.type_of(yes))
    }

    pub(crate) fn convert(&mut self, conversion: Conversion, to: Element, x: Value) -> Value {
        match self.type_of(x) {
            from if from.element() == to => x,
            from => self.value(Op::Convert(conversion), &[x], from.with(to)),
        }
    }

    pub(crate) fn bitcast(&mut self, to: Type, x: Value) -> Value {
        self.convert(Conversion::Bitcast, to.element(), x)
    }

    /// Rust's `as`, to the element of `to`.
    pub(crate) fn cast(&mut self, x: Value, to: Type, signed: bool) -> Value {
        self.convert(Conversion::Cast { signed }, to.element(), x)
    }

    pub(crate) fn splat(&mut self, x: Value) -> Value {
        self.value(Op::Splat, &[x], Type::Vector(self.type_of(x).element()))
    }

    pub(crate) fn first_lane(&mut self, x: Value) -> Value {
        self.value(Op::FirstLane, &[x], Type::Scalar(self.type_of(x).element()))
    }

    /// Lane `n` takes lane `source(n)`.
    pub(crate) fn permute(&mut self, x: Value, source: impl Fn(u32) -> u32) -> Value {
        let sources = (0..self.function.width).map(|lane| source(lane) as u8).collect();
        self.value(Op::Permute(sources), &[x], self.type_of(x))
    }

    pub(crate) fn bits_of(&mut self, mask: Value) -> Value {
        self.value(Op::ToBits, &[mask], I32)
    }

    pub(crate) fn load(&mut self, ty: Type, address: Value, offset: u32) -> Value {
        self.value(Op::Load { stored: whole(ty), offset }, &[address], ty)
    }

    pub(crate) fn store(&mut self, value: Value, address: Value, offset: u32) {
        self.effect(Op::Store { stored: whole(self.type_of(value)), offset }, &[value, address]);
    }
}

fn whole(ty: Type) -> Stored {
    Stored { bytes: ty.element().bytes(), signed: false }
}
