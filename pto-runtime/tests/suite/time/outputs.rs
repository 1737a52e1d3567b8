//! The summary, the trace and the report.

use miniserde::{Deserialize, json};

use super::*;

#[derive(Deserialize)]
struct Trace {
    #[serde(rename = "traceEvents")]
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    ph: String,
    name: String,
    pid: u32,
    tid: u32,
    ts: Option<f64>,
    dur: Option<f64>,
}

#[vector]
fn hand_over(inbox: Sym<f32>, ready: Sym<u32>) {
    if my_pe() == 0 {
        tstore(inbox.on(1), tile!(f32, 1, BLOCK));
        compute_for(1);
        tnotify(ready.on(1), 1, Update::Set);
    } else {
        twait(ready, 1, Cmp::Eq);
        compute_for(3);
    }
}

fn run(world: World) -> Result<Prediction> {
    world.run(|pe| hand_over::launch(pe, 1, &pe.symmetric(BLOCK)?, &pe.symmetric_zeroed(1)?))?;
    Ok(world.prediction().unwrap())
}

fn world() -> World {
    timed(2, &[("link.latency_us", 0.5)])
}

fn written(name: &str, option: fn(World, std::path::PathBuf) -> World) -> String {
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    run(option(world(), path.clone())).unwrap();
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn the_summary() {
    insta::assert_snapshot!(run(world()).unwrap());
}

#[test]
fn the_trace_has_an_arrow_from_the_notify_to_the_wait() {
    let Trace { events } = json::from_str(&written("trace.json", World::trace)).unwrap();
    let bound_to = |phase: &str| {
        let end = events.iter().find(|event| event.ph == phase).unwrap();
        let encloses = |span: &&Event| {
            span.ph == "X"
                && span.tid == end.tid
                && (0.0..span.dur.unwrap()).contains(&(end.ts.unwrap() - span.ts.unwrap()))
        };
        events.iter().find(encloses).map(|span| (span.pid, &*span.name)).unwrap()
    };
    assert_eq!([bound_to("s"), bound_to("f")], [(1, "tnotify.set"), (2, "twait.eq")]);
}

#[test]
fn the_report_needs_no_other_file_and_its_data_cannot_end_its_script() {
    let page = written("report.html", World::report);
    let data = page.split_once("application/json\">").unwrap().1.split_once("</script>").unwrap().0;
    assert!(
        data.contains("hand_over")
            && !data.contains('<')
            && json::from_str::<json::Value>(data).is_ok()
    );
    assert!(["src=", "href=", "innerHTML"].iter().all(|word| !page.contains(word)));
}
