//! The steps of a continuous query, with every name resolved and every expression compiled.
//!
//! Between steps a record is a key, as bytes in a known format, and a flat row that holds only the
//! columns which the query uses.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::catalog::{Column, KeyWindow, RecordPart, Source};
use crate::expr::Compiled;
use crate::functions::Aggregate;
use crate::syntax::ast::{SourceKind, WindowShape};

/// A continuous query. Its steps take effect in the order of these fields.
#[derive(Debug)]
#[non_exhaustive]
pub struct QueryPlan {
    pub(crate) scan: Scan,
    pub(crate) joins: Vec<Arc<TableJoin>>,
    pub(crate) filter: Option<Compiled>,
    pub(crate) regroup: Regroup,
    /// `None` leaves the row as it is.
    pub(crate) projection: Option<Vec<Compiled>>,
    /// The key after the last step.
    pub(crate) key: RecordPart,
    /// The window in that key.
    pub(crate) window: Option<KeyWindow>,
    /// Whether the result is a stream or a table.
    pub kind: SourceKind,
    /// Set if the query has a window, and its rows' times come from no column.
    pub untimed_window: Option<UntimedWindow>,
}

impl QueryPlan {
    /// The plan that reads a source's value columns, and does nothing more.
    pub(crate) fn whole(source: &Arc<Source>) -> Self {
        Self {
            scan: Scan {
                source: Arc::clone(source),
                columns: source.value_columns().collect(),
            },
            joins: Vec::new(),
            filter: None,
            regroup: Regroup::Keep,
            projection: None,
            key: source.key.clone(),
            window: source.window,
            kind: source.kind,
            untimed_window: None,
        }
    }

    /// The streams and tables that it reads, from the left.
    pub fn sources(&self) -> impl Iterator<Item = &Arc<Source>> {
        std::iter::once(&self.scan.source).chain(self.joins.iter().map(|join| &join.table.source))
    }

    /// Whether it has a `WINDOW`.
    pub fn is_windowed(&self) -> bool {
        self.aggregation()
            .is_some_and(|aggregation| aggregation.window.is_some())
    }

    /// Whether any of its records go through a repartition topic.
    pub fn shuffles(&self) -> bool {
        self.joins.iter().any(|join| join.shuffles)
            || self.aggregation().is_some_and(|step| step.shuffles)
    }

    pub(crate) fn aggregation(&self) -> Option<&Arc<Aggregation>> {
        match &self.regroup {
            Regroup::GroupBy(aggregation) => Some(aggregation),
            _ => None,
        }
    }
}

/// A window over a stream that has no `TIMESTAMP` property.
#[derive(Debug, Clone)]
pub struct UntimedWindow {
    /// The declared stream that the rows first came from.
    pub stream: Arc<Source>,
    /// A `TIMESTAMP` column of it, if it has one.
    pub suggestion: Option<String>,
}

/// Reads a source.
#[derive(Debug, Clone)]
pub(crate) struct Scan {
    pub source: Arc<Source>,
    /// The row's columns, in their natural order.
    pub columns: Vec<Column>,
}

/// Appends a table's row to each row of a stream.
#[derive(Debug)]
pub(crate) struct TableJoin {
    pub table: Scan,
    /// Whether a row with no match is kept.
    pub is_left: bool,
    /// The stream's side of the condition, unless the records already have the table's key.
    pub new_key: Option<Compiled>,
    /// Whether the stream must be shuffled to meet the table's partitions.
    pub shuffles: bool,
    /// The places in the row that no later step reads, and which need not cross the shuffle.
    pub spent: Vec<usize>,
}

/// What becomes of the key.
#[derive(Debug)]
pub(crate) enum Regroup {
    Keep,
    PartitionBy {
        keys: Arc<[Compiled]>,
        /// For each, whether it can be computed for a record whose value is null.
        from_key_alone: Vec<bool>,
    },
    GroupBy(Arc<Aggregation>),
}

/// `GROUP BY`, with its window and `HAVING`.
///
/// `HAVING` and the projection see a row of the calls' results, then the window's bounds if there
/// is a window, and then the key's columns if `reads_key`.
#[derive(Debug)]
pub(crate) struct Aggregation {
    /// The grouping expressions, if there is a shuffle.
    pub keys: Vec<Compiled>,
    /// False if the records already have that key.
    pub shuffles: bool,
    /// The calls' arguments, end to end: all of a row that crosses the shuffle.
    pub arguments: Vec<Compiled>,
    pub calls: Vec<AggregateCall>,
    pub window: Option<Window>,
    pub reads_key: bool,
    pub having: Option<Compiled>,
}

pub(crate) struct AggregateCall {
    pub function: Arc<dyn Aggregate>,
    /// Its part of [`Aggregation::arguments`].
    pub arguments: Range<usize>,
    /// Its part of a group's state.
    pub state: Range<usize>,
}

impl fmt::Debug for AggregateCall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{:?} -> {}",
            self.arguments,
            self.function.result_type()
        )
    }
}

/// A window with its defaults filled in.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub shape: WindowShape,
    pub grace_ms: i64,
    /// `None` keeps every window.
    pub retention_ms: Option<i64>,
    pub emit_final: bool,
}
