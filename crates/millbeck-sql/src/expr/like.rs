//! `LIKE`, whose wildcards do not match line breaks.

use millbeck_formats::{SqlType, Value};

use super::compiler::Compiler;
use super::{Compiled, EvalError, Meter};
use crate::SqlError;
use crate::syntax::ast::Expr;

impl Compiler<'_, '_> {
    pub(super) fn like(
        &mut self,
        value: &Expr,
        pattern: &Expr,
        escape: Option<char>,
    ) -> Result<Compiled, SqlError> {
        let value = self.expect(value, &SqlType::String)?;
        let pattern = self.expect(pattern, &SqlType::String)?;
        if let Some(Value::String(literal)) = pattern.as_literal() {
            let tokens = tokens(literal, escape);
            return Ok(Compiled::predicate(move |row, meter| {
                matches(text(&*value.read(row, meter)?)?, &tokens, meter)
            }));
        }
        Ok(Compiled::predicate(move |row, meter| {
            let (value, pattern) = (value.read(row, meter)?, pattern.read(row, meter)?);
            matches(text(&value)?, &tokens(text(&pattern)?, escape), meter)
        }))
    }
}

fn text(value: &Value) -> Result<&str, EvalError> {
    match value {
        Value::String(text) => Ok(text),
        _ => Err(EvalError::new(
            "LIKE on a null; give it a value with IFNULL",
        )),
    }
}

enum Token {
    Exactly(char),
    One,
    Many,
}

fn tokens(pattern: &str, escape: Option<char>) -> Vec<Token> {
    let mut characters = pattern.chars();
    let next = || {
        Some(match characters.next()? {
            character if Some(character) == escape => {
                Token::Exactly(characters.next().unwrap_or(character))
            }
            '_' => Token::One,
            '%' => Token::Many,
            character => Token::Exactly(character),
        })
    };
    std::iter::from_fn(next).collect()
}

/// At a mismatch only the last `%` need take more, so the time is at worst text times pattern.
fn matches(text: &str, mut tokens: &[Token], meter: &Meter<'_>) -> Result<bool, EvalError> {
    let is_wild =
        |character| !matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut rest = text.chars();
    let mut last_many = None;
    loop {
        let is_match = match tokens.split_off_first() {
            Some(Token::Exactly(expected)) => rest.next() == Some(*expected),
            Some(Token::One) => rest.next().is_some_and(is_wild),
            Some(Token::Many) => {
                last_many = Some((rest.clone(), tokens));
                true
            }
            None if rest.as_str().is_empty() => return Ok(true),
            None => false,
        };
        if !is_match {
            let Some((start, after)) = &mut last_many else {
                return Ok(false);
            };
            if !start.next().is_some_and(is_wild) {
                return Ok(false);
            }
            // What has matched since the `%` is tried again.
            meter.spend(after.len() - tokens.len())?;
            (rest, tokens) = (start.clone(), after);
        }
    }
}
