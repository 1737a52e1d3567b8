//! Runs one body both as a kernel and as plain Rust, and compares.

use std::fmt::Debug;

use pto_runtime::prelude::*;

pub(crate) const MODES: [Mode; 3] = [Mode::Run, Mode::Check, Mode::Time];
/// For a program that check mode rightly refuses.
pub(crate) const UNCHECKED: [Mode; 2] = [Mode::Run, Mode::Time];
const LANE_WIDTHS: [u32; 5] = [1, 4, 8, 16, 32];
/// Not a multiple of any width, so that every launch has a short last group.
pub(crate) const THREADS: u32 = 101;

/// A type with values worth testing.
pub(crate) trait Sample: Element {
    fn edges() -> Vec<Self>;
    fn random(random: &mut fastrand::Rng) -> Self;
}

macro_rules! integer_samples {
    ($($ty:ident)*) => {$(
        impl Sample for $ty {
            fn edges() -> Vec<Self> {
                vec![0, 1, 2, 7, 33, !0, !1, $ty::MIN, $ty::MIN + 1, $ty::MAX, $ty::MAX - 1, $ty::MAX / 2 + 1]
            }

            fn random(random: &mut fastrand::Rng) -> Self {
                random.$ty(..) >> random.u32(..$ty::BITS)
            }
        }
    )*};
}

integer_samples!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

macro_rules! float_samples {
    ($($ty:ident: $from:expr;)*) => {$(
        impl Sample for $ty {
            fn edges() -> Vec<Self> {
                [0.0, -0.0, 1.0, -1.5, 2.5, 300.0, 3e9, -1e19, 1e-40, f64::INFINITY, -f64::INFINITY, f64::NAN].map($from).into()
            }

            fn random(random: &mut fastrand::Rng) -> Self {
                $from((random.f64() - 0.5) * 2f64.powi(random.i32(-4..20)))
            }
        }
    )*};
}

float_samples! {
    f16: f16::from_f64;
    bf16: bf16::from_f64;
    f32: |x: f64| x as f32;
    f64: |x: f64| x;
    half2: |x: f64| half2::new(f16::from_f64(x), f16::from_f64(3.0 - x));
    bf16x2: |x: f64| bf16x2::new(bf16::from_f64(x), bf16::from_f64(3.0 - x));
}

pub(crate) type Private<'w, T> = DeviceBuffer<'w, Gm<T>>;

pub(crate) fn upload<'w, T: Element>(pe: &Pe<'w>, data: &[T]) -> Result<Private<'w, T>> {
    let buffer = pe.alloc(data.len())?;
    buffer.write(data)?;
    Ok(buffer)
}

pub(crate) trait InModes {
    /// Runs in each mode. All must give the same values, or errors with the same code.
    fn run_in<T: Send + Debug>(
        &self,
        modes: &[Mode],
        program: impl Fn(&Pe) -> Result<T> + Sync,
    ) -> Result<Vec<T>>;

    #[track_caller]
    fn run_in_every_mode<T: Send + Debug>(
        &self,
        program: impl Fn(&Pe) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.run_in(&MODES, program)
    }
}

impl InModes for World {
    #[track_caller]
    fn run_in<T: Send + Debug>(
        &self,
        modes: &[Mode],
        program: impl Fn(&Pe) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run = |mode| self.clone().mode(mode).quiet(true).run(&program);
        // As text, one NaN equals another, and the two zeros differ.
        let text = |result: &Result<Vec<T>>| {
            format!("{:?}", result.as_ref().map_err(|error| error.code()))
        };
        let first = run(modes[0]);
        let expected = text(&first);
        for &mode in &modes[1..] {
            let other = run(mode);
            assert!(
                text(&other) == expected,
                "{mode:?} gives {other:?}\nbut {:?} gives {first:?}",
                modes[0]
            );
        }
        first
    }
}

/// Runs a world of one PE, in every mode.
#[track_caller]
pub(crate) fn on_one_pe<T: Send + Debug>(program: impl Fn(&Pe) -> Result<T> + Sync) -> Result<T> {
    on_one_pe_in(&MODES, program)
}

#[track_caller]
pub(crate) fn on_one_pe_in<T: Send + Debug>(
    modes: &[Mode],
    program: impl Fn(&Pe) -> Result<T> + Sync,
) -> Result<T> {
    Ok(World::new(1).run_in(modes, program)?.remove(0))
}

/// Runs a world of one PE, in run mode only.
#[track_caller]
pub(crate) fn in_run_mode<T: Send + Debug>(program: impl Fn(&Pe) -> Result<T> + Sync) -> Result<T> {
    on_one_pe_in(&[Mode::Run], program)
}

/// `full` in run mode, where workers contend, and a tenth in the slower modes, which have one worker.
pub(crate) fn scaled(pe: &Pe, full: u32) -> u32 {
    if pe.mode() == Mode::Run { full } else { full / 10 }
}

/// Compares at every width and in every mode, on the inputs for which plain Rust does not panic.
pub(crate) fn compare<T: Sample, R: Element, const N: usize>(
    plain: fn(T, T) -> [R; N],
    launch: fn(&Pe, u32, &Private<T>, &Private<T>, &Private<R>) -> Result<()>,
) {
    let mut random = fastrand::Rng::with_seed(7);
    let edges = T::edges().into_iter().flat_map(|x| T::edges().into_iter().map(move |y| (x, y)));
    let pairs = edges.chain((0..300).map(|_| (T::random(&mut random), T::random(&mut random))));
    let outcome = |(x, y)| {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| (x, (y, plain(x, y))))).ok()
    };
    let (xs, (ys, expected)): (Vec<_>, (Vec<_>, Vec<_>)) = pairs.filter_map(outcome).unzip();
    assert!(xs.len() > 40, "too few inputs are valid");
    let widths =
        LANE_WIDTHS.map(|lanes| (Mode::Run, World::new(1).lanes(lanes), lanes.to_string()));
    let modes = [Mode::Check, Mode::Time].map(|mode| (mode, World::new(1), "the default".into()));
    for (mode, world, lanes) in widths.into_iter().chain(modes) {
        let found = world.mode(mode).quiet(true).run(|pe| {
            let output = pe.alloc::<R>(N * xs.len())?;
            launch(
                pe,
                (xs.len() as u32).div_ceil(THREADS),
                &upload(pe, &xs)?,
                &upload(pe, &ys)?,
                &output,
            )?;
            output.read()
        });
        for (position, found) in found.unwrap()[0].iter().enumerate() {
            let (item, i) = (position / xs.len(), position % xs.len());
            // As text, one NaN equals another, and the two zeros differ.
            let (found, expected) = (format!("{found:?}"), format!("{:?}", expected[i][item]));
            assert_eq!(
                found, expected,
                "item {item} for x = {:?}, y = {:?} in {mode:?} at {lanes} lanes",
                xs[i], ys[i]
            );
        }
    }
}

/// `like_rust! { name(x, y: T) -> [R; N] { body } }` is a test that the body means the same in a SIMT
/// kernel as in plain Rust. After `everywhere:`, the bodies are also tried in vector and cube kernels.
macro_rules! like_rust {
    (everywhere: $($name:ident $inputs:tt -> $outputs:tt $body:block)*) => {
        $(like_rust!(@one [vector cube] $name $inputs -> $outputs $body);)*
    };
    (@one [$($kind:ident)*] $name:ident($x:ident, $y:ident: $input:ty) -> [$output:ty; $count:literal] $body:block) => {
        #[test]
        #[allow(unused_variables)]
        fn $name() {
            fn plain($x: $input, $y: $input) -> [$output; $count] $body

            #[device]
            fn staged($x: $input, $y: $input) -> [$output; $count] $body

            #[device]
            fn one_pair(i: usize, xs: Gm<$input>, ys: Gm<$input>, output: Gm<$output>) {
                let results = staged(xs[i], ys[i]);
                for item in 0..results.len() {
                    output[item * xs.len() + i] = results[item];
                }
            }

            #[simt_vf]
            fn kernel(xs: Gm<$input>, ys: Gm<$input>, output: Gm<$output>) {
                let i = (block_idx().x * block_dim().x + thread_idx().x) as usize;
                if i < xs.len() {
                    one_pair(i, xs, ys, output);
                }
            }

            assert_eq!(kernel::ir().to_string().parse::<pto_runtime::Ir>().unwrap(), kernel::ir());
            $crate::oracle::compare(plain, |pe, blocks, xs, ys, output| {
                kernel::launch(pe, (blocks, $crate::oracle::THREADS), xs, ys, output)
            });
            $({
                #[$kind]
                fn serial(xs: Gm<$input>, ys: Gm<$input>, output: Gm<$output>) {
                    (0..xs.len()).for_each(|i| one_pair(i, xs, ys, output));
                }

                $crate::oracle::compare(plain, |pe, _, xs, ys, output| serial::launch(pe, 1, xs, ys, output));
            })*
        }
    };
    ($($name:ident $inputs:tt -> $outputs:tt $body:block)*) => {
        $(like_rust!(@one [] $name $inputs -> $outputs $body);)*
    };
}

pub(crate) use like_rust;

/// Runs a program, which asserts its own results, in every mode and in worlds of at least
/// `least` PEs.
pub(crate) fn in_every_world(least: u32, program: impl Fn(&Pe) -> Result<()> + Sync) {
    for pes in [1, 2, 3, 4, 8].into_iter().filter(|&pes| pes >= least) {
        for workers in [1, 3] {
            World::new(pes).workers(workers).run(&program).unwrap();
        }
        // These modes are slower, so they get only the smallest world and one of an odd size.
        if pes == least || pes == 3 {
            World::new(pes).run_in(&[Mode::Check, Mode::Time], &program).unwrap();
        }
    }
}

/// A symmetric buffer that every PE has filled before any goes on.
pub(crate) fn shared<'w, T: Element>(pe: &Pe<'w>, data: &[T]) -> Result<DeviceBuffer<'w, Sym<T>>> {
    let buffer = pe.symmetric(data.len())?;
    buffer.write(data)?;
    pe.barrier_all()?;
    Ok(buffer)
}
