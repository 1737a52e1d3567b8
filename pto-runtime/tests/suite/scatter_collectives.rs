//! Reduce-scatter, the all-to-all with counts, and the predicted time of a large reduction.

use pto_runtime::prelude::*;

use crate::oracle::{InModes, in_every_world, shared, upload};

/// The elements that a source has for each member.
const ROOM: usize = 5;
const MOST_PES: usize = 8;
const SCOPES: usize = 4;
/// What a destination holds where nothing was written.
const UNTOUCHED: i32 = -7;

macro_rules! in_scopes {
    ($($scatter:ident $exchange:ident: #[$mode:ident] $($scope:ident)?;)*) => {$(
        #[$mode]
        fn $scatter(team: Team, results: Gm<i32>, source: Sym<i32>, count: usize) {
            $($scope::)?max_reduce_scatter(team, results, source, count);
            $($scope::)?min_reduce_scatter(team, results.at(ROOM), source, count);
            $($scope::)?sum_reduce_scatter(team, results.at(2 * ROOM), source, count);
            $($scope::)?sum_reduce_scatter(team, source, source, count);
        }

        #[$mode]
        fn $exchange(team: Team, dst: Gm<i32>, src: Sym<i32>, room: usize, received: Gm<u32>, counts: Sym<u32>) {
            $($scope::)?alltoallv(team, dst, src, room, received, counts);
        }
    )*};
}

in_scopes! {
    scatter_by_thread exchange_by_thread: #[simt_vf];
    scatter_by_warp exchange_by_warp: #[simt_vf] warp;
    scatter_by_block exchange_by_block: #[simt_vf] block;
    scatter_by_launch exchange_by_launch: #[vector];
}

fn numbers_of(pe: u32) -> Vec<i32> {
    let mut random = fastrand::Rng::with_seed(pe.into());
    (0..MOST_PES * ROOM).map(|_| random.i32(..)).collect()
}

/// Calls `test` with each scope on each of three teams, with the team's PEs and the caller's rank.
fn on_teams(pe: &Pe, test: impl Fn(usize, Team, &[u32], usize) -> Result<()>) -> Result<()> {
    let (row, column) = pe.split_2d(Team::WORLD, 2)?;
    for team in [Team::WORLD, row, column] {
        let members = (0..pe.team_size(team)?).map(|rank| pe.team_pe(team, TeamRank::new(rank)));
        let (members, rank) = (members.collect::<Result<Vec<_>>>()?, pe.team_rank(team)?.index());
        (0..SCOPES).try_for_each(|scope| test(scope, team, &members, rank as usize))?;
    }
    Ok(())
}

fn everywhere(program: impl Fn(&Pe) -> Result<()> + Sync) {
    in_every_world(1, &program);
    for model in [Model::Pto, Model::OpenShmem] {
        let world = World::new(5).mode(Mode::Check).model(model).schedules(2);
        world.deny_warnings(true).quiet(true).run(&program).unwrap();
    }
}

fn scatter_agrees(pe: &Pe, count: usize) -> Result<()> {
    on_teams(pe, |scope, team, members, rank| {
        let results = upload(pe, &[UNTOUCHED; 3 * ROOM])?;
        let source = shared(pe, &numbers_of(pe.id()))?;
        match scope {
            0 => scatter_by_thread::launch(pe, (1, 1), team, &results, &source, count),
            1 => scatter_by_warp::launch(pe, (1, 32), team, &results, &source, count),
            2 => scatter_by_block::launch(pe, (1, 70), team, &results, &source, count),
            _ => scatter_by_launch::launch(pe, 3, team, &results, &source, count),
        }?;
        let ops: [fn(i32, i32) -> i32; 3] = [i32::max, i32::min, i32::wrapping_add];
        let expected = ops.map(|op| {
            let terms = |i| members.iter().map(move |&pe| numbers_of(pe)[rank * count + i]);
            let mut part = Vec::from_iter((0..count).filter_map(|i| terms(i).reduce(op)));
            part.resize(ROOM, UNTOUCHED);
            part
        });
        assert_eq!(results.read()?, expected.concat());
        assert_eq!(source.read()?, [&expected[2][..count], &numbers_of(pe.id())[count..]].concat());
        Ok(())
    })
}

#[test]
fn reduce_scatter_agrees_with_the_host() {
    everywhere(|pe| scatter_agrees(pe, ROOM - 1));
}

#[test]
fn reduce_scatter_of_nothing_writes_nothing() {
    everywhere(|pe| scatter_agrees(pe, 0));
}

#[vector]
fn add_halves(sum: Gm<f16>, terms: Sym<f16>) {
    sum_reduce_scatter(Team::WORLD, sum, terms, 1);
}

#[test]
fn reduce_scatter_rounds_each_step_in_rank_order() {
    let sums = World::new(3).run_in_every_mode(|pe| {
        let terms = [[2048.0, 1.0, 1.0], [1.0, 2048.0, 1.0], [1.0, 1.0, 2048.0]];
        let sum = pe.alloc(1)?;
        add_halves::launch(pe, 2, &sum, &shared(pe, &terms[pe.id() as usize].map(f16::from_f32))?)?;
        Ok(sum.read()?[0].to_f32())
    });
    assert_eq!(sums.unwrap(), [2048.0, 2048.0, 2050.0]);
}

/// `count` gives the elements that a PE sends to a rank. The destination has room for one more than come.
fn exchange_agrees(pe: &Pe, room: usize, count: fn(u32, usize) -> usize) -> Result<()> {
    on_teams(pe, |scope, team, members, rank| {
        let part = |&pe: &u32| numbers_of(pe)[rank * room..][..count(pe, rank)].to_vec();
        let expected = Vec::from_iter(members.iter().flat_map(part).chain([UNTOUCHED]));
        let dst = upload(pe, &vec![UNTOUCHED; expected.len()])?;
        let (src, received) = (shared(pe, &numbers_of(pe.id()))?, pe.alloc(members.len())?);
        let counts = shared(pe, &Vec::from_iter((0..MOST_PES).map(|n| count(pe.id(), n) as u32)))?;
        match scope {
            0 => exchange_by_thread::launch(pe, (1, 1), team, &dst, &src, room, &received, &counts),
            1 => exchange_by_warp::launch(pe, (1, 32), team, &dst, &src, room, &received, &counts),
            2 => exchange_by_block::launch(pe, (1, 70), team, &dst, &src, room, &received, &counts),
            _ => exchange_by_launch::launch(pe, 3, team, &dst, &src, room, &received, &counts),
        }?;
        assert_eq!(dst.read()?, expected);
        let lengths = Vec::from_iter(members.iter().map(|&pe| count(pe, rank) as u32));
        assert_eq!(received.read()?, lengths);
        Ok(())
    })
}

#[test]
fn alltoallv_agrees_with_the_host() {
    everywhere(|pe| {
        exchange_agrees(pe, ROOM, |pe, rank| (pe as usize * 5 + rank * 3) % (ROOM + 1))
    });
}

#[test]
fn alltoallv_takes_counts_of_zero() {
    everywhere(|pe| {
        exchange_agrees(pe, ROOM, |_, rank| if rank == 1 { ROOM } else { 0 })?;
        exchange_agrees(pe, 0, |_, _| 0)
    });
}

/// Every PE of three sends `count` elements to each. The lengths are those of `dst`, `src`, `received` and `counts`.
fn exchange(pe: &Pe, room: usize, count: u32, lengths: [usize; 4]) -> Result<()> {
    let (dst, src) = (pe.alloc(lengths[0])?, pe.symmetric_zeroed(lengths[1])?);
    let (received, counts) = (pe.alloc(lengths[2])?, shared(pe, &vec![count; lengths[3]])?);
    exchange_by_launch::launch(pe, 2, Team::WORLD, &dst, &src, room, &received, &counts)
}

#[track_caller]
fn assert_fails(code: &str, text: &str, program: impl Fn(&Pe) -> Result<()> + Sync) {
    let error = World::new(3).run_in_every_mode(program).unwrap_err();
    assert_eq!((error.code(), error.location().unwrap().0), (code, file!()), "{error}");
    assert!(error.to_string().contains(text), "{error}");
}

#[test]
fn misuse_is_located() {
    World::new(3).run_in_every_mode(|pe| exchange(pe, 2, 2, [6, 6, 3, 3])).unwrap();
    for count in [3, u32::MAX] {
        let text = format!("sends {count} elements, but has room for 2");
        assert_fails("out-of-bounds", &text, |pe| exchange(pe, 2, count, [9, 6, 3, 3]));
    }
    for (name, lengths) in [
        ("`dst`", [5, 6, 3, 3]),
        ("`src`", [6, 5, 3, 3]),
        ("`received`", [6, 6, 2, 3]),
        ("`counts`", [6, 6, 3, 2]),
    ] {
        assert_fails("out-of-bounds", name, |pe| exchange(pe, 2, 2, lengths));
    }
    assert_fails("collective-mismatch", "alltoallv", |pe| {
        exchange(pe, 1 + pe.id() as usize % 2, 1, [6, 6, 3, 3])
    });
    let scatter = |pe: &Pe, team, len| {
        let (results, source) = (pe.alloc(3 * ROOM)?, pe.symmetric_zeroed(len)?);
        scatter_by_launch::launch(pe, 2, team, &results, &source, 2)
    };
    assert_fails("out-of-bounds", "`source`", |pe| scatter(pe, Team::WORLD, 5));
    assert_fails("invalid-pe", "not a member", |pe| {
        scatter(pe, pe.split_strided(Team::WORLD, 0, 2, 2)?, 6)
    });
}

#[vector]
fn scatter_twice(dst: Sym<i32>, src: Sym<i32>, seen: Gm<i32>, syncs: bool) {
    for round in 0..2 {
        sum_reduce_scatter(Team::WORLD, dst, src, 1);
        seen[round] = dst[0];
        if syncs {
            sync_all();
        }
    }
}

#[vector]
fn exchange_twice(dst: Sym<i32>, src: Sym<i32>, received: Sym<u32>, counts: Sym<u32>, syncs: bool) {
    for _ in 0..2 {
        alltoallv(Team::WORLD, dst, src, 1, received, counts);
        assert!(received[0] + received[1] == 2);
        if syncs {
            sync_all();
        }
    }
}

#[test]
fn under_openshmem_a_destination_must_be_ready_before_any_member_calls() {
    for (scatters, syncs) in [(true, true), (true, false), (false, true), (false, false)] {
        let program = |pe: &Pe| {
            let (dst, src) = (pe.symmetric(2)?, shared(pe, &[1, 2])?);
            if scatters {
                return scatter_twice::launch(pe, 1, &dst, &src, &pe.alloc(2)?, syncs);
            }
            exchange_twice::launch(
                pe,
                1,
                &dst,
                &src,
                &pe.symmetric(2)?,
                &shared(pe, &[1, 1])?,
                syncs,
            )
        };
        let code = |model| {
            let world = World::new(2).mode(Mode::Check).model(model).quiet(true);
            world.run(program).err().map(|error| error.code().to_owned())
        };
        assert_eq!(code(Model::Pto), None);
        assert_eq!(
            code(Model::OpenShmem).as_deref(),
            (!syncs).then_some("data-race"),
            "{scatters}"
        );
    }
}

fn microseconds(world: World, program: impl Fn(&Pe) -> Result<()> + Sync) -> f64 {
    let world = world.mode(Mode::Time).quiet(true);
    world.run(program).unwrap();
    world.prediction().unwrap().microseconds
}

#[test]
fn alltoallv_is_priced_by_its_counts_also_without_data() {
    const LARGE: usize = 1 << 18;
    let time = |no_data, count| {
        let lengths = [3 * LARGE, 3 * LARGE, 3, 3];
        microseconds(World::new(3).no_data(no_data), |pe| exchange(pe, LARGE, count, lengths))
    };
    let (few, all) = (time(false, 16), time(false, LARGE as u32));
    assert!(few + 5.0 < all, "{few} us and {all} us");
    assert_eq!((time(true, 16), time(true, LARGE as u32)), (few, all));
}

#[vector]
fn by_collective(output: Sym<f32>, input: Sym<f32>) {
    sum_reduce(Team::WORLD, output, input, input.len());
}

/// Each block of each PE sums one part, and then sends that to all.
#[vector]
fn by_hand(output: Sym<f32>, input: Sym<f32>) {
    const CHUNK: usize = 8192;
    let len = input.len() / (grid_dim().x * n_pes()) as usize;
    let start = (block_idx().x * n_pes() + my_pe()) as usize * len;
    let (own, terms) = (output.slice(start, len), input.slice(start, len).matrix(1, len));
    let (sum, staging) = (tile!(f32, 1, CHUNK), (tile!(f32, 1, CHUNK), tile!(f32, 1, CHUNK)));
    barrier_all();
    treduce(terms.group(my_pe()), own, sum, staging, ReduceOp::Sum);
    for distance in 1..n_pes() {
        tput(own.on((my_pe() + distance) % n_pes()), own, staging);
    }
    barrier_all();
}

#[test]
fn a_large_reduction_is_predicted_near_a_hand_written_one() {
    const LEN: usize = (32 << 20) / size_of::<f32>();
    for target in [Target::Ascend910B, Target::Ascend910C, Target::Ascend950] {
        let [collective, hand] = [true, false].map(|is_collective| {
            microseconds(World::new(16).target(target).no_data(true), |pe| {
                let (output, input) = (pe.symmetric(LEN)?, pe.symmetric(LEN)?);
                match is_collective {
                    true => by_collective::launch(pe, 32, &output, &input),
                    false => by_hand::launch(pe, 32, &output, &input),
                }
            })
        });
        println!("{target:?}: {collective:.0} us, and by hand {hand:.0} us");
        assert!((0.5..2.0).contains(&(collective / hand)), "{collective} us against {hand} us");
    }
}
