//! The operand and result types of each opcode.

use super::types::{BOOL, U32, USIZE, is_index, is_number};
use crate::ir::{AtomicOp, BinaryOp, CompareOp, Opcode, Scalar, Space, Type, UnaryOp, Vote};

/// Whether `opcode` takes operands of these types and yields `result`.
pub(crate) fn accepts(opcode: Opcode, operands: &[Type], result: Option<Type>) -> bool {
    use Type::{Buffer, Scalar as Of};
    let yields = |ty: Type| result == Some(ty);
    let is_peer = |ty: &Type| ty.space() == Some(Space::Peer);
    match opcode {
        Opcode::Intrinsic(intrinsic) => super::intrinsic::accepts(intrinsic, operands, result),
        // These name their PE in an operand, or act on this PE only.
        Opcode::Atomic(_) | Opcode::Transfer(_) | Opcode::Amo(_)
            if operands.iter().any(is_peer) =>
        {
            false
        }
        Opcode::Unary(op) => matches!(*operands, [Of(x)] if unary(op, x) && yields(Of(x))),
        Opcode::Binary(op) => {
            matches!(*operands, [Of(x), Of(y)] if binary(op, x, y) && yields(Of(x)))
        }
        Opcode::Compare(op) => {
            let is_ordering = !matches!(op, CompareOp::Eq | CompareOp::Ne);
            matches!(*operands, [Of(x), Of(y)] if x == y && !x.is_narrow() && !(is_ordering && is_packed(x)))
                && yields(BOOL)
        }
        Opcode::MulAdd => {
            matches!(*operands, [Of(x), Of(y), Of(z)]
                if x == y && y == z && (x.is_float() || is_packed(x)) && yields(Of(x)))
        }
        Opcode::Select => matches!(*operands, [BOOL, Of(x), Of(y)] if x == y && yields(Of(x))),
        Opcode::Cast => matches!((operands, result), (&[Of(from)], Some(Of(to)))
            if (is_number(from) && is_number(to)) || (from == Scalar::Bool && to.is_integer())
                || (from.is_narrow() && to == Scalar::F32)
                || (from == Scalar::F32 && to.is_narrow() && to != Scalar::F8e8m0)),
        Opcode::Bitcast => matches!((operands, result), (&[Of(from)], Some(Of(to)))
            if from.size() == to.size() && from != Scalar::Bool && to != Scalar::Bool),
        Opcode::CheckIndex => {
            matches!(*operands, [index, USIZE] if is_index(index)) && yields(USIZE)
        }
        Opcode::Identity(_) => operands.is_empty() && yields(U32),
        Opcode::Len => matches!(operands, [Buffer(..)]) && yields(USIZE),
        Opcode::Slice => {
            matches!(*operands, [buffer @ Buffer(..), start] | [buffer @ Buffer(..), start, USIZE]
                if is_index(start) && yields(buffer))
        }
        Opcode::Reinterpret => {
            matches!((operands, result), (&[Buffer(from, _)], Some(Buffer(to, _))) if from == to)
        }
        Opcode::Local => {
            matches!(*operands, [Buffer(Space::Sym, element)] if yields(Buffer(Space::Gm, element)))
        }
        Opcode::Load(_) => {
            matches!(*operands, [Buffer(_, element), index] if is_index(index) && yields(Of(element)))
        }
        Opcode::Store(_) => {
            matches!(*operands, [Buffer(_, element), index, Of(value)] if is_index(index) && value == element)
                && result.is_none()
        }
        Opcode::Atomic(op) => matches!(*operands, [Buffer(space, element), ref values @ ..]
            if op.supports(space, element)
                && values.len() == if op == AtomicOp::Cas { 2 } else { 1 }
                && values.iter().all(|&value| value == Of(element))
                && yields(Of(element))),
        Opcode::Vote(vote) => {
            operands == [BOOL] && yields(if vote == Vote::Ballot { U32 } else { BOOL })
        }
        Opcode::Shuffle(_) => {
            matches!(*operands, [Of(x), U32, U32] if x.supports_shuffle() && yields(Of(x)))
        }
        Opcode::Reduce(_) => {
            matches!(*operands, [Of(x)] if x.supports_reduction() && yields(Of(x)))
        }
        Opcode::Sync(_) => operands.is_empty() && result.is_none(),
        Opcode::Transfer(transfer) => {
            super::shmem::transfer(transfer, operands) && result.is_none()
        }
        Opcode::Amo(amo) => super::shmem::amo(amo, operands) == Some(result),
        Opcode::PutValue => {
            matches!(*operands, [Buffer(Space::Sym, element), Of(value), U32]
                if element == value && element.supports_rma())
                && result.is_none()
        }
        Opcode::GetValue => matches!(*operands, [Buffer(Space::Sym, element), U32]
            if element.supports_rma() && yields(Of(element))),
    }
}

fn is_packed(scalar: Scalar) -> bool {
    scalar.packed_half().is_some()
}

fn unary(op: UnaryOp, x: Scalar) -> bool {
    use UnaryOp::*;
    match op {
        Neg | Abs => x.is_signed() || x.is_float() || is_packed(x),
        WrappingAbs => x.is_signed(),
        Not => x.is_integer() || x == Scalar::Bool,
        WrappingNeg | CountOnes | LeadingZeros | TrailingZeros | SwapBytes | ReverseBits
        | Isqrt => x.is_integer(),
        Sqrt | Cbrt | Floor | Ceil | Trunc | Round | RoundTiesEven | Exp | Exp2 | ExpM1 | Ln
        | Ln1p | Log2 | Log10 | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh | Erf => {
            x.is_float()
        }
    }
}

fn binary(op: BinaryOp, x: Scalar, y: Scalar) -> bool {
    use BinaryOp::*;
    match op {
        Add | Sub | Mul | Div | Min | Max => x == y && x != Scalar::Bool && !x.is_narrow(),
        Rem => x == y && is_number(x),
        WrappingAdd | WrappingSub | WrappingMul | SaturatingAdd | SaturatingSub | SaturatingMul => {
            x == y && x.is_integer()
        }
        And | Or | Xor => x == y && (x.is_integer() || x == Scalar::Bool),
        Shl | Shr | WrappingShl | WrappingShr | RotateLeft | RotateRight => {
            x.is_integer() && y.is_integer()
        }
        Pow | WrappingPow => x.is_integer() && y == Scalar::U32,
        Powi => x.is_float() && y == Scalar::I32,
        Powf | Atan2 | Hypot | Copysign => x == y && x.is_float(),
    }
}
