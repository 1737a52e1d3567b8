use pto_runtime::prelude::*;

#[simt_vf]
fn returns() -> u32 {
    1
}

#[vector]
async fn asynchronous() {}

#[vector]
fn borrows(data: &[u32]) {}

#[simt_vf(bounds = 4)]
fn unknown_option() {}

#[simt_vf(launch_bounds = 2049)]
fn too_many_threads() {}

#[device(simt, vector)]
fn two_modes() {}

#[vector]
fn host_type(name: String) {}

#[device(host)]
fn quiet() {}

#[device]
const LIMIT: u32 = 1;

fn main() {
    ub!(u32, 1);
}
