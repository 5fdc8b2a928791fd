//! `SELECT`.

use std::sync::Arc;

use super::{Expr, Ident, SortKey, WindowClause};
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
    /// Where `DISTINCT` was written, if it was.
    pub distinct: Option<Span>,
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
    /// `QUALIFY`.
    pub qualify: Option<Expr>,
    /// `ORDER BY`.
    pub order_by: Option<Clause<Vec<SortKey>>>,
    /// `EMIT`. A top-level query without it is a pull query.
    pub emit: Option<Clause<Emit>>,
    /// `LIMIT`.
    pub limit: Option<Clause<u64>>,
}

impl Query {
    /// `SELECT * FROM from`.
    pub(crate) fn all_of(from: Relation) -> Self {
        let span = from.name.span;
        Self {
            select: Clause {
                value: vec![SelectItem::AllColumns { source: None, span }],
                span,
            },
            distinct: None,
            from,
            joins: Vec::new(),
            window: None,
            filter: None,
            group_by: None,
            partition_by: None,
            having: None,
            qualify: None,
            order_by: None,
            emit: None,
            limit: None,
        }
    }

    /// What follows `FROM` and each `JOIN`.
    pub(crate) fn relations(&self) -> impl Iterator<Item = &Relation> {
        std::iter::once(&self.from).chain(self.joins.iter().map(|join| &join.right))
    }

    /// The streams and tables that it and its subqueries read, from the left.
    pub(crate) fn source_names(&self) -> std::vec::IntoIter<&Ident> {
        let mut names = Vec::new();
        for relation in self.relations() {
            match &relation.subquery {
                Some(inner) => names.extend(inner.selects.iter().flat_map(Self::source_names)),
                None => names.push(&relation.name),
            }
        }
        names.into_iter()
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

/// A stream, table or subquery that a query reads.
#[derive(Debug, Clone)]
pub struct Relation {
    /// Its name in the catalogue, or in `WITH`.
    pub name: Ident,
    /// Its name in this query, if that is another.
    pub alias: Option<Ident>,
    /// What it stands for, unless it is in the catalogue.
    pub subquery: Option<Arc<Subquery>>,
}

/// A query in `FROM` or `WITH`.
#[derive(Debug)]
pub struct Subquery {
    /// One, or the parts of a `UNION ALL`.
    pub selects: Vec<Query>,
}

/// `FOR SYSTEM_TIME AS OF time [RETENTION ...] [GRACE PERIOD ...]`.
#[derive(Debug, Clone)]
pub struct AsOf {
    /// The time of the stream's row.
    pub time: Expr,
    /// How long the table's earlier rows are kept.
    pub retention_ms: Option<i64>,
    /// How long the stream's rows wait for late rows of the table.
    pub grace_ms: Option<i64>,
}

/// `JOIN right [FOR SYSTEM_TIME ...] [WITHIN ...] ON condition`.
#[derive(Debug, Clone)]
pub struct Join {
    /// Which unmatched rows are kept.
    pub kind: Clause<JoinKind>,
    /// The new source.
    pub right: Relation,
    /// `FOR SYSTEM_TIME`.
    pub as_of: Option<Clause<AsOf>>,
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

/// When results are emitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Emit {
    /// As they change.
    Changes,
    /// Once, when their window closes.
    Final,
}
