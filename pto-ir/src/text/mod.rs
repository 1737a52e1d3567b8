//! The `.ptoir` text form.

mod format;
mod literal;
mod parse;
mod print;
mod tokens;

pub use format::format;
pub use parse::{Locations, MAX_TEXT_BYTES, parse};

/// The latest version of the format. The first line of every file states its own.
const VERSION: u32 = 2;
/// Locations line up here, out of the reader's way.
const LOCATION_COLUMN: usize = 72;
