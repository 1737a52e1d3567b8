//! One vector core of PE 0 reads a peer's buffer again and again, by MTE or in the background.

use pto_runtime::prelude::*;

use crate::{Verdict, compare, next_pe, numbers_of};

/// The bytes of each transfer in a sweep.
pub const SIZES: [usize; 6] = [4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20];
const REPEATS: u32 = 8;

#[vector]
fn read_by_mte(copy: Gm<f32>, original: Sym<f32>, repeats: u32) {
    let staging = tile!(f32, 1, 1024);
    for _ in 0..repeats {
        tget(copy, original.on(next_pe()), staging);
    }
}

#[vector]
fn read_in_background(copy: Gm<f32>, original: Sym<f32>, repeats: u32) {
    let session = async_session(tile!(u8, 1, 256), Engine::Auto);
    for _ in 0..repeats {
        tget_async(copy, original.on(next_pe()), session).wait();
    }
}

/// The instruction that reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Read {
    /// `tget`, through one tile of 4 KiB.
    Blocking,
    /// `tget_async`, and a wait after each.
    Background,
}

impl Read {
    /// One PE's part in `repeats` reads of `bytes`.
    pub fn program(self, pe: &Pe, bytes: usize, repeats: u32) -> Result<Verdict> {
        let len = bytes / size_of::<f32>();
        let (copy, original) = (pe.alloc::<f32>(len)?, pe.symmetric::<f32>(len)?);
        original.write(&numbers_of(pe.id(), len))?;
        pe.barrier_all()?;
        match self {
            _ if pe.id() != 0 => return Ok(Ok(())),
            Self::Blocking => read_by_mte::launch(pe, 1, &copy, &original, repeats)?,
            Self::Background => read_in_background::launch(pe, 1, &copy, &original, repeats)?,
        }
        let found = copy.read_at(0, if repeats == 0 { 0 } else { len })?;
        Ok(compare("copy", &found, &numbers_of(1 % pe.count(), found.len())))
    }

    /// The microseconds that the device takes for one more read, or `None` outside time mode.
    pub fn predict(self, world: &World, bytes: usize) -> Result<Option<f64>> {
        let [none, all] = [0, REPEATS].map(|repeats| {
            world
                .run(|pe| self.program(pe, bytes, repeats))
                .map(|_| world.prediction().map(|prediction| prediction.microseconds))
        });
        Ok(none?.zip(all?).map(|(none, all)| (all - none) / f64::from(REPEATS)))
    }
}
