//! Every example at awkward sizes, in worlds of awkward sizes, and over and over.

use super::{SMALL, assert_succeeds, run};

const PES: [u32; 5] = [1, 2, 3, 5, 8];

/// A command that lacks a size, the least that it takes, and how much a tile or a block holds.
const SIZED: [(&str, usize, usize); 27] = [
    ("peer_exchange --len", 0, 256),
    ("claim_task --threads", 1, 128),
    ("hash_table --keys", 0, 128),
    ("moe --tokens", 1, 32),
    ("moe_fp8 --rounds 3 --tokens", 1, 4),
    ("ll_allreduce --launches 2 --hidden", 1, 64),
    ("halo --iterations 2 --cols 3 --rows", 1, 128),
    ("halo --iterations 2 --rows 2 --cols", 1, 128),
    ("tile_put --cols 5 --rows", 0, 16),
    ("tile_put --rows 3 --cols", 0, 256),
    ("async_put --len", 0, 4096),
    ("kv_transfer --pages", 1, 4),
    ("kv_transfer --layers", 1, 3),
    ("collectives --rows", 0, 16),
    ("collectives --ccu --rows", 0, 16),
    ("allreduce --algorithm one-shot --len", 0, 8192),
    ("allreduce --algorithm two-shot --len", 0, 8192),
    ("allreduce --algorithm ring --len", 0, 8192),
    ("hierarchical_allreduce --len", 0, 8),
    ("gemm_allreduce --variant serial --k 2 --n 3 --m", 1, 128),
    ("gemm_allreduce --variant barrier --k 2 --n 3 --m", 1, 128),
    ("gemm_allreduce --variant ccu --k 2 --m 3 --n", 1, 256),
    ("gemm_allreduce --k 2 --m 3 --n", 1, 256),
    ("gemm_allreduce --m 2 --n 3 --k", 1, 256),
    ("allgather_gemm --k 2 --n 3 --m", 1, 128),
    ("allgather_gemm --k 2 --m 3 --n", 1, 256),
    ("allgather_gemm --m 2 --n 3 --k", 1, 256),
];

#[test]
fn every_example_succeeds_at_the_edges_of_a_tile() {
    for (line, least, tile) in SIZED {
        for (size, pes) in
            [0, 1, tile - 1, tile + 1].into_iter().flat_map(|size| PES.map(|pes| (size, pes)))
        {
            let line = format!("{line} {size} --pes {pes} --workers 3");
            if size < least {
                assert_eq!(run(&line).0, 2, "{line}");
            } else {
                assert_succeeds(&line, pes);
            }
        }
    }
}

#[test]
#[ignore = "takes minutes; best with `--release`"]
fn every_example_succeeds_200_times() {
    for line in SMALL.into_iter().filter(|&line| line != "bandwidth") {
        for pes in PES.into_iter().cycle().take(200) {
            assert_succeeds(&format!("{line} --pes {pes} --workers 4"), pes);
        }
    }
}
