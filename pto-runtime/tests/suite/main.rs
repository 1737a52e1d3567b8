//! Tests through the public API. They share one executable, so that it is linked once.

#![allow(clippy::all, reason = "kernels here are written to exercise syntax, not for style")]

mod advice;
mod arguments;
mod arithmetic;
mod atomics;
mod check;
mod chips;
mod conformance;
mod constructs;
mod dumps;
mod export;
mod faults;
mod flags;
mod hangs;
mod host;
mod host_polls;
mod host_safety;
mod language;
mod mixed;
mod narrow;
mod oracle;
mod rma;
mod scatter_collectives;
mod signals;
mod spins;
mod streams;
mod teams;
mod threads;
mod tiers;
mod tile_communication;
mod tile_compute;
mod tile_faults;
mod tile_instructions;
mod tile_vectors;
mod time;
mod timeouts;
mod vendor;
