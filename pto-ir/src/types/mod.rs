//! The types of the IR's values, and its constants.

mod fifo;
mod narrow;
mod rounding;
mod scalar;
mod set;
mod tile;
mod value;

pub use fifo::FifoType;
pub use narrow::Minifloat;
pub use scalar::Scalar;
pub use set::TypeSet;
pub use tile::{Bank, TileType};
pub use value::{Constant, EngineChoice, MAX_RANK, Space, Type};

pub(crate) use scalar::type_lists;
pub(crate) use tile::{product_table, route_table};
