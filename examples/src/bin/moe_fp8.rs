//! The dispatch and the combine of a mixture of experts, for low latency: tokens go out as fp8 with
//! scales, and answers come back as `bf16`. Every expert has room for all the tokens of every PE, so a
//! sender never asks where to write, however skewed the routing is.
//!
//! The rounds alternate between two buffers, and need no barrier. A PE starts round `r + 2` only after it
//! has heard from every PE in round `r + 1`, and so after they have all finished with round `r`.

use std::process::ExitCode;

use clap::Parser;
use examples::{Verdict, compare_closely, positive_size, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const EXPERTS_PER_PE: u32 = 2;
const TOP_K: usize = 2;
const BUFFERS: u32 = 2;
const WARP: usize = 32;
/// A token has this many scales, each for as many elements as a warp has lanes.
const GROUPS: usize = 2;
const HIDDEN: usize = GROUPS * WARP;
const LARGEST_FP8: f32 = 448.0;

type Token = [f32; HIDDEN];
type Reply = [bf16; HIDDEN];

/// A token on its way to an expert.
#[device]
#[repr(C)]
#[derive(Clone, Copy)]
struct Request {
    scales: [f32; GROUPS],
    values: [f8e4m3; HIDDEN],
}

/// One of the experts that the router has picked for a token.
#[device]
#[repr(C)]
#[derive(Clone, Copy)]
struct Choice {
    expert: u32,
    weight: f32,
}

/// The messages between one PE and one expert in one round.
#[device]
#[derive(Clone, Copy)]
struct Channel<T: Storable> {
    messages: Sym<T>,
    /// The upper half counts rounds, so that nobody has to reset it. The lower half counts messages.
    signal: Sym<u64>,
    round: u32,
}

#[device]
impl<T: Storable> Channel<T> {
    /// The signal that says that `count` messages are there.
    fn stamp(&self, count: usize) -> u64 {
        ((self.round as u64 + 1) << 32) | count as u64
    }

    /// Waits for this round's messages.
    fn receive(&self) -> Sym<T> {
        wait_until(self.signal, Cmp::Ge, self.stamp(0));
        self.messages.slice(0, self.signal[0] as u32 as usize)
    }
}

/// Two buffers, in each of which a PE has as many channels as there are experts.
#[device]
#[derive(Clone, Copy)]
struct Mailbox<T: Storable> {
    messages: Sym<T>,
    signals: Sym<u64>,
}

#[device]
impl<T: Storable> Mailbox<T> {
    /// The channel with `peer`, for the expert that is number `local` on its owner.
    fn channel(&self, round: u32, peer: u32, local: u32) -> Channel<T> {
        let index: usize = ((round % BUFFERS * n_pes() + peer) * EXPERTS_PER_PE + local) as usize;
        let room: usize = self.messages.len() / self.signals.len();
        let messages: Sym<T> = self.messages.slice(index * room, room);
        Channel { messages, signal: self.signals.at(index), round }
    }
}

/// The PE that owns an expert, and the expert's number there.
#[device]
fn home(expert: u32) -> (u32, u32) {
    (expert / EXPERTS_PER_PE, expert % EXPERTS_PER_PE)
}

/// The scale that brings a group's largest magnitude to the top of fp8's range. It is never 0.
#[device(host)]
fn scale_for(largest: f32) -> f32 {
    largest.max(1e-4) / LARGEST_FP8
}

/// What an expert does to one element. The host checks the result with the same function.
#[device(host)]
fn activate(expert: u32, x: f32) -> f32 {
    x / (x.abs() + (expert + 1) as f32)
}

/// This PE's tokens of one round, and where they go.
#[device]
#[derive(Clone, Copy)]
struct Batch {
    round: u32,
    tokens: Gm<Token>,
    choices: Gm<[Choice; TOP_K]>,
    /// The position of each choice in its channel. Its reply comes back at the same.
    slots: Gm<[u32; TOP_K]>,
    /// The requests so far for each expert.
    sent: Gm<u32>,
}

/// A warp for each token. It quantises the token once, and sends it to each of its experts.
#[simt_vf]
fn dispatch(requests: Mailbox<Request>, batch: Batch) {
    let (token, lane): (u32, usize) = (block_idx().x, lane_id() as usize);
    let request: Ub<Request> = ub!(Request, 1);
    for group in 0..GROUPS {
        let x: f32 = batch.tokens[token][group * WARP + lane];
        let scale: f32 = scale_for(warp::reduce_max(x.abs()));
        request[0].values[group * WARP + lane] = (x / scale) as f8e4m3;
        if lane == 0 {
            request[0].scales[group] = scale;
        }
    }
    for rank in 0..TOP_K {
        let expert: u32 = batch.choices[token][rank].expert;
        let mut slot: u32 = 0;
        if lane == 0 {
            slot = atomic_add(batch.sent.at(expert), 1);
            batch.slots[token][rank] = slot;
        }
        let (owner, local): (u32, u32) = home(expert);
        let channel: Channel<Request> = requests.channel(batch.round, my_pe(), local);
        warp::put(channel.messages.at(warp::shfl(slot, 0)), request, 1, owner);
    }
}

/// Tells every expert how many requests it has from this PE, also if it has none.
#[simt_vf]
fn announce(requests: Mailbox<Request>, batch: Batch) {
    // In portable code, the puts of `dispatch` may outlive its launch.
    fence();
    for expert in (thread_idx().x..batch.sent.len() as u32).step_by(WARP) {
        let (owner, local): (u32, u32) = home(expert);
        let channel: Channel<Request> = requests.channel(batch.round, my_pe(), local);
        signal_op(channel.signal, channel.stamp(batch.sent[expert] as usize), Update::Set, owner);
        batch.sent[expert] = 0;
    }
}

/// A block for each source PE and local expert, and a thread for each element of a token.
#[simt_vf]
fn answer(replies: Mailbox<Reply>, requests: Mailbox<Request>, scratch: Gm<Reply>, round: u32) {
    let (source, local, i): (u32, u32, usize) =
        (block_idx().x, block_idx().y, thread_idx().x as usize);
    let received: Sym<Request> = requests.channel(round, source, local).receive();
    let back: Channel<Reply> = replies.channel(round, my_pe(), local);
    let answers: Gm<Reply> =
        scratch.at((source * EXPERTS_PER_PE + local) as usize * back.messages.len());
    for (answer, request) in answers.iter_mut().zip(received.iter()) {
        let x: f32 = request.values[i] as f32 * request.scales[i / WARP];
        answer[i] = activate(my_pe() * EXPERTS_PER_PE + local, x) as bf16;
    }
    let (count, stamp): (usize, u64) = (received.len(), back.stamp(received.len()));
    block::put_signal(back.messages, answers, count, back.signal, stamp, Update::Set, source);
}

/// A block for each token, and a thread for each of its elements. A token waits only for its own experts.
#[simt_vf]
fn combine(output: Gm<Token>, replies: Mailbox<Reply>, batch: Batch) {
    let (token, i): (u32, u32) = (block_idx().x, thread_idx().x);
    let share = |(choice, slot): (Choice, u32)| {
        let (owner, local): (u32, u32) = home(choice.expert);
        choice.weight * replies.channel(batch.round, owner, local).receive()[slot][i] as f32
    };
    output[token][i] = batch.choices[token].into_iter().zip(batch.slots[token]).map(share).sum();
}

/// Its groups differ in magnitude, which is why each has a scale of its own.
fn random_token(random: &mut fastrand::Rng) -> Token {
    let magnitudes: [f32; GROUPS] = std::array::from_fn(|_| 2f32.powi(random.i32(-4..4)));
    std::array::from_fn(|i| (random.f32() - 0.5) * magnitudes[i / WARP])
}

/// Different experts. The first few get most of the tokens, and the last ones often get none.
fn skewed_choices(random: &mut fastrand::Rng, experts: u32) -> [Choice; TOP_K] {
    let mut left: Vec<u32> = (0..experts).collect();
    std::array::from_fn(|_| {
        let position: usize = (random.f64().powi(4) * left.len() as f64) as usize;
        Choice { expert: left.remove(position), weight: random.f32() }
    })
}

/// Rounds where the kernels do, so that the comparison can be close.
fn on_the_host(token: &Token, choices: &[Choice; TOP_K]) -> Token {
    std::array::from_fn(|i| {
        let group: &[f32] = &token[i / WARP * WARP..][..WARP];
        let scale: f32 = scale_for(group.iter().fold(0.0, |largest, x| x.abs().max(largest)));
        let x: f32 = f8e4m3::from_f32(token[i] / scale).to_f32() * scale;
        let reply = |expert: u32| bf16::from_f32(activate(expert, x)).to_f32();
        choices.iter().map(|choice| choice.weight * reply(choice.expert)).sum()
    })
}

fn program(pe: &Pe, count: usize, rounds: usize) -> Result<Verdict> {
    let experts: u32 = pe.count() * EXPERTS_PER_PE;
    let mut random: fastrand::Rng = fastrand::Rng::with_seed(pe.id().into());
    let total: usize = rounds * count;
    let (tokens, choices) = (pe.alloc::<Token>(total)?, pe.alloc::<[Choice; TOP_K]>(total)?);
    let input: Vec<Token> = (0..total).map(|_| random_token(&mut random)).collect();
    let routes: Vec<[Choice; TOP_K]> =
        (0..total).map(|_| skewed_choices(&mut random, experts)).collect();
    tokens.write(&input)?;
    choices.write(&routes)?;

    let channels: usize = (BUFFERS * experts) as usize;
    let (inbox, arrived) = (pe.symmetric(channels * count)?, pe.symmetric_zeroed(channels)?);
    let (outbox, answered) = (pe.symmetric(channels * count)?, pe.symmetric_zeroed(channels)?);
    let requests: Mailbox<Request> =
        Mailbox { messages: inbox.handle(), signals: arrived.handle() };
    let replies: Mailbox<Reply> = Mailbox { messages: outbox.handle(), signals: answered.handle() };
    let (slots, sent) = (pe.alloc(count)?, pe.alloc_zeroed(experts as usize)?);
    let (scratch, output) = (pe.alloc(experts as usize * count)?, pe.alloc::<Token>(total)?);

    // The host queues all the rounds, and waits for none of them.
    for (round, first) in (0..).zip((0..total).step_by(count)) {
        let (tokens, choices) = (tokens.at(first)?, choices.at(first)?);
        let batch: Batch = Batch {
            round,
            tokens: tokens.handle(),
            choices: choices.handle(),
            slots: slots.handle(),
            sent: sent.handle(),
        };
        dispatch::launch(pe, (count, WARP), requests, batch)?;
        announce::launch(pe, (1, WARP), requests, batch)?;
        let each_channel: Dim3 = dim3(pe.count(), EXPERTS_PER_PE, 1);
        answer::launch(pe, (each_channel, HIDDEN), replies, requests, &scratch, round)?;
        combine::launch(pe, (count, HIDDEN), &output.at(first)?, replies, batch)?;
    }

    let expected: Vec<f32> =
        input.iter().zip(&routes).flat_map(|(token, route)| on_the_host(token, route)).collect();
    Ok(compare_closely("output", output.read()?.as_flattened(), &expected))
}

/// Sends tokens to their experts as fp8, and combines the answers, for several rounds.
#[derive(Parser)]
struct Arguments {
    /// The tokens of each PE in each round
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = positive_size())]
    tokens: usize,
    /// The number of rounds
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = positive_size())]
    rounds: usize,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { tokens, rounds, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, tokens, rounds))
}
