//! Remote memory access.

use super::scalar::RmaElement;
use super::{Call, Symmetric};
use crate::ir::{Opcode, Unit};
use crate::stage::Val;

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

/// Defines the twelve puts and gets of one scope.
macro_rules! transfers {
    ($scope:ident in $mode:ident) => {
        transfers!($scope $mode, Put Symmetric Buffer "this PE's `src` to `dst` on `pe`",
            Blocking "": put put_bits put_mem);
        transfers!($scope $mode, Get Buffer Symmetric "`src` on `pe` to this PE's `dst`",
            Blocking "": get get_bits get_mem);
        transfers!($scope $mode, Put Symmetric Buffer "this PE's `src` to `dst` on `pe`",
            NonBlocking " It is in flight until `quiet` or a barrier.": put_nbi put_bits_nbi put_mem_nbi);
        transfers!($scope $mode, Get Buffer Symmetric "`src` on `pe` to this PE's `dst`",
            NonBlocking " It is in flight until `quiet` or a barrier.": get_nbi get_bits_nbi get_mem_nbi);
    };
    ($scope:ident $mode:ident, $direction:ident $dst:ident $src:ident $path:literal,
     $completion:ident $when:literal: $typed:ident $bits:ident $mem:ident) => {
        #[doc = concat!("Copies `count` elements from ", $path, ".", $when)]
        pub fn $typed<T: $crate::lang::scalar::RmaElement>(
            dst: Val<impl $crate::lang::$dst<Element = T>>,
            src: Val<impl $crate::lang::$src<Element = T>>,
            count: Val<usize>,
            pe: Val<u32>,
        ) -> Call<(), $mode> {
            transfers!(@call $direction $scope $completion, $crate::ir::Unit::Element, dst src count pe)
        }

        #[doc = concat!("Copies `count` aligned words of `BITS` bits from ", $path, ".", $when)]
        pub fn $bits<const BITS: usize>(
            dst: Val<impl $crate::lang::$dst>,
            src: Val<impl $crate::lang::$src>,
            count: Val<usize>,
            pe: Val<u32>,
        ) -> Call<(), $mode>
        where
            $crate::lang::Bits<BITS>: $crate::lang::RmaWidth,
        {
            let unit = <$crate::lang::Bits<BITS> as $crate::lang::RmaWidth>::UNIT;
            transfers!(@call $direction $scope $completion, unit, dst src count pe)
        }

        #[doc = concat!("Copies `count` bytes from ", $path, ".", $when)]
        pub fn $mem(
            dst: Val<impl $crate::lang::$dst>,
            src: Val<impl $crate::lang::$src>,
            count: Val<usize>,
            pe: Val<u32>,
        ) -> Call<(), $mode> {
            transfers!(@call $direction $scope $completion, $crate::ir::Unit::Byte, dst src count pe)
        }
    };
    (@call $direction:ident $scope:ident $completion:ident, $unit:expr, $($operand:ident)*) => {{
        let transfer = $crate::ir::Transfer {
            direction: $crate::ir::Direction::$direction,
            scope: $crate::ir::Scope::$scope,
            unit: $unit,
            completion: $crate::ir::Completion::$completion,
        };
        Call::operation($crate::ir::Opcode::Transfer(transfer), &[$($operand.operand()),*])
    }};
}

pub(super) use transfers;

pub(super) mod thread {
    use crate::lang::Call;
    use crate::lang::requirement::AnyMode;
    use crate::stage::Val;

    transfers!(Thread in AnyMode);
}

/// Writes `value` to the first element of `dst` on `pe`.
pub fn p<T: RmaElement>(
    dst: Val<impl Symmetric<Element = T>>,
    value: Val<T>,
    pe: Val<u32>,
) -> Call<()> {
    Call::operation(Opcode::PutValue, &[dst.operand(), value.operand(), pe.operand()])
}

/// Reads the first element of `src` on `pe`.
pub fn g<T: RmaElement>(src: Val<impl Symmetric<Element = T>>, pe: Val<u32>) -> Call<T> {
    Call::operation(Opcode::GetValue, &[src.operand(), pe.operand()])
}
