//! Kernels, helpers, and calls between them.

use std::any::TypeId;
use std::marker::PhantomData;

use super::Context;
use super::context::Frame;
use crate::ir::{
    Entity, ExecutionMode, Function, FunctionId, Module, Opcode, Operand, StatementKind,
};
use crate::lang::requirement::{
    Allows, Ascend950, ChipRequirement, Cube, Mixed, Provides, Simt, Vector,
};
use crate::lang::{Call, Dim3, Gm, Storable, Sym};
use crate::location::InlinedCall;
use crate::passes::tidy;
use crate::stage::{Builder, KernelType, Layout, Parts, Source, Span, Val, layout};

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

/// Builds the IR of a `#[mixed]` function: its body once for each side.
pub fn mixed_kernel<C: ChipRequirement>(
    source: &'static Source,
    body: impl Fn(&Context<'_, Mixed, C>),
) -> Module {
    let [cube, vector]: [Module; 2] =
        [ExecutionMode::Cube, ExecutionMode::Vector].map(|mode| kernel(source, mode, &body));
    let mut functions: Vec<Function> = cube
        .sides()
        .chain(vector.functions.iter().map(|(_, function)| function))
        .cloned()
        .collect();
    functions[1].body.walk_mut(&mut |statement| {
        if let StatementKind::Call { function, .. } = &mut statement.kind {
            *function = FunctionId::new(function.index() + 1);
        }
    });
    Module {
        target: C::TARGET,
        is_mixed: true,
        has_flags: false,
        functions: functions.into_iter().collect(),
    }
}

/// The macros `on_cube!` and `on_vector!`.
impl<M, C> Context<'_, M, C> {
    pub fn on_cube(&self, at: Span, body: impl FnOnce(&Context<'_, Cube, C>))
    where
        M: Allows<Mixed>,
    {
        self.on_side(at, ExecutionMode::Cube, body);
    }

    pub fn on_vector(&self, at: Span, body: impl FnOnce(&Context<'_, Vector, C>))
    where
        M: Allows<Mixed>,
    {
        self.on_side(at, ExecutionMode::Vector, body);
    }

    fn on_side<Side>(
        &self,
        at: Span,
        mode: ExecutionMode,
        body: impl FnOnce(&Context<'_, Side, C>),
    ) {
        let mut builder = self.builder(at);
        if builder.function.mode == mode {
            body(&Context::new(&mut builder, self.frame.clone()));
        }
    }
}

fn kernel<M, C: ChipRequirement>(
    source: &'static Source,
    mode: ExecutionMode,
    body: impl FnOnce(&Context<'_, M, C>),
) -> Module {
    let location = source.locate(source.file.into(), source.span);
    let mut builder = Builder::new(Function::new(source.name.into(), mode, location));
    body(&Context::new(&mut builder, Frame::new(source, None)));
    tidy(&mut builder.function);
    Module {
        target: C::TARGET,
        is_mixed: false,
        has_flags: false,
        functions: [builder.function].into_iter().chain(builder.callees).collect(),
    }
}

/// A call of a `#[device]` function, which inlines `body`.
pub fn helper<R: KernelType, M, C, F>(source: &'static Source, body: F) -> Call<R, M, C>
where
    F: FnOnce(&Context<'_, M, C>) -> Val<R> + 'static,
{
    Call::new(move |builder| {
        // Each instantiation of a generic helper has a body of its own type.
        let is_recursive = builder.helpers.contains(&TypeId::of::<F>());
        if is_recursive {
            builder.invalid(format!(
                "`{}` calls itself, but helpers are inlined and cannot recurse",
                source.name
            ));
        }
        let call = InlinedCall { helper: source.name.into(), caller: builder.location.clone() };
        builder.helpers.push(TypeId::of::<F>());
        let context = Context::new(builder, Frame::new(source, Some(call.clone())));
        let result = if is_recursive { context.never(source.span) } else { body(&context) };
        builder.helpers.pop();
        builder.location = call.caller;
        result.parts
    })
}

/// The mode and the chip that the methods of a trait may use.
pub type Requirement<M, C> = PhantomData<(M, C)>;

/// The body of a trait's method. It may need no more than the trait does.
pub fn implement<R, M, C, TraitMode, TraitChip>(
    _: Requirement<TraitMode, TraitChip>,
    body: Call<R, M, C>,
) -> Call<R>
where
    TraitMode: Allows<M>,
    TraitChip: Provides<C>,
{
    body.requiring()
}

/// Declares parameters for a value of the type. A field of a struct is named `name.field`.
fn declare_parameters(builder: &mut Builder, layout: &Layout, name: &str, is_field: bool) -> Parts {
    match (layout, layout.ir_type()) {
        (_, Some(ty)) => {
            let value = builder.value(ty);
            builder.function.parameters.push(value);
            builder.function.values[value].name = is_field.then(|| name.into());
            if let Layout::Records(_, record, _) = layout {
                builder.annotate(Operand::Value(value), record);
            }
            Operand::Value(value).into()
        }
        // The parameters for a `Dim3` have always been named like those for a tuple.
        (Layout::Struct(own), _)
            if !own.is_positional() && *layout != crate::stage::layout::<Dim3>() =>
        {
            Parts::many(own.fields.iter().map(|(field, layout)| {
                declare_parameters(builder, layout, &format!("{name}.{field}"), true)
            }))
        }
        (Layout::Array(..) | Layout::Struct(_) | Layout::Enum(_), _) => Parts::many(
            layout
                .children()
                .iter()
                .map(|child| declare_parameters(builder, child, name, is_field)),
        ),
        _ => {
            builder.invalid(format!("the parameter `{name}` holds a reference, a closure or an iterator, which only a helper can take"));
            builder.unspecified(layout)
        }
    }
}

impl<M, C> Context<'_, M, C> {
    /// Declares the kernel's next parameter. A tuple, an array, a struct or an enum becomes several.
    pub fn parameter<T>(&self, at: Span, name: &str) -> Declared<T>
    where
        T: KernelType,
    {
        Val::from_parts(declare_parameters(&mut self.builder(at), &layout::<T>(), name, false))
    }
}

/// rustc quotes the signature of `parameter` in its errors, where `Val` would only puzzle.
type Declared<T> = Val<T>;

/// What may be passed for a parameter of type `Gm<T>`.
#[diagnostic::on_unimplemented(message = "expected a `Gm<{T}>` or a `Sym<{T}>`, found `{Self}`")]
pub trait Accepts<T>: KernelType {}

#[diagnostic::do_not_recommend]
impl<T: Storable> Accepts<T> for Gm<T> {}
#[diagnostic::do_not_recommend]
impl<T: Storable> Accepts<T> for Sym<T> {}

/// Hands an argument on to a function that [enters](enter) it.
pub fn retype<T, U>(argument: Val<T>) -> Val<U> {
    Val::from_parts(argument.parts)
}

/// An argument as its parameter's type. rustc lets the two differ only where a `Sym` is passed for a `Gm`.
pub fn enter<T: KernelType, M, C>(
    context: &Context<'_, M, C>,
    at: Span,
    argument: Val<impl Sized>,
) -> Val<T> {
    Val::from_parts(entered(&mut context.builder(at), &layout::<T>(), argument.parts))
}

fn entered(builder: &mut Builder, layout: &Layout, argument: Parts) -> Parts {
    match (layout.ir_type(), argument) {
        (Some(ty), Parts::One(given)) if builder.type_of(given) != ty => {
            builder.compute(Opcode::Local, &[given], ty).into()
        }
        (_, argument) => argument,
    }
}

/// An operand for each parameter that [`declare_parameters`] makes of the type.
fn flatten(builder: &mut Builder, layout: &Layout, argument: Parts, operands: &mut Vec<Operand>) {
    match entered(builder, layout, argument) {
        Parts::One(operand) => operands.push(operand),
        Parts::Absent if layout.ir_type().is_some() => {
            operands.push(builder.unspecified(layout).operand())
        }
        whole => {
            for (position, child) in layout.children().iter().enumerate() {
                flatten(builder, child, whole.child(position), operands);
            }
        }
    }
}

/// A `#[simt_vf]` function applied to arguments, which come with their parameters' layouts.
pub struct SimtCall {
    pub module: Module,
    pub arguments: Vec<(Layout, Parts)>,
}

/// `vf_call!`
pub fn vf_call(threads: Val<Dim3>, call: SimtCall) -> Call<(), Vector, Ascend950> {
    Call::new(move |builder| {
        let mut arguments = Vec::new();
        for (layout, argument) in call.arguments {
            flatten(builder, &layout, argument, &mut arguments);
        }
        let threads = [0, 1, 2].map(|axis| threads.parts.child(axis).operand());
        let function = builder.callee(call.module.kernel().clone());
        builder.push(StatementKind::Call { function, threads, arguments: arguments.into() });
        Parts::unit()
    })
}
