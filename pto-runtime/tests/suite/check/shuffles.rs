//! Values that a shuffle reads from an inactive lane.

use super::*;

const UNSPECIFIED: &[&str] = &["uninitialized-read"];

#[test]
fn a_sum_over_some_lanes_must_leave_out_the_others() {
    #[simt_vf]
    fn sum(out: Gm<u32>, n: u32, mended: bool) {
        let t = thread_idx().x;
        if t < n {
            let mut sum = t + 1;
            for step in 0..5 {
                let other = warp::shfl_down(sum, 16 >> step);
                if !mended || t + (16 >> step) < n {
                    sum += other;
                }
            }
            if t == 0 {
                out[0] = sum;
            }
        }
    }
    // Lanes are missing because of a branch, or because the warp is short.
    for threads in [32, 20] {
        assert_bug(
            ONE_PE,
            UNSPECIFIED,
            &["shfl_down(sum", "out[0] = sum", "help"],
            |pe, mended| {
                let out = pe.alloc(1)?;
                sum::launch(pe, (1, threads), &out, 20, mended)?;
                Ok(assert_eq!(out.read()?, [210]))
            },
        );
    }
}

/// Lanes 0 to 7 are active, and `$other` is the next lane's number, so lane 7's is unspecified.
macro_rules! uses {
    ($($name:ident: |$out:ident, $t:ident, $other:ident, $limit:ident| $body:block)*) => {$(
        #[test]
        fn $name() {
            #[simt_vf]
            fn kernel($out: Gm<u32>, $limit: u32) {
                let $t = thread_idx().x;
                if $t < 8 {
                    let $other = warp::shfl_down($t, 1);
                    $body
                }
            }
            assert_bug(ONE_PE, UNSPECIFIED, &["inactive lane"], |pe, mended| {
                kernel::launch(pe, (1, 32), &pe.alloc_zeroed(64)?, 8 - mended as u32)
            });
        }
    )*};
}

uses! {
    a_copy: |out, t, other, limit| { if t < limit { out[t] = other; } }
    a_branch: |out, t, other, limit| { if t < limit && other > 0 { out[t] = 1; } }
    an_address: |out, t, other, limit| { if t < limit { out[32 + t] = out[other]; } }
    an_atomic: |out, t, other, limit| { atomic_add(out, if t < limit { other / 2 } else { 0 }); }
    a_product_with_zero: |out, t, other, limit| { out[t] = other * (t < limit) as u32; }
    a_conjunction: |out, t, other, limit| { if (t < limit) & (other > 0) { out[t] = 1; } }
    a_reduction: |out, t, other, limit| { if t < limit { out[t] = warp::reduce_add(other); } }
    another_shuffle: |out, t, other, limit| { out[t] = warp::shfl(other, limit - 1); }
    an_array: |out, t, other, limit| {
        let mut kept = [0; 2];
        kept[(t >= limit) as usize] = other;
        out[t] = kept[limit / 9];
    }
}

#[test]
fn the_report_names_the_shuffle_that_reaches_the_store() {
    #[simt_vf]
    fn three(out: Gm<u32>) {
        let t = thread_idx().x;
        let first = warp::shfl_down(t, 1);
        let second = warp::shfl_xor(t, 1);
        let third = warp::shfl_xor(t, 8);
        let sum = first + second + third;
        if t == 2 {
            out[0] = sum;
        }
    }
    let error =
        checked(1, Model::Pto).run(|pe| three::launch(pe, (1, 10), &pe.alloc(1)?)).unwrap_err();
    assert_says(&error, &["let third", "thread 2"]);
    assert!(!error.to_string().contains("let first"), "{error}");
}
