//! The intermediate representation.
//!
//! A function is a tree of regions. A *value* is defined once and is visible until its region
//! ends. Whatever changes, or outlives a region, lives in a *variable*. The only jump is `break`,
//! which leaves an enclosing `loop` or `block`; that is what lets lanes run under a mask.

mod entity;
mod function;
mod message;
mod record;
mod statement;

pub use entity::{Entity, FunctionId, Label, Table, Value, Variable};
pub use function::{ExecutionMode, Function, Module, Target, ValueData, VariableData};
pub use message::{Message, OutputStream, Piece, Shown, Spec, Template};
pub use record::Record;
pub use statement::{
    Engine, Operand, Operands, Operation, Region, Route, Statement, StatementKind,
};

pub use crate::ops::*;
pub use crate::types::*;
