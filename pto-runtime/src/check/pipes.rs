//! Finds races between the pipes of one core, in a flagged module.
//!
//! The rest of the checker takes a core for one thread that acts in program order. This proves that
//! the flags justify that: any two conflicting accesses of the core are ordered, and the core has
//! finished with global memory before it tells another.
//!
//! A core numbers its instructions as it issues them. Each pipe has a vector clock, which says up to
//! which number every pipe has finished before this one starts its next instruction. A flag carries
//! a clock from one pipe to another. The scalar unit issues everything, so all pipes know what it knows.

use std::collections::BTreeMap;
use std::ops::Range;

use pto_ir::chip::Family;
use pto_ir::ir::{CorePipe, PipeOp};
use pto_ir::{Code, Diagnostic};
use rangemap::RangeMap;

use crate::site::Site;

type Clock = [u64; CorePipe::COUNT];
/// The pipe that sets it, the pipe that waits for it, and its id.
type Flag = (CorePipe, CorePipe, u32);

/// What a pipe does to some bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PipeAccess {
    pub(crate) pipe: CorePipe,
    pub(crate) writes: bool,
    pub(crate) site: Site,
}

/// An access, with the number of its instruction.
type Past = (PipeAccess, u64);

pub(crate) struct Pipes {
    family: Family,
    /// The number of the instruction that is being issued.
    now: u64,
    clocks: [Clock; CorePipe::COUNT],
    set_flags: BTreeMap<Flag, (Clock, Site)>,
    /// By pipe: its last read of each byte, and its last write.
    shadow: [[RangeMap<usize, Past>; 2]; CorePipe::COUNT],
    /// By pipe: its last access to global memory.
    last_global: [Option<Past>; CorePipe::COUNT],
}

fn join(clock: &mut Clock, other: &Clock) {
    clock.iter_mut().zip(other).for_each(|(own, other)| *own = (*own).max(*other));
}

fn describe((from, to, id): Flag) -> String {
    format!("flag {id} from {} to {}", from.title(), to.title())
}

impl PipeAccess {
    fn label(self, place: &str) -> String {
        format!("{} {} {place}", self.pipe.title(), if self.writes { "writes" } else { "reads" })
    }
}

impl Pipes {
    pub(crate) fn new(family: Family) -> Self {
        let (clocks, set_flags, shadow, last_global) = Default::default();
        Self { family, now: 1, clocks, set_flags, shadow, last_global }
    }

    /// The accesses that follow are those of another instruction.
    pub(crate) fn issue(&mut self) {
        self.now += 1;
    }

    /// The clock of a flag that `pipe` sets now.
    fn finished(&self, pipe: CorePipe) -> Clock {
        let mut clock: Clock = self.clocks[pipe as usize];
        clock[pipe as usize] = self.now;
        clock
    }

    fn precedes(&self, (earlier, number): Past, pipe: CorePipe) -> bool {
        let is_in_order: bool = number == self.now || !pipe.overlaps_itself(self.family);
        (earlier.pipe == pipe && is_in_order)
            || number <= self.clocks[pipe as usize][earlier.pipe as usize]
    }

    pub(crate) fn order(&mut self, op: PipeOp, id: u32, site: Site) -> Result<(), Diagnostic> {
        match op {
            PipeOp::Set { from, to } => {
                let flag: Flag = (from, to, id);
                if let Some((_, earlier)) = self.set_flags.insert(flag, (self.finished(from), site))
                {
                    let message: String =
                        format!("{} is set twice, with no wait between", describe(flag));
                    return Err(Diagnostic::new(Code::MissedSignal, message)
                        .at(&site.location(), "it is set again here")
                        .at(&earlier.location(), "it is set here")
                        .help("each `set_flag` needs exactly one `wait_flag`, on every path"));
                }
            }
            PipeOp::Wait { from, to } => {
                let Some((clock, _)) = self.set_flags.remove(&(from, to, id)) else {
                    let message: String = format!(
                        "{} waits for {}, which is not set",
                        to.title(),
                        describe((from, to, id))
                    );
                    return Err(Diagnostic::new(Code::Deadlock, message)
                        .at(&site.location(), "")
                        .help("each `wait_flag` needs a `set_flag` before it, on every path"));
                };
                for &pipe in CorePipe::ALL.iter().filter(|&&pipe| pipe == to || to == CorePipe::S) {
                    join(&mut self.clocks[pipe as usize], &clock);
                }
            }
            PipeOp::Barrier(Some(pipe)) => self.clocks[pipe as usize] = self.finished(pipe),
            PipeOp::Barrier(None) => {
                self.clocks = [[self.now; CorePipe::COUNT]; CorePipe::COUNT];
                self.shadow = Default::default();
            }
        }
        self.issue();
        Ok(())
    }

    /// Within one instruction, the vendor's library has `to` wait for `from`.
    pub(crate) fn chain(&mut self, from: CorePipe, to: CorePipe) {
        let clock: Clock = self.finished(from);
        join(&mut self.clocks[to as usize], &clock);
    }

    /// The library is about to use its own flags between these pipes.
    pub(crate) fn lend_flags(&self, pipes: &[CorePipe], site: Site) -> Result<(), Diagnostic> {
        let is_needed = |(from, to, id): &Flag| {
            pipes.contains(from) && pipes.contains(to) && CorePipe::LIBRARY_IDS.contains(id)
        };
        let Some((&flag, (_, earlier))) = self.set_flags.iter().find(|(flag, _)| is_needed(flag))
        else {
            return Ok(());
        };
        let message: String =
            format!("{} is set during a transfer that uses it itself", describe(flag));
        Err(Diagnostic::new(Code::MissedSignal, message)
            .at(&site.location(), "the transfer")
            .at(&earlier.location(), "it is set here")
            .help(format!("use an id from {} on", CorePipe::LIBRARY_IDS.end)))
    }

    /// Fails if an earlier access to these bytes conflicts, and may not have ended. `name` says what they are.
    pub(crate) fn check(
        &self,
        access: PipeAccess,
        bytes: &Range<usize>,
        name: impl FnOnce(Range<usize>) -> String,
    ) -> Result<(), Diagnostic> {
        let conflicting = self.shadow.iter().flat_map(|both| &both[usize::from(!access.writes)..]);
        let mut past =
            conflicting.filter(|map| !map.is_empty()).flat_map(|map| map.overlapping(bytes));
        let Some((other, &(earlier, _))) =
            past.find(|(_, past)| !self.precedes(**past, access.pipe))
        else {
            return Ok(());
        };
        let place: String = name(bytes.start.max(other.start)..bytes.end.min(other.end));
        let [from, to] = [earlier.pipe, access.pipe].map(CorePipe::title);
        let (message, help): (String, String) = match earlier.pipe == access.pipe {
            true => (
                format!("two instructions of pipe {to} race at {place}"),
                format!("put a barrier of {to} between them"),
            ),
            false => (
                format!("pipe {to} races with pipe {from} at {place}"),
                format!(
                    "set a flag from {from} to {to} after the first, and wait for it before the second"
                ),
            ),
        };
        Err(Diagnostic::new(Code::DataRace, message)
            .at(&access.site.location(), access.label(&place))
            .at(&earlier.site.location(), earlier.label(&place))
            .help(help))
    }

    /// Notes an access that may go on while later instructions are issued.
    pub(crate) fn record(&mut self, access: PipeAccess, bytes: Range<usize>, is_global: bool) {
        let (past, pipe): (Past, usize) = ((access, self.now), access.pipe as usize);
        self.shadow[pipe][usize::from(access.writes)].insert(bytes, past);
        if is_global {
            self.last_global[pipe] = Some(past);
        }
    }

    /// `pipe` does what another core may take as a sign that all earlier accesses are over.
    pub(crate) fn publish(&self, pipe: CorePipe, site: Site) -> Result<(), Diagnostic> {
        let mut all = self.last_global.iter().flatten();
        let Some(&(earlier, _)) = all.find(|past| !self.precedes(**past, pipe)) else {
            return Ok(());
        };
        let [from, to] = [earlier.pipe, pipe].map(CorePipe::title);
        let message: String =
            format!("pipe {to} publishes to other cores while pipe {from} may still be at work");
        Err(Diagnostic::new(Code::DataRace, message)
            .at(&site.location(), format!("{to} publishes here"))
            .at(&earlier.site.location(), earlier.label("global memory"))
            .help(format!(
                "put a barrier of all pipes between them, or a flag from {from} to {to}"
            )))
    }

    /// The next kernel on the core would take a flag that is left set for its own.
    pub(crate) fn finish(self) -> Result<(), Diagnostic> {
        let Some((&flag, (_, site))) = self.set_flags.first_key_value() else { return Ok(()) };
        Err(Diagnostic::new(
            Code::MissedSignal,
            format!("a block ends while {} is set", describe(flag)),
        )
        .at(&site.location(), "it is set here")
        .help("each `set_flag` needs exactly one `wait_flag`, on every path"))
    }
}
