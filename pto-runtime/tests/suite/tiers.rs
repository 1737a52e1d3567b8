//! Both tiers against the host, on what real kernels hold and on the shapes that lowering treats apart.

use std::fmt::Debug;

use pto_math::InstructionSet;
use pto_runtime::prelude::*;
use pto_runtime::{Dump, Math, Optimize};

use crate::oracle::upload;

/// Runs on each tier, and returns what both give. It fails unless the second has really run.
#[track_caller]
fn on_both<T: Send + Debug>(
    world: World,
    program: impl Fn(&Pe) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let folder = tempfile::tempdir().unwrap();
    let first = world.clone().optimize(Optimize::Off).run(&program);
    let second =
        world.optimize(Optimize::Always).dump([Dump::Rust]).dump_dir(folder.path()).run(&program);
    assert_eq!(format!("{first:?}"), format!("{second:?}"));
    let files = std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path());
    let reports = files.filter(|path| path.extension().unwrap() == "txt");
    let reports = String::from_iter(reports.map(|path| std::fs::read_to_string(path).unwrap()));
    let has_second = InstructionSet::host() > InstructionSet::Baseline;
    assert!(!reports.is_empty() && reports.contains("Cranelift") != has_second, "{reports}");
    second
}

#[track_caller]
fn alone<T: Send + Debug>(program: impl Fn(&Pe) -> Result<T> + Sync) -> T {
    on_both(World::new(1), program).unwrap().remove(0)
}

#[device(simt)]
fn global_id() -> u32 {
    block_idx().x * block_dim().x + thread_idx().x
}

#[test]
fn barriers_ub_atomics_and_halves() {
    #[simt_vf]
    fn histogram(bins: Gm<u32>, halved: Gm<bf16>, input: Gm<f16>, rounds: u32) {
        let (own, thread) = (ub!(u32, 16), thread_idx().x);
        for round in 0..rounds {
            if round % 2 == 0 {
                sync_threads();
                if thread < 16 {
                    own[thread] = 0;
                }
                sync_threads();
            }
            atomic_add(own.at(input[global_id()].to_f32() as u32), 1);
        }
        sync_threads();
        if thread < 16 {
            atomic_add(bins.at(thread), own[thread]);
        }
        halved[global_id()] = bf16::from_f32(input[global_id()].to_f32() / 2.0);
    }
    let input = Vec::from_iter((0..300).map(|i| f16::from_f32((i * i % 61) as f32 / 4.0)));
    let (bins, halved) = alone(|pe| {
        let (bins, halved) = (pe.alloc_zeroed(16)?, pe.alloc(300)?);
        histogram::launch(pe, (3, 100), &bins, &halved, &upload(pe, &input)?, 4)?;
        Ok((bins.read()?, halved.read()?))
    });
    let count = |bin| 2 * input.iter().filter(|x| x.to_f32() as u32 == bin).count() as u32;
    assert_eq!(bins, Vec::from_iter((0..16).map(count)));
    assert_eq!(halved, Vec::from_iter(input.iter().map(|x| bf16::from_f32(x.to_f32() / 2.0))));
}

#[test]
fn shuffles_and_reductions() {
    #[simt_vf]
    fn sums(by_shuffles: Gm<u64>, greatest: Gm<f32>, input: Gm<f32>) {
        let (i, mut distance) = (thread_idx().x, 16);
        let (mut narrow, mut wide) = (i, (i as u64) << 33);
        while distance > 0 {
            narrow += warp::shfl_xor(narrow, distance);
            wide += warp::shfl_xor(wide, distance);
            distance /= 2;
        }
        by_shuffles[i] = wide + (narrow + warp::shfl(i, 31 - i % 32)) as u64;
        greatest[i] = warp::reduce_max(input[i]);
    }
    // The last warp has only NaN.
    let input =
        Vec::from_iter((0..96).map(|i| if i % 5 == 0 || i >= 64 { f32::NAN } else { -i as f32 }));
    let (found, greatest) = alone(|pe| {
        let (found, greatest) = (pe.alloc(96)?, pe.alloc(96)?);
        sums::launch(pe, (1, 96), &found, &greatest, &upload(pe, &input)?)?;
        Ok((found.read()?, greatest.read()?))
    });
    let expected = (0..96u64).map(|i| (i / 32 * 1024 + 496) * (1 << 33 | 1) + (i ^ 31));
    assert_eq!(found, Vec::from_iter(expected));
    assert_eq!([greatest[0], greatest[63]], [-1.0, -32.0]);
    assert!(greatest[64].is_nan());
}

#[test]
fn transfers_and_waits() {
    #[simt_vf]
    fn pass_on(inbox: Sym<u32>, flags: Sym<u32>, outbox: Gm<u32>) {
        let (i, next) = (thread_idx().x, (my_pe() + 1) % n_pes());
        outbox[i] = 100 * my_pe() + i;
        put(inbox.at(i), outbox.at(i), 1, next);
        fence();
        signal_op(flags.at(i), 1, Update::Set, next);
        if i % 2 == 0 {
            wait_until(flags.at(i), Cmp::Eq, 1);
        }
        while load_volatile(flags.at(i)) == 0 {}
        inbox[i] += 1000;
    }
    let found = on_both(World::new(3), |pe| {
        let inbox = pe.symmetric(40)?;
        pass_on::launch(pe, (1, 40), &inbox, &pe.symmetric_zeroed(40)?, &pe.alloc(40)?)?;
        pe.barrier_all()?;
        inbox.read()
    });
    assert_eq!(found.unwrap(), [1200, 1000, 1100].map(|first| Vec::from_iter(first..first + 40)));
}

#[test]
fn a_hang_and_an_endless_loop_are_reported_alike() {
    #[simt_vf]
    fn spin(flag: Gm<u32>, counts: bool) {
        let mut n = 0u32;
        while counts && n != 1 {
            n += 2;
        }
        while flag[0] == 0 {}
    }
    let codes = [false, true].map(|counts| {
        let program = |pe: &Pe| spin::launch(pe, (1, 64), &pe.alloc_zeroed(1)?, counts);
        on_both(World::new(1).step_limit(10_000_000), program).unwrap_err().code().to_owned()
    });
    assert_eq!(codes, ["deadlock", "step-limit"]);
}

#[test]
fn a_grid_stride_loop_keeps_each_threads_state() {
    #[simt_vf]
    fn scan(totals: Gm<u32>, y: Gm<u32>, len: u32, stop: u32) {
        let (mut total, mut last) = (global_id(), 0);
        if global_id() % 7 != 3 {
            for i in (global_id()..len).step_by((grid_dim().x * block_dim().x) as usize) {
                if y[i] == stop {
                    return;
                }
                last = y[i];
                if last % 11 == 0 {
                    break;
                }
                total += last;
                y[i] = total;
            }
        }
        totals[global_id()] = total + 1000 * last;
    }
    for (blocks, threads, len) in [(2, 96, 1000), (3, 50, 700), (1, 64, 20)] {
        let (all, input) = (blocks * threads, Vec::from_iter((0..len).map(|i| i * 13 % 101 + 1)));
        let (mut totals, mut y) = (vec![0; all as usize], input.clone());
        'thread: for id in 0..all {
            let (mut total, mut last) = (id, 0);
            for i in (id..len).step_by(all as usize).filter(|_| id % 7 != 3) {
                last = y[i as usize];
                match last {
                    50 => continue 'thread,
                    _ if last % 11 == 0 => break,
                    _ => total += last,
                }
                y[i as usize] = total;
            }
            totals[id as usize] = total + 1000 * last;
        }
        let found = alone(|pe| {
            let (totals, y) = (pe.alloc_zeroed(all as usize)?, upload(pe, &input)?);
            scan::launch(pe, (blocks, threads), &totals, &y, len, 50)?;
            Ok((totals.read()?, y.read()?))
        });
        assert_eq!(found, (totals, y));
    }
}

#[test]
fn gathers_and_scatters_check_every_lane() {
    #[simt_vf]
    fn permute(y: Gm<i16>, x: Gm<i16>, from: Gm<i64>, to: Gm<u32>) {
        let i = thread_idx().x;
        y[to[i]] = x[from[i]] + x[3 * i];
    }
    let x = Vec::from_iter((0..190).map(|i| 50 - i));
    let run = |from_last: i64, to_last: u32, len: usize| {
        let from = Vec::from_iter((0..63).map(|i| i * 5 % 64).chain([from_last]));
        let to = Vec::from_iter((1..64).rev().chain([to_last]));
        on_both(World::new(1), |pe| {
            let y = pe.alloc(64)?;
            permute::launch(
                pe,
                (1, 64),
                &y,
                &upload(pe, &x[..len])?,
                &upload(pe, &from)?,
                &upload(pe, &to)?,
            )?;
            y.read()
        })
    };
    let expected = Vec::from_iter((0..64).rev().map(|i| x[i * 5 % 64] + x[3 * i]));
    assert_eq!(run(59, 0, 190).unwrap(), [expected]);
    for (from, to, len) in [
        (190, 0, 190),
        (-1, 0, 190),
        (1 << 32, 0, 190),
        (0, 64, 190),
        (0, u32::MAX, 190),
        (0, 0, 189),
    ] {
        let error = run(from, to, len).unwrap_err();
        assert!(
            error.code() == "out-of-bounds" && error.to_string().contains("thread 63"),
            "{error}"
        );
    }
}

#[test]
fn a_shared_divisor_divides_as_rust_does() {
    macro_rules! divide {
        ($($ty:ident)*) => {$({
            #[simt_vf]
            fn divide(y: Gm<$ty>, x: Gm<$ty>, divisor: $ty) {
                let i = thread_idx().x;
                y[i] = x[i] / divisor;
                y[32 + i] = x[i] % divisor;
            }
            let edges = <$ty as crate::oracle::Sample>::edges();
            let small = Vec::from_iter((0..32).map(|i| (u32::MAX >> i) as $ty));
            for x in [Vec::from_iter(edges.iter().copied().cycle().take(32)), small] {
                for &divisor in edges.iter().chain(&[3, 64, 0x8000_0001u32 as $ty, u32::MAX as $ty]) {
                    let found = on_both(World::new(1), |pe| {
                        let y = pe.alloc(64)?;
                        divide::launch(pe, (1, 32), &y, &upload(pe, &x)?, divisor)?;
                        y.read()
                    });
                    let quotients = x.iter().map(|x| x.checked_div(divisor));
                    let expected: Option<Vec<_>> = quotients.chain(x.iter().map(|x| x.checked_rem(divisor))).collect();
                    assert_eq!(found.ok().map(|mut all| all.remove(0)), expected, "by {divisor}");
                }
            }
        })*};
    }
    divide!(i8 u16 i32 u32 i64 u64);
}

#[test]
fn elementary_functions_agree_in_every_form() {
    #[simt_vf]
    fn by_lanes(y: Gm<f32>, x: Gm<f32>) {
        let (i, len) = (global_id() as usize, x.len());
        let results = [x[i].exp(), x[i].ln(), x[i].sin(), x[i].cos(), x[i].tanh(), x[i].erf()];
        for n in 0..6 {
            y[n * len + i] = results[n];
        }
    }
    #[vector]
    fn by_tiles_and_scalars(y: Gm<f32>, x: Gm<f32>) {
        let (input, output, len) = (tile!(f32, 1, 4096), tile!(f32, 1, 4096), x.len());
        tload(input, x);
        texp(output, input);
        tstore(y.slice(0, len), output);
        tlog(output, input);
        tstore(y.slice(len, len), output);
        for i in 0..len {
            let results = [x[i].sin(), x[i].cos(), x[i].tanh(), x[i].erf()];
            for n in 0..4 {
                y[(n + 2) * len + i] = results[n];
            }
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    let edges = <f32 as crate::oracle::Sample>::edges().into_iter().chain([-90.0, 88.5, -200.0]);
    let x = Vec::from_iter(
        edges.chain(std::iter::repeat_with(|| random.f32() * 24.0 - 8.0)).take(4096),
    );
    let bits =
        |y: Vec<f32>| Vec::from_iter(y.into_iter().map(|y| (!y.is_nan()).then(|| y.to_bits())));
    let [exact, fast] = [Math::Exact, Math::Fast].map(|math| {
        let run = |pe: &Pe, by_tiles: bool| {
            let (y, x) = (pe.alloc(6 * 4096)?, upload(pe, &x)?);
            match by_tiles {
                true => by_tiles_and_scalars::launch(pe, 1, &y, &x),
                false => by_lanes::launch(pe, (16, 256), &y, &x),
            }?;
            y.read().map(bits)
        };
        let world = World::new(1).math(math).quiet(true);
        let found = on_both(world.clone(), |pe| run(pe, false)).unwrap();
        assert!(found == world.run(|pe| run(pe, true)).unwrap());
        assert!(found == world.mode(Mode::Check).run(|pe| run(pe, false)).unwrap());
        found.concat()
    });
    let functions: [fn(f32) -> f32; 5] = [f32::exp, f32::ln, f32::sin, f32::cos, f32::tanh];
    let expected =
        bits(functions.iter().flat_map(|function| x.iter().map(|&x| function(x))).collect());
    assert!(exact[..expected.len()] == expected && fast != exact);
    let is_close = |pair: (&Option<u32>, &Option<u32>)| match pair {
        (Some(x), Some(y)) => x.abs_diff(*y) <= 3,
        (x, y) => x == y,
    };
    assert!(exact.iter().zip(&fast).all(is_close));
}

#[test]
fn a_fast_row_sum_has_a_fixed_tree() {
    #[vector]
    fn sum(y: Gm<f32>, x: Gm<f32>) {
        let (row, total) = (tile!(f32, 1, 2048), tile!(f32, 1, 1));
        tload(row, x);
        trowsum(total, row);
        tstore(y, total);
    }
    let mut random = fastrand::Rng::with_seed(2);
    let x = Vec::from_iter((0..1500).map(|_| random.f32()));
    let mut partials = Vec::from_iter((0..32).map(|n| x[n..].iter().step_by(32).sum::<f32>()));
    while partials.len() > 1 {
        let upper = partials.split_off(partials.len() / 2);
        partials.iter_mut().zip(upper).for_each(|(lower, upper)| *lower += upper);
    }
    for (math, expected) in [(Math::Exact, x.iter().sum()), (Math::Fast, partials[0])] {
        let found = World::new(1).math(math).run(|pe| {
            let y = pe.alloc(1)?;
            sum::launch(pe, 1, &y, &upload(pe, &x)?)?;
            y.read()
        });
        assert_eq!(found.unwrap(), [[expected]]);
    }
}

/// The instruction set is chosen once for a process, so the tests that depend on it run again in others.
#[test]
fn narrower_instruction_sets_give_the_same() {
    const LIMIT: &str = "PTO_TEST_INSTRUCTIONS";
    if std::env::var_os(LIMIT).is_some() {
        return;
    }
    for (set, has_vnni) in
        [("baseline", false), ("AVX2", false), ("AVX2", true), ("AVX-512", false)]
    {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        match set != "AVX-512" && !has_vnni {
            true => command.args(["tiers::", "tile_compute::", "tile_vectors::"]),
            false => command.arg("products"),
        };
        command.env(LIMIT, set).envs((!has_vnni).then_some(("PTO_TEST_NO_VNNI", "1")));
        let output = command.output().unwrap();
        let log = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && !log.contains(" 0 passed"), "{set}: {log}");
    }
}

#[test]
fn joined_blocks_keep_their_own_numbers() {
    #[simt_vf]
    fn numbers(out: Gm<u32>) {
        let (b, grid) = (block_idx(), grid_dim());
        let block = (b.z * grid.y + b.y) * grid.x + b.x;
        out[block * block_dim().x + thread_idx().x] += 1 + b.x + (b.y << 10) + (b.z << 20);
    }
    #[simt_vf]
    fn strides(out: Gm<u32>) {
        let mut i = global_id();
        while i < out.len() as u32 {
            out[i] += 1 + block_idx().x;
            i += grid_dim().x * block_dim().x;
        }
    }
    for workers in [1, 2] {
        let found = on_both(World::new(1).workers(workers), |pe| {
            let (grid, strided) = (pe.alloc_zeroed(203 * 6 * 64)?, pe.alloc_zeroed(50_001)?);
            numbers::launch(pe, (dim3(203, 2, 3), 64), &grid)?;
            strides::launch(pe, (75, 96), &strided)?;
            Ok((grid.read()?, strided.read()?))
        });
        let (grid, strided) = found.unwrap().remove(0);
        let number = |b: u32| 1 + b % 203 + ((b / 203 % 2) << 10) + ((b / 406) << 20);
        assert_eq!(grid, Vec::from_iter((0..203 * 6 * 64).map(|i| number(i / 64))));
        assert_eq!(strided, Vec::from_iter((0..50_001).map(|i| 1 + i / 96 % 75)));
    }
}

#[test]
fn a_fault_in_a_joined_block_names_that_block() {
    #[simt_vf]
    fn fill(out: Gm<u32>) {
        out[global_id()] = 1;
    }
    let outcome = on_both(World::new(1).workers(1), |pe| {
        fill::launch(pe, (640, 64), &pe.alloc::<u32>(627 * 64 + 37)?).and(pe.synchronize())
    });
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains("block 627, thread 37"), "{error}");
}

#[test]
fn floats_saturate_to_narrow_integers() {
    #[simt_vf]
    fn casts(out: Gm<i32>, input: Gm<f32>) {
        let (i, x) = (thread_idx().x, input[thread_idx().x]);
        (out[i], out[32 + i]) = (x as i8 as i32, x as u8 as i32);
        (out[64 + i], out[96 + i]) = (x as i16 as i32, x as u16 as i32);
    }
    let edges = [f32::NAN, f32::INFINITY, 0.0, 0.9, 127.5, 128.5, 255.9, 256.0, 32768.5, 7e4, 3e9];
    let input = Vec::from_iter(edges.iter().flat_map(|&x| [x, -x]).cycle().take(32));
    let found = alone(|pe| {
        let out = pe.alloc(128)?;
        casts::launch(pe, (1, 32), &out, &upload(pe, &input)?)?;
        out.read()
    });
    let casts: [fn(f32) -> i32; 4] =
        [|x| x as i8 as _, |x| x as u8 as _, |x| x as i16 as _, |x| x as u16 as _];
    assert_eq!(found, casts.map(|cast| Vec::from_iter(input.iter().copied().map(cast))).concat());
}
