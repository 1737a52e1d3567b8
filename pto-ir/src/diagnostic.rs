//! Errors in the style of rustc's.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::keyword::keywords;
use crate::location::Location;

keywords! {
    /// The stable name of a kind of error or warning.
    pub enum Code {
        AliasedTile = "aliased-tile",
        Assertion = "assertion",
        AsymmetricAllocation = "asymmetric-allocation",
        CannotExport = "cannot-export",
        ChipRule = "chip-rule",
        CollectiveMismatch = "collective-mismatch",
        DataRace = "data-race",
        Deadlock = "deadlock",
        DivideByZero = "divide-by-zero",
        EngineFallback = "engine-fallback",
        FalseSharing = "false-sharing",
        Host = "host",
        HostPanic = "host-panic",
        Internal = "internal",
        InvalidIr = "invalid-ir",
        InvalidLaunch = "invalid-launch",
        InvalidOperand = "invalid-operand",
        InvalidOption = "invalid-option",
        InvalidPe = "invalid-pe",
        InvalidProfile = "invalid-profile",
        InvalidTransfer = "invalid-transfer",
        Io = "io",
        Misaligned = "misaligned",
        MissedSignal = "missed-signal",
        Mpi = "mpi",
        OutOfBounds = "out-of-bounds",
        OutOfMemory = "out-of-memory",
        Overflow = "overflow",
        ShapeMismatch = "shape-mismatch",
        SkippedBranch = "skipped-branch",
        SkippedData = "skipped-data",
        SkippedRead = "skipped-read",
        StepLimit = "step-limit",
        Syntax = "syntax",
        UnexpectedBuffer = "unexpected-buffer",
        UninitializedRead = "uninitialized-read",
        UnwaitedEvent = "unwaited-event",
        UnwrittenBuffer = "unwritten-buffer",
    }
}

impl Code {
    /// Whether it names a warning, after which a run goes on.
    pub const fn is_warning(self) -> bool {
        matches!(
            self,
            Self::AliasedTile
                | Self::ChipRule
                | Self::EngineFallback
                | Self::FalseSharing
                | Self::SkippedBranch
                | Self::SkippedRead
                | Self::UnexpectedBuffer
                | Self::UnwaitedEvent
                | Self::UnwrittenBuffer
        )
    }
}

/// A report shows this many of the errors that one pass has found.
const MAX_SHOWN: usize = 20;

/// An error with its code, the source lines it concerns, and advice.
#[derive(Clone, PartialEq, Eq)]
pub struct Diagnostic(Box<Contents>);

#[derive(Clone, PartialEq, Eq)]
struct Contents {
    code: Code,
    message: String,
    labels: Vec<(Location, String)>,
    notes: Vec<String>,
    help: Option<String>,
    seed: Option<u64>,
    is_warning: bool,
    /// Further errors that the same pass found.
    others: Vec<Diagnostic>,
}

impl Diagnostic {
    /// An error with a one-line message.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Contents {
            code,
            message,
            labels: Vec::new(),
            notes: Vec::new(),
            help: None,
            seed: None,
            is_warning: code.is_warning(),
            others: Vec::new(),
        }))
    }

    /// The first of `errors`, which then shows the others after itself. `None` if there are none.
    pub fn join(errors: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut errors = errors.into_iter();
        let mut first = errors.next()?;
        first.0.others.extend(errors);
        Some(first)
    }

    /// The errors that [`join`](Self::join) has put together.
    pub fn each(&self) -> Vec<Self> {
        let mut first: Self = self.clone();
        let others: Vec<Self> = std::mem::take(&mut first.0.others);
        [first].into_iter().chain(others).collect()
    }

    /// Points at a source line. The first one is where the error is said to be.
    #[must_use]
    pub fn at(mut self, location: &Location, label: impl Into<String>) -> Self {
        self.0.labels.push((location.clone(), label.into()));
        self
    }

    /// Adds a fact.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Says what to do.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Makes an error of a warning. It keeps its code.
    #[must_use]
    pub fn into_error(mut self) -> Self {
        self.0.is_warning = false;
        self
    }

    /// Records the seed of the schedule that found it.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.0.seed = Some(seed);
        self
    }

    /// The seed of the schedule that found it, if it came from one.
    pub fn seed(&self) -> Option<u64> {
        self.0.seed
    }

    /// Turns what it says at lines of host code into notes.
    #[must_use]
    pub fn without_host_lines(mut self) -> Self {
        let labels = self
            .0
            .labels
            .extract_if(.., |(location, _)| location.is_on_host)
            .map(|(_, label)| label);
        self.0.notes = labels
            .filter(|label| !label.is_empty())
            .chain(std::mem::take(&mut self.0.notes))
            .collect();
        self
    }

    /// The kind of error.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// The first line, without the code.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where the error is.
    pub fn location(&self) -> Option<&Location> {
        self.0.labels.first().map(|(location, _)| location)
    }
}

fn annotate<'a>(
    group: Group<'a>,
    location: &'a Location,
    kind: AnnotationKind,
    label: String,
) -> Group<'a> {
    let Some(text) = location.text.as_deref() else {
        let origin = Origin::path(&*location.file)
            .line(location.line as usize)
            .char_column(location.column as usize);
        let group = group.element(origin);
        return if label.is_empty() { group } else { group.element(Level::NOTE.message(label)) };
    };
    let offset = |column: u32| {
        let nth = text.char_indices().nth(column.saturating_sub(1) as usize);
        nth.map_or(text.len(), |(offset, _)| offset)
    };
    let span = offset(location.column)..offset(location.end_column.max(location.column));
    let snippet = Snippet::source(text).line_start(location.line as usize).path(&*location.file);
    group.element(snippet.annotation(kind.span(span).label((!label.is_empty()).then_some(label))))
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Contents { code, message, labels, notes, help, seed: _, is_warning, others } = &*self.0;
        let level = if *is_warning { Level::WARNING } else { Level::ERROR };
        let mut group = Group::with_title(level.primary_title(message).id(code.name()));
        for (location, label) in labels {
            group = annotate(group, location, AnnotationKind::Primary, label.clone());
            for call in location.calls() {
                let label = format!("in this call of `{}`", call.helper);
                group = annotate(group, &call.caller, AnnotationKind::Context, label);
            }
        }
        group = group.elements(notes.iter().map(|note| Level::NOTE.message(note)));
        group = group.elements(help.iter().map(|help| Level::HELP.message(help)));
        f.write_str(&Renderer::plain().render(&[group]))?;
        others.iter().take(MAX_SHOWN - 1).try_for_each(|other| write!(f, "\n\n{other}"))?;
        match (1 + others.len()).saturating_sub(MAX_SHOWN) {
            0 => Ok(()),
            hidden => write!(f, "\n\n... and {hidden} more"),
        }
    }
}

// `main` and `unwrap` print errors with `Debug`.
impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Diagnostic {}
