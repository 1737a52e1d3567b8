//! Writes out the stages of each kernel's compilation.

use std::collections::HashMap;
use std::fmt::Display;

use parking_lot::Mutex;
use pto_codegen::{Listings, Program, Variant};
use pto_ir::Diagnostic;

use crate::Dump;
use crate::kernels::{self, Definition, KernelId};
use crate::options::Settings;
use crate::outputs::cannot_write;

/// Remembers which kernels a world has dumped, and their names.
#[derive(Default)]
pub(crate) struct Dumper(Mutex<HashMap<KernelId, String>>);

impl Dumper {
    /// Compiles afresh, because an earlier world may have cached the kernel without listings.
    pub(crate) fn dump(
        &self,
        settings: &Settings,
        definition: Definition<'_>,
        variant: Variant,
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
        let stem = match dumped.values().filter(|&earlier| *earlier == name).count() {
            0 => name.clone(),
            earlier => format!("{name}.{earlier}"),
        };
        dumped.insert(definition.id.clone(), name);

        let wants = |stage| settings.dump.contains(&stage);
        let write = |stage, extension: &str, text: &dyn Display| match wants(stage) {
            true => write(settings, &format!("{stem}.{extension}"), &text.to_string()),
            false => Ok(()),
        };
        write(Dump::Ir, "ptoir", &module)?;
        let lowered = kernels::lower(module, settings, variant)?;
        write(Dump::Lowered, "lowered.ptoir", &*lowered)?;
        if wants(Dump::Clif) || wants(Dump::Asm) {
            let mut listings = Listings { clif: Some(String::new()), asm: Some(String::new()) };
            Program::compile(&lowered, variant, &mut listings)?;
            write(Dump::Clif, "clif", &listings.clif.unwrap_or_default())?;
            write(Dump::Asm, "s", &listings.asm.unwrap_or_default())?;
        }
        Ok(())
    }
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
