//! What the host can pass to a kernel, and the check that it fits the kernel's parameters.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use pto_ir::ir::{Module, Operand, Scalar, Space, Type};
use pto_ir::lang::{Ccu, Gm, LocalMemory, Storable, Sym};
use pto_ir::stage::{BufferHandle, KernelType, Layout, Parts, layout, parts};
use smallvec::{SmallVec, smallvec};

use super::buffer::DeviceBuffer;
use super::context::Host;
use super::pe::CcuHandle;
use crate::memory::{Allocation, Lease, Owner, WorldId};

/// An argument for a parameter of type `T`.
pub struct Packed<T> {
    contents: Contents,
    parameter: PhantomData<T>,
}

/// An argument of any type. A tuple, an array or a struct has a part for each parameter of the IR.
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
    origin: Origin,
}

/// Where an argument means something.
#[derive(Clone, Copy)]
enum Origin {
    Anywhere,
    World(WorldId),
    Pe(WorldId, u32),
    /// It was a handle of a buffer that no longer exists.
    Dropped,
}

impl<T> Packed<T> {
    fn new(parts: impl IntoIterator<Item = Part>) -> Self {
        Self { contents: Contents(parts.into_iter().collect()), parameter: PhantomData }
    }

    fn buffer<B: LocalMemory>(buffer: &DeviceBuffer<'_, B>) -> Self {
        let word = B::Stored::__record().word();
        Self::new([Part::of_buffer(buffer.allocation(), buffer.pe(), buffer.host_bytes(), word)])
    }

    pub fn erase(self) -> Contents {
        self.contents
    }
}

/// What the host can pass for a kernel's parameter of type `T`: a `T` itself, or for a buffer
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
impl<T: KernelType> Argument<T> for T {
    fn pack(self) -> Packed<T> {
        let mut packed = Packed::new([]);
        packed.contents.push(&layout::<T>(), &parts(&self));
        packed
    }
}

impl Contents {
    /// The payload of a variant that an enum does not hold is zeros, and empty buffers.
    fn push(&mut self, layout: &Layout, value: &Parts) {
        match (layout.ir_type(), value) {
            (Some(ty), &Parts::One(Operand::Constant(value))) => {
                self.0.push(Part::of_words(ty, &[value.bits()]))
            }
            (Some(ty), &Parts::Handle(handle)) => self.0.push(Part::of_handle(handle, ty)),
            (Some(ty @ Type::Buffer(Space::Gm | Space::Sym, _)), _) => {
                self.0.push(Part::of_words(ty, &[0, 0]))
            }
            (Some(ty @ Type::Scalar(_)), _) => self.0.push(Part::of_words(ty, &[0])),
            // No host can pass such a type, and the missing part has the launch refused.
            (Some(_), _) => {}
            (None, _) => (layout.children().iter().enumerate())
                .for_each(|(n, child)| self.push(child, &value.child(n))),
        }
    }
}

macro_rules! buffer_arguments {
    ($($given:ident for $parameter:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Storable> Argument<$parameter<T>> for &DeviceBuffer<'_, $given<T>> {
            fn pack(self) -> Packed<$parameter<T>> {
                Packed::buffer(self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Storable> Argument<$parameter<T>> for &&DeviceBuffer<'_, $given<T>> {
            fn pack(self) -> Packed<$parameter<T>> {
                Packed::buffer(self)
            }
        }
    )*};
}

buffer_arguments!(Gm for Gm, Sym for Gm, Sym for Sym);

impl Argument<Ccu> for &CcuHandle<'_> {
    fn pack(self) -> Packed<Ccu> {
        Packed::new([Part {
            origin: Origin::World(self.world),
            ..Part::of_words(Type::Ccu, &[self.word])
        }])
    }
}

impl Part {
    /// The host's bytes of a buffer. Any other argument has none.
    pub(crate) fn bytes(&self) -> Range<usize> {
        let [start, len] = self.words[..] else { return 0..0 };
        start as usize..(start + len * u64::from(self.ty.element().size())) as usize
    }

    fn of_words(ty: Type, words: &[u64]) -> Self {
        Self { ty, words: words.into(), buffer: None, origin: Origin::Anywhere }
    }

    /// `bytes` are the host's, in the copy of `pe`.
    fn of_buffer(allocation: &Arc<Allocation>, pe: u32, bytes: Range<usize>, word: Scalar) -> Self {
        let space =
            if allocation.mapping.owner() == Owner::EveryPe { Space::Sym } else { Space::Gm };
        Self {
            ty: Type::Buffer(space, word),
            words: smallvec![bytes.start as u64, bytes.len() as u64 / u64::from(word.size())],
            buffer: Some(allocation.clone()),
            origin: Origin::Pe(allocation.world(), pe),
        }
    }

    /// A handle is plain data, so nothing that it says is taken on trust.
    fn of_handle(BufferHandle { allocation, pe, offset, bytes }: BufferHandle, ty: Type) -> Self {
        let checked = Lease::named(allocation).and_then(|lease| {
            let copy = lease.0.mapping.has_copy(pe).then(|| lease.0.mapping.copy_of(pe))?;
            let fits = offset.checked_add(bytes)? <= copy.len()
                && offset.is_multiple_of(ty.element().size() as usize);
            fits.then(|| {
                Self::of_buffer(
                    &lease.0,
                    pe,
                    copy.start + offset..copy.start + offset + bytes,
                    ty.element(),
                )
            })
        });
        checked.unwrap_or(Self { origin: Origin::Dropped, ..Self::of_words(ty, &[0, 0]) })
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
            Origin::World(world) | Origin::Pe(world, _) if world != host.machine.heap.world => {
                " of another world"
            }
            Origin::Pe(_, pe) if pe != host.pe => " of another PE",
            Origin::Dropped => " that has been dropped",
            _ => continue,
        };
        let name = &module.parameter_names()[n];
        return Err(format!("cannot take a `{}`{whose} for `%{name}: {ty}`", part.ty));
    }
    Ok(())
}
