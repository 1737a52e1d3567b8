//! Applies actions to memory. No other code of the runtime changes what a kernel can see.
//!
//! Memory that this process has mapped is reached through its span. The memory of an MPI rank that
//! shares none is reached through the transport, and only `access` knows the difference.

mod access;
mod convert;
mod elementwise;
mod fix_pipe;
mod fused;
mod generation;
mod halves;
mod indexing;
mod numbers;
mod product;
mod quantisation;
mod reduce;
mod rows;
mod sorting;
mod team;
mod tile;
mod transpose;

pub(crate) use self::access::{apply, deliver, may_change, peek};
pub(crate) use self::indexing::{matches, origins};
pub(crate) use self::sorting::{RECORD_BYTES, RUN, taken_until_empty};
pub(crate) use self::team::{collect, store};
pub(crate) use self::tile::{compute, exchange, read};
