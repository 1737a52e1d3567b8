//! Typed handles to what a kernel computes.

use std::any::Any;
use std::marker::PhantomData;
use std::rc::Rc;

use super::layout::tag_type;
use super::{Builder, KernelType, Storage};
use crate::ir::{Constant, Operand};

/// The operands of a value.
#[derive(Clone)]
pub enum Parts {
    One(Operand),
    /// One for each child of the value's layout.
    Many(Rc<[Parts]>),
    /// The payload of a variant that an enum does not hold.
    Absent,
    Reference(Rc<Storage>),
    Opaque(Rc<dyn Opaque>),
    /// A buffer, inside an argument from the host.
    Handle(BufferHandle),
}

/// A value that exists only while staging. It may have a state, which changes as it is used.
pub trait Opaque: Any {
    /// The form to keep in a variable, whose state lasts from one use to the next.
    fn stored(self: Rc<Self>, builder: &mut Builder) -> Rc<dyn Opaque>;

    /// The form that reading that variable gives.
    fn loaded(self: Rc<Self>, builder: &mut Builder) -> Rc<dyn Opaque>;
}

impl Opaque for &'static str {
    fn stored(self: Rc<Self>, _: &mut Builder) -> Rc<dyn Opaque> {
        self
    }

    fn loaded(self: Rc<Self>, _: &mut Builder) -> Rc<dyn Opaque> {
        self
    }
}

/// Names some bytes of an allocation. The runtime checks it at each launch.
#[derive(Clone, Copy)]
pub struct BufferHandle {
    /// A number that no other allocation of the process has.
    pub allocation: u64,
    pub pe: u32,
    pub offset: usize,
    pub bytes: usize,
}

impl Parts {
    pub(crate) fn unit() -> Self {
        Self::many([])
    }

    pub fn many(children: impl IntoIterator<Item = Self>) -> Self {
        Self::Many(children.into_iter().collect())
    }

    /// The variant at `position` of an enum that has `count`.
    pub fn variant(position: usize, count: usize, payload: Self) -> Self {
        let payloads =
            (0..count).map(|n| if n == position { payload.clone() } else { Self::Absent });
        Self::many(
            [Constant::from_bits(tag_type(count), position as u64).into()]
                .into_iter()
                .chain(payloads),
        )
    }

    pub(crate) fn reference(target: Storage) -> Self {
        Self::Reference(target.into())
    }

    /// A reference to a value that is in no variable.
    pub(crate) fn borrowed(self) -> Self {
        Self::reference(Storage::Value(self))
    }

    /// The operands in order.
    pub fn leaves(&self) -> Vec<Operand> {
        match self {
            Self::One(operand) => vec![*operand],
            Self::Many(parts) => parts.iter().flat_map(Self::leaves).collect(),
            _ => Vec::new(),
        }
    }

    pub fn child(&self, position: usize) -> Self {
        match self {
            Self::Many(parts) => parts[position].clone(),
            _ => Self::Absent,
        }
    }

    pub(crate) fn operand(&self) -> Operand {
        match self {
            Self::One(operand) => *operand,
            _ => unreachable!("only scalars and buffers reach operations"),
        }
    }

    /// What a reference refers to.
    pub(crate) fn target(&self) -> Storage {
        match self {
            Self::Reference(target) => Storage::clone(target),
            _ => unreachable!("rustc has checked that this is a reference"),
        }
    }

    /// `None` if the value has gone missing, which has then been reported.
    pub(crate) fn opaque<T: Opaque>(&self) -> Option<Rc<T>> {
        match self {
            Self::Opaque(opaque) => Rc::<dyn Any>::downcast(opaque.clone()).ok(),
            _ => None,
        }
    }

    pub(super) fn map_operands(&self, map: &mut dyn FnMut(Operand) -> Operand) -> Self {
        match self {
            Self::One(operand) => map(*operand).into(),
            Self::Many(parts) => Self::many(parts.iter().map(|part| part.map_operands(map))),
            Self::Reference(target) => Self::reference(target.map_operands(map)),
            Self::Absent | Self::Opaque(_) | Self::Handle(_) => self.clone(),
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

/// A value of type `T` inside a kernel.
///
/// Kernel code never names this type: it writes `T`. The methods listed here are the ones that
/// kernels may call on a `T`.
pub struct Val<T: ?Sized> {
    pub(crate) parts: Parts,
    ty: PhantomData<fn(&T)>,
}

/// A parameter of a function that kernels call. rustc quotes such a signature when one of its bounds
/// fails, and `Val` would only puzzle there. rustdoc shows `Val`.
pub(crate) type Arg<T> = Val<T>;

impl<T: ?Sized> Val<T> {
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

    /// Stands for the value in code that rustc checks but that never runs.
    #[doc(hidden)]
    pub fn __sample(&self) -> T
    where
        T: Sized,
    {
        unreachable!("the macro puts samples under `if false`")
    }
}

/// The constants that stand for a value from the host.
pub fn parts<T: KernelType>(value: &T) -> Parts {
    value.__parts()
}

/// A host value as a kernel value.
pub fn constant<T: KernelType>(value: T) -> Val<T> {
    Val::from_parts(value.__parts())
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

macro_rules! staged_tuples {
    ($($name:ident $index:tt)*) => {
        impl<$($name),*> Tuple for ($(Val<$name>,)*) {
            type Type = ($($name,)*);

            fn into_parts(self) -> Parts {
                Parts::many([$(self.$index.parts),*])
            }
        }
    };
}

super::for_each_tuple!(staged_tuples);
