//! Moves the ends of a handover out of loops, where the search for hazards can see them side by side.
//!
//! An acquisition moves in front of the loops that give it nothing new to wait for. An access in a loop that
//! never hands its resource over will be released after that loop, and so says more than it would by itself.

use std::collections::BTreeMap;
use std::ops::Range;

use super::accesses::Accesses;
use super::flow::{Flow, has_any};
use super::hazards::Needs;
use super::resources::{Class, Key};
use super::tracks::{Kind, Tracks};

/// Sorted points, by the class and the kind that they concern.
type Points = BTreeMap<(Class, Kind), Vec<usize>>;

/// Fills in what each point awaits and renews. `needs` are those that were found without either.
pub(super) fn move_out(
    flow: &Flow<'_>,
    accesses: &mut [Accesses],
    needs: &[Needs],
    tracks: &Tracks,
) {
    let used = |point: &Accesses| {
        Vec::from_iter(point.all.iter().flat_map(|access| tracks.following(access)))
    };
    let note = |points: &mut Points, track: usize, at: usize| {
        let (key, kind): (Key, Kind) = tracks.keyed(track);
        points.entry((key.class, kind)).or_default().push(at);
    };
    let (mut uses, mut acquisitions) = (Points::new(), Points::new());
    for at in 0..flow.points.len() {
        used(&accesses[at]).into_iter().for_each(|track| note(&mut uses, track, at));
        needs[at].acquisitions.iter().for_each(|&(track, _)| note(&mut acquisitions, track, at));
    }
    let mut around: Vec<Range<usize>> = Vec::new();
    for (at, point) in flow.points.iter().enumerate() {
        while around.pop_if(|points| points.end <= at).is_some() {}
        // The outermost loop around the point in which the track's key stays the same, and that has none of `others`.
        let outermost = |track: usize, others: &Points| {
            let (key, kind): (Key, Kind) = tracks.keyed(track);
            let is_in_the_way = |points: &Range<usize>| {
                others.get(&(key.class, kind)).is_some_and(|others| has_any(others, points))
                    || key.chooser().is_some_and(|value| flow.scope(value).start >= points.start)
            };
            let left: &[Range<usize>] = &around[around.partition_point(is_in_the_way)..];
            left.iter().any(|points| flow.points[points.start].is_loop()).then(|| left[0].clone())
        };
        for &(track, pipe) in &needs[at].acquisitions {
            outermost(track, &uses)
                .inspect(|points| accesses[points.start].awaited.push((track, pipe)));
        }
        for track in used(&accesses[at]) {
            outermost(track, &acquisitions)
                .inspect(|points| accesses[points.end].renewed.push(track));
        }
        around.extend(point.repeats().then_some(at..point.next));
    }
}
