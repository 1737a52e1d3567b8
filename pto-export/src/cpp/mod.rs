//! Prints a function as C++.
//!
//! What is the same on every platform is here: names, control flow, arithmetic, buffers and messages. A
//! [`Dialect`] spells the rest. The text calls the headers in `support/`, whose namespace is `rs`.

mod arithmetic;
mod control;
mod expression;
mod memory;
mod message;
mod names;
mod printer;
mod shmem;
mod signature;
mod tree;
mod types;
mod uses;

pub(crate) use self::expression::{Expression, call, literal};
pub(crate) use self::names::{Names, comment_text, source_line, string_literal};
pub(crate) use self::printer::{Dialect, Printed, Printer, Refusal};
pub(crate) use self::shmem::{
    atomic_name, element_call, group, transfer_call, update, wait, word_arguments,
};
pub(crate) use self::signature::{Parameter, parameters};
pub(crate) use self::types::{element_type, value_type};
