//! Methods of arrays and slices. Each means what Rust's does.

use super::Call;
use super::iterator::{IntoIterator, Iter, Source, Steps};
use super::operators::{PartialEq, eq_of};
use super::option_methods::{none, some};
use super::scalar::Integer;
use crate::ir::{BinaryOp, CompareOp, Operand, Scalar};
use crate::stage::{Builder, Closure, KernelType, Parts, Storage, Val, layout, usize_constant};

macro_rules! into_iterators {
    ($([$($generics:tt)*] $ty:ty: $item:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: KernelType, $($generics)*> IntoIterator for $ty {
            type Item = $item;

            fn __source(builder: &mut Builder, array: Parts) -> Source {
                Source::of_array(builder, &array.target(), layout::<T>())
            }
        }
    )*};
}

into_iterators! {
    [const N: usize] &'static [T; N]: &'static T;
    [const N: usize] &'static mut [T; N]: &'static mut T;
    [] &'static [T]: &'static T;
    [] &'static mut [T]: &'static mut T;
}

#[diagnostic::do_not_recommend]
impl<T: KernelType, const N: usize> IntoIterator for [T; N] {
    type Item = T;

    fn __source(builder: &mut Builder, array: Parts) -> Source {
        Source::of_array(builder, &Storage::Value(array), layout::<T>()).copied()
    }
}

impl<T: 'static, const N: usize> Val<[T; N]> {
    /// As Rust's `map`. The closure is inlined once for each element.
    pub fn map<U: KernelType>(self, f: Val<fn(T) -> U>) -> Call<[U; N]> {
        Call::new(move |builder| {
            let f = Closure::of(builder, f.parts, layout::<U>());
            Parts::many((0..N).map(|position| f.call(builder, [self.parts.child(position)])))
        })
    }
}

impl<T: KernelType> Val<&'static [T]> {
    /// As Rust's `len`.
    pub fn len(self) -> Call<usize> {
        Call::new(move |builder| self.parts.target().len(builder))
    }

    /// As Rust's `is_empty`.
    pub fn is_empty(self) -> Call<bool> {
        self.len().then(|len| {
            Call::new(move |builder| builder.compare_with(CompareOp::Eq, len.operand(), 0))
        })
    }

    /// As Rust's `iter`.
    pub fn iter(self) -> Call<Iter<&'static T>> {
        self.into_iter()
    }

    /// As Rust's `chunks`.
    pub fn chunks(self, size: Val<usize>) -> Call<Iter<&'static [T]>> {
        Call::new(move |builder| {
            let array = std::rc::Rc::new(self.parts.target().indexable(builder, &layout::<T>()));
            let len = array.len(builder);
            Source::chunks(builder, len, size.operand(), move |_, start, len| {
                Parts::reference(Storage::Slice { array: array.clone(), start, len })
            })
        })
    }

    /// As Rust's `contains`.
    pub fn contains(self, value: Val<&'static T>) -> Call<bool>
    where
        T: PartialEq,
    {
        Call::new(move |builder| {
            let elements = <&[T]>::__source(builder, self.parts);
            elements.any(builder, |builder, element| {
                eq_of::<T>(builder, element.target(), value.parts.target())
            })
        })
    }

    /// The element at the position that `choose` makes of the length, if there is one.
    fn find(
        self,
        choose: impl FnOnce(&mut Builder, Operand) -> Operand + 'static,
    ) -> Call<Option<&'static T>> {
        Call::new(move |builder| {
            let (array, len) = (self.parts.target(), self.parts.target().len(builder));
            let position = choose(builder, len);
            let exists = builder.compare(CompareOp::Lt, position, len);
            if exists.constant().is_some_and(|known| known.bits() == 0) {
                return none();
            }
            let element = |builder: &mut Builder| {
                some(Parts::reference(array.element(builder, &layout::<T>(), position)))
            };
            builder.either(&layout::<Option<&T>>(), exists, element, |_| none())
        })
    }

    /// As Rust's `get`.
    pub fn get<I: Integer>(self, index: Val<I>) -> Call<Option<&'static T>> {
        self.find(move |builder, _| builder.cast(index.operand(), Scalar::Usize))
    }

    /// As Rust's `first`.
    pub fn first(self) -> Call<Option<&'static T>> {
        self.find(|_, _| usize_constant(0))
    }

    /// As Rust's `last`.
    pub fn last(self) -> Call<Option<&'static T>> {
        self.find(|builder, len| builder.binary_with(BinaryOp::WrappingSub, len, 1))
    }
}

impl<T: KernelType> Val<&'static mut [T]> {
    /// As Rust's `iter_mut`.
    pub fn iter_mut(self) -> Call<Iter<&'static mut T>> {
        self.into_iter()
    }

    /// As Rust's `swap`.
    pub fn swap<I: Integer, J: Integer>(self, first: Val<I>, second: Val<J>) -> Call<()> {
        Call::new(move |builder| {
            let [first, second] = [first.operand(), second.operand()]
                .map(|index| self.parts.target().index(builder, &layout::<T>(), index));
            first.swap(builder, &second)
        })
    }

    /// As Rust's `fill`.
    pub fn fill(self, value: Val<T>) -> Call<()> {
        Call::new(move |builder| <&[T]>::__source(builder, self.parts).fill(builder, &value.parts))
    }

    /// As Rust's `reverse`.
    pub fn reverse(self) -> Call<()> {
        Call::new(move |builder| {
            let (array, len) = (self.parts.target(), self.parts.target().len(builder));
            let (half, last) = (
                builder.binary_with(BinaryOp::Shr, len, 1),
                builder.binary_with(BinaryOp::WrappingSub, len, 1),
            );
            Source::Steps(Steps::below(builder, half)).for_each(builder, |builder, low, _| {
                let high = builder.binary(BinaryOp::WrappingSub, last, low.operand());
                let [low, high] = [low.operand(), high]
                    .map(|position| array.element(builder, &layout::<T>(), position));
                low.swap(builder, &high);
            })
        })
    }

    /// As Rust's `copy_from_slice`.
    pub fn copy_from_slice(self, source: Val<&'static [T]>) -> Call<()> {
        Call::new(move |builder| {
            let [to, from] = [self.parts, source.parts].map(|side| <&[T]>::__source(builder, side));
            to.copy_from(builder, from)
        })
    }
}
