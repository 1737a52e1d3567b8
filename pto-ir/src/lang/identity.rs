//! Where a thread runs.

use std::fmt;

use super::Call;
use super::requirement::Simt;
use crate::ir::{Axis, Identity, Opcode, Scalar};
use crate::stage::{KernelType, Layout, Parts, Variant};

/// A size or position in up to three dimensions. `x` varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The first dimension.
    pub x: u32,
    /// The second dimension.
    pub y: u32,
    /// The third dimension.
    pub z: u32,
}

/// Makes a [`Dim3`], on the host or in a kernel.
pub const fn dim3(x: u32, y: u32, z: u32) -> Dim3 {
    Dim3 { x, y, z }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {}, {})", self.x, self.y, self.z)
    }
}

impl KernelType for Dim3 {
    fn __layout() -> Layout {
        Layout::Struct(Variant::new("Dim3", &["x", "y", "z"].map(|axis| (axis, u32::__layout()))))
    }

    fn __parts(&self) -> Parts {
        (self.x, self.y, self.z).__parts()
    }
}

fn on_each_axis<M>(identity: fn(Axis) -> Identity) -> Call<Dim3, M> {
    Call::new(move |builder| {
        let read =
            |&axis| builder.compute(Opcode::Identity(identity(axis)), &[], Scalar::U32).into();
        Parts::Many(Axis::ALL.iter().map(read).collect())
    })
}

/// This PE's rank.
pub fn my_pe() -> Call<u32> {
    Call::operation(Opcode::Identity(Identity::MyPe), &[])
}

/// The number of PEs.
pub fn n_pes() -> Call<u32> {
    Call::operation(Opcode::Identity(Identity::PeCount), &[])
}

/// The thread's position in its warp, from 0 to 31.
pub fn lane_id() -> Call<u32, Simt> {
    Call::operation(Opcode::Identity(Identity::LaneId), &[])
}

/// The thread's position in its block.
pub fn thread_idx() -> Call<Dim3, Simt> {
    on_each_axis(Identity::ThreadIdx)
}

/// The block's position in its grid. Under `vf_call!` it is the caller's.
pub fn block_idx() -> Call<Dim3> {
    on_each_axis(Identity::BlockIdx)
}

/// The threads of a block. In vector code there is one.
pub fn block_dim() -> Call<Dim3> {
    on_each_axis(Identity::BlockDim)
}

/// The blocks of the grid. Under `vf_call!` they are the caller's.
pub fn grid_dim() -> Call<Dim3> {
    on_each_axis(Identity::GridDim)
}
