//! One warp puts 1 MiB to another PE, against `memcpy`. Each side uses one thread.

use std::hint::black_box;

use anyhow::Result;
use pto_runtime::prelude::*;

use crate::timing::{Times, check, in_turns, seconds};

const BYTES: usize = 1 << 20;
/// Each is a launch of its own, so our side pays for launching.
const COPIES_PER_SAMPLE: u32 = 100;

#[simt_vf]
fn put_megabyte(inbox: Sym<u8>, outbox: Gm<u8>) {
    warp::put(inbox, outbox, BYTES, 1);
}

fn send(pe: &Pe, inbox: &DeviceBuffer<Sym<u8>>, data: &[u8]) -> Result<Times> {
    let (outbox, mut copy) = (super::upload(pe, data)?, vec![0; BYTES]);
    let ours = || {
        (0..COPIES_PER_SAMPLE).try_for_each(|_| {
            put_megabyte::launch(pe, (1, 32), inbox, &outbox).and(pe.synchronize())
        })
    };
    let mut peer = || {
        (0..COPIES_PER_SAMPLE).for_each(|_| black_box(&mut copy).copy_from_slice(black_box(data)));
        anyhow::Ok(())
    };
    let each = |total: f64| total / f64::from(COPIES_PER_SAMPLE);
    let times = in_turns(41, || seconds(ours).map(each), || seconds(&mut peer).map(each))?;
    check("memcpy", &copy, data)?;
    Ok(times)
}

pub(crate) fn measure() -> Result<Times> {
    let data: Vec<_> = (0..BYTES).map(|i| (i % 251) as u8).collect();
    let mut outcomes = World::new(2).workers(1).run(|pe| {
        let inbox = pe.symmetric_zeroed::<u8>(BYTES)?;
        let times = (pe.id() == 0).then(|| send(pe, &inbox, &data));
        pe.barrier_all()?;
        Ok((times, inbox.read()?))
    })?;
    check("our side", &outcomes[1].1, &data)?;
    outcomes.remove(0).0.expect("PE 0 sends")
}
