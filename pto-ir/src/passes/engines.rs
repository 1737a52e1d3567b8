//! Chooses the engine of every transfer.

use crate::chip::Target;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{
    CommOp, Engine, EngineChoice, ExecutionMode, Function, Intrinsic, Opcode, Operation, Route,
    Scope, StatementKind, Transfer, Type,
};

/// Returns a warning for each transfer that does not get the engine that it asks for.
pub(super) fn select_engines(
    function: &mut Function,
    target: Target,
    mte_limit: u64,
) -> Vec<Diagnostic> {
    let (mut body, mut warnings) = (std::mem::take(&mut function.body), Vec::new());
    body.walk_mut(&mut |statement| {
        let StatementKind::Operation(operation) = &mut statement.kind else { return };
        operation.route = choose(function, operation, target, mte_limit)
            .map(|(engine, reason)| Route { engine, reason });
        let is_async = operation.opcode == Opcode::Intrinsic(Intrinsic::Comm(CommOp::PutAsync));
        if let Some(route) =
            operation.route.as_ref().filter(|route| is_async && route.engine == Engine::Mte)
        {
            let warning = Diagnostic::new(Code::EngineFallback, &route.reason)
                .at(&statement.location, "this blocks the core");
            warnings.push(warning.help("let the compiler choose, with `Engine::Auto`"));
        }
    });
    function.body = body;
    warnings
}

fn choose(
    function: &Function,
    operation: &Operation,
    target: Target,
    mte_limit: u64,
) -> Option<(Engine, String)> {
    let last_type = operation.operands.last().map(|&operand| function.type_of(operand));
    let (engine, reason) = match (operation.opcode, last_type) {
        (opcode, _) if !opcode.is_remote() => return None,
        (Opcode::Transfer(transfer), _) if function.mode == ExecutionMode::Vector => {
            return Some(by_cost(function, operation, transfer, target, mte_limit));
        }
        (Opcode::Transfer(transfer), _) => match transfer.scope {
            Scope::Thread => (Engine::Mte, "SIMT RMA: the calling thread copies"),
            Scope::Warp => (Engine::Mte, "SIMT RMA: the warp's threads share the copy"),
            Scope::Block => (Engine::Mte, "SIMT RMA: the block's threads share the copy"),
        },
        (Opcode::Intrinsic(intrinsic), Some(Type::Session(choice))) => {
            return Some(for_session(
                choice,
                intrinsic == Intrinsic::Comm(CommOp::PutAsync),
                target,
            ));
        }
        (_, Some(Type::Ccu)) => (Engine::Ccu, "the group has a CCU handle"),
        (Opcode::Intrinsic(_), _) => (Engine::Mte, "the core copies through the staging tiles"),
        _ => (Engine::Mte, "a single element"),
    };
    Some((engine, reason.into()))
}

fn by_cost(
    function: &Function,
    operation: &Operation,
    transfer: Transfer,
    target: Target,
    limit: u64,
) -> (Engine, String) {
    let (chip, unit) =
        (target.chip(), transfer.unit.size(function.type_of(operation.operands[0]).element()));
    match operation.operands[2].constant().map(|count| count.bits().saturating_mul(unit.into())) {
        Some(bytes) if bytes <= limit => {
            (Engine::Mte, format!("{bytes} bytes: up to {limit}, MTE's quick start wins"))
        }
        Some(bytes) => (chip.best_dma(), format!("{bytes} bytes: above {limit}, bandwidth wins")),
        None => (chip.best_dma(), "the size is not known at compile time".into()),
    }
}

fn for_session(choice: EngineChoice, writes: bool, target: Target) -> (Engine, String) {
    match choice {
        EngineChoice::Auto => {
            (target.chip().best_dma(), format!("the best background engine of the {target}"))
        }
        EngineChoice::Sdma if writes && !target.chip().sdma_writes => (
            Engine::Mte,
            format!("SDMA cannot write on the {target}, so the transfer falls back to MTE"),
        ),
        EngineChoice::Sdma => (Engine::Sdma, "the session asks for it".into()),
        EngineChoice::Urma => (Engine::Urma, "the session asks for it".into()),
    }
}
