//! A kernel's IR, as users see it.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use pto_codegen::{Listings, Probes, Program, Variant};
use pto_export::run::{Kernel, Run};
use pto_export::{Files, Prepared};
use pto_ir::ir::{ExecutionMode, Module, Space, Type};
use pto_ir::lang::Storable;
use pto_ir::lang::{
    Ccu, Gm, Sym, bf16, bf16x2, f4e1m2x2, f4e2m1x2, f8e4m3, f8e5m2, f8e8m0, f16, half2, hif8, i4x2,
};
use pto_ir::{Locations, Lowered};

use crate::host::{Contents, Grid, submit};
use crate::kernels::{Definition, KernelId};
use crate::timing::mte_limit;
use crate::{
    Argument, CcuHandle, DeviceBuffer, Dump, Error, Extent, Profile, Queue, Result, Target, Warning,
};

/// A kernel and the functions that it calls.
///
/// `Display` writes the `.ptoir` text form, and `FromStr` reads it back to an equal value.
#[derive(Clone)]
pub struct Ir {
    module: Arc<Module>,
    id: OnceLock<KernelId>,
}

/// Wraps what a kernel built.
pub fn ir(module: Module) -> Ir {
    Ir { module: Arc::new(module), id: OnceLock::new() }
}

/// A parameter of an [`Ir`]'s kernel. `Display` writes it as the text form does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    name: String,
    ty: Type,
}

/// What a [`Parameter`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParameterKind {
    /// One value.
    Scalar,
    /// A private or a symmetric buffer.
    Private,
    /// A symmetric buffer.
    Symmetric,
    /// A [`CcuHandle`].
    Ccu,
    /// What no host can pass, such as a tile.
    Other,
}

impl Parameter {
    /// Without the `%`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it takes.
    pub fn kind(&self) -> ParameterKind {
        match self.ty {
            Type::Scalar(_) => ParameterKind::Scalar,
            Type::Buffer(Space::Gm, _) => ParameterKind::Private,
            Type::Buffer(Space::Sym, _) => ParameterKind::Symmetric,
            Type::Ccu => ParameterKind::Ccu,
            _ => ParameterKind::Other,
        }
    }

    /// The type of its value or its elements, such as `f32`.
    pub fn element(&self) -> &'static str {
        self.ty.element().name()
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}: {}", self.name, self.ty)
    }
}

/// An argument of [`Ir::launch`]. `From` makes one of a value, or of a reference to a buffer or a [`CcuHandle`].
#[derive(Clone)]
pub struct IrArgument<'w> {
    contents: Contents,
    world: PhantomData<&'w ()>,
}

impl IrArgument<'_> {
    fn new<T>(argument: impl Argument<T>) -> Self {
        Self { contents: argument.pack().erase(), world: PhantomData }
    }
}

macro_rules! values {
    ($($ty:ty)*) => {$(
        impl From<$ty> for IrArgument<'_> {
            fn from(value: $ty) -> Self {
                Self::new::<$ty>(value)
            }
        }
    )*};
}

values!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64 half2 bf16x2);
values!(f8e4m3 f8e5m2 f8e8m0 hif8 f4e2m1x2 f4e1m2x2 i4x2);

impl<'w, T: Storable> From<&DeviceBuffer<'w, Gm<T>>> for IrArgument<'w> {
    fn from(buffer: &DeviceBuffer<'w, Gm<T>>) -> Self {
        Self::new::<Gm<T>>(buffer)
    }
}

impl<'w, T: Storable> From<&DeviceBuffer<'w, Sym<T>>> for IrArgument<'w> {
    fn from(buffer: &DeviceBuffer<'w, Sym<T>>) -> Self {
        Self::new::<Sym<T>>(buffer)
    }
}

impl<'w> From<&CcuHandle<'w>> for IrArgument<'w> {
    fn from(handle: &CcuHandle<'w>) -> Self {
        Self::new::<Ccu>(handle)
    }
}

impl fmt::Debug for IrArgument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an argument of type `{}`", self.contents.0[0].ty)
    }
}

impl Ir {
    /// The longest text that is read, in bytes.
    pub const MAX_TEXT_BYTES: usize = pto_ir::MAX_TEXT_BYTES;

    /// Parses and [verifies](Self::verify) a text. An error points at its line, in a file of this name.
    pub fn read(text: &str, file_name: &str) -> Result<Self> {
        let ir = ir(pto_ir::parse(text, file_name, Locations::AsStated)?);
        if let Err(error) = ir.verify() {
            pto_ir::verify(pto_ir::parse(text, file_name, Locations::InText)?)?;
            return Err(error);
        }
        Ok(ir)
    }

    /// Lays a text out as `Display` would, but keeps its comments and its names.
    pub fn format(text: &str, file_name: &str) -> Result<String> {
        pto_ir::parse(text, file_name, Locations::InText)?;
        Ok(pto_ir::format(text))
    }

    /// Checks scopes and types, and that the kernel uses only what its mode and chip have.
    pub fn verify(&self) -> Result<()> {
        pto_ir::verify(Module::clone(&self.module))?;
        Ok(())
    }

    /// The warnings that the kernel draws on `target` whatever its data: `engine-fallback`, and the
    /// chip rules that need no run. It fails if the kernel cannot be compiled for that chip.
    pub fn warnings(&self, target: Target) -> Result<Vec<Warning>> {
        let lowered = self.lowered(&Profile::builtin(target))?;
        let all = lowered.warnings().iter().cloned().chain(pto_ir::rules::warnings(&lowered));
        Ok(all.map(Warning).collect())
    }

    /// The chip that the kernel needs, unless it runs on any.
    pub fn target(&self) -> Option<Target> {
        self.module.target
    }

    /// The most threads that a block may have, if the kernel is SIMT code.
    pub fn launch_bounds(&self) -> Option<u32> {
        if let ExecutionMode::Simt { launch_bounds } = self.module.kernel().mode {
            Some(launch_bounds)
        } else {
            None
        }
    }

    /// The kernel's parameters. A tuple or an array of the source has one for each of its parts.
    pub fn parameters(&self) -> Vec<Parameter> {
        let kernel = self.module.kernel();
        let names = self.module.parameter_names();
        let parameter = |(&value, name)| Parameter { name, ty: kernel.values[value].ty };
        kernel.parameters.iter().zip(names).map(parameter).collect()
    }

    /// The IR as it is compiled for `target`, with an engine for each transfer and an offset for
    /// each buffer in UB.
    pub fn lower(&self, target: Target) -> Result<Self> {
        Ok(ir(Module::clone(&*self.lowered(&Profile::builtin(target))?)))
    }

    fn lowered(&self, profile: &Profile) -> Result<Lowered> {
        let verified = pto_ir::verify(Module::clone(&self.module))?;
        Ok(pto_ir::lower(&verified, profile.target(), mte_limit(profile))?)
    }

    /// A stage of the compilation for a profile's chip, as run mode does it for a plain grid.
    pub fn emit(&self, stage: Dump, profile: &Profile) -> Result<String> {
        let mut listings = match stage {
            Dump::Ir => return Ok(self.to_string()),
            Dump::Lowered => return Ok(self.lowered(profile)?.to_string()),
            Dump::Clif => Listings { clif: Some(String::new()), asm: None },
            Dump::Asm => Listings { clif: None, asm: Some(String::new()) },
            Dump::Rust => Listings::default(),
        };
        let variant =
            Variant::of_launch([1; 3], [1; 3], None, Probes::None, pto_math::Accuracy::Exact);
        let program = Program::compile(&self.lowered(profile)?, variant, &mut listings)?;
        Ok(listings.clif.or(listings.asm).unwrap_or_else(|| crate::dump::source(&program)))
    }

    /// For the `pto` command: the kernel's source for a platform, which is also written to `folder` if there is one.
    #[doc(hidden)]
    pub fn export(
        &self,
        options: &pto_export::Options,
        target: Target,
        folder: Option<&Path>,
    ) -> Result<String> {
        let lower = |module: Module| {
            pto_ir::lower(&pto_ir::verify(module)?, target, mte_limit(&Profile::builtin(target)))
        };
        let Prepared { module, refusals } =
            pto_export::prepare(Module::clone(&self.module), options, &lower)?;
        let kernel =
            Kernel { module: &module, refusals: &refusals, overlapping: &options.overlapping };
        let files: Files = Files::of(options.platform, &Run::of_kernel(kernel, target))?;
        let text: String = files.kernel_text();
        folder.map_or(Ok(()), |folder| files.write(folder))?;
        Ok(text)
    }

    /// Launches the kernel, like a kernel's own `launch`. Unless it is SIMT code, `threads` is 1.
    #[track_caller]
    pub fn launch(
        &self,
        on: impl Queue,
        blocks: impl Extent,
        threads: impl Extent,
        arguments: &[IrArgument<'_>],
    ) -> Result<()> {
        let (site, grid) = (std::panic::Location::caller(), Grid::new(blocks, threads));
        let id = self.id.get_or_init(|| KernelId::Text(self.to_string().into()));
        let definition = Definition { id, host_call: None, build: &|| Module::clone(&self.module) };
        let arguments = arguments.iter().map(|argument| argument.contents.clone()).collect();
        submit(on.queue(), definition, &grid, arguments, site)
    }
}

impl PartialEq for Ir {
    fn eq(&self, other: &Self) -> bool {
        self.module == other.module
    }
}

impl Eq for Ir {}

impl FromStr for Ir {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(ir(text.parse()?))
    }
}

impl fmt::Display for Ir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.fmt(f)
    }
}

impl fmt::Debug for Ir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
