//! `==` and `<`, for every type that has them.

use std::cmp::Ordering;
use std::ops::{Range, RangeInclusive};

use super::scalar::{Float, Scalar};
use super::{Call, Dim3, Team, TeamRank, bf16, bf16x2, f16, half2};
use crate::ir::{self, BinaryOp, CompareOp, Constant, Operand, UnaryOp};
use crate::stage::{Builder, KernelType, Layout, Parts, Storage, Val, for_each_tuple, layout};

#[diagnostic::on_unimplemented(
    message = "cannot compare `{Self}` with `{Right}`",
    note = "a type of your own needs `#[derive(PartialEq)]` below its `#[device]`, or a `#[device] impl PartialEq`",
    note = "tiles are compared by `tcmp`"
)]
pub trait PartialEq<Right: 'static = Self>: KernelType + Sized {
    fn __body_eq(left: Val<&'static Self>, right: Val<&'static Right>) -> Call<bool>;

    fn __body_ne(left: Val<&'static Self>, right: Val<&'static Right>) -> Call<bool> {
        Self::__body_eq(left, right)
            .then(|it| Call::new(move |builder| builder.unary(UnaryOp::Not, it.operand())))
    }
}

/// The tags of `Ordering`, and one more for two values that have no order.
const LESS: i128 = 0;
const EQUAL: i128 = 1;
const GREATER: i128 = 2;
const UNORDERED: i128 = 3;

macro_rules! orderings {
    ($($method:ident: $test:ident($tag:ident) $(or $also:ident)?;)*) => {$(
        fn $method(left: Val<&'static Self>, right: Val<&'static Right>) -> Call<bool> {
            Self::__body_partial_cmp(left, right).then(|order| Call::new(move |builder| {
                let code = code_of(builder, &order.parts);
                let holds = builder.compare_with(CompareOp::$test, code, $tag);
                $(let also = builder.compare_with(CompareOp::Eq, code, $also);
                let holds = builder.binary(BinaryOp::Or, holds, also);)?
                holds
            }))
        }
    )*};
}

#[diagnostic::on_unimplemented(
    message = "cannot order `{Self}` and `{Right}`",
    note = "a type of your own needs `#[derive(PartialOrd)]` below its `#[device]`, or a `#[device] impl PartialOrd`",
    note = "tiles are compared by `tcmp`"
)]
pub trait PartialOrd<Right: 'static = Self>: PartialEq<Right> {
    fn __body_partial_cmp(
        left: Val<&'static Self>,
        right: Val<&'static Right>,
    ) -> Call<Option<Ordering>>;

    orderings! {
        __body_lt: Eq(LESS);
        __body_le: Le(EQUAL);
        __body_gt: Eq(GREATER);
        __body_ge: Eq(GREATER) or EQUAL;
    }
}

fn code(value: i128) -> Operand {
    Constant::integer(ir::Scalar::U32, value).into()
}

/// An `Option<Ordering>` as one of the four codes.
fn code_of(builder: &mut Builder, order: &Parts) -> Operand {
    let Parts::One(tag) = order.child(2).child(0).child(0) else { return code(UNORDERED) };
    let is_some = builder.is_some(order);
    builder.select(is_some, tag, code(UNORDERED))
}

fn ordering(tag: Operand) -> Parts {
    Parts::many([tag.into(), Parts::unit(), Parts::unit(), Parts::unit()])
}

fn from_code(builder: &mut Builder, code: Operand) -> Parts {
    let is_ordered = builder.compare_with(CompareOp::Ne, code, UNORDERED);
    builder.optional(is_ordered, ordering(code))
}

fn compare_scalars(builder: &mut Builder, left: Operand, right: Operand) -> Operand {
    let tests = [(CompareOp::Gt, GREATER), (CompareOp::Lt, LESS), (CompareOp::Eq, EQUAL)];
    tests.into_iter().fold(code(UNORDERED), |other, (op, own)| {
        let holds = builder.compare(op, left, right);
        builder.select(holds, code(own), other)
    })
}

fn targets(builder: &mut Builder, references: [Parts; 2]) -> [Operand; 2] {
    references.map(|reference| reference.target().read(builder).operand())
}

macro_rules! words {
    ($($ty:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl PartialEq for $ty {
            fn __body_eq(left: Val<&'static Self>, right: Val<&'static Self>) -> Call<bool> {
                equal_words([left.parts, right.parts])
            }
        }
    )*};
}

fn equal_words(references: [Parts; 2]) -> Call<bool> {
    Call::new(move |builder| {
        let [left, right] = targets(builder, references);
        builder.compare(CompareOp::Eq, left, right)
    })
}

words!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64 half2 bf16x2 Team TeamRank);

#[diagnostic::do_not_recommend]
impl<T: Scalar + std::cmp::PartialOrd> PartialOrd for T {
    fn __body_partial_cmp(left: Val<&'static T>, right: Val<&'static T>) -> Call<Option<Ordering>> {
        Call::new(move |builder| {
            let [left, right] = targets(builder, [left.parts, right.parts]);
            let code = compare_scalars(builder, left, right);
            from_code(builder, code)
        })
    }
}

/// Compares the values in two places. It gives a `bool`, or the code of their order.
pub type Comparison = fn(&mut Builder, Storage, Storage) -> Operand;

fn borrowed<T>(storage: Storage) -> Val<T> {
    Val::from_parts(Parts::reference(storage))
}

pub fn eq_of<T: PartialEq>(builder: &mut Builder, left: Storage, right: Storage) -> Operand {
    T::__body_eq(borrowed(left), borrowed(right)).emit(builder).operand()
}

pub fn partial_cmp_of<T: PartialOrd>(
    builder: &mut Builder,
    left: Storage,
    right: Storage,
) -> Operand {
    let order = T::__body_partial_cmp(borrowed(left), borrowed(right)).emit(builder);
    code_of(builder, &order)
}

/// Compares two values child by child, as a `derive` does. The first child whose result is not
/// `tie` decides, and none after it is looked at unless that is harmless.
struct Lexicographic<'a> {
    tie: Operand,
    /// For each variant of an enum, or for the one struct or array: a comparison for each child.
    fields: &'a [Vec<Comparison>],
}

impl Lexicographic<'_> {
    fn apply(&self, builder: &mut Builder, layout: &Layout, sides: &[Storage; 2]) -> Operand {
        let result = Storage::declare(builder, &Layout::One(builder.type_of(self.tie)), None);
        let child = |builder: &mut Builder, n: usize| {
            sides.clone().map(|side| side.child(builder, layout, n))
        };
        let Layout::Enum(variants) = layout else {
            return self.children(builder, layout, sides, &self.fields[0]);
        };
        let [left, right] = child(builder, 0).map(|tag| tag.read(builder).operand());
        let is_same = builder.compare(CompareOp::Eq, left, right);
        let by_tag = if builder.type_of(self.tie) == ir::Scalar::Bool.into() {
            is_same
        } else {
            compare_scalars(builder, left, right)
        };
        result.write(builder, &by_tag.into());
        for n in (0..variants.len()).filter(|&n| !variants[n].fields.is_empty()) {
            let is_own = builder.compare_with(CompareOp::Eq, left, n as i128);
            let both = builder.both(is_same, is_own);
            builder.only_if(both, |builder| {
                let payloads = child(builder, 1 + n);
                let own = self.children(builder, &layout.child(1 + n), &payloads, &self.fields[n]);
                result.write(builder, &own.into());
            });
        }
        result.read(builder).operand()
    }

    fn children(
        &self,
        builder: &mut Builder,
        layout: &Layout,
        sides: &[Storage; 2],
        fields: &[Comparison],
    ) -> Operand {
        let ty = Layout::One(builder.type_of(self.tie));
        fields.iter().enumerate().fold(self.tie, |so_far, (n, compare)| {
            let own = |builder: &mut Builder| {
                let [left, right] = sides.clone().map(|side| side.child(builder, layout, n));
                compare(builder, left, right)
            };
            if n == 0 {
                return own(builder);
            }
            let is_tied = builder.compare(CompareOp::Eq, so_far, self.tie);
            if let Layout::One(_) = layout.child(n) {
                let own = own(builder);
                return builder.select(is_tied, own, so_far);
            }
            builder.either(&ty, is_tied, |builder| own(builder).into(), |_| so_far.into()).operand()
        })
    }
}

/// `#[derive(PartialEq)]`
pub fn derived_eq<T: KernelType>(
    left: Val<&'static T>,
    right: Val<&'static T>,
    fields: Vec<Vec<Comparison>>,
) -> Call<bool> {
    Call::new(move |builder| {
        let rule = Lexicographic { tie: Constant::boolean(true).into(), fields: &fields };
        rule.apply(builder, &layout::<T>(), &[left.parts.target(), right.parts.target()])
    })
}

/// `#[derive(PartialOrd)]`
pub fn derived_partial_cmp<T: KernelType>(
    left: Val<&'static T>,
    right: Val<&'static T>,
    fields: Vec<Vec<Comparison>>,
) -> Call<Option<Ordering>> {
    Call::new(move |builder| {
        let rule = Lexicographic { tie: code(EQUAL), fields: &fields };
        let code =
            rule.apply(builder, &layout::<T>(), &[left.parts.target(), right.parts.target()]);
        from_code(builder, code)
    })
}

/// Each row is `[types] [constants] type: fields`, where `of!(T)` stands for the comparison of a `T`.
macro_rules! derived {
    ($([$($generic:ident)*] [$($constants:tt)*] $ty:ty: |$of:ident| $fields:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generic: PartialEq,)* $($constants)*> PartialEq for $ty {
            fn __body_eq(left: Val<&'static Self>, right: Val<&'static Self>) -> Call<bool> {
                #[allow(unused_imports, reason = "some types have no fields")]
                use eq_of as $of;
                derived_eq(left, right, $fields)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generic: PartialOrd,)* $($constants)*> PartialOrd for $ty {
            fn __body_partial_cmp(left: Val<&'static Self>, right: Val<&'static Self>) -> Call<Option<Ordering>> {
                #[allow(unused_imports, reason = "some types have no fields")]
                use partial_cmp_of as $of;
                derived_partial_cmp(left, right, $fields)
            }
        }
    )*};
}

macro_rules! tuples {
    ($($name:ident $index:tt)*) => {
        derived!([$($name)*] [] ($($name,)*): |of| vec![vec![$(of::<$name>),*]];);
    };
}

for_each_tuple!(tuples);

derived! {
    [T] [const N: usize] [T; N]: |of| vec![vec![of::<T> as Comparison; N]];
    [T] [] Option<T>: |of| vec![vec![], vec![of::<T>]];
    [T E] [] Result<T, E>: |of| vec![vec![of::<T>], vec![of::<E>]];
    [] [] Ordering: |of| vec![];
}

macro_rules! equal_only {
    ($([$($generics:tt)*] $ty:ty: $fields:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> PartialEq for $ty {
            fn __body_eq(left: Val<&'static Self>, right: Val<&'static Self>) -> Call<bool> {
                derived_eq(left, right, vec![$fields])
            }
        }
    )*};
}

equal_only! {
    [] Dim3: vec![eq_of::<u32> as Comparison; 3];
    [T: PartialEq] Range<T>: vec![eq_of::<T> as Comparison; 2];
    [T: 'static] std::marker::PhantomData<T>: vec![];
}

#[diagnostic::do_not_recommend]
impl<T: PartialEq> PartialEq for &'static T {
    fn __body_eq(left: Val<&'static Self>, right: Val<&'static Self>) -> Call<bool> {
        Call::new(move |builder| {
            let [left, right] = [left, right].map(|side| side.parts.target().target(builder));
            eq_of::<T>(builder, left, right)
        })
    }
}

impl<T> Val<T> {
    /// As Rust's `partial_cmp`.
    pub fn partial_cmp(self, other: Val<&'static T>) -> Call<Option<Ordering>>
    where
        T: PartialOrd,
    {
        T::__body_partial_cmp(Val::from_parts(self.parts.borrowed()), other)
    }

    /// As Rust's `cmp`.
    pub fn cmp(self, other: Val<&'static T>) -> Call<Ordering>
    where
        T: PartialOrd + Ord,
    {
        self.partial_cmp(other)
            .then(|order| Call::new(move |builder| ordering(code_of(builder, &order.parts))))
    }
}

impl<T: Float> Val<T> {
    /// As Rust's `total_cmp`.
    pub fn total_cmp(self, other: Val<&'static T>) -> Call<Ordering> {
        Call::new(move |builder| {
            // With the bits of a negative number inverted, and the sign flipped, floats order as integers.
            let [left, right] =
                targets(builder, [self.parts.borrowed(), other.parts]).map(|float| {
                    let (unsigned, top) = (T::SCALAR.unsigned(), i128::from(T::SCALAR.bits()) - 1);
                    let bits = builder.bitcast(float, unsigned);
                    let sign = builder.binary_with(BinaryOp::Shr, bits, top);
                    let all = builder.unary(UnaryOp::WrappingNeg, sign);
                    let flips = builder.binary_with(BinaryOp::Or, all, 1 << top);
                    builder.binary(BinaryOp::Xor, bits, flips)
                });
            ordering(compare_scalars(builder, left, right))
        })
    }
}

macro_rules! ordering_tests {
    ($($name:ident: $op:ident)*) => {$(
        #[doc = concat!("As Rust's `", stringify!($name), "`.")]
        pub fn $name(self) -> Call<bool> {
            Call::new(move |builder| builder.compare_with(CompareOp::$op, self.parts.child(0).operand(), EQUAL))
        }
    )*};
}

impl Val<Ordering> {
    ordering_tests!(is_lt: Lt is_le: Le is_eq: Eq is_ne: Ne is_ge: Ge is_gt: Gt);

    /// As Rust's `reverse`.
    pub fn reverse(self) -> Call<Ordering> {
        Call::new(move |builder| {
            ordering(builder.binary(
                BinaryOp::WrappingSub,
                code(GREATER),
                self.parts.child(0).operand(),
            ))
        })
    }

    /// As Rust's `then`.
    pub fn then(self, other: Val<Ordering>) -> Call<Ordering> {
        Call::new(move |builder| {
            let [own, other] = [self, other].map(|order| order.parts.child(0).operand());
            let is_tied = builder.compare_with(CompareOp::Eq, own, EQUAL);
            ordering(builder.select(is_tied, other, own))
        })
    }
}

/// Whether an `Ordering` is `Greater`.
pub(super) fn is_greater(builder: &mut Builder, order: &Parts) -> Operand {
    builder.compare_with(CompareOp::Eq, order.child(0).operand(), GREATER)
}

macro_rules! ranges {
    ($($range:ident: $upper:ident),*) => {$(
        impl<T: Scalar + std::cmp::PartialOrd> Val<$range<T>> {
            /// As Rust's `contains`.
            pub fn contains(self, item: Val<&'static T>) -> Call<bool> {
                Call::new(move |builder| {
                    let item = item.parts.target().read(builder).operand();
                    let is_above = builder.compare(CompareOp::Ge, item, self.parts.child(0).operand());
                    let is_below = builder.compare(CompareOp::$upper, item, self.parts.child(1).operand());
                    builder.binary(BinaryOp::And, is_above, is_below)
                })
            }
        }
    )*};
}

ranges!(Range: Lt, RangeInclusive: Le);
