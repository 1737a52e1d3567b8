//! `println!` and its kin. A value of any type is spelled out as text around its scalars.

use super::Context;
use crate::ir::{CompareOp, Message, Operand, Operands, OutputStream, Record, StatementKind, Type};
use crate::stage::{
    Builder, KernelType, Layout, Parts, Span, Storage, Val, Variant, layout, usize_constant,
};

const SHOWN_RECORDS: usize = 8;
const SHOWN_SCALARS: usize = 512;

/// A stretch of a message.
pub enum Piece {
    /// Its braces are doubled.
    Text(&'static str),
    /// A value, and its placeholder between the braces, such as `:.2?`.
    Value(Layout, Parts, &'static str),
}

struct Writer<'a> {
    builder: &'a mut Builder,
    format: String,
    arguments: Operands,
    spec: &'static str,
    /// The depth of indentation, under `{:#?}`.
    depth: usize,
}

impl Writer<'_> {
    fn message(builder: &mut Builder, pieces: &[Piece]) -> Message {
        let mut writer = Writer {
            builder,
            format: String::new(),
            arguments: Operands::new(),
            spec: "",
            depth: 0,
        };
        for piece in pieces {
            match piece {
                Piece::Text(text) => writer.format += text,
                Piece::Value(layout, value, spec) => {
                    writer.spec = spec;
                    writer.value(layout, value);
                }
            }
        }
        Message { format: writer.format, arguments: writer.arguments }
    }

    fn text(&mut self, text: &str) {
        self.format += &text.replace('{', "{{").replace('}', "}}");
    }

    fn placeholder(&mut self, spec: &str, value: &Parts) {
        self.format += &format!("{{{spec}}}");
        self.arguments.push(value.operand());
    }

    fn value(&mut self, layout: &Layout, value: &Parts) {
        match layout {
            Layout::One(ty @ (Type::Fifo(_) | Type::Session(_) | Type::Event | Type::Ccu)) => {
                self.text(&format!("<{ty}>"))
            }
            Layout::One(_) => self.placeholder(self.spec, value),
            Layout::Records(_, record, element) => self.records(value.operand(), record, element),
            Layout::Reference { target, .. } => self.reference(target, value),
            Layout::Opaque => match (value.opaque::<&'static str>(), self.spec) {
                (Some(text), "") => self.text(&text),
                (Some(text), ":?" | ":#?") => self.text(&format!("{text:?}")),
                _ => self
                    .builder
                    .invalid("a kernel cannot print a closure or an iterator, or pad a string"),
            },
            _ if !self.spec.ends_with('?') => {
                self.builder.invalid(
                    "a kernel cannot run `Display` of a type of your own; print it with `{:?}`",
                );
            }
            Layout::Array(len, element) => {
                self.list(["[", "]"], *len, |this, n| this.value(element, &value.child(n)));
            }
            Layout::Struct(variant) => self.structure(variant, value),
            Layout::Enum(variants) => {
                for (n, variant) in variants.iter().enumerate() {
                    if !matches!(value.child(1 + n), Parts::Absent) || variant.fields.is_empty() {
                        let is_own = self.builder.compare_with(
                            CompareOp::Eq,
                            value.child(0).operand(),
                            n as i128,
                        );
                        self.placeholder("?", &is_own.into());
                        self.structure(variant, &value.child(1 + n));
                        self.format += "{/}";
                    }
                }
            }
            Layout::Slice(_) => unreachable!("a slice is behind a reference"),
        }
    }

    /// The first elements of a buffer, as many as make a few hundred numbers.
    fn records(&mut self, buffer: Operand, record: &Record, element: &Layout) {
        let (len, count) = (
            self.builder.length(buffer, record),
            (SHOWN_SCALARS / record.scalars()).min(SHOWN_RECORDS),
        );
        self.text("[");
        for n in 0..=count {
            let exists = self.builder.compare_with(CompareOp::Gt, len, n as i128);
            self.placeholder("?", &exists.into());
            self.text(if n > 0 { ", " } else { "" });
            if n == count {
                self.text("...");
            } else {
                let read = |builder: &mut Builder| {
                    Storage::in_buffer(builder, buffer, record.clone(), usize_constant(n))
                        .read(builder)
                };
                let value = self.builder.either(element, exists, read, |_| Parts::Absent);
                self.value(element, &value);
            }
            self.format += "{/}";
        }
        self.text("]");
    }

    fn reference(&mut self, target: &Layout, reference: &Parts) {
        let storage = reference.target();
        let Layout::Slice(element) = target else {
            let value = storage.read(self.builder);
            return self.value(target, &value);
        };
        let Some(len) = storage.len(self.builder).constant() else {
            return self
                .builder
                .invalid("a kernel can print a part of an array only if its length is a constant");
        };
        self.list(["[", "]"], len.bits() as usize, |this, n| {
            let position = usize_constant(n);
            let value = storage.element(this.builder, element, position).read(this.builder);
            this.value(element, &value);
        });
    }

    fn structure(&mut self, variant @ Variant { name, fields }: &Variant, value: &Parts) {
        let field = |this: &mut Self, n: usize| this.value(&fields[n].1, &value.child(n));
        if let Some(dots) =
            [("Range", ".."), ("RangeInclusive", "..=")].iter().find(|it| it.0 == *name)
            && Vec::from_iter(fields.iter().map(|it| it.0)) == ["start", "end"]
        {
            field(self, 0);
            self.text(dots.1);
            return field(self, 1);
        }
        self.text(name);
        match (name.is_empty(), fields.len()) {
            (false, 0) => {}
            (true, 1) if !self.is_pretty() => self.list(["(", ",)"], 1, field),
            (true, count) => self.list(["(", ")"], count, field),
            (false, count) if variant.is_positional() => self.list(["(", ")"], count, field),
            (false, count) => {
                let braces = if self.is_pretty() { [" {", "}"] } else { [" { ", " }"] };
                self.list(braces, count, |this, n| {
                    this.text(&format!("{}: ", fields[n].0));
                    field(this, n);
                });
            }
        }
    }

    fn is_pretty(&self) -> bool {
        // The first two characters may be a fill and an alignment.
        let is_fill = self.spec.starts_with(":#") && self.spec[2..].starts_with(['<', '^', '>']);
        self.spec.matches('#').count() > usize::from(is_fill)
    }

    fn list(&mut self, [open, close]: [&str; 2], count: usize, item: impl Fn(&mut Self, usize)) {
        let is_pretty = self.is_pretty() && count > 0;
        let line = |depth: usize| {
            if is_pretty { format!("\n{}", "    ".repeat(depth)) } else { String::new() }
        };
        self.text(open);
        self.depth += 1;
        for n in 0..count {
            self.text(&line(self.depth));
            item(self, n);
            self.text(if is_pretty {
                ","
            } else if n + 1 < count {
                ", "
            } else {
                ""
            });
        }
        self.depth -= 1;
        self.text(&(line(self.depth) + close));
    }
}

impl<M, C> Context<'_, M, C> {
    pub fn text(&self, text: &'static str) -> Piece {
        Piece::Text(text)
    }

    pub fn shown<T: KernelType>(&self, value: &Val<T>, spec: &'static str) -> Piece {
        Piece::Value(layout::<T>(), value.parts.clone(), spec)
    }

    pub fn print(&self, at: Span, to_stderr: bool, pieces: &[Piece]) {
        let stream = if to_stderr { OutputStream::Stderr } else { OutputStream::Stdout };
        let builder = &mut self.builder(at);
        let message = Writer::message(builder, pieces);
        builder.push(StatementKind::Print { stream, message });
    }

    pub fn panic(&self, at: Span, pieces: &[Piece]) {
        let builder = &mut self.builder(at);
        let message = Writer::message(builder, pieces);
        builder.push(StatementKind::Panic { message });
    }
}
