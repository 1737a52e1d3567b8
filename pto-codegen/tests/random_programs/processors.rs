//! Code for each kind of x86-64 processor, from the first to AVX-512, must compute what the interpreter does.

use fastrand::Rng;
use pto_ir::Verified;
use pto_ir::ir::{BinaryOp, Constant, Opcode, Scalar};

use crate::generate::{self, INPUT_LEN, OUTPUTS_PER_THREAD};
use crate::{Tier, interpret, run, second_tiers};

/// Not a multiple of any width, so that the last group of lanes is short.
const THREADS: u32 = 37;

/// Where conversions saturate, or must round with care.
const EDGES: [f32; 12] = [
    f32::NAN,
    f32::INFINITY,
    f32::NEG_INFINITY,
    -0.0,
    -0.7,
    0.49999997,
    65520.0,
    3e-8,
    2147483648.0,
    3e9,
    4294967296.0,
    1e19,
];

/// The first x86-64, and the level before SSE4.1 if this host can run it.
fn processors() -> Vec<Tier<'static>> {
    let mut all = vec![Tier::Cranelift(Some(&[]))];
    if is_x86_feature_detected!("ssse3") {
        all.push(Tier::Cranelift(Some(&["has_sse3", "has_ssse3"])));
    }
    all
}

fn tiers_and_widths() -> impl Iterator<Item = (Tier<'static>, u32)> {
    let first = processors().into_iter().flat_map(|tier| [(tier, 1), (tier, 8)]);
    let second =
        second_tiers().map(|tier| (tier, 16)).chain(second_tiers().take(1).map(|tier| (tier, 1)));
    first.chain([(Tier::Cranelift(None), 4)]).chain(second)
}

fn verified(text: &str) -> Option<Verified> {
    pto_ir::verify(text.parse().ok()?).ok()
}

fn unsigned_like(scalar: Scalar) -> String {
    format!("u{}", scalar.bits())
}

/// A kernel that makes `%x0` to `%x2` of type `from` out of its input, and stores each result's bits.
fn kernel(from: Scalar, operations: &[(String, Scalar)]) -> String {
    let mut text = format!(
        "ptoir 1\ntarget ascend950\nsimt(128) @k(%input: gm<u32>, %output: gm<u64>) {{
        %thread: u32 = pto.id.thread_idx.x
        %first: u32 = mul %thread, {OUTPUTS_PER_THREAD}_u32\n"
    );
    for n in 0..3 {
        text += &format!(
            "%at{n}: u32 = add %thread, {}_u32
            %word{n}: u32 = pto.mem.load %input, %at{n}
            %signed{n}: i32 = cast %word{n}\n",
            n * THREADS
        );
        text += &match from.is_float() {
            true => format!(
                "%whole{n}: f64 = cast %signed{n}
                %real{n}: f64 = div %whole{n}, 4.0_f64
                %raw{n}: f32 = bitcast %word{n}
                %wild{n}: f64 = cast %raw{n}
                %is_tame{n}: bool = lt %thread, 20_u32
                %either{n}: f64 = select %is_tame{n}, %real{n}, %wild{n}
                %x{n}: {from} = cast %either{n}\n"
            ),
            false => format!(
                "%long{n}: i64 = cast %signed{n}
                %spread{n}: i64 = wrapping_mul %long{n}, 4294967297_i64
                %is_tame{n}: bool = lt %thread, 20_u32
                %either{n}: i64 = select %is_tame{n}, %long{n}, %spread{n}
                %x{n}: {from} = cast %either{n}\n"
            ),
        };
    }
    for (n, (operation, to)) in operations.iter().enumerate() {
        let (bits, convert) = (unsigned_like(*to), if to.is_float() { "bitcast" } else { "cast" });
        text += &format!(
            "%y{n}: {to} = {operation}
            %bits{n}: {bits} = {convert} %y{n}
            %wide{n}: u64 = cast %bits{n}
            %slot{n}: u32 = add %first, {n}_u32
            pto.mem.store %output, %slot{n}, %wide{n}\n"
        );
    }
    text + "}\n"
}

/// Every arithmetic operation that takes `from` and cannot fault, with the type of its result.
fn operations_on(from: Scalar) -> Vec<(String, Scalar)> {
    let on_opcode = |opcode: Opcode| match opcode {
        Opcode::Binary(BinaryOp::Div | BinaryOp::Rem) if from.is_integer() => None,
        Opcode::Unary(_) => Some((format!("{opcode} %x0"), from)),
        Opcode::Binary(_) => Some((format!("{opcode} %x0, %x1"), from)),
        Opcode::Compare(_) => Some((format!("{opcode} %x0, %x1"), Scalar::Bool)),
        Opcode::MulAdd => Some((format!("{opcode} %x0, %x1, %x2"), from)),
        _ => None,
    };
    let casts = Scalar::ALL.iter().map(|&to| ("cast %x0".to_owned(), to));
    let all = Opcode::all().into_iter().filter_map(on_opcode).chain(casts);
    all.filter(|operation| verified(&kernel(from, std::slice::from_ref(operation))).is_some())
        .collect()
}

#[test]
fn every_operation_on_signed_integers_agrees_with_the_interpreter() {
    assert_operations_agree(|scalar| scalar.is_integer() && scalar.is_signed());
}

#[test]
fn every_operation_on_unsigned_integers_agrees_with_the_interpreter() {
    assert_operations_agree(|scalar| scalar.is_integer() && !scalar.is_signed());
}

#[test]
fn every_operation_on_floats_agrees_with_the_interpreter() {
    assert_operations_agree(Scalar::is_float);
}

fn assert_operations_agree(is_chosen: fn(Scalar) -> bool) {
    let mut random = Rng::with_seed(1);
    let mut input =
        Vec::from_iter((0..INPUT_LEN).map(|_| (random.i32(..) >> random.u32(..32)) as u32));
    input[20..][..EDGES.len()].copy_from_slice(&EDGES.map(f32::to_bits));
    for &from in Scalar::ALL.iter().filter(|&&scalar| is_chosen(scalar)) {
        let operations = operations_on(from);
        assert!(operations.len() > 30, "{from} has only {operations:?}");
        for operations in operations.chunks(OUTPUTS_PER_THREAD) {
            let module = verified(&kernel(from, operations)).unwrap();
            let expected = interpret::run(module.kernel(), THREADS, &input).unwrap();
            for (tier, width) in tiers_and_widths() {
                let found = run(&module, tier, width, THREADS, &input).unwrap();
                for (slot, (&found, &expected)) in found.iter().zip(&expected).enumerate() {
                    let Some((operation, to)) = operations.get(slot % OUTPUTS_PER_THREAD) else {
                        continue;
                    };
                    let is_nan = |bits: u64| {
                        to.is_float() && Constant::from_bits(*to, bits).as_float().is_nan()
                    };
                    assert!(
                        found == expected || (is_nan(found) && is_nan(expected)),
                        "`{operation}`, {from} to {to}, {width} lanes, {tier:?}: {found:#x} is not {expected:#x}"
                    );
                }
            }
        }
    }
}

/// A store of consecutive narrow elements packs them with a byte shuffle, which came with SSSE3.
#[test]
fn a_copy_of_every_element_type_keeps_its_bytes() {
    let mut random = Rng::with_seed(2);
    let input = Vec::from_iter((0..INPUT_LEN).map(|_| random.u32(..)));
    for &element in
        Scalar::ALL.iter().filter(|&&scalar| !matches!(scalar, Scalar::Bool | Scalar::I4x2))
    {
        let text = format!(
            "ptoir 2\ntarget ascend950\nsimt(128) @k(%input: gm<u32>, %output: gm<u64>) {{
            %thread: u32 = pto.id.thread_idx.x
            %from: gm<{element}> = pto.buffer.cast %input
            %to: gm<{element}> = pto.buffer.cast %output
            %x: {element} = pto.mem.load %from, %thread
            pto.mem.store %to, %thread, %x\n}}"
        );
        let (module, len) = (verified(&text).unwrap(), (THREADS * element.bits() / 8) as usize);
        for (tier, width) in processors()
            .into_iter()
            .flat_map(|p| [(p, 4), (p, 16)])
            .chain(second_tiers().map(|tier| (tier, 32)))
        {
            let output = run(&module, tier, width, THREADS, &input).unwrap();
            let found = output.into_iter().flat_map(u64::to_ne_bytes).take(len);
            let expected = input.iter().flat_map(|word| word.to_ne_bytes()).take(len);
            assert!(found.eq(expected), "{element}, {width} lanes, {tier:?}");
        }
    }
}

#[test]
fn random_programs_agree_with_the_interpreter() {
    for seed in crate::seeds() {
        let mut random = Rng::with_seed(seed);
        let module = verified(&generate::program(&mut random)).unwrap();
        let input = Vec::from_iter((0..INPUT_LEN).map(|_| random.u32(..) >> random.u32(..32)));
        let expected = interpret::run(module.kernel(), THREADS, &input);
        let tier = random.choice(processors()).unwrap();
        let width = random.choice(crate::LANE_WIDTHS).unwrap();
        let found = run(&module, tier, width, THREADS, &input).ok();
        assert!(found == expected, "seed {seed}, {width} lanes, {tier:?}");
    }
}
