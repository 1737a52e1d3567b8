//! The text of a user's function, for the errors of a running kernel.

use std::sync::Arc;

use crate::location::Location;

/// A line, a first column, and one past the last column.
pub type Span = (u32, u32, u32);

/// The source of one function. It is embedded, so that errors show it wherever the program runs.
pub struct Source {
    pub file: &'static str,
    pub name: &'static str,
    /// Where the name stands.
    pub span: Span,
    /// Lines by number, in order.
    pub lines: &'static [(u32, &'static str)],
}

impl Source {
    pub(crate) fn locate(&self, file: Arc<str>, (line, column, end_column): Span) -> Location {
        let found = self.lines.binary_search_by_key(&line, |&(number, _)| number).ok();
        Location {
            text: found.map(|index| self.lines[index].1.into()),
            ..Location::new(file, line, column, end_column)
        }
    }
}
