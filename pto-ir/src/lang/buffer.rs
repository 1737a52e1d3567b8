//! Buffers: bounded slices of device memory.

use std::marker::PhantomData;

use super::Call;
use super::scalar::{Element, Integer};
use crate::ir::{Opcode, Space, Type};
use crate::stage::{KernelType, Tree, Val, constant};

/// A [`Buffer`] or a [`Peer`].
#[diagnostic::on_unimplemented(message = "expected a buffer, found `{Self}`")]
pub trait Elements: KernelType {
    /// The type of its elements.
    type Element: Element;
    /// A buffer of `U` in the same memory.
    type Of<U: Element>: Elements<Element = U>;
    #[doc(hidden)]
    const SPACE: Space;
}

/// A buffer on this PE: a [`Gm`], [`Sym`] or [`Ub`].
#[diagnostic::on_unimplemented(message = "expected a buffer on this PE, found `{Self}`")]
pub trait Buffer: Elements {}

impl<T: Element> Buffer for Gm<T> {}
impl<T: Element> Buffer for Sym<T> {}
impl<T: Element> Buffer for Ub<T> {}

/// A buffer that other PEs can reach: a [`Sym`].
#[diagnostic::on_unimplemented(
    message = "the remote side of a transfer must be symmetric, but this is a `{Self}`",
    label = "other PEs cannot reach this buffer",
    note = "declare it as `Sym<T>`, and allocate it with `pe.symmetric`"
)]
pub trait Symmetric: Buffer {}

#[diagnostic::do_not_recommend]
impl<T: Element> Symmetric for Sym<T> {}

macro_rules! buffers {
    ($($(#[$meta:meta])* $name:ident;)*) => {$(
        $(#[$meta])*
        pub struct $name<T>(PhantomData<T>);

        impl<T: Element> KernelType for $name<T> {
            fn layout() -> Tree<Type> {
                Tree::One(Type::Buffer(Space::$name, T::SCALAR))
            }
        }

        impl<T: Element> Elements for $name<T> {
            const SPACE: Space = Space::$name;
            type Element = T;
            type Of<U: Element> = $name<U>;
        }
    )*};
}

buffers! {
    /// A slice of global memory that only this PE can reach.
    Gm;
    /// A slice of global memory that has the same address on every PE.
    Sym;
    /// A slice of the Unified Buffer, shared by the threads of one block.
    Ub;
    /// A slice of a given PE's symmetric memory: `sym.on(pe)`.
    Peer;
}

impl<B: Elements> Val<B> {
    /// The number of elements.
    pub fn len(self) -> Call<usize> {
        Call::operation(Opcode::Len, &[self.operand()])
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> Call<bool> {
        Call::new(move |builder| {
            let len = builder.compute(Opcode::Len, &[self.operand()], crate::ir::Scalar::Usize);
            builder.compare_with(crate::ir::CompareOp::Eq, len, 0)
        })
    }

    /// The elements from `start` on. Faults if `start` is beyond the end.
    pub fn at<I: Integer>(self, start: Val<I>) -> Call<B> {
        Call::operation(Opcode::Slice, &[self.operand(), start.operand()])
    }

    /// `len` elements from `start` on. Faults unless all are in bounds.
    pub fn slice<I: Integer>(self, start: Val<I>, len: Val<usize>) -> Call<B> {
        Call::operation(Opcode::Slice, &[self.operand(), start.operand(), len.operand()])
    }

    /// The same bytes as whole elements of `U`. Faults unless the start is aligned for `U`.
    pub fn cast<U: Element>(self) -> Call<B::Of<U>> {
        Call::operation(Opcode::Reinterpret, &[self.operand()])
    }
}

impl<T: Element> Val<Sym<T>> {
    /// This PE's copy, as a private buffer.
    pub fn local(self) -> Call<Gm<T>> {
        Call::operation(Opcode::Local, &[self.operand()])
    }
}

impl<T, const N: usize> Val<[T; N]> {
    /// The number of elements.
    pub fn len(self) -> Call<usize> {
        Call::new(|_| constant(N).into_parts())
    }
}
