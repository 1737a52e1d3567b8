//! Notices a host that keeps asking the device the same, while no task can change the answer.
//!
//! A host's own variables cannot be seen, so a loop that would give up by itself looks like one that
//! would not. This is the one case in a process where a hang is told by the clock.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use pto_ir::Location;

use super::context::Host;
use crate::device::{Awaited, Blocked, Enrolment};
use crate::error::Result;
use crate::scheduler::{Pace, Standstill};
use crate::site::CallSite;
use crate::trial::Output;

/// Answers are kept only after so many questions with nothing between them, as most hosts ask few.
const UNRECORDED_QUESTIONS: u64 = 8;
/// A longer answer is a result, and not a poll.
const MAX_ANSWER_BYTES: usize = 256 << 10;
const MAX_KEPT_BYTES: usize = 1 << 20;
const MAX_KEPT_ANSWERS: usize = 1 << 14;
/// A host has hung after this many known answers during a standstill of this length. A step limit
/// above the default lengthens it.
const MIN_REPEATS: u64 = 512;
const MIN_STANDSTILL: Duration = Duration::from_secs(5);
const NANOSECONDS_PER_STEP: u64 = 5;
/// Fewer will do if the host takes no longer than this between two questions, so that it is only the
/// other tasks on its worker that slow it down.
const MIN_QUICK_REPEATS: u64 = 4;
const QUICK_PAUSE: Duration = Duration::from_millis(2);

/// What a host has asked since it last did anything else.
#[derive(Default)]
pub(crate) struct Polls {
    questions: Cell<u64>,
    /// Set during a query, whose own allocation, launch and read do not count.
    is_in_query: Cell<bool>,
    history: RefCell<History>,
}

#[derive(Default)]
struct History {
    /// By the line, and the addresses or the arguments.
    answers: HashMap<(CallSite, Vec<u64>), (Vec<u8>, Enrolment)>,
    bytes: usize,
    /// Set while every answer is known.
    spin: Option<Spin>,
}

struct Spin {
    site: CallSite,
    standstill: Standstill,
    repeats: u64,
    /// Those before the standstill.
    early_repeats: u64,
    answered_at: Instant,
    /// The time in the host's own code, from each answer to the next question.
    pauses: Duration,
    has_hung: bool,
}

impl Polls {
    pub(super) fn is_in_query(&self) -> bool {
        self.is_in_query.get()
    }

    pub(super) fn is_spinning(&self) -> bool {
        self.history.borrow().spin.is_some()
    }
}

/// The host is in a query until this is dropped.
pub(super) struct Query<'w>(&'w Polls);

pub(super) fn begin_query(host: Host<'_>) -> Query<'_> {
    note_question(host);
    host.polls.is_in_query.set(true);
    Query(host.polls)
}

impl Drop for Query<'_> {
    fn drop(&mut self) {
        self.0.is_in_query.set(false);
    }
}

/// The host is about to ask.
pub(super) fn note_question(Host { polls, .. }: Host<'_>) {
    if let (Some(spin), false) = (&mut polls.history.borrow_mut().spin, polls.is_in_query.get()) {
        spin.pauses += spin.answered_at.elapsed();
    }
}

/// The host does something other than ask.
pub(super) fn note_action(host: Host<'_>) {
    if !host.polls.is_in_query.get() && host.polls.questions.take() > UNRECORDED_QUESTIONS {
        end_spin(host, host.polls.history.take().spin);
    }
}

fn end_spin(host: Host<'_>, spin: Option<Spin>) {
    host.task.set_pace(Pace::Working);
    if spin.is_some_and(|spin| !spin.has_hung) {
        host.machine.undecided_hosts.fetch_sub(1, SeqCst);
    }
}

/// The host has had an answer, which depends on `memory`. Fails if the world has hung with that.
pub(super) fn note_answer(
    host: Host<'_>,
    site: CallSite,
    question: &[u64],
    memory: &[Range<usize>],
    answer: &[u8],
) -> Result<()> {
    let Host { machine, polls, task, .. } = host;
    if let Some(trial) = &machine.log.trial {
        trial.note_answer(machine.settings.seed, Output::Read(host.pe, site), question, answer);
    }
    // No rank can see whether the others' tasks are live.
    if polls.is_in_query.get() || machine.ranks.is_some() {
        return Ok(());
    }
    if answer.len() > MAX_ANSWER_BYTES {
        note_action(host);
        return Ok(());
    }
    polls.questions.update(|count| count + 1);
    if polls.questions.get() <= UNRECORDED_QUESTIONS {
        return Ok(());
    }
    let (mut history, key) = (polls.history.borrow_mut(), (site, question.to_vec()));
    if history.answers.get(&key).is_none_or(|(known, _)| known != answer) {
        end_spin(host, history.spin.take());
        if history.bytes > MAX_KEPT_BYTES || history.answers.len() >= MAX_KEPT_ANSWERS {
            *history = History::default();
        }
        history.bytes += answer.len();
        history
            .answers
            .insert(key, (answer.into(), machine.enrol_reader(task, memory.iter().cloned())));
        return Ok(());
    }
    let spin = history.spin.get_or_insert_with(|| {
        task.set_pace(Pace::Polling);
        machine.undecided_hosts.fetch_add(1, SeqCst);
        let (standstill, answered_at, pauses) = (Standstill::new(), Instant::now(), Duration::ZERO);
        Spin {
            site,
            standstill,
            repeats: 0,
            early_repeats: 0,
            answered_at,
            pauses,
            has_hung: false,
        }
    });
    if has_hung(host, spin) && machine.undecided_hosts.load(SeqCst) == 0 {
        // A host that waits with a time-out may yet change the answer.
        if task.end_first_timeout() {
            spin.standstill = Standstill::new();
        } else {
            machine.scheduler.hang();
        }
    }
    host.ensure_running()
}

/// Counts one more known answer.
fn has_hung(Host { machine, task, .. }: Host<'_>, spin: &mut Spin) -> bool {
    (spin.repeats, spin.answered_at) = (spin.repeats + 1, Instant::now());
    // A standstill proves nothing of idle tasks that have had no turn in it.
    if spin.repeats.is_multiple_of(MIN_REPEATS / 2) {
        task.wake_idle();
    }
    let length = spin.standstill.measure(task);
    if length.is_zero() {
        (spin.early_repeats, spin.pauses) = (spin.repeats, Duration::ZERO);
    }
    let patience =
        Duration::from_nanos(machine.settings.step_limit.saturating_mul(NANOSECONDS_PER_STEP));
    let repeats = spin.repeats - spin.early_repeats;
    let is_quick = spin.pauses <= QUICK_PAUSE * repeats.min(MIN_REPEATS) as u32;
    let has_hung = length >= patience.max(MIN_STANDSTILL)
        && repeats >= if is_quick { MIN_QUICK_REPEATS } else { MIN_REPEATS };
    match (std::mem::replace(&mut spin.has_hung, has_hung), has_hung) {
        (false, true) => _ = machine.undecided_hosts.fetch_sub(1, SeqCst),
        (true, false) => _ = machine.undecided_hosts.fetch_add(1, SeqCst),
        _ => {}
    }
    has_hung
}

/// The host's program has returned. If it was polling when the world hung, the report will say so.
pub(crate) fn finish(host: Host<'_>) {
    let spin = host.polls.history.take().spin;
    if let Some(Spin { site, .. }) = spin {
        let how = "for another answer from this call, which no task will bring about".into();
        let note =
            "if the host's loop does end by itself, raise `--step-limit`, which gives it longer";
        host.machine.abandon(|| Blocked {
            note: Some(note.into()),
            ..Blocked::new(host.pe, Location::of_host(site), how, Awaited::Other)
        });
    }
    end_spin(host, spin);
}
