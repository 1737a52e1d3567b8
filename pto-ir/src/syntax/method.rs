//! Method calls.
//!
//! No crate but this one can give `Val<T>` a method, so `x.name(..)` takes two steps. First a witness
//! calls the *selector* `__select_name` on a plain `T`, and so rustc finds the user's method by its own
//! rules. The selector's result says how to take the receiver, and into what type to put it. That type
//! has the method `name`. Where the user has written no such method, a selector of the lowest rank
//! gives `Val<T>`, which has the built-in ones.

use std::marker::PhantomData;

use super::Context;
use super::place::{Place, Pointee, Writable};
use crate::lang::Call;
use crate::lang::iterator::Iterator;
use crate::stage::{Builder, Parts, Span, Storage, Val};

/// A type that holds the receiver of a method.
pub trait Receiver {
    fn new(receiver: Parts) -> Self;
}

impl<T: ?Sized> Receiver for Val<T> {
    fn new(receiver: Parts) -> Self {
        Self::from_parts(receiver)
    }
}

/// How a receiver is taken from a place of type `T`, which has the access `A`.
pub trait Passing<T: ?Sized, A> {
    fn take(builder: &mut Builder, storage: Storage) -> Parts;
}

/// `self`
pub enum ByValue {}
/// `&self`
pub enum Borrowed {}
/// `&mut self`
pub enum BorrowedMutably {}
/// An iterator that the method consumes.
pub enum Consumed {}
/// An iterator that the method leaves in its variable, with the items that remain.
pub enum Advanced {}

impl<T: ?Sized, A> Passing<T, A> for ByValue {
    fn take(builder: &mut Builder, storage: Storage) -> Parts {
        storage.read(builder)
    }
}

impl<T: ?Sized, A> Passing<T, A> for Borrowed {
    fn take(_: &mut Builder, storage: Storage) -> Parts {
        Parts::reference(storage)
    }
}

impl<T: Pointee + ?Sized, A: Writable> Passing<T, A> for BorrowedMutably {
    fn take(builder: &mut Builder, storage: Storage) -> Parts {
        Parts::reference(T::writable(builder, storage))
    }
}

impl<T: Iterator, A> Passing<T, A> for Consumed {
    fn take(builder: &mut Builder, storage: Storage) -> Parts {
        let items = storage.read(builder);
        T::__source(builder, items).into()
    }
}

impl<T: Iterator, A: Writable> Passing<T, A> for Advanced {
    fn take(builder: &mut Builder, storage: Storage) -> Parts {
        let items = storage.read(builder);
        if !matches!(storage, Storage::Value(_)) && !matches!(items, Parts::Opaque(_)) {
            builder.invalid("a range in a variable cannot be advanced; make it an iterator first, with `(a..b).into_iter()`");
        }
        T::__source(builder, items).into()
    }
}

/// A selector's result: the method is on an `R`, which takes its receiver as `P` says.
pub struct Selected<R, P>(PhantomData<fn() -> (R, P)>);

impl<R: Receiver, P> Selected<R, P> {
    #[expect(clippy::new_without_default, reason = "only generated code makes one")]
    pub fn new() -> Self {
        Self(PhantomData)
    }

    pub fn receive<M, C, T: ?Sized, A>(
        self,
        context: &Context<'_, M, C>,
        at: Span,
        receiver: Holder<T, A>,
    ) -> R
    where
        P: Passing<T, A>,
    {
        R::new(P::take(&mut context.builder(at), receiver.storage))
    }
}

/// rustc quotes the signature of `receive` in its errors, where `Place` would only puzzle.
type Holder<T, A> = Place<T, A>;

/// Nothing has this trait. It exists for its error message.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no such method in a kernel",
    label = "method not found",
    note = "a method of your own needs `#[device]` on its `impl`, and its trait in scope",
    note = "the language page of the manual lists the built-in methods"
)]
pub trait HasMethod {}

/// The result of a method that does not exist.
pub type Missing<R> = Call<R>;

/// Adds the mode and the chip of a trait to a call of one of its methods, or takes them away.
pub fn with_requirement<R, M, C, OtherMode, OtherChip>(
    call: Call<R, M, C>,
) -> Call<R, OtherMode, OtherChip> {
    call.requiring()
}

/// Stands for a name that no built-in method has.
pub struct Unclaimed;

#[diagnostic::on_unimplemented(
    message = "this number has a built-in method of the same name",
    label = "a kernel could not tell the two apart",
    note = "give the trait's method another name"
)]
pub trait IsUnclaimed {}

#[diagnostic::do_not_recommend]
impl IsUnclaimed for Unclaimed {}

pub fn require_unclaimed(_: impl IsUnclaimed) {}

/// The selectors of the built-in methods that do not take a plain `self`.
pub(super) mod selectors {
    use super::{Advanced, Borrowed, BorrowedMutably, Consumed, Selected};
    use crate::lang::iterator::{Iter, Iterator};
    use crate::stage::Val;

    macro_rules! selectors {
        ($name:ident<$parameter:ident> for $([$($generics:tt)*] $ty:ty),*; $($passing:ident $receiver:ty: $($method:ident)*;)*) => {
            pastey::paste! {
                pub trait $name<$parameter: 'static> {
                    $($(fn [<__select_ $method>](&self) -> Selected<Val<$receiver>, $passing> {
                        Selected::new()
                    })*)*
                }
            }

            $(impl<$parameter: 'static, $($generics)*> $name<$parameter> for $ty {})*
        };
    }

    selectors! { ArraySelectors<T> for [const N: usize] [T; N], [] [T];
        Borrowed &'static [T]: len is_empty iter chunks contains first last get;
        BorrowedMutably &'static mut [T]: iter_mut swap fill reverse copy_from_slice;
    }

    selectors! { OptionSelectors<T> for [] Option<T>;
        Borrowed &'static Option<T>: as_ref;
        BorrowedMutably &'static mut Option<T>: as_mut take replace;
    }

    selectors! { IteratorSelectors<T> for [I: Iterator<Item = T>] I;
        Consumed Iter<T>: map filter filter_map take_while enumerate zip take skip step_by rev copied cloned
            sum product count fold reduce for_each min max min_by max_by min_by_key max_by_key last collect;
        Advanced Iter<T>: next nth any all find find_map position;
    }
}
