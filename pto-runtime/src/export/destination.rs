//! The value of `--export`.

use std::ops::Range;
use std::path::PathBuf;

use pto_export::Platform;

/// A platform, and the folder to write for it.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    pub(crate) platform: Platform,
    pub(crate) folder: PathBuf,
}

impl Destination {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let parts: Option<(&str, &str)> =
            text.split_once(':').filter(|(_, folder)| !folder.is_empty());
        if parts.is_some_and(|(_, folder)| folder.starts_with('~')) {
            return Err("the shell does not expand `~` after the colon; write `$HOME`".into());
        }
        parts
            .and_then(|(name, folder)| {
                Some(Self { platform: Platform::from_name(name)?, folder: folder.into() })
            })
            .ok_or_else(|| "expected `cuda:DIR` or `ascend:DIR`".into())
    }
}

/// The pairs of arguments that share bytes. An argument that is no buffer has none.
pub(crate) fn overlapping(arguments: &[Range<usize>]) -> Vec<[usize; 2]> {
    let pairs =
        (0..arguments.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    pairs
        .filter(|&[x, y]| {
            arguments[x].start.max(arguments[y].start) < arguments[x].end.min(arguments[y].end)
        })
        .collect()
}
