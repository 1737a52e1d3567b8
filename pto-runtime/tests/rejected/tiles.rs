use pto_runtime::prelude::*;

#[vector(target = Ascend910B)]
fn engines_of_a_950(data: Sym<f32>, ccu: Ccu) {
    async_session(tile!(u8, 1, 256), Engine::Urma);
    data.matrix(1, 1).group(0).via(ccu);
}

#[cube]
fn too_large_for_a_910() {
    tile!(f32, 256, 256, Acc);
}

#[vector]
fn mismatched_elements(remote: Sym<f32>, local: Gm<f16>) {
    tload(tile!(f32, 1, 8), local);
    tput(remote, remote, tile!(f32, 1, 8));
}

#[cube]
fn mismatched_shapes() {
    tmatmul(tile!(f32, 16, 16, Acc), tile!(f16, 16, 32, Left), tile!(f16, 16, 16, Right));
}

#[cube]
fn illegal_routes(data: Gm<f32>) {
    let (staged, left) = (tile!(f32, 16, 16, Mat), tile!(f32, 16, 16, Left));
    tload(left, data);
    tmov(staged, left);
    tile!(f32, 16, 16);
}

fn main() {}
