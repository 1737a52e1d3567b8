//! The host's transfers, events between streams, and the life of allocations.

use pto_runtime::prelude::*;

use crate::oracle::{in_every_world, in_run_mode, shared};

#[vector]
fn double(data: Gm<i32>) {
    for i in 0..data.len() {
        data[i] *= 2;
    }
}

#[test]
fn transfers_keep_their_place_among_launches() {
    in_every_world(1, |pe| {
        let (me, next) = (pe.id() as i32, (pe.id() + 1) % pe.count());
        let previous = (me + pe.count() as i32 - 1) % pe.count() as i32;
        let (own, inbox) = (shared(pe, &[me, me + 10])?, pe.symmetric_zeroed::<i32>(8)?);
        let (signals, stream) = (pe.symmetric_zeroed::<u64>(2)?, pe.stream());
        double::launch(&stream, 1, &own)?;
        stream.put_signal(&inbox, &own, 2, &signals, 5, Update::Set, next)?;
        stream.iput(&inbox.at(2)?, &own, 2, 1, 2, next)?;
        stream.p(&inbox.at(3)?, -1, next)?;
        stream.signal_op(&signals.at(1)?, 5, Update::Add, next)?;
        stream.wait_until_all(&signals, Cmp::Eq, 5)?;
        double::launch(&stream, 1, &inbox.slice(0, 4)?)?;
        stream.barrier_all()?;
        stream.get(&inbox.at(5)?, &own.at(1)?, 1, next)?;
        stream.max_reduce(Team::WORLD, &inbox.at(6)?, &own, 2)?;
        pe.default_stream().wait_for(&stream.record())?;

        let (p, last) = (previous, pe.count() as i32 - 1);
        assert_eq!(
            inbox.read()?,
            [
                4 * p,
                4 * p + 40,
                4 * p,
                -2,
                2 * p + 20,
                2 * next as i32 + 20,
                2 * last,
                2 * last + 20
            ]
        );
        assert_eq!((pe.signal_fetch(&signals)?, pe.g(&own, next)?), (5, 2 * next as i32));
        assert_eq!([Cmp::Ge, Cmp::Gt].map(|cmp| pe.test(&signals, cmp, 5).unwrap()), [true, false]);
        Ok(())
    });
}

#[test]
fn an_event_holds_back_only_what_follows_the_wait() {
    in_run_mode(|pe| {
        let (gate, data, [first, second]) =
            (pe.symmetric_zeroed::<u32>(1)?, shared(pe, &[1, 1])?, [pe.stream(), pe.stream()]);
        first.wait_until(&gate, Cmp::Eq, 1)?;
        first.p(&data.at(1)?, 5, 0)?;
        double::launch(&second, 1, &data.slice(0, 1)?)?;
        let before_the_wait = second.record();
        second.wait_for(&first.record())?;
        double::launch(&second, 1, &data)?;
        before_the_wait.synchronize()?;
        assert_eq!(data.read()?, [2, 1]);
        pe.signal_op(&gate, 1, Update::Set, 0)?;
        second.synchronize()?;
        assert_eq!(data.read()?, [4, 10]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_fault_in_a_host_transfer_points_at_its_line() {
    let (error, line) =
        (in_run_mode(|pe| pe.put(&pe.symmetric::<u8>(4)?, &pe.alloc(9)?, 5, 0)), line!());
    let error = error.unwrap_err();
    assert_eq!((error.code(), error.location()), ("out-of-bounds", Some((file!(), line))));
    assert_eq!(error.message(), "a put writes elements 0..5 of `dst`, which has 4");
}

#[test]
fn allocations_are_aligned_as_asked() {
    in_every_world(1, |pe| {
        let _first = (pe.alloc::<u8>(1)?, pe.symmetric::<u8>(1)?);
        for alignment in [1, 4096, 2 << 20] {
            assert_eq!(pe.alloc_aligned::<u8>(3, alignment)?.address() % alignment, 0);
            assert_eq!(pe.symmetric_aligned::<u8>(3, alignment)?.address() % alignment, 0);
        }
        assert_eq!(pe.symmetric_aligned::<u8>(3, 24).unwrap_err().code(), "misaligned");
        Ok(())
    });
}

#[test]
fn a_long_loop_of_allocations_stays_small() {
    let world = World::new(3).card_memory(1 << 20);
    let addresses = world.run(|pe| {
        let round = |_| {
            let (shared, private) = (pe.symmetric_zeroed::<i32>(50_000)?, pe.alloc_zeroed(50_000)?);
            pe.put(&shared, &private, 1, (pe.id() + 1) % 3)?;
            let address = shared.address();
            drop((shared, private));
            pe.barrier_all().map(|()| address)
        };
        (0..2000).map(round).collect::<Result<std::collections::HashSet<_>>>()
    });
    assert_eq!(addresses.unwrap()[0].len(), 1);
}

#[test]
fn a_dropped_buffer_lasts_while_a_queued_transfer_needs_it() {
    in_run_mode(|pe| {
        let (gate, result, stream) =
            (pe.symmetric_zeroed::<u32>(1)?, pe.alloc::<i32>(1)?, pe.stream());
        let source = shared(pe, &[42])?;
        let address = source.address();
        stream.wait_until(&gate, Cmp::Eq, 1)?;
        stream.get(&result, &source, 1, 0)?;
        drop(source);
        assert_ne!(shared(pe, &[7])?.address(), address);
        pe.signal_op(&gate, 1, Update::Set, 0)?;
        stream.synchronize()?;
        assert_eq!(result.read()?, [42]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn an_allocation_waits_for_the_launches_that_hold_dropped_buffers() {
    let outcome = World::new(2).card_memory(1 << 20).run(|pe| {
        (0..300).try_for_each(|_| {
            pe.put(&pe.symmetric::<u8>(300_000)?, &pe.alloc_zeroed(300_000)?, 1, pe.id())
        })
    });
    outcome.unwrap();
}

#[test]
fn a_host_that_polls_for_ever_meets_the_step_limit() {
    let outcome = World::new(1).step_limit(100_000).run(|pe| {
        let signal = pe.symmetric_zeroed::<u32>(1)?;
        while !pe.test(&signal, Cmp::Eq, 1)? {}
        Ok(())
    });
    assert_eq!(outcome.unwrap_err().code(), "step-limit");
}
