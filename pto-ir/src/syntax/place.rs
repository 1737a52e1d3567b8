//! Places: what `x`, `x.field` and `x[i]` denote before they are read or assigned.

use std::marker::PhantomData;

use super::Context;
use crate::ir::{Operand, Type};
use crate::lang::scalar::Integer;
use crate::lang::{Dim3, Elements, bf16, bf16x2, f16, half2};
use crate::stage::{Builder, KernelType, Literal, Span, Storage, Tree, Val, for_each_tuple};

/// A place that was declared with `mut`, or an element of a buffer.
pub enum Mutable {}
/// Any other place.
pub enum Immutable {}

#[diagnostic::on_unimplemented(
    message = "cannot assign to this place",
    label = "it is not mutable",
    note = "declare the variable with `let mut`"
)]
pub trait Writable {}

impl Writable for Mutable {}

/// A place of type `T`.
pub struct Place<T, M> {
    storage: Storage,
    marker: PhantomData<fn() -> (T, M)>,
}

impl<T, M> From<Storage> for Place<T, M> {
    fn from(storage: Storage) -> Self {
        Self { storage, marker: PhantomData }
    }
}

/// What a name in a kernel can stand for.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be used in a kernel",
    note = "a constant must be a scalar, or a tuple or array of scalars"
)]
pub trait Named {
    type Type;
    type Mutability;
    fn storage(&self) -> Storage;
}

#[diagnostic::do_not_recommend]
impl<T: Literal> Named for T {
    type Type = T;
    type Mutability = Immutable;

    fn storage(&self) -> Storage {
        Storage::Value(self.parts())
    }
}

#[diagnostic::do_not_recommend]
impl<T> Named for Val<T> {
    type Type = T;
    type Mutability = Immutable;

    fn storage(&self) -> Storage {
        Storage::Value(self.parts.clone())
    }
}

#[diagnostic::do_not_recommend]
impl<T, M> Named for Place<T, M> {
    type Type = T;
    type Mutability = M;

    fn storage(&self) -> Storage {
        self.storage.clone()
    }
}

/// The place that a name stands for.
pub fn place<N: Named>(name: &N) -> Place<N::Type, N::Mutability> {
    name.storage().into()
}

#[diagnostic::on_unimplemented(message = "cannot index into a `{Self}`")]
pub trait Indexable {
    type Element;
    type Mutability<M>;
    fn index(builder: &mut Builder, base: Storage, index: Operand) -> Storage;
}

impl<T: KernelType, const N: usize> Indexable for [T; N] {
    type Element = T;
    type Mutability<M> = M;

    fn index(builder: &mut Builder, base: Storage, index: Operand) -> Storage {
        base.index_array(builder, &Self::layout(), N, index)
    }
}

#[diagnostic::do_not_recommend]
impl<B: Elements> Indexable for B {
    type Element = B::Element;
    type Mutability<M> = Mutable;

    fn index(builder: &mut Builder, base: Storage, index: Operand) -> Storage {
        Storage::Element { buffer: base.read(builder).operand(), index }
    }
}

#[diagnostic::on_unimplemented(message = "a `{Self}` has no fields")]
pub trait Record {
    /// A host value with the same field names, each a [`Place`].
    type Fields<M>;
    fn fields<M>(builder: &mut Builder, base: Storage) -> Self::Fields<M>;
}

macro_rules! tuple_record {
    () => {
        impl Record for () {
            type Fields<M> = ();

            fn fields<M>(_: &mut Builder, _: Storage) {}
        }
    };
    ($($name:ident $index:tt)+) => {
        impl<$($name),+> Record for ($($name,)+) {
            type Fields<M> = ($(Place<$name, M>,)+);

            fn fields<M>(builder: &mut Builder, base: Storage) -> Self::Fields<M> {
                let children = base.children(builder);
                ($(children[$index].clone().into(),)+)
            }
        }
    };
}

for_each_tuple!(tuple_record);

pub struct Dim3Fields<M> {
    pub x: Place<u32, M>,
    pub y: Place<u32, M>,
    pub z: Place<u32, M>,
}

impl Record for Dim3 {
    type Fields<M> = Dim3Fields<M>;

    fn fields<M>(builder: &mut Builder, base: Storage) -> Dim3Fields<M> {
        let (x, y, z) = <(u32, u32, u32)>::fields(builder, base);
        Dim3Fields { x, y, z }
    }
}

pub struct PairFields<T> {
    pub x: Place<T, Immutable>,
    pub y: Place<T, Immutable>,
}

macro_rules! pair_records {
    ($($pair:ident: $half:ident),*) => {$(
        impl Record for $pair {
            type Fields<M> = PairFields<$half>;

            fn fields<M>(builder: &mut Builder, base: Storage) -> PairFields<$half> {
                let pair = base.read(builder).operand();
                let [x, y] = crate::lang::packed::unpack::<$half>(builder, pair);
                PairFields { x: Storage::Value(x.into()).into(), y: Storage::Value(y.into()).into() }
            }
        }
    )*};
}

pair_records!(half2: f16, bf16x2: bf16);

impl<M, C> Context<'_, M, C> {
    pub fn read<T, A>(&self, at: Span, place: &Place<T, A>) -> Val<T> {
        Val::from_parts(place.storage.read(&mut self.builder(at)))
    }

    pub fn assign<T, A: Writable>(&self, at: Span, place: &Place<T, A>, value: Val<T>) {
        place.storage.write(&mut self.builder(at), &value.parts);
    }

    pub fn index<T: Indexable, A, I: Integer>(
        &self,
        at: Span,
        base: Place<T, A>,
        index: Val<I>,
    ) -> Place<T::Element, T::Mutability<A>> {
        T::index(&mut self.builder(at), base.storage, index.operand()).into()
    }

    pub fn fields<T: Record, A>(&self, at: Span, base: Place<T, A>) -> T::Fields<A> {
        T::fields(&mut self.builder(at), base.storage)
    }

    /// `let name = value`
    pub fn bind<T>(&self, at: Span, name: &str, value: Val<T>) -> Val<T> {
        let mut builder = self.builder(at);
        for value in value.parts.leaves().into_iter().filter_map(Operand::value) {
            builder.function.values[value].name.get_or_insert_with(|| name.into());
        }
        value
    }

    /// `let mut name = value`
    pub fn bind_mut<T: KernelType>(
        &self,
        at: Span,
        name: &str,
        value: Val<T>,
    ) -> Place<T, Mutable> {
        // Reports list a tile by the name of its allocation.
        let value = if matches!(T::layout(), Tree::One(Type::Tile(_))) {
            self.bind(at, name, value)
        } else {
            value
        };
        let place = Storage::declare(&mut self.builder(at), &T::layout(), Some(name)).into();
        self.assign(at, &place, value);
        place
    }

    /// Carries the value of an `if`, `match` or loop out of its regions.
    pub fn temporary<T: KernelType>(&self, at: Span) -> Place<T, Mutable> {
        Storage::declare(&mut self.builder(at), &T::layout(), None).into()
    }

    /// The value of an expression that never has one, such as `return`.
    pub fn never<T: KernelType>(&self, at: Span) -> Val<T> {
        self.read(at, &self.temporary(at))
    }
}
