//! The variables behind a mutable place: one for each scalar or handle in its type.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::{Builder, Layout, Parts, Storage, usize_constant};
use crate::ir::{BinaryOp, Constant, Operand, Scalar, Variable};

#[derive(Clone)]
pub struct Variables {
    tree: Tree,
    /// Under arrays each variable is an array. This is the row-major position among those entered so far.
    index: Option<Operand>,
}

#[derive(Clone)]
enum Tree {
    One(Variable),
    Fields(Rc<[Tree]>),
    /// One subtree serves all the elements.
    Array(usize, Rc<Tree>),
    /// A `&T`, as a copy of the `T`, which cannot change while the reference lives.
    Snapshot(Rc<Tree>),
    Slot(Rc<Slot>),
}

/// Holds what no variable can: another reference, a closure or an iterator.
struct Slot {
    layout: Layout,
    /// What has been assigned to it. `choice` says which of these it holds when the kernel runs.
    candidates: RefCell<Vec<Candidate>>,
    choice: Variable,
    is_read: Cell<bool>,
}

struct Candidate {
    saved: Saved,
    /// The region that assigned it. Until that ends, the value needs no variables.
    region: usize,
}

/// A value whose operands have been put in variables, so that it can outlive its region.
pub(crate) struct Saved {
    value: Parts,
    variables: Vec<Variable>,
}

impl Tree {
    fn declare(
        builder: &mut Builder,
        layout: &Layout,
        len: Option<u32>,
        name: Option<&str>,
    ) -> Self {
        let is_small = |target: &Layout| {
            !target.contains(&|part| {
                matches!(part, Layout::Array(..) | Layout::Slice(_) | Layout::Opaque)
            })
        };
        if let Some(ty) = layout.ir_type() {
            return Self::One(builder.variable(ty, len, name));
        }
        match layout {
            Layout::Struct(_) | Layout::Enum(_) => Self::Fields(
                layout
                    .children()
                    .iter()
                    .map(|child| Self::declare(builder, child, len, name))
                    .collect(),
            ),
            Layout::Array(count, element) => {
                let len =
                    len.unwrap_or(1).saturating_mul(u32::try_from(*count).unwrap_or(u32::MAX));
                Self::Array(*count, Self::declare(builder, element, Some(len), name).into())
            }
            Layout::Reference { target, is_mutable: false } if is_small(target) => {
                Self::Snapshot(Self::declare(builder, target, len, name).into())
            }
            _ => Self::Slot(Rc::new(Slot {
                layout: layout.clone(),
                candidates: RefCell::default(),
                choice: builder.variable(Scalar::U32.into(), None, name),
                is_read: Cell::new(false),
            })),
        }
    }

    /// Tables that hold `values`, which are constants of a type that has only scalars.
    fn of_constants(builder: &mut Builder, layout: &Layout, values: &[Parts]) -> Self {
        match layout {
            Layout::One(ty) => {
                let zero = Constant::from_bits(ty.element(), 0);
                let constant = |value: &Parts| value.leaves().first().and_then(|it| it.constant());
                let table = builder.variable(*ty, Some(values.len() as u32), None);
                let constants = values.iter().map(|value| constant(value).unwrap_or(zero));
                builder.function.variables[table].constants = Some(constants.collect());
                Self::One(table)
            }
            Layout::Array(len, element) => {
                let all = values.iter().flat_map(|value| (0..*len).map(|n| value.child(n)));
                Self::Array(*len, Self::of_constants(builder, element, &Vec::from_iter(all)).into())
            }
            _ => {
                let field = |(n, layout): (usize, &Layout)| {
                    Self::of_constants(
                        builder,
                        layout,
                        &Vec::from_iter(values.iter().map(|it| it.child(n))),
                    )
                };
                Self::Fields(layout.children().iter().enumerate().map(field).collect())
            }
        }
    }
}

impl Variables {
    pub(super) fn declare(builder: &mut Builder, layout: &Layout, name: Option<&str>) -> Self {
        Self { tree: Tree::declare(builder, layout, None, name), index: None }
    }

    /// An array where an index can reach it at run time. An array of constants becomes a table,
    /// which all threads and all uses share.
    pub(super) fn holding(builder: &mut Builder, layout: &Layout, array: &Parts) -> Self {
        let leaves = array.leaves();
        if !layout.has_only_scalars() || leaves.iter().any(|leaf| leaf.constant().is_none()) {
            let copy = Self::declare(builder, layout, None);
            copy.write(builder, array);
            return copy;
        }
        if let Some((.., known)) =
            builder.tables.iter().find(|it| (&it.0, &it.1) == (layout, &leaves))
        {
            return known.clone();
        }
        let table = Self {
            tree: Tree::of_constants(builder, layout, std::slice::from_ref(array)),
            index: None,
        };
        builder.tables.push((layout.clone(), leaves, table.clone()));
        table
    }

    /// Has the builder watch the scalars that lie in the payloads of enums.
    pub(super) fn note_payloads(&self, builder: &mut Builder, layout: &Layout, is_payload: bool) {
        match &self.tree {
            Tree::One(variable) if is_payload => {
                drop(builder.payloads.insert(*variable, Vec::new()))
            }
            Tree::Fields(fields) => {
                for (n, field) in fields.iter().enumerate() {
                    let is_payload = is_payload || (n > 0 && matches!(layout, Layout::Enum(_)));
                    self.with(field).note_payloads(builder, &layout.child(n), is_payload);
                }
            }
            _ => {}
        }
    }

    /// The number of its fields or elements.
    pub(super) fn count(&self) -> usize {
        match &self.tree {
            Tree::Fields(fields) => fields.len(),
            Tree::Array(len, _) => *len,
            Tree::One(_) | Tree::Snapshot(_) | Tree::Slot(_) => 0,
        }
    }

    fn with(&self, tree: &Tree) -> Self {
        Self { tree: tree.clone(), index: self.index }
    }

    pub(super) fn child(&self, builder: &mut Builder, position: usize) -> Self {
        match &self.tree {
            Tree::Fields(fields) => self.with(&fields[position]),
            _ => self.element(builder, usize_constant(position)),
        }
    }

    /// `position` is known to be in bounds.
    pub(super) fn element(&self, builder: &mut Builder, position: Operand) -> Self {
        let Tree::Array(len, element) = &self.tree else { unreachable!("only arrays are indexed") };
        let index = self.index.map_or(position, |outer| {
            let row = builder.scaled(outer, *len);
            builder.binary(BinaryOp::WrappingAdd, row, position)
        });
        Self { tree: Tree::clone(element), index: Some(index) }
    }

    pub(super) fn read(&self, builder: &mut Builder) -> Parts {
        match &self.tree {
            Tree::One(variable) => builder.get(*variable, self.index).into(),
            Tree::Fields(_) | Tree::Array(..) => {
                Parts::many((0..self.count()).map(|n| self.child(builder, n).read(builder)))
            }
            Tree::Snapshot(target) => self.with(target).read(builder).borrowed(),
            Tree::Slot(_) => match self.peek(builder) {
                Parts::Opaque(opaque) => Parts::Opaque(opaque.loaded(builder)),
                other => other,
            },
        }
    }

    /// Like `read`, but a closure keeps its state where it is.
    pub(super) fn peek(&self, builder: &mut Builder) -> Parts {
        match &self.tree {
            Tree::Slot(slot) => slot.read(builder),
            _ => self.read(builder),
        }
    }

    pub(super) fn write(&self, builder: &mut Builder, value: &Parts) {
        match &self.tree {
            _ if matches!(value, Parts::Absent) => {}
            Tree::One(variable) => builder.set(*variable, self.index, value.operand()),
            Tree::Fields(_) | Tree::Array(..) => {
                (0..self.count()).for_each(|n| self.child(builder, n).write(builder, &value.child(n)));
            }
            Tree::Snapshot(target) => {
                let copy = value.target().read(builder);
                self.with(target).write(builder, &copy);
            }
            Tree::Slot(_) if self.index.is_some() => builder.invalid(
                "an array that is `mut`, looped over or indexed at run time cannot hold closures, iterators, `&mut` references or references to arrays",
            ),
            Tree::Slot(slot) => slot.write(builder, value),
        }
    }

    pub(super) fn map_operands(&self, map: &mut dyn FnMut(Operand) -> Operand) -> Self {
        Self { tree: self.tree.clone(), index: self.index.map(map) }
    }
}

impl Slot {
    fn write(&self, builder: &mut Builder, value: &Parts) {
        let position = self.candidates.borrow().len();
        if self.is_read.get() || (position > 0 && self.layout == Layout::Opaque) {
            builder.invalid(match self.layout {
                Layout::Opaque => NO_CHOICE,
                _ => "a variable that holds a `&mut`, or a reference to an array, cannot be assigned once it has been used; keep an index instead",
            });
        }
        let value = match value {
            Parts::Opaque(opaque) => Parts::Opaque(opaque.clone().stored(builder)),
            other => other.clone(),
        };
        let candidate = Candidate { saved: value.saved(builder), region: builder.region() };
        builder.set(self.choice, None, Constant::from_bits(Scalar::U32, position as u64).into());
        self.candidates.borrow_mut().push(candidate);
    }

    fn read(&self, builder: &mut Builder) -> Parts {
        self.is_read.set(true);
        match (&self.candidates.borrow()[..], &self.layout) {
            ([only], _) if builder.is_open(only.region) => only.saved.value.clone(),
            ([], Layout::Reference { target, .. }) => {
                // No thread gets here, since nothing was assigned.
                let target = match &**target {
                    Layout::Slice(element) => Layout::Array(0, element.clone()),
                    other => other.clone(),
                };
                Parts::reference(Storage::declare(builder, &target, None))
            }
            ([only], Layout::Reference { .. }) => only.saved.restored(builder),
            (all, Layout::Reference { target, .. }) => {
                let options = all.iter().map(|it| it.saved.restored(builder).target()).collect();
                let choice = builder.get(self.choice, None);
                Parts::reference(Storage::Choice { choice, options, layout: Layout::clone(target) })
            }
            ([], _) => Parts::Absent,
            ([first, ..], _) => {
                builder.invalid(NO_CHOICE);
                first.saved.value.clone()
            }
        }
    }
}

const NO_CHOICE: &str = "a closure or an iterator is inlined, so it cannot be chosen or replaced as the kernel runs; put the branch inside the closure, or the whole loop inside the branch";

impl Parts {
    pub(crate) fn saved(self, builder: &mut Builder) -> Saved {
        let saved = self.unsaved(builder);
        saved.save(builder);
        saved
    }

    /// Declares the variables, and leaves them as they are.
    pub(crate) fn unsaved(self, builder: &mut Builder) -> Saved {
        let mut variables = Vec::new();
        self.map_operands(&mut |operand| {
            variables.extend(
                operand.value().map(|_| builder.variable(builder.type_of(operand), None, None)),
            );
            operand
        });
        Saved { value: self, variables }
    }
}

impl Saved {
    pub(crate) fn save(&self, builder: &mut Builder) {
        let mut variables = self.variables.iter();
        self.value.map_operands(&mut |operand| {
            operand
                .value()
                .and_then(|_| variables.next())
                .inspect(|&&variable| builder.set(variable, None, operand));
            operand
        });
    }

    pub(crate) fn restored(&self, builder: &mut Builder) -> Parts {
        let mut saved = self.variables.iter();
        self.value.map_operands(&mut |operand| match operand.value().and_then(|_| saved.next()) {
            Some(&variable) => builder.get(variable, None),
            None => operand,
        })
    }
}
