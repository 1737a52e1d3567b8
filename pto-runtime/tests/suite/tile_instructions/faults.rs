//! Each fault of these instructions, with a value of `n` that avoids it and one that does not.

use super::*;
use crate::oracle::on_one_pe;

/// `a`, `b` and `c` are 4 by 32 tiles of ones.
macro_rules! faults {
    (|$a:ident, $b:ident, $c:ident, $n:ident| $($name:ident $body:block $good:literal, $bad:literal: $code:literal, $text:literal;)*) => {$(
        #[test]
        #[allow(unused_variables)]
        fn $name() {
            #[vector(target = Ascend950)]
            fn kernel($n: usize) {
                let ($a, $b, $c) = (filled::<f32, 4, 32>(1.0), filled::<f32, 4, 32>(1.0), filled::<f32, 4, 32>(1.0));
                $body
            }
            assert_fault(|pe, n| kernel::launch(pe, 1, n), [$good, $bad], $code, $text);
        }
    )*};
}

#[track_caller]
fn assert_fault(
    launch: fn(&Pe, usize) -> Result<()>,
    [good, bad]: [usize; 2],
    code: &str,
    text: &str,
) {
    on_one_pe(|pe| launch(pe, good)).unwrap();
    let error = on_one_pe(|pe| launch(pe, bad)).unwrap_err();
    assert!(error.code() == code && error.to_string().contains(text), "{error}");
    assert_eq!(error.location().unwrap().0, file!());
}

faults! { |a, b, c, n|
    long_shift { let x = filled::<i16, 1, 16>(1); tshls(x, x, n as i16); } 15, 16: "invalid-operand", "shifted by 16";
    negative_shift { let x = filled::<i32, 1, 8>(n as i32 - 1); tshr(x, x, x); } 1, 0: "invalid-operand", "shifted by -1";
    remainder_of_zero { let x = filled::<i32, 1, 8>(n as i32); trem(x, x, x); } 1, 0: "divide-by-zero", "tile";
    fused_shapes { a.set_valid(n, 32); tmuladddst(a, b, c); } 4, 3: "shape-mismatch", "is 3 x 32";
    partial_shapes { b.set_valid(2, 32); c.set_valid(n, 8); tpartadd(a, b, c); } 2, 3: "shape-mismatch", "neither contains";
    partial_indices { let (i, j) = (filled::<u32, 4, 32>(0), filled::<u32, 4, 32>(0)); j.set_valid(n, 32); tpartargmax(a, b, c, i, i, j); } 4, 3: "shape-mismatch", "is 3 x 32";
    empty_line { a.set_valid(4, n); trowargmax(tile!(u32, 4, 1), a); } 1, 0: "shape-mismatch", "is empty";
    odd_pairs { a.set_valid(4, n); tcvt_packed(tile!(f4e2m1x2, 4, 16), a, RoundMode::Rint); } 6, 7: "shape-mismatch", "do not make pairs";
    short_group { a.set_valid(4, n); tquant_mx(tile!(f8e4m3, 4, 32), tile!(f8e8m0, 4, 32), a, MxRule::Ocp); } 32, 31: "shape-mismatch", "groups of 32";
    too_few_scales { let s = filled::<f32, 4, 1>(1.0); s.set_valid(n, 1); tquant(tile!(i8, 4, 32), a, s); } 4, 3: "shape-mismatch", "is 3 x 1";
    histogram_byte { thistogram(tile!(u32, 1, 256), filled::<u16, 1, 16>(0), filled::<u8, 1, 1>(0), n as u32); } 1, 2: "invalid-operand", "no byte 2";
    gather_index { tgather_at(a, b, filled::<i32, 4, 32>(n as i32)); } 127, 128: "out-of-bounds", "index 128";
    scatter_index { tscatter_at(a, b, filled::<i32, 4, 32>(n as i32 - 1)); } 1, 0: "out-of-bounds", "index -1";
    block_offset { tgatherb(a, b, filled::<u32, 4, 4>(n as u32)); } 480, 512: "out-of-bounds", "512 bytes";
    block_alignment { tgatherb(a, b, filled::<u32, 4, 4>(n as u32)); } 32, 4: "misaligned", "multiple of 32";
    gather_in_place { tgather_at(a, if n == 0 { a } else { b }, filled::<i32, 4, 32>(0)); } 1, 0: "invalid-operand", "overlaps";
    too_many_matches { a.set_valid(4, n); tgather_gt(tile!(u32, 4, 8), tile!(u32, 4, 1), a, filled::<f32, 4, 1>(0.0), 0); } 8, 9: "shape-mismatch", "9 such elements";
    long_concatenation { b.set_valid(4, 16); c.set_valid(4, n); tconcat(a, b, c); } 16, 17: "shape-mismatch", "do not fit";
    odd_interleaving { b.set_valid(4, n); tinterleave(a, c, b, b); } 8, 7: "shape-mismatch", "pairs";
    interleaving_in_place { tinterleave(a, if n == 0 { b } else { c }, b, b); } 1, 0: "invalid-operand", "overlaps";
    wide_scatter { b.set_valid(4, n); tscatter_cols(a, b, Pattern::P0001); } 8, 9: "shape-mismatch", "do not fit";
    sorted_nan { tsort32(tile!(f32, 4, 64), filled::<f32, 4, 32>(0.0 / n as f32), filled::<u32, 1, 32>(0)); } 1, 0: "invalid-operand", "NaN";
    run_length { tmrgsort(tile!(f32, 1, 256), filled::<f32, 1, 256>(0.0), n); } 64, 32: "shape-mismatch", "runs of 32";
    half_a_record { let x = filled::<f32, 1, 8>(0.0); x.set_valid(1, n); tmrgsort_lists(tile!(f32, 1, 16), (x, x)); } 4, 3: "shape-mismatch", "a record takes 2";
    unsorted_list { let x = filled::<f32, 1, 8>(0.0); x.buffer()[n] = 1.0; tmrgsort_lists(tile!(f32, 1, 16), (x, x)); } 0, 2: "invalid-operand", "not in descending order";
    subview_rows { tsubview::<2, f32, 4, 32>(a, n, 0); } 2, 3: "out-of-bounds", "at (3, 0)";
    subview_columns { tsubview::<2, f32, 4, 32>(a, 0, n); } 24, 32: "out-of-bounds", "at (0, 32)";
    subview_alignment { tsubview::<2, f32, 4, 32>(a, 0, n); } 8, 4: "misaligned", "16 bytes";
    subview_room { tsubview::<2, f32, 4, 32>(a, 0, 8).set_valid(2, n); } 24, 25: "shape-mismatch", "do not fit";
    reshape_with_gaps { let flat: Tile<f32, 1, 64> = treshape(tsubview::<2, f32, 4, 32>(a, 0, n)); } 0, 8: "shape-mismatch", "gaps";
    shifted_overlap { tneg(tsubview::<2, f32, 4, 32>(a, n, 0), tsubview::<2, f32, 4, 32>(a, 0, 0)); } 2, 1: "invalid-operand", "overlaps";
    halves_of_each_row { let left = tsubview::<4, f32, 4, 32>(a, 0, 0); left.set_valid(4, 16); tneg(tsubview::<4, f32, 4, 32>(a, 0, n), left); } 16, 8: "invalid-operand", "overlaps";
}

#[test]
fn empty_regions_are_no_fault() {
    #[vector(target = Ascend950)]
    fn kernel(rows: usize, cols: usize) {
        let (x, d, e, wide) = (
            filled::<f32, 32, 32>(1.0),
            tile!(f32, 32, 32),
            tile!(f32, 32, 32),
            tile!(f32, 32, 64),
        );
        let (indices, each, words) =
            (filled::<u32, 32, 32>(0), filled::<f32, 32, 1>(1.0), tile!(u32, 32, 256));
        x.set_valid(rows, cols);
        indices.set_valid(rows, cols);
        each.set_valid(rows, 1);
        words.set_valid(rows, cols);
        trandom(words, [0; 2], [0; 4]);
        ttri_lower(words, 0);
        thistogram(words, indices, tile!(u8, 1, 32), 3);
        tsubrelu(d, x, x);
        tpartadd(d, x, x);
        tpartargmax(d, x, x, indices, indices, indices);
        tpairreducesum(d, x);
        trowexpandexpdif(d, x, each);
        tgather_at(d, x, indices);
        tscatter_at(d, x, indices);
        tgather_gt(words, tile!(u32, 32, 1), x, each, 0);
        tconcat(wide, x, x);
        tinterleave(d, e, x, x);
        tdeinterleave(d, e, x, x);
        tgather_rows(d, x, Pattern::P1010);
        tscatter_cols(wide, x, Pattern::P1010);
        tfillpad_expand(wide, x, 0.0);
        tsort32(wide, x, indices);
        tquant(tile!(i8, 32, 32), x, each);
        tcvt_packed(tile!(f4e2m1x2, 32, 16), x, RoundMode::Ceil);
        tquant_mx(tile!(f8e4m3, 32, 32), tile!(f8e8m0, 32, 32), x, MxRule::Nv);
        tquant_mx_cols(tile!(f8e4m3, 32, 32), tile!(f8e8m0, 1, 32), x, MxRule::Nv);
        let (list, merged) = (tile!(f32, 1, 256), tile!(f32, 1, 256));
        list.set_valid(1, 0);
        tci(list, 0.0);
        tmrgsort(merged, list, 64);
        tmrgsort_until_empty(merged, tile!(u16, 1, 16), (list, list));
    }
    for [rows, cols] in [[0, 32], [32, 0], [0, 0]] {
        on_one_pe(|pe| kernel::launch(pe, 1, rows, cols)).unwrap();
    }
}

#[cube(target = Ascend950)]
fn cube_faults(data: Gm<u8>, n: usize) {
    let (a, b, c) =
        (tile!(f8e4m3, 32, 64, Left), tile!(f8e4m3, 64, 32, Right), tile!(f32, 32, 32, Acc));
    let (sa, sb, bias) = (
        tile!(f8e8m0, 32, 2, ScaleLeft),
        tile!(f8e8m0, 2, 32, ScaleRight),
        tile!(f32, 1, 32, Bias),
    );
    fill_from(a, tile!(f8e4m3, 32, 64, Mat), data);
    fill_from(b, tile!(f8e4m3, 64, 32, Mat), data);
    fill_from(sa, tile!(f8e8m0, 32, 2, Mat), data);
    fill_from(sb, tile!(f8e8m0, 2, 32, Mat), data);
    fill_from(bias, tile!(f32, 1, 32, Mat), data);
    sa.set_valid(32, if n == 1 { 1 } else { 2 });
    bias.set_valid(1, if n == 2 { 31 } else { 32 });
    tmatmul_mx_bias(c, a, sa, b, sb, bias);
    let word =
        if n == 3 { quant_word::<i8>(1.0, 0) } else { quant_word::<u8>(1.0, 251 + n as i32) };
    tstore_fp(data.matrix(32, 32), c, word, Activation::None);
}

#[test]
fn scales_biases_and_words_must_suit_the_product() {
    let launch: fn(&Pe, usize) -> Result<()> =
        |pe, n| cube_faults::launch(pe, 1, &pe.alloc_zeroed(2048)?, n);
    assert_fault(launch, [0, 1], "shape-mismatch", "`sa` is 32 x 1");
    assert_fault(launch, [0, 2], "shape-mismatch", "`bias` is 1 x 31");
    assert_fault(launch, [0, 3], "invalid-operand", "bit 46");
    assert_fault(launch, [4, 5], "assertion", "from -256 to 255");
}
