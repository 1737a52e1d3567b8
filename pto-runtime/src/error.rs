//! The one error type of the API.

use std::fmt;

use pto_ir::{Code, Diagnostic};

/// The result of a host call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault in a kernel, a misuse of the API, or a failure of a PE's host code.
///
/// `Display` and `Debug` both write the whole report, in the style of rustc.
#[derive(Clone)]
pub struct Error {
    pub(crate) report: Diagnostic,
}

impl Error {
    /// An error of the program's own, with the code `host`.
    pub fn host(message: impl fmt::Display) -> Self {
        Diagnostic::new(Code::Host, message.to_string()).into()
    }

    /// The stable name of this kind of error, such as `out-of-bounds`.
    pub fn code(&self) -> &'static str {
        self.report.code().name()
    }

    /// The first line of the report, without the code.
    pub fn message(&self) -> &str {
        self.report.message()
    }

    /// The file and line that the report points at first.
    pub fn location(&self) -> Option<(&str, u32)> {
        self.report.location().map(|location| (&*location.file, location.line))
    }

    /// In check mode, the seed of the schedule that failed. It replays that schedule exactly.
    pub fn seed(&self) -> Option<u64> {
        self.report.seed()
    }

    /// The same report without the lines of host code, for a tool whose users have not written that.
    #[must_use]
    pub fn without_host_lines(self) -> Self {
        Self { report: self.report.without_host_lines() }
    }

    /// The exit status that suits the error: 2 for bad usage, and 1 for any other.
    pub fn exit_code(&self) -> u8 {
        if matches!(self.report.code(), Code::InvalidOption | Code::InvalidProfile) { 2 } else { 1 }
    }
}

#[doc(hidden)]
impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { report: diagnostic }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Diagnostic::new(Code::Io, error.to_string()).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Something that a program probably should not do. It is also written to standard error.
#[derive(Clone, Debug)]
pub struct Warning(pub(crate) Diagnostic);

impl Warning {
    /// The stable name of this kind of warning, such as `unwaited-event`.
    pub fn code(&self) -> &'static str {
        self.0.code().name()
    }

    /// The first line of the report, without the code.
    pub fn message(&self) -> &str {
        self.0.message()
    }

    /// The file and line that the report points at first.
    pub fn location(&self) -> Option<(&str, u32)> {
        self.0.location().map(|location| (&*location.file, location.line))
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
