//! How much of the critical path rests on assumed constants.

use super::*;

/// The launch takes 2 µs, the load 1 and its latency 3, and the computation 4.
const PROFILE: &str = r#"
version = 1
chip = "ascend950"
host = { launch_us = { value = 2, source = "LAUNCH" }, kernel_start_us = 0, synchronize_us = 0 }
core = { clock_ghz = { value = 1, source = "CLOCK" }, scalar_cycles = { value = 0.001, source = "fitted" } }
memory = { latency_us = { value = 3, source = "LATENCY" } }

[vector]
load_gb_per_s = { value = 25.6, source = "LOAD" }
light_cycles = { value = 40, source = "CYCLES" }
latency_cycles = 0
"#;

#[test]
fn each_assumed_constant_counts_for_its_part_of_the_path() {
    #[vector]
    fn load_and_negate(data: Gm<f32>) {
        let tile = tile!(f32, 1, BLOCK);
        tload(tile, data);
        tneg(tile, tile);
    }
    let cases: [(&[&str], &[(&str, f64)]); 4] = [
        (&[], &[]),
        (&["LAUNCH", "LATENCY"], &[("memory.latency_us", 3.0), ("host.launch_us", 2.0)]),
        (&["LOAD", "CYCLES"], &[("vector.light_cycles", 4.0), ("vector.load_gb_per_s", 1.0)]),
        (&["CLOCK"], &[("core.clock_ghz", 4.0)]),
    ];
    for (guesses, expected) in cases {
        let text = ["LAUNCH", "CLOCK", "LATENCY", "LOAD", "CYCLES"].iter().fold(
            PROFILE.to_string(),
            |text, name| {
                text.replace(name, if guesses.contains(name) { "assumed" } else { "published" })
            },
        );
        let world = timed(1, &[]).profile(text.parse().unwrap());
        let prediction =
            assert_takes(10.0, world, |pe| load_and_negate::launch(pe, 1, &pe.alloc(BLOCK)?));
        assert_near(prediction.assumed_share, expected.iter().map(|(_, time)| time / 10.0).sum());
        assert_eq!(prediction.assumptions.len(), expected.len());
        for (found, &(key, time)) in prediction.assumptions.iter().zip(expected) {
            assert_eq!(found.key, key);
            assert_near(found.microseconds, time);
        }
    }
}

#[test]
fn a_transfer_counts_for_its_start_its_link_and_its_flight() {
    #[vector]
    fn send(inbox: Sym<f32>, data: Gm<f32>) {
        tput_async(inbox.on(1 - my_pe()), data, async_session(tile!(u8, 1, 256), Engine::Auto))
            .wait();
    }
    let changes = [("urma.start_us", 2.0), ("link.latency_us", 1.0), ("link.mte_gb_per_s", 1.0)];
    let prediction = assert_takes(7.0, timed(2, &changes), |pe| {
        send::launch(pe, 1, &pe.symmetric(BLOCK)?, &pe.alloc(BLOCK)?)
    });
    let line = "assumed constants: 100% of the critical path \
        (link.gb_per_s 57%, urma.start_us 29%, link.latency_us 14%)";
    assert!(prediction.to_string().contains(line), "{prediction}");
}
