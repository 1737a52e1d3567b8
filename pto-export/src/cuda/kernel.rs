//! A kernel's functions and its launcher, and what CUDA asks of them.

use std::fmt::Write;

use itertools::Itertools;
use pto_ir::ir::{
    Bank, Effect, Entity, ExecutionMode, Function, FunctionId, Intrinsic, Module, Opcode, Operand,
    Statement, StatementKind, SyncOp, Table,
};
use pto_ir::{Diagnostic, Lowered};

use super::dialect::{Cuda, no_tiles};
use crate::cpp::{Printer, Refusal, parameters};
use crate::run::Grid;
use crate::source::{Draft, LAUNCHER_NAMES, Source, any_operation, check_whole_warps, heading};

const MAX_THREADS: u32 = 1024;
const MAX_THREADS_ALONG_Z: u32 = 64;
const MAX_BLOCKS_ALONG_Y_OR_Z: u32 = 65535;
/// What the largest GPUs give a block.
const MAX_SHARED_KIB: u64 = 227;

/// Whether NVSHMEM must launch the kernel, with all its blocks resident at once.
pub(crate) fn waits(module: &Module) -> bool {
    any_operation(module, |opcode| opcode.row().waits)
}

/// Whether every block of a vector kernel makes a call for the PE. On a GPU, each would count by itself.
fn meets_as_a_launch(kernel: &Function) -> bool {
    let meets = |kind: &StatementKind| {
        matches!(
            kind.opcode(),
            Some(
                Opcode::Sync(SyncOp::BarrierAll | SyncOp::SyncAll)
                    | Opcode::Intrinsic(Intrinsic::Team(..))
            )
        )
    };
    !kernel.mode.is_simt() && kernel.body.contains(&meets)
}

/// What is wrong with blocks of this shape.
fn check_threads(module: &Module, threads @ [.., depth]: [u32; 3]) -> Result<(), Refusal> {
    let count: u64 =
        threads.into_iter().fold(1, |count, extent| count.saturating_mul(extent.into()));
    if count > MAX_THREADS.into() || depth > MAX_THREADS_ALONG_Z {
        let reason: String = format!(
            "a CUDA block has at most {MAX_THREADS} threads, and {MAX_THREADS_ALONG_Z} along z, but this one has {}",
            if count > MAX_THREADS.into() { count } else { depth.into() }
        );
        return Err(Refusal::new(reason, "use more blocks of fewer threads"));
    }
    check_whole_warps(module, count)
}

fn check_shared_memory(module: &Lowered) -> Result<(), Refusal> {
    let needed: u64 = module.bytes_in(Bank::Ub).div_ceil(1024);
    if needed <= MAX_SHARED_KIB {
        return Ok(());
    }
    let reason: String = format!(
        "a CUDA block has at most {MAX_SHARED_KIB} KiB of shared memory, but this kernel needs {needed} KiB of UB"
    );
    Err(Refusal::new(reason, "make its buffers smaller"))
}

pub(crate) fn check_launch(module: &Module, Grid { blocks, threads }: Grid) -> Result<(), Refusal> {
    if blocks[1].max(blocks[2]) > MAX_BLOCKS_ALONG_Y_OR_Z {
        let reason: String =
            format!("a CUDA grid has at most {MAX_BLOCKS_ALONG_Y_OR_Z} blocks along y and z");
        return Err(Refusal::new(reason, "lay the blocks out along x"));
    }
    if blocks != [1; 3] && meets_as_a_launch(module.kernel()) {
        let reason: &str =
            "on CUDA, a vector kernel with a barrier or a collective can have only one block";
        return Err(Refusal::new(
            reason,
            "launch one block, or make the call from one block of a SIMT kernel",
        ));
    }
    check_threads(module, threads)
}

/// The shape of a vector kernel's blocks: that of its calls, if it makes any. Every thread then runs the code around them.
fn shape_of_calls(module: &Module) -> Result<[u32; 3], Vec<Diagnostic>> {
    let (mut shape, mut effects, mut refusals) =
        (None::<[u32; 3]>, Vec::<&Statement>::new(), Vec::<Diagnostic>::new());
    module.kernel().body.walk(&mut |statement| match &statement.kind {
        StatementKind::Call { threads, .. } => {
            let known = |extent: &Operand| extent.constant().map(|extent| extent.bits() as u32);
            let own: Option<[u32; 3]> = threads.iter().map(known).collect::<Option<Vec<u32>>>().and_then(|all| all.try_into().ok());
            let outcome: Result<(), Refusal> = match own {
                Some(own) if own == *shape.get_or_insert(own) => check_threads(module, own),
                _ => Err(Refusal::new(
                    "on CUDA, all calls of a vector kernel need one constant `dim3`, which becomes its block",
                    "launch the SIMT function from the host instead",
                )),
            };
            refusals.extend(outcome.err().map(|refusal| refusal.at(&statement.location)));
        }
        StatementKind::Print { .. } => effects.push(statement),
        StatementKind::Operation(operation) if !matches!(operation.opcode.effect(None), Effect::None | Effect::Faults) => {
            effects.push(statement)
        }
        _ => {}
    });
    let reason: &str = "on CUDA, a vector kernel that calls a SIMT function can do nothing else but compute its arguments";
    let refuse = |statement: &Statement| {
        Refusal::new(reason, "move this into the SIMT function").at(&statement.location)
    };
    refusals.extend(effects.into_iter().filter(|_| shape.is_some()).map(refuse));
    if refusals.is_empty() { Ok(shape.unwrap_or([1; 3])) } else { Err(refusals) }
}

pub(crate) fn print(
    module: &Lowered,
    draft: &mut Draft<'_>,
) -> Result<Vec<Source>, Vec<Diagnostic>> {
    let kernel: &Function = module.kernel();
    if kernel.mode == ExecutionMode::Cube {
        return Err(vec![no_tiles("cube cores").at(&kernel.location)]);
    }
    let shape: Result<[u32; 3], Vec<Diagnostic>> =
        if kernel.mode.is_simt() { Ok([1; 3]) } else { shape_of_calls(module) };
    let names: Table<FunctionId, String> = draft.function_names(module);
    let (mut text, mut refusals): (String, Vec<Diagnostic>) =
        (heading(kernel), shape.clone().err().unwrap_or_default());
    let shape: [u32; 3] = shape.unwrap_or([1; 3]);
    refusals.extend(check_shared_memory(module).err().map(|refusal| refusal.at(&kernel.location)));
    text += "#include \"../kernels.h\"\n#include \"../support/device.h\"\n\nnamespace kernels {\n";
    for (id, function) in module.functions.iter().collect_vec().into_iter().rev() {
        let bounds: u32 = match function.mode {
            ExecutionMode::Simt { launch_bounds } => launch_bounds.min(MAX_THREADS),
            _ => shape.iter().product(),
        };
        let head: String = match id.index() {
            0 => format!("__global__ void __launch_bounds__({bounds})"),
            _ => "__device__ inline void".into(),
        };
        let (all, taken) =
            parameters(function, &names.iter().map(|(_, name)| name.as_str()).collect_vec());
        let signature: String =
            all.iter().map(|parameter| parameter.declaration(["", ""])).join(", ");
        match Printer::body(function, &Cuda { functions: &names }, (&all, taken)) {
            Ok(body) => _ = write!(text, "\n{head} {}({signature}) {{\n{body}}}\n", names[id]),
            Err(errors) => refusals.extend(errors),
        }
    }
    let _ = write!(
        text,
        "\n{} {{\n{}}}\n\n}}  // namespace kernels\n",
        draft.launcher(kernel),
        launch(module, draft.name, shape)
    );
    if refusals.is_empty() {
        Ok(vec![Source { path: format!("kernels/{}.cu", draft.name), text }])
    } else {
        Err(refusals)
    }
}

/// The body of the launcher.
fn launch(module: &Lowered, name: &str, [x, y, z]: [u32; 3]) -> String {
    let kernel: &Function = module.kernel();
    let threads: String =
        if kernel.mode.is_simt() { "threads".into() } else { format!("dim3({x}, {y}, {z})") };
    let arguments: String = parameters(kernel, &LAUNCHER_NAMES)
        .0
        .iter()
        .flat_map(|it| it.launch_arguments())
        .map(|it| format!(", {it}"))
        .collect();
    let mut body: String = String::new();
    if meets_as_a_launch(kernel) {
        body +=
            "    if (blocks.x * blocks.y * blocks.z != 1) return cudaErrorInvalidConfiguration;\n";
    }
    let (how, shared): (&str, u64) =
        (if waits(module) { "launch_together" } else { "launch" }, module.bytes_in(Bank::Ub));
    body + &format!(
        "    return rs::{how}(kernels::{name}, stream, blocks, {threads}, {shared}{arguments});\n"
    )
}
