//! Inserts the flags and barriers that order a core's pipes as the program orders its instructions.
//!
//! A pipe *releases* a resource to another with a `set_flag`, and the other *acquires* it with a
//! `wait_flag`. Two things hold on every path, and together they make the result sound:
//!
//! - Between a pipe's access to a resource and an acquisition of that resource from that pipe, there
//!   is a release or a barrier of all pipes.
//! - After an acquisition, the latest `set_flag` with that id has been waited for.
//!
//! A pipe is in order, so a later set says all that an earlier one did. Resources may therefore share an
//! id, a flag may be set or drained at any further place, and two resources may be taken for one. Each of
//! those can cost time, and none can cost correctness.
//!
//! Every step takes time in proportion to the function's length, for a bounded number of resources.

mod accesses;
mod choices;
mod emit;
mod flow;
mod hazards;
mod ids;
mod levels;
mod lockstep;
mod loops;
mod releases;
mod resources;
mod slots;
mod tracks;

use pto_ir::chip::Family;
use pto_ir::ir::{Function, Module};
use pto_ir::{Diagnostic, Lowered, Ring};

use self::accesses::Accesses;
use self::flow::Flow;
use self::hazards::Needs;
use self::resources::Resources;
use self::tracks::Tracks;

/// Adds the flags to a flagged module that has none yet. `overlapping` has the pairs of parameters that share memory.
pub(super) fn insert(lowered: Lowered, overlapping: &[[usize; 2]]) -> Result<Lowered, Diagnostic> {
    let rings: Vec<Ring> = lowered.rings().to_vec();
    lowered.rewrite(|module| {
        let original: Module = module.clone();
        let sides = module.functions.values_mut().take(original.sides().count());
        sides.filter(|side| !side.mode.is_simt()).try_for_each(|side| {
            slots::free_last(side, &rings)?;
            *side = with_flags(&original, side, &rings, overlapping)?;
            Ok(())
        })
    })
}

fn with_flags(
    module: &Module,
    function: &Function,
    rings: &[Ring],
    overlapping: &[[usize; 2]],
) -> Result<Function, Diagnostic> {
    let family: Family = module.target.unwrap_or_default().chip().family;
    let flow: Flow<'_> = Flow::new(function);
    let resources: Resources<'_> = Resources::new(function, rings, overlapping)?;
    let mut accesses: Vec<Accesses> = accesses::of_each(module, function, &flow, &resources);
    let leaders = lockstep::leaders(function, &flow, &resources);
    let tracks: Tracks = Tracks::new(&mut accesses, &flow, &leaders, family);
    let in_place: Vec<Needs> = hazards::find(&flow, &accesses, &tracks, family);
    loops::move_out(&flow, &mut accesses, &in_place, &tracks);
    let needs: Vec<Needs> = hazards::find(&flow, &accesses, &tracks, family);
    let releases = releases::place(&flow, &accesses, &needs, &tracks);
    let steps = ids::assign(&flow, &resources, &tracks, &releases, &needs);
    Ok(emit::rebuild(function, &flow, &resources, &levels::resolve(&flow, steps)))
}
