//! Iterators.
//!
//! An iterator is a [`Source`]: a description of its items, which adapters rewrite and wrap. Nothing
//! is emitted for it until a loop consumes it. The range at its root then drives that loop, and each
//! adapter puts its code at the top of the body.

mod cursor;
mod methods;
mod source;
mod steps;

use std::marker::PhantomData;
use std::ops::{Range, RangeFrom, RangeInclusive};

pub use self::cursor::Iteration;
pub use self::source::Source;
pub(crate) use self::steps::Steps;
use super::scalar::Integer;
use crate::stage::{Builder, KernelType, Layout, Parts};

/// The kernels' form of Rust's trait.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot iterate over a `{Self}`",
    note = "it iterates over ranges of integers, arrays, buffers, and the iterators that those give"
)]
pub trait IntoIterator: KernelType + Sized {
    type Item: KernelType;
    fn __source(builder: &mut Builder, value: Parts) -> Source;
}

/// The kernels' form of Rust's trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an iterator in a kernel",
    note = "an array or a buffer gives one with `.iter()`"
)]
pub trait Iterator: IntoIterator {}

/// Any iterator over `T` but a plain range.
pub struct Iter<T>(PhantomData<T>);

impl<T: 'static> KernelType for Iter<T> {
    fn __layout() -> Layout {
        Layout::Opaque
    }
}

impl<T> Clone for Iter<T> {
    fn clone(&self) -> Self {
        Self(PhantomData)
    }
}

#[diagnostic::do_not_recommend]
impl<T: KernelType> Iterator for Iter<T> {}

#[diagnostic::do_not_recommend]
impl<T: KernelType> IntoIterator for Iter<T> {
    type Item = T;

    fn __source(builder: &mut Builder, iterator: Parts) -> Source {
        Source::of::<T>(builder, &iterator)
    }
}

macro_rules! ranges {
    ($($range:ident: |$builder:ident, $bounds:ident| $steps:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Integer> Iterator for $range<T> {}

        #[diagnostic::do_not_recommend]
        impl<T: Integer> IntoIterator for $range<T> {
            type Item = T;

            fn __source($builder: &mut Builder, range: Parts) -> Source {
                let $bounds = range.leaves();
                Source::Steps($steps)
            }
        }
    )*};
}

ranges! {
    Range: |builder, bounds| Steps::half_open(builder, bounds[0], bounds[1]);
    RangeInclusive: |builder, bounds| Steps::closed(builder, bounds[0], bounds[1]);
    RangeFrom: |builder, bounds| Steps::open(builder, bounds[0]);
}
