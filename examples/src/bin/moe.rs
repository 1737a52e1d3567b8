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

/// One of a token's best experts.
#[device]
#[repr(C)]
#[derive(Clone, Copy)]
struct Choice {
    expert: u32,
    /// Its position among the choices that this PE sends to the expert's owner.
    slot: u32,
    weight: f32,
}

#[device]
impl Choice {
    fn owner(&self) -> u32 {
        self.expert / EXPERTS_PER_PE as u32
    }
}

type Token = [f32; HIDDEN];

/// A region of messages for each peer, and a signal that says that the region has been filled.
#[device]
#[derive(Clone, Copy)]
struct Mailbox<T: Storable> {
    messages: Sym<T>,
    filled: Sym<u32>,
}

#[device]
impl<T: Storable> Mailbox<T> {
    /// The messages that come from `sender`.
    fn region(&self, sender: u32) -> Sym<T> {
        let room = self.messages.len() / n_pes() as usize;
        self.messages.slice(sender as usize * room, room)
    }
}

#[device]
#[repr(C)]
#[derive(Clone, Copy)]
struct Request {
    expert: u32,
    token: Token,
}

/// What an expert does to one element. The host checks the result with the same function.
#[device(host)]
fn activate(expert: u32, x: f32) -> f32 {
    (x * (expert + 1) as f32).tanh()
}

/// A thread for each token. `sent` counts the choices for each PE.
#[simt_vf]
fn route(choices: Gm<[Choice; TOP_K]>, sent: Gm<u32>, scores: Gm<f32>) {
    let token = (block_idx().x * block_dim().x + thread_idx().x) as usize;
    if token >= choices.len() {
        return;
    }
    let experts = EXPERTS_PER_PE * n_pes() as usize;
    let (scores, mut ceiling) = (scores.slice(token * experts, experts), f32::INFINITY);
    let best: [Choice; TOP_K] = std::array::from_fn(|_| {
        let candidates = (0..).zip(scores).filter(|&(_, score)| score < ceiling);
        let (expert, score) = candidates.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        ceiling = score;
        let choice = Choice { expert, slot: 0, weight: score.exp() };
        Choice { slot: atomic_add(sent.at(choice.owner()), 1), ..choice }
    });
    let total: f32 = best.iter().map(|choice| choice.weight).sum();
    choices[token] = best.map(|choice| Choice { weight: choice.weight / total, ..choice });
}

/// A warp for each choice.
#[simt_vf]
fn dispatch(requests: Mailbox<Request>, tokens: Gm<Token>, choices: Gm<[Choice; TOP_K]>) {
    let (token, rank) = (block_idx().x, block_idx().y);
    let choice = choices[token][rank];
    let request = requests.region(my_pe()).at(choice.slot);
    warp::put_nbi(request.field(|it| &it.token), tokens.at(token).cast(), HIDDEN, choice.owner());
    if lane_id() == 0 {
        p(request.field(|it| &it.expert), choice.expert, choice.owner());
    }
}

/// Tells every PE its count, plus 1 so that a count of none is a signal too.
#[simt_vf]
fn announce(requests: Mailbox<Request>, sent: Gm<u32>) {
    // In portable code, the puts of `dispatch` may outlive its launch.
    fence();
    for peer in (thread_idx().x..n_pes()).step_by(WARP as usize) {
        signal_op(requests.filled.at(my_pe()), sent[peer] + 1, Update::Set, peer);
    }
}

/// A block for each source PE, and a thread for each element of a token.
#[simt_vf]
fn answer(replies: Mailbox<Token>, requests: Mailbox<Request>, scratch: Gm<Token>) {
    let (source, i) = (block_idx().x, thread_idx().x);
    wait_until(requests.filled.at(source), Cmp::Ne, 0);
    let received = requests.region(source)[..requests.filled[source] - 1];
    let answers = scratch.at(source as usize * (scratch.len() / n_pes() as usize));
    for (answer, request) in answers.iter_mut().zip(received.iter()) {
        answer[i] = activate(request.expert, request.token[i]);
    }
    let (region, filled) = (replies.region(my_pe()), replies.filled.at(my_pe()));
    block::put_signal(region, answers, received.len(), filled, 1, Update::Set, source);
}

/// A block for each token, and a thread for each of its elements.
#[simt_vf]
fn combine(output: Gm<Token>, replies: Mailbox<Token>, choices: Gm<[Choice; TOP_K]>) {
    let (token, i) = (block_idx().x, thread_idx().x);
    let share = |choice: &Choice| {
        wait_until(replies.filled.at(choice.owner()), Cmp::Eq, 1);
        choice.weight * replies.region(choice.owner())[choice.slot][i]
    };
    output[token][i] = choices[token].iter().map(share).sum();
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
    let best = || ranked[..TOP_K].iter().map(|&expert| (expert as u32, scores[expert].exp()));
    let total: f32 = best().map(|(_, weight)| weight).sum();
    token
        .iter()
        .map(|&x| best().map(|(expert, weight)| weight / total * activate(expert, x)).sum())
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
    let (inbox, arrived) = (pe.symmetric(room)?, pe.symmetric_zeroed(pes)?);
    let (outbox, answered) = (pe.symmetric(room)?, pe.symmetric_zeroed(pes)?);
    let requests = Mailbox { messages: inbox.handle(), filled: arrived.handle() };
    let replies = Mailbox { messages: outbox.handle(), filled: answered.handle() };
    let (choices, sent) = (pe.alloc(count)?, pe.alloc_zeroed(pes)?);
    let (scratch, output) = (pe.alloc(room)?, pe.alloc::<f32>(input.len())?);

    route::launch(pe, (count.div_ceil(WARP as usize), WARP), &choices, &sent, &scores)?;
    let each_choice = dim3(count as u32, TOP_K as u32, 1);
    dispatch::launch(pe, (each_choice, WARP), requests, &tokens.cast()?, &choices)?;
    announce::launch(pe, (1, WARP), requests, &sent)?;
    answer::launch(pe, (pes, HIDDEN), replies, requests, &scratch)?;
    combine::launch(pe, (count, HIDDEN), &output.cast()?, replies, &choices)?;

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
