//! Removes what staging leaves behind, and numbers entities in the order in which they are
//! printed, so that a parsed dump equals the original.
//!
//! Arithmetic that can overflow stays even if nothing uses it, because check mode must report it.
//! Lowering drops it for the other modes.

use std::collections::{HashMap, HashSet};

use crate::eval::can_overflow;
use crate::ir::{
    Function, Label, Opcode, Operand, Region, StatementKind, Table, Value, Variable, VariableData,
};

/// What becomes of arithmetic that can overflow, if nothing uses its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnusedArithmetic {
    /// It stays, so that its overflow can be reported.
    Keep,
    /// It goes, with all that only it uses.
    Drop,
}

pub(crate) fn tidy(function: &mut Function) {
    split_arrays(function);
    while sweep(function, UnusedArithmetic::Keep) {}
    renumber(function);
}

/// Removes what [`tidy`] has kept only for its overflow. A function with none of that is left as it is.
pub(super) fn drop_unused_arithmetic(function: &mut Function) {
    let uses = Uses::of(function);
    let was_spared = |kind: &StatementKind| {
        is_dead(kind, function, &uses, UnusedArithmetic::Drop)
            && !is_dead(kind, function, &uses, UnusedArithmetic::Keep)
    };
    if function.body.contains(&was_spared) {
        while sweep(function, UnusedArithmetic::Drop) {}
        renumber(function);
    }
}

/// Turns each array that only constants index into separate variables, which fit in registers.
fn split_arrays(function: &mut Function) {
    let Function { variables, body, .. } = function;
    let position = |data: &VariableData, index: Option<Operand>| {
        let position = index?.constant()?.as_integer();
        (0..data.len?.into()).contains(&position).then_some(position)
    };
    let mut stays = variables.map(|data| data.constants.is_some());
    body.walk_mut(&mut |statement| {
        if let Some((variable, index)) = access(&mut statement.kind) {
            stays[*variable] |= position(&variables[*variable], *index).is_none();
        }
    });
    let mut elements = HashMap::new();
    body.walk_mut(&mut |statement| {
        if let Some((variable, index)) = access(&mut statement.kind).filter(|(v, _)| !stays[**v]) {
            let element = VariableData { len: None, ..variables[*variable].clone() };
            let key = (*variable, position(&variables[*variable], index.take()));
            *variable = *elements.entry(key).or_insert_with(|| variables.push(element));
        }
    });
}

fn access(kind: &mut StatementKind) -> Option<(&mut Variable, &mut Option<Operand>)> {
    match kind {
        StatementKind::Get { variable, index, .. } | StatementKind::Set { variable, index, .. } => {
            Some((variable, index))
        }
        _ => None,
    }
}

#[derive(Default)]
struct Uses {
    values: HashSet<Value>,
    variables: HashSet<Variable>,
    labels: HashSet<Label>,
}

impl Uses {
    fn of(function: &Function) -> Self {
        let mut uses = Self::default();
        function.body.walk(&mut |statement| {
            uses.values.extend(statement.kind.operands().filter_map(Operand::value));
            match statement.kind {
                StatementKind::Get { variable, .. } => uses.variables.extend([variable]),
                StatementKind::Break { label } => uses.labels.extend([label]),
                _ => {}
            }
        });
        uses
    }
}

/// One round of dead-code removal. Says whether it removed anything.
fn sweep(function: &mut Function, unused: UnusedArithmetic) -> bool {
    let uses = Uses::of(function);
    let mut body = std::mem::take(&mut function.body);
    let changed = sweep_region(&mut body, &|kind| is_dead(kind, function, &uses, unused), &uses);
    function.body = body;
    changed
}

fn sweep_region(
    region: &mut Region,
    is_dead: &impl Fn(&StatementKind) -> bool,
    uses: &Uses,
) -> bool {
    let mut changed = false;
    for mut statement in std::mem::take(&mut region.0) {
        for inner in statement.kind.regions_mut() {
            changed |= sweep_region(inner, is_dead, uses);
        }
        if region.is_terminated() || is_dead(&statement.kind) {
            changed = true;
            continue;
        }
        match statement.kind {
            StatementKind::Block { label, body } if !uses.labels.contains(&label) => {
                region.0.extend(body.0);
            }
            StatementKind::If { condition: Operand::Constant(condition), then, otherwise } => {
                region.0.extend(if condition.bits() != 0 { then.0 } else { otherwise.0 });
            }
            _ => {
                region.0.push(statement);
                continue;
            }
        }
        changed = true;
    }
    changed
}

fn is_dead(
    kind: &StatementKind,
    function: &Function,
    uses: &Uses,
    unused: UnusedArithmetic,
) -> bool {
    let is_unused = kind.result().is_some_and(|result| !uses.values.contains(&result));
    match kind {
        StatementKind::Operation(operation) => {
            let result = operation.result.map(|result| function.values[result].ty.element());
            // Arithmetic that the user named stays, because a reader looks for it.
            let is_named =
                operation.result.is_some_and(|result| function.values[result].name.is_some());
            let may_go = !is_named || matches!(operation.opcode, Opcode::Identity(_));
            let is_checked = unused == UnusedArithmetic::Keep
                && result.is_some_and(|scalar| can_overflow(operation.opcode, scalar));
            is_unused && may_go && !is_checked && operation.opcode.effect(result).is_pure()
        }
        StatementKind::Get { index, .. } => is_unused && index.is_none(),
        StatementKind::Set { variable, index, .. } => {
            index.is_none() && !uses.variables.contains(variable)
        }
        StatementKind::If { then, otherwise, .. } => then.0.is_empty() && otherwise.0.is_empty(),
        _ => false,
    }
}

fn renumber(function: &mut Function) {
    let Function { parameters, values, variables, labels, body, .. } = function;
    let (old_values, old_variables) = (std::mem::take(values), std::mem::take(variables));
    let mut new_values = old_values.map(|_| None);
    let mut new_variables = old_variables.map(|_| None);
    let mut new_labels: Table<Label, _> = std::mem::take(labels).map(|()| None);
    let mut rename_value = |value: &mut Value| {
        *value = *new_values[*value].get_or_insert_with(|| values.push(old_values[*value].clone()));
    };
    parameters.iter_mut().for_each(&mut rename_value);
    body.walk_mut(&mut |statement| {
        for operand in statement.kind.operands_mut() {
            if let Operand::Value(value) = operand {
                rename_value(value);
            }
        }
        if let Some((variable, _)) = access(&mut statement.kind) {
            let declare = || variables.push(old_variables[*variable].clone());
            *variable = *new_variables[*variable].get_or_insert_with(declare);
        }
        match &mut statement.kind {
            StatementKind::Operation(operation) => {
                operation.result.iter_mut().for_each(&mut rename_value)
            }
            StatementKind::Get { result, .. } | StatementKind::Allocate { result, .. } => {
                rename_value(result);
            }
            StatementKind::Loop { label, .. }
            | StatementKind::Block { label, .. }
            | StatementKind::Break { label } => {
                *label = *new_labels[*label].get_or_insert_with(|| labels.push(()));
            }
            _ => {}
        }
    });
}
