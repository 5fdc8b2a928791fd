//! What `SHOW`, `DESCRIBE` and `EXPLAIN` find.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::QueryReport;
use crate::catalog::{DeclaredColumn, KeyWindow, Source};
use crate::functions::Function;
use crate::syntax::Aliases;
use crate::syntax::ast::SourceKind;

/// The result of a `SHOW`, `DESCRIBE` or `EXPLAIN`. [`Answer::tables`] lays it out for people.
#[derive(Clone)]
#[non_exhaustive]
pub enum Answer {
    /// `SHOW STREAMS|TABLES`.
    #[doc(hidden)]
    Sources {
        /// Which of the two.
        kind: SourceKind,
        /// By name.
        sources: Vec<Arc<Source>>,
    },
    /// `DESCRIBE name`.
    #[doc(hidden)]
    Description(SourceDescription),
    /// `DESCRIBE STREAMS|TABLES`, or `SHOW STREAMS|TABLES EXTENDED`.
    #[doc(hidden)]
    Descriptions(Vec<SourceDescription>),
    /// `SHOW QUERIES`.
    #[doc(hidden)]
    Queries(Vec<QueryDescription>),
    /// `EXPLAIN`.
    #[doc(hidden)]
    Explanation(Box<QueryDescription>),
    /// `SHOW QUERIES EXTENDED`.
    #[doc(hidden)]
    Explanations(Vec<QueryDescription>),
    /// `SHOW TOPICS`.
    #[doc(hidden)]
    Topics(Vec<TopicDescription>),
    /// `SHOW FUNCTIONS`.
    #[doc(hidden)]
    Functions(Vec<Function>),
    /// `DESCRIBE FUNCTION`.
    #[doc(hidden)]
    Function(Box<Function>),
    /// `SHOW TYPES`.
    #[doc(hidden)]
    Types(Aliases),
    /// `SHOW PROPERTIES`: each setting, with its value if it has been given one.
    #[doc(hidden)]
    Properties(BTreeMap<String, Option<String>>),
    /// `SHOW VARIABLES`.
    #[doc(hidden)]
    Variables(Vec<(String, String)>),
}

/// A stream or table, and what uses it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SourceDescription {
    /// Its columns, topic and formats.
    pub source: Arc<Source>,
    /// The statement that made it, and any that altered it.
    pub statement: String,
    /// The queries that read it.
    pub readers: Vec<QueryDescription>,
    /// The queries that write it.
    pub writers: Vec<QueryDescription>,
    /// Whether `EXTENDED` was asked for.
    pub is_extended: bool,
    /// If it was, the topic as the log has it, unless that is gone.
    pub topic: Option<TopicDescription>,
}

/// A query that exists, or one that a statement would start.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct QueryDescription {
    /// Only one that exists has an id.
    pub id: Option<String>,
    /// Its statement.
    pub statement: String,
    /// What it is doing.
    pub state: QueryState,
    /// The streams and tables that it reads, from the left.
    pub sources: Vec<Arc<Source>>,
    /// The one that it writes.
    pub sink: Option<Arc<Source>>,
    /// The columns of its result.
    pub columns: Vec<DeclaredColumn>,
    /// The window in its result's keys.
    pub window: Option<KeyWindow>,
    /// Its steps, as a tree in lines of text.
    pub plan: String,
    /// The settings that it was given.
    pub settings: BTreeMap<String, String>,
    /// What it has done since it last started in this process.
    pub report: Option<QueryReport>,
}

/// What a query is doing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum QueryState {
    /// It has only been planned, or this process has not started it.
    NotStarted,
    /// It is reading, or waiting for more to read.
    Running,
    /// `PAUSE` has stopped it.
    Paused,
    /// This error has stopped it.
    Failed(String),
}

/// A topic as the log has it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicDescription {
    /// Its name.
    pub name: String,
    /// How many partitions it has.
    pub partitions: u32,
    /// How many copies there are of each.
    pub replicas: u16,
    /// With `EXTENDED`, the first offset and the end of each partition.
    pub offsets: Option<Vec<std::ops::Range<i64>>>,
}
