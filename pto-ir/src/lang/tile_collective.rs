//! Exchanges between a root and a group of PEs.

use std::marker::PhantomData;

use super::choice::{Input, chosen, intrinsic, plain, tensor};
use super::requirement::{AnyChip, Ascend950, Vector};
use super::scalar::{TileElement, TileNumber};
use super::{Call, Event, LocalTensor, ReduceOp, Staging, Sym, Tile, View, n_pes};
use crate::ir::{Collective, Intrinsic, Type};
use crate::stage::{Arg, KernelType, Layout, Parts, Val, constant, tuple};

/// The same view on each of some consecutive PEs, one of which is the root.
///
/// Only the root calls a collective on it. The call does not synchronise with the members.
pub struct Group<T>(PhantomData<T>);

/// A [`Group`] whose collectives the CCU carries out.
///
/// Every member makes the call, to say that its part is ready, and gets an [`Event`] for the end.
pub struct CcuGroup<T>(PhantomData<T>);

/// A collective that the host has registered with the CCU of an Ascend 950.
pub struct Ccu(());

/// The view, the root, the first member, and the number of members.
type Fields<T> = (View<Sym<T>>, u32, u32, u32);

impl<T: TileElement> KernelType for Group<T> {
    fn __layout() -> Layout {
        Fields::<T>::__layout()
    }
}

impl<T: TileElement> KernelType for CcuGroup<T> {
    fn __layout() -> Layout {
        <(Group<T>, Ccu)>::__layout()
    }
}

impl KernelType for Ccu {
    fn __layout() -> Layout {
        Layout::One(Type::Ccu)
    }
}

#[pto_macros::paths(SymViewPaths)]
impl<T: TileElement> Val<View<Sym<T>>> {
    /// This view on every PE, with `root` as the root.
    pub fn group(self, root: Arg<u32>) -> Call<Group<T>> {
        Call::new(move |builder| {
            let count = Val::from_parts(n_pes().emit(builder));
            self.group_of(root, constant(0), count).emit(builder)
        })
    }

    /// This view on `count` PEs from `first` on. `root` is a PE's number, and must be among them.
    pub fn group_of(self, root: Arg<u32>, first: Arg<u32>, count: Arg<u32>) -> Call<Group<T>> {
        Call::new(move |_| tuple((self, root, first, count)).into_parts())
    }
}

#[pto_macros::paths(GroupPaths)]
impl<T: TileElement> Val<Group<T>> {
    /// Hands the group's collectives to the CCU.
    pub fn via(self, ccu: Arg<Ccu>) -> Call<CcuGroup<T>, Vector, Ascend950> {
        Call::new(move |_| -> Parts { tuple((self, ccu)).into_parts() })
    }
}

/// A [`Group`] or a [`CcuGroup`] of `T`.
#[diagnostic::on_unimplemented(
    message = "expected a group of `{T}`, found `{Self}`",
    note = "make one from a symmetric view: `view.group(root)`"
)]
pub trait Members<T>: KernelType {
    /// What a collective returns.
    type Done: KernelType;
    /// The chip that it needs.
    type Chip;
}

impl<T: TileElement> Members<T> for Group<T> {
    type Done = ();
    type Chip = AnyChip;
}

impl<T: TileElement> Members<T> for CcuGroup<T> {
    type Done = Event;
    type Chip = Ascend950;
}

/// The IR takes the CCU handle, if there is one, after everything else.
fn inputs<G>(group: Arg<G>, rest: &[Vec<Input>]) -> [Vec<Input>; 3] {
    let mut group = plain(group);
    let ccu = group.split_off(4);
    [group, rest.concat(), ccu]
}

macro_rules! collectives {
    ($($(#[$meta:meta])* $name:ident($own:ident): $op:ident;)*) => {$(
        $(#[$meta])*
        pub fn $name<T: TileElement, G: Members<T>>(
            group: Arg<G>,
            $own: Arg<impl LocalTensor<T>>,
            staging: Arg<impl Staging<T>>,
        ) -> Call<G::Done, Vector, G::Chip> {
            intrinsic(Intrinsic::Collective(Collective::$op), &inputs(group, &[tensor($own), plain(staging)]))
        }
    )*};
}

collectives! {
    /// Copies the root's `src` to the view on every member, the root included.
    tbroadcast(src): Broadcast;
    /// Stacks the members' views in the root's `dst`: member `r` fills the `r`th band of rows.
    tgather(dst): Gather;
    /// Deals bands of rows of the root's `src` to the members: the inverse of [`tgather`].
    tscatter(src): Scatter;
}

/// Combines the members' views, element by element, in the root's `dst`.
///
/// The root's own comes first, and then the others in rank order. Each step rounds to `T`.
pub fn treduce<T: TileNumber, G: Members<T>, const R: usize, const C: usize>(
    group: Arg<G>,
    dst: Arg<impl LocalTensor<T>>,
    accumulator: Arg<Tile<T, R, C>>,
    staging: Arg<impl Staging<T>>,
    op: Arg<ReduceOp>,
) -> Call<G::Done, Vector, G::Chip> {
    let inputs = inputs(group, &[tensor(dst), plain(accumulator), plain(staging)]);
    chosen(op, |op| Intrinsic::Collective(Collective::Reduce(op)), &inputs)
}
