//! Splits, and collectives on the teams that they make.

use pto_runtime::prelude::*;

use crate::oracle::{InModes, in_every_world, shared};

fn members(pe: &Pe, team: Team) -> Result<Vec<u32>> {
    (0..pe.team_size(team)?).map(|index| pe.team_pe(team, TeamRank::new(index))).collect()
}

#[test]
fn splits_nest_and_leave_a_short_last_row() {
    let found = World::new(14).run_in_every_mode(|pe| {
        let odd = pe.split_strided(Team::WORLD, 1, 2, 7)?;
        if !pe.team_rank(odd)?.is_member() {
            return Ok(None);
        }
        let (row, column) = pe.split_2d(odd, 3)?;
        pe.barrier(column)?;
        Ok(Some([members(pe, row)?, members(pe, column)?]))
    });
    let found = found.unwrap();
    assert_eq!(found[0], None);
    assert_eq!(found[9], Some([vec![7, 9, 11], vec![3, 9]]));
    assert_eq!(found[13], Some([vec![13], vec![1, 7, 13]]));
}

const COUNT: usize = 3;
/// The elements that each result has room for.
const ROOM: usize = 8 * COUNT;

macro_rules! every_collective {
    ($($name:ident: #[$mode:ident] $($scope:ident)?;)*) => {$(
        #[$mode]
        fn $name(team: Team, results: Gm<i32>, source: Sym<i32>) {
            $($scope::)?sync(team);
            $($scope::)?broadcast(team, results, source, COUNT, TeamRank::new(team.size() - 1));
            $($scope::)?fcollect(team, results.at(ROOM), source, COUNT);
            $($scope::)?alltoall(team, results.at(2 * ROOM), source, COUNT);
            $($scope::)?prod_reduce(team, results.at(3 * ROOM), source, COUNT);
            $($scope::)?max_reduce(team, results.at(4 * ROOM), source, COUNT);
            $($scope::)?min_reduce(team, results.at(5 * ROOM), source, COUNT);
            $($scope::)?and_reduce(team, results.at(6 * ROOM), source, COUNT);
            $($scope::)?or_reduce(team, results.at(7 * ROOM), source, COUNT);
            $($scope::)?xor_reduce(team, results.at(8 * ROOM), source, COUNT);
            $($scope::)?sum_reduce(team, source, source, COUNT);
            $($scope::)?barrier(team);
        }
    )*};
}

every_collective! {
    by_thread: #[simt_vf];
    by_warp: #[simt_vf] warp;
    by_block: #[simt_vf] block;
    by_launch: #[vector];
}

fn numbers_of(pe: u32) -> Vec<i32> {
    let mut random = fastrand::Rng::with_seed(pe.into());
    (0..ROOM).map(|_| random.i32(..)).collect()
}

#[test]
fn collectives_agree_with_the_host_in_every_scope() {
    in_every_world(1, |pe| {
        let (row, column) = pe.split_2d(Team::WORLD, 3)?;
        for (scope, team) in [Team::WORLD, row, column, row].into_iter().enumerate() {
            let (results, source) = (pe.alloc_zeroed(9 * ROOM)?, shared(pe, &numbers_of(pe.id()))?);
            match scope {
                0 => by_thread::launch(pe, (1, 1), team, &results, &source),
                1 => by_warp::launch(pe, (1, 32), team, &results, &source),
                2 => by_block::launch(pe, (1, 70), team, &results, &source),
                _ => by_launch::launch(pe, 3, team, &results, &source),
            }?;
            let all = Vec::from_iter(members(pe, team)?.into_iter().map(numbers_of));
            let part =
                |n: usize| all.iter().flat_map(|own| own[n * COUNT..][..COUNT].to_vec()).collect();
            let fold = |op: fn(i32, i32) -> i32| {
                (0..COUNT).filter_map(|i| all.iter().map(|own| own[i]).reduce(op)).collect()
            };
            let expected: [Vec<_>; 9] = [
                all[all.len() - 1][..COUNT].to_vec(),
                part(0),
                part(pe.team_rank(team)?.index() as usize),
                fold(i32::wrapping_mul),
                fold(i32::max),
                fold(i32::min),
                fold(|x, y| x & y),
                fold(|x, y| x | y),
                fold(|x, y| x ^ y),
            ];
            for (found, mut expected) in results.read()?.chunks(ROOM).zip(expected) {
                expected.resize(ROOM, 0);
                assert_eq!(found, expected);
            }
            assert_eq!(source.read_at(0, COUNT)?, fold(i32::wrapping_add));
        }
        Ok(())
    });
}

#[simt_vf]
fn a_team_for_each_block(teams: [Team; 2], data: Sym<f16>) {
    let own = data.at(block_idx().x);
    for _ in 0..3 {
        block::sum_reduce(teams[block_idx().x], own, own, 1);
    }
}

#[test]
fn teams_with_the_same_members_work_side_by_side() {
    in_every_world(1, |pe| {
        let (everyone, data) = (
            || pe.split_strided(Team::WORLD, 0, 1, pe.count()),
            shared(pe, &[f16::ONE, f16::NEG_ONE])?,
        );
        a_team_for_each_block::launch(pe, (2, 40), [everyone()?, everyone()?], &data)?;
        let cube = f16::from_f32(pe.count().pow(3) as f32);
        assert_eq!(data.read()?, [cube, -cube]);
        Ok(())
    });
}

#[vector]
fn meet(team: Team, members_only: bool) {
    if team.my_rank() != TeamRank::NONE || team == Team::WORLD || !members_only {
        barrier(team);
    }
}

#[track_caller]
fn assert_fails(code: &str, text: &str, program: impl Fn(&Pe) -> Result<()> + Sync) {
    let error = World::new(3).run_in_every_mode(program).unwrap_err();
    assert_eq!((error.code(), error.location().unwrap().0), (code, file!()), "{error}");
    assert!(error.to_string().contains(text), "{error}");
}

#[test]
fn misuse_of_teams_is_located() {
    let pair = |pe: &Pe| pe.split_strided(Team::WORLD, 0, 2, 2);
    World::new(3).run_in_every_mode(|pe| meet::launch(pe, 2, pair(pe)?, true)).unwrap();
    let outsider = "PE 1 makes a call of the team of PEs 0-2 in steps of 2, but is not a member";
    assert_fails("invalid-pe", outsider, |pe| meet::launch(pe, 2, pair(pe)?, false));
    assert_fails("invalid-pe", outsider, |pe| pe.barrier(pair(pe)?));
    assert_fails("invalid-pe", "no rank 4", |pe| pe.split_strided(Team::WORLD, 0, 2, 3).map(drop));
    assert_fails("invalid-pe", "stride of 0", |pe| {
        pe.split_strided(Team::WORLD, 0, 0, 2).map(drop)
    });
    assert_fails("invalid-pe", "0 columns", |pe| pe.split_2d(Team::WORLD, 0).map(drop));
    assert_fails("collective-mismatch", "into 2 columns", |pe| {
        pe.split_2d(Team::WORLD, 1 + pe.id()).map(drop)
    });
    assert_fails("deadlock", "at a barrier of the team", |pe| {
        meet::launch(pe, 1, [pair(pe)?, Team::WORLD][pe.id().min(1) as usize], true)
    });
    let foreign =
        World::new(5).run_in_every_mode(|pe| pe.split_strided(Team::WORLD, 0, 4, 2)).unwrap()[0];
    assert_fails("invalid-pe", "no team of a world of 3", |pe| meet::launch(pe, 1, foreign, true));
}
