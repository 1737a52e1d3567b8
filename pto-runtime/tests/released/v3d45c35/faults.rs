//! Faulty programs keep their codes.

use pto_runtime::prelude::*;
use pto_runtime::{Error, Ir, Profile, Warning};

use super::{private, scratch, shared};

/// Each kernel gets four zeros, and four elements that nothing wrote.
macro_rules! faulty {
    ($($name:ident in $mode:ident is $code:literal: |$data:ident, $blank:ident| $body:block)*) => {$(
        #[test]
        fn $name() {
            #[vector]
            fn kernel($data: Sym<u32>, $blank: Gm<u32>) $body

            let world = World::new(2).mode(Mode::$mode).step_limit(100_000).quiet(true);
            let error = world.run(|pe| kernel::launch(pe, 1, &shared(pe, &[0; 4])?, &pe.alloc(4)?)).unwrap_err();
            assert_eq!((error.code(), error.exit_code()), ($code, 1), "{error}");
            assert_eq!(error.location().unwrap().0, file!());
        }
    )*};
}

faulty! {
    index in Run is "out-of-bounds": |data, blank| { data[4 + my_pe()] = 1; }
    division in Run is "divide-by-zero": |data, blank| { data[1] = 7 / data[0]; }
    assertion in Run is "assertion": |data, blank| { assert!(data[0] == 1); }
    panic in Time is "assertion": |data, blank| { if data[0] == 0 { panic!("at {}", my_pe()); } }
    no_such_pe in Run is "invalid-pe": |data, blank| { p(data, 1, n_pes()); }
    odd_address in Run is "misaligned": |data, blank| { data.cast::<u8>().at(1 + data[0]).cast::<u32>()[0] = 1; }
    no_stride in Run is "invalid-transfer": |data, blank| { iget(blank, data, data[0] as usize, 1, 2, 0); }
    endless_wait in Run is "deadlock": |data, blank| { wait_until(data, Cmp::Eq, 1); }
    endless_loop in Run is "step-limit": |data, blank| { loop { data[0] ^= 1; } }
    unequal_counts in Run is "collective-mismatch": |data, blank| { sum_reduce(Team::WORLD, blank, data, my_pe() as usize + 1); }
    unequal_shapes in Run is "shape-mismatch": |data, blank| { let x = tile!(u32, 1, 8); tload(x, data); tstore(blank.at(1), x); }
    race in Check is "data-race": |data, blank| { data.on(0)[0] = my_pe(); }
    overflow in Check is "overflow": |data, blank| { data[1] = data[0] - 1; }
    unwritten in Check is "uninitialized-read": |data, blank| { if blank[0] == 7 { data[0] = 1; } }
    overtaken_signal in Check is "missed-signal": |data, blank| {
        if my_pe() == 0 { signal_op(data, 1, Update::Set, 1); signal_op(data, 2, Update::Set, 1); } else { wait_until(data, Cmp::Eq, 1); }
    }
}

#[simt_vf]
fn clash(cell: Gm<u32>) {
    cell[0] = thread_idx().x;
}

#[test]
fn faults_of_the_host_have_codes() {
    fn code<T>(result: Result<T>) -> (&'static str, u8) {
        result.map(drop).map_err(|error| (error.code(), error.exit_code())).unwrap_err()
    }

    let world = || World::new(2).quiet(true);
    assert_eq!(code(world().run(|_| Err::<(), _>(Error::host("no")))), ("host", 1));
    assert_eq!(code(world().run(|_| -> Result<()> { panic!("on purpose") })), ("host-panic", 1));
    assert_eq!(code(world().run(|pe| pe.symmetric::<u8>(1 + pe.id() as usize).map(drop))), ("asymmetric-allocation", 1));
    assert_eq!(code(world().card_memory(1 << 20).run(|pe| pe.alloc::<u8>(1 << 21).map(drop))), ("out-of-memory", 1));
    assert_eq!(code(world().run(|pe| pe.alloc::<u8>(1)?.read_at(1, 1))), ("out-of-bounds", 1));
    assert_eq!(code(world().run(|pe| clash::launch(pe, (1, 5000), &pe.alloc(1)?))), ("invalid-launch", 1));
    assert_eq!(code(World::new(0).run(|_| Ok(()))), ("invalid-option", 2));
    assert_eq!(code("version = 1".parse::<Profile>()), ("invalid-profile", 2));
    assert_eq!(code("no IR".parse::<Ir>()), ("syntax", 1));
    assert_eq!(code("ptoir 1\nvector @f() {\n  %x: u32 = add 1_u32, 1_f32\n}\n".parse::<Ir>().and_then(|ir| ir.verify())), ("invalid-ir", 1));
    assert_eq!(code(std::fs::read(scratch("missing").join("file")).map_err(Error::from)), ("io", 1));
}

#[test]
fn an_error_tells_its_place_and_its_seed() {
    let error = World::new(1).mode(Mode::Check).seed(9).quiet(true).run(|pe| clash::launch(pe, (1, 64), &private(pe, &[0])?)).unwrap_err();
    let (file, line): (&str, u32) = error.location().unwrap();
    assert_eq!((error.code(), error.seed(), file), ("data-race", Some(9), file!()));
    assert_eq!(include_str!("faults.rs").lines().nth(line as usize - 1), Some("    cell[0] = thread_idx().x;"));
    assert!(error.to_string().contains(error.message()) && format!("{error:?}").contains("data-race"));
    assert_eq!(error.clone().without_host_lines().code(), "data-race");
    let own = Error::host(format_args!("my {}", "words"));
    assert_eq!((own.message(), own.seed()), ("my words", None));
    let boxed: Box<dyn std::error::Error + Send + Sync> = own.into();
    assert!(boxed.to_string().contains("my words"));
}

#[test]
fn a_warning_has_a_code() {
    #[vector]
    fn falls_back(to: Sym<u32>, from: Gm<u32>) {
        tput_async(to.on(0), from, async_session(tile!(u8, 1, 256), Engine::Sdma)).wait();
    }

    let world = World::new(1).target(Target::Ascend950);
    world.run(|pe| falls_back::launch(pe, 1, &pe.symmetric(8)?, &pe.alloc_zeroed(8)?)).unwrap();
    let warnings: Vec<Warning> = world.warnings();
    assert!(warnings.iter().any(|warning| warning.code() == "engine-fallback" && warning.to_string().contains("engine-fallback")));
}
