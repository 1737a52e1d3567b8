//! What a kernel's `launch` function takes, and what it does.

use std::any::TypeId;
use std::panic::Location as Caller;
use std::sync::Arc;

use pto_codegen::{Geometry, Probes, Variant};
use pto_ir::ir::{Module, Operand};
use pto_ir::lang::scalar::Element;
use pto_ir::lang::{Buffer, Ccu, Dim3, Gm, Sym};
use pto_ir::stage::Literal;
use pto_ir::{Code, Diagnostic};

use super::pe::located;
use super::{CcuHandle, DeviceBuffer, Pe, Stream};
use crate::device::{Launch, check_block, volume};
use crate::facts::Facts;
use crate::kernels::{self, Definition, KernelId};
use crate::memory::Allocation;
use crate::site::CallSite;
use crate::{Mode, Result};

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

    pub(crate) fn has_threads(&self) -> bool {
        self.threads != [1; 3]
    }
}

/// An argument in the form that generated code reads. Only this module can make one, which is
/// what keeps a kernel inside its buffers.
pub struct Packed<T> {
    contents: Contents,
    parameter: std::marker::PhantomData<T>,
}

#[derive(Clone)]
pub struct Contents {
    words: Vec<u64>,
    buffer: Option<Arc<Allocation>>,
}

impl<T> Packed<T> {
    fn new(words: Vec<u64>, buffer: Option<Arc<Allocation>>) -> Self {
        Self { contents: Contents { words, buffer }, parameter: std::marker::PhantomData }
    }

    fn buffer<B: Buffer>(buffer: &DeviceBuffer<'_, B>) -> Self {
        let address = buffer.host_address();
        Self::new(vec![address as u64, buffer.len() as u64], Some(buffer.allocation().clone()))
    }

    pub fn erase(self) -> Contents {
        self.contents
    }
}

/// What the host can pass for a kernel's parameter of type `T`: a `T` itself if it is a scalar, or
/// a reference to a [`DeviceBuffer`].
#[diagnostic::on_unimplemented(
    message = "cannot pass a `{Self}` for a parameter of type `{T}`",
    note = "pass a buffer as `&buffer`; a `Sym` parameter needs one from `pe.symmetric`, and only `vf_call!` can pass a `Ub`"
)]
pub trait Argument<T> {
    #[doc(hidden)]
    fn pack(self) -> Packed<T>;
}

#[diagnostic::do_not_recommend]
impl<T: Literal> Argument<T> for T {
    fn pack(self) -> Packed<T> {
        let constants = self.parts().leaves().into_iter().filter_map(Operand::constant);
        Packed::new(constants.map(|constant| constant.bits()).collect(), None)
    }
}

macro_rules! buffer_arguments {
    ($($given:ident for $parameter:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Element> Argument<$parameter<T>> for &DeviceBuffer<'_, $given<T>> {
            fn pack(self) -> Packed<$parameter<T>> {
                Packed::buffer(self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Element> Argument<$parameter<T>> for &&DeviceBuffer<'_, $given<T>> {
            fn pack(self) -> Packed<$parameter<T>> {
                Packed::buffer(self)
            }
        }
    )*};
}

buffer_arguments!(Gm for Gm, Sym for Gm, Sym for Sym);

impl Argument<Ccu> for &CcuHandle<'_> {
    fn pack(self) -> Packed<Ccu> {
        Packed::new(vec![self.word], None)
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
    stream.host.check()?;
    let launch =
        prepare(stream, definition, grid, arguments, site).map_err(|error| located(error, site))?;
    stream.host.machine.warn_of_skipped_read(stream.host.pe);
    stream.host.time(site, |clock| clock.submit(stream.host.pe, launch.name()))?;
    if stream.state.submit(stream.host.task, Arc::new(launch)) > LONG_QUEUE {
        // Waiting could hang: the first launch may need something that this host has yet to do.
        stream.host.task.yield_after_work().map_err(|_| stream.host.machine.stop_error())?;
    }
    Ok(())
}

fn prepare(
    stream: &Stream<'_>,
    definition: Definition<'_>,
    grid: &Grid,
    arguments: Vec<Contents>,
    site: CallSite,
) -> Result<Launch, Diagnostic> {
    let (machine, settings) = (stream.host.machine, &stream.host.machine.settings);
    let block_count = volume(grid.blocks);
    if !(1..=MAX_BLOCKS).contains(&block_count) {
        let asked = if let [x, 1, 1] = grid.blocks { x } else { block_count };
        return Err(Diagnostic::new(
            Code::InvalidLaunch,
            format!("a launch takes 1 to {MAX_BLOCKS} blocks, not {asked}"),
        ));
    }
    let [blocks, threads] =
        [grid.blocks, grid.threads].map(|extents| extents.map(|extent| extent as u32));
    let probes = match settings.mode {
        Mode::Run => Probes::None,
        Mode::Check => Probes::Check,
        Mode::Time if settings.skips_data => Probes::TimeWithoutData,
        Mode::Time => Probes::Time,
    };
    let variant = Variant::of_launch(blocks, threads, settings.lanes, probes);
    machine.log.dumper.dump(settings, definition, variant)?;
    let kernel = kernels::compile(definition, settings, variant)?;
    check_block(kernel.module.kernel(), grid.threads)?;
    kernel.module.warnings().iter().for_each(|warning| machine.warn(warning.clone()));

    let geometry = Geometry {
        pe: stream.host.pe,
        pe_count: settings.pes,
        grid: blocks,
        block: [0; 3],
        threads,
    };
    let words = arguments.iter().flat_map(|argument| &argument.words).copied().collect();
    let buffers: Vec<_> = arguments.into_iter().filter_map(|argument| argument.buffer).collect();
    let windows = buffers.iter().filter_map(|buffer| buffer.window()).collect();
    let facts = Facts {
        kernel,
        geometry,
        arguments: words,
        windows,
        site,
        is_host_call: definition.host_call.is_some(),
    };
    Ok(Launch::new(machine.clone(), stream.state.clone(), facts, buffers))
}
