//! The host program of an export, and its verdict.

use pto_runtime::export::Comparison;
use pto_runtime::prelude::*;

use crate::export::{EXACTLY, Export, QUICKLY};

#[vector]
fn double(data: Gm<i32>) {
    for i in 0..data.len() {
        data[i] *= 2;
    }
}

/// It needs 100 KiB of UB.
#[simt_vf]
fn reverse(data: Gm<i32>) {
    let (near, threads) = (ub!(i32, 25_600), (block_dim().x * block_dim().y) as usize);
    let first = (thread_idx().y * block_dim().x + thread_idx().x) as usize;
    for i in (first..data.len()).step_by(threads) {
        near[near.len() - 1 - i] = data[i];
    }
    sync_threads();
    for i in (first..data.len()).step_by(threads) {
        data[i] = near[near.len() - data.len() + i];
    }
}

#[vector(target = Ascend950)]
fn reverse_each_half(data: Gm<i32>) {
    let half = data.len() / 2;
    vf_call!(dim3(8, 5, 1), reverse(data.slice(block_idx().x as usize * half, half)));
}

#[simt_vf]
fn sum_in_place(team: Team, data: Sym<i32>) {
    block::sum_reduce(team, data.at(1), data, data.len() - 1);
}

#[device(host)]
#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    weight: f16,
    count: u16,
    total: f32,
}

#[simt_vf]
fn fill(entries: Gm<Entry>, entry: Entry) {
    let id = (block_idx().y * grid_dim().x + block_idx().x) as usize;
    entries[id] = Entry { count: id as u16, ..entry };
}

#[test]
fn streams_events_teams_and_polls_are_replayed() {
    let export = Export::cuda(4, |pe| {
        let (me, next) = (pe.id() as i32, (pe.id() + 1) % pe.count());
        let own = pe.symmetric::<i32>(200)?;
        // Only some hosts act between two allocations.
        if me % 2 == 1 {
            own.write(&[7; 200])?;
        }
        let (inbox, signals) = (pe.symmetric_zeroed::<i32>(8)?, pe.symmetric_zeroed::<u64>(4)?);
        own.write(&Vec::from_iter((0..200).map(|i| 1000 * me + i)))?;
        let (row, column) = pe.split_2d(Team::WORLD, 2)?;
        let [first, second] = [pe.stream(), pe.stream()];

        first.wait_until(&signals, Cmp::Eq, 5)?;
        double::launch(&first, 1, &inbox.slice(0, 2)?)?;
        let doubled = first.record();
        first.p(&inbox.at(2)?, -me, next)?;
        second.wait_for(&doubled)?;
        second.get(&inbox.at(3)?, &inbox, 2, pe.id())?;
        second.signal_op(&signals.at(1)?, 1, Update::Add, next)?;
        pe.put_signal(&inbox, &own.at(9)?, 2, &signals, 5, Update::Set, next)?;
        doubled.synchronize()?;
        inbox.read_at(0, 2)?;
        while !pe.test(&signals.at(1)?, Cmp::Eq, 1)? {
            pe.signal_fetch(&signals.at(3)?)?;
        }
        assert_eq!(pe.wait_until_any(&signals.at(1)?, Cmp::Ne, 0)?, 0);
        pe.synchronize()?;
        pe.barrier_all()?;
        pe.g(&inbox.at(2)?, next)?;
        inbox.read()?;

        reverse_each_half::launch(pe, 2, &own)?;
        sum_in_place::launch(pe, (1, 48), column, &own)?;
        pe.max_reduce(row, &inbox, &own, 8)?;
        pe.barrier(row)?;
        pe.put(&inbox.at(8)?, &own, 0, next)?;
        let entries = pe.alloc::<Entry>(6)?;
        fill::launch(
            pe,
            (dim3(3, 2, 1), 1),
            &entries,
            Entry { weight: f16::from_f32(0.5), count: 0, total: f32::NEG_INFINITY },
        )?;
        entries.read()?;
        own.cast::<u8>()?.read_at(3, 101)?;
        own.read().and(inbox.read()).map(drop)
    });
    export.assert_replays(&[EXACTLY]);
    export.assert_builds(&[QUICKLY]);
}

/// The first input picks a mistake. The simulator makes none.
#[simt_vf]
fn compute(mistake: Gm<u32>, counts: Sym<u32>, sums: Gm<f32>, order: Gm<u32>, winner: Gm<u32>) {
    let (id, mistake) = (thread_idx().x, mistake[0]);
    p(counts.at(id), 3 * id + 1, (my_pe() + 1) % n_pes());
    let error = if mistake == 1 {
        1e-6
    } else if mistake == 2 {
        1e-3
    } else {
        0.0
    };
    sums[id] = if id == 5 { 2.0 + error } else { 1e30 };
    let turn = atomic_add(winner.at(1), 1);
    order[turn] = if mistake == 3 { id.max(1) } else { id };
    atomic_cas(winner, 0, id + 1);
}

#[test]
fn a_wrong_result_fails_with_its_first_difference() {
    let line = line!();
    let export = Export::cuda(2, |pe| {
        let (mistake, counts) = (pe.alloc::<u32>(1)?, pe.symmetric::<u32>(8)?);
        let (sums, order, winner) =
            (pe.alloc::<f32>(8)?, pe.alloc::<u32>(8)?, pe.alloc_zeroed::<u32>(2)?);
        order.compare_in_replay(Comparison::AnyOrder);
        winner.compare_in_replay(Comparison::Skipped);
        mistake.write(&[0])?;
        compute::launch(pe, (1, 8), &mistake, &counts, &sums, &order, &winner)?;
        pe.barrier_all()?;
        counts.read().and(sums.read()).and(order.read()).and(winner.read()).map(drop)
    });
    let printed = export.assert_replays(&[EXACTLY]);
    let place = printed.split("what is read at ").nth(1).unwrap().split(' ').next().unwrap();
    assert!(place.strip_prefix("replay.rs:").unwrap().parse::<u32>().unwrap() > line);

    export.set_first_input(1);
    export.assert_replays(&[]);
    assert!(!export.make(&["emulate", EXACTLY]).has_succeeded);
    export.set_first_input(2);
    let printed = export
        .assert_fails(&format!("[FAILURE] PE 0: {place}: element 5 is 2.00099993, expected 2\n"));
    assert!(printed.contains("[SUCCESS] PE 1"), "{printed}");
    export.set_first_input(3);
    export.assert_fails("once both are sorted, element 0 is 1, expected 0");

    export.set_first_input(0);
    export.edit("kernels/compute.cu", "3u * id", "2u * id");
    let printed =
        export.assert_fails(&format!("[FAILURE] PE 1: {place}: element 1 is 3, expected 4\n"));
    assert!(!printed.contains("[SUCCESS]"), "{printed}");
    std::fs::write(export.path("data/pe1.bin"), [0; 8]).unwrap();
    export.assert_fails("its file in data/ is missing or too short");
}

/// Three results are large, and the others small. Each is announced as it is written.
#[vector]
fn announce(results: Gm<f32>, progress: Sym<u32>) {
    for i in 0..results.len() {
        results[i] = if i < 3 { 1e6 * (i + 1) as f32 } else { 0.25 };
        signal_op(progress, 1, Update::Add, my_pe());
    }
}

#[test]
fn reads_wait_for_their_polls_and_large_values_hide_no_error() {
    let export = Export::new(2);
    let outcome = World::new(2)
        .mode(Mode::Check)
        .allow("false-sharing")
        .export(export.destination("cuda"))
        .run(|pe| {
            let (results, progress, stream) =
                (pe.alloc::<f32>(16)?, pe.symmetric_zeroed::<u32>(1)?, pe.stream());
            announce::launch(&stream, 1, &results, &progress)?;
            for i in 0..16 {
                while pe.signal_fetch(&progress)? <= i {}
                results.read_at(i as usize, 1)?;
            }
            stream.synchronize().and(results.read())
        });
    outcome.unwrap();
    let text = std::fs::read_to_string(export.path("replay.cpp")).unwrap();
    assert!(text.find(".ask(").unwrap() < text.find(".expect(").unwrap(), "{text}");
    export.assert_replays(&[]);
    // The last read is of the whole buffer, whose expected values end the file.
    let mut data = std::fs::read(export.path("data/pe0.bin")).unwrap();
    data.splice(data.len() - 4.., 9f32.to_le_bytes());
    std::fs::write(export.path("data/pe0.bin"), data).unwrap();
    export.assert_fails("element 15 is 0.25, expected 9");
}
