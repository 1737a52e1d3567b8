//! Element-wise arithmetic, reductions and broadcasts.
//!
//! Each reads its operands before it writes its result, so the destination may be one of them.

use std::iter::repeat_n;

use pto_ir::Code;
use pto_ir::eval::holds;
use pto_ir::ir::{Intrinsic, Line, ReduceOp, Spread, TileBinary, Type};

use smallvec::SmallVec;

use super::numbers::{Working, combining};
use super::operands::{Instruction, Tile, expect_shape};
use super::steps::computed;
use super::{Outcome, fault};
use crate::check::Reach;

fn one_each(line: Line, [rows, cols]: [usize; 2]) -> [usize; 2] {
    if line == Line::Row { [rows, 1] } else { [1, cols] }
}

/// Repeats one value for each line over a whole shape.
fn expand<W: Working>(line: Line, values: &[W], [rows, cols]: [usize; 2]) -> Vec<W> {
    if line == Line::Row {
        values.iter().flat_map(|&value| repeat_n(value, cols)).collect()
    } else {
        values.repeat(rows)
    }
}

impl Instruction<'_> {
    pub(super) fn compute(&mut self, intrinsic: Intrinsic) -> Outcome {
        let (target, x) = (self.tile()?, self.tile()?);
        let mut sources = SmallVec::<[_; 2]>::new();
        let by_line = |line| if line == Line::Row { Reach::Row } else { Reach::Col };
        sources.push((
            x.valid(),
            match intrinsic {
                Intrinsic::Reduce(line, _) | Intrinsic::Expand(line) => by_line(line),
                _ => Reach::Same,
            },
        ));
        if let Some(Type::Tile(_)) = self.peek() {
            let reach = if let Intrinsic::Binary(_, Spread::Each(line)) = intrinsic {
                by_line(line)
            } else {
                Reach::Same
            };
            sources.push((self.clone().tile()?.valid(), reach));
        }
        if x.ty.element.is_float() {
            self.compute_in::<f32>(intrinsic, target, x)
        } else {
            self.compute_in::<i64>(intrinsic, target, x)
        }?;
        self.observe(|| [computed(&target.valid(), sources)])
    }

    fn compute_in<W: Working>(
        &mut self,
        intrinsic: Intrinsic,
        target: Tile<'_>,
        x: Tile<'_>,
    ) -> Outcome {
        let (mut values, mut shape) = (x.valid().read::<W>(), x.shape());
        match intrinsic {
            Intrinsic::Unary(op) => W::apply(op, &mut values),
            Intrinsic::Binary(op, spread) => {
                let others = self.second_operand::<W>(spread, &x)?;
                if op == TileBinary::Div
                    && x.ty.element.is_integer()
                    && others.contains(&W::default())
                {
                    return fault(
                        Code::DivideByZero,
                        "attempt to divide a tile by zero".into(),
                        "test the divisors first",
                    );
                }
                W::combine(op, &mut values, others.into_iter());
            }
            Intrinsic::Compare(op) => {
                let spread = if let Some(Type::Tile(_)) = self.peek() {
                    Spread::Tile
                } else {
                    Spread::Scalar
                };
                let pairs = values.into_iter().zip(self.second_operand::<W>(spread, &x)?);
                target
                    .resize(shape)?
                    .set_bytes(&Vec::from_iter(pairs.map(|(x, y)| u8::from(holds(op, x, y)))));
                return Ok(());
            }
            Intrinsic::Reduce(line, op) => {
                let [rows, cols] = shape;
                let (lines, length) = if line == Line::Row { (rows, cols) } else { (cols, rows) };
                if length == 0 && lines > 0 && op != ReduceOp::Sum {
                    return fault(
                        Code::ShapeMismatch,
                        format!("{} is empty, so it has no {op}", x.name),
                        "skip empty tiles",
                    );
                }
                let (line_step, step) = if line == Line::Row { (cols, 1) } else { (1, cols) };
                let nth = |n: usize| {
                    values.iter().skip(n * step).step_by(line_step.max(1)).take(lines).copied()
                };
                let mut results = Vec::from_iter(nth(0));
                results.resize(lines, W::default());
                (1..length).for_each(|n| W::combine(combining(op), &mut results, nth(n)));
                (values, shape) = (results, one_each(line, shape));
            }
            Intrinsic::Expand(line) => {
                shape = if line == Line::Row {
                    [shape[0], target.shape()[1]]
                } else {
                    [target.shape()[0], shape[1]]
                };
                expect_shape(x.name, x.shape(), target.name, one_each(line, shape))?;
                values = expand(line, &values, shape);
            }
            _ => unreachable!("`{intrinsic}` is not arithmetic"),
        }
        target.resize(shape)?.write(&values);
        Ok(())
    }

    /// One value for each valid element of `x`.
    fn second_operand<W: Working>(&mut self, spread: Spread, x: &Tile<'_>) -> Outcome<Vec<W>> {
        let line = match spread {
            Spread::Scalar if x.valid().is_hollow() => return Ok(Vec::new()),
            Spread::Scalar => return Ok(vec![W::of(self.scalar()); x.valid().layout().len()]),
            Spread::Tile => None,
            Spread::Each(line) => Some(line),
        };
        let y = self.tile()?;
        expect_shape(
            y.name,
            y.shape(),
            x.name,
            line.map_or(x.shape(), |line| one_each(line, x.shape())),
        )?;
        let values = y.valid().read();
        Ok(match line {
            Some(line) => expand(line, &values, x.shape()),
            None => values,
        })
    }
}
