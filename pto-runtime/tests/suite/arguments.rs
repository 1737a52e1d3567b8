//! No argument can take a kernel outside the memory that it was given.

use pto_runtime::__private::launch;
use pto_runtime::prelude::*;
use pto_runtime::{Argument, Error, Extent, IrArgument, SimtGrid};

use crate::oracle::{InModes, on_one_pe};

#[simt_vf]
fn send(inbox: Sym<u32>) {
    p(inbox, 7, n_pes() - 1);
}

#[vector(target = Ascend950)]
fn take_ccu(_ccu: Ccu) {}

#[track_caller]
fn assert_refused(error: Error, phrase: &str) {
    assert!(error.code() == "invalid-launch" && error.message().contains(phrase), "{error}");
}

#[test]
fn a_buffer_or_a_ccu_works_only_in_its_own_world() {
    let outer = World::new(1).run(|outer| {
        let (inbox, ccu) = (outer.symmetric_zeroed::<u32>(1)?, outer.ccu(Collective::Broadcast)?);
        for (kernel, argument) in
            [(send::ir(), IrArgument::from(&inbox)), (take_ccu::ir(), IrArgument::from(&ccu))]
        {
            kernel.launch(outer, 1, 1, &[argument.clone()])?;
            let inner =
                World::new(8).run_in_every_mode(|pe| kernel.launch(pe, 1, 1, &[argument.clone()]));
            assert_refused(inner.unwrap_err(), "of another world");
        }
        inbox.read()
    });
    assert_eq!(outer.unwrap(), [[7]]);
}

#[test]
fn a_buffer_works_only_on_its_own_pe() {
    let first = std::sync::OnceLock::new();
    let outcome = World::new(2).run(|pe| {
        let inbox = pe.symmetric_zeroed::<u32>(1)?;
        let argument = first.get_or_init(|| Argument::<Sym<u32>>::pack(&inbox).erase());
        let module = || send::ir().to_string().parse().unwrap();
        launch(pe, module, SimtGrid::into_grid((1, 1)), vec![argument.clone()])
    });
    assert_refused(outcome.unwrap_err(), "of another PE");
}

#[test]
fn the_macros_entry_point_matches_arguments_to_parameters() {
    let attempt = |case: usize| {
        on_one_pe(|pe| {
            let (shared, bytes) = (pe.symmetric_zeroed::<u32>(1)?, pe.symmetric_zeroed::<u8>(1)?);
            let fitting = Argument::<Sym<u32>>::pack(&shared).erase();
            let cases = [
                vec![fitting.clone()],
                vec![],
                vec![fitting.clone(), fitting],
                vec![Argument::<u64>::pack(8).erase()],
                vec![Argument::<Sym<u8>>::pack(&bytes).erase()],
                vec![Argument::<Gm<u32>>::pack(&pe.alloc::<u32>(1)?).erase()],
            ];
            let module = || send::ir().to_string().parse().unwrap();
            launch(pe, module, SimtGrid::into_grid((1, 1)), cases[case].clone())?;
            shared.read()
        })
    };
    assert_eq!(attempt(0).unwrap(), [7]);
    (1..3).for_each(|case| assert_refused(attempt(case).unwrap_err(), "takes 1 arguments"));
    (3..6).for_each(|case| assert_refused(attempt(case).unwrap_err(), "cannot take a"));
}

#[test]
fn a_vector_block_has_one_thread() {
    let attempt = |grid: fn() -> _| {
        on_one_pe(|pe| {
            let ccu = Argument::<Ccu>::pack(&pe.ccu(Collective::Broadcast)?).erase();
            launch(pe, || take_ccu::ir().to_string().parse().unwrap(), grid(), vec![ccu])
        })
    };
    attempt(|| Extent::into_grid(2)).unwrap();
    assert_refused(attempt(|| SimtGrid::into_grid((1, 2))).unwrap_err(), "one thread");
}
