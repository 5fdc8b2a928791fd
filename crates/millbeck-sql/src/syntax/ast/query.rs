//! `SELECT`.

use super::{Expr, Ident};
use crate::syntax::Span;

/// A part of a statement, and where it was written.
#[derive(Debug, Clone)]
pub struct Clause<T> {
    /// What it says.
    pub value: T,
    /// Where, with its keywords.
    pub span: Span,
}

/// A `SELECT` and its clauses.
#[derive(Debug, Clone)]
pub struct Query {
    /// At least one item.
    pub select: Clause<Vec<SelectItem>>,
    /// The leftmost source.
    pub from: Relation,
    /// The joins, from the left.
    pub joins: Vec<Join>,
    /// `WINDOW`.
    pub window: Option<Clause<WindowClause>>,
    /// `WHERE`.
    pub filter: Option<Expr>,
    /// `GROUP BY`.
    pub group_by: Option<Clause<Vec<Expr>>>,
    /// `PARTITION BY`.
    pub partition_by: Option<Clause<Vec<Expr>>>,
    /// `HAVING`.
    pub having: Option<Expr>,
    /// `EMIT`. A top-level query without it is a pull query.
    pub emit: Option<Clause<Emit>>,
    /// `LIMIT`.
    pub limit: Option<Clause<u64>>,
}

impl Query {
    /// The streams and tables that it reads, from the left.
    pub(crate) fn source_names(&self) -> impl Iterator<Item = &Ident> {
        std::iter::once(&self.from.name).chain(self.joins.iter().map(|join| &join.right.name))
    }
}

/// One item after `SELECT`.
#[derive(Debug, Clone)]
pub enum SelectItem {
    /// `expr [[AS] alias]`.
    Expr {
        /// The value.
        expr: Expr,
        /// The column's name.
        alias: Option<Ident>,
    },
    /// `*` or `source.*`.
    AllColumns {
        /// The source or its alias.
        source: Option<Ident>,
        /// Where it was written.
        span: Span,
    },
    /// `expr->*`.
    AllFields(Expr),
}

/// A stream or table that a query reads.
#[derive(Debug, Clone)]
pub struct Relation {
    /// Its name in the catalogue.
    pub name: Ident,
    /// Its name in this query, if that is another.
    pub alias: Option<Ident>,
}

/// `JOIN right [WITHIN ...] ON condition`.
#[derive(Debug, Clone)]
pub struct Join {
    /// Which unmatched rows are kept.
    pub kind: Clause<JoinKind>,
    /// The new source.
    pub right: Relation,
    /// `WITHIN`.
    pub within: Option<Clause<Within>>,
    /// What follows `ON`.
    pub condition: Expr,
}

/// How close in time the rows of two streams must be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Within {
    /// How long before the left row the right one may be.
    pub before_ms: i64,
    /// How long after it.
    pub after_ms: i64,
    /// `GRACE PERIOD`.
    pub grace_ms: Option<i64>,
}

/// Which unmatched rows a join keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JoinKind {
    /// None.
    Inner,
    /// The left side's.
    Left,
    /// The right side's.
    Right,
    /// Both sides'.
    Full,
}

/// What follows `WINDOW`.
#[derive(Debug, Clone, Copy)]
pub struct WindowClause {
    /// How time is cut.
    pub shape: WindowShape,
    /// `RETENTION`.
    pub retention_ms: Option<i64>,
    /// `GRACE PERIOD`.
    pub grace_ms: Option<i64>,
}

/// How time is cut into windows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WindowShape {
    /// End to end.
    Tumbling {
        /// Each window's length.
        size_ms: i64,
    },
    /// Overlapping.
    Hopping {
        /// Each window's length.
        size_ms: i64,
        /// The time from one start to the next.
        advance_ms: i64,
    },
    /// Bursts of activity.
    Session {
        /// The longest silence within one session.
        gap_ms: i64,
    },
}

/// When results are emitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Emit {
    /// As they change.
    Changes,
    /// Once, when their window closes.
    Final,
}
