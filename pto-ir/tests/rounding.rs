//! Conversions to the 16-bit floats, at and beside every point where the result changes.

use pto_ir::eval::evaluate;
use pto_ir::ir::{Constant, Module, Opcode, Scalar};

const SIGN: u64 = 0x8000;

/// A number halfway between two neighbours, and the bits that are right below it, at it and above it.
struct Midpoint {
    scalar: Scalar,
    value: f64,
    bits: [u64; 3],
}

/// Worked out from the formats' definitions. The last of each type is the threshold of overflow.
fn midpoints() -> impl Iterator<Item = Midpoint> {
    [(Scalar::F16, 10, 15), (Scalar::Bf16, 7, 127)].into_iter().flat_map(
        |(scalar, digits, bias)| {
            (0..(2 * bias + 1) << digits).map(move |below: i32| {
                let (exponent, fraction) = (below >> digits, below % (1 << digits));
                let units = fraction + (exponent.min(1) << digits);
                let unit = f64::from_bits(((1023 + exponent.max(1) - bias - digits) as u64) << 52);
                let bits = [below, below + below % 2, below + 1].map(|bits| bits as u64);
                Midpoint { scalar, value: (f64::from(units) + 0.5) * unit, bits }
            })
        },
    )
}

fn cast(x: Constant, to: Scalar) -> u64 {
    evaluate(Opcode::Cast, &[x], to).unwrap().bits()
}

#[test]
fn an_f64_rounds_once() {
    let narrow = |x: f64, to: Scalar| cast(Constant::from_bits(Scalar::F64, x.to_bits()), to);
    for Midpoint { scalar, value, bits } in midpoints() {
        for (x, bits) in [value.next_down(), value, value.next_up()].into_iter().zip(bits) {
            assert_eq!(
                [narrow(x, scalar), narrow(-x, scalar)],
                [bits, bits | SIGN],
                "{x:e} as {scalar}"
            );
        }
    }
    for (scalar, infinity) in [(Scalar::F16, 0x7c00), (Scalar::Bf16, 0x7f80)] {
        let found =
            [0.0, -0.0, 5e-324, -1e-300, f64::MAX, f64::INFINITY].map(|x| narrow(x, scalar));
        assert_eq!(found, [0, SIGN, 0, SIGN, infinity, infinity]);
        assert!(narrow(f64::NAN, scalar) & !SIGN > infinity);
    }
}

#[test]
fn an_integer_rounds_once() {
    let whole = midpoints()
        .filter(|midpoint| midpoint.value.fract() == 0.0 && midpoint.value < 2f64.powi(64));
    for Midpoint { scalar, value, bits } in whole {
        for (x, bits) in (value as i128 - 1..).zip(bits) {
            assert_eq!(cast(Constant::integer(Scalar::U64, x), scalar), bits, "{x} as {scalar}");
            if x <= i64::MAX.into() {
                assert_eq!(
                    cast(Constant::integer(Scalar::I64, -x), scalar),
                    bits | SIGN,
                    "-{x} as {scalar}"
                );
            }
        }
    }
}

#[test]
fn a_decimal_rounds_once() {
    for Midpoint { scalar, value, bits } in midpoints() {
        // So many digits are exact, and a change in the last is far too small for an `f64`.
        let exact = format!("{value:.140}");
        let (head, tail) = exact.split_at(exact.rfind(|c| !"0.".contains(c)).unwrap());
        let lowered = char::from(tail.as_bytes()[0] - 1);
        let texts = [
            format!("{head}{lowered}{}", tail[1..].replace('0', "9")),
            exact.clone(),
            format!("{exact}1"),
        ];
        for (text, bits) in texts.iter().zip(bits) {
            assert_eq!(
                Constant::float_from_decimal(scalar, text).unwrap().bits(),
                bits,
                "{text}_{scalar}"
            );
        }
    }
}

#[test]
fn a_literal_in_text_rounds_once() {
    let read = |literal: &str| {
        format!("ptoir 1\nvector @k() {{\nprint stdout \"{{}}\" {literal}\n}}")
            .parse::<Module>()
            .unwrap()
            .to_string()
    };
    for (decimal, nearest) in [
        ("1.00048828125_f16", "1.0_f16"),
        ("1.00048828125000000000001_f16", "1.0009766_f16"),
        ("-100390625000000000000001e-23_bf16", "-1.0078125_bf16"),
        ("65519.9999999999999999_f16", "65504.0_f16"),
    ] {
        assert!(read(decimal).contains(nearest), "{}", read(decimal));
    }
}
