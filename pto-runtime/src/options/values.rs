//! The options that are one of a few words.

use clap::ValueEnum;

/// What a world finds out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, ValueEnum)]
#[non_exhaustive]
pub enum Mode {
    /// Results at full speed. Bounds, PE numbers, symmetry and hangs are checked.
    #[default]
    Run,
    /// Also races, missed signals, uses of unwritten memory and overflow, on schedules that seeds pick.
    Check,
    /// Also how long the hardware would take.
    Time,
}

/// What a program may assume of a blocking put or a non-fetching atomic, in [`Mode::Check`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, ValueEnum)]
#[non_exhaustive]
pub enum Model {
    /// It is visible at its target on return.
    #[default]
    Pto,
    /// Only its source is reusable on return, as in OpenSHMEM and NVSHMEM.
    #[value(name = "openshmem")]
    OpenShmem,
}

impl std::fmt::Display for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// Whether SIMT code is compiled a second time, by `rustc`, for the host's widest vectors.
///
/// Cranelift compiles every kernel first. Both give the same results and the same faults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, ValueEnum)]
#[non_exhaustive]
pub enum Optimize {
    /// In the background, once the kernel has run for a while.
    #[default]
    Auto,
    /// Never.
    Off,
    /// Before the kernel's first launch, which waits for it.
    Always,
}

/// How `exp`, `ln`, `sin`, `cos`, `tanh` and `erf` of `f32` are computed, and the sums along a tile's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, ValueEnum)]
#[non_exhaustive]
pub enum Math {
    /// With the bits of Rust's own functions, and sums from left to right.
    #[default]
    Exact,
    /// With errors under 1 ulp, and sums in a fixed tree. Both have the same bits on every host.
    Fast,
}

/// A stage of compilation that can be written out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
#[non_exhaustive]
pub enum Dump {
    /// The IR as the macros built it.
    Ir,
    /// The IR with engines chosen and buffers placed.
    Lowered,
    /// Cranelift's IR.
    Clif,
    /// The host's assembly, from Cranelift.
    Asm,
    /// The Rust that the second tier builds. At the end of the run, also which tier ran and why.
    Rust,
}
