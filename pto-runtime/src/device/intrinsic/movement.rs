//! Instructions that move elements between tiles and memory, and the matrix product.

use pto_ir::Code;
use pto_ir::ir::{Constant, Scalar, TileOp};

use super::numbers::vectorised;
use super::operands::{Instruction, Tile, View, expect_shape};
use super::steps::{Step, computed, copy, filled};
use super::tensor::Tensor;
use super::{Outcome, Words, fault};
use crate::check::{Effect, Reach};

impl Instruction<'_> {
    pub(super) fn on_tile(&mut self, op: TileOp) -> Outcome<Words> {
        let words = |words: &[usize]| Ok(words.iter().map(|&word| word as u64).collect());
        match op {
            TileOp::ValidRows => return words(&self.tile()?.shape()[..1]),
            TileOp::ValidCols => return words(&self.tile()?.shape()[1..]),
            TileOp::Buffer => {
                let whole = self.tile()?.whole();
                return words(&[whole.address(), whole.layout().len()]);
            }
            TileOp::SetValid => {
                let region = self.tile()?.resize(self.pair())?;
                if self.call.declares {
                    self.warp.machine().set_skipped(region.region().bounds(), false);
                    self.warp.machine().check(|checker| {
                        region.area().runs.into_iter().for_each(|bytes| checker.declare(bytes));
                        Ok(())
                    })?;
                }
            }
            TileOp::Load => {
                let (tile, source) = (self.tile()?, self.view());
                self.carry(
                    &tile.resize(source.layout.flat())?,
                    &self.tensor(&source),
                    Effect::Copy,
                )?;
            }
            TileOp::Store | TileOp::StoreAdd => {
                let (target, tile) = (self.view(), self.tile()?);
                expect_shape(target.name, target.layout.flat(), tile.name, tile.shape())?;
                let effect = if op == TileOp::Store { Effect::Copy } else { Effect::Add };
                self.carry(&self.tensor(&target), &tile.valid(), effect)?;
            }
            TileOp::Move => {
                let (target, source) = (self.tile()?, self.tile()?.valid());
                self.carry(&target.resize(source.layout().flat())?, &source, Effect::Copy)?;
            }
            TileOp::Extract | TileOp::Insert => self.move_part(op == TileOp::Extract)?,
            TileOp::Transpose => {
                let (target, source) = (self.tile()?, self.tile()?.valid().transposed());
                let target = target.resize(source.layout().flat())?;
                self.observe(|| [copy(&target, &source)])?;
                target.set_bytes(&source.bytes());
            }
            TileOp::Fill => {
                let region = self.tile()?.valid();
                self.observe(|| [filled(&region)])?;
                fill(region, self.scalar());
            }
            TileOp::Pad => {
                let (target, source) = (self.tile()?, self.tile()?);
                let (kept, shape) = (source.valid().bytes(), source.shape());
                self.observe(|| {
                    let ([rows, cols], [all_rows, all_cols]) = (shape, target.capacity());
                    let part = |corner, size| {
                        target.whole().window(corner, size).expect("the two tiles are alike")
                    };
                    let (beside, below) = (
                        part([0, cols], [rows, all_cols - cols]),
                        part([rows, 0], [all_rows - rows, all_cols]),
                    );
                    [copy(&part([0; 2], shape), &source.valid()), filled(&beside), filled(&below)]
                })?;
                fill(target.whole(), self.scalar());
                target.resize(shape)?.set_bytes(&kept);
                target.resize(target.capacity())?;
            }
            TileOp::Select => self.select()?,
            TileOp::GatherRows => {
                let (tile, source, indices) = (self.tile()?, self.view(), self.tile()?);
                let rows = self.indexed_rows(&source, &indices)?;
                let target = tile.resize([rows.len(), source.layout.flat()[1]])?;
                rows.iter()
                    .enumerate()
                    .try_for_each(|(n, row)| self.carry(&target.row(n), row, Effect::Copy))?;
            }
            TileOp::ScatterRows => {
                let (target, tile, indices) = (self.view(), self.tile()?, self.tile()?);
                let rows = self.indexed_rows(&target, &indices)?;
                expect_shape(
                    tile.name,
                    tile.shape(),
                    "the indices and the view",
                    [rows.len(), target.layout.flat()[1]],
                )?;
                rows.iter()
                    .enumerate()
                    .try_for_each(|(n, row)| self.carry(row, &tile.valid().row(n), Effect::Copy))?;
            }
            TileOp::Matmul | TileOp::MatmulAcc => self.multiply(op == TileOp::MatmulAcc)?,
        }
        Ok(Words::new())
    }

    fn move_part(&mut self, extracts: bool) -> Outcome {
        let (target, source, corner) = (self.tile()?, self.tile()?, self.pair());
        let (outer, size) = match extracts {
            true => (
                source,
                [0, 1].map(|side| {
                    target.capacity()[side].min(source.shape()[side].saturating_sub(corner[side]))
                }),
            ),
            false => (target, source.shape()),
        };
        let Some(part) = outer.valid().window(corner, size) else {
            let (name, [row, col]) = (outer.name, corner.map(|position| position as isize));
            let message = format!(
                "{} x {} elements at ({row}, {col}) are out of bounds of {name}, whose valid region is {}",
                size[0],
                size[1],
                outer.valid().layout()
            );
            return fault(
                Code::OutOfBounds,
                message,
                "check the position against `valid_rows()` and `valid_cols()`",
            );
        };
        let (to, from) =
            if extracts { (target.resize(size)?, part) } else { (part, source.valid()) };
        self.carry(&to, &from, Effect::Copy)
    }

    fn select(&mut self) -> Outcome {
        let (target, mask, x, y) = (self.tile()?, self.tile()?, self.tile()?, self.tile()?);
        [mask, y]
            .iter()
            .try_for_each(|other| expect_shape(other.name, other.shape(), x.name, x.shape()))?;
        let (size, mut chosen, others) =
            (x.ty.element.size() as usize, x.valid().bytes(), y.valid().bytes());
        let pairs = chosen.chunks_mut(size).zip(others.chunks(size)).zip(mask.valid().bytes());
        pairs
            .filter(|&(_, holds)| holds == 0)
            .for_each(|((chosen, other), _)| chosen.copy_from_slice(other));
        let target = target.resize(x.shape())?;
        self.depend_on(&mask.valid())?;
        self.observe(|| {
            let side = |tile: Tile<'_>, is_x: bool| {
                (
                    tile.valid(),
                    Reach::Where(
                        mask.valid()
                            .bytes()
                            .into_iter()
                            .map(|holds| (holds != 0) == is_x)
                            .collect(),
                    ),
                )
            };
            [Step { effect: Effect::Copy, ..computed(&target, [side(x, true), side(y, false)]) }]
        })?;
        target.set_bytes(&chosen);
        Ok(())
    }

    fn indexed_rows(&self, view: &View<'_>, indices: &Tile<'_>) -> Outcome<Vec<Tensor>> {
        let (tensor, rows) = (self.tensor(view), view.layout.flat()[0]);
        let row = |index: i64| match usize::try_from(index) {
            Ok(row) if row < rows => Ok(tensor.row(row)),
            _ => fault(
                Code::OutOfBounds,
                format!("row {index} is out of bounds of {}, which has {rows}", view.name),
                "check the indices",
            ),
        };
        self.depend_on(&indices.valid())?;
        self.warp.require_data(self.caller, indices.valid().region().bounds())?;
        indices.valid().solid().read().into_iter().map(row).collect()
    }

    fn multiply(&mut self, accumulates: bool) -> Outcome {
        let target = self.tile()?;
        let addend = accumulates.then(|| self.tile()).transpose()?;
        let (a, b) = (self.tile()?, self.tile()?);
        let ([m, k], n) = (a.shape(), b.shape()[1]);
        expect_shape(b.name, b.shape(), a.name, [k, n])?;
        addend.iter().try_for_each(|addend| {
            expect_shape(addend.name, addend.shape(), "the product", [m, n])
        })?;
        let sums = target.resize([m, n])?;
        let factors = [(a.valid(), Reach::Row), (b.valid(), Reach::Col)];
        self.observe(|| {
            [computed(
                &sums,
                addend.map(|addend| (addend.valid(), Reach::Same)).into_iter().chain(factors),
            )]
        })?;
        addend
            .iter()
            .filter(|addend| !addend.is(&target))
            .for_each(|addend| sums.copy_from(&addend.valid()));
        if a.ty.element != Scalar::I8 {
            super::product::multiply(&sums, &a.valid(), &b.valid(), accumulates);
            return Ok(());
        }
        let (a, b) = (a.valid().bytes(), b.valid().bytes());
        sums.write_rows(|row, bytes| {
            if !accumulates {
                bytes.fill(0);
            }
            add_integer_products(bytemuck::cast_slice_mut(bytes), &a[row * k..][..k], &b);
        });
        Ok(())
    }
}

/// One row of a product of `i8` matrices.
fn add_integer_products(sums: &mut [i32], a: &[u8], b: &[u8]) {
    vectorised(|| {
        for (&factor, row) in a.iter().zip(b.chunks(sums.len())) {
            let product = |other: u8| i32::from(factor as i8) * i32::from(other as i8);
            sums.iter_mut()
                .zip(row)
                .for_each(|(sum, &other)| *sum = sum.wrapping_add(product(other)));
        }
    });
}

fn fill(region: Tensor, value: Constant) {
    let row = value.bits().to_le_bytes()[..value.scalar().size() as usize]
        .repeat(region.layout().flat()[1]);
    region.write_rows(|_, bytes| bytes.copy_from_slice(&row));
}
