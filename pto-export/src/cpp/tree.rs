//! The statements of a printed function, before they become lines.

use std::fmt::Write;

use super::expression::Expression;

pub(super) enum Node {
    Comment(String),
    /// A statement, without its semicolon.
    Line(String),
    /// `head name = value`, where the head is a type.
    Declaration {
        head: String,
        name: String,
        value: Expression,
    },
    Assignment {
        variable: String,
        value: Expression,
    },
    If {
        condition: Expression,
        then: Vec<Node>,
        otherwise: Vec<Node>,
    },
    /// The three parts of a `for`, any of which may be empty.
    Loop {
        header: [String; 3],
        body: Vec<Node>,
    },
    Scope(Vec<Node>),
    Label(String),
}

const INDENT: &str = "    ";

pub(super) fn write(text: &mut String, nodes: &[Node], depth: usize) {
    let indent: String = INDENT.repeat(depth);
    for node in nodes {
        text.push_str(&indent);
        let _ = match node {
            Node::Comment(comment) => writeln!(text, "// {comment}"),
            Node::Line(line) => writeln!(text, "{line};"),
            Node::Declaration { head, name, value } => {
                writeln!(text, "{} = {value};", declarator(head, name))
            }
            Node::Assignment { variable, value } => {
                writeln!(text, "{};", assignment(variable, value))
            }
            Node::Label(label) => writeln!(text, "{label}:;"),
            Node::If { condition, then, otherwise } => {
                write_if(text, condition, [then, otherwise], depth);
                writeln!(text)
            }
            Node::Loop { header: [start, condition, step], body } => {
                let spaced = |part: &String| {
                    if part.is_empty() { String::new() } else { format!(" {part}") }
                };
                let _ = match start.is_empty() && step.is_empty() && !condition.is_empty() {
                    true => write!(text, "while ({condition}) "),
                    false => write!(text, "for ({start};{};{}) ", spaced(condition), spaced(step)),
                };
                write_braced(text, body, depth);
                writeln!(text)
            }
            Node::Scope(body) => {
                write_braced(text, body, depth);
                writeln!(text)
            }
        };
    }
}

/// `int x`, but `int *x`.
pub(super) fn declarator(head: &str, name: &str) -> String {
    if head.ends_with(['*', '&']) { format!("{head}{name}") } else { format!("{head} {name}") }
}

pub(super) fn assignment(variable: &str, value: &Expression) -> String {
    format!("{variable} = {value}")
}

fn write_braced(text: &mut String, body: &[Node], depth: usize) {
    text.push_str("{\n");
    write(text, body, depth + 1);
    text.push_str(&INDENT.repeat(depth));
    text.push('}');
}

fn write_if(
    text: &mut String,
    condition: &Expression,
    [then, otherwise]: [&[Node]; 2],
    depth: usize,
) {
    let _ = write!(text, "if ({condition}) ");
    if let ([Node::Line(line)], []) = (then, otherwise) {
        let _ = write!(text, "{line};");
        return;
    }
    write_braced(text, then, depth);
    match otherwise {
        [] => {}
        [Node::If { condition, then, otherwise }] => {
            text.push_str(" else ");
            write_if(text, condition, [then, otherwise], depth);
        }
        _ => {
            text.push_str(" else ");
            write_braced(text, otherwise, depth);
        }
    }
}
