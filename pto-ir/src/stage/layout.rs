//! The structure of the types that kernels hold.

use std::rc::Rc;

use super::Parts;
use crate::ir::{Record, Scalar, Space, Type};

/// The type of an enum's tag, which is the position of its variant. A warp's `bool`s take only one word.
pub(super) const fn tag_type(variants: usize) -> Scalar {
    if variants <= 2 { Scalar::Bool } else { Scalar::U32 }
}

/// A type that kernel code can hold.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    label = "not a type that kernels can hold",
    note = "mark a struct or an enum of your own with `#[device]`",
    note = "a kernel has no heap, and so no `Vec`, `Box` or `String`; use an array or a buffer"
)]
pub trait KernelType: 'static {
    #[doc(hidden)]
    fn __layout() -> Layout
    where
        Self: Sized;

    /// The constants that stand for a value from the host.
    #[doc(hidden)]
    fn __parts(&self) -> Parts {
        unreachable!("the host cannot make a value of this type")
    }
}

/// A type that is made by naming it or one of its variants, as in `Some(1)`.
pub trait Constructed: KernelType {}

/// The structure of `T`.
pub fn layout<T: KernelType>() -> Layout {
    T::__layout()
}

/// The structure of a type.
#[derive(Clone, PartialEq)]
pub enum Layout {
    /// A scalar or a handle.
    One(Type),
    /// A buffer of structs or arrays, and the layout of one.
    Records(Space, Record, Rc<Layout>),
    Array(usize, Rc<Layout>),
    /// A struct, or a tuple, which has no name.
    Struct(Variant),
    /// Its children are the tag, and then each variant as a struct.
    Enum(Rc<[Variant]>),
    /// `&T` or `&mut T`.
    Reference {
        target: Rc<Layout>,
        is_mutable: bool,
    },
    /// `[T]`, behind a reference.
    Slice(Rc<Layout>),
    /// A closure, an iterator or a string.
    Opaque,
}

/// A struct, or a variant of an enum. The fields of a tuple are named by their positions.
#[derive(Clone, PartialEq)]
pub struct Variant {
    pub(crate) name: &'static str,
    pub(crate) fields: Rc<[(&'static str, Layout)]>,
}

impl Variant {
    pub fn new(name: &'static str, fields: &[(&'static str, Layout)]) -> Self {
        Self { name, fields: fields.into() }
    }

    pub(crate) fn position(&self, field: &str) -> Option<usize> {
        self.fields.iter().position(|(name, _)| *name == field)
    }

    pub(crate) fn is_positional(&self) -> bool {
        self.fields.first().is_some_and(|(name, _)| *name == "0")
    }
}

impl Layout {
    pub fn of_enum(variants: &[Variant]) -> Self {
        Self::Enum(variants.into())
    }

    pub(crate) fn reference(target: Self, is_mutable: bool) -> Self {
        Self::Reference { target: target.into(), is_mutable }
    }

    /// Its type in the IR, if one operand holds it.
    pub fn ir_type(&self) -> Option<Type> {
        match self {
            Self::One(ty) => Some(*ty),
            Self::Records(space, record, _) => Some(Type::Buffer(*space, record.word())),
            _ => None,
        }
    }

    /// The fields, the elements, or the tag and the variants.
    pub fn children(&self) -> Vec<Self> {
        let count = match self {
            Self::Array(len, _) => *len,
            Self::Struct(variant) => variant.fields.len(),
            Self::Enum(variants) => 1 + variants.len(),
            _ => 0,
        };
        (0..count).map(|position| self.child(position)).collect()
    }

    pub(crate) fn child(&self, position: usize) -> Self {
        match self {
            Self::Array(_, element) | Self::Slice(element) => Self::clone(element),
            Self::Struct(variant) => variant.fields[position].1.clone(),
            Self::Enum(variants) if position == 0 => Self::One(tag_type(variants.len()).into()),
            Self::Enum(variants) => Self::Struct(variants[position - 1].clone()),
            _ => unreachable!("rustc has checked that the type has parts"),
        }
    }

    /// Whether it, or anything that it holds by value, satisfies `predicate`.
    pub(crate) fn contains(&self, predicate: &impl Fn(&Self) -> bool) -> bool {
        predicate(self)
            || match self {
                Self::Array(_, element) => element.contains(predicate),
                _ => self.children().iter().any(|child| child.contains(predicate)),
            }
    }

    pub(crate) fn has_only_scalars(&self) -> bool {
        !self.contains(&|part| {
            !matches!(
                part,
                Self::One(Type::Scalar(_)) | Self::Array(..) | Self::Struct(_) | Self::Enum(_)
            )
        })
    }

    /// How a `Storable` type lies in memory.
    pub fn record(&self) -> Record {
        match self {
            Self::One(ty) => Record::Scalar(ty.element()),
            Self::Array(len, element) => Record::Array(*len, element.record().into()),
            Self::Struct(Variant { fields, .. }) => Record::Struct(
                fields.iter().map(|(name, field)| (name.to_string(), field.record())).collect(),
            ),
            _ => unreachable!("only scalars, arrays and structs are `Storable`"),
        }
    }
}
