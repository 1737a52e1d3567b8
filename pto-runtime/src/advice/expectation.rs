//! What a changed program must still put out: whatever the unchanged one puts out in all its schedules.

use std::collections::HashMap;

use itertools::Itertools;

use crate::trial::{Output, Results};

/// For each output, each byte on which the schedules agree. It is `None` if not even their lengths do.
pub(super) struct Expectation(HashMap<Output, Option<Vec<Option<u8>>>>);

impl Expectation {
    pub(super) fn of(schedules: &[Results]) -> Self {
        let agreed = |output: &Output| {
            let all: Vec<&[u8]> =
                schedules.iter().map(|results| bytes_of(results, output)).collect();
            let len: usize = all.iter().map(|bytes| bytes.len()).all_equal_value().ok()?;
            Some(
                (0..len).map(|n| all.iter().map(|bytes| bytes[n]).all_equal_value().ok()).collect(),
            )
        };
        Self(
            schedules
                .iter()
                .flat_map(Results::keys)
                .unique()
                .map(|output| (*output, agreed(output)))
                .collect(),
        )
    }

    pub(super) fn admits(&self, results: &Results) -> bool {
        let fits = |expected: &[Option<u8>], found: &[u8]| {
            expected.len() == found.len()
                && expected
                    .iter()
                    .zip(found)
                    .all(|(expected, found)| expected.is_none_or(|byte| byte == *found))
        };
        results.keys().all(|output| self.0.contains_key(output))
            && self.0.iter().all(|(output, expected)| {
                expected.as_ref().is_none_or(|expected| fits(expected, bytes_of(results, output)))
            })
    }

    /// Describes the outputs that are not compared in full.
    pub(super) fn gaps(&self) -> Vec<String> {
        let varying = self
            .0
            .iter()
            .filter(|(_, expected)| expected.as_ref().is_none_or(|bytes| bytes.contains(&None)));
        let describe = |(output, _): (&Output, _)| match output {
            Output::Read(_, site) => {
                format!("what the host reads at {}:{}", site.file(), site.line())
            }
            Output::Printed => "what the kernels print".into(),
        };
        varying.map(describe).sorted().dedup().collect()
    }
}

fn bytes_of<'a>(results: &'a Results, output: &Output) -> &'a [u8] {
    results.get(output).map_or(&[], Vec::as_slice)
}
