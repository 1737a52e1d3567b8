//! The intermediate representation.
//!
//! A function is a tree of regions. A *value* is defined once and is visible until its region
//! ends. Whatever changes, or outlives a region, lives in a *variable*. The only jump is `break`,
//! which leaves an enclosing `loop` or `block`; that is what lets lanes run under a mask.

mod entity;
mod function;
mod message;
mod opcode;
mod statement;
mod types;

pub use entity::{Entity, FunctionId, Label, Table, Value, Variable};
pub use function::{ExecutionMode, Function, Module, ValueData, VariableData};
pub use message::{Message, OutputStream, Template};
pub use opcode::{
    Access, AtomicOp, Axis, BinaryOp, CompareOp, Completion, Direction, Effect, Identity, Opcode,
    Reduction, Scope, Shuffle, SyncOp, Transfer, UnaryOp, Unit, Vote,
};
pub use statement::{
    Engine, Operand, Operands, Operation, Region, Route, Statement, StatementKind,
};
pub use types::{Constant, Scalar, Space, Type};

pub(crate) use opcode::atomic_table;
pub(crate) use types::type_lists;
