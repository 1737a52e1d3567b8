//! `x[i]` and `x[a..b]`.

use super::Context;
use super::place::{Mutable, Place, Temporary};
use crate::ir::{BinaryOp, CompareOp, Operand, Scalar};
use crate::lang::scalar::Integer;
use crate::lang::{Call, Memory, Storable};
use crate::stage::{Builder, KernelType, Span, Storage, Val, layout, usize_constant};

#[diagnostic::on_unimplemented(
    message = "cannot index into a value of type `{Self}`",
    note = "the elements of a tile in UB are those of `tile.buffer()`, row after row; a view is read with `tload`"
)]
pub trait Indexable {
    type Element;
    type ElementAccess<A>;
    /// The type of `self[a..b]`.
    type Part: ?Sized;
    type PartAccess<A>;
    fn element(builder: &mut Builder, base: &Storage, index: Operand) -> Storage;
    /// The bounds are `usize`s.
    fn part(builder: &mut Builder, base: &Storage, start: Operand, end: Option<Operand>)
    -> Storage;
}

const REVERSED: &str = "a range of elements cannot end before it starts";

macro_rules! arrays {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: KernelType, $($generics)*> Indexable for $ty {
            type Element = T;
            type ElementAccess<A> = A;
            type Part = [T];
            type PartAccess<A> = A;

            fn element(builder: &mut Builder, base: &Storage, index: Operand) -> Storage {
                base.index(builder, &layout::<T>(), index)
            }

            fn part(builder: &mut Builder, base: &Storage, start: Operand, end: Option<Operand>) -> Storage {
                let whole = base.len(builder);
                let end = end.unwrap_or(whole);
                let is_too_long = builder.compare(CompareOp::Gt, end, whole);
                builder.only_if(is_too_long, |builder| {
                    let last = builder.binary_with(BinaryOp::WrappingSub, end, 1);
                    builder.checked_index(last, whole);
                });
                Storage::Slice { len: length(builder, start, end), array: base.clone().into(), start }
            }
        }
    )*};
}

arrays!([const N: usize] [T; N], [] [T]);

fn length(builder: &mut Builder, start: Operand, end: Operand) -> Operand {
    let is_reversed = builder.compare(CompareOp::Gt, start, end);
    builder.panic_if(is_reversed, REVERSED);
    builder.binary(BinaryOp::WrappingSub, end, start)
}

#[diagnostic::do_not_recommend]
impl<B: Memory> Indexable for B {
    type Element = B::Stored;
    type ElementAccess<A> = Mutable;
    type Part = B;
    type PartAccess<A> = Temporary;

    fn element(builder: &mut Builder, base: &Storage, index: Operand) -> Storage {
        let buffer = base.read(builder).operand();
        Storage::in_buffer(builder, buffer, B::Stored::__record(), index)
    }

    fn part(
        builder: &mut Builder,
        base: &Storage,
        start: Operand,
        end: Option<Operand>,
    ) -> Storage {
        let (buffer, first) =
            (Val::<B>::from_parts(base.read(builder)), Val::<usize>::from_parts(start.into()));
        let part: Call<B> = match end {
            Some(end) => buffer.slice(first, Val::from_parts(length(builder, start, end).into())),
            None => buffer.at(first),
        };
        Storage::Value(part.emit(builder))
    }
}

/// An index that is known to be an integer.
pub struct Position(Operand);

impl<M, C> Context<'_, M, C> {
    pub fn position<I>(&self, index: Index<I>) -> Position
    where
        I: Integer,
    {
        Position(index.operand())
    }

    /// `base[index]`
    pub fn index<T, A>(&self, at: Span, base: Base<T, A>, index: Position) -> Element<T, A>
    where
        T: Indexable + ?Sized,
    {
        T::element(&mut self.builder(at), &base.storage, index.0).into()
    }

    /// `base[start..end]`, or `base[start..=end]`
    pub fn subrange<T, A>(
        &self,
        at: Span,
        base: Base<T, A>,
        [start, end]: [Option<Position>; 2],
        is_inclusive: bool,
    ) -> Part<T, A>
    where
        T: Indexable + ?Sized,
    {
        let builder = &mut self.builder(at);
        let [start, end] =
            [start, end].map(|bound| bound.map(|it| builder.cast(it.0, Scalar::Usize)));
        let end = end.map(|end| {
            if is_inclusive { builder.binary_with(BinaryOp::SaturatingAdd, end, 1) } else { end }
        });
        T::part(builder, &base.storage, start.unwrap_or(usize_constant(0)), end).into()
    }
}

// rustc quotes these signatures in its errors, where `Val` and `Place` would only puzzle.
type Index<I> = Val<I>;
type Base<T, A> = Place<T, A>;
type Element<T, A> = Place<<T as Indexable>::Element, <T as Indexable>::ElementAccess<A>>;
type Part<T, A> = Place<<T as Indexable>::Part, <T as Indexable>::PartAccess<A>>;
