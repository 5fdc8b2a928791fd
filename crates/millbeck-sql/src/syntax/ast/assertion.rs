//! What a test asserts.

use super::{Create, Ident, InsertValues};

/// An `ASSERT` of `millbeck test`.
#[derive(Debug, Clone)]
pub enum Assertion {
    /// `ASSERT VALUES source (columns) VALUES (...)`, or `ASSERT NULL VALUES source (columns) KEY (...)`:
    /// the next records are those that such an `INSERT` describes.
    Records(InsertValues),
    /// `ASSERT NO MORE VALUES source`.
    NoMore(Ident),
    /// `ASSERT STREAM|TABLE name (columns) WITH (...)`: the source is as this declaration says.
    Source(Create),
}
