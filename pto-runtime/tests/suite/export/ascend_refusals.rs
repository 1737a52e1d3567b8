//! What Ascend cannot do is refused at the user's line, all at once, and nothing is written.

use pto_runtime::kernel::indexing::tsubview;
use pto_runtime::prelude::*;

use super::assert_refused;

#[vector]
fn layouts(data: Gm<f32>, step: usize) {
    let tile = tile!(f32, 8, 8);
    tload(tile, data.tensor([8, 8], [8, step])); // Refused: known only at run time
    let mut view = data.matrix(8, 8);
    if step > 1 {
        view = view.transposed();
        tload(tile, data.column_major(8, 8)); // Refused: only from and to row-major views
    }
    tstore(view, tile); // Refused: known only at run time
}

#[vector]
fn broken_rule(data: Gm<f32>) {
    let tile = tile!(f32, 2, 5); // Refused: 32 bytes
    tload(tile, data.matrix(2, 5));
}

#[vector]
fn constants(padding: f32) {
    let tile = tile!(f32, 4, 16);
    texpands(tile, 0.0);
    tfillpad(tile, tile, 0.0);
    tfillpad(tile, tile, padding); // Refused: the padding is known only at run time
    let source = tile!(f32, 2, 16);
    source.set_valid(2, 8);
    texpands(source, 1.0);
    tfillpad(tsubview::<2, f32, 4, 16>(tile, 2, 0), source, 0.0);
    if padding > 1.0 {
        tfillpad(tsubview::<2, f32, 4, 16>(tile, 2, 8), source, 0.0); // Refused: depends on the size of a subview
    }
}

#[vector]
fn doubles(data: Gm<f32>) {
    data[0] = (data[1] as f64).sqrt() as f32; // Refused: no `f64`
}

#[simt_vf]
fn signals(flag: Sym<u64>) {
    signal_op(flag, 1, Update::Set, my_pe()); // Refused: the SIMT side of CANN has no
    wait_until(flag, Cmp::Eq, 1); // Refused: the SIMT side of CANN has no
}

#[simt_vf]
fn first_warp(data: Sym<f32>) {
    if thread_idx().x < 32 {
        warp::put(data, data.at(1), 1, my_pe());
    }
}

#[vector]
fn idle() {}

fn program(pe: &Pe) -> Result<()> {
    let data = pe.symmetric_zeroed::<f32>(64)?;
    layouts::launch(pe, 1, &data, 1)?;
    broken_rule::launch(pe, 1, &data)?;
    constants::launch(pe, 1, 0.0)?;
    doubles::launch(pe, 1, &data)?;
    signals::launch(pe, (1, 1), &pe.symmetric_zeroed(1)?)?;
    first_warp::launch(pe, (1, 32), &data)?;
    first_warp::launch(pe, (1, 64), &data)?; // Refused: synchronise the whole block
    first_warp::launch(pe, (dim3(1, 2, 1), 32), &data)?; // Refused: a grid has one dimension
    idle::launch(pe, 1)
}

#[test]
fn each_is_reported_at_its_line() {
    assert_refused("ascend", program, ("ascend_refusals.rs", include_str!("ascend_refusals.rs")));
}
