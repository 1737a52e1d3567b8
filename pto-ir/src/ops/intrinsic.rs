//! Views, tile instructions, waits and collectives: the operations that a device carries out.

use super::elementwise::{TileBinary, TileUnary};
use super::families::{
    ArrangeOp, FusedOp, GenerateOp, LineOp, MxRule, PartialOp, Pattern, QuantOp, SortOp,
};
use super::pipes::PipeOp;
use super::products::Product;
use super::scalar::CompareOp;
use super::shmem::{Scope, TeamOp, TeamQuery, Update, Watch};
use crate::keyword::keywords;
use crate::types::Bank;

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
        SetValid = "set_valid",
        ValidRows = "valid_rows",
        ValidCols = "valid_cols",
        Buffer = "buffer",
        /// `tile`. It yields another tile over the same bytes.
        Reshape = "treshape",
        /// `tile, row, column`. It yields another tile over a part of the same bytes.
        Subview = "tsubview",
        /// `scratch_tile, view`
        Prefetch = "tprefetch",
    }
}

impl TileOp {
    /// Those that can take the options of the fix pipe, on the way out of `Acc`.
    pub const FIXABLE: [Self; 5] =
        [Self::Store, Self::StoreAdd, Self::Move, Self::Extract, Self::Insert];
}

keywords! {
    /// An operation of a mixed kernel. Each but the last takes the FIFO first.
    pub enum FifoOp {
        /// It also takes a tile.
        Push = "tpush",
        /// The same, with the options of the fix pipe.
        PushFixed = "tpush_fp",
        /// It yields a tile.
        Pop = "tpop",
        /// It yields a view of the next slot.
        Alloc = "talloc",
        PushView = "tpush_view",
        /// It yields a view.
        PopView = "tpop_view",
        Free = "tfree",
        SubBlock = "sub_block_idx",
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
    /// One of [`TileOp::FIXABLE`]. Its operands are followed by perhaps a word or a tile of words, and by
    /// whether to apply a ReLU.
    Fixed(TileOp),
    /// See the type.
    Product(Product),
    /// See the variants.
    Fused(FusedOp),
    /// See the variants.
    Partial(PartialOp),
    /// See the variants.
    Along(Line, LineOp),
    /// See the variants.
    Arrange(ArrangeOp),
    /// `destination, x`: keeps some of the rows or columns.
    GatherLines(Line, Pattern),
    /// `destination, x`: spreads them out, with zeros between.
    ScatterLines(Line, Pattern),
    /// See the variants.
    Generate(GenerateOp),
    /// See the variants.
    Sort(SortOp),
    /// See the variants.
    Quant(QuantOp),
    /// `destination, scales, x`
    QuantMx(Line, MxRule),
    /// See the variants.
    Fifo(FifoOp),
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
    /// See the variants. Only a flagged module has these.
    Pipe(PipeOp),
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
        all.extend(TileBinary::FORMS.iter().map(|&(op, spread)| Self::Binary(op, spread)));
        all.extend(TileOp::FIXABLE.map(Self::Fixed));
        all.extend(Product::all().map(Self::Product));
        all.extend(FusedOp::ALL.iter().copied().map(Self::Fused));
        all.extend(PartialOp::ALL.iter().copied().map(Self::Partial));
        all.extend(ArrangeOp::ALL.iter().copied().map(Self::Arrange));
        all.extend(GenerateOp::ALL.iter().copied().map(Self::Generate));
        all.extend(SortOp::ALL.iter().copied().map(Self::Sort));
        all.extend(QuantOp::ALL.iter().copied().map(Self::Quant));
        all.extend(FifoOp::ALL.iter().copied().map(Self::Fifo));
        all.extend(PipeOp::all().map(Self::Pipe));
        for &line in Line::ALL {
            all.extend(LineOp::ALL.iter().map(|&op| Self::Along(line, op)));
            all.extend(
                Pattern::ALL
                    .iter()
                    .flat_map(|&it| [Self::GatherLines(line, it), Self::ScatterLines(line, it)]),
            );
            all.extend(MxRule::ALL.iter().map(|&rule| Self::QuantMx(line, rule)));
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

impl Intrinsic {
    /// Whether a destination in this bank may be one of its sources, and yet get another valid region.
    ///
    /// The chips' instructions read the region of their destination, so a flagged module sets it before each.
    /// For these it does so afterwards, and the printed code gives the destination a second name.
    pub fn may_reshape_source(self, bank: Bank) -> bool {
        bank == Bank::Ub
            && matches!(
                self,
                Self::Tile(TileOp::Extract | TileOp::Transpose | TileOp::Pad)
                    | Self::Partial(_)
                    | Self::Arrange(
                        ArrangeOp::GatherBlocks
                            | ArrangeOp::ScatterAt
                            | ArrangeOp::Concat
                            | ArrangeOp::PadExpand
                    )
                    | Self::Sort(SortOp::MergeLists | SortOp::MergeUntilEmpty)
            )
    }
}
