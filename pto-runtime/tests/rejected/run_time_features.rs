//! What needs a heap, a call stack or a table of methods.

use pto_runtime::prelude::*;

#[device]
trait Epilogue {
    fn apply(&self, x: f32) -> f32;
}

#[device]
fn dynamic(epilogue: &dyn Epilogue) {}

#[device]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[vector]
fn vector_macro() {
    let all = vec![1];
}

#[vector]
fn vector_type() {
    let all = Vec::<u32>::new();
}

#[vector]
fn boxed() {
    let one = Box::new(1u32);
}

#[vector]
fn collected() {
    let all: [u32; 4] = (0..4u32).collect();
}

#[device]
struct Borrower<'a>(&'a u32);

#[device]
struct Guard;

#[device]
impl Drop for Guard {
    fn drop(&mut self) {}
}

#[device]
trait WithDefault {
    fn value(&self) -> u32 {
        1
    }
}

impl WithDefault for u32 {}

#[vector]
fn computed_size<const HIDDEN: usize>() {
    let scales = tile!(f32, 1, HIDDEN / 128);
}

fn main() {}
