//! Places: what `x`, `x.field` and `x[i]` denote before they are read or assigned.

use std::marker::PhantomData;

use super::value::for_each_tuple;
use super::{Builder, Context, KernelType, Literal, Parts, Span, Tree, Val};
use crate::ir::{Access, BinaryOp, Constant, Opcode, Operand, Scalar, Type, Variable};
use crate::lang::scalar::Integer;
use crate::lang::{Dim3, Elements, bf16, bf16x2, f16, half2};

/// A place that was declared with `mut`, or an element of a buffer.
pub enum Mutable {}
/// Any other place.
pub enum Immutable {}

#[diagnostic::on_unimplemented(
    message = "cannot assign to this place",
    label = "it is not mutable",
    note = "declare the variable with `let mut`"
)]
pub trait Writable {}

impl Writable for Mutable {}

/// A place of type `T`.
pub struct Place<T, M> {
    storage: Storage,
    marker: PhantomData<fn() -> (T, M)>,
}

impl<T, M> From<Storage> for Place<T, M> {
    fn from(storage: Storage) -> Self {
        Self { storage, marker: PhantomData }
    }
}

#[derive(Clone)]
pub enum Storage {
    Value(Parts),
    /// Every scalar of the type has a variable of its own. Under arrays each is an array variable,
    /// and `index` is the row-major position among the arrays entered so far.
    Variables {
        variables: Tree<Variable>,
        index: Option<Operand>,
    },
    Element {
        buffer: Operand,
        index: Operand,
    },
}

impl Storage {
    pub(super) fn declare(builder: &mut Builder, layout: &Tree<Type>, name: Option<&str>) -> Self {
        fn declare(
            builder: &mut Builder,
            layout: &Tree<Type>,
            len: Option<u32>,
            name: Option<&str>,
        ) -> Tree<Variable> {
            match layout {
                Tree::One(ty) => Tree::One(builder.variable(*ty, len, name)),
                Tree::Fields(fields) => Tree::Fields(
                    fields.iter().map(|field| declare(builder, field, len, name)).collect(),
                ),
                Tree::Array(count, element) => {
                    let len =
                        len.unwrap_or(1).saturating_mul(u32::try_from(*count).unwrap_or(u32::MAX));
                    Tree::Array(*count, Box::new(declare(builder, element, Some(len), name)))
                }
            }
        }
        Self::Variables { variables: declare(builder, layout, None, name), index: None }
    }

    fn read(&self, builder: &mut Builder) -> Parts {
        match *self {
            Self::Value(ref parts) => parts.clone(),
            Self::Variables { variables: Tree::One(variable), index } => {
                builder.get(variable, index).into()
            }
            Self::Variables { .. } => Parts::Many(
                self.children(builder).iter().map(|child| child.read(builder)).collect(),
            ),
            Self::Element { buffer, index } => builder
                .compute(Opcode::Load(Access::Plain), &[buffer, index], builder.scalar_of(buffer))
                .into(),
        }
    }

    fn write(&self, builder: &mut Builder, value: &Parts) {
        match *self {
            Self::Value(_) => unreachable!("values are `Immutable`"),
            Self::Variables { variables: Tree::One(variable), index } => {
                builder.set(variable, index, value.operand());
            }
            Self::Variables { .. } => {
                for (child, part) in self.children(builder).iter().zip(value.children()) {
                    child.write(builder, part);
                }
            }
            Self::Element { buffer, index } => {
                builder.effect(Opcode::Store(Access::Plain), &[buffer, index, value.operand()]);
            }
        }
    }

    /// The fields of a tuple, or the elements of an array.
    fn children(&self, builder: &mut Builder) -> Vec<Self> {
        match self {
            Self::Value(parts) => parts.children().iter().cloned().map(Self::Value).collect(),
            Self::Variables { variables: Tree::Fields(fields), index } => fields
                .iter()
                .map(|field| Self::Variables { variables: field.clone(), index: *index })
                .collect(),
            Self::Variables { variables: Tree::Array(len, _), .. } => {
                (0..*len).map(|position| self.element(builder, usize_constant(position))).collect()
            }
            Self::Variables { variables: Tree::One(_), .. } | Self::Element { .. } => Vec::new(),
        }
    }

    /// An element of array variables. `position` is known to be in bounds.
    fn element(&self, builder: &mut Builder, position: Operand) -> Self {
        let Self::Variables { variables: Tree::Array(len, element), index } = self else {
            unreachable!("only arrays in variables are indexed");
        };
        let index = index.map_or(position, |outer| {
            let row = builder.binary(BinaryOp::WrappingMul, outer, usize_constant(*len));
            builder.binary(BinaryOp::WrappingAdd, row, position)
        });
        Self::Variables { variables: Tree::clone(element), index: Some(index) }
    }

    fn index_array(
        self,
        builder: &mut Builder,
        layout: &Tree<Type>,
        len: usize,
        index: Operand,
    ) -> Self {
        let known = index.constant().and_then(|index| usize::try_from(index.as_integer()).ok());
        let position = match known.filter(|&position| position < len) {
            Some(position) if matches!(self, Self::Value(_)) => {
                return self.children(builder).swap_remove(position);
            }
            Some(position) => usize_constant(position),
            None => {
                builder.compute(Opcode::CheckIndex, &[index, usize_constant(len)], Scalar::Usize)
            }
        };
        let Self::Value(parts) = &self else { return self.element(builder, position) };
        Self::copy_of(builder, layout, parts).element(builder, position)
    }

    /// Puts an array in variables. A table of constants is filled in once, at the function's start.
    fn copy_of(builder: &mut Builder, layout: &Tree<Type>, parts: &Parts) -> Self {
        let leaves = parts.leaves();
        let is_table = leaves.iter().all(|leaf| leaf.constant().is_some());
        if let Some((.., known)) = builder
            .tables
            .iter()
            .find(|table| is_table && (&table.0, &table.1) == (layout, &leaves))
        {
            return known.clone();
        }
        let (copy, start) = (Self::declare(builder, layout, None), builder.function.body.0.len());
        copy.write(builder, parts);
        if is_table {
            builder.prologue.extend(builder.function.body.0.drain(start..));
            builder.tables.push((layout.clone(), leaves, copy.clone()));
        }
        copy
    }
}

fn usize_constant(value: usize) -> Operand {
    Constant::from_bits(Scalar::Usize, value as u64).into()
}

/// What a name in a kernel can stand for.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be used in a kernel",
    note = "a constant must be a scalar, or a tuple or array of scalars"
)]
pub trait Named {
    type Type;
    type Mutability;
    fn storage(&self) -> Storage;
}

#[diagnostic::do_not_recommend]
impl<T: Literal> Named for T {
    type Type = T;
    type Mutability = Immutable;

    fn storage(&self) -> Storage {
        Storage::Value(self.parts())
    }
}

#[diagnostic::do_not_recommend]
impl<T> Named for Val<T> {
    type Type = T;
    type Mutability = Immutable;

    fn storage(&self) -> Storage {
        Storage::Value(self.parts.clone())
    }
}

#[diagnostic::do_not_recommend]
impl<T, M> Named for Place<T, M> {
    type Type = T;
    type Mutability = M;

    fn storage(&self) -> Storage {
        self.storage.clone()
    }
}

/// The place that a name stands for.
pub fn place<N: Named>(name: &N) -> Place<N::Type, N::Mutability> {
    name.storage().into()
}

#[diagnostic::on_unimplemented(message = "cannot index into a `{Self}`")]
pub trait Indexable {
    type Element;
    type Mutability<M>;
    fn index(builder: &mut Builder, base: Storage, index: Operand) -> Storage;
}

impl<T: KernelType, const N: usize> Indexable for [T; N] {
    type Element = T;
    type Mutability<M> = M;

    fn index(builder: &mut Builder, base: Storage, index: Operand) -> Storage {
        base.index_array(builder, &Self::layout(), N, index)
    }
}

#[diagnostic::do_not_recommend]
impl<B: Elements> Indexable for B {
    type Element = B::Element;
    type Mutability<M> = Mutable;

    fn index(builder: &mut Builder, base: Storage, index: Operand) -> Storage {
        Storage::Element { buffer: base.read(builder).operand(), index }
    }
}

#[diagnostic::on_unimplemented(message = "a `{Self}` has no fields")]
pub trait Record {
    /// A host value with the same field names, each a [`Place`].
    type Fields<M>;
    fn fields<M>(builder: &mut Builder, base: Storage) -> Self::Fields<M>;
}

macro_rules! tuple_record {
    () => {
        impl Record for () {
            type Fields<M> = ();

            fn fields<M>(_: &mut Builder, _: Storage) {}
        }
    };
    ($($name:ident $index:tt)+) => {
        impl<$($name),+> Record for ($($name,)+) {
            type Fields<M> = ($(Place<$name, M>,)+);

            fn fields<M>(builder: &mut Builder, base: Storage) -> Self::Fields<M> {
                let children = base.children(builder);
                ($(children[$index].clone().into(),)+)
            }
        }
    };
}

for_each_tuple!(tuple_record);

pub struct Dim3Fields<M> {
    pub x: Place<u32, M>,
    pub y: Place<u32, M>,
    pub z: Place<u32, M>,
}

impl Record for Dim3 {
    type Fields<M> = Dim3Fields<M>;

    fn fields<M>(builder: &mut Builder, base: Storage) -> Dim3Fields<M> {
        let (x, y, z) = <(u32, u32, u32)>::fields(builder, base);
        Dim3Fields { x, y, z }
    }
}

pub struct PairFields<T> {
    pub x: Place<T, Immutable>,
    pub y: Place<T, Immutable>,
}

macro_rules! pair_records {
    ($($pair:ident: $half:ident),*) => {$(
        impl Record for $pair {
            type Fields<M> = PairFields<$half>;

            fn fields<M>(builder: &mut Builder, base: Storage) -> PairFields<$half> {
                let pair = base.read(builder).operand();
                let [x, y] = crate::lang::packed::unpack::<$half>(builder, pair);
                PairFields { x: Storage::Value(x.into()).into(), y: Storage::Value(y.into()).into() }
            }
        }
    )*};
}

pair_records!(half2: f16, bf16x2: bf16);

impl<M, C> Context<'_, M, C> {
    pub fn read<T, A>(&self, at: Span, place: &Place<T, A>) -> Val<T> {
        Val::from_parts(place.storage.read(&mut self.builder(at)))
    }

    pub fn assign<T, A: Writable>(&self, at: Span, place: &Place<T, A>, value: Val<T>) {
        place.storage.write(&mut self.builder(at), &value.parts);
    }

    pub fn index<T: Indexable, A, I: Integer>(
        &self,
        at: Span,
        base: Place<T, A>,
        index: Val<I>,
    ) -> Place<T::Element, T::Mutability<A>> {
        T::index(&mut self.builder(at), base.storage, index.operand()).into()
    }

    pub fn fields<T: Record, A>(&self, at: Span, base: Place<T, A>) -> T::Fields<A> {
        T::fields(&mut self.builder(at), base.storage)
    }

    /// `let name = value`
    pub fn bind<T>(&self, at: Span, name: &str, value: Val<T>) -> Val<T> {
        let mut builder = self.builder(at);
        for value in value.parts.leaves().into_iter().filter_map(Operand::value) {
            builder.function.values[value].name.get_or_insert_with(|| name.into());
        }
        value
    }

    /// `let mut name = value`
    pub fn bind_mut<T: KernelType>(
        &self,
        at: Span,
        name: &str,
        value: Val<T>,
    ) -> Place<T, Mutable> {
        // Reports list a tile by the name of its allocation.
        let value = if matches!(T::layout(), Tree::One(Type::Tile(_))) {
            self.bind(at, name, value)
        } else {
            value
        };
        let place = Storage::declare(&mut self.builder(at), &T::layout(), Some(name)).into();
        self.assign(at, &place, value);
        place
    }

    /// Carries the value of an `if`, `match` or loop out of its regions.
    pub fn temporary<T: KernelType>(&self, at: Span) -> Place<T, Mutable> {
        Storage::declare(&mut self.builder(at), &T::layout(), None).into()
    }

    /// The value of an expression that never has one, such as `return`.
    pub fn never<T: KernelType>(&self, at: Span) -> Val<T> {
        self.read(at, &self.temporary(at))
    }
}
