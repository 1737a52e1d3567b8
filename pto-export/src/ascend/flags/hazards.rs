//! Finds the acquisitions and the barriers that a function needs, and leaves out those that others imply.
//!
//! The state says which tracks may still be running when a pipe starts its next instruction, and which
//! when a track has ended. An acquisition is credited only with the latter, so it does not matter here where
//! the releases will stand.

use std::collections::HashMap;

use itertools::Itertools;
use pto_ir::chip::Family;
use pto_ir::ir::CorePipe;

use super::accesses::{Access, Accesses};
use super::choices::{self, Choice, Relation};
use super::flow::{Flow, Join};
use super::resources::Key;
use super::tracks::{Kind, TrackSet, Tracks};

/// What must happen before one point, in this order.
#[derive(Clone, Default)]
pub(super) struct Needs {
    pub(super) drains_all: bool,
    /// Each track that a pipe waits for.
    pub(super) acquisitions: Vec<(usize, CorePipe)>,
    pub(super) drains_vector: bool,
}

#[derive(Clone)]
struct Running {
    at_start_of: [TrackSet; CorePipe::COUNT],
    /// The row of a summary has only tracks of summaries, and compares members with equal numbers. It
    /// lacks what the rows of the keys have recorded since one of them was last chosen.
    at_end_of: Vec<TrackSet>,
}

impl Running {
    fn rows(&mut self) -> impl Iterator<Item = &mut TrackSet> {
        self.at_start_of.iter_mut().chain(&mut self.at_end_of)
    }

    /// Some keys now name other members, of which only the summaries know anything.
    fn choose(&mut self, choice: &Choice) {
        for &Relation { keys: [ended, other], summaries } in &choice.before {
            if self.at_end_of[ended].contains(other) {
                self.at_end_of[summaries[0]].put(summaries[1], true);
            }
        }
        for row in self.rows() {
            choice.tracks.iter().for_each(|&[own, summary]| row.put(own, row.contains(summary)));
        }
        choice.tracks.iter().for_each(|&[own, _]| self.at_end_of[own] = TrackSet::ALL);
        for &Relation { keys: [ended, other], summaries } in &choice.after {
            let may_run: bool = self.at_end_of[summaries[0]].contains(summaries[1]);
            self.at_end_of[ended].put(other, may_run);
        }
    }
}

impl Join for Running {
    fn join(&mut self, other: &Self) -> bool {
        let mut has_changed: bool = false;
        for (own, &other) in self.rows().zip(other.at_start_of.iter().chain(&other.at_end_of)) {
            has_changed |= std::mem::replace(own, *own | other) != *own;
        }
        has_changed
    }
}

struct Search<'a> {
    tracks: &'a Tracks,
    family: Family,
    of_pipe: [TrackSet; CorePipe::COUNT],
    global: TrackSet,
    /// By track: itself, and the track of writes that has ended when it has.
    included: Vec<TrackSet>,
}

pub(super) fn find(
    flow: &Flow<'_>,
    accesses: &[Accesses],
    tracks: &Tracks,
    family: Family,
) -> Vec<Needs> {
    let includes = |&(key, kind): &(Option<Key>, Kind)| {
        tracks.such_that(|other, its| {
            other == key && its.pipe == kind.pipe && its.writes_only >= kind.writes_only
        })
    };
    let search = Search {
        tracks,
        family,
        of_pipe: std::array::from_fn(|pipe| tracks.such_that(|_, kind| kind.pipe as usize == pipe)),
        global: tracks.such_that(|key, _| key.is_some_and(|key| key.class.is_global)),
        included: tracks.all.iter().map(includes).collect(),
    };
    let choices: HashMap<usize, Choice> = choices::of_each(tracks);
    let entry = Running {
        at_start_of: Default::default(),
        at_end_of: vec![TrackSet::default(); tracks.all.len()],
    };
    let mut needs: Vec<Needs> = vec![Needs::default(); flow.points.len()];
    flow.forward(&entry, |at, running| {
        choices.get(&at).inspect(|choice| running.choose(choice));
        let own: &Accesses = &accesses[at];
        if !own.all.is_empty() || own.publisher.is_some() || !own.awaited.is_empty() {
            needs[at] = search.resolve(running, own);
            search.start(running, at, &own.all);
        }
        own.renewed.iter().for_each(|&track| search.renew(running, track));
    });
    needs
}

impl Search<'_> {
    /// The tracks that must have ended before an access starts.
    fn conflicts(&self, access: &Access) -> TrackSet {
        let Some(class) = self.tracks.classes.get(&access.key.class) else {
            return TrackSet::default();
        };
        let tracks = (class.first_of(access.key)..).zip(&class.kinds);
        tracks
            .filter(|(_, kind)| access.writes || kind.writes_only)
            .map(|(track, _)| track)
            .collect()
    }

    /// What may still be running once a track has been waited for.
    fn left_by(&self, running: &Running, track: usize) -> TrackSet {
        running.at_end_of[track] - self.included[track]
    }

    fn resolve(&self, running: &mut Running, accesses: &Accesses) -> Needs {
        let Accesses { all, is_staged, publisher, awaited, renewed: _ } = accesses;
        let mut needs = Needs::default();
        let outstanding: TrackSet = (running.at_start_of[CorePipe::S as usize] & self.global)
            - self.of_pipe[CorePipe::S as usize];
        if *publisher == Some(CorePipe::S) && !outstanding.is_empty() {
            running.rows().for_each(|row| *row = TrackSet::default());
            return Needs { drains_all: true, ..needs };
        }
        // What the first two wait for can spare the others a flag.
        let pipes = all
            .iter()
            .map(|access| access.pipe)
            .chain(*publisher)
            .chain(awaited.iter().map(|it| it.1));
        for pipe in
            pipes.sorted_by_key(|&pipe| (pipe != CorePipe::S, pipe != CorePipe::Mte2, pipe)).dedup()
        {
            let (own, loads) = (self.of_pipe[pipe as usize], CorePipe::Mte2 as usize);
            let published: TrackSet =
                if *publisher == Some(pipe) { self.global - own } else { TrackSet::default() };
            let early: TrackSet = awaited.iter().filter(|it| it.1 == pipe).map(|it| it.0).collect();
            let conflicts = all
                .iter()
                .filter(|access| access.pipe == pipe)
                .map(|access| self.conflicts(access));
            let mut hazards: TrackSet = conflicts.fold(published | early, |x, y| x | y)
                & running.at_start_of[pipe as usize];
            if *is_staged && pipe != CorePipe::Mte2 {
                hazards = (hazards & running.at_start_of[loads]) - self.of_pipe[loads];
            }
            for track in self.fewest(running, hazards - own) {
                let left: TrackSet = self.left_by(running, track);
                match pipe {
                    // The scalar unit issues everything that follows.
                    CorePipe::S => {
                        running.at_start_of.iter_mut().for_each(|row| *row = *row & left)
                    }
                    _ => {
                        running.at_start_of[pipe as usize] =
                            running.at_start_of[pipe as usize] & left
                    }
                }
                needs.acquisitions.push((track, pipe));
            }
            let row: &mut TrackSet = &mut running.at_start_of[pipe as usize];
            if pipe.overlaps_itself(self.family) && !(hazards & *row).is_empty() {
                (*row, needs.drains_vector) = (*row - own, true);
            }
        }
        needs
    }

    /// Some of the hazards, which imply all the others, and none of which can be spared.
    fn fewest(&self, running: &Running, hazards: TrackSet) -> Vec<usize> {
        if hazards.is_empty() {
            return Vec::new();
        }
        let mut kept: Vec<usize> =
            (0..self.tracks.all.len()).filter(|&track| hazards.contains(track)).collect();
        for spared in kept.clone().into_iter().rev() {
            let others = kept.iter().filter(|&&track| track != spared);
            if others.fold(hazards, |left, &track| left & self.left_by(running, track)).is_empty() {
                kept.retain(|&track| track != spared);
            }
        }
        kept
    }

    /// The point's own accesses begin.
    fn start(&self, running: &mut Running, at: usize, accesses: &[Access]) {
        let (mut possible, mut certain) = (TrackSet::default(), Vec::<usize>::new());
        for access in accesses {
            let Some(class) = self.tracks.classes.get(&access.key.class) else { continue };
            for kind in class.kinds.iter().positions(|kind| kind.follows(access)) {
                let aliases = class
                    .keys
                    .iter()
                    .filter(|it| it.key.may_be(access.key) && it.scope.contains(&at));
                aliases
                    .map(|it| it.first)
                    .chain(class.summary)
                    .for_each(|first| possible.put(first + kind, true));
                certain.push(class.first_of(access.key) + kind);
            }
        }
        let keyed = running
            .at_end_of
            .iter_mut()
            .zip(&self.tracks.all)
            .filter(|(_, (key, _))| key.is_some());
        keyed
            .map(|(row, _)| row)
            .chain(&mut running.at_start_of)
            .for_each(|row| *row = *row | possible);
        certain.into_iter().for_each(|track| self.renew(running, track));
    }

    /// The track will end only when its pipe has finished all that it has been given so far.
    fn renew(&self, running: &mut Running, track: usize) {
        let pipe: usize = self.tracks.all[track].1.pipe as usize;
        running.at_end_of[track] = running.at_start_of[pipe] - self.of_pipe[pipe];
    }
}
