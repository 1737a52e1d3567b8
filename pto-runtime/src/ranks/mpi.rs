//! The transport: MPI-3 windows with passive targets, and point-to-point messages.

#![expect(unsafe_code, reason = "the `mpi` crate has only raw bindings for windows")]

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{
    AsRaw, Communicator, CommunicatorCollectives, Destination, MatchedReceiveVec, Source,
};
use mpi::{Threading, ffi};
use parking_lot::Mutex;
use pto_ir::Diagnostic;
use pto_ir::ir::Scalar;

use super::transport::{Transport, mpi_error};
use crate::memory::{Backing, Span};

/// MPI counts in an `int`.
const MAX_COPY_BYTES: usize = 1 << 30;
/// MPI promises no alignment, so a window is this much larger, and is used from a multiple of it.
const ALIGNMENT: usize = 512;

struct Mpi {
    rank: u32,
    size: u32,
    /// Whether all ranks' parts of a window lie side by side in each one's memory.
    shares_memory: bool,
    /// Whether MPI was started here, and not by the program.
    is_ours: bool,
    state: Mutex<State>,
}

struct State {
    ranks: SimpleCommunicator,
    windows: HashMap<u32, Window>,
    /// The windows and ranks that accesses are under way to.
    unflushed: BTreeSet<(u32, u32)>,
    /// Messages that came during a send, with their senders.
    unread: VecDeque<(u32, Vec<u8>)>,
    is_orderly: bool,
}

// SAFETY: MPI may be called from any one thread at a time, which the lock sees to.
unsafe impl Send for State {}

struct Window {
    handle: ffi::MPI_Win,
    /// By rank: the address by which spans name the first byte of its part, padding included.
    starts: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Access {
    Put,
    Get,
    Add(Scalar),
}

static MPI: OnceLock<Result<Mpi, Diagnostic>> = OnceLock::new();

pub(super) fn connect() -> Result<&'static dyn Transport, Diagnostic> {
    MPI.get_or_init(Mpi::start).as_ref().map(|mpi| mpi as _).map_err(Diagnostic::clone)
}

/// A rank that exits without `MPI_Finalize` makes the launcher end the job, as is right after a loss.
extern "C" fn shut_down() {
    let Some(Ok(mpi)) = MPI.get() else { return };
    if mpi.is_ours && mpi.state.try_lock().is_some_and(|state| state.is_orderly) {
        // An empty message tells a rank that goes on to another world not to wait for this one.
        (0..mpi.size).filter(|&pe| pe != mpi.rank).for_each(|pe| mpi.send(pe, &[]));
        // SAFETY: no world is running, so nothing else calls MPI.
        unsafe { ffi::MPI_Finalize() };
    }
}

fn succeeded(status: c_int) -> Result<(), String> {
    if status == ffi::MPI_SUCCESS as c_int {
        return Ok(());
    }
    let (mut text, mut len) = (vec![0u8; ffi::MPI_MAX_ERROR_STRING as usize], 0);
    // SAFETY: the buffer has the length that MPI asks for.
    unsafe { ffi::MPI_Error_string(status, text.as_mut_ptr().cast(), &mut len) };
    Err(String::from_utf8_lossy(&text[..len as usize]).into_owned())
}

fn datatype(element: Scalar) -> ffi::MPI_Datatype {
    // SAFETY: these are constants.
    unsafe {
        match (element, element.size()) {
            (Scalar::F32, _) => ffi::RSMPI_FLOAT,
            (Scalar::F64, _) => ffi::RSMPI_DOUBLE,
            (_, size) => word_type(size as usize),
        }
    }
}

fn word_type(bytes: usize) -> ffi::MPI_Datatype {
    // SAFETY: these are constants.
    unsafe {
        [ffi::RSMPI_UINT8_T, ffi::RSMPI_UINT16_T, ffi::RSMPI_UINT32_T, ffi::RSMPI_UINT64_T]
            [bytes.ilog2() as usize]
    }
}

impl State {
    fn all(&self, holds: bool) -> bool {
        let mut least = 0;
        self.ranks.all_reduce_into(&u8::from(holds), &mut least, SystemOperation::min());
        least == 1
    }

    /// Returns the window, and the start of this rank's memory, or if it `is_shared` of rank 0's.
    fn create(&self, bytes: usize, is_shared: bool) -> Result<(ffi::MPI_Win, usize), String> {
        let bytes = ffi::MPI_Aint::try_from(bytes).map_err(|error| error.to_string())?;
        let mut start = null_mut::<c_void>();
        let (ranks, base) = (self.ranks.as_raw(), (&raw mut start).cast());
        // SAFETY: every pointer is to a local of the type that MPI writes. Only here are errors
        // returned, and elsewhere they end the job.
        unsafe {
            let mut handle = ffi::RSMPI_WIN_NULL;
            ffi::MPI_Comm_set_errhandler(ranks, ffi::RSMPI_ERRORS_RETURN);
            let allocate =
                if is_shared { ffi::MPI_Win_allocate_shared } else { ffi::MPI_Win_allocate };
            let status = allocate(bytes, 1, ffi::RSMPI_INFO_NULL, ranks, base, &mut handle);
            ffi::MPI_Comm_set_errhandler(ranks, ffi::RSMPI_ERRORS_ARE_FATAL);
            succeeded(status)?;
            if is_shared {
                ffi::MPI_Win_shared_query(handle, 0, &mut 0, &mut 0, base);
            }
            let (mut model, mut is_known) = (null_mut::<c_int>(), 0);
            let key = ffi::MPI_WIN_MODEL as c_int;
            ffi::MPI_Win_get_attr(handle, key, (&raw mut model).cast(), &mut is_known);
            // In the separate model, a kernel's own loads and stores would not meet its peers' puts.
            if is_known == 0 || *model != ffi::MPI_WIN_UNIFIED as c_int {
                ffi::MPI_Win_free(&mut handle);
                return Err("its windows lack the unified memory model".into());
            }
            ffi::MPI_Win_lock_all(ffi::MPI_MODE_NOCHECK as c_int, handle);
            Ok((handle, start as usize))
        }
    }

    /// The rank, the displacement and the window that reach `span`.
    fn locate(&mut self, span: Span) -> (c_int, ffi::MPI_Aint, ffi::MPI_Win) {
        let (number, pe) = span.window().zip(span.home().peer()).expect("it is in a window");
        self.unflushed.insert((number, pe));
        let Window { handle, starts } = &self.windows[&number];
        (pe as c_int, span.address().wrapping_sub(starts[pe as usize]) as ffi::MPI_Aint, *handle)
    }

    /// Starts to move the bytes of `far` to or from those at `near`.
    ///
    /// # Safety
    /// As many bytes as `far` has must stay valid at `near` until the next flush.
    unsafe fn start(&mut self, access: Access, far: Span, near: *mut u8) {
        let element = if let Access::Add(element) = access { element } else { Scalar::U8 };
        for done in (0..far.len()).step_by(MAX_COPY_BYTES) {
            let part = far.slice(done, MAX_COPY_BYTES.min(far.len() - done));
            let ((rank, at, window), ty) = (self.locate(part), datatype(element));
            let (near, n) =
                (near.wrapping_add(done).cast(), (part.len() / element.size() as usize) as c_int);
            // SAFETY: the span lies in the window, and the caller vouches for the other side.
            unsafe {
                match access {
                    Access::Put => ffi::MPI_Put(near, n, ty, rank, at, n, ty, window),
                    Access::Get => ffi::MPI_Get(near, n, ty, rank, at, n, ty, window),
                    Access::Add(_) => {
                        ffi::MPI_Accumulate(near, n, ty, rank, at, n, ty, ffi::RSMPI_SUM, window)
                    }
                }
            };
        }
    }

    /// The same with bytes of the host, until it is over. Only a get writes them.
    ///
    /// # Safety
    /// The bytes must be valid, and for a get writable.
    unsafe fn complete(&mut self, access: Access, far: Span, near: *const [u8]) {
        assert_eq!(far.len(), near.len());
        // SAFETY: the caller vouches for the bytes, and the flush follows.
        unsafe { self.start(access, far, near.cast_mut().cast()) };
        self.flush();
    }

    fn flush(&mut self) {
        while let Some((window, pe)) = self.unflushed.pop_first() {
            // SAFETY: the window is locked for every rank.
            unsafe { ffi::MPI_Win_flush(pe as c_int, self.windows[&window].handle) };
        }
    }
}

fn take_message(ranks: &SimpleCommunicator) -> Option<(u32, Vec<u8>)> {
    let (message, status) = ranks.any_process().immediate_matched_probe()?.matched_receive_vec();
    Some((status.source_rank() as u32, message))
}

fn destroy(mut handle: ffi::MPI_Win) {
    // SAFETY: `create` made and locked it, and no rank uses it any more.
    unsafe {
        ffi::MPI_Win_unlock_all(handle);
        ffi::MPI_Win_free(&mut handle);
    }
}

impl Mpi {
    fn start() -> Result<Self, Diagnostic> {
        // Dropping the universe would shut MPI down.
        let is_ours =
            mpi::initialize_with_threading(Threading::Serialized).map(std::mem::forget).is_some();
        let ranks = SimpleCommunicator::world().duplicate();
        let (rank, size) = (ranks.rank() as u32, ranks.size() as u32);
        let is_one_node = ranks.split_shared(0).size() == ranks.size();
        let state = State {
            ranks,
            windows: HashMap::new(),
            unflushed: BTreeSet::new(),
            unread: VecDeque::new(),
            is_orderly: true,
        };
        let probe =
            |is_shared| state.create(ALIGNMENT, is_shared).map(|(handle, _)| destroy(handle));
        let shares_memory = is_one_node && state.all(probe(true).is_ok());
        if !shares_memory {
            probe(false).map_err(|why| {
                mpi_error(format!("MPI cannot make a one-sided window among these ranks: {why}"))
                    .help("over TCP, Open MPI 4 needs `--mca osc pt2pt`")
            })?;
        }
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(shut_down) };
        Ok(Self { rank, size, shares_memory, is_ours, state: Mutex::new(state) })
    }
}

impl Transport for Mpi {
    fn rank(&self) -> u32 {
        self.rank
    }

    fn size(&self) -> u32 {
        self.size
    }

    fn check_thread(&self) -> Result<(), Diagnostic> {
        let mut is_main = 0;
        // SAFETY: MPI has been started, and any thread may ask this.
        unsafe { ffi::MPI_Is_thread_main(&mut is_main) };
        let level = mpi::environment::threading_support();
        if is_main != 0 || level >= Threading::Serialized {
            return Ok(());
        }
        Err(mpi_error(format!("MPI provides the thread level `{level:?}`, so only the thread that started it may run a world"))
            .help("run the world on that thread, or start MPI with `Threading::Serialized`"))
    }

    fn send(&self, pe: u32, message: &[u8]) {
        let State { ranks, unread, .. } = &mut *self.state.lock();
        // A long message waits for its receiver, which may be sending one to this rank.
        mpi::request::scope(|scope| {
            let mut request = ranks.process_at_rank(pe as c_int).immediate_send(scope, message);
            while let Err(unfinished) = request.test() {
                request = unfinished;
                unread.extend(take_message(ranks));
            }
        });
    }

    fn receive(&self) -> Option<(u32, Vec<u8>)> {
        let mut state = self.state.lock();
        state.unread.pop_front().or_else(|| take_message(&state.ranks))
    }

    fn all(&self, holds: bool) -> bool {
        self.state.lock().all(holds)
    }

    fn allocate(&self, window: u32, bytes: usize, is_zeroed: bool) -> Result<Backing, String> {
        let (mut state, rank) = (self.state.lock(), self.rank as usize);
        let (held, before) = match self.shares_memory {
            true => {
                (if rank == 0 { bytes.saturating_mul(self.size as usize) } else { 0 }, rank * bytes)
            }
            false => (bytes, 0),
        };
        let (handle, start) = state.create(held.saturating_add(ALIGNMENT), self.shares_memory)?;
        let (aligned, mut padding) =
            (start.next_multiple_of(ALIGNMENT), vec![0; self.size as usize]);
        let own = aligned + before;
        // MPI promises nothing of what new memory holds.
        if is_zeroed {
            // SAFETY: the bytes are this rank's part, which no other uses until all have gathered.
            unsafe { (own as *mut u8).write_bytes(0, bytes) };
        }
        state.ranks.all_gather_into(&(aligned - start), &mut padding[..]);
        let first = own.wrapping_sub(rank * bytes);
        let part = |pe: usize| first.wrapping_add(pe * bytes).wrapping_sub(padding[pe]);
        let starts = (0..padding.len()).map(part);
        state.windows.insert(window, Window { handle, starts: starts.collect() });
        // SAFETY: the window is freed only when every rank has dropped it, or has ended its world.
        Ok(unsafe { Backing::of_mpi(first, (!self.shares_memory).then_some((window, self.rank))) })
    }

    fn free(&self, window: u32) {
        if let Some(window) = self.state.lock().windows.remove(&window) {
            destroy(window.handle);
        }
    }

    fn copy(&self, to: Span, from: Span) {
        assert_eq!(to.len(), from.len());
        let (access, far, near) =
            if from.is_mapped() { (Access::Put, to, from) } else { (Access::Get, from, to) };
        // SAFETY: the fabric flushes before the memory of a span can go.
        unsafe { self.state.lock().start(access, far, near.pointer()) };
    }

    fn read(&self, from: Span, into: &mut [u8]) {
        // SAFETY: the bytes are borrowed, and writable.
        unsafe { self.state.lock().complete(Access::Get, from, std::ptr::from_mut(into)) };
    }

    fn write(&self, to: Span, bytes: &[u8]) {
        // SAFETY: the bytes are borrowed.
        unsafe { self.state.lock().complete(Access::Put, to, bytes) };
    }

    fn add(&self, to: Span, element: Scalar, addends: &[u8]) {
        // SAFETY: the bytes are borrowed.
        unsafe { self.state.lock().complete(Access::Add(element), to, addends) };
    }

    fn fetch_add(&self, word: Span, addend: u64) -> u64 {
        let (mut state, mut old) = (self.state.lock(), 0u64);
        let ((rank, at, window), ty) = (state.locate(word), word_type(word.len()));
        let (addend, result) = ((&raw const addend).cast(), (&raw mut old).cast());
        // SAFETY: both words outlast the flush. On a little-endian host their low bytes come first.
        unsafe { ffi::MPI_Fetch_and_op(addend, result, ty, rank, at, ffi::RSMPI_SUM, window) };
        state.flush();
        old
    }

    fn compare_swap(&self, attempts: &[(Span, [u64; 2])]) -> Vec<u64> {
        let (mut state, mut found) = (self.state.lock(), vec![0u64; attempts.len()]);
        for ((word, [expected, new]), old) in attempts.iter().zip(&mut found) {
            let ((rank, at, window), ty) = (state.locate(*word), word_type(word.len()));
            let [expected, new] = [expected, new].map(|bits| std::ptr::from_ref(bits).cast());
            let old = std::ptr::from_mut(old).cast();
            // SAFETY: as in `fetch_add`.
            unsafe { ffi::MPI_Compare_and_swap(new, expected, old, ty, rank, at, window) };
        }
        state.flush();
        found
    }

    fn flush(&self) {
        self.state.lock().flush();
    }

    fn set_orderly(&self, is_orderly: bool) {
        self.state.lock().is_orderly = is_orderly;
    }
}
