//! Ordinary SIMT kernels. Each has a twin in `peers/simt.ispc`, and all take the same arguments.

use pto_runtime::prelude::*;

#[device(simt)]
fn global_id() -> u32 {
    block_idx().x * block_dim().x + thread_idx().x
}

#[simt_vf]
pub(super) fn update(y: Gm<f32>, x: Gm<f32>, len: u32, _size: u32) {
    let mut i = global_id();
    while i < len {
        y[i] = 0.5 * y[i] + x[i];
        i += grid_dim().x * block_dim().x;
    }
}

/// The real parts of the points come first, and then the imaginary ones.
#[simt_vf]
pub(super) fn escape(counts: Gm<f32>, points: Gm<f32>, len: u32, limit: u32) {
    let i = global_id();
    if i < len {
        let (re, im) = (points[i], points[len + i]);
        let (mut x, mut y, mut count) = (0.0f32, 0.0f32, 0u32);
        while count < limit && x * x + y * y <= 4.0 {
            (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
            count += 1;
        }
        counts[i] = count as f32;
    }
}

/// SiLU of the first half of the input, times the second.
#[simt_vf]
pub(super) fn gated(output: Gm<f32>, input: Gm<f32>, len: u32, _size: u32) {
    let i = global_id();
    if i < len {
        let gate = input[i];
        output[i] = gate / (1.0 + (-gate).exp()) * input[len + i];
    }
}

/// Heads of 64. A thread turns one pair.
#[simt_vf]
pub(super) fn rotary(output: Gm<f32>, input: Gm<f32>, len: u32, _size: u32) {
    let (position, pair) = (global_id() / 32, global_id() % 32);
    let i = position * 64 + pair;
    if i < len {
        let (sine, cosine) = (position as f32 * (pair as f32 * -0.287_823_14).exp()).sin_cos();
        let (x, y) = (input[i], input[i + 32]);
        output[i] = x * cosine - y * sine;
        output[i + 32] = y * cosine + x * sine;
    }
}

#[simt_vf]
pub(super) fn forces(pulls: Gm<f32>, places: Gm<f32>, len: u32, _size: u32) {
    let i = global_id();
    if i < len {
        let (x, y, z) = (places[i], places[len + i], places[2 * len + i]);
        let (mut fx, mut fy, mut fz) = (0.0f32, 0.0f32, 0.0f32);
        for j in 0..len {
            let (dx, dy, dz) = (places[j] - x, places[len + j] - y, places[2 * len + j] - z);
            let squared = dx * dx + dy * dy + dz * dz + 0.01;
            let weight = 1.0 / (squared * squared.sqrt());
            (fx, fy, fz) = (fx + dx * weight, fy + dy * weight, fz + dz * weight);
        }
        pulls[i] = fx;
        pulls[len + i] = fy;
        pulls[2 * len + i] = fz;
    }
}

#[simt_vf]
pub(super) fn lookup(found: Gm<f32>, table: Gm<f32>, len: u32, slots: u32) {
    let i = global_id();
    if i < len {
        let hash = i.wrapping_mul(2_654_435_761);
        found[i] = table[(hash ^ hash >> 15) % slots];
    }
}

/// A warp for each row.
#[simt_vf]
pub(super) fn row_sum(sums: Gm<f32>, input: Gm<f32>, rows: u32, cols: u32) {
    let (row, lane) = (global_id() / 32, global_id() % 32);
    if row < rows {
        let mut sum = 0.0;
        for col in (lane..cols).step_by(32) {
            sum += input[row * cols + col];
        }
        let sum = warp::reduce_add(sum);
        if lane == 0 {
            sums[row] = sum;
        }
    }
}

/// A warp for each row. The weights follow the last row.
#[simt_vf]
pub(super) fn rms_norm(output: Gm<bf16>, input: Gm<bf16>, rows: u32, cols: u32) {
    let (row, lane) = (global_id() / 32, global_id() % 32);
    if row < rows {
        let mut sum = 0.0;
        for col in (lane..cols).step_by(32) {
            let x = input[row * cols + col].to_f32();
            sum += x * x;
        }
        let scale = (warp::reduce_add(sum) / cols as f32 + 1e-6).rsqrt();
        for col in (lane..cols).step_by(32) {
            let (x, weight) = (input[row * cols + col].to_f32(), input[rows * cols + col].to_f32());
            output[row * cols + col] = bf16::from_f32(x * scale * weight);
        }
    }
}

/// A warp for each group, which is scaled by its greatest magnitude.
#[simt_vf]
pub(super) fn quantise(output: Gm<i8>, input: Gm<f32>, groups: u32, size: u32) {
    let (group, lane) = (global_id() / 32, global_id() % 32);
    if group < groups {
        let mut greatest = 0.0f32;
        for col in (lane..size).step_by(32) {
            greatest = greatest.max(input[group * size + col].abs());
        }
        let scale = 127.0 / warp::reduce_max(greatest);
        for col in (lane..size).step_by(32) {
            output[group * size + col] =
                (input[group * size + col] * scale).round_ties_even() as i8;
        }
    }
}
