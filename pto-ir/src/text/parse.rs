//! Reads a module from text.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use super::tokens::{Parsed, Token, Tokens};
use super::{VERSION, literal};
use crate::chip::Target;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{
    Constant, Engine, Entity, ExecutionMode, Function, FunctionId, Label, Message, Module, Opcode,
    Operand, Operands, Operation, OutputStream, Record, Region, Route, Scalar, Statement,
    StatementKind, Table, Value, ValueData, Variable, VariableData,
};
use crate::location::{InlinedCall, Location};
use crate::verify::MAX_DEPTH;

/// The longest text that is read.
pub const MAX_TEXT_BYTES: usize = 16 << 20;

/// Where the statements of a text are said to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Locations {
    /// Where their `at` says, if they have one.
    AsStated,
    /// At their lines of the text.
    InText,
}

/// Parses `.ptoir` text. Errors are located in `file`.
pub fn parse(source: &str, file: &str, locations: Locations) -> Result<Module, Diagnostic> {
    if source.len() > MAX_TEXT_BYTES {
        return Err(Diagnostic::new(
            Code::Syntax,
            format!("{file} is longer than the limit of {} MiB", MAX_TEXT_BYTES >> 20),
        ));
    }
    let mut tokens = Tokens::new(source, file);
    tokens.skip_blank_lines();
    if !tokens.eat("ptoir") {
        if ["func.func", "!pto.", "module {", "module attributes"]
            .iter()
            .any(|sign| source.contains(sign))
        {
            let error = Diagnostic::new(
                Code::Syntax,
                "this is MLIR, as PTOAS reads it, and not the `.ptoir` form",
            );
            return Err(error
                .at(&tokens.here(), "")
                .help("a `.ptoir` file starts with a version line, such as `ptoir 1`"));
        }
        return Err(tokens.expected("the version line `ptoir 1`"));
    }
    let version: u32 = tokens.count()?;
    if !(1..=VERSION).contains(&version) {
        let message =
            format!("the file has format version {version}, but this release reads 1 to {VERSION}");
        return Err(tokens.reject(message));
    }
    tokens.end_line()?;
    let mut target = None;
    if tokens.eat("target") {
        target = Some(tokens.convert(Token::Word, "a known target", Target::from_name)?);
        tokens.end_line()?;
    }
    let is_mixed = tokens.eat("mixed");
    if is_mixed {
        tokens.end_line()?;
    }
    let has_flags: bool = tokens.eat("flagged");
    if has_flags {
        tokens.end_line()?;
    }
    let mut callees = Vec::new();
    let mut ids = HashMap::new();
    let mut functions = Table::<FunctionId, _>::default();
    while functions.iter().len() == 0 || tokens.peek() != Token::End {
        let (name, function) = Parser::function(&mut tokens, &mut callees, locations)?;
        let location = function.location.clone();
        if ids.insert(name, functions.push(function)).is_some() {
            return Err(Diagnostic::new(Code::Syntax, format!("`{name}` is defined twice"))
                .at(&location, ""));
        }
    }
    let resolve = |(name, location): &(&str, Location)| {
        let undefined =
            || Diagnostic::new(Code::Syntax, format!("`{name}` is not defined")).at(location, "");
        ids.get(name).copied().ok_or_else(undefined)
    };
    let callees = callees.iter().map(resolve).collect::<Parsed<Vec<_>>>()?;
    for function in functions.values_mut() {
        function.body.walk_mut(&mut |statement| {
            if let StatementKind::Call { function, .. } = &mut statement.kind {
                *function = callees[function.index()];
            }
        });
    }
    let module = Module { target, is_mixed, has_flags, functions };
    match module.newest_statement() {
        Some((since, location)) if since > version => {
            let message = format!("this does not exist in format version {version}");
            let error = Diagnostic::new(Code::Syntax, message).at(&location, "");
            Err(error.help(format!("start the file with `ptoir {since}`")))
        }
        _ => Ok(module),
    }
}

impl FromStr for Module {
    type Err = Diagnostic;

    fn from_str(source: &str) -> Result<Self, Diagnostic> {
        parse(source, "<text>", Locations::AsStated)
    }
}

/// The name in the Rust source: no sigil, no `.N`, and none at all if it is a number.
fn source_name(token: &str) -> Option<String> {
    let names =
        token[1..].split('.').take_while(|it| !it.starts_with(|c: char| c.is_ascii_digit()));
    Some(Vec::from_iter(names).join(".")).filter(|name| !name.is_empty())
}

fn define<'a, K>(
    tokens: &Tokens<'_>,
    names: &mut HashMap<&'a str, K>,
    name: &'a str,
    key: K,
) -> Parsed<()> {
    match names.insert(name, key) {
        Some(_) => Err(tokens.reject(format!("`{name}` is defined twice"))),
        None => Ok(()),
    }
}

fn look_up<K: Copy>(
    tokens: &mut Tokens<'_>,
    names: &HashMap<&str, K>,
    token: Token,
    what: &str,
) -> Parsed<K> {
    let name = tokens.take(token, what)?;
    names.get(name).copied().ok_or_else(|| tokens.reject(format!("`{name}` is not defined")))
}

struct Parser<'a, 't> {
    tokens: &'t mut Tokens<'a>,
    /// Each call's callee by name. A call holds its index here until every function is known.
    callees: &'t mut Vec<(&'a str, Location)>,
    locations: Locations,
    function: Function,
    values: HashMap<&'a str, Value>,
    variables: HashMap<&'a str, Variable>,
    labels: HashMap<&'a str, Label>,
}

impl<'a, 't> Parser<'a, 't> {
    fn function(
        tokens: &'t mut Tokens<'a>,
        callees: &'t mut Vec<(&'a str, Location)>,
        locations: Locations,
    ) -> Parsed<(&'a str, Function)> {
        let mode = if tokens.eat("vector") {
            ExecutionMode::Vector
        } else if tokens.eat("cube") {
            ExecutionMode::Cube
        } else if tokens.eat("simt") {
            tokens.expect("(")?;
            let launch_bounds = tokens.count()?;
            tokens.expect(")")?;
            ExecutionMode::Simt { launch_bounds }
        } else {
            return Err(tokens.expected("a function: `vector`, `cube` or `simt`"));
        };
        let here = tokens.here();
        let name = tokens.take(Token::Function, "a function name such as `@kernel`")?;
        let function = Function::new(source_name(name).unwrap_or(name[1..].into()), mode, here);
        let (values, variables, labels) = Default::default();
        let mut parser = Self { tokens, callees, locations, function, values, variables, labels };
        parser.signature_and_body()?;
        Ok((name, parser.function))
    }

    fn signature_and_body(&mut self) -> Parsed<()> {
        self.tokens.expect("(")?;
        while !self.tokens.eat(")") {
            if !self.function.parameters.is_empty() {
                self.tokens.expect(",")?;
            }
            let parameter = self.definition()?;
            self.function.parameters.push(parameter);
        }
        self.tokens.expect("{")?;
        self.function.location = self.end_line(self.function.location.clone())?;
        while self.tokens.eat("var") {
            self.declaration()?;
        }
        self.function.body = self.region(0)?;
        self.tokens.end_line()
    }

    fn declaration(&mut self) -> Parsed<()> {
        let name = self.tokens.take(Token::Variable, "a variable such as `$x`")?;
        let variable = Variable::new(self.function.variables.iter().len());
        define(self.tokens, &mut self.variables, name, variable)?;
        self.tokens.expect(":")?;
        let is_array = self.tokens.eat("[");
        let (ty, name) = (literal::ty(self.tokens)?, source_name(name));
        let mut data = VariableData { ty, len: None, name, constants: None };
        if is_array {
            self.tokens.expect(";")?;
            data.len = Some(self.tokens.count()?);
            self.tokens.expect("]")?;
        }
        if is_array && self.tokens.eat("=") {
            self.tokens.expect("[")?;
            let constants: Option<_> =
                self.operands()?.into_iter().map(Operand::constant).collect();
            let complaint = || self.tokens.reject("a table holds only constants".into());
            data.constants = Some(constants.ok_or_else(complaint)?);
            self.tokens.expect("]")?;
        }
        self.function.variables.push(data);
        self.tokens.end_line()
    }

    fn definition(&mut self) -> Parsed<Value> {
        let name = self.tokens.take(Token::Value, "a value such as `%x`")?;
        define(self.tokens, &mut self.values, name, Value::new(self.function.values.iter().len()))?;
        self.tokens.expect(":")?;
        let ty = literal::ty(self.tokens)?;
        let record = self.tokens.eat("of").then(|| self.record(0)).transpose()?;
        Ok(self.function.values.push(ValueData { ty, name: source_name(name), record }))
    }

    fn record(&mut self, depth: usize) -> Parsed<Record> {
        if depth > MAX_DEPTH {
            return Err(self.tokens.reject(format!("a type nests more than {MAX_DEPTH} deep")));
        }
        if self.tokens.eat("[") {
            let element = self.record(depth + 1)?;
            self.tokens.expect(";")?;
            let len = self.tokens.count()?;
            return self.tokens.expect("]").map(|()| Record::Array(len, element.into()));
        }
        if !self.tokens.eat("{") {
            let scalar = self.tokens.convert(Token::Word, "a scalar type", Scalar::from_name)?;
            return Ok(Record::Scalar(scalar));
        }
        let mut fields = Vec::new();
        while !self.tokens.eat("}") {
            if !fields.is_empty() {
                self.tokens.expect(",")?;
            }
            let name = self.string()?;
            self.tokens.expect(":")?;
            fields.push((name, self.record(depth + 1)?));
        }
        Ok(Record::Struct(fields.into()))
    }

    /// Reads statements, and the `}` after them.
    fn region(&mut self, depth: usize) -> Parsed<Region> {
        if depth > MAX_DEPTH {
            return Err(self
                .tokens
                .reject(format!("control flow nests more than {MAX_DEPTH} deep")));
        }
        let mut region = Region::default();
        while !self.tokens.eat("}") {
            let here = self.tokens.here();
            let mut kind = self.statement()?;
            let location = self.end_line(here)?;
            self.nested_regions(&mut kind, depth + 1)?;
            region.0.push(Statement { kind, location });
        }
        Ok(region)
    }

    fn nested_regions(&mut self, kind: &mut StatementKind, depth: usize) -> Parsed<()> {
        let mut regions = kind.regions_mut();
        let Some(first) = regions.next() else { return Ok(()) };
        *first = self.region(depth)?;
        if let Some(otherwise) = regions.next().filter(|_| self.tokens.eat("else")) {
            self.tokens.expect("{")?;
            self.tokens.end_line()?;
            *otherwise = self.region(depth)?;
        }
        self.tokens.end_line()
    }

    /// Reads a statement's first line, up to its location.
    fn statement(&mut self) -> Parsed<StatementKind> {
        let mut result = None;
        if self.tokens.peek() == Token::Value {
            result = Some(self.definition()?);
            self.tokens.expect("=")?;
        }
        let word = self.tokens.take(Token::Word, "a statement or `}`")?;
        if let Some(opcode) = Opcode::from_name(word) {
            let (operands, route) = (self.operands()?, self.route()?);
            return Ok(StatementKind::Operation(Operation { opcode, operands, result, route }));
        }
        let (then, otherwise, body) = Default::default();
        Ok(match (word, result) {
            ("get", Some(result)) => {
                let (variable, index) = self.slot()?;
                StatementKind::Get { result, variable, index }
            }
            ("set", None) => {
                let (variable, index) = self.slot()?;
                self.tokens.expect(",")?;
                StatementKind::Set { variable, index, value: self.operand()? }
            }
            ("pto.buffer.alloc", Some(result)) => {
                let len = self.tokens.count()?;
                let offset = self.tokens.eat("offset").then(|| self.tokens.count()).transpose()?;
                StatementKind::Allocate { result, len, offset }
            }
            ("if", None) => {
                let condition = self.operand()?;
                self.tokens.expect("{")?;
                StatementKind::If { condition, then, otherwise }
            }
            ("loop", None) => StatementKind::Loop { label: self.open_label()?, body },
            ("block", None) => StatementKind::Block { label: self.open_label()?, body },
            ("break", None) => StatementKind::Break {
                label: look_up(self.tokens, &self.labels, Token::Label, "a label")?,
            },
            ("print", None) => {
                let stream =
                    self.tokens.convert(Token::Word, "a stream", OutputStream::from_name)?;
                StatementKind::Print { stream, message: self.message()? }
            }
            ("panic", None) => StatementKind::Panic { message: self.message()? },
            ("pto.simt.call", None) => self.call()?,
            ("invalid", None) => StatementKind::Invalid { reason: self.string()? },
            ("var", None) => {
                return Err(self
                    .tokens
                    .reject("variables come first in a function, before any statement".into())
                    .help("move this line to the top of the function"));
            }
            (_, Some(_)) => {
                return Err(self.tokens.reject(format!("no operation `{word}` yields a value")));
            }
            (_, None) => {
                return Err(self
                    .tokens
                    .reject(format!("there is no statement `{word}` without a result")));
            }
        })
    }

    fn open_label(&mut self) -> Parsed<Label> {
        let name = self.tokens.take(Token::Label, "a label such as `^0`")?;
        let label = self.function.labels.push(());
        define(self.tokens, &mut self.labels, name, label)?;
        self.tokens.expect("{")?;
        Ok(label)
    }

    fn call(&mut self) -> Parsed<StatementKind> {
        let here = self.tokens.here();
        self.callees.push((self.tokens.take(Token::Function, "a function name")?, here));
        self.tokens.expect("[")?;
        let threads = self.operands()?;
        self.tokens.expect("]")?;
        let threads = threads[..]
            .try_into()
            .map_err(|_| self.tokens.reject("a block has three dimensions".into()))?;
        self.tokens.expect("(")?;
        let arguments = self.operands()?;
        self.tokens.expect(")")?;
        Ok(StatementKind::Call {
            function: FunctionId::new(self.callees.len() - 1),
            threads,
            arguments,
        })
    }

    fn slot(&mut self) -> Parsed<(Variable, Option<Operand>)> {
        let variable = look_up(self.tokens, &self.variables, Token::Variable, "a variable")?;
        if !self.tokens.eat("[") {
            return Ok((variable, None));
        }
        let index = self.operand()?;
        self.tokens.expect("]")?;
        Ok((variable, Some(index)))
    }

    fn operand(&mut self) -> Parsed<Operand> {
        if self.tokens.peek() == Token::Constant {
            self.tokens
                .convert(Token::Constant, "a valid constant", literal::constant)
                .map(Operand::from)
        } else if self.tokens.eat("true") {
            Ok(Constant::boolean(true).into())
        } else if self.tokens.eat("false") {
            Ok(Constant::boolean(false).into())
        } else {
            let what = "a value such as `%x` or a constant such as `1_u32`";
            look_up(self.tokens, &self.values, Token::Value, what).map(Operand::Value)
        }
    }

    fn operands(&mut self) -> Parsed<Operands> {
        let mut operands = Operands::new();
        let is_empty = matches!(self.tokens.peek(), Token::Newline | Token::End)
            || ["at", "engine", ")", "]"].iter().any(|next| self.tokens.is_at(next));
        while !is_empty && (operands.is_empty() || self.tokens.eat(",")) {
            operands.push(self.operand()?);
        }
        Ok(operands)
    }

    fn route(&mut self) -> Parsed<Option<Route>> {
        if !self.tokens.eat("engine") {
            return Ok(None);
        }
        let engine = self.tokens.convert(Token::Word, "an engine", Engine::from_name)?;
        Ok(Some(Route { engine, reason: self.string()? }))
    }

    fn string(&mut self) -> Parsed<String> {
        self.tokens.convert(Token::String, "a valid string", literal::string)
    }

    fn message(&mut self) -> Parsed<Message> {
        Ok(Message { format: self.string()?, arguments: self.operands()? })
    }

    /// Reads the optional location that ends a line.
    fn end_line(&mut self, fallback: Location) -> Parsed<Location> {
        let stated = self.tokens.is_at("at").then(|| self.location(0)).transpose()?;
        self.tokens.end_line()?;
        Ok(stated.filter(|_| self.locations == Locations::AsStated).unwrap_or(fallback))
    }

    fn location(&mut self, depth: usize) -> Parsed<Location> {
        if depth > MAX_DEPTH {
            return Err(self
                .tokens
                .reject(format!("helper calls nest more than {MAX_DEPTH} deep")));
        }
        self.tokens.expect("at")?;
        let mut file = self.function.location.file.clone();
        if self.tokens.peek() == Token::String {
            file = self.string()?.into();
            self.tokens.expect(":")?;
        }
        let line = self.tokens.count()?;
        self.tokens.expect(":")?;
        let column = self.tokens.count()?;
        self.tokens.expect("..")?;
        let mut location = Location::new(file, line, column, self.tokens.count()?);
        if self.tokens.eat("in") {
            let helper = self.tokens.take(Token::Function, "a helper name")?[1..].to_owned();
            location.inlined =
                Some(Arc::new(InlinedCall { helper, caller: self.location(depth + 1)? }));
        }
        Ok(location)
    }
}
