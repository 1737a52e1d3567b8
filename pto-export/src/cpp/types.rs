//! The names of the IR's types in C++.

use pto_ir::ir::{Scalar, Space, Type};

pub(crate) fn element_type(scalar: Scalar) -> String {
    match scalar {
        Scalar::Bool => "bool".into(),
        Scalar::Usize => "size_t".into(),
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
        _ if scalar.is_signed() => format!("int{}_t", scalar.bits()),
        _ if scalar.is_integer() => format!("uint{}_t", scalar.bits()),
        _ => format!("rs::{scalar}"),
    }
}

/// The type of a tile or a FIFO depends on how it is used, so only its dialect can name that.
pub(crate) fn value_type(ty: Type) -> String {
    let element: String = element_type(ty.element());
    match ty {
        Type::Scalar(_) => element,
        Type::Buffer(Space::Gm, _) => format!("rs::Gm<{element}>"),
        Type::Buffer(Space::Sym, _) => format!("rs::Sym<{element}>"),
        Type::Buffer(Space::Ub, _) => format!("rs::Ub<{element}>"),
        Type::Buffer(Space::Peer, _) => format!("rs::Peer<{element}>"),
        Type::View(..) => format!("rs::View<{element}>"),
        Type::Session(_) => "rs::Session".into(),
        Type::Event => "rs::Event".into(),
        Type::Tile(_) | Type::Fifo(_) | Type::Ccu => "auto".into(),
    }
}
