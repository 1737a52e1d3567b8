//! Each rule of tile code, with a program that keeps it and one that breaks it.

use pto_runtime::prelude::*;

/// Like the rules of SIMT code, for one block on each of two PEs. `data` has 64 elements, the tiles
/// are 4 by 8, and `ccu` is registered for a broadcast.
macro_rules! rules {
    ($($name:ident($data:ident, $a:ident, $b:ident, $ccu:ident, $n:ident) $body:block accepts $good:literal, rejects $bad:literal: $code:literal, $text:literal;)*) => {$(
        #[test]
        #[allow(unused_variables)]
        fn $name() {
            #[vector(target = Ascend950)]
            fn kernel($data: Sym<i32>, $ccu: Ccu, $n: usize) {
                let ($a, $b) = (tile!(i32, 4, 8), tile!(i32, 4, 8));
                $body
            }

            let run = |n| World::new(2).run(|pe| kernel::launch(pe, 1, &pe.symmetric_zeroed(64)?, &pe.ccu(Collective::Broadcast)?, n));
            let error = run($bad).unwrap_err();
            assert!(error.code() == $code && error.to_string().contains($text), "{error}");
            assert_eq!(error.location().unwrap().0, file!());
            run($good).unwrap();
        }
    )*};
}

rules! {
    view(data, a, b, ccu, n) { data.matrix(n, 8); }
        accepts 8, rejects 9: "out-of-bounds", "elements 0..72 of `data`";
    overflowing_view(data, a, b, ccu, n) { data.tensor([2, 2], [1, n << 62]); }
        accepts 0, rejects 2: "out-of-bounds", "reaches";
    window(data, a, b, ccu, n) { data.matrix(8, 8).window(n, 0, 4, 8); }
        accepts 4, rejects 5: "out-of-bounds", "rows 5..9";
    clipped_window(data, a, b, ccu, n) { tload(a, data.matrix(8, 8).window_clipped(n as i32 - 1, 0, 4, 8)); tcolsum(tile!(i32, 1, 8), a); }
        accepts 20, rejects 0: "out-of-bounds", "rows -1..3";
    peer(data, a, b, ccu, n) { data.on(n as u32); }
        accepts 1, rejects 2: "invalid-pe", "no PE 2";
    load(data, a, b, ccu, n) { tload(a, data.matrix(n, 8)); }
        accepts 4, rejects 5: "shape-mismatch", "5 x 8 elements do not fit";
    store(data, a, b, ccu, n) { tstore(data.matrix(4, n), a); }
        accepts 8, rejects 7: "shape-mismatch", "is 4 x 7";
    operands(data, a, b, ccu, n) { b.set_valid(n, 8); tadd(a, a, b); }
        accepts 4, rejects 3: "shape-mismatch", "is 3 x 8";
    insert(data, a, b, ccu, n) { b.set_valid(2, 2); tinsert(a, b, n, 0); }
        accepts 2, rejects 3: "out-of-bounds", "at (3, 0)";
    row_index(data, a, b, ccu, n) { b.set_valid(1, 1); texpands(b, n as i32); mgather(a, data.matrix(8, 8), b); }
        accepts 7, rejects 8: "out-of-bounds", "row 8";
    division(data, a, b, ccu, n) { tdivs(a, a, n as i32); }
        accepts 1, rejects 0: "divide-by-zero", "tile";
    transfer_shapes(data, a, b, ccu, n) { tput(data.on(0).matrix(n, 16 / n), data.matrix(2, 8), a); }
        accepts 2, rejects 4: "shape-mismatch", "is 4 x 4, but `data` is 2 x 8";
    ping_is_pong(data, a, b, ccu, n) { tget(data, data.on(0), (a, if n == 0 { a } else { b })); }
        accepts 1, rejects 0: "invalid-transfer", "overlap";
    strided_background(data, a, b, ccu, n) { tput_async(data.on(0), data.matrix(8, 8).window(0, 0, 2, n), async_session(a, Engine::Auto)).wait(); }
        accepts 8, rejects 7: "invalid-transfer", "not contiguous";
    short_background(data, a, b, ccu, n) { tget_async(data.at(n), data.on(0), async_session(a, Engine::Urma)).wait(); }
        accepts 0, rejects 1: "shape-mismatch", "1 x 63";
    background_shapes(data, a, b, ccu, n) { tput_async(data.on(0).matrix(n, 3), data.matrix(2, 3), async_session(a, Engine::Auto)).wait(); }
        accepts 2, rejects 4: "shape-mismatch", "4 x 3";
    endless_wait(data, a, b, ccu, n) { tnotify(data.on(1 - my_pe()), 1, Update::Add); twait(data, n as i32, Cmp::Ge); }
        accepts 1, rejects 2: "deadlock", "`data[0]` to be at least 2; it is 1";
    endless_test(data, a, b, ccu, n) { while !ttest(data, n as i32, Cmp::Eq) {} }
        accepts 0, rejects 1: "deadlock", "in this loop";
    only_the_root(data, a, b, ccu, n) { if my_pe() < n as u32 { tbroadcast(data.matrix(1, 64).group(0), data, a); } }
        accepts 1, rejects 2: "collective-mismatch", "the root is PE 0";
    bands(data, a, b, ccu, n) { tgather(data.matrix(1, 8).group(my_pe()), data.at(8).matrix(n, 8), a); }
        accepts 2, rejects 1: "shape-mismatch", "each of 2 members";
    ccu_needs_every_member(data, a, b, ccu, n) { if my_pe() < n as u32 { tbroadcast(data.matrix(1, 64).group(0).via(ccu), data, a).wait(); } }
        accepts 2, rejects 1: "deadlock", "for the CCU";
    empty_ccu_call(data, a, b, ccu, n) { tbroadcast(data.matrix(0, 8).group(n as u32).via(ccu), data.matrix(0, 8), a).wait(); }
        accepts 1, rejects 2: "invalid-pe", "the root, PE 2";
    ccu_members_agree(data, a, b, ccu, n) { tbroadcast(data.matrix(1, 64).group(my_pe() * n as u32).via(ccu), data, a).wait(); }
        accepts 0, rejects 1: "collective-mismatch", "another root";
    ccu_is_registered(data, a, b, ccu, n) { if n == 1 { tscatter(data.matrix(1, 8).group(0).via(ccu), data.matrix(2, 8), a); } }
        accepts 0, rejects 1: "collective-mismatch", "not registered for `tscatter`";
}

#[vector]
fn same_tile_twice(data: Sym<u8>) {
    let ping = tile!(u8, 1, 32);
    tput(data.on(0), data, (ping, ping));
}

#[cube]
fn two_accumulators(c: Gm<f32>) {
    let (first, second) = (tile!(f32, 128, 256, Acc), tile!(f32, 128, 256, Acc));
    tstore(c, first);
    tstore(c, second);
}

#[test]
fn lowering_refuses_overlap_and_lists_the_tiles_that_do_not_fit() {
    assert_eq!(
        same_tile_twice::ir().lower(Target::Ascend950).unwrap_err().code(),
        "invalid-transfer"
    );
    two_accumulators::ir().lower(Target::Ascend950).unwrap();
    let error = two_accumulators::ir().lower(Target::Ascend910B).unwrap_err().to_string();
    assert!(
        ["of L0C", "`first` takes 131072", "`second` takes 131072"]
            .iter()
            .all(|part| error.contains(part)),
        "{error}"
    );
}

#[test]
fn a_910_has_no_ccu_to_register_with() {
    let outcome =
        World::new(1).target(Target::Ascend910C).run(|pe| pe.ccu(Collective::Gather).map(drop));
    assert_eq!(outcome.unwrap_err().code(), "invalid-launch");
}

#[vector]
fn keeps_an_earlier_tile<const SWAPS: bool>() {
    let (mut last, mut spare) = (tile!(u8, 1, 32), tile!(u8, 1, 32));
    for _ in 0..4 {
        let current = if SWAPS { spare } else { tile!(u8, 1, 32) };
        tsub(last, current, last);
        (last, spare) = (current, last);
    }
}

#[test]
fn a_tile_cannot_outlive_its_iteration() {
    keeps_an_earlier_tile::ir::<true>().lower(Target::Ascend950).unwrap();
    let error = keeps_an_earlier_tile::ir::<false>().lower(Target::Ascend950).unwrap_err();
    assert!(error.message().contains("cannot outlive"), "{error}");
}

#[vector]
fn leaves_a_gap() {
    let (early, lasting) = (tile!(u8, 64, 1024), tile!(u8, 16, 1024));
    texpands(early, 0);
    let late = tile!(u8, 128, 1024);
    textract(lasting, late, 0, 0);
}

#[test]
fn a_gap_does_not_make_tiles_that_fit_fail() {
    leaves_a_gap::ir().lower(Target::Ascend910B).unwrap();
}
