//! The intermediate representation.
//!
//! A function is a tree of regions. A *value* is defined once and is visible until its region
//! ends. Whatever changes, or outlives a region, lives in a *variable*. The only jump is `break`,
//! which leaves an enclosing `loop` or `block`; that is what lets lanes run under a mask.

mod entity;
mod function;
mod intrinsic;
mod message;
mod opcode;
mod shmem;
mod statement;
mod tile;
mod types;

pub use entity::{Entity, FunctionId, Label, Table, Value, Variable};
pub use function::{ExecutionMode, Function, Module, Target, ValueData, VariableData};
pub use intrinsic::{
    Collective, CommOp, Intrinsic, Line, ReduceOp, RoundMode, Spread, TileBinary, TileOp,
    TileUnary, Update, ViewOp,
};
pub use message::{Message, OutputStream, Template};
pub use opcode::{
    Access, AtomicOp, Axis, BinaryOp, CompareOp, Effect, Identity, Opcode, Reduction, Shuffle,
    SyncOp, UnaryOp, Vote,
};
pub use shmem::{
    Amo, AmoOp, Completion, Direction, Form, Quantifier, Reply, Scope, TeamOp, TeamQuery, Transfer,
    Unit, Watch,
};
pub use statement::{
    Engine, Operand, Operands, Operation, Region, Route, Statement, StatementKind,
};
pub use tile::{Bank, TileType};
pub use types::{Constant, EngineChoice, MAX_RANK, Scalar, Space, Type};

pub(crate) use opcode::atomic_table;
pub(crate) use tile::{product_table, route_table};
pub(crate) use types::type_lists;
