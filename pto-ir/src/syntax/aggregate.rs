//! Making structs, enums and arrays.

use std::marker::PhantomData;

use super::Context;
use super::context::KernelCall;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{CompareOp, Constant, Operand, Space, StatementKind, Type};
use crate::lang::Call;
use crate::lang::scalar::Integer;
use crate::stage::{
    Builder, Constructed, KernelType, Layout, Parts, Span, Val, Variant, for_each_tuple, layout,
};

/// The struct, or the variant called `name`, with the payload that `fields` makes for it.
fn construct(
    builder: &mut Builder,
    layout: &Layout,
    name: &str,
    fields: impl FnOnce(&Variant) -> Parts,
) -> Parts {
    let Layout::Enum(variants) = layout else {
        let Layout::Struct(variant) = layout else { unreachable!("only a packed pair is neither") };
        return fields(variant);
    };
    match variants.iter().position(|variant| variant.name == name) {
        Some(position) => Parts::variant(position, variants.len(), fields(&variants[position])),
        None => unknown(builder, layout, name),
    }
}

pub(super) fn unknown_name(name: &str) -> String {
    format!(
        "`{name}` is not the name that this struct or variant was declared with, and a kernel knows it by no other"
    )
}

fn unknown(builder: &mut Builder, layout: &Layout, name: &str) -> Parts {
    builder.invalid(unknown_name(name));
    builder.unspecified(layout)
}

fn literal(
    builder: &mut Builder,
    layout: &Layout,
    name: &str,
    given: &[(&str, Parts)],
    rest: Parts,
) -> Parts {
    let own =
        |field: &str| given.iter().find(|(name, _)| *name == field).map(|(_, value)| value.clone());
    if let Layout::One(pair) = layout {
        let old = rest.leaves().first().map(|&pair| builder.unpack(pair));
        let half = |n: usize| own(["x", "y"][n]).map(|it| it.operand()).or(old.map(|old| old[n]));
        let halves = [0, 1].map(|n| half(n).expect("rustc has checked the fields"));
        return builder.pack(halves, pair.element()).into();
    }
    construct(builder, layout, name, |variant| {
        let fields = variant.fields.iter().enumerate();
        Parts::many(fields.map(|(n, (field, _))| own(field).unwrap_or_else(|| rest.child(n))))
    })
}

impl<M, C> Context<'_, M, C> {
    /// `Name { field: value, ..rest }`. A witness gives its type.
    pub fn literal<T: KernelType>(
        &self,
        at: Span,
        name: &str,
        fields: &[(&str, Parts)],
        rest: Parts,
    ) -> Val<T> {
        Val::from_parts(literal(&mut self.builder(at), &layout::<T>(), name, fields, rest))
    }

    /// The staged form of a value, for a witness.
    pub fn staged<T>(&self, _: T) -> Val<T> {
        super::unreached()
    }

    /// `[element; N]`
    pub fn repeat<T, const N: usize>(
        &self,
        at: Span,
        element: Val<T>,
        _len: [(); N],
    ) -> Val<[T; N]> {
        if N > 1 {
            warn_of_repetition(&mut self.builder(at), &element.parts.leaves(), N);
        }
        Val::from_parts(Parts::many(vec![element.parts; N]))
    }
}

/// `[a, b, c]`, whose elements have all been passed as `_element`.
pub fn array<T, const N: usize>(
    _element: super::Argument<Val<T>>,
    elements: [Val<T>; N],
) -> Val<[T; N]> {
    Val::from_parts(Parts::many(elements.map(Val::into_parts)))
}

fn warn_of_repetition(builder: &mut Builder, leaves: &[Operand], count: usize) {
    let just_allocated = match builder.function.body.0.last().map(|last| &last.kind) {
        Some(&StatementKind::Allocate { result, .. }) => Some(Operand::Value(result)),
        _ => None,
    };
    let repeated = leaves.iter().find_map(|&leaf| match builder.type_of(leaf) {
        Type::Tile(_) => Some(("tile", "tile")),
        Type::Buffer(Space::Ub, _) if Some(leaf) == just_allocated => Some(("buffer", "ub")),
        _ => None,
    });
    if let Some((noun, declaration)) = repeated {
        let warning = Diagnostic::new(
            Code::AliasedTile,
            format!("this array holds one {noun} {count} times"),
        )
        .at(&builder.location, "a write through one element changes them all")
        .help(format!("make each on its own: `std::array::from_fn(|_| {declaration}!(..))`"));
        builder.function.warnings.push(warning);
    }
}

/// A path that starts with a capital and is called. Its type says whether it is a constructor or a function.
pub struct Callee<F, Arguments, R> {
    function: F,
    name: &'static str,
    signature: PhantomData<fn(Arguments) -> R>,
}

/// A function that takes the tuple `Arguments`.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be called with these arguments")]
pub trait Signature<Arguments> {
    type Output;
}

/// What a constructor or a helper gives.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be made in this way in a kernel",
    note = "mark the struct, the enum or the function with `#[device]`"
)]
pub trait Made {}

#[diagnostic::do_not_recommend]
impl<T: Constructed> Made for T {}
#[diagnostic::do_not_recommend]
impl<R, M, C> Made for Call<R, M, C> {}

impl<F: Signature<Arguments>, Arguments> Callee<F, Arguments, F::Output> {
    pub fn new(function: F, name: &'static str) -> Self
    where
        F::Output: Made,
    {
        Self { function, name, signature: PhantomData }
    }
}

macro_rules! callees {
    ($($name:ident $index:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<Function: FnOnce($($name),*) -> R, R, $($name),*> Signature<($($name,)*)> for Function {
            type Output = R;
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "each argument is named as its type")]
        impl<Function, R: Constructed, $($name),*> Callee<Function, ($($name,)*), R> {
            pub fn call(self, $($name: Val<$name>),*) -> Call<R> {
                constructor(self.name, Parts::many([$($name.parts),*]))
            }
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "each argument is named as its type")]
        impl<Function, R, Mode, Chip, $($name),*> Callee<Function, ($($name,)*), Call<R, Mode, Chip>>
        where
            Function: FnOnce($($name),*) -> Call<R, Mode, Chip>,
        {
            pub fn call(self, $($name: $name),*) -> Call<R, Mode, Chip> {
                (self.function)($($name),*).into_call()
            }
        }
    };
}

for_each_tuple!(callees);

pub(super) fn constructor<R: KernelType>(name: &'static str, fields: Parts) -> Call<R> {
    Call::new(move |builder| match layout::<R>() {
        // An ordinary function could have this signature too.
        ref own @ Layout::Struct(ref it) if ![it.name, "Self"].contains(&name) => {
            unknown(builder, own, name)
        }
        own => construct(builder, &own, name, |_| fields),
    })
}

/// `value as To`, for an enum whose variants have these discriminants.
pub fn discriminant<E, To: Integer>(value: Val<E>, discriminants: &'static [i128]) -> Call<To> {
    Call::new(move |builder| {
        look_up(builder, value.parts.child(0).operand(), discriminants, To::SCALAR)
    })
}

/// `#[derive(PartialOrd)]`, for an enum whose variants have these discriminants.
pub fn compare_discriminants<E: 'static>(
    left: Val<&'static E>,
    right: Val<&'static E>,
    discriminants: &'static [i128],
) -> Call<Option<std::cmp::Ordering>> {
    Call::new(move |builder| {
        let ranks = Vec::from_iter(
            discriminants
                .iter()
                .map(|own| discriminants.iter().filter(|&it| it < own).count() as i128),
        );
        let [left, right] = [left, right].map(|side| {
            let tag = side.parts.target().read(builder).child(0).operand();
            Parts::from(look_up(builder, tag, &ranks, crate::ir::Scalar::U32))
        });
        Val::<u32>::from_parts(left).partial_cmp(Val::from_parts(right.borrowed())).emit(builder)
    })
}

/// `values[tag]`, where most values equal their positions.
fn look_up(builder: &mut Builder, tag: Operand, values: &[i128], to: crate::ir::Scalar) -> Operand {
    let unusual = (0..).zip(values).filter(|&(position, &own)| position != own);
    unusual.fold(builder.cast(tag, to), |other, (position, &own)| {
        let is_own = builder.compare_with(CompareOp::Eq, tag, position);
        builder.select(is_own, Constant::integer(to, own).into(), other)
    })
}
