//! Where a staged value lives: in operands, in variables, or in a buffer.

use std::rc::Rc;

use super::variables::Variables;
use super::{Builder, Layout, Memory, Parts, usize_constant};
use crate::ir::{Access, BinaryOp, CompareOp, Opcode, Operand, Record, Scalar};

#[derive(Clone)]
pub enum Storage {
    Value(Parts),
    Variables(Variables),
    /// An element of a buffer of scalars. The access checks the index.
    Element {
        buffer: Operand,
        index: Operand,
    },
    Memory(Memory),
    /// One half of a packed pair.
    Half {
        pair: Rc<Storage>,
        scalar: Scalar,
        position: usize,
    },
    /// `len` elements of an array, from `start` on.
    Slice {
        array: Rc<Storage>,
        start: Operand,
        len: Operand,
    },
    /// The option whose position is `choice`. All have the same layout.
    Choice {
        choice: Operand,
        options: Rc<[Storage]>,
        layout: Layout,
    },
}

impl Storage {
    pub(crate) fn declare(builder: &mut Builder, layout: &Layout, name: Option<&str>) -> Self {
        Self::Variables(Variables::declare(builder, layout, name))
    }

    /// A place for the value of a branch or a block, which is read only after all its assignments.
    pub(crate) fn result(builder: &mut Builder, layout: &Layout) -> Self {
        let variables = Variables::declare(builder, layout, None);
        variables.note_payloads(builder, layout, false);
        Self::Variables(variables)
    }

    /// Itself, or a copy in variables if it is only a value.
    pub(crate) fn writable(self, builder: &mut Builder, layout: &Layout) -> Self {
        let Self::Value(value) = self else { return self };
        let copy = Self::declare(builder, layout, None);
        copy.write(builder, &value);
        copy
    }

    pub(crate) fn read(&self, builder: &mut Builder) -> Parts {
        match *self {
            Self::Value(ref parts) => parts.clone(),
            Self::Variables(ref variables) => variables.read(builder),
            Self::Element { buffer, index } => builder
                .compute(Opcode::Load(Access::Plain), &[buffer, index], builder.scalar_of(buffer))
                .into(),
            Self::Memory(ref memory) => memory.read(builder),
            Self::Half { ref pair, position, .. } => {
                let pair = pair.read(builder).operand();
                builder.unpack(pair)[position].into()
            }
            Self::Slice { .. } => unreachable!("a slice has no size, so rustc never reads one"),
            Self::Choice { choice, ref options, ref layout } => {
                let result = Self::declare(builder, layout, None);
                builder.switch(choice, options.len(), |builder, n| {
                    let value = options[n].read(builder);
                    result.write(builder, &value);
                });
                result.read(builder)
            }
        }
    }

    /// Like `read`, but a closure keeps its state where it is.
    pub(super) fn peek(&self, builder: &mut Builder) -> Parts {
        match self {
            Self::Variables(variables) => variables.peek(builder),
            _ => self.read(builder),
        }
    }

    pub(crate) fn write(&self, builder: &mut Builder, value: &Parts) {
        match *self {
            Self::Value(_) | Self::Slice { .. } => {
                builder.invalid(
                    "this assigns to a part of a temporary; put that in a `let mut` first",
                );
            }
            Self::Variables(ref variables) => variables.write(builder, value),
            Self::Element { buffer, index } => {
                builder.effect(Opcode::Store(Access::Plain), &[buffer, index, value.operand()]);
            }
            Self::Memory(ref memory) => memory.write(builder, value),
            Self::Half { ref pair, scalar, position } => {
                pair.write_half(builder, scalar, position, value)
            }
            Self::Choice { choice, ref options, .. } => {
                builder
                    .switch(choice, options.len(), |builder, n| options[n].write(builder, value));
            }
        }
    }

    /// Writes `value`, and gives what was there.
    pub(crate) fn replace(&self, builder: &mut Builder, value: &Parts) -> Parts {
        let old = self.read(builder);
        self.write(builder, value);
        old
    }

    /// Exchanges two places' values, and gives `()`.
    pub(crate) fn swap(&self, builder: &mut Builder, other: &Self) -> Parts {
        let own = self.read(builder);
        let others = other.replace(builder, &own);
        self.write(builder, &others);
        Parts::unit()
    }

    /// In memory, the other half may belong to another thread, and so is left alone.
    fn write_half(&self, builder: &mut Builder, half: Scalar, position: usize, value: &Parts) {
        match *self {
            Self::Element { buffer, index } => {
                let pair = Record::Scalar(builder.scalar_of(buffer));
                let len = builder.length(buffer, &pair);
                let memory = Memory::new(buffer, pair, builder.checked_index(index, len));
                memory.half(half, position).write(builder, value);
            }
            Self::Memory(ref memory) => memory.half(half, position).write(builder, value),
            Self::Choice { choice, ref options, .. } => {
                builder.switch(choice, options.len(), |builder, n| {
                    options[n].write_half(builder, half, position, value);
                })
            }
            _ => {
                let old = self.read(builder).operand();
                let mut halves = builder.unpack(old);
                halves[position] = value.operand();
                let new = builder.pack(halves, builder.scalar_of(old));
                self.write(builder, &new.into());
            }
        }
    }

    /// What the reference that lives here refers to.
    pub(crate) fn target(&self, builder: &mut Builder) -> Self {
        self.read(builder).target()
    }

    /// The child at `position` of a value with this layout.
    pub(crate) fn child(&self, builder: &mut Builder, layout: &Layout, position: usize) -> Self {
        match self {
            Self::Value(parts) => match parts.child(position) {
                // Only code that no thread reaches looks at it.
                Parts::Absent => Self::declare(builder, &layout.child(position), None),
                child => Self::Value(child),
            },
            Self::Variables(variables) => Self::Variables(variables.child(builder, position)),
            Self::Memory(memory) => Self::Memory(memory.child(position)),
            Self::Choice { .. } => {
                self.each_option(layout.child(position), |it| it.child(builder, layout, position))
            }
            _ => unreachable!("rustc has checked that the type has parts"),
        }
    }

    fn each_option(&self, layout: Layout, change: impl FnMut(&Self) -> Self) -> Self {
        let Self::Choice { choice, options, .. } = self else { unreachable!("it is a choice") };
        Self::Choice { choice: *choice, options: options.iter().map(change).collect(), layout }
    }

    /// The length of an array or a slice, as a `usize`.
    pub(crate) fn len(&self, builder: &mut Builder) -> Operand {
        match self {
            Self::Value(Parts::Many(elements)) => usize_constant(elements.len()),
            Self::Variables(variables) => usize_constant(variables.count()),
            Self::Memory(Memory { record: Record::Array(len, _), .. }) => usize_constant(*len),
            Self::Slice { len, .. } => *len,
            Self::Choice { choice, options, .. } => {
                (1..options.len()).fold(options[0].len(builder), |other, n| {
                    let (is_own, own) = (
                        builder.compare_with(CompareOp::Eq, *choice, n as i128),
                        options[n].len(builder),
                    );
                    if own == other { own } else { builder.select(is_own, own, other) }
                })
            }
            _ => unreachable!("rustc has checked that this is an array"),
        }
    }

    /// An array of `element`s, in a place that an index can reach at run time.
    pub(crate) fn indexable(&self, builder: &mut Builder, element: &Layout) -> Self {
        match self {
            Self::Value(array @ Parts::Many(elements)) => {
                let layout = Layout::Array(elements.len(), element.clone().into());
                Self::Variables(Variables::holding(builder, &layout, array))
            }
            _ => self.clone(),
        }
    }

    /// An element of an array or a slice. `position` is a `usize` that has been checked.
    pub(crate) fn element(
        &self,
        builder: &mut Builder,
        element: &Layout,
        position: Operand,
    ) -> Self {
        let known = position.constant().map(|known| known.bits() as usize);
        match self {
            Self::Value(Parts::Many(elements)) => match known.and_then(|n| elements.get(n)) {
                Some(value) => Self::Value(value.clone()),
                None => self.indexable(builder, element).element(builder, element, position),
            },
            Self::Variables(variables) => Self::Variables(variables.element(builder, position)),
            Self::Memory(memory) => Self::Memory(memory.element(position)),
            Self::Slice { array, start, .. } => {
                let position = builder.binary(BinaryOp::WrappingAdd, *start, position);
                array.element(builder, element, position)
            }
            _ => self.each_option(element.clone(), |it| it.element(builder, element, position)),
        }
    }

    /// `self[index]`, for an array or a slice.
    pub(crate) fn index(&self, builder: &mut Builder, element: &Layout, index: Operand) -> Self {
        let len = self.len(builder);
        let position = builder.checked_index(index, len);
        self.element(builder, element, position)
    }

    /// `buffer[index]`, for a buffer of `record`s.
    pub(crate) fn in_buffer(
        builder: &mut Builder,
        buffer: Operand,
        record: Record,
        index: Operand,
    ) -> Self {
        if let Record::Scalar(_) = record {
            return Self::Element { buffer, index };
        }
        let len = builder.length(buffer, &record);
        Self::Memory(Memory::new(buffer, record, builder.checked_index(index, len)))
    }

    pub(super) fn map_operands(&self, map: &mut dyn FnMut(Operand) -> Operand) -> Self {
        match *self {
            Self::Value(ref parts) => Self::Value(parts.map_operands(map)),
            Self::Variables(ref variables) => Self::Variables(variables.map_operands(map)),
            Self::Element { buffer, index } => {
                Self::Element { buffer: map(buffer), index: map(index) }
            }
            Self::Memory(ref memory) => Self::Memory(memory.map_operands(map)),
            Self::Half { ref pair, scalar, position } => {
                Self::Half { pair: pair.map_operands(map).into(), scalar, position }
            }
            Self::Slice { ref array, start, len } => Self::Slice {
                array: array.map_operands(map).into(),
                start: map(start),
                len: map(len),
            },
            Self::Choice { choice, ref options, ref layout } => Self::Choice {
                choice: map(choice),
                options: options.iter().map(|option| option.map_operands(map)).collect(),
                layout: layout.clone(),
            },
        }
    }
}
