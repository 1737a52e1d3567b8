//! Faults between launches and hosts, reduced from reports against multi-card libraries.

use super::*;

#[test]
fn a_second_launch_takes_the_first_ones_signal() {
    #[vector]
    fn exchange(inbox: Sym<u32>, data: Gm<u32>, flag: Sym<u32>, epoch: u32) {
        put(inbox, data, 4, peer());
        fence();
        signal_op(flag, epoch, Update::Set, peer());
        wait_until(flag, Cmp::Ge, epoch);
        data[0] = inbox[0];
    }
    assert_bug(TWO_PES, RACE, &["stale signal", "launch 1 (`exchange`)"], |pe, mended| {
        let (inbox, data, flag) = (pe.symmetric(4)?, pe.alloc_zeroed(4)?, pe.symmetric_zeroed(1)?);
        exchange::launch(pe, 1, &inbox, &data, &flag, 1)?;
        pe.barrier_all()?;
        exchange::launch(pe, 1, &inbox, &data, &flag, 1 + mended as u32)
    });
}

#[test]
fn zeroing_a_signal_can_erase_the_peers() {
    #[vector]
    fn greet(signal: Sym<u32>) {
        signal_op(signal, 1, Update::Set, peer());
        wait_until(signal, Cmp::Eq, 1);
    }
    assert_bug(TWO_PES, RACE, &["signal.write(", "can erase"], |pe, mended| {
        let signal = pe.symmetric(1)?;
        signal.write(&[0])?;
        if mended {
            pe.barrier_all()?;
        }
        greet::launch(pe, 1, &signal)
    });
}

#[test]
fn a_repeated_epoch_accepts_old_packets() {
    #[vector]
    fn exchange(result: Gm<u32>, packet: Sym<u64>, value: u32, epoch: u32) {
        p(packet, (epoch as u64) << 32 | value as u64, peer());
        result[0] = loop {
            let found = load_volatile(packet);
            if found >> 32 == epoch as u64 {
                break found as u32;
            }
        };
    }
    assert_bug(TWO_PES, RACE, &["stale packet", "launch 2", "launch 1"], |pe, mended| {
        let (result, packet) = (pe.alloc(1)?, pe.symmetric_zeroed(1)?);
        exchange::launch(pe, 1, &result, &packet, 10, 1)?;
        pe.barrier_all()?;
        exchange::launch(pe, 1, &result, &packet, 20, 1 + mended as u32)
    });
}

#[test]
fn launches_on_two_streams_share_a_workspace() {
    #[vector]
    fn exchange(inbox: Sym<u32>, data: Gm<u32>, workspace: Sym<u32>) {
        put(inbox, data, 4, peer());
        let turn = amo::fetch_inc(workspace.at(1), my_pe()) + 1;
        fence();
        signal_op(workspace, 1, Update::Add, peer());
        wait_until(workspace, Cmp::Ge, turn);
        data[0] = inbox[0];
    }
    let program = |pe: &Pe, mended| {
        let (inboxes, workspaces) = (pe.symmetric(8)?, pe.symmetric_zeroed(4)?);
        for job in [pe.id() as usize, 1 - pe.id() as usize] {
            let workspace = workspaces.slice(if mended { 2 * job } else { 0 }, 2)?;
            let inbox = inboxes.slice(4 * job, 4)?;
            exchange::launch(&pe.stream(), 1, &inbox, &pe.alloc_zeroed(4)?, &workspace)?;
        }
        Ok(())
    };
    // A schedule in which both PEs run the same job first has no race.
    let error = checked(2, Model::Pto).run(|pe| program(pe, false)).unwrap_err();
    assert_says(&error, &["error[data-race]", "launch 1", "launch 2"]);
    assert_silent(2, |pe| program(pe, true));
}

#[test]
fn a_one_shot_allreduce_needs_a_closing_barrier() {
    #[vector]
    fn allreduce(sum: Gm<u32>, input: Sym<u32>, value: u32, mended: bool) {
        input[0] = value;
        barrier_all();
        sum[0] = input[0] + g(input, peer());
        if mended {
            barrier_all();
        }
    }
    assert_bug(TWO_PES, RACE, &["input[0] = value", "launch 1", "launch 2"], |pe, mended| {
        let (sum, input) = (pe.alloc(1)?, pe.symmetric(1)?);
        (0..2).try_for_each(|value| allreduce::launch(pe, 1, &sum, &input, value, mended))
    });
}

#[test]
fn a_slot_is_cleared_before_its_signal_is_received() {
    #[vector]
    fn send(slots: Sym<u32>, call: u32) {
        signal_op(slots.at(call % 2 * 16), 1, Update::Set, peer());
    }
    #[vector]
    fn receive(slots: Sym<u32>, call: u32) {
        wait_until(slots.at(call % 2 * 16), Cmp::Eq, 1);
    }
    #[vector]
    fn clear_other(slots: Sym<u32>, call: u32) {
        slots[16 - call % 2 * 16] = 0;
    }
    let codes = ["data-race", "missed-signal"];
    assert_bug(TWO_PES, &codes, &["slots[16 - call % 2 * 16] = 0", "signal_op("], |pe, mended| {
        let slots = pe.symmetric_zeroed(32)?;
        for call in 0..4 {
            clear_other::launch(pe, 1, &slots, call)?;
            send::launch(pe, 1, &slots, call)?;
            match mended {
                true => receive::launch(pe, 1, &slots, call)?,
                false if call > 0 => receive::launch(pe, 1, &slots, call - 1)?,
                false => {}
            }
        }
        Ok(())
    });
}

#[test]
fn pes_allocate_different_sizes() {
    let phrases = ["100", "50", "pe.symmetric::<f32>(100)", "pe.symmetric::<f32>(50)"];
    assert_bug(TWO_PES, &["asymmetric-allocation"], &phrases, |pe, mended| {
        match pe.id() == 0 || mended {
            true => pe.symmetric::<f32>(100),
            false => pe.symmetric::<f32>(50),
        }
        .map(drop)
    });
}

#[test]
fn pes_pass_different_buffers() {
    #[vector]
    fn send(inbox: Sym<u32>, data: Gm<u32>) {
        put(inbox, data, 4, peer());
    }
    let program = |pe: &Pe, mended: bool| {
        let (a, b) = (pe.symmetric(4)?, pe.symmetric(4)?);
        send::launch(pe, 1, if pe.id() == 0 || mended { &a } else { &b }, &pe.alloc_zeroed(4)?)?;
        pe.barrier_all()
    };
    let world = checked(2, Model::Pto);
    world.run(|pe| program(pe, false)).unwrap();
    assert_says(&world.warnings()[0], &["warning[unexpected-buffer]", "was not given"]);
    assert_silent(2, |pe| program(pe, true));
}

#[test]
fn pes_allocate_and_meet_in_different_orders() {
    let phrases = ["pe.barrier_all()", "pe.symmetric::<u8>(1)"];
    assert_bug(TWO_PES, &["collective-mismatch"], &phrases, |pe, mended| {
        for step in 0..2 {
            match step == pe.id() * !mended as u32 {
                true => drop(pe.symmetric::<u8>(1)?),
                false => pe.barrier_all()?,
            }
        }
        Ok(())
    });
}
