//! Finds the tiles that are chosen in step, as those of a swapped pair of pairs are.
//!
//! Two variables are in step if every stretch of straight code gives them members with the same numbers, in
//! the same order. That is assumed of all at first, and the assumption is weakened until it proves itself.

use std::collections::HashMap;
use std::hash::Hash;

use pto_ir::ir::{Function, Operand, StatementKind, Table, Value, Variable};

use super::flow::Flow;
use super::resources::{Member, Resources};

/// A ring of so many swapped variables is still followed.
const MAX_ROUNDS: usize = 16;

/// Numbers things by their first appearance.
fn intern<T: Eq + Hash>(numbers: &mut HashMap<T, usize>, thing: T) -> usize {
    let next: usize = numbers.len();
    *numbers.entry(thing).or_insert(next)
}

/// For each tile that is read from a variable, the first such tile of its stretch whose member always has the same number.
pub(super) fn leaders(
    function: &Function,
    flow: &Flow<'_>,
    resources: &Resources<'_>,
) -> HashMap<Value, Value> {
    let (mut groups, mut count): (Table<Variable, usize>, usize) =
        (function.variables.map(|_| 0), 1);
    for _ in 0..MAX_ROUNDS {
        let mut stores: Table<Variable, Vec<(usize, Option<Operand>, Member)>> =
            groups.map(|_| Vec::new());
        let (mut firsts, mut leaders, mut stretch) =
            (HashMap::new(), HashMap::<Value, Value>::new(), 0);
        let member = |tile: Operand| resources.key(tile).map(|key| key.member);
        for (at, point) in flow.points.iter().enumerate() {
            match point.kind() {
                Some(&StatementKind::Get { result, variable, index })
                    if member(Operand::Value(result)) == Some(Member::Chosen(result)) =>
                {
                    let read = (stretch, groups[variable], stores[variable].len(), index);
                    leaders.insert(result, *firsts.entry(read).or_insert(result));
                }
                Some(&StatementKind::Set { variable, index, value }) => {
                    stores[variable].extend(member(value).map(|member| match member {
                        Member::Chosen(tile) => {
                            (stretch, index, Member::Chosen(*leaders.get(&tile).unwrap_or(&tile)))
                        }
                        Member::Fixed(_) => (stretch, index, member),
                    }));
                }
                Some(_) if point.next == at + 1 => {}
                _ => stretch += 1,
            }
        }
        let mut numbers = HashMap::new();
        groups = stores
            .iter()
            .map(|(variable, stores)| intern(&mut numbers, (groups[variable], stores)))
            .collect();
        if std::mem::replace(&mut count, numbers.len()) == count {
            return leaders;
        }
    }
    HashMap::new()
}
