//! A script: its statements, and its mistakes.

use super::ast::{Statement, StatementKind};
use super::lexer::{self, Token, TokenKind};
use super::parser::Parser;
use super::{Span, Variables};
use crate::SqlError;

/// What [`parse`] found.
#[derive(Debug, Clone, Default)]
pub struct Script {
    /// The statements that are well formed, in order.
    pub statements: Vec<Statement>,
    /// One error for each of the others, in order.
    pub errors: Vec<SqlError>,
    /// The streams and tables that those others set out to create. A later statement that cannot
    /// find one of them has no mistake of its own.
    pub spoiled_sources: Vec<String>,
}

/// Parses a script, whose last `;` may be left out. `DEFINE` and `UNDEFINE` change `variables`.
pub fn parse(text: &str, variables: &mut Variables) -> Script {
    let mut script = Script::default();
    let tokens = lexer::tokens(text);
    for written in tokens.split(|token| token.kind == TokenKind::Symbol(";")) {
        let (Some(first), Some(last)) = (written.first(), written.last()) else {
            continue;
        };
        match statement(written, first.span.to(last.span), variables) {
            Ok(statement) => script.statements.push(statement),
            Err(error) => {
                script.errors.push(error);
                script.spoiled_sources.extend(created_name(written));
            }
        }
    }
    script
}

fn statement(
    written: &[Token],
    span: Span,
    variables: &mut Variables,
) -> Result<Statement, SqlError> {
    let mut tokens = Vec::with_capacity(written.len());
    for token in written {
        variables.substitute(token, &mut tokens)?;
    }
    let kind = Parser::new(&tokens, span).statement(variables)?;
    if let StatementKind::Set { name, value } = &kind
        && name.value == "ksql.variable.substitution.enable"
    {
        variables.disabled = value
            .as_ref()
            .is_some_and(|text| text.value.eq_ignore_ascii_case("false"));
    }
    let words: Vec<String> = tokens.iter().map(|token| token.kind.to_string()).collect();
    Ok(Statement {
        kind,
        span,
        normalised: words.join(" "),
    })
}

/// The name after `CREATE ... STREAM|TABLE [IF NOT EXISTS]`.
fn created_name(tokens: &[Token]) -> Option<String> {
    const OPENING: [&str; 9] = [
        "CREATE", "OR", "REPLACE", "SOURCE", "STREAM", "TABLE", "IF", "NOT", "EXISTS",
    ];
    if !matches!(&tokens.first()?.kind, TokenKind::Word(word) if word == "CREATE") {
        return None;
    }
    tokens.iter().find_map(|token| match &token.kind {
        TokenKind::Word(word) if OPENING.contains(&word.as_str()) => None,
        TokenKind::Word(name) | TokenKind::Quoted(name) => Some(name.clone()),
        _ => None,
    })
}
