//! The cards' memory, and the only raw access to it.
//!
//! Each allocation is a host mapping of its own, so it costs only the pages that are touched. The
//! addresses that users see are simulated, and come from the [`Heap`]. The rest of the runtime
//! reads and writes through a [`Span`], which cannot leave its allocation.

mod address_space;
mod allocation;
mod arena;
mod heap;
mod span;
mod tensor;

pub(crate) use self::address_space::{AddressSpace, RingMemory};
pub(crate) use self::allocation::{Allocation, Backing, Lease, Mapping};
pub(crate) use self::heap::{Heap, Owner, Shape, WorldId};
pub(crate) use self::span::{Home, Span, WORD_BYTES};
pub(crate) use self::tensor::{Layout, Tensor};
