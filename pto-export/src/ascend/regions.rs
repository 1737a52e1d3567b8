//! Sets the valid region of each instruction's destinations.
//!
//! In the language an instruction gives its destination the shape of its result. On the chips it reads that shape
//! from the destination. The simulator holds a flagged module to the second rule, and so tests this pass.

use pto_ir::chip::{MX_GROUP, UB_ALIGNMENT};
use pto_ir::ir::BinaryOp::{Add, Div, Max, Min, Mul, SaturatingSub};
use pto_ir::ir::{
    ArrangeOp, BinaryOp, CompareOp, Constant, Function, GenerateOp, Intrinsic, Line, LineOp,
    Opcode, Operand, PartialOp, Role, Scalar, SortOp, StatementKind, TileOp, TileType, Type,
    ViewOp,
};

use super::layouts::Layouts;
use crate::edit::{Cursor, replace_statements, size};

/// Rows and columns, as `usize`s.
type Shape = [Operand; 2];

/// A record of the sorting instructions is a value and an index, and `tsort32` sorts so many at a time.
const RECORD_BYTES: u32 = 8;
const RUN: u64 = 32;

const SET_VALID: Opcode = Opcode::Intrinsic(Intrinsic::Tile(TileOp::SetValid));

pub(super) fn make_explicit(function: &mut Function) {
    let layouts: Layouts = Layouts::of(function);
    replace_statements(function, &mut |cursor, kind| {
        let (StatementKind::Operation(operation), Some(Opcode::Intrinsic(intrinsic))) =
            (&kind, kind.opcode())
        else {
            return cursor.push(kind);
        };
        let operands: Vec<Operand> = operation.operands.to_vec();
        let mut instruction = Instruction { cursor, operands: &operands, layouts: &layouts };
        let shapes: Vec<(usize, Shape)> = instruction.results(intrinsic);
        let is_late: bool = shapes
            .first()
            .is_some_and(|&(n, _)| intrinsic.may_reshape_source(instruction.tile(n).bank));
        let mut kind: Option<StatementKind> = Some(kind);
        kind.take_if(|_| is_late).into_iter().for_each(|kind| cursor.push(kind));
        shapes
            .into_iter()
            .for_each(|(n, [rows, cols])| cursor.perform(SET_VALID, &[operands[n], rows, cols]));
        kind.into_iter().for_each(|kind| cursor.push(kind));
    });
}

/// Whether the region of the tile at this position follows from its capacity.
pub(super) fn depends_on_capacity(intrinsic: Intrinsic, position: usize) -> bool {
    match intrinsic {
        Intrinsic::Comm(_) | Intrinsic::Collective(_) => {
            intrinsic.row().role(position) == Role::Scratch
        }
        Intrinsic::Tile(op) | Intrinsic::Fixed(op) => {
            position == 0 && matches!(op, TileOp::Extract | TileOp::Pad | TileOp::Prefetch)
        }
        Intrinsic::Arrange(
            ArrangeOp::GatherGreater
            | ArrangeOp::GatherEqual
            | ArrangeOp::ScatterAt
            | ArrangeOp::PadExpand,
        )
        | Intrinsic::Generate(GenerateOp::Histogram)
        | Intrinsic::Sort(SortOp::MergeLists) => position == 0,
        _ => false,
    }
}

/// An instruction, and the place before it.
struct Instruction<'a, 'c> {
    cursor: &'a mut Cursor<'c>,
    operands: &'a [Operand],
    layouts: &'a Layouts,
}

impl Instruction<'_, '_> {
    fn tile(&self, position: usize) -> TileType {
        let Type::Tile(tile) = self.cursor.function.type_of(self.operands[position]) else {
            unreachable!("the verifier checked the types")
        };
        tile
    }

    fn capacity(&self, position: usize) -> Shape {
        [self.tile(position).rows, self.tile(position).cols].map(|extent| size(extent.into()))
    }

    /// The valid rows or columns of a tile, or those of a view.
    fn extent(&mut self, position: usize, line: Line) -> Operand {
        let operand: Operand = self.operands[position];
        let query: Intrinsic = match (self.cursor.function.type_of(operand), line) {
            (Type::Tile(_), Line::Row) => Intrinsic::Tile(TileOp::ValidRows),
            (Type::Tile(_), Line::Col) => Intrinsic::Tile(TileOp::ValidCols),
            (_, Line::Row) => Intrinsic::View(ViewOp::Rows),
            (_, Line::Col) => Intrinsic::View(ViewOp::Cols),
        };
        self.cursor.compute(Opcode::Intrinsic(query), &[operand], Scalar::Usize)
    }

    fn shape(&mut self, position: usize) -> Shape {
        [Line::Row, Line::Col].map(|line| self.extent(position, line))
    }

    /// The shape of an operand, with these steps applied to one extent.
    fn changed(&mut self, position: usize, line: Line, steps: &[(BinaryOp, u64)]) -> Shape {
        let (mut shape, side): (Shape, usize) = (self.shape(position), line as usize);
        shape[side] = steps
            .iter()
            .fold(shape[side], |extent, &(op, by)| self.cursor.arithmetic(op, extent, size(by)));
        shape
    }

    fn one_each(&mut self, position: usize, line: Line) -> Shape {
        let mut shape: Shape = [size(1); 2];
        shape[line as usize] = self.extent(position, line);
        shape
    }

    /// The shape of the source at this position, counted in the destination's elements, which may be pairs.
    fn converted(&mut self, position: usize) -> Shape {
        let [to, from] = [0, position].map(|n| self.tile(n).element.numbers() as u64);
        self.changed(position, Line::Col, &[(Mul, from), (Div, to)])
    }

    /// Whether the destination at this position is also one of the sources, which follow the first `count` operands.
    /// Its region is then an input, which must not change before the instruction has checked it.
    fn is_in_place(&self, position: usize, count: usize) -> bool {
        self.operands[count..].contains(&self.operands[position])
    }

    /// Each of the first `count` operands gets the shape of the source at `position`.
    fn like(&mut self, count: usize, position: usize) -> Vec<(usize, Shape)> {
        let others: Vec<usize> = (0..count).filter(|&n| !self.is_in_place(n, count)).collect();
        others.into_iter().map(|n| (n, self.shape(position))).collect()
    }

    /// The positions of the tiles that get a region, with that region.
    fn results(&mut self, intrinsic: Intrinsic) -> Vec<(usize, Shape)> {
        let shape: Shape = match intrinsic {
            Intrinsic::Tile(op) | Intrinsic::Fixed(op) => return self.of_tile(op),
            Intrinsic::Arrange(op) => return self.of_arrangement(op),
            Intrinsic::Unary(_)
            | Intrinsic::Binary(..)
            | Intrinsic::Compare(_)
            | Intrinsic::Fused(_)
            | Intrinsic::Quant(_)
            | Intrinsic::Along(_, LineOp::ExpDif)
            | Intrinsic::Generate(GenerateOp::PairSum)
            | Intrinsic::Sort(SortOp::MergeRuns) => return self.like(1, 1),
            Intrinsic::Convert(_) => self.converted(1),
            Intrinsic::Reduce(line, _) | Intrinsic::Along(line, _) => self.one_each(1, line),
            Intrinsic::Expand(Line::Row) => [self.extent(1, Line::Row), self.extent(0, Line::Col)],
            Intrinsic::Expand(Line::Col) => [self.extent(0, Line::Row), self.extent(1, Line::Col)],
            Intrinsic::Product(_) if self.is_in_place(0, 1) => return Vec::new(),
            Intrinsic::Product(product) => {
                let positions: Vec<usize> = (1..self.operands.len()).collect();
                let (_, [a, b]) =
                    product.split(&positions).expect("the verifier counted the operands");
                let rows: Operand = self.extent(a[0], Line::Row);
                [
                    if product.is_gemv { self.cursor.arithmetic(Min, rows, size(1)) } else { rows },
                    self.extent(b[0], Line::Col),
                ]
            }
            Intrinsic::Partial(op) => {
                let shape: Shape = self.larger_source();
                return [(0, shape)]
                    .into_iter()
                    .chain((op > PartialOp::Min).then_some((3, shape)))
                    .collect();
            }
            Intrinsic::GatherLines(line, pattern) => {
                let [first, step] = pattern.spacing().map(|count| count as u64);
                self.changed(1, line, &[(SaturatingSub, first), (Add, step - 1), (Div, step)])
            }
            Intrinsic::ScatterLines(line, pattern) => {
                self.changed(1, line, &[(Mul, pattern.spacing()[1] as u64)])
            }
            Intrinsic::Generate(GenerateOp::Histogram) => {
                [self.extent(1, Line::Row), self.capacity(0)[1]]
            }
            Intrinsic::Sort(SortOp::Sort32) => {
                let record: u64 = (RECORD_BYTES / self.tile(0).element.size()).into();
                self.changed(1, Line::Col, &[(Add, RUN - 1), (Div, RUN), (Mul, RUN * record)])
            }
            Intrinsic::Sort(SortOp::MergeLists) => self.merged(),
            Intrinsic::QuantMx(line, _) => {
                let along: Line = if line == Line::Row { Line::Col } else { Line::Row };
                return vec![
                    (0, self.converted(2)),
                    (1, self.changed(2, along, &[(Div, MX_GROUP as u64)])),
                ];
            }
            // The size of a chunk is that of the staging tile's valid region.
            Intrinsic::Comm(_) | Intrinsic::Collective(_) => {
                let stages = |&n: &usize| {
                    depends_on_capacity(intrinsic, n)
                        && matches!(self.cursor.function.type_of(self.operands[n]), Type::Tile(_))
                };
                return (0..self.operands.len())
                    .filter(stages)
                    .map(|n| (n, self.capacity(n)))
                    .collect();
            }
            // The printer refuses the first, whose result has a length that only the data tell. The others set no region.
            Intrinsic::Sort(SortOp::MergeUntilEmpty)
            | Intrinsic::Generate(_)
            | Intrinsic::View(_)
            | Intrinsic::Fifo(_)
            | Intrinsic::Pipe(_)
            | Intrinsic::Notify(_)
            | Intrinsic::Wait(_)
            | Intrinsic::Test(_)
            | Intrinsic::Watch(_)
            | Intrinsic::TeamQuery(_)
            | Intrinsic::Team(..) => return Vec::new(),
        };
        vec![(0, shape)]
    }

    fn of_tile(&mut self, op: TileOp) -> Vec<(usize, Shape)> {
        let shape: Shape = match op {
            TileOp::Move => return self.like(1, 1),
            TileOp::Select => return self.like(1, 2),
            // The printer counts the rows of leading dimensions.
            TileOp::Load if !self.layouts.get(self.operands[1]).is_matrix => return Vec::new(),
            TileOp::Load => self.shape(1),
            TileOp::Extract => [Line::Row, Line::Col].map(|line| {
                let start: Operand = match self.operands[2 + line as usize] {
                    Operand::Constant(start) => {
                        Constant::integer(Scalar::Usize, start.as_integer()).into()
                    }
                    start => self.cursor.compute(Opcode::Cast, &[start], Scalar::Usize),
                };
                let (whole, room): (Operand, Operand) =
                    (self.extent(1, line), self.capacity(0)[line as usize]);
                let rest: Operand = self.cursor.arithmetic(SaturatingSub, whole, start);
                self.cursor.arithmetic(Min, rest, room)
            }),
            TileOp::Transpose => [Line::Col, Line::Row].map(|line| self.extent(1, line)),
            TileOp::Pad | TileOp::Prefetch => self.capacity(0),
            TileOp::GatherRows => {
                let [rows, cols]: Shape = self.shape(2);
                [self.cursor.arithmetic(Mul, rows, cols), self.extent(1, Line::Col)]
            }
            TileOp::Store
            | TileOp::StoreAdd
            | TileOp::Insert
            | TileOp::Fill
            | TileOp::ScatterRows
            | TileOp::SetValid
            | TileOp::ValidRows
            | TileOp::ValidCols
            | TileOp::Buffer
            | TileOp::Reshape
            | TileOp::Subview => return Vec::new(),
        };
        vec![(0, shape)]
    }

    fn of_arrangement(&mut self, op: ArrangeOp) -> Vec<(usize, Shape)> {
        let shape: Shape = match op {
            ArrangeOp::GatherAt | ArrangeOp::SelectOr => return self.like(1, 2),
            ArrangeOp::Interleave | ArrangeOp::Deinterleave => return self.like(2, 2),
            ArrangeOp::GatherGreater | ArrangeOp::GatherEqual => {
                return vec![
                    (0, [self.extent(2, Line::Row), self.capacity(0)[1]]),
                    (1, self.one_each(2, Line::Row)),
                ];
            }
            ArrangeOp::GatherBlocks => self.changed(
                2,
                Line::Col,
                &[(Mul, UB_ALIGNMENT / u64::from(self.tile(0).element.size()))],
            ),
            ArrangeOp::ScatterAt | ArrangeOp::PadExpand => self.capacity(0),
            ArrangeOp::Concat => {
                let ([rows, left], right): (Shape, Operand) =
                    (self.shape(1), self.extent(2, Line::Col));
                [rows, self.cursor.arithmetic(Add, left, right)]
            }
        };
        vec![(0, shape)]
    }

    /// Of the two sources, the one that contains the other. An empty one is contained in any.
    fn larger_source(&mut self) -> Shape {
        let shapes: [Shape; 2] = [1, 2].map(|position| self.shape(position));
        let [is_first_empty, is_second_empty] = shapes.map(|[rows, cols]| {
            let least: Operand = self.cursor.arithmetic(Min, rows, cols);
            self.cursor.compare(CompareOp::Eq, least, size(0))
        });
        [0, 1].map(|side| {
            let [x, y]: [Operand; 2] = shapes.map(|shape| shape[side]);
            let greater: Operand = self.cursor.arithmetic(Max, x, y);
            let extent: Operand =
                self.cursor.compute(Opcode::Select, &[is_first_empty, y, greater], Scalar::Usize);
            self.cursor.compute(Opcode::Select, &[is_second_empty, x, extent], Scalar::Usize)
        })
    }

    /// All the lists' records, or as many as fit. The last operand is the scratch tile.
    fn merged(&mut self) -> Shape {
        let (to, mut cols): (TileType, Operand) = (self.tile(0), size(0));
        for position in 1..self.operands.len() - 1 {
            let [rows, own]: Shape = self.shape(position);
            let own: Operand = self.cursor.arithmetic(Mul, rows, own);
            cols = self.cursor.arithmetic(Add, own, cols);
        }
        let record: u32 = RECORD_BYTES / to.element.size();
        [size(1), self.cursor.arithmetic(Min, cols, size((to.cols / record * record).into()))]
    }
}
