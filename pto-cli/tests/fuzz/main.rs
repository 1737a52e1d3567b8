//! Fuzzes the parser, the verifier, the code generator and the device with mutants of real kernels.
//!
//! Whatever the verifier accepts must compile and run to a result or an ordinary error. `.ci/fuzz`
//! searches for longer, from more kernels. Each text is saved before it is tried, in case of a crash.

mod mutate;

use std::path::Path;

use pto_runtime::prelude::*;
use pto_runtime::{Ir, IrArgument, ParameterKind};

const LEN: usize = 4096;

fn argument<'w>(
    pe: &Pe<'w>,
    kind: ParameterKind,
    element: &str,
    number: u8,
) -> Result<IrArgument<'w>> {
    macro_rules! by_type {
        ($($ty:ident)*) => {
            match (kind, element) {
                (ParameterKind::Ccu, _) => (&pe.ccu(Collective::Broadcast)?).into(),
                $(
                    (ParameterKind::Scalar, stringify!($ty)) => bytemuck::pod_read_unaligned::<$ty>(&u64::from(number).to_le_bytes()[..size_of::<$ty>()]).into(),
                    (_, stringify!($ty)) => (&pe.symmetric_zeroed::<$ty>(LEN)?).into(),
                )*
                _ => (number % 2 == 1).into(),
            }
        };
    }
    Ok(
        by_type!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64 half2 bf16x2 f8e4m3 f8e5m2 f8e8m0 hif8 f4e2m1x2 f4e1m2x2 i4x2),
    )
}

/// Says whether the verifier accepts it.
fn try_out(text: &str, random: &mut fastrand::Rng) -> bool {
    let ir = match Ir::read(text, "mutant") {
        Ok(ir) => ir,
        Err(error) => {
            assert!(error.to_string().starts_with("error["));
            return false;
        }
    };
    assert_eq!(ir.to_string().parse::<Ir>().unwrap(), ir);
    Ir::read(&Ir::format(text, "mutant").unwrap(), "formatted").unwrap();
    let (mode, numbers) =
        (random.choice([Mode::Run, Mode::Run, Mode::Check, Mode::Time]).unwrap(), random.u64(..));
    let threads =
        ir.launch_bounds().map_or(1, |bound| bound.min(random.choice([1, 32, 40, 64]).unwrap()));
    let world = World::new(2)
        .default_target(ir.target().unwrap_or_default())
        .workers(1)
        .quiet(true)
        .step_limit(300);
    let outcome = world.mode(mode).no_data(mode == Mode::Time && random.bool()).run(|pe| {
        let (parameters, mut numbers) = (ir.parameters(), fastrand::Rng::with_seed(numbers));
        let arguments = parameters.iter().map(|parameter| {
            argument(
                pe,
                parameter.kind(),
                parameter.element(),
                numbers.choice([0, 1, 1, 2, 5, 32]).unwrap(),
            )
        });
        ir.launch(pe, 2, threads, &arguments.collect::<Result<Vec<_>>>()?)
    });
    if let Err(error) = outcome {
        assert!(!["internal", "host-panic"].contains(&error.code()), "{error}");
    }
    true
}

fn texts_in(folder: &Path) -> Vec<String> {
    let mut paths =
        Vec::from_iter(std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    paths.into_iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

fn setting<T: std::str::FromStr>(variable: &str, default: T) -> T {
    std::env::var(variable).ok().and_then(|text| text.parse().ok()).unwrap_or(default)
}

#[test]
fn no_mutant_harms_the_host() {
    let mut corpus = texts_in(&setting(
        "PTO_FUZZ_CORPUS",
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/corpus"),
    ));
    let (first, rounds) = (setting("PTO_FUZZ_SEED", 0u64), setting("PTO_FUZZ_ROUNDS", 1500u64));
    let (mutator, mut accepted) = (mutate::Mutator::new(), 0);
    let last = Path::new(env!("CARGO_TARGET_TMPDIR")).join("last-mutant.ptoir");
    for seed in first..first + rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let parent = random.usize(..corpus.len());
        let text = mutator.mutate(&corpus[parent], &mut random);
        std::fs::write(&last, &text).unwrap();
        if try_out(&text, &mut random) {
            accepted += 1;
            // Mutations add up.
            corpus.extend((text.len() < 2 * corpus[parent].len().min(4000)).then_some(text));
        }
    }
    assert!(accepted > rounds / 10, "only {accepted} mutants got past the verifier");
    eprintln!("{accepted} of {rounds} mutants ran");
}

/// The corpus is also where a find is kept, once it is mended.
#[test]
fn the_corpus_itself_runs_in_every_mode() {
    for text in texts_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/corpus")) {
        assert!((0..12).all(|seed| try_out(&text, &mut fastrand::Rng::with_seed(seed))), "{text}");
    }
}
