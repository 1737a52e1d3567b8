//! The functions of Rust's library that kernels can call.
//!
//! The macro knows them by name alone, and a user's helper may have the same name. So it wraps the
//! function in the type of that name, and calls `resolve`. The inherent one fits the library's
//! signature. For any other function rustc takes the trait's, which gives that function back.

use std::any::{Any, TypeId};
use std::marker::PhantomData;

use crate::lang::Call;
use crate::stage::{Arg, Closure, KernelType, Parts, Val, layout, parts, usize_constant};

pub trait NotFromLibrary<F> {
    fn resolve(self) -> F;
}

/// Each row is `name[generics](parameters) -> result = the library's, |builder| body`.
macro_rules! library {
    ($($name:ident<$($generic:ident),* $(; $len:ident)?> [$($bounds:tt)*] ($($parameter:ident: $ty:ty),*) -> $result:ty = $real:expr, |$builder:pat_param| $body:block)*) => {$(
        #[expect(non_camel_case_types, reason = "it is named as the function")]
        pub struct $name<F, Signature>(F, PhantomData<Signature>);

        impl<F, Signature> $name<F, Signature> {
            pub fn new(function: F) -> Self {
                Self(function, PhantomData)
            }
        }

        #[allow(clippy::unused_unit, reason = "one row's result is `()`")]
        impl<F: 'static, $($generic: KernelType),* $(, const $len: usize)?> $name<F, fn($($ty),*) -> $result>
        where
            F: Fn($($ty),*) -> $result,
            $($bounds)*
        {
            pub fn resolve(self) -> fn($(Val<$ty>),*) -> Call<$result> {
                |$($parameter),*| Call::new(move |builder| {
                    if TypeId::of::<F>() != $real.type_id() {
                        builder.invalid(concat!("this `", stringify!($name), "` is an ordinary function; mark it `#[device]`"));
                    }
                    let $builder = builder;
                    $body
                })
            }
        }

        impl<F> NotFromLibrary<F> for $name<F, ()> {
            fn resolve(self) -> F {
                self.0
            }
        }
    )*};
}

library! {
    swap<T> [] (x: &'static mut T, y: &'static mut T) -> () = std::mem::swap::<T>, |builder| {
        x.parts.target().swap(builder, &y.parts.target())
    }
    replace<T> [] (place: &'static mut T, new: T) -> T = std::mem::replace::<T>, |builder| {
        place.parts.target().replace(builder, &new.parts)
    }
    take<T> [T: Default] (place: &'static mut T) -> T = std::mem::take::<T>, |builder| {
        place.parts.target().replace(builder, &parts(&T::default()))
    }
    from_fn<T; N> [] (element: fn(usize) -> T) -> [T; N] = std::array::from_fn::<T, N, fn(usize) -> T>, |builder| {
        let element = Closure::of(builder, element.parts, layout::<T>());
        Parts::many((0..N).map(|position| element.call(builder, [usize_constant(position).into()])))
    }
}

/// Nothing has this trait. It exists for its error message.
#[diagnostic::on_unimplemented(
    message = "a kernel has no heap, so it cannot make a `{Self}`",
    note = "use an array, or a buffer that the host allocates"
)]
pub trait WithoutHeap {}

pub trait HeapOfNothing: Sized {
    fn __device_new() -> Call<Self>
    where
        Self: WithoutHeap,
    {
        super::unreached()
    }

    fn __device_with_capacity(_: Arg<usize>) -> Call<Self>
    where
        Self: WithoutHeap,
    {
        super::unreached()
    }
}

impl<T> HeapOfNothing for Vec<T> {}
impl<T> HeapOfNothing for std::collections::VecDeque<T> {}
impl<K, V> HeapOfNothing for std::collections::HashMap<K, V> {}
impl HeapOfNothing for String {}

pub trait HeapOfOne<T>: Sized {
    fn __device_new(_: Arg<T>) -> Call<Self>
    where
        Self: WithoutHeap,
    {
        super::unreached()
    }
}

impl<T> HeapOfOne<T> for Box<T> {}
impl<T> HeapOfOne<T> for std::rc::Rc<T> {}
impl<T> HeapOfOne<T> for std::sync::Arc<T> {}
