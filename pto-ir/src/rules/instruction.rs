//! What the rules are told of one instruction.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::ir::{
    Accepts, Bank, Case, Engine, Intrinsic, MAX_RANK, Opcode, Role, Scalar, TileType, Type,
};

const ROWS: usize = MAX_RANK - 2;
const COLS: usize = MAX_RANK - 1;

/// One use of an operation, whose operands have the types that the verifier demands.
#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    pub(super) opcode: Opcode,
    pub(super) accepts: Accepts,
    /// That of a transfer, or of the session that is opened.
    pub(super) engine: Option<Engine>,
    pub(super) operands: SmallVec<[Argument<'a>; 4]>,
    /// The bytes of UB that are in use. Only the IR tells this.
    pub(super) live_ub_bytes: Option<u64>,
}

/// An operand of an [`Instruction`].
#[derive(Clone, Debug)]
pub struct Argument<'a> {
    /// Its type.
    pub ty: Type,
    /// How a message refers to it.
    pub name: Cow<'a, str>,
    /// What is known of its value.
    pub facts: Facts,
}

/// What is known of an operand's value, just before the instruction runs.
#[derive(Clone, Copy, Debug)]
pub enum Facts {
    /// Nothing.
    Unknown,
    /// It is this integer.
    Integer(i128),
    /// It is a tile.
    Tile {
        /// Operands with the same identity are the same tile.
        identity: usize,
        /// Its valid rows and columns.
        valid: Option<[usize; 2]>,
        /// For a tile in `Mat`, the order that its last writer gave it.
        order: Option<Order>,
    },
    /// It is a view with this layout.
    View(Strided),
    /// It is a buffer that is not empty, and starts so many bytes into UB.
    UbOffset(usize),
}

/// Which elements of a matrix are next to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Those of a row.
    RowMajor,
    /// Those of a column.
    ColumnMajor,
}

impl Order {
    pub(super) const fn name(self) -> &'static str {
        match self {
            Self::RowMajor => "row-major",
            Self::ColumnMajor => "column-major",
        }
    }
}

/// The layout of a view, in elements.
#[derive(Clone, Copy, Debug)]
pub struct Strided {
    /// The extents. The last two are the rows and the columns.
    pub shape: [usize; MAX_RANK],
    /// The stride of each dimension.
    pub strides: [usize; MAX_RANK],
}

impl Strided {
    /// The rows of all leading dimensions together, and the columns.
    pub(super) fn extents(&self) -> [usize; 2] {
        [self.shape[..COLS].iter().copied().fold(1, usize::saturating_mul), self.shape[COLS]]
    }

    pub(super) fn last_strides(&self) -> [usize; 2] {
        [self.strides[ROWS], self.strides[COLS]]
    }

    /// A view of one column may have both orders.
    pub(super) fn has(&self, order: Order) -> bool {
        match order {
            Order::RowMajor => self.strides[COLS] == 1 || self.shape[COLS] == 1,
            Order::ColumnMajor => self.strides[ROWS] == 1,
        }
    }

    /// Its order, if it has exactly one.
    pub(super) fn order(&self) -> Option<Order> {
        match (self.has(Order::RowMajor), self.has(Order::ColumnMajor)) {
            (true, false) => Some(Order::RowMajor),
            (false, true) => Some(Order::ColumnMajor),
            (true, true) | (false, false) => None,
        }
    }

    /// The stride from each row to the next, if it is the same through all leading dimensions.
    pub(super) fn row_stride(&self) -> Option<usize> {
        let dimensions = self.shape.into_iter().zip(self.strides).take(COLS).rev();
        let mut taken = dimensions.filter(|&(extent, _)| extent > 1);
        let Some((rows, stride)) = taken.next() else { return Some(0) };
        let merge = |span: usize, (extent, outer): (usize, usize)| {
            (outer == span).then(|| span.saturating_mul(extent))
        };
        taken.try_fold(rows.saturating_mul(stride), merge).map(|_| stride)
    }
}

impl Argument<'_> {
    pub(super) fn element(&self) -> Scalar {
        self.ty.element()
    }

    pub(super) fn tile(&self) -> Option<TileType> {
        if let Type::Tile(tile) = self.ty { Some(tile) } else { None }
    }

    pub(super) fn identity(&self) -> Option<usize> {
        if let Facts::Tile { identity, .. } = self.facts { Some(identity) } else { None }
    }

    pub(super) fn integer(&self) -> Option<i128> {
        if let Facts::Integer(value) = self.facts { Some(value) } else { None }
    }

    /// The valid region of a tile, or the rows and columns of a view.
    pub(super) fn extents(&self) -> Option<[usize; 2]> {
        match self.facts {
            Facts::Tile { valid, .. } => valid,
            Facts::View(view) => Some(view.extents()),
            Facts::Unknown | Facts::Integer(_) | Facts::UbOffset(_) => None,
        }
    }
}

impl<'a> Instruction<'a> {
    /// Describes a use of `opcode`. `engine` is the one that lowering chose for it.
    pub fn new(
        opcode: Opcode,
        engine: Option<Engine>,
        operands: impl IntoIterator<Item = Argument<'a>>,
    ) -> Self {
        let (accepts, operands) = (opcode.row().accepts, operands.into_iter().collect());
        Self { opcode, accepts, engine, operands, live_ub_bytes: None }
    }

    /// If it writes a tile in `Mat`: the tile's identity, and the order that it has afterwards,
    /// unless it could have either.
    pub fn order_given(&self) -> Option<(usize, Option<Order>)> {
        let target = self.operands.first()?;
        if target.tile()?.bank != Bank::Mat || self.opcode.row().role(0) != Role::Written {
            return None;
        }
        let order = match self.operands[1].facts {
            Facts::View(view) => view.order(),
            Facts::Tile { .. } => Some(Order::RowMajor),
            Facts::Unknown | Facts::Integer(_) | Facts::UbOffset(_) => None,
        };
        Some((target.identity()?, order))
    }

    /// The name that kernels call it by, in backticks.
    pub(super) fn name(&self) -> String {
        format!("`{}`", call_name(self.opcode, self.is_in(Case::WithNumber)))
    }

    /// The first tile after the destination, unless that is for biases or scales or there is no other.
    pub(super) fn main_tile(&self) -> Option<(&Argument<'a>, TileType)> {
        let auxiliary = self
            .operands
            .first()
            .filter(|it| it.tile().is_some_and(|tile| tile.bank.is_auxiliary()));
        let mut operands =
            auxiliary.into_iter().chain(self.operands.iter().skip(1)).chain(self.operands.first());
        operands.find_map(|operand| Some((operand, operand.tile()?)))
    }

    /// The views whose layouts are known. An empty one has no layout to speak of.
    pub(super) fn views(&self) -> impl Iterator<Item = (&str, Strided)> {
        self.operands.iter().filter_map(|operand| match operand.facts {
            Facts::View(view) if !view.shape.contains(&0) => Some((&*operand.name, view)),
            _ => None,
        })
    }

    pub(super) fn is_in(&self, case: Case) -> bool {
        let last = self.operands.last().map(|operand| operand.ty);
        match case {
            Case::Always => true,
            Case::In(bank) => self.main_tile().is_some_and(|(_, tile)| tile.bank == bank),
            Case::WithTile => matches!(last, Some(Type::Tile(_))),
            Case::WithNumber => matches!(last, Some(Type::Scalar(_))),
            Case::Staged => last != Some(Type::Ccu),
        }
    }
}

/// The function that kernels call. An opcode is spelled `pto.FAMILY.FUNCTION`, perhaps with a mode.
pub(super) fn call_name(opcode: Opcode, takes_number: bool) -> String {
    let spelling = opcode.to_string();
    let is_tcmps = takes_number && matches!(opcode, Opcode::Intrinsic(Intrinsic::Compare(_)));
    [spelling.split('.').nth(2).unwrap_or(&spelling), if is_tcmps { "s" } else { "" }].concat()
}
