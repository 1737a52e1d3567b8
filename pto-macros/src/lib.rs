//! The attributes of PTO for Rust. Use them through `pto-runtime`.
//!
//! They handle syntax only: each rewrites a function into Rust that builds IR, and leaves the
//! meaning and the type of every operation to `pto-ir` and rustc.

mod attribute;
mod body;
mod item;
mod paths;
mod source;
mod types;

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

/// A kernel whose blocks each run on one cube core and two vector cores, which FIFOs join.
///
/// All three run its body. `fifo!` declares a FIFO there, and `on_cube!(..)` and `on_vector!(..)` hold what only
/// one side does. It takes `target` and is launched like a [`#[vector]`](macro@vector) kernel.
#[proc_macro_attribute]
pub fn mixed(arguments: TokenStream, function: TokenStream) -> TokenStream {
    item::expand(Attribute::Mixed, arguments.into(), function.into()).into()
}

/// Lets kernels use a function, a struct, an enum, an `impl` or a trait. Functions are inlined.
///
/// `#[device(simt)]`, `(vector)` and `(cube)` let its functions use the operations of that mode, and
/// `target = ..` those of one chip. `#[device(host)]` keeps them as ordinary Rust too, so that the
/// host and kernels share one definition.
///
/// Put it above any `#[derive]`, so that kernels get the derived `==` and `<`.
#[proc_macro_attribute]
pub fn device(arguments: TokenStream, item: TokenStream) -> TokenStream {
    item::expand(Attribute::Device, arguments.into(), item.into()).into()
}

/// For `pto-ir`: lets kernels call the functions of an `impl Val<T>` by their paths, as `T::name`.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn paths(name: TokenStream, item: TokenStream) -> TokenStream {
    paths::expand(name.into(), item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
