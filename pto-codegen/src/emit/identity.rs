//! Thread, block and PE numbers.

use std::mem::offset_of;

use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{Axis, CompareOp, Identity, Opcode, Scalar};

use super::Emitter;
use super::forms::{Form, Lanes};
use crate::abi::Frame;
use crate::lanes::{I32, Value};

const BLOCK: usize = offset_of!(Frame<'_>, invocation.geometry.block);
const THREADS: usize = offset_of!(Frame<'_>, invocation.geometry.threads);

impl Emitter<'_> {
    pub(super) fn identity(&mut self, identity: Identity) -> Lanes {
        let value = match identity {
            Identity::MyPe => self.frame_field(I32, offset_of!(Frame<'_>, invocation.geometry.pe)),
            Identity::PeCount => {
                self.frame_field(I32, offset_of!(Frame<'_>, invocation.geometry.pe_count))
            }
            Identity::BlockIdx(Axis::X) if self.plan.joins_blocks => self.code.get(self.block),
            Identity::BlockIdx(axis) => self.along(BLOCK, axis),
            Identity::GridDim(axis) => {
                self.along(offset_of!(Frame<'_>, invocation.geometry.grid), axis)
            }
            Identity::BlockDim(Axis::X) if self.plan.has_whole_warps => {
                let extent = self.along(THREADS, Axis::X);
                self.known_multiple(extent, WARP_SIZE)
            }
            Identity::BlockDim(axis) => self.along(THREADS, axis),
            Identity::LaneId => {
                let first = self.code.get(self.first_thread);
                let first = self.code.and_imm(first, i64::from(WARP_SIZE - self.plan.width));
                return self.sequence(first);
            }
            Identity::ThreadIdx(axis) if !self.plan.is_regular => {
                return self.divide_thread_index(axis);
            }
            Identity::ThreadIdx(Axis::X) => {
                let first = self.code.get(self.position[0]);
                let first = self.known_multiple(first, self.plan.width);
                return self.sequence(first);
            }
            Identity::ThreadIdx(axis) => self.code.get(self.position[axis as usize]),
        };
        Lanes::uniform(Scalar::U32, value)
    }

    /// Clears low bits that are 0 anyway. That tells the tiers' optimisers what the analysis knows.
    fn known_multiple(&mut self, value: Value, power_of_two: u32) -> Value {
        self.code.and_imm(value, -i64::from(power_of_two))
    }

    fn along(&mut self, field: usize, axis: Axis) -> Value {
        self.frame_field(I32, field + 4 * axis as usize)
    }

    fn sequence(&self, base: Value) -> Lanes {
        Lanes {
            scalar: Scalar::U32,
            form: Form::Affine { base, stride: (self.plan.width > 1).into() },
        }
    }

    fn divide_thread_index(&mut self, axis: Axis) -> Lanes {
        let first = self.code.get(self.first_thread);
        let [position] = self.each_lane(&[self.sequence(first)], [Scalar::U32], |this, values| {
            let mut index = values[0];
            for &faster in &Axis::ALL[..axis as usize] {
                let extent = this.along(THREADS, faster);
                index = this.code.udiv(index, extent);
            }
            let extent = this.along(THREADS, axis);
            [this.code.urem(index, extent)]
        });
        position
    }

    fn load_block(&mut self) {
        let first = self.along(BLOCK, Axis::X);
        self.code.set(self.block, first);
    }

    pub(super) fn load_position(&mut self) {
        self.load_block();
        for &axis in Axis::ALL {
            let first = self.along(offset_of!(Frame<'_>, first_position), axis);
            self.code.set(self.position[axis as usize], first);
        }
    }

    /// Goes back to the block's first group.
    pub(super) fn rewind_groups(&mut self) {
        self.load_block();
        let zero = self.code.integer(I32, 0);
        for register in [self.first_thread].into_iter().chain(self.position) {
            self.code.set(register, zero);
        }
    }

    /// Steps the position on by one group, like an odometer.
    pub(super) fn advance_position(&mut self) {
        let is_read = |axis| {
            self.function.body.contains(&|kind| {
                kind.opcode() == Some(Opcode::Identity(Identity::ThreadIdx(axis)))
            })
        };
        let needed = Axis::ALL.iter().rposition(|&axis| is_read(axis)).map_or(0, |last| last + 1);
        let needed = if self.plan.joins_blocks { 1 } else { needed };
        let (mut carry, zero) =
            (self.code.integer(I32, self.plan.width.into()), self.code.integer(I32, 0));
        for &axis in &Axis::ALL[..needed] {
            let (old, extent) =
                (self.code.get(self.position[axis as usize]), self.along(THREADS, axis));
            let advanced = self.code.add(old, carry);
            let wraps = self.code.ucmp(CompareOp::Ge, advanced, extent);
            let new = self.code.select(wraps, zero, advanced);
            self.code.set(self.position[axis as usize], new);
            carry = self.code.cast(wraps, I32, false);
        }
        if self.plan.joins_blocks {
            let old = self.code.get(self.block);
            let new = self.code.add(old, carry);
            self.code.set(self.block, new);
        }
    }
}
