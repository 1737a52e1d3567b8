//! Arrays, structs and options of tiles and events.

use pto_runtime::prelude::*;

use crate::oracle::{in_every_world, on_one_pe, shared, upload};

#[device]
struct Stages<const N: usize> {
    tiles: [Tile<f32, 1, 8>; N],
    loaded: usize,
}

#[device(vector)]
impl<const N: usize> Stages<N> {
    fn new() -> Self {
        Self { tiles: std::array::from_fn(|_| tile!(f32, 1, 8)), loaded: 0 }
    }

    /// Gives the tile that was loaded `N - 1` calls ago.
    fn load(&mut self, source: Gm<f32>) -> Option<Tile<f32, 1, 8>> {
        tload(self.tiles[self.loaded % N], source[..8]);
        self.loaded += 1;
        Some(self.tiles[self.loaded.checked_sub(N)? % N])
    }
}

#[vector]
fn delayed<const N: usize>(output: Gm<f32>, input: Gm<f32>) {
    let mut stages = Stages::<N>::new();
    for row in 0..input.len() / 8 {
        if let Some(tile) = stages.load(input.at(row * 8)) {
            tstore(output.slice((row + 1 - N) * 8, 8), tile);
        }
    }
}

#[test]
fn each_stage_is_a_tile_of_its_own() {
    let input = Vec::from_iter((0..56).map(|i| i as f32));
    let output = on_one_pe(|pe| {
        let output = pe.alloc(40)?;
        delayed::launch::<3>(pe, 1, &output, &upload(pe, &input)?)?;
        output.read()
    });
    assert_eq!(output.unwrap(), input[..40]);
}

#[vector]
fn one_in_flight(inbox: Sym<f32>, source: Gm<f32>) {
    let session = async_session(tile!(u8, 1, 256), Engine::Auto);
    let mut pending: Option<Event> = None;
    for start in (0..source.len()).step_by(16) {
        let remote = inbox.slice(start, 16).on((my_pe() + 1) % n_pes());
        if let Some(earlier) = pending.replace(tput_async(remote, source.slice(start, 16), session))
        {
            earlier.wait();
        }
    }
    pending.map(|last| last.wait());
}

#[test]
fn an_option_holds_an_event() {
    in_every_world(2, |pe| {
        let inbox = shared(pe, &[0.0; 48])?;
        one_in_flight::launch(pe, 1, &inbox, &upload(pe, &[pe.id() as f32; 48])?)?;
        pe.barrier_all()?;
        assert_eq!(inbox.read()?, [((pe.id() + pe.count() - 1) % pe.count()) as f32; 48]);
        Ok(())
    });
}

#[cube]
fn two_stage_product(c: Gm<f32>, a: Gm<f16>) {
    let stages: [_; 2] = std::array::from_fn(|_| {
        (tile!(f16, 16, 16, Mat), tile!(f16, 16, 16, Left), tile!(f16, 16, 16, Right))
    });
    let sum = tile!(f32, 16, 16, Acc);
    for step in 0..a.len() / 256 {
        let (loaded, left, right) = stages[step % 2];
        tload(loaded, a.at(step * 256).matrix(16, 16));
        tmov(left, loaded);
        tmov(right, loaded);
        if step == 0 { tmatmul(sum, left, right) } else { tmatmul_acc(sum, sum, left, right) }
    }
    tstore(c.matrix(16, 16), sum);
}

#[test]
fn cube_code_picks_its_tiles_at_run_time() {
    let c = on_one_pe(|pe| {
        let (c, a) =
            (pe.alloc(256)?, Vec::from_iter((0..768).map(|i| f16::from_f32((i / 256 + 1) as f32))));
        two_stage_product::launch(pe, 1, &c, &upload(pe, &a)?)?;
        c.read()
    });
    assert_eq!(c.unwrap(), [16.0 * (1.0 + 4.0 + 9.0); 256]);
}

/// The way round that the error for `tile!(f32, HIDDEN / 128, 8)` shows.
#[vector]
fn sized<const HIDDEN: usize, const GROUPS: usize>(output: Gm<f32>) {
    const { assert!(GROUPS == HIDDEN / 128) };
    let tile = tile!(f32, GROUPS, 8);
    texpands(tile, HIDDEN as f32);
    tstore(output.matrix(GROUPS, 8), tile);
}

#[test]
fn a_size_is_tied_to_another() {
    let output = on_one_pe(|pe| {
        let output = pe.alloc(16)?;
        sized::launch::<256, 2>(pe, 1, &output)?;
        output.read()
    });
    assert_eq!(output.unwrap(), [256.0; 16]);
}

macro_rules! warnings {
    ($($name:ident: $expected:expr, $body:block)*) => {$(
        #[test]
        fn $name() {
            #[vector]
            fn kernel() $body

            let world = World::new(1).quiet(true);
            world.run(|pe| kernel::launch(pe, 1)).unwrap();
            let expected: &[&str] = &$expected;
            assert_eq!(Vec::from_iter(world.warnings().iter().map(|warning| warning.code())), expected);
        }
    )*};
}

warnings! {
    a_repeated_tile_draws_a_warning: ["aliased-tile"], {
        let tiles = [tile!(f32, 1, 8); 2];
        texpands(tiles[1], 1.0);
    }
    a_repeated_buffer_draws_a_warning: ["aliased-tile"], {
        let buffers = [ub!(f32, 8); 2];
        buffers[1][0] = 1.0;
    }
    a_second_name_for_a_changing_tile_draws_a_warning: ["aliased-tile"], {
        let new = tile!(f32, 1, 8);
        texpands(new, 1.0);
        let old = new;
        tadds(new, new, 1.0);
        tsub(new, new, old);
    }
    renaming_and_rotating_tiles_draws_none: [], {
        let first = tile!(f32, 1, 8);
        let renamed = first;
        let (mut current, mut spare) = (renamed, tile!(f32, 1, 8));
        texpands(current, 1.0);
        let held = current;
        (current, spare) = (spare, held);
        tadds(current, spare, 1.0);
    }
}

#[vector]
fn kept_from_a_loop(output: Gm<i32>, which: usize) {
    let mut kept = [None; 2];
    for i in 0..2 {
        let tile = tile!(i32, 1, 8);
        texpands(tile, i as i32);
        kept[i] = Some(tile);
    }
    tstore(output, kept[which].unwrap());
}

#[test]
fn only_the_last_iterations_tile_is_left_after_a_loop() {
    let run = |which: usize| {
        on_one_pe(|pe| {
            let output = pe.alloc(8)?;
            kept_from_a_loop::launch(pe, 1, &output, which)?;
            output.read()
        })
    };
    assert_eq!(run(1).unwrap(), [1; 8]);
    assert!(run(0).unwrap_err().message().contains("outlived the iteration"));
}
