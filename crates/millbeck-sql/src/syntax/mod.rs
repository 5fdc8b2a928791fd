//! From text to statements.
//!
//! A script is cut into tokens, and those into statements at each `;`. Variables are then replaced
//! token for token, so a value can never add syntax, and every span still points into the text
//! that the user wrote. A mistake costs only its own statement.

mod aliases;
pub mod ast;
mod growth;
mod keywords;
mod layout;
mod lexemes;
mod lexer;
mod normalise;
mod parser;
mod script;
mod variables;

pub use aliases::Aliases;
pub(crate) use keywords::fold_name;
pub use keywords::{keywords, quote_name};
pub use layout::in_lines;
pub use lexemes::{Lexeme, lexemes, statement_spans};
pub use script::{Reader, Script, parse, parse_with};
pub use variables::Variables;

/// The most that a statement's tokens may come to, with its variables filled in.
const MAX_STATEMENT_BYTES: usize = 4 << 20;

/// A range of bytes in a script.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of `last`.
    #[must_use]
    pub fn to(self, last: Span) -> Span {
        Span {
            start: self.start,
            end: last.end.max(self.end),
        }
    }
}
