//! `no_data`: the same prediction, or a refusal.

use super::*;

const FIRST_LINE: u32 = line!();
#[vector(target = Ascend950)]
fn use_loaded(data: Sym<i32>, output: Gm<i32>, how: u32) {
    let tile = tile!(i32, 1, 8);
    tload(tile, data);
    tadd(tile, tile, tile);
    let first = tile.buffer()[0];
    output[1] = first.max(3) * 2;
    match how {
        0 => assert!(output[1] > 0),
        1 => output[first] = 1,
        2 => mgather(tile!(i32, 8, 1), data.matrix(8, 1), tile),
        3 => signal_op(data, 1, Update::Set, first as u32),
        4 => twait(output.at(1), 6, Cmp::Eq),
        5 => vf_call!(dim3(8, 1, 1), branch_on(tile.buffer(), output)),
        _ => {
            output[1] = 5;
            output[output[1]] = first;
        }
    }
}

#[simt_vf]
fn branch_on(values: Ub<i32>, output: Gm<i32>) {
    let sum = warp::reduce_add(values[thread_idx().x]);
    if sum > 0 {
        output[thread_idx().x] = 1;
    }
}

fn use_it(pe: &Pe, how: u32) -> Result<()> {
    use_loaded::launch(pe, 1, &pe.symmetric_zeroed(8)?, &pe.alloc_zeroed(8)?, how)
}

#[test]
fn a_branch_or_an_address_that_depends_on_skipped_data_is_refused_at_its_line() {
    for (how, line) in (0..).zip([9, 10, 11, 12, 13, 25]) {
        predict(timed(1, &[]), |pe| use_it(pe, how));
        let error = timed(1, &[]).no_data(true).run(|pe| use_it(pe, how)).unwrap_err();
        assert_eq!(
            (error.code(), error.location().unwrap().1),
            ("skipped-data", FIRST_LINE + line),
            "{error}"
        );
    }
}

#[test]
fn skipped_data_may_be_computed_with_and_overwritten() {
    let [with, without] =
        [false, true].map(|skips| predict(timed(1, &[]).no_data(skips), |pe| use_it(pe, 6)));
    assert_eq!(with, without);
}

#[test]
fn indices_that_the_host_wrote_are_followed() {
    #[vector]
    fn look_up(pages: Gm<f32>, table: Sym<i32>, is_fetched: bool) {
        if is_fetched {
            get(table, table.at(8), 8, 0);
        }
        let (loaded, indices) = (tile!(i32, 1, 8), tile!(i32, 1, 8));
        tload(loaded, table.slice(0, 8));
        tmov(indices, loaded);
        mgather(tile!(f32, 8, 800), pages.matrix(10, 800), indices);
        compute_for(indices.buffer()[7] as u32);
    }
    let program = |pe: &Pe, last, is_fetched| {
        let table = pe.symmetric_zeroed(16)?;
        table.write(&[3, 1, 4, 1, 5, 9, 2, last])?;
        look_up::launch(pe, 1, &pe.alloc(8000)?, &table, is_fetched)
    };
    let world = || timed(1, &[]).no_data(true);
    // The index of 6 takes 6 µs, beside the gather.
    assert_takes(6.0, world(), |pe| program(pe, 6, false));
    assert_eq!(world().run(|pe| program(pe, 10, false)).unwrap_err().code(), "out-of-bounds");
    assert_eq!(world().run(|pe| program(pe, 6, true)).unwrap_err().code(), "skipped-data");
}

#[test]
fn a_branch_that_only_selects_passes_the_skipped_data_on() {
    #[simt_vf]
    fn clamp(values: Sym<i32>, output: Gm<i32>, how: u32) {
        let lane = thread_idx().x;
        get(values, values.at(32), 2, 0);
        let mut sign = 0;
        if values[lane] > 0 && values[lane] < 9 {
            sign = 1;
        }
        output[lane] = if values[lane] < 0 {
            output[lane]
        } else if sign == 1 {
            5
        } else {
            7
        };
        // Only the first two lanes have read what was skipped, and no lane has set `sign`.
        match how {
            0 if lane >= 2 => output[sign] = output[lane],
            1 => output[sign] = 1,
            2 => assert!(output[lane] == 7),
            _ => {}
        }
    }
    let run = |how| {
        let outcome = timed(1, &[]).no_data(true).run(|pe| {
            clamp::launch(pe, (1, 32), &pe.symmetric_zeroed(34)?, &pe.alloc_zeroed(32)?, how)
        });
        outcome.err().map(|error| error.code())
    };
    assert_eq!([0, 1, 2].map(run), [None, Some("skipped-data"), Some("skipped-data")]);
}

#[test]
fn vector_code_selects_by_skipped_data_too() {
    #[vector]
    fn limit(values: Gm<f32>, original: Sym<f32>) {
        get(values, original, 8, 0);
        values[1] = if values[0] > 6.0 { values[2].clamp(0.0, 6.0) } else { values[0] * 2.0 };
        compute_for(10);
    }
    assert_takes(10.0, timed(1, &[]).no_data(true), |pe| {
        limit::launch(pe, 1, &pe.alloc(8)?, &pe.symmetric(8)?)
    });
}

#[test]
fn a_fault_in_an_arm_that_skipped_data_chose_is_blamed_on_that_data() {
    #[simt_vf]
    fn pick(values: Sym<i32>, output: Gm<i32>, first: u32) {
        get(values, values.at(32), 2, 0);
        let lane = first + thread_idx().x;
        output[0] = if values[lane] == 0 { output[lane + 1] } else { 1 };
    }
    let code = |first| {
        let outcome = timed(1, &[]).no_data(true).run(|pe| {
            pick::launch(pe, (1, 1), &pe.symmetric_zeroed(34)?, &pe.alloc_zeroed(1)?, first)
        });
        outcome.unwrap_err().code()
    };
    // The third value was not skipped.
    assert_eq!([0, 2].map(code), ["skipped-data", "out-of-bounds"]);
}

const CHOOSE_LINE: u32 = line!() + 1;
#[rustfmt::skip]
#[device]
fn choose(values: Gm<f32>, others: Gm<f32>, i: u32, how: u32) {
    let x = values[i];
    values[i] = match how {
        0 => if x > 0.0 { ((x * x + 1.0) * x + 2.0) * x * x * x * x * x * x + 3.0 } else { x },
        1 => if x > 0.0 { others[32 * i] } else { x },
        _ => if x > 0.0 { values[i] } else { 0.0 },
    };
}

#[vector]
fn choose_in_turn(values: Gm<f32>, original: Sym<f32>, others: Gm<f32>, how: u32, work: u32) {
    get(values, original, 256, 0);
    for i in 0..256 {
        choose(values, others, i, how);
    }
    compute_for(work);
}

#[simt_vf]
fn choose_at_once(values: Gm<f32>, original: Sym<f32>, others: Gm<f32>, how: u32) {
    block::get(values, original, 256, 0);
    choose(values, others, thread_idx().x, how);
}

/// The prediction with every value 1, and the lines of the warnings. Without `work` the kernel is SIMT code.
fn predict_choice(world: World, how: u32, work: Option<u32>) -> (f64, Vec<u32>) {
    let prediction = predict(world.clone(), |pe| {
        let (values, original, others) =
            (pe.alloc_zeroed(256)?, pe.symmetric(256)?, pe.alloc_zeroed(32 * 256)?);
        original.write(&[1.0; 256])?;
        match work {
            Some(work) => choose_in_turn::launch(pe, 1, &values, &original, &others, how, work),
            None => choose_at_once::launch(pe, (1, 256), &values, &original, &others, how),
        }
    });
    let lines = world.warnings().into_iter().map(|warning| {
        assert_eq!(warning.code(), "skipped-branch");
        warning.location().unwrap().1 - CHOOSE_LINE
    });
    (prediction.microseconds, lines.collect())
}

#[test]
fn a_prediction_that_a_guessed_branch_puts_far_off_comes_with_a_warning() {
    let figures = [
        ("core.scalar_cycles", 1.0),
        ("core.warp_cycles", 1.0),
        ("memory.latency_us", 0.4),
        ("memory.line_bytes", 128.0),
    ];
    let mut warned = Vec::new();
    for work in [None, Some(0), Some(5000)] {
        for how in 0..3 {
            let (real, none) = predict_choice(timed(1, &figures), how, work);
            let (guessed, lines) = predict_choice(timed(1, &figures).no_data(true), how, work);
            assert!(none.is_empty());
            assert!(
                lines.len() == 1 || (guessed / real - 1.0).abs() < 0.05,
                "{guessed} for {real}"
            );
            warned.extend(lines.into_iter().map(|line| (how, work, line)));
        }
    }
    assert_eq!(warned, [(0, None, 5), (1, None, 6), (0, Some(0), 5), (1, Some(0), 6)]);
}

#[test]
fn the_warning_of_a_guessed_branch_can_be_denied() {
    let world = timed(1, &[("memory.latency_us", 0.1)]).no_data(true).deny_warnings(true);
    let error = world.run(|pe| {
        choose_in_turn::launch(pe, 1, &pe.alloc(256)?, &pe.symmetric(256)?, &pe.alloc(8192)?, 1, 0)
    });
    assert_eq!(error.unwrap_err().code(), "skipped-branch");
}

#[test]
fn a_long_run_does_not_hide_that_one_short_launch_is_in_doubt() {
    let world = timed(1, &[("memory.latency_us", 0.1)]).no_data(true);
    predict(world.clone(), |pe| {
        busy::launch(pe, 1, 5000)?;
        choose_in_turn::launch(pe, 1, &pe.alloc(256)?, &pe.symmetric(256)?, &pe.alloc(8192)?, 1, 0)
    });
    assert_eq!(world.warnings()[0].code(), "skipped-branch");
}

#[test]
fn a_load_in_an_arm_repeats_an_earlier_one_only_if_its_index_is_unchanged() {
    #[vector]
    fn look_again(values: Gm<i32>, original: Sym<i32>, moves_on: bool) {
        get(values, original, 64, 0);
        let first = my_pe();
        let mut i = first;
        if moves_on {
            let x = values[i];
            i += 32;
            values[0] = if x > 0 { values[i] } else { x };
        } else {
            let x = values[first];
            values[0] = if x > 0 { values[first] / x } else { x };
        }
    }
    for moves_on in [false, true] {
        let world = timed(1, &[("memory.latency_us", 1.0)]).no_data(true);
        predict(world.clone(), |pe| {
            look_again::launch(pe, 1, &pe.alloc(64)?, &pe.symmetric(64)?, moves_on)
        });
        assert_eq!(world.warnings().len(), usize::from(moves_on));
    }
}

#[test]
fn a_repeated_load_is_not_free_if_it_is_scattered_or_follows_a_tile_instruction() {
    #[simt_vf]
    fn scattered(values: Gm<f32>, original: Sym<f32>) {
        block::get(values, original, 1024, 0);
        let i = 32 * thread_idx().x;
        let x = values[i];
        values[i] = if x > 0.0 { values[i] } else { x };
    }
    #[vector]
    fn after_a_tile(values: Gm<f32>, _original: Sym<f32>) {
        let tile = tile!(f32, 1, 1024);
        tload(tile, values);
        let elements = tile.buffer();
        let x = elements[0];
        tneg(tile, tile);
        values[0] = if x > 0.0 { elements[0] } else { x };
    }
    for is_simt in [false, true] {
        let world = timed(1, &[("memory.latency_us", 1.0)]).no_data(true);
        predict(world.clone(), |pe| match is_simt {
            false => after_a_tile::launch(pe, 1, &pe.alloc(1024)?, &pe.symmetric(1024)?),
            true => scattered::launch(pe, (1, 32), &pe.alloc(1024)?, &pe.symmetric(1024)?),
        });
        assert_eq!(world.warnings()[0].code(), "skipped-branch");
    }
}

#[test]
fn one_element_is_no_payload() {
    #[vector]
    fn send_count(counts: Sym<u32>, len: usize) {
        put(counts.at(2), counts, len, 1 - my_pe());
        barrier_all();
        compute_for(counts[2]);
    }
    let program = |pe: &Pe, len| {
        let counts = pe.symmetric(4)?;
        counts.write(&[7, 7])?;
        send_count::launch(pe, 1, &counts, len)
    };
    assert_takes(7.0, timed(2, &[]).no_data(true), |pe| program(pe, 1));
    assert_eq!(
        timed(2, &[]).no_data(true).run(|pe| program(pe, 2)).unwrap_err().code(),
        "skipped-data"
    );
}

#[test]
fn a_host_that_launches_after_reading_skipped_data_is_warned() {
    for launches_again in [false, true] {
        let world = timed(1, &[]).no_data(true);
        predict(world.clone(), |pe| {
            let data = pe.symmetric_zeroed::<u32>(4)?;
            pe.put(&data.at(2)?, &data, 2, 0)?;
            let count = data.read()?[2];
            if launches_again { busy::launch(pe, 1, count) } else { Ok(()) }
        });
        let codes = Vec::from_iter(world.warnings().iter().map(|warning| warning.code()));
        assert_eq!(codes, Vec::from_iter(launches_again.then_some("skipped-read")));
    }
}

#[test]
fn it_needs_time_mode() {
    let error = World::new(1).mode(Mode::Check).no_data(true).run(|_| Ok(())).unwrap_err();
    assert_eq!(error.message(), "`--no-data` needs `--mode time`");
}
