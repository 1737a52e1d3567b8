//! Reports of memory that is used before anything has written it.

use std::ops::Range;

use pto_ir::{Code, Diagnostic};

use super::{launch, who};
use crate::check::event::Origin;
use crate::check::vector_clock::ALL;
use crate::site::Site;

const INITIALISE: &str = "write it first, or allocate it with `alloc_zeroed` or `symmetric_zeroed`";

pub(in crate::check) fn unwritten(
    origin: &Origin,
    thread: u32,
    read: Range<usize>,
    ub: &Range<usize>,
    label: &str,
) -> Diagnostic {
    let place = origin.execution.info.as_ref().and_then(|info| info.place(read.start, ub));
    let place = place.map_or("a tile".into(), |place| place.describe(read));
    Diagnostic::new(
        Code::UninitializedRead,
        format!("a kernel uses {place}, which nothing is sure to have written"),
    )
    .at(&origin.site.location(), label)
    .note(format!("in {}, {}", launch(origin), who(origin, thread)))
    .help(INITIALISE)
}

pub(in crate::check) fn tainted(store: &Origin, cause: Option<&(Site, String)>) -> Diagnostic {
    let mut error = Diagnostic::new(
        Code::UninitializedRead,
        "a result depends on elements of a tile that nothing wrote",
    );
    if let Some((site, place)) = cause {
        error = error.at(&site.location(), format!("an operand is unwritten at {place}"));
    }
    error.at(&store.site.location(), "the result is stored here")
        .note(format!("in {}, {}", launch(store), who(store, ALL)))
        .help("fill the tile or its padding with `texpands` or `tfillpad`, or write the memory that it is loaded from")
}

/// The `gaps` are the unwritten parts of the elements that the host has `read`.
pub(in crate::check) fn unwritten_buffer(
    site: Site,
    gaps: &[Range<usize>],
    read: Range<usize>,
) -> Diagnostic {
    const SHOWN: usize = 4;
    let mut listed =
        Vec::from_iter(gaps.iter().take(SHOWN).map(|gap| format!("{gap:?}"))).join(", ");
    if gaps.len() > SHOWN {
        listed += &format!(", and {} more ranges", gaps.len() - SHOWN);
    }
    let count: usize = gaps.iter().map(Range::len).sum();
    let message = format!("the host reads memory that nothing has written: elements {listed}");
    let help = match count == read.len() {
        true => INITIALISE,
        false => {
            "let the kernel cover every element, as with `div_ceil`; or read only the written part with `read_at`"
        }
    };
    Diagnostic::new(Code::UnwrittenBuffer, message)
        .at(
            &site.location(),
            format!("this reads elements {read:?}, of which {count} are unwritten"),
        )
        .help(help)
}
