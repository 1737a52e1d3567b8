//! What passes between the tracks of keys and those of summaries, when tiles are read from variables.
//!
//! That one track has ended when another has can be true of every member by itself, and yet not of the
//! class as a whole: the store from one of two swapped tiles follows the sum in that tile, and not the sum in
//! the other. The summaries keep such facts from one choice to the next. They do so across two classes
//! too, if each key of the one is in step with a key of the other.

use std::collections::HashMap;

use itertools::iproduct;

use super::tracks::{ClassTracks, KeyTracks, Tracks};

/// Whether the second of two tracks may be running when the first has ended.
#[derive(Clone, Copy)]
pub(super) struct Relation {
    pub(super) keys: [usize; 2],
    /// The tracks that say the same of any member.
    pub(super) summaries: [usize; 2],
}

/// The keys that are chosen at one point.
#[derive(Default)]
pub(super) struct Choice {
    /// Each of their tracks, with that of its summary.
    pub(super) tracks: Vec<[usize; 2]>,
    /// What the summaries must learn first, and what the new keys then learn from them.
    pub(super) before: Vec<Relation>,
    pub(super) after: Vec<Relation>,
}

/// By point.
pub(super) fn of_each(tracks: &Tracks) -> HashMap<usize, Choice> {
    let classes: Vec<(&ClassTracks, usize)> =
        tracks.classes.values().filter_map(|class| Some((class, class.summary?))).collect();
    let point = |key: &KeyTracks| key.key.chooser().map(|_| key.scope.start);
    let mut choices: HashMap<usize, Choice> = HashMap::new();
    for &(class, summary) in &classes {
        for (key, kind) in iproduct!(&class.keys, 0..class.kinds.len()) {
            point(key).inspect(|&at| {
                choices.entry(at).or_default().tracks.push([key.first + kind, summary + kind])
            });
        }
    }
    for (&(ended, its_summary), &(other, summary)) in iproduct!(&classes, &classes) {
        let in_step = |[x, y]: &[&KeyTracks; 2]| x.leader == y.leader;
        let pairs: Vec<[&KeyTracks; 2]> =
            iproduct!(&ended.keys, &other.keys).map(<[_; 2]>::from).filter(in_step).collect();
        if !other.keys.iter().all(|key| pairs.iter().any(|pair| pair[1].key == key.key)) {
            continue;
        }
        let relations = |[x, y]: [&KeyTracks; 2]| {
            let firsts: [usize; 2] = [x.first, y.first];
            iproduct!(0..ended.kinds.len(), 0..other.kinds.len()).map(move |(a, b)| Relation {
                keys: [firsts[0] + a, firsts[1] + b],
                summaries: [its_summary + a, summary + b],
            })
        };
        let mut points: Vec<usize> =
            ended.keys.iter().chain(&other.keys).filter_map(point).collect();
        points.sort_unstable();
        points.dedup();
        for at in points {
            let choice: &mut Choice = choices.entry(at).or_default();
            choice.before.extend(pairs.iter().copied().flat_map(relations));
            choice.after.extend(
                pairs.iter().copied().filter(|pair| point(pair[0]) == Some(at)).flat_map(relations),
            );
        }
    }
    choices
}
