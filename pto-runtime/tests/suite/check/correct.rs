//! Protocols that are correct, and that a careless checker would report.

use super::*;
use crate::oracle::shared;

#[test]
fn polling_a_sentinel() {
    #[simt_vf]
    fn exchange(inbox: Sym<f32>, data: Gm<f32>) {
        let i = thread_idx().x;
        data[i] = i as f32;
        block::put(inbox, data, data.len(), peer());
        while load_volatile(inbox.at(i)) == -1.0 {}
        assert!(load_volatile(inbox.at(i)) == i as f32);
    }
    assert_silent(2, |pe| exchange::launch(pe, (1, 64), &shared(pe, &[-1.0; 64])?, &pe.alloc(64)?));
}

#[test]
fn a_counter_that_adds_and_later_subtracts() {
    #[vector]
    fn rounds(inbox: Sym<f32>, counter: Sym<i32>) {
        let pes = n_pes() as i32;
        for round in 0..4 {
            let (inbox, counter) = (inbox.at(round % 2 * pes * 16), counter.at(round % 2));
            for target in 0..n_pes() {
                p(inbox.at(my_pe() * 16), round as f32, target);
                fence();
                signal_op(counter, 1, Update::Add, target);
            }
            wait_until(counter, Cmp::Ge, pes);
            for source in 0..pes {
                assert!(inbox[source * 16] == round as f32);
            }
            amo::add(counter, -pes, my_pe());
            quiet();
        }
    }
    assert_silent(3, |pe| rounds::launch(pe, 1, &pe.symmetric(96)?, &pe.symmetric_zeroed(2)?));
}

#[test]
fn a_compare_and_swap_lock() {
    #[simt_vf]
    fn on_one_card(total: Gm<u32>, lock: Gm<u32>) {
        if lane_id() == 0 {
            while atomic_cas(lock, 0, 1) != 0 {}
            total[0] += 1;
            thread_fence();
            atomic_exch(lock, 0);
        }
    }
    #[vector]
    fn across_cards(total: Sym<u32>, lock: Sym<u32>) {
        for _ in 0..3 {
            while amo::compare_swap(lock, 0, 1, 0) != 0 {}
            p(total, g(total, 0) + 1, 0);
            quiet();
            amo::set(lock, 0, 0);
        }
    }
    assert_silent(3, |pe| {
        let (local, global) = (pe.alloc_zeroed(1)?, pe.symmetric_zeroed(1)?);
        on_one_card::launch(pe, (3, 96), &local, &pe.alloc_zeroed(1)?)?;
        across_cards::launch(pe, 2, &global, &pe.symmetric_zeroed(1)?)?;
        pe.barrier_all()?;
        assert_eq!((local.read()?[0], pe.g(&global, 0)?), (9, 18));
        Ok(())
    });
}

#[vector]
fn ring(slots: Sym<f32>, data: Gm<f32>, filled: Sym<u32>, credits: Sym<u32>, depth: u32) {
    let (next, previous) = ((my_pe() + 1) % n_pes(), (my_pe() + n_pes() - 1) % n_pes());
    for step in 0..300u32 {
        let slot = slots.at(step % 2 * 4);
        wait_until(credits, Cmp::Ge, (step + 1).saturating_sub(depth));
        data[0] = step as f32;
        put_signal(slot, data, 4, filled, 1, Update::Add, next);
        fence();
        wait_until(filled, Cmp::Gt, step);
        assert!(slot[0] == step as f32);
        signal_op(credits, 1, Update::Add, previous);
    }
}

#[test]
fn a_ring_with_as_many_credits_as_slots() {
    assert_bug((3, Model::Pto), RACE, &["slots["], |pe, mended| {
        let (filled, credits) = (pe.symmetric_zeroed(1)?, pe.symmetric_zeroed(1)?);
        let depth = if mended { 2 } else { 3 };
        ring::launch(pe, 1, &pe.symmetric(8)?, &pe.alloc_zeroed(4)?, &filled, &credits, depth)
    });
}

#[test]
fn a_single_producer_queue() {
    #[vector]
    fn pass(items: Gm<u32>, head: Gm<u32>, tail: Gm<u32>) {
        for n in 0..20 {
            if block_idx().x == 0 {
                while n - load_volatile(head) == 4 {}
                items[n % 4] = n;
                thread_fence();
                store_volatile(tail, n + 1);
            } else {
                while load_volatile(tail) == n {}
                assert!(items[n % 4] == n);
                thread_fence();
                store_volatile(head, n + 1);
            }
        }
    }
    assert_silent(1, |pe| {
        let (items, head, tail) = (pe.alloc(4)?, pe.alloc_zeroed(1)?, pe.alloc_zeroed(1)?);
        for _ in 0..2 {
            pass::launch(pe, 2, &items, &head, &tail)?;
            head.write(&[0]).and(tail.write(&[0]))?;
        }
        Ok(())
    });
}

#[test]
fn many_pes_add_into_one_tile() {
    #[vector]
    fn add(sum: Sym<f32>) {
        let tile = tile!(f32, 4, 8);
        texpands(tile, 1.0);
        tstore_add(sum.on(0).matrix(4, 8), tile);
        barrier_all();
        assert!(g(sum.at(31), 0) == 16.0);
    }
    assert_silent(8, |pe| add::launch(pe, 2, &pe.symmetric_zeroed(32)?));
}

#[test]
fn a_hash_table_publishes_with_a_fence_and_a_flag() {
    #[simt_vf]
    fn insert(keys: Gm<u32>, values: Gm<u32>, ready: Gm<u32>, mended: bool) {
        let key = 1 + (block_idx().x * 2 + thread_idx().x / 32) % 3 * 4;
        let mut slot = key % 4;
        while lane_id() == 0 {
            let found = atomic_cas(keys.at(slot), 0, key);
            if found == 0 {
                values[slot] = 10 * key;
                if mended {
                    thread_fence();
                }
                store_volatile(ready.at(slot), 1);
                break;
            } else if found == key {
                while load_volatile(ready.at(slot)) == 0 {}
                assert!(values[slot] == 10 * key);
                break;
            }
            slot = (slot + 1) % 4;
        }
    }
    assert_bug(ONE_PE, RACE, &["thread_fence"], |pe, mended| {
        insert::launch(
            pe,
            (4, 64),
            &pe.alloc_zeroed(4)?,
            &pe.alloc(4)?,
            &pe.alloc_zeroed(4)?,
            mended,
        )
    });
}

#[test]
fn the_last_block_to_arrive_sums_the_others_results() {
    #[simt_vf]
    fn sum(parts: Gm<u32>, arrived: Gm<u32>, mended: bool) {
        let is_last = ub!(u32, 1);
        parts[block_idx().x * block_dim().x + thread_idx().x] = 1;
        if mended {
            thread_fence();
        }
        sync_threads();
        if thread_idx().x == 0 {
            is_last[0] = (atomic_add(arrived, 1) == grid_dim().x - 1) as u32;
        }
        sync_threads();
        if is_last[0] == 1 {
            assert!(parts[thread_idx().x] + parts[parts.len() as u32 - 1 - thread_idx().x] == 2);
        }
    }
    assert_bug(ONE_PE, RACE, &["thread_fence"], |pe, mended| {
        sum::launch(pe, (5, 64), &pe.alloc(320)?, &pe.alloc_zeroed(1)?, mended)
    });
}
