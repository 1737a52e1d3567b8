//! PTO C++ for tile code, and Ascend C for SIMT code, with CANN SHMEM.

mod communication;
mod dialect;
mod divergence;
mod fifos;
mod flags;
mod instructions;
pub(crate) mod kernel;
mod layouts;
pub(crate) mod passes;
mod regions;
mod scales;
mod scratch;
mod shmem;
mod simt;
mod tiles;
