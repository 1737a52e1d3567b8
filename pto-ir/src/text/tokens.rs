//! The lexer, and a cursor over its tokens.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use logos::Logos;

use crate::diagnostic::{Code, Diagnostic};
use crate::location::Location;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[logos(subpattern name = r"[0-9A-Za-z_\u{80}-\u{10FFFF}]+(\.[0-9A-Za-z_\u{80}-\u{10FFFF}]+)*")]
pub(super) enum Token {
    #[regex(r"[a-z][a-z0-9_.]*")]
    Word,
    #[regex(r"%(?&name)")]
    Value,
    #[regex(r"\$(?&name)")]
    Variable,
    #[regex(r"\^(?&name)")]
    Label,
    #[regex(r"@(?&name)")]
    Function,
    #[regex(r"[0-9]+")]
    Count,
    #[regex(r"-?(0x[0-9a-fA-F]+|[0-9]+(\.[0-9]+)?(e-?[0-9]+)?)_[a-z0-9]+")]
    Constant,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    String,
    #[regex(r"[(){}\[\]<>,:;=]|\.\.")]
    Punctuation,
    #[token("\n")]
    Newline,
    Unknown,
    End,
}

pub(super) type Parsed<T> = Result<T, Diagnostic>;

pub(super) struct Tokens<'a> {
    source: &'a str,
    file: Arc<str>,
    lexer: logos::Lexer<'a, Token>,
    next: (Token, Range<usize>),
    previous: Range<usize>,
    /// The line of the next token, from 1, and the offset at which it starts.
    line: (u32, usize),
    previous_line: (u32, usize),
}

impl<'a> Tokens<'a> {
    pub(super) fn new(source: &'a str, file: &str) -> Self {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        let lexer = Token::lexer(source);
        let (next, line) = ((Token::Unknown, 0..0), (1, 0));
        let mut tokens = Self {
            source,
            file: file.into(),
            lexer,
            next,
            previous: 0..0,
            line,
            previous_line: line,
        };
        tokens.advance();
        tokens
    }

    fn advance(&mut self) -> &'a str {
        (self.previous, self.previous_line) = (self.next.1.clone(), self.line);
        if self.next.0 == Token::Newline {
            self.line = (self.line.0.saturating_add(1), self.previous.end);
        }
        self.next = match self.lexer.next() {
            Some(token) => (token.unwrap_or(Token::Unknown), self.lexer.span()),
            None => (Token::End, self.source.len()..self.source.len()),
        };
        &self.source[self.previous.clone()]
    }

    pub(super) fn peek(&self) -> Token {
        self.next.0
    }

    pub(super) fn is_at(&self, text: &str) -> bool {
        &self.source[self.next.1.clone()] == text
    }

    /// Takes the next token if it is this word or punctuation.
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.is_at(text);
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// Takes a token of one kind; `what` describes it in the error.
    pub(super) fn take(&mut self, token: Token, what: &str) -> Parsed<&'a str> {
        if self.peek() == token { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    /// Takes a token and converts its text.
    pub(super) fn convert<T>(
        &mut self,
        token: Token,
        what: &str,
        convert: impl FnOnce(&'a str) -> Option<T>,
    ) -> Parsed<T> {
        let text = self.take(token, what)?;
        convert(text).ok_or_else(|| self.reject(format!("`{text}` is not {what}")))
    }

    pub(super) fn count<T: FromStr>(&mut self) -> Parsed<T> {
        self.convert(Token::Count, "a number in range", |text| text.parse().ok())
    }

    pub(super) fn skip_blank_lines(&mut self) {
        while self.peek() == Token::Newline {
            self.advance();
        }
    }

    pub(super) fn end_line(&mut self) -> Parsed<()> {
        if self.peek() != Token::End {
            self.take(Token::Newline, "the end of the line")?;
        }
        self.skip_blank_lines();
        Ok(())
    }

    /// An error at the next token.
    pub(super) fn expected(&self, what: &str) -> Diagnostic {
        let found = match self.peek() {
            Token::End => "the end of the file".into(),
            Token::Newline => "the end of the line".into(),
            _ => format!("`{}`", self.source[self.next.1.clone()].escape_debug()),
        };
        Diagnostic::new(Code::Syntax, format!("expected {what}, found {found}"))
            .at(&self.here(), "")
    }

    /// An error at the token just taken.
    pub(super) fn reject(&self, message: String) -> Diagnostic {
        Diagnostic::new(Code::Syntax, message)
            .at(&self.locate(&self.previous, self.previous_line), "")
    }

    /// The location of the next token.
    pub(super) fn here(&self) -> Location {
        self.locate(&self.next.1, self.line)
    }

    fn locate(&self, span: &Range<usize>, (line, start): (u32, usize)) -> Location {
        let column = |offset: usize| self.source[start..offset].chars().count() as u32 + 1;
        Location {
            text: Some(self.source[start..].lines().next().unwrap_or_default().into()),
            ..Location::new(self.file.clone(), line, column(span.start), column(span.end))
        }
    }
}
