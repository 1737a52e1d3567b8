//! An all-reduce in two levels. The links between nodes are slower than those within one, so each node
//! first sums its own PEs' buffers, and only that sum crosses the network.

use std::process::ExitCode;

use clap::Parser;
use examples::{Verdict, compare, numbers_of, run, size};
use pto_runtime::Options;
use pto_runtime::prelude::*;

/// The blocks of a launch share the work of each collective.
const BLOCKS: usize = 32;

/// The two teams that a PE belongs to.
#[device]
#[derive(Clone, Copy)]
struct Teams {
    /// The PEs of its own node.
    node: Team,
    /// One PE of each node: those at the same position as this one.
    rail: Team,
}

/// Each PE answers for one shard of its node's sum, so that all rails carry an equal load.
#[vector]
fn by_shards(teams: Teams, output: Gm<f32>, shard: Sym<f32>, input: Sym<f32>) {
    sum_reduce_scatter(teams.node, shard, input, shard.len());
    sum_reduce(teams.rail, shard, shard, shard.len());
    fcollect(teams.node, output, shard, shard.len());
}

/// If the last node is short, some rails miss it. The first never does, so it carries the whole sum.
#[vector]
fn by_leaders(teams: Teams, output: Gm<f32>, sum: Sym<f32>, input: Sym<f32>) {
    let leader: TeamRank = TeamRank::new(0);
    sum_reduce(teams.node, sum, input, sum.len());
    if teams.node.my_rank() == leader {
        sum_reduce(teams.rail, sum, sum, sum.len());
    }
    broadcast(teams.node, output, sum, sum.len(), leader);
}

fn program(pe: &Pe, node_size: u32, expected: &[f32]) -> Result<Verdict> {
    let (len, node_size): (usize, u32) = (expected.len(), node_size.min(pe.count()));
    let (node, rail): (Team, Team) = pe.split_2d(Team::WORLD, node_size)?;
    let teams: Teams = Teams { node, rail };

    // Zeros at the end make the shards equal.
    let padded: usize = len.next_multiple_of(node_size as usize);
    let (input, output) = (pe.symmetric_zeroed::<f32>(padded)?, pe.alloc::<f32>(padded)?);
    input.write_at(0, &numbers_of(pe.id(), len))?;
    if pe.count().is_multiple_of(node_size) {
        let shard = pe.symmetric::<f32>(padded / node_size as usize)?;
        by_shards::launch(pe, BLOCKS, teams, &output, &shard, &input)?;
    } else {
        by_leaders::launch(pe, BLOCKS, teams, &output, &pe.symmetric::<f32>(len)?, &input)?;
    }
    Ok(compare("output", &output.read_at(0, len)?, expected))
}

/// Sums a buffer within each node, and then between the nodes.
#[derive(Parser)]
struct Arguments {
    /// The PEs of a node. The last node may have fewer
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    node_size: u32,
    /// The number of elements
    #[arg(long, default_value_t = 10_003, value_parser = size())]
    len: usize,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { node_size, len, options } = Arguments::parse();
    let mut expected: Vec<f32> = vec![0.0; len];
    for pe in 0..options.pes() {
        expected.iter_mut().zip(numbers_of(pe, len)).for_each(|(sum, x)| *sum += x);
    }
    run(&options.world(), |pe| program(pe, node_size, &expected))
}
