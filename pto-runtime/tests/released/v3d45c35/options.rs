//! A world's options from code, flags and variables; what a run leaves behind; chips and profiles.

use std::process::Command;
use std::time::Duration;

use clap::Parser;
use pto_runtime::prelude::*;
use pto_runtime::{Coverage, Dump, EngineUse, Ir, KernelTime, LineTime, Options, Prediction, Profile, Provenance, Traffic, WaitTime};

use super::{private, scratch, stored};

/// PE 0 computes least, so it has to wait.
#[vector]
fn exchange(inbox: Sym<u32>, message: Gm<u32>, flag: Sym<u32>) {
    let mut sum = 0u32;
    for i in 0..100 + 20_000 * my_pe() {
        sum = sum.wrapping_mul(3).wrapping_add(i);
    }
    put_signal(inbox, message, 1024, flag, sum | 1, Update::Set, (my_pe() + 1) % n_pes());
    wait_until(flag, Cmp::Ne, 0);
}

/// Each PE's chip and mode, and whether it has data.
fn run(world: &World) -> Result<Vec<(Target, Mode, bool)>> {
    world.run(|pe| {
        let inbox = pe.symmetric(1024)?;
        exchange::launch(pe, 1, &inbox, &private(pe, &[pe.id(); 1024])?, &pe.symmetric_zeroed(1)?)?;
        pe.barrier_all()?;
        if pe.has_data() {
            assert_eq!(inbox.read()?, [(pe.id() + pe.count() - 1) % pe.count(); 1024]);
        }
        Ok((pe.target(), pe.mode(), pe.has_data()))
    })
}

fn profile(chip: &str) -> Profile {
    Profile::read(stored(&format!("profiles/{chip}.toml"))).unwrap()
}

#[test]
fn setters_choose_the_chip_and_the_mode() {
    use Target::{Ascend910B, Ascend910C, Ascend950};

    let world = || World::new(2usize).quiet(true);
    for (world, expected) in [
        (world().workers(2).step_limit(1 << 20).hang_timeout(Duration::from_secs(5)).card_memory(1 << 30), (Ascend950, Mode::Run, true)),
        (world().default_target(Ascend910B), (Ascend910B, Mode::Run, true)),
        (world().default_target(Ascend910B).target(Ascend910C), (Ascend910C, Mode::Run, true)),
        (world().profile(profile("ascend910b")).mode(Mode::Time), (Ascend910B, Mode::Time, true)),
        (world().no_data(true), (Ascend950, Mode::Time, false)),
        (world().seed(3), (Ascend950, Mode::Check, true)),
    ] {
        assert_eq!(run(&world).unwrap(), [expected; 2]);
        assert_eq!((world.coverage().is_some(), world.prediction().is_some()), (expected.1 == Mode::Check, expected.1 == Mode::Time));
    }
}

#[test]
fn check_mode_says_what_it_covered() {
    let world = World::new(2).mode(Mode::Check).model(Model::OpenShmem).seed(5).schedules(3).quiet(true);
    run(&world).unwrap();
    let Coverage { model, first_seed, schedules, launches, accesses, synchronisations, .. } = world.coverage().unwrap();
    assert_eq!((model, first_seed, schedules), (Model::OpenShmem, 5u64, 3u64));
    assert!(launches > 0u64 && accesses > 0u64 && synchronisations > 0u64);
}

#[test]
fn time_mode_predicts_and_writes_its_files() {
    let folder = scratch("time");
    let world = World::new(2).trace(folder.join("trace.json")).report(folder.join("report.html")).quiet(true);
    run(&world).unwrap();
    let Prediction { microseconds, hidden_share, kernels, critical_path, waits, traffic, .. } = world.prediction().unwrap();
    assert!(microseconds > 0f64 && (0f64..=1.0).contains(&hidden_share.unwrap()));
    let KernelTime { launches, microseconds, engines, .. } = kernels.iter().find(|kernel| kernel.name == "exchange").unwrap();
    assert!(*launches == 2u64 && *microseconds > 0f64 && !engines.is_empty());
    for &EngineUse { engine, microseconds, share, bytes, .. } in engines {
        let (name, _): (&'static str, u64) = (engine, bytes);
        assert!(!name.is_empty() && microseconds >= 0f64 && share >= 0f64);
    }
    assert!(critical_path.iter().any(|line| line.kernel == "exchange"));
    assert!(!waits.is_empty());
    for WaitTime { longest: LineTime { file, line, kernel, operation, microseconds, .. }, pe, count, .. } in waits {
        let texts: [String; 3] = [file, kernel, operation];
        assert!(texts[0] == file!() && line > 0u32 && microseconds >= 0f64 && pe < 2u32 && count > 0u64);
    }
    let mut pairs = Vec::from_iter(traffic.iter().map(|&Traffic { from, to, bytes, .. }| (from, to, bytes >= 4096u64)));
    pairs.sort();
    assert_eq!(pairs, [(0u32, 1u32, true), (1, 0, true)]);
    assert!(std::fs::read_to_string(folder.join("trace.json")).unwrap().contains("traceEvents"));
    assert!(std::fs::read_to_string(folder.join("report.html")).unwrap().contains("exchange"));
}

#[test]
fn dumps_are_named_after_their_kernel() {
    #[vector]
    fn dumped(cell: Gm<u32>) { cell[0] = 1; }

    let folder = scratch("dumps");
    let world = World::new(1).dump([Dump::Ir, Dump::Lowered, Dump::Clif, Dump::Asm]).dump_dir(&folder);
    world.run(|pe| dumped::launch(pe, 1, &pe.alloc(1)?)).unwrap();
    let texts = ["ptoir", "lowered.ptoir", "clif", "s"].map(|end| std::fs::read_to_string(folder.join(format!("dumped.{end}"))).unwrap());
    assert_eq!(texts[0].parse::<Ir>().unwrap(), dumped::ir());
    assert_eq!(texts[1].parse::<Ir>().unwrap().target(), Some(Target::Ascend950));
    assert!(!texts[2].is_empty() && !texts[3].is_empty());
}

#[test]
fn options_flatten_into_a_parser() {
    #[derive(Parser)]
    struct Arguments {
        #[command(flatten)]
        options: Options,
    }

    let parse = |line: &str| Arguments::try_parse_from(line.split(' ')).unwrap().options;
    assert_eq!((parse("x").pes(), parse("x").mode()), (2, None));
    let options = parse("x --pes 3 --target Ascend910C --mode check --model openshmem --seed 4 --schedules 2");
    assert_eq!((options.pes(), options.mode()), (3, Some(Mode::Check)));
    let world = options.world().quiet(true);
    assert_eq!(run(&world).unwrap(), [(Target::Ascend910C, Mode::Check, true); 3]);
    assert_eq!(world.coverage().map(|it| (it.model, it.first_seed, it.schedules)), Some((Model::OpenShmem, 4, 2)));
}

/// Runs `test` of this module in a child process, with only these variables. Gives its two outputs.
fn child(test: &str, variables: &[(&str, &str)]) -> [String; 2] {
    let name = format!("{}::{test}", module_path!().split_once("::").unwrap().1);
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &name, "--nocapture"]).env("IS_CHILD", "1");
    for (variable, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("PTO_")) {
        command.env_remove(variable);
    }
    let output = command.envs(variables.iter().copied()).output().unwrap();
    let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{texts:?}");
    texts
}

fn is_child() -> bool {
    std::env::var_os("IS_CHILD").is_some()
}

#[test]
fn variables_set_what_code_does_not() {
    if is_child() {
        let world = World::new(2);
        let outcome = run(&world).map(|pes| pes[0]).map_err(|error| error.code());
        let coverage = world.coverage().filter(|_| outcome.is_ok()).map(|it| (it.model, it.first_seed, it.schedules));
        return println!("<{outcome:?} {coverage:?}>");
    }
    let folder = scratch("variables");
    let [trace, report, profile, dumps] = [folder.join("t.json"), folder.join("r.html"), stored("profiles/ascend910c.toml"), folder.clone()]
        .map(|path| path.to_str().unwrap().to_owned());
    let cases: &[(&[(&str, &str)], &str)] = &[
        (&[("PTO_WORKERS", "2"), ("PTO_HANG_TIMEOUT", "0.5"), ("PTO_SEED", "1"), ("PTO_NO_DATA", "0")], "Ok((Ascend950, Run, true)) None"),
        (&[("PTO_TARGET", "ASCEND910B"), ("PTO_MODE", "time")], "Ok((Ascend910B, Time, true)) None"),
        (&[("PTO_MODE", "check"), ("PTO_MODEL", "openshmem"), ("PTO_SEED", "7"), ("PTO_SCHEDULES", "2")], "Ok((Ascend950, Check, true)) Some((OpenShmem, 7, 2))"),
        (&[("PTO_PROFILE", &profile), ("PTO_MODE", "run")], "Ok((Ascend910C, Run, true)) None"),
        (&[("PTO_NO_DATA", "1")], "Ok((Ascend950, Time, false)) None"),
        (&[("PTO_TRACE", &trace), ("PTO_REPORT", &report)], "Ok((Ascend950, Time, true)) None"),
        (&[("PTO_DUMP", "ir,lowered,clif,asm"), ("PTO_DUMP_DIR", &dumps)], "Ok((Ascend950, Run, true)) None"),
        (&[("PTO_STEP_LIMIT", "10")], "Err(\"step-limit\") None"),
        (&[("PTO_WORKERS", "many")], "Err(\"invalid-option\") None"),
        (&[("PTO_HANG_TIMEOUT", "soon")], "Err(\"invalid-option\") None"),
    ];
    for (variables, expected) in cases {
        let [stdout, _] = child("variables_set_what_code_does_not", variables);
        assert!(stdout.contains(&format!("<{expected}>")), "{variables:?}: {stdout}");
    }
    for file in ["t.json", "r.html", "exchange.ptoir", "exchange.lowered.ptoir", "exchange.clif", "exchange.s"] {
        assert!(folder.join(file).exists(), "{file}");
    }
}

#[test]
fn kernels_print_as_rust_does() {
    #[vector]
    fn printing(x: u32, y: f32) {
        print!("<{x} {:#06x} ", x);
        println!("{y:>6.2} {:?} {}>", y, x > 3);
        eprint!("<{x:b} ");
        eprintln!("{{{0}}}>", -y);
    }

    if is_child() {
        let stored = std::fs::read_to_string(stored("ir/printing.ptoir")).unwrap();
        let run = World::new(1).run(|pe| {
            printing::launch(pe, 1, 26, 1.5)?;
            pe.synchronize()?;
            stored.parse::<Ir>()?.launch(pe, 1, 1, &[26u32.into(), 1.5f32.into()])
        });
        return drop(run.unwrap());
    }
    let [stdout, stderr] = child("kernels_print_as_rust_does", &[]);
    assert_eq!(stdout.matches("<26 0x001a   1.50 1.5 true>\n").count(), 2, "{stdout}");
    assert_eq!(stderr.matches("<11010 {-1.5}>\n").count(), 2, "{stderr}");
}

const CHIPS: [(Target, &str, u32, u32); 3] =
    [(Target::Ascend910B, "ascend910b", 48, 24), (Target::Ascend910C, "ascend910c", 48, 24), (Target::Ascend950, "ascend950", 64, 32)];

#[test]
fn chips_have_names_and_cores() {
    for (target, name, vector_cores, cube_cores) in CHIPS {
        assert_eq!((target.name(), Target::from_name(name), &*target.to_string()), (name, Some(target), name));
        assert_eq!((target.vector_cores(), target.cube_cores()), (vector_cores, cube_cores));
        assert!(Target::ALL.contains(&target) && !target.describe().is_empty());
        assert_eq!(Profile::builtin(target).target(), target);
    }
    assert_eq!((Target::default(), Target::from_name("none")), (Target::Ascend950, None));
}

#[test]
fn stored_profiles_read_back_whole() {
    for (target, name, ..) in CHIPS {
        let (profile, text) = (profile(name), std::fs::read_to_string(stored(&format!("profiles/{name}.toml"))).unwrap());
        let (mut table, mut keys) = ("", 0);
        for line in text.lines() {
            if let Some(heading) = line.strip_prefix('[') {
                table = heading.trim_end_matches(']');
            } else if let [key, "=", "{", "value", "=", value, "source", "=", source, "}"] = Vec::from_iter(line.split(' '))[..] {
                let provenance = match source.trim_matches('"') {
                    "published" => Provenance::Published,
                    "fitted" => Provenance::Fitted,
                    _ => Provenance::Assumed,
                };
                assert_eq!(profile.get(&format!("{table}.{key}")), Some((value.trim_end_matches(',').parse().unwrap(), provenance)), "{line}");
                keys += 1;
            }
        }
        assert_eq!((profile.target(), keys), (target, text.matches("value =").count()));
        assert_eq!(text.parse::<Profile>().unwrap(), profile);
        assert_eq!(profile.to_string().parse::<Profile>().unwrap(), profile);
        assert_eq!(run(&World::new(2).profile(profile).mode(Mode::Time).quiet(true)).unwrap(), [(target, Mode::Time, true); 2]);
    }
}

#[test]
fn a_profile_may_change_single_constants() {
    let parsed: Profile = "version = 1\nchip = \"ascend910b\"\n[link]\ngb_per_s = 56\n".parse().unwrap();
    assert_eq!((parsed.get("link.gb_per_s"), parsed.get("link.colour")), (Some((56.0, Provenance::Assumed)), None));
    assert_eq!(Profile::builtin(Target::Ascend910B).with("link.gb_per_s", 56.0).unwrap(), parsed);
}
