//! Indivisible accesses to single elements. Every address that arrives here is that of checked,
//! aligned device memory, which a launch keeps alive.

#![expect(
    unsafe_code,
    reason = "device memory is shared with running kernels, so it has no references"
)]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use pto_ir::eval::evaluate;
use pto_ir::ir::{AmoOp, BinaryOp, Constant, Opcode, Scalar};

/// An atomic with the bits of its values.
#[derive(Clone, Copy)]
pub(super) struct Atomic {
    pub(super) op: AmoOp,
    pub(super) element: Scalar,
    pub(super) values: [u64; 2],
}

impl Atomic {
    /// What an element that holds `old` becomes.
    pub(super) fn result(self, old: u64) -> u64 {
        let [first, second] = self.values;
        match self.op {
            AmoOp::Fetch => old,
            AmoOp::Swap => first,
            AmoOp::CompareSwap if old == first => second,
            AmoOp::CompareSwap => old,
            AmoOp::Add if self.element.is_float() => {
                let terms = [old, first].map(|bits| Constant::from_bits(self.element, bits));
                evaluate(Opcode::Binary(BinaryOp::Add), &terms, self.element)
                    .expect("a sum exists")
                    .bits()
            }
            AmoOp::Add => Constant::from_bits(self.element, old.wrapping_add(first)).bits(),
            AmoOp::And => old & first,
            AmoOp::Or => old | first,
            AmoOp::Xor => old ^ first,
        }
    }

    /// Returns the old bits.
    #[inline]
    pub(super) fn apply(self, address: usize) -> u64 {
        macro_rules! on {
            ($atomic:ident) => {{
                // SAFETY: see the module's comment.
                let word = unsafe { $atomic::from_ptr(address as _) };
                let update = |old| Some(self.result(u64::from(old)) as _).filter(|&new| new != old);
                u64::from(match self.op {
                    AmoOp::Fetch => word.load(SeqCst),
                    AmoOp::Swap => word.swap(self.values[0] as _, SeqCst),
                    AmoOp::Add if self.element.is_integer() => {
                        word.fetch_add(self.values[0] as _, SeqCst)
                    }
                    _ => word.fetch_update(SeqCst, SeqCst, update).unwrap_or_else(|same| same),
                })
            }};
        }
        match self.element.size() {
            1 => on!(AtomicU8),
            2 => on!(AtomicU16),
            4 => on!(AtomicU32),
            _ => on!(AtomicU64),
        }
    }
}

pub(super) fn load(address: usize, element: Scalar) -> Constant {
    Constant::from_bits(
        element,
        Atomic { op: AmoOp::Fetch, element, values: [0; 2] }.apply(address),
    )
}

pub(super) fn store(address: usize, element: Scalar, bits: u64) {
    Atomic { op: AmoOp::Swap, element, values: [bits, 0] }.apply(address);
}

/// Not indivisible.
pub(super) fn write_bytes(address: usize, bytes: &[u8]) {
    // SAFETY: see the module's comment.
    unsafe { (address as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
}
