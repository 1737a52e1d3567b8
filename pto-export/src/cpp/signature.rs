//! A function's parameters. A buffer is passed as a pointer and a length, since Ascend's calls take no structs.

use pto_ir::ir::{Function, Operand, Space, Type};

use super::expression::Expression;
use super::names::Names;
use super::printer::Printer;
use super::types::{element_type, value_type};

pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) ty: Type,
    /// The names of a buffer's pointer and length.
    parts: Option<[String; 2]>,
}

/// Also returns the names that they have taken, with those that were `reserved` before them.
pub(crate) fn parameters(function: &Function, reserved: &[&str]) -> (Vec<Parameter>, Names) {
    let mut names: Names = Names::default();
    reserved.iter().for_each(|name| drop(names.fresh(name)));
    let all = function.parameters.iter().map(|&value| {
        let data = &function.values[value];
        let wanted: &str = data.name.as_deref().unwrap_or("argument");
        let name: String = names.fresh(wanted);
        let parts = is_split(data.ty)
            .then(|| ["data", "len"].map(|part| names.fresh(&format!("{wanted}_{part}"))));
        Parameter { name, ty: data.ty, parts }
    });
    (all.collect(), names)
}

fn is_split(ty: Type) -> bool {
    matches!(ty, Type::Buffer(space, _) if space != Space::Peer)
}

impl Parameter {
    /// Its part of a device function's signature. `qualifiers` are those of pointers to global memory and to UB.
    pub(crate) fn declaration(&self, qualifiers: [&str; 2]) -> String {
        let Some([data, len]) = &self.parts else {
            return format!("{} {}", value_type(self.ty), self.name);
        };
        let qualifier: &str = qualifiers[usize::from(self.ty.space() == Some(Space::Ub))];
        format!("{qualifier}{} *{data}, size_t {len}", element_type(self.ty.element()))
    }

    /// The arguments that hand it on to a function with the same signature.
    pub(crate) fn forwarded(&self) -> String {
        self.parts.as_ref().map_or(self.name.clone(), |parts| parts.join(", "))
    }

    /// Its part of a launcher's signature.
    pub(crate) fn on_host(&self) -> String {
        let element: String = element_type(self.ty.element());
        if self.parts.is_some() {
            format!("rs::Buffer<{element}> {}", self.name)
        } else {
            format!("{element} {}", self.name)
        }
    }

    /// What a launcher passes for it.
    pub(crate) fn launch_arguments(&self) -> Vec<String> {
        match self.parts {
            Some(_) => vec![format!("{}.data", self.name), format!("{}.len", self.name)],
            None => vec![self.name.clone()],
        }
    }

    /// Whether a host can pass it.
    pub(crate) fn comes_from_host(&self) -> bool {
        matches!(self.ty, Type::Scalar(_) | Type::Buffer(Space::Gm | Space::Sym, _))
    }

    /// The declaration that joins a pointer and a length again.
    pub(super) fn buffer(&self) -> Option<String> {
        self.parts
            .as_ref()
            .map(|_| format!("const {} {}{{{}}}", value_type(self.ty), self.name, self.forwarded()))
    }
}

pub(super) fn arguments(printer: &mut Printer<'_>, operands: &[Operand]) -> Vec<Expression> {
    let mut all: Vec<Expression> = Vec::new();
    for &operand in operands {
        match is_split(printer.type_of(operand)) {
            true => all.extend(["data", "len"].map(|part| printer.named(operand).field(part))),
            false => all.push(printer.operand(operand)),
        }
    }
    all
}
