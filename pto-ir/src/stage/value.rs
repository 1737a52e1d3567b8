//! Typed handles to what a kernel computes.

use std::marker::PhantomData;
use std::rc::Rc;

use crate::ir::{Constant, Operand, Type};

/// The structure of a type, with an `L` for each scalar or buffer in it. An array has one subtree
/// for all its elements.
#[derive(Clone, PartialEq)]
pub enum Tree<L> {
    One(L),
    Fields(Vec<Tree<L>>),
    Array(usize, Box<Tree<L>>),
}

/// The operands of a value. Tuples and arrays exist only while staging.
#[derive(Clone)]
pub enum Parts {
    One(Operand),
    Many(Rc<[Parts]>),
}

impl Parts {
    pub(crate) fn unit() -> Self {
        Self::Many(Rc::new([]))
    }

    /// The operands in order.
    pub fn leaves(&self) -> Vec<Operand> {
        match self {
            Self::One(operand) => vec![*operand],
            Self::Many(parts) => parts.iter().flat_map(Self::leaves).collect(),
        }
    }

    pub(crate) fn children(&self) -> &[Self] {
        match self {
            Self::One(_) => &[],
            Self::Many(parts) => parts,
        }
    }

    pub(crate) fn operand(&self) -> Operand {
        match self {
            Self::One(operand) => *operand,
            Self::Many(_) => unreachable!("only scalars and buffers reach operations"),
        }
    }
}

impl From<Operand> for Parts {
    fn from(operand: Operand) -> Self {
        Self::One(operand)
    }
}

impl From<Constant> for Parts {
    fn from(constant: Constant) -> Self {
        Self::One(constant.into())
    }
}

/// A type that kernel code can hold.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    note = "kernels hold scalars, buffers, and tuples and arrays of them"
)]
pub trait KernelType: 'static {
    #[doc(hidden)]
    fn layout() -> Tree<Type>;
}

/// A kernel type whose values also exist on the host.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be used in a kernel",
    note = "a constant must be a scalar, or a tuple or array of scalars"
)]
pub trait Literal: KernelType {
    #[doc(hidden)]
    fn parts(&self) -> Parts;
}

/// A value of type `T` inside a kernel.
///
/// Kernel code never names this type: it writes `T`. The methods listed here are the ones that
/// kernels may call on a `T`.
pub struct Val<T> {
    pub(crate) parts: Parts,
    ty: PhantomData<fn() -> T>,
}

impl<T> Val<T> {
    pub(crate) fn from_parts(parts: Parts) -> Self {
        Self { parts, ty: PhantomData }
    }

    pub(crate) fn operand(&self) -> Operand {
        self.parts.operand()
    }

    #[doc(hidden)]
    pub fn into_parts(self) -> Parts {
        self.parts
    }
}

/// A host value as a kernel value.
pub fn constant<T: Literal>(value: T) -> Val<T> {
    Val::from_parts(value.parts())
}

/// Stands for the value in code that rustc checks but that never runs.
pub fn sample<T>(_: &Val<T>) -> T {
    unreachable!("the macro puts samples under `if false`")
}

/// `[a, b, c]`
pub fn array<T, const N: usize>(elements: [Val<T>; N]) -> Val<[T; N]> {
    Val::from_parts(Parts::Many(elements.into_iter().map(Val::into_parts).collect()))
}

/// `[element; N]`
pub fn repeat<T, const N: usize>(element: Val<T>, _len: [(); N]) -> Val<[T; N]> {
    Val::from_parts(Parts::Many(vec![element.parts; N].into()))
}

/// `(a, b, c)`
pub fn tuple<V: Tuple>(fields: V) -> Val<V::Type> {
    Val::from_parts(fields.into_parts())
}

/// A tuple of `Val`s.
#[diagnostic::on_unimplemented(message = "a tuple in a kernel may have at most 12 fields")]
pub trait Tuple {
    type Type;
    fn into_parts(self) -> Parts;
}

impl<T: KernelType, const N: usize> KernelType for [T; N] {
    fn layout() -> Tree<Type> {
        Tree::Array(N, Box::new(T::layout()))
    }
}

impl<T: Literal, const N: usize> Literal for [T; N] {
    fn parts(&self) -> Parts {
        Parts::Many(self.iter().map(T::parts).collect())
    }
}

/// Calls `$callback` once for each supported tuple, with its `Type index` pairs.
macro_rules! for_each_tuple {
    ($callback:ident) => {
        for_each_tuple!($callback [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
    };
    ($callback:ident [$($done:tt)*]) => {
        $callback!($($done)*);
    };
    ($callback:ident [$($done:tt)*] $name:ident $index:tt $($rest:tt)*) => {
        $callback!($($done)*);
        for_each_tuple!($callback [$($done)* $name $index] $($rest)*);
    };
}

pub(crate) use for_each_tuple;

macro_rules! tuple_impls {
    ($($name:ident $index:tt)*) => {
        impl<$($name: KernelType),*> KernelType for ($($name,)*) {
            fn layout() -> Tree<Type> {
                Tree::Fields(vec![$($name::layout()),*])
            }
        }

        impl<$($name: Literal),*> Literal for ($($name,)*) {
            fn parts(&self) -> Parts {
                Parts::Many(Rc::new([$(self.$index.parts()),*]))
            }
        }

        impl<$($name),*> Tuple for ($(Val<$name>,)*) {
            type Type = ($($name,)*);

            fn into_parts(self) -> Parts {
                Parts::Many(Rc::new([$(self.$index.parts),*]))
            }
        }
    };
}

for_each_tuple!(tuple_impls);
