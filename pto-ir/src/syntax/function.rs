//! Kernels, helpers, and calls between them.

use super::Context;
use crate::ir::{ExecutionMode, Function, Module, Operand, StatementKind, Type};
use crate::lang::requirement::{Ascend950, ChipRequirement, Cube, Simt, Vector};
use crate::lang::scalar::Element;
use crate::lang::{Call, Dim3, Gm, Sym};
use crate::location::InlinedCall;
use crate::passes::tidy;
use crate::stage::{Builder, KernelType, Parts, Source, Span, Tree, Val};

/// Whether a block may have this many threads.
pub const fn is_launch_bounds(threads: i128) -> bool {
    1 <= threads && threads <= crate::chip::MAX_BLOCK_THREADS as i128
}

/// Builds the IR of a `#[simt_vf]` function.
pub fn simt_kernel(
    source: &'static Source,
    launch_bounds: u32,
    body: impl FnOnce(&Context<'_, Simt, Ascend950>),
) -> Module {
    kernel(source, ExecutionMode::Simt { launch_bounds }, body)
}

/// Builds the IR of a `#[vector]` function.
pub fn vector_kernel<C: ChipRequirement>(
    source: &'static Source,
    body: impl FnOnce(&Context<'_, Vector, C>),
) -> Module {
    kernel(source, ExecutionMode::Vector, body)
}

/// Builds the IR of a `#[cube]` function.
pub fn cube_kernel<C: ChipRequirement>(
    source: &'static Source,
    body: impl FnOnce(&Context<'_, Cube, C>),
) -> Module {
    kernel(source, ExecutionMode::Cube, body)
}

fn kernel<M, C: ChipRequirement>(
    source: &'static Source,
    mode: ExecutionMode,
    body: impl FnOnce(&Context<'_, M, C>),
) -> Module {
    let location = source.locate(source.file.into(), source.span);
    let mut builder = Builder::new(Function::new(source.name.into(), mode, location));
    body(&Context::new(&mut builder, source, None));
    builder.function.body.0.splice(..0, builder.prologue);
    tidy(&mut builder.function);
    Module {
        target: C::TARGET,
        functions: [builder.function].into_iter().chain(builder.callees).collect(),
    }
}

/// A call of a `#[device]` function, which inlines `body`.
pub fn helper<R: KernelType, M, C>(
    source: &'static Source,
    body: impl FnOnce(&Context<'_, M, C>) -> Val<R> + 'static,
) -> Call<R, M, C> {
    Call::new(move |builder| {
        let is_recursive = builder.helpers.iter().any(|&open| std::ptr::eq(open, source));
        if is_recursive {
            let reason = format!(
                "`{}` calls itself, but helpers are inlined and cannot recurse",
                source.name
            );
            builder.push(StatementKind::Invalid { reason });
        }
        let call = InlinedCall { helper: source.name.into(), caller: builder.location.clone() };
        builder.helpers.push(source);
        let context = Context::new(builder, source, Some(call));
        let result = if is_recursive { context.never(source.span) } else { body(&context) };
        builder.helpers.pop();
        result.parts
    })
}

impl<M, C> Context<'_, M, C> {
    /// Declares the kernel's next parameter. A tuple or array becomes several.
    pub fn parameter<T: KernelType>(&self, at: Span) -> Val<T> {
        fn declare(builder: &mut Builder, layout: &Tree<Type>) -> Parts {
            match layout {
                Tree::One(ty) => {
                    let value = builder.value(*ty);
                    builder.function.parameters.push(value);
                    Operand::Value(value).into()
                }
                Tree::Fields(fields) => {
                    Parts::Many(fields.iter().map(|field| declare(builder, field)).collect())
                }
                Tree::Array(len, element) => {
                    Parts::Many((0..*len).map(|_| declare(builder, element)).collect())
                }
            }
        }
        Val::from_parts(declare(&mut self.builder(at), &T::layout()))
    }
}

/// What may be passed for a parameter of type `Gm<T>`.
#[diagnostic::on_unimplemented(message = "expected a `Gm<{T}>` or a `Sym<{T}>`, found `{Self}`")]
pub trait Accepts<T>: Sized + 'static {
    fn into_private<M, C>(buffer: Val<Self>, context: &Context<'_, M, C>, at: Span) -> Val<Gm<T>>;
}

impl<T: Element> Accepts<T> for Gm<T> {
    fn into_private<M, C>(buffer: Val<Self>, _: &Context<'_, M, C>, _: Span) -> Val<Gm<T>> {
        buffer
    }
}

impl<T: Element> Accepts<T> for Sym<T> {
    fn into_private<M, C>(buffer: Val<Self>, context: &Context<'_, M, C>, at: Span) -> Val<Gm<T>> {
        Val::from_parts(buffer.local().emit(&mut context.builder(at)))
    }
}

/// A `#[simt_vf]` function applied to arguments.
pub struct SimtCall {
    pub module: Module,
    pub arguments: Vec<Parts>,
}

/// `vf_call!`
pub fn vf_call(threads: Val<Dim3>, call: SimtCall) -> Call<(), Vector, Ascend950> {
    Call::new(move |builder| {
        let callee = call.module.kernel();
        let arguments = call.arguments.iter().flat_map(Parts::leaves).zip(&callee.parameters);
        let arguments = arguments.map(|(argument, &parameter)| {
            let ty = callee.values[parameter].ty;
            // rustc lets the types differ only where a `Sym` is passed for a `Gm`.
            if builder.function.type_of(argument) == ty {
                argument
            } else {
                builder.compute(crate::ir::Opcode::Local, &[argument], ty)
            }
        });
        let arguments = arguments.collect();
        let threads = [0, 1, 2].map(|axis| threads.parts.children()[axis].operand());
        let function = builder.callee(callee.clone());
        builder.push(StatementKind::Call { function, threads, arguments });
        Parts::unit()
    })
}
