//! The host's instruction set, and the functions that stand in for instructions that it lacks.

#![cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "reinterprets a vector register"))]

use std::sync::LazyLock;

use cranelift_codegen::ir::LibCall;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::JITBuilder;

/// The instruction set with every extension that this processor has.
pub(crate) fn host() -> Result<OwnedTargetIsa, String> {
    static HOST: LazyLock<Result<OwnedTargetIsa, String>> =
        LazyLock::new(|| finish(&cranelift_native::builder()?));
    HOST.clone()
}

/// The host's architecture with only these extensions, by Cranelift's names.
pub(crate) fn with_extensions(extensions: &[&str]) -> Result<OwnedTargetIsa, String> {
    let mut builder = cranelift_native::builder_with_options(false)?;
    for extension in extensions {
        builder.enable(extension).map_err(|error| error.to_string())?;
    }
    finish(&builder)
}

fn finish(builder: &isa::Builder) -> Result<OwnedTargetIsa, String> {
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "speed"),
        ("enable_verifier", verify),
        ("unwind_info", "false"),
        ("use_colocated_libcalls", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    builder.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}

/// Starts a JIT module that can resolve every library call that our code may be lowered to.
pub(crate) fn jit_builder(isa: OwnedTargetIsa) -> JITBuilder {
    let mut builder = JITBuilder::with_isa(isa, Box::new(|call| call.to_string()));
    builder.symbol_lookup_fn(Box::new(|name| library_function(name.parse().ok()?)));
    builder
}

/// Cranelift would otherwise ask the dynamic linker, which has no byte shuffle, and in a static
/// executable has nothing at all.
fn library_function(call: LibCall) -> Option<*const u8> {
    macro_rules! method {
        ($ty:ident::$method:ident($($argument:ident),*)) => {{
            extern "C" fn function($($argument: $ty),*) -> $ty {
                $ty::$method($($argument),*)
            }
            function as *const u8
        }};
    }
    Some(match call {
        LibCall::CeilF32 => method!(f32::ceil(x)),
        LibCall::CeilF64 => method!(f64::ceil(x)),
        LibCall::FloorF32 => method!(f32::floor(x)),
        LibCall::FloorF64 => method!(f64::floor(x)),
        LibCall::TruncF32 => method!(f32::trunc(x)),
        LibCall::TruncF64 => method!(f64::trunc(x)),
        LibCall::NearestF32 => method!(f32::round_ties_even(x)),
        LibCall::NearestF64 => method!(f64::round_ties_even(x)),
        LibCall::FmaF32 => method!(f32::mul_add(x, y, z)),
        LibCall::FmaF64 => method!(f64::mul_add(x, y, z)),
        #[cfg(target_arch = "x86_64")]
        LibCall::X86Pshufb => x86::shuffle_bytes as *const u8,
        _ => return None,
    })
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::__m128i;
    use std::mem::transmute;

    /// SSSE3's `pshufb`: each index picks a byte of `source`, or zero if its top bit is set.
    #[allow(improper_ctypes_definitions, reason = "System V passes vectors in SSE registers")]
    pub(super) extern "C" fn shuffle_bytes(source: __m128i, indices: __m128i) -> __m128i {
        // SAFETY: both types are 32 bytes, of which every pattern is valid.
        let [source, indices] =
            unsafe { transmute::<[__m128i; 2], [[u8; 16]; 2]>([source, indices]) };
        let pick = |index: u8| if index < 0x80 { source[usize::from(index % 16)] } else { 0 };
        // SAFETY: both types are 16 bytes, of which every pattern is valid.
        unsafe { transmute::<[u8; 16], __m128i>(indices.map(pick)) }
    }
}
