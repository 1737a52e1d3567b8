//! What an iterator will yield, and the adapters that change that.

use std::rc::Rc;

use super::cursor::{Cursor, Exits};
use super::steps::Steps;
use crate::ir::{BinaryOp, CompareOp, Constant, Operand, Record};
use crate::stage::{
    Builder, KernelType, Layout, Memory, Opaque, Parts, Storage, layout, usize_constant,
};

/// Emits the code that makes an item of another. It may leave by one of the exits instead.
type Stage = dyn Fn(&mut Builder, Parts, Exits) -> Parts;

/// What a stage may do, from the least to the most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Power {
    /// Nobody can tell whether it has run, so items can be skipped without it.
    Pure,
    /// It runs the user's code.
    Maps,
    /// It may drop an item.
    Filters,
    /// It may end the iteration.
    Ends,
}

#[derive(Clone)]
pub enum Source {
    Steps(Steps),
    Staged {
        inner: Rc<Source>,
        power: Power,
        stage: Rc<Stage>,
    },
    Zip(Rc<[Source; 2]>),
    /// The items at `first`, `first + step` and so on, of a source that is not pure.
    Sampled {
        inner: Rc<Source>,
        first: Operand,
        step: Operand,
    },
    /// An iterator whose state is in variables, since it may be advanced from several places.
    Started(Cursor),
}

impl Source {
    /// The source of an `Iter<T>`.
    pub(super) fn of<T: KernelType>(builder: &mut Builder, iterator: &Parts) -> Self {
        iterator.opaque::<Self>().map(|source| Self::clone(&source)).unwrap_or_else(|| {
            // Nothing was assigned to its variable, so no thread gets here.
            let empty = Self::Steps(Steps::below(builder, usize_constant(0)));
            empty.staged(Power::Pure, |builder, _, _| builder.unspecified(&layout::<T>()))
        })
    }

    /// References to the elements of an array or a slice.
    pub(crate) fn of_array(builder: &mut Builder, array: &Storage, element: Layout) -> Self {
        let (len, array) = (array.len(builder), array.indexable(builder, &element));
        Self::Steps(Steps::below(builder, len)).staged(Power::Pure, move |builder, position, _| {
            Parts::reference(array.element(builder, &element, position.operand()))
        })
    }

    /// References to the elements of a buffer.
    pub(crate) fn of_buffer(builder: &mut Builder, buffer: Operand, record: Record) -> Self {
        let len = builder.length(buffer, &record);
        Self::Steps(Steps::below(builder, len)).staged(Power::Pure, move |_, position, _| {
            Parts::reference(match record {
                Record::Scalar(_) => Storage::Element { buffer, index: position.operand() },
                _ => Storage::Memory(Memory::new(buffer, record.clone(), position.operand())),
            })
        })
    }

    pub(super) fn staged(
        self,
        power: Power,
        stage: impl Fn(&mut Builder, Parts, Exits) -> Parts + 'static,
    ) -> Self {
        Self::Staged { inner: self.into(), power, stage: Rc::new(stage) }
    }

    pub(crate) fn copied(self) -> Self {
        self.staged(Power::Pure, |builder, reference, _| reference.target().read(builder))
    }

    pub(crate) fn zip(self, other: Self) -> Self {
        Self::Zip([self, other].into())
    }

    pub(super) fn enumerate(self, builder: &mut Builder) -> Self {
        let counter = Self::Steps(Steps::open(builder, usize_constant(0)));
        self.zip(counter)
            .staged(Power::Pure, |_, pair, _| Parts::many([pair.child(1), pair.child(0)]))
    }

    fn is_pure(&self) -> bool {
        match self {
            Self::Steps(_) => true,
            Self::Staged { inner, power, .. } => *power == Power::Pure && inner.is_pure(),
            Self::Zip(sides) => sides.iter().all(Self::is_pure),
            Self::Sampled { .. } | Self::Started(_) => false,
        }
    }

    /// The same stages over other ranges. The source is pure.
    fn with_steps(&self, change: &mut dyn FnMut(Steps) -> Steps) -> Self {
        match self {
            Self::Steps(steps) => Self::Steps(change(*steps)),
            Self::Staged { inner, power, stage } => Self::Staged {
                inner: inner.with_steps(change).into(),
                power: *power,
                stage: stage.clone(),
            },
            Self::Zip(sides) => sides[0].with_steps(change).zip(sides[1].with_steps(change)),
            Self::Sampled { .. } | Self::Started(_) => unreachable!("it is pure"),
        }
    }

    pub(super) fn skip(self, builder: &mut Builder, count: Operand) -> Self {
        if self.is_pure() {
            return self.with_steps(&mut |steps| steps.skip(builder, count));
        }
        Self::Sampled { inner: self.into(), first: count, step: usize_constant(1) }
    }

    /// `step` is not 0.
    pub(super) fn step_by(self, builder: &mut Builder, step: Operand) -> Self {
        if self.is_pure() {
            return self.with_steps(&mut |steps| steps.step_by(builder, step));
        }
        Self::Sampled { inner: self.into(), first: usize_constant(0), step }
    }

    pub(super) fn take(self, builder: &mut Builder, count: Operand) -> Self {
        match self {
            _ if self.is_pure() => self.with_steps(&mut |steps| steps.take(builder, count)),
            Self::Staged { inner, power: power @ (Power::Pure | Power::Maps), stage } => {
                Self::Staged {
                    inner: Self::clone(&inner).take(builder, count).into(),
                    power,
                    stage,
                }
            }
            // The counter comes first, so that no item is made beyond the last.
            _ => Self::Steps(Steps::below(builder, count))
                .zip(self)
                .staged(Power::Pure, |_, pair, _| pair.child(1)),
        }
    }

    /// The number of items, if that can be known without making them.
    fn len(&self, builder: &mut Builder) -> Option<Operand> {
        match self {
            Self::Steps(steps) => Some(steps.len(builder)),
            Self::Staged { inner, power, .. } => {
                inner.len(builder).filter(|_| *power <= Power::Maps)
            }
            Self::Zip(sides) => {
                let (first, second) = (sides[0].len(builder)?, sides[1].len(builder)?);
                Some(builder.binary(BinaryOp::Min, first, second))
            }
            Self::Sampled { inner, first, step } => {
                let whole = inner.len(builder)?;
                let rest = builder.binary(BinaryOp::SaturatingSub, whole, *first);
                let before_last = builder.binary_with(BinaryOp::SaturatingSub, rest, 1);
                let (steps, is_any) = (
                    builder.binary(BinaryOp::Div, before_last, *step),
                    builder.compare_with(CompareOp::Ne, rest, 0),
                );
                let last = builder.cast(is_any, crate::ir::Scalar::Usize);
                Some(builder.binary(BinaryOp::WrappingAdd, steps, last))
            }
            Self::Started(_) => None,
        }
    }

    /// `None` if it cannot be reversed.
    pub(super) fn rev(&self, builder: &mut Builder) -> Option<Self> {
        Some(match self {
            Self::Steps(steps) => Self::Steps(steps.rev(builder)),
            Self::Staged { power: Power::Ends, .. } | Self::Started(_) => return None,
            Self::Staged { inner, power, stage } => Self::Staged {
                inner: inner.rev(builder)?.into(),
                power: *power,
                stage: stage.clone(),
            },
            Self::Zip(sides) => {
                let len = self.len(builder)?;
                sides[0].first_reversed(builder, len)?.zip(sides[1].first_reversed(builder, len)?)
            }
            Self::Sampled { inner, first, step } => {
                let len = self.len(builder)?;
                let steps = builder.binary_with(BinaryOp::WrappingSub, len, 1);
                let distance = builder.binary(BinaryOp::WrappingMul, steps, *step);
                let last = builder.binary(BinaryOp::WrappingAdd, *first, distance);
                let end = builder.binary_with(BinaryOp::WrappingAdd, last, 1);
                inner.first_reversed(builder, end)?.step_by(builder, *step).take(builder, len)
            }
        })
    }

    /// The first `count` items, from the last of them back.
    fn first_reversed(&self, builder: &mut Builder, count: Operand) -> Option<Self> {
        if self.is_pure() {
            return self.clone().take(builder, count).rev(builder);
        }
        let len = self.len(builder)?;
        let excess = builder.binary(BinaryOp::WrappingSub, len, count);
        Some(self.rev(builder)?.skip(builder, excess))
    }

    /// Emits a loop over the items, and gives `()`.
    pub(crate) fn for_each(
        &self,
        builder: &mut Builder,
        body: impl FnOnce(&mut Builder, Parts, Exits),
    ) -> Parts {
        let (iteration, item) = self.begin(builder, "counter");
        body(builder, item, iteration.exits);
        iteration.end(builder);
        Parts::unit()
    }

    /// Sets what each item refers to, and gives `()`.
    pub(crate) fn fill(&self, builder: &mut Builder, value: &Parts) -> Parts {
        self.for_each(builder, |builder, element, _| element.target().write(builder, value))
    }

    /// Copies what the items of `from` refer to, and gives `()`.
    pub(crate) fn copy_from(self, builder: &mut Builder, from: Self) -> Parts {
        match self.len(builder).zip(from.len(builder)) {
            Some((own, other)) => {
                let differs = builder.compare(CompareOp::Ne, own, other);
                builder.panic_if(differs, "`copy_from_slice` needs two slices of one length");
            }
            None => builder.invalid("`copy_from_slice` takes a reference to a buffer or an array"),
        }
        self.zip(from).for_each(builder, |builder, pair, _| {
            let value = pair.child(1).target().read(builder);
            pair.child(0).target().write(builder, &value);
        })
    }

    /// What `part` makes of the start and the length of each `size` of `len` elements.
    pub(crate) fn chunks(
        builder: &mut Builder,
        len: Operand,
        size: Operand,
        part: impl Fn(&mut Builder, Operand, Operand) -> Parts + 'static,
    ) -> Self {
        let is_zero = builder.compare_with(CompareOp::Eq, size, 0);
        builder.panic_if(is_zero, "`chunks` needs a size other than 0");
        Self::Steps(Steps::below(builder, len).step_by(builder, size)).staged(
            Power::Pure,
            move |builder, start, _| {
                let rest = builder.binary(BinaryOp::WrappingSub, len, start.operand());
                let own = builder.binary(BinaryOp::Min, rest, size);
                part(builder, start.operand(), own)
            },
        )
    }

    /// Runs the loop until `test` holds of an item. Says whether it has.
    pub(crate) fn any(
        &self,
        builder: &mut Builder,
        test: impl FnOnce(&mut Builder, Parts) -> Operand,
    ) -> Operand {
        let found =
            Storage::Value(Constant::boolean(false).into()).writable(builder, &layout::<bool>());
        self.for_each(builder, |builder, item, exits| {
            let holds = test(builder, item);
            found.write(builder, &holds.into());
            builder.leave_if(holds, exits.end);
        });
        found.read(builder).operand()
    }
}

impl From<Source> for Parts {
    fn from(source: Source) -> Self {
        Self::Opaque(Rc::new(source))
    }
}

impl Opaque for Source {
    fn stored(self: Rc<Self>, builder: &mut Builder) -> Rc<dyn Opaque> {
        Rc::new(Self::Started(self.start(builder)))
    }

    fn loaded(self: Rc<Self>, _: &mut Builder) -> Rc<dyn Opaque> {
        self
    }
}
