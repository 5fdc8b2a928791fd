//! A `SELECT` that has been planned, and whose rows its caller's thread then passes on.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use millbeck_formats::{Field, Row, Value};

use super::pull::{self, Pull};
use super::push::OpenPush;
use super::{Client, Result};
use crate::SqlError;
use crate::engine::RowSink;
use crate::plan::{Plan, PullQuery};
use crate::syntax::ast::{ColumnRole, SelectItem, Statement, StatementKind};

/// A query that is ready to give rows. Dropping it ends it.
pub struct Query {
    pub(super) header: Header,
    pub(super) limit: Option<u64>,
    pub(super) cancel: Cancel,
    pub(super) rows: Rows,
}

pub(super) enum Rows {
    Pull(Box<Pull>),
    Push(Box<OpenPush>),
    Constants(Row),
}

/// What a query's rows look like.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Header {
    /// The query's id, by which a push query can be ended.
    pub id: String,
    /// Where its rows come from.
    pub kind: QueryKind,
    /// Its columns.
    pub columns: Vec<Field>,
    /// The same, as ksqlDB prints them.
    pub schema: String,
    /// For each column, whether it is a part of a table's key.
    pub is_key: Vec<bool>,
    /// If a later row can replace an earlier one, the columns by which it says which.
    pub identity: Option<Vec<usize>>,
}

/// Columns in one line, with `KEY` after those that are marked.
pub(super) fn schema_text(columns: &[Field], is_marked: impl Fn(usize) -> bool) -> String {
    let marked =
        |(index, column)| format!("{column}{}", if is_marked(index) { " KEY" } else { "" });
    columns
        .iter()
        .enumerate()
        .map(marked)
        .collect::<Vec<_>>()
        .join(", ")
}

/// For `*`, ksqlDB lists a table's header columns before its values, although the rows have them after.
pub(super) fn strict_schema(query: &PullQuery, statement: &Statement) -> String {
    let (source, is_key) = (query.source(), |index| query.is_key(index));
    let is_star = matches!(&statement.kind, StatementKind::Select(select) if matches!(select.select.value[..], [SelectItem::AllColumns { .. }]));
    if !is_star || source.headers.is_empty() {
        return schema_text(&query.columns, is_key);
    }
    let key_count = query.columns.len() - source.value_columns().count();
    let headers = source.headers.iter().map(|column| {
        let role = ColumnRole::Header(column.header.clone()).to_sql();
        format!("{} {}", column.field, role.unwrap_or_default())
    });
    let values = source.value.columns.iter().map(ToString::to_string);
    let all = [schema_text(&query.columns[..key_count], is_key)]
        .into_iter()
        .chain(headers)
        .chain(values);
    all.collect::<Vec<_>>().join(", ")
}

/// Where a query's rows come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueryKind {
    /// A table, as it stands.
    TablePull,
    /// A stream, up to its present end.
    StreamPull,
    /// Records as they arrive.
    Push,
}

/// Why a query has no more rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It has given all.
    Complete,
    /// It has given as many as its `LIMIT`.
    LimitReached,
    /// It has been terminated.
    Cancelled,
}

/// Tells whether a query has been terminated, which a sink that is waiting should ask now and then.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Whether it has.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub(super) fn cancel(&self) {
        self.0.store(true, Relaxed);
    }
}

impl Client {
    /// Plans a `SELECT`. A push query sees every record that is written after this returns.
    pub fn query(&self, statement: &Statement) -> Result<Query, Vec<SqlError>> {
        let (plan, session) = self.plan(statement)?;
        let opened = match plan {
            Plan::Pull(query) => Pull::open(&self.service, query, statement, session),
            Plan::Push(query) => OpenPush::open(&self.service, &query, statement, &session),
            Plan::Constants { columns, row } => Ok(Query::of_constants(columns, row)),
            _ => Err(SqlError::mistake(
                "this statement is not a SELECT",
                statement.span,
            )),
        };
        Ok(opened.map_err(|error| error.or_at(statement.span))?)
    }
}

impl Query {
    fn of_constants(columns: Vec<Field>, row: Row) -> Self {
        Self {
            header: Header {
                id: pull::new_id(),
                kind: QueryKind::TablePull,
                schema: schema_text(&columns, |_| false),
                is_key: vec![false; columns.len()],
                columns,
                identity: None,
            },
            limit: None,
            cancel: Cancel::default(),
            rows: Rows::Constants(row),
        }
    }

    /// Its id and columns.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The signal that it has been terminated.
    pub fn cancel(&self) -> Cancel {
        self.cancel.clone()
    }

    /// Gives `sink` its rows. An error of the sink's ends it.
    pub fn run(self, sink: &mut dyn RowSink) -> Result<Ending> {
        let mut counted = Counted::new(sink, self.limit);
        let outcome = match self.rows {
            _ if counted.is_full() => Ok(()),
            Rows::Pull(pull) => pull.run(&mut counted),
            Rows::Push(push) => push.run(&mut counted),
            Rows::Constants(row) => (&mut counted).row(&row).map_err(SqlError::runtime),
        };
        match outcome {
            _ if self.cancel.is_cancelled() => Ok(Ending::Cancelled),
            Ok(()) if counted.is_full() => Ok(Ending::LimitReached),
            other => other.map(|()| Ending::Complete),
        }
    }
}

/// A sink, and the number of rows that it has been given.
pub(super) struct Counted<'a> {
    sink: &'a mut dyn RowSink,
    limit: Option<u64>,
    pub rows: Arc<AtomicU64>,
}

impl<'a> Counted<'a> {
    pub(super) fn new(sink: &'a mut dyn RowSink, limit: Option<u64>) -> Self {
        Self {
            sink,
            limit,
            rows: Arc::default(),
        }
    }

    pub(super) fn count(&self) -> u64 {
        self.rows.load(Relaxed)
    }

    pub(super) fn is_full(&self) -> bool {
        self.limit.is_some_and(|limit| self.count() >= limit)
    }
}

impl RowSink for &mut Counted<'_> {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        self.rows.fetch_add(1, Relaxed);
        self.sink.row(values)
    }

    fn deletion(&mut self, values: &[Value]) -> io::Result<()> {
        self.rows.fetch_add(1, Relaxed);
        self.sink.deletion(values)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
