//! Views: strided tensors in global memory.

use std::marker::PhantomData;

use super::buffer::{Elements, Memory};
use super::scalar::{Element, Integer, TileElement};
use super::{Call, Gm, Peer, Sym};
use crate::ir::{Intrinsic, MAX_RANK, Opcode, Operand, Scalar, Type, ViewOp};
use crate::stage::{Arg, Builder, KernelType, Layout, Val, constant};

/// Up to five dimensions, each with a stride, over a buffer `B`: a [`Gm`], [`Sym`] or [`Peer`].
///
/// The last dimension is the columns. The one before it is the rows.
pub struct View<B>(PhantomData<B>);

/// A buffer in global memory whose elements a tile can hold: a [`Gm`], [`Sym`] or [`Peer`].
#[diagnostic::on_unimplemented(message = "expected a buffer in global memory, found `{Self}`")]
pub trait Viewable: Memory<Stored: TileElement> {}

/// A [`Viewable`] buffer of numbers or packed pairs.
#[diagnostic::on_unimplemented(message = "expected a buffer in global memory, found `{Self}`")]
pub trait Global: Elements + Viewable {}

impl<T: TileElement> Viewable for Gm<T> {}
impl<T: TileElement> Viewable for Sym<T> {}
impl<T: TileElement> Viewable for Peer<T> {}
impl<T: Element> Global for Gm<T> {}
impl<T: Element> Global for Sym<T> {}
impl<T: Element> Global for Peer<T> {}

impl<B: Viewable> KernelType for View<B> {
    fn __layout() -> Layout {
        Layout::One(Type::View(B::SPACE, <B::Stored as super::scalar::sealed::Sealed>::SCALAR))
    }
}

/// A [`View`] of `T`, or a buffer of `T` in global memory, which counts as a single row.
#[diagnostic::on_unimplemented(
    message = "expected a view or a global buffer of `{T}`, found `{Self}`"
)]
pub trait Tensor<T>: KernelType {}

/// A [`Tensor`] on this PE.
#[diagnostic::on_unimplemented(
    message = "expected a view or a buffer of `{T}` on this PE, found `{Self}`"
)]
pub trait LocalTensor<T>: Tensor<T> {}

/// A [`Tensor`] on a given PE.
#[diagnostic::on_unimplemented(
    message = "expected a view or a buffer of `{T}` on a peer, found `{Self}`",
    note = "name the PE of a symmetric buffer or view with `.on(pe)`"
)]
pub trait RemoteTensor<T>: Tensor<T> {}

macro_rules! tensors {
    ($($buffer:ident: $side:ident),*) => {$(
        tensors!(@both $buffer<T>, $side);
        tensors!(@both View<$buffer<T>>, $side);
    )*};
    (@both $ty:ty, $side:ident) => {
        #[diagnostic::do_not_recommend]
        impl<T: TileElement> Tensor<T> for $ty {}
        #[diagnostic::do_not_recommend]
        impl<T: TileElement> $side<T> for $ty {}
    };
}

tensors!(Gm: LocalTensor, Sym: LocalTensor, Peer: RemoteTensor);

pub(super) fn view_op(op: ViewOp) -> Opcode {
    Opcode::Intrinsic(Intrinsic::View(op))
}

/// A [`Tensor`] as a view.
pub(super) fn as_view(builder: &mut Builder, tensor: Operand) -> Operand {
    let Type::Buffer(space, element) = builder.type_of(tensor) else { return tensor };
    let len = builder.compute(Opcode::Len, &[tensor], Scalar::Usize);
    builder.compute(
        view_op(ViewOp::Make),
        &[tensor, len, constant(1usize).operand()],
        Type::View(space, element),
    )
}

#[pto_macros::paths(GlobalPaths)]
impl<B: Viewable> Val<B> {
    /// The first `rows * cols` elements, as a row-major matrix.
    pub fn matrix(self, rows: Arg<usize>, cols: Arg<usize>) -> Call<View<B>> {
        let (rows, cols, one) = (rows.operand(), cols.operand(), constant(1usize).operand());
        Call::operation(view_op(ViewOp::Make), &[self.operand(), rows, cols, cols, one])
    }

    /// The first `rows * cols` elements, as a column-major matrix.
    pub fn column_major(self, rows: Arg<usize>, cols: Arg<usize>) -> Call<View<B>> {
        let (rows, cols, one) = (rows.operand(), cols.operand(), constant(1usize).operand());
        Call::operation(view_op(ViewOp::Make), &[self.operand(), rows, cols, one, rows])
    }

    /// A view of one to five dimensions. The strides are in elements.
    pub fn tensor<const N: usize>(
        self,
        shape: Arg<[usize; N]>,
        strides: Arg<[usize; N]>,
    ) -> Call<View<B>> {
        const { assert!(1 <= N && N <= MAX_RANK, "a view has one to five dimensions") };
        let operands =
            [vec![self.operand()], shape.into_parts().leaves(), strides.into_parts().leaves()];
        Call::operation(view_op(ViewOp::Make), &operands.concat())
    }
}

macro_rules! on_a_peer {
    ($($paths:ident: $own:ty => $remote:ty),*) => {$(
        #[pto_macros::paths($paths)]
        impl<T: TileElement> Val<$own> {
            /// The same elements on `pe`.
            pub fn on(self, pe: Arg<u32>) -> Call<$remote> {
                Call::operation(view_op(ViewOp::On), &[self.operand(), pe.operand()])
            }
        }
    )*};
}

on_a_peer!(OnPaths: Sym<T> => Peer<T>, ViewOnPaths: View<Sym<T>> => View<Peer<T>>);

#[pto_macros::paths(ViewPaths)]
impl<B: Viewable> Val<View<B>> {
    /// `rows` by `cols` elements from `(row, col)` on. Faults unless all are inside the view.
    pub fn window(
        self,
        row: Arg<impl Integer>,
        col: Arg<impl Integer>,
        rows: Arg<usize>,
        cols: Arg<usize>,
    ) -> Call<View<B>> {
        Call::operation(
            view_op(ViewOp::Window),
            &[self.operand(), row.operand(), col.operand(), rows.operand(), cols.operand()],
        )
    }

    /// Like [`window`](Self::window), but cut short at the view's edges. Beyond them it is empty.
    pub fn window_clipped(
        self,
        row: Arg<impl Integer>,
        col: Arg<impl Integer>,
        rows: Arg<usize>,
        cols: Arg<usize>,
    ) -> Call<View<B>> {
        Call::operation(
            view_op(ViewOp::WindowClipped),
            &[self.operand(), row.operand(), col.operand(), rows.operand(), cols.operand()],
        )
    }

    /// The view with its last two dimensions exchanged.
    pub fn transposed(self) -> Call<View<B>> {
        Call::operation(view_op(ViewOp::Transposed), &[self.operand()])
    }

    /// The extent of the last dimension but one.
    pub fn rows(self) -> Call<usize> {
        Call::operation(view_op(ViewOp::Rows), &[self.operand()])
    }

    /// The extent of the last dimension.
    pub fn cols(self) -> Call<usize> {
        Call::operation(view_op(ViewOp::Cols), &[self.operand()])
    }
}
