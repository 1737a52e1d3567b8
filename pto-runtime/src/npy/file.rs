//! The format itself, over bytes. The `pto` command uses it too.

use std::io::{self, Read, Write};
use std::path::Path;

use npyz::{DType, NpyHeader, Order, WriteOptions, WriterBuilder};
use pto_ir::ir::Scalar;
use pto_ir::lang::bf16;

const MAGIC: &[u8] = b"\x93NUMPY";
/// The magic string, the version, and the length of the header.
const PREAMBLE_BYTES: u64 = 12;
/// NumPy writes the type first, so it lies within so many bytes. No header ends as early.
const TYPE_END: u64 = 32;
/// The header of an array of numbers takes about a hundred bytes.
const MAX_HEADER_BYTES: u32 = 1 << 20;

/// Elements in row-major order, as the device has them.
pub struct Array {
    /// The extent of each dimension.
    pub shape: Vec<u64>,
    /// The elements.
    pub bytes: Vec<u8>,
}

/// The type of a kernel's numbers, and NumPy's code for it. A packed pair is two numbers.
fn number_type(element: &str) -> (&str, String) {
    let number = match element {
        "half2" => "f16",
        "bf16x2" => "bf16",
        other => other,
    };
    let code = match number {
        // NumPy has no such type. Every value fits this one.
        "bf16" => "f4".into(),
        _ if is_narrow(number) => "u1".into(),
        _ => format!(
            "{}{}",
            &number[..1],
            number[1..].parse().map_or(size_of::<usize>(), |bits: usize| bits / 8)
        ),
    };
    (number, code)
}

fn is_narrow(element: &str) -> bool {
    Scalar::ALL.iter().any(|scalar| scalar.is_narrow() && scalar.name() == element)
}

fn size_in(code: &str) -> usize {
    code[1..].parse().expect("a code ends with its size")
}

/// NumPy's name for a code, such as `float32`.
fn dtype_name(code: &str) -> String {
    let kind = [("i", "int"), ("u", "uint"), ("f", "float"), ("c", "complex")]
        .into_iter()
        .find(|(letter, _)| code.starts_with(letter));
    kind.map_or_else(
        || if code == "b1" { "bool".into() } else { format!("`{code}`") },
        |(_, name)| {
            format!("{name}{}{}", 8 * size_in(code), if code == "f1" { "_e5m2" } else { "" })
        },
    )
}

fn row_major(bytes: &[u8], shape: &[u64], size: usize) -> Vec<u8> {
    let count = bytes.len() / size;
    let stored_at = |mut index: usize| {
        shape.iter().rev().fold(0, |position, &extent| {
            let along = index % extent as usize;
            index /= extent as usize;
            position * extent as usize + along
        })
    };
    (0..count).flat_map(|index| &bytes[stored_at(index) * size..][..size]).copied().collect()
}

fn unreadable(error: io::Error) -> String {
    format!("cannot be read: {error}")
}

/// Says what a file is instead, by its first bytes. The result completes "FILE ...".
fn why_not_npy(start: &[u8]) -> &'static str {
    match start {
        [] => "is empty",
        _ if MAGIC.starts_with(start) => "ends inside its header",
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
            "is a zip archive, such as an .npz, and not a .npy file; unzip an .npz to get a .npy \
             file for each array, or save one with `np.save('x.npy', np.load('data.npz')['x'])`"
        }
        [0x1f, 0x8b, ..] => "is compressed with gzip; unpack it first",
        _ => {
            "is not a .npy file, since it lacks the header that gives the type and the shape; \
             load it in NumPy, as with `np.loadtxt` or `np.fromfile`, and write it with `np.save`"
        }
    }
}

/// The header, and whether its type was that of `float8_e5m2`. The error completes "FILE ...".
fn read_header(file: &mut impl Read) -> Result<(NpyHeader, bool), String> {
    let mut start = Vec::new();
    file.take(PREAMBLE_BYTES).read_to_end(&mut start).map_err(unreadable)?;
    if !start.starts_with(MAGIC) {
        return Err(why_not_npy(&start).into());
    }
    // From version 2 a header may claim 4 GiB, which `npyz` would allocate.
    if let Some(&[2 | 3, _, a, b, c, d]) = start.strip_prefix(MAGIC)
        && u32::from_le_bytes([a, b, c, d]) > MAX_HEADER_BYTES
    {
        return Err(format!(
            "has a header longer than the limit of {} MiB",
            MAX_HEADER_BYTES >> 20
        ));
    }
    // ml_dtypes saves that type as a float of one byte, which `npyz` refuses.
    file.take(TYPE_END - PREAMBLE_BYTES).read_to_end(&mut start).map_err(unreadable)?;
    let byte_float: Option<usize> = start.windows(5).position(|text| text == b"'<f1'");
    if let Some(position) = byte_float {
        start[position + 2] = b'V';
    }
    let header: io::Result<NpyHeader> = NpyHeader::from_reader(start.chain(file));
    header.map(|header| (header, byte_float.is_some())).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => "ends inside its header".into(),
        _ => format!(
            "is not a .npy file that can be read: {}",
            error.to_string().lines().next().unwrap_or_default()
        ),
    })
}

impl Array {
    /// The error completes "FILE ...".
    pub fn read(path: &Path, element: &str) -> Result<Self, String> {
        let mut file = io::BufReader::new(std::fs::File::open(path).map_err(unreadable)?);
        let (header, is_e5m2): (NpyHeader, bool) = read_header(&mut file)?;
        let DType::Plain(stored) = header.dtype() else {
            return Err("holds records, and not numbers".into());
        };
        let (stored, (number, wanted)) = (stored.to_string(), number_type(element));
        let (is_big_endian, code) =
            (stored.starts_with('>'), if is_e5m2 { "f1" } else { &stored[1..] });
        // These are the bits of a bf16, as ml_dtypes saves them, or a view of a PyTorch tensor.
        let is_bits: bool = (number == "bf16" && ["V2", "u2", "i2"].contains(&code))
            || (is_narrow(number) && !number.ends_with("x2") && code == "V1")
            || (number == "f8e5m2" && is_e5m2);
        if code != wanted && !is_bits {
            return Err(format!(
                "holds {}, but `{element}` needs {}",
                dtype_name(code),
                dtype_name(&wanted)
            ));
        }
        let (shape, size, mut bytes) = (header.shape().to_vec(), size_in(code), Vec::new());
        let expected =
            shape.iter().fold(size as u64, |bytes, &extent| bytes.saturating_mul(extent));
        // One byte more shows that a file is too long, even if it is endless.
        file.take(expected.saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() as u64 > expected {
            return Err(format!(
                "is too long: it has more than the {expected} bytes of data that its shape {shape:?} needs"
            ));
        }
        if (bytes.len() as u64) < expected {
            return Err(format!(
                "is truncated: it has {} bytes of data, and its shape {shape:?} needs {expected}",
                bytes.len()
            ));
        }
        if is_big_endian {
            bytes.chunks_mut(size).for_each(<[u8]>::reverse);
        }
        if header.order() == Order::Fortran {
            bytes = row_major(&bytes, &shape, size);
        }
        if number == "bf16" && code == "f4" {
            bytes = bytes
                .as_chunks()
                .0
                .iter()
                .flat_map(|&float| bf16::from_f32(f32::from_le_bytes(float)).to_le_bytes())
                .collect();
        }
        Ok(Self { shape, bytes })
    }

    /// The contents of its file.
    pub fn encode(mut self, element: &str) -> Vec<u8> {
        let (number, code) = number_type(element);
        if number == "bf16" {
            self.bytes = self
                .bytes
                .as_chunks()
                .0
                .iter()
                .flat_map(|&bits| bf16::from_le_bytes(bits).to_f32().to_le_bytes())
                .collect();
        }
        let dtype = DType::Plain(
            format!("{}{code}", if size_in(&code) == 1 { '|' } else { '<' })
                .parse()
                .expect("it is a type"),
        );
        let mut file = Vec::new();
        let written = WriteOptions::new_header_only()
            .dtype(dtype)
            .shape(&self.shape)
            .writer(&mut file)
            .write_header_only();
        written.and_then(|file| file.write_all(&self.bytes)).expect("a vector takes any bytes");
        file
    }
}
