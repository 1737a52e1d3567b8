//! Transfers of tensors between PEs, and the signals that announce them.

use std::marker::PhantomData;

use super::choice::{chosen, intrinsic, plain, tensor};
use super::requirement::Vector;
use super::scalar::{SignalWord, TileAddend, TileElement};
use super::{Call, Cmp, Global, LocalTensor, RemoteTensor, Tile, Update};
use crate::ir::{CommOp, Intrinsic, Type};
use crate::stage::{Arg, KernelType, Layout, Val};

/// A tile of `T` in UB for a transfer to pass through, or a pair of them for ping-pong.
#[diagnostic::on_unimplemented(
    message = "expected a UB tile of `{T}`, or a pair of equal ones, found `{Self}`"
)]
pub trait Staging<T>: KernelType {}

#[diagnostic::do_not_recommend]
impl<T: TileElement, const R: usize, const C: usize> Staging<T> for Tile<T, R, C> {}
#[diagnostic::do_not_recommend]
impl<T: TileElement, const R: usize, const C: usize> Staging<T> for (Tile<T, R, C>, Tile<T, R, C>) {}

/// Copies `src` to `dst`, which has the same shape, in chunks of the staging tile's size.
pub fn tput<T: TileElement>(
    dst: Arg<impl RemoteTensor<T>>,
    src: Arg<impl LocalTensor<T>>,
    staging: Arg<impl Staging<T>>,
) -> Call<(), Vector> {
    intrinsic(Intrinsic::Comm(CommOp::Put), &[tensor(dst), tensor(src), plain(staging)])
}

/// Like [`tput`], but adds to each element of `dst` atomically.
pub fn tput_add<T: TileAddend>(
    dst: Arg<impl RemoteTensor<T>>,
    src: Arg<impl LocalTensor<T>>,
    staging: Arg<impl Staging<T>>,
) -> Call<(), Vector> {
    intrinsic(Intrinsic::Comm(CommOp::PutAdd), &[tensor(dst), tensor(src), plain(staging)])
}

/// Like [`tput`], but `src` is the remote side.
pub fn tget<T: TileElement>(
    dst: Arg<impl LocalTensor<T>>,
    src: Arg<impl RemoteTensor<T>>,
    staging: Arg<impl Staging<T>>,
) -> Call<(), Vector> {
    intrinsic(Intrinsic::Comm(CommOp::Get), &[tensor(dst), tensor(src), plain(staging)])
}

pub mod engines {
    //! The types of the constants of [`Engine`](super::Engine).

    use crate::ir::EngineChoice;
    use crate::lang::requirement::{AnyChip, Ascend950};
    use crate::stage::{KernelType, Layout, Parts};

    /// One of the constants of [`Engine`](super::Engine).
    #[diagnostic::on_unimplemented(
        message = "expected `Engine::Auto`, `Engine::Sdma` or `Engine::Urma`, found `{Self}`"
    )]
    pub trait AsyncEngine: KernelType {
        #[doc(hidden)]
        const CHOICE: EngineChoice;
        /// The chip that it needs.
        type Chip;
    }

    macro_rules! engines {
        ($($(#[$meta:meta])* $name:ident on $chip:ident;)*) => {$(
            #[doc = concat!("The type of [`Engine::", stringify!($name), "`](super::Engine::", stringify!($name), ").")]
            #[derive(Clone, Copy, Debug)]
            pub struct $name(());

            #[allow(non_upper_case_globals, reason = "they read as variants")]
            impl super::Engine {
                $(#[$meta])*
                pub const $name: $name = $name(());
            }

            impl AsyncEngine for $name {
                const CHOICE: EngineChoice = EngineChoice::$name;
                type Chip = $chip;
            }

            impl KernelType for $name {
                fn __layout() -> Layout {
                    <()>::__layout()
                }

                fn __parts(&self) -> Parts {
                    Parts::unit()
                }
            }
        )*};
    }

    engines! {
        /// The chip's best: SDMA on a 910, and URMA on a 950.
        Auto on AnyChip;
        /// SDMA. On a 950 it cannot write, so a put falls back to MTE, with a warning.
        Sdma on AnyChip;
        /// URMA, which only a 950 has.
        Urma on Ascend950;
    }
}

pub use engines::AsyncEngine;

/// The engine of an [`AsyncSession`]. Each choice has a type of its own, so that rustc can check it
/// against the chip.
pub enum Engine {}

/// A queue of transfers that run in the background, in order.
pub struct AsyncSession<E = engines::Auto>(PhantomData<E>);

impl<E: AsyncEngine> KernelType for AsyncSession<E> {
    fn __layout() -> Layout {
        Layout::One(Type::Session(E::CHOICE))
    }
}

/// The end of a transfer that runs in the background.
pub struct Event(());

impl KernelType for Event {
    fn __layout() -> Layout {
        Layout::One(Type::Event)
    }
}

/// Opens a session. It keeps its control words in `scratch`, which needs at least 8 bytes.
pub fn async_session<T: TileElement, const R: usize, const C: usize, E: AsyncEngine>(
    scratch: Arg<Tile<T, R, C>>,
    engine: Arg<E>,
) -> Call<AsyncSession<E>, Vector, E::Chip> {
    intrinsic(Intrinsic::Comm(CommOp::Session), &[plain(scratch), plain(engine)])
}

/// Starts to copy `src` to the first elements of `dst`. Both must be contiguous.
pub fn tput_async<T: TileElement, E>(
    dst: Arg<impl RemoteTensor<T>>,
    src: Arg<impl LocalTensor<T>>,
    session: Arg<AsyncSession<E>>,
) -> Call<Event, Vector> {
    intrinsic(Intrinsic::Comm(CommOp::PutAsync), &[tensor(dst), tensor(src), plain(session)])
}

/// Like [`tput_async`], but `src` is the remote side.
pub fn tget_async<T: TileElement, E>(
    dst: Arg<impl LocalTensor<T>>,
    src: Arg<impl RemoteTensor<T>>,
    session: Arg<AsyncSession<E>>,
) -> Call<Event, Vector> {
    intrinsic(Intrinsic::Comm(CommOp::GetAsync), &[tensor(dst), tensor(src), plain(session)])
}

#[pto_macros::paths(EventPaths)]
impl Val<Event> {
    /// Waits for the transfer, and so for all earlier ones of its session.
    pub fn wait(self) -> Call<(), Vector> {
        intrinsic(Intrinsic::Comm(CommOp::WaitEvent), &[plain(self)])
    }

    /// Whether [`wait`](Self::wait) would return at once. If so, it counts as that wait.
    pub fn test(self) -> Call<bool, Vector> {
        intrinsic(Intrinsic::Comm(CommOp::TestEvent), &[plain(self)])
    }
}

/// Sets or atomically adds to the first element of `signal`, on this PE or on a peer.
pub fn tnotify<T: SignalWord>(
    signal: Arg<impl Global<Element = T>>,
    value: Arg<T>,
    update: Arg<Update>,
) -> Call<()> {
    chosen(update, Intrinsic::Notify, &[plain(signal), plain(value)])
}

/// Waits until [`ttest`] holds.
pub fn twait<T: SignalWord>(
    signal: Arg<impl LocalTensor<T>>,
    value: Arg<T>,
    cmp: Arg<Cmp>,
) -> Call<()> {
    chosen(cmp, Intrinsic::Wait, &[plain(signal), plain(value)])
}

/// Whether `element cmp value` holds for the first element of a buffer, or for all of a view.
pub fn ttest<T: SignalWord>(
    signal: Arg<impl LocalTensor<T>>,
    value: Arg<T>,
    cmp: Arg<Cmp>,
) -> Call<bool> {
    chosen(cmp, Intrinsic::Test, &[plain(signal), plain(value)])
}
