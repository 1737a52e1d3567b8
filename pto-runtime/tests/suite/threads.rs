//! Thread numbering, block barriers and warp operations.

use pto_runtime::prelude::*;

use crate::oracle::{UNCHECKED, on_one_pe, on_one_pe_in, scaled, upload};

#[simt_vf(launch_bounds = 2048)]
fn positions(output: Gm<u32>) {
    let (t, b, size, grid) = (thread_idx(), block_idx(), block_dim(), grid_dim());
    let thread = (t.z * size.y + t.y) * size.x + t.x;
    let block = (b.z * grid.y + b.y) * grid.x + b.x;
    output[block * size.x * size.y * size.z + thread] += thread * 1000 + lane_id() + 100;
}

#[test]
fn every_thread_runs_once_and_knows_its_place() {
    for threads in [
        dim3(1, 1, 1),
        dim3(77, 1, 1),
        dim3(2048, 1, 1),
        dim3(64, 3, 2),
        dim3(16, 16, 1),
        dim3(5, 7, 3),
    ] {
        let count = threads.x * threads.y * threads.z;
        let found = on_one_pe(|pe| {
            let output = pe.alloc_zeroed::<u32>(12 * count as usize)?;
            positions::launch(pe, (dim3(2, 3, 2), threads), &output)?;
            output.read()
        });
        let expected = (0..12 * count).map(|i| i % count * 1000 + i % count % 32 + 100);
        assert_eq!(found.unwrap(), Vec::from_iter(expected), "{threads}");
    }
}

#[device(simt)]
fn block_sum(value: u32) -> u32 {
    let partial = ub!(u32, 256);
    let (thread, mut distance) = (thread_idx().x, 128);
    partial[thread] = value;
    sync_threads();
    while distance > 0 {
        if thread < distance && thread + distance < block_dim().x {
            partial[thread] += partial[thread + distance];
        }
        sync_threads();
        distance /= 2;
    }
    partial[0]
}

#[simt_vf]
fn sums(input: Gm<u32>, output: Gm<u32>) {
    let i = block_idx().x * block_dim().x + thread_idx().x;
    output[i] = block_sum(input[i]) + block_sum(1);
}

#[test]
fn barriers_order_a_reduction_through_ub() {
    for threads in [20, 64, 200, 256] {
        on_one_pe(|pe| {
            let blocks = scaled(pe, 300);
            let input: Vec<u32> = (0..blocks * threads).map(|i| i * 7 % 1000).collect();
            let output = pe.alloc(input.len())?;
            sums::launch(pe, (blocks, threads), &upload(pe, &input)?, &output)?;
            let expected = input
                .chunks(threads as usize)
                .flat_map(|block| vec![block.iter().sum::<u32>() + threads; block.len()]);
            assert_eq!(output.read()?, Vec::from_iter(expected));
            Ok(())
        })
        .unwrap();
    }
}

#[simt_vf]
fn fill(shared: Ub<u32>, base: u32) {
    let own = ub!(u32, 64);
    own[thread_idx().x] = 0;
    shared[thread_idx().x] = base + block_idx().x;
}

#[vector(target = Ascend950)]
fn mixed(output: Gm<u32>, threads: u32) {
    let shared = ub!(u32, 64);
    for round in 1..=2 {
        vf_call!(threads, fill(shared, round * 100));
        for i in 0..threads {
            output[block_idx().x] += shared[i];
        }
    }
}

#[test]
fn a_vector_kernel_shares_ub_with_the_functions_that_it_calls() {
    let found = on_one_pe(|pe| {
        let output = pe.alloc_zeroed(3)?;
        mixed::launch(pe, 3, &output, 50)?;
        output.read()
    });
    assert_eq!(found.unwrap(), [0, 1, 2].map(|block| 50 * (300 + 2 * block)));
}

const WARP_RESULTS: usize = 16;

#[simt_vf]
fn warp_operations(input: Gm<u32>, output: Gm<u32>, skipped: u32) {
    let (i, lane) = (thread_idx().x, lane_id());
    let (x, own) = (input[i], output.at(i as usize * WARP_RESULTS));
    own[0] = warp::shfl(x, x % 8);
    own[1] = warp::shfl_up(x, 3);
    own[2] = warp::shfl_down_within(x as u64, 3, 8) as u32;
    own[3] = warp::shfl_xor(x as f32, 5) as u32;
    own[4] = warp::shfl_within(x, 9, 4);
    (own[5], own[6]) = (
        warp::lanemask_lt(),
        warp::lanemask_ge() ^ warp::lanemask_eq() ^ warp::lanemask_gt() ^ warp::lanemask_le(),
    );
    if x % 4 == skipped {
        return;
    }
    sync_warp();
    own[7] = warp::active_mask();
    own[8] = warp::ballot(x > 500);
    own[9] = warp::all(x % 4 != skipped) as u32 + 2 * warp::all(lane < 9) as u32;
    own[10] = warp::any(x % 4 == skipped) as u32 + 2 * warp::any(lane > 9) as u32;
    own[11] = warp::reduce_add(x);
    own[12] = warp::reduce_min(x);
    own[13] = (warp::reduce_max(x as i32 - 2000) + 2000) as u32;
    own[14] = warp::reduce_add(0.5f32) as u32;
    own[15] = warp::reduce_min(x as f32) as u32;
}

fn expected_of_lane(warp: &[u32], lane: usize, skipped: u32) -> Vec<u32> {
    let x = warp[lane];
    let down = if lane % 8 < 5 { lane + 3 } else { lane };
    let mut expected = vec![
        warp[x as usize % 8],
        warp[lane.checked_sub(3).unwrap_or(lane)],
        warp[down],
        warp[lane ^ 5],
    ];
    expected.extend([warp[lane / 4 * 4 + 1], (1 << lane) - 1, u32::MAX >> (31 - lane)]);
    let active: Vec<_> = (0..warp.len()).filter(|&lane| warp[lane] % 4 != skipped).collect();
    let mask = |holds: fn(u32) -> bool| {
        active.iter().filter(|&&lane| holds(warp[lane])).map(|lane| 1 << lane).sum::<u32>()
    };
    let values = || active.iter().map(|&lane| warp[lane]);
    if active.contains(&lane) {
        let is_early = active.iter().all(|&lane| lane < 9) as u32;
        expected.extend([
            mask(|_| true),
            mask(|x| x > 500),
            1 + 2 * is_early,
            2 * active.iter().any(|&lane| lane > 9) as u32,
        ]);
        expected.extend([
            values().sum(),
            values().min().unwrap(),
            values().max().unwrap(),
            active.len() as u32 / 2,
            values().min().unwrap(),
        ]);
    }
    expected.resize(WARP_RESULTS, 0);
    expected
}

#[test]
fn warp_operations_involve_the_active_lanes() {
    let mut random = fastrand::Rng::with_seed(3);
    let input: Vec<u32> = (0..72).map(|_| random.u32(..1000)).collect();
    for skipped in [1, 4] {
        let found = on_one_pe(|pe| {
            let output = pe.alloc_zeroed(input.len() * WARP_RESULTS)?;
            warp_operations::launch(pe, (1, input.len()), &upload(pe, &input)?, &output, skipped)?;
            output.read()
        });
        let expected = input.chunks(32).flat_map(|warp| {
            (0..warp.len()).flat_map(move |lane| expected_of_lane(warp, lane, skipped))
        });
        assert_eq!(found.unwrap(), Vec::from_iter(expected));
    }
}

#[simt_vf]
fn send_from_ub(inbox: Sym<u32>) {
    let outgoing = ub!(u32, 1);
    outgoing[0] = 7;
    put_nbi(inbox, outgoing, 1, 0);
}

#[simt_vf]
fn scribble() {
    let own = ub!(u32, 1);
    own[0] = 99;
}

#[vector(target = Ascend950)]
fn send_and_scribble(inbox: Sym<u32>) {
    vf_call!(1, send_from_ub(inbox));
    vf_call!(1, scribble());
}

#[test]
fn a_later_call_cannot_overwrite_a_source_in_flight() {
    // The source's life ends while it is in flight, which check mode reports as a race.
    let found = on_one_pe_in(&UNCHECKED, |pe| {
        let inbox = pe.symmetric(1)?;
        send_and_scribble::launch(pe, 1, &inbox)?;
        inbox.read()
    });
    assert_eq!(found.unwrap(), [7]);
}
