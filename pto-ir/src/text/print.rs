//! Writes a module as text.

use std::collections::HashMap;
use std::fmt;

use itertools::Itertools;

use super::LOCATION_COLUMN;
use crate::ir::{
    Entity, ExecutionMode, Function, FunctionId, Message, Module, Operand, Operation, Region,
    Statement, StatementKind, Table, Template, Type, Value, ValueData, Variable,
};
use crate::location::Location;

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "ptoir {}", self.newest_statement().map_or(1, |(version, _)| version))?;
        if let Some(target) = self.target {
            writeln!(f, "target {target}")?;
        }
        if self.is_mixed {
            writeln!(f, "mixed")?;
        }
        if self.has_flags {
            writeln!(f, "flagged")?;
        }
        let functions = unique_names(&self.functions, '@', |function| Some(&function.name));
        for (id, function) in self.functions.iter() {
            let values = unique_names(&function.values, '%', |value| value.name.as_deref());
            let variables =
                unique_names(&function.variables, '$', |variable| variable.name.as_deref());
            Printer { f, function, functions: &functions, values, variables }.function(id)?;
        }
        Ok(())
    }
}

impl Module {
    /// The earliest version of the format that can express the module, and a statement that needs
    /// it. `None` if that is the first.
    pub(super) fn newest_statement(&self) -> Option<(u32, Location)> {
        let mut newest: Option<(u32, Location)> = None;
        for (_, function) in self.functions.iter() {
            let mut needs = |since: u32, location: &Location| {
                if since > newest.as_ref().map_or(1, |(version, _)| *version) {
                    newest = Some((since, location.clone()));
                }
            };
            function.body.walk(&mut |Statement { kind, location }| {
                needs(first_version(function, kind), location);
            });
            let is_annotated = |(_, value): (Value, &ValueData)| {
                is_of_version_2(value.ty)
                    || value.record.is_some()
                    || value.name.as_ref().is_some_and(|name| name.contains('.'))
            };
            let has_tables = function.variables.iter().any(|(_, data)| data.constants.is_some());
            if self.is_mixed
                || self.has_flags
                || has_tables
                || function.values.iter().any(is_annotated)
            {
                needs(2, &function.location);
            }
        }
        newest
    }

    /// What the text calls the kernel's parameters, without the `%`.
    #[doc(hidden)]
    pub fn parameter_names(&self) -> Vec<String> {
        let names = unique_names(&self.kernel().values, '%', |value| value.name.as_deref());
        self.kernel().parameters.iter().map(|&parameter| names[parameter][1..].into()).collect()
    }
}

fn is_of_version_2(ty: Type) -> bool {
    ty.element().is_narrow() || matches!(ty, Type::Tile(tile) if tile.bank.is_auxiliary())
}

/// The earliest version of the format that has the statement.
fn first_version(function: &Function, kind: &StatementKind) -> u32 {
    let (StatementKind::Print { message, .. } | StatementKind::Panic { message }) = kind else {
        return kind.opcode().map_or(1, |opcode| opcode.row().since);
    };
    let shows_memory = kind.operands().any(|x| !matches!(function.type_of(x), Type::Scalar(_)));
    let has_conditions = Template::parse(&message.format).is_ok_and(|it| it.has_conditions());
    if shows_memory || has_conditions { 2 } else { 1 }
}

/// Numbers the unnamed, and tells a repeated name apart by `.1`, `.2` and so on.
fn unique_names<K: Entity, V>(
    table: &Table<K, V>,
    sigil: char,
    name_of: impl Fn(&V) -> Option<&str>,
) -> Table<K, String> {
    let mut counts = HashMap::<Option<&str>, usize>::new();
    let names = table.iter().map(|(_, entry)| {
        let count = counts.entry(name_of(entry)).or_default();
        *count += 1;
        match (name_of(entry), *count - 1) {
            (None, earlier) => format!("{sigil}{earlier}"),
            (Some(name), 0) => format!("{sigil}{name}"),
            (Some(name), earlier) => format!("{sigil}{name}.{earlier}"),
        }
    });
    names.collect()
}

struct Printer<'a, 'f> {
    f: &'a mut fmt::Formatter<'f>,
    function: &'a Function,
    functions: &'a Table<FunctionId, String>,
    values: Table<Value, String>,
    variables: Table<Variable, String>,
}

impl Printer<'_, '_> {
    fn function(&mut self, id: FunctionId) -> fmt::Result {
        let Function {
            name: _,
            mode,
            location,
            parameters,
            values: _,
            variables,
            labels: _,
            body,
            warnings: _,
        } = self.function;
        let mode = match mode {
            ExecutionMode::Simt { launch_bounds } => format!("simt({launch_bounds})"),
            ExecutionMode::Vector => "vector".into(),
            ExecutionMode::Cube => "cube".into(),
        };
        let parameters: Vec<_> =
            parameters.iter().map(|&parameter| self.definition(parameter)).collect();
        let (name, parameters) = (&self.functions[id], parameters.join(", "));
        writeln!(self.f, "\n{mode} {name}({parameters}) {{ {}", locate(location, None))?;
        for (variable, data) in variables.iter() {
            let ty = data.len.map_or(data.ty.to_string(), |len| format!("[{}; {len}]", data.ty));
            let constants = data.constants.as_ref().map(|all| all.iter().join(", "));
            let constants = constants.map_or(String::new(), |all| format!(" = [{all}]"));
            writeln!(self.f, "  var {}: {ty}{constants}", self.variables[variable])?;
        }
        self.region(body, 1)?;
        writeln!(self.f, "}}")
    }

    fn region(&mut self, region: &Region, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for Statement { kind, location } in &region.0 {
            let line = format!("{indent}{}", self.statement(kind));
            let location = locate(location, Some(&self.function.location.file));
            writeln!(self.f, "{line:LOCATION_COLUMN$} {location}")?;
            let mut regions = kind.regions();
            let Some(first) = regions.next() else { continue };
            self.region(first, depth + 1)?;
            if let Some(otherwise) = regions.next().filter(|region| !region.0.is_empty()) {
                writeln!(self.f, "{indent}}} else {{")?;
                self.region(otherwise, depth + 1)?;
            }
            writeln!(self.f, "{indent}}}")?;
        }
        Ok(())
    }

    /// The statement's first line.
    fn statement(&self, kind: &StatementKind) -> String {
        let text = match kind {
            StatementKind::Operation(Operation { opcode, operands, result: _, route }) => {
                let text = format!("{opcode} {}", self.operands(operands));
                match route {
                    Some(route) => format!("{text} engine {} {:?}", route.engine, route.reason),
                    None => text.trim_end().into(),
                }
            }
            StatementKind::Get { result: _, variable, index } => {
                format!("get {}", self.slot(*variable, *index))
            }
            StatementKind::Set { variable, index, value } => {
                format!("set {}, {}", self.slot(*variable, *index), self.operands(&[*value]))
            }
            StatementKind::Allocate { result: _, len, offset } => {
                let offset = offset.map_or(String::new(), |offset| format!(" offset {offset}"));
                format!("pto.buffer.alloc {len}{offset}")
            }
            StatementKind::If { condition, then: _, otherwise: _ } => {
                format!("if {} {{", self.operands(&[*condition]))
            }
            StatementKind::Loop { label, body: _ } => format!("loop ^{} {{", label.index()),
            StatementKind::Block { label, body: _ } => format!("block ^{} {{", label.index()),
            StatementKind::Break { label } => format!("break ^{}", label.index()),
            StatementKind::Print { stream, message } => {
                format!("print {stream} {}", self.message(message))
            }
            StatementKind::Panic { message } => format!("panic {}", self.message(message)),
            StatementKind::Call { function, threads, arguments } => {
                let (threads, arguments) = (self.operands(threads), self.operands(arguments));
                format!("pto.simt.call {}[{threads}]({arguments})", self.functions[*function])
            }
            StatementKind::Invalid { reason } => format!("invalid {reason:?}"),
        };
        match kind.result() {
            Some(result) => format!("{} = {text}", self.definition(result)),
            None => text,
        }
    }

    fn definition(&self, value: Value) -> String {
        let ValueData { ty, name: _, record } = &self.function.values[value];
        let record = record.as_ref().map_or(String::new(), |record| format!(" of {record}"));
        format!("{}: {ty}{record}", self.values[value])
    }

    fn operands(&self, operands: &[Operand]) -> String {
        let text = |operand: &Operand| match operand {
            Operand::Value(value) => self.values[*value].clone(),
            Operand::Constant(constant) => constant.to_string(),
        };
        operands.iter().map(text).collect::<Vec<_>>().join(", ")
    }

    fn slot(&self, variable: Variable, index: Option<Operand>) -> String {
        let index = index.map_or(String::new(), |index| format!("[{}]", self.operands(&[index])));
        format!("{}{index}", self.variables[variable])
    }

    fn message(&self, Message { format, arguments }: &Message) -> String {
        format!("{format:?} {}", self.operands(arguments)).trim_end().into()
    }
}

/// The file is left out where it is the function's own.
fn locate(location: &Location, usual_file: Option<&str>) -> String {
    let Location { file, line, column, end_column, inlined, text: _, is_on_host: _ } = location;
    let file = if usual_file == Some(file) { String::new() } else { format!("{file:?}:") };
    let caller = inlined.as_ref().map_or(String::new(), |call| {
        format!(" in @{} {}", call.helper, locate(&call.caller, usual_file))
    });
    format!("at {file}{line}:{column}..{end_column}{caller}")
}
