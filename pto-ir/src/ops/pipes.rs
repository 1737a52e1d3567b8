//! The pipes of a vector or cube core, the flags between them, and which pipe touches which operand.
//!
//! In a flagged module, instructions are ordered only within a pipe. The pass that inserts flags and
//! the simulator that checks them both take an instruction's pipe from here, and share nothing else.

use std::ops::Range;

use super::families::{ArrangeOp, LineOp, SortOp};
use super::intrinsic::{Collective, CommOp, Intrinsic, Line, Spread, TileOp};
use super::limits::ANY;
use super::row::{Pipe, Row};
use super::table::named;
use super::{Opcode, TileBinary};
use crate::chip::Family;
use crate::ir::{Bank, ExecutionMode};
use crate::keyword::keywords;

keywords! {
    /// A pipe, as the chips name it.
    pub enum CorePipe {
        /// The scalar unit, which also issues every instruction.
        S = "s",
        /// Arithmetic and moves within UB, and SIMT functions.
        V = "v",
        /// Matrix products.
        M = "m",
        /// From L1 towards the cube unit.
        Mte1 = "mte1",
        /// From global memory.
        Mte2 = "mte2",
        /// From UB to global memory.
        Mte3 = "mte3",
        /// Out of L0C.
        Fix = "fix",
    }
}

impl CorePipe {
    /// The number of pipes.
    pub const COUNT: usize = Self::ALL.len();
    /// The flags from one pipe to another.
    pub const FLAG_IDS: u32 = 8;
    /// The ids that the vendor's library uses inside a transfer.
    pub const LIBRARY_IDS: Range<u32> = 0..2;

    /// The pipe of an instruction whose row names `pipe`, in code of this mode. `to` and `from` are
    /// the banks of its destination and its first source, if those are on the chip.
    pub const fn of(pipe: Pipe, mode: ExecutionMode, to: Option<Bank>, from: Option<Bank>) -> Self {
        match (pipe, to, from) {
            (Pipe::Scalar | Pipe::Engine, ..) => Self::S,
            (Pipe::Simt | Pipe::Vector, ..) => Self::V,
            (Pipe::Cube, ..) => Self::M,
            // A pop on a direct route copies nothing, and holds up the pipe that reads its bank.
            (Pipe::Load, _, Some(Bank::Ub)) => Self::V,
            (Pipe::Load, _, Some(_)) => Self::Mte1,
            (Pipe::Load, _, None) => Self::Mte2,
            (Pipe::Store, ..) if matches!(mode, ExecutionMode::Cube) => Self::Fix,
            (Pipe::Store, ..) => Self::Mte3,
            (Pipe::Move, Some(Bank::Ub), _) => Self::V,
            (Pipe::Move, _, Some(Bank::Acc)) | (Pipe::Move, Some(Bank::Scaling), _) => Self::Fix,
            (Pipe::Move, _, None) => Self::Mte2,
            (Pipe::Move, _, Some(_)) => Self::Mte1,
        }
    }

    /// The pipe that takes a FIFO's slot and gives it up again. `bank` is that of a ring on the chip.
    pub const fn of_slot(consumes: bool, mode: ExecutionMode, bank: Option<Bank>) -> Self {
        Self::of(if consumes { Pipe::Load } else { Pipe::Store }, mode, bank, bank)
    }

    /// Whether a core that runs code of this mode has it.
    pub const fn exists_in(self, mode: ExecutionMode) -> bool {
        match self {
            Self::S | Self::Mte2 | Self::Mte3 => !mode.is_simt(),
            Self::V => matches!(mode, ExecutionMode::Vector),
            Self::M | Self::Mte1 | Self::Fix => matches!(mode, ExecutionMode::Cube),
        }
    }

    /// Whether one of its instructions may start before an earlier one has ended, unless a barrier
    /// stands between them.
    pub const fn overlaps_itself(self, family: Family) -> bool {
        matches!((self, family), (Self::V, Family::Ascend910))
    }

    /// The chips' name for it.
    pub fn title(self) -> String {
        self.name().to_uppercase()
    }
}

/// An operation that orders the pipes of one core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PipeOp {
    /// `id`: sets the flag when `from` has finished all that it was given before.
    Set {
        /// The pipe that sets the flag.
        from: CorePipe,
        /// The pipe that will wait for it.
        to: CorePipe,
    },
    /// `id`: holds up `to` until the flag is set, and clears it.
    Wait {
        /// The pipe that sets the flag.
        from: CorePipe,
        /// The pipe that waits for it.
        to: CorePipe,
    },
    /// Has one pipe, or else all, finish what they were given before they start anything more.
    Barrier(Option<CorePipe>),
}

impl PipeOp {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let pipes = || CorePipe::ALL.iter().copied();
        itertools::iproduct!(pipes(), pipes())
            .filter(|(from, to)| from != to)
            .flat_map(|(from, to)| [Self::Set { from, to }, Self::Wait { from, to }])
            .chain(pipes().map(Some).chain([None]).map(Self::Barrier))
    }

    pub(super) fn row(self) -> Row {
        let flag = |verb: &'static str, from: CorePipe, to: CorePipe| {
            named(&["pto.pipe.", verb, ".", from.name(), ".", to.name()], ANY)
        };
        let row: Row = match self {
            Self::Set { from, to } => flag("set_flag", from, to),
            Self::Wait { from, to } => flag("wait_flag", from, to),
            Self::Barrier(pipe) => {
                named(&["pto.pipe.", "barrier.", pipe.map_or("all", CorePipe::name)], ANY)
            }
        };
        row.writes(&[]).of_version_2()
    }
}

impl Opcode {
    /// Whether the vendor's library takes a scratch tile for it, as a flagged module does.
    pub(crate) fn takes_scratch(self, family: Family) -> bool {
        let Self::Intrinsic(intrinsic) = self else { return false };
        match intrinsic {
            Intrinsic::Binary(_, Spread::Each(Line::Row))
            | Intrinsic::Along(Line::Row, LineOp::ExpDif) => family == Family::Ascend910,
            Intrinsic::Reduce(Line::Row, _)
            | Intrinsic::Along(Line::Row, _)
            | Intrinsic::Tile(TileOp::Transpose | TileOp::Select)
            | Intrinsic::Arrange(ArrangeOp::SelectOr)
            | Intrinsic::Sort(SortOp::MergeLists | SortOp::MergeUntilEmpty)
            | Intrinsic::QuantMx(..)
            | Intrinsic::Binary(TileBinary::Xor, _)
            | Intrinsic::Binary(TileBinary::Prelu, Spread::Tile) => true,
            _ => false,
        }
    }

    /// The pipes, in the order of the data's way, between which the vendor's library uses the flags
    /// [`LIBRARY_IDS`](CorePipe::LIBRARY_IDS) while it carries the operation out.
    pub fn library_pipes(self) -> &'static [CorePipe] {
        match self {
            Self::Intrinsic(Intrinsic::Collective(Collective::Reduce(_))) => {
                &[CorePipe::Mte2, CorePipe::V, CorePipe::Mte3]
            }
            Self::Transfer(_)
            | Self::Intrinsic(
                Intrinsic::Collective(_)
                | Intrinsic::Comm(CommOp::Put | CommOp::PutAdd | CommOp::Get),
            ) => &[CorePipe::Mte2, CorePipe::Mte3],
            _ => &[],
        }
    }
}
