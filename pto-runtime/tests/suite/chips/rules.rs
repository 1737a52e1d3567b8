//! For each rule, one kernel that breaks it and one that keeps it, on every chip.

use pto_runtime::{Ir, Warning};

use super::*;

/// Whether the IR alone shows that a rule is broken.
#[derive(PartialEq)]
enum Needs {
    Ir,
    Data,
}

/// Each kernel takes 1 MiB of zeros, and a 0 that is known only when it runs.
fn run(ir: &Ir, world: World) -> Vec<Warning> {
    let launch = |pe: &Pe| {
        ir.launch(pe, 1, 1, &[(&pe.symmetric_zeroed::<f32>(1 << 18)?).into(), 0usize.into()])
    };
    world.run(launch).unwrap();
    world.warnings()
}

fn assert_rule(chips: &[Target], needs: Needs, phrase: &str, broken: &Ir, kept: &Ir) {
    let texts = |warnings: Vec<Warning>| Vec::from_iter(warnings.iter().map(Warning::to_string));
    for &target in ALL {
        assert_eq!(texts(run(kept, checked(target))), [""; 0], "{target}");
        let (found, verified) = (run(broken, checked(target)), broken.warnings(target).unwrap());
        assert_eq!(found.is_empty(), !chips.contains(&target), "{target}: {found:?}");
        for warning in &found {
            assert_eq!((warning.code(), warning.location().unwrap().0), ("chip-rule", file!()));
            let text = warning.to_string();
            assert!([target.name(), phrase, "help: "].iter().all(|it| text.contains(it)), "{text}");
        }
        assert_eq!(texts(verified), if needs == Needs::Ir { texts(found) } else { Vec::new() });
    }
    assert_eq!(texts(run(broken, checked(chips[0]).mode(Mode::Run))), [""; 0]);
}

/// `name: core, the chips that have the rule, what it needs, a phrase of its report;` and then a body,
/// in which the constant is the first value to break the rule and the second to keep it.
macro_rules! rules {
    (|$data:ident, $zero:ident, $n:ident| $(
        $name:ident: $core:ident, $chips:ident, $needs:ident, $phrase:literal, $broken:literal => $kept:literal $body:block
    )*) => {$(
        #[test]
        #[allow(unused_variables)]
        fn $name() {
            #[$core]
            fn kernel<const $n: usize>($data: Sym<f32>, $zero: usize) $body

            assert_rule($chips, Needs::$needs, $phrase, &kernel::ir::<$broken>(), &kernel::ir::<$kept>());
        }
    )*};
}

/// An `M` by `K` and a `K` by `N` tile of zeros, of which `m`, `k` and `n` are valid, multiplied.
#[device(cube)]
fn product<const M: usize, const K: usize, const N: usize>(
    data: Sym<f32>,
    (m, k, n): (usize, usize, usize),
) -> Tile<f32, M, N, Acc> {
    let (a, b) = (tile!(f16, M, K, Mat), tile!(f16, K, N, Mat));
    let (left, right, sum) =
        (tile!(f16, M, K, Left), tile!(f16, K, N, Right), tile!(f32, M, N, Acc));
    tload(a, data.cast::<f16>().matrix(M, K));
    tload(b, data.cast::<f16>().matrix(K, N));
    tmov(left, a);
    tmov(right, b);
    left.set_valid(m, k);
    right.set_valid(k, n);
    tmatmul(sum, left, right);
    sum
}

#[device(vector)]
fn zeros<T: Number, const R: usize, const C: usize>() -> Tile<T, R, C> {
    let x = tile!(T, R, C);
    texpands(x, 0 as T);
    x
}

rules! { |data, zero, N|
    rows_in_ub: vector, ALL, Ir, "rows of 20 bytes", 5 => 8 {
        tload(tile!(f32, 2, N), data.matrix(2, 5));
    }
    gaps_between_gathered_rows: vector, ALL, Data, "without gaps", 16 => 8 {
        indexing::tgather_cols(tile!(f32, 2, N), zeros::<f32, 2, 16>(), indexing::Pattern::P0101);
    }
    rows_of_a_staging_tile: vector, ALL, Ir, "rows of 16 bytes", 4 => 8 {
        tput(data.on(0).slice(0, 50), data.slice(64, 50), tile!(f32, 1, N));
    }
    a_column_is_bridged: vector, ALL, Ir, "rows of 8 bytes", 2 => 1 {
        tload(tile!(f32, 5, N), data.matrix(5, 1));
    }
    fractals_of_left: cube, ALL, Ir, "fractals of 16 x 8", 8 => 16 {
        tile!(f32, N, 8, Left).set_valid(1, 1);
    }
    one_row_needs_no_fractal: cube, ALL, Ir, "fractals of 16 x 16", 2 => 1 {
        tile!(f16, N, 16, Left).set_valid(1, 1);
    }
    fractals_of_right: cube, ALL, Ir, "fractals of 32 x 16", 16 => 32 {
        tile!(i8, N, 16, Right).set_valid(1, 1);
    }
    fractals_of_acc: cube, ALL, Ir, "fractals of 16 x 16", 8 => 16 {
        tile!(f32, 16, N, Acc).set_valid(1, 1);
    }
    fractals_of_mat: cube, ALL, Ir, "in `Mat`", 5 => 16 {
        tload(tile!(f16, N, 16, Mat), data.cast::<f16>().matrix(5, 16));
    }
    fractals_of_a_row_major_load: cube, ALL, Data, "row-major view", 8 => 16 {
        tload(tile!(f32, N, 16, Mat), data.matrix(8, 16));
    }
    fractals_of_a_column_major_load: cube, ALL, Data, "column-major view", 8 => 16 {
        tload(tile!(f32, 16, N, Mat), data.column_major(16, 8));
    }
    a_row_major_mat_into_right: cube, ALL, Data, "multiples of 16", 0 => 1 {
        let (mat, right) = (tile!(f32, 16, 16, Mat), tile!(f32, 8, 16, Right));
        tload(mat, if N == 0 { data.matrix(16, 16) } else { data.column_major(16, 16) });
        textract(right, mat, 0, 0);
    }
    a_column_major_mat_into_left: cube, ALL, Data, "multiples of 32", 16 => 32 {
        let (mat, left) = (tile!(i8, 32, 32, Mat), tile!(i8, N, 32, Left));
        tload(mat, data.cast::<i8>().column_major(32, 32));
        textract(left, mat, 0, 0);
    }

    top_of_ub_for_a_row_expansion: vector, A910, Ir, "top of UB", 184 => 183 {
        let (x, y) = (zeros::<f32, N, 256>(), zeros::<f32, N, 1>());
        trowexpandadd(x, x, y);
    }
    top_of_ub_for_a_conversion: vector, A910, Ir, "top of UB", 185 => 184 {
        let x = zeros::<f32, N, 256>();
        tcvt(x, x, RoundMode::Rint);
    }
    top_of_ub_for_an_extraction: vector, A910, Ir, "top of UB", 184 => 183 {
        textract(tile!(f32, 1, 8), zeros::<f32, N, 256>(), 0, 0);
    }
    scratch_of_a_float_row_sum: vector, A910, Ir, "98304 bytes of scratch", 96 => 88 {
        trowsum(tile!(f32, N, 1), zeros::<f32, N, 256>());
    }
    scratch_of_an_integer_row_sum: vector, A910, Ir, "32 bytes of scratch", 49144 => 49136 {
        trowmax(tile!(i32, 1, 1), zeros::<i32, 1, N>());
    }
    scratch_beside_live_tiles_only: vector, A910, Ir, "scratch", 1 => 0 {
        let (large, x) = (zeros::<f32, 100, 256>(), zeros::<f32, 64, 256>());
        trowsum(tile!(f32, 64, 1), x);
        if N == 1 {
            tadds(large, large, 1.0);
        }
    }
    scratch_of_a_selection: vector, A910, Ir, "32 bytes of scratch", 196448 => 196416 {
        let (rest, x, mask) = (ub!(u8, N), zeros::<f32, 1, 32>(), tile!(u8, 1, 32));
        rest[0] = 0;
        tcmps(mask, x, 0.0, Cmp::Eq);
        tsel(x, mask, x, x);
    }
    scratch_of_a_transposition: vector, A910, Ir, "scratch", 1544 => 1536 {
        ttrans(tile!(f32, N, 8), zeros::<f32, 8, N>());
    }

    an_empty_load: vector, A910, Data, "empty", 0 => 1 {
        tload(tile!(f32, 8, 8), data.matrix(N, 8));
    }
    an_empty_store: vector, A910, Data, "empty", 0 => 1 {
        let x = zeros::<f32, 8, 8>();
        x.set_valid(8, N);
        tstore(data.matrix(8, N), x);
    }
    an_empty_move: vector, A910, Data, "empty", 0 => 1 {
        let x = zeros::<f32, 8, 8>();
        x.set_valid(N, 8);
        tmov(tile!(f32, 8, 8), x);
    }
    an_empty_tile_and_a_number: vector, A910, Data, "`tmuls`", 0 => 1 {
        let x = zeros::<f32, 8, 8>();
        x.set_valid(N, 8);
        tmul(x, x, x);
        tmuls(x, x, 2.0);
    }
    an_empty_transposition: vector, A910, Data, "empty", 0 => 1 {
        let x = zeros::<f32, 8, 8>();
        x.set_valid(N, 8);
        ttrans(tile!(f32, 8, 8), x);
    }
    an_empty_row_reduction: vector, ALL, Data, "`trowsum`", 0 => 1 {
        let x = zeros::<f32, 8, 8>();
        x.set_valid(8, N);
        tcolsum(tile!(f32, 1, 8), x);
        trowsum(tile!(f32, 8, 1), x);
    }
    an_expansion_of_no_rows: vector, ALL, Data, "empty", 0 => 1 {
        let y = zeros::<f32, 8, 1>();
        y.set_valid(N, 1);
        trowexpand(tile!(f32, 8, 8), y);
    }
    an_expansion_to_no_columns: vector, ALL, Data, "no valid column", 0 => 1 {
        let x = tile!(f32, 8, 8);
        x.set_valid(8, N);
        trowexpand(x, zeros::<f32, 8, 1>());
    }
    an_empty_product: cube, ALL, Data, "from 1 to 4095", 0 => 1 {
        product::<16, 16, 16>(data, (16, N, 16));
    }
    a_deep_product: cube, ALL, Data, "from 1 to 4095", 4096 => 4095 {
        let (left, right) = (tile!(i8, 1, 4096, Left), tile!(i8, 4096, 16, Right));
        left.set_valid(1, N);
        right.set_valid(N, 16);
        tmatmul(tile!(i32, 1, 16, Acc), left, right);
    }
    filling_a_part_of_mat: cube, ALL, Data, "fills all", 8 => 16 {
        let mat = tile!(f32, 16, 16, Mat);
        mat.set_valid(N, 16);
        texpands(mat, 0.0);
    }

    a_load_with_no_unit_stride: vector, ALL, Data, "stride of 2", 2 => 1 {
        tload(tile!(f32, 4, 8), data.tensor([4, 8], [32, N]));
    }
    a_store_with_no_unit_stride: vector, ALL, Data, "stride of 2", 2 => 1 {
        tstore(data.tensor([4, 8], [32, N]), zeros::<f32, 4, 8>());
    }
    a_transfer_with_no_unit_stride: vector, ALL, Data, "stride of 2", 2 => 1 {
        tget(data.slice(64, 8), data.on(0).tensor([8], [N]), tile!(f32, 1, 8));
    }
    a_column_major_load: vector, ALL, Data, "`ttrans`", 0 => 1 {
        let (view, x) = (data.column_major(8, 8), tile!(f32, 8, 8));
        tload(x, if N == 0 { view } else { view.transposed() });
        ttrans(tile!(f32, 8, 8), x);
    }
    a_column_major_load_that_no_chip_transposes: vector, ALL, Data, "one column", 4 => 1 {
        tload(tile!(i64, 4, 4), data.cast::<i64>().column_major(4, 4).window(0, 0, 4, N));
    }
    a_column_major_store: vector, ALL, Data, "column-major", 2 => 1 {
        tstore(data.column_major(8, 8).window(0, 0, N, 8), zeros::<f32, N, 8>());
    }
    a_column_major_table: vector, ALL, Data, "column-major", 0 => 1 {
        let table = if N == 0 { data.column_major(8, 8) } else { data.matrix(8, 8) };
        mgather(tile!(f32, 8, 8), table, zeros::<i32, 1, 8>());
    }
    a_transfer_between_layouts: vector, ALL, Data, "same layout", 0 => 1 {
        let source = if N == 0 { data.matrix(8, 8) } else { data.column_major(8, 8) };
        tput(data.on(0).at(64).column_major(8, 8), source, tile!(f32, 8, 8));
    }
    a_collective_between_layouts: vector, ALL, Data, "same layout", 0 => 1 {
        let source = if N == 0 { data.column_major(8, 8) } else { data.matrix(8, 8) };
        tbroadcast(data.at(64).matrix(8, 8).group(0), source, tile!(f32, 8, 8));
    }
    leading_dimensions_into_mat: cube, ALL, Data, "plain matrix", 256 => 128 {
        tload(tile!(f32, 16, 16, Mat), data.tensor([2, 8, 16], [N, 16, 1]));
    }
    leading_dimensions_from_acc: cube, A910, Data, "plain matrix", 256 => 128 {
        tstore(data.tensor([2, 8, 16], [N, 16, 1]), product::<16, 16, 16>(data, (16, 16, 16)));
    }
    acc_stored_column_major: cube, ALL, Data, "column-major", 0 => 1 {
        let view = if N == 0 { data.column_major(16, 16) } else { data.matrix(16, 16) };
        tstore(view, product::<16, 16, 16>(data, (16, 16, 16)));
    }
    columns_of_acc: cube, ALL, Ir, "at most 4095 columns", 4096 => 4080 {
        tstore(data.matrix(1, N), tile!(f32, 1, N, Acc));
    }
    rows_that_are_loaded: vector, A910, Ir, "at most 4095 rows", 4096 => 4095 {
        tload(tile!(f32, N, 8), data.matrix(2, 8));
    }
    rows_that_are_staged: vector, A910, Ir, "at most 4095 rows", 4096 => 4095 {
        tput(data.on(0).slice(0, 8), data.slice(8, 8), tile!(f32, N, 8));
    }
    the_row_stride_into_mat: cube, A910, Data, "65536 apart", 65536 => 65535 {
        tload(tile!(f32, 16, 16, Mat), data.tensor([2, 16], [N, 1]));
    }
    the_row_length_into_mat: cube, A910, Data, "have 65536", 65536 => 65535 {
        tload(tile!(f32, 1, 65536, Mat), data.slice(0, N));
    }

    a_part_larger_than_its_source: vector, ALL, Ir, "no larger", 16 => 8 {
        textract(tile!(f32, 8, N), zeros::<f32, 8, 8>(), 0, 0);
    }
    a_part_larger_than_its_destination: vector, ALL, Ir, "no larger", 16 => 8 {
        let part = zeros::<f32, N, 8>();
        part.set_valid(2, 8);
        tinsert(zeros::<f32, 8, 8>(), part, 0, 0);
    }
    the_column_of_an_extraction: vector, A910, Data, "at column 3", 3 => 8 {
        textract(tile!(f32, 2, 8), zeros::<f32, 8, 16>(), 1, zero + N);
    }
    one_element_is_inserted_anywhere: vector, A910, Data, "at column 3", 2 => 1 {
        let part = zeros::<f32, 1, 8>();
        part.set_valid(1, N);
        tinsert(zeros::<f32, 8, 16>(), part, 0, 3);
    }
    odd_bytes_in_a_part: vector, A910, Data, "even number", 3 => 4 {
        let whole = zeros::<i8, 2, 32>();
        whole.set_valid(2, N);
        textract(tile!(i8, 2, 32), whole, 0, 0);
    }
    a_part_inside_a_fractal: cube, A910, Data, "at column 4", 4 => 8 {
        let mat = tile!(f32, 16, 32, Mat);
        tload(mat, data.matrix(16, 32));
        textract(tile!(f32, 16, 8, Left), mat, 0, zero + N);
    }
    a_part_over_the_edge_of_mat: cube, A910, Ir, "rows 16..48", 32 => 48 {
        let mat = tile!(f32, N, 16, Mat);
        tload(mat, data.matrix(32, 16));
        textract(tile!(f32, 32, 16, Right), mat, 16, 0);
    }
    inserting_from_mat: cube, ALL, Ir, "no route", 0 => 1 {
        let (mat, left) = (tile!(f32, 16, 16, Mat), tile!(f32, 16, 16, Left));
        tload(mat, data.matrix(16, 16));
        if N == 0 { tinsert(left, mat, 0, 0) } else { tmov(left, mat) }
    }

    a_mask_that_is_stored: vector, ALL, Ir, "only `tsel` can read", 0 => 1 {
        let (x, mask) = (zeros::<f32, 1, 32>(), tile!(u8, 1, 32));
        tcmps(mask, x, 0.0, Cmp::Eq);
        if N == 0 { tstore(data.cast::<u8>().slice(0, 32), mask) } else { tsel(x, mask, x, x) }
    }
    a_mask_that_scalar_code_reads: vector, ALL, Ir, "only `tsel` can read", 0 => 1 {
        let (x, mask) = (zeros::<f32, 1, 32>(), tile!(u8, 1, 32));
        let first = if N == 0 { mask.buffer() } else { x.buffer().cast::<u8>() };
        tcmps(mask, x, 0.0, Cmp::Eq);
        data[0] = first[0] as f32;
    }
    a_mask_that_is_loaded: vector, ALL, Ir, "only a comparison can write", 0 => 1 {
        let (x, mask, numbers) = (zeros::<f32, 1, 32>(), tile!(u8, 1, 32), tile!(f16, 1, 32));
        tload(mask, data.cast::<u8>().slice(0, 32));
        if N == 1 {
            tcvt(numbers, mask, RoundMode::Rint);
            tcmps(mask, numbers, 0.0 as f16, Cmp::Ne);
        }
        tsel(x, mask, x, x);
    }
    a_mask_from_the_last_iteration: vector, ALL, Ir, "only `tsel` can read", 0 => 1 {
        let (x, mut mask, mut spare) = (zeros::<f32, 1, 32>(), zeros::<u8, 1, 32>(), zeros::<u8, 1, 32>());
        for _ in 0..zero + 3 {
            if N == 1 {
                texpands(mask, 1);
            }
            tstore(data.cast::<u8>().slice(0, 32), mask);
            tcmps(mask, x, 0.0, Cmp::Eq);
            (mask, spare) = (spare, mask);
        }
    }
    a_mask_may_have_short_rows: vector, ALL, Ir, "rows of 8 bytes", 0 => 1 {
        let (x, mask) = (zeros::<f32, 2, 8>(), tile!(u8, 2, 8));
        if N == 0 {
            texpands(mask, 0);
        }
        tcmp(mask, x, x, Cmp::Lt);
        tsel(x, mask, x, x);
    }

    a_reciprocal_in_place: vector, A910, Ir, "`trecip`", 0 => 1 {
        let x = zeros::<f32, 1, 8>();
        if N == 0 { trecip(x, x) } else { trecip(tile!(f32, 1, 8), x) }
    }
    in_place_through_a_variable: vector, A910, Data, "`trecip`", 0 => 1 {
        let (x, y) = (zeros::<f32, 1, 8>(), tile!(f32, 1, 8));
        trecip(if zero == N { x } else { y }, x);
    }
    a_transposition_in_place: vector, A910, Ir, "`ttrans`", 0 => 1 {
        let x = zeros::<f32, 8, 8>();
        if N == 0 { ttrans(x, x) } else { ttrans(tile!(f32, 8, 8), x) }
    }
    an_integer_division_in_place: vector, A910, Ir, "`tdivs`", 0 => 1 {
        let (x, y) = (zeros::<i32, 1, 8>(), zeros::<f32, 1, 8>());
        tdivs(y, y, 3.0);
        if N == 0 { tdivs(x, x, 3) } else { tdivs(tile!(i32, 1, 8), x, 3) }
    }
    indices_in_a_column: vector, A910, Ir, "one row", 0 => 1 {
        let (x, table) = (tile!(f32, 8, 8), data.matrix(8, 8));
        if N == 0 { mgather(x, table, zeros::<i32, 8, 1>()) } else { mgather(x, table, zeros::<i32, 1, 8>()) }
    }
    indices_in_a_matrix: vector, ALL, Ir, "one row", 2 => 1 {
        let x = zeros::<f32, 16, 8>();
        x.set_valid(8 * N, 8);
        mscatter(data.matrix(8, 8), x, zeros::<i32, N, 8>());
    }

    the_scratch_of_sdma: vector, ALL, Ir, "SDMA session", 8 => 32 {
        let session = async_session(tile!(u8, 1, N), Engine::Sdma);
        tget_async(data.slice(0, 8), data.on(0).slice(8, 8), session).wait();
    }
    urma_has_no_scratch: vector, A910, Ir, "SDMA session", 8 => 32 {
        let session = async_session(tile!(u8, N, 1), Engine::Auto);
        tget_async(data.matrix(2, 4), data.on(0).at(8).matrix(2, 4), session).wait();
    }
    an_empty_transfer_by_urma: vector, A950, Data, "from 1 byte", 0 => 1 {
        let session = async_session(tile!(u8, 1, 256), Engine::Auto);
        tput_async(data.on(0).slice(0, N), data.slice(8, N), session).wait();
    }
    a_put_from_ub: vector, ALL, Data, "4 bytes past", 1 => 8 {
        put(data, zeros::<f32, 1, 32>().buffer().at(N), 8, 0);
    }
    a_get_into_ub: vector, ALL, Data, "12 bytes past", 3 => 16 {
        get(ub!(f32, 32).at(N), data.at(1), 8, 0);
    }
    a_collective_into_ub: vector, ALL, Data, "4 bytes past", 1 => 8 {
        sum_reduce(Team::WORLD, ub!(f32, 32).at(N), data, 8);
    }
}

#[test]
fn simt_code_breaks_no_rule() {
    #[simt_vf]
    fn kernel(data: Sym<f32>, _zero: usize) {
        let (words, own) = (data.cast::<u64>(), ub!(f32, 16));
        get(own.at(1), data.at(64), 8, 0);
        tnotify(words.on(0), 1, Update::Add);
        twait(words, 1, Cmp::Ge);
        signal_op(words.at(8), 1, Update::Set, 0);
    }

    assert!(run(&kernel::ir(), checked(Target::Ascend950)).is_empty());
}

#[test]
fn the_ccu_has_no_use_for_staging_tiles() {
    #[vector(target = Ascend950)]
    fn kernel(data: Sym<f32>, ccu: Ccu) {
        tbroadcast(data.matrix(1, 8).group(0).via(ccu), data.slice(8, 8), tile!(f32, 1, 3)).wait();
    }

    assert!(kernel::ir().warnings(Target::Ascend950).unwrap().is_empty());
}

#[test]
fn a_line_warns_once_however_often_it_runs() {
    #[vector]
    fn kernel(data: Gm<f32>) {
        let x = tile!(f32, 1, 8);
        for _ in 0..3 {
            tload(x, data.slice(0, 0));
            trecip(x, x);
        }
    }

    let world = World::new(2).target(Target::Ascend910B).schedules(3).quiet(true);
    world.run(|pe| kernel::launch(pe, 4, &pe.alloc(8)?)).unwrap();
    let texts = Vec::from_iter(world.warnings().iter().map(|warning| warning.to_string()));
    assert!(texts.len() == 2 && texts[0].contains("trecip(x, x)") && texts[1].contains("tload(x"));
    world.clone().mode(Mode::Time).run(|pe| kernel::launch(pe, 4, &pe.alloc(8)?)).unwrap();
    assert!(world.warnings().is_empty());
}
