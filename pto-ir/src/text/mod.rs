//! The `.ptoir` text form.

mod literal;
mod parse;
mod print;
mod tokens;

pub use parse::parse;

/// The format version, which the first line of every file states.
const VERSION: u32 = 1;
