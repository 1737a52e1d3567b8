//! What the flags and the barriers of a flagged kernel cost: each holds up a pipe until another has finished.

use pto_codegen::Stop;
use pto_ir::ir::{CorePipe, PipeOp};
use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::record::Moment;

/// The state of one core.
#[derive(Default)]
pub(super) struct Flags {
    /// By pipe: before when it starts nothing more, and when all its instructions have ended.
    held: [Moment; CorePipe::COUNT],
    ended: [Moment; CorePipe::COUNT],
    /// When each flag is set.
    set: FxHashMap<(CorePipe, CorePipe, u32), Moment>,
}

impl Flags {
    pub(super) fn held(&self, pipe: CorePipe) -> Moment {
        self.held[pipe as usize]
    }

    pub(super) fn note_instruction(&mut self, pipe: CorePipe, end: Moment) {
        self.ended[pipe as usize] = end.max(self.ended[pipe as usize]);
    }

    fn idle(&self, pipe: CorePipe) -> Moment {
        self.held(pipe).max(self.ended[pipe as usize])
    }
}

impl Clock<'_> {
    pub(crate) fn order_pipes(self, op: PipeOp, id: u32) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let (now, core) = (timeline.settle(self), timeline.core(self));
        let flags: &mut Flags = &mut core.flags;
        let (pipe, until): (CorePipe, Moment) = match op {
            PipeOp::Set { from, to } => {
                flags.set.insert((from, to, id), flags.idle(from).max(now));
                return Ok(());
            }
            // Check mode reports a wait for a flag that is not set.
            PipeOp::Wait { from, to } => {
                (to, flags.set.remove(&(from, to, id)).unwrap_or_default())
            }
            PipeOp::Barrier(Some(pipe)) => (pipe, flags.idle(pipe)),
            PipeOp::Barrier(None) => (CorePipe::S, core.drained),
        };
        flags.held[pipe as usize] = until.max(flags.held(pipe));
        drop(timeline);
        if pipe == CorePipe::S { self.reach(until) } else { Ok(()) }
    }

    /// When the pipe has come to whatever it is given next, and has finished all before that.
    pub(crate) fn turn_of(self, pipe: CorePipe) -> Moment {
        self.lock().core(self).flags.idle(pipe)
    }
}
