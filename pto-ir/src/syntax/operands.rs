//! Chooses between the built-in operators and those of users' types.
//!
//! `a + b` becomes `operands(a, b).kind().add()`. rustc takes the first `kind` that fits: that for two
//! scalars, then that for references to scalars, and last that for anything else. So both sides of a
//! built-in operator have one type, which lets each side's type be inferred from the other's.

use std::marker::PhantomData;

use super::place::Place;
use super::{Context, Same, Types};
use crate::ir::{BinaryOp, CompareOp, Opcode, Operand, UnaryOp};
use crate::lang::Call;
use crate::lang::operators::{self, Word};
use crate::lang::scalar::{Element, Integer, Number, Scalar};
use crate::location::Location;
use crate::stage::{Builder, KernelType, Parts, Span, Storage, Val};

#[derive(Clone)]
struct Sides {
    left: Storage,
    right: Parts,
    /// Set for an operator that assigns.
    target: Option<Target>,
}

#[derive(Clone)]
struct Target {
    location: Location,
    /// The positions in the open region at which the right side's statements and the left side's begin.
    starts: [usize; 2],
}

/// The two sides of an operator. One with a single operand has it on both.
pub struct Operands<L, R>(Sides, PhantomData<fn() -> (L, R)>);
/// Two scalars, or references to them.
pub struct Scalars<L, R>(Sides, PhantomData<fn() -> (L, R)>);
/// Anything else. A result has a parameter of its own, since with `L::Output` rustc would blame the method
/// and not the missing operator.
pub struct Overloaded<L, R>(Sides, PhantomData<fn() -> (L, R)>);

pub fn operands<L, R>(left: &Val<L>, right: &Val<R>) -> Operands<L, R> {
    let sides = Sides {
        left: Storage::Value(left.parts.clone()),
        right: right.parts.clone(),
        target: None,
    };
    Operands(sides, PhantomData)
}

impl<M, C> Context<'_, M, C> {
    /// Where the next statement will stand in its region.
    pub fn mark(&self, at: Span) -> usize {
        self.builder(at).function.body.0.len()
    }

    /// The sides of `left += right`. Their statements begin at `starts`, and the right side's come first.
    pub fn update<L: KernelType, A, R>(
        &self,
        at: Span,
        starts: [usize; 2],
        left: &Place<L, A>,
        right: Val<R>,
    ) -> Operands<L, R> {
        let left = self.borrow_mut(at, left).parts.target();
        let target = Some(Target { location: self.frame.locate(at), starts });
        Operands(Sides { left, right: right.parts, target }, PhantomData)
    }
}

impl<L: Word, R: Word> Operands<L, R> {
    pub fn kind(self) -> Scalars<L, R> {
        Scalars(self.0, PhantomData)
    }
}

/// A scalar behind as many references as `Depth` has tuples.
pub trait Behind<Depth> {
    type Word;
}

impl<T: Word> Behind<()> for T {
    type Word = T;
}

impl<T: Word> Behind<((),)> for &'static T {
    type Word = T;
}

impl<T: Word> Behind<(((),),)> for &'static &'static T {
    type Word = T;
}

pub trait ReferenceKind<Depths> {
    type Scalars;
    fn kind(self) -> Self::Scalars;
}

impl<L: Behind<A>, R: Behind<B>, A, B> ReferenceKind<(A, B)> for Operands<L, R> {
    type Scalars = Scalars<L::Word, R::Word>;

    fn kind(self) -> Self::Scalars {
        Scalars(self.0, PhantomData)
    }
}

pub trait OverloadedKind<L, R> {
    fn kind(&self) -> Overloaded<L, R>;
}

impl<L, R> OverloadedKind<L, R> for Operands<L, R> {
    fn kind(&self) -> Overloaded<L, R> {
        Overloaded(self.0.clone(), PhantomData)
    }
}

fn scalar(builder: &mut Builder, mut value: Parts) -> Operand {
    while let Parts::Reference(target) = value {
        value = target.read(builder);
    }
    value.operand()
}

impl Sides {
    /// Emits a built-in operator, and assigns the result if it is one that does.
    fn apply(self, builder: &mut Builder, opcode: Opcode) -> Parts {
        let own = builder.location.clone();
        let on_left = self.target.as_ref().map_or(own.clone(), |target| target.location.clone());
        builder.location = on_left.clone();
        let left = self.left.read(builder);
        builder.location = own;
        let left = scalar(builder, left);
        let result = match opcode {
            Opcode::Unary(op) => builder.unary(op, left),
            _ => {
                let right = scalar(builder, self.right);
                let ty = if let Opcode::Compare(_) = opcode {
                    crate::ir::Scalar::Bool
                } else {
                    builder.scalar_of(left)
                };
                builder.compute(opcode, &[left, right], ty)
            }
        };
        if self.target.is_none() {
            return result.into();
        }
        builder.location = on_left;
        self.left.write(builder, &result.into());
        Parts::unit()
    }

    fn built_in<T>(self, opcode: Opcode) -> Call<T> {
        Call::new(move |builder| self.apply(builder, opcode))
    }

    fn left_value<T>(&self) -> Val<T> {
        let Storage::Value(left) = &self.left else { unreachable!("the operator does not assign") };
        Val::from_parts(left.clone())
    }

    fn borrowed<L, R>(self) -> (Val<L>, Val<R>) {
        (Val::from_parts(Parts::reference(self.left)), Val::from_parts(self.right.borrowed()))
    }

    /// Rust computes the right side of `+=` first only if both sides are numbers.
    fn put_left_side_first(&self, builder: &mut Builder) {
        let [right, left] = self.target.as_ref().expect("the operator assigns").starts;
        builder.function.body.0[right..].rotate_left(left - right);
    }
}

macro_rules! binary_operators {
    ($($operator:ident $method:ident, $assigning:ident $assign:ident: $op:ident where [$($bounds:tt)*];)*) => {pastey::paste! {$(
        #[allow(clippy::should_implement_trait, reason = "it stands for that trait inside kernels")]
        impl<L, R> Scalars<L, R> {
            pub fn $method(self) -> Call<L> where $($bounds)* {
                self.0.built_in(Opcode::Binary(BinaryOp::$op))
            }

            pub fn $assign(self) -> Call<()> where $($bounds)* {
                self.0.built_in(Opcode::Binary(BinaryOp::$op))
            }
        }

        #[allow(clippy::should_implement_trait, reason = "it stands for that trait inside kernels")]
        impl<L, R> Overloaded<L, R> {
            pub fn $method<T>(self) -> Call<T> where L: operators::$operator<R, Output = T> {
                L::[<__body_ $method>](self.0.left_value(), Val::from_parts(self.0.right))
            }

            pub fn $assign(self) -> Call<()> where L: operators::$assigning<R> {
                let Sides { left, right, .. } = self.0.clone();
                L::[<__body_ $assign>](Val::from_parts(Parts::reference(left)), Val::from_parts(right))
                    .after(move |builder| self.0.put_left_side_first(builder))
            }
        }
    )*}};
}

binary_operators! {
    Add add, AddAssign add_assign: Add where [Types: Same<L, R>, L: Element];
    Sub sub, SubAssign sub_assign: Sub where [Types: Same<L, R>, L: Element];
    Mul mul, MulAssign mul_assign: Mul where [Types: Same<L, R>, L: Element];
    Div div, DivAssign div_assign: Div where [Types: Same<L, R>, L: Element];
    Rem rem, RemAssign rem_assign: Rem where [Types: Same<L, R>, L: Number];
    BitAnd bitand, BitAndAssign bitand_assign: And where [Types: Same<L, R>, L: operators::BitAnd];
    BitOr bitor, BitOrAssign bitor_assign: Or where [Types: Same<L, R>, L: operators::BitOr];
    BitXor bitxor, BitXorAssign bitxor_assign: Xor where [Types: Same<L, R>, L: operators::BitXor];
    Shl shl, ShlAssign shl_assign: Shl where [L: Integer, R: Integer];
    Shr shr, ShrAssign shr_assign: Shr where [L: Integer, R: Integer];
}

macro_rules! unary_operators {
    ($($operator:ident $method:ident),*) => {pastey::paste! {$(
        #[allow(clippy::should_implement_trait, reason = "it stands for that trait inside kernels")]
        impl<L, R> Scalars<L, R> {
            pub fn $method(self) -> Call<L> where L: Scalar + operators::$operator {
                self.0.built_in(Opcode::Unary(UnaryOp::$operator))
            }
        }

        #[allow(clippy::should_implement_trait, reason = "it stands for that trait inside kernels")]
        impl<L, R> Overloaded<L, R> {
            pub fn $method<T>(self) -> Call<T> where L: operators::$operator<Output = T> {
                L::[<__body_ $method>](self.0.left_value())
            }
        }
    )*}};
}

unary_operators!(Neg neg, Not not);

macro_rules! comparisons {
    ($($operator:ident: $($method:ident $op:ident)*;)*) => {pastey::paste! {$($(
        impl<L, R> Scalars<L, R> {
            pub fn $method(self) -> Call<bool> where Types: Same<L, R>, L: operators::$operator {
                self.0.built_in(Opcode::Compare(CompareOp::$op))
            }
        }

        impl<L: 'static, R: 'static> Overloaded<L, R> {
            pub fn $method(self) -> Call<bool> where L: operators::$operator<R> {
                let (left, right) = self.0.borrowed();
                L::[<__body_ $method>](left, right)
            }
        }
    )*)*}};
}

comparisons! {
    PartialEq: eq Eq ne Ne;
    PartialOrd: lt Lt le Le gt Gt ge Ge;
}
