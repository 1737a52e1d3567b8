//! The columns of the table of operations.

use smallvec::SmallVec;

use super::accepts::Accepts;
use super::shmem::Scope;

/// What the table says of one operation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// The parts of its name in text.
    pub(super) spelling: SmallVec<[&'static str; 8]>,
    /// The first version of the text format that has it.
    pub(crate) since: u32,
    /// The roles of its operands. The last holds for all further ones.
    pub(super) roles: &'static [Role],
    /// How freely it may be moved or dropped.
    pub effect: Effect,
    /// Whether it may wait for another block or PE.
    pub waits: bool,
    /// The threads that make the call together, with equal arguments.
    pub scope: Scope,
    /// What carries it out.
    pub pipe: Pipe,
    /// What it costs on the vector pipe, if it or a step of it runs there.
    pub cost: Option<CostClass>,
    /// What each chip asks of it in vector and cube code.
    pub accepts: Accepts,
}

impl Row {
    /// The role of the operand at this position.
    pub fn role(&self, position: usize) -> Role {
        *self.roles.get(position).or(self.roles.last()).unwrap_or(&Role::Value)
    }

    /// Whether only SIMT code may use the operation.
    pub fn needs_simt(&self) -> bool {
        self.pipe == Pipe::Simt || self.scope != Scope::Thread
    }
}

/// What an operation does with the elements of an operand. For an operand that has none, such as a
/// number or a handle, every role means [`Value`](Self::Value).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nothing: it takes the operand's value, address or shape.
    Value,
    /// It reads them, and its result depends on them.
    Read(Reach),
    /// It reads them to decide what to do, as it does with a mask, indices or signals.
    Control,
    /// It writes them, whatever they held.
    Written,
    /// It changes them atomically.
    Updated,
    /// It uses the operand as working space, which no other scratch operand may share.
    Scratch,
}

/// Which elements of a source the result's element in row `r` and column `c` depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It is a copy of the corresponding element, perhaps converted.
    Copy,
    /// It is such a copy where the mask's element is set (`true`), or where it is clear (`false`).
    Selected(bool),
    /// It is computed from the corresponding element.
    Element,
    /// It is computed from all of row `r`, or from all elements if the result has other rows.
    Row,
    /// It is computed from all of column `c`.
    Col,
    /// It is a copy of the element that the indices name.
    Indexed,
}

/// The most that an operation does beyond computing its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing.
    None,
    /// Its result depends on which lanes are active.
    CrossLane,
    /// It checks its operands, and may fault.
    Faults,
    /// It reads memory or a tile's shape, or waits.
    Reads,
    /// Its result says what other tasks have done so far, so a loop may be waiting on it.
    Polls,
    /// It changes memory or a tile, or orders accesses.
    Writes,
}

impl Effect {
    /// Whether the operation can be dropped when nothing uses its result.
    pub const fn is_pure(self) -> bool {
        matches!(self, Self::None | Self::CrossLane)
    }
}

/// A unit of a core that runs its instructions in order, alongside the other units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    /// The scalar unit, or in SIMT code each lane.
    Scalar,
    /// The lanes of SIMT code, and nothing else.
    Simt,
    /// Arithmetic on tiles in UB.
    Vector,
    /// Matrix products.
    Cube,
    /// From global memory to a tile.
    Load,
    /// From a tile to global memory.
    Store,
    /// Into a tile, by the path that leads to its bank. In UB that is the vector pipe.
    Move,
    /// From one PE to another, by the [`Engine`](crate::ir::Engine) that lowering chooses.
    Engine,
}

/// Vector instructions that take equally long. A chip's profile gives the cycles of each class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CostClass {
    /// Copies, and simple functions of one tile.
    Light,
    /// Functions of two tiles, conversions, and elementary functions.
    Arithmetic,
    /// Division.
    Divide,
    /// Reductions along rows or columns.
    Reduce,
    /// What the vendor's library makes of several instructions.
    Composite,
    /// Sorting runs of 32.
    Sort,
    /// Merging sorted lists.
    Merge,
    /// What a 910 does in a scalar loop over the elements.
    Serial,
}
