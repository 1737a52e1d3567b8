//! `tnotify`, and every wait and test.

use pto_codegen::Stop;
use pto_ir::eval::compare;
use pto_ir::ir::{CompareOp, Constant, Quantifier, Scalar, Type, Update, Watch};
use smallvec::SmallVec;

use super::Outcome;
use super::operands::Instruction;
use crate::device::words::{self, Atomic};

/// A condition on one signal.
struct Condition {
    /// Its position among all that were given.
    index: usize,
    address: usize,
    comparison: CompareOp,
    value: Constant,
}

impl Condition {
    fn present(&self) -> Constant {
        words::load(self.address, self.value.scalar())
    }

    /// The signal's value, if it meets the condition.
    fn met(&self) -> Option<Constant> {
        Some(self.present()).filter(|&present| compare(self.comparison, present, self.value))
    }
}

impl Instruction<'_> {
    pub(super) fn notify(&mut self, update: Update) -> Outcome {
        let signal = self.view().first(1, "`tnotify`")?;
        let atomic =
            Atomic { op: update.into(), element: signal.element, values: [self.word(), 0] };
        self.warp.core.land_before_signal();
        match self.remote(&signal) {
            Some(target) => self.warp.machine().fabric.apply(target, atomic),
            None => atomic.apply(signal.address as usize),
        };
        Ok(())
    }

    pub(super) fn watch(&mut self, watch: Watch) -> Outcome<u64> {
        let Watch { blocks, quantifier, comparison } = watch;
        let (mut signals, purpose) = (self.view(), if blocks { "the wait" } else { "the test" });
        if quantifier == Quantifier::First {
            signals = signals.first(1, purpose)?;
        }
        // The address of element `n` of the next operand, which has one for each signal.
        let alongside = |this: &mut Self| -> Outcome<_> {
            let buffer = this.view().first(signals.layout.len() as u128, purpose)?;
            Ok(move |n: usize| buffer.address as usize + n * buffer.element.size() as usize)
        };
        let common = matches!(self.peek(), Some(Type::Scalar(_))).then(|| self.scalar());
        let each = common.is_none().then(|| alongside(self)).transpose()?;
        let indices = (quantifier == Quantifier::Some).then(|| alongside(self)).transpose()?;
        let mask = self.peek().map(|_| alongside(self)).transpose()?;
        let conditions: SmallVec<[_; 1]> = (self.tensor(&signals).addresses().enumerate())
            .filter(|&(n, _)| mask.is_none_or(|mask| words::load(mask(n), Scalar::I32).bits() == 0))
            .map(|(index, address)| {
                let own = each.map(|values| words::load(values(index), signals.element));
                let value = own.or(common).expect("it is one or the other");
                Condition { index, address, comparison, value }
            })
            .collect();

        // A signal that has once been seen to meet its condition is not looked at again.
        let mut met = SmallVec::<[(&Condition, Constant); 1]>::new();
        let mut look = || {
            let seen = |condition| Some((condition, Condition::met(condition)?));
            match quantifier {
                Quantifier::First | Quantifier::All => {
                    met.extend(conditions[met.len()..].iter().map_while(seen));
                    return met.len() == conditions.len();
                }
                Quantifier::Any => met.extend(conditions.iter().find_map(seen)),
                Quantifier::Some => met.extend(conditions.iter().filter_map(seen)),
            }
            !met.is_empty() || conditions.is_empty()
        };
        let is_done = match blocks {
            true => self.warp.core.poll_until(self.warp.task, &mut look).is_ok(),
            false => look(),
        };
        if blocks && !is_done {
            return Err(self.give_up(signals.name, quantifier, &conditions[met.len()]).into());
        }
        Ok(match quantifier {
            Quantifier::First if blocks => met[0].1.bits(),
            Quantifier::First | Quantifier::All => is_done.into(),
            Quantifier::Any => {
                met.first().map_or(u64::MAX, |(condition, _)| condition.index as u64)
            }
            Quantifier::Some => {
                for (n, (condition, _)) in met.iter().enumerate() {
                    words::store(
                        indices.expect("it was decoded")(n),
                        Scalar::Usize,
                        condition.index as u64,
                    );
                }
                met.len() as u64
            }
        })
    }

    #[cold]
    fn give_up(&self, name: &str, quantifier: Quantifier, unmet: &Condition) -> Stop {
        let Condition { index, comparison, value, .. } = *unmet;
        let show = |number: Constant| match number.scalar().is_float() {
            true => number.as_float().to_string(),
            false => number.as_integer().to_string(),
        };
        let (value, present) = (show(value), show(unmet.present()));
        let how = match quantifier {
            Quantifier::First | Quantifier::All => format!(
                "for element {index} of {name} to be `{comparison}` {value}; it is {present}"
            ),
            Quantifier::Any | Quantifier::Some => format!(
                "for any element of {name} to be `{comparison}` {value}; element {index} is {present}"
            ),
        };
        self.warp.abandon(self.caller, &how)
    }
}
