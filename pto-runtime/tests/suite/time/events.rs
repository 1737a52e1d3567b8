//! The time between two events.

use super::*;

const OVERHEADS: [(&str, f64); 3] =
    [("host.launch_us", 1.0), ("host.kernel_start_us", 10.0), ("host.synchronize_us", 3.0)];

#[test]
fn events_time_what_lies_between_them_on_the_stream() {
    predict(timed(1, &OVERHEADS), |pe| {
        let stream = pe.stream();
        busy::launch(&stream, 1, 50)?;
        let start = stream.record();
        busy::launch(&stream, 1, 5)?;
        let end = stream.record();
        busy::launch(&stream, 1, 70)?;
        assert_near(end.microseconds_since(&start)?.unwrap(), 15.0);
        stream.synchronize()?;
        assert_near(-start.microseconds_since(&end)?.unwrap(), 15.0);
        // An idle stream's event occurs at once, so the launch call counts.
        let idle = stream.record();
        assert_near(idle.microseconds_since(&end)?.unwrap(), 80.0 + 3.0);
        busy::launch(&stream, 1, 5)?;
        assert_near(stream.record().microseconds_since(&idle)?.unwrap(), 16.0);
        Ok(())
    });
}

#[test]
fn an_event_follows_what_its_stream_waits_for() {
    predict(timed(1, &OVERHEADS), |pe| {
        let (first, second) = (pe.stream(), pe.stream());
        let start = second.record();
        busy::launch(&first, 1, 20)?;
        second.wait_for(&first.record())?;
        assert_near(second.record().microseconds_since(&start)?.unwrap(), 31.0);
        Ok(())
    });
}

#[test]
fn other_modes_give_no_time() {
    for mode in [Mode::Run, Mode::Check] {
        let times = World::new(1).mode(mode).run(|pe| {
            let start = pe.default_stream().record();
            busy::launch(pe, 1, 1)?;
            pe.default_stream().record().microseconds_since(&start)
        });
        assert_eq!(times.unwrap(), [None]);
    }
}
