//! Places a release between each access and every acquisition that can follow it.
//!
//! A release stands as early as it can without being repeated: after the last of a run of statements that
//! use the resource, where a whole loop counts as one statement unless it also acquires the resource.

use std::collections::BTreeMap;
use std::ops::Range;

use pto_ir::ir::{CorePipe, StatementKind};

use super::accesses::Accesses;
use super::flow::{Flow, Node, has_any};
use super::hazards::Needs;
use super::resources::{Class, Key};
use super::tracks::{KeyTracks, Kind, Tracks};

/// One pipe hands a resource to another.
#[derive(Clone, Copy)]
pub(super) struct Handover {
    pub(super) key: Key,
    pub(super) from: CorePipe,
    pub(super) to: CorePipe,
}

/// The releases at each point.
pub(super) fn place(
    flow: &Flow<'_>,
    accesses: &[Accesses],
    needs: &[Needs],
    tracks: &Tracks,
) -> Vec<Vec<Handover>> {
    let mut acquisitions: BTreeMap<(Class, Kind, CorePipe), Vec<(usize, Key)>> = BTreeMap::new();
    for (at, needs) in needs.iter().enumerate() {
        for &(track, to) in &needs.acquisitions {
            let (key, kind): (Key, Kind) = tracks.keyed(track);
            acquisitions.entry((key.class, kind, to)).or_default().push((at, key));
        }
    }
    let mut uses_by_track: Vec<Vec<usize>> = vec![Vec::new(); tracks.all.len()];
    for (at, point) in accesses.iter().enumerate() {
        let followed = point.all.iter().flat_map(|access| tracks.following(access));
        followed
            .chain(point.renewed.iter().copied())
            .for_each(|track| uses_by_track[track].push(at));
    }
    let mut releases: Vec<Vec<Handover>> = vec![Vec::new(); flow.points.len()];
    for ((class, kind, to), acquisitions) in acquisitions {
        for &KeyTracks { key, .. } in &tracks.classes[&class].keys {
            let uses: &[usize] = &uses_by_track[tracks.track(key, kind)];
            let is_use = |at: usize| uses.binary_search(&at).is_ok();
            let mut limits: Vec<usize> =
                acquisitions.iter().filter(|it| it.1.may_be(key)).map(|it| it.0).collect();
            if uses.is_empty() || limits.is_empty() {
                continue;
            }
            let mut goals: Vec<usize> = limits.clone();
            if let Some(value) = key.chooser() {
                // Once the key names another member, its accesses no longer stand in for the earlier ones.
                let definition: usize = flow.scope(value).start;
                let is_due: bool =
                    flow.reaches(limits.iter().copied(), |at| needs[at].drains_all)[definition];
                goals.extend(is_due.then_some(definition));
                limits.insert(limits.partition_point(|&at| at < definition), definition);
            }
            let is_due: Vec<bool> = flow.reaches(goals, |at| needs[at].drains_all || is_use(at));
            let mut release = |at: usize| releases[at].push(Handover { key, from: kind.pipe, to });
            Placement { flow, uses, limits, is_due }.region(0, &mut release);
        }
    }
    releases
}

/// The releases of one key, for one kind of access, to one pipe.
struct Placement<'a> {
    flow: &'a Flow<'a>,
    /// Both are sorted. No run of uses may pass a limit.
    uses: &'a [usize],
    limits: Vec<usize>,
    /// Whether an acquisition can follow a point with no further use before it.
    is_due: Vec<bool>,
}

impl Placement<'_> {
    fn region(&self, mut at: usize, release: &mut impl FnMut(usize)) {
        let mut run: Option<Range<usize>> = None;
        while !matches!(self.flow.points[at].node, Node::End) {
            let own: Range<usize> = at..self.flow.points[at].next;
            let is_limited: bool = has_any(&self.limits, &own);
            if let Some(run) = run.take_if(|_| is_limited) {
                self.end_run(run, release);
            }
            if has_any(self.uses, &own) {
                match is_limited && own.len() > 1 {
                    true => self.flow.regions(at).for_each(|start| self.region(start, release)),
                    false => run = Some(run.map_or(at, |run| run.start)..own.end),
                }
            }
            at = own.end;
        }
        if let Some(run) = run {
            self.end_run(run, release);
        }
    }

    fn end_run(&self, run: Range<usize>, release: &mut impl FnMut(usize)) {
        let (points, first) = (&self.flow.points, run.start);
        // A release on a path without a use would have the other pipe wait for unrelated work.
        let is_skipped = |start: usize| !has_any(self.uses, &(start..points[start].region_end));
        let may_be_skipped: bool = match points[first].kind() {
            _ if points[first].repeats() => false,
            Some(StatementKind::If { .. }) => self.flow.regions(first).any(is_skipped),
            kind => matches!(kind, Some(StatementKind::Block { .. })),
        };
        if may_be_skipped && points[first].next == run.end {
            return self.flow.regions(first).for_each(|start| self.region(start, release));
        }
        for at in run.clone() {
            if points[at].successors.iter().any(|&target| target > run.end && self.is_due[target]) {
                release(at);
            }
        }
        if self.is_due[run.end] {
            release(run.end);
        }
    }
}
