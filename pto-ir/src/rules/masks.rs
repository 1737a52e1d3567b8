//! Masks. The language gives each element a byte, and the chips a bit.
//!
//! The two agree as long as only comparisons write a mask and only `tsel` reads it. This is a
//! forward analysis of the forms that each tile may hold at each statement.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Breach;
use super::aliases::Aliases;
use super::kernel::describe;
use crate::chip::Family;
use crate::ir::{
    Function, Intrinsic, Label, Opcode, Operation, Region, Role, Rule, Statement, StatementKind,
    TileOp,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Bits,
    Bytes,
}

/// The forms that each class of tiles may hold. It is empty where no path leads.
type State = BTreeSet<(usize, Form)>;

/// The position of the operand that the operation writes or reads as a mask.
pub(super) fn mask_operand(opcode: Opcode, family: Family) -> Option<usize> {
    opcode.row().accepts.rules.iter().find_map(|(_, chips, rule)| match rule {
        Rule::WritesMask if chips.contains(&family) => Some(0),
        Rule::ReadsMask if chips.contains(&family) => Some(1),
        _ => None,
    })
}

pub(super) fn breaches<'a>(
    function: &'a Function,
    aliases: &'a Aliases,
    family: Family,
) -> Vec<(&'a Statement, Breach)> {
    let (mut masks, mut compared) = (HashSet::new(), HashSet::new());
    function.body.walk(&mut |statement| {
        if let StatementKind::Operation(operation) = &statement.kind
            && let Some(position) = mask_operand(operation.opcode, family)
            && let Some(mask) = operation.operands[position].value()
        {
            masks.insert(aliases.class(mask));
            compared.extend((position == 0).then(|| aliases.class(mask)));
        }
    });
    let (heads, exits, found) = Default::default();
    let is_settled = masks.is_empty();
    let mut pass =
        Pass { function, aliases, family, masks, compared, heads, exits, is_settled, found };
    while !pass.is_settled {
        (pass.is_settled, pass.found) = (true, Vec::new());
        pass.region(&function.body, &mut State::new());
    }
    pass.found
}

struct Pass<'a> {
    function: &'a Function,
    aliases: &'a Aliases,
    family: Family,
    /// The classes that are ever used as masks, and those of them that a comparison writes.
    masks: HashSet<usize>,
    compared: HashSet<usize>,
    /// What reaches the start of each loop from its end, and the end of each construct by `break`.
    heads: HashMap<Label, State>,
    exits: HashMap<Label, State>,
    /// Whether this walk has added nothing to `heads`.
    is_settled: bool,
    found: Vec<(&'a Statement, Breach)>,
}

impl<'a> Pass<'a> {
    fn region(&mut self, region: &'a Region, state: &mut State) {
        for statement in &region.0 {
            match &statement.kind {
                StatementKind::Operation(operation) => self.operation(statement, operation, state),
                StatementKind::If { then, otherwise, .. } => {
                    let mut other = state.clone();
                    self.region(then, state);
                    self.region(otherwise, &mut other);
                    state.append(&mut other);
                }
                StatementKind::Loop { label, body } => {
                    state.extend(self.heads.entry(*label).or_default().iter());
                    self.region(body, state);
                    let head = self.heads.entry(*label).or_default();
                    self.is_settled &= state.is_subset(head);
                    head.append(state);
                    *state = self.exits.remove(label).unwrap_or_default();
                }
                StatementKind::Block { label, body } => {
                    self.region(body, state);
                    state.extend(self.exits.remove(label).unwrap_or_default());
                }
                StatementKind::Break { label } => {
                    self.exits.entry(*label).or_default().append(state)
                }
                StatementKind::Panic { .. } => state.clear(),
                StatementKind::Get { .. }
                | StatementKind::Set { .. }
                | StatementKind::Allocate { .. }
                | StatementKind::Print { .. }
                | StatementKind::Call { .. }
                | StatementKind::Invalid { .. } => {}
            }
        }
    }

    fn operation(&mut self, statement: &'a Statement, operation: &Operation, state: &mut State) {
        let (row, mask) = (operation.opcode.row(), mask_operand(operation.opcode, self.family));
        // Scalar code can read and write through a tile's buffer at any later time.
        let exposes = operation.opcode == Opcode::Intrinsic(Intrinsic::Tile(TileOp::Buffer));
        // The destination comes first, and is written after the sources are read.
        for (position, &operand) in operation.operands.iter().enumerate().rev() {
            let class = operand.value().map(|value| self.aliases.class(value));
            let Some(class) = class.filter(|class| self.masks.contains(class)) else { continue };
            let (own, other) = match mask == Some(position) {
                true => (Form::Bits, Form::Bytes),
                false => (Form::Bytes, Form::Bits),
            };
            let is_broken = match row.role(position) {
                Role::Value if exposes => {
                    state.insert((class, own));
                    self.compared.contains(&class)
                }
                Role::Value => false,
                Role::Read(_) | Role::Control | Role::Updated => state.contains(&(class, other)),
                Role::Written | Role::Scratch => {
                    state.remove(&(class, other));
                    state.insert((class, own));
                    false
                }
            };
            if is_broken {
                self.found.push((statement, breach(&describe(self.function, operand), own)));
            }
        }
    }
}

fn breach(name: &str, needed: Form) -> Breach {
    match needed {
        Form::Bytes => Breach::new(
            "a comparison gives one bit for each element, which only `tsel` can read",
            format!("this takes {name} for a tile of bytes"),
            "make numbers of the mask with `tsel`, from a tile of ones and a tile of zeros",
        ),
        Form::Bits => Breach::new(
            "`tsel` reads a mask of one bit for each element, which only a comparison can write",
            format!("{name} holds a byte for each"),
            "convert the bytes to `f16` with `tcvt`, and make the mask with `tcmps`",
        ),
    }
}
