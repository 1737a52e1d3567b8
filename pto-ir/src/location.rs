//! Places in the user's source.

use std::fmt;
use std::sync::Arc;

/// A stretch of one source line, and the chain of helper calls that led there.
#[derive(Clone, Debug)]
pub struct Location {
    /// The file, as rustc names it.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: u32,
    /// The first column, from 1, in characters.
    pub column: u32,
    /// One past the last column.
    pub end_column: u32,
    /// The call that inlined this code, if it stands in a helper.
    pub inlined: Option<Arc<InlinedCall>>,
    /// The whole line, for error messages. It is no part of the IR.
    pub text: Option<Arc<str>>,
    /// Whether it is in a host program. It is no part of the IR either.
    pub is_on_host: bool,
}

/// A call of a `#[device]` helper.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlinedCall {
    /// The helper's name.
    pub helper: String,
    /// Where it was called.
    pub caller: Location,
}

impl Location {
    /// A location outside any helper, with no source text.
    pub fn new(file: Arc<str>, line: u32, column: u32, end_column: u32) -> Self {
        Self { file, line, column, end_column, inlined: None, text: None, is_on_host: false }
    }

    /// A location in host code. Its text is read from disk, if the file is within reach.
    pub fn of_host(caller: &std::panic::Location<'_>) -> Self {
        // The path starts at the workspace, and cargo runs a test in its package.
        let directory = std::env::current_dir().unwrap_or_default();
        let read = |root: &std::path::Path| std::fs::read_to_string(root.join(caller.file())).ok();
        let source = directory.ancestors().find_map(read).unwrap_or_default();
        let line = source.lines().nth((caller.line() as usize).saturating_sub(1));
        let rest =
            line.unwrap_or_default().chars().skip((caller.column() as usize).saturating_sub(1));
        let width = rest.take_while(|&c| c.is_alphanumeric() || c == '_' || c == ':').count();
        let end_column = caller.column() + width.max(1) as u32;
        Self {
            text: line.map(Arc::from),
            is_on_host: true,
            ..Self::new(caller.file().into(), caller.line(), caller.column(), end_column)
        }
    }

    /// The helper calls that led here, innermost first.
    pub fn calls(&self) -> impl Iterator<Item = &InlinedCall> {
        std::iter::successors(self.inlined.as_deref(), |call| call.caller.inlined.as_deref())
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        let Self { file, line, column, end_column, inlined, text: _, is_on_host: _ } = self;
        (file, line, column, end_column, inlined)
            == (&other.file, &other.line, &other.column, &other.end_column, &other.inlined)
    }
}

impl Eq for Location {}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
