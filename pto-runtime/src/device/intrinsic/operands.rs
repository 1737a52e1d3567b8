//! Decodes an instruction's operands, one after another.

#![expect(unsafe_code, reason = "vouches for the tensors that views and tiles describe")]

use std::cell::Cell;

use pto_codegen::{Caller, IntrinsicCall, PE_SHIFT};
use pto_ir::Code;
use pto_ir::ir::{Constant, MAX_RANK, Scalar, TileType, Type};

use super::tensor::{Layout, Tensor};
use super::{Outcome, fault};
use crate::check::Home;
use crate::device::fabric::Remote;
use crate::device::warp::Warp;

#[derive(Clone)]
pub(super) struct Instruction<'a> {
    pub(super) warp: &'a Warp<'a>,
    pub(super) caller: Caller<'a>,
    pub(super) call: &'a IntrinsicCall,
    operands: &'a [(Type, String)],
    words: &'a [u64],
}

/// A view, or a buffer as a single row. Its layout was checked when it was made.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) name: &'a str,
    pub(super) address: u64,
    pub(super) element: Scalar,
    pub(super) layout: Layout,
}

impl View<'_> {
    /// The first `len` elements of a buffer. `purpose` says what needs them.
    pub(super) fn first(self, len: u128, purpose: &str) -> Outcome<Self> {
        if len > self.layout.len() as u128 {
            let message = format!(
                "{purpose} needs elements 0..{len} of {}, whose length is {}",
                self.name,
                self.layout.len()
            );
            return fault(
                Code::OutOfBounds,
                message,
                "check the buffer's length, and any index that it was cut at",
            );
        }
        Ok(Self { layout: Layout::matrix(1, len as usize, 0), ..self })
    }

    pub(super) fn on(self, pe: u32) -> Self {
        Self { address: self.address | u64::from(pe + 1) << PE_SHIFT, ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tile<'a> {
    pub(super) name: &'a str,
    pub(super) ty: TileType,
    whole: Tensor,
    valid: &'a Cell<[u32; 2]>,
}

impl Tile<'_> {
    pub(super) fn capacity(&self) -> [usize; 2] {
        self.whole.layout().face()
    }

    pub(super) fn whole(&self) -> Tensor {
        self.whole
    }

    pub(super) fn shape(&self) -> [usize; 2] {
        self.valid.get().map(|extent| extent as usize)
    }

    pub(super) fn valid(&self) -> Tensor {
        self.whole.window([0; 2], self.shape()).expect("`resize` checked it")
    }

    /// Sets the valid region, and returns it.
    pub(super) fn resize(&self, shape: [usize; 2]) -> Outcome<Tensor> {
        let Some(region) = self.whole.window([0; 2], shape) else {
            let message = format!(
                "{} x {} elements do not fit {}, which holds {}",
                shape[0],
                shape[1],
                self.name,
                self.whole.layout()
            );
            return fault(
                Code::ShapeMismatch,
                message,
                "take a smaller window, or declare a larger tile",
            );
        };
        self.valid.set(shape.map(|extent| extent as u32));
        Ok(region)
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.valid, other.valid)
    }
}

/// Faults unless an operand has the shape that another demands.
pub(super) fn expect_shape(
    name: &str,
    found: [usize; 2],
    because: &str,
    expected: [usize; 2],
) -> Outcome {
    if found == expected {
        return Ok(());
    }
    let message = format!(
        "{name} is {} x {}, but {because} makes that {} x {}",
        found[0], found[1], expected[0], expected[1]
    );
    fault(
        Code::ShapeMismatch,
        message,
        "a tile's shape is its valid region: that of whatever was last written to it",
    )
}

impl<'a> Instruction<'a> {
    pub(super) fn new(
        warp: &'a Warp<'a>,
        caller: Caller<'a>,
        call: &'a IntrinsicCall,
        words: &'a [u64],
    ) -> Self {
        Self { warp, caller, call, operands: &call.operands, words }
    }

    pub(super) fn peek(&self) -> Option<Type> {
        self.operands.first().map(|operand| operand.0)
    }

    pub(super) fn word(&mut self) -> u64 {
        self.operands = &self.operands[1..];
        self.take::<1>()[0]
    }

    fn take<const N: usize>(&mut self) -> [u64; N] {
        let (taken, rest) =
            self.words.split_first_chunk().expect("the verifier counted the operands");
        self.words = rest;
        *taken
    }

    pub(super) fn scalar(&mut self) -> Constant {
        Constant::from_bits(self.operands[0].0.element(), self.word())
    }

    /// Two sizes or positions. A negative one becomes too large to fit anything.
    pub(super) fn pair(&mut self) -> [usize; 2] {
        [(); 2].map(|()| self.scalar().as_integer() as usize)
    }

    pub(super) fn view(&mut self) -> View<'a> {
        let ((ty, name), rest) =
            self.operands.split_first().expect("the verifier counted the operands");
        self.operands = rest;
        let [address] = self.take();
        let layout = if let Type::Buffer(..) = ty {
            Layout::matrix(1, self.take::<1>()[0] as usize, 0)
        } else {
            let [shape, strides] =
                [(); 2].map(|()| self.take::<MAX_RANK>().map(|word| word as usize));
            Layout { shape, strides }
        };
        View { name, address, element: ty.element(), layout }
    }

    pub(super) fn tile(&mut self) -> Outcome<Tile<'a>> {
        let (Type::Tile(ty), name) = &self.operands[0] else {
            unreachable!("the verifier checked the types")
        };
        let handle = self.word();
        let Some((address, valid)) = self.warp.core.tile(ty.bank, handle) else {
            return fault(
                Code::InvalidIr,
                format!("{name} was never allocated"),
                "set the variable before reading it",
            );
        };
        let layout = Layout::matrix(ty.rows as usize, ty.cols as usize, ty.cols as usize);
        // SAFETY: the handle comes from an allocation of this type, for which the core has room.
        let whole = unsafe {
            Tensor::new(
                address,
                ty.element,
                layout,
                Home::Tile,
                self.warp.machine().settings.skips_data,
            )
        };
        Ok(Tile { name, ty: *ty, whole, valid })
    }

    /// The tiles that come next. They must all be different.
    pub(super) fn staging(&mut self) -> Outcome<Vec<Tile<'a>>> {
        let mut tiles = Vec::new();
        while let Some(Type::Tile(_)) = self.peek() {
            let tile = self.tile()?;
            if tiles.iter().any(|other| tile.is(other)) {
                return Err(pto_ir::overlapping_staging().into());
            }
            tiles.push(tile);
        }
        Ok(tiles)
    }

    /// The start of a view, if it is on a peer and has elements.
    pub(super) fn remote(&self, view: &View<'_>) -> Option<Remote> {
        let pe =
            ((view.address >> PE_SHIFT) as u32).checked_sub(1).filter(|_| view.layout.len() > 0)?;
        let local = (view.address & ((1 << PE_SHIFT) - 1)) as usize;
        Some(self.warp.remote(local, pe, view.layout.len() * view.element.size() as usize))
    }

    pub(super) fn tensor(&self, view: &View<'_>) -> Tensor {
        let (machine, remote) = (self.warp.machine(), self.remote(view));
        let (address, home) = remote.map_or((view.address as usize, Home::Local), |remote| {
            (machine.fabric.map(remote), Home::Peer(remote.pe))
        });
        // SAFETY: the view lies inside a buffer of the launch, and every PE's copy is as large.
        let tensor = unsafe {
            Tensor::new(address, view.element, view.layout, home, machine.settings.skips_data)
        };
        remote
            .and_then(|remote| machine.fabric.far(remote))
            .map_or(tensor, |far| tensor.through(far))
    }
}
