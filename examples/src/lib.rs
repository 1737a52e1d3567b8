//! What the examples share: helpers for kernels, and the checking and reporting of results.

pub mod attention;
pub mod bandwidth;
pub mod gemm;
pub mod gemm_allreduce;
pub mod ll_allreduce;
pub mod top_k;

use std::fmt::Debug;
use std::process::ExitCode;

use pto_runtime::prelude::*;

/// The PE after this one, in a ring of all PEs.
#[device]
pub fn next_pe() -> u32 {
    (my_pe() + 1) % n_pes()
}

/// The PE before this one, in a ring of all PEs.
#[device]
pub fn previous_pe() -> u32 {
    (my_pe() + n_pes() - 1) % n_pes()
}

/// Parses a size on the command line.
pub fn size() -> clap::builder::RangedU64ValueParser<usize> {
    clap::builder::RangedU64ValueParser::new().range(..=1 << 24)
}

/// Parses a size that a kernel cannot do without.
pub fn positive_size() -> clap::builder::RangedU64ValueParser<usize> {
    size().range(1..)
}

/// `len` small whole numbers that differ from PE to PE. Their sums are exact in any order.
pub fn numbers_of(pe: u32, len: usize) -> Vec<f32> {
    (0..len).map(|i| ((i * 7 + pe as usize * 13) % 251) as f32).collect()
}

/// Whether one PE's result was right; if not, what was wrong with it.
pub type Verdict = std::result::Result<(), String>;

/// Compares a buffer's contents with what the host computed.
pub fn compare<T: PartialEq + Debug>(name: &str, found: &[T], expected: &[T]) -> Verdict {
    compare_by(name, found, expected, T::eq)
}

/// Like [`compare`], for floats that may have been summed in another order.
pub fn compare_closely(name: &str, found: &[f32], expected: &[f32]) -> Verdict {
    compare_by(name, found, expected, |found, expected| {
        (found - expected).abs() <= 1e-4 * (1.0 + expected.abs())
    })
}

fn compare_by<T: Debug>(
    name: &str,
    found: &[T],
    expected: &[T],
    agree: fn(&T, &T) -> bool,
) -> Verdict {
    if let Some(index) =
        found.iter().zip(expected).position(|(found, expected)| !agree(found, expected))
    {
        return Err(format!(
            "{name}[{index}] is {:?}, expected {:?}",
            found[index], expected[index]
        ));
    }
    if found.len() != expected.len() {
        return Err(format!("{name} has {} elements, expected {}", found.len(), expected.len()));
    }
    Ok(())
}

/// Like `print!`, but a reader that has gone, such as `head`, is no error.
pub fn print(text: &str) {
    let _ = std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes());
}

/// Prints the error, and gives its exit status.
pub fn fail(error: &pto_runtime::Error) -> ExitCode {
    eprintln!("{error}");
    error.exit_code().into()
}

/// Runs the program, prints a line for each PE or else the error, and gives the exit status.
pub fn run(world: &World, program: impl Fn(&Pe) -> Result<Verdict> + Sync) -> ExitCode {
    let verdicts = match world.run(|pe| Ok((pe.id(), Some(program(pe)?).filter(|_| pe.has_data()))))
    {
        Ok(verdicts) => verdicts,
        Err(error) => return fail(&error),
    };
    for (pe, verdict) in &verdicts {
        print(&match verdict {
            Some(Ok(())) => format!("[SUCCESS] PE {pe}\n"),
            Some(Err(difference)) => format!("[FAILURE] PE {pe}: {difference}\n"),
            None => format!("[UNCHECKED] PE {pe}: no data was computed\n"),
        });
    }
    if verdicts.iter().flat_map(|(_, verdict)| verdict).all(Verdict::is_ok) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// Makes the code in the manual into doctests.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($page:ident: $path:literal,)*) => {$(
            #[doc = include_str!(concat!("../../", $path))]
            mod $page {}
        )*};
    }

    pages! {
        readme: "README.md",
        tutorial: "docs/tutorial.md",
        language: "docs/language.md",
        ir: "docs/ir.md",
        tile_tutorial: "docs/tile-tutorial.md",
        narrow_types: "docs/narrow-types.md",
        mixed_tutorial: "docs/mixed-tutorial.md",
        shmem: "docs/shmem.md",
        porting: "docs/porting.md",
        debugging: "docs/debugging.md",
        tuning: "docs/tuning.md",
        timing_model: "docs/timing-model.md",
        advice: "docs/advice.md",
        export: "docs/export.md",
    }
}
