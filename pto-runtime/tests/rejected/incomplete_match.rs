use pto_runtime::prelude::*;

#[vector]
fn kernel(data: Gm<u8>) {
    data[0] = match data[1] {
        0 => 1,
        1..=254 => 2,
    };
}

fn main() {}
