//! Worlds, memory and streams.

use pto_runtime::prelude::*;

use crate::oracle::{in_run_mode, upload};

#[test]
fn values_come_back_in_rank_order() {
    let found =
        World::new(100).workers(3).run(|pe| pe.barrier_all().map(|()| (pe.id(), pe.count())));
    assert_eq!(found.unwrap(), Vec::from_iter((0..100).map(|id| (id, 100))));
}

#[test]
fn options_are_checked() {
    for world in [
        World::new(0),
        World::new(-1),
        World::new(16385),
        World::new(1).workers(0),
        World::new(1).step_limit(0),
    ] {
        let error = world.run(|_| Ok(())).unwrap_err();
        assert_eq!((error.code(), error.exit_code()), ("invalid-option", 2));
    }
}

#[test]
fn a_symmetric_buffer_has_one_address_whatever_else_is_allocated() {
    let addresses = World::new(4).run(|pe| {
        let _private = pe.alloc::<u8>(1000 * pe.id() as usize)?;
        let (first, second) = (pe.symmetric::<u8>(0)?, pe.symmetric::<f64>(5)?);
        Ok([first.address(), second.address()])
    });
    let addresses = addresses.unwrap();
    assert!(addresses.iter().all(|pair| *pair == addresses[0] && pair[0] != pair[1]));
}

#[test]
fn symmetric_allocations_must_agree() {
    let code = |program: fn(&Pe) -> Result<()>| World::new(3).run(program).unwrap_err().code();
    assert_eq!(
        code(|pe| pe.symmetric::<u8>(8 + pe.id() as usize / 2).map(drop)),
        "asymmetric-allocation"
    );
    assert_eq!(
        code(|pe| if pe.id() == 1 {
            pe.symmetric::<f32>(1).map(drop)
        } else {
            pe.symmetric::<u32>(1).map(drop)
        }),
        "asymmetric-allocation"
    );
    assert_eq!(
        code(|pe| if pe.id() == 1 { pe.barrier_all() } else { pe.symmetric::<u8>(1).map(drop) }),
        "collective-mismatch"
    );
}

#[test]
fn a_card_has_64_gib_and_only_touched_pages_cost() {
    let outcome = World::new(2).run(|pe| {
        let huge = pe.symmetric_zeroed::<u64>(60 << 27)?;
        huge.write_at(huge.len() - 1, &[7])?;
        assert_eq!(huge.read_at(huge.len() - 2, 2)?, [0, 7]);
        assert_eq!(pe.alloc::<u8>(5 << 30).unwrap_err().code(), "out-of-memory");
        assert_eq!(pe.symmetric::<u64>(usize::MAX).unwrap_err().code(), "out-of-memory");
        pe.alloc::<u8>(4 << 30).map(drop)
    });
    outcome.unwrap();
}

#[vector]
fn wait_for(flag: Gm<u32>, _held: Gm<u8>) {
    while load_volatile(flag) == 0 {}
    flag[1] = 5;
}

#[test]
fn space_is_reused_once_no_pe_and_no_launch_holds_it() {
    let outcome = World::new(2).card_memory(1 << 20).run(|pe| {
        let (flag, large, stream) =
            (pe.alloc_zeroed::<u32>(2)?, pe.symmetric::<u8>(600_000)?, pe.stream());
        let address = large.address();
        large.write(&[1; 100])?;
        wait_for::launch(&stream, 1, &flag, &large)?;
        drop(large);
        // Neither this call nor the barrier waits for the kernel on the other stream.
        assert_eq!(pe.symmetric::<u8>(600_000).unwrap_err().code(), "out-of-memory");
        pe.barrier_all()?;
        flag.write(&[1])?;
        pe.synchronize()?;
        let again = pe.symmetric_zeroed::<u8>(600_000)?;
        assert_eq!(
            (again.address(), again.read_at(0, 100)?, flag.read()?),
            (address, vec![0; 100], vec![1, 5])
        );
        Ok(())
    });
    outcome.unwrap();
}

#[simt_vf]
fn append_digit(data: Gm<u64>, digit: u64) {
    let i = block_idx().x * block_dim().x + thread_idx().x;
    data[i] = data[i] * 10 + digit;
}

#[test]
fn launches_on_a_stream_run_in_order() {
    let found = World::new(1).workers(4).run(|pe| {
        let data = pe.alloc_zeroed(6400)?;
        (1..=9).try_for_each(|digit| append_digit::launch(pe, (100, 64), &data, digit))?;
        data.read()
    });
    assert_eq!(found.unwrap(), [[123_456_789; 6400]]);
}

#[test]
fn host_copies_are_bounded() {
    let outcome = in_run_mode(|pe| {
        let buffer = upload(pe, &[1u16, 2, 3])?;
        let errors = [
            buffer.write(&[0; 4]),
            buffer.write_at(usize::MAX, &[0]),
            buffer.read_at(2, 2).map(drop),
        ];
        assert!(errors.into_iter().all(|outcome| outcome.unwrap_err().code() == "out-of-bounds"));
        buffer.read()
    });
    assert_eq!(outcome.unwrap(), [1, 2, 3]);
}

#[test]
fn a_fault_is_returned_even_if_the_host_ignores_it() {
    let outcome = in_run_mode(|pe| {
        append_digit::launch(pe, (1, 2), &pe.alloc(1)?, 0)?;
        assert_eq!(pe.synchronize().unwrap_err().code(), "out-of-bounds");
        Ok(())
    });
    assert_eq!(outcome.unwrap_err().code(), "out-of-bounds");
}
