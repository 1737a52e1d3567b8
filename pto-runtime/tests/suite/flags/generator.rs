//! Seeded random tile programs, as text.

use std::fmt::Write;

use super::PARAMETERS;

/// What the programs may have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Style {
    pub(super) on_cube: bool,
    /// Loops, branches and swapped tiles.
    pub(super) has_control: bool,
    /// Tiles so large that they must share space, though only a corner of each is used.
    pub(super) is_crowded: bool,
    pub(super) statements: usize,
}

/// The tiles of one type: values, and pairs of variables that are swapped.
#[derive(Clone, Default)]
struct Pool {
    ty: String,
    len: usize,
    values: Vec<String>,
    pairs: Vec<String>,
}

struct Generator {
    random: fastrand::Rng,
    style: Style,
    text: String,
    names: usize,
    left: usize,
    pools: Vec<Pool>,
    labels: Vec<String>,
    counters: Vec<String>,
    variables: String,
}

macro_rules! line {
    ($this:ident, $($format:tt)*) => { writeln!($this.text, $($format)*).unwrap() };
}

pub(super) fn program(seed: u64, style: Style) -> String {
    let pool = |bank: &str, [rows, cols]: [usize; 2]| Pool {
        ty: format!("tile<{bank}, f32, {rows}, {cols}>"),
        len: rows * cols,
        ..Pool::default()
    };
    let pools: Vec<Pool> = match style.on_cube {
        true => ["mat", "left", "right", "acc"].map(|bank| pool(bank, [16, 16])).into(),
        false => vec![pool("ub", if style.is_crowded { [16, 320] } else { [16, 16] })],
    };
    let (text, names, labels, counters, variables) = Default::default();
    let random = fastrand::Rng::with_seed(seed);
    let mut this = Generator {
        random,
        style,
        text,
        names,
        left: style.statements,
        pools,
        labels,
        counters,
        variables,
    };
    for name in ["a", "b"] {
        line!(
            this,
            "%whole_{name}: view<{}, f32> = pto.view.make %{name}, 64_usize, 16_usize, 16_usize, 1_usize",
            space(name)
        );
    }
    line!(this, "%pe: u32 = pto.id.my_pe");
    for pool in 0..this.pools.len() {
        let most: usize = if style.is_crowded || style.on_cube { 2 } else { 12 };
        (0..this.random.usize(2..=most)).for_each(|_| this.declare(pool));
        for _ in (0..this.random.usize(0..=2)).filter(|_| style.has_control) {
            this.declare_pair(pool);
        }
    }
    while this.left > 0 {
        this.statement(0);
    }
    let mode: &str = if style.on_cube { "cube" } else { "vector" };
    format!("ptoir 2\n{mode} @random({PARAMETERS}) {{\n{}{}}}\n", this.variables, this.text)
}

fn space(buffer: &str) -> &'static str {
    if buffer == "a" { "gm" } else { "sym" }
}

impl Generator {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("x{}", self.names)
    }

    fn compute(&mut self, ty: &str, operation: String) -> String {
        let name: String = self.name();
        line!(self, "%{name}: {ty} = {operation}");
        format!("%{name}")
    }

    fn window_of(&mut self, buffer: &str) -> String {
        let row: usize = if self.style.has_control { self.random.usize(0..3) * 8 } else { 0 };
        let operation =
            format!("pto.view.window %whole_{buffer}, {row}_usize, 0_usize, 16_usize, 16_usize");
        self.compute(&format!("view<{}, f32>", space(buffer)), operation)
    }

    fn window(&mut self) -> String {
        let buffer: &str = ["a", "b"][self.random.usize(0..2)];
        self.window_of(buffer)
    }

    fn tile(&mut self, pool: usize) -> String {
        let Pool { ty, values, pairs, .. } = self.pools[pool].clone();
        if pairs.is_empty() || self.random.bool() {
            // The latest are the likeliest, so that there are chains of dependences.
            let back: usize =
                self.random.usize(0..values.len()).min(self.random.usize(0..values.len()));
            return values[values.len() - 1 - back].clone();
        }
        let (pair, side) = (&pairs[self.random.usize(0..pairs.len())], self.random.usize(0..5) / 4);
        self.compute(&ty, format!("get ${pair}_{side}"))
    }

    /// Gives a tile new contents.
    fn fill(&mut self, pool: usize, tile: &str) {
        match pool {
            0 => {
                let window: String = self.window();
                line!(self, "pto.tile.tload {tile}, {window}");
            }
            1 | 2 => {
                let source: String = self.tile(0);
                line!(self, "pto.tile.tmov {tile}, {source}");
            }
            _ => {
                let (left, right) = (self.tile(1), self.tile(2));
                line!(self, "pto.tile.tmatmul {tile}, {left}, {right}");
            }
        }
    }

    fn declare(&mut self, pool: usize) {
        let Pool { ty, len, .. } = self.pools[pool].clone();
        let tile: String = self.compute(&ty, format!("pto.buffer.alloc {len}"));
        self.fill(pool, &tile);
        self.pools[pool].values.push(tile);
    }

    fn declare_pair(&mut self, pool: usize) {
        let pair: String = self.name();
        for side in 0..2 {
            self.declare(pool);
            let Pool { ty, values, .. } = self.pools[pool].clone();
            writeln!(self.variables, "var ${pair}_{side}: {ty}").unwrap();
            line!(self, "set ${pair}_{side}, {}", values[values.len() - 1]);
            if self.random.bool() {
                self.pools[pool].values.pop();
            }
        }
        self.pools[pool].pairs.push(pair);
    }

    /// Mostly all pairs, which then stay in step.
    fn swap(&mut self) {
        for Pool { ty, pairs, .. } in self.pools.clone() {
            for pair in pairs {
                if self.random.usize(0..8) > 0 {
                    let [first, second] =
                        [0, 1].map(|side| self.compute(&ty, format!("get ${pair}_{side}")));
                    line!(self, "set ${pair}_0, {second}\nset ${pair}_1, {first}");
                }
            }
        }
    }

    /// It depends on the argument, and on the iteration.
    fn condition(&mut self) -> String {
        let mut bits: String = "%n".into();
        for counter in self.counters.clone() {
            bits = self.compute("u32", format!("shr {bits}, {counter}"));
        }
        let bit: u32 = 1 << self.random.u32(0..8);
        let masked: String = self.compute("u32", format!("and {bits}, {bit}_u32"));
        self.compute("bool", format!("ne {masked}, 0_u32"))
    }

    fn region(&mut self, depth: usize) {
        let outer: Vec<Pool> = self.pools.clone();
        // Keeping the tiles of the variables in values lets them be used across inner regions.
        for pool in 0..outer.len() {
            for pair in &outer[pool].pairs {
                if self.random.bool() {
                    let tile: String = self.compute(&outer[pool].ty, format!("get ${pair}_0"));
                    self.pools[pool].values.push(tile);
                }
            }
        }
        (0..self.random.usize(1..7)).for_each(|_| self.statement(depth + 1));
        self.pools = outer;
    }

    fn repeat(&mut self, depth: usize) {
        let (label, is_guarded) = (self.name(), self.random.bool());
        writeln!(self.variables, "var ${label}: u32").unwrap();
        if is_guarded {
            let condition: String = self.condition();
            line!(self, "if {condition} {{");
        }
        line!(self, "set ${label}, 0_u32\nloop ^{label} {{");
        let counter: String = self.compute("u32", format!("get ${label}"));
        let next: String = self.compute("u32", format!("add {counter}, 1_u32"));
        let turns: u32 = self.random.u32(2..5);
        let is_last: String = self.compute("bool", format!("ge {next}, {turns}_u32"));
        let exit = format!("set ${label}, {next}\nif {is_last} {{\nbreak ^{label}\n}}");
        line!(self, "{}", if is_guarded { "" } else { &exit });
        self.labels.push(label);
        self.counters.push(counter);
        self.region(depth);
        self.swap();
        self.labels.pop();
        self.counters.pop();
        line!(self, "{}}}", if is_guarded { exit + "\n}\n" } else { String::new() });
    }

    fn statement(&mut self, depth: usize) {
        self.left = self.left.saturating_sub(1);
        match self
            .random
            .usize(0..if self.style.has_control && depth < 3 && self.left > 0 { 20 } else { 14 })
        {
            0 if self.random.bool() => line!(self, "pto.comm.tnotify.add %signal, 1_u32"),
            0 => {
                let value: String = self.compute("f32", "pto.mem.load %a, 130_u32".into());
                line!(self, "pto.mem.store %b, 3_u32, {value}");
            }
            1..=4 => {
                let pool: usize = self.random.usize(0..self.pools.len());
                let tile: String = self.tile(pool);
                self.fill(pool, &tile);
            }
            5 | 6 => {
                let (tile, window) = (self.tile(self.pools.len() - 1), self.window());
                line!(self, "pto.tile.tstore {window}, {tile}");
            }
            7..=12 if self.style.on_cube => (0..self.random.usize(2..=4)).for_each(|pool| {
                let tile: String = self.tile(pool);
                self.fill(pool, &tile);
            }),
            7..=12 => self.vector_instruction(),
            13 if !self.labels.is_empty() => {
                let (condition, label) =
                    (self.condition(), self.random.usize(0..self.labels.len()));
                line!(self, "if {condition} {{\nbreak ^{}\n}}", self.labels[label]);
            }
            13 => {}
            14..=16 => self.repeat(depth),
            17 | 18 => {
                let condition: String = self.condition();
                line!(self, "if {condition} {{");
                self.region(depth);
                match self.random.usize(0..4) {
                    0 => self.swap(),
                    1 => {
                        line!(self, "}} else {{");
                        self.region(depth);
                    }
                    _ => {}
                }
                line!(self, "}}");
            }
            _ => {
                let label: String = self.name();
                line!(self, "block ^{label} {{");
                self.labels.push(label);
                self.region(depth);
                self.labels.pop();
                line!(self, "}}");
            }
        }
    }

    fn vector_instruction(&mut self) {
        let (to, x, y) = (self.tile(0), self.tile(0), self.tile(0));
        match self.random.usize(0..9) {
            0 => {
                let sums: String =
                    self.compute("tile<ub, f32, 16, 1>", "pto.buffer.alloc 16".into());
                line!(
                    self,
                    "pto.tile.trowmax {sums}, {x}\npto.tile.trowexpandsub {to}, {y}, {sums}"
                );
            }
            1 => {
                let buffer: String =
                    self.compute("ub<f32>", format!("pto.tile.buffer {}", self.pools[0].values[0]));
                let value: String = self.compute("f32", format!("pto.mem.load {buffer}, 1_u32"));
                line!(self, "pto.mem.store {buffer}, 2_u32, {value}");
            }
            2 => {
                let (from, target) = (self.window_of("a"), self.window_of("b"));
                let remote: String =
                    self.compute("view<peer, f32>", format!("pto.view.on {target}, %pe"));
                line!(self, "pto.comm.tput {remote}, {from}, {to}");
            }
            // Short-lived tiles give their space to later ones.
            3..=7 if self.style.is_crowded => {
                self.declare(0);
                let own: String = self.pools[0].values.pop().unwrap();
                line!(self, "pto.tile.tadd {to}, {x}, {own}");
            }
            3..=6 => line!(self, "pto.tile.tsub {to}, {x}, {y}"),
            _ => line!(self, "pto.tile.tadds {to}, {x}, 0.5_f32"),
        }
    }
}
