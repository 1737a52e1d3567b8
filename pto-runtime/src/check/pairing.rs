//! Warns if data lands in a symmetric buffer that the same launch on the target was not given.
//!
//! Nothing in a program says which launches of two PEs belong together. So the warning needs one of two
//! things: that no launch of the kernel on the target has the buffer, or that both PEs launch the kernel
//! equally often, one launch after another and with the same numbers, so that they pair up in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use pto_ir::{Code, Diagnostic, Location};
use rustc_hash::{FxHashMap, FxHashSet};

use super::event::{Execution, Origin};
use super::thread_group::ThreadGroup;
use crate::launch_info::LaunchInfo;
use crate::site::Site;

/// A program with more launches than this is not paired in order, so that memory stays bounded.
const MAX_PAIRED: usize = 1 << 12;

/// A kernel's address, and a PE.
type Launcher = (usize, u32);

struct Put {
    origin: Origin,
    address: usize,
    target: u32,
    /// The start of its symmetric allocation.
    window: usize,
}

#[derive(Default)]
pub(super) struct Pairing {
    /// The first launch, and the symmetric allocations that any was given.
    launchers: FxHashMap<Launcher, (Arc<Execution>, FxHashSet<usize>)>,
    /// The launches that have the same scalar arguments.
    series: BTreeMap<(Launcher, Vec<u64>), Vec<Arc<Execution>>>,
    launches: usize,
    /// Those with launches that a fault has kept from starting, which might have had any buffer.
    unfinished: FxHashSet<Launcher>,
    /// The first put of each launch into each allocation of each PE. Beyond the limit, of each kernel.
    puts: Vec<Put>,
    noted: FxHashSet<(Launcher, u64, u32, usize)>,
}

fn launcher(info: &LaunchInfo) -> Launcher {
    (std::ptr::from_ref(info.kernel) as usize, info.geometry.pe)
}

fn windows(info: &LaunchInfo) -> impl Iterator<Item = usize> {
    info.symmetric().map(|mapping| mapping.host_bytes().start)
}

impl Pairing {
    pub(super) fn begin_launch(&mut self, execution: &Arc<Execution>) {
        let is_paired = |info: &&LaunchInfo| !info.is_host_call && windows(info).next().is_some();
        let Some(info) = execution.info.as_ref().filter(is_paired) else { return };
        let first = || (execution.clone(), FxHashSet::default());
        self.launchers.entry(launcher(info)).or_insert_with(first).1.extend(windows(info));
        self.launches += 1;
        if self.launches > MAX_PAIRED {
            return self.series.clear();
        }
        self.series.entry((launcher(info), info.scalars())).or_default().push(execution.clone());
    }

    pub(super) fn never_started(&mut self, info: &LaunchInfo) {
        self.unfinished.insert(launcher(info));
    }

    /// The group writes at `address`, on `target`.
    pub(super) fn note_put(
        &mut self,
        group: &ThreadGroup,
        site: Site,
        target: u32,
        address: usize,
    ) {
        let Some(info) = group.execution.info.as_ref().filter(|info| !info.is_host_call) else {
            return;
        };
        let mut allocations = info.symmetric().map(|mapping| mapping.host_bytes());
        let Some(window) = allocations.find(|bytes| bytes.contains(&address)).map(|it| it.start)
        else {
            return;
        };
        let ordinal = if self.launches > MAX_PAIRED { 0 } else { group.execution.ordinal };
        if self.noted.insert((launcher(info), ordinal, target, window)) {
            self.puts.push(Put { origin: group.origin(site), address, target, window });
        }
    }

    /// The launch on the target that should have had the put's buffer, and did not.
    fn unprepared(&self, put: &Put) -> Option<&LaunchInfo> {
        let (own, info) = (&put.origin.execution, put.origin.execution.info.as_ref()?);
        let theirs = (launcher(info).0, put.target);
        let (first, given) =
            self.launchers.get(&theirs).filter(|_| !self.unfinished.contains(&theirs))?;
        if !given.contains(&put.window) {
            return first.info.as_ref();
        }
        let series = |launcher: Launcher| {
            let series = self.series.get(&(launcher, info.scalars()))?;
            series.iter().all(|launch| launch.chain == series[0].chain).then_some(series)
        };
        let (ours, theirs) = (series(launcher(info))?, series(theirs)?);
        let place = ours.binary_search_by_key(&own.ordinal, |launch| launch.ordinal).ok()?;
        let partner = theirs.get(place).filter(|_| ours.len() == theirs.len())?.info.as_ref()?;
        windows(partner).all(|window| window != put.window).then_some(partner)
    }

    pub(super) fn finish(self) -> Option<Diagnostic> {
        self.puts.iter().find_map(|put| {
            let (theirs, Put { origin, address, target, .. }) = (self.unprepared(put)?, put);
            let name = origin.execution.info.as_ref()?.place(*address, &(0..0))?.name;
            let message = format!("data lands in a buffer that `{}` was not given on PE {target}", theirs.name());
            let label = format!("PE {} writes to its own `{name}`, on PE {target}", origin.execution.pe);
            let help = "pass the same symmetric buffers on every PE: a put goes to the sender's address on the target";
            let warning = Diagnostic::new(Code::UnexpectedBuffer, message)
                .at(&origin.site.location(), label)
                .at(&Location::of_host(theirs.site), format!("PE {target} passes other buffers here"));
            Some(warning.help(help))
        })
    }
}
