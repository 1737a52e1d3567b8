//! The passes that come before source for Ascend is printed.

use pto_ir::ir::{Module, SyncOp};
use pto_ir::{Diagnostic, Lowered};

use super::{flags, regions, scales, scratch, tiles};
use crate::{Lower, Options, quiets};

pub(crate) fn run(
    original: &Lowered,
    options: &Options,
    lower: Lower<'_>,
) -> Result<Lowered, Vec<Diagnostic>> {
    let broken_rules: Vec<Diagnostic> = pto_ir::rules::warnings(original);
    if !broken_rules.is_empty() {
        return Err(broken_rules.into_iter().map(Diagnostic::into_error).collect());
    }
    bridge(Module::clone(original), options, lower).map_err(|error| vec![error])
}

fn bridge(mut module: Module, options: &Options, lower: Lower<'_>) -> Result<Lowered, Diagnostic> {
    for function in module.functions.values_mut().filter(|_| options.adds_quiets) {
        // CANN's SIMT side has no `quiet`, and copies by plain stores.
        quiets::add(
            function,
            if function.mode.is_simt() { SyncOp::ThreadFence } else { SyncOp::Quiet },
        );
    }
    // Hand-written IR may have its own flags, and SIMT code has no pipes.
    if module.has_flags || module.kernel().mode.is_simt() {
        return lower(module);
    }
    scratch::add(&mut module);
    for function in module.functions.values_mut().filter(|function| !function.mode.is_simt()) {
        regions::make_explicit(function);
        tiles::pad_rows(function);
    }
    flags::insert(lower(module)?.rewrite(scales::place)?, &options.overlapping)
}
