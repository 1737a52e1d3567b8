//! Tile instructions, and the transfers that pass through tiles.

use pto_ir::ir::{
    ArrangeOp, Collective, CompareOp, Constant, CorePipe, ExecutionMode, FusedOp, GenerateOp,
    Intrinsic, Line, LineOp, MxRule, Product, QuantOp, Reach, ReduceOp, Role, RoundMode, Scalar,
    Spread, TileBinary, TileOp, TileUnary,
};
use pto_math::Accuracy;

use crate::memory::Tensor;

/// So many operands after the first may be further destinations.
const MAX_SKIPPED_OPERANDS: usize = 1;

/// How a [`Step`] gets its result from its sources.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Computation {
    /// Floats are converted.
    Copy,
    /// A copy whose source may be its destination, in another order.
    Rearrange,
    /// The source is added to the destination, atomically for each element.
    Add,
    Fill(Constant),
    Unary(TileUnary, Accuracy),
    /// The number, if there is one, stands in for the second source.
    Binary(TileBinary, Spread, Option<Constant>),
    Compare(CompareOp, Option<Constant>),
    Convert(RoundMode),
    Reduce(Line, ReduceOp, Accuracy),
    Expand(Line),
    /// The sources are a mask and two tiles. The number, if there is one, stands in for the last.
    Select(Option<Constant>),
    Multiply(Product),
    /// A copy out of an accumulator. A second source, if there is one, has a word for each column.
    FixPipe {
        word: Option<u64>,
        applies_relu: bool,
        adds: bool,
    },
    /// The number, if there is one, stands in for the source that its instruction names.
    Fused(FusedOp, Option<Constant>),
    Along(Line, LineOp, Accuracy),
    /// Of two values and their two indices, the index of the greater, or else of the lesser.
    Winner {
        is_greater: bool,
    },
    /// The sources are the elements and the indices.
    Indexed(ArrangeOp),
    /// The positions from `base` on at which one row compares so with a number.
    Matches {
        op: CompareOp,
        base: u32,
    },
    /// With the first number, the diagonal, or the byte to count.
    Generate(GenerateOp, i64),
    Random {
        rounds: u32,
        key: [u32; 2],
        counter: [u32; 4],
    },
    Sort32,
    /// Merges the sources, or each four runs of the only one, which have so many records.
    Merge {
        run: Option<usize>,
    },
    Quant(QuantOp),
    /// The scales for elements of this type.
    MxScales(Line, MxRule, Scalar),
    /// The sources are the elements and their scales.
    MxElements(Line),
    /// Combines any number of sources in turn, and rounds each time.
    Fold(ReduceOp),
}

/// One write of a tensor. The shapes of its operands have been checked.
pub(crate) struct Step<'a> {
    /// Its row gives the pipe, the cost, and the roles of the sources.
    pub(crate) instruction: Intrinsic,
    pub(crate) computation: Computation,
    pub(crate) to: &'a Tensor,
    pub(crate) from: &'a [Tensor],
}

impl<'a> Step<'a> {
    /// A step of one source that is not converted or rearranged.
    pub(crate) fn moving(op: TileOp, to: &'a Tensor, from: &'a Tensor) -> Self {
        let computation = if op == TileOp::StoreAdd { Computation::Add } else { Computation::Copy };
        Self { instruction: Intrinsic::Tile(op), computation, to, from: std::slice::from_ref(from) }
    }

    fn folding(op: ReduceOp, to: &'a Tensor, from: &'a [Tensor]) -> Self {
        let instruction = Intrinsic::Binary(op.into(), Spread::Tile);
        Self { instruction, computation: Computation::Fold(op), to, from }
    }

    /// The source that chooses between the others.
    pub(crate) fn mask(&self) -> Option<&'a Tensor> {
        matches!(self.computation, Computation::Select(_)).then(|| &self.from[0])
    }

    /// The sources take the roles of the operands that the instruction reads, in order.
    fn roles(&self) -> impl Iterator<Item = (&'a Tensor, Role)> {
        let row = self.instruction.row();
        let roles =
            (1..=self.from.len() + MAX_SKIPPED_OPERANDS).map(move |position| row.role(position));
        self.from.iter().zip(roles.filter(|role| matches!(role, Role::Read(_) | Role::Control)))
    }

    /// The sources whose elements reach the result.
    pub(crate) fn sources(&self) -> impl Iterator<Item = (&'a Tensor, Reach)> {
        self.roles().filter_map(|(source, role)| {
            if let Role::Read(reach) = role { Some((source, reach)) } else { None }
        })
    }

    /// The others: masks, indices and words, which decide what the step does.
    pub(crate) fn controls(&self) -> impl Iterator<Item = &'a Tensor> {
        self.roles().filter(|(_, role)| *role == Role::Control).map(|(source, _)| source)
    }

    /// The pipe that runs it in code of this mode.
    pub(crate) fn pipe(&self, mode: ExecutionMode) -> CorePipe {
        let from = self.from.first().and_then(|source| source.home().bank());
        CorePipe::of(self.instruction.row().pipe, mode, self.to.home().bank(), from)
    }

    /// Whether it adds to its destination.
    pub(crate) fn adds(&self) -> bool {
        matches!(self.computation, Computation::Add | Computation::FixPipe { adds: true, .. })
    }
}

/// A tile that the chunks of an [`Exchange`] pass through.
pub(crate) struct Staging {
    pub(crate) whole: Tensor,
    /// Its valid region afterwards, and the chunk that is left there if any has come.
    pub(crate) valid: Tensor,
    pub(crate) last_chunk: Option<Tensor>,
}

/// A collective with all its memory. `tput` and `tget` are broadcasts to one member.
///
/// The hardware loads each chunk into a staging tile and stores it from there. No one can see any
/// chunk but the last, so the simulator copies whole tensors, and loads only the last chunks.
pub(crate) struct Exchange {
    pub(crate) instruction: Intrinsic,
    pub(crate) op: Collective,
    /// Whether it adds to its destinations.
    pub(crate) adds: bool,
    /// The root's source or destination.
    pub(crate) own: Tensor,
    /// In rank order, except that a reduction starts with the root.
    pub(crate) members: Vec<Tensor>,
    /// A reduction's first tile holds its sums. The CCU uses none.
    pub(crate) staging: Vec<Staging>,
}

impl Exchange {
    /// The root's side of the copy for the member with this rank.
    fn part_for(&self, rank: usize) -> Tensor {
        let face = self.members[0].layout.face();
        let start = if self.op == Collective::Broadcast { 0 } else { rank * face[0] };
        self.own.window([start, 0], face).expect("the shapes were checked")
    }

    /// Its whole effect on global memory.
    pub(crate) fn steps<E>(
        &self,
        mut visit: impl FnMut(&Step<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        if let Collective::Reduce(op) = self.op {
            return visit(&Step::folding(op, &self.own, &self.members));
        }
        let op = if self.adds { TileOp::StoreAdd } else { TileOp::Move };
        self.members.iter().enumerate().try_for_each(|(rank, member)| match self.op {
            Collective::Gather => visit(&Step::moving(op, &self.part_for(rank), member)),
            _ => visit(&Step::moving(op, member, &self.part_for(rank))),
        })
    }

    /// The tile instructions that a core of the hardware runs for it.
    pub(crate) fn chunk_steps<E>(
        &self,
        mut visit: impl FnMut(&Step<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let Self { own, members, staging, .. } = self;
        let reduces = matches!(self.op, Collective::Reduce(_));
        let mut tiles = staging[reduces.into()..].iter().map(|tile| &tile.whole).cycle();
        let store: TileOp = if self.adds { TileOp::StoreAdd } else { TileOp::Store };
        let mut copy = |targets: &[Tensor], source: &Tensor| {
            let chunks = Chunks::new(source, &staging[0].whole);
            (0..chunks.count).zip(&mut tiles).try_for_each(|(n, tile)| {
                let staged = chunks.load(source, n, tile, &mut visit)?;
                targets
                    .iter()
                    .try_for_each(|to| visit(&Step::moving(store, &chunks.nth(to, n), &staged)))
            })
        };
        let mut ranks = 0..members.len();
        let op = match self.op {
            Collective::Broadcast => return copy(members, own),
            Collective::Gather => {
                return ranks.try_for_each(|n| copy(&[self.part_for(n)], &members[n]));
            }
            Collective::Scatter => {
                return ranks.try_for_each(|n| copy(&[members[n]], &self.part_for(n)));
            }
            Collective::Reduce(op) => op,
        };
        let chunks = Chunks::new(own, &staging[0].whole);
        (0..chunks.count).try_for_each(|n| {
            let sums = chunks.load(&members[0], n, &staging[0].whole, &mut visit)?;
            for (member, tile) in members[1..].iter().zip(&mut tiles) {
                let terms = chunks.load(member, n, tile, &mut visit)?;
                visit(&Step::folding(op, &sums, &[sums, terms]))?;
            }
            visit(&Step::moving(TileOp::Store, &chunks.nth(own, n), &sums))
        })
    }
}

/// How a tensor is cut to fit a tile: column by column, then row by row, then plane by plane.
pub(crate) struct Chunks {
    pub(crate) count: usize,
    /// `None` if it fits whole.
    size: Option<[usize; 2]>,
}

impl Chunks {
    pub(crate) fn new(Tensor { layout, .. }: &Tensor, tile: &Tensor) -> Self {
        let size = tile.layout.face();
        if layout.len() == 0 || (0..2).all(|side| layout.flat()[side] <= size[side]) {
            return Self { count: layout.len().min(1), size: None };
        }
        let [down, across] = [0, 1].map(|side| layout.face()[side].div_ceil(size[side]));
        Self { count: layout.flat()[0] / layout.face()[0] * down * across, size: Some(size) }
    }

    pub(crate) fn nth(&self, tensor: &Tensor, n: usize) -> Tensor {
        let (Some(chunk), face) = (self.size, tensor.layout.face()) else { return *tensor };
        let [down, across] = [0, 1].map(|side| face[side].div_ceil(chunk[side]));
        let corner = [n / across % down * chunk[0], n % across * chunk[1]];
        let size = [0, 1].map(|side| chunk[side].min(face[side] - corner[side]));
        tensor.plane(n / across / down).window(corner, size).expect("the chunk is inside")
    }

    /// Shows `visit` the load of a chunk, and returns the part of `tile` that it fills.
    fn load<E>(
        &self,
        tensor: &Tensor,
        n: usize,
        tile: &Tensor,
        visit: &mut impl FnMut(&Step<'_>) -> Result<(), E>,
    ) -> Result<Tensor, E> {
        let chunk = self.nth(tensor, n);
        let staged = tile.window([0; 2], chunk.layout.flat()).unwrap_or(*tile);
        visit(&Step::moving(TileOp::Load, &staged, &chunk)).map(|()| staged)
    }
}
