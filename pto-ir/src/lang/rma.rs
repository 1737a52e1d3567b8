//! Remote memory access.

use super::scalar::RmaElement;
use super::{Call, Storable, Symmetric};
use crate::ir::{Opcode, Operand, Scalar, Transfer, Unit};
use crate::stage::{Arg, Parts, Val};

/// A width in bits, as a type.
pub enum Bits<const BITS: usize> {}

/// A width that `put_bits` and `get_bits` can move: 8, 16, 32, 64 or 128.
#[diagnostic::on_unimplemented(
    message = "RMA moves words of 8, 16, 32, 64 or 128 bits, not `{Self}`"
)]
pub trait RmaWidth {
    #[doc(hidden)]
    const UNIT: Unit;
}

macro_rules! widths {
    ($($bits:literal $unit:ident),*) => {$(
        impl RmaWidth for Bits<$bits> {
            const UNIT: Unit = Unit::$unit;
        }
    )*};
}

widths!(8 Bits8, 16 Bits16, 32 Bits32, 64 Bits64, 128 Bits128);

/// Emits a put or get. A PE may be an `i32` and an element an `f64` or narrow, as in the vendors' calls.
pub(super) fn transfer<M>(mut transfer: Transfer, operands: &[Operand]) -> Call<(), M> {
    let mut operands = operands.to_vec();
    Call::new(move |builder| {
        let element: Scalar = builder.scalar_of(operands[0]);
        if transfer.unit == Unit::Element && !element.supports_rma() {
            transfer.unit = if element.is_narrow() { Unit::Bits8 } else { Unit::Bits64 };
        }
        operands[3] = builder.cast(operands[3], Scalar::U32);
        builder.effect(Opcode::Transfer(transfer), &operands);
        Parts::unit()
    })
}

/// Emits `call` for a count of `T`s, which it gets as a count of the elements that the IR sees in `buffers`.
pub(super) fn counted<T: Storable, M: 'static>(
    buffers: [Operand; 2],
    count: Arg<usize>,
    call: impl FnOnce(Val<usize>) -> Call<(), M> + 'static,
) -> Call<(), M> {
    Call::new(move |builder| {
        let record = T::__record();
        buffers.into_iter().for_each(|buffer| builder.annotate(buffer, &record));
        call(Val::from_parts(builder.in_words(count.operand(), &record).into())).emit(builder)
    })
}

/// The body of a put or get: `transfer_call!(Put Warp Blocking Contiguous, unit, operands)`.
macro_rules! transfer_call {
    ($direction:ident $scope:ident $completion:ident Signalled($update:ident), $unit:expr, $($operand:ident)*) => {
        $crate::lang::choice::choose($update, |update| {
            $crate::lang::rma::transfer_call!(@ $direction $scope $completion $crate::ir::Form::Signalled(update), $unit, $($operand)*)
        })
    };
    ($direction:ident $scope:ident $completion:ident $form:ident, $unit:expr, $($operand:ident)*) => {
        $crate::lang::rma::transfer_call!(@ $direction $scope $completion $crate::ir::Form::$form, $unit, $($operand)*)
    };
    (@ $direction:ident $scope:ident $completion:ident $form:expr, $unit:expr, $($operand:ident)*) => {
        $crate::lang::rma::transfer(
            $crate::ir::Transfer {
                direction: $crate::ir::Direction::$direction,
                scope: $crate::ir::Scope::$scope,
                unit: $unit,
                completion: $crate::ir::Completion::$completion,
                form: $form,
            },
            &[$($operand.operand()),*],
        )
    };
}

/// Defines the puts and gets of one scope.
macro_rules! transfers {
    ($scope:ident in $mode:ident) => {
        use $crate::ir::Unit;

        use $crate::lang::scalar::{RmaElement, SignalWord};
        use $crate::lang::{Bits, Buffer, LocalMemory, RmaWidth, Symmetric, SymmetricMemory, Transferable, Update};

        transfers!($scope $mode, Blocking "": put put_bits put_mem, get get_bits get_mem, put_signal);
        transfers!($scope $mode, NonBlocking " It is in flight until `quiet` or a barrier.":
            put_nbi put_bits_nbi put_mem_nbi, get_nbi get_bits_nbi get_mem_nbi, put_signal_nbi);
        transfers!(@strided $scope $mode, Put Symmetric Buffer put iput);
        transfers!(@strided $scope $mode, Get Buffer Symmetric get iget);
    };
    ($scope:ident $mode:ident, $completion:ident $when:literal: $($put:ident)*, $($get:ident)*, $signal:ident) => {
        transfers!($scope $mode, Put SymmetricMemory LocalMemory "this PE's `src` to `dst` on `pe`", $completion $when: $($put)*);
        transfers!($scope $mode, Get LocalMemory SymmetricMemory "`src` on `pe` to this PE's `dst`", $completion $when: $($get)*);

        #[doc = concat!("A [`put`], and then an update of `signal` on `pe` that proves its arrival.", $when)]
        pub fn $signal<T: Transferable, W: SignalWord>(
            dst: Arg<impl SymmetricMemory<Stored = T>>,
            src: Arg<impl LocalMemory<Stored = T>>,
            count: Arg<usize>,
            signal: Arg<impl Symmetric<Element = W>>,
            value: Arg<W>,
            update: Arg<Update>,
            pe: Arg<u32>,
        ) -> Call<(), $mode> {
            $crate::lang::rma::counted::<T, _>([dst.operand(), src.operand()], count, move |count| {
                $crate::lang::rma::transfer_call!(Put $scope $completion Signalled(update), Unit::Element, dst src count pe signal value)
            })
        }
    };
    ($scope:ident $mode:ident, $direction:ident $dst:ident $src:ident $path:literal,
     $completion:ident $when:literal: $typed:ident $bits:ident $mem:ident) => {
        #[doc = concat!("Copies `count` elements from ", $path, ".", $when)]
        pub fn $typed<T: Transferable>(
            dst: Arg<impl $dst<Stored = T>>,
            src: Arg<impl $src<Stored = T>>,
            count: Arg<usize>,
            pe: Arg<u32>,
        ) -> Call<(), $mode> {
            $crate::lang::rma::counted::<T, _>([dst.operand(), src.operand()], count, move |count| {
                $crate::lang::rma::transfer_call!($direction $scope $completion Contiguous, Unit::Element, dst src count pe)
            })
        }

        #[doc = concat!("Copies `count` aligned words of `BITS` bits from ", $path, ".", $when)]
        pub fn $bits<const BITS: usize>(
            dst: Arg<impl $dst>,
            src: Arg<impl $src>,
            count: Arg<usize>,
            pe: Arg<u32>,
        ) -> Call<(), $mode>
        where
            Bits<BITS>: RmaWidth,
        {
            $crate::lang::rma::transfer_call!($direction $scope $completion Contiguous, Bits::<BITS>::UNIT, dst src count pe)
        }

        #[doc = concat!("Copies `count` bytes from ", $path, ".", $when)]
        pub fn $mem(
            dst: Arg<impl $dst>,
            src: Arg<impl $src>,
            count: Arg<usize>,
            pe: Arg<u32>,
        ) -> Call<(), $mode> {
            $crate::lang::rma::transfer_call!($direction $scope $completion Contiguous, Unit::Byte, dst src count pe)
        }
    };
    (@strided $scope:ident $mode:ident, $direction:ident $dst:ident $src:ident $plain:ident $name:ident) => {
        #[doc = concat!("A [`", stringify!($plain), "`] of `src[n * src_stride]` to `dst[n * dst_stride]`, for `n` below `count`.")]
        pub fn $name<T: RmaElement>(
            dst: Arg<impl $dst<Element = T>>,
            src: Arg<impl $src<Element = T>>,
            dst_stride: Arg<usize>,
            src_stride: Arg<usize>,
            count: Arg<usize>,
            pe: Arg<u32>,
        ) -> Call<(), $mode> {
            $crate::lang::rma::transfer_call!($direction $scope Blocking Strided, Unit::Element, dst src count pe dst_stride src_stride)
        }
    };
}

pub(super) use {transfer_call, transfers};

pub(super) mod thread {
    use crate::lang::Call;
    use crate::lang::requirement::AnyMode;
    use crate::lang::team::team_collectives;
    use crate::stage::Arg;

    transfers!(Thread in AnyMode);
    team_collectives!(Thread in AnyMode);
}

/// Writes `value` to the first element of `dst` on `pe`.
pub fn p<T: RmaElement>(
    dst: Arg<impl Symmetric<Element = T>>,
    value: Arg<T>,
    pe: Arg<u32>,
) -> Call<()> {
    Call::operation(Opcode::PutValue, &[dst.operand(), value.operand(), pe.operand()])
}

/// Reads the first element of `src` on `pe`.
pub fn g<T: RmaElement>(src: Arg<impl Symmetric<Element = T>>, pe: Arg<u32>) -> Call<T> {
    Call::operation(Opcode::GetValue, &[src.operand(), pe.operand()])
}
