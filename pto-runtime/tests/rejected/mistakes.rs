//! Ordinary mistakes. Each kernel has one.

use pto_runtime::prelude::*;

#[device]
#[derive(Clone, Copy)]
struct Point {
    x: u32,
    y: u32,
}

#[device]
impl Point {
    fn shift(&mut self, by: u32) {
        self.x += by;
    }
}

#[device]
enum Route {
    Drop,
    Local(u32),
}

#[derive(Clone, Copy)]
struct Unmarked(u32);

impl Point {
    fn host_only(&self) {}
}

#[device]
#[repr(C)]
struct Padded(u8, u32);

fn slot(i: u32) -> u32 {
    i * 2
}

#[device]
fn apply(f: impl Fn(u32) -> u32) -> u32 {
    f(1)
}

macro_rules! each_in_a_kernel {
    ($out:ident; $($name:ident $body:block)*) => {$(
        #[vector]
        #[allow(unused)]
        fn $name($out: Gm<u32>) $body
    )*};
}

each_in_a_kernel! { out;
    mixed_integers { if my_pe() < out.len() {} }
    wrong_element { out[0] = 1.5f32; }
    wrong_annotation { let x: f32 = my_pe(); }
    branches_differ { let x = if my_pe() == 0 { 1u32 } else { true }; }
    condition_is_a_number { if my_pe() {} }
    wrong_argument { apply(|x| x == 1); }
    too_few_arguments { Point { x: 1, y: 2 }.shift(); }
    unknown_name { out[0] = missing.len(); }
    unknown_function { missing(1); }
    unknown_field { let p = Point { x: 1, y: 2 }; out[0] = p.z; }
    missing_field { let p = Point { x: 1 }; }
    unknown_method { out[0] = my_pe().squared(); }
    immutable_variable { let x = 1; x = 2; }
    immutable_receiver { let p = Point { x: 1, y: 2 }; p.shift(1); }
    write_through_shared { let mut x = 1; let r = &x; *r = 2; }
    missing_variant { match Route::Local(1) { Route::Drop => {} } }
    refutable_let { let Some(x) = my_pe().checked_sub(1); }
    option_for_number { out[0] = my_pe().checked_sub(1); }
    unmarked_struct { let u = Unmarked(1); }
    unmarked_method { Point { x: 1, y: 2 }.host_only(); }
    unmarked_function { out[0] = slot(1); }
    no_equality { let p = Point { x: 1, y: 2 }; if p == p {} }
    no_addition { let p = Point { x: 1, y: 2 }; let q = p + p; }
    not_iterable { for i in my_pe() {} }
    float_index { out[0.5] = 1; }
    maximum_of_floats { let m = [1.0f32, 2.0].into_iter().max(); }
    padded_element { let b = out.cast::<Padded>(); }
    half_literal { let h = tile!(f16, 1, 16); tmuls(h, h, 0.5); }
    half_operand { let h = (1 as f16) * 0.5; }
    tile_operator { let x = tile!(f32, 4, 8); let z = x + x; }
    tile_index { let x = tile!(u32, 4, 8); out[0] = x[0]; }
    column_operand { let (x, m) = (tile!(f32, 4, 8), tile!(f32, 4, 1)); tsub(x, x, m); }
    number_operand { let x = tile!(f32, 4, 8); tadd(x, x, 1.0f32); }
}

#[cube]
fn zeroed_accumulator() {
    texpands(tile!(f32, 16, 16, Acc), 0.0);
}

fn main() {}
