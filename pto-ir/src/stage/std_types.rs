//! The types of Rust itself, and of its library, that kernels can hold.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::num::TryFromIntError;
use std::ops::{Range, RangeFrom, RangeInclusive};
use std::rc::Rc;

use super::{Constructed, KernelType, Layout, Parts, Variant, layout, parts};

/// Calls `$callback` once for each supported tuple, with its `Type index` pairs.
macro_rules! for_each_tuple {
    ($callback:ident) => {
        $crate::stage::for_each_tuple!($callback [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
    };
    ($callback:ident [$($done:tt)*]) => {
        $callback!($($done)*);
    };
    ($callback:ident [$($done:tt)*] $name:ident $index:tt $($rest:tt)*) => {
        $callback!($($done)*);
        $crate::stage::for_each_tuple!($callback [$($done)* $name $index] $($rest)*);
    };
}

pub(crate) use for_each_tuple;

/// Each row is `[generics] type: layout, |value| parts;`.
macro_rules! kernel_types {
    ($([$($generics:tt)*] $ty:ty: $layout:expr, |$value:pat_param| $parts:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> KernelType for $ty {
            fn __layout() -> Layout {
                $layout
            }

            fn __parts(&self) -> Parts {
                let $value = self;
                $parts
            }
        }
    )*};
}

// In a kernel every closure has the type of a function pointer, so that `Fn` bounds mean what they say.
macro_rules! tuples_and_closures {
    ($($name:ident $index:tt)*) => {
        kernel_types! {
            [$($name: KernelType),*] ($($name,)*):
                structure("", &[$((stringify!($index), layout::<$name>())),*]),
                |_tuple| Parts::many([$(parts(&_tuple.$index)),*]);
            [R: 'static, $($name: 'static),*] fn($($name),*) -> R: Layout::Opaque, |_| Parts::Absent;
        }
    };
}

for_each_tuple!(tuples_and_closures);

fn structure(name: &'static str, fields: &[(&'static str, Layout)]) -> Layout {
    Layout::Struct(Variant::new(name, fields))
}

fn bounds<T: KernelType>(name: &'static str) -> Layout {
    structure(name, &[("start", layout::<T>()), ("end", layout::<T>())])
}

fn holding<T: KernelType>(name: &'static str) -> Variant {
    Variant::new(name, &[("0", layout::<T>())])
}

fn slice<T: KernelType>() -> Layout {
    Layout::Slice(layout::<T>().into())
}

fn elements<T: KernelType>(elements: &[T]) -> Parts {
    Parts::many(elements.iter().map(parts))
}

kernel_types! {
    [T: KernelType, const N: usize] [T; N]: Layout::Array(N, layout::<T>().into()), |all| elements(all);
    [T: KernelType] &'static T: Layout::reference(layout::<T>(), false), |it| parts::<T>(it).borrowed();
    [T: KernelType] &'static mut T: Layout::reference(layout::<T>(), true), |it| parts::<T>(it).borrowed();
    [T: KernelType] &'static [T]: Layout::reference(slice::<T>(), false), |all| elements(all).borrowed();
    [T: KernelType] &'static mut [T]: Layout::reference(slice::<T>(), true), |all| elements(all).borrowed();
    [] &'static str: Layout::Opaque, |text| Parts::Opaque(Rc::new(*text));
    [T: ?Sized + 'static] PhantomData<T>: structure("PhantomData", &[]), |_| Parts::unit();
    [] TryFromIntError: Layout::Struct(holding::<()>("TryFromIntError")), |_| Parts::many([Parts::unit()]);
    [T: KernelType] Range<T>: bounds::<T>("Range"), |it| Parts::many([&it.start, &it.end].map(parts));
    [T: KernelType] RangeInclusive<T>: bounds::<T>("RangeInclusive"), |it| Parts::many([it.start(), it.end()].map(parts));
    [T: KernelType] RangeFrom<T>: structure("RangeFrom", &[("start", layout::<T>())]), |it| Parts::many([parts(&it.start)]);
    [] Ordering:
        Layout::of_enum(&["Less", "Equal", "Greater"].map(|name| Variant::new(name, &[]))),
        |order| Parts::variant((*order as isize + 1) as usize, 3, Parts::unit());
    [T: KernelType] Option<T>:
        Layout::of_enum(&[Variant::new("None", &[]), holding::<T>("Some")]),
        |option| Parts::variant(option.is_some().into(), 2, elements(option.as_slice()));
    [T: KernelType, E: KernelType] Result<T, E>:
        Layout::of_enum(&[holding::<T>("Ok"), holding::<E>("Err")]),
        |result| Parts::variant(result.is_err().into(), 2, Parts::many([result.as_ref().map_or_else(parts, parts)]));
}

impl<T: KernelType> Constructed for Option<T> {}
impl<T: KernelType, E: KernelType> Constructed for Result<T, E> {}
