//! Chooses among copies of one loop that were compiled for different vector widths.

#![cfg_attr(
    target_arch = "x86_64",
    expect(unsafe_code, reason = "calls code for extensions once the host is known to have them")
)]

use std::sync::LazyLock;

/// A level of vector extensions. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InstructionSet {
    /// What every processor of the host's architecture has.
    Baseline,
    /// x86-64-v3: vectors of 256 bits, with FMA and conversions of `f16`.
    Avx2,
    /// x86-64-v4: vectors of 512 bits, with masks.
    Avx512,
}

impl InstructionSet {
    /// Every level, from the narrowest.
    pub const ALL: [Self; 3] = [Self::Baseline, Self::Avx2, Self::Avx512];

    /// Its name in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
        }
    }

    /// The widest that this process uses. Tests name a narrower one in `PTO_TEST_INSTRUCTIONS`.
    #[inline]
    pub fn host() -> Self {
        static HOST: LazyLock<InstructionSet> = LazyLock::new(|| {
            let limit = std::env::var("PTO_TEST_INSTRUCTIONS").unwrap_or_default();
            let named = InstructionSet::ALL.into_iter().find(|set| set.name() == limit);
            detect().min(named.unwrap_or(InstructionSet::Avx512))
        });
        *HOST
    }

    /// Whether the host's widest vectors multiply bytes. `PTO_TEST_NO_VNNI` hides that from tests.
    #[cfg(target_arch = "x86_64")]
    pub fn has_vnni() -> bool {
        static HAS_VNNI: LazyLock<bool> = LazyLock::new(|| match InstructionSet::host() {
            _ if std::env::var_os("PTO_TEST_NO_VNNI").is_some() => false,
            InstructionSet::Baseline => false,
            InstructionSet::Avx2 => is_x86_feature_detected!("avxvnni"),
            InstructionSet::Avx512 => is_x86_feature_detected!("avx512vnni"),
        });
        *HAS_VNNI
    }
}

#[cfg(target_arch = "x86_64")]
fn detect() -> InstructionSet {
    macro_rules! has {
        ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    if !has!("avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe" "popcnt") {
        InstructionSet::Baseline
    } else if has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl") {
        InstructionSet::Avx512
    } else {
        InstructionSet::Avx2
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn detect() -> InstructionSet {
    InstructionSet::Baseline
}

/// Runs `work` with the host's widest vectors. Only code that is inlined into it gets them, so a
/// large closure needs `#[inline(always)]`, and so do the functions that it calls.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,f16c,fma,lzcnt,popcnt")]
        fn avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt")]
        fn avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        match InstructionSet::host() {
            // SAFETY: the host has these extensions.
            InstructionSet::Avx512 => return unsafe { avx512(work) },
            // SAFETY: as above.
            InstructionSet::Avx2 => return unsafe { avx2(work) },
            InstructionSet::Baseline => {}
        }
    }
    work()
}
