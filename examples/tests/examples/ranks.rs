//! Under `mpirun`: with shared memory, and over TCP on the loopback interface.

use std::process::Command;
use std::time::Duration;

use pto_runtime::Error;
use pto_runtime::prelude::*;

use super::{SMALL, example};

const COMMON: &str =
    "--allow-run-as-root --oversubscribe --timeout 120 --mca oob_tcp_if_include lo --mca pml ob1";
const PATHS: [&str; 2] =
    ["--mca btl self,vader", "--mca btl self,tcp --mca btl_tcp_if_include lo --mca osc pt2pt"];

/// Whether the job succeeded, and all that it wrote.
fn mpirun(path: &str, ranks: u32, program: &std::path::Path, arguments: &str) -> (bool, String) {
    let mut command = Command::new("mpirun");
    command.args(COMMON.split(' ').chain(path.split(' '))).args(["-np", &ranks.to_string()]);
    let output = command.arg(program).args(arguments.split_whitespace()).output().unwrap();
    (
        output.status.success(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
    )
}

#[test]
fn every_example_succeeds() {
    for (line, path, ranks) in
        SMALL.into_iter().flat_map(|line| [(line, 0, 2), (line, 0, 4), (line, 1, 2), (line, 1, 4)])
    {
        let (name, arguments) = line.split_once(' ').unwrap_or((line, ""));
        let (succeeded, text) =
            mpirun(PATHS[path], ranks, &example(name), &format!("{arguments} --mode run"));
        let has_all =
            (0..ranks).all(|pe| text.matches(&format!("[SUCCESS] PE {pe}\n")).count() == 1);
        assert!(succeeded && has_all, "{line} on {ranks} ranks, {}\n{text}", PATHS[path]);
    }
}

#[test]
fn the_other_modes_need_a_single_process() {
    for mode in ["check", "time"] {
        let (succeeded, text) =
            mpirun(PATHS[0], 2, &example("hello_pe"), &format!("--mode {mode}"));
        assert!(!succeeded && text.contains("need a single process"), "{text}");
    }
}

#[test]
fn programs_end_as_they_should() {
    let cases: [(&str, &[&str]); 11] = [
        ("passes", &[]),
        ("deals", &[]),
        ("faults", &["error[out-of-bounds]: index 9", "PE 1 has stopped the world"]),
        ("faults_beside_a_busy_host", &["error[out-of-bounds]: index 9"]),
        ("allocates_unequally", &["error[asymmetric-allocation]", "2 elements"]),
        ("is_killed", &["rank 1", "signal 6"]),
        ("leaves_early", &["PE 1 has exited"]),
        (
            "hangs",
            &[
                "error[deadlock]",
                "PE 0 has ended",
                "PE 1 waits at",
                "for `flag[0]` to be 1",
                "PE 2 waits at",
                "at a barrier",
            ],
        ),
        ("goes_on_after_a_fault", &[]),
        ("relays_late_signals", &[]),
        ("fails_at_length", &["error[host]: long long"]),
    ];
    for (path, (case, phrases)) in PATHS.into_iter().flat_map(|path| cases.map(|case| (path, case)))
    {
        let (succeeded, text) = mpirun(
            &format!("{path} -x CASE={case}"),
            3,
            &std::env::current_exe().unwrap(),
            "--ignored --nocapture one_rank",
        );
        let is_as_expected =
            succeeded == phrases.is_empty() && phrases.iter().all(|phrase| text.contains(phrase));
        assert!(is_as_expected && !text.contains("time limit"), "{case}, {path}\n{text}");
    }
}

#[vector]
fn overrun(data: Sym<u32>) {
    data[if my_pe() == 1 { 9 } else { 0 }] = 1;
    barrier_all();
}

#[vector]
fn contend(halves: Sym<f16>, floats: Sym<f32>, words: Sym<u32>) {
    let ones = tile!(f16, 3, 7);
    texpands(ones, f16::ONE);
    for _ in 0..20 {
        tstore_add(halves.on(0).at(1).matrix(3, 8).window(0, 0, 3, 7), ones);
        amo::add(halves, f16::ONE, 0);
        amo::add(floats, 0.5, 0);
        amo::xor(words, 1 << my_pe(), 0);
        amo::lock(words.at(1));
        p(words.at(2), g(words.at(2), 0) + 1, 0);
        amo::unlock(words.at(1));
    }
    amo::or(words, 8 << my_pe(), 0);
}

#[vector]
fn deal(dst: Gm<u32>, src: Sym<u32>, received: Gm<u32>, counts: Sym<u32>) {
    alltoallv(Team::WORLD, dst, src, 2, received, counts);
}

/// PE `p` sends `(p + r) % 3` elements to PE `r`.
fn deals(pe: &Pe) -> Result<()> {
    let (src, counts) = (pe.symmetric(6)?, pe.symmetric(3)?);
    let (dst, received) = (pe.alloc(3)?, pe.alloc(3)?);
    src.write(&[0, 1, 2, 3, 4, 5].map(|n| 10 * pe.id() + n))?;
    counts.write(&[0, 1, 2].map(|rank| (pe.id() + rank) % 3))?;
    deal::launch(pe, 2, &dst, &src, &received, &counts)?;
    assert_eq!(dst.read()?, [[10, 20, 21], [2, 12, 13], [4, 5, 24]][pe.id() as usize]);
    Ok(())
}

fn passes(pe: &Pe) -> Result<()> {
    // A slow host is no hang.
    std::thread::sleep(Duration::from_millis(800) * u32::from(pe.id() == 0));
    let (halves, floats, words) =
        (pe.symmetric_zeroed(25)?, pe.symmetric_zeroed(1)?, pe.symmetric_zeroed(3)?);
    contend::launch(pe, 1, &halves, &floats, &words)?;
    pe.barrier_all()?;
    if pe.id() == 0 {
        let sums = Vec::from_iter(
            (0..25).map(|n| f16::from_f32(if n > 0 && n % 8 == 0 { 0.0 } else { 60.0 })),
        );
        assert_eq!(
            (halves.read()?, floats.read()?, words.read()?),
            (sums, vec![30.0], vec![56, 0, 60])
        );
    }
    let (ends, total) = (pe.split_strided(Team::WORLD, 0, 2, 2)?, pe.alloc::<u32>(1)?);
    for _ in 0..20 {
        // The card holds only a few of these.
        let terms = pe.symmetric::<u32>(1 << 16)?;
        terms.write(&[pe.id() + 1])?;
        if pe.id() != 1 {
            pe.sum_reduce(ends, &total, &terms, 1)?;
            assert_eq!(total.read()?, [4]);
        }
    }
    Ok(())
}

#[vector]
fn relay(flag: Sym<u32>) {
    if my_pe() > 0 {
        wait_until(flag, Cmp::Eq, 1);
    }
    if my_pe() + 1 < n_pes() {
        signal_op(flag, 1, Update::Set, my_pe() + 1);
    }
}

/// PE 0 ends just after it has freed the others, which have long been stuck.
fn relays_late(pe: &Pe) -> Result<()> {
    let flag = pe.symmetric_zeroed(1)?;
    std::thread::sleep(Duration::from_millis(200) * u32::from(pe.id() == 0));
    relay::launch(pe, 1, &flag)
}

#[test]
#[ignore = "`programs_end_as_they_should` starts it as a rank"]
fn one_rank() -> Result<()> {
    let case = std::env::var("CASE").map_err(Error::host)?;
    let world = World::new(1).hang_timeout(Duration::from_millis(400)).card_memory(1 << 20);
    let faults = |pe: &Pe| {
        let data = pe.symmetric(1)?;
        std::thread::sleep(
            Duration::from_secs(1000) * u32::from(case.ends_with("busy_host") && pe.id() == 2),
        );
        overrun::launch(pe, 1, &data)
    };
    match &*case {
        "passes" => world.run(passes),
        "deals" => world.run(deals),
        "allocates_unequally" => {
            world.run(|pe| pe.symmetric::<u8>(1 + pe.id() as usize / 2).map(drop))
        }
        "is_killed" => {
            world.run(|pe| if pe.id() == 1 { std::process::abort() } else { pe.barrier_all() })
        }
        "leaves_early" if world.run(|pe| Ok(pe.id()))? == [1] => return Ok(()),
        "leaves_early" => world.run(|pe| pe.barrier_all()),
        "hangs" => world.run(|pe| {
            #[vector]
            fn wait(flag: Sym<u32>) {
                wait_until(flag, Cmp::Eq, 1);
            }
            let flag = pe.symmetric_zeroed(1)?;
            match pe.id() {
                0 => Ok(()),
                1 => wait::launch(pe, 1, &flag),
                _ => pe.barrier_all(),
            }
        }),
        "goes_on_after_a_fault" => {
            assert_eq!(world.run(faults).unwrap_err().code(), "out-of-bounds");
            world.run(passes)
        }
        "relays_late_signals" => {
            let world = world.hang_timeout(Duration::from_millis(100));
            return (0..5).try_for_each(|_| world.run(relays_late).map(drop));
        }
        "fails_at_length" => world.run(|_| Err(Error::host("long ".repeat(100_000)))),
        _ => world.run(faults),
    }
    .map(drop)
}
