//! A kernel's functions, its entry and its launcher, and what Ascend asks of them.

use std::fmt::Write;
use std::ops::Range;

use itertools::Itertools;
use pto_ir::chip::{Family, WARP_SIZE};
use pto_ir::ir::{
    Bank, Engine, ExecutionMode, Function, FunctionId, Module, Opcode, Operand, Scalar,
    StatementKind, SyncOp, Table, Type,
};
use pto_ir::{Diagnostic, Lowered};

use super::dialect::Tiles;
use super::simt::Simt;
use super::{communication, divergence, fifos, shmem};
use crate::cpp::{Dialect, Names, Parameter, Printer, Refusal, parameters};
use crate::run::{Grid, Kernel};
use crate::source::{Draft, LAUNCHER_NAMES, Source, any_operation, check_whole_warps, heading};

const MAX_BLOCKS: u32 = 65535;
const QUALIFIERS: [&str; 2] = ["__gm__ ", "__ubuf__ "];
/// What an entry takes beside the kernel's own parameters.
const EXTRA_NAMES: [&str; 6] =
    ["rings", "sdma_workspace", "urma_workspace", "threads_x", "threads_y", "threads_z"];
/// The part of UB that CANN SHMEM copies through: at most and at least.
const STAGING_BYTES: [u64; 2] = [16 << 10, 1 << 10];
/// The vendor's tile library may overwrite so much at the top of a 910's UB.
const TOP_OF_UB: u64 = 8 << 10;

fn volume(extents: impl IntoIterator<Item = u32>) -> u64 {
    extents.into_iter().fold(1, |count, extent| count.saturating_mul(extent.into()))
}

/// What is wrong with blocks of so many threads, or of a number that is not known.
fn check_threads(module: &Module, function: &Function, threads: Option<u64>) -> Vec<Refusal> {
    let mut refusals: Vec<Refusal> =
        threads.and_then(|threads| check_whole_warps(module, threads).err()).into_iter().collect();
    let ExecutionMode::Simt { launch_bounds } = function.mode else { return refusals };
    if threads.unwrap_or(launch_bounds.into()) > WARP_SIZE.into()
        && let Some(location) = divergence::partial_warp_calls(function).first()
    {
        let reason: String = format!(
            "CANN's `_warp` calls synchronise the whole block, but some warp may not reach the one at {location}"
        );
        refusals.push(Refusal::new(
            reason,
            "let every warp make the call, if need be with a count of 0, or use blocks of one warp",
        ));
    }
    refusals
}

pub(crate) fn check_launch(module: &Module, Grid { blocks, threads }: Grid) -> Result<(), Refusal> {
    if blocks[1..] != [1, 1] || blocks[0] > MAX_BLOCKS {
        let reason: String =
            format!("on Ascend a grid has one dimension, of at most {MAX_BLOCKS} blocks");
        return Err(Refusal::new(reason, "let each block take several parts in a loop"));
    }
    check_threads(module, module.kernel(), Some(volume(threads)))
        .into_iter()
        .next()
        .map_or(Ok(()), Err)
}

/// What no single operation's printing can see.
fn check(module: &Module) -> Vec<Diagnostic> {
    let has_barrier: bool = any_operation(module, |opcode| {
        matches!(opcode, Opcode::Sync(SyncOp::BarrierAll | SyncOp::SyncAll))
    });
    let mut refusals: Vec<Diagnostic> = Vec::new();
    for (_, function) in module.functions.iter() {
        function.body.walk(&mut |statement| {
            let is_double = |operand: Operand| function.type_of(operand) == Scalar::F64.into();
            let own: Vec<Refusal> = match &statement.kind {
                StatementKind::Call { function, threads, .. } => {
                    let known: Option<Vec<u32>> = threads.iter().map(|extent| Some(extent.constant()?.bits() as u32)).collect();
                    check_threads(module, &module.functions[*function], known.map(volume))
                }
                kind if has_barrier && matches!(kind.opcode(), Some(Opcode::Sync(SyncOp::Cores | SyncOp::MixedCores))) => {
                    vec![Refusal::new("CANN forbids a barrier of the cores in a kernel that has a barrier of the PEs", "use the barrier of the PEs for both")]
                }
                kind if kind.operands().chain(kind.result().map(Operand::Value)).any(is_double) => {
                    vec![Refusal::new("Ascend's cores have no `f64`", "compute in `f32`")]
                }
                _ => Vec::new(),
            };
            refusals.extend(own.into_iter().map(|refusal| refusal.at(&statement.location)));
        });
    }
    refusals
}

/// The part of UB that CANN SHMEM may copy through. It follows the kernel's own, and is empty if the kernel needs none.
fn staging(module: &Lowered) -> Result<Range<u64>, Refusal> {
    let (chip, start) = (module.target.unwrap_or_default().chip(), module.bytes_in(Bank::Ub));
    if !shmem::copies(module) {
        return Ok(start..start);
    }
    let top: u64 = if chip.family == Family::Ascend910 { TOP_OF_UB } else { 0 };
    let has_simt: bool = module.functions.iter().any(|(_, function)| function.mode.is_simt());
    match (chip.capacity(Bank::Ub, has_simt) - top).saturating_sub(start).min(STAGING_BYTES[0]) {
        room if room >= STAGING_BYTES[1] => Ok(start..start + room),
        _ => Err(Refusal::new(
            "CANN's puts and gets copy through UB, but this kernel leaves less than 1 KiB of it free",
            "make a tile smaller",
        )),
    }
}

/// One kernel's file.
struct File<'a> {
    module: &'a Lowered,
    names: Table<FunctionId, String>,
    /// The declarations of the parameters that the launcher adds, with its arguments for them.
    extras: Vec<(&'static str, String)>,
    text: String,
    refusals: Vec<Diagnostic>,
}

impl File<'_> {
    fn parameters(&self, function: &Function) -> (Vec<Parameter>, Names) {
        let functions = self.names.iter().map(|(_, name)| name.as_str());
        parameters(function, &functions.chain(EXTRA_NAMES).collect_vec())
    }

    /// The parameters of an entry.
    fn signature(&self, function: &Function, extras: &[(&str, String)]) -> String {
        let own = self
            .parameters(function)
            .0
            .into_iter()
            .map(|parameter| parameter.declaration(QUALIFIERS));
        own.chain(extras.iter().map(|&(declaration, _)| declaration.into())).join(", ")
    }

    fn body(&mut self, function: &Function) -> String {
        let (all, taken): (Vec<Parameter>, Names) = self.parameters(function);
        let tiles: Option<Tiles<'_>> =
            (!function.mode.is_simt()).then(|| Tiles::new(self.module, function, &self.names));
        let dialect: &dyn Dialect = tiles.as_ref().map_or(&Simt, |tiles| tiles);
        let start: Result<String, Refusal> = if function.mode == ExecutionMode::Vector {
            staging(self.module).map(|Range { start, end }| match end - start {
                0 => String::new(),
                bytes => format!("    aclshmemx_set_mte_config({start}, {bytes}, EVENT_ID0);\n"),
            })
        } else {
            Ok(String::new())
        };
        let parts = [
            start.map_err(|refusal| vec![refusal.at(&function.location)]),
            Printer::body(function, dialect, (&all, taken)),
        ];
        parts
            .into_iter()
            .filter_map(|part| part.map_err(|errors| self.refusals.extend(errors)).ok())
            .collect()
    }
}

pub(crate) fn print(
    module: &Lowered,
    draft: &mut Draft<'_>,
) -> Result<Vec<Source>, Vec<Diagnostic>> {
    let (kernel, extras): (&Function, _) = (module.kernel(), extras(module));
    let mut file = File {
        module,
        names: draft.function_names(module),
        extras,
        text: heading(kernel),
        refusals: check(module),
    };
    let simt: Vec<(FunctionId, &Function)> =
        module.functions.iter().filter(|(_, function)| function.mode.is_simt()).collect();
    let has_tiles: bool = module.sides().any(|side| {
        side.values.iter().any(|(_, value)| !matches!(value.ty, Type::Scalar(_) | Type::Buffer(..)))
    }) || any_operation(module, |opcode| {
        opcode.to_string().starts_with("pto.comm")
            || matches!(opcode, Opcode::Sync(SyncOp::Cores | SyncOp::MixedCores))
    });
    let headers = [
        ("kernels", true),
        ("support/device", true),
        ("support/simt", !simt.is_empty()),
        ("support/tiles", has_tiles),
    ];
    file.text.extend(
        headers
            .iter()
            .filter(|(_, is_needed)| *is_needed)
            .map(|(name, _)| format!("#include \"../{name}.h\"\n")),
    );
    file.text += if has_tiles {
        "\nnamespace kernels {\nusing namespace pto;\n"
    } else {
        "\nnamespace kernels {\n"
    };
    for &(id, function) in &simt {
        let (ExecutionMode::Simt { launch_bounds }, signature, body) =
            (function.mode, file.signature(function, &[]), file.body(function))
        else {
            continue;
        };
        let _ = write!(
            file.text,
            "\n__simt_vf__ __launch_bounds__({launch_bounds}) inline void {}({signature}) {{\n{body}}}\n",
            file.names[id]
        );
    }
    let (entry, body): (String, String) = match Vec::from_iter(module.sides())[..] {
        [cube, vector] => {
            let bodies: [String; 2] = [cube, vector].map(|side| file.body(side));
            (
                draft.name.into(),
                format!(
                    "#ifdef __DAV_CUBE__\n{}#endif\n#ifdef __DAV_VEC__\n{}#endif\n",
                    bodies[0], bodies[1]
                ),
            )
        }
        _ if kernel.mode.is_simt() => {
            let arguments: String = file
                .parameters(kernel)
                .0
                .iter()
                .map(|parameter| format!(", {}", parameter.forwarded()))
                .collect();
            let call: String = format!(
                "    asc_vf_call<{}>(dim3(threads_x, threads_y, threads_z){arguments});\n",
                draft.name
            );
            (draft.names.fresh(&format!("{}_entry", draft.name)), call)
        }
        _ => (draft.name.into(), file.body(kernel)),
    };
    let (head, extension): (&str, &str) = match kernel.mode {
        _ if module.is_mixed => ("AICORE", if simt.is_empty() { "mix.cpp" } else { "asc" }),
        _ if !simt.is_empty() => ("__vector__", "asc"),
        ExecutionMode::Cube => ("AICORE", "cube.cpp"),
        _ => ("AICORE", "vec.cpp"),
    };
    let (signature, launch): (String, String) =
        (file.signature(kernel, &file.extras), launch(module, &entry, &file.extras));
    let _ = write!(file.text, "\n__global__ {head} void {entry}({signature}) {{\n{body}}}\n");
    let _ = write!(
        file.text,
        "\n{} {{\n{launch}}}\n\n}}  // namespace kernels\n",
        draft.launcher(kernel)
    );
    let source = Source { path: format!("kernels/{}.{extension}", draft.name), text: file.text };
    if file.refusals.is_empty() { Ok(vec![source]) } else { Err(file.refusals) }
}

fn extras(module: &Lowered) -> Vec<(&'static str, String)> {
    if module.kernel().mode.is_simt() {
        let declarations: [&str; 3] =
            ["uint32_t threads_x", "uint32_t threads_y", "uint32_t threads_z"];
        return declarations
            .into_iter()
            .zip(["threads.x", "threads.y", "threads.z"].map(String::from))
            .collect();
    }
    let rings: u64 = fifos::bytes_of(module.rings());
    let rings = (rings > 0).then(|| {
        ("__gm__ uint8_t *rings", format!("rs::ring_memory(stream, blocks.x * {rings}ul)"))
    });
    let engines = module
        .sides()
        .flat_map(|side| side.values.iter())
        .filter_map(|(_, value)| communication::engine(module, value.ty));
    let workspaces = engines.unique().map(|engine| match engine {
        Engine::Urma => ("__gm__ uint8_t *urma_workspace", "rs::urma_workspace".into()),
        _ => ("__gm__ uint8_t *sdma_workspace", "rs::sdma_workspace".into()),
    });
    rings.into_iter().chain(workspaces).collect()
}

/// The body of the launcher.
fn launch(module: &Lowered, entry: &str, extras: &[(&str, String)]) -> String {
    let mut body: String = format!(
        "    if (blocks.x > {MAX_BLOCKS} || blocks.y * blocks.z != 1) return rs::INVALID_GRID;\n"
    );
    for (_, memory) in extras.iter().filter(|(declaration, _)| declaration.contains('*')) {
        let _ = writeln!(body, "    if (!{memory}) return rs::NO_WORKSPACE;");
    }
    let own = parameters(module.kernel(), &LAUNCHER_NAMES)
        .0
        .into_iter()
        .flat_map(|parameter| parameter.launch_arguments());
    let arguments: String =
        own.chain(extras.iter().map(|(_, argument)| argument.clone())).join(", ");
    // SIMT code gets its cache from the part of UB that the launch does not ask for.
    let has_simt: bool = module.functions.iter().any(|(_, function)| function.mode.is_simt());
    let ub: String = if has_simt {
        staging(module).map_or(0, |bytes| bytes.end).to_string()
    } else {
        "nullptr".into()
    };
    body + &format!(
        "    RS_LAUNCH(kernels::{entry}, blocks.x, {ub}, stream)({arguments});\n    return 0;\n"
    )
}

/// The line above a launcher's declaration. The flags order the accesses to two buffers only if those overlapped in the run.
pub(crate) fn overlap_comment(Kernel { module, overlapping, .. }: Kernel<'_>) -> String {
    let all: Vec<Parameter> = parameters(module.kernel(), &LAUNCHER_NAMES).0;
    let pairs =
        overlapping.iter().map(|&[x, y]| format!("`{}` and `{}`", all[x].name, all[y].name));
    match overlapping {
        _ if module.kernel().mode.is_simt() => String::new(),
        [] => "// No two buffers may overlap.\n".into(),
        _ => format!("// Only these buffers may overlap: {}.\n", pairs.format("; ")),
    }
}
