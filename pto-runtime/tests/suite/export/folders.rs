//! An export replaces an unchanged export, and nothing else.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pto_runtime::prelude::*;

use super::to_cuda;

#[simt_vf]
fn first(data: Gm<u32>) {
    data[0] = 1;
}

#[simt_vf]
fn second(data: Gm<u32>) {
    data[1] = 2;
}

fn export(folder: &Path, pes: u32) -> Result<()> {
    let outcome = to_cuda(World::new(pes), folder).run(|pe| {
        let data = pe.alloc_zeroed(2)?;
        if pes == 1 {
            first::launch(pe, (1, 1), &data)
        } else {
            second::launch(pe, (1, 1), &data)
        }?;
        data.read()
    });
    outcome.map(drop)
}

/// Every file and folder, by its path within this one.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for child in fs::read_dir(folder).unwrap().map(|child| child.unwrap()) {
        let name = PathBuf::from(child.file_name());
        if child.file_type().unwrap().is_dir() {
            all.extend(
                contents(&child.path()).into_iter().map(|(path, bytes)| (name.join(path), bytes)),
            );
        }
        all.insert(name, fs::read(child.path()).unwrap_or_default());
    }
    all
}

#[test]
fn an_unchanged_export_is_replaced_and_its_build_stays() {
    let parent = tempfile::tempdir().unwrap();
    let [fresh, reused] = ["new/folder", "reused"].map(|name| parent.path().join(name));
    export(&reused, 3).unwrap();
    export(&fresh, 1).unwrap();
    for folder in [&fresh, &reused] {
        fs::create_dir(folder.join("build")).unwrap();
        fs::write(folder.join("build/replay"), "built").unwrap();
    }
    export(&reused, 1).unwrap();
    assert!(contents(&reused) == contents(&fresh));
    assert!(fresh.join("kernels/first.cu").exists());
}

#[test]
fn a_file_of_the_user_is_never_touched() {
    let cases = [
        (false, "notes.txt"),
        (false, "Makefile"),
        (false, "SHA256SUMS"),
        (false, "build/mine"),
        (true, ".hidden"),
        (true, "kernels/mine.cu"),
        (true, "kernels/first.cu"),
        (true, "data/pe0.bin"),
    ];
    for (has_export, name) in cases {
        let folder = tempfile::tempdir().unwrap();
        let (folder, file) = (folder.path(), folder.path().join(name));
        if has_export {
            export(folder, 1).unwrap();
        }
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, "mine").unwrap();
        let (before, error) = (contents(folder), export(folder, 2).unwrap_err());
        assert_eq!(error.code(), "io");
        assert!(error.message().contains(name.trim_end_matches("/mine")), "{error}");
        assert!(contents(folder) == before, "{name}");
        assert_eq!(export(&file, 2).unwrap_err().code(), "io");
    }
}

#[test]
fn a_run_that_fails_leaves_the_earlier_export() {
    let folder = tempfile::tempdir().unwrap();
    export(folder.path(), 1).unwrap();
    let before = contents(folder.path());
    let outcome =
        to_cuda(World::new(1), folder.path()).run(|pe| second::launch(pe, (1, 1), &pe.alloc(1)?));
    assert_eq!(outcome.unwrap_err().code(), "out-of-bounds");
    assert!(contents(folder.path()) == before);
}

#[test]
fn a_file_that_appears_during_the_run_is_not_touched_either() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = to_cuda(World::new(1), folder.path())
        .run(|_| Ok(fs::write(folder.path().join("README.md"), "mine")?));
    assert_eq!(outcome.unwrap_err().code(), "io");
    assert_eq!(contents(folder.path()), [("README.md".into(), b"mine".into())].into());
}

#[test]
fn an_empty_folder_of_the_user_stays() {
    let folder = tempfile::tempdir().unwrap();
    export(folder.path(), 1).unwrap();
    fs::create_dir(folder.path().join("notes")).unwrap();
    assert_eq!(export(folder.path(), 2).unwrap_err().code(), "io");
    assert!(folder.path().join("notes").exists());
}

#[test]
fn other_outputs_cannot_go_into_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let (world, inside) = (to_cuda(World::new(1), folder.path()), folder.path().join("more"));
    for world in [
        world.clone().trace(&inside),
        world.dump([pto_runtime::Dump::Ir]).dump_dir(&inside),
        World::new(1).export("cuda:~/out"),
    ] {
        assert_eq!(world.run(|_| Ok(())).unwrap_err().code(), "invalid-option");
    }
}
