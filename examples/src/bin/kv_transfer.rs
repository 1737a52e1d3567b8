//! Hands a request's cache of keys and values from the PE that computes it (prefill) to the PE that
//! uses it (decode). Each side keeps the cache in scattered pages of a pool, which its page table names.
//! The pages of one layer travel in the background while the next layer is computed.

use std::process::ExitCode;

use clap::Parser;
use examples::{Verdict, compare, next_pe, numbers_of, positive_size, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

/// The elements of a page: the keys and the values of 16 tokens, for a head of 32.
const PAGE: usize = 2 * 16 * 32;
/// A pool has this many frames for each page of the request. The others belong to other requests.
const FRAMES_PER_PAGE: usize = 3;
const BLOCKS: usize = 4;

#[device(host)]
#[derive(Clone, Copy)]
struct Request {
    layers: usize,
    /// The pages of each layer.
    pages: usize,
}

#[device(host)]
impl Request {
    /// The frames that a pool has for each layer.
    fn frames(self) -> usize {
        self.pages * FRAMES_PER_PAGE
    }

    /// Where a frame starts in its pool. One page table serves all layers.
    fn start(self, layer: usize, frame: u32) -> usize {
        (layer * self.frames() + frame as usize) * PAGE
    }
}

/// The cache of the side that computes it.
#[device]
#[derive(Clone, Copy)]
struct Outbox {
    pool: Gm<f16>,
    table: Gm<u32>,
}

/// The cache of the side that uses it. The sender reads the table, and writes the pool.
#[device]
#[derive(Clone, Copy)]
struct Inbox {
    pool: Sym<f16>,
    table: Sym<u32>,
    /// For each layer, the blocks of the sender whose pages have all arrived.
    arrived: Sym<u32>,
}

#[device(vector)]
impl Inbox {
    /// Tells the next PE that this block's pages of `layer` are there.
    fn announce(self, layer: usize, last_page: Option<Event>) {
        // The last event of a session covers all the earlier ones.
        if let Some(event) = last_page {
            event.wait();
        }
        tnotify(self.arrived.on(next_pe()).at(layer), 1, Update::Add);
    }
}

/// The blocks take the pages in turn.
#[device]
fn own_pages(request: Request) -> impl Iterator<Item = usize> {
    (block_idx().x as usize..request.pages).step_by(BLOCKS)
}

#[vector]
fn prefill(request: Request, inbox: Inbox, outbox: Outbox, prompt: Gm<f16>) {
    let (work, session) = (tile!(f16, 1, PAGE), async_session(tile!(u8, 1, 256), Engine::Auto));
    let mut last_page: Option<Event> = None;
    for layer in 0..request.layers {
        let layer_before: Option<Event> = last_page;
        for page in own_pages(request) {
            let here: Gm<f16> = outbox.pool.slice(request.start(layer, outbox.table[page]), PAGE);
            // An addition stands for the layer's projections.
            tload(work, prompt.slice(page * PAGE, PAGE));
            tadds(work, work, layer as f16);
            tstore(here, work);
            let there: usize = request.start(layer, inbox.table.on(next_pe())[page]);
            last_page = Some(tput_async(inbox.pool.on(next_pe()).at(there), here, session));
        }
        // The layer before has had this layer's time to travel.
        if layer > 0 {
            inbox.announce(layer - 1, layer_before);
        }
    }
    inbox.announce(request.layers - 1, last_page);
}

/// Reads each layer as soon as it is there. Where attention would use the pages, this lines them up.
#[vector]
fn decode(request: Request, output: Gm<f16>, inbox: Inbox) {
    let work = tile!(f16, 1, PAGE);
    for layer in 0..request.layers {
        twait(inbox.arrived.at(layer), BLOCKS as u32, Cmp::Eq);
        for page in own_pages(request) {
            tload(work, inbox.pool.slice(request.start(layer, inbox.table[page]), PAGE));
            tstore(output.slice((layer * request.pages + page) * PAGE, PAGE), work);
        }
    }
}

/// A different frame for each page, as an allocator that has long been at work would give.
fn page_table(request: Request, random: &mut fastrand::Rng) -> Vec<u32> {
    let mut frames: Vec<u32> = (0..request.frames() as u32).collect();
    random.shuffle(&mut frames);
    frames[..request.pages].to_vec()
}

fn prompt_of(pe: u32, request: Request) -> Vec<f16> {
    numbers_of(pe, request.pages * PAGE).into_iter().map(f16::from_f32).collect()
}

/// Every PE computes a cache for the next, and uses that of the one before.
fn program(pe: &Pe, request: Request) -> Result<Verdict> {
    let Request { layers, pages } = request;
    let pool_len: usize = request.start(layers, 0);
    let mut random: fastrand::Rng = fastrand::Rng::with_seed(pe.id().into());

    let (own_pool, own_table) = (pe.alloc::<f16>(pool_len)?, pe.alloc::<u32>(pages)?);
    own_table.write(&page_table(request, &mut random))?;
    let outbox: Outbox = Outbox { pool: own_pool.handle(), table: own_table.handle() };

    let (pool, table) = (pe.symmetric::<f16>(pool_len)?, pe.symmetric::<u32>(pages)?);
    let arrived = pe.symmetric_zeroed::<u32>(layers)?;
    table.write(&page_table(request, &mut random))?;
    let inbox: Inbox =
        Inbox { pool: pool.handle(), table: table.handle(), arrived: arrived.handle() };

    let (prompt, output) = (pe.alloc(pages * PAGE)?, pe.alloc(layers * pages * PAGE)?);
    prompt.write(&prompt_of(pe.id(), request))?;
    // No sender may read a table before its owner has written it.
    pe.barrier_all()?;
    let decoder = pe.stream();
    prefill::launch(pe, BLOCKS, request, inbox, outbox, &prompt)?;
    decode::launch(&decoder, BLOCKS, request, &output, inbox)?;
    pe.synchronize()?;

    let sent: Vec<f16> = prompt_of((pe.id() + pe.count() - 1) % pe.count(), request);
    let expected: Vec<f16> = (0..layers)
        .flat_map(|layer| sent.iter().map(move |&x| x + f16::from_f32(layer as f32)))
        .collect();
    Ok(compare("output", &output.read()?, &expected))
}

/// Moves a paged cache to the next PE, layer by layer, in the background.
#[derive(Parser)]
struct Arguments {
    /// The layers of the model
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = positive_size())]
    layers: usize,
    /// The pages of each layer
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = positive_size())]
    pages: usize,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { layers, pages, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, Request { layers, pages }))
}
