//! What a launch is, and how reports name its threads and its memory.

use std::ops::Range;

use pto_codegen::{Geometry, VIEW_WORDS};
use pto_ir::ir::{Bank, Constant, Function, Record, Space, StatementKind, Type, Value, ValueData};

use crate::kernels::Kernel;
use crate::memory::{Mapping, Owner};
use crate::site::CallSite;

/// The cores of a mixed kernel's block. The cube core has position 0, and the vector cores follow.
pub(crate) const MIXED_CORES: usize = 1 + pto_ir::chip::SUB_BLOCKS;

#[derive(Clone)]
pub(crate) struct LaunchInfo {
    pub(crate) kernel: &'static Kernel,
    /// The launch's extents and its PE. The block index is left at 0.
    pub(crate) geometry: Geometry,
    pub(crate) arguments: Vec<u64>,
    /// The allocations behind the arguments.
    pub(crate) mappings: Vec<Mapping>,
    pub(crate) site: CallSite,
    /// Whether the kernel stands for one call such as `stream.put`.
    pub(crate) is_host_call: bool,
}

/// A buffer, by the kernel's name for it.
pub(crate) struct Place {
    pub(crate) name: String,
    start: usize,
    element: Record,
    /// `None` for memory on a core.
    pe: Option<u32>,
}

impl Place {
    fn of(function: &Function, buffer: Value, start: usize, pe: Option<u32>) -> Self {
        let ValueData { ty, name, record } = function.values[buffer].clone();
        let element = record.unwrap_or(Record::Scalar(ty.element()));
        Self { name: name.unwrap_or_else(|| "buffer".into()), start, element, pe }
    }

    /// "`inbox[0..32]` on PE 1", or "`inbox[3].scale` on PE 1".
    pub(crate) fn describe(&self, bytes: Range<usize>) -> String {
        let own = bytes.start.saturating_sub(self.start)..bytes.end - self.start;
        let owner = self.pe.map_or(String::new(), |pe| format!(" on PE {pe}"));
        format!("`{}{}`{owner}", self.name, self.element.path_in_row(own))
    }

    /// The index of the element that has `address`, or would have if the buffer went on.
    pub(crate) fn index_at(&self, address: i128) -> i128 {
        (address - self.start as i128).div_euclid(self.element.size() as i128)
    }
}

/// A number as a report shows it.
pub(crate) fn number(value: Constant) -> String {
    if value.scalar().is_float() {
        value.as_float().to_string()
    } else {
        value.as_integer().to_string()
    }
}

/// The core at this position in a mixed kernel's block.
pub(crate) fn core_name(position: usize) -> String {
    position
        .checked_sub(1)
        .map_or("the cube core".into(), |sub_block| format!("vector core {sub_block}"))
}

/// One number if only x is in use, or else all three.
pub(crate) fn position(extents: [u32; 3], index: u32) -> String {
    let [x, y, z] = Geometry::position(extents, index);
    if extents[1..] == [1, 1] { x.to_string() } else { format!("({x}, {y}, {z})") }
}

impl LaunchInfo {
    pub(crate) fn name(&self) -> &'static str {
        &self.kernel.module.kernel().name
    }

    /// The number of a block's core within the launch. Only in a mixed kernel does it differ from the block's.
    pub(crate) fn core_number(&self, block: u32, position: usize) -> u32 {
        if self.kernel.module.is_mixed {
            block.wrapping_mul(MIXED_CORES as u32) + position as u32
        } else {
            block
        }
    }

    /// The block that has the core with this number, and perhaps a thread of it.
    pub(crate) fn whereabouts(&self, core: u32, thread: Option<u32>) -> String {
        let block: String = match self.kernel.module.is_mixed {
            true => format!(
                "block {}, {}",
                position(self.geometry.grid, core / MIXED_CORES as u32),
                core_name(core as usize % MIXED_CORES)
            ),
            false => format!("block {}", position(self.geometry.grid, core)),
        };
        thread.map_or(block.clone(), |thread| {
            format!("{block}, thread {}", position(self.geometry.threads, thread))
        })
    }

    /// The allocations behind the symmetric arguments.
    pub(crate) fn symmetric(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.iter().filter(|mapping| mapping.owner() == Owner::EveryPe)
    }

    /// The symmetric allocation that has `address` in some PE's copy, and that PE.
    pub(crate) fn symmetric_at(&self, address: usize) -> Option<(&Mapping, u32)> {
        self.mappings.iter().find_map(|mapping| Some((mapping, mapping.pe_at(address)?)))
    }

    /// The argument, on any PE, or the buffer in the block's `ub`, that has `address`.
    pub(crate) fn place(&self, address: usize, ub: &Range<usize>) -> Option<Place> {
        if ub.contains(&address) {
            return self.place_in_ub(address, ub.start);
        }
        let own = self.geometry.pe;
        let (pe, shift) = self.symmetric_at(address).map_or((own, 0), |(mapping, pe)| {
            (pe, mapping.copy_of(pe).start.wrapping_sub(mapping.copy_of(own).start))
        });
        let kernel = self.kernel.module.kernel();
        self.buffers().find_map(|(parameter, bytes)| {
            let start = bytes.start.wrapping_add(shift);
            let has_it = address.wrapping_sub(start) < bytes.len();
            has_it.then(|| Place::of(kernel, parameter, start, Some(pe)))
        })
    }

    /// The argument that `part` is a smaller part of, and its length. There is none if `part` could
    /// have come from several.
    pub(crate) fn argument_around(&self, part: &Range<usize>) -> Option<(Place, i128)> {
        let mut around =
            self.buffers().filter(|(_, all)| all.start <= part.start && part.end <= all.end);
        let (parameter, all) = around.next().filter(|(_, all)| all != part)?;
        let whole = Place::of(self.kernel.module.kernel(), parameter, all.start, None);
        let len = whole.index_at(all.end as i128);
        around.next().is_none().then_some((whole, len))
    }

    /// Each parameter, with the words of its argument.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (Value, Type, &[u64])> {
        let (kernel, mut words) = (self.kernel.module.kernel(), &self.arguments[..]);
        kernel.parameters.iter().filter_map(move |&parameter| {
            let ty = kernel.values[parameter].ty;
            let count = match ty {
                Type::Buffer(..) => 2,
                Type::View(..) => VIEW_WORDS,
                _ => 1,
            };
            Some((parameter, ty, words.split_off(..count)?))
        })
    }

    /// The arguments that take one word.
    pub(crate) fn scalars(&self) -> Vec<u64> {
        self.parameters()
            .filter(|(.., words)| words.len() == 1)
            .map(|(.., words)| words[0])
            .collect()
    }

    /// The parameters that are buffers, with the host's bytes of their arguments.
    pub(crate) fn buffers(&self) -> impl Iterator<Item = (Value, Range<usize>)> {
        self.parameters().filter_map(|(parameter, ty, words)| {
            let &[start, len] = words else { return None };
            Some((
                parameter,
                start as usize..(start + len * u64::from(ty.element().size())) as usize,
            ))
        })
    }

    fn place_in_ub(&self, address: usize, base: usize) -> Option<Place> {
        self.kernel.module.functions.iter().find_map(|(_, function)| {
            let mut allocations = ub_allocations(function, base).into_iter();
            let (value, bytes) = allocations.find(|(_, bytes)| bytes.contains(&address))?;
            Some(Place::of(function, value, bytes.start, None))
        })
    }
}

/// The buffers and tiles that a function has in a UB that starts at `base`.
pub(crate) fn ub_allocations(function: &Function, base: usize) -> Vec<(Value, Range<usize>)> {
    let mut found = Vec::new();
    function.body.walk(&mut |statement| {
        let StatementKind::Allocate { result, len, offset: Some(offset) } = statement.kind else {
            return;
        };
        let (ty, start) = (function.values[result].ty, base + offset as usize);
        if ty.space() == Some(Space::Ub) || matches!(ty, Type::Tile(tile) if tile.bank == Bank::Ub)
        {
            found.push((result, start..start + len as usize * ty.element().size() as usize));
        }
    });
    found
}
