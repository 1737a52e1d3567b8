//! Says that a task's stack has overflowed, and aborts, as Rust does for a thread's.
//!
//! Each thread keeps a table of the stacks that it has mapped, which changes when one is made or
//! freed, and never at a task switch. A signal handler looks the faulting address up in it. Rust
//! touches every page of a large frame in order, so no frame can step over a guard.

#![expect(unsafe_code, reason = "installs a signal handler, and a stack for it")]

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::mem::{ManuallyDrop, MaybeUninit, transmute, zeroed};
use std::ptr::{null, null_mut};
use std::sync::{Once, OnceLock};

use libc::{c_int, c_void, siginfo_t};

/// Linux reports an access to a guard by the first, and macOS by the second.
const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
const SIGNAL_STACK_BYTES: usize = 64 << 10;

/// The handler that each of [`SIGNALS`] had before ours.
static PREVIOUS: OnceLock<[libc::sigaction; 2]> = OnceLock::new();

#[derive(Clone, Copy)]
struct Entry {
    guard_bytes: usize,
    usable_bytes: usize,
    /// Set while the stack runs this PE's host code.
    pe: Option<u32>,
}

thread_local! {
    /// By lowest address. Registering a destructor would allocate, which a signal handler must not.
    static STACKS: ManuallyDrop<RefCell<BTreeMap<usize, Entry>>> =
        const { ManuallyDrop::new(RefCell::new(BTreeMap::new())) };
}

/// Records a stack of this thread, whose guard begins at `start`.
pub(super) fn register(start: usize, guard_bytes: usize, usable_bytes: usize) {
    STACKS.with(|stacks| {
        stacks.borrow_mut().insert(start, Entry { guard_bytes, usable_bytes, pe: None })
    });
}

pub(super) fn unregister(start: usize) {
    STACKS.with(|stacks| {
        let mut stacks = stacks.borrow_mut();
        stacks.remove(&start);
        // The table has no destructor, and an emptied map still owns a node.
        if stacks.is_empty() {
            *stacks = BTreeMap::new();
        }
    });
}

/// While it lives, an overflow of the calling task's stack is blamed on a PE's host code.
pub(crate) struct HostStack;

impl HostStack {
    pub(crate) fn enter(pe: u32) -> Self {
        Self::label(Some(pe));
        Self
    }

    fn label(pe: Option<u32>) {
        let on_stack = (&raw const pe).addr();
        STACKS.with(|stacks| {
            if let Some((_, entry)) = stacks.borrow_mut().range_mut(..on_stack).next_back() {
                entry.pe = pe;
            }
        });
    }
}

impl Drop for HostStack {
    fn drop(&mut self) {
        Self::label(None);
    }
}

/// While it lives, overflows on this thread are reported. The handler needs a stack of its own,
/// and the one that Rust gives its threads is small, and missing on threads that C has started.
pub(super) struct OverflowReporter {
    previous: libc::stack_t,
    _memory: Box<[MaybeUninit<u8>]>,
}

impl OverflowReporter {
    pub(super) fn install() -> Option<Self> {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(install_handler);
        let mut memory = Box::new_uninit_slice(SIGNAL_STACK_BYTES);
        let own =
            libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
        let mut previous = own;
        // SAFETY: dropping the result takes the stack out of use before it frees the memory.
        let is_set = unsafe { libc::sigaltstack(&own, &mut previous) } == 0;
        is_set.then_some(Self { previous, _memory: memory })
    }
}

impl Drop for OverflowReporter {
    fn drop(&mut self) {
        // SAFETY: this restores the setting that the thread had.
        unsafe { libc::sigaltstack(&self.previous, null_mut()) };
    }
}

fn install_handler() {
    // SAFETY: zeros are a valid `sigaction`, and `handle` has the signature that `SA_SIGINFO` needs.
    unsafe {
        PREVIOUS.get_or_init(|| {
            SIGNALS.map(|signal| {
                let mut previous = zeroed();
                libc::sigaction(signal, null(), &mut previous);
                previous
            })
        });
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for signal in SIGNALS {
            libc::sigaction(signal, &action, null_mut());
        }
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`.
    let (address, is_fault) = unsafe { ((*info).si_addr().addr(), (*info).si_code > 0) };
    if is_fault && let Some(entry) = stack_with_guard_at(address) {
        report_and_abort(entry);
    }
    let Some(previous) = PREVIOUS.get() else { std::process::abort() };
    let previous = &previous[usize::from(signal != SIGNALS[0])];
    // SAFETY: the previous handler is called with the signature that its flags declare.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_IGN if !is_fault => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                // A fault recurs on return, but a signal that a process sent must be sent again.
                libc::signal(signal, libc::SIG_DFL);
                if !is_fault {
                    libc::raise(signal);
                }
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                transmute::<usize, extern "C" fn(c_int, *mut siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                );
            }
            handler => transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

fn stack_with_guard_at(address: usize) -> Option<Entry> {
    STACKS.with(|stacks| {
        let (&start, &entry) = stacks.try_borrow().ok()?.range(..=address).next_back()?;
        (address - start < entry.guard_bytes).then_some(entry)
    })
}

/// It neither allocates nor locks, since the task may have stopped in the middle of either.
fn report_and_abort(Entry { usable_bytes, pe, .. }: Entry) -> ! {
    let mut text = Cursor::new([0; 256]);
    let _ = match pe {
        Some(pe) => write!(
            text,
            "\nerror: the host code of PE {pe} has overflowed its stack of {} MiB\n\
             help: keep large arrays in a `Vec`, and look for endless recursion\n",
            usable_bytes >> 20
        ),
        None => write!(
            text,
            "\nerror: a kernel's task has overflowed its stack of {} KiB\n",
            usable_bytes >> 10
        ),
    };
    // SAFETY: the buffer holds that many bytes.
    unsafe {
        libc::write(libc::STDERR_FILENO, text.get_ref().as_ptr().cast(), text.position() as usize)
    };
    std::process::abort()
}
