//! The chips' rules that depend on the order of accesses, and other warnings.

use super::*;

const CHIPS: [Target; 3] = [Target::Ascend910B, Target::Ascend910C, Target::Ascend950];

/// The program draws just this warning, and its mend none.
#[track_caller]
fn assert_warned(
    (pes, chips): (u32, &[Target]),
    phrases: &[&str],
    program: impl Fn(&Pe, bool) -> Result<()> + Sync,
) {
    for (&chip, seed) in chips.iter().flat_map(|chip| (0..3).map(move |seed| (chip, seed))) {
        let world = checked(pes, Model::Pto).target(chip).seed(seed);
        world.run(|pe| program(pe, false)).unwrap();
        assert_eq!(world.warnings().len(), 1, "{chip}, seed {seed}");
        assert_says(&world.warnings()[0], phrases);
        world.deny_warnings(true).run(|pe| program(pe, true)).unwrap();
    }
}

#[test]
fn scalar_stores_of_two_cores_share_a_line() {
    #[vector]
    fn count(counts: Gm<i32>, pitch: u32) {
        counts[block_idx().x * pitch] = 1;
    }
    assert_warned((1, &CHIPS), &["false-sharing", "64-byte line"], |pe, mended| {
        count::launch(pe, 3, &pe.alloc(48)?, 15 + mended as u32)
    });
}

#[test]
fn ordered_stores_and_simt_stores_may_share_a_line() {
    #[vector]
    fn in_turn(counts: Gm<u32>) {
        while load_volatile(counts.at(8)) != block_idx().x {}
        counts[block_idx().x] = 1;
        thread_fence();
        store_volatile(counts.at(8), block_idx().x + 1);
    }
    #[simt_vf]
    fn at_once(counts: Gm<u32>) {
        counts[block_idx().x] = 1;
    }
    assert_silent(1, |pe| {
        let counts = pe.alloc_zeroed(9)?;
        in_turn::launch(pe, 4, &counts)?;
        at_once::launch(pe, (4, 1), &counts)
    });
}

#[test]
fn a_scalar_store_and_a_tile_store_of_one_core_share_a_line() {
    #[vector]
    fn both(data: Gm<f32>, scalar_first: bool, mended: bool) {
        let row = tile!(f32, 1, 8);
        texpands(row, 1.0);
        for step in 0..2 {
            if (step == 0) == scalar_first {
                data[8] = 2.0
            } else {
                tstore(data.slice(0, 8), row)
            }
            if mended {
                fence();
            }
        }
    }
    for scalar_first in [false, true] {
        assert_warned((1, &CHIPS), &["a scalar store and a tile store"], |pe, mended| {
            both::launch(pe, 1, &pe.alloc(9)?, scalar_first, mended)
        });
    }
}

#[test]
fn tile_stores_of_two_cores_share_a_block() {
    #[vector]
    fn fill(data: Gm<f32>, pitch: u32) {
        let row = tile!(f32, 1, 8);
        row.set_valid(1, 5);
        texpands(row, 1.0);
        tstore(data.slice(block_idx().x * pitch, 5), row);
    }
    assert_warned((1, &CHIPS), &["false-sharing", "32-byte block"], |pe, mended| {
        fill::launch(pe, 2, &pe.alloc(16)?, if mended { 8 } else { 5 })
    });
}

#[test]
fn a_sessions_scratch_tile_is_in_use() {
    #[vector]
    fn fetch(copy: Gm<f32>, original: Sym<f32>, mended: bool) {
        let scratch = tile!(f32, 1, 8);
        let event = tget_async(copy, original.on(peer()), async_session(scratch, Engine::Sdma));
        if mended {
            event.wait();
        }
        scratch.set_valid(1, 8);
        texpands(scratch, 0.0);
        event.wait();
    }
    assert_warned((2, &CHIPS), &["chip-rule", "scratch tile", "texpands("], |pe, mended| {
        fetch::launch(pe, 1, &pe.alloc(8)?, &pe.symmetric_zeroed(8)?, mended)
    });
}

#[test]
fn urma_ends_transfers_for_each_peer() {
    #[vector(target = Ascend950)]
    fn send(inbox: Sym<f32>, data: Gm<f32>, waits_early: bool, reuses: bool) {
        if my_pe() == 0 {
            let session = async_session(tile!(u8, 1, 32), Engine::Urma);
            let first = tput_async(inbox.on(1), data, session);
            tput_async(inbox.on(2), data, session).wait();
            if waits_early {
                first.wait();
            }
            if reuses {
                data[0] = 1.0;
                first.wait();
            }
        }
    }
    for (reuses, phrase) in [(true, "may still be using `data[0]`"), (false, "goes to PE 1")] {
        assert_warned((3, &[Target::Ascend950]), &["chip-rule", phrase], |pe, mended| {
            send::launch(pe, 1, &pe.symmetric(8)?, &pe.alloc_zeroed(8)?, mended, reuses)
        });
    }
}

#[test]
fn the_host_reads_a_tail_that_no_block_wrote() {
    #[simt_vf]
    fn fill(data: Gm<u16>) {
        let i = (block_idx().x * 32 + thread_idx().x) as usize;
        if i < data.len() {
            data[i] = 1;
        }
    }
    let phrases = ["unwritten-buffer", "elements 96..100", "reads elements 10..100, of which 4"];
    assert_warned((1, &[Target::Ascend950]), &phrases, |pe, mended| {
        let data = pe.alloc(100)?;
        fill::launch(pe, (100 / 32 + mended as usize, 32), &data)?;
        data.read_at(10, 90).map(drop)
    });
}

#[vector]
fn greet(flag: Sym<u32>, partner: u32) {
    signal_op(flag, 1, Update::Add, partner);
}

#[test]
fn launches_that_cannot_be_paired_draw_no_warning() {
    assert_silent(2, |pe| {
        let flags = [pe.symmetric_zeroed(1)?, pe.symmetric_zeroed(1)?];
        (0..2).try_for_each(|n| {
            greet::launch(&pe.stream(), 1, &flags[n ^ pe.id() as usize], 1 - pe.id())
        })
    });
    // Only the two members of each pair launch.
    assert_silent(3, |pe| {
        let flags = [pe.symmetric_zeroed(1)?, pe.symmetric_zeroed(1)?, pe.symmetric_zeroed(1)?];
        let pairs = (0..3).map(|n| (n, [n as u32, (n as u32 + 1) % 3]));
        let mut own = pairs.filter(|(_, pair)| pair.contains(&pe.id()));
        own.try_for_each(|(n, [a, b])| greet::launch(pe, 1, &flags[n], a + b - pe.id()))
    });
}

#[test]
fn pes_alternate_between_two_buffers_out_of_step() {
    #[vector]
    fn send(flag: Sym<u32>) {
        signal_op(flag, 1, Update::Add, peer());
    }
    assert_warned((2, &CHIPS[..1]), &["unexpected-buffer"], |pe, mended| {
        let flags = [pe.symmetric_zeroed(1)?, pe.symmetric_zeroed(1)?];
        (0..2).try_for_each(|n| {
            send::launch(pe, 1, &flags[n ^ (pe.id() as usize * !mended as usize)])
        })
    });
}
