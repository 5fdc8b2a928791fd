//! Writes a statement's tokens in one way, however they were spaced.

use super::keywords::is_reserved;
use super::lexer::{Token, TokenKind};

/// The words after which a name is that of a stream or table, and not of a function.
const BEFORE_SOURCE: [&str; 5] = ["STREAM", "TABLE", "EXISTS", "INTO", "VALUES"];

pub(super) fn normalise(tokens: &[Token]) -> String {
    let mut text = String::new();
    for (index, token) in tokens.iter().enumerate() {
        if index > 0 && !is_attached(&tokens[..index], &token.kind) {
            text.push(' ');
        }
        text.push_str(&token.kind.to_string());
    }
    text
}

fn is_attached(before: &[Token], next: &TokenKind) -> bool {
    let back = |distance| before.iter().nth_back(distance).map(|token| &token.kind);
    match (back(0), next) {
        // A point would become a part of the number.
        (Some(TokenKind::Number(_)), TokenKind::Symbol(".")) => false,
        (Some(TokenKind::Symbol(".")), _) => !next
            .to_string()
            .starts_with(|first: char| first.is_ascii_digit()),
        (Some(TokenKind::Symbol("(" | "[" | "->")), _)
        | (_, TokenKind::Symbol(")" | "[" | "]" | "," | "." | "->")) => true,
        (Some(TokenKind::Word(word)), TokenKind::Symbol("(")) => {
            let is_source = matches!(back(1), Some(TokenKind::Word(word)) if BEFORE_SOURCE.contains(&word.as_str()));
            matches!(word.as_str(), "CAST" | "DECIMAL") || !is_reserved(word) && !is_source
        }
        _ => false,
    }
}
