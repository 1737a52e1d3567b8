//! The verifier. What it accepts can be compiled and run without harm to the host.
//!
//! It enforces these rules, and reports every statement that breaks one:
//!
//! - A value is defined once, and is used only inside the region that defines it.
//! - `break` names an enclosing loop or block. It and `panic` end their region.
//! - Each operation gets the types of its signature, and a variable the type that it declares.
//! - A function uses only the types and operations that its kind of core and its chip have.
//! - Only vector code calls, and only SIMT functions.
//! - Only a flagged module has flags, scratch operands and padded tiles, and it names its chip.
//! - The module stays within the limits on its size.

mod families;
mod fifo;
mod intrinsic;
mod limits;
mod pipes;
mod product;
mod shmem;
mod signature;
mod types;

use std::ops::Deref;

use crate::chip::{Family, MAX_BLOCK_THREADS};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{
    Constant, EngineChoice, ExecutionMode, FifoType, Function, FunctionId, Intrinsic, Label,
    Message, Module, Opcode, Operand, Operation, Pipe, Record, Region, Scalar, Space, Statement,
    StatementKind, SyncOp, Table, Template, TileType, Type, Value, ValueData, Variable,
};
use crate::location::Location;

/// The deepest nesting of regions. Every pass recurses over them.
pub(crate) const MAX_DEPTH: usize = 300;
/// The most elements in an array variable. Each lane keeps its own on the stack.
pub(crate) const MAX_ARRAY_LEN: u32 = 1024;

/// A module that passed [`verify`].
#[derive(Clone, Debug)]
pub struct Verified(Module);

impl Deref for Verified {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0
    }
}

/// Checks scopes, types, and that each function uses only what its mode and chip have.
pub fn verify(module: Module) -> Result<Verified, Diagnostic> {
    if module.functions.iter().len() == 0 {
        return Err(Diagnostic::new(Code::InvalidIr, "the module has no kernel"));
    }
    let mut errors = Vec::new();
    for (_, function) in module.functions.iter() {
        let verifier = Verifier {
            module: &module,
            function,
            states: function.values.map(|_| State::Undefined),
            used_labels: function.labels.map(|()| false),
            open_labels: Vec::new(),
            errors: &mut errors,
        };
        verifier.run();
    }
    errors.extend(limits::check(&module).err());
    if errors.is_empty() {
        errors.extend(fifo::check_sides(&module).err());
    }
    Diagnostic::join(errors).map_or(Ok(Verified(module)), Err)
}

/// A broken rule. The caller knows the location.
type Rule<T = ()> = Result<T, String>;

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Rule {
    if holds { Ok(()) } else { Err(complaint()) }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    Visible,
    OutOfScope,
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    states: Table<Value, State>,
    used_labels: Table<Label, bool>,
    open_labels: Vec<Label>,
    errors: &'a mut Vec<Diagnostic>,
}

impl Verifier<'_> {
    fn run(mut self) {
        let outcome = self.header();
        self.report(outcome, &self.function.location);
        for &parameter in &self.function.parameters {
            let is_fifo = self
                .function
                .values
                .get(parameter)
                .is_some_and(|data| matches!(data.ty, Type::Fifo(_)));
            let outcome = self
                .define(parameter)
                .and(require(!is_fifo, || "a FIFO cannot be a kernel's parameter".into()));
            self.report(outcome, &self.function.location);
        }
        self.region(&self.function.body, 0);
    }

    fn report(&mut self, outcome: Rule, location: &Location) {
        if let Err(rule) = outcome {
            let label = format!("in `{}`", self.function.name);
            self.errors.push(Diagnostic::new(Code::InvalidIr, rule).at(location, label));
        }
    }

    fn header(&self) -> Rule {
        let Function {
            name: _,
            mode,
            location: _,
            parameters: _,
            values,
            variables,
            labels: _,
            body: _,
            warnings: _,
        } = self.function;
        require(!self.module.has_flags || self.module.target.is_some(), || {
            "a flagged module needs a target, as the line `target ascend950` declares".into()
        })?;
        if let ExecutionMode::Simt { launch_bounds } = *mode {
            require((1..=MAX_BLOCK_THREADS).contains(&launch_bounds), || {
                format!(
                    "launch_bounds is {launch_bounds}, but must be from 1 to {MAX_BLOCK_THREADS}"
                )
            })?;
            let has_simt = self.module.target.is_some_and(|t| t.chip().simt_ub_bytes.is_some());
            require(has_simt, || {
                "SIMT code needs a target that has SIMT, as the line `target ascend950` declares"
                    .into()
            })?;
        }
        let mut types = values.iter().map(|(_, v)| v.ty).chain(variables.iter().map(|(_, v)| v.ty));
        types.try_for_each(|ty| self.usable(ty))?;
        for (_, variable) in variables.iter() {
            let len = variable.local_len().unwrap_or(0);
            require(len <= MAX_ARRAY_LEN, || {
                format!("an array has {len} elements, but may have at most {MAX_ARRAY_LEN}")
            })?;
            let fits = |constants: &[Constant]| {
                variable.len.is_some_and(|len| len as usize == constants.len())
                    && matches!(variable.ty, Type::Scalar(_))
                    && constants.iter().all(|constant| variable.ty == constant.scalar().into())
            };
            require(variable.constants.as_deref().is_none_or(fits), || {
                "a table needs one constant of its own type for each element".into()
            })?;
        }
        for (_, ValueData { ty, name: _, record }) in values.iter() {
            let fits = |record: &Record| {
                matches!(ty, Type::Buffer(_, word) if *word == record.word())
                    && record.size() > 0
                    && record.size().is_multiple_of(record.word().size() as usize)
            };
            require(record.as_ref().is_none_or(fits), || {
                format!("the type after `of` is not a whole number of the elements of a `{ty}`")
            })?;
        }
        Ok(())
    }

    /// Whether this function, on this module's chip, can hold a value of the type.
    fn usable(&self, ty: Type) -> Rule {
        let (mode, chip) = (self.function.mode, self.module.target.map(|target| target.chip()));
        require(ty == Scalar::Bool.into() || ty.element() != Scalar::Bool, || {
            "a buffer cannot hold `bool`".into()
        })?;
        let exists = match ty {
            Type::Scalar(_) => true,
            Type::Buffer(space, _) => space != Space::Ub || mode != ExecutionMode::Cube,
            Type::View(space, _) => space != Space::Ub,
            Type::Tile(tile) => tile.bank.mode() == mode && tile.capacity() > 0,
            Type::Fifo(fifo) => {
                fifo.complaint().map_or(Ok(()), Err)?;
                require(fifo.element != Scalar::Bool, || "a FIFO cannot hold `bool`".into())?;
                self.module.is_mixed && !mode.is_simt()
            }
            Type::Session(_) | Type::Event | Type::Ccu => mode == ExecutionMode::Vector,
        };
        require(exists, || format!("this kind of core has no `{ty}`"))?;
        let family = match ty {
            Type::Scalar(element)
            | Type::Tile(TileType { element, .. })
            | Type::Fifo(FifoType { element, .. }) => element.family(),
            _ => None,
        };
        require(
            family.is_none_or(|family| chip.is_some_and(|chip| chip.family == family)),
            || {
                let target =
                    if family == Some(Family::Ascend910) { "ascend910b" } else { "ascend950" };
                format!("`{ty}` needs a target that has it, such as the `{target}`")
            },
        )?;
        let needs_urma =
            ty == Type::Session(EngineChoice::Urma) && !chip.is_some_and(|chip| chip.has_urma);
        let needs_ccu = ty == Type::Ccu && chip.is_none_or(|chip| chip.ccu_members.is_none());
        require(!needs_urma && !needs_ccu, || {
            format!("`{ty}` needs a target that has it, as the line `target ascend950` declares")
        })
    }

    fn region(&mut self, region: &Region, depth: usize) {
        for (position, Statement { kind, location }) in region.0.iter().enumerate() {
            if depth > MAX_DEPTH {
                let rule = format!("control flow nests more than {MAX_DEPTH} deep");
                return self.report(Err(rule), location);
            }
            let is_in_place = !kind.is_terminator() || position + 1 == region.0.len();
            let outcome =
                require(is_in_place, || "`break` and `panic` must end their region".into())
                    .and(self.uses(kind))
                    // A faulty statement still defines its result, so that no later use is blamed.
                    .and(kind.result().map_or(Ok(()), |result| self.define(result)))
                    .and_then(|()| self.statement(kind));
            self.report(outcome, location);
            let enclosing = self.open_labels.len();
            if let StatementKind::Loop { label, .. } | StatementKind::Block { label, .. } = kind {
                self.open_labels.push(*label);
            }
            kind.regions().for_each(|inner| self.region(inner, depth + 1));
            self.open_labels.truncate(enclosing);
        }
        for result in region.0.iter().filter_map(|statement| statement.kind.result()) {
            self.states[result] = State::OutOfScope;
        }
    }

    fn uses(&self, kind: &StatementKind) -> Rule {
        let is_visible = |value| self.states.get(value) == Some(&State::Visible);
        require(kind.operands().filter_map(Operand::value).all(is_visible), || {
            "a value is used outside the region that defines it".into()
        })
    }

    fn statement(&mut self, kind: &StatementKind) -> Rule {
        match kind {
            StatementKind::Operation(operation) => self.operation(operation),
            StatementKind::Get { result, variable, index } => {
                self.access(*variable, *index, Operand::Value(*result))
            }
            StatementKind::Set { variable, index, value } => {
                self.access(*variable, *index, *value)?;
                let is_table = self.function.variables[*variable].constants.is_some();
                require(!is_table, || "a table of constants cannot be set".into())
            }
            StatementKind::Allocate { result, len, offset: _ } => {
                let ty = self.function.values[*result].ty;
                let holds = |tile: TileType| {
                    tile.capacity() == *len || (self.module.has_flags && tile.capacity() < *len)
                };
                let is_on_core = matches!(ty, Type::Buffer(Space::Ub, _) | Type::Fifo(_))
                    || matches!(ty, Type::Tile(tile) if holds(tile));
                require(is_on_core, || format!("cannot allocate {len} elements as a `{ty}`"))
            }
            StatementKind::If { condition, then: _, otherwise: _ } => {
                self.expect(*condition, Scalar::Bool.into())
            }
            StatementKind::Loop { label, body: _ } | StatementKind::Block { label, body: _ } => {
                require(self.used_labels.get(*label) == Some(&false), || {
                    "a label is defined twice".into()
                })?;
                self.used_labels[*label] = true;
                Ok(())
            }
            StatementKind::Break { label } => require(self.open_labels.contains(label), || {
                "`break` names no enclosing loop or block".into()
            }),
            StatementKind::Print { stream: _, message } | StatementKind::Panic { message } => {
                self.message(message)
            }
            StatementKind::Call { function, threads, arguments } => {
                threads.iter().try_for_each(|&count| self.expect(count, Scalar::U32.into()))?;
                self.call(*function, arguments)
            }
            StatementKind::Invalid { reason } => Err(reason.clone()),
        }
    }

    fn define(&mut self, value: Value) -> Rule {
        require(self.states.get(value) == Some(&State::Undefined), || {
            "a value is defined twice".into()
        })?;
        self.states[value] = State::Visible;
        Ok(())
    }

    fn expect(&self, operand: Operand, expected: Type) -> Rule {
        let found = self.function.type_of(operand);
        require(found == expected, || format!("expected `{expected}`, found `{found}`"))
    }

    fn operation(&self, operation: &Operation) -> Rule {
        let Operation { opcode, operands: _, result, route } = operation;
        let (operands, scratch) = self.module.split_scratch(operation);
        let types: Vec<_> =
            operands.iter().map(|&operand| self.function.type_of(operand)).collect();
        let result = result.map(|result| self.function.values[result].ty);
        if let Some(scratch) = scratch {
            pipes::check_scratch(*opcode, &types, result, self.function.type_of(scratch))?;
        }
        if let Opcode::Intrinsic(Intrinsic::Pipe(op)) = *opcode {
            pipes::check(op, self.module, self.function.mode)?;
        }
        require(signature::accepts(*opcode, &types, result), || {
            let types = types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
            let result = result.map_or("nothing".into(), |ty| format!("`{ty}`"));
            format!("`{opcode}` cannot take ({types}) and yield {result}")
        })?;
        let row = opcode.row();
        require(!row.needs_simt() || self.function.mode.is_simt(), || {
            format!("`{opcode}` exists only in SIMT code")
        })?;
        require(
            !matches!(opcode, Opcode::Transfer(_)) || self.function.mode != ExecutionMode::Cube,
            || format!("a cube core has no engine for `{opcode}`"),
        )?;
        let is_for_cores = matches!(
            opcode,
            Opcode::Sync(SyncOp::Cores | SyncOp::MixedCores)
                | Opcode::Intrinsic(Intrinsic::Fifo(_))
        );
        require(!is_for_cores || !self.function.mode.is_simt(), || {
            format!("`{opcode}` does not exist in SIMT code")
        })?;
        require(route.is_none() || row.pipe == Pipe::Engine, || {
            format!("`{opcode}` uses no engine")
        })
    }

    fn access(&self, variable: Variable, index: Option<Operand>, value: Operand) -> Rule {
        let data = self.function.variables.get(variable).ok_or("a variable is not declared")?;
        require(data.len.is_some() == index.is_some(), || {
            "an array variable takes an index, and no other variable does".into()
        })?;
        require(index.is_none_or(|index| types::is_index(self.function.type_of(index))), || {
            "an index must be an integer".into()
        })?;
        self.expect(value, data.ty)
    }

    fn message(&self, Message { format, arguments }: &Message) -> Rule {
        let types = arguments.iter().map(|&argument| self.function.type_of(argument));
        Template::parse(format)?.check(&Vec::from_iter(types))
    }

    fn call(&self, callee: FunctionId, arguments: &[Operand]) -> Rule {
        let callee = self.module.functions.get(callee).ok_or("the callee is not defined")?;
        require(self.function.mode == ExecutionMode::Vector && callee.mode.is_simt(), || {
            "only vector code can call, and only a SIMT function".into()
        })?;
        require(arguments.len() == callee.parameters.len(), || {
            let (name, needed) = (&callee.name, callee.parameters.len());
            format!("`{name}` takes {needed} arguments, not {}", arguments.len())
        })?;
        arguments.iter().zip(&callee.parameters).try_for_each(|(&argument, &parameter)| {
            let parameter = callee.values.get(parameter).ok_or("a parameter is not declared")?;
            self.expect(argument, parameter.ty)
        })
    }
}
