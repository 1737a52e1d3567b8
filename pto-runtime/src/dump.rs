//! Writes out the stages of each kernel's compilation.

use std::collections::HashMap;
use std::fmt::Display;

use parking_lot::Mutex;
use pto_codegen::{Listings, Program, Variant};
use pto_ir::Diagnostic;
use pto_math::InstructionSet;

use crate::Dump;
use crate::kernels::{self, Definition, Kernel, KernelId};
use crate::options::Settings;
use crate::outputs::cannot_write;

/// Remembers which kernels a world has dumped.
#[derive(Default)]
pub(crate) struct Dumper(Mutex<HashMap<KernelId, Dumped>>);

struct Dumped {
    name: String,
    /// The name of its files, without their extension.
    stem: String,
    /// Launches of different shapes may each need a compilation.
    compilations: Vec<&'static Kernel>,
}

impl Dumper {
    /// Compiles afresh, because an earlier world may have cached the kernel without listings.
    pub(crate) fn dump(
        &self,
        settings: &Settings,
        definition: Definition<'_>,
        variant: Variant,
        export: Option<&pto_export::Options>,
    ) -> Result<(), Diagnostic> {
        if settings.dump.is_empty() || definition.host_call.is_some() {
            return Ok(());
        }
        let mut dumped = self.0.lock();
        if dumped.contains_key(definition.id) {
            return Ok(());
        }
        let module = (definition.build)();
        let name = module.kernel().name.clone();
        let stem = match dumped.values().filter(|earlier| earlier.name == name).count() {
            0 => name.clone(),
            earlier => format!("{name}.{earlier}"),
        };
        dumped.insert(
            definition.id.clone(),
            Dumped { name, stem: stem.clone(), compilations: Vec::new() },
        );

        let wants = |stage| settings.dump.contains(&stage);
        let write = |stage, extension: &str, text: &dyn Display| match wants(stage) {
            true => write(settings, &format!("{stem}.{extension}"), &text.to_string()),
            false => Ok(()),
        };
        write(Dump::Ir, "ptoir", &module)?;
        let lowered = kernels::prepare(module, settings, variant, export)?.module;
        write(Dump::Lowered, "lowered.ptoir", &lowered)?;
        if wants(Dump::Clif) || wants(Dump::Asm) || wants(Dump::Rust) {
            let mut listings = Listings { clif: Some(String::new()), asm: Some(String::new()) };
            let program = Program::compile(&lowered, variant, &mut listings)?;
            write(Dump::Clif, "clif", &listings.clif.unwrap_or_default())?;
            write(Dump::Asm, "s", &listings.asm.unwrap_or_default())?;
            write(Dump::Rust, "rs", &source(&program))?;
        }
        Ok(())
    }

    pub(crate) fn note_launch(
        &self,
        settings: &Settings,
        definition: Definition<'_>,
        kernel: &'static Kernel,
    ) {
        if settings.dump.contains(&Dump::Rust)
            && let Some(Dumped { compilations, .. }) = self.0.lock().get_mut(definition.id)
            && !compilations.iter().any(|&known| std::ptr::eq(known, kernel))
        {
            compilations.push(kernel);
        }
    }

    /// At the end of a run: says which tier each kernel ran on.
    pub(crate) fn dump_tiers(&self, settings: &Settings) -> Result<(), Diagnostic> {
        let dumped = self.0.lock();
        let mut launched = Vec::from_iter(dumped.values().filter(|it| !it.compilations.is_empty()));
        launched.sort_by_key(|it| &it.stem);
        launched.into_iter().try_for_each(|Dumped { name, stem, compilations }| {
            let line = |kernel: &&Kernel| {
                format!("`{name}` ran on {}\n", kernel.tiers.describe(&kernel.program))
            };
            write(
                settings,
                &format!("{stem}.tier.txt"),
                &String::from_iter(compilations.iter().map(line)),
            )
        })
    }
}

/// The second tier's source for this host, or a comment that says why there is none.
pub(crate) fn source(program: &Program) -> String {
    program
        .source(InstructionSet::host())
        .unwrap_or_else(|why| format!("// There is no source, because {why}.\n"))
}

fn write(settings: &Settings, file: &str, text: &str) -> Result<(), Diagnostic> {
    let Some(directory) = &settings.dump_dir else {
        eprintln!("// {file}\n{text}");
        return Ok(());
    };
    let path = directory.join(file);
    std::fs::create_dir_all(directory)
        .and_then(|()| std::fs::write(&path, text))
        .map_err(|error| cannot_write(&path, &error))
}
