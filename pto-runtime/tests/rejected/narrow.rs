use pto_runtime::prelude::*;

#[vector]
fn without_a_target() {
    tile!(f8e4m3, 1, 32);
}

#[vector(target = Ascend950)]
fn integers_of_a_910() {
    tile!(i4x2, 1, 32);
}

#[vector(target = Ascend950)]
fn arithmetic(data: Gm<f8e4m3>) {
    data[0] = data[1] + data[2];
    let x = tile!(f8e4m3, 1, 32);
    tadd(x, x, x);
}

#[cube(target = Ascend950)]
fn scales_of_the_wrong_shape() {
    let (a, b) = (tile!(f8e4m3, 16, 64, Left), tile!(f8e4m3, 64, 32, Right));
    let (of_a, of_b) = (tile!(f8e8m0, 16, 2, ScaleLeft), tile!(f8e8m0, 2, 16, ScaleRight));
    tmatmul_mx(tile!(f32, 16, 32, Acc), a, of_a, b, of_b);
}

fn main() {}
