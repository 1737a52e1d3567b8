//! The text, as a person reads it.

use pto_runtime::prelude::*;

use super::to_cuda;

#[simt_vf]
fn pass_on(inbox: Sym<f32>, arrived: Sym<u64>, class: i32) {
    let staged = ub!(f32, 32);
    staged[lane_id()] = (class * 2) as f32;
    warp::put_signal(inbox, staged, 32, arrived, 1, Update::Set, (my_pe() + 1) % n_pes());
    wait_until(arrived, Cmp::Eq, 1);
    assert!(inbox[0] >= 0.0, "100% \"wrong\": {:.1}", inbox[0]);
}

#[simt_vf]
fn search(data: Gm<f32>) {
    'rows: for row in 0..4 {
        for col in 0..lane_id() {
            if row * col == 6 {
                break 'rows;
            }
            data[lane_id()] = warp::reduce_max(col) as f32;
        }
    }
}

#[test]
fn kernels_and_their_replay() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = to_cuda(World::new(2), folder.path()).run(|pe| {
        let (inbox, stream) = (pe.symmetric::<f32>(32)?, pe.stream());
        pass_on::launch(&stream, (1, 32), &inbox, &pe.symmetric_zeroed(1)?, 7)?;
        pe.default_stream().wait_for(&stream.record())?;
        search::launch(pe, (1, 32), &inbox)?;
        inbox.read_at(4, 8)
    });
    outcome.unwrap();
    for (name, file) in [
        ("transfer", "kernels/pass_on.cu"),
        ("masks", "kernels/search.cu"),
        ("replay", "replay.cpp"),
    ] {
        insta::assert_snapshot!(name, std::fs::read_to_string(folder.path().join(file)).unwrap());
    }
}
