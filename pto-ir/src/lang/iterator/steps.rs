//! Ranges of integers, after any `rev`, `step_by`, `skip` and `take`.
//!
//! Every range becomes one loop form with a single exit, whose counter cannot overflow:
//! `if nonempty { i = first; loop { body; if i is at its limit { break }; i += step } }`.

use crate::ir::{BinaryOp, CompareOp, Constant, Label, Operand, Scalar, Variable};
use crate::stage::{Builder, usize_constant};

#[derive(Clone, Copy)]
pub struct Steps {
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

/// A range whose counter is in a variable.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    steps: Steps,
    variable: Variable,
    limit: Operand,
}

impl Steps {
    /// `first..=last`
    pub(crate) fn closed(builder: &mut Builder, first: Operand, last: Operand) -> Self {
        Self::ascending(builder.compare(CompareOp::Le, first, last), first, last)
    }

    /// `first..end`
    pub(crate) fn half_open(builder: &mut Builder, first: Operand, end: Operand) -> Self {
        let nonempty = builder.compare(CompareOp::Lt, first, end);
        Self::ascending(nonempty, first, builder.binary_with(BinaryOp::WrappingSub, end, 1))
    }

    /// `0..len`
    pub(crate) fn below(builder: &mut Builder, len: Operand) -> Self {
        Self::half_open(builder, usize_constant(0), len)
    }

    /// `first..`
    pub(crate) fn open(builder: &mut Builder, first: Operand) -> Self {
        let bound = builder.number_like(first, builder.scalar_of(first).max_value());
        Self { is_open: true, ..Self::ascending(Constant::boolean(true).into(), first, bound) }
    }

    fn ascending(nonempty: Operand, first: Operand, bound: Operand) -> Self {
        Self { nonempty, first, bound, step: usize_constant(1), descending: false, is_open: false }
    }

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

    /// The position of the last item, unless there is none.
    fn last_position(self, builder: &mut Builder) -> Operand {
        let distance = self.distance_to_bound(builder, self.first);
        if self.has_unit_step() {
            distance
        } else {
            builder.binary(BinaryOp::Div, distance, self.step)
        }
    }

    fn item(self, builder: &mut Builder, position: Operand) -> Operand {
        let distance = if self.has_unit_step() {
            position
        } else {
            builder.binary(BinaryOp::WrappingMul, position, self.step)
        };
        self.moved(builder, self.first, distance, true)
    }

    pub(super) fn len(self, builder: &mut Builder) -> Operand {
        if self.is_open {
            return usize_constant(usize::MAX);
        }
        let last = self.last_position(builder);
        let len = builder.binary_with(BinaryOp::SaturatingAdd, last, 1);
        builder.select(self.nonempty, len, usize_constant(0))
    }

    /// `step` is not 0.
    pub(super) fn step_by(self, builder: &mut Builder, step: Operand) -> Self {
        let step = if self.has_unit_step() {
            step
        } else {
            builder.binary(BinaryOp::SaturatingMul, self.step, step)
        };
        Self { step, ..self }
    }

    pub(super) fn skip(self, builder: &mut Builder, count: Operand) -> Self {
        let first = self.item(builder, count);
        if self.is_open {
            return Self { first, ..self };
        }
        let last = self.last_position(builder);
        let remains = builder.compare(CompareOp::Le, count, last);
        Self { nonempty: builder.both(self.nonempty, remains), first, ..self }
    }

    pub(super) fn take(self, builder: &mut Builder, count: Operand) -> Self {
        let (own, wanted) =
            (self.last_position(builder), builder.binary_with(BinaryOp::WrappingSub, count, 1));
        let (last, takes_any) = (
            builder.binary(BinaryOp::Min, own, wanted),
            builder.compare_with(CompareOp::Ne, count, 0),
        );
        Self {
            nonempty: builder.both(self.nonempty, takes_any),
            bound: self.item(builder, last),
            is_open: false,
            ..self
        }
    }

    pub(super) fn rev(self, builder: &mut Builder) -> Self {
        if self.is_open {
            builder.invalid("a range with no end cannot be reversed");
        }
        let mut last = self.bound;
        if !self.has_unit_step() {
            let distance = self.distance_to_bound(builder, self.first);
            let overshoot = builder.binary(BinaryOp::Rem, distance, self.step);
            last = self.moved(builder, last, overshoot, false);
        }
        Self { first: last, bound: self.first, descending: !self.descending, ..self }
    }

    fn counter(self, builder: &mut Builder, name: Option<&str>) -> Counter {
        let limit = self.limit(builder);
        let variable = builder.variable(builder.type_of(self.first), None, name);
        builder.set(variable, None, self.first);
        Counter { steps: self, variable, limit }
    }

    /// Opens the loop form. It gives the loop's label, and the item.
    pub(super) fn open_loop(self, builder: &mut Builder, name: &str) -> (Counter, Label, Operand) {
        builder.open_if(self.nonempty);
        let counter = self.counter(builder, Some(name));
        let label = builder.open_loop();
        (counter, label, counter.current(builder))
    }

    /// For a range that does not drive its loop: what gives its next item, or else leaves a label.
    pub(super) fn puller(
        self,
        builder: &mut Builder,
    ) -> impl Fn(&mut Builder, Label) -> Operand + use<> {
        let (counter, remains) =
            (self.counter(builder, None), builder.variable(Scalar::Bool.into(), None, None));
        builder.set(remains, None, self.nonempty);
        move |builder, end| {
            if !self.is_open {
                let has_item = builder.get(remains, None);
                builder.leave_unless(has_item, end);
            }
            let current = counter.current(builder);
            let before_limit = if self.descending { CompareOp::Gt } else { CompareOp::Lt };
            let has_more = builder.compare(before_limit, current, counter.limit);
            builder.set(remains, None, has_more);
            counter.advance(builder, current);
            current
        }
    }
}

impl Counter {
    fn current(self, builder: &mut Builder) -> Operand {
        let current = builder.get(self.variable, None);
        if self.steps.is_open {
            // Rust computes an item's successor before it yields the item, whatever the step.
            builder.binary_with(BinaryOp::Add, current, 1);
        }
        current
    }

    fn advance(self, builder: &mut Builder, current: Operand) {
        let next = self.steps.moved(builder, current, self.steps.step, true);
        builder.set(self.variable, None, next);
    }

    /// Closes what [`Steps::open_loop`] has opened.
    pub(super) fn close_loop(self, builder: &mut Builder, label: Label, current: Operand) {
        if !self.steps.is_open {
            let at_limit = if self.steps.descending { CompareOp::Le } else { CompareOp::Ge };
            let is_last = builder.compare(at_limit, current, self.limit);
            builder.leave_if(is_last, label);
        } else if !self.steps.has_unit_step() {
            self.steps.check_step(builder, current);
        }
        self.advance(builder, current);
        builder.close();
        builder.close();
    }
}
