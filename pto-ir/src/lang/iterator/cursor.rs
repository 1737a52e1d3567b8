//! Running a [`Source`]: the variables of its state, and the code that takes one item from it.

use std::cell::Cell;
use std::rc::Rc;

use super::source::{Power, Source};
use super::steps::{Counter, Steps};
use crate::ir::{BinaryOp, CompareOp, Label, Operand, Scalar};
use crate::stage::{Builder, Parts};

/// Where the code that makes an item goes if it has none.
#[derive(Clone, Copy)]
pub struct Exits {
    /// There are no more.
    pub(crate) end: Label,
    /// This one is dropped, and the code must be run again.
    pub(crate) next: Label,
}

/// Emits the code that makes the next item.
type Step = dyn Fn(&mut Builder, Exits) -> Parts;

#[derive(Clone)]
pub struct Cursor {
    step: Rc<Step>,
    may_drop: bool,
}

impl Cursor {
    fn new(may_drop: bool, step: impl Fn(&mut Builder, Exits) -> Parts + 'static) -> Self {
        Self { step: Rc::new(step), may_drop }
    }

    /// Makes an item, in a loop of its own if some may be dropped, or else leaves `end`.
    fn pull(&self, builder: &mut Builder, end: Label) -> Parts {
        if !self.may_drop {
            return (self.step)(builder, Exits { end, next: end });
        }
        let (found, next) = (builder.open_loop(), builder.open_block());
        let item = (self.step)(builder, Exits { end, next });
        let saved = item.saved(builder);
        builder.leave(found);
        builder.close();
        builder.close();
        saved.restored(builder)
    }
}

/// The range at the root of a source, which is the loop's own counter.
struct Driver {
    steps: Steps,
    current: Rc<Cell<Option<Operand>>>,
}

/// A loop whose body is being built.
pub struct Iteration {
    pub(crate) exits: Exits,
    driver: Option<(Counter, Operand)>,
}

impl Source {
    /// Declares and sets the variables of its state.
    pub(super) fn start(&self, builder: &mut Builder) -> Cursor {
        self.cursor(builder, None)
    }

    fn cursor(&self, builder: &mut Builder, driver: Option<&mut Option<Driver>>) -> Cursor {
        match (self, driver) {
            (Self::Started(cursor), _) => cursor.clone(),
            (&Self::Steps(steps), Some(driver)) => {
                let current =
                    driver.insert(Driver { steps, current: Rc::default() }).current.clone();
                Cursor::new(false, move |_, _| {
                    current.get().expect("the loop has been opened").into()
                })
            }
            (Self::Steps(steps), None) => {
                let pull = steps.puller(builder);
                Cursor::new(false, move |builder, exits| pull(builder, exits.end).into())
            }
            (Self::Staged { inner, power, stage }, driver) => {
                let (inner, stage) = (inner.cursor(builder, driver), stage.clone());
                Cursor::new(inner.may_drop || *power == Power::Filters, move |builder, exits| {
                    let item = (inner.step)(builder, exits);
                    stage(builder, item, exits)
                })
            }
            (Self::Zip(sides), driver) => {
                let (first, second) = (sides[0].cursor(builder, driver), sides[1].start(builder));
                Cursor::new(first.may_drop, move |builder, exits| {
                    Parts::many([(first.step)(builder, exits), second.pull(builder, exits.end)])
                })
            }
            (&Self::Sampled { ref inner, first, step }, driver) => {
                let (inner, to_drop) = (
                    inner.cursor(builder, driver),
                    builder.variable(Scalar::Usize.into(), None, None),
                );
                builder.set(to_drop, None, first);
                Cursor::new(true, move |builder, exits| {
                    let (item, left) = ((inner.step)(builder, exits), builder.get(to_drop, None));
                    let is_dropped = builder.compare_with(CompareOp::Ne, left, 0);
                    let from = builder.select(is_dropped, left, step);
                    let fewer = builder.binary_with(BinaryOp::WrappingSub, from, 1);
                    builder.set(to_drop, None, fewer);
                    builder.leave_if(is_dropped, exits.next);
                    item
                })
            }
        }
    }

    /// Opens a loop over the items, and gives the item. The counter is called `name`.
    pub(crate) fn begin(&self, builder: &mut Builder, name: &str) -> (Iteration, Parts) {
        let mut driver = None;
        let cursor = self.cursor(builder, Some(&mut driver));
        let (end, driver) = match driver {
            Some(Driver { steps, current }) => {
                let (counter, label, item) = steps.open_loop(builder, name);
                current.set(Some(item));
                (label, Some((counter, item)))
            }
            None => (builder.open_loop(), None),
        };
        let exits = Exits { end, next: builder.open_block() };
        (Iteration { exits, driver }, (cursor.step)(builder, exits))
    }
}

impl Iteration {
    pub(crate) fn end(self, builder: &mut Builder) {
        builder.close();
        match self.driver {
            Some((counter, current)) => counter.close_loop(builder, self.exits.end, current),
            None => builder.close(),
        }
    }
}
