//! Export, as far as no tool but Rust is needed. The package `examples` has the tests that build and run the text.

mod ascend;
mod ascend_refusals;
mod divergent;
mod folders;
mod ordering;
mod refusals;
mod text;

use std::path::Path;

use pto_runtime::prelude::*;

fn exporting(world: World, platform: &str, folder: &Path) -> World {
    world.quiet(true).export(format!("{platform}:{}", folder.display()))
}

fn to_cuda(world: World, folder: &Path) -> World {
    exporting(world, "cuda", folder)
}

/// One error must name each marked line of the source, with the mark's phrase, and no other line.
fn assert_refused(platform: &str, program: fn(&Pe) -> Result<()>, (file, source): (&str, &str)) {
    let parent = tempfile::tempdir().unwrap();
    let error =
        exporting(World::new(2), platform, &parent.path().join("out")).run(program).unwrap_err();
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);

    let (report, place) = (error.to_string(), format!("{file}:"));
    let mut reported = Vec::from_iter(report.split("error[").skip(1).map(|one| {
        let line = one
            .split("--> ")
            .nth(1)
            .and_then(|rest| rest.split(place.as_str()).nth(1))
            .and_then(|place| place.split(':').next());
        (line.expect(one).parse::<usize>().unwrap(), one.lines().next().unwrap())
    }));
    let mark = "// Refused: ";
    for (line, text) in (1..).zip(source.lines()) {
        if let Some((_, phrase)) = text.split_once(mark) {
            assert!(
                reported.iter().any(|&(at, message)| at == line && message.contains(phrase)),
                "line {line}:\n{report}"
            );
            reported.retain(|&(at, _)| at != line);
        }
    }
    assert_eq!(reported, []);
}

/// With `--export`, the simulator runs what the passes have made of a kernel.
#[test]
fn lanes_that_leave_stepwise_compute_the_same() {
    let (folder, seeds) = (tempfile::tempdir().unwrap(), divergent::seeds(24));
    let program =
        |pe: &Pe| seeds.iter().map(|&seed| divergent::run(pe, seed)).collect::<Result<Vec<_>>>();
    let [expected, found] = [World::new(1), to_cuda(World::new(1), folder.path())]
        .map(|world| world.run(program).unwrap().remove(0));
    for (seed, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert_eq!(found, expected, "seed {seed}");
    }
    let kernels = std::fs::read_dir(folder.path().join("kernels")).unwrap();
    let texts = kernels.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    assert!(texts.filter(|text| text.contains("leaving")).count() >= seeds.len() / 4);
}
