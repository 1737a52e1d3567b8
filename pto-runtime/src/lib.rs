//! Write tile communication kernels in Rust, and run them on simulated accelerator cards.
//!
//! ```
//! use pto_runtime::prelude::*;
//!
//! #[simt_vf]
//! fn pass_on(inbox: Sym<u32>) {
//!     p(inbox, my_pe(), (my_pe() + 1) % n_pes());
//! }
//!
//! fn main() -> Result<()> {
//!     let received = World::new(3).run(|pe| {
//!         let inbox = pe.symmetric_zeroed::<u32>(1)?;
//!         pass_on::launch(pe, (1, 1), &inbox)?;
//!         pe.barrier_all()?;
//!         Ok(inbox.read()?[0])
//!     })?;
//!     assert_eq!(received, [2, 0, 1]);
//!     Ok(())
//! }
//! ```
//!
//! Host code starts at [`World`]. What kernels can call is in [`kernel`].

mod action;
pub mod advice;
mod check;
mod coverage;
mod device;
mod dump;
mod error;
pub mod export;
mod fabric;
mod host;
mod ir;
mod kernels;
mod launch_info;
mod memory;
mod modes;
pub mod npy;
mod options;
mod outputs;
mod profile;
mod ranks;
mod scheduler;
mod site;
mod tiers;
mod timing;
mod trial;
mod warnings;
mod world;

pub use coverage::Coverage;
pub use error::{Error, Result, Warning};
pub use host::{
    Argument, CcuHandle, DeviceBuffer, Extent, Pe, Queue, SimtGrid, Stream, StreamEvent,
};
pub use ir::{Ir, IrArgument, Parameter, ParameterKind};
pub use options::{Dump, Math, Mode, Model, Optimize, Options};
pub use profile::{Profile, Provenance};
pub use pto_ir::chip::Target;
pub use pto_ir::lang::{aclshmem, asc, nvshmem};
pub use pto_macros::{cube, device, mixed, simt_vf, vector};
pub use timing::{Assumption, EngineUse, KernelTime, LineTime, Prediction, Traffic, WaitTime};
pub use world::World;

/// The types and functions of kernel code.
///
/// Read the signatures with two substitutions: a `Val<T>` is an argument of type `T`, and a
/// `Call<R, ..>` is a call that returns an `R`. The methods of numbers and buffers are listed
/// under [`Val`](kernel::Val).
pub mod kernel {
    pub use pto_ir::lang::scalar::*;
    pub use pto_ir::lang::vocabulary::*;
    pub use pto_ir::lang::{Call, LocalMemory, Memory, SymmetricMemory, requirement};
    pub use pto_ir::stage::Val;
}

/// Everything that a program usually needs.
pub mod prelude {
    pub use pto_ir::lang::scalar::*;
    pub use pto_ir::lang::vocabulary::*;

    pub use crate::{
        DeviceBuffer, Mode, Model, Pe, Result, Stream, Target, World, cube, device, fifo, mixed,
        on_cube, on_vector, simt_vf, tile, ub, vector, vf_call,
    };
}

/// `ub!(T, LEN)`: a [`Ub<T>`](kernel::Ub) of `LEN` elements, which the block's threads share.
///
/// The elements start with unspecified values. `LEN` is a constant, and must fit the chip:
///
/// ```compile_fail,E0080
/// # use pto_runtime::prelude::*;
/// #[vector]
/// fn too_large() {
///     let four_mebibytes = ub!(f32, 1 << 20);
///     four_mebibytes[0] = 1.0;
/// }
/// too_large::ir();
/// ```
#[macro_export]
macro_rules! ub {
    ($($arguments:tt)*) => {
        ::core::compile_error!("`ub!` works only inside a kernel or a `#[device]` function")
    };
}

/// `tile!(T, ROWS, COLS)`: a [`Tile`](kernel::Tile) in UB. In cube code a fourth argument names the
/// bank, such as `Mat`, `Left`, `Right` or `Acc`.
#[macro_export]
macro_rules! tile {
    ($($arguments:tt)*) => {
        ::core::compile_error!("`tile!` works only inside vector or cube code")
    };
}

/// `fifo!(T, ROWS, COLS, DEPTH)`: a [`Fifo`](kernel::Fifo) of a [`#[mixed]`](mixed) kernel, in which each vector core
/// has half the rows of an entry. Two more arguments give each vector core's rows and columns instead.
#[macro_export]
macro_rules! fifo {
    ($($arguments:tt)*) => {
        ::core::compile_error!("`fifo!` works only inside a `#[mixed]` kernel")
    };
}

/// `on_cube!(statements)`: what only the cube core of a [`#[mixed]`](mixed) kernel does.
#[macro_export]
macro_rules! on_cube {
    ($($arguments:tt)*) => {
        ::core::compile_error!("`on_cube!` works only inside a `#[mixed]` kernel")
    };
}

/// `on_vector!(statements)`: what only the two vector cores of a [`#[mixed]`](mixed) kernel do.
#[macro_export]
macro_rules! on_vector {
    ($($arguments:tt)*) => {
        ::core::compile_error!("`on_vector!` works only inside a `#[mixed]` kernel")
    };
}

/// `vf_call!(dim3(x, y, z), f(arguments))`: runs one block of the [`#[simt_vf]`](simt_vf) function
/// `f` on the calling vector core, and waits for it.
#[macro_export]
macro_rules! vf_call {
    ($($arguments:tt)*) => {
        ::core::compile_error!(
            "`vf_call!` works only inside `#[vector]` or `#[device(vector)]` code"
        )
    };
}

/// What the macros' output calls to build IR. rustc's errors may show its name.
#[doc(hidden)]
pub mod staging {
    pub use pto_ir::lang::{Call, Dense, Padding, declarations, operators, requirement};
    pub use pto_ir::stage::*;
    pub use pto_ir::syntax::*;
}

#[doc(hidden)]
pub mod __private {
    pub use pto_ir::ir::Module;

    pub use crate::host::launch;
    pub use crate::ir::ir;
}

/// What the `pto` command shares with this crate, so that both mean the same. It is not stable.
#[doc(hidden)]
pub mod __command {
    pub use pto_export::{Options as ExportOptions, Platform};
    pub use pto_ir::ir::{Constant, Scalar};

    pub use crate::npy::file::Array;
    pub use crate::outputs::{folder_of, resolve};
    pub use crate::warnings::WarningOptions;
}
