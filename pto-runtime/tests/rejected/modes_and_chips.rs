use pto_runtime::prelude::*;

#[simt_vf(target = Ascend910B)]
fn simt_on_a_910() {}

#[simt_vf]
fn threads() {}

#[vector(target = Ascend910C)]
fn calls_simt_on_a_910() {
    vf_call!(dim3(32, 1, 1), threads());
}

#[vector]
fn calls_simt_on_any_chip() {
    vf_call!(dim3(32, 1, 1), threads());
}

#[simt_vf]
fn calls_simt_from_simt() {
    vf_call!(dim3(32, 1, 1), threads());
}

#[device]
fn needs_simt() {
    sync_threads();
}

fn main() {}
