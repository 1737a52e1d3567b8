//! Vector and cube code as PTO C++.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use pto_ir::Lowered;
use pto_ir::ir::{
    Axis, CorePipe, Effect, Function, FunctionId, Identity, Intrinsic, Opcode, Operand, Operation,
    PipeOp, StatementKind, Table, TileOp, Type, Value, Variable, ViewOp,
};

use super::layouts::Layouts;
use super::tiles::{TileTypes, shifted_subviews};
use super::{communication, fifos, instructions, regions, shmem};
use crate::cpp::{Dialect, Expression, Printed, Printer, Refusal, call, element_type, value_type};

pub(super) struct Tiles<'a> {
    pub(super) module: &'a Lowered,
    pub(super) layouts: Layouts,
    pub(super) types: TileTypes,
    /// For each instruction whose destination's region is set after it: that region.
    pub(super) late_regions: HashMap<*const Operation, [Operand; 2]>,
    /// A value that each variable holds at some time.
    contents: HashMap<Variable, Value>,
    shifted: HashSet<Value>,
    functions: &'a Table<FunctionId, String>,
}

impl<'a> Tiles<'a> {
    pub(super) fn new(
        module: &'a Lowered,
        function: &Function,
        functions: &'a Table<FunctionId, String>,
    ) -> Self {
        let (mut late_regions, mut contents, mut last) =
            (HashMap::new(), HashMap::new(), None::<&Operation>);
        function.body.walk(&mut |statement| match &statement.kind {
            StatementKind::Get { result: value, variable, .. }
            | StatementKind::Set { value: Operand::Value(value), variable, .. } => {
                contents.insert(*variable, *value);
            }
            StatementKind::Operation(
                operation @ Operation { opcode: Opcode::Intrinsic(intrinsic), operands, .. },
            ) => match (intrinsic, operands.first().map(|&operand| function.type_of(operand))) {
                (Intrinsic::Tile(TileOp::SetValid), _) => late_regions.extend(
                    last.take().map(|instruction| (instruction as _, [operands[1], operands[2]])),
                ),
                (_, Some(Type::Tile(to))) if intrinsic.may_reshape_source(to.bank) => {
                    last = Some(operation)
                }
                _ => {}
            },
            _ => {}
        });
        let layouts: Layouts = Layouts::of(function);
        Self {
            module,
            types: TileTypes::of(function, &layouts),
            layouts,
            late_regions,
            contents,
            shifted: shifted_subviews(function),
            functions,
        }
    }

    /// Declares the object behind a tile, so many bytes into its bank.
    pub(super) fn declare_tile(
        &self,
        printer: &mut Printer<'_>,
        tile: Value,
        offset: u64,
    ) -> Expression {
        let Type::Tile(ty) = printer.function.values[tile].ty else { unreachable!("it is a tile") };
        let place: String = format!("rs::place<{}>", self.types.name(tile, ty));
        printer.hoist(tile, "tile", call(place, [offset, ty.rows.into(), ty.cols.into()]))
    }
}

/// A buffer in UB.
pub(super) fn allocate_buffer(printer: &mut Printer<'_>, result: Value, len: u64, offset: u64) {
    let element: String = element_type(printer.function.values[result].ty.element());
    printer.define(result, call(format!("rs::in_ub<{element}>"), [offset, len]), Effect::None);
}

impl Dialect for Tiles<'_> {
    fn operation(&self, printer: &mut Printer<'_>, operation: &Operation) -> Printed {
        let operands: &[Operand] = &operation.operands;
        let intrinsic: Intrinsic = match operation.opcode {
            Opcode::Intrinsic(intrinsic) => intrinsic,
            Opcode::Identity(which) => return Ok(Some(identity(which))),
            _ => return shmem::operation(printer, self.module, operation),
        };
        let lacks_room = |(position, operand): (usize, &Operand)| {
            operand.value().is_some_and(|tile| self.shifted.contains(&tile))
                && regions::depends_on_capacity(intrinsic, position)
        };
        if operands.iter().enumerate().any(lacks_room) {
            return Err(Refusal::new(
                "this instruction depends on the size of a subview, but in PTO C++ a subview has the columns of its whole tile",
                "give it a tile of its own, or a subview that starts at column 0",
            ));
        }
        match intrinsic {
            Intrinsic::View(op) => Ok(Some(view(printer, op, operands))),
            Intrinsic::Pipe(op) => Ok(Some(order_pipes(printer, op, operands))),
            Intrinsic::Fifo(op) => fifos::operation(self, printer, op, operation),
            Intrinsic::Comm(op) => communication::transfer(self, printer, op, operation),
            Intrinsic::Collective(op) => communication::collective(self, printer, op, operands),
            Intrinsic::Notify(_) | Intrinsic::Wait(_) | Intrinsic::Test(_) => {
                communication::signal(printer, intrinsic, operands)
            }
            Intrinsic::Watch(_) | Intrinsic::Team(..) | Intrinsic::TeamQuery(_) => {
                shmem::operation(printer, self.module, operation)
            }
            _ => instructions::print(self, printer, intrinsic, operation),
        }
    }

    fn allocate(
        &self,
        printer: &mut Printer<'_>,
        result: Value,
        len: u64,
        offset: u64,
    ) -> Result<(), Refusal> {
        match printer.function.values[result].ty {
            Type::Tile(ty) => {
                let tile: Expression = self.declare_tile(printer, result, offset);
                if printer.is_in_loop() {
                    printer.line(call(
                        "rs::set_valid",
                        [tile.to_string(), ty.rows.to_string(), ty.cols.to_string()],
                    ));
                }
            }
            Type::Fifo(_) => fifos::declare(self.module, printer, result),
            _ => allocate_buffer(printer, result, len, offset),
        }
        Ok(())
    }

    fn call(
        &self,
        printer: &mut Printer<'_>,
        callee: FunctionId,
        threads: [Operand; 3],
        arguments: Vec<Expression>,
    ) -> Result<(), Refusal> {
        let shape: Expression = call("dim3", printer.operands(&threads));
        printer.line(call(
            format!("asc_vf_call<{}>", self.functions[callee]),
            [shape].into_iter().chain(arguments),
        ));
        Ok(())
    }

    fn variable_type(&self, function: &Function, variable: Variable) -> String {
        match function.variables[variable].ty {
            Type::Tile(ty) => format!("{} *", self.types.name(self.contents[&variable], ty)),
            ty => value_type(ty),
        }
    }
}

/// A grid has one dimension.
fn identity(which: Identity) -> Expression {
    Expression::simple(match which {
        Identity::MyPe => "rs::my_pe()",
        Identity::PeCount => "rs::n_pes()",
        Identity::BlockIdx(Axis::X) => "uint32_t(get_block_idx())",
        Identity::GridDim(Axis::X) => "uint32_t(get_block_num())",
        Identity::BlockIdx(_) | Identity::ThreadIdx(_) | Identity::LaneId => "0u",
        Identity::GridDim(_) | Identity::BlockDim(_) => "1u",
    })
}

fn view(printer: &mut Printer<'_>, op: ViewOp, operands: &[Operand]) -> Expression {
    let all: Vec<Expression> = printer.operands(operands);
    if op != ViewOp::Make {
        return all[0].method(op.name(), &all[1..]);
    }
    let lists =
        all[1..].chunks(all.len() / 2).map(|sizes| format!("{{{}}}", sizes.iter().format(", ")));
    call("rs::view", [all[0].to_string()].into_iter().chain(lists))
}

fn order_pipes(printer: &mut Printer<'_>, op: PipeOp, operands: &[Operand]) -> Expression {
    let name = |pipe: CorePipe| format!("PIPE_{}", pipe.title());
    let (function, from, to): (&str, CorePipe, CorePipe) = match op {
        PipeOp::Barrier(pipe) => {
            return call("pipe_barrier", [pipe.map_or("PIPE_ALL".into(), name)]);
        }
        PipeOp::Set { from, to } => ("set_flag", from, to),
        PipeOp::Wait { from, to } => ("wait_flag", from, to),
    };
    let id: String = match operands[0].constant() {
        Some(id) => format!("EVENT_ID{}", id.bits()),
        None => call("event_t", [printer.operand(operands[0])]).to_string(),
    };
    call(function, [name(from), name(to), id])
}
