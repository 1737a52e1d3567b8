//! `for` over ranges.
//!
//! Every range becomes one loop form with a single exit, whose counter cannot overflow:
//! `if nonempty { i = first; loop { body; if i is at its limit { break }; i += step } }`.

use std::marker::PhantomData;

use super::{Context, Exit};
use crate::ir::{BinaryOp, CompareOp, Constant, Operand, Scalar, StatementKind, Variable};
use crate::lang::scalar::Integer;
use crate::stage::{Builder, Span, Val};

/// A range of `T`, after any `rev` and `step_by`.
pub struct Range<T>(Steps, PhantomData<T>);

#[derive(Clone, Copy)]
struct Steps {
    nonempty: Operand,
    first: Operand,
    /// The inclusive bound. The steps need not land on it.
    bound: Operand,
    /// A `usize`, since it may exceed the counter's type.
    step: Operand,
    descending: bool,
    /// `start..` never ends; its counter wraps, which check mode reports.
    is_open: bool,
}

/// A `for` loop whose body is being built.
pub struct Iteration {
    pub exit: Exit<()>,
    steps: Steps,
    counter: Variable,
    current: Operand,
    limit: Operand,
}

impl Steps {
    /// `from`, moved by the `usize` `distance` in the range's direction or against it.
    fn moved(
        self,
        builder: &mut Builder,
        from: Operand,
        distance: Operand,
        forwards: bool,
    ) -> Operand {
        let distance = builder.cast(distance, builder.scalar_of(from));
        let op =
            if forwards == self.descending { BinaryOp::WrappingSub } else { BinaryOp::WrappingAdd };
        builder.binary(op, from, distance)
    }

    /// How far the bound lies beyond `from`, as a `usize`.
    fn distance_to_bound(self, builder: &mut Builder, from: Operand) -> Operand {
        let (low, high) = if self.descending { (self.bound, from) } else { (from, self.bound) };
        let difference = builder.binary(BinaryOp::WrappingSub, high, low);
        let difference = builder.cast(difference, builder.scalar_of(from).unsigned());
        builder.cast(difference, Scalar::Usize)
    }

    fn has_unit_step(self) -> bool {
        self.step.constant().is_some_and(|step| step.bits() == 1)
    }

    /// Emits an unused addition that overflows if a step from `current` leaves the type.
    fn check_step(self, builder: &mut Builder, current: Operand) {
        let room = self.distance_to_bound(builder, current);
        let is_too_far = builder.compare(CompareOp::Gt, self.step, room);
        let excess = builder.cast(is_too_far, builder.scalar_of(current));
        builder.binary(BinaryOp::Add, self.bound, excess);
    }

    /// The counter takes another step as long as it has not reached this value.
    fn limit(self, builder: &mut Builder) -> Operand {
        if self.has_unit_step() {
            return self.bound;
        }
        let scalar = builder.scalar_of(self.bound);
        let extreme = if self.descending { scalar.max_value() } else { scalar.min_value() };
        let room = self.distance_to_bound(builder, Constant::integer(scalar, extreme).into());
        let slack = builder.binary_with(BinaryOp::WrappingSub, self.step, 1);
        let slack = builder.binary(BinaryOp::Min, slack, room);
        self.moved(builder, self.bound, slack, false)
    }
}

impl<M, C> Context<'_, M, C> {
    /// `start..end`, `start..=end` or `start..`
    pub fn range<T: Integer>(
        &self,
        at: Span,
        start: Val<T>,
        end: Option<Val<T>>,
        inclusive: bool,
    ) -> Range<T> {
        let mut builder = self.builder(at);
        let (first, is_open) = (start.operand(), end.is_none());
        let (nonempty, bound) = match end.map(|end| end.operand()) {
            None => {
                (Constant::boolean(true).into(), builder.number_like(first, T::SCALAR.max_value()))
            }
            Some(end) if inclusive => (builder.compare(CompareOp::Le, first, end), end),
            Some(end) => (
                builder.compare(CompareOp::Lt, first, end),
                builder.binary_with(BinaryOp::WrappingSub, end, 1),
            ),
        };
        let step = Constant::integer(Scalar::Usize, 1).into();
        Range(Steps { nonempty, first, bound, step, descending: false, is_open }, PhantomData)
    }

    pub fn step_by<T>(&self, at: Span, Range(steps, ty): Range<T>, step: Val<usize>) -> Range<T> {
        let mut builder = self.builder(at);
        let mut step = step.operand();
        let is_zero = builder.compare_with(CompareOp::Eq, step, 0);
        builder.panic_if(is_zero, "`step_by` needs a step other than 0");
        if !steps.has_unit_step() {
            step = builder.binary(BinaryOp::SaturatingMul, steps.step, step);
        }
        Range(Steps { step, ..steps }, ty)
    }

    pub fn rev<T>(&self, at: Span, Range(steps, ty): Range<T>) -> Range<T> {
        let mut builder = self.builder(at);
        if steps.is_open {
            builder.push(StatementKind::Invalid {
                reason: "a range with no end cannot be reversed".into(),
            });
        }
        let mut last = steps.bound;
        if !steps.has_unit_step() {
            let distance = steps.distance_to_bound(&mut builder, steps.first);
            let overshoot = builder.binary(BinaryOp::Rem, distance, steps.step);
            last = steps.moved(&mut builder, last, overshoot, false);
        }
        Range(Steps { first: last, bound: steps.first, descending: !steps.descending, ..steps }, ty)
    }

    pub fn begin_for<T: Integer>(
        &self,
        at: Span,
        name: &str,
        Range(steps, _): Range<T>,
    ) -> (Iteration, Val<T>) {
        let mut builder = self.builder(at);
        builder.open_if(steps.nonempty);
        let limit = steps.limit(&mut builder);
        let counter = builder.variable(T::SCALAR.into(), None, Some(name));
        builder.set(counter, None, steps.first);
        drop(builder);
        let exit = self.begin_loop(at);
        let current = self.builder(at).get(counter, None);
        if steps.is_open {
            // Rust computes an item's successor before it yields the item, whatever the step.
            self.builder(at).binary_with(BinaryOp::Add, current, 1);
        }
        (Iteration { exit, steps, counter, current, limit }, Val::from_parts(current.into()))
    }

    pub fn end_for(&self, at: Span, Iteration { exit, steps, counter, current, limit }: Iteration) {
        let mut builder = self.builder(at);
        let at_limit = if steps.descending { CompareOp::Le } else { CompareOp::Ge };
        let is_last = if steps.is_open {
            Constant::boolean(false).into()
        } else {
            builder.compare(at_limit, current, limit)
        };
        builder.open_if(is_last);
        builder.push(StatementKind::Break { label: exit.label });
        builder.close();
        if steps.is_open && !steps.has_unit_step() {
            steps.check_step(&mut builder, current);
        }
        let next = steps.moved(&mut builder, current, steps.step, true);
        builder.set(counter, None, next);
        builder.close();
        builder.close();
    }
}
