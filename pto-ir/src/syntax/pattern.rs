//! Taking values apart, and comparing them with constants.

use std::marker::PhantomData;

use super::Context;
use super::aggregate::unknown_name;
use super::place::{Mutable, Place, Shared, Temporary};
use crate::ir::{BinaryOp, CompareOp, Constant, Operand};
use crate::stage::{Builder, KernelType, Layout, Parts, Span, Storage, Val, layout};

/// How names bind until a pattern has looked through a reference.
pub const BY_VALUE: PhantomData<Temporary> = PhantomData;

/// How the names of a pattern bind.
pub trait Binding {
    type Bound<T: 'static>;
    const IS_BY_VALUE: bool = false;
}

impl Binding for Temporary {
    type Bound<T: 'static> = T;
    const IS_BY_VALUE: bool = true;
}

impl Binding for Shared {
    type Bound<T: 'static> = &'static T;
}

impl Binding for Mutable {
    type Bound<T: 'static> = &'static mut T;
}

/// A field or an element, as a pattern names it.
#[derive(Clone, Copy)]
pub enum Member {
    Named(&'static str),
    At(usize),
    /// 1 is the last.
    FromEnd(usize),
}

/// A struct, a tuple, an array, or the payload of one variant.
pub struct Destructured {
    storage: Storage,
    layout: Layout,
    /// Whether the value is that variant.
    test: Operand,
}

impl Destructured {
    pub fn test(&self) -> Val<bool> {
        Val::from_parts(self.test.into())
    }

    fn of(builder: &mut Builder, storage: &Storage, layout: Layout, name: &str) -> Self {
        let Layout::Enum(variants) = &layout else {
            return Self { storage: storage.clone(), layout, test: Constant::boolean(true).into() };
        };
        let position =
            variants.iter().position(|variant| variant.name == name).unwrap_or_else(|| {
                builder.invalid(unknown_name(name));
                0
            });
        let tag = storage.child(builder, &layout, 0).read(builder).operand();
        Self {
            test: builder.compare_with(CompareOp::Eq, tag, position as i128),
            storage: storage.child(builder, &layout, 1 + position),
            layout: layout.child(1 + position),
        }
    }

    fn member(&self, builder: &mut Builder, member: Member, own: &Layout) -> Storage {
        let count = self.layout.children().len();
        let position = match (member, &self.layout) {
            (Member::Named(name), Layout::Struct(variant)) => variant.position(name),
            (Member::Named(name), Layout::One(pair)) => {
                let (pair, scalar) = (self.storage.clone().into(), pair.element());
                let scalar = scalar.packed_half().expect("no other scalar has fields");
                return Storage::Half { pair, scalar, position: (name == "y").into() };
            }
            (Member::Named(_), _) => None,
            (Member::At(position), _) => Some(position),
            (Member::FromEnd(distance), _) => count.checked_sub(distance),
        };
        // The member is missing only where the variant's name was unknown, which has been reported.
        match position.filter(|&position| position < count && self.layout.child(position) == *own) {
            Some(position) => self.storage.child(builder, &self.layout, position),
            None => Storage::declare(builder, own, None),
        }
    }
}

fn equals(builder: &mut Builder, storage: &Storage, layout: &Layout, constant: &Parts) -> Operand {
    match (constant, layout) {
        (Parts::One(constant), _) => {
            let value = storage.read(builder).operand();
            builder.compare(CompareOp::Eq, value, *constant)
        }
        (Parts::Many(children), Layout::Array(..) | Layout::Struct(_) | Layout::Enum(_)) => {
            let present =
                children.iter().enumerate().filter(|(_, child)| !matches!(child, Parts::Absent));
            present.fold(Constant::boolean(true).into(), |all, (position, constant)| {
                let child = storage.child(builder, layout, position);
                let own = equals(builder, &child, &layout.child(position), constant);
                builder.both(all, own)
            })
        }
        _ => {
            builder.invalid("a constant in a pattern cannot hold a reference or a function");
            Constant::boolean(false).into()
        }
    }
}

impl<M, C> Context<'_, M, C> {
    /// The place that a pattern looks at. An element of a buffer is read once, as in Rust, except that a
    /// struct is read only as far as the patterns need it.
    pub fn subject<T, A>(&self, at: Span, place: Place<T, A>) -> Place<T, A> {
        match place.storage {
            Storage::Element { .. } => Storage::Value(self.read(at, &place).parts).into(),
            _ => place,
        }
    }

    /// Takes the place for the struct or the variant `name`.
    pub fn destructure<T: KernelType, A>(
        &self,
        at: Span,
        place: &Place<T, A>,
        name: &str,
    ) -> Destructured {
        Destructured::of(&mut self.builder(at), &place.storage, layout::<T>(), name)
    }

    /// A witness gives its type.
    pub fn member<F: KernelType, A>(
        &self,
        at: Span,
        whole: &Destructured,
        member: Member,
    ) -> Place<F, A> {
        whole.member(&mut self.builder(at), member, &layout::<F>()).into()
    }

    pub fn equals<T: KernelType, A>(
        &self,
        at: Span,
        place: &Place<T, A>,
        constant: Val<T>,
    ) -> Val<bool> {
        Val::from_parts(
            equals(&mut self.builder(at), &place.storage, &layout::<T>(), &constant.parts).into(),
        )
    }

    pub fn all(&self, at: Span, tests: &[Val<bool>]) -> Val<bool> {
        let builder = &mut self.builder(at);
        let all = tests
            .iter()
            .fold(Constant::boolean(true).into(), |all, test| builder.both(all, test.operand()));
        Val::from_parts(all.into())
    }

    pub fn either(&self, at: Span, first: &Val<bool>, second: &Val<bool>) -> Val<bool> {
        Val::from_parts(match second.operand().constant() {
            Some(known) if known.bits() == 0 => first.parts.clone(),
            _ => self.builder(at).binary(BinaryOp::Or, first.operand(), second.operand()).into(),
        })
    }

    /// What a name in a pattern stands for.
    pub fn bound<T: 'static, A, B: Binding>(
        &self,
        at: Span,
        place: &Place<T, A>,
        _: PhantomData<B>,
    ) -> Val<B::Bound<T>> {
        let storage = place.storage.clone();
        Val::from_parts(if B::IS_BY_VALUE {
            storage.read(&mut self.builder(at))
        } else {
            Parts::reference(storage)
        })
    }
}
