//! Lays the spans out in tracks, for a viewer.

use std::collections::BTreeMap;

use super::record::{Activity, CoreId, Record, Time, Unit};

/// Spans of one pipe or engine that do not overlap.
pub(super) struct Track {
    pub(super) core: CoreId,
    pub(super) unit: Unit,
    /// Positions in [`Record::spans`], in the order of their starts.
    pub(super) spans: Vec<u32>,
}

impl Track {
    pub(super) fn name(&self) -> String {
        format!("{}{}", self.core.prefix(), self.unit.name())
    }
}

/// In the order in which they are shown. Warps, streams and queued transfers take several tracks.
pub(super) fn tracks(record: &Record) -> Vec<Track> {
    let mut groups = BTreeMap::<_, Vec<u32>>::new();
    (0..).zip(&record.spans).for_each(|(n, span)| {
        groups.entry((span.core, record.activity(span).unit)).or_default().push(n)
    });
    let mut tracks = Vec::new();
    for ((core, unit), mut spans) in groups {
        spans.sort_by_key(|&n| record.spans[n as usize].start);
        let (first, mut ends) = (tracks.len(), Vec::<Time>::new());
        for n in spans {
            let span = &record.spans[n as usize];
            let lane = ends.iter().position(|&end| end <= span.start).unwrap_or_else(|| {
                tracks.push(Track { core, unit, spans: Vec::new() });
                ends.push(0);
                ends.len() - 1
            });
            ends[lane] = span.end;
            tracks[first + lane].spans.push(n);
        }
    }
    tracks
}

/// For each activity: its label, its kernel, and its file and line.
pub(super) fn captions(record: &Record) -> Vec<[String; 3]> {
    let caption = |(activity, _): &(Activity, u64)| {
        let (kernel, at) = (record.kernels[activity.kernel as usize], activity.site.location());
        [activity.label.to_string(), kernel.into(), format!("{}:{}", at.file, at.line)]
    };
    record.activities.iter().map(caption).collect()
}
