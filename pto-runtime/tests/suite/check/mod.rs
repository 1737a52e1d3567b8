//! Check mode: each faulty program gets its report, and each correct one none.

mod correct;
mod exploration;
mod happens_before;
mod hazards;
mod kernel_bugs;
mod launch_bugs;
mod packets;
mod portable;
mod race_bench;
mod scopes;
mod shuffles;
mod values;

use pto_runtime::prelude::*;

const SEEDS: u64 = 6;
const MODELS: [Model; 2] = [Model::Pto, Model::OpenShmem];

fn checked(pes: u32, model: Model) -> World {
    World::new(pes).mode(Mode::Check).quiet(true).model(model)
}

#[track_caller]
fn assert_silent_under(model: Model, pes: u32, program: impl Fn(&Pe) -> Result<()> + Sync) {
    let world = checked(pes, model).schedules(SEEDS);
    world.run(program).unwrap();
    assert!(world.warnings().is_empty(), "{}", world.warnings()[0]);
}

#[track_caller]
fn assert_silent(pes: u32, program: impl Fn(&Pe) -> Result<()> + Sync) {
    for model in MODELS {
        assert_silent_under(model, pes, &program);
    }
}

/// Every schedule by itself must fail with one of `codes`, and the first must say each phrase.
#[track_caller]
fn assert_reported(
    world: World,
    codes: &[&str],
    phrases: &[&str],
    program: impl Fn(&Pe) -> Result<()> + Sync,
) {
    for seed in 0..SEEDS {
        let Err(error) = world.clone().seed(seed).run(&program) else {
            panic!("seed {seed} finds nothing")
        };
        assert!(codes.contains(&error.code()), "{error}");
        if seed == 0 {
            assert_says(&error, phrases);
        }
    }
}

#[track_caller]
fn assert_says(report: &impl ToString, phrases: &[&str]) {
    let report = report.to_string();
    println!("{report}");
    for phrase in phrases {
        assert!(report.contains(phrase), "no {phrase:?} in the report");
    }
}

/// `program` takes whether it is mended.
#[track_caller]
fn assert_bug(
    (pes, model): (u32, Model),
    codes: &[&str],
    phrases: &[&str],
    program: impl Fn(&Pe, bool) -> Result<()> + Sync,
) {
    assert_reported(checked(pes, model), codes, phrases, |pe| program(pe, false));
    assert_silent(pes, |pe| program(pe, true));
}

const RACE: &[&str] = &["data-race"];
const ONE_PE: (u32, Model) = (1, Model::Pto);
const TWO_PES: (u32, Model) = (2, Model::Pto);

/// The other of two PEs.
#[device]
fn peer() -> u32 {
    1 - my_pe()
}
