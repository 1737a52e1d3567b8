//! Enums that select a variant of an instruction, such as `Cmp::Ge`.

use super::Call;
use super::view::as_view;
use crate::ir::{
    CompareOp, Constant, Intrinsic, MxRule, Opcode, Operand, Pattern, ReduceOp, RoundMode, Scalar,
    StatementKind, Update,
};
use crate::stage::{KernelType, Layout, Parts, Val};

pub(super) trait Choice: Copy + 'static {
    const VARIANTS: &'static [Self];
}

macro_rules! choices {
    ($($name:ident)*) => {$(
        impl Choice for $name {
            const VARIANTS: &'static [Self] = Self::ALL;
        }

        impl KernelType for $name {
            fn __layout() -> Layout {
                Layout::One(Scalar::U8.into())
            }

            fn __parts(&self) -> Parts {
                Constant::from_bits(Scalar::U8, *self as u64).into()
            }
        }
    )*};
}

choices!(CompareOp MxRule Pattern ReduceOp RoundMode Update);

/// An operand of an intrinsic.
#[derive(Clone, Copy)]
pub(super) enum Input {
    Plain(Operand),
    /// A buffer here is turned into a view.
    Tensor(Operand),
}

pub(super) fn plain<T>(value: Val<T>) -> Vec<Input> {
    value.into_parts().leaves().into_iter().map(Input::Plain).collect()
}

pub(super) fn tensor<T>(value: Val<T>) -> Vec<Input> {
    vec![Input::Tensor(value.operand())]
}

pub(super) fn intrinsic<R: KernelType, M, C>(
    intrinsic: Intrinsic,
    inputs: &[Vec<Input>],
) -> Call<R, M, C> {
    let inputs = inputs.concat();
    Call::new(move |builder| {
        let operand = |input| match input {
            Input::Plain(operand) => operand,
            Input::Tensor(tensor) => as_view(builder, tensor),
        };
        let operands: Vec<_> = inputs.into_iter().map(operand).collect();
        Call::<R>::operation(Opcode::Intrinsic(intrinsic), &operands).emit(builder)
    })
}

/// The call that `choice` selects. It is part of the instruction, so it must be a constant.
pub(super) fn choose<R, M, C, E: Choice>(
    choice: Val<E>,
    select: impl FnOnce(E) -> Call<R, M, C>,
) -> Call<R, M, C> {
    let known = choice.operand().constant().map(|index| E::VARIANTS[index.bits() as usize]);
    let call = select(known.unwrap_or(E::VARIANTS[0]));
    if known.is_some() {
        return call;
    }
    call.after(|builder| {
        let reason = "the comparison, update, reduction, pattern, rule or rounding mode of an instruction must be a constant".into();
        builder.push(StatementKind::Invalid { reason });
    })
}

/// The intrinsic that `choice` selects.
pub(super) fn chosen<R: KernelType, M, C, E: Choice>(
    choice: Val<E>,
    select: impl FnOnce(E) -> Intrinsic,
    inputs: &[Vec<Input>],
) -> Call<R, M, C> {
    choose(choice, |known| intrinsic(select(known), inputs))
}
