//! Stacks for coroutines. They cost memory only where they are touched.

#![expect(unsafe_code, reason = "guard pages, and corosensei's `Stack` trait")]

use std::io;

use corosensei::stack::StackPointer;
use memmap2::{MmapMut, MmapOptions};

use super::overflow;

/// A multiple of every common page size.
const GUARD_BYTES: usize = 64 << 10;
/// The tops of stacks are staggered by this much, so that they do not compete for one cache set.
const COLOUR_BYTES: usize = 1344;
const COLOURS: usize = 32;

pub(super) struct Stack {
    memory: MmapMut,
    usable: usize,
    colour: usize,
}

impl Stack {
    fn new(usable: usize, colour: usize) -> io::Result<Self> {
        let bytes = (GUARD_BYTES + usable + COLOURS * COLOUR_BYTES).next_multiple_of(GUARD_BYTES);
        let mut memory = MmapOptions::new().len(bytes).no_reserve_swap().stack().map_anon()?;
        guard(memory.as_mut_ptr().cast())?;
        overflow::register(memory.as_ptr().addr(), GUARD_BYTES, usable);
        Ok(Self { memory, usable, colour })
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        overflow::unregister(self.memory.as_ptr().addr());
    }
}

fn guard(start: *mut libc::c_void) -> io::Result<()> {
    // Since Linux 6.13 a guard need not split the mapping, of which a process may have only 65530.
    #[cfg(target_os = "linux")]
    {
        const MADV_GUARD_INSTALL: libc::c_int = 102;
        // SAFETY: the range is the unused start of a fresh mapping.
        if unsafe { libc::madvise(start, GUARD_BYTES, MADV_GUARD_INSTALL) } == 0 {
            return Ok(());
        }
    }
    // SAFETY: as above.
    if unsafe { libc::mprotect(start, GUARD_BYTES, libc::PROT_NONE) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

// SAFETY: the range is mapped, both ends are 16-byte aligned, and it starts with a guard.
unsafe impl corosensei::stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        self.limit().saturating_add(self.memory.len() - self.colour * COLOUR_BYTES)
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.memory.as_ptr() as usize).expect("a mapping is not at address 0")
    }
}

#[derive(Default)]
pub(super) struct StackPool {
    spare: Vec<Stack>,
    created: usize,
}

impl StackPool {
    pub(super) fn take(&mut self, bytes: usize) -> io::Result<Stack> {
        if self.spare.last().is_some_and(|stack| stack.usable >= bytes) {
            return Ok(self.spare.pop().expect("there is a last one"));
        }
        // Dropping the one that is too small lets the pool converge on the size in demand.
        self.spare.pop();
        self.created += 1;
        Stack::new(bytes.next_power_of_two(), self.created % COLOURS)
    }

    pub(super) fn give_back(&mut self, stack: Stack) {
        self.spare.push(stack);
    }
}
