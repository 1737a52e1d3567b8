//! Tells the checker what each instruction reads and writes. Outside check mode nothing is described.

use super::Outcome;
use super::operands::Instruction;
use super::tensor::Tensor;
use crate::check::{Effect, Flow, Reach, Timing};

pub(super) fn copy(to: &Tensor, from: &Tensor) -> Flow {
    Flow { to: to.area(), from: vec![from.source()], effect: Effect::Copy }
}

pub(super) fn filled(to: &Tensor) -> Flow {
    Flow { to: to.area(), from: Vec::new(), effect: Effect::Copy }
}

pub(super) fn computed(to: &Tensor, from: impl IntoIterator<Item = (Tensor, Reach)>) -> Flow {
    Flow {
        to: to.area(),
        from: from.into_iter().map(|(tensor, reach)| (tensor.area(), reach)).collect(),
        effect: Effect::Compute,
    }
}

impl Instruction<'_> {
    #[inline]
    pub(super) fn observe<F: AsRef<[Flow]>>(
        &self,
        timing: Timing,
        describe: impl FnOnce() -> F,
    ) -> Outcome {
        Ok(self.warp.check(self.caller, |checker, actor| {
            let flows = describe();
            for Flow { to, .. } in flows.as_ref() {
                to.runs
                    .first()
                    .inspect(|run| self.warp.note_put(checker, actor, to.home, run.start));
            }
            checker.flows(actor, flows.as_ref(), timing, None)
        })?)
    }

    /// Copies a tensor, converting floats, or adds it atomically.
    pub(super) fn carry(&self, to: &Tensor, from: &Tensor, effect: Effect) -> Outcome {
        self.observe(Timing::Blocking, || [Flow { effect, ..copy(to, from) }])?;
        if effect == Effect::Add {
            to.add_from(from)
        } else {
            to.assign(from)
        }
        Ok(())
    }

    /// The instruction's course depends on every element.
    pub(super) fn depend_on(&self, tensor: &Tensor) -> Outcome {
        Ok(self.warp.check(self.caller, |checker, actor| {
            checker.depend_on(actor, &tensor.area());
            Ok(())
        })?)
    }
}
