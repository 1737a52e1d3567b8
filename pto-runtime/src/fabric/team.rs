//! The data of a team's collective.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use pto_ir::ir::{BinaryOp, Scalar};
use pto_ir::lang::{bf16, f16};

use super::access::read;
use crate::action::Collect;
use crate::memory::Span;

/// A reduction works on this many bytes at a time, so that its sums stay in the cache.
const REDUCED_BYTES: usize = 16 << 10;

/// Reads the parts, and returns the bytes that belong in the destination.
pub(crate) fn collect(Collect { op, element, parts, destination, .. }: &Collect) -> Vec<u8> {
    let mut result = Vec::with_capacity(destination.len());
    let Some(op) = op.combination(*element) else {
        parts
            .iter()
            .filter(|part| part.len() > 0)
            .for_each(|&part| read(part, |bytes| result.extend_from_slice(bytes)));
        return result;
    };
    for start in (0..destination.len()).step_by(REDUCED_BYTES) {
        let piece = |part: &Span| part.slice(start, REDUCED_BYTES.min(part.len() - start));
        read(piece(&parts[0]), |bytes| result.extend_from_slice(bytes));
        for part in &parts[1..] {
            read(piece(part), |terms| combine(op, *element, &mut result[start..], terms));
        }
    }
    result
}

/// Writes the result of a collective, or of another call that returns its result in a buffer.
pub(crate) fn store(destination: Span, result: &[u8]) {
    destination.write(result);
}

/// `sums[n] = sums[n] op terms[n]`, for elements that need not be aligned.
fn combine(op: BinaryOp, element: Scalar, sums: &mut [u8], terms: &[u8]) {
    fn each<T: Pod>(sums: &mut [u8], terms: &[u8], op: impl Fn(T, T) -> T) {
        let size = size_of::<T>();
        for (sum, term) in sums.chunks_exact_mut(size).zip(terms.chunks_exact(size)) {
            let new = op(pod_read_unaligned(sum), pod_read_unaligned(term));
            sum.copy_from_slice(bytes_of(&new));
        }
    }
    macro_rules! by_type {
        ([$($integer:ident $i:ty),*] [$($float:ident $f:ty),*]) => {
            match (element, op) {
                $(
                    (Scalar::$integer, BinaryOp::Add) => each(sums, terms, <$i>::wrapping_add),
                    (Scalar::$integer, BinaryOp::Mul) => each(sums, terms, <$i>::wrapping_mul),
                    (Scalar::$integer, BinaryOp::Max) => each(sums, terms, <$i>::max),
                    (Scalar::$integer, BinaryOp::Min) => each(sums, terms, <$i>::min),
                )*
                $(
                    (Scalar::$float, BinaryOp::Add) => each(sums, terms, |x: $f, y| x + y),
                    (Scalar::$float, BinaryOp::Mul) => each(sums, terms, |x: $f, y| x * y),
                    (Scalar::$float, BinaryOp::Max) => each(sums, terms, <$f>::max),
                    (Scalar::$float, BinaryOp::Min) => each(sums, terms, <$f>::min),
                )*
                (_, BinaryOp::And) => each(sums, terms, |x: u8, y| x & y),
                (_, BinaryOp::Or) => each(sums, terms, |x: u8, y| x | y),
                (_, BinaryOp::Xor) => each(sums, terms, |x: u8, y| x ^ y),
                _ => unreachable!("the verifier refuses to reduce `{element}` by `{op}`"),
            }
        };
    }
    by_type!([I8 i8, I16 i16, I32 i32, I64 i64, Isize isize, U8 u8, U16 u16, U32 u32, U64 u64, Usize usize] [F16 f16, Bf16 bf16, F32 f32, F64 f64]);
}
