//! The types and functions that the random programs use. They stand in a crate of their own, so that
//! the programs also test calls from one crate into another.

#![allow(missing_docs, reason = "they only mix numbers, and mean nothing")]

use std::ops::{Add, AddAssign};

use pto_runtime::prelude::*;

#[device(host)]
pub fn mix(a: u32, b: u32) -> u32 {
    (a ^ a >> 7).wrapping_mul(0x9e37_79b1).wrapping_add(b)
}

#[device(host)]
pub fn twice(start: u32, mut f: impl FnMut(u32) -> u32) -> u32 {
    let first = f(start);
    if first.is_multiple_of(3) { first } else { f(first) }
}

/// Gives the old value.
#[device(host)]
pub fn stir(target: &mut u32, by: u32) -> u32 {
    std::mem::replace(target, mix(by, 1))
}

#[device(host)]
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Pair {
    pub a: u32,
    pub b: u32,
}

#[device(host)]
impl Pair {
    pub fn bump(&mut self, by: u32) -> u32 {
        self.a = mix(self.a, by);
        self.b
    }

    pub fn pick(&mut self, first: bool) -> &mut u32 {
        if first { &mut self.a } else { &mut self.b }
    }
}

#[device(host)]
impl Add for Pair {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { a: mix(self.a, other.b), b: mix(other.a, self.b) }
    }
}

#[device(host)]
impl AddAssign for Pair {
    fn add_assign(&mut self, other: Self) {
        *self = other + *self;
    }
}

#[device(host)]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Token {
    Empty,
    Number(u32),
    Both { pair: Pair, extra: Option<u32> },
}

#[device(host)]
pub trait Digest {
    fn digest(&self) -> u32;

    fn small(&self) -> u32 {
        self.digest() % 4
    }
}

#[device(host)]
impl Digest for u32 {
    fn digest(&self) -> u32 {
        *self
    }
}

#[device(host)]
impl Digest for bool {
    fn digest(&self) -> u32 {
        u32::from(*self)
    }
}

#[device(host)]
impl Digest for Pair {
    fn digest(&self) -> u32 {
        mix(self.a, self.b)
    }
}

#[device(host)]
impl Digest for Token {
    fn digest(&self) -> u32 {
        match self {
            Self::Empty => 5,
            Self::Number(number) => mix(*number, 1),
            Self::Both { pair, extra } => mix(pair.digest(), extra.digest()),
        }
    }
}

#[device(host)]
impl<T: Digest> Digest for Option<T> {
    fn digest(&self) -> u32 {
        self.as_ref().map_or(9, |inner| inner.digest())
    }
}

#[device(host)]
impl<T: Digest, const N: usize> Digest for [T; N] {
    fn digest(&self) -> u32 {
        self.iter().map(T::digest).fold(0, mix)
    }
}
