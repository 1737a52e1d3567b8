//! Advice on kernels whose calls are marked, by reasoning from the memory model, with the verdict that each must get.

use pto_runtime::advice::{Advice, Verdict};
use pto_runtime::prelude::*;

#[device]
fn next() -> u32 {
    (my_pe() + 1) % n_pes()
}

/// The calls must be those that are marked from `first_line` on, up to the end of that kernel.
#[track_caller]
fn assert_as_marked(advice: &Advice, first_line: &str, model: Model) {
    let lines = (1..)
        .zip(include_str!("advice.rs").lines())
        .skip_while(|(_, text)| !text.starts_with(first_line));
    let marked = lines.take_while(|(_, text)| *text != "}").filter_map(|(line, text)| {
        // A second verdict is that under `openshmem`.
        let mut verdicts = text.split_once("; // ")?.1.split(", ");
        Some((
            line,
            if model == Model::Pto { verdicts.next() } else { verdicts.last() }?.to_string(),
        ))
    });
    let found = advice.calls.iter().map(|call| (call.line, format!("{:?}", call.verdict)));
    assert_eq!(Vec::from_iter(found), Vec::from_iter(marked), "{advice}");
}

fn advise(model: Model, program: impl Fn(&Pe) -> Result<Vec<u32>> + Sync) -> Advice {
    let world = World::new(3).model(model).advise(true).quiet(true);
    assert_eq!(world.run(&program).unwrap(), World::new(3).run(&program).unwrap());
    world.advice().unwrap()
}

#[vector]
fn fearful(inbox: Sym<u32>, arrived: Sym<u64>, data: Gm<u32>, rounds: u32) {
    barrier_all(); // Needless
    put(inbox, data, 64, next());
    fence(); // Needless, Needed
    signal_op(arrived, 1, Update::Set, next());
    wait_until(arrived, Cmp::Eq, 1); // Needed
    fence(); // Needless
    data[0] = inbox[1];
    barrier_all(); // SyncSuffices
    put_nbi(inbox, data, 64, next());
    barrier_all(); // Needed
    data[1] = inbox[0];
    if rounds > 1 {
        put_nbi(inbox.at(64), data, 64, next());
        quiet(); // Unreached
        data[2] = 0;
    }
}

#[test]
fn planted_calls_are_named_and_no_others() {
    for model in [Model::Pto, Model::OpenShmem] {
        let advice = advise(model, |pe| {
            let data = pe.alloc::<u32>(64)?;
            data.write(&[pe.id(); 64])?;
            fearful::launch(pe, 1, &pe.symmetric(128)?, &pe.symmetric_zeroed(1)?, &data, 1)?;
            data.read()
        });
        assert_as_marked(&advice, "fn fearful", model);
        assert!(advice.calls[0].saving > 0.0 && advice.calls[0].text == "barrier_all()");
        // Each stretch of scalar code is rounded to a picosecond.
        assert!(
            advice.saving >= advice.calls[0].saving - 1e-4 && advice.saving < advice.microseconds
        );
        assert!(advice.to_string().contains("no proof") && advice.coverage.schedules == 16);
    }
}

#[test]
fn the_saving_is_that_of_the_kernel_without_the_calls() {
    #[vector]
    fn meets<const IS_FEARFUL: bool>(inbox: Sym<u32>) {
        p(inbox, 1, next());
        if IS_FEARFUL {
            quiet();
            sync_all();
        }
    }
    let time = |launch: fn(&Pe) -> Result<()>| {
        let world = World::new(3).mode(Mode::Time).quiet(true);
        world.run(launch).unwrap();
        world.prediction().unwrap().microseconds
    };
    let fearful: fn(&Pe) -> Result<()> = |pe| meets::launch::<true>(pe, 1, &pe.symmetric(1)?);
    let advice = advise(Model::Pto, |pe| fearful(pe).map(|()| Vec::new()));
    let expected = time(fearful) - time(|pe| meets::launch::<false>(pe, 1, &pe.symmetric(1)?));
    assert!(expected > 0.1 && (advice.saving - expected).abs() < 0.01, "{expected}\n{advice}");
}

#[vector]
fn twice_fenced(inbox: Sym<u32>, arrived: Sym<u64>, data: Gm<u32>) {
    put_nbi(inbox, data, 64, next());
    fence();
    fence();
    signal_op(arrived, 1, Update::Set, next());
    wait_until(arrived, Cmp::Eq, 1);
    assert!(inbox[0] == 0);
}

#[test]
fn of_two_fences_that_cover_for_each_other_one_stays() {
    let advice = advise(Model::Pto, |pe| {
        twice_fenced::launch(
            pe,
            1,
            &pe.symmetric(64)?,
            &pe.symmetric_zeroed(1)?,
            &pe.alloc_zeroed(64)?,
        )
        .map(|()| Vec::new())
    });
    let verdicts = Vec::from_iter(advice.calls.iter().map(|call| call.verdict));
    assert!(
        verdicts[..2].contains(&Verdict::Needless) && verdicts[..2].contains(&Verdict::Alternative),
        "{advice}"
    );
    assert_eq!(verdicts[2..], [Verdict::Needed]);
}

#[simt_vf]
fn counted(count: Gm<u32>, seen: Gm<u32>, word: Sym<u64>) {
    atomic_add(count, 1);
    sync_threads(); // Needed
    seen[thread_idx().x] = atomic_add(count, 0);
    sync_warp(); // Inconclusive
    if thread_idx().x == 0 {
        amo::lock(word);
        amo::unlock(word);
    }
}

/// Nothing races without the barrier, but the threads read other counts. A lock's own fences are not the user's to remove.
#[test]
fn a_barrier_that_only_settles_a_value_is_needed() {
    let advice = advise(Model::Pto, |pe| {
        let seen = pe.alloc(128)?;
        counted::launch(pe, (1, 128), &pe.alloc_zeroed(1)?, &seen, &pe.symmetric_zeroed(1)?)?;
        seen.read()
    });
    assert_as_marked(&advice, "fn counted", Model::Pto);
}

#[simt_vf]
fn start_then_lower(least: Gm<u32>) {
    if thread_idx().x == 0 {
        store_volatile(least, 1000);
    }
    sync_threads(); // Needed
    atomic_min(least, 200 - thread_idx().x);
}

#[simt_vf]
fn count_then_read(count: Gm<u32>) {
    atomic_add(count, 1);
    sync_threads(); // Needed
    if thread_idx().x == 127 {
        count[1] = load_volatile(count);
    }
}

/// Without its barrier, each kernel is still right if its warps run in the order of their numbers.
#[test]
fn a_barrier_is_needed_if_another_order_of_the_warps_needs_it() {
    for first_line in ["fn start_then_lower", "fn count_then_read"] {
        let world = World::new(1).advise(true).quiet(true);
        let program = |pe: &Pe| {
            let words = pe.alloc_zeroed(2)?;
            match first_line {
                "fn start_then_lower" => start_then_lower::launch(pe, (1, 128), &words)?,
                _ => count_then_read::launch(pe, (1, 128), &words)?,
            }
            words.read()
        };
        world.run(program).unwrap();
        assert_as_marked(&world.advice().unwrap(), first_line, Model::Pto);
    }
}

#[simt_vf]
fn last_block_reads_the_sum(sum: Gm<u32>, done: Gm<u32>) {
    thread_fence(); // Needless
    atomic_add(sum, block_idx().x);
    thread_fence(); // Inconclusive
    if atomic_add(done, 1) == grid_dim().x - 1 {
        sum[1] = load_volatile(sum);
    }
    quiet(); // Needless
}

/// The simulator never lets the count overtake the addition, but hardware may.
#[test]
fn a_fence_between_two_atomics_is_never_called_needless() {
    let advice = advise(Model::Pto, |pe| {
        let sum = pe.alloc_zeroed(2)?;
        last_block_reads_the_sum::launch(pe, (3, 1), &sum, &pe.alloc_zeroed(1)?)?;
        sum.read()
    });
    assert_as_marked(&advice, "fn last_block_reads_the_sum", Model::Pto);
}

#[simt_vf]
fn lanes_count(count: Gm<u32>) {
    atomic_add(count, lane_id() % 2);
    sync_threads();
    store_volatile(count.at(1), load_volatile(count));
}

#[simt_vf]
fn raise(own: Gm<u32>) {
    store_volatile(own, 1);
    fence();
}

#[simt_vf]
fn look(own: Gm<u32>, other: Sym<u32>) {
    own[1] = amo::fetch(other, my_pe());
}

#[vector(target = Ascend950)]
fn raise_and_look(own: Gm<u32>, other: Sym<u32>) {
    vf_call!(dim3(1, 1, 1), raise(own));
    vf_call!(dim3(1, 1, 1), look(own, other));
}

#[test]
fn nor_is_a_barrier_of_one_warp_or_a_fence_in_another_function() {
    let advice = advise(Model::Pto, |pe| {
        let words = pe.alloc_zeroed(2)?;
        lanes_count::launch(pe, (1, 32), &words)?;
        raise_and_look::launch(pe, 1, &words, &pe.symmetric_zeroed(1)?)?;
        words.read()
    });
    let verdicts = Vec::from_iter(advice.calls.iter().map(|call| call.verdict));
    assert_eq!(verdicts, [Verdict::Inconclusive; 2], "{advice}");
}

#[device]
fn send(inbox: Sym<u32>, data: Gm<u32>) {
    put_nbi(inbox, data, 1, next());
    quiet(); // Unreached
}

#[test]
fn a_helper_is_judged_only_if_all_its_calls_have_run() {
    #[vector]
    fn kernel(inbox: Sym<u32>, data: Gm<u32>, is_reused: bool) {
        if is_reused {
            send(inbox, data);
            data[0] = 1;
        } else {
            send(inbox, data);
        }
    }
    let advice = advise(Model::Pto, |pe| {
        kernel::launch(pe, 1, &pe.symmetric(1)?, &pe.alloc_zeroed(1)?, false).map(|()| Vec::new())
    });
    assert_as_marked(&advice, "fn send", Model::Pto);
}

#[test]
fn a_program_that_fails_its_check_gets_no_advice() {
    #[vector]
    fn racy(inbox: Sym<u32>) {
        inbox.on(next())[0] = inbox[0];
        fence();
    }
    let world = World::new(2).advise(true).quiet(true);
    assert_eq!(
        world.run(|pe| racy::launch(pe, 1, &pe.symmetric_zeroed(1)?)).unwrap_err().code(),
        "data-race"
    );
    assert_eq!(world.advice(), None);
}

#[test]
fn advice_needs_check_mode_and_the_kernels_as_written() {
    let world = || World::new(1).advise(true);
    for world in [world().mode(Mode::Run), world().no_data(true), world().export("cuda:unused")] {
        assert_eq!(world.run(|_| Ok(())).unwrap_err().code(), "invalid-option");
    }
}

#[vector]
fn census(count: Sym<u32>, tickets: Sym<u32>, output: Gm<u32>, prints: bool) {
    output[1] = amo::fetch_add(tickets, 1, 0);
    amo::add(count, 1, 0);
    sync_all();
    let total = amo::fetch(count, 0);
    if prints { println!("{total}") } else { output[0] = total }
}

#[test]
fn a_result_counts_beside_one_that_varies_and_in_a_message() {
    for prints in [false, true] {
        let world = World::new(3).advise(true).quiet(true);
        let outcome = world.run(|pe| {
            let output = pe.alloc_zeroed(2)?;
            census::launch(
                pe,
                1,
                &pe.symmetric_zeroed(1)?,
                &pe.symmetric_zeroed(1)?,
                &output,
                prints,
            )?;
            output.read()
        });
        outcome.unwrap();
        let advice = world.advice().unwrap();
        assert_eq!(advice.calls[0].verdict, Verdict::Needed, "{advice}");
        assert!(
            matches!(&advice.varying_results[..], [one] if one.contains("advice.rs")),
            "{advice}"
        );
    }
}

#[test]
fn a_trial_that_does_not_end_shows_that_the_call_is_needed() {
    #[vector]
    fn count_missing(count: Sym<u32>, missing: Gm<u32>, spins: bool) {
        amo::add(count, 1, 0);
        sync_all();
        missing[0] = amo::fetch(count, 0) % n_pes();
        while spins && missing[0] > 0 {
            missing[0] |= missing[0].wrapping_add(2);
            missing[1] = missing[1].wrapping_add(1);
            if missing[1] == 0 {
                break;
            }
        }
    }
    #[vector]
    fn idle() {}
    for spins in [false, true] {
        let advice = advise(Model::Pto, |pe| {
            let missing = pe.alloc_zeroed(2)?;
            count_missing::launch(pe, 1, &pe.symmetric_zeroed(1)?, &missing, spins)?;
            while missing.read()?[0] > 0 {
                idle::launch(pe, 1)?;
            }
            Ok(Vec::new())
        });
        assert_eq!(advice.calls[0].verdict, Verdict::Needed, "{advice}");
    }
}
