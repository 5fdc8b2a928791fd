//! What a statement comes to: the planner's output.

use std::sync::Arc;

use millbeck_formats::files::FileOptions;
use millbeck_formats::{Field, Row, SqlType};

use super::access::Access;
use super::finish::Finish;
use super::steps::{QueryPlan, Scan};
use crate::catalog::{Column, Source};
use crate::expr::Compiled;
use crate::syntax::Span;
use crate::syntax::ast::{Await, Clause, ControlAction, Inspection, Print, SourceKind};

/// What to do for one statement. [`Catalog::apply`](crate::catalog::Catalog::apply) makes its
/// change to the catalogue, and the rest is the engine's.
#[derive(Debug)]
pub enum Plan {
    /// Nothing: `DEFINE`, or an `IF [NOT] EXISTS` that did not hold.
    Nothing,
    /// `SET`, or without a value `UNSET`. [`Settings::set`](super::Settings::set) takes those that
    /// concern the planner.
    Set {
        /// The setting.
        name: Clause<String>,
        /// Its new value.
        value: Option<Clause<String>>,
    },
    /// Declare a stream or table, in place of any of its name, and create its topic if that is
    /// missing.
    Declare(Arc<Source>),
    /// A declared stream or table now has these columns.
    Alter(Arc<Source>),
    /// `CREATE TYPE`, or without a type `DROP TYPE`.
    NameType {
        /// The name.
        name: String,
        /// What it stands for.
        sql_type: Option<SqlType>,
    },
    /// `TERMINATE`, `PAUSE` or `RESUME`.
    Control {
        /// Which of them.
        action: ControlAction,
        /// The queries, of which `ALL` may find none.
        queries: Vec<Arc<PersistentQuery>>,
    },
    /// `SHOW`, `DESCRIBE`, or `EXPLAIN`. What it names exists.
    Inspect(Inspection),
    /// `PRINT`.
    Print(Print),
    /// `ASSERT TOPIC|SCHEMA`.
    Await(Await),
    /// The first half of `CREATE ... FROM 'file'`: infer the file's columns, and then call
    /// [`Planner::plan_inferred`](super::Planner::plan_inferred).
    Infer {
        /// The file, or `-`.
        path: Clause<String>,
        /// How to read it.
        options: FileOptions,
    },
    /// The second half: declare the source as for [`Plan::Declare`], and load the file.
    DeclareAndLoad(Transfer),
    /// `COPY ... FROM`.
    Load(Transfer),
    /// `COPY ... TO`: write the rows of a pull query to a file.
    Export {
        /// All rows of the source.
        rows: Arc<PullQuery>,
        /// The file, or `-`.
        path: Clause<String>,
        /// How to write it.
        options: FileOptions,
    },
    /// `INSERT ... VALUES`.
    Insert {
        /// The stream or table.
        target: Arc<Source>,
        /// At least one row.
        rows: Vec<InsertedRow>,
    },
    /// Start a persistent query, and create its sink's topic if that is missing. If there is a query
    /// of its id, it takes that one's place, state and offsets.
    Start(Arc<PersistentQuery>),
    /// Run a query for as long as someone listens.
    Push(Arc<PushQuery>),
    /// Answer from what is there now.
    Pull(Arc<PullQuery>),
    /// Give one row, which needs no source.
    Constants {
        /// Its columns.
        columns: Vec<Field>,
        /// Their values.
        row: Row,
    },
    /// Forget a stream or table.
    Drop {
        /// The source.
        source: Arc<Source>,
        /// The query that made it, which is to be stopped.
        query: Option<Arc<PersistentQuery>>,
        /// `DELETE TOPIC`.
        delete_topic: bool,
    },
}

impl Plan {
    /// The queries that this plan ends for good, whose state is to be deleted.
    pub(crate) fn ended_queries(&self) -> &[Arc<PersistentQuery>] {
        match self {
            Self::Drop { query, .. } => query.as_slice(),
            Self::Control {
                action: ControlAction::Terminate,
                queries,
            } => queries,
            _ => &[],
        }
    }

    /// The stream or table that this plan adds, whose topic must then exist.
    pub fn new_source(&self) -> Option<&Arc<Source>> {
        match self {
            Self::Declare(source) | Self::DeclareAndLoad(Transfer { source, .. }) => Some(source),
            Self::Start(query) if query.creates_sink => Some(&query.sink),
            _ => None,
        }
    }
}

/// A file to load.
#[derive(Debug, Clone)]
pub struct Transfer {
    /// Where its rows go.
    pub source: Arc<Source>,
    /// The source's key columns and then its value columns, under their names in the file.
    pub fields: Vec<Field>,
    /// The file, or `-`.
    pub path: Clause<String>,
    /// How to read it.
    pub options: FileOptions,
}

/// One row of `INSERT ... VALUES`.
#[derive(Debug, Clone, PartialEq)]
pub struct InsertedRow {
    /// The key columns and then the value columns.
    pub values: Row,
    /// `ROWTIME`, if it was given.
    pub time_ms: Option<i64>,
    /// Whether the record's value is null.
    pub is_deletion: bool,
    /// Where it was written.
    pub span: Span,
}

/// A query that runs until its sink is dropped.
#[derive(Debug)]
#[non_exhaustive]
pub struct PersistentQuery {
    /// Such as `CSAS_LATE_0`.
    pub id: String,
    /// What it writes.
    pub sink: Arc<Source>,
    /// Whether it comes from a `CREATE`, and not from `INSERT INTO ... SELECT`.
    pub creates_sink: bool,
    /// Its steps. The projection gives the sink's value columns.
    pub plan: QueryPlan,
    /// Where it keeps the records that it cannot use.
    pub side_topics: super::SideTopics,
}

impl PersistentQuery {
    /// False for the query of a `SOURCE TABLE`, which only keeps its sink in a store.
    pub fn writes(&self) -> bool {
        !self.sink.read_only
    }
}

/// A `SELECT ... EMIT`.
#[derive(Debug)]
#[non_exhaustive]
pub struct PushQuery {
    /// The columns of its rows.
    pub columns: Vec<Field>,
    /// `LIMIT`. Deletions count.
    pub limit: Option<u64>,
    /// Its steps. The projection gives all of `columns`.
    pub plan: QueryPlan,
    /// For each column, the part of the key that it is, which is all that a deletion can show.
    pub(crate) key_parts: Vec<Option<Column>>,
}

/// A `SELECT` without `EMIT`.
#[derive(Debug)]
#[non_exhaustive]
pub struct PullQuery {
    /// The columns of its rows.
    pub columns: Vec<Field>,
    /// `LIMIT`.
    pub limit: Option<u64>,
    /// Where the rows are.
    pub from: PullFrom,
    pub(crate) access: Access,
    pub(crate) scan: Scan,
    pub(crate) filter: Option<Compiled>,
    /// What is taken from each row that passes, where that row is kept.
    pub(crate) projection: Vec<Compiled>,
    /// What is done with those, once they are together.
    pub(crate) finish: Finish,
}

impl PushQuery {
    /// The columns that tell a table's rows apart, if all parts of its key are selected.
    pub fn key_columns(&self) -> Option<Vec<usize>> {
        let key = &self.plan.root.key;
        let keys = (0..key.part.columns.len()).map(Column::Key);
        let position = |part| self.key_parts.iter().position(|found| *found == Some(part));
        let mut columns: Vec<Option<usize>> = keys.map(position).collect();
        // A key's windows never share a start, or an end.
        let bound = position(Column::WindowStart).or(position(Column::WindowEnd));
        columns.extend(key.window.map(|_| bound));
        let columns = columns.into_iter().collect::<Option<_>>();
        columns.filter(|_| self.plan.kind == SourceKind::Table)
    }
}

impl PullQuery {
    /// If `WHERE` pins a table's key: the distinct keys outside which no row can match.
    pub fn keys(&self) -> Option<&[Row]> {
        self.access.keys.as_deref()
    }

    /// Whether ksqlDB's reply would mark this one of the [columns](Self::columns) `KEY`. It goes by
    /// the name: that of a table's key column, or of a window's bound.
    pub fn is_key(&self, index: usize) -> bool {
        let source = self.source();
        let column = self
            .columns
            .get(index)
            .and_then(|field| source.column(&field.name));
        source.kind == SourceKind::Table
            && matches!(
                column,
                Some(Column::Key(_) | Column::WindowStart | Column::WindowEnd)
            )
    }

    /// The stream or table that it reads.
    pub(crate) fn source(&self) -> &Arc<Source> {
        &self.scan.source
    }
}

/// Where a pull query finds its rows.
#[derive(Debug)]
pub enum PullFrom {
    /// In a stream's topic, from its start to its present end.
    Topic,
    /// In the store of the query that maintains the table.
    Query(Arc<PersistentQuery>),
    /// No running query keeps this table, so its topic must first be read into a store.
    Materialised,
}
