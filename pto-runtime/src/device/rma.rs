//! Checks a put or get, and hands it to the fabric.

use pto_codegen::{Caller, Fault, Slice, Stop};
use pto_ir::ir::{Completion, Direction, Scope, Transfer, Unit};
use pto_ir::{Code, Diagnostic};

use super::fabric::{Copy, Remote};
use super::warp::Warp;

/// A get of up to this many bytes may be a poll, so it is compared with what it replaces.
const MAX_POLLED_BYTES: usize = 256;

impl Warp<'_> {
    /// Says whether memory may have changed.
    pub(super) fn copy(
        &mut self,
        caller: Caller<'_>,
        transfer: Transfer,
        buffers: [Slice<'_>; 2],
        count: u64,
        pe: u32,
    ) -> Result<bool, Stop> {
        let [destination, source] = buffers;
        let unit = transfer.unit.size(source.info.element);
        self.check_pe(caller, pe)?;
        for (buffer, verb) in [(source, "reads"), (destination, "writes")] {
            let available = buffer.len * u64::from(buffer.info.element.size());
            if count.checked_mul(unit.into()).is_none_or(|bytes| bytes > available) {
                return Err(self.fail(
                    caller,
                    overrun(transfer, verb, buffer, count),
                    "out of bounds",
                ));
            }
            if buffer.address & (unit as usize - 1) != 0 {
                let message = format!(
                    "{} is not aligned to the {unit} bytes of the words that are copied",
                    buffer.info.description
                );
                let error = Diagnostic::new(Code::Misaligned, message)
                    .help("copy narrower words, or bytes");
                return Err(self.fail(caller, error, ""));
            }
        }
        let (remote, local) = match transfer.direction {
            Direction::Put => (destination, source),
            Direction::Get => (source, destination),
        };
        let mut changes = true;
        let mut start = |warp: &mut Self| {
            if count > 0 {
                let remote = warp.remote(remote.address, pe, count as usize * unit as usize);
                let copy = Copy { direction: transfer.direction, local: local.address, remote };
                let may_poll = copy.direction == Direction::Get
                    && transfer.scope != Scope::Block
                    && remote.bytes <= MAX_POLLED_BYTES;
                changes = !(may_poll && warp.machine().fabric.is_current(&copy));
                match transfer.completion {
                    Completion::Blocking => warp.machine().fabric.complete([copy]),
                    Completion::NonBlocking => warp.core.issue(copy, 0),
                }
            }
            Ok(())
        };
        match transfer.scope {
            Scope::Thread => start(self),
            Scope::Warp => self.gather_warp(caller).and_then(|()| start(self)),
            Scope::Block => self.gather_block(
                caller,
                [destination.address as u64, source.address as u64, count, pe.into()],
                start,
            ),
        }?;
        Ok(changes)
    }

    /// The first element of `buffer` on `pe`.
    pub(super) fn remote_element(
        &self,
        caller: Caller<'_>,
        buffer: Slice<'_>,
        pe: u32,
    ) -> Result<Remote, Stop> {
        self.check_pe(caller, pe)?;
        if buffer.len == 0 {
            return Err(self.report(caller, Fault::Index { buffer, index: 0 }));
        }
        Ok(self.remote(buffer.address, pe, buffer.info.element.size() as usize))
    }

    pub(super) fn check_pe(&self, caller: Caller<'_>, pe: u32) -> Result<(), Stop> {
        let count = self.threads.geometry.pe_count;
        if pe < count {
            return Ok(());
        }
        let error =
            Diagnostic::new(Code::InvalidPe, format!("there is no PE {pe} in a world of {count}"));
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
            let offset = address.wrapping_sub(window.start + own * window.bytes_per_pe);
            (offset < window.bytes_per_pe).then_some(Remote { window, pe, offset, bytes })
        });
        found.expect("a kernel gets symmetric buffers only from its arguments")
    }
}

#[cold]
fn overrun(transfer: Transfer, verb: &str, buffer: Slice<'_>, count: u64) -> Diagnostic {
    let (direction, name, element) =
        (transfer.direction, &buffer.info.description, buffer.info.element);
    let (wanted, available) = match transfer.unit {
        Unit::Element => (format!("elements 0..{count}"), format!("{}", buffer.len)),
        unit => {
            let bytes = u128::from(count) * u128::from(unit.size(element));
            (format!("bytes 0..{bytes}"), format!("{}", buffer.len * u64::from(element.size())))
        }
    };
    Diagnostic::new(
        Code::OutOfBounds,
        format!("a {direction} {verb} {wanted} of {name}, which has {available}"),
    )
    .help("check the count: `put` and `get` count elements, `_bits` words and `_mem` bytes")
}
