//! `${name}`.

use std::collections::BTreeMap;

use super::MAX_STATEMENT_BYTES;
use super::lexer::{self, Token, TokenKind};
use crate::SqlError;

/// A session's variables. Their names ignore case.
#[derive(Debug, Clone, Default)]
pub struct Variables {
    values: BTreeMap<String, String>,
    /// Set by `ksql.variable.substitution.enable`.
    disabled: bool,
}

impl Variables {
    /// Gives a variable a value, as `DEFINE` does.
    pub fn define(&mut self, name: &str, value: impl Into<String>) {
        self.values.insert(name.to_uppercase(), value.into());
    }

    /// Takes the one setting that is the parser's. `None` unsets it.
    pub(crate) fn note_setting(&mut self, name: &str, value: Option<&str>) {
        if name == "ksql.variable.substitution.enable" {
            self.disabled = value.is_some_and(|text| text.eq_ignore_ascii_case("false"));
        }
    }

    pub(super) fn undefine(&mut self, name: &str) {
        self.values.remove(&name.to_uppercase());
    }

    /// Each name, in upper case, and its value.
    pub fn all(&self) -> Vec<(String, String)> {
        self.values.clone().into_iter().collect()
    }

    fn get(&self, name: &str) -> Option<&str> {
        let value = self.values.get(&name.to_uppercase())?;
        (!self.disabled).then_some(value)
    }

    /// Adds `token` to `output`, with any variable filled in.
    pub(super) fn substitute(
        &self,
        token: &Token,
        output: &mut Vec<Token>,
    ) -> Result<(), SqlError> {
        let span = token.span;
        let kinds = match &token.kind {
            TokenKind::Invalid(error) => return Err(error.clone()),
            TokenKind::String(text) => vec![TokenKind::String(self.fill(text))],
            TokenKind::Variable(name) => {
                let Some(value) = self.get(name) else {
                    return Err(SqlError::mistake(
                        format!("the variable {name} is not defined"),
                        span,
                    )
                    .suggest(name, self.values.keys().filter(|_| !self.disabled))
                    .with_help(format!("give it a value first: DEFINE {name} = '...';")));
                };
                name_or_literal(value).ok_or_else(|| {
                    let message = format!(
                        "the variable {name} holds {value:?}, which is neither a name nor a literal"
                    );
                    SqlError::mistake(message, span)
                        .with_help(format!("to use it as text, write '${{{name}}}'"))
                })?
            }
            other => vec![other.clone()],
        };
        output.extend(kinds.into_iter().map(|kind| Token { kind, span }));
        Ok(())
    }

    /// Fills in the variables of a string. An undefined one stays, and values are not searched again.
    fn fill(&self, mut text: &str) -> String {
        let mut filled = String::new();
        // What is too long is left unfinished, for the reader to refuse.
        while filled.len() <= MAX_STATEMENT_BYTES
            && let Some((before, after)) = text.split_once("${")
        {
            filled.push_str(before);
            let up_to_next = after.split("${").next().unwrap_or_default();
            let known = up_to_next
                .find('}')
                .and_then(|end| Some((self.get(&after[..end])?, &after[end + 1..])));
            let (value, rest) = known.unwrap_or(("${", after));
            filled.push_str(value);
            text = rest;
        }
        filled + text
    }
}

/// The tokens of a value that is one name or one literal, and nothing more.
fn name_or_literal(value: &str) -> Option<Vec<TokenKind>> {
    let tokens = lexer::tokens(value);
    // A comment in the value would otherwise vanish without a word.
    let covered: usize = tokens
        .iter()
        .map(|token| token.span.end - token.span.start)
        .sum();
    if covered != value.trim().len() {
        return None;
    }
    let kinds: Vec<TokenKind> = tokens.into_iter().map(|token| token.kind).collect();
    match kinds.as_slice() {
        [TokenKind::Word(word)] if word == "TRUE" || word == "FALSE" => Some(kinds),
        [TokenKind::Word(word)] => Some(vec![TokenKind::Quoted(word.clone())]),
        [TokenKind::Quoted(_) | TokenKind::String(_) | TokenKind::Number(_)]
        | [TokenKind::Symbol("-"), TokenKind::Number(_)] => Some(kinds),
        _ => None,
    }
}
