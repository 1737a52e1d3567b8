//! The `.ptoir` text form.

mod format;
mod literal;
mod parse;
mod print;
mod tokens;

pub use format::format;
pub use parse::{Locations, MAX_TEXT_BYTES, parse};

/// The format version, which the first line of every file states.
const VERSION: u32 = 1;
/// Locations line up here, out of the reader's way.
const LOCATION_COLUMN: usize = 72;
