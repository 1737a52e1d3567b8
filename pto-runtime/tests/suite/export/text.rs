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

#[test]
fn a_read_that_can_prove_other_data_is_followed_by_a_fence() {
    #[simt_vf]
    fn learn(words: Sym<u32>, seen: Gm<u32>) {
        let shared = ub!(u32, 1);
        store_volatile(shared, 1);
        atomic_or(words, 1);
        seen[0] = atomic_add(words, 1);
        seen[1] = load_volatile(words);
        seen[2] = load_volatile(shared);
        seen[3] = amo::fetch_add(words, 1, 0);
    }
    let folder = tempfile::tempdir().unwrap();
    let program = |pe: &Pe| learn::launch(pe, (1, 1), &pe.symmetric_zeroed(1)?, &pe.alloc(4)?);
    to_cuda(World::new(1), folder.path()).run(program).unwrap();
    let text = std::fs::read_to_string(folder.path().join("kernels/learn.cu")).unwrap();
    let wrapped =
        text.split("rs::acquired").skip(1).map(|rest| rest.splitn(3, '(').take(2).collect());
    assert_eq!(
        Vec::<Vec<&str>>::from_iter(wrapped),
        [
            ["", "rs::atomic_add"],
            ["", "rs::load_volatile"],
            ["_in_block", "rs::load_volatile"],
            ["", "nvshmem_uint32_atomic_fetch_add"],
        ]
    );
}

#[test]
fn an_update_that_can_prove_other_data_follows_a_fence() {
    #[simt_vf]
    fn publish(words: Sym<u32>, numbers: Sym<f32>) {
        signal_op(words, 1, Update::Set, 0); // Publishes
        amo::fetch_add(words, 1, 0); // Publishes
        amo::fetch(words, 0);
        p(words, 1, 0); // Publishes
        p(numbers, 1.0, 0);
        words.on(0)[0] = 1; // Publishes
        words[0] = 1;
        put(words, words.at(2), 1, 0); // Publishes
        put(words, words.at(2), 2, 0);
        get(words, words.at(2), 1, 0);
    }
    let folder = tempfile::tempdir().unwrap();
    let program =
        |pe: &Pe| publish::launch(pe, (1, 1), &pe.symmetric_zeroed(4)?, &pe.symmetric(1)?);
    to_cuda(World::new(1), folder.path()).run(program).unwrap();
    let text = std::fs::read_to_string(folder.path().join("kernels/publish.cu")).unwrap();
    // Each statement follows a comment that quotes its line of Rust.
    let statements = Vec::from_iter(text.split("    // ").skip(1).take(10));
    assert_eq!(statements.len(), 10, "{text}");
    for statement in statements {
        assert_eq!(statement.contains("rs::release()"), statement.contains("Publishes"), "{text}");
    }
}

#[test]
fn a_launcher_for_ascend_says_which_buffers_may_overlap() {
    #[vector]
    fn copy(to: Gm<f32>, from: Gm<f32>) {
        let tile = tile!(f32, 1, 64);
        tload(tile, from);
        tstore(to, tile);
    }
    let folder = tempfile::tempdir().unwrap();
    let outcome = super::exporting(World::new(1), "ascend", folder.path()).run(|pe| {
        let data = pe.alloc_zeroed(64)?;
        copy::launch(pe, 1, &pe.alloc(64)?, &data)?;
        copy::launch(pe, 1, &data, &data)
    });
    outcome.unwrap();
    let header = std::fs::read_to_string(folder.path().join("kernels.h")).unwrap();
    for promise in [
        "// No two buffers may overlap.\nint launch_copy(",
        "// Only these buffers may overlap: `to` and `from`.\nint launch_copy_2(",
    ] {
        assert!(header.contains(promise), "{header}");
    }
}
