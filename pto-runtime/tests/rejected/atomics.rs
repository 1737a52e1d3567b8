use pto_runtime::prelude::*;

#[simt_vf]
fn kernel(floats: Gm<f32>, signed: Gm<i32>) {
    atomic_cas(ub!(u64, 1), 0, 1);
    atomic_or(floats, 1.0);
    atomic_inc(signed, 1);
}

fn main() {}
