//! Where a staged value lives: in operands, in variables, or in a buffer.

use super::{Builder, Parts, Tree};
use crate::ir::{Access, BinaryOp, Constant, Opcode, Operand, Scalar, Type, Variable};

#[derive(Clone)]
pub enum Storage {
    Value(Parts),
    /// Every scalar of the type has a variable of its own. Under arrays each is an array variable,
    /// and `index` is the row-major position among the arrays entered so far.
    Variables {
        variables: Tree<Variable>,
        index: Option<Operand>,
    },
    Element {
        buffer: Operand,
        index: Operand,
    },
}

impl Storage {
    pub(crate) fn declare(builder: &mut Builder, layout: &Tree<Type>, name: Option<&str>) -> Self {
        fn declare(
            builder: &mut Builder,
            layout: &Tree<Type>,
            len: Option<u32>,
            name: Option<&str>,
        ) -> Tree<Variable> {
            match layout {
                Tree::One(ty) => Tree::One(builder.variable(*ty, len, name)),
                Tree::Fields(fields) => Tree::Fields(
                    fields.iter().map(|field| declare(builder, field, len, name)).collect(),
                ),
                Tree::Array(count, element) => {
                    let len =
                        len.unwrap_or(1).saturating_mul(u32::try_from(*count).unwrap_or(u32::MAX));
                    Tree::Array(*count, Box::new(declare(builder, element, Some(len), name)))
                }
            }
        }
        Self::Variables { variables: declare(builder, layout, None, name), index: None }
    }

    pub(crate) fn read(&self, builder: &mut Builder) -> Parts {
        match *self {
            Self::Value(ref parts) => parts.clone(),
            Self::Variables { variables: Tree::One(variable), index } => {
                builder.get(variable, index).into()
            }
            Self::Variables { .. } => Parts::Many(
                self.children(builder).iter().map(|child| child.read(builder)).collect(),
            ),
            Self::Element { buffer, index } => builder
                .compute(Opcode::Load(Access::Plain), &[buffer, index], builder.scalar_of(buffer))
                .into(),
        }
    }

    pub(crate) fn write(&self, builder: &mut Builder, value: &Parts) {
        match *self {
            Self::Value(_) => unreachable!("values are `Immutable`"),
            Self::Variables { variables: Tree::One(variable), index } => {
                builder.set(variable, index, value.operand());
            }
            Self::Variables { .. } => {
                for (child, part) in self.children(builder).iter().zip(value.children()) {
                    child.write(builder, part);
                }
            }
            Self::Element { buffer, index } => {
                builder.effect(Opcode::Store(Access::Plain), &[buffer, index, value.operand()]);
            }
        }
    }

    /// The fields of a tuple, or the elements of an array.
    pub(crate) fn children(&self, builder: &mut Builder) -> Vec<Self> {
        match self {
            Self::Value(parts) => parts.children().iter().cloned().map(Self::Value).collect(),
            Self::Variables { variables: Tree::Fields(fields), index } => fields
                .iter()
                .map(|field| Self::Variables { variables: field.clone(), index: *index })
                .collect(),
            Self::Variables { variables: Tree::Array(len, _), .. } => {
                (0..*len).map(|position| self.element(builder, usize_constant(position))).collect()
            }
            Self::Variables { variables: Tree::One(_), .. } | Self::Element { .. } => Vec::new(),
        }
    }

    /// An element of array variables. `position` is known to be in bounds.
    fn element(&self, builder: &mut Builder, position: Operand) -> Self {
        let Self::Variables { variables: Tree::Array(len, element), index } = self else {
            unreachable!("only arrays in variables are indexed");
        };
        let index = index.map_or(position, |outer| {
            let row = builder.binary(BinaryOp::WrappingMul, outer, usize_constant(*len));
            builder.binary(BinaryOp::WrappingAdd, row, position)
        });
        Self::Variables { variables: Tree::clone(element), index: Some(index) }
    }

    pub(crate) fn index_array(
        self,
        builder: &mut Builder,
        layout: &Tree<Type>,
        len: usize,
        index: Operand,
    ) -> Self {
        let known = index.constant().and_then(|index| usize::try_from(index.as_integer()).ok());
        let position = match known.filter(|&position| position < len) {
            Some(position) if matches!(self, Self::Value(_)) => {
                return self.children(builder).swap_remove(position);
            }
            Some(position) => usize_constant(position),
            None => {
                builder.compute(Opcode::CheckIndex, &[index, usize_constant(len)], Scalar::Usize)
            }
        };
        let Self::Value(parts) = &self else { return self.element(builder, position) };
        Self::copy_of(builder, layout, parts).element(builder, position)
    }

    /// Puts an array in variables. A table of constants is filled in once, at the function's start.
    fn copy_of(builder: &mut Builder, layout: &Tree<Type>, parts: &Parts) -> Self {
        let leaves = parts.leaves();
        let is_table = leaves.iter().all(|leaf| leaf.constant().is_some());
        if let Some((.., known)) = builder
            .tables
            .iter()
            .find(|table| is_table && (&table.0, &table.1) == (layout, &leaves))
        {
            return known.clone();
        }
        let (copy, start) = (Self::declare(builder, layout, None), builder.function.body.0.len());
        copy.write(builder, parts);
        if is_table {
            builder.prologue.extend(builder.function.body.0.drain(start..));
            builder.tables.push((layout.clone(), leaves, copy.clone()));
        }
        copy
    }
}

fn usize_constant(value: usize) -> Operand {
    Constant::from_bits(Scalar::Usize, value as u64).into()
}
