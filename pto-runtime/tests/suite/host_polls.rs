//! Hosts that poll. A report takes seconds by design, so the modes run side by side, and mostly sleep.

use std::thread::{scope, sleep};
use std::time::Duration;

use pto_runtime::prelude::*;

use crate::hangs::assert_reports;
use crate::oracle::{InModes, MODES};

const NAP: Duration = Duration::from_millis(1);

fn in_each_mode(test: impl Fn(World) + Sync) {
    scope(|scope| {
        for mode in MODES {
            let test = &test;
            scope.spawn(move || test(World::new(3).workers(2).mode(mode).quiet(true)));
        }
    });
}

#[vector]
fn count_while_waiting(flag: Sym<u32>, tries: Gm<u32>) {
    while load_volatile(flag) == 0 {
        tries[0] += 1;
    }
}

#[test]
fn hosts_that_poll_what_nothing_can_write_are_a_deadlock() {
    in_each_mode(|world| {
        let outcome = world.run(|pe| {
            let flags = pe.symmetric_zeroed::<u32>(2)?;
            count_while_waiting::launch(pe.stream(), 1, &flags, &pe.alloc_zeroed(1)?)?;
            while match pe.id() {
                0 => flags.read()?[0] == 0,
                1 => flags.read_at(0, 1)? == flags.read_at(1, 1)?,
                _ => !pe.test(&flags, Cmp::Eq, 1)?,
            } {
                sleep(NAP / 10);
            }
            Ok(())
        });
        let phrases = ["PE 0 (host)", "PE 1 (host)", "PE 2 (host)", "PEs 0-2 (block 0)"];
        assert_reports(outcome, "deadlock", &phrases);
    });
}

#[test]
fn a_host_may_poll_for_as_long_as_another_is_live() {
    in_each_mode(|world| {
        let outcome = world.run(|pe| {
            let flag = pe.symmetric_zeroed::<u32>(1)?;
            if pe.id() == 2 {
                // It seems to poll too, but too slowly to be taken for endless.
                for _ in 0..70 {
                    flag.read()?;
                    sleep(100 * NAP);
                }
                return (0..2).try_for_each(|other| pe.signal_op(&flag, 1, Update::Set, other));
            }
            while pe.signal_fetch(&flag)? == 0 {
                sleep(NAP);
            }
            Ok(())
        });
        outcome.unwrap();
    });
}

#[test]
fn a_host_may_poll_a_bounded_number_of_times() {
    let counts = World::new(2).step_limit(1000).run_in_every_mode(|pe| {
        let flag = pe.alloc_zeroed::<u32>(1)?;
        Ok((0..2000).filter(|_| flag.read().is_ok_and(|flag| flag == [0])).count())
    });
    assert_eq!(counts.unwrap(), [2000; 2]);
}
