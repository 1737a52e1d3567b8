//! The variables that are in scope.

use std::collections::BTreeSet;

use proc_macro2::Span;
use syn::{Error, Ident, Result};

use crate::source::plain_name;

#[derive(Clone)]
pub(super) struct Variable {
    /// Its name in generated code.
    pub(super) ident: Ident,
    pub(super) is_mutable: bool,
    name: String,
    id: usize,
}

/// The variables from `let x;` that some path has not assigned yet.
pub(super) type Unassigned = BTreeSet<usize>;

#[derive(Default)]
pub(super) struct Locals {
    /// The innermost come last.
    visible: Vec<Variable>,
    declared: usize,
    /// For each closure that is being rewritten: the number of variables outside it, and the positions
    /// of those that it uses.
    closures: Vec<(usize, BTreeSet<usize>)>,
    pub(super) unassigned: Unassigned,
}

/// The name of a variable in generated code, where `self` is not free.
pub(super) fn generated_name(name: &Ident) -> Ident {
    if name == "self" {
        Ident::new("__self", Span::mixed_site().located_at(name.span()))
    } else {
        name.clone()
    }
}

impl Locals {
    pub(super) fn enter(&self) -> usize {
        self.visible.len()
    }

    pub(super) fn leave(&mut self, outer: usize) {
        self.visible.truncate(outer);
    }

    pub(super) fn declare(&mut self, name: &Ident, is_mutable: bool) {
        self.declared += 1;
        self.visible.push(Variable {
            ident: generated_name(name),
            is_mutable,
            name: plain_name(name),
            id: self.declared,
        });
    }

    pub(super) fn declare_unassigned(&mut self, name: &Ident) {
        self.declare(name, true);
        self.unassigned.insert(self.declared);
    }

    fn find(&self, name: &Ident) -> Option<&Variable> {
        let name = plain_name(name);
        self.visible.iter().rfind(|variable| variable.name == name)
    }

    pub(super) fn has(&self, name: &Ident) -> bool {
        self.find(name).is_some()
    }

    pub(super) fn is_immutable(&self, name: &Ident) -> bool {
        self.find(name).is_some_and(|variable| !variable.is_mutable)
    }

    pub(super) fn assign(&mut self, name: &Ident) {
        if let Some(id) = self.find(name).map(|variable| variable.id) {
            self.unassigned.remove(&id);
        }
    }

    /// Notes a use. A `macro_rules!` can make several variables of one name, so a closure takes them all.
    pub(super) fn mention(&mut self, name: &Ident) -> Result<()> {
        let text = plain_name(name);
        if self.find(name).is_some_and(|variable| self.unassigned.contains(&variable.id)) {
            return Err(Error::new(
                name.span(),
                format!("`{text}` is used here, but not every path has assigned it"),
            ));
        }
        for (outside, used) in &mut self.closures {
            used.extend((0..*outside).filter(|&position| self.visible[position].name == text));
        }
        Ok(())
    }

    pub(super) fn enter_closure(&mut self) {
        self.closures.push((self.visible.len(), BTreeSet::new()));
    }

    /// The variables that the closure captures. Of several with one name, only the last may be visible.
    pub(super) fn leave_closure(&mut self) -> Vec<Variable> {
        let (outside, used) = self.closures.pop().unwrap_or_default();
        self.leave(outside);
        used.into_iter().map(|position| self.visible[position].clone()).collect()
    }
}
