//! Splits an instruction among the host's vector registers, for either tier.
//!
//! Whatever a tier has no vector instruction for is done lane by lane, with its scalar one.

use smallvec::{SmallVec, smallvec};

use super::ir::{Conversion, Element, Function, Instruction, Op, Stored, Type};

/// A scalar, or the registers that hold a vector or a mask, lowest lanes first.
pub(crate) type Parts<P> = SmallVec<[P; 8]>;

/// A tier's instructions. A type that is no scalar stands for one vector register here.
pub(crate) trait Printer {
    type Part: Clone;

    fn register_bytes(&self) -> u32;

    /// An instruction that involves only scalars.
    fn scalar(
        &mut self,
        op: &Op,
        operands: &[(Self::Part, Element)],
        result: Option<Element>,
    ) -> Option<Self::Part>;

    /// An instruction on one register. `None` if the tier has none such.
    fn vector(
        &mut self,
        op: &Op,
        operands: &[(Self::Part, Type)],
        result: Type,
    ) -> Option<Self::Part>;

    /// Stores one register, by the operands of [`Op::Store`]. Its lanes start at `first_lane`.
    fn store(&mut self, op: &Op, operands: &[(Self::Part, Type)], first_lane: u32);

    /// From elements of 32 bits to 64. `None` if the tier has no instruction for it.
    fn widen(
        &mut self,
        signed: bool,
        part: &Self::Part,
        from: Type,
        to: Type,
    ) -> Option<[Self::Part; 2]>;

    /// From elements of 64 bits to 32. `None` if the tier has no instruction for it.
    fn narrow(&mut self, parts: &[Self::Part], from: Type, to: Type) -> Option<Self::Part>;

    fn extract(&mut self, part: &Self::Part, element: Element, lane: u32) -> Self::Part;

    /// A register of these scalars.
    fn assemble(&mut self, element: Element, lanes: &[Self::Part]) -> Self::Part;

    /// Picks elements from two registers. Those of the second are numbered on from the first's.
    fn permute(&mut self, element: Element, parts: [&Self::Part; 2], sources: &[u32])
    -> Self::Part;

    /// One register of [`Op::Shuffle`], for elements of 32 bits. `None` if the tier has no instruction for it.
    fn shuffle(&mut self, parts: &[Self::Part], sources: &Self::Part) -> Option<Self::Part>;

    /// One register of a mask, whose lanes start at `first_lane`.
    fn mask(&mut self, bits: &Self::Part, first_lane: u32) -> Self::Part;

    fn bits(&mut self, mask: &[Self::Part]) -> Self::Part;
}

type Operand<'a, P> = (&'a [P], Type);

/// Prints an instruction other than `Get` and `Set`, and returns the parts of its result.
pub(crate) fn split<'a, P: Printer<Part: 'a>>(
    printer: &mut P,
    function: &Function,
    Instruction { op, operands, result }: &Instruction,
    parts_of: impl Fn(super::Value) -> &'a [P::Part],
) -> Parts<P::Part> {
    let operands: SmallVec<[Operand<'_, P::Part>; 4]> =
        operands.iter().map(|&operand| (parts_of(operand), function.type_of(operand))).collect();
    let result = result.map(|result| function.type_of(result));
    if operands.iter().map(|operand| operand.1).chain(result).all(Type::is_scalar) {
        let scalars: SmallVec<[_; 6]> =
            operands.iter().map(|(parts, ty)| (parts[0].clone(), ty.element())).collect();
        return printer.scalar(op, &scalars, result.map(Type::element)).into_iter().collect();
    }
    print(printer, function.width, op, &operands, result)
}

fn print<P: Printer>(
    printer: &mut P,
    width: u32,
    op: &Op,
    operands: &[Operand<'_, P::Part>],
    result: Option<Type>,
) -> Parts<P::Part> {
    let mut splitter = Splitter { printer, width, op, operands };
    splitter.in_registers(result).unwrap_or_else(|| splitter.by_lane(result))
}

struct Splitter<'a, P: Printer> {
    printer: &'a mut P,
    width: u32,
    op: &'a Op,
    operands: &'a [Operand<'a, P::Part>],
}

impl<P: Printer> Splitter<'_, P> {
    /// The lanes in one register.
    fn lanes(&self, ty: Type) -> u32 {
        self.printer.register_bytes() / ty.element().bytes()
    }

    /// The first lane of each register.
    fn starts(&self, ty: Type) -> impl Iterator<Item = u32> + use<P> {
        (0..self.width).step_by(self.lanes(ty) as usize)
    }

    fn in_registers(&mut self, result: Option<Type>) -> Option<Parts<P::Part>> {
        let (op, operands) = (self.op, self.operands);
        let Some(to) = result else {
            let &Op::Store { stored, offset } = op else { return None };
            for (n, lane) in self.starts(operands[0].1).enumerate() {
                let op = Op::Store { stored, offset: offset + lane * stored.bytes };
                self.printer.store(&op, &nth(operands, n), lane);
            }
            return Some(Parts::new());
        };
        let is_wide = |ty: Type| !ty.is_scalar() && ty.element().bytes() == 8;
        match (op, operands) {
            (Op::Constants(numbers), _) => {
                let chunks = numbers.chunks(self.lanes(to) as usize);
                chunks.map(|own| self.printer.vector(&Op::Constants(own.into()), &[], to)).collect()
            }
            (Op::Splat, _) => {
                let part = self.printer.vector(op, &nth(operands, 0), to)?;
                Some(self.starts(to).map(|_| part.clone()).collect())
            }
            (Op::FirstLane, &[(x, _)]) => {
                Some(smallvec![self.printer.extract(&x[0], to.element(), 0)])
            }
            (Op::Permute(sources), &[(x, _)]) => {
                let chunks = sources.chunks(self.lanes(to) as usize);
                Some(chunks.map(|own| self.permute(x, to, own)).collect())
            }
            (Op::Shuffle, &[x, sources, address]) => {
                let each = sources.0.iter().map(|own| self.printer.shuffle(x.0, own));
                let direct = if is_wide(to) { None } else { each.collect() };
                direct.or_else(|| {
                    let stored = Stored { bytes: to.element().bytes(), signed: false };
                    print(
                        self.printer,
                        self.width,
                        &Op::Store { stored, offset: 0 },
                        &[x, address],
                        None,
                    );
                    Some(print(
                        self.printer,
                        self.width,
                        &Op::Gather(stored),
                        &[address, sources],
                        result,
                    ))
                })
            }
            (Op::Attempt(..), &[x, function, address]) => {
                self.each_register(&[x], to, to).or_else(|| {
                    let (stored, offset) =
                        (Stored { bytes: to.element().bytes(), signed: false }, 0);
                    print(
                        self.printer,
                        self.width,
                        &Op::Store { stored, offset },
                        &[x, address],
                        None,
                    );
                    let lanes = self.printer.scalar(
                        &Op::Constant(self.width.into()),
                        &[],
                        Some(Element::I64),
                    )?;
                    let arguments = [function.0[0].clone(), address.0[0].clone(), lanes];
                    self.printer.scalar(
                        &Op::Call,
                        &arguments.map(|word| (word, Element::I64)),
                        None,
                    );
                    Some(print(
                        self.printer,
                        self.width,
                        &Op::Load { stored, offset },
                        &[address],
                        result,
                    ))
                })
            }
            (Op::ToMask, &[(bits, _)]) => {
                Some(self.starts(to).map(|lane| self.printer.mask(&bits[0], lane)).collect())
            }
            (Op::ToBits, &[(mask, _)]) => Some(smallvec![self.printer.bits(mask)]),
            (&Op::Load { stored, offset }, _) => {
                let load = |lane: u32| Op::Load { stored, offset: offset + lane * stored.bytes };
                let address = nth(operands, 0);
                self.starts(to).map(|lane| self.printer.vector(&load(lane), &address, to)).collect()
            }
            (Op::Select, &[(mask, _), yes, no]) if is_wide(to) => {
                let mask = self.widen(true, mask, Type::Mask, Type::Mask)?;
                self.each_register(&[(&mask, Type::Mask), yes, no], to, to)
            }
            (Op::Compare { .. }, &[(_, from), _]) if is_wide(from) => {
                let masks = self.each_register(operands, from, to)?;
                masks.chunks(2).map(|pair| self.printer.narrow(pair, to, to)).collect()
            }
            (&Op::Convert(Conversion::Cast { signed }), &[(x, from)])
                if is_wide(to) && !is_wide(from) =>
            {
                self.widen(signed, x, from, to)
            }
            (Op::Convert(_), &[(x, from)]) if is_wide(from) && !is_wide(to) => {
                x.chunks(2).map(|pair| self.printer.narrow(pair, from, to)).collect()
            }
            (Op::Gather(_), _) if is_wide(to) => None,
            _ => self.each_register(operands, to, to),
        }
    }

    /// `like` is a type with as many registers as the instruction takes.
    fn each_register(
        &mut self,
        operands: &[Operand<'_, P::Part>],
        like: Type,
        to: Type,
    ) -> Option<Parts<P::Part>> {
        let count = self.starts(like).count();
        (0..count).map(|n| self.printer.vector(self.op, &nth(operands, n), to)).collect()
    }

    fn widen(
        &mut self,
        signed: bool,
        x: &[P::Part],
        from: Type,
        to: Type,
    ) -> Option<Parts<P::Part>> {
        let mut parts = Parts::new();
        for part in x {
            parts.extend(self.printer.widen(signed, part, from, to)?);
        }
        Some(parts)
    }

    /// One register of a permutation. It takes in the registers that it needs one after another.
    fn permute(&mut self, x: &[P::Part], ty: Type, sources: &[u8]) -> P::Part {
        let lanes = self.lanes(ty);
        let register_of = |source: &u8| (u32::from(*source) / lanes) as usize;
        let first = register_of(&sources[0]);
        let mut others = Vec::from_iter(sources.iter().map(register_of).filter(|&n| n != first));
        others.sort_unstable();
        others.dedup();
        let mut kept = Vec::from_iter(sources.iter().map(|&source| u32::from(source) % lanes));
        if others.is_empty() && !kept.iter().copied().eq(0..lanes) {
            others.push(first);
        }
        others.into_iter().fold(x[first].clone(), |so_far, next| {
            for (kept, source) in kept.iter_mut().zip(sources) {
                if register_of(source) == next && next != first {
                    *kept = lanes + u32::from(*source) % lanes;
                }
            }
            let sources = std::mem::replace(&mut kept, (0..lanes).collect());
            self.printer.permute(ty.element(), [&so_far, &x[next]], &sources)
        })
    }

    fn by_lane(&mut self, result: Option<Type>) -> Parts<P::Part> {
        let (operands, element, mut results) =
            (self.operands, result.map(Type::element), Vec::new());
        for lane in 0..self.width {
            let scalar = |&(parts, ty): &Operand<'_, P::Part>| match (ty, self.lanes(ty)) {
                (Type::Scalar(element), _) => (parts[0].clone(), element),
                (Type::Vector(element), lanes) => {
                    let part = &parts[(lane / lanes) as usize];
                    (self.printer.extract(part, element, lane % lanes), element)
                }
                (Type::Mask, _) => unreachable!("every tier has the instructions on masks"),
            };
            let scalars: SmallVec<[_; 4]> = operands.iter().map(scalar).collect();
            results.extend(self.printer.scalar(self.op, &scalars, element));
        }
        let Some(to) = result else { return Parts::new() };
        let registers = results.chunks(self.lanes(to) as usize);
        registers.map(|lanes| self.printer.assemble(to.element(), lanes)).collect()
    }
}

/// The operands of the `n`th register's instruction.
fn nth<P: Clone>(operands: &[Operand<'_, P>], n: usize) -> SmallVec<[(P, Type); 4]> {
    let own =
        |&(parts, ty): &Operand<'_, P>| (parts[if ty.is_scalar() { 0 } else { n }].clone(), ty);
    operands.iter().map(own).collect()
}
