//! Checks a put, a get or a remote atomic, and hands it to the fabric.

use pto_codegen::{Caller, ElementCall, ElementOp, ElementReply, Fault, Slice, Stop, TransferCall};
use pto_ir::ir::{Amo, AmoOp, Completion, Direction, Form, Reply, Scope, Unit};
use pto_ir::{Code, Diagnostic};

use super::fabric::{Copy, Delivery, Remote};
use super::in_flight::InFlight;
use super::trail::Write;
use super::warp::Warp;
use super::words::{self, Atomic};

/// A get of up to this many bytes may be a poll, so it is compared with what it replaces.
pub(super) const MAX_POLLED_BYTES: usize = 256;

impl Warp<'_> {
    /// Says whether memory may have changed.
    pub(super) fn copy(
        &mut self,
        caller: Caller<'_>,
        call: &TransferCall<'_>,
    ) -> Result<bool, Stop> {
        let TransferCall { transfer, destination, source, count, pe, strides, signal, engine: _ } =
            *call;
        self.check_pe(caller, pe)?;
        check_sides(call).map_err(|error| self.fail(caller, error, ""))?;
        let update = match (transfer.form, signal) {
            (Form::Signalled(update), Some((signal, value))) => {
                let atomic =
                    Atomic { op: update.into(), element: signal.info.element, values: [value, 0] };
                Some((self.first_element(caller, signal, pe)?, atomic))
            }
            _ => None,
        };
        let arguments = (
            destination.address,
            source.address,
            count,
            pe,
            strides,
            signal.map(|(word, value)| (word.address, value)),
        );
        let mut changes = true;
        self.together(caller, transfer.scope, &arguments, |warp| {
            let fabric = &warp.machine().fabric;
            if let Some((target, _)) = update {
                warp.note_write(caller, fabric.map(target), None);
                if transfer.completion == Completion::Blocking {
                    warp.core.land_before_signal(warp.task)?;
                }
            }
            if let Some(clock) = warp.clock(caller) {
                return warp.copy_timed(clock, caller, call, update).map(|may| changes = may);
            }
            changes = warp.may_change(call);
            if warp.machine().is_checked() {
                return warp.copy_checked(caller, call, update);
            }
            let update =
                update.map(|(target, atomic)| Delivery::Atomic { target, atomic, reply: None });
            let mut deliveries = warp.pieces(call).map(Delivery::Copy).chain(update);
            if transfer.completion == Completion::NonBlocking {
                return deliveries.try_for_each(|delivery| {
                    warp.core.issue(warp.task, InFlight::new(delivery, None))
                });
            }
            fabric.complete(deliveries);
            Ok(())
        })?;
        Ok(changes)
    }

    /// Whether the transfer is more than a poll that finds nothing new.
    pub(super) fn may_change(&self, call: &TransferCall<'_>) -> bool {
        call.transfer.direction == Direction::Put
            || call.transfer.scope == Scope::Block
            || call.count > MAX_POLLED_BYTES as u64
            || self.pieces(call).any(|copy| {
                copy.remote.bytes > MAX_POLLED_BYTES || !self.machine().fabric.is_current(&copy)
            })
    }

    /// The contiguous parts of a checked transfer.
    pub(super) fn pieces(&self, call: &TransferCall<'_>) -> impl Iterator<Item = Copy> {
        let (direction, count) = (call.transfer.direction, call.count as usize);
        let unit = call.transfer.unit.size(call.source.info.element) as usize;
        let (pieces, bytes) =
            if call.strides == [1; 2] { (count.min(1), count * unit) } else { (count, unit) };
        (0..pieces).map(move |n| {
            let [to, from] = [(call.destination, call.strides[0]), (call.source, call.strides[1])]
                .map(|(buffer, stride)| buffer.address + n * stride as usize * unit);
            let (remote, local) = if direction == Direction::Put { (to, from) } else { (from, to) };
            Copy { direction, local, remote: self.remote(remote, call.pe, bytes) }
        })
    }

    #[inline]
    pub(super) fn touch_element(
        &self,
        caller: Caller<'_>,
        call: &ElementCall<'_>,
    ) -> Result<ElementReply, Stop> {
        let (target, element) =
            (self.first_element(caller, call.buffer, call.pe)?, call.buffer.info.element);
        let Amo { op, reply } = match call.op {
            ElementOp::Load(_) => Amo { op: AmoOp::Fetch, reply: Reply::Returned },
            ElementOp::Store(_) => Amo { op: AmoOp::Swap, reply: Reply::Discarded },
            ElementOp::Amo(amo) => amo,
        };
        let (atomic, fabric) =
            (Atomic { op, element, values: call.values }, &self.machine().fabric);
        let address = fabric.map(target);
        call.fetched.map_or(Ok(()), |fetched| self.check_first(caller, fetched))?;
        if op != AmoOp::Fetch && reply != Reply::Deferred {
            self.core.land_before_signal(self.task)?;
        }
        let (old, unwritten) = match call.fetched {
            _ if self.machine().is_checked() => self.touch_checked(caller, call, target, atomic)?,
            _ if let Some(clock) = self.clock(caller) => {
                self.touch_timed(clock, caller, call, target, atomic)?
            }
            None => (fabric.apply(target, atomic), 0),
            Some(fetched) => {
                let delivery = Delivery::Atomic { target, atomic, reply: Some(fetched.address) };
                self.core.issue(self.task, InFlight::new(delivery, None))?;
                (fabric.apply(target, Atomic { op: AmoOp::Fetch, ..atomic }), 0)
            }
        };
        let new = atomic.result(old);
        if new != old || reply == Reply::Discarded {
            self.note_write(caller, address, Some(new));
            return Ok(ElementReply { old, changes: true, unwritten });
        }
        // A failed attempt to take a lock changes nothing, so its loop can be parked.
        self.polled.set(fabric.far(target).is_none().then_some((address, element)));
        let changes =
            call.fetched.is_some_and(|fetched| words::load(fetched.address, element).bits() != old);
        Ok(ElementReply { old, changes, unwritten })
    }

    #[inline]
    pub(super) fn note_write(&self, caller: Caller<'_>, address: usize, value: Option<u64>) {
        self.core.trail.note_write(Write { address, value, location: self.location(caller) });
    }

    /// The first element of `buffer` on `pe`.
    #[inline]
    fn first_element(
        &self,
        caller: Caller<'_>,
        buffer: Slice<'_>,
        pe: u32,
    ) -> Result<Remote, Stop> {
        self.check_pe(caller, pe)?;
        self.check_first(caller, buffer)?;
        Ok(self.remote(buffer.address, pe, buffer.info.element.size() as usize))
    }

    #[inline]
    fn check_first(&self, caller: Caller<'_>, buffer: Slice<'_>) -> Result<(), Stop> {
        if buffer.len == 0 {
            Err(self.report(caller, Fault::Index { buffer, index: 0 }))
        } else {
            Ok(())
        }
    }

    #[inline]
    pub(super) fn check_pe(&self, caller: Caller<'_>, pe: u32) -> Result<(), Stop> {
        let count = self.threads.geometry.pe_count;
        if pe < count {
            return Ok(());
        }
        let signed =
            if (pe as i32) < 0 { format!(" (as an `i32`, {})", pe as i32) } else { String::new() };
        let error = Diagnostic::new(
            Code::InvalidPe,
            format!("there is no PE {pe}{signed} in a world of {count}"),
        );
        Err(self.fail(
            caller,
            error.help("wrap round with `% n_pes()`"),
            format!("PE numbers run from 0 to {}", count - 1),
        ))
    }

    /// The first `bytes`, which are not none, of a symmetric buffer on `pe`.
    pub(super) fn remote(&self, address: usize, pe: u32, bytes: usize) -> Remote {
        let own = self.threads.geometry.pe as usize;
        let found = self.core.launch.windows.iter().find_map(|&window| {
            let offset = address.wrapping_sub(window.start).wrapping_sub(own * window.bytes_per_pe);
            (offset < window.bytes_per_pe).then_some(Remote { window, pe, offset, bytes })
        });
        found.expect("a kernel gets symmetric buffers only from its arguments")
    }
}

fn check_sides(call: &TransferCall<'_>) -> Result<(), Diagnostic> {
    let TransferCall { transfer, destination, source, count, strides, signal, .. } = *call;
    if count == 0 {
        return Ok(());
    }
    let unit = transfer.unit.size(source.info.element);
    for (buffer, stride, verb) in
        [(source, strides[1], "reads"), (destination, strides[0], "writes")]
    {
        let name = &buffer.info.description;
        if stride == 0 {
            let error =
                Diagnostic::new(Code::InvalidTransfer, format!("the stride of {name} is 0"));
            return Err(error.help("a stride is at least 1, which means consecutive elements"));
        }
        let reach = u128::from(count - 1) * u128::from(stride) + 1;
        if reach.saturating_mul(unit.into())
            > (buffer.len * u64::from(buffer.info.element.size())).into()
        {
            return Err(overrun(call, verb, buffer, reach));
        }
        if buffer.address & (unit as usize - 1) != 0 {
            let message =
                format!("{name} is not aligned to the {unit} bytes of the words that are copied");
            return Err(
                Diagnostic::new(Code::Misaligned, message).help("copy narrower words, or bytes")
            );
        }
    }
    let payload = destination.address..destination.address + count as usize * unit as usize;
    match signal {
        Some((word, _))
            if word.address < payload.end
                && payload.start < word.address + word.info.element.size() as usize =>
        {
            let (signal, data) = (&word.info.description, &destination.info.description);
            let error = Diagnostic::new(
                Code::InvalidTransfer,
                format!("the signal, {signal}, overlaps what is put into {data}"),
            );
            Err(error.help("give the signal a word of its own, outside the payload"))
        }
        _ => Ok(()),
    }
}

/// `reach` is in units.
#[cold]
fn overrun(call: &TransferCall<'_>, verb: &str, buffer: Slice<'_>, reach: u128) -> Diagnostic {
    let (direction, name, element) =
        (call.transfer.direction, &buffer.info.description, buffer.info.element);
    let (wanted, available) = match call.transfer.unit {
        Unit::Element => (format!("elements 0..{reach}"), buffer.len),
        unit => {
            let bytes = reach.saturating_mul(unit.size(element).into());
            (format!("bytes 0..{bytes}"), buffer.len * u64::from(element.size()))
        }
    };
    Diagnostic::new(
        Code::OutOfBounds,
        format!("a {direction} {verb} {wanted} of {name}, which has {available}"),
    )
    .help("check the count: `put` and `get` count elements, `_bits` words and `_mem` bytes")
}
