//! Check mode's use of the pipe checker: it states each action of a flagged kernel as accesses by pipes.
//!
//! The scalar unit's loads and stores go on behind its back, like a tile instruction. A call of a
//! library has finished with its operands when it returns, or else is the main checker's concern.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use pto_codegen::{ElementOp, Observation, Stop, Touch};
use pto_ir::Diagnostic;
use pto_ir::ir::{
    AmoOp, Bank, Collective, CorePipe, Intrinsic, Opcode, Pipe, PipeOp, StatementKind, Type,
};

use crate::action::{Exchange, Handover, Step, Transfer, WordAccess};
use crate::check::{Area, PipeAccess, Pipes};
use crate::device::{Call, Core, Milestone};
use crate::memory::{Home, Span, Tensor};
use crate::scheduler::Task;

/// The state of one core.
#[derive(Default)]
pub(super) struct PipeCheck {
    /// Set while the core runs a block of a flagged kernel.
    pipes: RefCell<Option<Pipes>>,
    /// The intrinsic that is being decoded.
    instruction: Cell<Option<Intrinsic>>,
}

/// One call's news for the checker.
struct Reporter<'a> {
    call: Call<'a>,
    pipes: &'a mut Pipes,
}

type Outcome = Result<(), Diagnostic>;

/// The pipe that runs the caller's own code.
fn own_pipe(call: Call<'_>) -> CorePipe {
    if call.function.mode.is_simt() { CorePipe::V } else { CorePipe::S }
}

/// The tiles or the buffer that have these bytes.
fn name(core: &Core, home: Home, bytes: Range<usize>) -> String {
    if core.memory.rings(home).bytes().contains(&bytes.start) {
        return "a FIFO's slot".into();
    }
    let is_in_ub: bool = core.memory.ub().contains(&bytes.start);
    let Some(bank) = home.bank().or(is_in_ub.then_some(Bank::Ub)) else {
        let place = core.launch.place(bytes.start, &core.memory.ub());
        return place.map_or("global memory".into(), |place| place.describe(bytes));
    };
    let (kernel, mut names) = (core.kernel(), Vec::<String>::new());
    let position: u64 = (bytes.start - core.memory.tile(bank, 0, 1).address()) as u64;
    kernel.body.walk(&mut |statement| {
        let StatementKind::Allocate { result, len, offset: Some(offset) } = statement.kind else {
            return;
        };
        let (own_bank, each): (Bank, u64) = match kernel.values[result].ty {
            Type::Tile(tile) => (tile.bank, tile.element.size().into()),
            Type::Fifo(fifo) => (fifo.popped(kernel.mode).bank, fifo.popped(kernel.mode).bytes()),
            ty => (Bank::Ub, ty.element().size().into()),
        };
        if own_bank == bank && (offset..offset + len * each).contains(&position) {
            names.extend(kernel.values[result].name.iter().map(|name| format!("`{name}`")));
        }
    });
    names.dedup();
    if names.is_empty() {
        format!("byte {position} of {}", bank.title())
    } else {
        names.join(" or ")
    }
}

impl Reporter<'_> {
    fn is_global(&self, home: Home, address: usize) -> bool {
        let memory = &self.call.core.memory;
        !home.is_tile()
            && !memory.ub().contains(&address)
            && !memory.rings(home).bytes().contains(&address)
    }

    /// An access that is over when the call returns.
    fn brief(&self, pipe: CorePipe, writes: bool, home: Home, bytes: &Range<usize>) -> Outcome {
        let access = PipeAccess { pipe, writes, site: self.call.site() };
        match bytes.is_empty() {
            true => Ok(()),
            false => self.pipes.check(access, bytes, |shared| name(self.call.core, home, shared)),
        }
    }

    fn brief_span(&self, span: Span, writes: bool) -> Outcome {
        self.brief(own_pipe(self.call), writes, span.home(), &span.bytes())
    }

    fn lasting(
        &mut self,
        pipe: CorePipe,
        writes: bool,
        home: Home,
        bytes: Range<usize>,
    ) -> Outcome {
        self.brief(pipe, writes, home, &bytes)?;
        if !bytes.is_empty() {
            let is_global: bool = self.is_global(home, bytes.start);
            self.pipes.record(
                PipeAccess { pipe, writes, site: self.call.site() },
                bytes,
                is_global,
            );
        }
        Ok(())
    }

    fn tensor(&mut self, pipe: CorePipe, writes: bool, tensor: &Tensor) -> Outcome {
        runs(tensor).try_for_each(|bytes| self.lasting(pipe, writes, tensor.home(), bytes))
    }

    fn publish(&self) -> Outcome {
        self.pipes.publish(own_pipe(self.call), self.call.site())
    }
}

fn runs(tensor: &Tensor) -> impl Iterator<Item = Range<usize>> {
    let by_runs: Tensor =
        if tensor.layout.is_column_major() { tensor.transposed() } else { *tensor };
    Area::of(&by_runs).runs.into_iter()
}

impl PipeCheck {
    fn tell(
        &self,
        call: Call<'_>,
        news: impl FnOnce(&mut Reporter<'_>) -> Outcome,
    ) -> Result<(), Stop> {
        let mut pipes = self.pipes.borrow_mut();
        let Some(pipes) = pipes.as_mut() else { return Ok(()) };
        news(&mut Reporter { call, pipes }).map_err(|error| call.fail_in(call.caller.thread, error))
    }

    pub(super) fn reach(
        &self,
        task: Task<'_>,
        core: &Core,
        milestone: Milestone,
    ) -> Result<(), Stop> {
        match milestone {
            Milestone::BlockStarts(_)
                if core.launch.kernel.module.has_flags && !core.kernel().mode.is_simt() =>
            {
                self.pipes.replace(Some(Pipes::new(core.machine.settings.target.chip().family)));
                Ok(())
            }
            Milestone::BlockEnds => {
                self.pipes.take().map_or(Ok(()), Pipes::finish).map_err(|error| {
                    task.fail(error.note(format!(
                        "in `{}` on PE {}",
                        core.launch.name(),
                        core.launch.geometry.pe
                    )))
                })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn issue(&self, instruction: Intrinsic) {
        if let Some(pipes) = self.pipes.borrow_mut().as_mut() {
            self.instruction.set(Some(instruction));
            pipes.issue();
        }
    }

    pub(super) fn order(&self, call: Call<'_>, op: PipeOp, id: u32) -> Result<(), Stop> {
        self.tell(call, |it| it.pipes.order(op, id, call.site()))
    }

    pub(super) fn step(&self, call: Call<'_>, step: &Step<'_>) -> Result<(), Stop> {
        self.tell(call, |it| {
            let pipe: CorePipe = step.pipe(call.function.mode);
            step.from.iter().try_for_each(|source| it.tensor(pipe, false, source))?;
            it.tensor(pipe, true, step.to)
        })
    }

    pub(super) fn overwrite(&self, call: Call<'_>, scratch: &Tensor) -> Result<(), Stop> {
        self.tell(call, |it| it.tensor(CorePipe::V, true, scratch))
    }

    /// Indices, masks or values that decide what the current instruction does.
    pub(super) fn control(&self, call: Call<'_>, tensor: &Tensor) -> Result<(), Stop> {
        match self.instruction.get() {
            Some(instruction) if instruction.row().pipe == Pipe::Vector => {
                self.tell(call, |it| it.tensor(CorePipe::V, false, tensor))
            }
            _ => self.show(call, tensor),
        }
    }

    pub(super) fn show(&self, call: Call<'_>, tensor: &Tensor) -> Result<(), Stop> {
        self.tell(call, |it| {
            runs(tensor)
                .try_for_each(|bytes| it.brief(own_pipe(call), false, tensor.home(), &bytes))
        })
    }

    /// The library loads each chunk, perhaps adds it to others, and stores it, with its own flags between.
    pub(super) fn exchange(&self, call: Call<'_>, exchange: &Exchange) -> Result<(), Stop> {
        self.tell(call, |it| {
            let Exchange { instruction, op, own, members, staging, .. } = exchange;
            let pipes: &[CorePipe] = Opcode::Intrinsic(*instruction).library_pipes();
            it.pipes.lend_flags(pipes, call.site())?;
            let [sources, targets]: [&[Tensor]; 2] = match op {
                Collective::Broadcast | Collective::Scatter => [std::slice::from_ref(own), members],
                Collective::Gather | Collective::Reduce(_) => [members, std::slice::from_ref(own)],
            };
            if sources.iter().all(|source| source.layout.len() == 0) {
                return Ok(());
            }
            sources.iter().try_for_each(|source| it.tensor(CorePipe::Mte2, false, source))?;
            for (n, &pipe) in pipes.iter().enumerate() {
                n.checked_sub(1).inspect(|&last| it.pipes.chain(pipes[last], pipe));
                staging
                    .iter()
                    .try_for_each(|tile| it.tensor(pipe, pipe != CorePipe::Mte3, &tile.whole))?;
            }
            targets.iter().try_for_each(|target| it.tensor(CorePipe::Mte3, true, target))
        })
    }

    /// The caller takes a FIFO's slot, or gives it up. Either excludes every other use of the slot.
    pub(super) fn slot(
        &self,
        call: Call<'_>,
        handover: Handover<'_>,
        gives_up: bool,
    ) -> Result<(), Stop> {
        self.tell(call, |it| {
            let pipe: CorePipe = handover.pipe(call.function.mode, gives_up);
            it.tensor(pipe, true, handover.memory)?;
            if gives_up && handover.is_full { it.pipes.publish(pipe, call.site()) } else { Ok(()) }
        })
    }

    pub(super) fn publish(&self, call: Call<'_>) -> Result<(), Stop> {
        self.tell(call, |it| it.publish())
    }

    /// A call of a library reads or writes these spans.
    pub(super) fn spans(
        &self,
        call: Call<'_>,
        mut spans: impl Iterator<Item = (Span, bool)>,
    ) -> Result<(), Stop> {
        self.tell(call, |it| spans.try_for_each(|(span, writes)| it.brief_span(span, writes)))
    }

    pub(super) fn transfer(&self, call: Call<'_>, transfer: &Transfer) -> Result<(), Stop> {
        self.tell(call, |it| {
            if !call.function.mode.is_simt() {
                it.pipes.lend_flags(transfer.opcode.library_pipes(), call.site())?;
            }
            it.publish()?;
            transfer
                .pieces()
                .try_for_each(|[to, from]| it.brief_span(from, false).and(it.brief_span(to, true)))
        })
    }

    pub(super) fn word(&self, call: Call<'_>, access: &WordAccess) -> Result<(), Stop> {
        self.tell(call, |it| {
            let writes: bool =
                !matches!(access.op, ElementOp::Load(_)) && access.atomic.op != AmoOp::Fetch;
            if writes {
                it.publish()?;
            }
            it.brief_span(access.atomic.target, writes)?;
            access.atomic.reply.map_or(Ok(()), |reply| it.brief_span(reply, true))
        })
    }

    pub(super) fn observe(&self, call: Call<'_>, access: &Observation) -> Result<(), Stop> {
        self.tell(call, |it| {
            let &Observation { touch, element, address, is_run, .. } = access;
            if matches!(touch, Touch::Publish | Touch::Atomic { .. })
                && it.is_global(Home::Local, address)
            {
                it.publish()?;
            }
            let (size, lanes): (usize, u32) =
                (element.size() as usize, if is_run { call.lanes() } else { 1 });
            let writes: bool = !matches!(touch, Touch::Load | Touch::Poll(_));
            (0..=lanes.ilog2() as usize).filter(|lane| lanes >> lane & 1 == 1).try_for_each(
                |lane| {
                    let start: usize = address + lane * size;
                    it.lasting(own_pipe(call), writes, Home::Local, start..start + size)
                },
            )
        })
    }
}
