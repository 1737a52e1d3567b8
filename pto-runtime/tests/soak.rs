//! Many worlds in one process. This is a program of its own, so that no other test uses its memory.

#![cfg(target_os = "linux")]

use pto_runtime::prelude::*;

const LEN: usize = 16 << 10;

#[simt_vf]
fn pass_on(inbox: Sym<u32>, arrived: Sym<u64>, message: Gm<u32>) {
    warp::put_signal(inbox, message, LEN, arrived, 1, Update::Add, (my_pe() + 1) % n_pes());
    wait_until(arrived, Cmp::Eq, 1);
}

/// One world in seven hangs, which must harm no other.
fn run_world(n: u32) {
    let (pes, mode) = (n % 5 + 1, [Mode::Run, Mode::Check, Mode::Time][n as usize % 3]);
    let hangs = n.is_multiple_of(7);
    let outcome = World::new(pes).mode(mode).workers(3).quiet(true).run(|pe| {
        let (inbox, message) = (pe.symmetric::<u32>(LEN)?, pe.alloc::<u32>(LEN)?);
        let arrived = pe.symmetric::<u64>(1)?;
        arrived.write(&[if hangs { 5 } else { 0 }])?;
        message.write(&[n + pe.id(); LEN])?;
        pe.barrier_all()?;
        pass_on::launch(pe, (1, 32), &inbox, &arrived, &message)?;
        Ok(inbox.read()?[LEN - 1])
    });
    match outcome {
        Ok(received) if !hangs => {
            assert_eq!(received, Vec::from_iter((0..pes).map(|pe| n + (pe + pes - 1) % pes)));
        }
        Err(error) if hangs => assert_eq!(error.code(), "deadlock", "{error}"),
        other => panic!("world {n}: {other:?}"),
    }
}

fn resident_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[test]
fn worlds_at_once_neither_disturb_each_other_nor_leave_memory_behind() {
    let four_at_once = |rounds: u32| {
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || (0..rounds).for_each(|round| run_world(round * 4 + thread)));
            }
        });
        resident_kib()
    };
    let (warm, after) = (four_at_once(30), four_at_once(200));
    // The buffers of those worlds add up to 300 MiB.
    assert!(after < warm + 16 * 1024, "grew from {warm} KiB to {after} KiB");
}
