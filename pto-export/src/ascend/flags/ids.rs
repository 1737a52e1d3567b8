//! Gives each class its ids from one pipe to another, and lists what each point does with flags.

use std::collections::HashMap;

use itertools::Itertools;
use pto_ir::ir::{CorePipe, StatementKind, Value};

use super::flow::Flow;
use super::hazards::Needs;
use super::releases::Handover;
use super::resources::{Class, Member, Resources};
use super::tracks::Tracks;

/// One flag, or one of several neighbouring ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Flag {
    pub(super) from: CorePipe,
    pub(super) to: CorePipe,
    pub(super) first: u32,
    /// The number of this value's member, modulo the count, is added to the first id.
    pub(super) choice: Option<(Value, u32)>,
}

impl Flag {
    /// A bit for each id that it may have.
    pub(super) fn ids(self) -> u8 {
        (((1u32 << self.choice.map_or(1, |(_, count)| count)) - 1) << self.first) as u8
    }

    /// A number for its two pipes.
    pub(super) fn pair(self) -> usize {
        self.from as usize * CorePipe::COUNT + self.to as usize
    }

    /// Each flag that it may be.
    pub(super) fn each(self) -> impl Iterator<Item = Self> {
        let ids = (0..CorePipe::FLAG_IDS).filter(move |id| self.ids() >> id & 1 == 1);
        ids.map(move |first| Self { first, choice: None, ..self })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// Sets the flag anew.
    Release(Flag),
    /// Waits for the flag if it is set.
    Acquire(Flag),
    /// Sets the flag unless it is set.
    Prime(Flag),
    Barrier(Option<CorePipe>),
}

impl Step {
    pub(super) fn flag(self) -> Option<Flag> {
        match self {
            Self::Release(flag) | Self::Acquire(flag) | Self::Prime(flag) => Some(flag),
            Self::Barrier(_) => None,
        }
    }
}

/// The steps at each point.
pub(super) fn assign(
    flow: &Flow<'_>,
    resources: &Resources<'_>,
    tracks: &Tracks,
    releases: &[Vec<Handover>],
    needs: &[Needs],
) -> Vec<Vec<Step>> {
    let opcodes =
        flow.points.iter().filter_map(|point| point.kind().and_then(StatementKind::opcode));
    let of_library: Vec<CorePipe> =
        opcodes.flat_map(|opcode| opcode.library_pipes()).copied().unique().collect();
    let mut next: HashMap<[CorePipe; 2], u32> = HashMap::new();
    let mut given: HashMap<(Class, [CorePipe; 2]), [u32; 2]> = HashMap::new();
    let mut flag = |Handover { key, from, to }: Handover| {
        let [first, count] = *given.entry((key.class, [from, to])).or_insert_with(|| {
            let is_lent: bool = of_library.contains(&from) && of_library.contains(&to);
            let least: u32 = if is_lent { CorePipe::LIBRARY_IDS.end } else { 0 };
            let is_single: bool =
                tracks.classes[&key.class].keys.iter().all(|it| it.key.member == Member::Fixed(0));
            let count: u32 = if is_single {
                1
            } else {
                resources.members(key.class).min(CorePipe::FLAG_IDS - least)
            };
            let next: &mut u32 = next.entry([from, to]).or_insert(least);
            let first: u32 = if *next + count <= CorePipe::FLAG_IDS { *next } else { least };
            *next = first + count;
            [first, count]
        });
        match key.member {
            Member::Fixed(number) => Flag { from, to, first: first + number % count, choice: None },
            Member::Chosen(value) => {
                Flag { from, to, first, choice: (count > 1).then_some((value, count)) }
            }
        }
    };
    let steps = |(releases, needs): (&Vec<Handover>, &Needs)| {
        let mut steps: Vec<Step> =
            releases.iter().map(|&release| Step::Release(flag(release))).unique().collect();
        steps.extend(needs.drains_all.then_some(Step::Barrier(None)));
        steps.extend(needs.acquisitions.iter().map(|&(track, to)| {
            let (key, kind) = tracks.keyed(track);
            Step::Acquire(flag(Handover { key, from: kind.pipe, to }))
        }));
        steps.extend(needs.drains_vector.then_some(Step::Barrier(Some(CorePipe::V))));
        steps
    };
    releases.iter().zip(needs).map(steps).collect()
}
