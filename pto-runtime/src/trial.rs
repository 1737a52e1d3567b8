//! One of the runs that `--advise` makes: how it changes the kernels, and what it has seen.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use pto_ir::{Code, Diagnostic, SyncCall, SyncEdit};

use crate::kernels::Kernel;
use crate::site::CallSite;

/// Where results of a run come out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Output {
    /// A PE's host reads from the device at this line.
    Read(u32, CallSite),
    /// Kernels print. The bytes are a sum of hashes, since the order of the messages is open.
    Printed,
}

/// The bytes that have come out in one schedule.
pub(crate) type Results = HashMap<Output, Vec<u8>>;

#[derive(Default)]
struct Schedule {
    results: Results,
    /// The last question at each line.
    questions: HashMap<Output, Vec<u64>>,
}

pub(crate) struct Trial {
    edits: Vec<SyncEdit>,
    /// A changed kernel can keep its host launching for ever.
    most_launches: u64,
    launches: AtomicU64,
    /// The fences, barriers and waits of the kernels that were launched, by the kernel's address.
    calls: Mutex<HashMap<usize, Vec<SyncCall>>>,
    /// By seed.
    schedules: Mutex<HashMap<u64, Schedule>>,
}

impl Trial {
    pub(crate) fn new(edits: &[SyncEdit], most_launches: u64) -> Self {
        let (launches, calls, schedules) = Default::default();
        Self { edits: edits.into(), most_launches, launches, calls, schedules }
    }

    /// A run of the program as it is.
    pub(crate) fn unchanged() -> Self {
        Self::new(&[], u64::MAX)
    }

    /// Notes a launch of the kernel as it was written, and returns the edits that concern it.
    pub(crate) fn note_launch(&self, kernel: &'static Kernel) -> Result<Vec<SyncEdit>, Diagnostic> {
        if self.launches.fetch_add(1, Relaxed) >= self.most_launches {
            return Err(Diagnostic::new(
                Code::StepLimit,
                "a trial of `--advise` launches far more kernels than the first run did",
            ));
        }
        let mut known = self.calls.lock();
        let calls: &[SyncCall] = known
            .entry(std::ptr::from_ref(kernel).addr())
            .or_insert_with(|| pto_ir::sync_calls(&kernel.module));
        let applies = |edit: &&SyncEdit| calls.iter().any(|call| edit.applies_to(&call.location));
        Ok(self.edits.iter().filter(applies).cloned().collect())
    }

    /// A question that is repeated with the same answer counts once, since the number of polls depends on the schedule.
    pub(crate) fn note_answer(&self, seed: u64, output: Output, question: &[u64], answer: &[u8]) {
        let mut schedules = self.schedules.lock();
        let Schedule { results, questions } = schedules.entry(seed).or_default();
        let bytes: &mut Vec<u8> = results.entry(output).or_default();
        if questions.insert(output, question.into()).is_none_or(|last| last != question)
            || !bytes.ends_with(answer)
        {
            bytes.extend(answer);
        }
    }

    pub(crate) fn note_message(&self, seed: u64, text: &str) {
        let mut schedules = self.schedules.lock();
        let bytes: &mut Vec<u8> =
            schedules.entry(seed).or_default().results.entry(Output::Printed).or_default();
        let sum: u64 = bytes.first_chunk().map_or(0, |&old| u64::from_le_bytes(old));
        *bytes = sum
            .wrapping_add(BuildHasherDefault::<DefaultHasher>::new().hash_one(text))
            .to_le_bytes()
            .into();
    }

    pub(crate) fn calls(&self) -> Vec<SyncCall> {
        self.calls.lock().values().flatten().cloned().collect()
    }

    /// Takes the results of each of so many schedules, in no order.
    pub(crate) fn take_results(&self, count: u64) -> Vec<Results> {
        let mut all: Vec<Results> =
            self.schedules.lock().drain().map(|(_, schedule)| schedule.results).collect();
        all.resize_with(count as usize, Results::new);
        all
    }
}
