//! The second tier: prints the lane-wise IR as Rust over `core::arch`, has the user's `rustc` build
//! that, and loads the result.
//!
//! The source holds only numbers and names of our own. It has none of the user's text, and no address
//! of this process, so equal kernels share one library, also between processes.

mod cache;
mod control;
mod library;
mod scalars;
mod structure;
mod toolchain;
mod vectors;

use pto_math::{ESTIMATES_SOURCE, InstructionSet};

pub(crate) use self::library::Library;
use crate::lanes::{Function, Op};

const PRELUDE: &str = include_str!("prelude/common.rs");

/// A crate, and the extensions that it must be built with.
pub(crate) struct Source {
    pub(crate) text: String,
    pub(crate) instructions: InstructionSet,
}

/// The name under which the function with this position in its module is exported.
fn entry_name(position: usize) -> String {
    format!("function_{position}")
}

/// Prints functions, which come with their positions. It uses nothing wider than `widest`.
pub(crate) fn print(
    functions: &[(usize, Function)],
    widest: InstructionSet,
) -> Result<Source, String> {
    let widths = functions.iter().map(|(_, function)| function.width);
    let (instructions, prelude) = match (widest, widths.filter(|&width| width > 1).min()) {
        (InstructionSet::Baseline, _) => return Err("this processor has no AVX2".into()),
        (_, Some(..8)) => return Err("a test has chosen fewer lanes than a register holds".into()),
        (InstructionSet::Avx2, _) | (_, Some(..16)) => {
            (InstructionSet::Avx2, include_str!("prelude/avx2.rs"))
        }
        (InstructionSet::Avx512, _) => (widest, include_str!("prelude/avx512.rs")),
    };
    let mut text = format!("{PRELUDE}\n{prelude}");
    let mut all = functions.iter().flat_map(|(_, function)| function.instructions());
    if all.any(|instruction| matches!(instruction.op, Op::Attempt(..))) {
        let helpers = include_str!("prelude/elementary.rs");
        text +=
            &format!("\n{helpers}\nmod estimates {{\n{ESTIMATES_SOURCE}\nuse super::MulAdd;\n}}\n");
    }
    for (position, function) in functions {
        control::print(&mut text, &entry_name(*position), function, instructions);
    }
    Ok(Source { text, instructions })
}
