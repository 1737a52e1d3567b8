//! A mixture-of-experts layer: each token goes to the PEs that own its best experts, and comes back
//! as the weighted sum of their answers. How many tokens each PE gets is known only on the device.

use std::process::ExitCode;

use clap::Parser;
use examples::{Verdict, compare_closely, positive_size, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const EXPERTS_PER_PE: usize = 3;
const TOP_K: usize = 2;
/// The elements of a token.
const HIDDEN: usize = 48;
const WARP: u32 = 32;

/// Where the `slot`th token that passes between this PE and `peer` stands in `rows`.
#[device]
fn mailbox<T: Element>(rows: Sym<T>, peer: u32, slot: usize, width: usize) -> Sym<T> {
    rows.at(peer as usize * (rows.len() / n_pes() as usize) + slot * width)
}

/// A thread for each token. It records a token's choices as `(expert, slot)`, and their weights.
#[simt_vf]
fn route(choices: Gm<u32>, weights: Gm<f32>, sent: Gm<u32>, scores: Gm<f32>) {
    let token = (block_idx().x * block_dim().x + thread_idx().x) as usize;
    let experts = EXPERTS_PER_PE * n_pes() as usize;
    if token >= scores.len() / experts {
        return;
    }
    let scores = scores.slice(token * experts, experts);
    let (mut ceiling, mut total) = (f32::INFINITY, 0.0);
    for choice in token * TOP_K..(token + 1) * TOP_K {
        let (mut best, mut best_score) = (0, f32::NEG_INFINITY);
        for expert in 0..experts {
            if best_score < scores[expert] && scores[expert] < ceiling {
                (best, best_score) = (expert, scores[expert]);
            }
        }
        choices[2 * choice] = best as u32;
        choices[2 * choice + 1] = atomic_add(sent.at(best / EXPERTS_PER_PE), 1);
        weights[choice] = best_score.exp();
        (ceiling, total) = (best_score, total + weights[choice]);
    }
    for choice in token * TOP_K..(token + 1) * TOP_K {
        weights[choice] /= total;
    }
}

/// A warp for each choice.
#[simt_vf]
fn dispatch(inbox: Sym<f32>, wanted: Sym<u32>, tokens: Gm<f32>, choices: Gm<u32>) {
    let choice = block_idx().x as usize;
    let (expert, slot) = (choices[2 * choice], choices[2 * choice + 1] as usize);
    let owner = expert / EXPERTS_PER_PE as u32;
    warp::put_nbi(
        mailbox(inbox, my_pe(), slot, HIDDEN),
        tokens.at(choice / TOP_K * HIDDEN),
        HIDDEN,
        owner,
    );
    if lane_id() == 0 {
        p(mailbox(wanted, my_pe(), slot, 1), expert, owner);
    }
}

/// Tells every PE its count, plus 1 so that a count of none is a signal too.
#[simt_vf]
fn announce(arrived: Sym<u32>, sent: Gm<u32>) {
    // In portable code, the puts of `dispatch` may outlive its launch.
    fence();
    for peer in (thread_idx().x..n_pes()).step_by(WARP as usize) {
        signal_op(arrived.at(my_pe()), sent[peer] + 1, Update::Set, peer);
    }
}

/// A block for each source PE.
#[simt_vf]
fn answer(
    outbox: Sym<f32>,
    answered: Sym<u32>,
    inbox: Sym<f32>,
    wanted: Sym<u32>,
    arrived: Sym<u32>,
) {
    let source = block_idx().x;
    wait_until(arrived.at(source), Cmp::Ne, 0);
    let len = (arrived[source] - 1) as usize * HIDDEN;
    let (rows, wanted) = (mailbox(inbox, source, 0, HIDDEN), mailbox(wanted, source, 0, 1));
    for i in (thread_idx().x as usize..len).step_by(block_dim().x as usize) {
        rows[i] = (rows[i] * (wanted[i / HIDDEN] + 1) as f32).tanh();
    }
    let replies = mailbox(outbox, my_pe(), 0, HIDDEN);
    block::put_signal(replies, rows, len, answered.at(my_pe()), 1, Update::Set, source);
}

/// A block for each token, and a thread for each of its elements.
#[simt_vf]
fn combine(
    output: Gm<f32>,
    outbox: Sym<f32>,
    answered: Sym<u32>,
    choices: Gm<u32>,
    weights: Gm<f32>,
) {
    let (token, i) = (block_idx().x as usize, thread_idx().x as usize);
    let mut sum = 0.0;
    for choice in token * TOP_K..(token + 1) * TOP_K {
        let owner = choices[2 * choice] / EXPERTS_PER_PE as u32;
        wait_until(answered.at(owner), Cmp::Eq, 1);
        sum +=
            weights[choice] * mailbox(outbox, owner, choices[2 * choice + 1] as usize, HIDDEN)[i];
    }
    output[token * HIDDEN + i] = sum;
}

/// Distinct scores. Those of the odd PEs' experts are so low that no token goes there.
fn scores_of_a_token(random: &mut fastrand::Rng, pes: u32) -> Vec<f32> {
    let experts = EXPERTS_PER_PE * pes as usize;
    let mut scores: Vec<_> = (0..experts).map(|n| n as f32 / experts as f32).collect();
    random.shuffle(&mut scores);
    scores.chunks_mut(EXPERTS_PER_PE).skip(1).step_by(2).flatten().for_each(|score| *score -= 2.0);
    scores
}

fn on_the_host(token: &[f32], scores: &[f32]) -> Vec<f32> {
    let mut ranked = Vec::from_iter(0..scores.len());
    ranked.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let best = || ranked[..TOP_K].iter().map(|&expert| ((expert + 1) as f32, scores[expert].exp()));
    let total: f32 = best().map(|(_, weight)| weight).sum();
    token
        .iter()
        .map(|x| best().map(|(gain, weight)| weight / total * (x * gain).tanh()).sum())
        .collect()
}

fn program(pe: &Pe, count: usize) -> Result<Verdict> {
    let (pes, mut random) = (pe.count() as usize, fastrand::Rng::with_seed(pe.id().into()));
    let input: Vec<_> = (0..count * HIDDEN).map(|_| random.f32() - 0.5).collect();
    let gate: Vec<_> = (0..count).map(|_| scores_of_a_token(&mut random, pe.count())).collect();
    let (tokens, scores) = (pe.alloc(input.len())?, pe.alloc(count * pes * EXPERTS_PER_PE)?);
    tokens.write(&input)?;
    scores.write(&gate.concat())?;

    // At worst, all of a PE's choices go to one peer.
    let room = pes * count * TOP_K;
    let (inbox, outbox, wanted) =
        (pe.symmetric(room * HIDDEN)?, pe.symmetric(room * HIDDEN)?, pe.symmetric(room)?);
    let (arrived, answered) = (pe.symmetric_zeroed(pes)?, pe.symmetric_zeroed(pes)?);
    let (choices, weights) = (pe.alloc(2 * count * TOP_K)?, pe.alloc(count * TOP_K)?);
    let (sent, output) = (pe.alloc_zeroed(pes)?, pe.alloc(input.len())?);

    route::launch(pe, (count.div_ceil(WARP as usize), WARP), &choices, &weights, &sent, &scores)?;
    dispatch::launch(pe, (count * TOP_K, WARP), &inbox, &wanted, &tokens, &choices)?;
    announce::launch(pe, (1, WARP), &arrived, &sent)?;
    answer::launch(pe, (pes, 2 * WARP), &outbox, &answered, &inbox, &wanted, &arrived)?;
    combine::launch(pe, (count, HIDDEN), &output, &outbox, &answered, &choices, &weights)?;

    let expected =
        input.chunks(HIDDEN).zip(&gate).flat_map(|(token, scores)| on_the_host(token, scores));
    Ok(compare_closely("output", &output.read()?, &Vec::from_iter(expected)))
}

/// Sends each token to its two best experts, and combines their answers.
#[derive(Parser)]
struct Arguments {
    /// The tokens of each PE
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = positive_size())]
    tokens: usize,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { tokens, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, tokens))
}
