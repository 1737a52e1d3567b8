//! What a kernel's `launch` function takes, and what it does.

use std::any::TypeId;
use std::ops::Range;
use std::panic::Location as Caller;

use pto_codegen::{Geometry, Variant};
use pto_export::Platform;
use pto_ir::ir::Module;
use pto_ir::lang::Dim3;
use pto_ir::{Code, Diagnostic, SyncEdit};

use super::argument::{self, Contents, Part};
use super::context::{Host, located};
use super::pe::Pe;
use super::polling;
use super::stream::Stream;
use crate::device::{check_block, volume};
use crate::error::Result;
use crate::export::overlapping;
use crate::kernels::{self, Definition, KernelId};
use crate::launch_info::LaunchInfo;
use crate::options::{Model, Settings};
use crate::site::CallSite;

const MAX_BLOCKS: i128 = i32::MAX as i128;
/// A host that is more launches than this ahead of its stream lets other tasks run.
const LONG_QUEUE: usize = 16;

/// Where a kernel can be launched: on a [`Pe`], which means its default stream, or on a [`Stream`].
#[diagnostic::on_unimplemented(
    message = "a kernel is launched on a PE or a stream, not on a `{Self}`"
)]
pub trait Queue {
    #[doc(hidden)]
    fn queue(&self) -> &Stream<'_>;
}

impl Queue for Pe<'_> {
    fn queue(&self) -> &Stream<'_> {
        &self.default_stream
    }
}

impl Queue for Stream<'_> {
    fn queue(&self) -> &Stream<'_> {
        self
    }
}

impl<Q: Queue> Queue for &Q {
    fn queue(&self) -> &Stream<'_> {
        Q::queue(self)
    }
}

/// Sizes as the user gave them, which may be negative or huge.
pub struct Grid {
    blocks: [i128; 3],
    threads: [i128; 3],
}

/// A number of blocks or threads: an integer, or a [`Dim3`].
#[diagnostic::on_unimplemented(message = "expected a count or a `dim3(..)`, found `{Self}`")]
pub trait Extent {
    /// As many blocks, of one thread each.
    #[doc(hidden)]
    fn into_grid(self) -> Grid;
}

impl Extent for Dim3 {
    fn into_grid(self) -> Grid {
        Grid { blocks: [self.x, self.y, self.z].map(i128::from), threads: [1; 3] }
    }
}

macro_rules! counts {
    ($($ty:ty)*) => {$(
        impl Extent for $ty {
            fn into_grid(self) -> Grid {
                Grid { blocks: [self as i128, 1, 1], threads: [1; 3] }
            }
        }
    )*};
}

counts!(i32 u32 i64 u64 usize);

/// The size of a SIMT launch: `(blocks, threads)`, each an [`Extent`].
#[diagnostic::on_unimplemented(
    message = "a `#[simt_vf]` kernel is launched with `(blocks, threads)`, not with a `{Self}`"
)]
pub trait SimtGrid {
    #[doc(hidden)]
    fn into_grid(self) -> Grid;
}

impl<Blocks: Extent, Threads: Extent> SimtGrid for (Blocks, Threads) {
    fn into_grid(self) -> Grid {
        Grid { blocks: self.0.into_grid().blocks, threads: self.1.into_grid().blocks }
    }
}

impl Grid {
    pub(crate) fn new(blocks: impl Extent, threads: impl Extent) -> Self {
        (blocks, threads).into_grid()
    }
}

/// `build` is a function item, so its type identifies the kernel's instantiation.
#[track_caller]
pub fn launch<F: Fn() -> Module + 'static>(
    on: impl Queue,
    build: F,
    grid: Grid,
    arguments: Vec<Contents>,
) -> Result<()> {
    let definition =
        Definition { id: &KernelId::Built(TypeId::of::<F>()), host_call: None, build: &build };
    submit(on.queue(), definition, &grid, arguments, Caller::caller())
}

pub(crate) fn submit(
    stream: &Stream<'_>,
    definition: Definition<'_>,
    grid: &Grid,
    arguments: Vec<Contents>,
    site: CallSite,
) -> Result<()> {
    let (host, parts) =
        (stream.host, Vec::from_iter(arguments.into_iter().flat_map(|argument| argument.0)));
    host.ensure_running()?;
    host.futile_time.take();
    polling::note_action(host);
    let info =
        prepare(host, definition, grid, &parts, site).map_err(|error| located(error, site))?;
    if let Some(recorder) = &host.machine.recorder {
        let kernel: usize = recorder.kernel(
            definition,
            export_options(&host.machine.settings, &parts),
            info.kernel,
        );
        host.record(|record| {
            record.launch(kernel, stream.state.id, &info, host.polls.is_in_query())
        });
    }
    let buffers = parts.into_iter().filter_map(|part| part.buffer).collect();
    if host.or_error(host.dispatcher().submit(&stream.state, info, buffers))? > LONG_QUEUE {
        // Waiting could hang: the first launch may need something that this host has yet to do.
        host.or_error(host.task.yield_after_work())?;
    }
    Ok(())
}

/// Compiles the kernel, and checks all that the host has given it.
fn prepare(
    host: Host<'_>,
    definition: Definition<'_>,
    grid: &Grid,
    parts: &[Part],
    site: CallSite,
) -> Result<LaunchInfo, Diagnostic> {
    let (machine, settings) = (host.machine, &host.machine.settings);
    let block_count = volume(grid.blocks);
    if !(1..=MAX_BLOCKS).contains(&block_count) {
        let asked = if let [x, 1, 1] = grid.blocks { x } else { block_count };
        let message = format!("a launch takes 1 to {MAX_BLOCKS} blocks, not {asked}");
        return Err(Diagnostic::new(Code::InvalidLaunch, message));
    }
    let [blocks, threads] =
        [grid.blocks, grid.threads].map(|extents| extents.map(|extent| extent as u32));
    let variant = Variant::of_launch(
        blocks,
        threads,
        settings.lanes,
        host.executor.probes(),
        settings.accuracy,
    );
    let export: Option<pto_export::Options> = export_options(settings, parts);
    machine.log.dumper.dump(settings, definition, variant, export.as_ref())?;
    let compile = |edits: &[SyncEdit]| {
        kernels::compile(definition, settings, variant, export.as_ref(), edits)
    };
    let mut kernel = compile(&[])?;
    if let Some(trial) = machine.log.trial.as_ref().filter(|_| definition.host_call.is_none()) {
        kernel = compile(&trial.note_launch(kernel)?)?;
    }
    machine.log.dumper.note_launch(settings, definition, kernel);
    let function = kernel.module.kernel();
    let fit = match grid.threads == [1; 3] || function.mode.is_simt() {
        true => argument::check(host, &kernel.module, parts),
        false => Err("is not SIMT code, so a block has one thread".into()),
    };
    fit.map_err(|why| Diagnostic::new(Code::InvalidLaunch, format!("`{}` {why}", function.name)))?;
    check_block(function, grid.threads)?;
    kernel.module.warnings().iter().for_each(|warning| machine.warn(warning.clone()));
    host.executor.prepared(machine, kernel);
    let (pe, pe_count) = (host.pe, settings.pes);
    Ok(LaunchInfo {
        kernel,
        geometry: Geometry { pe, pe_count, grid: blocks, block: [0; 3], threads },
        arguments: parts.iter().flat_map(|part| &part.words).copied().collect(),
        mappings: parts.iter().filter_map(|part| Some(part.buffer.as_ref()?.mapping)).collect(),
        site,
        is_host_call: definition.host_call.is_some(),
    })
}

/// What the passes of the export need to know of a launch, if the run is exported.
fn export_options(settings: &Settings, parts: &[Part]) -> Option<pto_export::Options> {
    let platform: Platform = settings.export.as_ref()?.platform;
    // Only the pipes of an Ascend core reorder the accesses to two buffers.
    let buffers: Vec<Range<usize>> =
        parts.iter().map(Part::bytes).filter(|_| platform == Platform::Ascend).collect();
    Some(pto_export::Options {
        platform,
        adds_quiets: settings.model == Model::Pto,
        overlapping: overlapping(&buffers),
    })
}
