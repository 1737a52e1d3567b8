//! Limits on a module's size. They are far above real kernels, and keep compiling quick and stacks small.

use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Module, StatementKind};

const MAX_FUNCTIONS: usize = 256;
const MAX_PARAMETERS: usize = 1024;
const MAX_STATEMENTS: usize = 100_000;
/// In one function. Each element of an array counts.
const MAX_VARIABLES: usize = 16_384;
const MAX_ALLOCATIONS: usize = 1024;

pub(super) fn check(module: &Module) -> Result<(), Diagnostic> {
    let mut statements = 0;
    for (_, function) in module.functions.iter() {
        let mut allocations = 0;
        function.body.walk(&mut |statement| {
            statements += 1;
            allocations += usize::from(matches!(statement.kind, StatementKind::Allocate { .. }));
        });
        let variables = function
            .variables
            .iter()
            .map(|(_, variable)| variable.local_len().unwrap_or(1).max(1) as usize)
            .sum();
        for (count, limit, what) in [
            (module.functions.iter().len(), MAX_FUNCTIONS, "functions in a module"),
            (statements, MAX_STATEMENTS, "statements in a module"),
            (function.parameters.len(), MAX_PARAMETERS, "parameters of a function"),
            (variables, MAX_VARIABLES, "variables and elements of arrays in a function"),
            (allocations, MAX_ALLOCATIONS, "tiles and UB buffers in a function"),
        ] {
            if count > limit {
                let error = Diagnostic::new(
                    Code::InvalidIr,
                    format!("there are {count} {what}, but the limit is {limit}"),
                );
                return Err(error.at(&function.location, ""));
            }
        }
    }
    Ok(())
}
