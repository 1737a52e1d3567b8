//! What the host can pass to a kernel, and the check that it fits the kernel's parameters.

use std::marker::PhantomData;
use std::sync::Arc;

use pto_ir::ir::{Constant, Module, Operand, Space, Type};
use pto_ir::lang::scalar::Element;
use pto_ir::lang::{Buffer, Ccu, Gm, Sym};
use pto_ir::stage::Literal;
use smallvec::{SmallVec, smallvec};

use super::buffer::DeviceBuffer;
use super::context::Host;
use super::pe::CcuHandle;
use crate::memory::{Allocation, Owner, WorldId};

/// An argument for a parameter of type `T`.
pub struct Packed<T> {
    contents: Contents,
    parameter: PhantomData<T>,
}

/// An argument of any type. A tuple or an array has a part for each parameter of the IR.
#[derive(Clone)]
pub struct Contents(pub(crate) SmallVec<[Part; 1]>);

/// Only this module can make one, and [`check`] accepts it only where it belongs. That is what keeps
/// a kernel inside its buffers.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) ty: Type,
    /// As generated code reads them.
    pub(super) words: SmallVec<[u64; 2]>,
    pub(super) buffer: Option<Arc<Allocation>>,
    /// The world and the PE that it means something to, unless it is a plain value.
    origin: Option<(WorldId, Option<u32>)>,
}

impl<T> Packed<T> {
    fn new(parts: impl IntoIterator<Item = Part>) -> Self {
        Self { contents: Contents(parts.into_iter().collect()), parameter: PhantomData }
    }

    fn buffer<E: Element, B: Buffer<Element = E>>(buffer: &DeviceBuffer<'_, B>) -> Self {
        let allocation = buffer.allocation();
        let space =
            if allocation.mapping.owner() == Owner::EveryPe { Space::Sym } else { Space::Gm };
        Self::new([Part {
            ty: Type::Buffer(space, E::SCALAR),
            words: smallvec![buffer.host_bytes().start as u64, buffer.len() as u64],
            buffer: Some(allocation.clone()),
            origin: Some((allocation.world(), Some(buffer.pe()))),
        }])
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
        let part = |value: Constant| Part::of_word(value.scalar().into(), value.bits(), None);
        Packed::new(constants.map(part))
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
        Packed::new([Part::of_word(Type::Ccu, self.word, Some(self.world))])
    }
}

impl Part {
    fn of_word(ty: Type, word: u64, world: Option<WorldId>) -> Self {
        Self { ty, words: smallvec![word], buffer: None, origin: world.map(|world| (world, None)) }
    }
}

/// If the host may not pass these to the module's kernel, says why. That completes "`kernel` ...".
pub(super) fn check(host: Host<'_>, module: &Module, parts: &[Part]) -> Result<(), String> {
    let kernel = module.kernel();
    if parts.len() != kernel.parameters.len() {
        return Err(format!("takes {} arguments, not {}", kernel.parameters.len(), parts.len()));
    }
    for (n, (part, &parameter)) in parts.iter().zip(&kernel.parameters).enumerate() {
        let ty = kernel.values[parameter].ty;
        let fits = part.ty == ty
            || (part.ty.space() == Some(Space::Sym)
                && ty == Type::Buffer(Space::Gm, part.ty.element()));
        let whose = match part.origin {
            _ if !fits => "",
            Some((world, _)) if world != host.machine.heap.world => " of another world",
            Some((_, Some(pe))) if pe != host.pe => " of another PE",
            _ => continue,
        };
        let name = &module.parameter_names()[n];
        return Err(format!("cannot take a `{}`{whose} for `%{name}: {ty}`", part.ty));
    }
    Ok(())
}
