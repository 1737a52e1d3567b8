//! Views, tile instructions, waits and collectives: the operations that a device carries out.

use super::elementwise::{TileBinary, TileUnary};
use super::scalar::CompareOp;
use super::shmem::{Scope, TeamOp, TeamQuery, Update, Watch};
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

impl From<ReduceOp> for TileBinary {
    fn from(op: ReduceOp) -> Self {
        match op {
            ReduceOp::Sum => Self::Add,
            ReduceOp::Max => Self::Max,
            ReduceOp::Min => Self::Min,
        }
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
