//! The files that surround the kernels: headers, the build file and the README. Their text is in `support/`.

use std::collections::HashSet;

use itertools::Itertools;
use pto_ir::chip::{Family, Target};

use crate::run::{Action, Launch, Run, Step};
use crate::source::Source;
use crate::{Platform, cuda};

/// Each file's path in an export, and its text.
macro_rules! texts {
    ($($folder:literal => $place:literal: $($name:literal)*;)*) => {
        &[$($((concat!($place, $name), include_str!(concat!("../support/", $folder, $name))),)*)*]
    };
}

type Texts = &'static [(&'static str, &'static str)];

const COMMON: Texts = texts! {
    "" => "support/": "buffer.h" "compare.h" "digits.h" "memory.h" "message.h" "narrow.h" "processes.h" "replay.h" "scalar.h" "signals.h" "team.h";
};
const CUDA: Texts = texts! {
    "cuda/" => "": "Makefile" "README.md" "run-on-gpu.sh";
    "cuda/" => "support/": "atomics.h" "collectives.h" "device.h" "host.h" "launch.h" "platform.h" "shmem.h" "warp.h";
    "cuda/emulation/" => "emulation/": "cuda/atomic" "cuda_bf16.h" "cuda_fp16.h" "cuda_runtime.h" "nvshmem.h" "nvshmem_host.h" "nvshmemx.h" "scheduler.h";
};
const ASCEND: Texts = texts! {
    "ascend/" => "": "Makefile" "README.md";
    "ascend/" => "support/": "communication.h" "device.h" "fifos.h" "host.h" "instructions.h" "platform.h" "simt.h" "tiles.h" "views.h";
    "ascend/declarations/" => "declarations/": "acl/acl.h" "compiler.h" "kernel_operator.h" "pto/pto-inst.hpp" "shmem.h" "simt_api/asc_simt.h";
};

/// `launchers` are their declarations.
pub(crate) fn files(
    platform: Platform,
    run: &Run<'_>,
    kernels: &[Source],
    launchers: &str,
) -> Vec<(String, Vec<u8>)> {
    let target: Target = run.target;
    let record: &str = match (run.hosts.is_empty(), run.was_checked) {
        (true, _) => {
            "It holds one kernel, which has been neither run nor checked. So it has no replay, and of the commands below only those that build or check apply."
        }
        (false, true) => "The run passed check mode, with the kernels as they are exported.",
        (false, false) => {
            "The run was not checked for races. To check the kernels as they are exported, add `--mode check`."
        }
    };
    let record: String = match &run.allowed_warnings[..] {
        [] => record.into(),
        codes => format!(
            "{record} **These warnings were turned off: `{}`.**",
            codes.iter().format("`, `")
        ),
    };
    let fields: [(&str, String); 7] = [
        ("@PES@", run.hosts.len().max(1).to_string()),
        ("@RECORD@", record),
        ("@CHIP@", target.to_string()),
        (
            "@ARCHITECTURE@",
            if target.chip().family == Family::Ascend910 { "c220" } else { "c310" }.into(),
        ),
        ("@COLLECTIVE_LAUNCH@", u8::from(!waits_side_by_side(run)).to_string()),
        ("@GOAL@", if run.hosts.is_empty() { "kernels" } else { "replay" }.into()),
        ("@KERNELS@", kernels.iter().map(|source| &source.path).join(" ")),
    ];
    let fill = |text: &str| {
        fields.iter().fold(text.to_owned(), |text, (field, value)| text.replace(field, value))
    };
    let own: Texts = if platform == Platform::Cuda { CUDA } else { ASCEND };
    let mut files: Vec<(String, String)> =
        COMMON.iter().chain(own).map(|&(path, text)| (path.into(), fill(text))).collect();
    files.push((
        "kernels.h".into(),
        fill(include_str!("../support/kernels.h")).replace("@LAUNCHERS@\n", launchers),
    ));
    if platform == Platform::Cuda {
        let includes: String =
            kernels.iter().map(|source| format!("#include \"{}\"\n", source.path)).collect();
        files.push((
            "kernels.cu".into(),
            include_str!("../support/cuda/kernels.cu").replace("@INCLUDES@\n", &includes),
        ));
    }
    files.into_iter().map(|(path, text)| (path, text.into())).collect()
}

/// Whether a PE launches kernels that wait on several streams. NVSHMEM's own launch would run them one after another.
fn waits_side_by_side(run: &Run<'_>) -> bool {
    let waits: Vec<bool> =
        run.kernels.iter().map(|kernel| cuda::kernel::waits(kernel.module)).collect();
    let stream = |step: &Step| match step.action {
        Action::Launch(Launch { kernel, stream, .. })
        | Action::Query { launch: Launch { kernel, stream, .. }, .. } => {
            waits[kernel].then_some(stream)
        }
        _ => None,
    };
    run.hosts
        .iter()
        .any(|steps| steps.iter().filter_map(stream).collect::<HashSet<usize>>().len() > 1)
}
