//! Lays out text as the printer would, but keeps its comments, its names and its spelling of numbers.

use logos::Logos;

use super::LOCATION_COLUMN;
use super::tokens::Token;

fn has_space_between(before: &str, after: &str, is_in_location: bool) -> bool {
    match (before, after) {
        (":", _) => !is_in_location,
        ("(" | "[" | "<" | "..", _)
        | (_, "(" | ")" | "[" | "]" | "<" | ">" | "," | ";" | ":" | "..") => false,
        _ => true,
    }
}

/// `source` must parse.
pub fn format(source: &str) -> String {
    let (mut text, mut depth, mut follows_blank) = (String::new(), 0, false);
    for line in source.trim_start_matches('\u{feff}').lines() {
        let spans = Vec::from_iter(Token::lexer(line).spanned().map(|(_, span)| span));
        let comment = line[spans.last().map_or(0, |last| last.end)..].trim();
        let tokens = Vec::from_iter(spans.into_iter().map(|span| &line[span]));
        if tokens.is_empty() && comment.is_empty() {
            follows_blank = !text.is_empty();
            continue;
        }
        if std::mem::take(&mut follows_blank) {
            text.push('\n');
        }
        depth -= usize::from(tokens.first() == Some(&"}") && depth > 0);
        let (mut laid_out, mut is_in_location) = ("  ".repeat(depth), false);
        for (n, &token) in tokens.iter().enumerate() {
            if token == "at" && !std::mem::replace(&mut is_in_location, true) && depth > 0 {
                laid_out = format!("{laid_out:LOCATION_COLUMN$}");
            }
            if n > 0 && has_space_between(tokens[n - 1], token, is_in_location) {
                laid_out.push(' ');
            }
            laid_out += token;
        }
        depth += usize::from(tokens.contains(&"{"));
        text += &[
            laid_out.as_str(),
            if tokens.is_empty() || comment.is_empty() { "" } else { " " },
            comment,
            "\n",
        ]
        .concat();
    }
    text
}
