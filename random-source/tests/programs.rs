//! Each random program gives the same in every kind of kernel as on the host.

#![allow(unused, clippy::all, reason = "the programs are generated")]

use pto_runtime::prelude::*;
use random_source::{Digest, Pair, Token, mix, stir, twice};

const THREADS: usize = 77;

type Launch = fn(&Pe, &DeviceBuffer<Gm<[u32; 2]>>) -> Result<()>;

fn compare(on_the_host: fn(u32, u32) -> u32, launches: [Launch; 3]) {
    let mut random = fastrand::Rng::with_seed(1);
    let inputs = [(); THREADS].map(|()| [random.u32(..), random.u32(..9)]);
    let expected = inputs.map(|[x, y]| [on_the_host(x, y), y]);
    for (launch, mode) in launches.into_iter().flat_map(|it| [(it, Mode::Run), (it, Mode::Check)]) {
        let found = World::new(1).mode(mode).quiet(true).run(|pe| {
            let pairs = pe.alloc(THREADS)?;
            pairs.write(&inputs)?;
            launch(pe, &pairs)?;
            pairs.read()
        });
        assert_eq!(found.unwrap()[0], expected, "in {mode:?}");
    }
}

macro_rules! program {
    ($name:ident($x:ident, $y:ident) $body:block) => {
        #[test]
        fn $name() {
            #[device(host)]
            fn program($x: u32, $y: u32) -> u32 $body

            #[device]
            fn update(pair: &mut [u32; 2]) {
                pair[0] = program(pair[0], pair[1]);
            }

            #[simt_vf]
            fn on_threads(pairs: Gm<[u32; 2]>) {
                update(&mut pairs[thread_idx().x]);
            }

            #[vector]
            fn on_a_vector_core(pairs: Gm<[u32; 2]>) {
                pairs.iter_mut().for_each(update);
            }

            #[cube]
            fn on_a_cube_core(pairs: Gm<[u32; 2]>) {
                pairs.iter_mut().for_each(update);
            }

            compare(program, [
                |pe, pairs| on_threads::launch(pe, (1, THREADS), pairs),
                |pe, pairs| on_a_vector_core::launch(pe, 1, pairs),
                |pe, pairs| on_a_cube_core::launch(pe, 1, pairs),
            ]);
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/programs.rs"));
