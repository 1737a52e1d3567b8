//! Methods of iterators. Each means what Rust's does.

use std::cmp::Ordering;

use super::source::{Power, Source};
use super::{IntoIterator, Iter};
use crate::ir::{BinaryOp, CompareOp, Constant, Operand, UnaryOp};
use crate::lang::Call;
use crate::lang::comparison::is_greater;
use crate::lang::operators::PartialOrd;
use crate::lang::option_methods::{none, some};
use crate::lang::scalar::Number;
use crate::stage::{Builder, Closure, KernelType, Layout, Parts, Storage, Val, layout, parts};
use crate::syntax::library::WithoutHeap;

/// A number that is the sum or the product of `Item`s: of its own type, or references to it.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be made by adding or multiplying items of type `{Item}`",
    note = "convert each item with `map`, or combine them with `fold`"
)]
pub trait Total<Item>: Number {}

#[diagnostic::do_not_recommend]
impl<T: Number> Total<T> for T {}
#[diagnostic::do_not_recommend]
impl<T: Number> Total<&'static T> for T {}

/// An item that `min` and `max` can order: a value that has a total order, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "items of type `{Self}` have no total order",
    note = "for floats write `.fold(f32::NEG_INFINITY, f32::max)`, or `.max_by(|a, b| a.total_cmp(b))`"
)]
pub trait Ordered<Depth>: KernelType {
    fn __compare(builder: &mut Builder, items: [Parts; 2]) -> Parts;
}

#[diagnostic::do_not_recommend]
impl<T: PartialOrd + Ord> Ordered<()> for T {
    fn __compare(builder: &mut Builder, [left, right]: [Parts; 2]) -> Parts {
        Val::<T>::from_parts(left).cmp(Val::from_parts(right.borrowed())).emit(builder)
    }
}

#[diagnostic::do_not_recommend]
impl<T: PartialOrd + Ord> Ordered<((),)> for &'static T {
    fn __compare(builder: &mut Builder, items: [Parts; 2]) -> Parts {
        let values = items.map(|item| item.target().read(builder));
        <T as Ordered<()>>::__compare(builder, values)
    }
}

fn variable(builder: &mut Builder, layout: &Layout, value: Parts) -> Storage {
    Storage::Value(value).writable(builder, layout)
}

fn fold(
    builder: &mut Builder,
    items: &Source,
    layout: &Layout,
    start: Parts,
    f: impl FnOnce(&mut Builder, Parts, Parts) -> Parts,
) -> Parts {
    let total = variable(builder, layout, start);
    items.for_each(builder, |builder, item, _| {
        let so_far = total.read(builder);
        let new = f(builder, so_far, item);
        total.write(builder, &new);
    });
    total.read(builder)
}

fn combine(builder: &mut Builder, items: &Source, op: BinaryOp, start: Constant) -> Parts {
    fold(
        builder,
        items,
        &Layout::One(start.scalar().into()),
        start.into(),
        |builder, total, item| {
            let item =
                if let Parts::Reference(target) = item { target.read(builder) } else { item };
            builder.binary(op, total.operand(), item.operand()).into()
        },
    )
}

fn reduce<T: KernelType>(
    builder: &mut Builder,
    items: &Source,
    f: impl FnOnce(&mut Builder, Parts, Parts) -> Parts,
) -> Parts {
    fold(builder, items, &layout::<Option<T>>(), none(), |builder, so_far, item| {
        let (has_started, old) =
            (builder.is_some(&so_far), builder.payload(&so_far, &layout::<T>()));
        some(builder.either(
            &layout::<T>(),
            has_started,
            |builder| f(builder, old, item.clone()),
            |_| item.clone(),
        ))
    })
}

/// Of equal items, the last is the greatest and the first is the least. `key` gives what `compare` looks at.
fn extreme(
    builder: &mut Builder,
    items: &Source,
    is_max: bool,
    key: impl FnOnce(&mut Builder, &Parts) -> Parts,
    compare: impl FnOnce(&mut Builder, [Parts; 2]) -> Parts,
) -> Parts {
    let (has_started, mut winner) = (variable(builder, &layout::<bool>(), parts(&false)), None);
    items.for_each(builder, |builder, item, _| {
        // Every item has the same form, so a reference is kept as the operands of its place.
        let new = key(builder, &item);
        let best = winner.insert(Parts::many([new.clone(), item]).unsaved(builder));
        let is_contested = has_started.read(builder).operand();
        let wins = |builder: &mut Builder| {
            let old = best.restored(builder).child(0);
            let order = compare(builder, [old, new]);
            let old_is_greater = is_greater(builder, &order);
            if is_max { builder.unary(UnaryOp::Not, old_is_greater) } else { old_is_greater }.into()
        };
        let wins = builder.either(&layout::<bool>(), is_contested, wins, |_| parts(&true));
        builder.only_if(wins.operand(), |builder| best.save(builder));
        has_started.write(builder, &parts(&true));
    });
    let best = winner.expect("the loop has a body").restored(builder).child(1);
    let exists = has_started.read(builder).operand();
    builder.optional(exists, best)
}

fn itself(_: &mut Builder, item: &Parts) -> Parts {
    item.clone()
}

/// The first item of which `test` holds.
fn find<T: KernelType>(
    builder: &mut Builder,
    items: &Source,
    test: impl FnOnce(&mut Builder, &Parts) -> Operand,
) -> Parts {
    let found = variable(builder, &layout::<Option<T>>(), none());
    items.for_each(builder, |builder, item, exits| {
        let holds = test(builder, &item);
        builder.only_if(holds, |builder| {
            found.write(builder, &some(item));
            builder.leave(exits.end);
        });
    });
    found.read(builder)
}

fn holds(builder: &mut Builder, test: &Closure, item: Parts) -> Operand {
    test.call(builder, [item]).operand()
}

#[allow(clippy::should_implement_trait, reason = "they stand for that trait inside kernels")]
impl<T: KernelType> Val<Iter<T>> {
    fn with<R, P: Into<Parts>>(
        self,
        emit: impl FnOnce(&mut Builder, Source) -> P + 'static,
    ) -> Call<R> {
        Call::new(move |builder| {
            let source = Source::of::<T>(builder, &self.parts);
            emit(builder, source)
        })
    }

    /// `Result` is what the closure returns.
    fn with_closure<Result: KernelType, R, P: Into<Parts>>(
        self,
        closure: Parts,
        emit: impl FnOnce(&mut Builder, Source, Closure) -> P + 'static,
    ) -> Call<R> {
        self.with(|builder, source| {
            let closure = Closure::of(builder, closure, layout::<Result>());
            emit(builder, source, closure)
        })
    }

    /// As Rust's `map`.
    pub fn map<U: KernelType>(self, f: Val<fn(T) -> U>) -> Call<Iter<U>> {
        self.with_closure::<U, _, _>(f.parts, |_, items, f| {
            items.staged(Power::Maps, move |builder, item, _| f.call(builder, [item]))
        })
    }

    /// As Rust's `filter`.
    pub fn filter(self, test: Val<fn(&'static T) -> bool>) -> Call<Iter<T>> {
        self.with_closure::<bool, _, _>(test.parts, |_, items, test| {
            items.staged(Power::Filters, move |builder, item, exits| {
                let passes = holds(builder, &test, item.clone().borrowed());
                builder.leave_unless(passes, exits.next);
                item
            })
        })
    }

    /// As Rust's `take_while`.
    pub fn take_while(self, test: Val<fn(&'static T) -> bool>) -> Call<Iter<T>> {
        self.with_closure::<bool, _, _>(test.parts, |builder, items, test| {
            // It may be asked again once it has ended, and must then take nothing more.
            let has_ended = variable(builder, &layout::<bool>(), parts(&false));
            let (gate, flag) = (
                Source::Steps(super::Steps::open(builder, crate::stage::usize_constant(0))),
                has_ended.clone(),
            );
            let gate = gate.staged(Power::Ends, move |builder, item, exits| {
                let has_ended = flag.read(builder).operand();
                builder.leave_if(has_ended, exits.end);
                item
            });
            gate.zip(items).staged(Power::Ends, move |builder, pair, exits| {
                let passes = holds(builder, &test, pair.child(1).borrowed());
                let fails = builder.unary(UnaryOp::Not, passes);
                has_ended.write(builder, &fails.into());
                builder.leave_if(fails, exits.end);
                pair.child(1)
            })
        })
    }

    /// As Rust's `filter_map`.
    pub fn filter_map<U: KernelType>(self, f: Val<fn(T) -> Option<U>>) -> Call<Iter<U>> {
        self.with_closure::<Option<U>, _, _>(f.parts, |_, items, f| {
            items.staged(Power::Filters, move |builder, item, exits| {
                let result = f.call(builder, [item]);
                let is_some = builder.is_some(&result);
                builder.leave_unless(is_some, exits.next);
                builder.payload(&result, &layout::<U>())
            })
        })
    }

    /// As Rust's `enumerate`.
    pub fn enumerate(self) -> Call<Iter<(usize, T)>> {
        self.with(|builder, items| items.enumerate(builder))
    }

    /// As Rust's `zip`.
    pub fn zip<I: IntoIterator>(self, other: Val<I>) -> Call<Iter<(T, I::Item)>> {
        self.with(|builder, items| items.zip(I::__source(builder, other.parts)))
    }

    /// As Rust's `take`.
    pub fn take(self, count: Val<usize>) -> Call<Iter<T>> {
        self.with(move |builder, items| items.take(builder, count.operand()))
    }

    /// As Rust's `skip`.
    pub fn skip(self, count: Val<usize>) -> Call<Iter<T>> {
        self.with(move |builder, items| items.skip(builder, count.operand()))
    }

    /// As Rust's `step_by`.
    pub fn step_by(self, step: Val<usize>) -> Call<Iter<T>> {
        self.with(move |builder, items| {
            let is_zero = builder.compare_with(CompareOp::Eq, step.operand(), 0);
            builder.panic_if(is_zero, "`step_by` needs a step other than 0");
            items.step_by(builder, step.operand())
        })
    }

    /// As Rust's `rev`.
    pub fn rev(self) -> Call<Iter<T>> {
        self.with(|builder, items| {
            items.rev(builder).unwrap_or_else(|| {
                builder.invalid("this iterator cannot be reversed, since it has been in a `mut` variable or its length is unknown; put `rev` earlier");
                items
            })
        })
    }

    /// As Rust's `for_each`.
    pub fn for_each(self, f: Val<fn(T)>) -> Call<()> {
        self.with_closure::<(), _, _>(f.parts, |builder, items, f| {
            items.for_each(builder, |builder, item, _| drop(f.call(builder, [item])))
        })
    }

    /// As Rust's `fold`.
    pub fn fold<U: KernelType>(self, start: Val<U>, f: Val<fn(U, T) -> U>) -> Call<U> {
        self.with_closure::<U, _, _>(f.parts, |builder, items, f| {
            fold(builder, &items, &layout::<U>(), start.parts, |builder, total, item| {
                f.call(builder, [total, item])
            })
        })
    }

    /// As Rust's `reduce`.
    pub fn reduce(self, f: Val<fn(T, T) -> T>) -> Call<Option<T>> {
        self.with_closure::<T, _, _>(f.parts, |builder, items, f| {
            reduce::<T>(builder, &items, |builder, old, new| f.call(builder, [old, new]))
        })
    }

    /// As Rust's `sum`.
    pub fn sum<S: Total<T>>(self) -> Call<S> {
        // A sum of floats starts at the negative zero, which leaves the sign of every other as it is.
        let zero = if S::SCALAR.is_float() {
            Constant::float(S::SCALAR, -0.0)
        } else {
            S::ZERO.constant()
        };
        self.with(move |builder, items| combine(builder, &items, BinaryOp::Add, zero))
    }

    /// As Rust's `product`.
    pub fn product<S: Total<T>>(self) -> Call<S> {
        self.with(|builder, items| combine(builder, &items, BinaryOp::Mul, S::ONE.constant()))
    }

    /// As Rust's `count`.
    pub fn count(self) -> Call<usize> {
        self.with(|builder, items| {
            let one_more = |builder: &mut Builder, count: Parts, _| {
                builder.binary_with(BinaryOp::WrappingAdd, count.operand(), 1).into()
            };
            fold(builder, &items, &layout::<usize>(), parts(&0usize), one_more)
        })
    }

    /// As Rust's `last`.
    pub fn last(self) -> Call<Option<T>> {
        self.with(|builder, items| {
            let last = variable(builder, &layout::<Option<T>>(), none());
            items.for_each(builder, |builder, item, _| last.write(builder, &some(item)));
            last.read(builder)
        })
    }

    /// As Rust's `min`.
    pub fn min<Depth>(self) -> Call<Option<T>>
    where
        T: Ordered<Depth>,
    {
        self.with(|builder, items| extreme(builder, &items, false, itself, T::__compare))
    }

    /// As Rust's `max`.
    pub fn max<Depth>(self) -> Call<Option<T>>
    where
        T: Ordered<Depth>,
    {
        self.with(|builder, items| extreme(builder, &items, true, itself, T::__compare))
    }

    fn extreme_by(self, is_max: bool, compare: Parts) -> Call<Option<T>> {
        self.with_closure::<Ordering, _, _>(compare, move |builder, items, compare| {
            extreme(builder, &items, is_max, itself, |builder, pair| {
                compare.call(builder, pair.map(Parts::borrowed))
            })
        })
    }

    /// As Rust's `min_by`.
    pub fn min_by(self, compare: Val<fn(&'static T, &'static T) -> Ordering>) -> Call<Option<T>> {
        self.extreme_by(false, compare.parts)
    }

    /// As Rust's `max_by`.
    pub fn max_by(self, compare: Val<fn(&'static T, &'static T) -> Ordering>) -> Call<Option<T>> {
        self.extreme_by(true, compare.parts)
    }

    fn extreme_by_key<K: Ordered<Depth>, Depth>(self, is_max: bool, key: Parts) -> Call<Option<T>> {
        self.with_closure::<K, _, _>(key, move |builder, items, key| {
            let key =
                |builder: &mut Builder, item: &Parts| key.call(builder, [item.clone().borrowed()]);
            extreme(builder, &items, is_max, key, K::__compare)
        })
    }

    /// As Rust's `min_by_key`.
    pub fn min_by_key<K: Ordered<Depth>, Depth>(
        self,
        key: Val<fn(&'static T) -> K>,
    ) -> Call<Option<T>> {
        self.extreme_by_key::<K, Depth>(false, key.parts)
    }

    /// As Rust's `max_by_key`.
    pub fn max_by_key<K: Ordered<Depth>, Depth>(
        self,
        key: Val<fn(&'static T) -> K>,
    ) -> Call<Option<T>> {
        self.extreme_by_key::<K, Depth>(true, key.parts)
    }

    /// As Rust's `nth`.
    pub fn nth(self, position: Val<usize>) -> Call<Option<T>> {
        self.skip(position).then(Self::next)
    }

    /// As Rust's `find_map`.
    pub fn find_map<U: KernelType>(self, f: Val<fn(T) -> Option<U>>) -> Call<Option<U>> {
        self.filter_map(f).then(Val::next)
    }

    /// As Rust's `next`.
    pub fn next(self) -> Call<Option<T>> {
        self.with(|builder, items| {
            find::<T>(builder, &items, |_, _| Constant::boolean(true).into())
        })
    }

    /// As Rust's `find`.
    pub fn find(self, test: Val<fn(&'static T) -> bool>) -> Call<Option<T>> {
        self.with_closure::<bool, _, _>(test.parts, |builder, items, test| {
            find::<T>(builder, &items, |builder, item| {
                holds(builder, &test, item.clone().borrowed())
            })
        })
    }

    /// As Rust's `position`.
    pub fn position(self, test: Val<fn(T) -> bool>) -> Call<Option<usize>> {
        self.with_closure::<bool, _, _>(test.parts, |builder, items, test| {
            let positions =
                items.enumerate(builder).staged(Power::Filters, move |builder, pair, exits| {
                    let passes = holds(builder, &test, pair.child(1));
                    builder.leave_unless(passes, exits.next);
                    pair.child(0)
                });
            find::<usize>(builder, &positions, |_, _| Constant::boolean(true).into())
        })
    }

    /// As Rust's `any`.
    pub fn any(self, test: Val<fn(T) -> bool>) -> Call<bool> {
        self.with_closure::<bool, _, _>(test.parts, |builder, items, test| {
            items.any(builder, |builder, item| holds(builder, &test, item))
        })
    }

    /// As Rust's `all`.
    pub fn all(self, test: Val<fn(T) -> bool>) -> Call<bool> {
        self.with_closure::<bool, _, _>(test.parts, |builder, items, test| {
            let any_fails = items.any(builder, |builder, item| {
                let passes = holds(builder, &test, item);
                builder.unary(UnaryOp::Not, passes)
            });
            builder.unary(UnaryOp::Not, any_fails)
        })
    }

    #[doc(hidden)]
    pub fn collect<Collection>(self) -> Call<Collection>
    where
        Vec<T>: WithoutHeap,
    {
        crate::syntax::unreached()
    }
}

impl<T: KernelType> Val<Iter<&'static T>> {
    /// As Rust's `copied`.
    pub fn copied(self) -> Call<Iter<T>> {
        self.with(|_, items| items.copied())
    }

    /// As Rust's `cloned`.
    pub fn cloned(self) -> Call<Iter<T>>
    where
        T: Copy,
    {
        self.copied()
    }
}
