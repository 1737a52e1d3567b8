//! Expressions, with just enough structure to place their parentheses.

use std::fmt::{self, Display};

use itertools::Itertools;
use pto_ir::ir::{Constant, Scalar};

use super::types::element_type;

/// How tightly an expression binds. Operators that few readers can rank count as `Loose`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    /// A name or a literal, which can be repeated at no cost.
    Simple,
    Postfix,
    Prefix,
    Product,
    Sum,
    Loose,
}

#[derive(Clone)]
pub(crate) struct Expression {
    text: String,
    binding: Binding,
    /// The text of its negation, if that is shorter than with `!`.
    opposite: Option<Box<Self>>,
}

/// `function(arguments)`
pub(crate) fn call(
    function: impl Display,
    arguments: impl IntoIterator<Item: Display>,
) -> Expression {
    Expression::postfix(format!("{function}({})", arguments.into_iter().join(", ")))
}

/// A constant of exactly its own type.
pub(crate) fn literal(constant: Constant) -> Expression {
    let (scalar, bits): (Scalar, u64) = (constant.scalar(), constant.bits());
    let (ty, integer): (String, i128) = (element_type(scalar), constant.as_integer());
    let from_bits =
        || format!("rs::bit_cast<{ty}>({}({bits:#x}))", element_type(scalar.unsigned()));
    let text: String = match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        // C++ has no negative literals, so the least integer's magnitude would take a wider type.
        _ if scalar.is_signed() && integer == scalar.min_value() => {
            format!("{ty}(INT{}_MIN)", scalar.bits())
        }
        Scalar::I32 => integer.to_string(),
        Scalar::U32 => format!("{integer}u"),
        Scalar::I64 | Scalar::Isize => format!("{integer}l"),
        Scalar::U64 | Scalar::Usize => format!("{integer}ul"),
        _ if scalar.is_integer() => format!("{ty}({integer})"),
        _ if !scalar.is_float() || !constant.as_float().is_finite() => from_bits(),
        Scalar::F64 => format!("{:?}", constant.as_float()),
        Scalar::F32 => format!("{:?}f", constant.as_float() as f32),
        _ => format!("rs::cast<{ty}>({:?}f)", constant.as_float() as f32),
    };
    let binding: Binding = if text.starts_with('-') { Binding::Prefix } else { Binding::Simple };
    Expression { text, binding, opposite: None }
}

impl Expression {
    pub(crate) fn simple(text: impl Into<String>) -> Self {
        Self { text: text.into(), binding: Binding::Simple, opposite: None }
    }

    pub(crate) fn postfix(text: String) -> Self {
        Self { binding: Binding::Postfix, ..Self::simple(text) }
    }

    pub(super) fn is_simple(&self) -> bool {
        self.binding == Binding::Simple
    }

    pub(super) fn len(&self) -> usize {
        self.text.len()
    }

    /// The text, in parentheses unless it binds at least so tightly.
    fn within(&self, loosest: Binding) -> String {
        if self.binding <= loosest { self.text.clone() } else { format!("({})", self.text) }
    }

    pub(crate) fn prefixed(&self, operator: &str) -> Self {
        let text: String = format!("{operator}{}", self.within(Binding::Postfix));
        Self { binding: Binding::Prefix, ..Self::simple(text) }
    }

    /// The address of an object.
    pub(super) fn address(&self) -> Self {
        let pointer: Option<&str> =
            self.text.strip_prefix('*').filter(|_| self.binding == Binding::Prefix);
        pointer.map_or_else(|| self.prefixed("&"), |pointer| Self::postfix(pointer.into()))
    }

    pub(crate) fn infix(&self, operator: &str, right: &Self) -> Self {
        let (binding, left, other): (Binding, Binding, Binding) = match operator {
            "*" | "/" | "%" => (Binding::Product, Binding::Product, Binding::Prefix),
            "+" | "-" => (Binding::Sum, Binding::Sum, Binding::Product),
            "==" | "!=" | "<" | "<=" | ">" | ">=" => (Binding::Loose, Binding::Sum, Binding::Sum),
            _ => (Binding::Loose, Binding::Prefix, Binding::Prefix),
        };
        Self {
            binding,
            ..Self::simple(format!("{} {operator} {}", self.within(left), right.within(other)))
        }
    }

    pub(crate) fn choose(&self, if_true: &Self, if_false: &Self) -> Self {
        let [x, y, z] = [self, if_true, if_false].map(|part| part.within(Binding::Sum));
        Self { binding: Binding::Loose, ..Self::simple(format!("{x} ? {y} : {z}")) }
    }

    pub(crate) fn field(&self, name: &str) -> Self {
        Self::postfix(format!("{}.{name}", self.within(Binding::Postfix)))
    }

    pub(crate) fn method(&self, name: &str, arguments: impl IntoIterator<Item: Display>) -> Self {
        call(self.field(name), arguments)
    }

    pub(crate) fn index(&self, index: &Self) -> Self {
        Self::postfix(format!("{}[{index}]", self.within(Binding::Postfix)))
    }

    pub(super) fn with_opposite(self, opposite: Self) -> Self {
        Self { opposite: Some(Box::new(Self { opposite: None, ..opposite })), ..self }
    }

    pub(crate) fn negated(&self) -> Self {
        let opposite: Self =
            self.opposite.as_deref().cloned().unwrap_or_else(|| self.prefixed("!"));
        opposite.with_opposite(self.clone())
    }

    /// Whether the identifier occurs in it.
    pub(super) fn mentions(&self, name: &str) -> bool {
        self.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
    }
}

impl Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
