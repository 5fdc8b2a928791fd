//! A script: its statements, and its mistakes.

use std::ops::Range;

use super::ast::{Statement, StatementKind};
use super::growth::Growth;
use super::lexer::{self, Token, TokenKind, Tokens};
use super::parser::Parser;
use super::{Aliases, MAX_STATEMENT_BYTES, Span, Variables};
use crate::SqlError;
use crate::error::MAX_ERRORS;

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
    parse_with(text, variables, &Aliases::new())
}

/// As [`parse`], where some types already have names.
pub fn parse_with(text: &str, variables: &mut Variables, aliases: &Aliases) -> Script {
    let (mut script, mut aliases) = (Script::default(), aliases.clone());
    let mut reader = Reader::new(text, 0..text.len());
    while script.errors.len() < MAX_ERRORS
        && let Some(read) = reader.next(variables, &aliases)
    {
        match read {
            Ok(statement) => {
                note_alias(&statement.kind, &mut aliases);
                script.statements.push(statement);
            }
            Err(error) => {
                script.errors.push(error);
                script.spoiled_sources.extend(created_name(&reader.last));
            }
        }
    }
    script
}

fn note_alias(statement: &StatementKind, aliases: &mut Aliases) {
    match statement {
        StatementKind::CreateType(create)
            if !(create.if_not_exists && aliases.contains_key(&create.name.name)) =>
        {
            aliases.insert(create.name.name.clone(), create.sql_type.clone());
        }
        StatementKind::DropType { name, .. } => drop(aliases.remove(&name.name)),
        _ => {}
    }
}

/// Parses statements one at a time, for a caller that runs each before it reads the next.
pub struct Reader<'a> {
    text: &'a str,
    tokens: Tokens<'a>,
    /// The tokens of the statement that was read last.
    last: Vec<Token>,
    growth: Growth,
    is_for_tool: bool,
}

impl<'a> Reader<'a> {
    /// Reads this part of `text`. Spans count from the start of the whole.
    pub fn new(text: &'a str, part: Range<usize>) -> Self {
        Self {
            text,
            tokens: lexer::tokens_from(&text[..part.end], part.start),
            last: Vec::new(),
            growth: Growth::default(),
            is_for_tool: false,
        }
    }

    /// Accepts `RUN SCRIPT` and the assertions of a test, which the caller then carries out.
    #[must_use]
    pub(crate) fn for_tool(self) -> Self {
        Self {
            is_for_tool: true,
            ..self
        }
    }

    /// The next statement, or its mistake. `DEFINE` and `UNDEFINE` change `variables`.
    pub fn next(
        &mut self,
        variables: &mut Variables,
        aliases: &Aliases,
    ) -> Option<Result<Statement, SqlError>> {
        let is_end = |token: &Token| token.kind == TokenKind::Symbol(";");
        let first = self.tokens.find(|token| !is_end(token))?;
        let rest = self.tokens.by_ref().take_while(|token| !is_end(token));
        let (start, mut length) = (first.span, 0);
        self.last.clear();
        for token in std::iter::once(first).chain(rest) {
            length += token.len_bytes();
            if length <= MAX_STATEMENT_BYTES {
                self.last.push(token);
            }
        }
        if length > MAX_STATEMENT_BYTES {
            return Some(Err(too_long(start)));
        }
        Some(self.statement(variables, aliases))
    }

    fn statement(
        &mut self,
        variables: &mut Variables,
        aliases: &Aliases,
    ) -> Result<Statement, SqlError> {
        let written = &self.last;
        let span = written[0].span.to(written[written.len() - 1].span);
        let (mut tokens, mut length) = (Vec::with_capacity(written.len()), 0);
        for token in written {
            let before = tokens.len();
            variables.substitute(token, &mut tokens)?;
            let filled: usize = tokens[before..].iter().map(Token::len_bytes).sum();
            self.growth
                .add_bytes(filled.saturating_sub(token.len_bytes()), token.span)?;
            length += filled;
            if length > MAX_STATEMENT_BYTES {
                return Err(too_long(written[0].span));
            }
        }
        let parser = Parser::new(&tokens, span, self.text, aliases, &mut self.growth);
        let statement = parser.whole_statement(variables, self.is_for_tool)?;
        if let StatementKind::Set { name, value } = &statement.kind {
            variables.note_setting(&name.value, value.as_ref().map(|text| text.value.as_str()));
        }
        Ok(statement)
    }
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

fn too_long(start: Span) -> SqlError {
    let limit_mib = MAX_STATEMENT_BYTES >> 20;
    SqlError::mistake(
        format!("this statement is longer than the limit of {limit_mib} MiB"),
        start,
    )
    .with_help("split it, or load its rows from a file with COPY")
}
