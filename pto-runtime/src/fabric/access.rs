//! Copies, atomics and additions: directly if the memory is mapped here, and else through MPI.

use std::sync::atomic::{Ordering, fence};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use pto_ir::ir::{AmoOp, Scalar, Scope};
use pto_ir::lang::{bf16, f16};

use crate::action::{Atomic, Delivery, Transfer};
use crate::memory::{Span, Tensor, WORD_BYTES};
use crate::ranks::transport;

/// Returns whether the copy went through MPI, and so is over only after a flush.
#[inline]
fn start_copy(to: Span, from: Span) -> bool {
    let is_far = !(to.is_mapped() && from.is_mapped());
    if is_far {
        transport().copy(to, from)
    } else {
        to.copy_from(from)
    }
    is_far
}

#[inline]
fn flush(is_needed: bool) {
    if is_needed {
        transport().flush();
    }
}

/// Makes the deliveries in order. They are visible to every PE on return.
#[inline]
pub(crate) fn deliver(deliveries: impl IntoIterator<Item = Delivery>) {
    let mut is_unflushed = false;
    for delivery in deliveries {
        match delivery {
            Delivery::Copy { to, from } => is_unflushed |= start_copy(to, from),
            Delivery::Atomic(atomic) => {
                flush(std::mem::take(&mut is_unflushed));
                let old = apply(&atomic);
                atomic.reply.inspect(|reply| _ = reply.swap(old));
            }
        }
    }
    flush(is_unflushed);
    fence(Ordering::SeqCst);
}

/// Copies a tensor of the same type and the same flat shape.
pub(super) fn copy(to: &Tensor, from: &Tensor) {
    let mut is_unflushed = false;
    to.zip_runs(from, |to, from| is_unflushed |= to.len() > 0 && start_copy(to, from));
    flush(is_unflushed);
}

/// Applies an atomic to its target, and returns the old bits.
#[inline]
pub(crate) fn apply(atomic: &Atomic) -> u64 {
    let Atomic { target, op, element, values: [operand, _], reply: _ } = *atomic;
    match (op, target.window()) {
        (AmoOp::Fetch, None) => target.load(),
        (AmoOp::Swap, None) => target.swap(operand),
        (AmoOp::Add, None) if element.is_integer() => target.fetch_add(operand),
        (_, None) => target.update(|old| atomic.result(old)),
        (AmoOp::Fetch, Some(_)) => transport().fetch_add(target, 0),
        (AmoOp::Add, Some(_)) if element.is_integer() => transport().fetch_add(target, operand),
        (_, Some(_)) => {
            let guess = if op == AmoOp::CompareSwap { operand } else { 0 };
            update_through_mpi(target, vec![guess], |_, old| atomic.result(old))
        }
    }
}

/// Replaces each word atomically by a loop of compare-and-swap, which starts from its guess.
/// Returns the old bits of the one that was replaced last.
fn update_through_mpi(words: Span, guesses: Vec<u64>, new: impl Fn(usize, u64) -> u64) -> u64 {
    let size = words.len() / guesses.len();
    let attempt = |&(n, old): &(usize, u64)| (words.slice(n * size, size), [old, new(n, old)]);
    let mut pending = Vec::from_iter(guesses.into_iter().enumerate());
    loop {
        let found = transport().compare_swap(&Vec::from_iter(pending.iter().map(attempt)));
        let mut answers = found.iter();
        pending.retain_mut(|(n, guess)| {
            let old = *answers.next().expect("each attempt is answered");
            std::mem::replace(guess, old) != old && new(*n, old) != old
        });
        if pending.is_empty() {
            return found[found.len() - 1];
        }
    }
}

/// Whether a transfer is more than a poll that would find nothing new.
#[inline]
pub(crate) fn may_change(transfer: &Transfer) -> bool {
    let differs = |[to, from]: [Span; 2]| read(from, |new| to.with_bytes(|old| new != old));
    !transfer.may_poll() || transfer.scope == Scope::Block || transfer.pieces().any(differs)
}

/// Aligned space of the host's for the bytes of a span.
fn with_buffer<R>(span: Span, use_it: impl FnOnce(&mut [u8]) -> R) -> R {
    let mut words = vec![0u64; span.len().div_ceil(WORD_BYTES)];
    use_it(&mut cast_slice_mut(&mut words)[..span.len()])
}

/// Lends `look` the bytes of a span.
#[inline]
pub(super) fn read<R>(span: Span, look: impl FnOnce(&[u8]) -> R) -> R {
    if span.is_mapped() {
        return span.with_bytes(look);
    }
    with_buffer(span, |bytes| {
        transport().read(span, bytes);
        look(bytes)
    })
}

/// Has `fill` set every byte of a span.
#[inline]
pub(super) fn write(span: Span, fill: impl FnOnce(&mut [u8])) {
    if span.is_mapped() {
        return span.with_bytes_mut(fill);
    }
    with_buffer(span, |bytes| {
        fill(bytes);
        transport().write(span, bytes);
    });
}

/// Adds to each element of a span atomically, also against the atomics on single elements.
pub(super) fn add(to: Span, element: Scalar, addends: &[u8]) {
    match element {
        // MPI has no 16-bit floats.
        Scalar::F16 => add_by_words(to, addends, |x: f16, y| x + y),
        Scalar::Bf16 => add_by_words(to, addends, |x: bf16, y| x + y),
        _ if !to.is_mapped() => transport().add(to, element, addends),
        Scalar::F32 => add_by_words(to, addends, |x: f32, y| x + y),
        Scalar::I8 => add_by_words(to, addends, i8::wrapping_add),
        Scalar::I16 => add_by_words(to, addends, i16::wrapping_add),
        Scalar::I32 => add_by_words(to, addends, i32::wrapping_add),
        other => unreachable!("the verifier refuses to add `{other}`"),
    }
}

/// Swaps whole words, each with as many elements as lie in it.
fn add_by_words<T: Pod>(to: Span, addends: &[u8], add: impl Fn(T, T) -> T) {
    let (words, addends) = (to.words(), cast_slice::<u8, T>(addends));
    let skipped = (to.address() - words.address()) / size_of::<T>();
    let sum = |n: usize, mut word: u64| {
        let elements = cast_slice_mut::<u64, T>(std::slice::from_mut(&mut word));
        for (element, position) in elements.iter_mut().zip(n * WORD_BYTES / size_of::<T>()..) {
            if let Some(&addend) = addends.get(position.wrapping_sub(skipped)) {
                *element = add(*element, addend);
            }
        }
        word
    };
    if !to.is_mapped() {
        update_through_mpi(words, read(words, |bytes| cast_slice(bytes).to_vec()), sum);
        return;
    }
    for n in 0..words.len() / WORD_BYTES {
        words.slice(n * WORD_BYTES, WORD_BYTES).update(|old| sum(n, old));
    }
}

/// The bits of one element, wherever it lies.
pub(crate) fn peek(element: Span) -> u64 {
    let mut word = [0; 8];
    read(element, |bytes| word[..bytes.len()].copy_from_slice(bytes));
    u64::from_le_bytes(word)
}
