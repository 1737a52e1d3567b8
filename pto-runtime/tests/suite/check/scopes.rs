//! Races between each kind of agent, to the byte.

use super::*;

#[test]
fn lanes_of_one_warp() {
    #[simt_vf]
    fn rotate(output: Gm<u32>, mended: bool) {
        let (shared, i) = (ub!(u32, 32), lane_id());
        shared[i] = i;
        if mended {
            sync_warp();
        }
        output[i] = shared[(i + 1) % 32];
    }
    assert_bug(ONE_PE, RACE, &["`shared[", "sync_warp"], |pe, mended| {
        rotate::launch(pe, (1, 32), &pe.alloc(32)?, mended)
    });
}

#[test]
fn warps_of_one_block() {
    #[simt_vf]
    fn reverse(data: Gm<u32>, mended: bool) {
        let i = thread_idx().x;
        let opposite = data[127 - i];
        if mended {
            sync_threads();
        }
        data[i] = opposite;
    }
    assert_bug(ONE_PE, RACE, &["sync_threads"], |pe, mended| {
        reverse::launch(pe, (1, 128), &pe.alloc_zeroed(128)?, mended)
    });
}

#[test]
fn blocks_whose_ranges_share_one_byte() {
    #[simt_vf]
    fn fill(bytes: Gm<u8>, stride: u32) {
        bytes[block_idx().x * stride + thread_idx().x] = 1;
    }
    assert_bug(ONE_PE, RACE, &["at `bytes[36]`", "two blocks"], |pe, mended| {
        fill::launch(pe, (2, 37), &pe.alloc(74)?, 36 + mended as u32)
    });
}

#[test]
fn tiles_that_interleave_without_touching() {
    #[vector]
    fn fill(matrix: Gm<f16>, stride: usize) {
        let tile = tile!(f16, 8, 16);
        tile.set_valid(8, 5);
        texpands(tile, 1.0 as f16);
        tstore(matrix.matrix(8, 15).window(0, block_idx().x as usize * stride, 8, 5), tile);
    }
    let program = |pe: &Pe, stride| fill::launch(pe, 3, &pe.alloc(120)?, stride);
    assert_reported(checked(1, Model::Pto), RACE, &["tstore("], |pe| program(pe, 4));
    checked(1, Model::Pto)
        .allow("false-sharing")
        .deny_warnings(true)
        .run(|pe| program(pe, 5))
        .unwrap();
}

#[vector]
fn increment(cell: Gm<u32>) {
    cell[0] += 1;
}

#[test]
fn two_streams() {
    assert_bug(ONE_PE, RACE, &["launch 1", "launch 2", "event"], |pe, mended| {
        let (cell, first, second) = (pe.alloc_zeroed(1)?, pe.stream(), pe.stream());
        increment::launch(&first, 1, &cell)?;
        if mended {
            second.wait_for(&first.record())?;
        }
        increment::launch(&second, 1, &cell)
    });
}

#[test]
fn a_host_and_its_stream() {
    assert_bug(ONE_PE, RACE, &["the host of PE 0", "cell.read()"], |pe, mended| {
        let (cell, stream) = (pe.alloc_zeroed(1)?, pe.stream());
        increment::launch(&stream, 1, &cell)?;
        if mended {
            stream.synchronize()?;
        }
        cell.read().map(drop)
    });
}

#[test]
fn a_host_barrier_drains_only_the_default_stream() {
    assert_bug(TWO_PES, RACE, &["stream.put("], |pe, mended| {
        let (inbox, stream) = (pe.symmetric_zeroed::<u32>(4)?, pe.stream());
        stream.put(&inbox, &pe.alloc_zeroed(4)?, 4, 1 - pe.id())?;
        if mended {
            stream.synchronize()?;
        }
        pe.barrier_all()?;
        inbox.read().map(drop)
    });
}

#[test]
fn a_sync_completes_no_transfer() {
    #[vector]
    fn exchange(inbox: Sym<u32>, data: Gm<u32>, mended: bool) {
        put_nbi(inbox, data, 4, peer());
        if mended {
            barrier_all()
        } else {
            sync_all()
        }
        assert!(inbox[0] == 0);
    }
    assert_bug(TWO_PES, RACE, &["quiet()"], |pe, mended| {
        exchange::launch(pe, 1, &pe.symmetric_zeroed(4)?, &pe.alloc_zeroed(4)?, mended)
    });
}

#[test]
fn the_ccu_and_a_core() {
    #[vector(target = Ascend950)]
    fn spread(total: Sym<f32>, value: Gm<f32>, ccu: Ccu, mended: bool) {
        let event = tbroadcast(total.matrix(1, 8).group(0).via(ccu), value, tile!(f32, 1, 8));
        if mended {
            event.wait();
        }
        assert!(total[0] == 0.0);
        event.wait();
    }
    assert_bug(TWO_PES, RACE, &["tbroadcast("], |pe, mended| {
        let ccu = pe.ccu(Collective::Broadcast)?;
        spread::launch(pe, 1, &pe.symmetric_zeroed(8)?, &pe.alloc_zeroed(8)?, &ccu, mended)
    });
}

#[test]
fn a_block_leaves_its_ub_to_another_while_a_transfer_reads_it() {
    #[vector]
    fn send(inbox: Sym<u32>, mended: bool) {
        let staged = ub!(u32, 2);
        (staged[0], staged[1]) = (1, 2);
        put_nbi(inbox.at(2 * block_idx().x), staged, 2, 0);
        if mended {
            quiet();
        }
    }
    assert_bug(ONE_PE, RACE, &["still uses its UB"], |pe, mended| {
        send::launch(pe, 100, &pe.symmetric(200)?, mended)
    });
}

#[test]
fn freed_memory_has_no_past() {
    assert_silent(2, |pe| {
        (0..20).try_for_each(|_| increment::launch(&pe.stream(), 1, &pe.symmetric_zeroed(1)?))
    });
}

#[test]
fn an_earlier_thread_fence_covers_no_later_update() {
    #[vector]
    fn hand_over(data: Gm<u32>, flag: Gm<u32>, mended: bool) {
        if block_idx().x == 0 {
            thread_fence();
            store_volatile(data, 42);
            if mended {
                thread_fence();
            }
            store_volatile(flag, 1);
        } else {
            while load_volatile(flag) == 0 {}
            assert!(data[0] == 42);
        }
    }
    assert_bug(ONE_PE, RACE, &[], |pe, mended| {
        hand_over::launch(pe, 2, &pe.alloc_zeroed(1)?, &pe.alloc_zeroed(1)?, mended)
    });
}

#[test]
fn a_volatile_load_completes_no_transfer() {
    #[vector]
    fn peek(copy: Gm<u32>, original: Sym<u32>, mended: bool) {
        get_nbi(copy, original, 8, peer());
        copy[8] = load_volatile(copy);
        if mended {
            quiet();
        }
        copy[9] = copy[0];
    }
    assert_bug(TWO_PES, RACE, &[], |pe, mended| {
        peek::launch(pe, 1, &pe.alloc_zeroed(10)?, &pe.symmetric_zeroed(8)?, mended)
    });
}

#[test]
fn a_wait_on_bits_proves_only_the_updates_that_it_needs() {
    #[vector]
    fn gather(inbox: Sym<u32>, bits: Sym<u32>, mended: bool) {
        if my_pe() == 0 {
            wait_until(bits, Cmp::Ge, if mended { 3 } else { 1 });
            assert!(inbox[1] < 9);
        } else {
            put(inbox.at(my_pe() * 2 - 2), inbox, 2, 0);
            fence();
            amo::or(bits, if mended { my_pe() } else { 1 }, 0);
        }
    }
    let program = |pe: &Pe, mended| {
        gather::launch(pe, 1, &pe.symmetric_zeroed(4)?, &pe.symmetric_zeroed(1)?, mended)
    };
    assert_eq!(
        checked(3, Model::Pto).run(|pe| program(pe, false)).unwrap_err().code(),
        "data-race"
    );
    assert_silent(3, |pe| program(pe, true));
}

#[test]
fn either_of_two_ordered_bits_proves_what_preceded_both() {
    #[vector]
    fn send(inbox: Sym<u32>, bits: Sym<u32>) {
        if my_pe() == 0 {
            wait_until(bits, Cmp::Ne, 0);
            assert!(inbox[1] < 9);
        } else {
            put(inbox, inbox, 2, 0);
            for bit in 1..3 {
                quiet();
                amo::or(bits, bit, 0);
            }
        }
    }
    assert_silent(2, |pe| send::launch(pe, 1, &pe.symmetric_zeroed(2)?, &pe.symmetric_zeroed(1)?));
}

#[test]
fn a_blocking_transfer_overlaps_its_own_source() {
    #[vector]
    fn shift(data: Sym<u32>, by: u32, way: u32) {
        let (to, from) = (data.slice(by, 32), data.slice(0, 32));
        match way {
            0 => put(to, from, 32, my_pe()),
            1 => get(to, from, 32, my_pe()),
            2 => put_signal(to, from, 32, data.at(79), 1, Update::Add, my_pe()),
            _ => tput(to.on(my_pe()), from, tile!(u32, 1, 8)),
        }
    }
    for way in 0..4 {
        let program = |pe: &Pe, by| shift::launch(pe, 1, &pe.symmetric_zeroed(80)?, by, way);
        let phrases = ["overwrites its own source at `data[31]`"];
        assert_bug(ONE_PE, RACE, &phrases, |pe, mended| program(pe, 31 + mended as u32));
        assert_silent(1, |pe| program(pe, 0));
    }
}

#[test]
fn a_table_that_every_thread_has_read_is_overwritten() {
    #[simt_vf]
    fn sum(table: Gm<u32>, out: Gm<u32>, writes: bool) {
        let i = block_idx().x * 64 + thread_idx().x;
        for k in 0..16 {
            out[i] += table[k];
        }
        if writes && i == 64 * 39 {
            table[15] = 0;
        }
    }
    assert_bug(ONE_PE, RACE, &["`table[15]`"], |pe, mended| {
        sum::launch(pe, (40, 64), &pe.alloc_zeroed(16)?, &pe.alloc_zeroed(40 * 64)?, !mended)
    });
}
