//! Which variables a thread may still read.

use std::collections::{BTreeSet, HashMap};

use pto_ir::ir::{
    Function, Label, Opcode, Region, Statement, StatementKind, SyncOp, Table, Variable,
};

use super::StatementKey;

pub(crate) type Variables = BTreeSet<Variable>;

/// The live variables around an `if`, `loop`, `block` or `sync_threads`.
#[derive(Default)]
pub(crate) struct LiveSets {
    pub(crate) before: Variables,
    pub(crate) after: Variables,
    /// At the start of the `else` region.
    pub(crate) otherwise: Variables,
}

pub(crate) struct Liveness {
    /// Those whose initial zero may be read.
    pub(crate) at_entry: Variables,
    around: HashMap<StatementKey, LiveSets>,
    after_label: Table<Label, Variables>,
}

impl Liveness {
    pub(crate) fn of(function: &Function) -> Self {
        let after_label = function.labels.map(|()| Variables::new());
        let mut liveness = Self { at_entry: Variables::new(), around: HashMap::new(), after_label };
        liveness.at_entry = liveness.region(&function.body, Variables::new(), true);
        liveness
    }

    pub(crate) fn around(&self, construct: &Statement) -> &LiveSets {
        &self.around[&construct.into()]
    }

    /// What is live before a region, given what is live after it.
    fn region(&mut self, region: &Region, after: Variables, record: bool) -> Variables {
        region.0.iter().rev().fold(after, |live, statement| self.statement(statement, live, record))
    }

    fn statement(&mut self, statement: &Statement, mut live: Variables, record: bool) -> Variables {
        let mut otherwise = Variables::new();
        let before = match &statement.kind {
            StatementKind::If { then, otherwise: region, .. } => {
                otherwise = self.region(region, live.clone(), record);
                &self.region(then, live.clone(), record) | &otherwise
            }
            StatementKind::Block { label, body } => {
                self.after_label[*label] = live.clone();
                self.region(body, live.clone(), record)
            }
            StatementKind::Loop { label, body } => {
                self.after_label[*label] = live.clone();
                // Going round again makes nothing live at the top that one pass does not.
                let top = self.region(body, Variables::new(), false);
                if record { self.region(body, top, true) } else { top }
            }
            StatementKind::Break { label } => return self.after_label[*label].clone(),
            StatementKind::Panic { .. } => return Variables::new(),
            StatementKind::Get { variable, .. } => {
                live.insert(*variable);
                return live;
            }
            StatementKind::Set { variable, index: None, .. } => {
                live.remove(variable);
                return live;
            }
            kind if kind.opcode() == Some(Opcode::Sync(SyncOp::Threads)) => live.clone(),
            _ => return live,
        };
        if record {
            self.around.insert(
                statement.into(),
                LiveSets { before: before.clone(), after: live, otherwise },
            );
        }
        before
    }
}
