//! Source for Ascend, as a person reads it, and the valid regions that it sets.

use pto_runtime::Ir;
use pto_runtime::kernel::fused::tmuladddst;
use pto_runtime::prelude::*;

use super::exporting;

#[vector]
fn scale_and_send(data: Gm<f32>, inbox: Sym<f32>, arrived: Sym<i32>, rows: usize) {
    let (mut this, mut next, sums) = (tile!(f32, 8, 64), tile!(f32, 8, 64), tile!(f32, 8, 1));
    let (matrix, peer) = (data.matrix(rows, 64), (my_pe() + 1) % n_pes());
    for row in (0..rows).step_by(8) {
        let window = matrix.window_clipped(row, 0, 8, 64);
        tload(this, window);
        trowsum(sums, this);
        trowexpandmul(this, this, sums);
        tstore(window, this);
        (this, next) = (next, this);
    }
    tput(inbox.matrix(rows, 64).on(peer), matrix, tile!(f32, 8, 64));
    tnotify(arrived.on(peer), 1, Update::Set);
    twait(arrived, 1, Cmp::Eq);
}

#[cube]
fn multiply(a: Gm<f16>, b: Gm<f16>, c: Gm<f32>, depth: usize) {
    let (of_a, of_b) = (tile!(f16, 16, 16, Mat), tile!(f16, 16, 16, Mat));
    let (left, right, sum) =
        (tile!(f16, 16, 16, Left), tile!(f16, 16, 16, Right), tile!(f32, 16, 16, Acc));
    for k in (0..depth).step_by(16) {
        tload(of_a, a.matrix(16, depth).window(0, k, 16, 16));
        tload(of_b, b.column_major(depth, 16).window(k, 0, 16, 16));
        tmov(left, of_a);
        tmov(right, of_b);
        if k == 0 { tmatmul(sum, left, right) } else { tmatmul_acc(sum, sum, left, right) }
    }
    tstore(c.matrix(16, 16), sum);
}

#[test]
fn vector_and_cube_kernels() {
    for target in [Target::Ascend910B, Target::Ascend950] {
        let folder = tempfile::tempdir().unwrap();
        let world =
            exporting(World::new(2).target(target).mode(Mode::Check), "ascend", folder.path());
        let outcome = world.run(|pe| {
            let (data, halves) = (pe.alloc_zeroed(20 * 64)?, pe.alloc_zeroed(16 * 32)?);
            scale_and_send::launch(
                pe,
                1,
                &data,
                &pe.symmetric(20 * 64)?,
                &pe.symmetric_zeroed(1)?,
                20,
            )?;
            multiply::launch(pe, 1, &halves, &pe.alloc_zeroed(16 * 32)?, &data, 32)
        });
        outcome.unwrap();
        for (name, file) in [("vector", "scale_and_send.vec.cpp"), ("cube", "multiply.cube.cpp")] {
            let text = std::fs::read_to_string(folder.path().join("kernels").join(file)).unwrap();
            insta::assert_snapshot!(format!("{name}_{target}"), text);
        }
    }
}

#[test]
fn a_flagged_instruction_takes_its_shape_from_its_destination() {
    let run = |rows: usize| {
        let text = format!(
            "ptoir 2\ntarget ascend950\nflagged\nvector @k() {{
            %x: tile<ub, f32, 8, 16> = pto.buffer.alloc 128
            %y: tile<ub, f32, 8, 16> = pto.buffer.alloc 128
            pto.tile.set_valid %x, 3_usize, 16_usize
            pto.tile.texpands %x, 1.0_f32
            pto.tile.set_valid %y, {rows}_usize, 16_usize
            pto.tile.tneg %y, %x\n}}"
        );
        let ir: Ir = text.parse().unwrap();
        World::new(1).run(|pe| ir.launch(pe, 1, 1, &[]))
    };
    run(3).unwrap();
    assert_eq!(run(4).unwrap_err().code(), "shape-mismatch");
}

#[test]
fn setting_a_region_hides_no_mismatch() {
    #[vector(target = Ascend950)]
    fn kernel(rows: usize) {
        let (sum, x) = (tile!(f32, 4, 8), tile!(f32, 4, 8));
        texpands(sum, 0.0);
        texpands(x, 1.0);
        sum.set_valid(rows, 8);
        tmuladddst(sum, x, x);
    }
    let folder = tempfile::tempdir().unwrap();
    let run = |rows| {
        exporting(World::new(1), "ascend", folder.path()).run(|pe| kernel::launch(pe, 1, rows))
    };
    run(4).unwrap();
    assert_eq!(run(3).unwrap_err().code(), "shape-mismatch");
}

/// The text of the one kernel that the program launches, and the README.
fn checked_export(world: World, program: fn(&Pe) -> Result<()>) -> Result<[String; 2]> {
    let folder = tempfile::tempdir().unwrap();
    exporting(world.mode(Mode::Check).schedules(2), "ascend", folder.path()).run(program)?;
    let kernel = folder.path().join("kernels").read_dir()?.next().unwrap()?.path();
    Ok([kernel, folder.path().join("README.md")].map(|file| std::fs::read_to_string(file).unwrap()))
}

#[simt_vf]
fn count(counts: Ub<f32>) {
    counts[thread_idx().x] = 1.0;
}

#[test]
fn what_the_language_hides_is_spelled_out() {
    #[vector(target = Ascend950)]
    fn kernel(data: Sym<f32>) {
        let (counts, tile, own) = (ub!(f32, 64), tile!(f32, 1, 64), data.matrix(1, 64));
        vf_call!(64, count(counts));
        put(data.at(64), data, 64, 0);
        tload(tile, own);
        tcvt(tile!(f32, 1, 64), tile, RoundMode::None);
        for engine in [0, 1] {
            let far = data.at(128 + 64 * engine).on(0).matrix(1, 64);
            if engine == 0 {
                tput_async(far, own, async_session(tile!(u8, 1, 256), Engine::Sdma)).wait();
            } else {
                tput_async(far, own, async_session(tile!(u8, 1, 256), Engine::Urma)).wait();
            }
        }
    }
    let [text, _] =
        checked_export(World::new(1), |pe| kernel::launch(pe, 1, &pe.symmetric_zeroed(256)?))
            .unwrap();
    let line = |word: &str| text.lines().find(|line| line.contains(word)).expect(&text);
    assert!(text.contains("TMOV(") && !text.contains("TCVT("), "{text}");
    assert!(
        line("open<comm::DmaEngine::SDMA>").contains("sdma_workspace")
            && line("open<comm::DmaEngine::URMA>").contains("urma_workspace")
    );
    let numbers = |word: &str| {
        Vec::from_iter(
            line(word).split(['(', ',']).filter_map(|part| part.trim().parse::<u64>().ok()),
        )
    };
    assert_eq!(numbers("RS_LAUNCH")[0], numbers("set_mte_config").iter().sum::<u64>());
}

/// CANN's `quiet` drains only the core that calls it.
#[test]
fn a_quiet_does_not_cover_another_block() {
    #[vector]
    fn kernel(inbox: Sym<u32>, data: Gm<u32>, issued: Sym<u32>, ready: Sym<u32>) {
        let next = (my_pe() + 1) % n_pes();
        if block_idx().x == 0 {
            put_nbi(inbox, data, 64, next);
            signal_op(issued, 1, Update::Set, my_pe());
        } else {
            wait_until(issued, Cmp::Eq, 1);
            quiet();
            signal_op(ready, 1, Update::Set, next);
            wait_until(ready, Cmp::Eq, 1);
            assert!(inbox[0] == 0);
        }
    }
    let program: fn(&Pe) -> Result<()> = |pe| {
        let signals = [pe.symmetric_zeroed(1)?, pe.symmetric_zeroed(1)?];
        kernel::launch(pe, 2, &pe.symmetric(64)?, &pe.alloc_zeroed(64)?, &signals[0], &signals[1])
    };
    World::new(2).schedules(4).quiet(true).run(program).unwrap();
    let error = checked_export(World::new(2), program).unwrap_err();
    assert!(
        error.code() == "data-race" && error.to_string().contains("with `--export`"),
        "{error}"
    );
}

#[test]
fn false_sharing_is_refused_unless_it_is_allowed() {
    #[vector]
    fn kernel(data: Gm<u32>) {
        data[block_idx().x] = 1;
    }
    let program: fn(&Pe) -> Result<()> = |pe| kernel::launch(pe, 2, &pe.alloc(2)?);
    assert_eq!(checked_export(World::new(1), program).unwrap_err().code(), "false-sharing");
    let [_, readme] = checked_export(World::new(1).allow("false-sharing"), program).unwrap();
    assert!(readme.contains("turned off: `false-sharing`"), "{readme}");
}
