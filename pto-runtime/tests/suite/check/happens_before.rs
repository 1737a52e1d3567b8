//! Random programs that communicate, against a plain model of the manual's memory model.
//!
//! The model keeps, for each thread, the sets of accesses that it knows to be issued, fenced and done. It has no
//! clocks and shares nothing. A program is grown one step at a time, and each flag is set once, so its verdict
//! does not depend on the schedule. `PTO_TEST_PROGRAMS=N` searches longer.

use super::*;
use crate::oracle::upload;

const PES: usize = 3;
const BLOCKS: usize = 2;
const THREADS: usize = 64;
const SLOTS: u32 = 2;
const STEPS: usize = 90;

const LOAD: u32 = 0;
const STORE: u32 = 1;
const PUT: u32 = 2;
const GET: u32 = 3;
const PUT_NBI: u32 = 4;
const GET_NBI: u32 = 5;
const PUT_SIGNAL: u32 = 6;
const SIGNAL_SET: u32 = 7;
const SIGNAL_ADD: u32 = 8;
const SIGNAL_PUT: u32 = 9;
const VOLATILE: u32 = 10;
const ATOMIC: u32 = 11;
const WAIT: u32 = 12;
const POLL: u32 = 13;
const BLOCK_FENCE: u32 = 14;
const THREAD_FENCE: u32 = 15;
const FENCE: u32 = 16;
const QUIET: u32 = 17;
const SYNC_WARP: u32 = 18;
const SYNC_THREADS: u32 = 19;
const BARRIER: u32 = 20;
const SYNC: u32 = 21;
const END_LAUNCH: u32 = 22;

/// Each lane works on its own element of a slot or a flag: that of lane `lane ^ twist`.
#[derive(Clone, Copy, Debug, Default)]
struct Step {
    op: u32,
    pe: usize,
    block: usize,
    warp: usize,
    lanes: u32,
    twist: u32,
    near: u32,
    far: u32,
    peer: usize,
    flag: u32,
}

const WORDS: usize = 9;

impl Step {
    fn words(&self) -> [u32; WORDS] {
        let Self { op, block, warp, lanes, twist, near, far, peer, flag, .. } = *self;
        [op, block as u32, warp as u32, lanes, twist, near, far, peer as u32, flag]
    }

    /// Each thread, with its element.
    fn threads(&self) -> Vec<(usize, u32)> {
        let first = (self.pe * BLOCKS + self.block) * THREADS + self.warp * 32;
        let lanes = (0..32).filter(|lane| self.lanes >> lane & 1 == 1);
        lanes.map(|lane| (first + lane as usize, lane ^ self.twist)).collect()
    }
}

#[simt_vf]
fn interpret(steps: Gm<u32>, data: Sym<f32>, flags: Sym<u32>) {
    for n in 0..steps.len() / WORDS {
        let step = steps.slice(n * WORDS, WORDS);
        let (op, element, peer) = (step[0], lane_id() ^ step[4], step[7]);
        let (near, far) = (data.at(step[5] * 32 + element), data.at(step[6] * 32 + element));
        let flag = flags.at(step[8] * 32 + element);
        if step[1] != block_idx().x {
            continue;
        }
        if op == SYNC_THREADS {
            sync_threads();
        } else if step[2] == thread_idx().x / 32 && step[3] >> lane_id() & 1 == 1 {
            match op {
                LOAD => assert!(near[0] >= 0.0),
                STORE => near[0] = 1.0,
                PUT => p(far, 2.0, peer),
                GET => assert!(g(far, peer) >= 0.0),
                PUT_NBI => put_nbi(far, near, 1, peer),
                GET_NBI => get_nbi(near, far, 1, peer),
                PUT_SIGNAL => put_signal_nbi(far, near, 1, flag, 1, Update::Set, peer),
                SIGNAL_SET => signal_op(flag, 1, Update::Set, peer),
                SIGNAL_ADD => signal_op(flag, 1, Update::Add, peer),
                SIGNAL_PUT => p(flag, 1, peer),
                VOLATILE => store_volatile(flag, 1),
                ATOMIC => _ = atomic_add(flag, 1),
                WAIT => wait_until(flag, Cmp::Eq, 1),
                POLL => while load_volatile(flag) == 0 {},
                BLOCK_FENCE => pto_runtime::asc::asc_threadfence_block(),
                THREAD_FENCE => thread_fence(),
                FENCE => fence(),
                QUIET => quiet(),
                SYNC_WARP => sync_warp(),
                BARRIER => barrier_all(),
                _ => sync_all(),
            }
        }
    }
}

fn run(steps: &[Step], model: Model, seed: u64) -> Result<Vec<()>> {
    checked(PES as u32, model).seed(seed).run(|pe| {
        let data = pe.symmetric_zeroed(SLOTS as usize * 32)?;
        let flags = pe.symmetric_zeroed((steps.len() + 1) * 32)?;
        let own = Vec::from_iter(steps.iter().filter(|step| step.pe == pe.id() as usize));
        let launches = own.split(|step| step.op == END_LAUNCH);
        let words =
            launches.map(|steps| Vec::from_iter(steps.iter().flat_map(|step| step.words())));
        let tables: Vec<_> = words.map(|words| upload(pe, &words)).collect::<Result<_>>()?;
        tables
            .iter()
            .try_for_each(|table| interpret::launch(pe, (BLOCKS, THREADS), table, &data, &flags))
    })
}

/// A set of accesses, by their numbers.
#[derive(Clone, Default)]
struct Set(Vec<u64>);

impl Set {
    fn has(&self, n: usize) -> bool {
        self.0.get(n / 64).is_some_and(|word| word >> (n % 64) & 1 == 1)
    }

    fn add(&mut self, n: usize) {
        self.0.resize(self.0.len().max(n / 64 + 1), 0);
        self.0[n / 64] |= 1 << (n % 64);
    }

    /// Adds those of `other` that are also in `filter`.
    fn add_some(&mut self, other: &Self, filter: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).zip(&filter.0).for_each(|((own, a), b)| *own |= a & b);
    }
}

#[derive(Clone, Default)]
struct Known {
    issued: Set,
    fenced: Set,
    done: Set,
}

impl Known {
    fn add(&mut self, other: &Self) {
        self.issued.add_some(&other.issued, &other.issued);
        self.fenced.add_some(&other.fenced, &other.fenced);
        self.done.add_some(&other.done, &other.done);
    }
}

/// What a thread knows, and what its local atomics publish to all and to its block.
type Thread = [Known; 3];

#[derive(Clone, Copy, PartialEq)]
enum Flight {
    None,
    Put(usize),
    Get,
}

#[derive(Clone, Copy)]
struct Access {
    thread: usize,
    writes: bool,
    flight: Flight,
    has_launch_ended: bool,
}

struct Oracle {
    model: Model,
    threads: Vec<Thread>,
    accesses: Vec<Access>,
    /// By PE and element: the accesses since its last write, and that write.
    cells: std::collections::HashMap<(usize, u32), Vec<usize>>,
    /// By flag and element: its setter's block, and what it tells to all and to that block.
    flags: std::collections::HashMap<(u32, u32), (usize, Known, Known)>,
}

fn block_of(thread: usize) -> usize {
    thread / THREADS
}

fn pe_of(thread: usize) -> usize {
    block_of(thread) / BLOCKS
}

impl Oracle {
    fn select(&self, test: impl Fn(&Access) -> bool) -> Set {
        let mut set = Set::default();
        (0..self.accesses.len()).filter(|&n| test(&self.accesses[n])).for_each(|n| set.add(n));
        set
    }

    /// The accesses of one thread's step: each with its PE and slot, whether it writes, and its flight.
    fn touches(&self, step: &Step) -> Vec<(usize, u32, bool, Flight)> {
        let (put, blocking) = (Flight::Put(step.peer), self.model == Model::Pto);
        let near = |writes, flight| (step.pe, step.near, writes, flight);
        let far = |writes, flight| (step.peer, step.far, writes, flight);
        match step.op {
            LOAD => vec![near(false, Flight::None)],
            STORE => vec![near(true, Flight::None)],
            PUT => vec![far(true, if blocking { Flight::None } else { put })],
            GET => vec![far(false, Flight::None)],
            PUT_NBI | PUT_SIGNAL => vec![near(false, put), far(true, put)],
            GET_NBI => vec![far(false, Flight::Get), near(true, Flight::Get)],
            _ => vec![],
        }
    }

    fn races(&self, step: &Step) -> bool {
        step.threads().into_iter().any(|(thread, element)| {
            let known = &self.threads[thread][0];
            self.touches(step).into_iter().any(|(pe, slot, writes, _)| {
                let earlier = self.cells.get(&(pe, slot * 32 + element));
                earlier.into_iter().flatten().any(|&n| {
                    let other = self.accesses[n];
                    let is_over = match other.flight {
                        Flight::None => known.issued.has(n),
                        Flight::Get => known.done.has(n),
                        Flight::Put(target) => {
                            let follows = writes
                                && pe == target
                                && pe != step.pe
                                && pe_of(other.thread) == step.pe;
                            known.done.has(n) || (follows && known.fenced.has(n))
                        }
                    };
                    (writes || other.writes) && !is_over
                })
            })
        })
    }

    /// Each of the threads comes to have the first `parts` of what any has.
    fn meet(&mut self, threads: &[usize], parts: usize) {
        for part in 0..parts {
            let mut all = Known::default();
            threads.iter().for_each(|&thread| all.add(&self.threads[thread][part]));
            threads.iter().for_each(|&thread| self.threads[thread][part] = all.clone());
        }
    }

    fn fence(&mut self, thread: usize, op: u32, covered: &Set) {
        let [known, for_all, for_block] = &mut self.threads[thread];
        match op {
            FENCE => known.fenced.add_some(&known.issued, covered),
            QUIET | BARRIER => known.done.add_some(&known.issued, covered),
            _ => {}
        }
        *if op == BLOCK_FENCE { for_block } else { for_all } = known.clone();
    }

    fn apply(&mut self, step: &Step) {
        let (block, threads) = (step.pe * BLOCKS + step.block, step.threads());
        let of_pe = self.select(|it| pe_of(it.thread) == step.pe);
        let to_peer =
            self.select(|it| pe_of(it.thread) == step.pe && it.flight == Flight::Put(step.peer));
        let covered = match self.model == Model::Pto || step.op == BARRIER {
            true => of_pe.clone(),
            false => self.select(|it| {
                pe_of(it.thread) == step.pe && (it.has_launch_ended || block_of(it.thread) == block)
            }),
        };
        match step.op {
            SYNC_WARP => return self.meet(&Vec::from_iter(threads.iter().map(|it| it.0)), 3),
            SYNC_THREADS => {
                return self.meet(&Vec::from_iter(block * THREADS..(block + 1) * THREADS), 3);
            }
            END_LAUNCH => {
                let all =
                    Vec::from_iter(step.pe * BLOCKS * THREADS..(step.pe + 1) * BLOCKS * THREADS);
                self.meet(&all, 1);
                for thread in all {
                    let [known, published @ ..] = &mut self.threads[thread];
                    *published = Default::default();
                    if self.model == Model::Pto {
                        known.done.add_some(&of_pe, &of_pe);
                    }
                }
                let ended = self.accesses.iter_mut().filter(|it| pe_of(it.thread) == step.pe);
                return ended.for_each(|it| it.has_launch_ended = true);
            }
            _ => {}
        }
        for (thread, element) in threads {
            let first = self.accesses.len();
            for (pe, slot, writes, flight) in self.touches(step) {
                let cell = self.cells.entry((pe, slot * 32 + element)).or_default();
                cell.retain(|_| !writes);
                cell.push(self.accesses.len());
                self.threads[thread][0].issued.add(self.accesses.len());
                self.accesses.push(Access { thread, writes, flight, has_launch_ended: false });
            }
            let [mut told, for_all, for_block] = self.threads[thread].clone();
            match step.op {
                PUT_SIGNAL..=SIGNAL_PUT => {
                    told.done.add_some(&told.fenced, &to_peer);
                    (first..self.accesses.len()).for_each(|payload| told.done.add(payload));
                    self.flags.insert((step.flag, element), (block, told, Known::default()));
                }
                VOLATILE | ATOMIC => {
                    _ = self.flags.insert((step.flag, element), (block, for_all, for_block))
                }
                WAIT | POLL => {
                    let (setter, for_all, for_block) = &self.flags[&(step.flag, element)];
                    self.threads[thread][0].add(for_all);
                    if *setter == block {
                        self.threads[thread][0].add(for_block);
                    }
                }
                BLOCK_FENCE..=QUIET | BARRIER => self.fence(thread, step.op, &covered),
                _ => {}
            }
        }
    }
}

/// A program with no race, and some steps that would add one, each with the length of the program before it.
fn generate(model: Model, seed: u64) -> (Vec<Step>, Vec<(usize, Step)>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let threads = vec![Thread::default(); PES * BLOCKS * THREADS];
    let mut oracle = Oracle {
        model,
        threads,
        accesses: vec![],
        cells: Default::default(),
        flags: Default::default(),
    };
    let (mut steps, mut racing, mut last) = (Vec::<Step>::new(), Vec::new(), Step::default());
    let lanes = random.choice([1, 0b11, 0b11, u32::MAX]).unwrap();
    while steps.len() < STEPS {
        // Mostly the last warp goes on, so that chains of synchronisation form.
        let mut step = Step { lanes, twist: u32::from(lanes > 1 && random.u32(..6) == 0), ..last };
        if random.u32(..8) == 0 {
            (step.block, step.warp) = (random.usize(..BLOCKS), random.usize(..2));
        }
        (step.near, step.far) = (random.u32(..SLOTS), random.u32(..SLOTS));
        (step.peer, step.flag) = ((step.pe + random.usize(1..PES)) % PES, steps.len() as u32);
        step.op = if random.bool() {
            random.u32(..=GET_NBI)
        } else {
            random.u32(PUT_SIGNAL..=END_LAUNCH)
        };
        let mut added = vec![step];
        match step.op {
            WAIT | POLL => continue,
            _ if oracle.races(&step) => {
                racing.push((steps.len(), step));
                continue;
            }
            PUT_SIGNAL..=ATOMIC => {
                let pe = if step.op >= VOLATILE { step.pe } else { step.peer };
                let (block, warp) = (random.usize(..BLOCKS), random.usize(..2));
                added.push(Step { op: random.u32(WAIT..=POLL), pe, block, warp, twist: 0, ..step });
            }
            BARRIER | SYNC => {
                added = Vec::from_iter((0..PES).map(|pe| Step {
                    pe,
                    block: 0,
                    warp: 0,
                    lanes: 1,
                    ..step
                }));
            }
            _ => {}
        }
        added.iter().for_each(|step| oracle.apply(step));
        if matches!(step.op, BARRIER | SYNC) {
            oracle.meet(&Vec::from_iter((0..PES).map(|pe| pe * BLOCKS * THREADS)), 1);
        }
        last = *added.last().unwrap();
        steps.extend(added);
    }
    random.shuffle(&mut racing);
    (steps, racing)
}

#[test]
fn the_checker_agrees_with_a_plain_model() {
    let programs = std::env::var("PTO_TEST_PROGRAMS").map_or(12, |count| count.parse().unwrap());
    for (seed, model) in (0..programs).flat_map(|seed| MODELS.map(|model| (seed, model))) {
        let (steps, racing) = generate(model, seed);
        if let Err(error) = run(&steps, model, seed) {
            panic!("program {seed} under {model} has no race:\n{error}\n{steps:?}");
        }
        for &(len, step) in racing.iter().take(4) {
            let steps = [&steps[..len], &[step]].concat();
            let found = run(&steps, model, seed).map_err(|error| error.code());
            assert_eq!(found, Err("data-race"), "program {seed} under {model}: {steps:?}");
        }
    }
}
