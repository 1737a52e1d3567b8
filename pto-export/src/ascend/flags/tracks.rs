//! Numbers the things that the search for hazards follows.
//!
//! A *track* is the last access of one pipe to one resource, or else its last write. A class whose members
//! are chosen at run time has tracks for each of its keys, and a *summary* that stands for all members.
//! There are at most [`MAX_TRACKS`], and resources are merged until that holds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{BitAnd, BitOr, Range, Sub};

use pto_ir::chip::Family;
use pto_ir::ir::{CorePipe, Value};

use super::accesses::{Access, Accesses};
use super::flow::Flow;
use super::resources::{Class, Key, Member};

const MAX_TRACKS: usize = 512;
/// A class with more keys than this is the first to become one resource.
const MAX_KEYS: usize = 8;
/// As a last resort, so many resources are left on the core, and as many in global memory. A core has five
/// pipes that touch memory, so each has at most ten tracks.
const FEW_RESOURCES: usize = MAX_TRACKS / 24;

/// A set of tracks.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct TrackSet([u128; MAX_TRACKS / 128]);

impl TrackSet {
    pub(super) const ALL: Self = Self([u128::MAX; _]);

    pub(super) fn contains(&self, track: usize) -> bool {
        self.0[track / 128] >> (track % 128) & 1 == 1
    }

    pub(super) fn put(&mut self, track: usize, is_in: bool) {
        let (word, bit): (&mut u128, u128) = (&mut self.0[track / 128], 1 << (track % 128));
        *word = if is_in { *word | bit } else { *word & !bit };
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn combine(self, other: Self, op: fn(u128, u128) -> u128) -> Self {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Self([op(a, e), op(b, f), op(c, g), op(d, h)])
    }
}

impl BitOr for TrackSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.combine(other, |x, y| x | y)
    }
}

impl BitAnd for TrackSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.combine(other, |x, y| x & y)
    }
}

impl Sub for TrackSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, |x, y| x & !y)
    }
}

impl FromIterator<usize> for TrackSet {
    fn from_iter<I: IntoIterator<Item = usize>>(tracks: I) -> Self {
        let mut set = Self::default();
        tracks.into_iter().for_each(|track| set.put(track, true));
        set
    }
}

/// Which accesses of a resource a track follows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind {
    pub(super) pipe: CorePipe,
    pub(super) writes_only: bool,
}

impl Kind {
    pub(super) fn follows(self, access: &Access) -> bool {
        access.lasts && access.pipe == self.pipe && (access.writes || !self.writes_only)
    }
}

/// The tracks of one key.
pub(super) struct KeyTracks {
    pub(super) key: Key,
    pub(super) first: usize,
    /// Keys that agree in this name the members with the same number in their classes.
    pub(super) leader: Member,
    /// The points at which it names something. They start with the definition of its leader.
    pub(super) scope: Range<usize>,
}

/// The tracks of one class. Each key has one of every kind, in a row, and so has the summary.
pub(super) struct ClassTracks {
    pub(super) kinds: Vec<Kind>,
    pub(super) keys: Vec<KeyTracks>,
    pub(super) summary: Option<usize>,
}

impl ClassTracks {
    pub(super) fn first_of(&self, key: Key) -> usize {
        self.keys
            .iter()
            .find(|it| it.key == key)
            .expect("each key that is accessed has tracks")
            .first
    }
}

pub(super) struct Tracks {
    /// A class whose accesses cannot race is left out.
    pub(super) classes: BTreeMap<Class, ClassTracks>,
    /// What each track follows. Those of a summary have no key.
    pub(super) all: Vec<(Option<Key>, Kind)>,
}

impl Tracks {
    /// Gives the accesses coarser keys if it has to.
    pub(super) fn new(
        accesses: &mut [Accesses],
        flow: &Flow<'_>,
        leaders: &HashMap<Value, Value>,
        family: Family,
    ) -> Self {
        let mut tracks: Self = Self::exact(accesses, flow, leaders, family);
        let mut numbers: [HashMap<usize, usize>; 2] = Default::default();
        for round in 0..3 {
            if tracks.all.len() <= MAX_TRACKS {
                break;
            }
            for Access { key, .. } in accesses.iter_mut().flat_map(|point| &mut point.all) {
                let keys: usize =
                    tracks.classes.get(&key.class).map_or(0, |class| class.keys.len());
                if round == 2 {
                    let numbers = &mut numbers[usize::from(key.class.is_global)];
                    let next: usize = numbers.len() % FEW_RESOURCES;
                    key.class.number = *numbers.entry(key.class.number).or_insert(next);
                }
                if round > 0 || keys > MAX_KEYS {
                    *key = Key::only(key.class);
                }
            }
            tracks = Self::exact(accesses, flow, leaders, family);
        }
        tracks
    }

    fn exact(
        accesses: &[Accesses],
        flow: &Flow<'_>,
        leaders: &HashMap<Value, Value>,
        family: Family,
    ) -> Self {
        #[derive(Default)]
        struct Seen {
            keys: BTreeSet<Key>,
            pipes: BTreeSet<CorePipe>,
            /// Each pipe whose accesses last, with whether they write.
            lasting: BTreeSet<(CorePipe, bool)>,
        }
        let mut seen: BTreeMap<Class, Seen> = BTreeMap::new();
        for access in accesses.iter().flat_map(|point| &point.all) {
            let seen: &mut Seen = seen.entry(access.key.class).or_default();
            seen.keys.insert(access.key);
            seen.pipes.insert(access.pipe);
            seen.lasting.extend(access.lasts.then_some((access.pipe, access.writes)));
        }
        let mut tracks = Self { classes: BTreeMap::new(), all: Vec::new() };
        for (class, Seen { keys, pipes, lasting }) in seen {
            if pipes.len() == 1
                && !class.is_global
                && !pipes.iter().any(|pipe| pipe.overlaps_itself(family))
            {
                continue;
            }
            let kinds: Vec<Kind> =
                lasting.into_iter().map(|(pipe, writes_only)| Kind { pipe, writes_only }).collect();
            let mut add = |key: Option<Key>| {
                tracks.all.extend(kinds.iter().map(|&kind| (key, kind)));
                tracks.all.len() - kinds.len()
            };
            let summary: Option<usize> =
                keys.iter().any(|key| key.chooser().is_some()).then(|| add(None));
            let of_key = |key: Key| {
                let leader: Option<Value> =
                    key.chooser().map(|value| *leaders.get(&value).unwrap_or(&value));
                let scope: Range<usize> = leader.map_or(0..usize::MAX, |value| flow.scope(value));
                KeyTracks {
                    key,
                    first: add(Some(key)),
                    leader: leader.map_or(key.member, Member::Chosen),
                    scope,
                }
            };
            let keys: Vec<KeyTracks> = keys.into_iter().map(of_key).collect();
            tracks.classes.insert(class, ClassTracks { kinds, keys, summary });
        }
        tracks
    }

    pub(super) fn such_that(&self, holds: impl Fn(Option<Key>, Kind) -> bool) -> TrackSet {
        (0..self.all.len()).filter(|&track| holds(self.all[track].0, self.all[track].1)).collect()
    }

    pub(super) fn track(&self, key: Key, kind: Kind) -> usize {
        let class: &ClassTracks = &self.classes[&key.class];
        class.first_of(key) + class.kinds.partition_point(|&other| other < kind)
    }

    /// The tracks of its own key that follow an access.
    pub(super) fn following(&self, access: &Access) -> impl Iterator<Item = usize> {
        let tracks = self
            .classes
            .get(&access.key.class)
            .map(|class| (class.first_of(access.key)..).zip(&class.kinds));
        tracks
            .into_iter()
            .flatten()
            .filter(|(_, kind)| kind.follows(access))
            .map(|(track, _)| track)
    }

    /// The key and the kind of a track that is no summary.
    pub(super) fn keyed(&self, track: usize) -> (Key, Kind) {
        let (key, kind) = self.all[track];
        (key.expect("nothing waits for a summary"), kind)
    }
}
