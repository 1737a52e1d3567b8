//! Moves the masking of a loop's results from every iteration to the loop's exits.
//!
//! A variable that is read after a loop must keep its value in the lanes that have left, which costs a
//! blend at each assignment, and makes even a counter vary between lanes. So the loop works on a copy,
//! and each lane stores that as it leaves.

use std::collections::{BTreeSet, HashMap};

use pto_ir::Location;
use pto_ir::ir::{Function, Label, Operand, Region, Statement, StatementKind, ValueData, Variable};

use crate::analysis::Liveness;

/// Each exit gets two statements for each variable, so neither may be many.
const MAX_COPIES: usize = 32;

struct Plan {
    results: Vec<Variable>,
    /// The labels that a `break` can name without leaving the loop.
    inner_labels: BTreeSet<Label>,
}

pub(crate) fn store_results_at_exits(function: &Function) -> Function {
    let (liveness, mut plans) = (Liveness::of(function), HashMap::new());
    function.body.walk(&mut |statement| match &statement.kind {
        StatementKind::Loop { label, body }
            if !body.contains(&|kind| matches!(kind, StatementKind::Loop { .. })) =>
        {
            let (mut results, mut inner_labels, mut breaks) = (BTreeSet::new(), BTreeSet::new(), 0);
            body.walk(&mut |inner| match inner.kind {
                StatementKind::Set { variable, index: None, .. }
                    if liveness.around(statement).after.contains(&variable) =>
                {
                    results.extend([variable])
                }
                StatementKind::Block { label, .. } => inner_labels.extend([label]),
                StatementKind::Break { .. } => breaks += 1,
                _ => {}
            });
            plans.extend(
                (results.len() * breaks <= MAX_COPIES)
                    .then(|| (*label, Plan { results: Vec::from_iter(results), inner_labels })),
            );
        }
        _ => {}
    });
    let mut function = function.clone();
    let body = std::mem::take(&mut function.body);
    function.body = rewrite(&mut function, body, &plans, None);
    function
}

/// Inside a loop that has a plan, `current` has it, and the copy of each result.
fn rewrite(
    function: &mut Function,
    region: Region,
    plans: &HashMap<Label, Plan>,
    current: Option<(&Plan, &[Variable])>,
) -> Region {
    let mut rewritten = Region::default();
    for Statement { mut kind, location } in region.0 {
        match (&mut kind, current) {
            (StatementKind::Loop { label, body }, _) if let Some(plan) = plans.get(label) => {
                let copies =
                    Vec::from_iter(plan.results.iter().map(|&result| {
                        function.variables.push(function.variables[result].clone())
                    }));
                for (&copy, &result) in copies.iter().zip(&plan.results) {
                    // A result varies between lanes, but what it was last given may not.
                    let value = last_assigned(&rewritten, result)
                        .unwrap_or_else(|| get(function, &mut rewritten, result, &location));
                    set(&mut rewritten, copy, value, &location);
                }
                *body = rewrite(function, std::mem::take(body), plans, Some((plan, &copies)));
            }
            (StatementKind::Break { label }, Some((plan, copies)))
                if !plan.inner_labels.contains(label) =>
            {
                for (&result, &copy) in plan.results.iter().zip(copies) {
                    let value = get(function, &mut rewritten, copy, &location);
                    set(&mut rewritten, result, value, &location);
                }
            }
            (
                StatementKind::Get { variable, .. } | StatementKind::Set { variable, .. },
                Some((plan, copies)),
            ) => {
                *variable = plan
                    .results
                    .iter()
                    .position(|result| result == variable)
                    .map_or(*variable, |n| copies[n]);
            }
            (other, _) => other.regions_mut().for_each(|inner| {
                *inner = rewrite(function, std::mem::take(inner), plans, current)
            }),
        }
        rewritten.0.push(Statement { kind, location });
    }
    rewritten
}

/// What `variable` holds at the end of `region`, if the statements since the last branch or loop say so.
fn last_assigned(region: &Region, variable: Variable) -> Option<Operand> {
    let mut straight =
        region.0.iter().rev().take_while(|last| last.kind.regions().next().is_none());
    straight.find_map(|statement| match statement.kind {
        StatementKind::Set { variable: assigned, value, .. } if assigned == variable => Some(value),
        _ => None,
    })
}

fn get(function: &mut Function, region: &mut Region, variable: Variable, at: &Location) -> Operand {
    let result = function.values.push(ValueData::from(function.variables[variable].ty));
    let kind = StatementKind::Get { result, variable, index: None };
    region.0.push(Statement { kind, location: at.clone() });
    Operand::Value(result)
}

fn set(region: &mut Region, variable: Variable, value: Operand, at: &Location) {
    let kind = StatementKind::Set { variable, index: None, value };
    region.0.push(Statement { kind, location: at.clone() });
}
