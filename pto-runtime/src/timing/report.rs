//! The timeline as one HTML page. `report.html` draws it from the data that is put in here.

use miniserde::{Serialize, json};

use super::prediction::Prediction;
use super::record::{Record, Span, Time};
use super::timeline::Timeline;
use super::tracks::{Track, captions, tracks};

/// PE 0 may have so many spans, and so may the others together. Beyond that, neighbours on a track are joined.
const MAX_SPANS: usize = 200_000;
/// With more PEs than this, a cell of the traffic matrix stands for several.
const MAX_MATRIX_SIDE: usize = 64;

/// What the page's script reads. Times are in nanoseconds.
#[derive(Serialize)]
struct Page {
    target: &'static str,
    pes: usize,
    total: u64,
    hidden: Option<f64>,
    summary: String,
    activities: Vec<Caption>,
    tracks: Vec<Row>,
    path: Vec<u64>,
    lines: Vec<(f64, [String; 3])>,
    /// The PEs in each row and column of the matrix.
    group: usize,
    matrix: Vec<Vec<u64>>,
}

#[derive(Serialize)]
struct Caption {
    label: String,
    kernel: String,
    line: String,
    unit: &'static str,
    communicates: bool,
}

#[derive(Serialize)]
struct Row {
    pe: u16,
    name: String,
    unit: &'static str,
    spans: Vec<u64>,
}

fn nanoseconds(time: Time) -> u64 {
    time / 1000
}

fn grain(record: &Record, spans: usize, tracks: usize) -> Time {
    if spans > MAX_SPANS { record.end.time / (MAX_SPANS / tracks).max(1) as Time } else { 0 }
}

/// Start, length, activity and count for each, one after another. Those that start within `grain` are joined.
fn joined<'a>(spans: impl Iterator<Item = &'a Span>, grain: Time) -> Vec<u64> {
    let mut groups = Vec::<(Span, u64)>::new();
    for span in spans {
        match groups.last_mut() {
            Some((first, count)) if span.start - first.start < grain => {
                (first.end, *count) = (span.end, *count + 1)
            }
            _ => groups.push((*span, 1)),
        }
    }
    let numbers = |(span, count): (Span, u64)| {
        let [start, end] = [span.start, span.end].map(nanoseconds);
        [start, end - start, span.activity.into(), count]
    };
    groups.into_iter().flat_map(numbers).collect()
}

fn row(record: &Record, track: &Track, grain: Time) -> Row {
    let spans = joined(track.spans.iter().map(|&n| &record.spans[n as usize]), grain);
    Row { pe: track.core.pe, name: track.name(), unit: track.unit.name(), spans }
}

/// Start, length and activity of each stretch in which one activity holds up the end.
fn critical_path(record: &Record) -> Vec<u64> {
    let mut path = Vec::from_iter(
        record.critical_path().map(|(span, time)| Span { end: span.start + time, ..*span }),
    );
    path.reverse();
    joined(path.iter().filter(|span| span.end > span.start), grain(record, path.len(), 1))
}

pub(crate) fn html_report(timeline: &Timeline, prediction: &Prediction) -> String {
    let (record, pes, target) = (&timeline.record, timeline.hosts.len(), timeline.profile.target());
    let tracks = tracks(record);
    let (first, others) = tracks.split_at(tracks.partition_point(|track| track.core.pe == 0));
    let rows = [first, others].into_iter().flat_map(|tracks| {
        let grain = grain(record, tracks.iter().map(|track| track.spans.len()).sum(), tracks.len());
        tracks.iter().map(move |track| row(record, track, grain))
    });
    let group = pes.div_ceil(MAX_MATRIX_SIDE);
    let mut matrix = vec![vec![0; pes.div_ceil(group)]; pes.div_ceil(group)];
    prediction.traffic.iter().for_each(|traffic| {
        matrix[traffic.from as usize / group][traffic.to as usize / group] += traffic.bytes
    });
    let described = captions(record).into_iter().zip(&record.activities);
    let activities = described.map(|([label, kernel, line], (activity, _))| {
        let (unit, communicates) = (activity.unit.name(), activity.communicates);
        Caption { label, kernel, line, unit, communicates }
    });
    let lines = prediction.critical_path.iter().map(|line| {
        let place = format!("{}:{}", line.file, line.line);
        (line.microseconds, [line.operation.clone(), line.kernel.clone(), place])
    });
    let page = Page {
        target: target.name(),
        pes,
        total: nanoseconds(record.end.time),
        hidden: prediction.hidden_share,
        summary: prediction.to_string(),
        activities: activities.collect(),
        tracks: rows.collect(),
        path: critical_path(record),
        lines: lines.collect(),
        group,
        matrix,
    };
    let (before, after) =
        include_str!("report.html").split_once("/*DATA*/").expect("the page has a place for it");
    // No name of the user's may end the script element.
    format!("{before}{}{after}", json::to_string(&page).replace('<', "\\u003c"))
}
