//! The elementary functions of `f32`, on many numbers at once.
//!
//! Exact results must have the bits of Rust's own functions, which call the host's library. That
//! library computes a little more than an `f32` holds, and rounds. So if an estimate lies further
//! from every rounding boundary than the two can differ, both round alike. Only the few numbers for
//! which that is in doubt go to the library.

use std::sync::LazyLock;

use crate::{InstructionSet, estimates, vectorised};

/// The numbers that are estimated together, before any of them is looked at again.
const BATCH: usize = u32::BITS as usize;

/// What a result promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Accuracy {
    /// The bits that Rust's own function gives on this host.
    Exact,
    /// An error under 1 ulp, and the same bits on every host.
    Fast,
}

/// A function that has a vector form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each has the name of Rust's method")]
pub enum Elementary {
    Exp,
    Ln,
    Sin,
    Cos,
    Tanh,
    Erf,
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
            || self.fast(x),
        );
        if y.is_nan() { self.portably(x) } else { y }
    }

    /// Replaces each number by its function.
    #[inline]
    pub fn apply(self, accuracy: Accuracy, numbers: &mut [f32]) {
        macro_rules! each {
            ($($function:ident)*) => {
                match (self, accuracy) {
                    _ if !self.is_vectorised(accuracy) => {
                        numbers.iter_mut().for_each(|x| *x = self.by_library(*x))
                    }
                    $((Self::$function, Accuracy::Fast) => in_batches(
                        numbers,
                        #[inline(always)] |x| Self::$function.fast(x),
                        |x| Self::$function.portably(x),
                    ),
                    (Self::$function, Accuracy::Exact) => in_batches(
                        numbers,
                        #[inline(always)] |x| Self::$function.beyond_doubt(x),
                        |x| Self::$function.by_library(x),
                    ),)*
                }
            };
        }
        each!(Exp Ln Sin Cos Tanh Erf)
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

    #[inline(always)]
    fn estimate(self, x: f32) -> f64 {
        match self {
            Self::Exp => estimates::exp(x),
            Self::Ln => estimates::ln(x),
            Self::Sin => estimates::sin(x),
            Self::Cos => estimates::cos(x),
            Self::Tanh => estimates::tanh(x),
            Self::Erf => estimates::erf(x),
        }
    }

    /// The fast result, or NaN outside the estimate's domain.
    #[inline(always)]
    fn fast(self, x: f32) -> f32 {
        if matches!(self, Self::Exp) { estimates::exp_in_f32(x) } else { self.estimate(x) as f32 }
    }

    /// The library's result, or NaN if that is in doubt.
    #[inline(always)]
    fn beyond_doubt(self, x: f32) -> f32 {
        let y = self.estimate(x);
        // How far the library's result may be from the estimate, before it is rounded.
        let margin: f64 = match self {
            Self::Exp => 1.5e-10 * y,
            Self::Ln => (3e-8 * y.abs()).clamp(0.0, 3e-9),
            // glibc uses a closer polynomial near the extremes than near the zeros.
            Self::Sin | Self::Cos if y.abs() < 0.7072 => 4e-9 * y,
            Self::Sin | Self::Cos => 2e-10,
            Self::Tanh => f64::NAN,
            Self::Erf => 1e-11 * y,
        };
        let [inner, outer] = [(y - margin) as f32, (y + margin) as f32];
        if inner == outer { outer } else { f32::NAN }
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

/// Applies `quick` in vectors, and `careful` to each number of which that made a NaN.
#[inline(always)]
fn in_batches(numbers: &mut [f32], quick: impl Fn(f32) -> f32, careful: impl Fn(f32) -> f32) {
    vectorised(
        #[inline(always)]
        || {
            let (batches, rest) = numbers.as_chunks_mut::<BATCH>();
            for batch in batches {
                one_batch(batch, &quick, &careful);
            }
            if !rest.is_empty() {
                last_batch(rest, &quick, &careful);
            }
        },
    );
}

#[inline(never)]
fn last_batch(rest: &mut [f32], quick: &impl Fn(f32) -> f32, careful: &impl Fn(f32) -> f32) {
    let mut padded = [1.0; BATCH];
    padded[..rest.len()].copy_from_slice(rest);
    vectorised(
        #[inline(always)]
        || one_batch(&mut padded, quick, careful),
    );
    rest.copy_from_slice(&padded[..rest.len()]);
}

#[inline(always)]
fn one_batch(batch: &mut [f32; BATCH], quick: &impl Fn(f32) -> f32, careful: &impl Fn(f32) -> f32) {
    let mut left: u32 = 0;
    for (n, x) in batch.iter_mut().enumerate() {
        let y = quick(*x);
        left |= u32::from(y.is_nan()) << n;
        *x = if y.is_nan() { *x } else { y };
    }
    while left != 0 {
        let x = &mut batch[left.trailing_zeros() as usize];
        *x = careful(*x);
        left &= left - 1;
    }
}
