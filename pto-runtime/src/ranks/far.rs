//! Atomics on a rank whose memory this one cannot address. What MPI lacks is a loop of compare-and-swap.

use pto_ir::ir::{AmoOp, BinaryOp, Constant, Direction, Opcode, Scalar};

use super::{Spot, Transport};

const WORD_BYTES: usize = 8;

/// The start of some bytes on such a rank.
#[derive(Clone, Copy)]
pub(crate) struct Far {
    pub(crate) transport: &'static dyn Transport,
    pub(crate) spot: Spot,
}

impl Far {
    /// Replaces the element by what `result` makes of it, and returns its old bits.
    pub(crate) fn update(
        self,
        op: AmoOp,
        element: Scalar,
        operand: u64,
        result: impl Fn(u64) -> u64,
    ) -> u64 {
        match op {
            AmoOp::Fetch => return self.transport.fetch_add(self.spot, 0),
            AmoOp::Add if element.is_integer() => {
                return self.transport.fetch_add(self.spot, operand);
            }
            _ => {}
        }
        let mut guess = if op == AmoOp::CompareSwap { operand } else { 0 };
        loop {
            let old = self.transport.compare_swap(&[(self.spot, [guess, result(guess)])])[0];
            if std::mem::replace(&mut guess, old) == old || result(old) == old {
                return old;
            }
        }
    }

    /// Adds to each element atomically.
    pub(crate) fn add(self, element: Scalar, addends: &[u8]) {
        let Self { transport, spot } = self;
        if !matches!(element, Scalar::F16 | Scalar::Bf16) {
            transport.add(addends.as_ptr() as usize, spot, element);
            return transport.flush();
        }
        // Allocations are padded to whole words, so the words around the elements exist.
        let (first, skipped) =
            (spot.offset / WORD_BYTES * WORD_BYTES, spot.offset % WORD_BYTES / 2);
        let mut words = vec![0u64; (spot.offset + spot.bytes - first).div_ceil(WORD_BYTES)];
        transport.copy(
            Direction::Get,
            words.as_mut_ptr() as usize,
            Spot { offset: first, bytes: size_of_val(&words[..]), ..spot },
        );
        transport.flush();
        let addends: &[u16] = bytemuck::cast_slice(addends);
        let attempt = |(n, old): (usize, u64)| {
            let mut halves: [u16; 4] = bytemuck::cast(old);
            for (half, position) in halves.iter_mut().zip(4 * n..) {
                let Some(&addend) = addends.get(position.wrapping_sub(skipped)) else { continue };
                let terms = [*half, addend].map(|bits| Constant::from_bits(element, bits.into()));
                *half = pto_ir::eval::evaluate(Opcode::Binary(BinaryOp::Add), &terms, element)
                    .expect("a sum exists")
                    .bits() as u16;
            }
            (
                Spot { offset: first + n * WORD_BYTES, bytes: WORD_BYTES, ..spot },
                [old, bytemuck::cast(halves)],
            )
        };
        let mut pending = Vec::from_iter(words.into_iter().enumerate());
        while !pending.is_empty() {
            let found =
                transport.compare_swap(&Vec::from_iter(pending.iter().copied().map(attempt)));
            pending = pending
                .into_iter()
                .zip(found)
                .filter(|&((_, old), found)| old != found)
                .map(|((n, _), found)| (n, found))
                .collect();
        }
    }
}
