//! Random programs whose lanes part and meet, with warp operations among them.

#[path = "../../../pto-runtime/tests/suite/export/divergent.rs"]
mod divergent;

use crate::export::{EXACTLY, Export, QUICKLY};

#[test]
fn random_programs_give_what_the_simulator_gives() {
    for (batch, seeds) in divergent::seeds(40).chunks(20).enumerate() {
        let export = Export::cuda([2, 4][batch % 2], |pe| {
            seeds.iter().try_for_each(|&seed| divergent::run(pe, seed).map(drop))
        });
        export.assert_replays(&[EXACTLY]);
        if batch == 0 {
            export.assert_builds(&[QUICKLY]);
        }
    }
}
