//! PoCL and Oclgrind, through the OpenCL API.

use std::ptr::null_mut;

use anyhow::{Context as _, Result, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_mem};

pub(crate) struct OpenCl {
    context: Context,
    queue: CommandQueue,
}

pub(crate) enum Argument {
    Buffer(cl_mem),
    Word(u32),
}

impl<T> From<&Buffer<T>> for Argument {
    fn from(buffer: &Buffer<T>) -> Self {
        Self::Buffer(buffer.get())
    }
}

fn find(name: &str) -> Result<Device> {
    let platforms = opencl3::platform::get_platforms()?;
    let platform = platforms
        .iter()
        .find(|platform| platform.name().is_ok_and(|found| found.contains(name)))
        .with_context(|| format!("{name} is not installed"))?;
    let devices = platform.get_devices(CL_DEVICE_TYPE_CPU)?;
    Ok(Device::new(*devices.first().with_context(|| format!("{name} has no CPU device"))?))
}

impl OpenCl {
    pub(crate) fn pocl() -> Result<Self> {
        let device = find("Portable Computing Language")?;
        let (used, wanted) = (device.max_compute_units()? as usize, crate::timing::threads());
        anyhow::ensure!(used == wanted, "PoCL uses {used} threads, not {wanted}");
        Self::on(&device)
    }

    /// Only in a process that the `oclgrind` command has started.
    pub(crate) fn oclgrind() -> Result<Self> {
        Self::on(&find("Oclgrind")?)
    }

    fn on(device: &Device) -> Result<Self> {
        let context = Context::from_device(device)?;
        Ok(Self { queue: CommandQueue::create_default(&context, 0)?, context })
    }

    /// Builds the kernel `run` of `source`, and binds its arguments.
    pub(crate) fn kernel(&self, source: &str, arguments: &[Argument]) -> Result<Kernel> {
        let program = Program::create_and_build_from_source(&self.context, source, "")
            .map_err(|log| anyhow!(log))?;
        let kernel = Kernel::create(&program, "run")?;
        for (index, argument) in (0..).zip(arguments) {
            // SAFETY: OpenCL checks each argument's size against the kernel's signature.
            match argument {
                Argument::Buffer(buffer) => unsafe { kernel.set_arg(index, buffer) }?,
                Argument::Word(word) => unsafe { kernel.set_arg(index, word) }?,
            }
        }
        Ok(kernel)
    }

    pub(crate) fn upload<T>(&self, data: &[T]) -> Result<Buffer<T>> {
        // SAFETY: the buffer has the data's length, and the write blocks.
        unsafe {
            let mut buffer =
                Buffer::create(&self.context, CL_MEM_READ_WRITE, data.len(), null_mut())?;
            self.queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, data, &[])?;
            Ok(buffer)
        }
    }

    pub(crate) fn download<T: Clone + Default>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let mut data = vec![T::default(); buffer.size()? / size_of::<T>()];
        // SAFETY: the vector has the buffer's length, and the read blocks.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut data, &[]) }?;
        Ok(data)
    }

    /// Runs a one-dimensional launch to its end.
    pub(crate) fn run(&self, kernel: &Kernel, blocks: usize, threads: usize) -> Result<()> {
        self.launch(kernel, [blocks * threads], [threads])
    }

    /// Runs a launch over a plane to its end. Each block is a part of one row.
    pub(crate) fn run_rows(
        &self,
        kernel: &Kernel,
        plane: [usize; 2],
        threads: usize,
    ) -> Result<()> {
        self.launch(kernel, plane, [threads, 1])
    }

    fn launch<const N: usize>(
        &self,
        kernel: &Kernel,
        global: [usize; N],
        local: [usize; N],
    ) -> Result<()> {
        // SAFETY: each case sizes its buffers for its launch.
        unsafe {
            self.queue.enqueue_nd_range_kernel(
                kernel.get(),
                N as u32,
                std::ptr::null(),
                global.as_ptr(),
                local.as_ptr(),
                &[],
            )
        }?;
        Ok(self.queue.finish()?)
    }
}
