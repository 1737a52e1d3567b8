//! Reads an intrinsic's operands, one after another.

use std::cell::Cell;

use pto_codegen::{IntrinsicCall, PE_SHIFT, Stop};
use pto_ir::ir::{Constant, Entity, MAX_RANK, Opcode, Scalar, Space, TileType, Type, Value};
use pto_ir::{Code, Diagnostic};
use smallvec::SmallVec;

use crate::action::{Computation, Step};
use crate::device::executor::Executor;
use crate::device::tiles::Handle;
use crate::device::trace;
use crate::device::warp::Call;
use crate::memory::{Layout, Span, Tensor};

/// The words of a result.
pub(super) type Words = SmallVec<[u64; pto_codegen::VIEW_WORDS]>;
pub(super) type Outcome<T = ()> = Result<T, Interruption>;

pub(super) enum Interruption {
    /// It has no location yet.
    Fault(Diagnostic),
    Stop,
}

impl From<Diagnostic> for Interruption {
    fn from(fault: Diagnostic) -> Self {
        Self::Fault(fault)
    }
}

impl From<Stop> for Interruption {
    fn from(Stop: Stop) -> Self {
        Self::Stop
    }
}

#[cold]
pub(super) fn fault<T>(code: Code, message: String, help: &str) -> Outcome<T> {
    Err(Diagnostic::new(code, message).help(help).into())
}

/// Stops the world at the caller's line, if there is a fault.
#[inline]
pub(super) fn locate<T>(call: Call<'_>, outcome: Outcome<T>) -> Result<T, Stop> {
    outcome.map_err(|interruption| match interruption {
        Interruption::Fault(fault) => call.fail(fault, ""),
        Interruption::Stop => Stop,
    })
}

#[inline]
pub(super) fn check_pe(call: Call<'_>, pe: u32) -> Result<(), Stop> {
    let count = call.threads.geometry.pe_count;
    if pe < count {
        return Ok(());
    }
    let signed =
        if (pe as i32) < 0 { format!(" (as an `i32`, {})", pe as i32) } else { String::new() };
    let message = format!("there is no PE {pe}{signed} in a world of {count}");
    let error = Diagnostic::new(Code::InvalidPe, message);
    let label = format!("PE numbers run from 0 to {}", count - 1);
    Err(call.fail(error.help("wrap round with `% n_pes()`"), label))
}

/// A view, or a buffer as a single row. Its layout was checked when it was made.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) name: &'a str,
    /// Its address on the caller's PE, and the peer whose copy is meant.
    pub(super) address: usize,
    pub(super) peer: Option<u32>,
    /// For a view of a FIFO's slot: the low bits of its entry's number. Its word holds them where a peer's holds the PE.
    pub(super) entry: u16,
    pub(super) element: Scalar,
    pub(super) layout: Layout,
}

#[inline(always)]
fn take<const N: usize>(words: &mut &[u64]) -> [u64; N] {
    let (taken, rest) = words.split_first_chunk().expect("each operand has its words");
    *words = rest;
    *taken
}

impl<'a> View<'a> {
    /// Takes a buffer or a view off the front of `words`.
    #[inline(always)]
    pub(super) fn take(ty: Type, name: &'a str, words: &mut &[u64]) -> Self {
        let [word] = take(words);
        let layout = if let Type::Buffer(..) = ty {
            Layout::matrix(1, take::<1>(words)[0] as usize, 0)
        } else {
            let [shape, strides] =
                [(); 2].map(|()| take::<MAX_RANK>(words).map(|word| word as usize));
            Layout { shape, strides }
        };
        let (address, tag): (usize, u16) =
            ((word % (1 << PE_SHIFT)) as usize, (word >> PE_SHIFT) as u16);
        let (peer, entry): (Option<u32>, u16) = match ty {
            Type::View(Space::Gm, _) => (None, tag),
            _ => (u32::from(tag).checked_sub(1), 0),
        };
        Self { name, address, peer, entry, element: ty.element(), layout }
    }

    /// Its bytes, from its first element to its last.
    #[inline]
    fn span(&self, call: Call<'_>) -> Span {
        let bytes = self.layout.reach() * self.element.size() as usize;
        call.core.memory.span(self.address, bytes, self.peer)
    }

    /// An empty view is on no peer.
    #[inline(always)]
    pub(super) fn tensor(&self, call: Call<'_>) -> Tensor {
        let peer = self.peer.filter(|_| self.layout.len() > 0);
        Tensor::new(Self { peer, ..*self }.span(call), self.element, self.layout)
    }

    /// The first `len` elements of a buffer. `purpose` says what needs them.
    pub(super) fn first(self, len: u128, purpose: impl std::fmt::Display) -> Outcome<Self> {
        let (name, available) = (self.name, self.layout.len());
        if len > available as u128 {
            let message =
                format!("{purpose} needs elements 0..{len} of {name}, whose length is {available}");
            let help = "check the buffer's length, and any index that it was cut at";
            return fault(Code::OutOfBounds, message, help);
        }
        Ok(Self { layout: Layout::matrix(1, len as usize, 0), ..self })
    }

    pub(super) fn on(self, pe: u32) -> Self {
        Self { peer: Some(pe), ..self }
    }

    /// The whole view, as generated code holds it.
    #[inline]
    pub(super) fn words(&self) -> Words {
        let sizes =
            self.layout.shape.into_iter().chain(self.layout.strides).map(|size| size as u64);
        std::iter::once(self.word()).chain(sizes).collect()
    }

    /// Its address, as generated code holds it.
    pub(super) fn word(&self) -> u64 {
        self.address as u64
            | self.peer.map_or(self.entry.into(), |pe| u64::from(pe + 1)) << PE_SHIFT
    }
}

pub(super) fn unequal_shapes<T>(target: &View<'_>, source: &View<'_>) -> Outcome<T> {
    let message =
        format!("{} is {}, but {} is {}", target.name, target.layout, source.name, source.layout);
    fault(Code::ShapeMismatch, message, "the two sides of a transfer must have the same extents")
}

#[derive(Clone, Copy)]
pub(super) struct Tile<'a> {
    pub(super) name: &'a str,
    pub(super) whole: Tensor,
    pub(super) handle: Handle,
    valid: &'a Cell<[u32; 2]>,
}

impl<'a> Tile<'a> {
    #[inline(always)]
    pub(super) fn of(call: Call<'a>, ty: TileType, name: &'a str, handle: u64) -> Outcome<Self> {
        let (core, handle) = (call.warp.core, Handle(handle));
        let state = core.tiles.get(handle).or_else(|owner| stale(call, name, owner))?;
        let [rows, cols] = state.capacity.get().map(|extent| extent as usize);
        let layout = Layout::matrix(rows, cols, ty.cols as usize);
        let span =
            core.memory.tile(ty.bank, handle.offset(), layout.reach() * ty.element.size() as usize);
        Ok(Self { name, whole: Tensor::new(span, ty.element, layout), handle, valid: &state.valid })
    }

    /// Faults if it lies in a FIFO's slot. `user` would keep its address, and no one could tell when that ends.
    pub(super) fn refuse_popped(&self, call: Call<'_>, user: &str) -> Outcome {
        let Type::Fifo(_) =
            call.core.kernel().values[Value::new(call.core.tiles.owner(self.handle))].ty
        else {
            return Ok(());
        };
        let message =
            format!("{} was popped from a FIFO, and {user} could outlive its slot", self.name);
        fault(Code::InvalidOperand, message, "copy it to a tile of your own with `tmov`")
    }

    pub(super) fn capacity(&self) -> [usize; 2] {
        self.whole.layout.face()
    }

    pub(super) fn shape(&self) -> [usize; 2] {
        self.valid.get().map(|extent| extent as usize)
    }

    #[inline(always)]
    pub(super) fn valid(&self) -> Tensor {
        self.whole.window([0; 2], self.shape()).expect("`resize` checked it")
    }

    /// Sets the valid region, and returns it.
    #[inline(always)]
    pub(super) fn resize(&self, shape: [usize; 2]) -> Outcome<Tensor> {
        let Some(region) = self.whole.window([0; 2], shape) else {
            let ([rows, cols], name, whole) = (shape, self.name, self.whole.layout);
            let message =
                format!("{rows} x {cols} elements do not fit {name}, which holds {whole}");
            let help = "take a smaller window, or declare a larger tile";
            return fault(Code::ShapeMismatch, message, help);
        };
        self.valid.set(shape.map(|extent| extent as u32));
        Ok(region)
    }
}

/// The operands that have not been read yet, and the call that they belong to.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub(super) call: Call<'a>,
    pub(super) executor: &'a dyn Executor,
    pub(super) what: &'a IntrinsicCall,
    rest: &'a [(Type, String)],
    words: &'a [u64],
}

impl<'a> Operands<'a> {
    #[inline(always)]
    pub(super) fn new(
        call: Call<'a>,
        executor: &'a dyn Executor,
        what: &'a IntrinsicCall,
        words: &'a [u64],
    ) -> Self {
        Self { call, executor, what, rest: &what.operands, words }
    }

    pub(super) fn opcode(&self) -> Opcode {
        Opcode::Intrinsic(self.what.intrinsic)
    }

    pub(super) fn peek(&self) -> Option<Type> {
        self.rest.first().map(|operand| operand.0)
    }

    fn next(&mut self) -> &'a (Type, String) {
        self.rest.split_off_first().expect("the verifier counted the operands")
    }

    fn take<const N: usize>(&mut self) -> [u64; N] {
        take(&mut self.words)
    }

    pub(super) fn word(&mut self) -> u64 {
        self.next();
        self.take::<1>()[0]
    }

    pub(super) fn scalar(&mut self) -> Constant {
        Constant::from_bits(self.rest[0].0.element(), self.word())
    }

    /// The next operand, if it is a scalar.
    pub(super) fn number(&mut self) -> Option<Constant> {
        matches!(self.peek(), Some(Type::Scalar(_))).then(|| self.scalar())
    }

    /// Two sizes or positions. A negative one becomes too large to fit anything.
    pub(super) fn pair(&mut self) -> [usize; 2] {
        [(); 2].map(|()| self.scalar().as_integer() as usize)
    }

    #[inline(always)]
    pub(super) fn view(&mut self) -> View<'a> {
        let (ty, name) = self.next();
        View::take(*ty, name, &mut self.words)
    }

    pub(super) fn accuracy(&self) -> pto_math::Accuracy {
        self.call.core.machine.settings.accuracy
    }

    #[inline(always)]
    pub(super) fn tile(&mut self) -> Outcome<Tile<'a>> {
        let ((Type::Tile(ty), name), [handle]) = (self.next(), self.take()) else {
            unreachable!("the verifier checked the types")
        };
        Tile::of(self.call, *ty, name, handle)
    }

    /// The tile whose word follows those of all operands.
    pub(super) fn scratch(&mut self, ty: TileType) -> Outcome<Tile<'a>> {
        Tile::of(self.call, ty, "the scratch tile", self.take::<1>()[0])
    }

    pub(super) fn tiles<const N: usize>(&mut self) -> Outcome<[Tile<'a>; N]> {
        let mut tiles: [Tile<'a>; N] = [self.tile()?; N];
        tiles[1..].iter_mut().try_for_each(|tile| self.tile().map(|next| *tile = next))?;
        Ok(tiles)
    }

    /// The tiles that come next.
    pub(super) fn next_tiles(&mut self) -> Outcome<SmallVec<[Tile<'a>; 5]>> {
        std::iter::from_fn(|| matches!(self.peek(), Some(Type::Tile(_))).then(|| self.tile()))
            .collect()
    }

    /// The device is about to read a tensor, to decide what the call means.
    pub(super) fn depend_on(&self, tensor: &Tensor) -> Outcome {
        trace::note_control(&self.call, tensor);
        Ok(self.executor.depend_on(self.call, tensor)?)
    }

    /// The tiles that come next. They must all be different.
    pub(super) fn staging(&mut self) -> Outcome<SmallVec<[Tile<'a>; 2]>> {
        let mut tiles = SmallVec::<[Tile<'a>; 2]>::new();
        while let Some(Type::Tile(_)) = self.peek() {
            let tile = self.tile()?;
            if tiles.iter().any(|other| tile.whole.overlaps(&other.whole)) {
                return Err(pto_ir::overlapping_staging().into());
            }
            tiles.push(tile);
        }
        Ok(tiles)
    }

    /// Hands the mode one step of this instruction.
    #[inline(always)]
    pub(super) fn step(&self, computation: Computation, to: &Tensor, from: &[Tensor]) -> Outcome {
        let step = Step { instruction: self.what.intrinsic, computation, to, from };
        if self.call.core.tiles.has_aliases() {
            check_aliases(&step)?;
        }
        from.iter().for_each(|source| trace::note_tensor(&self.call, source, false));
        trace::note_tensor(&self.call, to, true);
        Ok(self.executor.compute(self.call, &step)?)
    }

    /// A step whose result has the shape of its first source.
    #[inline(always)]
    pub(super) fn step_into(&self, how: Computation, to: Tile<'_>, from: &[Tensor]) -> Outcome {
        self.step(how, &to.resize(from[0].layout.flat())?, from)
    }

    #[inline]
    pub(super) fn span(&self, view: &View<'_>) -> Span {
        view.span(self.call)
    }

    #[inline(always)]
    pub(super) fn tensor(&self, view: &View<'_>) -> Tensor {
        view.tensor(self.call)
    }

    /// The address that a symmetric view has on every PE, unless it is empty.
    pub(super) fn simulated_address(&self, view: &View<'_>) -> Option<u64> {
        let found = (view.layout.len() > 0).then(|| self.call.core.memory.find(view.address));
        found.map(|(mapping, offset)| mapping.simulated_address() + offset as u64)
    }
}

/// An element may be written where it was read. Through aliases, a step could do worse.
#[cold]
fn check_aliases(&Step { computation, to, from, .. }: &Step<'_>) -> Outcome {
    let place = |tile: &Tensor| (tile.bounds().address(), tile.element.size(), tile.layout);
    let reads_first: bool =
        matches!(computation, Computation::Rearrange | Computation::Merge { run: None });
    keep_apart(
        to,
        from.iter()
            .filter(|source| !reads_first && source.home().is_tile() && place(source) != place(to)),
    )
}

/// Hand-written IR can read a handle from a variable that nothing has set.
pub(super) fn never_set<T>(message: String) -> Outcome<T> {
    fault(Code::InvalidIr, message, "set the variable before reading it")
}

#[cold]
fn stale<T>(call: Call<'_>, name: &str, owner: Option<usize>) -> Outcome<T> {
    let Some(owner) = owner else { return never_set(format!("{name} was never allocated")) };
    if let Type::Fifo(_) = call.core.kernel().values[Value::new(owner)].ty {
        let message = format!("{name} is used after its slot was freed");
        return fault(
            Code::InvalidOperand,
            message,
            "call `tfree` after the last use of a popped tile, or copy the tile first",
        );
    }
    let message = format!(
        "{name} has outlived the iteration that declares it: a `tile!` in a loop is one tile"
    );
    fault(Code::InvalidIr, message, "declare the tiles before the loop, with `std::array::from_fn`")
}

/// Faults if an instruction would overwrite what it has yet to read.
pub(super) fn keep_apart<'a>(
    to: &Tensor,
    sources: impl IntoIterator<Item = &'a Tensor>,
) -> Outcome {
    match sources.into_iter().any(|source| to.overlaps(source)) {
        true => fault(
            Code::InvalidOperand,
            "the destination overlaps another operand".into(),
            "write the result to a tile of its own",
        ),
        false => Ok(()),
    }
}
