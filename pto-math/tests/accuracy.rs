//! The functions against Rust's own. `PTO_TEST_STRIDE=1` tries every `f32`, and
//! `PTO_TEST_FUNCTIONS=Sin,Cos` only those functions.

use pto_math::{Accuracy, Elementary};

const EDGES: [f32; 12] = [
    0.0,
    1.0,
    f32::INFINITY,
    f32::NAN,
    f32::MAX,
    f32::MIN_POSITIVE,
    1e-45,
    88.72284,
    103.97208,
    131072.0,
    4.0,
    10.0,
];

fn functions() -> impl Iterator<Item = Elementary> {
    let names = std::env::var("PTO_TEST_FUNCTIONS").ok();
    Elementary::ALL
        .into_iter()
        .filter(move |it| names.as_ref().is_none_or(|names| names.contains(&format!("{it:?}"))))
}

fn apply(function: Elementary, accuracy: Accuracy, mut numbers: Vec<f32>) -> Vec<f32> {
    let cells = std::cell::Cell::from_mut(&mut numbers[..]).as_slice_of_cells();
    function.apply(accuracy, cells, cells);
    numbers
}

/// Shows `check` each tried number with its result.
fn try_numbers(function: Elementary, accuracy: Accuracy, mut check: impl FnMut(f32, f32)) {
    let stride = std::env::var("PTO_TEST_STRIDE").map_or(10_007, |stride| stride.parse().unwrap());
    let spread = (0..=u32::MAX).step_by(stride).map(f32::from_bits);
    let mut numbers = EDGES.into_iter().flat_map(|x| [x, -x]).chain(spread).peekable();
    while numbers.peek().is_some() {
        // The length leaves a short last batch.
        let inputs = Vec::from_iter(numbers.by_ref().take(4099));
        let results = apply(function, accuracy, inputs.clone());
        assert_eq!(function.of(accuracy, inputs[0]).to_bits(), results[0].to_bits());
        inputs.into_iter().zip(results).for_each(|(x, y)| check(x, y));
    }
}

/// Rust's function of `f32`, and that of `f64`.
type Oracles = (fn(f32) -> f32, fn(f64) -> f64);

fn oracles(function: Elementary) -> Oracles {
    match function {
        Elementary::Exp => (f32::exp, f64::exp),
        Elementary::Ln => (f32::ln, f64::ln),
        Elementary::Sin => (f32::sin, f64::sin),
        Elementary::Cos => (f32::cos, f64::cos),
        Elementary::Tanh => (f32::tanh, f64::tanh),
        Elementary::Erf => (|x| libm::erf(x.into()) as f32, libm::erf),
    }
}

#[test]
fn exact_results_have_the_bits_of_rust() {
    for function in functions() {
        let own = oracles(function).0;
        try_numbers(function, Accuracy::Exact, |x, y| {
            assert_eq!(y.to_bits(), own(x).to_bits(), "{function:?} of {x:e}")
        });
    }
}

#[test]
fn fast_results_are_within_one_ulp() {
    for function in functions() {
        let (precise, mut worst) = (oracles(function).1, 0f64);
        try_numbers(function, Accuracy::Fast, |x, y| {
            let truth = precise(x.into());
            let nearest = truth as f32;
            if !nearest.is_finite() || truth == 0.0 {
                let agrees = y.to_bits() == nearest.to_bits() || y.is_nan() && nearest.is_nan();
                return assert!(agrees, "{function:?} of {x:e} is {y:e}");
            }
            let binade = f64::from_bits(truth.to_bits() & f64::INFINITY.to_bits());
            let ulp = binade.max(f32::MIN_POSITIVE.into()) * f64::from(f32::EPSILON);
            let error = (f64::from(y) - truth).abs() / ulp;
            assert!(error < 1.0, "{function:?} of {x:e} is {error} ulp off");
            worst = worst.max(error);
        });
        println!("{function:?}: {worst:.4} ulp");
    }
}

/// A change of these sums changes users' results. They were taken on x86-64, and hold everywhere.
#[test]
fn fast_results_are_the_same_on_every_host() {
    let sums = Elementary::ALL.map(|function| {
        let numbers = (0..=u32::MAX).step_by(100_003).map(f32::from_bits).collect();
        let results = apply(function, Accuracy::Fast, numbers).into_iter().filter(|y| !y.is_nan());
        results.fold(0u32, |sum, y| sum.rotate_left(5).wrapping_add(y.to_bits()))
    });
    assert_eq!(sums, [4078311544, 3232394392, 4075783344, 2636216359, 3591168810, 643183218]);
}
