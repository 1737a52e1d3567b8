//! What the pass makes of typical kernels.

use std::time::{Duration, Instant};

use pto_runtime::prelude::*;

use super::{CHIPS, PARAMETERS, checked, flagged, is_missed, lines_with, prepared, run};

/// The flags of a kernel, without their operands, among its tile instructions and loops.
fn outline(text: &str) -> String {
    let words = text.lines().filter_map(|line| {
        let word: &str =
            line.split_whitespace().find(|word| word.starts_with("pto.") || *word == "loop")?;
        ["pto.pipe.", "pto.tile.", "pto.fifo."]
            .iter()
            .find_map(|it| word.strip_prefix(it))
            .or((word == "loop").then_some(word))
    });
    Vec::from_iter(words.filter(|word| !word.contains("valid"))).join(" ").replace("_flag", "")
}

/// Returns the flagged kernel, which gives the same bytes and is clean.
#[track_caller]
fn sound(ir: pto_runtime::Ir, target: Target, arguments: &[u32]) -> String {
    let (text, with_flags) = (ir.to_string(), flagged(&ir.to_string(), target, &[]));
    for &n in arguments {
        let found = run(&checked(target), &with_flags, n)
            .unwrap_or_else(|error| panic!("{error}\n{with_flags}"));
        assert!(found == run(&World::new(1).target(target), &text, n).unwrap());
    }
    with_flags
}

#[vector]
fn negate(a: Gm<f32>, b: Sym<f32>, _signal: Sym<u32>, n: u32) {
    let mut tiles = [tile!(f32, 1, 64), tile!(f32, 1, 64)];
    for row in 0..n as usize {
        let tile = tiles[0];
        tload(tile, a.matrix(16, 64).window(row, 0, 1, 64));
        tneg(tile, tile);
        tstore(b.matrix(16, 64).window(row, 0, 1, 64), tile);
        tiles.swap(0, 1);
    }
}

#[test]
fn swapped_tiles_get_primed_flags_and_a_write_waits_only_for_the_last_reader() {
    let text: String = sound(negate::ir(), Target::Ascend950, &[0, 1, 5]);
    assert_eq!(
        outline(&text),
        "set.mte3.mte2 set.mte3.mte2 loop wait.mte3.mte2 tload set.mte2.v wait.mte2.v tneg set.v.mte3 wait.v.mte3 \
         tstore set.mte3.mte2 wait.mte3.mte2 wait.mte3.mte2"
    );
    assert!(!text.contains("_to_"), "{text}");
}

#[test]
fn parameters_that_overlap_are_one_resource() {
    let outcome = |overlapping: &[[usize; 2]]| {
        let ir: pto_runtime::Ir =
            flagged(&negate::ir().to_string().replace("gm", "sym"), Target::Ascend950, overlapping)
                .parse()?;
        checked(Target::Ascend950).run(|pe| {
            let (both, signal) =
                (pe.symmetric_zeroed::<f32>(2048)?, pe.symmetric_zeroed::<u32>(1)?);
            ir.launch(
                pe,
                1,
                1,
                &[(&both).into(), (&both.at(64)?).into(), (&signal).into(), 4u32.into()],
            )
        })
    };
    outcome(&[[0, 1]]).unwrap();
    assert_eq!(outcome(&[]).unwrap_err().code(), "data-race");
}

#[cube]
fn multiply(a: Gm<f32>, b: Sym<f32>, _signal: Sym<u32>, n: u32) {
    let mut loaded: [_; 2] =
        std::array::from_fn(|_| (tile!(f32, 16, 16, Mat), tile!(f32, 16, 16, Mat)));
    let mut factors: [_; 2] =
        std::array::from_fn(|_| (tile!(f32, 16, 16, Left), tile!(f32, 16, 16, Right)));
    let sum = tile!(f32, 16, 16, Acc);
    for _ in 0..n {
        let (rows, cols) = loaded[0];
        tload(rows, a.matrix(16, 16));
        tload(cols, a.at(256).matrix(16, 16));
        for _ in 0..n {
            let (left, right) = factors[0];
            tmov(left, rows);
            tmov(right, cols);
            tmatmul(sum, left, right);
            factors.swap(0, 1);
        }
        loaded.swap(0, 1);
    }
    if n > 0 {
        tstore(b.matrix(16, 16), sum);
    }
}

#[test]
fn tiles_that_are_swapped_in_step_share_their_flags_and_none_can_be_spared() {
    let (target, n) = (Target::Ascend910B, 3);
    let text: String = sound(multiply::ir(), target, &[0, 1, n]);
    let expected = "loop wait.mte1.mte2 tload tload set.mte2.mte1 wait.mte2.mte1 \
        loop wait.m.mte1 tmov tmov set.mte1.m wait.mte1.m tmatmul set.m.mte1 set.mte1.mte2";
    assert!(outline(&text).contains(expected), "{}", outline(&text));
    for pair in ["mte1.mte2 ", "mte2.mte1 ", "m.mte1 ", "mte1.m ", "m.fix "] {
        let [sets, waits] =
            ["set_flag.", "wait_flag."].map(|verb| lines_with(&text, &[verb, pair].concat()));
        for (&set, &wait) in sets.iter().flat_map(|set| waits.iter().map(move |wait| (set, wait))) {
            assert!(is_missed(&text, &[set, wait], target, n), "{set} {wait}\n{text}");
        }
    }
}

/// The consumer keeps its last slot if `n` is odd.
#[mixed]
fn stream(a: Gm<f32>, b: Sym<f32>, _signal: Sym<u32>, n: u32) {
    let products = fifo!(f32, 16, 16, 4);
    on_cube!({
        let (source, left, right) =
            (tile!(f32, 16, 16, Mat), tile!(f32, 16, 16, Left), tile!(f32, 16, 16, Right));
        let sum = tile!(f32, 16, 16, Acc);
        for turn in 0..n as usize {
            tload(source, a.at(turn * 16).matrix(16, 16));
            tmov(left, source);
            tmov(right, source);
            tmatmul(sum, left, right);
            tpush(products, sum);
        }
    });
    on_vector!(for turn in 0..n {
        let half = tpop(products);
        tneg(half, half);
        tstore(b.at(turn as usize % 4 * 256 + sub_block_idx() as usize * 128).matrix(8, 16), half);
        if turn + 1 < n || n % 2 == 0 {
            tfree(products);
        }
    });
}

#[test]
fn popped_tiles_are_ordered_on_both_routes_and_the_last_slot_is_freed() {
    for target in CHIPS {
        let text: String = sound(stream::ir(), target, &[0, 1, 6, 7]);
        assert_eq!(lines_with(&text, "fifo.tfree").len(), 2, "{text}");
        // Through global memory, entries take turns with two tiles.
        assert_eq!(text.contains("$landing"), target == Target::Ascend910B, "{text}");
    }
}

#[simt_vf]
fn double(words: Ub<f32>) {
    words[thread_idx().x] *= 2.0;
}

#[vector(target = Ascend950)]
fn call(a: Gm<f32>, b: Sym<f32>, _signal: Sym<u32>, _n: u32) {
    let tile = tile!(f32, 1, 64);
    tload(tile, a.matrix(1, 64));
    vf_call!(dim3(64, 1, 1), double(tile.buffer()));
    tstore(b.matrix(1, 64), tile);
}

#[test]
fn a_simt_function_runs_on_the_vector_pipe_and_is_waited_for() {
    let text: String = sound(call::ir(), Target::Ascend950, &[0]);
    assert!(outline(&text).ends_with("wait.mte2.v set.v.s wait.v.s tstore"), "{}", outline(&text));
    for pair in ["mte2.v", "v.s"] {
        assert!(is_missed(
            &text,
            &lines_with(&text, &format!("_flag.{pair}")),
            Target::Ascend950,
            0
        ));
    }
}

fn of_body(body: &str) -> String {
    format!(
        "ptoir 2\nvector @k({PARAMETERS}) {{
        %view: view<gm, f32> = pto.view.make %a, 8_usize, 16_usize, 16_usize, 1_usize
        %x: tile<ub, f32, 8, 16> = pto.buffer.alloc 128
        %is_zero: bool = eq %n, 0_u32\n{body}}}"
    )
}

#[test]
fn a_910_keeps_the_top_of_ub_for_its_library() {
    let body = |rows: u32| {
        format!(
        "%big: tile<ub, f32, {rows}, 256> = pto.buffer.alloc {}
        %whole: ub<f32> = pto.tile.buffer %big
        %y: tile<ub, f16, 8, 16> = pto.buffer.alloc 128\npto.tile.tload %x, %view\npto.tile.tcvt.rint %y, %x\n", rows * 256
    )
    };
    let fits = |rows: u32| {
        let text: String =
            of_body(&body(rows)).replace("ptoir 2", "ptoir 2\ntarget ascend910b\nflagged");
        pto_runtime::Ir::read(&text, "test.ptoir").unwrap().lower(Target::Ascend910B).map(drop)
    };
    fits(183).unwrap();
    assert!(fits(184).unwrap_err().to_string().contains("overwrites the top 8192 bytes"));
}

#[test]
fn a_kernel_with_too_many_resources_to_follow_is_clean() {
    let declare = |n: usize| {
        format!("%t{n}: tile<ub, f32, 8, 16> = pto.buffer.alloc 128\npto.tile.tload %t{n}, %view\n")
    };
    let work = |n: usize| {
        format!("pto.tile.tneg %t{n}, %t{}\npto.tile.tstore %view, %t{n}\n", n * 7 % 200)
    };
    let body: String = (0..200).map(declare).chain((0..200).map(work)).collect();
    sound(of_body(&body).parse().unwrap(), Target::Ascend910B, &[0]);
}

#[test]
fn a_fifo_that_is_chosen_at_run_time_is_refused() {
    let error = prepared(&either::ir().to_string(), Target::Ascend950, &[]).refusals.remove(0);
    assert!(
        error.message().contains("chosen when the kernel runs")
            && error.location().unwrap().file.ends_with("pass.rs")
    );
}

#[mixed]
fn either(n: u32) {
    let fifos = [fifo!(f32, 16, 16, 2), fifo!(f32, 16, 16, 2)];
    on_cube!({
        talloc(fifos[n as usize]);
        tpush_view(fifos[n as usize]);
    });
    on_vector!({
        tpop_view(fifos[n as usize]);
    });
}

#[test]
fn long_and_deep_kernels_take_little_time() {
    let work = "pto.tile.tload %x, %view\npto.tile.tneg %x, %x\npto.tile.tstore %view, %x\n";
    let open = |n: usize| format!("loop ^l{n} {{\n{work}if %is_zero {{\nbreak ^l{n}\n}}\n");
    let deep: String = String::from_iter((0..40).map(open)) + &"}\n".repeat(40);
    let long = |loops: usize| String::from_iter((0..loops).map(|n| open(n) + "}\n"));
    let time = |body: &str| {
        let start = Instant::now();
        flagged(&of_body(body), Target::Ascend910B, &[]);
        start.elapsed()
    };
    assert!(time(&deep) < Duration::from_secs(20));
    let [short, long] = [100, 1000].map(|loops| time(&long(loops)));
    assert!(long < 40 * short, "{short:?} {long:?}");
}
