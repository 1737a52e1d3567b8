//! Has lanes leave nested constructs one at a time, so that those which stay can learn who has left.
//!
//! CUDA's warp operations name their lanes in a mask, and a mask can be narrowed only by a ballot in which
//! all its lanes take part. A `break` from deep inside a construct would skip those ballots. After this pass, every
//! `break` out of a construct that has warp operations stands directly in its body, or ends an `if` that does.
//! Any other such `break` notes its target in a variable, which is tested after each construct on the way.

use std::collections::{BTreeSet, HashSet};

use pto_ir::Location;
use pto_ir::ir::{
    CompareOp, Entity, Function, Label, Opcode, Operand, Region, Scalar, Statement, StatementKind,
    SyncOp, Variable, VariableData,
};

use crate::edit::{Cursor, exit_of, word};

/// Whether the statement, or one inside it, needs to know the active lanes.
pub(super) fn needs_mask(kind: &StatementKind) -> bool {
    let is_warp_operation = |kind: &StatementKind| {
        matches!(
            kind.opcode(),
            Some(
                Opcode::Vote(_)
                    | Opcode::Shuffle(_)
                    | Opcode::Reduce(_)
                    | Opcode::Sync(SyncOp::Warp)
            )
        )
    };
    is_warp_operation(kind) || kind.regions().any(|region| region.contains(&is_warp_operation))
}

pub(super) fn leave_stepwise(function: &mut Function) {
    let mut masked: HashSet<Label> = HashSet::new();
    function.body.walk(&mut |Statement { kind, .. }| {
        if let StatementKind::Loop { label, .. } | StatementKind::Block { label, .. } = kind
            && needs_mask(kind)
        {
            masked.insert(*label);
        }
    });
    if masked.is_empty() {
        return;
    }
    let data = VariableData {
        ty: Scalar::U32.into(),
        len: None,
        name: Some("leaving".into()),
        constants: None,
    };
    let (leaving, mut body): (Variable, Region) =
        (function.variables.push(data), std::mem::take(&mut function.body));
    Pass { function, masked, leaving }.region(&mut body, Owner::Branch);
    function.body = body;
}

/// What a region is the body of.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Loop(Label),
    Block(Label),
    Branch,
}

struct Pass<'a> {
    function: &'a mut Function,
    /// The constructs that have warp operations.
    masked: HashSet<Label>,
    /// The [`code`] of the construct that a lane is on its way out of, or else 0.
    leaving: Variable,
}

fn code(label: Label) -> Operand {
    word(label.index() as u32 + 1)
}

impl Pass<'_> {
    /// Returns the constructs that lanes may be on their way out of at the region's end.
    fn region(&mut self, region: &mut Region, owner: Owner) -> BTreeSet<Label> {
        let own: Option<Label> = match owner {
            Owner::Loop(label) | Owner::Block(label) => Some(label),
            Owner::Branch => None,
        };
        let (mut exit, mut targets): (Option<Label>, BTreeSet<Label>) = (own, BTreeSet::new());
        let statements: Vec<Statement> = std::mem::take(&mut region.0);
        let (count, leaving): (usize, Variable) = (statements.len(), self.leaving);
        for (position, Statement { mut kind, location }) in statements.into_iter().enumerate() {
            let mut left: BTreeSet<Label> = self.inner_regions(&mut kind, own);
            let mut cursor = Cursor { function: self.function, region, location: &location };
            match kind {
                StatementKind::Break { label }
                    if self.masked.contains(&label) && Some(label) != own =>
                {
                    cursor.set(leaving, code(label));
                    left.insert(label);
                }
                StatementKind::Loop { label, .. } | StatementKind::Block { label, .. }
                    if left.remove(&label) =>
                {
                    cursor.push(kind);
                    let target: Operand = cursor.get(leaving);
                    let has_arrived: Operand = cursor.compare(CompareOp::Eq, target, code(label));
                    cursor.when(
                        has_arrived,
                        StatementKind::Set { variable: leaving, index: None, value: word(0) },
                    );
                }
                _ => cursor.push(kind),
            }
            if !left.is_empty() && (position + 1 < count || matches!(owner, Owner::Loop(_))) {
                let label: Label = *exit.get_or_insert_with(|| cursor.function.labels.push(()));
                let target: Operand = cursor.get(leaving);
                let is_leaving: Operand = cursor.compare(CompareOp::Ne, target, word(0));
                cursor.when(is_leaving, StatementKind::Break { label });
            }
            targets.append(&mut left);
        }
        if let (Some(label), None) = (exit, own) {
            let location: Location = region.0[0].location.clone();
            let body: Region = std::mem::take(region);
            region.0.push(Statement { kind: StatementKind::Block { label, body }, location });
        }
        targets
    }

    fn inner_regions(&mut self, kind: &mut StatementKind, own: Option<Label>) -> BTreeSet<Label> {
        let owner: Owner = match kind {
            StatementKind::Loop { label, .. } => Owner::Loop(*label),
            StatementKind::Block { label, .. } => Owner::Block(*label),
            _ if own.is_some() && self.sole_exit(kind) == own => return BTreeSet::new(),
            _ => Owner::Branch,
        };
        kind.regions_mut().flat_map(|inner| self.region(inner, owner)).collect()
    }

    /// The target of the `break` that ends an `if`'s first branch, if the `if` has no other that matters.
    fn sole_exit(&self, kind: &StatementKind) -> Option<Label> {
        let mut breaks: usize = 0;
        let label: Label = exit_of(kind)?;
        for region in kind.regions() {
            region.walk(&mut |inner| {
                breaks += usize::from(matches!(inner.kind, StatementKind::Break { label } if self.masked.contains(&label)));
            });
        }
        (breaks == 1 && self.masked.contains(&label)).then_some(label)
    }
}
