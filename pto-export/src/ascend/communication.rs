//! The instructions of the vendor's `comm` namespace: transfers of tensors, signals and collectives.

use pto_ir::ir::{
    Collective, CommOp, CompareOp, Engine, EngineChoice, Intrinsic, Module, Operand, Operation,
    Type, Update,
};

use super::dialect::Tiles;
use super::instructions::declare_tensor;
use super::layouts::Layout;
use super::tiles::is_column;
use crate::cpp::{Expression, Printed, Printer, Refusal, call};

/// The engine of a session of this type.
pub(super) fn engine(module: &Module, session: Type) -> Option<Engine> {
    let Type::Session(choice) = session else { return None };
    let best: Engine = module.target.unwrap_or_default().chip().best_dma();
    let is_urma: bool =
        choice == EngineChoice::Urma || (choice == EngineChoice::Auto && best == Engine::Urma);
    Some(if is_urma { Engine::Urma } else { Engine::Sdma })
}

fn staging(printer: &mut Printer<'_>, tiles: &[Operand]) -> Result<Vec<Expression>, Refusal> {
    if tiles.iter().any(|&tile| is_column(printer.type_of(tile))) {
        return Err(Refusal::new(
            "in PTO C++, a staging tile cannot be one column",
            "declare it at least 32 bytes wide",
        ));
    }
    Ok(tiles.iter().map(|&tile| printer.named(tile)).collect())
}

/// Both sides of a transfer have one layout.
fn common_layout(tiles: &Tiles<'_>, [x, y]: [Operand; 2]) -> Layout {
    tiles.layouts.get(x).meet(tiles.layouts.get(y))
}

pub(super) fn transfer(
    tiles: &Tiles<'_>,
    printer: &mut Printer<'_>,
    op: CommOp,
    operation: &Operation,
) -> Printed {
    let operands: &[Operand] = &operation.operands;
    let engine_of = |printer: &Printer<'_>, session: Operand| {
        let engine: Engine =
            engine(tiles.module, printer.type_of(session)).expect("it is a session");
        format!("comm::DmaEngine::{}", engine.name().to_uppercase())
    };
    let name: &str = match op {
        CommOp::Put => "comm::TPUT",
        CommOp::PutAdd => "comm::TPUT<AtomicType::AtomicAdd>",
        CommOp::Get => "comm::TGET",
        CommOp::Session => {
            let result = operation.result.expect("it yields a session");
            let state: Expression = printer.hoist(result, "session", "rs::SessionState()");
            let engine: Engine =
                engine(tiles.module, printer.function.values[result].ty).expect("it is a session");
            let arguments = [
                state,
                printer.named(operands[0]),
                Expression::simple(format!("{engine}_workspace")),
            ];
            return Ok(Some(call(
                format!("rs::open<{}>", engine_of(printer, Operand::Value(result))),
                arguments,
            )));
        }
        CommOp::PutAsync | CommOp::GetAsync => {
            let name: String = format!("rs::{op}<{}>", engine_of(printer, operands[2]));
            return Ok(Some(call(name, printer.operands(operands))));
        }
        CommOp::WaitEvent => return Ok(Some(printer.operand(operands[0]).method("wait", [""]))),
        CommOp::TestEvent => return Ok(Some(printer.operand(operands[0]).method("test", [""]))),
    };
    let layout: Layout = common_layout(tiles, [operands[0], operands[1]]);
    let sides: [Expression; 2] = [
        declare_tensor(printer, operands[0], layout)?,
        declare_tensor(printer, operands[1], layout)?,
    ];
    Ok(Some(call(name, sides.into_iter().chain(staging(printer, &operands[2..])?))))
}

pub(super) fn collective(
    tiles: &Tiles<'_>,
    printer: &mut Printer<'_>,
    op: Collective,
    operands: &[Operand],
) -> Printed {
    let layout: Layout = common_layout(tiles, [operands[0], operands[4]]);
    let [view, root, first, count] = [0, 1, 2, 3].map(|position| printer.named(operands[position]));
    let own: Expression = declare_tensor(printer, operands[4], layout)?;
    let members: Expression = printer.local(
        "auto",
        "members",
        call(format!("rs::Members<decltype({own})>"), [view, first.clone(), count.clone()]),
    );
    let group: Expression =
        printer.local("auto", "group", members.method("group", [count, root.infix("-", &first)]));
    let mut all: Vec<Expression> =
        [group, own].into_iter().chain(staging(printer, &operands[5..])?).collect();
    let Collective::Reduce(how) = op else {
        return Ok(Some(call(format!("comm::{}", op.to_string().to_uppercase()), all)));
    };
    all.push(Expression::simple(format!("comm::ReduceOp::{how:?}")));
    Ok(Some(call("comm::TREDUCE", all)))
}

/// The vendor's signals are `int32_t`. The chip rules have refused wider ones.
pub(super) fn signal(
    printer: &mut Printer<'_>,
    intrinsic: Intrinsic,
    operands: &[Operand],
) -> Printed {
    let (words, value): (Expression, Expression) =
        (printer.operand(operands[0]), printer.named(operands[1]));
    let signal: Expression = printer.local("auto", "signal", call("rs::signal", [words]));
    let (name, comparison): (&str, CompareOp) = match intrinsic {
        Intrinsic::Wait(comparison) => ("comm::TWAIT", comparison),
        Intrinsic::Test(comparison) => ("comm::TTEST", comparison),
        _ => {
            // The vendor's instruction fences only after its own write.
            printer.line("dsb(DSB_DDR)");
            let how: &str = if intrinsic == Intrinsic::Notify(Update::Set) {
                "comm::NotifyOp::Set"
            } else {
                "comm::NotifyOp::AtomicAdd"
            };
            return Ok(Some(call(
                "comm::TNOTIFY",
                [signal, call("int32_t", [value]), Expression::simple(how)],
            )));
        }
    };
    let conversion: &str = if matches!(comparison, CompareOp::Eq | CompareOp::Ne) {
        "int32_t"
    } else {
        "rs::threshold"
    };
    let comparison =
        Expression::simple(format!("comm::WaitCmp::{}", comparison.name().to_uppercase()));
    Ok(Some(call(name, [signal, call(conversion, [value]), comparison])))
}
