//! The interface of commit 3d45c35. That commit wrote the files in `ir` and `profiles`.

use std::path::{Path, PathBuf};

use pto_runtime::prelude::*;
use pto_runtime::Ir;

const PES: u32 = 3;

/// A test of one kernel on three PEs: `name: [simt N | vector | cube ..] -> T, files F; |names|
/// (parameters = arguments) { setup } value => expected; ..`
///
/// Every thread computes each value, and the host each expected one. Both know the PE, its
/// neighbours and the thread by the given names. `ir` holds `F` stored forms of the kernel, which
/// must give the same values.
macro_rules! rows {
    ($name:ident: [simt $threads:literal] $($rest:tt)*) => {
        rows!(@ $name [simt_vf] (1, $threads), $threads, thread_idx().x, $($rest)*);
    };
    ($name:ident: [$($attribute:tt)*] $($rest:tt)*) => {
        rows!(@ $name [$($attribute)*] 1, 1, 0u32, $($rest)*);
    };
    (@ $name:ident [$($attribute:tt)*] $grid:expr, $threads:literal, $thread:expr, -> $out:ident, files $files:literal;
     |$pe:ident, $me:ident, $next:ident, $prev:ident, $t:ident| ($($parameter:ident: $ty:ty = $argument:expr),*)
     { $($setup:tt)* } $($value:expr => $expected:expr;)*) => {
        #[test]
        fn $name() {
            #[$($attribute)*]
            fn $name(found: Gm<$out> $(, $parameter: $ty)*) {
                let ($me, $t) = (my_pe(), $thread);
                let ($next, $prev) = (($me + 1) % 3, ($me + 2) % 3);
                $($setup)*
                let mut cell = $t;
                $(
                    found[cell] = ($value) as $out;
                    cell += $threads;
                )*
            }

            let labels = [$(stringify!($value)),*];
            $crate::v3d45c35::in_every_form(stringify!($name), $files, &|$pe, stored| {
                let ($me, $next, $prev) = ($pe.id(), ($pe.id() + 1) % 3, ($pe.id() + 2) % 3);
                let found = $pe.alloc::<$out>(labels.len() * $threads)?;
                $(let $parameter = $argument;)*
                $pe.barrier_all()?;
                match stored {
                    None => $name::launch($pe, $grid, &found $(, &$parameter)*)?,
                    Some(ir) => ir.launch($pe, 1, $threads, &[(&found).into() $(, (&$parameter).into())*])?,
                }
                $pe.barrier_all()?;
                let found = found.read()?;
                for $t in 0..$threads as u32 {
                    let expected = [$(($expected) as $out),*];
                    for (row, label) in labels.iter().enumerate() {
                        // As text, one NaN equals another, and the two zeros differ.
                        let [found, expected] = [found[row * $threads + $t as usize], expected[row]].map(|x| format!("{x:?}"));
                        assert_eq!(found, expected, "PE {}, thread {}: {label}", $me, $t);
                    }
                }
                Ok(())
            });
        }
    };
}

/// `rows!` in which each value is expected to be what it is in plain Rust. The inputs depend on the thread.
macro_rules! like_rust {
    ($name:ident -> $out:ident, files $files:literal; |$t:ident| $inputs:pat = $values:expr; $($value:expr),* $(,)?) => {
        rows! { $name: [simt 8] -> $out, files $files; |pe, me, next, prev, $t| () { let $inputs = $values; }
            $($value => { let $inputs = $values; $value };)*
        }
    };
}

mod faults;
mod host;
mod language;
mod options;
mod shmem;
mod threads;
mod tiles;
mod vendor;

fn stored(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/v3d45c35").join(path)
}

/// An empty folder for one test's files.
fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("v3d45c35-runtime").join(name);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// The program asserts its own results.
fn in_every_mode(pes: u32, program: impl Fn(&Pe) -> Result<()> + Sync) {
    for mode in [Mode::Run, Mode::Check, Mode::Time] {
        if let Err(error) = World::new(pes).mode(mode).quiet(true).run(&program) {
            panic!("in {mode:?}: {error}");
        }
    }
}

/// Runs a program with its kernel in Rust, and then with each file `ir/NAME.*` in its place.
fn in_every_form(name: &str, files: usize, program: &(dyn Fn(&Pe, Option<&Ir>) -> Result<()> + Sync)) {
    in_every_mode(PES, |pe| program(pe, None));
    let all = std::fs::read_dir(stored("ir")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let own = Vec::from_iter(all.filter(|file| file.starts_with(&format!("{name}."))));
    assert_eq!(own.len(), files);
    for file in own {
        let ir = Ir::read(&std::fs::read_to_string(stored("ir").join(&file)).unwrap(), &file).unwrap();
        ir.verify().unwrap();
        assert!(ir.to_string().parse::<Ir>().unwrap() == ir, "{file} does not read back");
        let world = World::new(PES).target(ir.target().unwrap_or(Target::Ascend950));
        if let Err(error) = world.run(|pe| program(pe, Some(&ir))) {
            panic!("{file}: {error}");
        }
    }
}

fn private<'w, T: Element>(pe: &Pe<'w>, data: &[T]) -> Result<DeviceBuffer<'w, Gm<T>>> {
    let buffer = pe.alloc(data.len())?;
    buffer.write(data)?;
    Ok(buffer)
}

/// A symmetric buffer that every PE has filled before any goes on.
fn shared<'w, T: Element>(pe: &Pe<'w>, data: &[T]) -> Result<DeviceBuffer<'w, Sym<T>>> {
    let buffer = pe.symmetric(data.len())?;
    buffer.write(data)?;
    pe.barrier_all()?;
    Ok(buffer)
}

/// Element `i` of what `pe` sends.
fn item(pe: u32, i: u32) -> i32 {
    (pe * 10 + i + 1) as i32
}

fn items(pe: u32) -> Vec<i32> {
    (0..8).map(|i| item(pe, i)).collect()
}

/// Five elements as the digits of one number, so that a row can hold them.
#[device]
fn five(buffer: impl Buffer<Element = i32>) -> i64 {
    let mut digits = 0i64;
    for i in 0..5 {
        digits = digits * 4096 + buffer[i] as i64;
    }
    digits
}

/// What `five` gives for these elements, and then zeros.
fn digits(elements: &[i32]) -> i64 {
    (0..5).fold(0, |digits, i| digits * 4096 + i64::from(*elements.get(i).unwrap_or(&0)))
}
