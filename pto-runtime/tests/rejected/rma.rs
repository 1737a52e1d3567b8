use pto_runtime::prelude::*;

#[simt_vf]
fn private_remote_side(private: Gm<u32>, shared: Sym<u32>) {
    put(private, shared, 1, 0);
    g(ub!(u32, 1), 0);
}

#[simt_vf]
fn packed_elements(pairs: Sym<half2>) {
    warp::get(pairs, pairs, 1, 0);
}

#[simt_vf]
fn odd_width(data: Sym<u8>) {
    put_bits::<24>(data, data, 1, 0);
}

fn main() {}
