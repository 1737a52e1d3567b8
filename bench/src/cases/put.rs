//! Copies to another PE, against `memcpy`. Each side uses one thread.

use std::hint::black_box;

use anyhow::Result;
use pto_runtime::prelude::*;

use crate::timing::{Times, check, in_turns, seconds};

/// Each copy is a launch of its own, so our side pays for launching.
const BYTES_PER_SAMPLE: usize = 128 << 20;

#[simt_vf]
fn by_warp(inbox: Sym<u8>, outbox: Gm<u8>) {
    warp::put(inbox, outbox, outbox.len(), 1);
}

#[vector]
fn by_ping_pong(inbox: Sym<u8>, outbox: Gm<u8>) {
    let (staging, rows) = ((tile!(u8, 16, 4096), tile!(u8, 16, 4096)), outbox.len() / 4096);
    tput(inbox.on(1).matrix(rows, 4096), outbox.matrix(rows, 4096), staging);
}

type Launcher = fn(&Pe, &DeviceBuffer<Sym<u8>>, &DeviceBuffer<Gm<u8>>) -> pto_runtime::Result<()>;

pub(crate) fn measure_warp() -> Result<Times> {
    measure(1 << 20, |pe, inbox, outbox| by_warp::launch(pe, (1, 32), inbox, outbox))
}

pub(crate) fn measure_tiles() -> Result<Times> {
    measure(16 << 20, |pe, inbox, outbox| by_ping_pong::launch(pe, 1, inbox, outbox))
}

fn send(pe: &Pe, launch: Launcher, inbox: &DeviceBuffer<Sym<u8>>, data: &[u8]) -> Result<Times> {
    let (outbox, mut copy, copies) =
        (super::upload(pe, data)?, vec![0; data.len()], BYTES_PER_SAMPLE / data.len());
    let ours = || (0..copies).try_for_each(|_| launch(pe, inbox, &outbox).and(pe.synchronize()));
    let mut peer = || {
        (0..copies).for_each(|_| black_box(&mut copy).copy_from_slice(black_box(data)));
        anyhow::Ok(())
    };
    let each = |total: f64| total / copies as f64;
    let times = in_turns(41, || seconds(ours).map(each), || seconds(&mut peer).map(each))?;
    check("memcpy", &copy, data)?;
    Ok(times)
}

fn measure(bytes: usize, launch: Launcher) -> Result<Times> {
    let data: Vec<_> = (0..bytes).map(|i| (i % 251) as u8).collect();
    let mut outcomes = World::new(2).workers(1).run(|pe| {
        let inbox = pe.symmetric_zeroed::<u8>(bytes)?;
        let times = (pe.id() == 0).then(|| send(pe, launch, &inbox, &data));
        pe.barrier_all()?;
        Ok((times, inbox.read()?))
    })?;
    check("our side", &outcomes[1].1, &data)?;
    outcomes.remove(0).0.expect("PE 0 sends")
}
