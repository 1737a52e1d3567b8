//! The types of 8 and 4 bits: every code, and every float at which rounding changes.
//!
//! The files in `ml_dtypes/` are one oracle. The other is a search among all the values of a type.

use std::fmt::Debug;

use pto_runtime::prelude::*;
use pto_runtime::{Ir, npy};

use crate::oracle::{InModes, MODES, shared, upload};

fn saved<T: TileElement>(name: &str) -> Vec<T> {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/ml_dtypes");
    npy::read(format!("{directory}/{name}.npy")).unwrap().elements
}

/// The value of each code.
fn values(name: &str) -> Vec<f32> {
    let mut positive: Vec<f32> = match name {
        "e1m2" => (0..8).map(|code| code as f32 / 4.0).collect(),
        "hif8" => hif8_magnitudes(),
        _ => return saved(&format!("{name}_values")),
    };
    positive.extend(positive.clone().iter().map(|x| -x));
    if name == "hif8" {
        positive[0x80] = f32::NAN;
    }
    positive
}

/// The published table, in the order of its codes.
fn hif8_magnitudes() -> Vec<f32> {
    let mut all: Vec<f32> = (0..8).map(|m| if m == 0 { 0.0 } else { 2f32.powi(m - 23) }).collect();
    let classes = [
        (0..=0, 8),
        (1..=1, 8),
        (-1..=-1, 8),
        (2..=3, 8),
        (-3..=-2, 8),
        (4..=7, 4),
        (-7..=-4, 4),
        (8..=15, 2),
        (-15..=-8, 2),
    ];
    for (exponents, steps) in classes {
        let mut exponents: Vec<i32> = exponents.collect();
        exponents.sort_by_key(|exponent| exponent.abs());
        for exponent in exponents {
            all.extend((0..steps).map(|m| 2f32.powi(exponent) * (1.0 + m as f32 / steps as f32)));
        }
    }
    all[0x6f] = f32::INFINITY;
    assert_eq!([0x08, 0x10, 0x18, 0x6e].map(|code| all[code]), [1.0, 2.0, 0.5, 32768.0]);
    all
}

/// The finite values in ascending order, each with its code.
fn ladder(values: &[f32]) -> Vec<(f32, usize)> {
    let mut all: Vec<_> = values.iter().copied().zip(0..).filter(|it| it.0.is_finite()).collect();
    all.sort_by(|x, y| x.0.total_cmp(&y.0));
    all
}

/// Each value, each midpoint and its neighbours in a float that lacks so many bits of an `f32`, and the extremes.
fn boundaries(values: &[f32], dropped: u32) -> Vec<f32> {
    let mut all = vec![f32::NAN, f32::INFINITY, -f32::INFINITY, 65280.0, -65280.0, 1e-40, -1e-40];
    for pair in ladder(values).windows(2) {
        let middle: u32 = pair[0].0.midpoint(pair[1].0).abs().to_bits().max(1 << dropped);
        let around = [middle - (1 << dropped), middle, middle + (1 << dropped)];
        all.extend(around.map(|bits| f32::from_bits(bits).copysign(pair[0].0)));
        all.extend([pair[0].0, pair[1].0]);
    }
    all
}

fn rounded(name: &str, ladder: &[(f32, usize)], mode: RoundMode, x: f32) -> f32 {
    if x.is_nan() {
        return match name {
            "e2m1" | "e1m2" => ladder[ladder.len() - 1].0,
            "int4" => 0.0,
            _ => x,
        };
    }
    let x: f32 = x.clamp(ladder[0].0, ladder[ladder.len() - 1].0);
    let low = ladder[ladder.partition_point(|it| it.0 <= x) - 1];
    let high = ladder[ladder.partition_point(|it| it.0 < x)];
    let middle: f32 = low.0.midpoint(high.0);
    let goes_up: bool = match mode {
        RoundMode::Floor => false,
        RoundMode::Ceil => true,
        RoundMode::Trunc => x < 0.0,
        RoundMode::None if name == "int4" => x < 0.0,
        RoundMode::Odd => high.1 % 2 == 1,
        _ if x != middle => x > middle,
        _ if mode == RoundMode::Round || name == "hif8" => x > 0.0,
        _ => high.1 % 2 == 0,
    };
    let value: f32 = if goes_up { high.0 } else { low.0 };
    if matches!(name, "hif8" | "int4") { value + 0.0 } else { value.copysign(x) }
}

/// As text, one NaN equals another, and the two zeros differ.
#[track_caller]
fn assert_each<X: Debug>(what: &str, inputs: &[X], found: &[f32], expected: impl Fn(&X) -> f32) {
    assert_eq!(inputs.len(), found.len());
    for (x, found) in inputs.iter().zip(found) {
        assert_eq!(format!("{found:?}"), format!("{:?}", expected(x)), "{what} of {x:?}");
    }
}

/// Runs the text of `kernel(inputs, codes, widened)` in every mode. SIMT code also runs at other widths.
fn convert(kernel: Ir, threads: u32, inputs: &[f32], per_code: usize) -> Vec<(Vec<u8>, Vec<f32>)> {
    assert_eq!(kernel.to_string().parse::<Ir>().unwrap(), kernel);
    let is_int4: bool = kernel.to_string().contains("i4x2");
    let world = World::new(1).target(if is_int4 { Target::Ascend910B } else { Target::Ascend950 });
    let program = |pe: &Pe| {
        let (inputs, widened) = (upload(pe, inputs)?, pe.alloc::<f32>(inputs.len())?);
        let codes = pe.alloc::<u8>(inputs.len() / per_code)?;
        kernel.launch(pe, 1, threads, &[(&inputs).into(), (&codes).into(), (&widened).into()])?;
        Ok((codes.read()?, widened.read()?))
    };
    let mut all = world.run_in_every_mode(program).unwrap();
    for lanes in [1, 4, 8, 16, 32].into_iter().filter(|_| threads > 1) {
        all.extend(world.clone().lanes(lanes).run(program).unwrap());
    }
    all
}

/// Checks a kernel that rounds each input to `via`, then to the narrow type, and widens it again.
#[track_caller]
fn assert_rounds(name: &str, kernel: Ir, threads: u32, via: &str, mode: RoundMode) {
    let (values, what) = (values(name), format!("{name} from {via} by {mode:?}"));
    let (dropped, first): (u32, fn(f32) -> f32) = match via {
        "f16" => (13, |x| f16::from_f32(x).to_f32()),
        "bf16" => (16, |x| bf16::from_f32(x).to_f32()),
        _ => (0, |x| x),
    };
    let (mut inputs, ladder) = (boundaries(&values, dropped), ladder(&values));
    inputs.resize(inputs.len().next_multiple_of(2), 0.0);
    let expected = |x: &f32| rounded(name, &ladder, mode, first(*x));
    for (codes, widened) in
        convert(kernel, threads, &inputs, if values.len() == 16 { 2 } else { 1 })
    {
        let codes: Vec<u8> = match values.len() {
            16 => codes.iter().flat_map(|pair| [pair & 15, pair >> 4]).collect(),
            _ => codes,
        };
        let found: Vec<f32> = codes.iter().map(|&code| values[code as usize]).collect();
        assert_each(&what, &inputs, &found, expected);
        assert_each(&what, &inputs, &widened, expected);
    }
}

#[test]
fn the_search_agrees_with_ml_dtypes() {
    for name in ["e4m3", "e5m2", "e2m1"] {
        let (values, codes) = (values(name), saved::<u8>(&format!("{name}_rounded")));
        let theirs: Vec<f32> = codes.iter().map(|&code| values[code as usize]).collect();
        let (inputs, ladder) = (saved::<f32>(&format!("{name}_inputs")), ladder(&values));
        assert_each(name, &inputs, &theirs, |&x| rounded(name, &ladder, RoundMode::Rint, x));
    }
}

#[test]
fn files_of_ml_dtypes_are_read() {
    let all: Vec<u8> = (0..=255).collect();
    assert_eq!(bytemuck::cast_slice::<_, u8>(&saved::<f8e4m3>("e4m3")), all);
    assert_eq!(bytemuck::cast_slice::<_, u8>(&saved::<f8e5m2>("e5m2")), all);
    assert_eq!(bytemuck::cast_slice::<_, u8>(&saved::<f8e8m0>("e8m0")), all);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/ml_dtypes/e5m2.npy");
    let error = npy::read::<f8e4m3>(path).err().unwrap().to_string();
    assert!(error.contains("holds float8_e5m2"), "{error}");
}

/// `test: type, the name of its values, [the floats that it converts from]`
macro_rules! bytes {
    ($($test:ident: $t:ident, $name:literal, [$($via:ident)*];)*) => {$(
        #[test]
        fn $test() {
            #[simt_vf(target = Ascend950)]
            fn widen(inputs: Gm<f32>, codes: Gm<u8>, widened: Gm<f32>) {
                for i in (thread_idx().x as usize..inputs.len()).step_by(37) {
                    let x = $t::from_bits(inputs[i] as u8);
                    (codes[i], widened[i]) = (x.to_bits(), x.to_f32());
                }
            }
            let (values, all) = (values($name), Vec::from_iter((0..256).map(|code| code as f32)));
            let on_host = Vec::from_iter((0..=255).map(|code| $t::from_bits(code).to_f32()));
            for (codes, widened) in convert(widen::ir(), 37, &all, 1).into_iter().chain([((0..=255).collect(), on_host)]) {
                assert_each($name, &codes, &widened, |&code| values[code as usize]);
                assert!(codes.into_iter().eq(0..=255));
            }
            $({
                #[simt_vf(target = Ascend950)]
                fn casts(inputs: Gm<f32>, codes: Gm<u8>, widened: Gm<f32>) {
                    let codes = codes.cast::<$t>();
                    for i in (thread_idx().x as usize..inputs.len()).step_by(37) {
                        codes[i] = inputs[i] as $via as $t;
                        widened[i] = $t::from_f32(codes[i] as $via as f32).to_f32();
                    }
                }
                #[vector(target = Ascend950)]
                fn tiles(inputs: Gm<f32>, codes: Gm<u8>, widened: Gm<f32>) {
                    let (wide, via, narrow) = (tile!(f32, 2, 768), tile!($via, 2, 768), tile!($t, 2, 768));
                    let cols = inputs.len() / 2;
                    tload(wide, inputs.matrix(2, cols));
                    tcvt(via, wide, RoundMode::None);
                    // A float of 8 bits ignores the mode.
                    tcvt(narrow, via, RoundMode::Floor);
                    tstore(codes.cast::<$t>().matrix(2, cols), narrow);
                    tcvt(via, narrow, RoundMode::Ceil);
                    tcvt(wide, via, RoundMode::None);
                    tstore(widened.matrix(2, cols), wide);
                }
                assert_rounds($name, casts::ir(), 37, stringify!($via), RoundMode::Rint);
                assert_rounds($name, tiles::ir(), 1, stringify!($via), RoundMode::Rint);
                let (inputs, ladder) = (boundaries(&values, 0), ladder(&values));
                let found = Vec::from_iter(inputs.iter().map(|&x| $t::from_f32(x).to_f32()));
                assert_each($name, &inputs, &found, |&x| rounded($name, &ladder, RoundMode::Rint, x));
            })*
        }
    )*};
}

bytes! {
    e4m3_converts: f8e4m3, "e4m3", [f32 bf16];
    e5m2_converts: f8e5m2, "e5m2", [f32 f16];
    hif8_converts: hif8, "hif8", [f32 f16];
    e8m0_widens: f8e8m0, "e8m0", [];
}

const ROUND_MODES: [RoundMode; 7] = {
    use RoundMode::*;
    [None, Rint, Round, Floor, Ceil, Trunc, Odd]
};

/// `test: type, the name of its values, its chip, the float that the chip converts from, the scalar code`
macro_rules! pairs {
    ($($test:ident: $t:ident, $name:literal, $chip:ident, $via:ident, $core:ident $threads:literal $thread:expr;)*) => {$(
        #[test]
        fn $test() {
            #[$core(target = $chip)]
            fn functions(inputs: Gm<f32>, codes: Gm<u8>, widened: Gm<f32>) {
                for i in ($thread as usize..codes.len()).step_by($threads) {
                    codes[i] = $t::from_f32([inputs[2 * i], inputs[2 * i + 1]]).to_bits();
                    let [low, high] = $t::from_bits(codes[i]).to_f32();
                    (widened[2 * i], widened[2 * i + 1]) = (low, high);
                }
            }
            #[vector(target = $chip)]
            fn tiles<const MODE: usize>(inputs: Gm<f32>, codes: Gm<u8>, widened: Gm<f32>) {
                let (wide, via, narrow) = (tile!(f32, 1, 128), tile!($via, 1, 128), tile!($t, 1, 64));
                tload(wide, inputs);
                tcvt(via, wide, RoundMode::None);
                tcvt_packed(narrow, via, const { ROUND_MODES[MODE] });
                tstore(codes.cast::<$t>(), narrow);
                tcvt_packed(via, narrow, RoundMode::None);
                tcvt(wide, via, RoundMode::None);
                tstore(widened, wide);
            }
            assert_rounds($name, functions::ir(), $threads, "f32", RoundMode::Rint);
            let kernels = [tiles::ir::<0>(), tiles::ir::<1>(), tiles::ir::<2>(), tiles::ir::<3>(), tiles::ir::<4>(), tiles::ir::<5>(), tiles::ir::<6>()];
            for (kernel, mode) in kernels.into_iter().zip(ROUND_MODES) {
                assert_rounds($name, kernel, 1, stringify!($via), mode);
            }
            let values = values($name);
            for code in 0..=255u8 {
                let numbers = [code & 15, code >> 4].map(|code| values[code as usize]);
                assert_eq!($t::from_bits(code).to_f32().map(f32::to_bits), numbers.map(f32::to_bits));
                assert_eq!($t::from_f32(numbers).to_bits(), code);
            }
            let (inputs, ladder) = (boundaries(&values, 0), ladder(&values));
            let found = Vec::from_iter(inputs.iter().map(|&x| $t::from_f32([-1.0, x]).to_f32()[1]));
            assert_each($name, &inputs, &found, |&x| rounded($name, &ladder, RoundMode::Rint, x));
        }
    )*};
}

pairs! {
    e2m1_converts: f4e2m1x2, "e2m1", Ascend950, bf16, simt_vf 37 thread_idx().x;
    e1m2_converts: f4e1m2x2, "e1m2", Ascend950, bf16, simt_vf 37 thread_idx().x;
    int4_converts: i4x2, "int4", Ascend910B, f16, vector 1 0;
}

#[test]
fn constants_and_arguments_keep_their_codes() {
    const NAN: f8e5m2 = f8e5m2::from_bits(0xfe);
    const PAIR: f4e2m1x2 = f4e2m1x2::from_bits(0x9c);
    #[vector(target = Ascend950)]
    fn kernel(codes: Gm<u8>, given: hif8) {
        codes.cast::<f8e5m2>()[0] = NAN;
        codes.cast::<f4e2m1x2>()[1] = PAIR;
        codes.cast::<hif8>()[2] = given;
        codes.cast::<f8e4m3>()[3] = -500f32 as f8e4m3;
        codes[4] = f8e8m0::from_bits(130) as f32 as u8;
    }
    assert_eq!(kernel::ir().to_string().parse::<Ir>().unwrap(), kernel::ir());
    let found = World::new(1).run_in(&MODES, |pe| {
        let codes = pe.alloc(5)?;
        kernel::launch(pe, 1, &codes, hif8::from_bits(0xef))?;
        codes.read()
    });
    assert_eq!(found.unwrap(), [[0xfe, 0x9c, 0xef, 0xfe, 8]]);
}

#[test]
fn transfers_keep_every_code() {
    #[vector(target = Ascend950)]
    fn kernel(bytes: Sym<u8>) {
        let (floats, pairs, other) =
            (bytes.cast::<f8e5m2>(), bytes.cast::<f4e2m1x2>(), 1 - my_pe());
        put(floats.at(256), floats, 256, other);
        get(pairs.at(512), pairs, 256, other);
        tput(floats.slice(768, 256).on(other), floats.slice(0, 256), tile!(f8e5m2, 1, 96));
        tget(pairs.slice(1024, 256), pairs.slice(0, 256).on(other), tile!(f4e2m1x2, 1, 96));
    }
    assert_eq!(kernel::ir().to_string().parse::<Ir>().unwrap(), kernel::ir());
    let codes = |pe: u32| (0..=255u8).map(move |code| code ^ pe as u8);
    let found = World::new(2).run_in_every_mode(|pe| {
        let bytes = shared(pe, &Vec::from_iter(codes(pe.id()).chain([0; 1024])))?;
        kernel::launch(pe, 1, &bytes)?;
        pe.barrier_all()?;
        bytes.read_at(256, 1024)
    });
    assert_eq!(found.unwrap(), [1, 0].map(|pe| Vec::from_iter(codes(pe).cycle().take(1024))));
}
