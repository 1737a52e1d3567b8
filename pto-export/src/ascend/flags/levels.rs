//! Finds out whether each flag is set at each of its steps, as a compiler does for values that it must drop.
//!
//! Before a loop, a flag is given the level that the loop's body leaves it at, and at the exit it is drained. Where
//! the level still depends on the path, the flag is *mirrored*: a bit of a variable follows it.

use std::collections::HashMap;

use itertools::Itertools;
use pto_ir::ir::CorePipe;

use super::flow::{Flow, Join};
use super::ids::{Flag, Step};

/// By pair of pipes, a bit for each id.
type Ids = [u8; CorePipe::COUNT * CorePipe::COUNT];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Level {
    Clear,
    Set,
    Unknown,
}

pub(super) struct Plan {
    /// The steps at each point that can be reached, each with the level that it finds.
    pub(super) steps: Vec<Vec<(Step, Level)>>,
    mirrored: Ids,
}

impl Plan {
    pub(super) fn is_mirrored(&self, flag: Flag) -> bool {
        self.mirrored[flag.pair()] & flag.ids() != 0
    }
}

#[derive(Clone, PartialEq)]
struct Levels {
    may_be_set: Ids,
    may_be_clear: Ids,
    /// Flags with computed ids, each with whether it is set. The fields above speak of their neighbours only.
    exceptions: Vec<(Flag, bool)>,
}

impl Levels {
    fn allow(&mut self, flag: Flag, is_set: bool) {
        (if is_set { &mut self.may_be_set } else { &mut self.may_be_clear })[flag.pair()] |=
            flag.ids();
    }

    fn forget(&mut self, is_forgotten: impl Fn(&(Flag, bool)) -> bool) {
        while let Some(position) = self.exceptions.iter().position(&is_forgotten) {
            let (flag, is_set) = self.exceptions.remove(position);
            self.allow(flag, is_set);
        }
    }

    /// Returns the level that the flag had.
    fn change(&mut self, flag: Flag, is_set: bool) -> Level {
        let (pair, ids): (usize, u8) = (flag.pair(), flag.ids());
        self.forget(|&(other, _)| other != flag && other.pair() == pair && other.ids() & ids != 0);
        let usual: Level = match (self.may_be_set[pair] & ids, self.may_be_clear[pair] & ids) {
            (0, _) => Level::Clear,
            (_, 0) => Level::Set,
            _ => Level::Unknown,
        };
        let level = |is_set: bool| if is_set { Level::Set } else { Level::Clear };
        let own: Option<usize> = self.exceptions.iter().position(|it| it.0 == flag);
        let old: Level = own.map_or(usual, |position| level(self.exceptions.remove(position).1));
        if flag.choice.is_none() {
            self.may_be_set[pair] &= !ids;
            self.may_be_clear[pair] &= !ids;
            self.allow(flag, is_set);
        } else if usual != level(is_set) {
            self.exceptions.push((flag, is_set));
        }
        old
    }
}

impl Join for Levels {
    fn join(&mut self, other: &Self) -> bool {
        let (before, mut other): (Self, Self) = (self.clone(), other.clone());
        self.forget(|exception| !other.exceptions.contains(exception));
        other.forget(|exception| !before.exceptions.contains(exception));
        for pair in 0..self.may_be_set.len() {
            self.may_be_set[pair] |= other.may_be_set[pair];
            self.may_be_clear[pair] |= other.may_be_clear[pair];
        }
        *self != before
    }
}

pub(super) fn resolve(flow: &Flow<'_>, mut steps: Vec<Vec<Step>>) -> Plan {
    let flags: Vec<Flag> = steps.iter().flatten().filter_map(|step| step.flag()).unique().collect();
    let single: Vec<Flag> = flags.iter().flat_map(|flag| flag.each()).unique().collect();
    let mut preludes: Vec<(usize, Step)> = preludes(flow, &steps, &single);
    steps[flow.points.len() - 1].extend(single.into_iter().map(Step::Acquire));
    let plan = |preludes: &[(usize, Step)]| {
        let mut steps: Vec<Vec<Step>> = steps.clone();
        preludes.iter().for_each(|&(at, step)| steps[at].push(step));
        follow(flow, &steps, &flags)
    };
    // A mirrored flag gains nothing by a prelude.
    let trial: Plan = plan(&preludes);
    preludes.retain(|(_, step)| step.flag().is_some_and(|flag| !trial.is_mirrored(flag)));
    plan(&preludes)
}

/// For each loop, the steps that give each of its flags the level of its last step in the loop's text.
fn preludes(flow: &Flow<'_>, steps: &[Vec<Step>], flags: &[Flag]) -> Vec<(usize, Step)> {
    let (mut last, mut preludes) = (HashMap::<Flag, (usize, bool)>::new(), Vec::new());
    let mut around: Vec<usize> = Vec::new();
    for (at, steps) in steps.iter().enumerate() {
        for &step in steps {
            let each = step.flag().into_iter().flat_map(Flag::each);
            last.extend(each.map(|flag| (flag, (at, matches!(step, Step::Release(_))))));
        }
        around.extend(flow.points[at].repeats().then_some(at));
        let Some(start) = around.pop_if(|start| flow.points[*start].next == at + 1) else {
            continue;
        };
        for &flag in flags {
            if let Some(&(_, is_set)) = last.get(&flag).filter(|it| it.0 > start) {
                preludes
                    .push((start, if is_set { Step::Prime(flag) } else { Step::Acquire(flag) }));
            }
        }
    }
    preludes
}

fn follow(flow: &Flow<'_>, steps: &[Vec<Step>], flags: &[Flag]) -> Plan {
    let entry = Levels { may_be_set: [0; _], may_be_clear: [u8::MAX; _], exceptions: Vec::new() };
    let mut plan = Plan { steps: vec![Vec::new(); steps.len()], mirrored: [0; _] };
    flow.forward(&entry, |at, levels| {
        if let Some(result) = flow.points[at].result() {
            levels.forget(|(flag, _)| flag.choice.is_some_and(|(value, _)| value == result));
        }
        let mut take = |step: Step| match step.flag() {
            Some(flag) => levels.change(flag, !matches!(step, Step::Acquire(_))),
            None => Level::Clear,
        };
        plan.steps[at] = steps[at].iter().map(|&step| (step, take(step))).collect();
    });
    let unknown = plan.steps.iter().flatten().filter(|it| it.1 == Level::Unknown);
    let mut work: Vec<Flag> = unknown.filter_map(|it| it.0.flag()).collect();
    // A step with a computed id writes its bit either always or never.
    while !work.is_empty() {
        work.iter().for_each(|flag| plan.mirrored[flag.pair()] |= flag.ids());
        let is_split =
            |flag: &Flag| plan.is_mirrored(*flag) && flag.ids() & !plan.mirrored[flag.pair()] != 0;
        work = flags.iter().copied().filter(is_split).collect();
    }
    plan
}
