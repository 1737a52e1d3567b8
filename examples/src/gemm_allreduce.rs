//! Each PE multiplies its own A by a common B, and all end with the sum of the products.
//!
//! Cube blocks put each finished tile on a queue. Vector blocks, on another stream, take tiles off
//! and add them up on the tile's owner, which then sends the sum to everyone.

use pto_runtime::prelude::*;

use crate::gemm::{Half, Input, Shape, TILE_M, TILE_N, multiply_tile, padded_matrix};

const VECTOR_BLOCKS: usize = 24;

#[device]
fn tile_count(m: usize, n: usize) -> usize {
    m.div_ceil(TILE_M) * n.div_ceil(TILE_N)
}

/// Output tile number `tile` of an `m` by `n` matrix.
#[device]
fn tile_of<B: Global>(matrix: B, tile: usize, (m, n): (usize, usize)) -> View<B> {
    let across = n.div_ceil(TILE_N);
    padded_matrix(matrix, m, n).window_clipped(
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

/// The blocks take the tiles in turn, so the queue of each needs only a count.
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
    for tile in (block_idx().x as usize..tile_count(m, n)).step_by(queued.len()) {
        let (row, col) = (tile / n.div_ceil(TILE_N) * TILE_M, tile % n.div_ceil(TILE_N) * TILE_N);
        let rows = a.matrix(m, k).window_clipped(row, 0, TILE_M, k);
        let cols = b.matrix(k, n).window_clipped(0, col, k, TILE_N);
        multiply_tile(tile_of(partial, tile, (m, n)), rows, cols);
        fence();
        tnotify(queued.at(block_idx().x), 1, Update::Add);
    }
}

/// The queue that `tile` will be put on, and its length from then on.
#[device]
fn place_of(tile: usize, queued: Gm<u32>) -> (Gm<u32>, u32) {
    (queued.at(tile % queued.len()), (tile / queued.len()) as u32 + 1)
}

#[device(vector)]
fn wait_for(tile: usize, queued: Gm<u32>) {
    let (queue, length) = place_of(tile, queued);
    twait(queue, length, Cmp::Ge);
}

#[device(vector)]
fn is_finished(tile: usize, queued: Gm<u32>) -> bool {
    let (queue, length) = place_of(tile, queued);
    ttest(queue, length, Cmp::Ge)
}

#[device(vector)]
fn add_to_owner<T: Half>(sum: Sym<T>, partial: Gm<T>, tile: usize, size: (usize, usize)) {
    let staging = (tile!(T, 64, TILE_N), tile!(T, 64, TILE_N));
    tput_add(tile_of(sum.on(owner(tile)), tile, size), tile_of(partial, tile, size), staging);
}

/// Sends a tile's sum to the `nth` of the other PEs, which `nth` goes round.
#[device(vector)]
fn send_sum<T: Half>(sum: Sym<T>, tile: usize, nth: usize, size: (usize, usize)) {
    let (own, staging) = (tile_of(sum, tile, size), (tile!(T, 64, TILE_N), tile!(T, 64, TILE_N)));
    let distance = (nth % (n_pes() as usize - 1)) as u32 + 1;
    tput(own.on((my_pe() + distance) % n_pes()), own, staging);
}

/// Sends no sum until every PE has added all its tiles.
#[vector]
fn reduce_with_barrier<T: Half>(
    sum: Sym<T>,
    partial: Gm<T>,
    queued: Gm<u32>,
    size: (usize, usize),
) {
    let (tiles, pes) = (tile_count(size.0, size.1), n_pes() as usize);
    for tile in (block_idx().x as usize..tiles).step_by(VECTOR_BLOCKS) {
        wait_for(tile, queued);
        add_to_owner(sum, partial, tile, size);
    }
    barrier_all();
    let owned = (tiles + pes - 1 - my_pe() as usize) / pes;
    for copy in (block_idx().x as usize..owned * (pes - 1)).step_by(VECTOR_BLOCKS) {
        send_sum(sum, copy / (pes - 1) * pes + my_pe() as usize, copy, size);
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
    let (tiles, pes) = (tile_count(size.0, size.1), n_pes() as usize);
    let mut next = block_idx().x as usize;
    let mut owned = next * pes + my_pe() as usize;
    while next < tiles || owned < tiles {
        if next < tiles && is_finished(next, queued) {
            add_to_owner(sum, partial, next, size);
            fence();
            tnotify(added.on(owner(next)).at(next), 1, Update::Add);
            next += VECTOR_BLOCKS;
        } else if owned < tiles && ttest(added.at(owned), n_pes(), Cmp::Ge) {
            // Each tile starts with another peer, so that all links are in use.
            for nth in 0..pes - 1 {
                send_sum(sum, owned, owned / pes + nth, size);
            }
            owned += VECTOR_BLOCKS * pes;
        } else if next < tiles {
            wait_for(next, queued);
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
    for tile in (block_idx().x as usize..tile_count(size.0, size.1)).step_by(VECTOR_BLOCKS) {
        wait_for(tile, queued);
        let (parts, total) =
            (tile_of(partial, tile, size).group(owner(tile)), tile_of(sum, tile, size));
        treduce(parts.via(reduce), total, accumulator, staging, ReduceOp::Sum).wait();
        tbroadcast(total.group(owner(tile)).via(broadcast), total, staging).wait();
    }
}

/// How the tiles are summed.
#[derive(Clone, Copy)]
pub enum Protocol {
    /// With a barrier before the sums go out.
    Barrier,
    /// With a counter for each tile.
    Counters,
    /// By the CCU of an Ascend 950.
    Ccu,
}

/// One PE's buffers, for one product.
pub struct Problem<'p, 'w, T: Half> {
    pe: &'p Pe<'w>,
    shape: Shape,
    a: DeviceBuffer<'w, Gm<T>>,
    b: DeviceBuffer<'w, Gm<T>>,
    partial: DeviceBuffer<'w, Sym<T>>,
    added: DeviceBuffer<'w, Sym<u32>>,
    /// The tiles that each cube block has finished.
    pub queued: DeviceBuffer<'w, Gm<u32>>,
    /// The result with its padded rows, once every PE's kernels have ended.
    pub sum: DeviceBuffer<'w, Sym<T>>,
}

impl<'p, 'w, T: Half> Problem<'p, 'w, T>
where
    f32: LeavesAs<T, Acc>,
{
    /// Allocates the buffers, and uploads the inputs.
    pub fn new(pe: &'p Pe<'w>, shape: Shape) -> Result<Self> {
        Ok(Self {
            pe,
            shape,
            a: Input::A(pe.id()).upload(pe, shape)?,
            b: Input::B.upload(pe, shape)?,
            partial: pe.symmetric(shape.m * shape.pitch())?,
            added: pe.symmetric_zeroed(shape.tiles())?,
            queued: pe.alloc_zeroed(pe.target().cube_cores() as usize)?,
            sum: pe.symmetric_zeroed(shape.m * shape.pitch())?,
        })
    }

    /// Launches the product.
    pub fn multiply(&self, stream: &Stream) -> Result<()> {
        let Self { a, b, partial, queued, shape: Shape { m, k, n }, .. } = self;
        multiply::launch::<T>(stream, queued.len(), partial, a, b, queued, (*m, *k, *n))
    }

    /// Launches the sum, which takes the tiles as they are finished.
    pub fn reduce(&self, stream: &Stream, protocol: Protocol) -> Result<()> {
        let Self { pe, partial, added, queued, sum, .. } = self;
        let (blocks, size) = (VECTOR_BLOCKS, (self.shape.m, self.shape.n));
        match protocol {
            Protocol::Barrier => {
                reduce_with_barrier::launch::<T>(stream, blocks, sum, partial, queued, size)
            }
            Protocol::Counters => {
                reduce_with_counters::launch::<T>(stream, blocks, sum, partial, queued, added, size)
            }
            Protocol::Ccu => {
                let reduce = pe.ccu(Collective::Reduce(ReduceOp::Sum))?;
                let broadcast = pe.ccu(Collective::Broadcast)?;
                reduce_on_ccu::launch::<T>(
                    stream, blocks, sum, partial, queued, &reduce, &broadcast, size,
                )
            }
        }
    }
}
