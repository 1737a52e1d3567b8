//! What the platforms' printers share: a kernel's names, and the signature of its launcher.

use itertools::Itertools;
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{Entity, Function, FunctionId, Module, Opcode, Scope, Table};

use crate::cpp::{Names, Refusal, comment_text, parameters, source_line};

/// A launcher's own parameters.
pub(crate) const LAUNCHER_NAMES: [&str; 3] = ["stream", "blocks", "threads"];

/// A file of text, by its path within the export.
pub(crate) struct Source {
    pub(crate) path: String,
    pub(crate) text: String,
}

/// A kernel that is being printed.
pub(crate) struct Draft<'a> {
    pub(crate) name: &'a str,
    pub(crate) launcher: &'a str,
    /// Those of all the export's functions.
    pub(crate) names: &'a mut Names,
}

impl Draft<'_> {
    pub(crate) fn function_names(&mut self, module: &Module) -> Table<FunctionId, String> {
        let name = |(id, function): (FunctionId, &Function)| match id.index() {
            0 => self.name.into(),
            _ => self.names.fresh(&function.name),
        };
        module.functions.iter().map(name).collect()
    }

    /// The signature of the function that the host calls.
    pub(crate) fn launcher(&self, kernel: &Function) -> String {
        let grid: &str = if kernel.mode.is_simt() {
            "rs::Dim3 blocks, rs::Dim3 threads"
        } else {
            "rs::Dim3 blocks"
        };
        let own =
            parameters(kernel, &LAUNCHER_NAMES).0.into_iter().map(|parameter| parameter.on_host());
        format!(
            "int {}({})",
            self.launcher,
            ["rs::Stream stream".into(), grid.into()].into_iter().chain(own).join(", ")
        )
    }
}

/// The first line of a kernel's file.
pub(crate) fn heading(Function { name, location, .. }: &Function) -> String {
    let origin: String = format!(
        "`{name}`, exported from {} by PTO for Rust.",
        source_line(&location.file, location.line)
    );
    format!("// {}\n", comment_text(&origin))
}

pub(crate) fn any_operation(module: &Module, is_meant: impl Fn(Opcode) -> bool) -> bool {
    module
        .functions
        .iter()
        .any(|(_, function)| function.body.contains(&|kind| kind.opcode().is_some_and(&is_meant)))
}

/// In a block of several warps, both libraries share a `_warp` call's copy among 32 lanes, even if the last warp has fewer.
pub(crate) fn check_whole_warps(module: &Module, threads: u64) -> Result<(), Refusal> {
    let is_ragged: bool = threads > WARP_SIZE.into() && !threads.is_multiple_of(WARP_SIZE.into());
    if is_ragged && any_operation(module, |opcode| opcode.row().scope == Scope::Warp) {
        let reason: String = format!(
            "the library's `_warp` calls count on whole warps, but this block has {threads} threads"
        );
        return Err(Refusal::new(reason, "round the block up to a multiple of 32"));
    }
    Ok(())
}
