//! A recursive-descent parser for one statement.
//!
//! The parser notes every keyword and symbol that it tries at a token. When nothing fits, those
//! are what the error lists, and what a mistyped word is compared with.

mod admin;
mod as_of;
mod definition;
mod delete;
mod expr;
mod limits;
mod order;
mod over;
mod primary;
mod query;
mod statement;
mod subquery;
mod types;
mod window;

use std::sync::Arc;

use super::ast::{Clause, Ident, Subquery};
use super::growth::Growth;
use super::keywords::is_reserved;
use super::lexer::{Token, TokenKind};
use super::{Aliases, Span};
use crate::SqlError;
use crate::error::nearest;

type Result<T> = std::result::Result<T, SqlError>;

/// How deep an expression or a type may be. Every later stage relies on this to recurse safely.
const MAX_DEPTH: usize = 100;

pub(super) struct Parser<'a> {
    tokens: &'a [Token],
    /// The script, which has the case that bare words have lost.
    text: &'a str,
    aliases: &'a Aliases,
    end: Token,
    position: usize,
    depth: usize,
    growth: &'a mut Growth,
    /// The keywords and symbols tried so far, each with the position at which it was tried.
    tried: Vec<(usize, &'static str)>,
    /// The queries that the enclosing `WITH` clauses have named, the innermost last.
    named: Vec<(Ident, Arc<Subquery>)>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(
        tokens: &'a [Token],
        whole: Span,
        text: &'a str,
        aliases: &'a Aliases,
        growth: &'a mut Growth,
    ) -> Self {
        let span = Span {
            start: whole.end,
            end: whole.end,
        };
        Self {
            tokens,
            text,
            aliases,
            end: Token {
                kind: TokenKind::End,
                span,
            },
            position: 0,
            depth: 0,
            growth,
            tried: Vec::new(),
            named: Vec::new(),
        }
    }

    fn token(&self, position: usize) -> &Token {
        self.tokens.get(position).unwrap_or(&self.end)
    }

    fn peek(&self) -> &TokenKind {
        &self.token(self.position).kind
    }

    fn span(&self) -> Span {
        self.token(self.position).span
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.token(self.position.saturating_sub(1)).span)
    }

    fn advance(&mut self) -> Span {
        let span = self.span();
        self.tried
            .retain(|(position, _)| *position == self.position);
        self.position += 1;
        span
    }

    /// Whether the token `distance` ahead is this keyword or symbol.
    fn ahead(&self, distance: usize, text: &str) -> bool {
        match &self.token(self.position + distance).kind {
            TokenKind::Word(word) => word == text,
            TokenKind::Symbol(symbol) => *symbol == text,
            _ => false,
        }
    }

    fn at(&self, text: &str) -> bool {
        self.ahead(0, text)
    }

    /// Takes this keyword or symbol if it is next, without offering it in an error.
    fn eat_quietly(&mut self, text: &str) -> bool {
        let found = self.at(text);
        self.position += usize::from(found);
        found
    }

    fn eat(&mut self, text: &'static str) -> bool {
        self.tried.push((self.position, text));
        let found = self.at(text);
        if found {
            self.advance();
        }
        found
    }

    fn expect(&mut self, text: &'static str) -> Result<()> {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.none_fits())
        }
    }

    /// Takes several keywords, if the first is next.
    fn eat_phrase(&mut self, first: &'static str, rest: &[&'static str]) -> Result<bool> {
        if !self.eat(first) {
            return Ok(false);
        }
        rest.iter().try_for_each(|word| self.expect(word))?;
        Ok(true)
    }

    fn tried_at(&self, position: usize) -> Vec<&'static str> {
        let mut texts = Vec::new();
        for (_, text) in self.tried.iter().filter(|(at, _)| *at == position) {
            if !texts.contains(text) {
                texts.push(*text);
            }
        }
        texts
    }

    /// The error for a token that is none of those tried.
    fn none_fits(&self) -> SqlError {
        let shown = |text: &str| {
            if text.starts_with(char::is_alphabetic) {
                text.to_owned()
            } else {
                format!("`{text}`")
            }
        };
        let mut options: Vec<String> = self
            .tried_at(self.position)
            .into_iter()
            .map(shown)
            .collect();
        let last = options.pop().unwrap_or_default();
        if options.is_empty() {
            self.expected(&last)
        } else {
            self.expected(&format!("{} or {last}", options.join(", ")))
        }
    }

    /// The keyword that the word at `position` is probably a slip for.
    fn slip_at(&self, position: usize, keywords: &[&'static str]) -> Option<&'static str> {
        let TokenKind::Word(word) = &self.token(position).kind else {
            return None;
        };
        if is_reserved(word) && position != self.position || keywords.contains(&word.as_str()) {
            return None;
        }
        nearest(word, keywords.iter().copied())
    }

    fn expected(&self, wanted: &str) -> SqlError {
        let found = match self.peek() {
            TokenKind::Symbol(symbol) => format!("`{symbol}`"),
            other => other.to_string(),
        };
        let error = SqlError::mistake(format!("expected {wanted}, but found {found}"), self.span());
        if let Some(keyword) = self.slip_at(self.position, &self.tried_at(self.position)) {
            return error.with_label(format!("did you mean {keyword}?"));
        }
        if ["CREATE", "INSERT", "SELECT", "COPY", "DROP"]
            .iter()
            .any(|word| self.at(word))
            && self.tried_at(self.position).contains(&";")
        {
            return error.with_label("is a `;` missing before this?");
        }
        error
    }

    fn at_name(&self) -> bool {
        match self.peek() {
            TokenKind::Word(word) => !is_reserved(word),
            other => matches!(other, TokenKind::Quoted(_)),
        }
    }

    fn name(&mut self, wanted: &str) -> Result<Ident> {
        match self.peek() {
            TokenKind::Word(word) if is_reserved(word) => Err(self
                .expected(wanted)
                .with_label("a reserved word")
                .with_help(format!(
                    "to use it as a name, write it in backticks: `{word}`"
                ))),
            TokenKind::Word(name) | TokenKind::Quoted(name) => {
                let name = name.clone();
                Ok(Ident {
                    name,
                    span: self.advance(),
                })
            }
            _ => Err(self.expected(wanted)),
        }
    }

    fn string(&mut self, wanted: &str) -> Result<Clause<String>> {
        match self.peek() {
            TokenKind::String(text) => {
                let value = text.clone();
                Ok(Clause {
                    value,
                    span: self.advance(),
                })
            }
            _ => Err(self.expected(&format!("{wanted} in single quotes"))),
        }
    }

    fn whole_number<T: std::str::FromStr>(&mut self) -> Result<T> {
        match self.peek() {
            TokenKind::Number(digits) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                let number = digits
                    .parse()
                    .map_err(|_| SqlError::mistake("this number is too large", self.span()))?;
                self.advance();
                Ok(number)
            }
            _ => Err(self.expected("a whole number")),
        }
    }

    /// Runs `parse`, and notes what it covered.
    fn spanned<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<Clause<T>> {
        let start = self.span();
        let value = parse(self)?;
        Ok(Clause {
            value,
            span: self.since(start),
        })
    }

    /// One item or more, with commas between.
    fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.list_within(limits::MAX_LIST_ITEMS, item)
    }

    /// One item or more, in parentheses.
    fn parenthesised<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = self.list(item)?;
        self.expect(")")?;
        Ok(items)
    }

    /// Any number of items, and then `close`.
    fn list_until<T>(
        &mut self,
        close: &'static str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let items = if self.at(close) {
            Vec::new()
        } else {
            self.list(item)?
        };
        self.expect(close)?;
        Ok(items)
    }

    /// Runs `parse` one level deeper.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep(self.span()));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Fails if `word` is next, since it begins a feature that Millbeck lacks.
    fn refuse(&self, word: &str, feature: &str) -> Result<()> {
        if self.at(word) {
            return Err(SqlError::unsupported(feature, self.span()));
        }
        Ok(())
    }
}

fn too_deep(span: Span) -> SqlError {
    SqlError::mistake(
        format!("this is nested more than {MAX_DEPTH} levels deep"),
        span,
    )
}
