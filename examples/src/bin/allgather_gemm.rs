//! Each PE holds some rows of A, and needs the product of all of A and B.
//!
//! Vector blocks send the rows band by band. Cube blocks start on their own PE's rows, and take
//! each other band as it arrives.

use std::process::ExitCode;
use std::sync::OnceLock;

use clap::Parser;
use examples::gemm::{
    ALIGNMENT, Input, Reference, Shape, TILE_M, TILE_N, multiply_tile, padded_matrix,
};
use examples::{Verdict, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const CUBE_BLOCKS: usize = 24;

/// Where the rows from the PE `source` start, in a buffer of which each PE has an equal share.
#[device]
fn share(len: usize, source: usize) -> usize {
    source * (len / n_pes() as usize)
}

/// Block `d` sends to the PE `d` further on.
#[vector]
fn send_rows(all_rows: Sym<bf16>, arrived: Sym<u32>, a: Gm<bf16>, (m, k): (usize, usize)) {
    let staging = (tile!(bf16, 64, 256), tile!(bf16, 64, 256));
    let peer = (my_pe() + block_idx().x) % n_pes();
    let inbox = all_rows.on(peer).at(share(all_rows.len(), my_pe() as usize)).matrix(m, k);
    for row in (0..m).step_by(TILE_M) {
        tput(
            inbox.window_clipped(row, 0, TILE_M, k),
            a.matrix(m, k).window_clipped(row, 0, TILE_M, k),
            staging,
        );
        fence();
        tnotify(arrived.on(peer).at(my_pe()), 1, Update::Add);
    }
}

#[cube]
fn multiply(
    c: Gm<bf16>,
    all_rows: Gm<bf16>,
    arrived: Gm<u32>,
    b: Gm<bf16>,
    (m, k, n): (usize, usize, usize),
) {
    let (down, across) = (m.div_ceil(TILE_M), n.div_ceil(TILE_N));
    for tile in (block_idx().x as usize..n_pes() as usize * down * across).step_by(CUBE_BLOCKS) {
        let source = (my_pe() as usize + tile / across / down) % n_pes() as usize;
        let (band, col) = (tile / across % down, tile % across * TILE_N);
        twait(arrived.at(source), band as u32, Cmp::Gt);
        multiply_tile(
            padded_matrix(c.at(share(c.len(), source)), m, n).window_clipped(
                band * TILE_M,
                col,
                TILE_M,
                TILE_N,
            ),
            all_rows.at(share(all_rows.len(), source)).matrix(m, k).window_clipped(
                band * TILE_M,
                0,
                TILE_M,
                k,
            ),
            b.matrix(k, n).window_clipped(0, col, k, TILE_N),
        );
    }
}

fn program(pe: &Pe, shape: Shape, references: &OnceLock<Vec<Reference>>) -> Result<Verdict> {
    let (Shape { m, k, n }, pes) = (shape, pe.count() as usize);
    let (rows_len, result_len) = ((m * k).next_multiple_of(ALIGNMENT), m * shape.pitch());
    let (all_rows, arrived) =
        (pe.symmetric::<bf16>(pes * rows_len)?, pe.symmetric_zeroed::<u32>(pes)?);
    let c = pe.alloc_zeroed::<bf16>(pes * result_len)?;
    let (a, b) =
        (Input::A(pe.id()).upload::<bf16>(pe, shape)?, Input::B.upload::<bf16>(pe, shape)?);
    send_rows::launch(pe.stream(), pes, &all_rows, &arrived, &a, (m, k))?;
    multiply::launch(pe, CUBE_BLOCKS, &c, &all_rows, &arrived, &b, (m, k, n))?;
    pe.synchronize()?;
    if !pe.has_data() {
        return Ok(Ok(()));
    }
    let references = references.get_or_init(|| {
        (0..pe.count()).map(|source| Reference::new(shape, source..source + 1)).collect()
    });
    let c = c.read()?;
    Ok((0..)
        .zip(references)
        .zip(c.chunks(result_len))
        .try_for_each(|((source, reference), rows)| reference.check(&format!("c[{source}]"), rows)))
}

/// Gathers the rows of A from all PEs while multiplying those that have arrived.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let (Arguments { shape, options }, references) = (Arguments::parse(), OnceLock::new());
    run(&options.world(), |pe| program(pe, shape, &references))
}
