//! Exports for Ascend, which g++ checks against our own declarations of the vendor's names.

use pto_runtime::kernel::{fixpipe::*, fused::*, indexing::*, quant::*, sorting::*};
use pto_runtime::prelude::*;

use crate::export::Export;

const BOTH: &[&str] = &["ascend910b", "ascend950"];
const NEWEST: &[&str] = &["ascend950"];

macro_rules! examples {
    ($($name:ident $line:literal $chips:ident)*) => {$(
        #[test]
        fn $name() {
            for chip in $chips {
                Export::of_example(&format!("{} --target {chip}", $line), "ascend", 2).assert_is_well_typed();
            }
        }
    )*};
}

examples! {
    simt_rma "simt_rma" NEWEST
    claim_task "claim_task" NEWEST
    hash_table "hash_table --one-card --keys 150" NEWEST
    tile_put "tile_put" BOTH
    async_put "async_put --len 9000" BOTH
    async_put_by_urma "async_put --len 9000 --engine urma" NEWEST
    kv_transfer "kv_transfer --layers 2 --pages 5" BOTH
    collectives "collectives --rows 2" BOTH
    allreduce_in_a_ring "allreduce --algorithm ring --len 100" BOTH
    allreduce_in_two_shots "allreduce --algorithm two-shot --len 100" BOTH
    gemm_with_counters "gemm_allreduce --m 260 --k 2 --n 9 --variant counters" BOTH
    gemm_with_a_barrier "gemm_allreduce --m 260 --k 2 --n 9 --variant barrier" BOTH
    allgather_gemm "allgather_gemm --m 130 --k 2 --n 9" BOTH
    mx_gemm_of_fp8 "mx_gemm" NEWEST
    mx_gemm_of_fp4 "mx_gemm --format fp4" NEWEST
    flash_attention "flash_attention --seq 70 --causal" BOTH
    ring_attention "ring_attention --seq 20" BOTH
    topk "topk" BOTH
}

#[test]
fn a_mistyped_call_fails_the_check() {
    let export = Export::of_example("topk", "ascend", 1);
    let kernel = export.path("kernels").read_dir().unwrap().next().unwrap().unwrap().file_name();
    export.edit(&format!("kernels/{}", kernel.display()), "TLOAD(", "TSTORE(");
    assert!(!export.make(&["check"]).has_succeeded);
}

#[test]
fn a_changed_option_builds_the_kernels_again() {
    let export = Export::of_example("topk", "ascend", 1);
    // This stands in for CANN's compiler. Its last argument is the file to write.
    std::fs::write(export.path("compiler"), "for last; do :; done; echo built | tee $last")
        .unwrap();
    let builds = ["BOUNDS_CHECKS=1", "BOUNDS_CHECKS=1", "BOUNDS_CHECKS=0"]
        .map(|option| export.make(&["kernels", "BISHENG=sh compiler", option]).stdout);
    assert_eq!(builds.map(|stdout| stdout.contains("built")), [true, false, true]);
}

#[device(vector)]
fn filled<T: TileElement, const R: usize, const C: usize>(value: T) -> Tile<T, R, C> {
    let tile = tile!(T, R, C);
    texpands(tile, value);
    tile
}

/// One instruction of each form that no example has.
#[vector(target = Ascend950)]
fn vector_instructions(data: Gm<f32>) {
    let (d, x, y) = (tile!(f32, 8, 32), filled::<f32, 8, 32>(2.0), filled::<f32, 8, 32>(1.0));
    let (column, row) = (filled::<f32, 8, 1>(1.0), filled::<f32, 1, 32>(1.0));
    let (words, indices) = (filled::<i32, 8, 32>(1), filled::<u32, 8, 32>(0));
    let mask = tile!(u8, 8, 32);
    tlrelu(d, x, 0.5);
    tprelu(d, x, y);
    tpow(d, x, y);
    txors(words, filled::<i32, 8, 32>(3), 1);
    tcmp(mask, x, y, Cmp::Gt);
    tsel(d, mask, x, y);
    tcmps(mask, x, 1.0, Cmp::Eq);
    tsels(d, mask, x, 0.0);
    taxpy(d, x, 2.0);
    tmuladddst(d, x, y);
    tfusedmuladd(d, x, y);
    tsubrelu(d, x, y);
    tcolexpand(d, row);
    tcolexpandmul(d, x, row);
    trowexpand(d, column);
    tcolsum(row, x);
    trowprod(column, y);
    trowargmax(tile!(u32, 8, 1), x);
    tcolargmin(tile!(u32, 1, 32), x);
    tpartadd(d, x, y);
    tcvt(words, x, RoundMode::Floor);
    ttrans(tile!(f32, 32, 8), x);
    textract(tile!(f32, 4, 16), x, 0, 8);
    tconcat(tile!(f32, 8, 64), x, y);
    tinterleave(d, tile!(f32, 8, 32), x, y);
    tfillpad(d, x, f32::NEG_INFINITY);
    tfillpad_expand(tile!(f32, 8, 64), x, 0.0);
    tneg(tsubview::<2, f32, 8, 32>(d, 4, 0), tsubview::<2, f32, 8, 32>(x, 0, 0));
    tgather_at(d, x, indices);
    tscatter_at(d, x, indices);
    tgatherb(tile!(f32, 8, 64), x, filled::<u32, 8, 8>(0));
    tgather_gt(tile!(u32, 8, 32), tile!(u32, 8, 1), x, column, 0);
    tscatter_cols(tile!(f32, 8, 64), x, Pattern::P0101);
    ttri_lower(d, 0);
    trandom(tile!(u32, 8, 32), [1, 2], [0; 4]);
    thistogram(tile!(u32, 8, 256), indices, filled::<u8, 1, 32>(0), 3);
    tmrgsort_lists(tile!(f32, 1, 64), (row, row));
    tquant(tile!(i8, 8, 32), x, column);
    mgather(d, data.matrix(8, 32), filled::<u32, 1, 8>(0));
    tprefetch(tile!(f32, 8, 32), data.matrix(8, 32));
    tstore_add(data.matrix(8, 32), d);
}

#[cube(target = Ascend950)]
fn cube_instructions(data: Gm<f32>) {
    let (mat, biases) = (tile!(f32, 16, 16, Mat), tile!(f32, 1, 16, Mat));
    let (a, b) = (tile!(f32, 16, 16, Left), tile!(f32, 16, 16, Right));
    let (sums, bias) = (tile!(f32, 16, 16, Acc), tile!(f32, 1, 16, Bias));
    tload(mat, data.matrix(16, 16));
    tload(biases, data.matrix(1, 16));
    tmov(a, mat);
    tmov(b, mat);
    tmov_bias(bias, biases);
    tmatmul_bias(sums, a, b, bias);
    tmov_fp(tile!(f16, 16, 16, Mat), sums, (), Activation::Relu);
    tstore_fp(data.cast::<f16>().matrix(16, 16), sums, (), Activation::Relu);
    tstore_add(data.matrix(16, 16), sums);
}

#[test]
fn the_other_instructions() {
    let export = Export::new(1);
    let outcome = World::new(1).mode(Mode::Check).export(export.destination("ascend")).run(|pe| {
        let data = pe.alloc_zeroed::<f32>(256)?;
        vector_instructions::launch(pe, 1, &data)?;
        cube_instructions::launch(pe, 1, &data)
    });
    outcome.unwrap();
    export.assert_is_well_typed();
}
