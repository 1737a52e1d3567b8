//! Views, tile instructions, waits and collectives: the operations that a device carries out.

use std::fmt;

use super::{CompareOp, Scope, TeamOp, TeamQuery, Watch};
use crate::keyword::keywords;

keywords! {
    /// An operation that makes or measures a view.
    pub enum ViewOp {
        /// `buffer_or_view, pe`
        On = "on",
        /// `buffer`, one to five extents, and as many strides.
        Make = "make",
        /// `view, row, column, rows, columns`
        Window = "window",
        /// The same, cut to what the view has.
        WindowClipped = "window_clipped",
        /// `view`
        Transposed = "transposed",
        /// `view`
        Rows = "rows",
        /// `view`
        Cols = "cols",
    }
}

keywords! {
    /// A tile instruction that has no variants. The destination comes first.
    pub enum TileOp {
        Load = "tload",
        Store = "tstore",
        StoreAdd = "tstore_add",
        Move = "tmov",
        Extract = "textract",
        Insert = "tinsert",
        Transpose = "ttrans",
        Fill = "texpands",
        Pad = "tfillpad",
        Select = "tsel",
        GatherRows = "mgather",
        ScatterRows = "mscatter",
        Matmul = "tmatmul",
        MatmulAcc = "tmatmul_acc",
        SetValid = "set_valid",
        ValidRows = "valid_rows",
        ValidCols = "valid_cols",
        Buffer = "buffer",
    }
}

keywords! {
    /// An element-wise function of one tile.
    pub enum TileUnary {
        Abs = "abs",
        Neg = "neg",
        Relu = "relu",
        Exp = "exp",
        Log = "log",
        Sqrt = "sqrt",
        Rsqrt = "rsqrt",
        Recip = "recip",
    }
}

keywords! {
    /// An element-wise function of two operands.
    pub enum TileBinary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        Div = "div",
        Min = "min",
        Max = "max",
    }
}

keywords! {
    /// Which way a reduction or broadcast runs: one value for each row, or for each column.
    pub enum Line {
        Row = "row",
        Col = "col",
    }
}

/// The second operand of a [`TileBinary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spread {
    /// A tile of the same shape.
    Tile,
    /// One number.
    Scalar,
    /// One number for each line.
    Each(Line),
}

keywords! {
    /// How values are combined.
    pub enum ReduceOp {
        Sum = "sum",
        Max = "max",
        Min = "min",
    }
}

keywords! {
    /// How a conversion rounds a value that the new type cannot hold.
    pub enum RoundMode {
        /// As `as` does: to the nearest float, or towards zero for an integer.
        None = "none",
        /// To the nearest, and ties to even.
        Rint = "rint",
        /// To the nearest, and ties away from zero.
        Round = "round",
        /// Down.
        Floor = "floor",
        /// Up.
        Ceil = "ceil",
        /// Towards zero.
        Trunc = "trunc",
        /// To the neighbour whose last bit is set.
        Odd = "odd",
    }
}

keywords! {
    /// How a signal is changed.
    pub enum Update {
        Set = "set",
        Add = "add",
    }
}

keywords! {
    /// A transfer of tensors, or what manages one.
    pub enum CommOp {
        /// `destination, source`, and one or two staging tiles.
        Put = "tput",
        /// As `tput`.
        PutAdd = "tput_add",
        /// As `tput`.
        Get = "tget",
        /// `scratch_tile`
        Session = "async_session",
        /// `destination, source, session`
        PutAsync = "tput_async",
        /// `destination, source, session`
        GetAsync = "tget_async",
        /// `event`
        WaitEvent = "wait_event",
        /// `event`
        TestEvent = "test_event",
    }
}

/// An exchange between a root and every member of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// `tbroadcast`
    Broadcast,
    /// `tgather`
    Gather,
    /// `tscatter`
    Scatter,
    /// `treduce`
    Reduce(ReduceOp),
}

/// An operation that generated code hands to the device, with all its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// See the variants.
    View(ViewOp),
    /// See the variants.
    Tile(TileOp),
    /// `destination, x`
    Unary(TileUnary),
    /// `destination, x, y`
    Binary(TileBinary, Spread),
    /// `mask, x, tile_or_scalar`
    Compare(CompareOp),
    /// `destination, x`
    Convert(RoundMode),
    /// `destination, x`
    Reduce(Line, ReduceOp),
    /// `destination, x`
    Expand(Line),
    /// See the variants.
    Comm(CommOp),
    /// `buffer, value`
    Notify(Update),
    /// `buffer_or_view, value`
    Wait(CompareOp),
    /// `buffer_or_view, value`
    Test(CompareOp),
    /// `group_view, root, first_member, members, root_view`, the staging tiles, and perhaps a CCU.
    Collective(Collective),
    /// `signals, value_or_values`, the buffer for the indices of `some`, and perhaps a mask.
    Watch(Watch),
    /// See the variants.
    TeamQuery(TeamQuery),
    /// See the variants.
    Team(TeamOp, Scope),
}

impl Intrinsic {
    /// Whether it may change memory or a tile.
    pub fn writes(self) -> bool {
        !matches!(
            self,
            Self::View(_)
                | Self::Tile(TileOp::ValidRows | TileOp::ValidCols | TileOp::Buffer)
                | Self::Comm(CommOp::WaitEvent | CommOp::TestEvent)
                | Self::Wait(_)
                | Self::Test(_)
                | Self::Watch(_)
                | Self::TeamQuery(_)
        )
    }

    /// Whether it may wait for another block or PE.
    pub fn waits(self) -> bool {
        matches!(
            self,
            Self::Wait(_)
                | Self::Comm(CommOp::WaitEvent)
                | Self::Collective(_)
                | Self::Team(..)
                | Self::Watch(Watch { blocks: true, .. })
        )
    }

    /// Whether its result depends on what others have done so far.
    pub fn polls(self) -> bool {
        matches!(self, Self::Test(_) | Self::Comm(CommOp::TestEvent) | Self::Watch(_))
    }

    pub(super) fn is_transfer(self) -> bool {
        use CommOp::*;
        matches!(self, Self::Comm(Put | PutAdd | Get | PutAsync | GetAsync) | Self::Collective(_))
    }

    pub(super) fn all() -> Vec<Self> {
        let mut all = Vec::from_iter(ViewOp::ALL.iter().copied().map(Self::View));
        all.extend(TileOp::ALL.iter().copied().map(Self::Tile));
        all.extend(TileUnary::ALL.iter().copied().map(Self::Unary));
        all.extend(RoundMode::ALL.iter().copied().map(Self::Convert));
        all.extend(CommOp::ALL.iter().copied().map(Self::Comm));
        all.extend(Update::ALL.iter().copied().map(Self::Notify));
        all.extend(Line::ALL.iter().copied().map(Self::Expand));
        all.extend(
            [Collective::Broadcast, Collective::Gather, Collective::Scatter].map(Self::Collective),
        );
        all.extend(Watch::all().map(Self::Watch));
        all.extend(TeamQuery::ALL.iter().copied().map(Self::TeamQuery));
        all.extend(
            itertools::iproduct!(TeamOp::ALL, Scope::ALL)
                .map(|(&op, &scope)| Self::Team(op, scope)),
        );
        for &op in TileBinary::ALL {
            let spreads =
                [Spread::Tile, Spread::Scalar, Spread::Each(Line::Row), Spread::Each(Line::Col)];
            all.extend(spreads.map(|spread| Self::Binary(op, spread)));
        }
        for &op in CompareOp::ALL {
            all.extend([Self::Compare(op), Self::Wait(op), Self::Test(op)]);
        }
        for &op in ReduceOp::ALL {
            all.extend([
                Self::Reduce(Line::Row, op),
                Self::Reduce(Line::Col, op),
                Self::Collective(Collective::Reduce(op)),
            ]);
        }
        all
    }
}

impl fmt::Display for Collective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Broadcast => f.write_str("tbroadcast"),
            Self::Gather => f.write_str("tgather"),
            Self::Scatter => f.write_str("tscatter"),
            Self::Reduce(op) => write!(f, "treduce.{op}"),
        }
    }
}

impl fmt::Display for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::View(op) => write!(f, "pto.view.{op}"),
            Self::Tile(op) => write!(f, "pto.tile.{op}"),
            Self::Unary(op) => write!(f, "pto.tile.t{op}"),
            Self::Binary(op, Spread::Tile) => write!(f, "pto.tile.t{op}"),
            Self::Binary(op, Spread::Scalar) => write!(f, "pto.tile.t{op}s"),
            Self::Binary(op, Spread::Each(line)) => write!(f, "pto.tile.t{line}expand{op}"),
            Self::Compare(op) => write!(f, "pto.tile.tcmp.{op}"),
            Self::Convert(mode) => write!(f, "pto.tile.tcvt.{mode}"),
            Self::Reduce(line, op) => write!(f, "pto.tile.t{line}{op}"),
            Self::Expand(line) => write!(f, "pto.tile.t{line}expand"),
            Self::Comm(op) => write!(f, "pto.comm.{op}"),
            Self::Notify(update) => write!(f, "pto.comm.tnotify.{update}"),
            Self::Wait(op) => write!(f, "pto.comm.twait.{op}"),
            Self::Test(op) => write!(f, "pto.comm.ttest.{op}"),
            Self::Collective(collective) => write!(f, "pto.comm.{collective}"),
            Self::Watch(watch) => write!(f, "pto.shmem.{watch}"),
            Self::TeamQuery(query) => write!(f, "pto.team.{query}"),
            Self::Team(op, scope) => write!(f, "pto.team.{}", op.spelling(*scope)),
        }
    }
}
