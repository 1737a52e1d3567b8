//! Finds out whether this process is a rank, and connects it to the others.

use super::transport::Transport;

/// The variables by which Open MPI, and MPICH and its kin, tell a process the size of its job.
const SIZE_VARIABLES: [&str; 2] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"];

/// The number of ranks, if a launcher has started this process.
pub(crate) fn launched() -> Option<u32> {
    SIZE_VARIABLES.iter().find_map(|variable| std::env::var(variable).ok()?.parse().ok())
}

/// The transport of a world that has joined its ranks.
pub(crate) fn transport() -> &'static dyn Transport {
    connect().expect("only a world of ranks has memory in other processes")
}

#[cfg(feature = "mpi")]
pub(super) use super::mpi::connect;

#[cfg(not(feature = "mpi"))]
pub(super) fn connect() -> Result<&'static dyn Transport, pto_ir::Diagnostic> {
    let message =
        "an MPI launcher has started this program, but it was built without the feature `mpi`";
    Err(pto_ir::Diagnostic::new(pto_ir::Code::InvalidOption, message)
        .note("each rank would run a whole world of its own")
        .help("build it with that feature of `pto-runtime`, or start it by itself"))
}
