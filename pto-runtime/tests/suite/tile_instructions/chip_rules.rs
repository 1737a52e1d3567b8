//! The chips' rules for these instructions, each with a kernel that breaks it and one that keeps it.

use super::*;

const ALL: &[Target] = &[Target::Ascend910B, Target::Ascend910C, Target::Ascend950];
const A910: &[Target] = &[Target::Ascend910B, Target::Ascend910C];
const A950: &[Target] = &[Target::Ascend950];

/// `name: core, the chips that run it, those that have the rule, a phrase, the value that breaks it => one that keeps it`
macro_rules! rules {
    (|$data:ident, $n:ident| $($name:ident: $core:meta, $runs:ident, $chips:ident, $phrase:literal, $broken:literal => $kept:literal $body:block)*) => {$(
        #[test]
        #[allow(unused_variables)]
        fn $name() {
            #[$core]
            fn kernel<const $n: usize>($data: Gm<u8>) $body

            for &target in $runs {
                assert_eq!(warnings(kernel::ir::<$kept>(), target), "", "{target}");
                let found: String = warnings(kernel::ir::<$broken>(), target);
                assert!(if $chips.contains(&target) { found.contains($phrase) } else { found.is_empty() }, "{target}: {found}");
            }
        }
    )*};
}

fn warnings(kernel: Ir, target: Target) -> String {
    let world = World::new(1).target(target).mode(Mode::Check).quiet(true);
    world.run(|pe| kernel.launch(pe, 1, 1, &[(&pe.alloc_zeroed::<u8>(SLOT)?).into()])).unwrap();
    world.warnings().iter().map(|warning| warning.to_string()).collect()
}

#[device(cube)]
fn sums<T: Multiplicand>(data: Gm<u8>) -> Tile<T::Accumulator, 32, 32, Acc> {
    let (staged, sums) = (tile!(T, 32, 32, Mat), tile!(T::Accumulator, 32, 32, Acc));
    tmatmul(
        sums,
        fill_from(tile!(T, 32, 32, Left), staged, data),
        fill_from(tile!(T, 32, 32, Right), staged, data),
    );
    sums
}

rules! { |data, N|
    distinct: vector, ALL, A910, "is one of its sources", 0 => 1 {
        let (x, y, d) = (filled::<i16, 1, 16>(1), filled::<i16, 1, 16>(2), tile!(i16, 1, 16));
        txor(if N == 0 { y } else { d }, x, y);
    }
    absent_everywhere: vector, ALL, ALL, "there is no `taddc`", 0 => 1 {
        let x = filled::<f32, 1, 8>(1.0);
        if N == 0 { taddc(x, x, x, x) } else { tadd(x, x, x) }
    }
    absent_on_a_910: vector, ALL, A910, "there is no `trandom`", 0 => 1 {
        if N == 0 { trandom(tile!(u32, 1, 8), [0; 2], [0; 4]) }
    }
    element_types: vector, ALL, A910, "`tfmods` takes only `f32`", 0 => 1 {
        let (x, y) = (filled::<f16, 1, 16>(1 as f16), filled::<f32, 1, 16>(1.0));
        if N == 0 { tfmods(x, x, 2 as f16) } else { tfmods(y, y, 2.0) }
    }
    narrow_conversions: vector(target = Ascend950), A950, A950, "to `f32`, then to `f8e4m3`", 0 => 1 {
        let x = filled::<f16, 1, 32>(1 as f16);
        if N == 0 { tcvt(tile!(f8e4m3, 1, 32), x, RoundMode::None) } else { tcvt(tile!(hif8, 1, 32), x, RoundMode::None) }
    }
    quantises: cube, ALL, A910, "quantises `f32` only to `i8` and `u8`", 0 => 1 {
        let (sums, halves) = (sums::<f16>(data), data.cast::<f16>().matrix(32, 32));
        if N == 0 { tstore_fp(halves, sums, quant_word::<f16>(1.0, 0), Activation::None) } else { tstore_fp(halves, sums, (), Activation::Relu) }
    }
    quantises_into_mat: cube, ALL, A950, "quantises `i32` only to", 0 => 1 {
        let (sums, words) = (sums::<i8>(data), fill_from(tile!(u64, 1, 32, Scaling), tile!(u64, 1, 32, Mat), data));
        if N == 0 { textract_fp(tile!(i16, 32, 32, Mat), sums, 0, 0, words, Activation::None) } else { tmov_fp(tile!(f16, 32, 32, Mat), sums, words, Activation::None) }
    }
    scaled_depth: cube(target = Ascend950), A950, A950, "a multiple of 64 numbers", 0 => 1 {
        let (c, sa, sb) = (tile!(f32, 16, 16, Acc), tile!(f8e8m0, 16, 4, ScaleLeft), tile!(f8e8m0, 4, 16, ScaleRight));
        if N == 0 {
            tmatmul_mx(c, tile!(f8e4m3, 16, 96, Left), tile!(f8e8m0, 16, 3, ScaleLeft), tile!(f8e4m3, 96, 16, Right), tile!(f8e8m0, 3, 16, ScaleRight));
        } else {
            tmatmul_mx(c, tile!(f4e2m1x2, 16, 64, Left), sa, tile!(f4e2m1x2, 64, 16, Right), sb);
        }
    }
    fractals_of_bias: cube, ALL, ALL, "fractals of 1 x 16", 8 => 16 {
        tmov(tile!(f32, 1, N, Bias), tile!(f32, 1, N, Mat));
    }
    fractals_of_scaling: cube, ALL, ALL, "fractals of 1 x 16", 8 => 16 {
fill_from(tile!(u64, 1, N, Scaling), tile!(u64, 1, N, Mat), data);
    }
    fractals_of_left_scales: cube(target = Ascend950), A950, A950, "fractals of 16 x 2", 3 => 2 {
fill_from(tile!(f8e8m0, 16, N, ScaleLeft), tile!(f8e8m0, 16, N, Mat), data);
    }
    fractals_of_right_scales: cube(target = Ascend950), A950, A950, "fractals of 2 x 16", 3 => 2 {
fill_from(tile!(f8e8m0, N, 16, ScaleRight), tile!(f8e8m0, N, 16, Mat), data);
    }
}

#[test]
fn a_narrow_type_needs_its_chip() {
    #[vector(target = Ascend950)]
    fn kernel(data: Gm<f8e4m3>) {
        tload(tile!(f8e4m3, 1, 32), data);
    }
    let run = |target| {
        World::new(1).target(target).run(|pe| kernel::launch(pe, 1, &pe.alloc_zeroed(32)?))
    };
    run(Target::Ascend950).unwrap();
    assert!(run(Target::Ascend910B).unwrap_err().to_string().contains("ascend950"));
    let text: String = kernel::ir().to_string().replace("ascend950", "ascend910b");
    let error = text.parse::<Ir>().and_then(|ir| ir.verify()).unwrap_err().to_string();
    assert!(error.contains("needs a target that has it"), "{error}");
}

#[test]
fn a_910_destroys_what_it_quantises() {
    #[vector]
    fn kernel() {
        let x = filled::<f32, 1, 32>(1.0);
        tquant(tile!(i8, 1, 32), x, filled::<f32, 1, 1>(2.0));
        assert!(x.buffer()[0] < 9.0);
    }
    let run = |target| {
        World::new(1).target(target).mode(Mode::Check).quiet(true).run(|pe| kernel::launch(pe, 1))
    };
    run(Target::Ascend950).unwrap();
    assert_eq!(run(Target::Ascend910B).unwrap_err().code(), "uninitialized-read");
}
