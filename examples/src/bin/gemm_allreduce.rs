//! Each PE multiplies its own A by a common B, and all end with the sum of the products.
//!
//! Cube blocks put each finished tile on a queue. Vector blocks, on another stream, take tiles off
//! and add them up on the tile's owner, which then sends the sum to everyone.

use std::process::ExitCode;
use std::sync::OnceLock;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use examples::gemm::{Half, Input, Reference, Shape, TILE_M, TILE_N, multiply_tile};
use examples::{Verdict, report};
use pto_runtime::Options;
use pto_runtime::prelude::*;

/// Of each kind. Vector block `b` serves the queue of cube block `b`.
const BLOCKS: usize = 24;

#[device]
fn tile_count(m: usize, n: usize) -> usize {
    m.div_ceil(TILE_M) * n.div_ceil(TILE_N)
}

/// Output tile number `tile` of an `m` by `n` matrix.
#[device]
fn tile_of<B: Global>(matrix: B, tile: usize, (m, n): (usize, usize)) -> View<B> {
    let across = n.div_ceil(TILE_N);
    matrix.matrix(m, n).window_clipped(
        tile / across * TILE_M,
        tile % across * TILE_N,
        TILE_M,
        TILE_N,
    )
}

#[device]
fn owner(tile: usize) -> u32 {
    tile as u32 % n_pes()
}

/// Block `b` makes the tiles `b`, `b + BLOCKS` and so on, so its queue needs only a count.
#[cube]
fn multiply<T: Half>(
    partial: Gm<T>,
    a: Gm<T>,
    b: Gm<T>,
    queued: Gm<u32>,
    (m, k, n): (usize, usize, usize),
) where
    f32: LeavesAs<T, Acc>,
{
    for tile in (block_idx().x as usize..tile_count(m, n)).step_by(BLOCKS) {
        let (row, col) = (tile / n.div_ceil(TILE_N) * TILE_M, tile % n.div_ceil(TILE_N) * TILE_N);
        let rows = a.matrix(m, k).window_clipped(row, 0, TILE_M, k);
        let cols = b.matrix(k, n).window_clipped(0, col, k, TILE_N);
        multiply_tile(tile_of(partial, tile, (m, n)), rows, cols);
        fence();
        tnotify(queued.at(block_idx().x), 1, Update::Add);
    }
}

/// The length of this block's queue once `tile` is on it.
#[device]
fn turn(tile: usize) -> u32 {
    (tile / BLOCKS) as u32 + 1
}

#[device(vector)]
fn add_to_owner<T: Half>(sum: Sym<T>, partial: Gm<T>, tile: usize, size: (usize, usize)) {
    let staging = (tile!(T, 64, TILE_N), tile!(T, 64, TILE_N));
    tput_add(tile_of(sum.on(owner(tile)), tile, size), tile_of(partial, tile, size), staging);
}

#[device(vector)]
fn send_to_all<T: Half>(sum: Sym<T>, tile: usize, size: (usize, usize)) {
    let (own, staging) = (tile_of(sum, tile, size), (tile!(T, 64, TILE_N), tile!(T, 64, TILE_N)));
    for distance in 1..n_pes() {
        tput(own.on((my_pe() + distance) % n_pes()), own, staging);
    }
}

/// The first tile that this block sends to all, and the distance to its next.
#[device]
fn owned_tiles() -> (usize, usize) {
    ((block_idx().x * n_pes() + my_pe()) as usize, BLOCKS * n_pes() as usize)
}

/// Sends no sum until every PE has added all its tiles.
#[vector]
fn reduce_with_barrier<T: Half>(
    sum: Sym<T>,
    partial: Gm<T>,
    queued: Gm<u32>,
    size: (usize, usize),
) {
    let (tiles, (first_owned, stride)) = (tile_count(size.0, size.1), owned_tiles());
    for tile in (block_idx().x as usize..tiles).step_by(BLOCKS) {
        twait(queued.at(block_idx().x), turn(tile), Cmp::Ge);
        add_to_owner(sum, partial, tile, size);
    }
    barrier_all();
    for tile in (first_owned..tiles).step_by(stride) {
        send_to_all(sum, tile, size);
    }
}

/// Counts the PEs that have added to each tile, and sends its sum as soon as all have.
#[vector]
fn reduce_with_counters<T: Half>(
    sum: Sym<T>,
    partial: Gm<T>,
    queued: Gm<u32>,
    added: Sym<u32>,
    size: (usize, usize),
) {
    let (tiles, queue) = (tile_count(size.0, size.1), queued.at(block_idx().x));
    let (mut next, (mut owned, stride)) = (block_idx().x as usize, owned_tiles());
    while next < tiles || owned < tiles {
        if next < tiles && ttest(queue, turn(next), Cmp::Ge) {
            add_to_owner(sum, partial, next, size);
            fence();
            tnotify(added.on(owner(next)).at(next), 1, Update::Add);
            next += BLOCKS;
        } else if owned < tiles && ttest(added.at(owned), n_pes(), Cmp::Ge) {
            send_to_all(sum, owned, size);
            owned += stride;
        } else if next < tiles {
            twait(queue, turn(next), Cmp::Ge);
        } else {
            twait(added.at(owned), n_pes(), Cmp::Ge);
        }
    }
}

/// The vector cores only tell the CCU of each tile, and wait for it.
#[vector(target = Ascend950)]
fn reduce_on_ccu<T: Half>(
    sum: Sym<T>,
    partial: Sym<T>,
    queued: Gm<u32>,
    reduce: Ccu,
    broadcast: Ccu,
    size: (usize, usize),
) {
    let (accumulator, staging) = (tile!(T, 64, TILE_N), tile!(T, 64, TILE_N));
    for tile in (block_idx().x as usize..tile_count(size.0, size.1)).step_by(BLOCKS) {
        twait(queued.at(block_idx().x), turn(tile), Cmp::Ge);
        let (parts, total) =
            (tile_of(partial, tile, size).group(owner(tile)), tile_of(sum, tile, size));
        treduce(parts.via(reduce), total, accumulator, staging, ReduceOp::Sum).wait();
        tbroadcast(total.group(owner(tile)).via(broadcast), total, staging).wait();
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Variant {
    /// Multiply everything, and only then communicate
    Serial,
    /// Overlap, with a barrier before the sums go out
    Barrier,
    /// Overlap, with a counter for each tile
    Counters,
    /// Overlap, with the CCU of an Ascend 950
    Ccu,
}

fn program<T: Half>(
    pe: &Pe,
    variant: Variant,
    shape: Shape,
    reference: &OnceLock<Reference>,
) -> Result<Verdict>
where
    f32: LeavesAs<T, Acc>,
{
    let (Shape { m, k, n }, tiles) = (shape, shape.m.div_ceil(TILE_M) * shape.n.div_ceil(TILE_N));
    let (sum, partial) = (pe.symmetric_zeroed::<T>(m * n)?, pe.symmetric::<T>(m * n)?);
    let (a, b) = (Input::A(pe.id()).upload::<T>(pe, shape)?, Input::B.upload::<T>(pe, shape)?);
    let (queued, added) = (pe.alloc_zeroed::<u32>(BLOCKS)?, pe.symmetric_zeroed::<u32>(tiles)?);

    let compute = pe.stream();
    let communicate = if variant == Variant::Serial { compute.clone() } else { pe.stream() };
    multiply::launch::<T>(&compute, BLOCKS, &partial, &a, &b, &queued, (m, k, n))?;
    match variant {
        Variant::Serial | Variant::Barrier => {
            reduce_with_barrier::launch::<T>(&communicate, BLOCKS, &sum, &partial, &queued, (m, n))
        }
        Variant::Counters => reduce_with_counters::launch::<T>(
            &communicate,
            BLOCKS,
            &sum,
            &partial,
            &queued,
            &added,
            (m, n),
        ),
        Variant::Ccu => {
            let (reduce, broadcast) =
                (pe.ccu(Collective::Reduce(ReduceOp::Sum))?, pe.ccu(Collective::Broadcast)?);
            reduce_on_ccu::launch::<T>(
                &communicate,
                BLOCKS,
                &sum,
                &partial,
                &queued,
                &reduce,
                &broadcast,
                (m, n),
            )
        }
    }?;
    // The bar reads counters that are changing, which is a race.
    if pe.id() == 0 && pe.mode() == Mode::Run {
        show_progress(&compute, &queued, tiles)?;
    }
    pe.synchronize()?;
    pe.barrier_all()?;
    Ok(reference.get_or_init(|| Reference::new(shape, 0..pe.count())).check("sum", &sum.read()?))
}

/// Draws a bar for this PE's tiles, if standard error is a terminal.
fn show_progress(compute: &Stream, queued: &DeviceBuffer<Gm<u32>>, tiles: usize) -> Result<()> {
    let bar = indicatif::ProgressBar::new(tiles as u64);
    while !bar.is_hidden() && !compute.synchronize_for(Duration::from_millis(100))? {
        bar.set_position(queued.read()?.into_iter().map(u64::from).sum());
    }
    bar.finish_and_clear();
    Ok(())
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Bf16,
    F16,
}

/// Multiplies matrices on cube cores while vector cores sum the finished tiles over all PEs.
#[derive(Parser)]
struct Arguments {
    /// How the tiles are summed
    #[arg(long, default_value = "counters")]
    variant: Variant,
    /// The type of the elements
    #[arg(long, default_value = "bf16")]
    dtype: Format,
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { variant, dtype, shape, options } = Arguments::parse();
    let reference = OnceLock::new();
    report(options.world().run(|pe| match dtype {
        Format::Bf16 => program::<bf16>(pe, variant, shape, &reference),
        Format::F16 => program::<f16>(pe, variant, shape, &reference),
    }))
}
