//! Elements of buffers, and the parts of those that are structs or arrays.

use super::{Builder, Parts};
use crate::ir::{Access, BinaryOp, Constant, Opcode, Operand, Record, Scalar, Type};
use crate::verify::MAX_ARRAY_LEN;

/// A value of the type `record` in a buffer. Its bounds have been checked.
#[derive(Clone)]
pub struct Memory {
    buffer: Operand,
    pub(super) record: Record,
    /// It starts `bytes` into the buffer, plus each of these `usize`s times its stride in bytes.
    indices: Vec<(Operand, usize)>,
    bytes: usize,
}

impl Memory {
    /// Element `position`, a `usize`, of a buffer of `record`s.
    pub(crate) fn new(buffer: Operand, record: Record, position: Operand) -> Self {
        Self { buffer, record: Record::Array(0, record.into()), indices: Vec::new(), bytes: 0 }
            .element(position)
    }

    pub(super) fn child(&self, position: usize) -> Self {
        let (offset, record) = self.record.part(position);
        Self { record: record.clone(), bytes: self.bytes + offset, ..self.clone() }
    }

    pub(super) fn element(&self, position: Operand) -> Self {
        if let Some(position) = position.constant().filter(|known| known.bits() <= u32::MAX.into())
        {
            return self.child(position.bits() as usize);
        }
        let mut element = self.child(0);
        element.indices.push((position, element.record.size()));
        element
    }

    /// The buffer as one of `scalar`s, and the index in it at which this starts.
    fn locate(&self, builder: &mut Builder, scalar: Scalar) -> [Operand; 2] {
        let size = scalar.size() as usize;
        let mut index = usize_constant(self.bytes / size);
        for &(position, stride) in &self.indices {
            let offset = builder.scaled(position, stride / size);
            index = if index == usize_constant(0) {
                offset
            } else {
                builder.binary(BinaryOp::WrappingAdd, offset, index)
            };
        }
        [builder.reinterpret(self.buffer, scalar), index]
    }

    /// Its bytes, as a buffer of `element`s, if it lies in `buffer`.
    pub(crate) fn part_of(
        &self,
        builder: &mut Builder,
        buffer: Operand,
        element: &Record,
    ) -> Option<Operand> {
        (buffer == self.buffer).then(|| {
            let [words, start] = self.locate(builder, element.word());
            let len = usize_constant(self.record.size() / element.word().size() as usize);
            builder.compute(Opcode::Slice, &[words, start, len], builder.type_of(words))
        })
    }

    fn children(&self) -> impl Iterator<Item = Self> {
        let count = match &self.record {
            Record::Scalar(_) => 0,
            Record::Array(len, _) => *len,
            Record::Struct(fields) => fields.len(),
        };
        (0..count).map(|position| self.child(position))
    }

    /// Each scalar of a value is moved by a statement of its own, and many take very long to compile.
    fn check_size(&self, builder: &mut Builder) {
        if self.record.scalars() > MAX_ARRAY_LEN as usize {
            builder.invalid(format!(
                "this moves a value of more than {MAX_ARRAY_LEN} scalars at once; take a reference, and use a loop or `copy_from_slice`"
            ));
        }
    }

    pub(super) fn read(&self, builder: &mut Builder) -> Parts {
        let Record::Scalar(scalar) = self.record else {
            self.check_size(builder);
            return Parts::many(self.children().map(|child| child.read(builder)));
        };
        let operands = self.locate(builder, scalar);
        builder.compute(Opcode::Load(Access::Plain), &operands, scalar).into()
    }

    pub(super) fn write(&self, builder: &mut Builder, value: &Parts) {
        let Record::Scalar(scalar) = self.record else {
            self.check_size(builder);
            return self
                .children()
                .enumerate()
                .for_each(|(n, child)| child.write(builder, &value.child(n)));
        };
        let [buffer, index] = self.locate(builder, scalar);
        builder.effect(Opcode::Store(Access::Plain), &[buffer, index, value.operand()]);
    }

    /// One half of a packed pair.
    pub(super) fn half(&self, half: Scalar, position: usize) -> Self {
        let bytes = self.bytes + position * half.size() as usize;
        Self { record: Record::Scalar(half), bytes, ..self.clone() }
    }

    pub(super) fn map_operands(&self, map: &mut dyn FnMut(Operand) -> Operand) -> Self {
        let indices =
            self.indices.iter().map(|&(position, stride)| (map(position), stride)).collect();
        Self { buffer: map(self.buffer), indices, ..self.clone() }
    }
}

impl Builder {
    fn reinterpret(&mut self, buffer: Operand, to: Scalar) -> Operand {
        match self.type_of(buffer) {
            Type::Buffer(space, from) if from != to => {
                self.compute(Opcode::Reinterpret, &[buffer], Type::Buffer(space, to))
            }
            _ => buffer,
        }
    }

    pub(super) fn scaled(&mut self, x: Operand, factor: usize) -> Operand {
        if factor == 1 { x } else { self.binary(BinaryOp::WrappingMul, x, usize_constant(factor)) }
    }

    /// The number of `record`s in a buffer.
    pub(crate) fn length(&mut self, buffer: Operand, record: &Record) -> Operand {
        let len = self.compute(Opcode::Len, &[buffer], Scalar::Usize);
        match record.words() {
            1 => len,
            words => self.binary(BinaryOp::Div, len, usize_constant(words)),
        }
    }

    /// A count of `record`s as one of words. One that is too large stays too large.
    pub(crate) fn in_words(&mut self, count: Operand, record: &Record) -> Operand {
        if record.words() == 1 {
            return count;
        }
        let wide = if self.scalar_of(count).is_signed() { Scalar::Isize } else { Scalar::Usize };
        let count = self.cast(count, wide);
        self.binary_with(BinaryOp::SaturatingMul, count, record.words() as i128)
    }

    /// Lets reports speak of a buffer in terms of its `record`s.
    pub(crate) fn annotate(&mut self, buffer: Operand, record: &Record) {
        if let (Some(value), Record::Array(..) | Record::Struct(_)) = (buffer.value(), record) {
            self.function.values[value].record = Some(record.clone());
        }
    }

    /// Faults unless `index` is below `len`, and gives it as a `usize`.
    pub(crate) fn checked_index(&mut self, index: Operand, len: Operand) -> Operand {
        let known = index.constant().zip(len.constant());
        if !known.is_some_and(|(index, len)| (0..len.as_integer()).contains(&index.as_integer())) {
            self.compute(Opcode::CheckIndex, &[index, len], Scalar::Usize);
        }
        // The code generator sees through a cast that consecutive threads have consecutive indices.
        self.cast(index, Scalar::Usize)
    }
}

pub(crate) fn usize_constant(value: usize) -> Operand {
    Constant::from_bits(Scalar::Usize, value as u64).into()
}
