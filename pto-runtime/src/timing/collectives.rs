//! Books the gets that a team's collective is made of.

use pto_codegen::Stop;
use pto_ir::ir::Engine;
use pto_ir::lang::Roster;

use super::clock::Clock;
use super::copies::RemoteCopy;
use super::costs::Mover;
use super::record::Label;
use crate::action::Collect;

/// What makes the gets of one member.
#[derive(Clone, Copy)]
pub(crate) enum Collector {
    /// So many SIMT threads.
    Threads(u32),
    /// The cores of a vector kernel. A lone one uses MTE for up to `mte_limit` bytes.
    Cores { count: u32, mte_limit: u64 },
}

impl Clock<'_> {
    /// Each part is a get that does not block. A member starts with its own, and goes round.
    ///
    /// The cores of a vector kernel share the gets. They make a large reduction in two rounds: each member reduces
    /// one slice, and then fetches the others.
    pub(crate) fn collect(
        self,
        collect: &Collect,
        roster: Roster,
        collector: Collector,
    ) -> Result<(), Stop> {
        let pe: u32 = self.lock().task(self).pe();
        let dma: Engine = self.lock().profile.target().chip().best_dma();
        let mut parts: Vec<(u32, u64)> = collect
            .parts
            .iter()
            .filter_map(|part| Some((part.home().peer()?, part.len() as u64)))
            .collect();
        parts.sort_by_key(|&(peer, _)| peer < pe);
        let (members, label): (u32, Label) = (parts.len() as u32, Label::Text(collect.op.name()));
        let round = |slices: u32| {
            self.copy_all(parts.iter().zip(0..).map(|(&(peer, bytes), n): (_, u32)| {
                let bytes: u64 = bytes.div_ceil(slices.into());
                let mover: Mover = match collector {
                    Collector::Threads(count) => Mover::Threads(count),
                    Collector::Cores { count: count @ 2.., .. } => {
                        Mover::Cores { count: (count / members).max(1), first: n % count }
                    }
                    Collector::Cores { mte_limit, .. } if bytes <= mte_limit => {
                        Mover::Engine(Engine::Mte)
                    }
                    Collector::Cores { .. } => Mover::Engine(dma),
                };
                RemoteCopy::new(label, mover, peer, true, bytes)
            }))
        };
        let reduces_all: bool =
            collect.op.combination(collect.element).is_some() && !collect.op.scatters();
        let is_sliced: bool = reduces_all
            && members > 2
            && matches!(collector, Collector::Cores { mte_limit, .. } if parts[0].1 > mte_limit);
        if !is_sliced {
            return round(1);
        }
        round(members)?;
        self.disseminate(label, roster)?;
        round(members)
    }
}
