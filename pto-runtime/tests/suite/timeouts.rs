//! `synchronize_for`. Each outcome follows from what can run, so no test measures a time.

use std::time::Duration;

use pto_runtime::prelude::*;

use crate::oracle::{InModes, on_one_pe};

#[vector]
fn work(out: Gm<u32>, rounds: u32) {
    let mut x = 1u32;
    for i in 0..rounds {
        x = x.wrapping_mul(31) ^ i;
    }
    out[0] = x;
}

#[vector]
fn await_flag(flag: Sym<u32>) {
    wait_until(flag, Cmp::Eq, 1);
}

#[test]
fn a_kernel_that_ends_in_time_is_waited_for() {
    let ended = on_one_pe(|pe| {
        work::launch(pe, 1, &pe.alloc(1)?, 100_000)?;
        pe.default_stream().synchronize_for(Duration::from_secs(600))
    });
    assert!(ended.unwrap());
}

/// The kernels would take minutes. The host's error ends them.
#[test]
fn run_mode_keeps_its_time_out_while_kernels_compute() {
    for workers in [1, 2] {
        let outcome = World::new(1).workers(workers).run(|pe| {
            work::launch(pe, 400, &pe.alloc(1)?, 900_000_000)?;
            let ended = pe.default_stream().synchronize_for(Duration::from_millis(10))?;
            Err::<(), _>(pto_runtime::Error::host(ended))
        });
        assert_eq!(outcome.unwrap_err().message(), "false");
    }
}

#[test]
fn a_kernel_that_waits_for_its_host_times_out() {
    let ended = on_one_pe(|pe| {
        let (flag, stream) = (pe.symmetric_zeroed(1)?, pe.stream());
        await_flag::launch(&stream, 1, &flag)?;
        let before = stream.synchronize_for(Duration::from_millis(5))?;
        pe.signal_op(&flag, 1, Update::Set, 0)?;
        Ok([before, stream.synchronize_for(Duration::from_secs(600))?])
    });
    assert_eq!(ended.unwrap(), [false, true]);
}

#[test]
fn a_host_that_asks_for_ever_is_a_deadlock() {
    let outcome = World::new(2).run_in_every_mode(|pe| {
        await_flag::launch(pe, 1, &pe.symmetric_zeroed(1)?)?;
        while !pe.default_stream().synchronize_for(Duration::ZERO)? {}
        Ok(())
    });
    assert_eq!(outcome.unwrap_err().code(), "deadlock");
}
