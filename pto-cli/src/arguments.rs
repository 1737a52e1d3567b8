//! What `--arg` gives to each of a kernel's parameters.

use std::path::PathBuf;

use pto_runtime::__command::{Constant, Scalar};
use pto_runtime::prelude::*;
use pto_runtime::{IrArgument, Parameter, ParameterKind};

use crate::{Failure, Outcome};
use pto_runtime::__command::Array;

/// In a file's name, this stands for a PE's number.
pub(crate) const PE_MARK: &str = "{pe}";

pub(crate) fn path_for(pattern: &str, pe: u32) -> PathBuf {
    pattern.replace(PE_MARK, &pe.to_string()).into()
}

/// One for all PEs, or one for each.
pub(crate) fn paths_for(pattern: &str, pes: u32) -> impl Iterator<Item = PathBuf> {
    (0..if pattern.contains(PE_MARK) { pes } else { 1 }).map(|pe| path_for(pattern, pe))
}

/// Evaluates the body with `$T` as the element type of this name.
macro_rules! with_element {
    ($name:expr, $T:ident => $body:expr) => {
        with_element!(@ $name, $T, $body; i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64 half2 bf16x2 f8e4m3 f8e5m2 f8e8m0 hif8 f4e2m1x2 f4e1m2x2 i4x2)
    };
    (@ $name:expr, $T:ident, $body:expr; $($ty:ident)*) => {
        match $name {
            $(stringify!($ty) => {
                type $T = $ty;
                $body
            })*
            other => unreachable!("no buffer holds `{other}`"),
        }
    };
}

pub(crate) enum Given {
    Value(IrArgument<'static>),
    Ccu(Collective),
    /// One for all PEs, or one for each.
    Arrays(Vec<Array>),
    Blank {
        shape: Vec<u64>,
        is_zeroed: bool,
    },
}

/// An argument on one PE, and for a buffer the way to read it back.
pub(crate) type Placed<'w> = (IrArgument<'w>, Option<Box<dyn Fn() -> Result<Array> + 'w>>);

fn value(element: &str, text: &str) -> Option<IrArgument<'static>> {
    macro_rules! parse {
        ($($ty:ident)*) => {
            match element {
                $(stringify!($ty) => text.parse::<$ty>().ok()?.into(),)*
                _ => return None,
            }
        };
    }
    // The `half` crate would parse an `f32`, and so round twice.
    let bits = |scalar: Scalar, text: &str| {
        Some(Constant::float_from_decimal(scalar, text)?.bits() as u16)
    };
    let pair = |scalar: Scalar| {
        text.split_once(',').and_then(|(x, y)| Some([bits(scalar, x)?, bits(scalar, y)?]))
    };
    let floats =
        || text.split_once(',').and_then(|(x, y)| Some([x.parse::<f32>().ok()?, y.parse().ok()?]));
    Some(match element {
        "f16" => f16::from_bits(bits(Scalar::F16, text)?).into(),
        "bf16" => bf16::from_bits(bits(Scalar::Bf16, text)?).into(),
        "half2" => bytemuck::cast::<_, half2>(pair(Scalar::F16)?).into(),
        "bf16x2" => bytemuck::cast::<_, bf16x2>(pair(Scalar::Bf16)?).into(),
        "f8e4m3" => f8e4m3::from_f32(text.parse().ok()?).into(),
        "f8e5m2" => f8e5m2::from_f32(text.parse().ok()?).into(),
        "hif8" => hif8::from_f32(text.parse().ok()?).into(),
        "f8e8m0" => (0..=u8::MAX)
            .map(f8e8m0::from_bits)
            .find(|scale| text.parse() == Ok(scale.to_f32()))?
            .into(),
        "f4e2m1x2" => f4e2m1x2::from_f32(floats()?).into(),
        "f4e1m2x2" => f4e1m2x2::from_f32(floats()?).into(),
        "i4x2" => i4x2::from_f32(floats()?).into(),
        _ => parse!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64),
    })
}

fn collective(text: &str) -> Result<Collective, String> {
    let reductions = [ReduceOp::Sum, ReduceOp::Max, ReduceOp::Min].map(Collective::Reduce);
    let all =
        [[Collective::Broadcast, Collective::Gather, Collective::Scatter], reductions].concat();
    let names = Vec::from_iter(all.iter().map(Collective::to_string));
    names
        .iter()
        .position(|name| name == text)
        .map(|n| all[n])
        .ok_or_else(|| format!("expected one of {}", names.join(", ")))
}

fn buffer(parameter: &Parameter, text: &str, pes: u32) -> Result<Given, String> {
    if let Some((kind @ ("zeros" | "empty"), shape)) = text.split_once(':') {
        let shape = shape.split(['x', ',']).map(str::parse).collect::<Result<_, _>>();
        return Ok(Given::Blank {
            shape: shape.map_err(|_| format!("expected a shape, as in `{kind}:4x256`"))?,
            is_zeroed: kind == "zeros",
        });
    }
    let (element, mut arrays) = (parameter.element(), Vec::<Array>::new());
    for path in paths_for(text, pes) {
        let array =
            Array::read(&path, element).map_err(|fault| format!("{} {fault}", path.display()))?;
        if array.bytes.len() % with_element!(element, T => size_of::<T>()) != 0 {
            return Err(format!(
                "{} has an odd number of values, but the elements are pairs",
                path.display()
            ));
        }
        if parameter.kind() == ParameterKind::Symmetric
            && arrays.first().is_some_and(|first| first.bytes.len() != array.bytes.len())
        {
            return Err(format!(
                "{} differs in size from PE 0's, but the buffer is symmetric",
                path.display()
            ));
        }
        arrays.push(array);
    }
    Ok(Given::Arrays(arrays))
}

impl Given {
    pub(crate) fn parse(parameter: &Parameter, text: &str, pes: u32) -> Outcome<Self> {
        let given = match parameter.kind() {
            ParameterKind::Scalar => value(parameter.element(), text)
                .map(Self::Value)
                .ok_or_else(|| format!("expected a `{}`", parameter.element())),
            ParameterKind::Private | ParameterKind::Symmetric => buffer(parameter, text, pes),
            ParameterKind::Ccu => collective(text).map(Self::Ccu),
            _ => Err("a host cannot pass this type".into()),
        };
        given.map_err(|fault| {
            Failure::Usage(format!("`{text}` does not suit `{parameter}`: {fault}"))
        })
    }

    pub(crate) fn place<'w>(&self, pe: &Pe<'w>, parameter: &Parameter) -> Result<Placed<'w>> {
        match self {
            Self::Value(value) => Ok((value.clone(), None)),
            Self::Ccu(collective) => Ok(((&pe.ccu(*collective)?).into(), None)),
            _ => with_element!(parameter.element(), T => self.allocate::<T>(pe, parameter)),
        }
    }

    fn allocate<'w, T: TileElement>(
        &self,
        pe: &Pe<'w>,
        parameter: &Parameter,
    ) -> Result<Placed<'w>> {
        let (shape, len, data, is_zeroed) = match self {
            Self::Arrays(arrays) => {
                let Array { shape, bytes } = arrays.get(pe.id() as usize).unwrap_or(&arrays[0]);
                (
                    shape.clone(),
                    bytes.len() / size_of::<T>(),
                    bytemuck::pod_collect_to_vec::<_, T>(bytes),
                    false,
                )
            }
            Self::Blank { shape, is_zeroed } => {
                let len =
                    shape.iter().fold(1usize, |len, &extent| len.saturating_mul(extent as usize));
                let is_pair = ["half2", "bf16x2"].contains(&parameter.element());
                (
                    shape.iter().copied().chain(is_pair.then_some(2)).collect(),
                    len,
                    Vec::new(),
                    *is_zeroed,
                )
            }
            Self::Value(_) | Self::Ccu(_) => unreachable!("it is a buffer"),
        };
        macro_rules! fill {
            ($buffer:expr) => {{
                let buffer = $buffer?;
                buffer.write(&data)?;
                let argument = (&buffer).into();
                let read = move || {
                    Ok(Array {
                        shape: shape.clone(),
                        bytes: bytemuck::cast_slice(&buffer.read()?).to_vec(),
                    })
                };
                Ok((argument, Some(Box::new(read))))
            }};
        }
        match parameter.kind() {
            ParameterKind::Symmetric => {
                fill!(if is_zeroed { pe.symmetric_zeroed::<T>(len) } else { pe.symmetric(len) })
            }
            _ => fill!(if is_zeroed { pe.alloc_zeroed::<T>(len) } else { pe.alloc(len) }),
        }
    }
}
