//! `println!` and `panic!`. The text is never a format of `printf`, whose placeholders cannot express Rust's.

use itertools::Itertools;
use pto_ir::ir::{Message, Operand, Piece, Space, Spec, Template, Type};

use super::expression::{Expression, call};
use super::names::{source_line, string_literal};
use super::printer::{Printer, Refusal};

/// `ending` is the method of `rs::Message` that sends it.
pub(super) fn print(
    printer: &mut Printer<'_>,
    message: &Message,
    ending: &str,
) -> Result<(), Refusal> {
    let template: Template = Template::parse(&message.format).expect("the verifier has parsed it");
    let (mut calls, mut arguments) = (Vec::<Expression>::new(), message.arguments.iter().copied());
    if ending == "panic" {
        let place: String = source_line(&printer.location.file, printer.location.line);
        calls.push(call("text", [string_literal(&format!("panicked at {place}: "))]));
    }
    for piece in template.pieces() {
        let mut next = || arguments.next().expect("the verifier has counted them");
        calls.push(match piece {
            Piece::Text(text) if text.is_empty() => continue,
            // `printf` would drop all that follows a zero byte.
            Piece::Text(text) if text.contains('\0') => {
                return Err(Refusal::new("exported code cannot print `\\0`", "leave it out"));
            }
            Piece::Text(text) => call("text", [string_literal(text)]),
            Piece::If => call("when", [printer.operand(next())]),
            Piece::End => call("end", [""]),
            Piece::Value(spec) => {
                let argument: Operand = next();
                let method: &str = match printer.type_of(argument) {
                    Type::Scalar(_) => "value",
                    Type::Buffer(space, _) if space != Space::Peer => "list",
                    ty => {
                        let help: &str =
                            "print its elements one by one, or leave the line out of the export";
                        return Err(Refusal::new(
                            format!("exported code cannot print a `{ty}`"),
                            help,
                        ));
                    }
                };
                let format: Option<String> = (*spec != Spec::default()).then(|| format(spec));
                call(method, [printer.operand(argument).to_string()].into_iter().chain(format))
            }
        });
    }
    calls.push(call(ending, [""]));
    printer.line(format_args!("rs::Message().{}", calls.iter().join(".")));
    Ok(())
}

/// The fields of an `rs::Format`.
fn format(
    &Spec { fill, align, plus, alternate, zero, width, precision, ref style }: &Spec,
) -> String {
    let (fill, align): (String, char) =
        (string_literal(&fill.unwrap_or(' ').to_string()), align.unwrap_or(' '));
    let (precision, style): (isize, char) =
        (precision.map_or(-1, |digits| digits as isize), style.chars().next().unwrap_or(' '));
    format!("{{'{style}', {precision}, {width}, {zero}, {plus}, {alternate}, '{align}', {fill}}}")
}
