//! From text to tokens.

use std::fmt;

use super::Span;
use crate::SqlError;

#[derive(Debug, Clone)]
pub(super) struct Token {
    pub kind: TokenKind,
    pub span: Span,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum TokenKind {
    /// A keyword or a bare name, in upper case.
    Word(String),
    /// A name that is never a keyword.
    Quoted(String),
    String(String),
    /// Digits, perhaps with a point and an exponent.
    Number(String),
    Symbol(&'static str),
    /// `${name}`.
    Variable(String),
    /// Text that is no token. It stays in line, so that it spoils only its own statement.
    Invalid(SqlError),
    /// Stands after a statement's last token.
    End,
}

impl Token {
    /// What it counts for in a statement's length. Layout and quotes count for nothing, so that a
    /// statement is as long when it is read back from the catalogue.
    pub(super) fn len_bytes(&self) -> usize {
        match &self.kind {
            TokenKind::Word(text)
            | TokenKind::Quoted(text)
            | TokenKind::String(text)
            | TokenKind::Number(text) => text.len().max(1),
            _ => 1,
        }
    }
}

/// Shows a token as SQL that means the same.
impl fmt::Display for TokenKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(text) | Self::Number(text) => formatter.write_str(text),
            Self::Quoted(name) => write!(formatter, "`{}`", name.replace('`', "``")),
            Self::String(text) => write!(formatter, "'{}'", text.replace('\'', "''")),
            Self::Symbol(symbol) => formatter.write_str(symbol),
            Self::Variable(name) => write!(formatter, "${{{name}}}"),
            Self::Invalid(_) | Self::End => formatter.write_str("the end of the statement"),
        }
    }
}

/// Longer symbols come before their prefixes.
const SYMBOLS: &[&str] = &[
    "->", "=>", ":=", "<>", "!=", "<=", ">=", "||", "(", ")", "[", "]", ",", ".", ";", "+", "-",
    "*", "/", "%", "=", "<", ">",
];

pub(super) fn tokens(text: &str) -> Vec<Token> {
    tokens_from(text, 0).collect()
}

pub(super) fn tokens_from(text: &str, start: usize) -> Tokens<'_> {
    Tokens { text, start }
}

pub(super) struct Tokens<'a> {
    text: &'a str,
    start: usize,
}

impl Iterator for Tokens<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        loop {
            let (start, rest) = (self.start, &self.text[self.start..]);
            let (kind, length) = scan(rest, rest.chars().next()?, start);
            self.start += length;
            if let Some(kind) = kind {
                let span = Span {
                    start,
                    end: self.start,
                };
                return Some(Token { kind, span });
            }
        }
    }
}

/// The token at the head of `rest`, unless that is a space or a comment, and its length.
fn scan(rest: &str, first: char, start: usize) -> (Option<TokenKind>, usize) {
    let invalid = |message: String, length| {
        let span = Span {
            start,
            end: start + first.len_utf8(),
        };
        (
            Some(TokenKind::Invalid(SqlError::mistake(message, span))),
            length,
        )
    };
    if first.is_whitespace() || first == '\u{feff}' {
        return (None, first.len_utf8());
    }
    if rest.starts_with("--") {
        return (None, rest.find(['\n', '\r']).unwrap_or(rest.len()));
    }
    if let Some(comment) = rest.strip_prefix("/*") {
        return match comment.find("*/") {
            Some(length) => (None, length + "/**/".len()),
            None => invalid("this comment has no closing */".into(), rest.len()),
        };
    }
    if let Some(variable) = rest.strip_prefix("${") {
        let (name, after) = variable.split_at(word_length(variable));
        return if after.starts_with('}') && !name.is_empty() {
            (
                Some(TokenKind::Variable(name.into())),
                name.len() + "${}".len(),
            )
        } else {
            invalid("a variable is written ${name}".into(), "${".len())
        };
    }
    if matches!(first, '\'' | '`' | '"') {
        return match quoted(rest, first) {
            None => invalid(format!("this {first} is never closed"), rest.len()),
            Some((text, length)) if first == '\'' => (Some(TokenKind::String(text)), length),
            Some((name, length)) if name.is_empty() => {
                invalid("a name cannot be empty".into(), length)
            }
            Some((name, length)) => (Some(TokenKind::Quoted(name)), length),
        };
    }
    let (number, word) = (number_length(rest), word_length(rest));
    if number > 0 && number >= word {
        return (
            Some(TokenKind::Number(rest[..number].to_uppercase())),
            number,
        );
    }
    if word > 0 && first != '@' {
        return (Some(TokenKind::Word(rest[..word].to_uppercase())), word);
    }
    match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
        Some(symbol) => (Some(TokenKind::Symbol(symbol)), symbol.len()),
        None if matches!(first, '‘' | '’' | '“' | '”') => invalid(
            format!("{first} is a curly quote; SQL needs a straight one"),
            first.len_utf8(),
        ),
        None => invalid(format!("{first:?} has no meaning in SQL"), first.len_utf8()),
    }
}

fn word_length(text: &str) -> usize {
    text.find(|letter: char| !(letter.is_alphanumeric() || matches!(letter, '_' | '@')))
        .unwrap_or(text.len())
}

fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let digits = |from: usize| {
        bytes
            .iter()
            .skip(from)
            .take_while(|b| b.is_ascii_digit())
            .count()
    };
    let mut length = digits(0);
    if bytes.get(length) == Some(&b'.') && length + digits(length + 1) > 0 {
        length += 1 + digits(length + 1);
    }
    if length > 0 && matches!(bytes.get(length), Some(b'e' | b'E')) {
        let exponent = length + 1 + usize::from(matches!(bytes.get(length + 1), Some(b'+' | b'-')));
        if digits(exponent) > 0 {
            length = exponent + digits(exponent);
        }
    }
    length
}

/// What stands between two of `quote`, in which a doubled one is one, and the length of the whole.
fn quoted(text: &str, quote: char) -> Option<(String, usize)> {
    let mut content = String::new();
    let mut rest = text.strip_prefix(quote)?;
    loop {
        let (part, after) = rest.split_once(quote)?;
        content.push_str(part);
        let Some(more) = after.strip_prefix(quote) else {
            return Some((content, text.len() - after.len()));
        };
        content.push(quote);
        rest = more;
    }
}
