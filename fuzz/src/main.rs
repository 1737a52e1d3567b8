//! Takes any text as far as it gets without running: through the parser, the verifier, lowering and both exports.

#![no_main]

#[path = "../../pto-cli/tests/fuzz/mutate.rs"]
mod mutate;

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use pto_export::run::{Kernel, Run};
use pto_export::{Files, Options, Platform, Prepared};
use pto_ir::chip::Target;
use pto_ir::ir::Module;
use pto_ir::{Diagnostic, Locations};

const MTE_LIMIT: u64 = 16 << 10;

fn export(module: &Module, platform: Platform, target: Target) -> Result<Files, Diagnostic> {
    let options = Options { platform, adds_quiets: true, overlapping: Vec::new() };
    let lower = |module: Module| pto_ir::lower(&pto_ir::verify(module)?, target, MTE_LIMIT);
    let Prepared { module, refusals } = pto_export::prepare(module.clone(), &options, &lower)?;
    Files::of(platform, &Run::of_kernel(Kernel { module: &module, refusals: &refusals }, target))
}

/// A report must be printable, and must never blame the compiler.
fn report(error: Diagnostic) {
    let text: String = error.to_string();
    assert!(
        text.starts_with("error[")
            && error.each().iter().all(|one| one.code().name() != "internal"),
        "{text}"
    );
}

fn try_out(text: &str) -> Result<(), Diagnostic> {
    let module: Module = pto_ir::parse(text, "input", Locations::AsStated)?;
    pto_ir::verify(module.clone())?;
    for again in [module.to_string(), pto_ir::format(text)] {
        let read: Module =
            pto_ir::parse(&again, "input", Locations::AsStated).expect("printed text parses");
        pto_ir::verify(read).expect("printed text verifies");
    }
    let target: Target = module.target.unwrap_or(Target::ALL[text.len() % Target::ALL.len()]);
    for platform in [Platform::Cuda, Platform::Ascend] {
        export(&module, platform, target).err().into_iter().for_each(report);
    }
    Ok(())
}

fuzz_target!(|text: &str| try_out(text).unwrap_or_else(report));

// Changes to bytes rarely get past the parser, so most mutations know the syntax.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    static MUTATOR: LazyLock<mutate::Mutator> = LazyLock::new(mutate::Mutator::new);
    let mut random = fastrand::Rng::with_seed(seed.into());
    let text: Option<&str> = str::from_utf8(&data[..size])
        .ok()
        .filter(|text| text.lines().count() > 2 && random.u8(..3) > 0);
    match text
        .map(|text| MUTATOR.mutate(text, &mut random))
        .filter(|mutant| mutant.len() <= max_size)
    {
        Some(mutant) => {
            data[..mutant.len()].copy_from_slice(mutant.as_bytes());
            mutant.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});
