//! A mixture of experts at low latency. Each token is quantised to bytes and sent to four experts, which
//! scale it and send it back. The rounds alternate between two sets of buffers, and there is no barrier.

use examples::{Verdict, compare};
use pto_runtime::prelude::*;

const ROUNDS: usize = 3;
const COLS: usize = 1024;
const THREADS: usize = 256;
const EXPERTS_PER_PE: usize = 4;
const CHOICES: usize = 4;
/// A message has its token's number, a scale for each warp's part, and a byte for each column.
const WARPS: usize = THREADS / 32;
const HEADER_BYTES: usize = 4 + 4 * WARPS;
const MESSAGE_BYTES: usize = HEADER_BYTES + COLS;

#[device]
fn experts() -> usize {
    EXPERTS_PER_PE * n_pes() as usize
}

/// A block for each token. The last block to end tells each expert how many messages it has.
#[simt_vf]
fn send(
    inbox: Sym<u8>,
    counts: Sym<u32>,
    outbox: Gm<u8>,
    sent: Gm<u32>,
    input: Gm<bf16>,
    chosen: Gm<u32>,
    round: u32,
) {
    let (token, tokens, t) =
        (block_idx().x as usize, grid_dim().x as usize, thread_idx().x as usize);
    let (message, own) =
        (outbox.slice(token * MESSAGE_BYTES, MESSAGE_BYTES), input.at(token * COLS + 4 * t));
    let mut greatest = 1.0f32;
    for i in 0..4 {
        greatest = greatest.max(own[i].to_f32());
    }
    let scale = warp::reduce_max(greatest) / 255.0;
    for i in 0..4 {
        message[HEADER_BYTES + 4 * t + i] = (own[i].to_f32() / scale).round() as u8;
    }
    if lane_id() == 0 {
        message.cast::<f32>()[1 + t / 32] = scale;
    }
    if t == 0 {
        message.cast::<u32>()[0] = token as u32;
    }
    sync_threads();
    let queue = my_pe() as usize * EXPERTS_PER_PE;
    if t / 32 < CHOICES {
        let expert = chosen[token * CHOICES + t / 32] as usize;
        let place = warp::shfl(if lane_id() == 0 { atomic_add(sent.at(expert), 1) } else { 0 }, 0);
        let slot = (queue + expert % EXPERTS_PER_PE) * tokens + place as usize;
        warp::put_nbi(
            inbox.at(slot * MESSAGE_BYTES),
            message,
            MESSAGE_BYTES,
            (expert / EXPERTS_PER_PE) as u32,
        );
    }
    quiet();
    sync_threads();
    if t == 0 {
        thread_fence();
        if atomic_inc(sent.at(experts()), tokens as u32 - 1) == tokens as u32 - 1 {
            for expert in 0..experts() {
                let count = round << 16 | atomic_exch(sent.at(expert), 0);
                signal_op(
                    counts.at(queue + expert % EXPERTS_PER_PE),
                    count,
                    Update::Set,
                    (expert / EXPERTS_PER_PE) as u32,
                );
            }
        }
    }
}

/// A block for each queue: the messages of one PE for one of this PE's experts.
#[simt_vf]
fn apply(
    results: Sym<bf16>,
    ready: Sym<u32>,
    inbox: Sym<u8>,
    counts: Sym<u32>,
    rows: Gm<bf16>,
    round: u32,
) {
    let (queue, tokens) = (block_idx().x as usize, rows.len() / COLS / experts());
    let (source, expert) = (
        (queue / EXPERTS_PER_PE) as u32,
        my_pe() as usize * EXPERTS_PER_PE + queue % EXPERTS_PER_PE,
    );
    wait_until(counts.at(queue), Cmp::Ge, round << 16);
    for slot in queue * tokens..queue * tokens + (signal_fetch(counts.at(queue)) & 0xffff) as usize
    {
        let (message, row) =
            (inbox.slice(slot * MESSAGE_BYTES, MESSAGE_BYTES), rows.at(slot * COLS));
        for i in (thread_idx().x as usize..COLS).step_by(THREADS) {
            let value =
                message[HEADER_BYTES + i] as f32 * message.cast::<f32>()[1 + i * WARPS / COLS];
            row[i] = (value * (expert + 1) as f32) as bf16;
        }
        let token = message.cast::<u32>()[0] as usize;
        block::put_nbi(results.at((expert * tokens + token) * COLS), row, COLS, source);
    }
    fence();
    sync_threads();
    if thread_idx().x == 0 {
        signal_op(ready.at(expert), round, Update::Set, source);
    }
}

/// A block for each token.
#[simt_vf]
fn combine(output: Gm<f32>, results: Sym<bf16>, ready: Sym<u32>, chosen: Gm<u32>, round: u32) {
    let (token, tokens) = (block_idx().x as usize, grid_dim().x as usize);
    wait_until_all(ready, Cmp::Ge, round);
    for i in (thread_idx().x as usize..COLS).step_by(THREADS) {
        let mut sum = 0.0;
        for choice in token * CHOICES..(token + 1) * CHOICES {
            sum += results[(chosen[choice] as usize * tokens + token) * COLS + i].to_f32();
        }
        output[token * COLS + i] = sum;
    }
}

pub(super) fn program(pe: &Pe, tokens: usize) -> Result<Verdict> {
    let experts = EXPERTS_PER_PE * pe.count() as usize;
    // Every warp's part holds 255, so the scales are 1 and the bytes exact.
    let values = Vec::from_iter(
        (0..tokens * COLS).map(|i| if i % 128 == 0 { 255.0 } else { (i % 251) as f32 }),
    );
    let choices = Vec::from_iter(
        (0..tokens * CHOICES).map(|n| ((pe.id() as usize + n * 5) % experts) as u32),
    );
    let (input, chosen, output) =
        (pe.alloc(values.len())?, pe.alloc(choices.len())?, pe.alloc(values.len())?);
    input.write(&Vec::from_iter(values.iter().copied().map(bf16::from_f32)))?;
    chosen.write(&choices)?;
    let (outbox, sent) = (pe.alloc(tokens * MESSAGE_BYTES)?, pe.alloc_zeroed(experts + 1)?);
    let mut sets = Vec::new();
    for _ in 0..2 {
        let (inbox, results) = (
            pe.symmetric(experts * tokens * MESSAGE_BYTES)?,
            pe.symmetric(experts * tokens * COLS)?,
        );
        let (counts, ready) = (pe.symmetric_zeroed(experts)?, pe.symmetric_zeroed(experts)?);
        sets.push((inbox, counts, results, ready));
    }
    let rows = pe.alloc(experts * tokens * COLS)?;
    for (round, (inbox, counts, results, ready)) in (1..).zip(sets.iter().cycle().take(ROUNDS)) {
        send::launch(pe, (tokens, THREADS), inbox, counts, &outbox, &sent, &input, &chosen, round)?;
        apply::launch(pe, (experts, THREADS), results, ready, inbox, counts, &rows, round)?;
        combine::launch(pe, (tokens, THREADS), &output, results, ready, &chosen, round)?;
    }
    let expected = values.iter().enumerate().map(|(i, value)| {
        let own = choices[i / COLS * CHOICES..][..CHOICES].iter();
        own.map(|&expert| bf16::from_f32(value * (expert + 1) as f32).to_f32()).sum::<f32>()
    });
    Ok(compare("output", &output.read()?, &Vec::from_iter(expected)))
}
