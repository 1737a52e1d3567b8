//! Transfers, signals, remote atomics, teams and collectives.

use pto_runtime::prelude::*;

use super::{digits, five, in_every_mode, item, items, private, shared};

// Each row has a part of `to` for itself.
macro_rules! in_scopes {
    ($($name:ident: $kind:tt $($scope:ident)?, files $files:literal;)*) => {$(
        rows! { $name: $kind -> i64, files $files; |pe, me, next, prev, t|
            (to: Sym<i32> = pe.symmetric_zeroed(512)?, from: Sym<i32> = shared(pe, &items(me))?, flags: Sym<u64> = shared(pe, &[0, 5])?) {
                $($scope::)?put(to, from, 4, next);
                $($scope::)?put_nbi(to.at(16), from, 3, next);
                $($scope::)?put_bits::<8>(to.at(32), from, 4, next);
                $($scope::)?put_bits::<128>(to.at(48), from, 1, next);
                $($scope::)?put_bits_nbi::<16>(to.at(64), from, 4, next);
                $($scope::)?put_mem(to.at(80), from, 12, next);
                $($scope::)?put_mem_nbi(to.at(96), from, 8, next);
                $($scope::)?iput(to.at(112), from, 2, 3, 3, next);
                $($scope::)?get(to.at(128), from, 4, next);
                $($scope::)?get_nbi(to.at(144), from, 3, next);
                $($scope::)?get_bits::<32>(to.at(160), from, 2, next);
                $($scope::)?get_bits_nbi::<64>(to.at(176), from, 2, next);
                $($scope::)?get_mem(to.at(192), from, 12, next);
                $($scope::)?get_mem_nbi(to.at(208), from, 8, next);
                $($scope::)?iget(to.at(224), from, 3, 2, 2, next);
                $($scope::)?barrier_all();
                let team = Team::WORLD;
            }
            five(to) => digits(&items(prev)[..4]);
            five(to.at(16)) => digits(&items(prev)[..3]);
            five(to.at(32)) => digits(&items(prev)[..1]);
            five(to.at(48)) => digits(&items(prev)[..4]);
            five(to.at(64)) => digits(&items(prev)[..2]);
            five(to.at(80)) => digits(&items(prev)[..3]);
            five(to.at(96)) => digits(&items(prev)[..2]);
            five(to.at(112)) => digits(&[item(prev, 0), 0, item(prev, 3), 0, item(prev, 6)]);
            five(to.at(128)) => digits(&items(next)[..4]);
            five(to.at(144)) => digits(&items(next)[..3]);
            five(to.at(160)) => digits(&items(next)[..2]);
            five(to.at(176)) => digits(&items(next)[..4]);
            five(to.at(192)) => digits(&items(next)[..3]);
            five(to.at(208)) => digits(&items(next)[..2]);
            five(to.at(224)) => digits(&[item(next, 0), 0, 0, item(next, 2)]);
            { $($scope::)?put_signal(to.at(240), from, 4, flags, 7, Update::Set, next); wait_until(flags, Cmp::Eq, 7); five(to.at(240)) }
                => digits(&items(prev)[..4]);
            { $($scope::)?put_signal_nbi(to.at(256), from, 2, flags.at(1), 7, Update::Add, next); wait_until(flags.at(1), Cmp::Ge, 12); five(to.at(256)) }
                => digits(&items(prev)[..2]);
            { quiet(); $($scope::)?sync_all(); $($scope::)?broadcast(team, to.at(272), from, 3, TeamRank::new(1)); five(to.at(272)) } => digits(&[11, 12, 13]);
            { $($scope::)?sync(team); $($scope::)?fcollect(team, to.at(288), from, 2); five(to.at(288)) } => digits(&[1, 2, 11, 12, 21]);
            { $($scope::)?barrier(team); $($scope::)?alltoall(team, to.at(304), from, 1); five(to.at(304)) } => digits(&[0, 1, 2].map(|pe| item(pe, me)));
            { $($scope::)?sum_reduce(team, to.at(320), from, 2); five(to.at(320)) } => digits(&[33, 36]);
            { $($scope::)?prod_reduce(team, to.at(336), from, 2); five(to.at(336)) } => digits(&[231, 528]);
            { $($scope::)?max_reduce(team, to.at(352), from, 2); five(to.at(352)) } => digits(&[21, 22]);
            { $($scope::)?min_reduce(team, to.at(368), from, 2); five(to.at(368)) } => digits(&[1, 2]);
            { $($scope::)?and_reduce(team, to.at(384), from, 2); five(to.at(384)) } => digits(&[1, 0]);
            { $($scope::)?or_reduce(team, to.at(400), from, 2); five(to.at(400)) } => digits(&[31, 30]);
            { $($scope::)?xor_reduce(team, to.at(416), from, 2); five(to.at(416)) } => digits(&[31, 24]);
        }
    )*};
}

in_scopes! {
    by_core: [vector], files 2;
    by_thread: [simt 1], files 0;
    by_warp: [simt 32] warp, files 2;
    by_block: [simt 64] block, files 1;
}

#[device]
fn pass<T: RmaElement>(cell: Sym<u64>, next: u32) -> i64 {
    let (cell, near) = (cell.cast::<T>(), ub!(T, 32));
    p(cell, (my_pe() + 1) as T, next);
    barrier_all();
    get(near, cell, 1, next);
    cell[0] as i64 * 100 + g(cell, next) as i64 * 10 + near[0] as i64
}

macro_rules! element_types {
    ($($ty:ident $at:literal)*) => {
        rows! { every_element_type: [vector] -> i64, files 0; |pe, me, next, prev, t| (cells: Sym<u64> = pe.symmetric_zeroed(11)?) {}
            $(pass::<$ty>(cells.at($at), next) => (prev + 1) * 100 + (me + 1) * 11;)*
        }
    };
}

element_types!(i8 0 i16 1 i32 2 i64 3 u8 4 u16 5 u32 6 u64 7 f16 8 bf16 9 f32 10);

rows! { signals: [vector] -> i64, files 1; |pe, me, next, prev, t|
    (words: Sym<i32> = shared(pe, &[3, 5, 3, 9])?, mask: Gm<i32> = private(pe, &[1, 0, 0, 1])?, each: Gm<i32> = private(pe, &[0, 5, 3, 0])?,
     hits: Gm<usize> = pe.alloc_zeroed(4)?, flags: Sym<u32> = pe.symmetric_zeroed(64)?, data: Sym<i32> = pe.symmetric_zeroed(8)?) {}
    test(words, Cmp::Eq, 3) && test(words, Cmp::Le, 3) && test(words, Cmp::Ge, 3) => true;
    test(words, Cmp::Ne, 3) || test(words, Cmp::Lt, 3) || test(words, Cmp::Gt, 3) => false;
    test_all(words, Cmp::Lt, 9) => false;
    test_all(words.except(mask), Cmp::Lt, 9) => true;
    test_any(words, Cmp::Gt, 4) => 1;
    test_any(words, Cmp::Gt, 9) => usize::MAX;
    test_some(words, hits, Cmp::Eq, each) * 100 + hits[0] * 10 + hits[1] => 212;
    { wait_until_all(words.except(mask), Cmp::Eq, each); signal_fetch(words.at(3)) } => 9;
    { let masked: Masked<Sym<i32>, Gm<i32>> = words.except(mask); wait_until_any(masked, Cmp::Eq, 3) } => 2;
    wait_until_some(words, hits, Cmp::Ne, 3) * 100 + hits[0] * 10 + hits[1] => 213;
    { put_nbi(data, words, 4, next); fence(); signal_op(flags, me + 1, Update::Set, next); wait_until(flags, Cmp::Ne, 0); five(data) }
        => digits(&[3, 5, 3, 9]);
    { for pe in 0..3 { signal_op(flags.at(16), 2, Update::Add, pe); } wait_until(flags.at(16), Cmp::Ge, 6); signal_fetch(flags.at(16)) } => 6;
    { get_nbi(each, words, 4, next); quiet(); each[3] } => 9;
    { data.on(next)[7] = me as i32; quiet(); store_volatile(flags.on(next).at(32), 1); while load_volatile(flags.at(32)) == 0 {} data[7] } => prev;
}

rows! { remote_atomics: [vector] -> i64, files 1; |pe, me, next, prev, t|
    (a: Sym<u32> = shared(pe, &[12])?, old: Gm<u32> = pe.alloc(1)?, b: Sym<i64> = shared(pe, &[-1])?, f: Sym<f64> = shared(pe, &[1.5])?,
     h: Sym<f16> = shared(pe, &[f16::ONE])?, s: Sym<i8> = shared(pe, &[7])?, lock: Sym<i32> = pe.symmetric_zeroed(1)?, sum: Sym<u32> = pe.symmetric_zeroed(1)?) {}
    amo::fetch(a, next) => 12;
    { amo::set(a, 20, next); quiet(); amo::swap(a, 21, next) } => 20;
    { amo::add(a, 4, next); quiet(); amo::fetch_add(a, 2, next) } => 25;
    { amo::inc(a, next); quiet(); amo::fetch_inc(a, next) } => 28;
    { amo::and(a, 15, next); quiet(); amo::fetch_and(a, 7, next) } => 13;
    { amo::or(a, 12, next); quiet(); amo::fetch_or(a, 3, next) } => 13;
    { amo::xor(a, 17, next); quiet(); amo::fetch_xor(a, 6, next) } => 30;
    amo::compare_swap(a, 0, 1, next) * 100 + amo::compare_swap(a, 24, 40, next) => 2424;
    { amo::fetch_nbi(old, a, next); quiet(); old[0] } => 40;
    { amo::swap_nbi(old, a, 9, next); quiet(); old[0] } => 40;
    { amo::compare_swap_nbi(old, a, 9, 10, next); quiet(); old[0] } => 9;
    { amo::fetch_add_nbi(old, a, 3, next); quiet(); old[0] } => 10;
    { amo::fetch_inc_nbi(old, a, next); quiet(); old[0] } => 13;
    { amo::fetch_and_nbi(old, a, 7, next); quiet(); old[0] } => 14;
    { amo::fetch_or_nbi(old, a, 3, next); quiet(); old[0] } => 6;
    { amo::fetch_xor_nbi(old, a, 9, next); quiet(); old[0] * 100 + amo::fetch(a, next) } => 714;
    amo::fetch_add(b, 1 << 40, next) + amo::fetch(b, next) => (1i64 << 40) - 2;
    amo::fetch_add(f, 2.0, next) + amo::swap(f, 0.0, next) => 5;
    { amo::add(h, 2 as f16, next); amo::inc(s, next); barrier_all(); h[0] as i8 * 10 + s[0] } => 38;
    { amo::lock(lock); let again = amo::try_lock(lock); sum.on(0)[0] += me + 1; amo::unlock(lock); again } => false;
    { barrier_all(); g(sum, 0) } => 6;
    if me == 1 { let is_taken = amo::try_lock(lock); amo::unlock(lock); is_taken } else { false } => me == 1;
}

rows! { world_team: [vector] -> i64, files 1; |pe, me, next, prev, t| () { let team = Team::WORLD; }
    team.size() => 3;
    team.my_rank().index() => me;
    team.pe(team.translate(team.rank_of(next), team)) => next;
    team == Team::WORLD && team.my_rank() != TeamRank::NONE && !TeamRank::NONE.is_member() => true;
}

#[vector]
fn in_teams(found: Gm<u32>, value: Sym<u32>, row: Team, odd: Team, last: TeamRank) {
    found[0] = row.size() * 100 + row.my_rank().index() * 10 + row.pe(last);
    found[1] = odd.my_rank().is_member() as u32 * 10 + odd.rank_of(5).index();
    found[2] = row.translate(last, odd).index();
    sum_reduce(row, found.at(3), value, 1);
}

#[test]
fn teams_are_split_on_the_host() {
    in_every_mode(6, |pe| {
        let (me, last) = (pe.id(), TeamRank::new(2));
        let ((row, column), odd) = (pe.split_2d(Team::WORLD, 3)?, pe.split_strided(Team::WORLD, 1, 2, 3)?);
        assert_eq!((pe.team_size(row)?, pe.team_size(column)?, pe.team_pe(odd, last)?), (3, 2, 5));
        assert_eq!(pe.team_rank(odd)?, if me % 2 == 1 { TeamRank::new(me / 2) } else { TeamRank::NONE });
        assert_eq!((pe.team_rank(column)?.index(), pe.team_rank(odd)?.is_member()), (me / 3, me % 2 == 1));
        assert_eq!(pe.translate(odd, last, Team::WORLD)?, TeamRank::new(5));
        assert!(row != column);
        let found = pe.alloc(4)?;
        in_teams::launch(pe, 1, &found, &shared(pe, &[me])?, row, odd, last)?;
        pe.barrier(column)?;
        let (in_odd, sum) = if me < 3 { (u32::MAX, 3) } else { (2, 12) };
        assert_eq!(found.read()?, [300 + me % 3 * 10 + me / 3 * 3 + 2, me % 2 * 10 + 2, in_odd, sum]);
        Ok(())
    });
}
