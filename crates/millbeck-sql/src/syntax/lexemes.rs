//! The lexer's view of a text, for editors and clients. The text need not parse.

use super::Span;
use super::lexer::{self, TokenKind};

/// What a stretch of text is. Between two there are only spaces and comments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lexeme {
    /// A keyword or a bare name.
    Word,
    /// A name in backticks or double quotes.
    QuotedName,
    /// Text in single quotes.
    String,
    /// A number, without its sign.
    Number,
    /// `${name}`.
    Variable,
    /// The `;` that ends a statement.
    Terminator,
    /// Any other operator or punctuation.
    Symbol,
    /// Text that is no token. A quote or comment that is never closed runs to the end.
    Invalid,
}

/// Each token of a text, in order.
pub fn lexemes(text: &str) -> Vec<(Lexeme, Span)> {
    let lexeme = |kind: &TokenKind| match kind {
        TokenKind::Word(_) => Lexeme::Word,
        TokenKind::Quoted(_) => Lexeme::QuotedName,
        TokenKind::String(_) => Lexeme::String,
        TokenKind::Number(_) => Lexeme::Number,
        TokenKind::Variable(_) => Lexeme::Variable,
        TokenKind::Symbol(";") => Lexeme::Terminator,
        TokenKind::Symbol(_) => Lexeme::Symbol,
        TokenKind::Invalid(_) | TokenKind::End => Lexeme::Invalid,
    };
    let tokens = lexer::tokens(text);
    tokens
        .iter()
        .map(|it| (lexeme(&it.kind), it.span))
        .collect()
}

/// Where each statement is, without its `;`.
pub fn statement_spans(text: &str) -> Vec<Span> {
    lexemes(text)
        .split(|(lexeme, _)| *lexeme == Lexeme::Terminator)
        .filter_map(|tokens| Some(tokens.first()?.1.to(tokens.last()?.1)))
        .collect()
}
