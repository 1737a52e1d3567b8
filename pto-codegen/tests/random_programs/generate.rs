//! Writes a random program that ends, never faults, and has no race.

use fastrand::Rng;
use pto_ir::ir::{CompareOp, Constant, Scalar};

pub(crate) const INPUT_LEN: usize = 512;
pub(crate) const OUTPUTS_PER_THREAD: usize = 16;
const VARIABLES: usize = 8;
const ARRAY_LEN: usize = 4;

const NUMBERS: &[Scalar] = &[
    Scalar::U32,
    Scalar::U32,
    Scalar::U32,
    Scalar::I32,
    Scalar::U8,
    Scalar::I16,
    Scalar::Usize,
    Scalar::I64,
    Scalar::F32,
    Scalar::F64,
];

struct Generator<'a> {
    random: &'a mut Rng,
    declarations: String,
    body: String,
    values: Vec<(String, Scalar)>,
    variables: Vec<Scalar>,
    labels: Vec<usize>,
    names: usize,
    /// A program has either barriers or an array: with both, its warps would need tasks.
    has_barriers: bool,
}

pub(crate) fn program(random: &mut Rng) -> String {
    let variables = (0..VARIABLES)
        .map(|n| if n == 0 { Scalar::Bool } else { *random.choice(NUMBERS).unwrap() })
        .collect();
    let (declarations, body, values, labels) = Default::default();
    let has_barriers = random.u8(..3) == 0;
    let mut generator =
        Generator { random, declarations, body, values, variables, labels, names: 0, has_barriers };
    generator.whole();
    let Generator { declarations, body, .. } = generator;
    format!(
        "ptoir 1\ntarget ascend950\nsimt(128) @k(%input: gm<u32>, %output: gm<u64>) {{\n{declarations}{body}}}\n"
    )
}

impl Generator<'_> {
    fn whole(&mut self) {
        if !self.has_barriers {
            self.declarations += &format!("var $array: [u32; {ARRAY_LEN}]\n");
        }
        self.line("%thread: u32 = pto.id.thread_idx.x\n%threads: u32 = pto.id.block_dim.x");
        self.values.extend([("%thread".into(), Scalar::U32), ("%threads".into(), Scalar::U32)]);
        self.define(Scalar::U32, "pto.mem.load %input, %thread".into());
        for (n, scalar) in self.variables.clone().into_iter().enumerate() {
            self.declarations += &format!("var $v{n}: {scalar}\n");
            if self.random.bool() {
                self.assign(n);
            }
        }
        if self.has_barriers {
            self.converged_region(0)
        } else {
            self.labelled_block(0)
        }
        // Variables that are not read here are dead in places, which the lowering exploits.
        for n in 0..VARIABLES {
            if self.random.bool() {
                let value = self.define(self.variables[n], format!("get $v{n}"));
                self.output(n, &value, self.variables[n]);
            }
        }
    }

    fn line(&mut self, line: &str) {
        self.body += line;
        self.body.push('\n');
    }

    fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn define(&mut self, scalar: Scalar, operation: String) -> String {
        let name = format!("%{}", self.fresh());
        self.line(&format!("{name}: {scalar} = {operation}"));
        self.values.push((name.clone(), scalar));
        name
    }

    fn number_type(&mut self) -> Scalar {
        *self.random.choice(NUMBERS).unwrap()
    }

    fn constant(&mut self, scalar: Scalar) -> String {
        let small = self.random.i128(-3..40);
        match self.random.u8(..8) {
            _ if scalar == Scalar::Bool => Constant::boolean(self.random.bool()),
            _ if scalar.is_float() => Constant::float(scalar, small as f64 / 4.0),
            0 => Constant::integer(scalar, scalar.max_value() - small),
            _ => Constant::integer(scalar, small),
        }
        .to_string()
    }

    fn expression(&mut self, scalar: Scalar, depth: u32) -> String {
        let known: Vec<_> = self
            .values
            .iter()
            .filter(|value| value.1 == scalar)
            .map(|value| value.0.clone())
            .collect();
        let variables: Vec<_> = (0..VARIABLES).filter(|&n| self.variables[n] == scalar).collect();
        let operation = match self.random.u8(..if depth == 0 { 4 } else { 15 }) {
            0 if scalar != Scalar::Bool => return self.constant(scalar),
            1 if !known.is_empty() => return self.random.choice(known).unwrap(),
            2 if !variables.is_empty() => {
                format!("get $v{}", self.random.choice(variables).unwrap())
            }
            _ if scalar == Scalar::Bool => self.condition(depth),
            0..4 => {
                format!("cast {}", if self.random.u8(..3) == 0 { "%threads" } else { "%thread" })
            }
            4 => {
                let from = self.number_type();
                format!("cast {}", self.expression(from, depth - 1))
            }
            5 => {
                let operands =
                    [Scalar::Bool, scalar, scalar].map(|scalar| self.expression(scalar, depth - 1));
                format!("select {}", operands.join(", "))
            }
            6 if scalar == Scalar::U32 => {
                format!("pto.mem.load %input, {}", self.index(INPUT_LEN, depth - 1))
            }
            7 if scalar == Scalar::U32 && !self.has_barriers => {
                format!("get $array[{}]", self.index(ARRAY_LEN, depth - 1))
            }
            8 if scalar.is_integer() => {
                let op = self.random.choice(["div", "rem"]).unwrap();
                let divisor = match self.random.u8(..4) {
                    0 => self.define(scalar, "cast %threads".into()),
                    1 => format!("{}_{scalar}", self.random.choice([16, 32, 64, 96]).unwrap()),
                    _ => format!("{}_{scalar}", self.random.u8(1..9)),
                };
                format!("{op} {}, {divisor}", self.expression(scalar, depth - 1))
            }
            // These keep the lanes of a group together, or do not.
            9 if scalar.is_integer() => {
                let op = self.random.choice(["and", "or", "xor", "add", "mul"]).unwrap();
                let number = self.random.choice([2, 3, 16, 31, 32, 63, 64, 96]).unwrap();
                format!("{op} {}, {number}_{scalar}", self.expression(scalar, depth - 1))
            }
            10 if scalar == Scalar::U32 => {
                let stride = self.random.u8(1..6);
                let index = self.define(scalar, format!("mul %thread, {stride}_u32"));
                format!("pto.mem.load %input, {index}")
            }
            _ => {
                let ops = [
                    "add",
                    "sub",
                    "mul",
                    "add",
                    "min",
                    "max",
                    "and",
                    "xor",
                    "shl",
                    "shr",
                    "saturating_sub",
                ];
                let op = ops[self.random.usize(..if scalar.is_float() { 4 } else { ops.len() })];
                format!(
                    "{op} {}, {}",
                    self.expression(scalar, depth - 1),
                    self.expression(scalar, depth / 2)
                )
            }
        };
        self.define(scalar, operation)
    }

    fn condition(&mut self, depth: u32) -> String {
        let depth = depth.saturating_sub(1);
        let (op, scalar) = match self.random.u8(..8) {
            0 if depth > 0 => return format!("not {}", self.expression(Scalar::Bool, depth)),
            1 if depth > 0 => {
                (self.random.choice(["and", "or", "xor", "lt"]).unwrap(), Scalar::Bool)
            }
            _ => (self.random.choice(CompareOp::ALL).unwrap().name(), self.number_type()),
        };
        format!("{op} {}, {}", self.expression(scalar, depth), self.expression(scalar, depth))
    }

    fn index(&mut self, len: usize, depth: u32) -> String {
        let value = self.expression(Scalar::U32, depth);
        self.define(Scalar::U32, format!("and {value}, {}_u32", len - 1))
    }

    fn assign(&mut self, n: usize) {
        let depth = self.random.u32(..3);
        let value = self.expression(self.variables[n], depth);
        self.line(&format!("set $v{n}, {value}"));
    }

    /// Floats are cast, so the bits of a NaN do not matter.
    fn output(&mut self, slot: usize, value: &str, scalar: Scalar) {
        let wide = self.define(
            if scalar.is_float() { Scalar::I64 } else { Scalar::U64 },
            format!("cast {value}"),
        );
        let bits = self.define(Scalar::U64, format!("cast {wide}"));
        let row = self.define(Scalar::U32, format!("mul %threads, {slot}_u32"));
        let index = self.define(Scalar::U32, format!("add {row}, %thread"));
        self.line(&format!("pto.mem.store %output, {index}, {bits}"));
    }

    /// Statements, and the brace that closes them.
    fn region(&mut self, depth: u32, may_leave: bool) {
        let visible = self.values.len();
        for _ in 0..self.random.u32(..if depth == 0 { 9 } else { 4 }) + u32::from(depth == 0) * 3 {
            self.statement(depth);
        }
        if may_leave && self.random.u8(..3) == 0 {
            let label = *self.random.choice(&self.labels).unwrap();
            self.line(&format!("break ^{label}"));
        }
        self.values.truncate(visible);
        self.body.push('}');
    }

    fn statement(&mut self, depth: u32) {
        match self.random.u8(..if depth < 4 { 11 } else { 5 }) {
            0..3 => {
                let variable = self.random.usize(..VARIABLES);
                self.assign(variable);
            }
            3 if !self.has_barriers => {
                let (index, value) = (self.index(ARRAY_LEN, 1), self.expression(Scalar::U32, 1));
                self.line(&format!("set $array[{index}], {value}"));
            }
            3 | 4 => {
                let (slot, scalar) =
                    (self.random.usize(VARIABLES..OUTPUTS_PER_THREAD), self.number_type());
                let value = self.expression(scalar, 2);
                self.output(slot, &value, scalar);
            }
            5..8 => {
                let condition = self.expression(Scalar::Bool, 2);
                self.line(&format!("if {condition} {{"));
                self.region(depth + 1, true);
                self.line(" else {");
                self.region(depth + 1, true);
                self.line("");
            }
            8 => self.labelled_block(depth + 1),
            _ => {
                let trips = self.index(4, 1);
                self.bounded_loop(&trips, |this, label| {
                    this.labels.push(label);
                    this.region(depth + 1, false);
                    this.labels.pop();
                    this.line("");
                });
            }
        }
    }

    /// Code that every thread runs through, with barriers in it. Its branches and loops look
    /// divergent to the compiler, but all threads take the same way.
    fn converged_region(&mut self, depth: u32) {
        let visible = self.values.len();
        for _ in 0..self.random.u32(2..6) {
            match self.random.u8(..if depth < 2 { 6 } else { 4 }) {
                0 => self.line("pto.simt.sync_threads"),
                1 => self.labelled_block(3),
                2 | 3 => {
                    let variable = self.random.usize(..VARIABLES);
                    self.assign(variable);
                }
                4 => {
                    let op = self.random.choice(["lt", "ge"]).unwrap();
                    let condition = self.define(Scalar::Bool, format!("{op} %thread, %threads"));
                    for line in [&format!("if {condition} {{"), "} else {"] {
                        self.line(line);
                        self.converged_region(depth + 1);
                    }
                    self.line("}");
                }
                _ => {
                    let trips = self.define(Scalar::U32, "div %thread, %threads".into());
                    let trips = self.define(Scalar::U32, format!("add {trips}, 1_u32"));
                    self.bounded_loop(&trips, |this, _| {
                        this.converged_region(depth + 1);
                        this.line("}");
                    });
                }
            }
        }
        self.values.truncate(visible);
    }

    fn labelled_block(&mut self, depth: u32) {
        let label = self.fresh();
        self.line(&format!("block ^{label} {{"));
        self.labels.push(label);
        self.region(depth, false);
        self.labels.pop();
        self.line("");
    }

    /// `body` takes the loop's label, and closes the loop.
    fn bounded_loop(&mut self, trips: &str, body: impl FnOnce(&mut Self, usize)) {
        let (label, visible) = (self.fresh(), self.values.len());
        self.declarations += &format!("var $count{label}: u32\n");
        self.line(&format!("set $count{label}, 0_u32\nloop ^{label} {{"));
        let count = self.define(Scalar::U32, format!("get $count{label}"));
        let is_done = self.define(Scalar::Bool, format!("gt {count}, {trips}"));
        let next = self.define(Scalar::U32, format!("add {count}, 1_u32"));
        self.line(&format!("if {is_done} {{\nbreak ^{label}\n}}\nset $count{label}, {next}"));
        body(self, label);
        self.values.truncate(visible);
    }
}
