//! The timeline in the JSON trace format that Perfetto opens: a process for each PE, a thread for each track.

use std::io::{Result, Write};

use miniserde::json;

use super::record::Time;
use super::timeline::Timeline;
use super::tracks::{captions, tracks};

/// In microseconds. Viewers round to nanoseconds, and rounding here keeps neighbours from overlapping.
fn stamp(time: Time) -> f64 {
    (time / 1000) as f64 / 1000.0
}

pub(crate) fn write_trace(file: &mut dyn Write, Timeline { record, .. }: &Timeline) -> Result<()> {
    let (tracks, captions) = (tracks(record), captions(record));
    let captions = Vec::from_iter(
        captions.into_iter().map(|caption| caption.map(|text| json::to_string(&text))),
    );
    write!(file, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;
    let (mut separator, mut threads) = ("", vec![0; record.spans.len()]);
    let mut emit = |event: std::fmt::Arguments<'_>| {
        writeln!(file, "{}{event}", std::mem::replace(&mut separator, ","))
    };
    // Process and thread 0 mean the idle task to Perfetto, and a thread's number must be no process's.
    let first_thread = tracks.last().map_or(0, |track| u32::from(track.core.pe)) + 2;
    for (n, track) in tracks.iter().enumerate() {
        let (pid, tid) = (u32::from(track.core.pe) + 1, first_thread + n as u32);
        let mut describe = |name, args: String| {
            emit(format_args!(
                r#"{{"ph":"M","pid":{pid},"tid":{tid},"name":"{name}","args":{{{args}}}}}"#
            ))
        };
        if n == 0 || tracks[n - 1].core.pe != track.core.pe {
            describe("process_name", format!(r#""name":"PE {}""#, track.core.pe))?;
        }
        describe("thread_name", format!(r#""name":"{}""#, track.name()))?;
        describe("thread_sort_index", format!(r#""sort_index":{n}"#))?;
        for &position in &track.spans {
            let span = &record.spans[position as usize];
            let ([name, kernel, line], bytes, unit) =
                (&captions[span.activity as usize], span.bytes, track.unit.name());
            let (start, length) = (stamp(span.start), stamp(span.end - span.start / 1000 * 1000));
            emit(format_args!(
                r#"{{"ph":"X","pid":{pid},"tid":{tid},"ts":{start},"dur":{length},"name":{name},"cat":"{unit}","args":{{"kernel":{kernel},"line":{line},"bytes":{bytes}}}}}"#
            ))?;
            threads[position as usize] = tid;
        }
    }
    for (n, wait) in record.waits() {
        let Some(cause) = record.span(wait.cause) else { continue };
        // An arrow's ends bind to the spans that enclose them.
        let inside = |start: Time, end: Time| end.saturating_sub(1000).max(start);
        let arrival = inside(wait.start, wait.end);
        let departure = inside(cause.start, cause.end).min(arrival).max(cause.start);
        for (phase, span, tid, time) in [
            ("s", cause, threads[wait.cause as usize - 1], departure),
            ("f", wait, threads[n], arrival),
        ] {
            let (pid, time) = (u32::from(span.core.pe) + 1, stamp(time));
            emit(format_args!(
                r#"{{"ph":"{phase}","bp":"e","id":{n},"pid":{pid},"tid":{tid},"ts":{time},"name":"ends the wait","cat":"signal"}}"#
            ))?;
        }
    }
    writeln!(file, "]}}")
}
