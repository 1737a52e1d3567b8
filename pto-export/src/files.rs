//! All the files of an export.

use std::collections::HashSet;
use std::path::Path;

use itertools::Itertools;
use pto_ir::ir::Function;
use pto_ir::{Diagnostic, Location};

use crate::cpp::{Names, Refusal, parameters};
use crate::run::{Action, Kernel, Launch, Run, Step};
use crate::source::{Draft, Source};
use crate::{Platform, ascend, cuda, folder, replay, support};

/// An export that has been printed, and not yet written.
pub struct Files {
    kernels: Vec<Source>,
    others: Vec<(String, Vec<u8>)>,
}

impl Files {
    /// Prints a run. The error lists every line that the platform refuses.
    pub fn of(platform: Platform, run: &Run<'_>) -> Result<Self, Diagnostic> {
        let (mut names, mut header, mut refusals) =
            (Names::default(), String::new(), Vec::<Diagnostic>::new());
        let (mut kernels, mut launchers) = (Vec::<Source>::new(), Vec::<String>::new());
        for &kernel in &run.kernels {
            let function: &Function = kernel.module.kernel();
            let name: String = names.fresh(&function.name);
            let launcher: String = names.fresh(&format!("launch_{name}"));
            let mut draft = Draft { name: &name, launcher: &launcher, names: &mut names };
            if platform == Platform::Ascend {
                header += &ascend::kernel::overlap_comment(kernel);
            }
            header += &format!("{};\n", draft.launcher(function));
            print(platform, kernel, &mut draft)
                .map_or_else(|errors| refusals.extend(errors), |sources| kernels.extend(sources));
            launchers.push(launcher);
        }
        refusals.extend(refused_launches(platform, run));
        // A statement of the source may be many in the IR, in several kernels.
        let key = |error: &Diagnostic| {
            (error.location().map(|at| (at.file.clone(), at.line)), error.message().to_owned())
        };
        if let Some(error) = Diagnostic::join(refusals.into_iter().unique_by(key)) {
            return Err(error);
        }
        let mut others: Vec<(String, Vec<u8>)> = support::files(platform, run, &kernels, &header);
        if !run.hosts.is_empty() {
            let (text, data): (String, Vec<Vec<u8>>) = replay::program(run, &launchers);
            others.push(("replay.cpp".into(), text.into()));
            others.extend(
                data.into_iter().enumerate().map(|(pe, bytes)| (format!("data/pe{pe}.bin"), bytes)),
            );
        }
        Ok(Self { kernels, others })
    }

    /// The kernels' own source, one file after another.
    pub fn kernel_text(&self) -> String {
        self.kernels.iter().map(|source| &source.text).join("\n")
    }

    /// Writes them to a folder that is missing, is empty, or holds an unchanged export.
    pub fn write(mut self, folder: &Path) -> Result<(), Diagnostic> {
        self.others
            .extend(self.kernels.into_iter().map(|Source { path, text }| (path, text.into())));
        folder::write(folder, &self.others)
    }
}

fn print(
    platform: Platform,
    Kernel { module, refusals, .. }: Kernel<'_>,
    draft: &mut Draft<'_>,
) -> Result<Vec<Source>, Vec<Diagnostic>> {
    let kernel: &Function = module.kernel();
    if let Some(parameter) =
        parameters(kernel, &[]).0.iter().find(|parameter| !parameter.comes_from_host())
    {
        let reason: String = format!("an exported kernel cannot take a `{}`", parameter.ty);
        let help: &str = "pass only numbers and buffers; the CCU needs a host program of its own, so use the collective without it";
        return Err(vec![Refusal::new(reason, help).at(&kernel.location)]);
    }
    let printed: Result<Vec<Source>, Vec<Diagnostic>> = match platform {
        Platform::Cuda => cuda::kernel::print(module, draft),
        Platform::Ascend => ascend::kernel::print(module, draft),
    };
    match refusals {
        [] => printed,
        _ => Err(refusals.iter().cloned().chain(printed.err().into_iter().flatten()).collect()),
    }
}

fn refused_launches(platform: Platform, run: &Run<'_>) -> Vec<Diagnostic> {
    let mut seen: HashSet<(usize, [[u32; 3]; 2], &std::panic::Location<'_>)> = HashSet::new();
    let refuse = |Step { action, site }: &'_ Step| {
        let &Action::Launch(Launch { kernel, grid, .. }) = action else { return None };
        seen.insert((kernel, [grid.blocks, grid.threads], *site)).then_some(())?;
        let outcome: Result<(), Refusal> = match platform {
            Platform::Cuda => cuda::kernel::check_launch(run.kernels[kernel].module, grid),
            Platform::Ascend => ascend::kernel::check_launch(run.kernels[kernel].module, grid),
        };
        Some(outcome.err()?.at(&Location::of_host(site)))
    };
    run.hosts.iter().flatten().filter_map(refuse).collect()
}
