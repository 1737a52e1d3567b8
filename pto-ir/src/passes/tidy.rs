//! Removes what staging leaves behind, and numbers entities in the order in which they are
//! printed, so that a parsed dump equals the original.

use std::collections::{HashMap, HashSet};

use crate::ir::{
    Function, Label, Opcode, Operand, Region, StatementKind, Table, Value, Variable, VariableData,
};

pub(crate) fn tidy(function: &mut Function) {
    split_arrays(function);
    while sweep(function) {}
    renumber(function);
}

/// Turns each array that only constants index into separate variables, which fit in registers.
fn split_arrays(function: &mut Function) {
    let Function { variables, body, .. } = function;
    let position = |data: &VariableData, index: Option<Operand>| {
        let position = index?.constant()?.as_integer();
        (0..data.len?.into()).contains(&position).then_some(position)
    };
    let mut stays = variables.map(|_| false);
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

/// One round of dead-code removal. Says whether it removed anything.
fn sweep(function: &mut Function) -> bool {
    let mut uses = Uses::default();
    function.body.walk(&mut |statement| {
        uses.values.extend(statement.kind.operands().filter_map(Operand::value));
        match statement.kind {
            StatementKind::Get { variable, .. } => uses.variables.extend([variable]),
            StatementKind::Break { label } => uses.labels.extend([label]),
            _ => {}
        }
    });
    let mut body = std::mem::take(&mut function.body);
    let changed = sweep_region(&mut body, function, &uses);
    function.body = body;
    changed
}

fn sweep_region(region: &mut Region, function: &Function, uses: &Uses) -> bool {
    let mut changed = false;
    for mut statement in std::mem::take(&mut region.0) {
        for inner in statement.kind.regions_mut() {
            changed |= sweep_region(inner, function, uses);
        }
        if region.is_terminated() || is_dead(&statement.kind, function, uses) {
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

fn is_dead(kind: &StatementKind, function: &Function, uses: &Uses) -> bool {
    let is_unused = kind.result().is_some_and(|result| !uses.values.contains(&result));
    match kind {
        StatementKind::Operation(operation) => {
            let result = operation.result.map(|result| function.values[result].ty.element());
            // Arithmetic that the user named stays: it may overflow, and a reader looks for it.
            let is_named =
                operation.result.is_some_and(|result| function.values[result].name.is_some());
            let may_go = !is_named || matches!(operation.opcode, Opcode::Identity(_));
            is_unused && may_go && operation.opcode.effect(result).is_pure()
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
