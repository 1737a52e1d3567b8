//! The FIFOs between the two sides of a mixed kernel, and the barriers of its cores.

use std::marker::PhantomData;

use self::sealed::{Pops, Pushes};
use super::banks::{Acc, Mat};
use super::choice::{intrinsic, plain};
use super::requirement::{Cube, Exactly, Vector};
use super::scalar::TileElement;
use super::{Call, Gm, LeavesAs, Tile, View};
use crate::ir::{FifoOp, FifoType, Intrinsic, Opcode, SyncOp, Type};
use crate::stage::{Arg, KernelType, Layout};

mod sealed {
    use crate::stage::KernelType;

    #[diagnostic::on_unimplemented(
        message = "a `{Self}` is not an entry of a `{F}`",
        note = "the cube core pushes a whole entry from `Acc`, and each vector core its part from UB"
    )]
    pub trait Pushes<F>: KernelType {
        type Mode;
    }

    #[diagnostic::on_unimplemented(message = "expected a FIFO, found `{Self}`")]
    pub trait Pops<Mode>: KernelType {
        type Tile: KernelType;
    }
}

/// A queue of up to `DEPTH` matrices of `ROWS` by `COLS`, between the cube core of a block and its two vector
/// cores. `fifo!` declares one.
///
/// Each vector core handles `PART_ROWS` by `PART_COLS` of an entry: half its rows, half its columns, or all of it.
pub struct Fifo<
    T,
    const ROWS: usize,
    const COLS: usize,
    const DEPTH: usize,
    const PART_ROWS: usize,
    const PART_COLS: usize = COLS,
>(PhantomData<T>);

impl<
    T: TileElement,
    const R: usize,
    const C: usize,
    const D: usize,
    const PR: usize,
    const PC: usize,
> Fifo<T, R, C, D, PR, PC>
{
    pub(crate) const TYPE: FifoType = FifoType {
        element: T::SCALAR,
        whole: [R as u32, C as u32],
        depth: D as u32,
        part: [PR as u32, PC as u32],
    };
}

impl<
    T: TileElement,
    const R: usize,
    const C: usize,
    const D: usize,
    const PR: usize,
    const PC: usize,
> KernelType for Fifo<T, R, C, D, PR, PC>
{
    fn __layout() -> Layout {
        Layout::One(Type::Fifo(Self::TYPE))
    }
}

#[diagnostic::do_not_recommend]
impl<
    S: LeavesAs<T, Acc>,
    T,
    const R: usize,
    const C: usize,
    const D: usize,
    const PR: usize,
    const PC: usize,
> Pushes<Fifo<T, R, C, D, PR, PC>> for Tile<S, R, C, Acc>
{
    type Mode = Cube;
}

#[diagnostic::do_not_recommend]
impl<
    T: TileElement,
    const R: usize,
    const C: usize,
    const D: usize,
    const PR: usize,
    const PC: usize,
> Pushes<Fifo<T, R, C, D, PR, PC>> for Tile<T, PR, PC>
{
    type Mode = Vector;
}

impl<
    T: TileElement,
    const R: usize,
    const C: usize,
    const D: usize,
    const PR: usize,
    const PC: usize,
> Pops<Cube> for Fifo<T, R, C, D, PR, PC>
{
    type Tile = Tile<T, R, C, Mat>;
}

impl<
    T: TileElement,
    const R: usize,
    const C: usize,
    const D: usize,
    const PR: usize,
    const PC: usize,
> Pops<Vector> for Fifo<T, R, C, D, PR, PC>
{
    type Tile = Tile<T, PR, PC>;
}

/// Waits for a free slot, and sends the valid region of `tile`. The rest of the entry holds nothing.
///
/// What the core has done before is ordered before what the other side does after it pops the entry.
pub fn tpush<F, E: Pushes<F>>(fifo: Arg<F>, tile: Arg<E>) -> Call<(), E::Mode> {
    intrinsic(Intrinsic::Fifo(FifoOp::Push), &[plain(fifo), plain(tile)])
}

/// Waits for the next entry. The cube core gets it in `Mat`, and a vector core gets its part in UB.
///
/// The tile lasts until [`tfree`], which must come before the next pop.
pub fn tpop<F: Pops<Mode>, Mode>(fifo: Arg<F>) -> Call<F::Tile, Exactly<Mode>> {
    intrinsic(Intrinsic::Fifo(FifoOp::Pop), &[plain(fifo)])
}

macro_rules! of_a_fifo {
    ($($(#[$meta:meta])* $name:ident -> $result:ty = $op:ident;)*) => {$(
        $(#[$meta])*
        pub fn $name<T: TileElement, const R: usize, const C: usize, const D: usize, const PR: usize, const PC: usize>(fifo: Arg<Fifo<T, R, C, D, PR, PC>>) -> Call<$result> {
            intrinsic(Intrinsic::Fifo(FifoOp::$op), &[plain(fifo)])
        }
    )*};
}

of_a_fifo! {
    /// Gives back the slot of the entry that was popped last.
    tfree -> () = Free;
    /// Waits for a free slot, and gives the core's part of it, to be filled by stores. It lasts until [`tpush_view`].
    talloc -> View<Gm<T>> = Alloc;
    /// Sends the slot that [`talloc`] gave.
    tpush_view -> () = PushView;
    /// Like [`tpop`], but gives the core's part of the slot itself, to be read by loads.
    tpop_view -> View<Gm<T>> = PopView;
}

/// Which of the two vector cores of a mixed kernel's block this is: 0 or 1. In any other kernel it is 0.
pub fn sub_block_idx() -> Call<u32, Vector> {
    intrinsic(Intrinsic::Fifo(FifoOp::SubBlock), &[])
}

/// Waits for every core of this kind in the launch, and orders their accesses. All blocks must fit the card at once.
pub fn sync_cores<Mode>() -> Call<(), Exactly<Mode>> {
    Call::operation(Opcode::Sync(SyncOp::Cores), &[])
}

/// Like [`sync_cores`], but for the cores of both kinds.
pub fn sync_mixed_cores() -> Call<()> {
    Call::operation(Opcode::Sync(SyncOp::MixedCores), &[])
}
