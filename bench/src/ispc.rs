//! Peers that are ISPC programs.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use libloading::Library;

/// Every kernel takes its output, its input, and two numbers.
type Kernel = unsafe extern "C" fn(*mut u8, *const u8, u32, u32);

/// `peers/simt.ispc`, built for one target.
pub(crate) struct Program(Library);

/// The host's widest instructions, with one and with two registers for a value.
fn targets() -> &'static [&'static str] {
    let is_limited = std::env::var("PTO_TEST_INSTRUCTIONS").is_ok_and(|limit| limit == "AVX2");
    match is_x86_feature_detected!("avx512bw") && !is_limited {
        true => &["avx512skx-i32x16", "avx512skx-i16x32"],
        false => &["avx2-i32x8", "avx2-i32x16"],
    }
}

fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    ensure!(
        command.status().with_context(|| format!("cannot start {name}"))?.success(),
        "{name} failed"
    );
    Ok(())
}

impl Program {
    /// One for each target. `fuses` lets ISPC fuse a product and a sum, which Rust never does by itself.
    pub(crate) fn build_all(fuses: bool) -> Result<Vec<Self>> {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers/simt.ispc");
        let build = |target: &&str| {
            let library =
                std::env::current_exe()?.with_file_name(format!("simt-{target}-{fuses}.so"));
            if library.metadata().and_then(|built| built.modified()).ok()
                < Some(source.metadata()?.modified()?)
            {
                let object = library.with_extension("o");
                run(Command::new(crate::conda_path("bin/ispc")?)
                    .args(["-O3", "--pic", "--woff", &format!("--target={target}")])
                    .args((!fuses).then_some("--opt=disable-fma"))
                    .arg(&source)
                    .arg("-o")
                    .arg(&object))?;
                run(Command::new("cc").arg("-shared").arg(&object).arg("-o").arg(&library))?;
            }
            // SAFETY: the library runs nothing as it is loaded.
            Ok(Self(unsafe { Library::new(library) }?))
        };
        targets().iter().map(build).collect()
    }

    /// # Safety
    /// The buffers must have the types and the lengths that the kernel takes for these numbers.
    pub(crate) unsafe fn call<O, I>(
        &self,
        name: &str,
        output: &mut [O],
        input: &[I],
        [len, size]: [u32; 2],
    ) -> Result<()> {
        // SAFETY: every kernel has this signature, and the caller vouches for the buffers.
        unsafe {
            self.0.get::<Kernel>(name.as_bytes())?(
                output.as_mut_ptr().cast(),
                input.as_ptr().cast(),
                len,
                size,
            )
        };
        Ok(())
    }
}
