//! SIMT code as Ascend C, with the SIMT side of CANN SHMEM. Its warp operations act on the active lanes, as ours do.

use pto_ir::ir::{
    Form, FunctionId, Identity, Opcode, Operand, Operation, Scalar, SyncOp, Transfer, Value, Vote,
};

use super::dialect::allocate_buffer;
use crate::cpp::{
    Dialect, Expression, Printed, Printer, Refusal, call, element_call, element_type, transfer_call,
};

pub(super) struct Simt;

impl Dialect for Simt {
    fn operation(
        &self,
        printer: &mut Printer<'_>,
        Operation { opcode, operands, .. }: &Operation,
    ) -> Printed {
        Ok(Some(match *opcode {
            Opcode::Identity(which) => identity(which),
            Opcode::Atomic(op) => {
                let mut all: Vec<Expression> = printer.operands(operands);
                all[0] = all[0].method("first", ["1"]);
                of_elements(&format!("asc_atomic_{op}"), printer.element(operands[0]), all)
            }
            Opcode::Vote(Vote::Ballot) => call("asc_ballot", printer.operands(operands)),
            Opcode::Vote(vote) => {
                call("bool", [call(format!("asc_{vote}"), printer.operands(operands))])
            }
            Opcode::Shuffle(shuffle) => of_elements(
                &format!("asc_{shuffle}"),
                printer.element(operands[0]),
                printer.operands(operands),
            ),
            Opcode::Reduce(reduction) => {
                call(format!("asc_{reduction}"), printer.operands(operands))
            }
            Opcode::Sync(SyncOp::Threads) => call("asc_syncthreads", [""]),
            Opcode::Sync(SyncOp::ThreadFence) => call("asc_threadfence", [""]),
            // The lanes of a warp advance together, so they need only see each other's writes.
            Opcode::Sync(SyncOp::BlockFence | SyncOp::Warp) => call("asc_threadfence_block", [""]),
            Opcode::Transfer(transfer @ Transfer { form: Form::Contiguous, .. }) => {
                transfer_call(printer, "simt::aclshmem", transfer, operands, &[])
            }
            Opcode::PutValue | Opcode::GetValue => {
                element_call(printer, "simt::aclshmem", operands)
            }
            _ => {
                return Err(Refusal::new(
                    format!("the SIMT side of CANN has no `{opcode}`"),
                    "it has only plain transfers; signal, wait and meet in the vector code around a `vf_call!`, or export with `--export cuda:DIR`",
                ));
            }
        }))
    }

    fn allocate(
        &self,
        printer: &mut Printer<'_>,
        result: Value,
        len: u64,
        offset: u64,
    ) -> Result<(), Refusal> {
        allocate_buffer(printer, result, len, offset);
        Ok(())
    }

    fn call(
        &self,
        _: &mut Printer<'_>,
        _: FunctionId,
        _: [Operand; 3],
        _: Vec<Expression>,
    ) -> Result<(), Refusal> {
        unreachable!("only vector code calls")
    }

    fn namespace(&self) -> &'static str {
        "rs::threads"
    }
}

/// A call that yields an element. The vendor's pairs are other types than ours.
fn of_elements(name: &str, element: Scalar, arguments: Vec<Expression>) -> Expression {
    if element.packed_half().is_none() {
        return call(name, arguments);
    }
    let result: Expression =
        call(name, arguments.iter().map(|argument| call("rs::threads::native", [argument])));
    call(format!("rs::bit_cast<{}>", element_type(element)), [result])
}

fn identity(which: Identity) -> Expression {
    Expression::simple(match which {
        Identity::MyPe => "uint32_t(simt::aclshmem_my_pe())".into(),
        Identity::PeCount => "uint32_t(simt::aclshmem_n_pes())".into(),
        Identity::LaneId => "uint32_t(laneid())".into(),
        Identity::ThreadIdx(axis) => format!("threadIdx.{axis}"),
        Identity::BlockIdx(axis) => format!("blockIdx.{axis}"),
        Identity::BlockDim(axis) => format!("blockDim.{axis}"),
        Identity::GridDim(axis) => format!("gridDim.{axis}"),
    })
}
