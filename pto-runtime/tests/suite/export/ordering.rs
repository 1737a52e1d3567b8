//! Programs that rely on the language's own memory model are clean under OpenSHMEM's, once they are exported.

use clap::Parser;
use pto_runtime::prelude::*;

use super::to_cuda;

#[derive(Parser)]
struct CommandLine {
    #[command(flatten)]
    options: pto_runtime::Options,
}

/// `added` names an operation that the passes add, as `--omit` counts them.
#[track_caller]
fn assert_needs(added: &str, program: impl Fn(&Pe) -> Result<()> + Sync) {
    let folder = tempfile::tempdir().unwrap();
    let world = |options: &str| {
        let line = format!("test --pes 2 --mode check --schedules 4 {options}");
        CommandLine::parse_from(line.split_whitespace()).options.world().quiet(true)
    };
    world("").run(&program).unwrap();
    let portable = || world("--model openshmem");
    let mut faulty = vec![portable(), to_cuda(world(&format!("--omit {added}")), folder.path())];
    // Under that model the quiets are left out. A collective always meets first, since it reads the members' sources.
    faulty
        .extend((!added.starts_with("clear_then_sum")).then(|| to_cuda(portable(), folder.path())));
    for world in faulty {
        assert_eq!(world.run(&program).unwrap_err().code(), "data-race");
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
    to_cuda(world(""), folder.path()).run(&program).unwrap();
    assert!(
        std::fs::read_to_string(folder.path().join("README.md"))
            .unwrap()
            .contains("passed check mode")
    );
}

#[device]
fn peer() -> u32 {
    1 - my_pe()
}

#[simt_vf]
fn signal_and_read(inbox: Sym<u32>, arrived: Sym<u64>, own: Sym<u32>) {
    signal_op(arrived, 1, Update::Set, peer());
    wait_until(arrived, Cmp::Eq, 1);
    own[32] = inbox[0];
}

/// Each row is a test, its threads, the operation that it needs, and what its first kernel does.
macro_rules! sends {
    ($($name:ident $threads:literal $added:literal |$inbox:ident, $own:ident| $body:block)*) => {$(
        #[test]
        fn $name() {
            #[simt_vf]
            fn send($inbox: Sym<u32>, $own: Sym<u32>) $body

            assert_needs($added, |pe| {
                let (inbox, own) = (pe.symmetric_zeroed(32)?, pe.symmetric_zeroed(33)?);
                send::launch(pe, (1, $threads), &inbox, &own)?;
                signal_and_read::launch(pe, (1, 1), &inbox, &pe.symmetric_zeroed(1)?, &own)
            });
        }
    )*};
}

sends! {
    a_put_is_visible_on_return 1 "send:0" |inbox, own| { put(inbox, own, 32, peer()); }
    so_is_a_strided_put 1 "send:0" |inbox, own| { iput(inbox, own, 2, 1, 8, peer()); }
    so_is_one_element 1 "send:0" |inbox, own| { p(inbox, own[0], peer()); }
    so_is_a_store_to_a_peer 1 "send:0" |inbox, own| { inbox.on(peer())[0] = own[0]; }
    so_is_an_atomic_with_no_result 1 "send:1" |inbox, own| { amo::add(inbox, own[0], peer()); }
    so_is_the_put_of_a_warp 32 "send:0" |inbox, own| { warp::put(inbox, own, 32, peer()); }
    so_is_the_put_of_a_block 64 "send:0" |inbox, own| { block::put(inbox, own, 32, peer()); }
    the_end_of_a_launch_completes_a_put 1 "send:0" |inbox, own| { put_nbi(inbox, own, 32, peer()); }
    so_does_an_early_return 2 "send:0" |inbox, own| {
        if thread_idx().x == 1 {
            put_nbi(inbox, own, 32, peer());
            return;
        }
        own[32] = 1;
    }
}

#[simt_vf]
fn put_then_signal(inbox: Sym<u32>, arrived: Sym<u64>, own: Gm<u32>) {
    block::put(inbox, own, 32, peer());
    if thread_idx().x == 63 {
        signal_op(arrived, 1, Update::Set, peer());
        wait_until(arrived, Cmp::Eq, 1);
        own[32] = inbox[31];
    }
}

#[test]
fn any_member_of_a_group_may_signal_its_put() {
    assert_needs("put_then_signal:0", |pe| {
        let (inbox, arrived) = (pe.symmetric_zeroed(32)?, pe.symmetric_zeroed(1)?);
        put_then_signal::launch(pe, (1, 64), &inbox, &arrived, &pe.alloc_zeroed(33)?)
    });
}

#[simt_vf]
fn last_block_signals(inbox: Sym<u32>, arrived: Sym<u64>, own: Gm<u32>, done: Gm<u32>) {
    put_nbi(inbox.at(block_idx().x), own, 1, peer());
    thread_fence();
    if atomic_add(done, 1) == 1 {
        quiet();
        signal_op(arrived, 1, Update::Set, peer());
        wait_until(arrived, Cmp::Eq, 1);
        own[1] = inbox[0] + inbox[1];
    }
}

#[test]
fn one_block_may_complete_the_puts_of_another() {
    assert_needs("last_block_signals:0", |pe| {
        let (inbox, arrived) = (pe.symmetric_zeroed(2)?, pe.symmetric_zeroed(1)?);
        last_block_signals::launch(
            pe,
            (2, 1),
            &inbox,
            &arrived,
            &pe.alloc_zeroed(2)?,
            &pe.alloc_zeroed(1)?,
        )
    });
}

#[simt_vf]
fn clear_then_sum(sums: Sym<u32>, own: Sym<u32>) {
    sums[0] = 0;
    sum_reduce(Team::WORLD, sums, own, 1);
}

#[test]
fn a_collective_waits_for_its_members() {
    assert_needs("clear_then_sum:0", |pe| {
        clear_then_sum::launch(pe, (1, 1), &pe.symmetric_zeroed(1)?, &pe.symmetric_zeroed(1)?)
    });
}

#[test]
fn a_put_of_the_host_is_complete_before_its_next_call() {
    assert_needs("put:0", |pe| {
        let (inbox, arrived) = (pe.symmetric_zeroed::<u32>(4)?, pe.symmetric_zeroed::<u64>(1)?);
        pe.put(&inbox, &pe.alloc_zeroed(4)?, 4, 1 - pe.id())?;
        pe.signal_op(&arrived, 1, Update::Set, 1 - pe.id())?;
        pe.wait_until(&arrived, Cmp::Eq, 1)?;
        inbox.read().map(drop)
    });
}
