//! Passing a value where a type is expected: as an argument, a result, or in an assignment.
//!
//! The value is passed untyped, and a witness assigns its sample to [`Argument::expected`]. So Rust's
//! own coercions apply, and a mismatch is reported between plain types.

use std::any::TypeId;
use std::marker::PhantomData;

use super::Context;
use super::place::unreached;
use crate::stage::{Builder, KernelType, Layout, Parts, Span, Val, layout};

/// A place that takes a `P`.
pub struct Argument<P>(PhantomData<fn() -> P>);

impl<P> Clone for Argument<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Argument<P> {}

/// The type of a function's parameter.
pub trait Parameter: Sized {
    type Plain: KernelType;
    fn from_parts(parts: Parts) -> Self;
}

impl<T: KernelType> Parameter for Val<T> {
    type Plain = T;

    fn from_parts(parts: Parts) -> Self {
        Self::from_parts(parts)
    }
}

// This leaves a call of an ordinary function with one error, which says that it is one.
impl<T: KernelType> Parameter for T {
    type Plain = T;

    fn from_parts(_: Parts) -> Self {
        unreached()
    }
}

/// Carries a bound on two types. rustc would put off a bound on a type that it does not know yet.
pub enum Types {}

#[diagnostic::on_unimplemented(
    message = "mismatched types",
    label = "expected `{Expected}`, found `{Found}`",
    note = "convert one number with `as`; a 16-bit float has no literals, so write `0.5 as f16`"
)]
pub trait Same<Expected, Found> {}

#[diagnostic::do_not_recommend]
impl<T> Same<T, T> for Types {}
// With a single candidate rustc would report a plain mismatch, without the advice.
#[diagnostic::do_not_recommend]
impl Same<Types, (Types,)> for Types {}

impl<P> Argument<P> {
    #[expect(clippy::new_without_default, reason = "only generated code makes one")]
    pub fn new() -> Self {
        Self(PhantomData)
    }

    pub fn pass<M, C, T: KernelType>(
        &self,
        context: &Context<'_, M, C>,
        at: Span,
        value: &Val<T>,
    ) -> P
    where
        P: Parameter,
    {
        let parts = value.parts.clone();
        P::from_parts(match TypeId::of::<T>() == TypeId::of::<P::Plain>() {
            true => parts,
            false => coerce(&mut context.builder(at), parts, &layout::<T>(), &layout::<P::Plain>()),
        })
    }

    pub fn expected(&self) -> &'static mut P::Plain
    where
        P: Parameter,
    {
        unreached()
    }
}

impl<M, C> Context<'_, M, C> {
    /// The witness for a literal with a point. Its message knows of 16-bit floats.
    pub fn expect_float<Expected, Found>(&self, _: &mut Expected, _: Found)
    where
        Types: Same<Expected, Found>,
    {
    }
}

/// rustc has accepted the coercion, so it is from one reference to another.
fn coerce(builder: &mut Builder, value: Parts, from: &Layout, to: &Layout) -> Parts {
    let (Layout::Reference { target: found, .. }, Layout::Reference { target: wanted, .. }) =
        (from, to)
    else {
        return value;
    };
    match (&**found, &**wanted) {
        _ if found == wanted => value,
        (Layout::Array(..), Layout::Slice(_)) => value,
        (Layout::Reference { .. }, _) => {
            let inner = value.target().read(builder);
            coerce(builder, inner, found, to)
        }
        _ => {
            builder
                .invalid("a kernel cannot convert a reference through `Deref`; borrow the field");
            builder.unspecified(to)
        }
    }
}
