//! `no_data`: the same prediction, or a refusal.

use super::*;

const FIRST_LINE: u32 = line!();
#[vector(target = Ascend950)]
fn use_loaded(data: Sym<i32>, output: Gm<i32>, how: u32) {
    let tile = tile!(i32, 1, 8);
    tload(tile, data);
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
    for (how, line) in (0..).zip([8, 9, 10, 11, 12, 24]) {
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
