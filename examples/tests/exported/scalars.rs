//! Every arithmetic operation and cast, on every type that the verifier allows it.

use std::fmt::Write;

use pto_ir::ir::{BinaryOp, Constant, Opcode, Scalar, UnaryOp};
use pto_runtime::Ir;
use pto_runtime::prelude::*;

use crate::export::{EXACTLY, Export, QUICKLY, kernel};

const THREADS: usize = 64;

/// Those of SIMT code. Only a chip without it has `i4x2`.
pub(crate) fn types() -> impl Iterator<Item = Scalar> {
    Scalar::ALL.iter().copied().filter(|&ty| ty != Scalar::I4x2)
}

/// The bits of the values at which operations tend to go wrong.
pub(crate) fn edges(ty: Scalar) -> Vec<u64> {
    if let Some(half) = ty.packed_half() {
        let halves = edges(half);
        return halves.iter().zip(halves.iter().rev()).map(|(x, y)| x | y << 16).collect();
    }
    let sign: u64 = 1 << (ty.bits() - 1);
    if ty.is_float() {
        let magnitudes = [
            0.0,
            0.35,
            0.5,
            1.0,
            2.5,
            127.5,
            256.0,
            65519.0,
            2147483648.0,
            9.223372036854776e18,
            1e23,
            f64::INFINITY,
            f64::NAN,
        ];
        let bits = magnitudes.map(|x| Constant::float(ty, x).bits());
        let least_and_greatest = [1, Constant::float(ty, f64::INFINITY).bits() - 1];
        return bits.into_iter().chain(least_and_greatest).flat_map(|x| [x, x | sign]).collect();
    }
    let bits = u64::from(ty.bits());
    // The last two lie just above a tie of `bf16`, by less than an `f32` can tell.
    let magnitudes = [
        0,
        1,
        2,
        3,
        7,
        bits - 1,
        bits,
        bits + 1,
        sign - 1,
        sign,
        0x0101_0001,
        0x0101_0000_0000_0001,
    ];
    let all = magnitudes.into_iter().flat_map(|x| [x, x.wrapping_neg()]);
    match ty {
        Scalar::Bool => vec![0, 1],
        _ => all.map(|x| Constant::from_bits(ty, x).bits()).collect(),
    }
}

/// Three operands for each thread.
fn inputs(ty: Scalar) -> Vec<[u64; 3]> {
    let (edges, mut random) = (edges(ty), fastrand::Rng::with_seed(1));
    let mut pairs = Vec::from_iter(edges.iter().flat_map(|&x| edges.iter().map(move |&y| [x, y])));
    pairs.extend((0..256).map(|code| [code, random.u64(..)]));
    pairs.extend((0..256).map(|_| [random.u64(..), random.u64(..)]));
    if ty == Scalar::F32 {
        // The ties of every narrow type, and their neighbours.
        let ties = (102 << 4..144 << 4).map(|top: u64| top << 19 | (top % 3 / 2) << 31);
        pairs.extend(ties.flat_map(|tie| [tie - 1, tie, tie + 1]).map(|x| [x, x]));
    }
    pairs.resize(pairs.len().next_multiple_of(THREADS), [0; 2]);
    pairs.into_iter().map(|[x, y]| [x, y, *random.choice(&edges).unwrap()]).collect()
}

/// A kernel that is being written. Each result goes to a row of its own.
struct Table {
    ty: Scalar,
    body: String,
    values: usize,
    rows: usize,
}

impl Table {
    fn new(ty: Scalar) -> Self {
        let body = "%thread: u32 = pto.id.thread_idx.x\n%block: u32 = pto.id.block_idx.x\n".into();
        let mut table = Self { ty, body, values: 0, rows: 0 };
        let start = table.define(Scalar::U32, format!("mul %block, {THREADS}_u32"));
        writeln!(table.body, "%id: u32 = add {start}, %thread\n%first: u32 = mul %id, 3_u32")
            .unwrap();
        for (n, name) in ["x", "y", "z"].into_iter().enumerate() {
            let index = table.define(Scalar::U32, format!("add %first, {n}_u32"));
            let word = table.define(Scalar::U64, format!("pto.mem.load %input, {index}"));
            let bits = table.define(ty.unsigned(), format!("cast {word}"));
            let value = if ty == Scalar::Bool {
                format!("gt {bits}, 0_u8")
            } else {
                format!("bitcast {bits}")
            };
            writeln!(table.body, "%{name}: {ty} = {value}\n%{name}_i8: i8 = cast {word}\n%{name}_i32: i32 = cast %{name}_i8\n%{name}_u32: u32 = cast {word}").unwrap();
        }
        table
    }

    fn text(&self, name: &str) -> String {
        let Self { ty, body, .. } = self;
        format!(
            "simt({THREADS}) @{name}_{ty}(%input: gm<u64>, %output: gm<u64>, %numbers: gm<{ty}>, %len: u32) {{\n{body}}}\n"
        )
    }

    fn define(&mut self, ty: Scalar, operation: String) -> String {
        self.values += 1;
        writeln!(self.body, "%{}: {ty} = {operation}", self.values).unwrap();
        format!("%{}", self.values)
    }

    fn store(&mut self, buffer: &str, value: &str) {
        let row = self.define(Scalar::U32, format!("mul %len, {}_u32", self.rows));
        let index = self.define(Scalar::U32, format!("add {row}, %id"));
        writeln!(self.body, "pto.mem.store {buffer}, {index}, {value}").unwrap();
        self.rows += 1;
    }

    /// Stores the bits, so that the sign of a zero counts. Rust does not say which NaN a result is.
    fn output(&mut self, ty: Scalar, mut value: String) {
        if let Some(half) = ty.packed_half() {
            let word = self.define(Scalar::U32, format!("bitcast {value}"));
            for shift in [0, 16] {
                let shifted = self.define(Scalar::U32, format!("shr {word}, {shift}_u32"));
                let bits = self.define(Scalar::U16, format!("cast {shifted}"));
                let number = self.define(half, format!("bitcast {bits}"));
                self.output(half, number);
            }
            return;
        }
        if ty.is_float() {
            let is_nan = self.define(Scalar::Bool, format!("ne {value}, {value}"));
            value = self
                .define(ty, format!("select {is_nan}, {}, {value}", Constant::float(ty, f64::NAN)));
        }
        if !ty.is_integer() && ty != Scalar::Bool {
            value = self.define(ty.unsigned(), format!("bitcast {value}"));
        }
        let wide = self.define(Scalar::U64, format!("cast {value}"));
        self.store("%output", &wide);
    }

    /// Does nothing unless the operation takes these operands.
    fn attempt(&mut self, opcode: Opcode, operands: &str, result: Scalar) -> Option<String> {
        let (ty, operation) = (self.ty, format!("{opcode} {operands}"));
        let parameters = format!(
            "%x: {ty}, %y: {ty}, %z: {ty}, %divisor: {ty}, %is_odd: bool, %y_i8: i8, %y_i32: i32, %y_u32: u32"
        );
        kernel(&format!("simt(1) @k({parameters}) {{\n%0: {result} = {operation}\n}}\n")).ok()?;
        Some(self.define(result, operation))
    }

    fn add(&mut self, opcode: Opcode, operands: &str, result: Scalar) {
        self.attempt(opcode, operands, result)
            .into_iter()
            .for_each(|value| self.output(result, value));
    }
}

/// Whether the two libraries may differ in the last place.
fn is_inexact(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::Unary(op) if op == UnaryOp::Cbrt || op >= UnaryOp::Exp)
        || matches!(opcode, Opcode::Binary(BinaryOp::Powf | BinaryOp::Atan2 | BinaryOp::Hypot))
}

fn exact_operations(ty: Scalar) -> Table {
    let mut table = Table::new(ty);
    table.body += "%is_odd: bool = lt %z_i8, %y_i8\n";
    if ty.is_integer() {
        // A division must neither be by zero nor overflow.
        let [least, minus_one] = [ty.min_value(), -1].map(|x| Constant::integer(ty, x));
        write!(table.body, "%is_least: bool = eq %x, {least}\n%negates: bool = eq %y, {minus_one}\n%overflows: bool = and %is_least, %negates
            %is_zero: bool = eq %y, 0_{ty}\n%faults: bool = or %overflows, %is_zero\n%divisor: {ty} = select %faults, 1_{ty}, %y\n").unwrap();
    }
    for opcode in Opcode::all().into_iter().filter(|&opcode| !is_inexact(opcode)) {
        // A constant may be printed with an operator of C++, where a variable needs a function.
        let forms: Vec<String> = match opcode {
            Opcode::Binary(BinaryOp::Div | BinaryOp::Rem) if ty.is_integer() => {
                vec![
                    "%x, %divisor".into(),
                    format!("%x, 7_{ty}"),
                    format!("%x, {}", Constant::integer(ty, -3)),
                ]
            }
            Opcode::Binary(BinaryOp::Shl | BinaryOp::Shr) => {
                ["%y", "%y_i8", "5_u8", "64_u32"].map(|count| format!("%x, {count}")).into()
            }
            Opcode::Binary(BinaryOp::Pow | BinaryOp::WrappingPow) => vec!["%x, %y_u32".into()],
            Opcode::Binary(BinaryOp::Powi) => vec!["%x, %y_i32".into()],
            Opcode::Binary(_) | Opcode::Compare(_) => vec!["%x, %y".into()],
            Opcode::Unary(_) | Opcode::Cast | Opcode::Bitcast => vec!["%x".into()],
            Opcode::MulAdd => vec!["%x, %y, %z".into()],
            Opcode::Select => vec!["%is_odd, %x, %y".into()],
            _ => continue,
        };
        let results: &[Scalar] = match opcode {
            Opcode::Cast | Opcode::Bitcast => Scalar::ALL,
            Opcode::Compare(_) => &[Scalar::Bool],
            _ => &[ty],
        };
        for operands in forms {
            results.iter().for_each(|&result| table.add(opcode, &operands, result));
        }
    }
    for bits in edges(ty) {
        let constant = Constant::from_bits(ty, bits);
        table.add(Opcode::Select, &format!("%is_odd, {constant}, %x"), ty);
    }
    table
}

fn inexact_operations(ty: Scalar) -> Table {
    let mut table = Table::new(ty);
    for opcode in Opcode::all().into_iter().filter(|&opcode| is_inexact(opcode)) {
        let operands = if matches!(opcode, Opcode::Unary(_)) { "%x" } else { "%x, %y" };
        let value = table.attempt(opcode, operands, ty).unwrap();
        table.store("%numbers", &value);
    }
    table
}

/// `T` is the table's type, if it stores numbers.
fn run<T: Element>(pe: &Pe, table: &Table, ir: &Ir) -> Result<()> {
    let inputs = inputs(table.ty);
    let (input, len) = (pe.alloc::<u64>(3 * inputs.len())?, inputs.len() * table.rows);
    let (output, numbers) = (pe.alloc_zeroed::<u64>(len)?, pe.alloc_zeroed::<T>(len)?);
    input.write(inputs.as_flattened())?;
    let arguments =
        [(&input).into(), (&output).into(), (&numbers).into(), (inputs.len() as u32).into()];
    ir.launch(pe, inputs.len() / THREADS, THREADS, &arguments)?;
    output.read().and(numbers.read()).map(drop)
}

#[test]
fn every_operation_gives_the_bits_that_the_simulator_gives() {
    let tables = Vec::from_iter(types().map(exact_operations));
    assert!(tables.iter().map(|table| table.rows).sum::<usize>() > 1500);
    let compile = |table: &Table| {
        kernel(
            &table
                .text("exact")
                .replace(&format!("%numbers: gm<{}>", table.ty), "%numbers: gm<u8>"),
        )
    };
    let export = Export::cuda(1, |pe| {
        tables.iter().try_for_each(|table| run::<u8>(pe, table, &compile(table)?))
    });
    export.assert_replays(&[EXACTLY]);
    export.assert_builds(&[QUICKLY]);
}

#[test]
fn elementary_functions_are_within_the_tolerance() {
    fn of<T: Element>(pe: &Pe, ty: Scalar) -> Result<()> {
        let table = inexact_operations(ty);
        run::<T>(pe, &table, &kernel(&table.text("inexact"))?)
    }
    let export = Export::cuda(1, |pe| {
        of::<f16>(pe, Scalar::F16)?;
        of::<bf16>(pe, Scalar::Bf16)?;
        of::<f32>(pe, Scalar::F32)?;
        of::<f64>(pe, Scalar::F64)
    });
    export.assert_replays(&[]);
    export.assert_builds(&[QUICKLY]);
}

#[test]
fn a_host_passes_every_kind_of_number() {
    let types = "i8 i64 u64 bool f64 f32 bf16 half2 f8e4m3"
        .split(' ')
        .map(|name| Scalar::from_name(name).unwrap());
    let (mut table, mut parameters) =
        (Table { ty: Scalar::U8, body: String::new(), values: 0, rows: 0 }, String::new());
    for ty in types {
        parameters += &format!(", %of_{ty}: {ty}");
        table.output(ty, format!("%of_{ty}"));
    }
    let ir = kernel(&format!(
        "vector @take(%output: gm<u64>, %len: u32, %id: u32{parameters}) {{\n{}}}\n",
        table.body
    ))
    .unwrap();
    let export = Export::cuda(1, |pe| {
        let output = pe.alloc::<u64>(table.rows)?;
        let arguments = [
            (&output).into(),
            1u32.into(),
            0u32.into(),
            (-128i8).into(),
            i64::MIN.into(),
            u64::MAX.into(),
            true.into(),
            (-5e-324).into(),
            f32::INFINITY.into(),
            bf16::from_f32(-0.0).into(),
            half2::from_bits(0x3c00_c100).into(),
            f8e4m3::from_bits(0x93).into(),
        ];
        ir.launch(pe, 1, 1, &arguments)?;
        output.read().map(drop)
    });
    export.assert_replays(&[EXACTLY]);
}

#[test]
fn integers_of_four_bits_convert_alike() {
    let text = "ptoir 2\ntarget ascend910b\nvector @nibbles(%numbers: gm<f32>, %codes: gm<i4x2>) {
        %id: u32 = pto.id.block_idx.x\n%number: f32 = pto.mem.load %numbers, %id\n%code: i4x2 = pto.mem.load %codes, %id
        %encoded: i4x2 = cast %number\n%decoded: f32 = cast %code
        pto.mem.store %codes, %id, %encoded\npto.mem.store %numbers, %id, %decoded\n}\n";
    let (ir, export): (Ir, _) = (text.parse().unwrap(), Export::new(1));
    let outcome =
        World::new(1).target(Target::Ascend910B).export(export.destination("cuda")).run(|pe| {
            let (numbers, codes) = (pe.alloc::<f32>(256)?, pe.alloc::<i4x2>(256)?);
            let edges = edges(Scalar::F32).into_iter().map(|bits| f32::from_bits(bits as u32));
            numbers
                .write(&Vec::from_iter(edges.chain((-100..).map(|n| n as f32 / 8.0)).take(256)))?;
            codes.write(&Vec::from_iter((0..=255).map(i4x2::from_bits)))?;
            ir.launch(pe, 256, 1, &[(&numbers).into(), (&codes).into()])?;
            numbers.read().and(codes.read())
        });
    outcome.unwrap();
    export.assert_replays(&[EXACTLY]);
}
