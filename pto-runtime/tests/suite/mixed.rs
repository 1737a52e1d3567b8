//! Mixed kernels: what their FIFOs carry and order, how they hang, and what they cost.

use pto_runtime::kernel::fixpipe::{Activation, quant_word, tpush_fp};
use pto_runtime::prelude::*;
use pto_runtime::{Error, Ir};

use crate::oracle::{InModes, upload};

const CHIPS: [Target; 2] = [Target::Ascend910B, Target::Ascend950];
const SIDE: usize = 32;
const AREA: usize = SIDE * SIDE;

fn world(chip: Target) -> World {
    World::new(1).target(chip).deny_warnings(true)
}

fn numbers(len: usize) -> Vec<f32> {
    (0..len).map(|n| (n * 7 % 5) as f32 - 2.0).collect()
}

#[device(cube)]
fn square(x: Tile<f32, SIDE, SIDE, Mat>) -> Tile<f32, SIDE, SIDE, Acc> {
    let (left, right, sum) =
        (tile!(f32, SIDE, SIDE, Left), tile!(f32, SIDE, SIDE, Right), tile!(f32, SIDE, SIDE, Acc));
    tmov(left, x);
    tmov(right, x);
    tmatmul(sum, left, right);
    sum
}

/// The vector cores add 1 to each matrix, the cube core squares it, and the vector cores add their number.
#[mixed]
fn round_trip<const DEPTH: usize, const R: usize, const C: usize>(
    output: Gm<f32>,
    input: Gm<f32>,
    count: usize,
) {
    let fifo = fifo!(f32, SIDE, SIDE, DEPTH, R, C);
    let first = block_idx().x as usize * count;
    on_cube!(for _ in 0..count {
        let sum = square(tpop(fifo));
        tfree(fifo);
        tpush(fifo, sum);
    });
    on_vector! {
        let (x, own) = (tile!(f32, R, C), sub_block_idx() as usize);
        let part = |all: Gm<f32>, n: usize| all.at(n * AREA).matrix(SIDE, SIDE).window(own * (SIDE - R), own * (SIDE - C), R, C);
        for n in first..first + count {
            tload(x, part(input, n));
            tadds(x, x, 1.0);
            tpush(fifo, x);
            let squared = tpop(fifo);
            tadds(squared, squared, own as f32);
            tstore(part(output, n), squared);
            tfree(fifo);
        }
    }
}

#[test]
fn entries_go_both_ways_in_halves_on_every_route() {
    macro_rules! case {
        ($depth:literal, $r:literal, $c:literal, $blocks:expr, $count:expr) => {
            let input = numbers($blocks * $count * AREA);
            let expected = Vec::from_iter((0..input.len()).map(|n| {
                let (x, row, col) = (&input[n / AREA * AREA..], n % AREA / SIDE, n % SIDE);
                (0..SIDE)
                    .map(|k| (x[row * SIDE + k] + 1.0) * (x[k * SIDE + col] + 1.0))
                    .sum::<f32>()
                    + (row / $r + col / $c) as f32
            }));
            for chip in CHIPS {
                let found = world(chip).run_in_every_mode(|pe| {
                    let output = pe.alloc(input.len())?;
                    round_trip::launch::<$depth, $r, $c>(
                        pe,
                        $blocks,
                        &output,
                        &upload(pe, &input)?,
                        $count,
                    )?;
                    output.read()
                });
                assert_eq!(found.unwrap()[0], expected, "{chip}");
            }
            let ir = round_trip::ir::<$depth, $r, $c>();
            assert_eq!(ir.to_string().parse::<Ir>().unwrap(), ir);
        };
    }
    case!(1, 16, 32, 40, 1);
    case!(2, 32, 16, 2, 5);
    case!(4, 16, 32, 1, 9);
}

#[mixed]
fn through_the_fix_pipe(output: Gm<i8>, input: Gm<f32>) {
    let fifo = fifo!(i8, SIDE, SIDE, 1, SIDE, SIDE);
    on_cube! {
        let x = tile!(f32, SIDE, SIDE, Mat);
        tload(x, input.matrix(SIDE, SIDE));
        tpush_fp(fifo, square(x), quant_word::<i8>(0.5, 1), Activation::Relu);
    }
    on_vector!(tstore(output.at(sub_block_idx() as usize * AREA).matrix(SIDE, SIDE), tpop(fifo)));
}

#[test]
fn both_vector_cores_get_all_of_an_entry_that_is_not_split() {
    let x = numbers(AREA);
    let sum =
        |n: usize| (0..SIDE).map(|k| x[n / SIDE * SIDE + k] * x[k * SIDE + n % SIDE]).sum::<f32>();
    let expected =
        Vec::from_iter((0..AREA).map(|n| ((sum(n) * 0.5).round_ties_even() + 1.0).max(0.0) as i8))
            .repeat(2);
    for chip in CHIPS {
        let found = world(chip).run_in_every_mode(|pe| {
            let output = pe.alloc(2 * AREA)?;
            through_the_fix_pipe::launch(pe, 1, &output, &upload(pe, &x)?)?;
            output.read()
        });
        assert_eq!(found.unwrap()[0], expected);
    }
}

/// Each has a FIFO of 4 entries from the cube core, which may push `sum`, and 2048 zeros in `data`.
macro_rules! rules {
    ($($name:ident($fifo:ident, $sum:ident, $data:ident, $n:ident) $cube:block $vector:block accepts $good:literal, rejects $bad:literal in $modes:tt: $code:literal, $texts:expr;)*) => {$(
        #[test]
        #[allow(unused_variables)]
        fn $name() {
            #[mixed]
            fn kernel($data: Gm<f32>, $n: usize) {
                let $fifo = fifo!(f32, SIDE, SIDE, 4);
                on_cube! {
                    let x = tile!(f32, SIDE, SIDE, Mat);
                    texpands(x, 1.0);
                    let $sum = square(x);
                    $cube
                }
                on_vector!($vector);
            }

            for chip in CHIPS {
                let run = |n| world(chip).run_in(&$modes, |pe| kernel::launch(pe, 1, &pe.alloc_zeroed(2 * AREA)?, n));
                expect(run($bad).unwrap_err(), $code, &$texts);
                run($good).unwrap();
            }
        }
    )*};
}

#[track_caller]
fn expect(error: Error, code: &str, texts: &[&str]) {
    assert!(
        error.code() == code && texts.iter().all(|text| error.to_string().contains(text)),
        "{error}"
    );
    assert_eq!(error.location().unwrap().0, file!());
}

#[device(vector)]
fn own_half(data: Gm<f32>) -> View<Gm<f32>> {
    data.at(sub_block_idx() as usize * AREA / 2).matrix(SIDE / 2, SIDE)
}

use Mode::{Check, Run, Time};

rules! {
    more_pops_than_pushes(scores, sum, data, n) { for _ in 0..3 { tpush(scores, sum); } } { for _ in 0..n { tpop(scores); tfree(scores); } }
        accepts 3, rejects 4 in [Run, Check, Time]: "deadlock",
        ["to pop entry 3 of `scores`", "the cube core has pushed 3, and has ended", "vector core 1 has popped 3 and freed 3"];
    entries_left_over(scores, sum, data, n) { for _ in 0..n { tpush(scores, sum); } } { tpop(scores); tfree(scores); }
        accepts 1, rejects 2 in [Run, Check, Time]: "deadlock", ["not every entry of `scores`", "has pushed 2"];
    one_vector_core_skips(scores, sum, data, n) { for _ in 0..6 { tpush(scores, sum); } } {
        if (sub_block_idx() as usize) < n { for _ in 0..6 { tpop(scores); tfree(scores); } }
    } accepts 2, rejects 1 in [Run, Check, Time]: "deadlock", ["to push entry 4", "vector core 1 has popped 0 and freed 0, and has ended"];
    credits_come_in_batches(scores, sum, data, n) { for _ in 0..5 { tpush(scores, sum); } sync_mixed_cores(); } {
        for entry in 0..5 { if entry == n { sync_mixed_cores(); } tpop(scores); tfree(scores); }
    } accepts 2, rejects 1 in [Run, Check, Time]: "deadlock", ["needs the first 2 to be freed", "2 of the 3 have arrived"];
    tile_after_its_slot(scores, sum, data, n) { tpush(scores, sum); } {
        let x = tpop(scores);
        let row: Tile<f32, 1, 512> = indexing::treshape(x);
        if n == 1 { tfree(scores); }
        tneg(row, row);
    } accepts 0, rejects 1 in [Run, Check, Time]: "invalid-operand", ["`row` is used after its slot was freed"];
    view_after_its_slot(scores, sum, data, n) { tpush(scores, sum); } {
        let slot = tpop_view(scores);
        if n == 1 { tfree(scores); }
        tload(tile!(f32, 16, SIDE), slot);
    } accepts 0, rejects 1 in [Run, Check, Time]: "invalid-operand", ["after its slot was pushed or freed"];
    view_of_an_earlier_lap(scores, sum, data, n) { for _ in 0..5 { tpush(scores, sum); } } {
        let first = tpop_view(scores);
        let mut last = first;
        for _ in 0..4 { tfree(scores); last = tpop_view(scores); }
        tload(tile!(f32, 16, SIDE), if n == 0 { last } else { first }.window(0, 0, 8, SIDE));
    } accepts 0, rejects 1 in [Run, Check, Time]: "invalid-operand", ["after its slot was pushed or freed"];
    a_side_returns_early(scores, sum, data, n) { if n == 0 { return; } tpush(scores, sum); } { tpop(scores); if n == 1 { return; } tfree(scores); }
        accepts 1, rejects 0 in [Run, Check, Time]: "deadlock", ["the cube core has pushed 0, and has ended"];
    buffer_of_a_popped_tile(scores, sum, data, n) { tpush(scores, sum); } {
        let (x, own) = (tpop(scores), tile!(f32, 16, SIDE));
        texpands(tile!(u32, 1, 8), sub_block_idx());
        if n == 0 { own.buffer(); } else { x.buffer(); }
    } accepts 0, rejects 1 in [Run, Check, Time]: "invalid-operand", ["its buffer could outlive its slot"];
    buffer_of_some_columns(scores, sum, data, n) { tpush(scores, sum); } {
        tpop(scores);
        let part: Tile<f32, 2, SIDE> = indexing::tsubview(tile!(f32, 16, SIDE), 1, n);
        part.buffer();
    } accepts 0, rejects 8 in [Run, Check, Time]: "shape-mismatch", ["its bytes have gaps"];
    indices_over_their_values(scores, sum, data, n) { tpush(scores, sum); } {
        let (x, own) = (tpop(scores), tile!(u32, 16, SIDE));
        let alias: Tile<u32, 16, SIDE> = indexing::treshape(x);
        texpands(own, 0);
        tpartargmax(x, x, x, if n == 0 { own } else { alias }, own, own);
    } accepts 0, rejects 1 in [Run, Check, Time]: "invalid-operand", ["overlaps another operand"];
    two_pops_before_a_free(scores, sum, data, n) { tpush(scores, sum); tpush(scores, sum); } { tpop(scores); if n == 0 { tfree(scores); } tpop(scores); }
        accepts 0, rejects 1 in [Run, Check, Time]: "invalid-operand", ["holds an earlier slot of `scores`"];
    a_push_orders_earlier_stores(scores, sum, data, n) {
        if n == 0 { tstore(data.matrix(SIDE, SIDE), sum); }
        tpush(scores, sum);
        if n == 1 { tstore(data.matrix(SIDE, SIDE), sum); }
    } { tload(tpop(scores), own_half(data)); } accepts 0, rejects 1 in [Check]: "data-race", ["the cube core", "vector core"];
    a_free_orders_nothing_else(scores, sum, data, n) { for _ in 0..5 { tpush(scores, sum); } tstore(data.at(n * AREA).matrix(SIDE, SIDE), sum); } {
        tload(tile!(f32, 16, SIDE), own_half(data));
        for _ in 0..5 { tpop(scores); tfree(scores); }
    } accepts 1, rejects 0 in [Check]: "data-race", ["`data["];
    the_vector_cores_race(scores, sum, data, n) { tpush(scores, sum); } { tstore(data.at(n * sub_block_idx() as usize).matrix(16, SIDE), tpop(scores)); }
        accepts 512, rejects 0 in [Check]: "data-race", ["vector core 0", "vector core 1"];
    a_barrier_orders_the_vector_cores(scores, sum, data, n) { tpush(scores, sum); } {
        let x = tpop(scores);
        tstore(own_half(data), x);
        if n == 1 { sync_cores(); }
        tload(x, data.matrix(16, SIDE));
    } accepts 1, rejects 0 in [Check]: "data-race", ["`data["];
    the_rest_of_an_entry_holds_nothing(scores, sum, data, n) { sum.set_valid(n, SIDE); tpush(scores, sum); } {
        let x = tpop(scores);
        tadds(x, x, 1.0);
        tstore(own_half(data), x);
    } accepts 32, rejects 20 in [Check]: "uninitialized-read", ["row 4"];
}

#[test]
fn a_pop_that_no_push_can_answer_is_refused_before_it_runs() {
    #[mixed]
    fn kernel() {
        let scores = fifo!(f32, SIDE, SIDE, 2);
        on_vector!(tpop(scores));
    }
    expect(
        world(CHIPS[0]).run(|pe| kernel::launch(pe, 1)).unwrap_err(),
        "invalid-ir",
        &["no push can answer this"],
    );
}

#[test]
fn the_vector_cores_cannot_both_push_a_whole_entry() {
    let run =
        |pe: &Pe| round_trip::launch::<2, SIDE, SIDE>(pe, 1, &pe.alloc(AREA)?, &pe.alloc(AREA)?, 1);
    expect(
        world(CHIPS[0]).run(run).unwrap_err(),
        "invalid-ir",
        &["both vector cores would write the whole"],
    );
}

#[test]
fn only_blocking_transfers_through_separate_tiles_can_send_a_slot() {
    #[mixed]
    fn kernel(data: Sym<f32>, way: u32) {
        let scores = fifo!(f32, SIDE, SIDE, 2);
        on_cube! {
            let x = tile!(f32, SIDE, SIDE, Mat);
            texpands(x, 1.0);
            tpush(scores, square(x));
        }
        on_vector! {
            let (slot, ping, pong) = (tpop_view(scores), tile!(f32, 4, SIDE), tile!(f32, 4, SIDE));
            let (to, alias): (_, Tile<f32, 4, SIDE>) = (data.on(0).at(sub_block_idx() * 512).matrix(16, SIDE), indexing::treshape(ping));
            if way == 2 {
                tput_async(to, slot, async_session(tile!(u8, 1, 32), Engine::Auto)).wait();
            } else {
                tput(to, slot, (ping, if way == 0 { pong } else { alias }));
            }
        }
    }
    let run = |way| {
        world(CHIPS[0]).run_in_every_mode(|pe| {
            let data = pe.symmetric(AREA)?;
            kernel::launch(pe, 1, &data, way).and_then(|()| data.read())
        })
    };
    assert_eq!(run(0).unwrap()[0], [SIDE as f32; AREA]);
    expect(run(1).unwrap_err(), "invalid-transfer", &["overlap"]);
    expect(run(2).unwrap_err(), "invalid-operand", &["a background transfer could outlive"]);
}

#[test]
fn a_barrier_needs_every_block_on_the_card_at_once() {
    #[mixed]
    fn kernel() {
        sync_mixed_cores();
    }
    let run = |blocks: u32| world(CHIPS[0]).run_in_every_mode(|pe| kernel::launch(pe, blocks));
    run(24).unwrap();
    expect(run(25).unwrap_err(), "deadlock", &["72 of the 75 have arrived", "1 of the 25 blocks"]);
}

#[test]
fn the_vector_side_calls_simt_functions_and_collectives() {
    #[simt_vf]
    fn count(output: Sym<u32>, own: u32) {
        output[own * 32 + thread_idx().x] = own + my_pe();
    }
    #[mixed(target = Ascend950)]
    fn kernel(sums: Sym<u32>, terms: Sym<u32>) {
        on_vector! {
            vf_call!(32, count(terms, sub_block_idx()));
            sum_reduce(Team::WORLD, sums, terms, 64);
        }
    }
    let found = World::new(3).target(Target::Ascend950).run_in_every_mode(|pe| {
        let sums = pe.symmetric(64)?;
        kernel::launch(pe, 1, &sums, &pe.symmetric(64)?)?;
        sums.read()
    });
    assert_eq!(found.unwrap(), vec![[[3; 32], [6; 32]].concat(); 3]);
}

/// Each side has `cube` or `vector` instructions for each entry.
#[mixed]
fn pipeline(entries: u32, cube: u32, vector: u32) {
    let fifo = fifo!(f32, 128, 128, 4);
    on_cube! {
        let (a, b, sum) = (tile!(f16, 128, 128, Left), tile!(f16, 128, 128, Right), tile!(f32, 128, 128, Acc));
        for _ in 0..entries {
            (0..cube).for_each(|_| tmatmul(sum, a, b));
            tpush(fifo, sum);
        }
    }
    on_vector!(for _ in 0..entries {
        let x = tpop(fifo);
        (0..vector).for_each(|_| texp(x, x));
        tfree(fifo);
    });
}

fn predict(chip: Target, cube: u32, vector: u32) -> pto_runtime::Prediction {
    let world = World::new(1).target(chip).mode(Mode::Time).quiet(true).no_data(true);
    world.run(|pe| pipeline::launch(pe, 1, 200, cube, vector)).unwrap();
    world.prediction().unwrap()
}

#[test]
fn the_sides_overlap_in_time() {
    for chip in CHIPS {
        let [cube, vector, both] = [(16, 0), (0, 30), (16, 30)]
            .map(|(cube, vector)| predict(chip, cube, vector).microseconds);
        assert!(
            cube.max(vector) <= both && both < 0.75 * (cube + vector),
            "{chip}: {cube}, {vector}, {both}"
        );
    }
}

#[test]
fn an_entry_costs_what_its_route_takes() {
    // 200 entries of 64 KiB leave the cube core at the profile's rate for that route.
    for (chip, gb_per_s) in [(CHIPS[0], 131.0), (CHIPS[1], 274.8)] {
        let ratio = predict(chip, 0, 0).microseconds / (200.0 * 65536.0 / gb_per_s / 1e3);
        assert!((1.0..1.6).contains(&ratio), "{chip}: {ratio}");
    }
}
