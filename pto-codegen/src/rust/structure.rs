//! Arranges a graph of blocks into nested loops, since Rust has no `goto`.
//!
//! A block with one predecessor is printed where that jumps to it. Any other block is a *head*, and
//! needs a label. The heads that can reach each other form a loop, and the rest are put in an order in
//! which every jump goes forwards, so that it can be a `break`.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::lanes::{Block, Function};

pub(super) enum Node {
    Head(Block),
    /// Control comes in, and goes round again, at the entries. A loop with a barrier can have several.
    Loop {
        entries: Vec<Block>,
        body: Vec<Step>,
    },
}

/// One node of a sequence.
pub(super) struct Step {
    pub(super) node: Node,
    /// The position of the first step that the label of this one must enclose.
    pub(super) scope_start: usize,
}

impl Node {
    pub(super) fn entries(&self) -> &[Block] {
        match self {
            Self::Head(head) => std::slice::from_ref(head),
            Self::Loop { entries, .. } => entries,
        }
    }
}

pub(super) struct Heads {
    /// For each block that can be reached: the head whose text includes it.
    pub(super) owners: BTreeMap<Block, Block>,
    successors: BTreeMap<Block, BTreeSet<Block>>,
    predecessors: BTreeMap<Block, BTreeSet<Block>>,
}

impl Heads {
    pub(super) fn of(function: &Function) -> Self {
        let (owners, successors, predecessors) = Default::default();
        let mut heads = Self { owners, successors, predecessors };
        for &block in &function.layout {
            let owner = *heads.owners.entry(block).or_insert(block);
            heads.successors.entry(owner).or_default();
            for edge in function.block(block).exit.edges() {
                if function.block(edge.target).predecessors == 1 {
                    heads.owners.insert(edge.target, owner);
                } else {
                    heads.successors.entry(owner).or_default().insert(edge.target);
                    heads.predecessors.entry(edge.target).or_default().insert(owner);
                }
            }
        }
        heads
    }

    pub(super) fn arrange(&self) -> Vec<Step> {
        self.sequence(&self.successors.keys().copied().collect(), &[])
    }

    /// Orders the body of the loop that has these `entries`. Jumps to those go round it again.
    fn sequence(&self, heads: &BTreeSet<Block>, entries: &[Block]) -> Vec<Step> {
        let onwards = |head: Block| {
            let successors = self.successors[&head].iter().copied();
            successors.filter(|next| heads.contains(next) && !entries.contains(next))
        };
        let mut graph = DiGraph::<Block, ()>::new();
        let nodes: BTreeMap<Block, NodeIndex> =
            heads.iter().map(|&head| (head, graph.add_node(head))).collect();
        for &head in heads {
            onwards(head).for_each(|next| _ = graph.add_edge(nodes[&head], nodes[&next], ()));
        }
        let mut steps = Vec::<Step>::new();
        // A loop with several entries chooses among them before its first step.
        let mut first_jumps: BTreeMap<Block, usize> =
            entries.iter().map(|&entry| (entry, 0)).collect();
        for component in kosaraju_scc(&graph).into_iter().rev() {
            let members: BTreeSet<Block> = component.into_iter().map(|node| graph[node]).collect();
            let node = match members.first() {
                Some(&head) if members.len() == 1 && onwards(head).all(|next| next != head) => {
                    Node::Head(head)
                }
                _ => {
                    let is_entry = |member: &Block| !self.predecessors[member].is_subset(&members);
                    let entries = Vec::from_iter(members.iter().copied().filter(is_entry));
                    Node::Loop { body: self.sequence(&members, &entries), entries }
                }
            };
            let jumps = node.entries().iter().filter_map(|entry| first_jumps.get(entry));
            let mut scope_start = jumps.min().copied().unwrap_or(steps.len());
            // Scopes must nest, so this one takes in all that end inside it.
            for (position, step) in steps.iter().enumerate().rev() {
                if position > scope_start {
                    scope_start = scope_start.min(step.scope_start);
                }
            }
            for next in members.into_iter().flat_map(onwards) {
                first_jumps.entry(next).or_insert(steps.len());
            }
            steps.push(Step { node, scope_start });
        }
        steps
    }
}
