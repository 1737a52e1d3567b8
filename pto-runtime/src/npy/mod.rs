//! NumPy's `.npy` files.
//!
//! ```
//! use pto_runtime::npy;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("x.npy");
//! npy::write(&path, &[2, 3], &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let array = npy::read::<f32>(&path)?;
//! assert_eq!((array.shape, array.elements[4]), (vec![2, 3], 5.0));
//! # Ok::<(), pto_runtime::Error>(())
//! ```
//!
//! NumPy has no `bf16`, so that is written as `float32`, and read from `float32` or from its bits.
//! A `half2` or a `bf16x2` is two numbers of the file. A narrow type is written as its codes, in `uint8`, and
//! read from those or from the bytes that `ml_dtypes` saves.

pub(crate) mod file;

use std::panic::Location as Caller;
use std::path::Path;

use pto_ir::lang::scalar::TileElement;
use pto_ir::{Code, Diagnostic, Location};

use crate::{Error, Result};

/// The contents of a file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Array<T> {
    /// The extent of each dimension.
    pub shape: Vec<usize>,
    /// The elements, with the last dimension varying fastest, whatever the order of the file.
    pub elements: Vec<T>,
}

#[track_caller]
fn refusal(path: &Path, why: &str) -> Error {
    let error = Diagnostic::new(Code::Io, format!("{} {why}", path.display()));
    error.at(&Location::of_host(Caller::caller()), "").into()
}

/// Reads a file of `T`s. It never converts: a file of another type is an error.
#[track_caller]
pub fn read<T: TileElement>(path: impl AsRef<Path>) -> Result<Array<T>> {
    let (path, element) = (path.as_ref(), T::SCALAR.name());
    let why = match file::Array::read(path, element) {
        Ok(array) if array.bytes.len().is_multiple_of(size_of::<T>()) => {
            let shape = array.shape.iter().map(|&extent| extent as usize).collect();
            return Ok(Array { shape, elements: bytemuck::pod_collect_to_vec(&array.bytes) });
        }
        Ok(_) => format!("has an odd count of numbers, but a `{element}` takes two"),
        Err(why) => why,
    };
    Err(refusal(path, &why))
}

/// Writes `elements`, with the last dimension varying fastest, as an array of this shape.
#[track_caller]
pub fn write<T: TileElement>(
    path: impl AsRef<Path>,
    shape: &[usize],
    elements: &[T],
) -> Result<()> {
    let (path, numbers) =
        (path.as_ref(), elements.len() * if T::SCALAR.packed_half().is_some() { 2 } else { 1 });
    if shape.iter().try_fold(1, |count: usize, &extent| count.checked_mul(extent)) != Some(numbers)
    {
        return Err(refusal(
            path,
            &format!("was not written: the shape {shape:?} does not fit {numbers} numbers"),
        ));
    }
    let array = file::Array {
        shape: shape.iter().map(|&extent| extent as u64).collect(),
        bytes: bytemuck::cast_slice(elements).into(),
    };
    match std::fs::write(path, array.encode(T::SCALAR.name())) {
        Ok(()) => Ok(()),
        Err(error) => Err(refusal(path, &format!("cannot be written: {error}"))),
    }
}
