//! The chip rules. What each chip accepts is typed here from the published description of the
//! vendor's library, and is not read from the table of operations.

mod options;
mod rules;
mod types;

use pto_runtime::prelude::*;

const ALL: &[Target] = &[Target::Ascend910B, Target::Ascend910C, Target::Ascend950];
const A910: &[Target] = &[Target::Ascend910B, Target::Ascend910C];
const A950: &[Target] = &[Target::Ascend950];

fn checked(target: Target) -> World {
    World::new(1).target(target).mode(Mode::Check).quiet(true)
}
