//! The greatest values of each row, with their columns.
//!
//! A block loads two rows at a time. It sorts runs of 32, merges them four at a time into runs of 512, and merges
//! those with the best that the row's earlier columns gave.

use pto_runtime::kernel::indexing::{Pattern, tci, tgather_cols, tsubview};
use pto_runtime::kernel::sorting::{tmrgsort, tmrgsort_lists, tsort32};
use pto_runtime::prelude::*;

/// The columns that are sorted at once, and the most values that a row can yield.
pub const WIDTH: usize = 1024;
/// Every chip has this many vector cores.
pub const BLOCKS: usize = 48;
const ROWS: usize = 2;
/// A record is a value and its column.
const RECORD: usize = 2;

type Records = Tile<f32, 1, { RECORD * WIDTH }>;

/// The sizes of a problem.
#[device(host)]
#[derive(Clone, Copy, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Shape {
    /// The rows of each PE
    #[arg(long, default_value_t = 7, value_parser = crate::positive_size())]
    pub rows: usize,
    /// The values in a row
    #[arg(long, default_value_t = 1500, value_parser = crate::positive_size())]
    pub cols: usize,
    /// The values to keep of each row, or all if it has fewer
    #[arg(long, default_value_t = 100, value_parser = crate::size().range(1..=WIDTH as u64))]
    pub k: usize,
}

#[device(host)]
impl Shape {
    /// The values that each row yields.
    pub fn kept(self) -> usize {
        self.k.min(self.cols)
    }

    /// The distance between the rows of a result. Two cores that store into the same 32 bytes can undo each other.
    pub fn pitch(self) -> usize {
        self.kept().next_multiple_of(8)
    }
}

/// Merges one row's sorted runs of 32 into `best`, which keeps `k` records.
#[device(vector)]
fn merge_into(best: Records, runs: Records, k: usize, is_first: bool) {
    let longer: Records = tile!(f32, 1, RECORD * WIDTH);
    tmrgsort(longer, runs, RECORD * 32);
    tmrgsort(runs, longer, RECORD * 128);
    let halves: [Records; 2] = [0, WIDTH / 2].map(|first| tsubview(runs, 0, RECORD * first));
    for half in halves {
        half.set_valid(1, RECORD * k.min(WIDTH / 2));
    }
    if is_first {
        tmrgsort_lists(best, (halves[0], halves[1]));
    } else {
        tmrgsort_lists(best, (best, halves[0], halves[1]));
    }
    best.set_valid(1, RECORD * k);
}

/// Each row's values descend, and of equal ones that in the lower column comes first.
#[vector]
pub fn top_k(values: Gm<f32>, columns: Gm<u32>, input: Gm<f32>, shape: Shape) {
    let (indices, records) = (tile!(u32, 1, WIDTH), tile!(f32, ROWS, RECORD * WIDTH));
    // Each row has its own results, and the input has a spare, so that loads and stores overlap the sorting.
    let results: [_; ROWS] = std::array::from_fn(|_| {
        (tile!(f32, 1, RECORD * WIDTH), tile!(f32, 1, WIDTH), tile!(u32, 1, WIDTH))
    });
    let mut inputs: [_; 2] = std::array::from_fn(|_| tile!(f32, ROWS, WIDTH));
    let k: usize = shape.kept();
    tci(indices, 0);
    for row in (block_idx().x as usize * ROWS..shape.rows).step_by(grid_dim().x as usize * ROWS) {
        let rows: usize = ROWS.min(shape.rows - row);
        for col in (0..shape.cols).step_by(WIDTH) {
            let x = inputs[0];
            tload(x, input.matrix(shape.rows, shape.cols).window_clipped(row, col, ROWS, WIDTH));
            if x.valid_cols() < WIDTH {
                tfillpad(x, x, f32::NEG_INFINITY);
            }
            if shape.cols > WIDTH {
                tci(indices, col as u32);
            }
            tsort32(records, x, indices);
            for n in 0..rows {
                merge_into(results[n].0, tsubview(records, n, 0), k, col == 0);
            }
            inputs.swap(0, 1);
        }
        for n in 0..rows {
            let (best, own_values, own_columns) = results[n];
            tgather_cols(own_values, best, Pattern::P0101);
            tgather_cols(own_columns, best, Pattern::P1010);
            tstore(values.slice((row + n) * shape.pitch(), k), own_values);
            tstore(columns.slice((row + n) * shape.pitch(), k), own_columns);
        }
    }
}
