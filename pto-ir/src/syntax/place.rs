//! Places: what `x`, `x.field`, `x[i]` and `*x` denote before they are read, assigned or borrowed.

use std::marker::PhantomData;

use super::{Argument, Context};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Operand, Record, Type};
use crate::stage::{Builder, KernelType, Layout, Parts, Span, Storage, Val, layout};

/// A place that was declared with `mut`, an element of a buffer, or what a `&mut` refers to.
pub enum Mutable {}
/// A variable that was declared without `mut`, or a constant.
pub enum Immutable {}
/// What a `&` refers to.
pub enum Shared {}
/// The value of an expression.
pub enum Temporary {}

/// What may be done to a place.
pub trait Access {
    /// What may be done through a `&mut` that the place holds.
    type Through: Access;
}

impl Access for Mutable {
    type Through = Mutable;
}

impl Access for Immutable {
    type Through = Mutable;
}

impl Access for Shared {
    type Through = Shared;
}

impl Access for Temporary {
    type Through = Mutable;
}

#[diagnostic::on_unimplemented(
    message = "cannot change this, since it is not mutable",
    label = "it is not mutable",
    note = "declare a variable with `let mut`, a parameter as `mut name`, and a reference as `&mut`"
)]
pub trait Writable {}

#[diagnostic::do_not_recommend]
impl Writable for Mutable {}
#[diagnostic::do_not_recommend]
impl Writable for Temporary {}

/// A place of type `T`, with the access `A`.
pub struct Place<T: ?Sized, A> {
    pub(super) storage: Storage,
    marker: PhantomData<fn(&T) -> A>,
}

impl<T: ?Sized, A> From<Storage> for Place<T, A> {
    fn from(storage: Storage) -> Self {
        Self { storage, marker: PhantomData }
    }
}

/// Stands for any value in a witness.
pub fn unreached<T>() -> T {
    unreachable!("the macro puts witnesses under `if false`")
}

impl<T: ?Sized + 'static, A> Place<T, A> {
    /// The place itself, for a witness.
    pub fn sample(&self) -> &'static mut T {
        unreached()
    }

    /// Its value, for a witness.
    pub fn owned(&self) -> T
    where
        T: Sized,
    {
        unreached()
    }

    /// The place of one of its fields, for a witness.
    pub fn projected<F>(&self, _field: &F) -> Place<F, A> {
        unreached()
    }

    /// What can be assigned to it.
    pub fn expected(&self) -> Argument<Val<T>> {
        Argument::new()
    }
}

/// What a name in a kernel can stand for.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be used in a kernel",
    note = "mark a struct or an enum of your own with `#[device]`"
)]
pub trait Named {
    type Type;
    type Access;
    fn storage(&self) -> Storage;
}

#[diagnostic::do_not_recommend]
impl<T: KernelType> Named for T {
    type Type = T;
    type Access = Immutable;

    fn storage(&self) -> Storage {
        Storage::Value(self.__parts())
    }
}

#[diagnostic::do_not_recommend]
impl<T> Named for Val<T> {
    type Type = T;
    type Access = Immutable;

    fn storage(&self) -> Storage {
        Storage::Value(self.parts.clone())
    }
}

#[diagnostic::do_not_recommend]
impl<T, A> Named for Place<T, A> {
    type Type = T;
    type Access = A;

    fn storage(&self) -> Storage {
        self.storage.clone()
    }
}

/// The place that a name stands for.
pub fn place<N: Named>(name: &N) -> Place<N::Type, N::Access> {
    name.storage().into()
}

/// The place that holds the value of an expression.
pub fn temporary<T>(value: Val<T>) -> Place<T, Temporary> {
    Storage::Value(value.parts).into()
}

#[diagnostic::on_unimplemented(
    message = "type `{Self}` cannot be dereferenced",
    note = "the first element of a buffer is `b[0]`"
)]
pub trait Reference {
    type Target: ?Sized;
    type Access<A: Access>: Access;
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized> Reference for &'static T {
    type Target = T;
    type Access<A: Access> = Shared;
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized> Reference for &'static mut T {
    type Target = T;
    type Access<A: Access> = A::Through;
}

/// The place that a reference of type `R` refers to, if it lives in a place with the access `A`.
type Target<R, A> = Place<<R as Reference>::Target, <R as Reference>::Access<A>>;

// Rust looks through references before it takes a field, calls a method or matches a pattern. An
// inherent method does that here, and rustc takes the trait's where the type is no reference.
impl<R: Reference, A: Access> Place<R, A> {
    pub fn peel<M, C>(self, context: &Context<'_, M, C>, at: Span) -> Target<R, A> {
        context.dereference(at, self)
    }

    /// Also says how the pattern's names bind from here on.
    pub fn peel_for_pattern<M, C, B: Access>(
        self,
        context: &Context<'_, M, C>,
        at: Span,
        _binding: PhantomData<B>,
    ) -> (Target<R, A>, PhantomData<R::Access<B>>) {
        (self.peel(context, at), PhantomData)
    }
}

pub trait NoReference: Sized {
    fn peel<M, C>(self, _: &Context<'_, M, C>, _: Span) -> Self {
        self
    }

    fn peel_for_pattern<M, C, B>(self, _: &Context<'_, M, C>, _: Span, binding: B) -> (Self, B) {
        (self, binding)
    }
}

impl<T: ?Sized, A> NoReference for Place<T, A> {}

/// A type behind a reference: one that kernels hold, or a slice.
pub trait Pointee: 'static {
    /// The place, in a form that can be written.
    fn writable(builder: &mut Builder, storage: Storage) -> Storage;
}

impl<T: KernelType> Pointee for T {
    fn writable(builder: &mut Builder, storage: Storage) -> Storage {
        storage.writable(builder, &layout::<T>())
    }
}

impl<T: KernelType> Pointee for [T] {
    fn writable(_: &mut Builder, storage: Storage) -> Storage {
        storage
    }
}

fn field(builder: &mut Builder, base: &Storage, layout: &Layout, name: &str) -> Option<Storage> {
    match layout {
        Layout::Struct(variant) => Some(base.child(builder, layout, variant.position(name)?)),
        Layout::One(Type::Scalar(pair)) => {
            let position = ["x", "y"].iter().position(|half| *half == name)?;
            Some(Storage::Half { pair: base.clone().into(), scalar: pair.packed_half()?, position })
        }
        _ => None,
    }
}

fn name_values(builder: &mut Builder, values: impl IntoIterator<Item = Operand>, name: &str) {
    for value in values.into_iter().filter_map(Operand::value) {
        builder.function.values[value].name.get_or_insert_with(|| name.into());
    }
}

impl<M, C> Context<'_, M, C> {
    pub fn read<T, A>(&self, at: Span, place: &Place<T, A>) -> Val<T> {
        Val::from_parts(place.storage.read(&mut self.builder(at)))
    }

    /// Fails to build unless the place can be changed.
    pub fn writable<'p, T: ?Sized, A>(&self, place: &'p Holder<T, A>) -> &'p Holder<T, A>
    where
        A: Writable,
    {
        place
    }

    pub fn assign<T: KernelType, A>(&self, at: Span, place: &Place<T, A>, value: Val<T>) {
        let builder = &mut self.builder(at);
        T::writable(builder, place.storage.clone()).write(builder, &value.parts);
    }

    /// An access checks an element's index, but a reference must be in bounds even if it is never used.
    pub fn in_bounds<T: ?Sized, A>(&self, at: Span, place: &Place<T, A>) -> Place<T, A> {
        if let Storage::Element { buffer, index } = place.storage {
            let builder = &mut self.builder(at);
            let record = Record::Scalar(builder.scalar_of(buffer));
            let len = builder.length(buffer, &record);
            builder.checked_index(index, len);
        }
        place.storage.clone().into()
    }

    /// `&place`
    pub fn borrow<T: ?Sized, A>(&self, place: &Place<T, A>) -> Val<&'static T> {
        Val::from_parts(Parts::reference(place.storage.clone()))
    }

    /// `&mut place`
    pub fn borrow_mut<T: Pointee + ?Sized, A>(
        &self,
        at: Span,
        place: &Place<T, A>,
    ) -> Val<&'static mut T> {
        Val::from_parts(Parts::reference(T::writable(&mut self.builder(at), place.storage.clone())))
    }

    /// `*place`
    pub fn dereference<R, A: Access>(&self, at: Span, reference: Holder<R, A>) -> Target<R, A>
    where
        R: Reference,
    {
        reference.storage.target(&mut self.builder(at)).into()
    }

    /// `base.name`. A witness gives its type.
    pub fn field<T: KernelType, A, F: KernelType>(
        &self,
        at: Span,
        base: &Place<T, A>,
        name: &str,
    ) -> Place<F, A> {
        let builder = &mut self.builder(at);
        let missing = |builder: &mut Builder| {
            builder.invalid(format!("a kernel cannot reach the field `{name}` through `Deref`"));
            Storage::declare(builder, &layout::<F>(), None)
        };
        field(builder, &base.storage, &layout::<T>(), name)
            .unwrap_or_else(|| missing(builder))
            .into()
    }

    /// `let name = value`
    pub fn bind<T>(&self, at: Span, name: &str, value: Val<T>) -> Val<T> {
        name_values(&mut self.builder(at), value.parts.leaves(), name);
        value
    }

    /// `let mut name = value`
    pub fn bind_mut<T: KernelType>(
        &self,
        at: Span,
        name: &str,
        value: Val<T>,
    ) -> Place<T, Mutable> {
        // Reports name memory by the parameter or the allocation that it comes from.
        let mut builder = self.builder(at);
        let mut handles = value.parts.leaves();
        handles.retain(|&leaf| matches!(builder.type_of(leaf), Type::Tile(_) | Type::Buffer(..)));
        name_values(&mut builder, handles, name);
        drop(builder);
        let place = self.variable(at, Some(name));
        self.assign(at, &place, value);
        place
    }

    /// Notes `let new = old`, where both names are used later and neither is `mut`.
    pub fn alias<T>(&self, at: Span, [new, old]: [&str; 2], value: &Val<T>) {
        let mut builder = self.builder(at);
        if let Parts::One(tile) = value.parts
            && let Type::Tile(_) = builder.type_of(tile)
        {
            let warning = Diagnostic::new(Code::AliasedTile, format!("`{new}` and `{old}` are one tile"))
                .at(&builder.location, "this copies the handle, and not the elements")
                .help("to keep the old elements, declare another tile and `tmov` them there; otherwise use one name");
            builder.aliases.push((tile, warning));
        }
    }

    /// `let name;`, or a place that carries the value of an `if`, `match` or loop out of its regions.
    pub fn variable<T: KernelType>(&self, at: Span, name: Option<&str>) -> Place<T, Mutable> {
        Storage::declare(&mut self.builder(at), &layout::<T>(), name).into()
    }

    /// The value of an expression that never has one, such as `return`.
    pub fn never<T: KernelType>(&self, at: Span) -> Val<T> {
        Val::from_parts(self.builder(at).unspecified(&layout::<T>()))
    }
}

/// rustc quotes signatures in its errors, where `Place` would only puzzle.
type Holder<R, A> = Place<R, A>;
