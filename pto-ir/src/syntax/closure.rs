//! Closures, and functions that are used as values.

use std::cell::{OnceCell, RefCell};
use std::marker::PhantomData;
use std::rc::Rc;

use super::aggregate::{Signature, constructor};
use super::context::KernelCall;
use super::place::{Immutable, Mutable, Named, Place};
use super::{Argument, Context};
use crate::lang::Call;
use crate::lang::requirement::{Allows, Provides};
use crate::stage::{
    Builder, Closure, Constructed, KernelType, Layout, Parts, Span, Storage, Val, for_each_tuple,
    layout,
};

/// The types of a closure's parameters.
pub trait Parameters: 'static {
    /// The type of a closure that takes these.
    type Pointer<R: 'static>: KernelType;
}

/// A closure that takes the tuple `A` and returns an `R`.
///
/// It is passed on before its body is given. By then rustc has inferred its parameters' types from
/// the function that takes it, as it does for any closure.
pub struct Definition<A, R> {
    body: Rc<OnceCell<Box<Body>>>,
    state: RefCell<Vec<(Layout, Storage)>>,
    signature: PhantomData<fn(A) -> R>,
}

type Body = dyn Fn(&mut Builder, &[Storage], Parts) -> Parts;

/// A `mut` variable that a closure has taken by `move`.
pub struct Moved<T>(usize, PhantomData<fn() -> T>);

impl<T> Moved<T> {
    pub fn place(&self, state: &[Storage]) -> Place<T, Mutable> {
        state[self.0].clone().into()
    }
}

impl<A: Parameters, R: KernelType> Definition<A, R> {
    #[expect(clippy::new_without_default, reason = "only generated code makes one")]
    pub fn new() -> Self {
        Self { body: Rc::default(), state: RefCell::default(), signature: PhantomData }
    }

    pub fn take<T: KernelType>(&self, value: Val<T>) -> Moved<T> {
        let mut state = self.state.borrow_mut();
        state.push((layout::<T>(), Storage::Value(value.parts)));
        Moved(state.len() - 1, PhantomData)
    }

    pub fn value<M, C>(&self, context: &Context<'_, M, C>, at: Span) -> Val<A::Pointer<R>> {
        let body = self.body.clone();
        let closure = Closure::new(
            &context.builder(at),
            self.state.take(),
            move |builder, state, arguments| {
                body.get().expect("the macro defines a closure before it is called")(
                    builder, state, arguments,
                )
            },
        );
        Val::from_parts(Parts::Opaque(Rc::new(closure)))
    }

    pub fn define<M: 'static, C: 'static>(
        &self,
        context: &Context<'_, M, C>,
        body: impl Fn(&Context<'_, M, C>, &[Storage], Val<A>, Argument<Val<R>>) -> Val<R> + 'static,
    ) {
        let frame = context.frame.clone();
        self.body.get_or_init(|| {
            Box::new(move |builder, state, arguments| {
                let context = Context::new(builder, frame.clone());
                body(&context, state, Val::from_parts(arguments), Argument::new()).parts
            })
        });
    }
}

/// What a path that is no variable stands for. `Kind` keeps the implementations apart, and is inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    note = "mark a struct, an enum or a function of your own with `#[device]`",
    note = "a method is passed on in a closure: `|x| x.method()`"
)]
pub trait Item<Kind> {
    type Type;
    type Access;
    type Mode;
    type Chip;
    fn storage(&self, builder: &mut Builder, name: &'static str) -> Storage;
}

pub enum IsValue {}
pub struct IsFunction<A>(PhantomData<A>);
pub struct IsConstructor<A>(PhantomData<A>);

#[diagnostic::do_not_recommend]
impl<N: Named> Item<IsValue> for N {
    type Type = N::Type;
    type Access = N::Access;
    type Mode = crate::lang::requirement::AnyMode;
    type Chip = crate::lang::requirement::AnyChip;

    fn storage(&self, _: &mut Builder, _: &'static str) -> Storage {
        Named::storage(self)
    }
}

fn stateless(builder: &Builder, call: impl Fn(&mut Builder, Parts) -> Parts + 'static) -> Storage {
    // A helper's errors name the line that passed it on, and not the one that calls it.
    let location = builder.location.clone();
    let closure = Closure::new(builder, Vec::new(), move |builder, _, arguments| {
        builder.location = location.clone();
        call(builder, arguments)
    });
    Storage::Value(Parts::Opaque(Rc::new(closure)))
}

/// Holds if `Self` is `Staged`, or is the ordinary function that `Staged` is the kernels' form of.
pub trait Twin<Staged, Kind> {}

impl<T> Twin<T, IsValue> for T {}

/// A function of the type `F`, which is about to be called with the tuple `A`.
pub struct Invocation<F, A>(Storage, PhantomData<fn(F, A)>);

macro_rules! closures {
    ($($name:ident $index:tt)*) => {
        impl<$($name: 'static),*> Parameters for ($($name,)*) {
            type Pointer<R: 'static> = fn($($name),*) -> R;
        }

        #[diagnostic::do_not_recommend]
        impl<Function, R: KernelCall, $($name),*> Item<IsFunction<($($name,)*)>> for Function
        where
            Function: Fn($(Val<$name>),*) -> R + Copy + 'static,
        {
            type Type = fn($($name),*) -> R::Result;
            type Access = Immutable;
            type Mode = R::Mode;
            type Chip = R::Chip;

            fn storage(&self, builder: &mut Builder, _: &'static str) -> Storage {
                let function = *self;
                stateless(builder, move |builder, _all| {
                    function($(Val::from_parts(_all.child($index))),*).into_call().emit(builder)
                })
            }
        }

        impl<Plain, Staged, R: KernelCall, $($name),*> Twin<Staged, IsFunction<($($name,)*)>> for Plain
        where
            Plain: Fn($($name),*) -> R::Result,
            Staged: Fn($(Val<$name>),*) -> R,
        {
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "each argument is named as its type")]
        impl<Function, $($name),*> Invocation<Function, ($($name,)*)> {
            pub fn call(self, $($name: Val<$name>),*) -> Call<Function::Output>
            where
                Function: Signature<($($name,)*), Output: KernelType>,
            {
                let arguments: Vec<Parts> = vec![$($name.parts),*];
                Call::new(move |builder| {
                    Closure::at(builder, &self.0, layout::<Function::Output>()).call(builder, arguments)
                })
            }
        }
    };
}

for_each_tuple!(closures);

macro_rules! constructors {
    ($($name:ident $index:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<Function, R: Constructed, $($name),*> Item<IsConstructor<($($name,)*)>> for Function
        where
            Function: Fn($($name),*) -> R,
        {
            type Type = fn($($name),*) -> R;
            type Access = Immutable;
            type Mode = crate::lang::requirement::AnyMode;
            type Chip = crate::lang::requirement::AnyChip;

            fn storage(&self, builder: &mut Builder, name: &'static str) -> Storage {
                stateless(builder, move |builder, fields| constructor::<R>(name, fields).emit(builder))
            }
        }
    };
}

for_each_tuple!(constructors);

impl<M, C> Context<'_, M, C> {
    /// A constant, a function or a constructor, which the source calls `name`.
    pub fn item<Kind, I>(&self, at: Span, name: &'static str, item: &I) -> Found<I, Kind>
    where
        I: Item<Kind>,
        M: Allows<I::Mode>,
        C: Provides<I::Chip>,
    {
        item.storage(&mut self.builder(at), name).into()
    }

    /// The kernels' form of an item. Naming both lets rustc say if there is no such item.
    pub fn twin<'a, Plain: Twin<Staged, Kind>, Staged, Kind>(
        &self,
        _: &Plain,
        staged: &'a Staged,
    ) -> &'a Staged {
        staged
    }

    /// The start of `function(arguments)`, where `function` is a variable or a field.
    pub fn invocation<A, F, Access>(&self, function: Place<F, Access>) -> Invocation<F, A> {
        Invocation(function.storage, PhantomData)
    }
}

/// rustc quotes the signature of `item` in its errors, where `Place` would only puzzle.
type Found<I, Kind> = Place<<I as Item<Kind>>::Type, <I as Item<Kind>>::Access>;
