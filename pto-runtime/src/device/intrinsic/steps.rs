//! Each instruction says what it reads and writes, as steps. The checker and the timeline both go by
//! those, and in run mode nothing is described.

use pto_ir::ir::{Bank, Intrinsic, Opcode, TileOp, Type};
use smallvec::{SmallVec, smallvec};

use super::Outcome;
use super::operands::Instruction;
use super::tensor::Tensor;
use crate::check::{Effect, Flow, Home, Reach, Timing};
use crate::timing::{Clock, Label, Work};

pub(super) struct Step {
    pub(super) to: Tensor,
    pub(super) from: SmallVec<[(Tensor, Reach); 3]>,
    pub(super) effect: Effect,
}

pub(super) fn copy(to: &Tensor, from: &Tensor) -> Step {
    Step { to: *to, from: smallvec![(*from, Reach::Same)], effect: Effect::Copy }
}

pub(super) fn filled(to: &Tensor) -> Step {
    Step { to: *to, from: SmallVec::new(), effect: Effect::Copy }
}

pub(super) fn computed(to: &Tensor, from: impl IntoIterator<Item = (Tensor, Reach)>) -> Step {
    Step { to: *to, from: from.into_iter().collect(), effect: Effect::Compute }
}

impl Step {
    pub(super) fn into_flow(self) -> Flow {
        let area = |(tensor, reach): (Tensor, Reach)| match reach {
            Reach::Same if self.effect != Effect::Compute => tensor.source(),
            _ => (tensor.area(), reach),
        };
        Flow {
            to: self.to.area(),
            from: self.from.into_iter().map(area).collect(),
            effect: self.effect,
        }
    }
}

impl<'a> Instruction<'a> {
    pub(super) fn clock(&self) -> Option<Clock<'a>> {
        self.warp.clock(self.caller)
    }

    pub(super) fn label(&self) -> Label {
        Label::Operation(Opcode::Intrinsic(self.call.intrinsic))
    }

    /// For steps that the core's pipes take, so one side of each is a tile.
    #[inline]
    pub(super) fn observe<S: IntoIterator<Item = Step>>(
        &self,
        describe: impl FnOnce() -> S,
    ) -> Outcome {
        match self.clock() {
            Some(clock) => describe().into_iter().try_for_each(|step| self.time(clock, &step)),
            None => self.check(Timing::Blocking, describe),
        }
    }

    /// For steps that only the checker is to hear of.
    #[inline]
    pub(super) fn check<S: IntoIterator<Item = Step>>(
        &self,
        timing: Timing,
        describe: impl FnOnce() -> S,
    ) -> Outcome {
        Ok(self.warp.check(self.caller, |checker, actor| {
            let flows = SmallVec::<[_; 1]>::from_iter(describe().into_iter().map(Step::into_flow));
            for Flow { to, .. } in &flows {
                to.runs
                    .first()
                    .inspect(|run| self.warp.note_put(checker, actor, to.home, run.start));
            }
            checker.flows(actor, &flows, timing, None)
        })?)
    }

    pub(super) fn time(&self, clock: Clock<'_>, Step { to, from, .. }: &Step) -> Outcome {
        let owner = |tensor: &Tensor| match tensor.home() {
            Home::Tile => None,
            Home::Local => Some(self.warp.threads.geometry.pe),
            Home::Peer(pe) => Some(pe),
        };
        let bank =
            if let Type::Tile(tile) = self.call.operands[0].0 { tile.bank } else { Bank::Ub };
        let widest =
            from.iter().map(|(source, _)| source.byte_count()).fold(to.byte_count(), u64::max);
        let (work, bytes) = match (
            owner(to),
            from.first().and_then(|(source, _)| owner(source)),
            self.call.intrinsic,
            &from[..],
        ) {
            (Some(pe), ..) => (Work::Store(pe), to.byte_count()),
            (_, Some(pe), ..) => (Work::Load(pe), to.byte_count()),
            (.., Intrinsic::Tile(TileOp::Matmul | TileOp::MatmulAcc), [.., (a, _), (b, _)]) => {
                let ([m, k], [_, n]) = (a.layout().flat(), b.layout().flat());
                (Work::Product { m, k, n, factors: a.element() }, a.byte_count() + b.byte_count())
            }
            (.., intrinsic, _) if bank == Bank::Ub => (Work::Vector(intrinsic), widest),
            _ => (Work::Move(bank), to.byte_count()),
        };
        // Scalar code cannot read the banks of a cube core.
        if bank == Bank::Ub || owner(to).is_some() {
            self.warp.machine().set_skipped(to.region().bounds(), true);
        }
        let read = SmallVec::<[_; 3]>::from_iter(from.iter().map(|(source, _)| source.region()));
        Ok(clock.instruct(self.label(), work, bytes, to.region(), &read)?)
    }

    /// Copies a tensor to or from a tile, converting floats, or adds it atomically.
    pub(super) fn carry(&self, to: &Tensor, from: &Tensor, effect: Effect) -> Outcome {
        self.observe(|| [Step { effect, ..copy(to, from) }])?;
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
