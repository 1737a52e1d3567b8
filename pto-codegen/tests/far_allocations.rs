//! Generated functions must reach each other even if the host's free addresses lie far apart, as they
//! do around a large buffer. This is an executable of its own, so that no other test maps memory.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use memmap2::{MmapMut, MmapOptions};
use pto_codegen::{Listings, Probes, Program, Variant};
use pto_ir::chip::Target;

const PAGE_BYTES: usize = 4096;
/// More than a 32-bit distance spans.
const BUFFER_BYTES: usize = 4 << 30;

fn map(bytes: usize) -> MmapMut {
    MmapOptions::new().len(bytes).no_reserve_swap().map_anon().unwrap()
}

/// While the result lives, a new mapping of one page lands on one side of a large buffer, and a new
/// mapping of several pages on the other.
fn split_the_address_space() -> Vec<MmapMut> {
    let hole = map(PAGE_BYTES);
    let mut mappings = vec![map(BUFFER_BYTES)];
    loop {
        let filler = map(2 * PAGE_BYTES);
        if filler.as_ptr().addr().abs_diff(hole.as_ptr().addr()) > BUFFER_BYTES {
            return mappings;
        }
        mappings.push(filler);
    }
}

#[test]
fn a_loop_of_many_pages_reaches_its_trampoline() {
    let stores =
        String::from_iter((0..200).map(|n| format!("pto.mem.store %data, {n}_u32, %value\n")));
    let text =
        format!("ptoir 1\nvector @k(%data: gm<u32>, %value: u32) {{\nloop ^0 {{\n{stores}}}\n}}");
    let module = pto_ir::verify(text.parse().unwrap()).unwrap();
    let lowered = pto_ir::lower(&module, Target::Ascend950, 0).unwrap();
    let variant = Variant::of_launch([1; 3], [1; 3], None, Probes::None, pto_math::Accuracy::Exact);
    let _mappings = split_the_address_space();
    Program::compile(&lowered, variant, &mut Listings::default()).unwrap();
}
