//! Buffers: bounded slices of device memory.

use std::fmt::Debug;
use std::marker::PhantomData;

use super::iterator::{IntoIterator, Iter, Source};
use super::scalar::{Element, Integer};
use super::{Call, Storable};
use crate::ir::{CompareOp, Opcode, Operand, Record, Space, Type};
use crate::stage::{
    BufferHandle, Closure, KernelType, Layout, Parts, Storage, Val, layout, usize_constant,
};

/// A [`Gm`], [`Sym`], [`Ub`] or [`Peer`] of anything that buffers can hold.
#[diagnostic::on_unimplemented(message = "expected a buffer, found `{Self}`")]
pub trait Memory: KernelType + Copy + Debug {
    /// The type of its elements.
    type Stored: Storable;
    /// A buffer of `U` in the same memory.
    type Of<U: Storable>: Memory<Stored = U>;
    #[doc(hidden)]
    const SPACE: Space;
}

/// A [`Memory`] on this PE: a [`Gm`], [`Sym`] or [`Ub`].
#[diagnostic::on_unimplemented(message = "expected a buffer on this PE, found `{Self}`")]
pub trait LocalMemory: Memory {}

/// A [`Memory`] that other PEs can reach: a [`Sym`].
#[diagnostic::on_unimplemented(
    message = "the remote side of a transfer must be symmetric, but this is a `{Self}`",
    label = "other PEs cannot reach this buffer",
    note = "declare it as `Sym<T>`, and allocate it with `pe.symmetric`"
)]
pub trait SymmetricMemory: LocalMemory {}

/// A [`Buffer`] or a [`Peer`] of scalars.
#[diagnostic::on_unimplemented(
    message = "expected a buffer of numbers, found `{Self}`",
    note = "`b.field(|element| &element.name)` gives a buffer for one field of a struct"
)]
pub trait Elements: Memory<Stored = <Self as Elements>::Element> {
    /// The type of its elements.
    type Element: Element;
}

#[diagnostic::do_not_recommend]
impl<B: Memory<Stored: Element>> Elements for B {
    type Element = B::Stored;
}

/// A buffer of scalars on this PE: a [`Gm`], [`Sym`] or [`Ub`].
#[diagnostic::on_unimplemented(message = "expected a buffer of numbers on this PE, found `{Self}`")]
pub trait Buffer: Elements + LocalMemory {}

macro_rules! local_buffers {
    ($($name:ident)*) => {$(
        impl<T: Storable> LocalMemory for $name<T> {}
        impl<T: Element> Buffer for $name<T> {}
    )*};
}

local_buffers!(Gm Sym Ub);

/// A buffer of scalars that other PEs can reach: a [`Sym`].
#[diagnostic::on_unimplemented(
    message = "the remote side of a transfer must be symmetric, but this is a `{Self}`",
    label = "other PEs cannot reach this buffer",
    note = "declare it as `Sym<T>`, and allocate it with `pe.symmetric`"
)]
pub trait Symmetric: Buffer + SymmetricMemory {}

#[diagnostic::do_not_recommend]
impl<T: Storable> SymmetricMemory for Sym<T> {}
#[diagnostic::do_not_recommend]
impl<T: Element> Symmetric for Sym<T> {}

macro_rules! buffers {
    ($($(#[$meta:meta])* $name:ident;)*) => {$(
        $(#[$meta])*
        pub struct $name<T>(BufferHandle, PhantomData<T>);

        #[diagnostic::do_not_recommend]
        impl<T: Storable> KernelType for $name<T> {
            fn __layout() -> Layout {
                match T::__record() {
                    Record::Scalar(element) => Layout::One(Type::Buffer(Space::$name, element)),
                    record => Layout::Records(Space::$name, record, layout::<T>().into()),
                }
            }

            fn __parts(&self) -> Parts {
                Parts::Handle(self.0)
            }
        }

        impl<T: Storable> Memory for $name<T> {
            const SPACE: Space = Space::$name;
            type Stored = T;
            type Of<U: Storable> = $name<U>;
        }

        buffers!(@references $name);
        buffers!(@references $name mut);
    )*};
    (@references $name:ident $($mutability:tt)?) => {
        #[diagnostic::do_not_recommend]
        impl<T: Storable> IntoIterator for &'static $($mutability)? $name<T> {
            type Item = &'static $($mutability)? T;

            fn __source(builder: &mut crate::stage::Builder, buffer: Parts) -> Source {
                let buffer = buffer.target().read(builder).operand();
                Source::of_buffer(builder, buffer, T::__record())
            }
        }
    };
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

impl<T> Gm<T> {
    #[doc(hidden)]
    pub fn from_handle(handle: BufferHandle) -> Self {
        Self(handle, PhantomData)
    }
}

impl<T> Sym<T> {
    #[doc(hidden)]
    pub fn from_handle(handle: BufferHandle) -> Self {
        Self(handle, PhantomData)
    }

    /// This PE's copy, as a private buffer. It is the same call on the host and in a kernel.
    pub fn local(self) -> Gm<T> {
        Gm::from_handle(self.0)
    }
}

#[diagnostic::do_not_recommend]
impl<B: Memory> IntoIterator for B {
    type Item = B::Stored;

    fn __source(builder: &mut crate::stage::Builder, buffer: Parts) -> Source {
        Source::of_buffer(builder, buffer.operand(), B::Stored::__record()).copied()
    }
}

/// A field that [`field`](Val::field) makes a buffer of.
#[diagnostic::on_unimplemented(
    message = "expected a number, or an array of what buffers can hold, found `{Self}`"
)]
pub trait Field: Storable {
    /// The type of that buffer's elements.
    type Stored: Storable;
}

#[diagnostic::do_not_recommend]
impl<T: Element> Field for T {
    type Stored = T;
}

#[diagnostic::do_not_recommend]
impl<T: Storable, const N: usize> Field for [T; N] {
    type Stored = T;
}

impl<B: Memory> Val<B> {
    fn part(self, bounds: Vec<Operand>) -> Call<B> {
        Call::new(move |builder| {
            let (buffer, record) = (self.operand(), B::Stored::__record());
            builder.annotate(buffer, &record);
            let mut operands = vec![buffer];
            operands.extend(bounds.into_iter().map(|bound| builder.in_words(bound, &record)));
            builder.compute(Opcode::Slice, &operands, builder.type_of(buffer))
        })
    }

    fn references<R>(self) -> Call<Iter<R>> {
        Call::new(move |builder| Source::of_buffer(builder, self.operand(), B::Stored::__record()))
    }
}

#[pto_macros::paths(MemoryPaths)]
impl<B: Memory> Val<B> {
    /// The number of elements.
    pub fn len(self) -> Call<usize> {
        Call::new(move |builder| builder.length(self.operand(), &B::Stored::__record()))
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> Call<bool> {
        self.len().then(|len| {
            Call::new(move |builder| builder.compare_with(CompareOp::Eq, len.operand(), 0))
        })
    }

    /// The elements from `start` on. Faults if `start` is beyond the end.
    pub fn at<I: Integer>(self, start: Val<I>) -> Call<B> {
        self.part(vec![start.operand()])
    }

    /// `len` elements from `start` on. Faults unless all are in bounds.
    pub fn slice<I: Integer>(self, start: Val<I>, len: Val<usize>) -> Call<B> {
        self.part(vec![start.operand(), len.operand()])
    }

    /// The same bytes as whole elements of `U`. Faults unless the start is aligned for `U`.
    pub fn cast<U: Storable>(self) -> Call<B::Of<U>> {
        Call::operation(Opcode::Reinterpret, &[self.operand()])
    }

    /// One field of the first element, as a buffer for atomics, waits and transfers:
    /// `inbox.at(i).field(|message| &message.payload)`. An array gives a buffer of its elements.
    pub fn field<F: Field>(
        self,
        choose: Val<fn(&'static B::Stored) -> &'static F>,
    ) -> Call<B::Of<F::Stored>> {
        Call::new(move |builder| {
            let (buffer, record) = (self.operand(), B::Stored::__record());
            let first =
                Parts::reference(Storage::in_buffer(builder, buffer, record, usize_constant(0)));
            let chosen = Closure::of(builder, choose.parts, layout::<&F>()).call(builder, [first]);
            let part = match chosen.target() {
                Storage::Memory(memory) => memory.part_of(builder, buffer, &F::Stored::__record()),
                _ => None,
            };
            part.map(Parts::from).unwrap_or_else(|| {
                builder.invalid("the closure of `field` must be a plain path into its argument, such as `|m| &m.scale`");
                builder.unspecified(&layout::<B::Of<F::Stored>>())
            })
        })
    }

    /// A reference to each element in turn.
    pub fn iter(self) -> Call<Iter<&'static B::Stored>> {
        self.references()
    }

    /// A mutable reference to each element in turn.
    pub fn iter_mut(self) -> Call<Iter<&'static mut B::Stored>> {
        self.references()
    }

    /// The element, if there is one at this index.
    pub fn get(self, index: Val<usize>) -> Call<Option<&'static B::Stored>> {
        self.iter().then(|elements| elements.nth(index))
    }

    /// Sets every element.
    pub fn fill(self, value: Val<B::Stored>) -> Call<()> {
        Call::new(move |builder| {
            Source::of_buffer(builder, self.operand(), B::Stored::__record())
                .fill(builder, &value.parts)
        })
    }

    /// Copies each element of a buffer or an array of the same length: `b.copy_from_slice(&other)`.
    pub fn copy_from_slice<S: IntoIterator<Item = &'static B::Stored>>(
        self,
        source: Val<S>,
    ) -> Call<()> {
        Call::new(move |builder| {
            let from = S::__source(builder, source.parts);
            Source::of_buffer(builder, self.operand(), B::Stored::__record())
                .copy_from(builder, from)
        })
    }

    /// Each `size` elements in turn, as a buffer. The last may be shorter.
    pub fn chunks(self, size: Val<usize>) -> Call<Iter<B>> {
        Call::new(move |builder| {
            let (buffer, size) = (self.operand(), size.operand());
            let len = builder.length(buffer, &B::Stored::__record());
            Source::chunks(builder, len, size, move |builder, start, len| {
                Self::from_parts(buffer.into()).part(vec![start, len]).emit(builder)
            })
        })
    }

    /// Exchanges two elements.
    pub fn swap<I: Integer>(self, first: Val<I>, second: Val<I>) -> Call<()> {
        Call::new(move |builder| {
            let [first, second] = [first, second].map(|index| {
                Storage::in_buffer(builder, self.operand(), B::Stored::__record(), index.operand())
            });
            first.swap(builder, &second)
        })
    }
}

#[pto_macros::paths(SymPaths)]
impl<T: Storable> Val<Sym<T>> {
    /// This PE's copy, as a private buffer.
    pub fn local(self) -> Call<Gm<T>> {
        Call::operation(Opcode::Local, &[self.operand()])
    }
}
