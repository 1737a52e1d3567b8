//! Every program of the manual is clean in check mode, on each chip that it can be launched on.
//! The build script collects the programs.

use pto_runtime::Profile;
use pto_runtime::prelude::*;

trait OnEachChip {
    /// Checks the program with warnings denied, and then runs it as the manual does.
    fn run_on_each_chip<T: Send>(
        &self,
        program: impl Fn(&Pe) -> Result<T> + Sync,
    ) -> Result<Vec<T>>;
}

impl OnEachChip for World {
    fn run_on_each_chip<T: Send>(
        &self,
        program: impl Fn(&Pe) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        for &chip in Target::ALL {
            let world = self.clone().target(chip).profile(Profile::builtin(chip)).quiet(true);
            match world.mode(Mode::Check).no_data(false).deny_warnings(true).run(&program) {
                Err(error) if error.message().contains("but the world simulates") => {}
                outcome => drop(outcome?),
            }
        }
        self.run(program)
    }
}

#[test]
fn a_program_that_breaks_a_rule_of_one_chip_fails() {
    #[vector]
    fn invert() {
        let x = tile!(f32, 1, 8);
        texpands(x, 2.0);
        trecip(x, x);
    }

    let error = World::new(1).run_on_each_chip(|pe| invert::launch(pe, 1)).unwrap_err();
    assert_eq!(error.code(), "chip-rule");
}

include!(concat!(env!("OUT_DIR"), "/programs.rs"));
