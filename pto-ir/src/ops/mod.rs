//! The operations, and the one table that describes them.
//!
//! An [`Opcode`] names an operation, and its [`Row`] says how it is spelled, what it does with each
//! operand, which pipe runs it, what that costs, and what each chip accepts. Everything that needs
//! such a fact reads the row: the printer and the parser, the verifier, the passes, the chip rules,
//! the code generator, the checker and the timeline. The table has no catch-all arm, so an
//! operation without a row does not build.

mod accepts;
mod elementwise;
mod families;
mod intrinsic;
mod limits;
mod opcode;
mod pipes;
mod products;
mod row;
mod scalar;
mod shmem;
mod table;

pub use accepts::{Accepts, Case, Conversions, Elements, Rule, Scratch};
pub use elementwise::{TileBinary, TileUnary};
pub use families::{
    ArrangeOp, FusedOp, GenerateOp, LineOp, MxRule, PartialOp, Pattern, QuantOp, SortOp,
};
pub use intrinsic::{
    Collective, CommOp, FifoOp, Intrinsic, Line, ReduceOp, RoundMode, Spread, TileOp, ViewOp,
};
pub use opcode::Opcode;
pub use pipes::{CorePipe, PipeOp};
pub use products::{Product, Start};
pub use row::{CostClass, Effect, Pipe, Reach, Role, Row};
pub use scalar::{
    Access, AtomicOp, Axis, BinaryOp, CompareOp, Identity, Reduction, Shuffle, SyncOp, UnaryOp,
    Vote,
};
pub use shmem::{
    Amo, AmoOp, Completion, Direction, Form, Quantifier, Reply, Scope, TeamOp, TeamQuery, Transfer,
    Unit, Update, Watch,
};

pub(crate) use elementwise::{binary_table, spread, unary_table};
pub(crate) use limits::CONVERSIONS;
pub(crate) use scalar::atomic_table;
