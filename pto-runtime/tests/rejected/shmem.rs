use pto_runtime::prelude::*;

#[vector]
fn kernel(team: Team, words: Sym<u32>, floats: Sym<f32>, private: Gm<u32>) {
    put(words, words, 1, team.my_rank());
    broadcast(team, words, words, 1, my_pe());
    put(words.on(1), words, 1, 1);
    wait_until(words.on(1), Cmp::Eq, 1);
    signal_op(floats, 1.0, Update::Set, 1);
    amo::add(private, 1, 1);
    xor_reduce(team, floats, floats, 1);
    warp::barrier(team);
    nvshmem::nvshmem_float_put(words, floats, 1, 1);
}

fn main() {}
