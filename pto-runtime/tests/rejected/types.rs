use pto_runtime::prelude::*;

fn on_host() -> u32 {
    1
}

#[simt_vf]
fn kernel(data: Gm<u32>, scale: f32) {
    data[0] = scale;
    data[scale] = 1;
    scale = 2.0;
    data[1] = on_host();
    data[2] = data[3].checked_add(1);
    let _ = scale as bool;
}

fn main() {}
