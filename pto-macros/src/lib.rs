//! The attributes of PTO for Rust. Use them through `pto-runtime`.
//!
//! They handle syntax only: each rewrites a function into Rust that builds IR, and leaves the
//! meaning and the type of every operation to `pto-ir` and rustc.

mod attribute;
mod body;
mod item;
mod source;

use proc_macro::TokenStream;

use crate::attribute::Attribute;

/// A kernel for many threads a block, in warps of 32. It needs an Ascend 950.
///
/// `launch_bounds = N` sets the most threads that a block may have: 1024 by default, 2048 at most.
///
/// Launch it with `name::launch(on, (blocks, threads), arguments..)`, or call it from a
/// [`#[vector]`](macro@vector) kernel with `vf_call!`. `name::ir()` gives its IR.
#[proc_macro_attribute]
pub fn simt_vf(arguments: TokenStream, function: TokenStream) -> TokenStream {
    item::expand(Attribute::SimtVf, arguments.into(), function.into()).into()
}

/// A kernel with one scalar flow a block, on a vector core.
///
/// `target = Ascend950` ties it to one chip. Without it, it may use only what every chip has.
///
/// Launch it with `name::launch(on, blocks, arguments..)`. `name::ir()` gives its IR.
#[proc_macro_attribute]
pub fn vector(arguments: TokenStream, function: TokenStream) -> TokenStream {
    item::expand(Attribute::Vector, arguments.into(), function.into()).into()
}

/// A kernel with one scalar flow a block, on a cube core, which multiplies matrices.
///
/// It takes `target` and is launched like a [`#[vector]`](macro@vector) kernel.
#[proc_macro_attribute]
pub fn cube(arguments: TokenStream, function: TokenStream) -> TokenStream {
    item::expand(Attribute::Cube, arguments.into(), function.into()).into()
}

/// A helper that kernels call. It is inlined, and may return a value.
///
/// `#[device(simt)]`, `(vector)` and `(cube)` let it use the operations of that mode, and
/// `target = ..` those of one chip.
#[proc_macro_attribute]
pub fn device(arguments: TokenStream, function: TokenStream) -> TokenStream {
    item::expand(Attribute::Device, arguments.into(), function.into()).into()
}
