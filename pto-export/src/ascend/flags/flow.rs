//! A function's control flow as a list of points, and the two analyses that run over it.
//!
//! The points are in the order of the text: one for each statement, one for the end of each region, and
//! one after each call and each loop. Whatever is inserted *at* a point runs when control has come to it,
//! before its statement. So the place after a statement is always a point.

use std::collections::HashMap;
use std::ops::Range;

use pto_ir::ir::{Function, Label, Region, Statement, StatementKind, Table, Value};

#[derive(Clone, Copy)]
pub(super) enum Node<'a> {
    Statement(&'a Statement),
    /// The function that the statement before has called is over.
    Return,
    /// The loop before is over.
    Exit,
    End,
}

pub(super) struct Point<'a> {
    pub(super) node: Node<'a>,
    /// The point after it and all that it contains.
    pub(super) next: usize,
    /// The end of its region.
    pub(super) region_end: usize,
    pub(super) successors: Vec<usize>,
    predecessors: Vec<usize>,
}

pub(super) struct Flow<'a> {
    /// The last is the function's exit.
    pub(super) points: Vec<Point<'a>>,
    definitions: Table<Value, usize>,
}

/// What a forward analysis knows at a point.
pub(super) trait Join: Clone {
    /// Keeps only what also holds in `other`. Says whether that was a change.
    fn join(&mut self, other: &Self) -> bool;
}

impl<'a> Point<'a> {
    pub(super) fn kind(&self) -> Option<&'a StatementKind> {
        if let Node::Statement(statement) = self.node { Some(&statement.kind) } else { None }
    }

    pub(super) fn result(&self) -> Option<Value> {
        self.kind()?.result()
    }

    pub(super) fn is_loop(&self) -> bool {
        matches!(self.kind(), Some(StatementKind::Loop { .. }))
    }

    /// Whether it is a loop, or the `if` that skips a loop with no iterations.
    pub(super) fn repeats(&self) -> bool {
        let is_loop = |statement: &Statement| matches!(statement.kind, StatementKind::Loop { .. });
        match self.kind() {
            Some(StatementKind::If { then, otherwise, .. }) => {
                otherwise.0.is_empty() && then.0.last().is_some_and(is_loop)
            }
            _ => self.is_loop(),
        }
    }
}

/// Whether a sorted list has one of these points.
pub(super) fn has_any(sorted: &[usize], points: &Range<usize>) -> bool {
    sorted.get(sorted.partition_point(|&at| at < points.start)).is_some_and(|&at| at < points.end)
}

impl<'a> Flow<'a> {
    pub(super) fn new(function: &'a Function) -> Self {
        let mut flow = Self { points: Vec::new(), definitions: function.values.map(|_| 0) };
        flow.add_region(&function.body, &mut function.labels.map(|()| Vec::new()));
        for at in 0..flow.points.len() {
            for successor in flow.points[at].successors.clone() {
                flow.points[successor].predecessors.push(at);
            }
        }
        flow
    }

    fn add(&mut self, node: Node<'a>, successors: Vec<usize>) -> usize {
        let at: usize = self.points.len();
        self.points.push(Point {
            node,
            next: at + 1,
            region_end: at,
            successors,
            predecessors: Vec::new(),
        });
        at
    }

    /// Returns its end, which has no successor yet.
    fn add_region(&mut self, region: &'a Region, breaks: &mut Table<Label, Vec<usize>>) -> usize {
        let mut own: Vec<usize> = Vec::new();
        for statement @ Statement { kind, .. } in &region.0 {
            let goes_on: Option<usize> = (!kind.is_terminator()).then_some(self.points.len() + 1);
            let at: usize = self.add(Node::Statement(statement), Vec::from_iter(goes_on));
            own.push(at);
            kind.result().inspect(|&result| self.definitions[result] = at);
            let mut exits: Vec<usize> =
                Vec::from_iter(kind.regions().map(|inner| self.add_region(inner, breaks)));
            match *kind {
                StatementKind::If { .. } => self.points[at].successors.push(exits[0] + 1),
                StatementKind::Loop { label, .. } => {
                    self.points[exits[0]].successors.push(at + 1);
                    exits = std::mem::take(&mut breaks[label]);
                }
                StatementKind::Block { label, .. } => exits.append(&mut breaks[label]),
                StatementKind::Break { label } => breaks[label].push(at),
                _ => {}
            }
            let next: usize = self.points.len();
            exits.into_iter().for_each(|exit| self.points[exit].successors.push(next));
            self.points[at].next = next;
            if let StatementKind::Call { .. } = kind {
                own.push(self.add(Node::Return, vec![next + 1]));
            } else if self.points[at].repeats() {
                own.push(self.add(Node::Exit, vec![next + 1]));
            }
        }
        let end: usize = self.add(Node::End, Vec::new());
        own.into_iter().for_each(|at| self.points[at].region_end = end);
        end
    }

    /// The first point of each region directly inside the statement.
    pub(super) fn regions(&self, at: usize) -> impl Iterator<Item = usize> {
        let next: usize = self.points[at].next;
        let inside = move |start: usize| Some(start).filter(|&start| start < next);
        std::iter::successors(inside(at + 1), move |&start| {
            inside(self.points[start].region_end + 1)
        })
    }

    /// From the definition of a statement's result to the last point that can use it.
    pub(super) fn scope(&self, value: Value) -> Range<usize> {
        let at: usize = self.definitions[value];
        at..self.points[at].region_end + 1
    }

    /// Has `visit` carry a state across each point that can be reached, until the states at the heads of
    /// loops hold for all iterations. Its last visit of a point sees the state that is true there.
    ///
    /// One sweep takes all loops a turn further, so the sweeps add up with their depth, and do not multiply.
    pub(super) fn forward<S: Join>(&self, entry: &S, mut visit: impl FnMut(usize, &mut S)) {
        let mut heads: HashMap<usize, S> = HashMap::new();
        let merge = |states: &mut HashMap<usize, S>, at: usize, state: &S| match states.get_mut(&at)
        {
            Some(known) => known.join(state),
            None => states.insert(at, state.clone()).is_none(),
        };
        let mut has_changed: bool = true;
        while std::mem::take(&mut has_changed) {
            let (mut current, mut ahead) = (Some(entry.clone()), HashMap::<usize, S>::new());
            for (at, point) in self.points.iter().enumerate() {
                let mut state: S = match (current.take(), ahead.remove(&at)) {
                    (Some(mut state), Some(other)) => {
                        state.join(&other);
                        state
                    }
                    (Some(state), None) | (None, Some(state)) => state,
                    (None, None) => continue,
                };
                visit(at, &mut state);
                if point.is_loop() {
                    merge(&mut heads, at + 1, &state);
                    state.clone_from(&heads[&(at + 1)]);
                }
                for &successor in point.successors.iter().filter(|&&successor| successor != at + 1)
                {
                    match successor <= at {
                        true => has_changed |= merge(&mut heads, successor, &state),
                        false => drop(merge(&mut ahead, successor, &state)),
                    }
                }
                current = point.successors.contains(&(at + 1)).then_some(state);
            }
        }
    }

    /// For each point, whether a path leads from it to one of the `goals` without passing a point that `stops`.
    pub(super) fn reaches(
        &self,
        goals: impl IntoIterator<Item = usize>,
        stops: impl Fn(usize) -> bool,
    ) -> Vec<bool> {
        let (mut found, mut work) = (vec![false; self.points.len()], Vec::from_iter(goals));
        while let Some(at) = work.pop() {
            if !std::mem::replace(&mut found[at], true) {
                work.extend(self.points[at].predecessors.iter().filter(|&&before| !stops(before)));
            }
        }
        found
    }
}
