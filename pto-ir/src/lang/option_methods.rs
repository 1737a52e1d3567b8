//! Methods of `Option` and `Result`. Each means what Rust's does.

use super::Call;
use crate::ir::{CompareOp, Operand, UnaryOp};
use crate::stage::{Builder, Closure, KernelType, Layout, Parts, Storage, Val, layout, parts};

/// The children of an `Option` are its tag, `None` and `Some`.
const SOME: usize = 2;

impl Builder {
    /// `Some(payload)` if `is_some`, or else `None`.
    pub(super) fn optional(&mut self, is_some: Operand, payload: Parts) -> Parts {
        Parts::many([is_some.into(), Parts::unit(), Parts::many([payload])])
    }

    pub(super) fn is_some(&mut self, option: &Parts) -> Operand {
        self.compare_with(CompareOp::Ne, option.child(0).operand(), 0)
    }

    /// What an `Option` holds if it is `Some`.
    pub(super) fn payload(&mut self, option: &Parts, layout: &Layout) -> Parts {
        self.only_field(option.child(SOME), layout)
    }

    fn only_field(&mut self, variant: Parts, layout: &Layout) -> Parts {
        match variant.child(0) {
            Parts::Absent => self.unspecified(layout),
            payload => payload,
        }
    }

    /// `if condition { x } else { y }`, for values that are already computed.
    pub(super) fn choose(
        &mut self,
        layout: &Layout,
        condition: Operand,
        x: Parts,
        y: Parts,
    ) -> Parts {
        match layout {
            Layout::One(crate::ir::Type::Scalar(_)) => {
                self.select(condition, x.operand(), y.operand()).into()
            }
            _ => self.either(layout, condition, |_| x, |_| y),
        }
    }
}

pub(super) fn some(payload: Parts) -> Parts {
    Parts::variant(1, 2, Parts::many([payload]))
}

pub(super) fn none() -> Parts {
    Parts::variant(0, 2, Parts::unit())
}

fn call<R: KernelType>(
    builder: &mut Builder,
    closure: Parts,
    arguments: impl IntoIterator<Item = Parts>,
) -> Parts {
    Closure::of(builder, closure, layout::<R>()).call(builder, arguments)
}

/// The text of `expect`, with its braces doubled.
fn expectation(text: &Val<&'static str>) -> String {
    text.parts
        .opaque::<&'static str>()
        .map_or(String::new(), |text| text.replace('{', "{{").replace('}', "}}"))
}

impl<T: KernelType> Val<Option<T>> {
    /// `match self { Some(payload) => some(payload), None => none() }`
    fn matched<R: KernelType>(
        self,
        some: impl FnOnce(&mut Builder, Parts) -> Parts + 'static,
        none: impl FnOnce(&mut Builder) -> Parts + 'static,
    ) -> Call<R> {
        Call::new(move |builder| {
            let (is_some, payload) =
                (builder.is_some(&self.parts), builder.payload(&self.parts, &layout::<T>()));
            builder.either(&layout::<R>(), is_some, |builder| some(builder, payload), none)
        })
    }

    fn or_fault(self, message: String) -> Call<T> {
        Call::new(move |builder| {
            let is_none = builder.compare_with(CompareOp::Eq, self.parts.child(0).operand(), 0);
            builder.panic_if(is_none, &message);
            builder.payload(&self.parts, &layout::<T>())
        })
    }
}

#[allow(clippy::wrong_self_convention, reason = "the receiver stands for a copy")]
#[pto_macros::paths(OptionPaths)]
impl<T: KernelType> Val<Option<T>> {
    /// As Rust's `is_some`.
    pub fn is_some(self) -> Call<bool> {
        Call::new(move |builder| builder.is_some(&self.parts))
    }

    /// As Rust's `is_none`.
    pub fn is_none(self) -> Call<bool> {
        self.is_some()
            .then(|it| Call::new(move |builder| builder.unary(UnaryOp::Not, it.operand())))
    }

    /// As Rust's `unwrap`.
    pub fn unwrap(self) -> Call<T> {
        self.or_fault("called `Option::unwrap()` on a `None` value".into())
    }

    /// As Rust's `expect`.
    pub fn expect(self, message: Val<&'static str>) -> Call<T> {
        self.or_fault(expectation(&message))
    }

    /// As Rust's `unwrap_or`.
    pub fn unwrap_or(self, default: Val<T>) -> Call<T> {
        Call::new(move |builder| {
            let (is_some, payload) =
                (builder.is_some(&self.parts), builder.payload(&self.parts, &layout::<T>()));
            builder.choose(&layout::<T>(), is_some, payload, default.parts)
        })
    }

    /// As Rust's `unwrap_or_default`.
    pub fn unwrap_or_default(self) -> Call<T>
    where
        T: Default,
    {
        self.unwrap_or(Val::from_parts(parts(&T::default())))
    }

    /// As Rust's `unwrap_or_else`.
    pub fn unwrap_or_else(self, default: Val<fn() -> T>) -> Call<T> {
        self.matched(|_, payload| payload, |builder| call::<T>(builder, default.parts, []))
    }

    /// As Rust's `map`.
    pub fn map<U: KernelType>(self, f: Val<fn(T) -> U>) -> Call<Option<U>> {
        self.matched(|builder, payload| some(call::<U>(builder, f.parts, [payload])), |_| none())
    }

    /// As Rust's `map_or`.
    pub fn map_or<U: KernelType>(self, default: Val<U>, f: Val<fn(T) -> U>) -> Call<U> {
        self.matched(|builder, payload| call::<U>(builder, f.parts, [payload]), |_| default.parts)
    }

    /// As Rust's `map_or_else`.
    pub fn map_or_else<U: KernelType>(
        self,
        default: Val<fn() -> U>,
        f: Val<fn(T) -> U>,
    ) -> Call<U> {
        self.matched(
            |builder, payload| call::<U>(builder, f.parts, [payload]),
            |builder| call::<U>(builder, default.parts, []),
        )
    }

    /// As Rust's `and_then`.
    pub fn and_then<U: KernelType>(self, f: Val<fn(T) -> Option<U>>) -> Call<Option<U>> {
        self.map_or(Val::from_parts(none()), f)
    }

    /// As Rust's `is_some_and`.
    pub fn is_some_and(self, test: Val<fn(T) -> bool>) -> Call<bool> {
        self.map_or(Val::from_parts(parts(&false)), test)
    }

    /// As Rust's `is_none_or`.
    pub fn is_none_or(self, test: Val<fn(T) -> bool>) -> Call<bool> {
        self.map_or(Val::from_parts(parts(&true)), test)
    }

    /// As Rust's `filter`.
    pub fn filter(self, test: Val<fn(&'static T) -> bool>) -> Call<Option<T>> {
        let kept = |builder: &mut Builder, payload: Parts| {
            let passes = call::<bool>(builder, test.parts, [payload.clone().borrowed()]).operand();
            builder.optional(passes, payload)
        };
        self.matched(kept, |_| none())
    }

    /// As Rust's `and`.
    pub fn and<U: KernelType>(self, other: Val<Option<U>>) -> Call<Option<U>> {
        self.matched(|_, _| other.parts, |_| none())
    }

    /// As Rust's `or`.
    pub fn or(self, other: Val<Option<T>>) -> Call<Option<T>> {
        self.matched(|_, payload| some(payload), |_| other.parts)
    }

    /// As Rust's `or_else`.
    pub fn or_else(self, other: Val<fn() -> Option<T>>) -> Call<Option<T>> {
        self.matched(
            |_, payload| some(payload),
            |builder| call::<Option<T>>(builder, other.parts, []),
        )
    }

    /// As Rust's `zip`.
    pub fn zip<U: KernelType>(self, other: Val<Option<U>>) -> Call<Option<(T, U)>> {
        Call::new(move |builder| {
            let [first, second] = [&self.parts, &other.parts].map(|side| builder.is_some(side));
            let both = builder.both(first, second);
            let pair = [
                builder.payload(&self.parts, &layout::<T>()),
                builder.payload(&other.parts, &layout::<U>()),
            ];
            builder.optional(both, Parts::many(pair))
        })
    }
}

impl<T: KernelType> Val<Option<Option<T>>> {
    /// As Rust's `flatten`.
    pub fn flatten(self) -> Call<Option<T>> {
        self.matched(|_, inner| inner, |_| none())
    }
}

impl<T: KernelType> Val<Option<&'static T>> {
    /// As Rust's `copied`.
    pub fn copied(self) -> Call<Option<T>> {
        self.matched(|builder, reference| some(reference.target().read(builder)), |_| none())
    }

    /// As Rust's `cloned`.
    pub fn cloned(self) -> Call<Option<T>>
    where
        T: Copy,
    {
        self.copied()
    }
}

fn borrow_payload<T: KernelType, R>(option: Storage) -> Call<R> {
    Call::new(move |builder| {
        let own = layout::<Option<T>>();
        let tag = option.child(builder, &own, 0).read(builder);
        let payload = option.child(builder, &own, SOME).child(builder, &own.child(SOME), 0);
        Parts::many([tag, Parts::unit(), Parts::many([Parts::reference(payload)])])
    })
}

impl<T: KernelType> Val<&'static Option<T>> {
    /// As Rust's `as_ref`.
    pub fn as_ref(self) -> Call<Option<&'static T>> {
        borrow_payload::<T, _>(self.parts.target())
    }
}

impl<T: KernelType> Val<&'static mut Option<T>> {
    /// As Rust's `as_mut`.
    pub fn as_mut(self) -> Call<Option<&'static mut T>> {
        borrow_payload::<T, _>(self.parts.target())
    }

    /// As Rust's `take`.
    pub fn take(self) -> Call<Option<T>> {
        Call::new(move |builder| self.parts.target().replace(builder, &none()))
    }

    /// As Rust's `replace`.
    pub fn replace(self, value: Val<T>) -> Call<Option<T>> {
        Call::new(move |builder| self.parts.target().replace(builder, &some(value.parts)))
    }
}

impl Val<bool> {
    /// As Rust's `then_some`.
    pub fn then_some<T>(self, value: Val<T>) -> Call<Option<T>> {
        Call::new(move |builder| builder.optional(self.operand(), value.parts))
    }

    /// As Rust's `then`.
    pub fn then<T: KernelType>(self, value: Val<fn() -> T>) -> Call<Option<T>> {
        Call::new(move |builder| {
            builder.either(
                &layout::<Option<T>>(),
                self.operand(),
                |builder| some(call::<T>(builder, value.parts, [])),
                |_| none(),
            )
        })
    }
}

#[allow(clippy::wrong_self_convention, reason = "the receiver stands for a copy")]
impl<T: KernelType, E: 'static> Val<Result<T, E>> {
    /// As Rust's `ok`.
    pub fn ok(self) -> Call<Option<T>> {
        Call::new(move |builder| {
            let is_ok = builder.compare_with(CompareOp::Eq, self.parts.child(0).operand(), 0);
            let payload = builder.only_field(self.parts.child(1), &layout::<T>());
            builder.optional(is_ok, payload)
        })
    }

    /// As Rust's `is_ok`.
    pub fn is_ok(self) -> Call<bool> {
        self.ok().then(Val::is_some)
    }

    /// As Rust's `is_err`.
    pub fn is_err(self) -> Call<bool> {
        self.ok().then(Val::is_none)
    }

    /// As Rust's `unwrap`.
    pub fn unwrap(self) -> Call<T> {
        self.ok().then(|it| it.or_fault("called `Result::unwrap()` on an `Err` value".into()))
    }

    /// As Rust's `expect`.
    pub fn expect(self, message: Val<&'static str>) -> Call<T> {
        self.ok().then(|it| it.expect(message))
    }

    /// As Rust's `unwrap_or`.
    pub fn unwrap_or(self, default: Val<T>) -> Call<T> {
        self.ok().then(|it| it.unwrap_or(default))
    }
}
