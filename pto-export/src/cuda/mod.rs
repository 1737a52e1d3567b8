//! CUDA C++ with NVSHMEM, for SIMT kernels and for the vector kernels that only start SIMT functions.

mod dialect;
mod exits;
pub(crate) mod kernel;
pub(crate) mod passes;
mod shmem;
