//! Each PE multiplies its own A by a common B, and all end with the sum of the products.
//!
//! Cube blocks put each finished tile on a queue. Vector blocks, on another stream, take tiles off
//! and add them up on the tile's owner, which then sends the sum to everyone.

use pto_runtime::prelude::*;

use crate::gemm::{Half, Input, Shape, TILE_M, TILE_N, multiply_tile, padded_matrix};

const VECTOR_BLOCKS: usize = 24;

#[device]
impl Shape {
    /// The first row and column of output tile number `tile`.
    fn corner(self, tile: usize) -> (usize, usize) {
        let across = self.n.div_ceil(TILE_N);
        (tile / across * TILE_M, tile % across * TILE_N)
    }

    /// That tile of a result.
    fn tile_of<B: Global>(self, matrix: B, tile: usize) -> View<B> {
        let (row, col) = self.corner(tile);
        padded_matrix(matrix, self.m, self.n).window_clipped(row, col, TILE_M, TILE_N)
    }
}

#[device]
fn owner(tile: usize) -> u32 {
    tile as u32 % n_pes()
}

/// The finished tiles of each cube block. The blocks take the tiles in turn, so a count is enough.
#[device]
#[derive(Clone, Copy)]
struct Queues(Gm<u32>);

#[device]
impl Queues {
    /// The queue that `tile` will be put on, and its length from then on.
    fn place_of(self, tile: usize) -> (Gm<u32>, u32) {
        (self.0.at(tile % self.0.len()), (tile / self.0.len()) as u32 + 1)
    }

    fn wait_for(self, tile: usize) {
        let (queue, length) = self.place_of(tile);
        twait(queue, length, Cmp::Ge);
    }

    fn has(self, tile: usize) -> bool {
        let (queue, length) = self.place_of(tile);
        ttest(queue, length, Cmp::Ge)
    }
}

#[cube]
fn multiply<T: Half>(partial: Gm<T>, a: Gm<T>, b: Gm<T>, queued: Gm<u32>, shape: Shape)
where
    f32: LeavesAs<T, Acc>,
{
    let Shape { m, k, n } = shape;
    for tile in (block_idx().x as usize..shape.tiles()).step_by(queued.len()) {
        let (row, col) = shape.corner(tile);
        let rows = a.matrix(m, k).window_clipped(row, 0, TILE_M, k);
        let cols = b.matrix(k, n).window_clipped(0, col, k, TILE_N);
        multiply_tile(shape.tile_of(partial, tile), rows, cols);
        fence();
        tnotify(queued.at(block_idx().x), 1, Update::Add);
    }
}

#[device(vector)]
fn add_to_owner<T: Half>(sum: Sym<T>, partial: Gm<T>, tile: usize, shape: Shape) {
    let staging = (tile!(T, 64, TILE_N), tile!(T, 64, TILE_N));
    tput_add(shape.tile_of(sum.on(owner(tile)), tile), shape.tile_of(partial, tile), staging);
}

/// Sends a tile's sum to the `nth` of the other PEs, which `nth` goes round.
#[device(vector)]
fn send_sum<T: Half>(sum: Sym<T>, tile: usize, nth: usize, shape: Shape) {
    let (own, staging) = (shape.tile_of(sum, tile), (tile!(T, 64, TILE_N), tile!(T, 64, TILE_N)));
    let distance = (nth % (n_pes() as usize - 1)) as u32 + 1;
    tput(own.on((my_pe() + distance) % n_pes()), own, staging);
}

/// Sends no sum until every PE has added all its tiles.
#[vector]
fn reduce_with_barrier<T: Half>(sum: Sym<T>, partial: Gm<T>, queues: Queues, shape: Shape) {
    let (tiles, pes) = (shape.tiles(), n_pes() as usize);
    for tile in (block_idx().x as usize..tiles).step_by(VECTOR_BLOCKS) {
        queues.wait_for(tile);
        add_to_owner(sum, partial, tile, shape);
    }
    barrier_all();
    let owned = (tiles + pes - 1 - my_pe() as usize) / pes;
    for copy in (block_idx().x as usize..owned * (pes - 1)).step_by(VECTOR_BLOCKS) {
        send_sum(sum, copy / (pes - 1) * pes + my_pe() as usize, copy, shape);
    }
}

/// Counts the PEs that have added to each tile, and sends its sum as soon as all have.
#[vector]
fn reduce_with_counters<T: Half>(
    sum: Sym<T>,
    partial: Gm<T>,
    queues: Queues,
    added: Sym<u32>,
    shape: Shape,
) {
    let (tiles, pes) = (shape.tiles(), n_pes() as usize);
    let mut next = block_idx().x as usize;
    let mut owned = next * pes + my_pe() as usize;
    while next < tiles || owned < tiles {
        if next < tiles && queues.has(next) {
            add_to_owner(sum, partial, next, shape);
            fence();
            tnotify(added.on(owner(next)).at(next), 1, Update::Add);
            next += VECTOR_BLOCKS;
        } else if owned < tiles && ttest(added.at(owned), n_pes(), Cmp::Ge) {
            // Each tile starts with another peer, so that all links are in use.
            for nth in 0..pes - 1 {
                send_sum(sum, owned, owned / pes + nth, shape);
            }
            owned += VECTOR_BLOCKS * pes;
        } else if next < tiles {
            queues.wait_for(next);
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
    queues: Queues,
    reduce: Ccu,
    broadcast: Ccu,
    shape: Shape,
) {
    let (accumulator, staging) = (tile!(T, 64, TILE_N), tile!(T, 64, TILE_N));
    for tile in (block_idx().x as usize..shape.tiles()).step_by(VECTOR_BLOCKS) {
        queues.wait_for(tile);
        let (parts, total) =
            (shape.tile_of(partial, tile).group(owner(tile)), shape.tile_of(sum, tile));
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
        let Self { a, b, partial, queued, shape, .. } = self;
        multiply::launch::<T>(stream, queued.len(), partial, a, b, queued, *shape)
    }

    /// Launches the sum, which takes the tiles as they are finished.
    pub fn reduce(&self, stream: &Stream, protocol: Protocol) -> Result<()> {
        let Self { pe, partial, added, queued, sum, .. } = self;
        let (blocks, queues, shape) = (VECTOR_BLOCKS, Queues(queued.handle()), self.shape);
        match protocol {
            Protocol::Barrier => {
                reduce_with_barrier::launch::<T>(stream, blocks, sum, partial, queues, shape)
            }
            Protocol::Counters => reduce_with_counters::launch::<T>(
                stream, blocks, sum, partial, queues, added, shape,
            ),
            Protocol::Ccu => {
                let reduce = pe.ccu(Collective::Reduce(ReduceOp::Sum))?;
                let broadcast = pe.ccu(Collective::Broadcast)?;
                reduce_on_ccu::launch::<T>(
                    stream, blocks, sum, partial, queues, &reduce, &broadcast, shape,
                )
            }
        }
    }
}
