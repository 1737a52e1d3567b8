//! Prints a function's blocks, registers and slots.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};
use std::rc::Rc;

use pto_math::InstructionSet;

use super::structure::{Heads, Node, Step};
use crate::lanes::{
    self, Block, Edge, Exit, Function, Instruction, Op, Parts, Printer, Type, Value,
};

/// Each slot starts on a cache line.
const SLOT_ALIGNMENT: u32 = 64;
/// Deeper code is not indented further, which keeps the text linear in the code.
const MAX_INDENT: usize = 16;

/// A variable or a literal.
pub(super) type Name = Rc<str>;

/// Prints single instructions.
pub(super) struct Text {
    pub(super) instructions: InstructionSet,
    pub(super) width: u32,
    /// The offset of each slot in the function's stack area.
    pub(super) slots: Vec<u32>,
    /// What runs once, before the first block.
    prologue: BTreeSet<String>,
    body: String,
    depth: usize,
    temporaries: usize,
}

impl Text {
    pub(super) fn line(&mut self, line: impl Display) {
        let indent = 2 * self.depth.min(MAX_INDENT);
        let _ = writeln!(self.body, "{:indent$}{line}", "");
    }

    /// Gives the expression's value a name.
    pub(super) fn bind(&mut self, expression: impl Display) -> Name {
        self.temporaries += 1;
        let name: Name = format!("t{}", self.temporaries).into();
        self.line(format_args!("let {name} = {expression};"));
        name
    }

    /// Evaluates the expression once, as the function starts.
    pub(super) fn bind_at_start(&mut self, name: String, expression: impl Display) -> Name {
        self.prologue.insert(format!("  let {name} = {expression};\n"));
        name.into()
    }

    fn open(&mut self, line: impl Display) {
        self.line(format_args!("{line} {{"));
        self.depth += 1;
    }

    fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }
}

/// How a jump reaches a head.
struct Label {
    head: Block,
    statement: String,
    /// Whether the head is one of several entries of a loop.
    needs_choice: bool,
}

struct Control<'a> {
    function: &'a Function,
    text: Text,
    values: Vec<Parts<Name>>,
    /// Whether a value is used outside the text of the head that defines it.
    escapes: Vec<bool>,
    registers: Vec<Parts<Name>>,
    /// The innermost come last.
    labels: Vec<Label>,
}

pub(super) fn print(
    output: &mut String,
    name: &str,
    function: &Function,
    instructions: InstructionSet,
) {
    let mut stack_bytes = 0;
    let place = |bytes: &u32| {
        let offset = stack_bytes;
        stack_bytes += bytes.next_multiple_of(SLOT_ALIGNMENT);
        offset
    };
    let (slots, width) = (function.slots.iter().map(place).collect(), function.width);
    let (prologue, body) = Default::default();
    let text = Text { instructions, width, slots, prologue, body, depth: 1, temporaries: 0 };
    let heads = Heads::of(function);
    let mut control = Control {
        function,
        text,
        values: vec![Parts::new(); function.values.len()],
        escapes: escaping_values(function, &heads),
        registers: Vec::new(),
        labels: Vec::new(),
    };
    for (n, &ty) in function.registers.iter().enumerate() {
        let parts = control.variable(format_args!("r{n}"), ty);
        control.registers.push(parts);
    }
    for &parameter in function.layout.iter().flat_map(|&block| &function.block(block).parameters) {
        control.values[parameter.index()] = control.variable_for(parameter);
    }
    control.sequence(&heads.arrange(), &[]);
    let Text { prologue, body, .. } = control.text;
    let _ = write!(
        output,
        "\n#[no_mangle]\npub unsafe extern \"C\" fn {name}(frame: u64, symbols: *const u64) -> u32 {{\n  \
         let mut area = MaybeUninit::<Aligned<{stack_bytes}>>::uninit();\n  \
         let stack = opaque(area.as_mut_ptr().cast());\n  \
         let mut entry = 0usize;\n{}{body}}}\n",
        String::from_iter(prologue)
    );
}

fn escaping_values(function: &Function, heads: &Heads) -> Vec<bool> {
    let mut owners: Vec<Option<Block>> = vec![None; function.values.len()];
    let mut escapes = vec![false; function.values.len()];
    for block in &function.layout {
        let (data, owner) = (function.block(*block), Some(heads.owners[block]));
        for result in data.instructions.iter().filter_map(|instruction| instruction.result) {
            owners[result.index()] = owner;
        }
        let operands = data.instructions.iter().flat_map(|instruction| &instruction.operands);
        for operand in operands.copied().chain(data.exit.operands()) {
            escapes[operand.index()] |= owners[operand.index()] != owner;
        }
    }
    escapes
}

impl Control<'_> {
    /// Declares a variable for each part of a value, at the start of the function.
    fn variable(&mut self, stem: impl Display, ty: Type) -> Parts<Name> {
        let count = self.function.bytes_of(ty).div_ceil(self.text.register_bytes());
        let declare = |n: u32| {
            let (name, ty) = (format!("{stem}_{n}"), super::vectors::type_name(ty));
            self.text.prologue.insert(format!("  let mut {name}: {ty} = zeroed();\n"));
            name.into()
        };
        (0..count).map(declare).collect()
    }

    fn variable_for(&mut self, value: Value) -> Parts<Name> {
        self.variable(format_args!("v{}", value.index()), self.function.type_of(value))
    }

    fn assign(&mut self, variables: &[Name], values: &[Name]) {
        match (variables, values) {
            ([], _) => {}
            ([variable], [value]) => self.text.line(format_args!("{variable} = {value};")),
            _ => self.text.line(format_args!(
                "({}) = ({});",
                variables.join(", "),
                values.join(", ")
            )),
        }
    }

    /// The steps of a function, or of the body of a loop that has these entries.
    fn sequence(&mut self, steps: &[Step], entries: &[Block]) {
        let mut scopes = vec![Vec::<&Step>::new(); steps.len()];
        steps[1..].iter().rev().for_each(|step| scopes[step.scope_start].push(step));
        for (position, step) in steps.iter().enumerate() {
            if position > 0 {
                self.end_scope(&step.node);
            }
            scopes[position].iter().for_each(|later| self.begin_scope(&later.node));
            if position == 0 {
                let is_first = |entry: &&Block| step.node.entries().contains(entry);
                for &entry in entries.iter().filter(|entry| !is_first(entry)) {
                    self.text.line(format_args!(
                        "if entry == {0} {{ break 'before{0}; }}",
                        entry.index()
                    ));
                }
            }
            match &step.node {
                &Node::Head(head) => self.blocks_from(head),
                Node::Loop { entries, body } => {
                    let label = format!("'repeat{}", entries[0].index());
                    self.text.open(format_args!("{label}: loop"));
                    self.add_labels(entries, format!("continue {label};"));
                    self.sequence(body, entries);
                    self.labels.truncate(self.labels.len() - entries.len());
                    self.text.close();
                }
            }
        }
    }

    fn add_labels(&mut self, heads: &[Block], statement: String) {
        let needs_choice = heads.len() > 1;
        let label = |&head: &Block| Label { head, statement: statement.clone(), needs_choice };
        self.labels.extend(heads.iter().map(label));
    }

    /// Opens the scope that ends just before `node`.
    fn begin_scope(&mut self, node: &Node) {
        let label = format!("'before{}", node.entries()[0].index());
        self.text.open(format_args!("{label}:"));
        self.add_labels(node.entries(), format!("break {label};"));
    }

    fn end_scope(&mut self, node: &Node) {
        self.labels.truncate(self.labels.len() - node.entries().len());
        self.text.close();
    }

    fn go_to_head(&mut self, head: Block) {
        // Inside its loop an entry has a second label, which only the choice at the top uses.
        let label = self.labels.iter().find(|label| label.head == head);
        let label = label.expect("every jump goes forwards, or round a loop");
        let statement = label.statement.clone();
        if label.needs_choice {
            self.text.line(format_args!("entry = {};", head.index()));
        }
        self.text.line(statement);
    }

    /// A block, and all that only it leads to.
    fn blocks_from(&mut self, first: Block) {
        let mut next = Some(first);
        while let Some(block) = next {
            let data = self.function.block(block);
            data.is_cold.then(|| self.text.line("cold();"));
            data.instructions.iter().for_each(|instruction| self.instruction(instruction));
            let name = |value: &Value| self.values[value.index()][0].clone();
            next = match &data.exit {
                Exit::Jump(edge) => self.follow(edge),
                Exit::Branch(condition, [yes, no]) => {
                    self.arm(format_args!("{} != 0", name(condition)), yes);
                    self.follow(no)
                }
                Exit::Switch(index, edges) => {
                    let (index, last) = (name(index), edges.len() - 1);
                    for (n, edge) in edges[..last].iter().enumerate() {
                        self.arm(format_args!("{index} == {n}"), edge);
                    }
                    self.follow(&edges[last])
                }
                Exit::Return(status) => {
                    self.text.line(format_args!("return {status};"));
                    None
                }
            };
        }
    }

    fn arm(&mut self, condition: impl Display, edge: &Edge) {
        self.text.open(format_args!("if {condition}"));
        if let Some(block) = self.follow(edge) {
            self.blocks_from(block);
        }
        self.text.close();
    }

    /// Passes the edge's arguments. Returns its target if that is to be printed here.
    fn follow(&mut self, Edge { target, arguments }: &Edge) -> Option<Block> {
        let data = self.function.block(*target);
        let [parameters, arguments]: [Vec<Name>; 2] = [&data.parameters, arguments].map(|values| {
            values.iter().flat_map(|value| self.values[value.index()].clone()).collect()
        });
        self.assign(&parameters, &arguments);
        if data.predecessors == 1 {
            return Some(*target);
        }
        self.go_to_head(*target);
        None
    }

    fn instruction(&mut self, instruction @ Instruction { op, operands, result }: &Instruction) {
        let mut parts = match *op {
            Op::Get(register) => {
                self.registers[register.index()].iter().map(|part| self.text.bind(part)).collect()
            }
            Op::Set(register) => {
                let variables = self.registers[register.index()].clone();
                return self.assign(&variables, &self.values[operands[0].index()].clone());
            }
            _ => lanes::split(&mut self.text, self.function, instruction, |x| {
                &self.values[x.index()]
            }),
        };
        let Some(result) = *result else { return };
        if self.escapes[result.index()] && !matches!(op, Op::Constant(_)) {
            let variables = self.variable_for(result);
            self.assign(&variables, &parts);
            parts = variables;
        }
        self.values[result.index()] = parts;
    }
}
