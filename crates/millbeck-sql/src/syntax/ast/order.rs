//! `ORDER BY`.

use std::fmt;

use super::Expr;

/// `expr [ASC | DESC] [NULLS FIRST | NULLS LAST]`.
#[derive(Debug, Clone, PartialEq)]
pub struct SortKey {
    /// What is compared.
    pub expr: Expr,
    /// Whether the greatest comes first.
    pub is_descending: bool,
    /// Otherwise nulls come last, in either direction.
    pub nulls_first: bool,
}

impl fmt::Display for SortKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.is_descending { " DESC" } else { "" };
        let nulls = if self.nulls_first { " NULLS FIRST" } else { "" };
        write!(formatter, "{}{direction}{nulls}", self.expr)
    }
}
