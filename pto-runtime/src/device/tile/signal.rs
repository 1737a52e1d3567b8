//! `tnotify`, `twait` and `ttest`.

#![expect(unsafe_code, reason = "signals are atomic words in device memory")]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use pto_codegen::Stop;
use pto_ir::Code;
use pto_ir::eval::holds;
use pto_ir::ir::{CompareOp, Constant, Type, Update};

use super::operands::{Instruction, View};
use super::tensor::{Layout, Tensor};
use super::{Outcome, fault};

/// A condition on some signals.
pub(super) struct Signals<'a> {
    name: &'a str,
    words: Tensor,
    op: CompareOp,
    value: i128,
}

impl Signals<'_> {
    /// The position and value of the first signal that does not meet the condition.
    fn first_failure(&self) -> Option<(usize, i128)> {
        let element = self.words.element();
        // SAFETY: the tensor's elements are valid and aligned.
        let load = |address: usize| unsafe {
            if element.size() == 4 {
                AtomicU32::from_ptr(address as _).load(SeqCst).into()
            } else {
                AtomicU64::from_ptr(address as _).load(SeqCst)
            }
        };
        let values = self
            .words
            .addresses()
            .map(|address| Constant::from_bits(element, load(address)).as_integer());
        values.enumerate().find(|&(_, found)| !holds(self.op, found, self.value))
    }

    pub(super) fn hold(&self) -> bool {
        self.first_failure().is_none()
    }
}

impl<'a> Instruction<'a> {
    /// All of a view, or the first element of a buffer.
    fn signal_words(&mut self) -> Outcome<(&'a str, Tensor)> {
        let (is_buffer, mut view) = (matches!(self.peek(), Some(Type::Buffer(..))), self.view());
        if is_buffer {
            if view.layout.len() == 0 {
                return fault(
                    Code::OutOfBounds,
                    format!("the signal, {}, is empty", view.name),
                    "check its index",
                );
            }
            view = View { layout: Layout::matrix(1, 1, 0), ..view };
        }
        Ok((view.name, self.tensor(&view)))
    }

    pub(super) fn signals(&mut self, op: CompareOp) -> Outcome<Signals<'a>> {
        let (name, words) = self.signal_words()?;
        Ok(Signals { name, words, op, value: self.scalar().as_integer() })
    }

    pub(super) fn notify(&mut self, update: Update) -> Outcome {
        let ((_, word), bits) = (self.signal_words()?, self.word());
        // SAFETY: the tensor has one element, which is valid and aligned.
        unsafe {
            match (word.element().size(), update) {
                (4, Update::Set) => {
                    AtomicU32::from_ptr(word.address() as _).store(bits as u32, SeqCst)
                }
                (4, Update::Add) => {
                    _ = AtomicU32::from_ptr(word.address() as _).fetch_add(bits as u32, SeqCst)
                }
                (_, Update::Set) => AtomicU64::from_ptr(word.address() as _).store(bits, SeqCst),
                (_, Update::Add) => {
                    _ = AtomicU64::from_ptr(word.address() as _).fetch_add(bits, SeqCst)
                }
            }
        }
        Ok(())
    }

    pub(super) fn wait_for_signals(&mut self, op: CompareOp) -> Outcome {
        let (signals, warp) = (self.signals(op)?, self.warp);
        warp.core.poll_until(warp.task, || signals.hold()).map_err(|Stop| {
            let (position, found) = signals.first_failure().unwrap_or_default();
            let Signals { name, value, .. } = signals;
            warp.abandon(
                self.caller,
                &format!("for element {position} of {name} to be `{op}` {value}; it is {found}"),
            )
            .into()
        })
    }
}
