//! A port of 73 of the SHMEM cases of RMARaceBench 1.2.0 (RWTH Aachen, BSD 3-Clause). The names and
//! verdicts are that suite's, and hold under the `openshmem` model.
//!
//! A case is a list of steps for each PE. One kernel plays them, in vector and in SIMT code.

use super::*;

macro_rules! steps {
    ($($step:ident)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Step { $($step),* }
        $(const $step: u32 = Step::$step as u32;)*
    };
}

steps! {
    LOAD_LOCAL STORE_LOCAL LOAD STORE PUT PUT_NBI GET GET_NBI GET_NBI_OTHER PUT_NBI_OTHER P G IPUT IGET
    PUT_SIGNAL PUT_SIGNAL_NBI FETCH FETCH_NBI FETCH_INC FETCH_INC_NBI COMPARE_SWAP_NBI SET ADD
    ADD_LONG SET_LONG SET_FLOAT SET_DOUBLE FENCE QUIET BARRIER SYNC LOCK UNLOCK FLAG WAIT POLL
    POLL_PLAINLY REPLY AWAIT_REPLY
}

/// The PE whose `word` is at stake.
const TARGET: u32 = 1;

#[device]
fn play(steps: Gm<u32>, word: Sym<i32>, other: Sym<i32>, local: Gm<i32>, flags: Sym<u64>) {
    let (signal, reply, lock) = (flags, flags.at(1), flags.at(2));
    for n in 0..steps.len() {
        match steps[n] {
            LOAD_LOCAL => local[7] = local[0],
            STORE_LOCAL => local[0] = 5,
            LOAD => local[7] = word[0],
            STORE => word[0] = 5,
            PUT => put(word, local, 1, TARGET),
            PUT_NBI => put_nbi(word, local, 1, TARGET),
            PUT_NBI_OTHER => put_nbi(other, local, 1, TARGET),
            GET => get(local.at(1), word, 1, TARGET),
            GET_NBI => get_nbi(local, word, 1, TARGET),
            GET_NBI_OTHER => get_nbi(local, other, 1, TARGET),
            P => p(word, 5, TARGET),
            G => local[7] = g(word, TARGET),
            IPUT => iput(word, local, 2, 1, 2, TARGET),
            IGET => iget(local, word, 1, 2, 2, TARGET),
            PUT_SIGNAL => put_signal(word, local, 1, signal, 1, Update::Add, TARGET),
            PUT_SIGNAL_NBI => put_signal_nbi(word, local, 1, signal, 1, Update::Add, TARGET),
            FETCH => local[7] = amo::fetch(word, TARGET),
            FETCH_NBI => amo::fetch_nbi(local, word, TARGET),
            FETCH_INC => local[7] = amo::fetch_inc(word, TARGET),
            FETCH_INC_NBI => amo::fetch_inc_nbi(local, word, TARGET),
            COMPARE_SWAP_NBI => amo::compare_swap_nbi(local, word, 42, 1, TARGET),
            SET => amo::set(word, 5, TARGET),
            ADD => amo::add(word, 5, TARGET),
            ADD_LONG => amo::add(word.cast::<i64>(), 5, TARGET),
            SET_LONG => amo::set(word.cast::<i64>(), 5, TARGET),
            SET_FLOAT => amo::set(word.cast::<f32>(), 5.0, TARGET),
            SET_DOUBLE => amo::set(word.cast::<f64>(), 5.0, TARGET),
            FENCE => fence(),
            QUIET => quiet(),
            BARRIER => barrier_all(),
            SYNC => sync_all(),
            LOCK => amo::lock(lock),
            UNLOCK => amo::unlock(lock),
            FLAG => amo::set(signal, 1, TARGET),
            WAIT => wait_until(signal, Cmp::Eq, 1),
            POLL => while signal_fetch(signal) == 0 {},
            POLL_PLAINLY => while signal[0] == 0 {},
            REPLY => amo::set(reply, 1, 0),
            AWAIT_REPLY => wait_until(reply, Cmp::Eq, 1),
            _ => unreachable!(),
        }
    }
}

#[vector]
fn in_vector_code(
    steps: Gm<u32>,
    word: Sym<i32>,
    other: Sym<i32>,
    local: Gm<i32>,
    flags: Sym<u64>,
) {
    play(steps, word, other, local, flags);
}

#[simt_vf]
fn in_simt_code(steps: Gm<u32>, word: Sym<i32>, other: Sym<i32>, local: Gm<i32>, flags: Sym<u64>) {
    play(steps, word, other, local, flags);
}

/// A name that ends in `yes` says that the case races.
const CASES: [(&str, &[&[u32]]); 73] = [
    ("conflict/001-putnbi-load-local-no", &[&[PUT_NBI, LOAD_LOCAL], &[]]),
    ("conflict/002-putnbi-store-local-yes", &[&[PUT_NBI, STORE_LOCAL], &[]]),
    ("conflict/003-putnbi-putnbi-local-no", &[&[PUT_NBI, PUT_NBI_OTHER], &[]]),
    ("conflict/004-getnbi-load-local-yes", &[&[GET_NBI, LOAD_LOCAL], &[]]),
    ("conflict/005-getnbi-store-local-yes", &[&[GET_NBI, STORE_LOCAL], &[]]),
    ("conflict/006-getnbi-putnbi-local-yes", &[&[GET_NBI, PUT_NBI_OTHER], &[]]),
    ("conflict/007-getnbi-getnbi-local-yes", &[&[GET_NBI, GET_NBI_OTHER], &[]]),
    ("conflict/008-put_signal_nbi-store-local-yes", &[&[PUT_SIGNAL_NBI, STORE_LOCAL], &[]]),
    ("conflict/009-put_signal_nbi-load-local-no", &[&[PUT_SIGNAL_NBI, LOAD_LOCAL], &[]]),
    ("conflict/010-atomicfetchnbi-store-local-yes", &[&[FETCH_NBI, STORE_LOCAL], &[]]),
    ("conflict/011-atomicfetchnbi-load-local-yes", &[&[FETCH_NBI, LOAD_LOCAL], &[]]),
    ("conflict/012-atomicfetchincnbi-store-local-yes", &[&[FETCH_INC_NBI, STORE_LOCAL], &[]]),
    ("conflict/013-atomicfetchincnbi-load-local-yes", &[&[FETCH_INC_NBI, LOAD_LOCAL], &[]]),
    ("conflict/014-atomiccompareswapnbi-load-local-yes", &[&[COMPARE_SWAP_NBI, LOAD_LOCAL], &[]]),
    ("conflict/015-atomiccompareswapnbi-store-local-yes", &[&[COMPARE_SWAP_NBI, STORE_LOCAL], &[]]),
    ("conflict/016-get-load-remote-no", &[&[GET], &[LOAD]]),
    ("conflict/017-get-get-remote-no", &[&[GET], &[], &[GET]]),
    ("conflict/018-get-store-remote-yes", &[&[GET], &[STORE]]),
    ("conflict/019-get-put-remote-yes", &[&[GET], &[], &[PUT]]),
    ("conflict/020-get-atomicfetch-remote-no", &[&[GET], &[], &[FETCH]]),
    ("conflict/021-get-atomicset-remote-yes", &[&[GET], &[], &[SET]]),
    ("conflict/022-put-load-remote-yes", &[&[PUT], &[LOAD]]),
    ("conflict/023-put-store-remote-yes", &[&[PUT], &[STORE]]),
    ("conflict/024-put-put-remote-yes", &[&[PUT], &[], &[PUT]]),
    ("conflict/025-put-atomicfetch-remote-yes", &[&[PUT], &[], &[FETCH]]),
    ("conflict/026-put-atomicset-remote-yes", &[&[PUT], &[], &[SET]]),
    ("conflict/027-atomicset-load-remote-yes", &[&[SET], &[LOAD]]),
    ("conflict/028-atomicset-store-remote-yes", &[&[SET], &[STORE]]),
    ("conflict/029-atomicset-atomicset-remote-no", &[&[SET], &[], &[SET]]),
    ("conflict/030-atomicset-atomicfetch-remote-no", &[&[SET], &[], &[FETCH]]),
    ("conflict/031-atomicfetch-atomicfetch-remote-no", &[&[FETCH], &[], &[FETCH]]),
    ("conflict/032-atomicfetch-load-remote-no", &[&[FETCH], &[LOAD]]),
    ("conflict/033-atomicfetch-store-remote-yes", &[&[FETCH], &[STORE]]),
    ("conflict/034-put_signal-store-remote-yes", &[&[PUT_SIGNAL], &[STORE]]),
    ("conflict/035-put_signal-put_signal-remote-yes", &[&[PUT_SIGNAL], &[], &[PUT_SIGNAL]]),
    ("conflict/036-g-store-remote-yes", &[&[G], &[STORE]]),
    ("conflict/037-g-put-remote-yes", &[&[G], &[], &[PUT]]),
    ("conflict/038-p-load-remote-yes", &[&[P], &[LOAD]]),
    ("conflict/039-p-get-remote-yes", &[&[P], &[], &[GET]]),
    ("conflict/040-iput-store-remote-yes", &[&[IPUT], &[STORE]]),
    ("conflict/041-iput-put-remote-yes", &[&[IPUT], &[], &[PUT]]),
    ("conflict/042-iget-store-remote-yes", &[&[IGET], &[STORE]]),
    ("conflict/043-iget-put-remote-yes", &[&[IGET], &[], &[PUT]]),
    ("conflict/044-atomicfetchnbi-atomicfetchnbi-remote-no", &[&[FETCH_NBI], &[], &[FETCH_NBI]]),
    ("conflict/045-atomicfetchnbi-load-remote-no", &[&[FETCH_NBI], &[LOAD]]),
    ("conflict/046-atomicfetchinc-atomicfetchinc-remote-no", &[&[FETCH_INC], &[], &[FETCH_INC]]),
    ("conflict/047-atomicfetchnbi-store-remote-yes", &[&[FETCH_NBI], &[STORE]]),
    ("conflict/048-atomiccompareswapnbi-store-remote-yes", &[&[COMPARE_SWAP_NBI], &[STORE]]),
    (
        "conflict/049-atomiccompareswapnbi-atomicfetchnbi-remote-no",
        &[&[COMPARE_SWAP_NBI], &[], &[FETCH_NBI]],
    ),
    ("sync/001-barrierall-local-yes", &[&[GET_NBI, LOAD_LOCAL, BARRIER], &[BARRIER]]),
    ("sync/002-barrierall-local-no", &[&[GET_NBI, BARRIER, LOAD_LOCAL], &[BARRIER]]),
    ("sync/003-quiet-local-yes", &[&[GET_NBI, LOAD_LOCAL, QUIET], &[]]),
    ("sync/004-quiet-local-no", &[&[GET_NBI, QUIET, LOAD_LOCAL], &[]]),
    ("sync/005-waituntil-local-no", &[&[PUT_SIGNAL_NBI, AWAIT_REPLY, STORE_LOCAL], &[WAIT, REPLY]]),
    ("sync/006-waituntil-local-yes", &[&[PUT_SIGNAL_NBI, AWAIT_REPLY, STORE_LOCAL], &[REPLY]]),
    ("sync/007-barrierall-remote-yes", &[&[PUT, GET], &[]]),
    ("sync/008-barrierall-remote-no", &[&[PUT, BARRIER, GET], &[BARRIER]]),
    ("sync/009-quiet-sync-remote-no", &[&[PUT, QUIET, SYNC], &[SYNC, LOAD]]),
    ("sync/010-quiet-sync-remote-yes", &[&[PUT, QUIET], &[LOAD]]),
    ("sync/011-fence-put-put-remote-no", &[&[PUT, FENCE, PUT], &[]]),
    ("sync/012-fence-getnbi-put-remote-yes", &[&[GET_NBI, FENCE, P], &[]]),
    ("sync/013-lock-remote-no", &[&[LOCK, PUT, UNLOCK], &[LOCK, PUT, UNLOCK]]),
    ("sync/014-lock-remote-yes", &[&[LOCK, PUT, UNLOCK], &[LOCK, UNLOCK, PUT]]),
    ("sync/015-waituntil-remote-yes", &[&[PUT, FENCE, FLAG], &[LOAD, WAIT]]),
    ("sync/016-waituntil-remote-no", &[&[PUT, FENCE, FLAG], &[WAIT, LOAD]]),
    ("sync/017-putsignal-remote-no", &[&[PUT_SIGNAL], &[POLL, LOAD]]),
    ("sync/018-putsignal-remote-yes", &[&[PUT_SIGNAL], &[POLL_PLAINLY, LOAD]]),
    ("atomic/004-int-int-remote-no", &[&[ADD], &[], &[ADD]]),
    ("atomic/005-int-int-sameorigin-remote-no", &[&[ADD, ADD], &[], &[]]),
    ("atomic/006-double-long-remote-yes", &[&[SET_DOUBLE], &[], &[SET_LONG]]),
    ("atomic/007-int-long-remote-yes", &[&[ADD], &[], &[ADD_LONG]]),
    ("atomic/008-int-float-remote-yes", &[&[SET], &[], &[SET_FLOAT]]),
    ("atomic/009-int-float-sameorigin-remote-yes", &[&[SET, SET_FLOAT], &[], &[]]),
];

fn races(steps: &[&[u32]], is_simt: bool, seed: u64) -> bool {
    let outcome = checked(steps.len() as u32, Model::OpenShmem).seed(seed).run(|pe| {
        let steps = crate::oracle::upload(pe, steps[pe.id() as usize])?;
        let (word, other) = (pe.symmetric_zeroed(4)?, pe.symmetric_zeroed(1)?);
        let (local, flags) = (pe.alloc_zeroed(8)?, pe.symmetric_zeroed(3)?);
        match is_simt {
            true => in_simt_code::launch(pe, (1, 1), &steps, &word, &other, &local, &flags),
            false => in_vector_code::launch(pe, 1, &steps, &word, &other, &local, &flags),
        }?;
        pe.barrier_all()
    });
    outcome.inspect_err(|error| assert_eq!(error.code(), "data-race", "{error}")).is_err()
}

#[test]
fn every_verdict_is_the_suites() {
    let mut wrong = Vec::new();
    for ((name, steps), is_simt) in CASES.into_iter().flat_map(|case| [(case, false), (case, true)])
    {
        let found = (0..SEEDS).filter(|&seed| races(steps, is_simt, seed)).count() as u64;
        let is_right = match name {
            // It races only if PE 1 takes the lock first.
            "sync/014-lock-remote-yes" => found > 0,
            _ => found == if name.ends_with("yes") { SEEDS } else { 0 },
        };
        wrong.extend((!is_right).then_some((name, is_simt, found)));
    }
    assert_eq!(wrong, []);
}
