//! The elementary functions of `f32`, on many numbers at once.
//!
//! Exact results must have the bits of Rust's own functions, which call the host's library. That
//! library computes a little more than an `f32` holds, and rounds. So if an estimate lies further
//! from every rounding boundary than the two can differ, both round alike. Only the few numbers for
//! which that is in doubt go to the library.

use std::cell::Cell;
use std::sync::LazyLock;

use crate::{Accuracy, Elementary, InstructionSet, vectorised};

/// The numbers that are estimated together, before any of them is looked at again.
const BATCH: usize = 256;
/// The numbers that one call of [`Elementary::mend`] can take.
const GROUP: usize = u32::BITS as usize;

/// Runs `$work` in vectors, in a copy that was compiled for just this function and this accuracy.
macro_rules! specialised {
    ($function:ident, $accuracy:ident, |$own:ident, $own_accuracy:ident| $work:expr) => {
        specialised!([Exp Ln Sin Cos Tanh Erf] $function, $accuracy, $own, $own_accuracy, $work)
    };
    ([$($name:ident)*] $function:expr, $accuracy:expr, $own:ident, $own_accuracy:ident, $work:expr) => {
        match ($function, $accuracy) {$(
            (Elementary::$name, Accuracy::Exact) => vectorised(#[inline(always)] || {
                let ($own, $own_accuracy) = (Elementary::$name, Accuracy::Exact);
                $work
            }),
            (Elementary::$name, Accuracy::Fast) => vectorised(#[inline(always)] || {
                let ($own, $own_accuracy) = (Elementary::$name, Accuracy::Fast);
                $work
            }),
        )*}
    };
}

impl Elementary {
    /// Every function.
    pub const ALL: [Self; 6] = [Self::Exp, Self::Ln, Self::Sin, Self::Cos, Self::Tanh, Self::Erf];

    /// Whether [`apply`](Self::apply) is quicker than a call of [`of`](Self::of) for each number.
    pub fn is_vectorised(self, accuracy: Accuracy) -> bool {
        let has_fma =
            cfg!(not(target_arch = "x86_64")) || InstructionSet::host() >= InstructionSet::Avx2;
        match (accuracy, self) {
            (Accuracy::Fast, _) => true,
            // Without optimisation, the estimates are far slower than the library.
            (Accuracy::Exact, _) if cfg!(unoptimised) || !has_fma => false,
            (Accuracy::Exact, Self::Erf) => true,
            // The library's error exceeds an ulp, so every number would be in doubt.
            (Accuracy::Exact, Self::Tanh) => false,
            (Accuracy::Exact, Self::Exp | Self::Ln | Self::Sin | Self::Cos) => *HAS_KNOWN_ERRORS,
        }
    }

    /// The function of one number.
    pub fn of(self, accuracy: Accuracy, x: f32) -> f32 {
        if accuracy == Accuracy::Exact {
            return self.by_library(x);
        }
        let y = vectorised(
            #[inline(always)]
            || self.attempt(accuracy, x),
        );
        if y.is_nan() { self.portably(x) } else { y }
    }

    /// Sets each result to the function of its number. The two may be the same cells.
    pub fn apply(self, accuracy: Accuracy, results: &[Cell<f32>], numbers: &[Cell<f32>]) {
        if !self.is_vectorised(accuracy) {
            return results.iter().zip(numbers).for_each(|(y, x)| y.set(self.by_library(x.get())));
        }
        let mut attempts = [0.0; BATCH];
        for (results, numbers) in results.chunks(BATCH).zip(numbers.chunks(BATCH)) {
            specialised!(self, accuracy, |function, accuracy| {
                for (y, x) in attempts.iter_mut().zip(numbers) {
                    *y = function.attempt(accuracy, x.get());
                }
            });
            vectorised(
                #[inline(always)]
                || {
                    for (ys, xs) in
                        attempts.as_chunks_mut::<GROUP>().0.iter_mut().zip(numbers.chunks(GROUP))
                    {
                        if ys.iter().fold(false, |is_left, y| is_left | y.is_nan()) {
                            let left =
                                (0..GROUP).fold(0, |left, n| left | u32::from(ys[n].is_nan()) << n);
                            self.mend(accuracy, xs, ys, left & u32::MAX >> (GROUP - xs.len()));
                        }
                    }
                    results.iter().zip(&attempts).for_each(|(result, &y)| result.set(y));
                },
            );
        }
    }

    /// Replaces each number by its [`attempt`](Self::attempt).
    pub fn attempt_all(self, accuracy: Accuracy, numbers: &mut [f32]) {
        let (halves, rest) = numbers.as_chunks_mut::<{ GROUP / 2 }>();
        specialised!(self, accuracy, |function, accuracy| {
            for half in halves {
                for x in half {
                    *x = function.attempt(accuracy, *x);
                }
            }
            for x in rest {
                *x = function.attempt(accuracy, *x);
            }
        });
    }

    /// Computes, one by one, the results for which [`attempt`](Self::attempt) gave NaN. `left` has a bit for each.
    pub fn mend(
        self,
        accuracy: Accuracy,
        numbers: &[Cell<f32>],
        results: &mut [f32],
        mut left: u32,
    ) {
        while left != 0 {
            let n = left.trailing_zeros() as usize;
            results[n] = match accuracy {
                Accuracy::Exact => self.by_library(numbers[n].get()),
                Accuracy::Fast => self.portably(numbers[n].get()),
            };
            left &= left - 1;
        }
    }

    #[inline(always)]
    fn by_library(self, x: f32) -> f32 {
        match self {
            Self::Exp => x.exp(),
            Self::Ln => x.ln(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tanh => x.tanh(),
            Self::Erf => self.portably(x),
        }
    }

    /// By a library in plain Rust, which is the same on every host.
    fn portably(self, x: f32) -> f32 {
        let function: fn(f64) -> f64 = match self {
            Self::Exp => libm::exp,
            Self::Ln => libm::log,
            Self::Sin => libm::sin,
            Self::Cos => libm::cos,
            Self::Tanh => libm::tanh,
            Self::Erf => libm::erf,
        };
        function(x.into()) as f32
    }
}

/// The margins hold for the functions that glibc has had since version 2.28.
static HAS_KNOWN_ERRORS: LazyLock<bool> = LazyLock::new(|| glibc_version() >= Some((2, 28)));

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "asks the C library")]
fn glibc_version() -> Option<(u32, u32)> {
    // SAFETY: the function returns a static C string.
    let version = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) };
    let mut numbers = version.to_str().ok()?.split('.').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn glibc_version() -> Option<(u32, u32)> {
    None
}
