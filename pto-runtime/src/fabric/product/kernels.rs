//! The inner loops of a product on x86-64.
//!
//! A kernel keeps the sums of a few rows and of one panel's columns in registers, while it runs down the
//! depth. Each sum of floats is built in that order, with fused operations, whatever the vectors' width.

use std::arch::x86_64::*;
use std::array::from_fn;
use std::mem::transmute_copy;

use pto_ir::ir::Scalar;
use pto_math::InstructionSet;

use super::Words;
use super::packing::{self, Format, LINE, panels};
use crate::fabric::rows::Rows;
use crate::memory::Tensor;

/// The operands of a kernel.
#[derive(Clone, Copy)]
struct Product {
    sums: Words,
    left: Words,
    panels: *const u32,
    rows: usize,
    cols: usize,
    /// In words.
    depth: usize,
    accumulates: bool,
}

struct Kernel {
    format: Format,
    /// The columns of its widest panel.
    widest: usize,
    run: unsafe fn(Product),
}

/// `mul_add` gets a word of the left factor in every lane, words of the right, and their sums so far.
macro_rules! kernel {
    ($features:literal, $format:ident, $vector:ty, [$($count:literal)*], $mul_add:expr, $add:expr) => {{
        #[target_feature(enable = $features)]
        unsafe fn run(product: Product) {
            const LANES: usize = size_of::<$vector>() / size_of::<u32>();
            for (col, width) in panels(product.cols, [$($count),*][0] * LANES) {
                // SAFETY: the panel is one of the product's.
                unsafe {
                    match width / LANES {
                        $($count => panel::<$vector, LANES, $count>(product, col, |x, y, sum| $mul_add(x, y, sum), |x, y| $add(x, y)),)*
                        _ => unreachable!("a panel has whole cache lines"),
                    }
                }
            }
        }
        Kernel { format: Format::$format, widest: [$($count),*][0] * size_of::<$vector>() / size_of::<u32>(), run }
    }};
}

#[allow(clippy::redundant_closure_call, reason = "a closure gives the intrinsics their extensions")]
fn kernel(sums: Scalar) -> Option<Kernel> {
    Some(match (InstructionSet::host(), sums) {
        (InstructionSet::Baseline, _) => return None,
        (InstructionSet::Avx512, Scalar::F32) => {
            kernel!("avx512f", Float, __m512, [4 2 1], _mm512_fmadd_ps, _mm512_add_ps)
        }
        (InstructionSet::Avx2, Scalar::F32) => {
            kernel!("avx2,fma", Float, __m256, [2], _mm256_fmadd_ps, _mm256_add_ps)
        }
        (InstructionSet::Avx512, _) if InstructionSet::has_vnni() => kernel!(
            "avx512f,avx512vnni", Quad, __m512i, [4 2 1], |x, y, sum| _mm512_dpbusd_epi32(sum, x, y), _mm512_add_epi32
        ),
        (InstructionSet::Avx512, _) => kernel!(
            "avx512f,avx512bw", Pair, __m512i, [4 2 1], |x, y, sum| _mm512_add_epi32(sum, _mm512_madd_epi16(x, y)), _mm512_add_epi32
        ),
        (InstructionSet::Avx2, _) if InstructionSet::has_vnni() => kernel!(
            "avx2,avxvnni",
            Quad,
            __m256i,
            [2],
            |x, y, sum| _mm256_dpbusd_avx_epi32(sum, x, y),
            _mm256_add_epi32
        ),
        (InstructionSet::Avx2, _) => kernel!(
            "avx2",
            Pair,
            __m256i,
            [2],
            |x, y, sum| _mm256_add_epi32(sum, _mm256_madd_epi16(x, y)),
            _mm256_add_epi32
        ),
    })
}

/// Returns `false`, and does nothing, if no kernel fits the host and the shape. The shapes must agree.
pub(super) fn multiply(
    sums: Rows<'_>,
    a: Rows<'_>,
    b: &Tensor,
    accumulates: bool,
    [left, right]: [&mut Vec<u32>; 2],
) -> bool {
    let ([rows, cols], depth) = (sums.shape, a.shape[1]);
    let fits = cols.is_multiple_of(LINE) && rows * cols * depth > 0;
    let Some(Kernel { format, widest, run }) = kernel(sums.element).filter(|_| fits) else {
        return false;
    };
    let (sums, left, depth) =
        (Words::of(sums), packing::left(a, format, left), format.words(depth));
    packing::with_right(b, format, widest, right, |panels| {
        // SAFETY: the host has the kernel's extensions, and the operands have these extents.
        unsafe {
            run(Product { sums, left, panels: panels.as_ptr(), rows, cols, depth, accumulates })
        }
    });
    true
}

/// All rows of the panel at `col`, which is `COUNT` registers wide. It stays in the first cache meanwhile.
#[inline(always)]
unsafe fn panel<V: Copy, const LANES: usize, const COUNT: usize>(
    product: Product,
    col: usize,
    mul_add: impl Fn(V, V, V) -> V + Copy,
    add: impl Fn(V, V) -> V + Copy,
) {
    let mut row = 0;
    while row < product.rows {
        // SAFETY: so many rows are left.
        row += unsafe {
            // Six rows fill the registers. Four still keep the multipliers busy.
            match product.rows - row {
                4 | 5 | 8 => band::<V, LANES, COUNT, 4>(product, [row, col], mul_add, add),
                6.. => band::<V, LANES, COUNT, 6>(product, [row, col], mul_add, add),
                _ => band::<V, LANES, COUNT, 1>(product, [row, col], mul_add, add),
            }
        };
    }
}

/// Computes `ROWS` rows of a panel, and returns that number.
#[inline(always)]
unsafe fn band<V: Copy, const LANES: usize, const COUNT: usize, const ROWS: usize>(
    Product { sums: c, left, panels, depth, accumulates, .. }: Product,
    [first, col]: [usize; 2],
    mul_add: impl Fn(V, V, V) -> V,
    add: impl Fn(V, V) -> V,
) -> usize {
    // SAFETY: every offset is within the extents, and a `V` is `LANES` words.
    unsafe {
        let panel = panels.add(col * (depth + 1)).cast::<[V; COUNT]>();
        let places: [*mut V; ROWS] = from_fn(|n| c.start.add((first + n) * c.pitch + col).cast());
        let lefts: [*mut u32; ROWS] = from_fn(|n| left.start.add((first + n) * left.pitch));
        for place in places {
            (0..COUNT * LANES / LINE).for_each(|line| {
                _mm_prefetch::<_MM_HINT_T0>(place.cast::<u32>().add(line * LINE).cast())
            });
        }
        let mut sums = [panel.read(); ROWS];
        for word in 0..depth {
            let rights = panel.add(word + 1).read();
            for row in 0..ROWS {
                let left: V = transmute_copy(&[lefts[row].add(word).read(); LANES]);
                for n in 0..COUNT {
                    sums[row][n] = mul_add(left, rights[n], sums[row][n]);
                }
            }
        }
        for (place, sums) in places.into_iter().zip(sums) {
            for (n, sum) in sums.into_iter().enumerate() {
                let to = place.add(n);
                to.write_unaligned(if accumulates { add(sum, to.read_unaligned()) } else { sum });
            }
        }
    }
    ROWS
}
