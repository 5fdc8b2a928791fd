//! A bound on what shorthands add to a script: variables, named types, and whatever the parser copies.
//!
//! All of a script's statements are held at once, so they share it.

use std::fmt::{self, Write};

use super::Span;
use super::ast::Expr;
use crate::SqlError;

const MAX_MIB: usize = 256;
/// About what one node of a tree takes.
const NODE_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Growth {
    bytes: usize,
}

impl Growth {
    pub(super) fn add_bytes(&mut self, bytes: usize, span: Span) -> Result<(), SqlError> {
        self.bytes = self.bytes.saturating_add(bytes);
        if bytes > 0 && self.bytes > MAX_MIB << 20 {
            let message = format!(
                "written out in full, this script grows by more than the limit of {MAX_MIB} MiB"
            );
            return Err(SqlError::mistake(message, span));
        }
        Ok(())
    }

    pub(super) fn add_nodes(&mut self, count: usize, span: Span) -> Result<(), SqlError> {
        self.add_bytes(count.saturating_mul(NODE_BYTES), span)
    }

    /// Copies an expression, and counts the copy.
    pub(super) fn copy(&mut self, expr: &Expr) -> Result<Expr, SqlError> {
        // This text has all of the tree's nodes, names and literals, and is about as large.
        let mut length = Length(0);
        write!(length, "{expr:?}").expect("counting cannot fail");
        self.add_bytes(length.0, expr.span).map(|()| expr.clone())
    }
}

struct Length(usize);

impl Write for Length {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text.len();
        Ok(())
    }
}
