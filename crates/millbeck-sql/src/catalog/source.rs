//! A stream or table: a topic, and how to read it.

use millbeck_formats::{DatePattern, Field, RecordPart, SqlType};

use super::{HeaderColumn, Lifetime};
use crate::syntax::ast::SourceKind;

/// A stream or a table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Source {
    /// Its exact name.
    pub name: String,
    /// Stream or table.
    pub kind: SourceKind,
    /// The columns in a record's key. A stream may have none.
    pub key: RecordPart,
    /// The columns in a record's value.
    pub value: RecordPart,
    /// The columns that are read from a record's headers.
    pub headers: Vec<HeaderColumn>,
    /// The window that follows each key, if any.
    pub window: Option<KeyWindow>,
    /// The column that gives `ROWTIME`, in place of the record's own timestamp.
    pub time_column: Option<TimeColumn>,
    /// When its rows come and go.
    pub lifetime: Lifetime,
    /// The topic's name.
    pub topic: String,
    /// How many partitions the topic has, or is to have.
    pub partitions: u32,
    /// `REPLICAS`, if it was given.
    pub replicas: Option<u16>,
    /// The `retention.ms` of a new topic, if the SQL settles it. -1 is no limit.
    pub retention_ms: Option<i64>,
    /// Whether it was declared with `SOURCE`.
    pub read_only: bool,
    /// Whether it is a `GLOBAL` table, all of which is at hand wherever a stream is joined to it.
    pub is_global: bool,
    /// Whether its columns were named by folding a file's headers, so that a query may quote one
    /// as the file spells it. What a query makes from such a source inherits this.
    pub(crate) folds_names: bool,
}

/// The kind of window in a source's keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyWindow {
    /// Tumbling, hopping or sliding: the key ends with the window's start.
    Time {
        /// Each window's length.
        size_ms: i64,
        /// Whether they overlap, and so are declared `HOPPING`, and not `TUMBLING`.
        hops: bool,
    },
    /// The key ends with the session's end, and then its start.
    Session,
    /// Days, weeks or months, whose lengths vary: the key ends as a session's does.
    Calendar,
}

impl KeyWindow {
    /// Its `WINDOW_TYPE`.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Calendar => "CALENDAR",
            Self::Session => "SESSION",
            Self::Time { hops: true, .. } => "HOPPING",
            Self::Time { .. } => "TUMBLING",
        }
    }

    /// Its `WINDOW_SIZE`, if all windows have one length.
    pub fn size_ms(self) -> Option<i64> {
        match self {
            Self::Time { size_ms, .. } => Some(size_ms),
            Self::Session | Self::Calendar => None,
        }
    }
}

/// The column that gives a row its time.
#[derive(Debug, Clone)]
pub struct TimeColumn {
    /// A key or value column.
    pub column: Column,
    /// How to read it, if it is text.
    pub pattern: Option<DatePattern>,
    /// That pattern as it was written.
    pub format: Option<String>,
}

/// A column of a source. The order is that of a decoded row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    /// The key column at this position.
    Key(usize),
    /// The value column at this position.
    Value(usize),
    /// The header column at this position.
    Header(usize),
    /// `WINDOWSTART`.
    WindowStart,
    /// `WINDOWEND`.
    WindowEnd,
    /// `ROWTIME`.
    RowTime,
    /// `ROWPARTITION`.
    RowPartition,
    /// `ROWOFFSET`.
    RowOffset,
}

const PSEUDOCOLUMNS: [(&str, Column); 5] = [
    ("WINDOWSTART", Column::WindowStart),
    ("WINDOWEND", Column::WindowEnd),
    ("ROWTIME", Column::RowTime),
    ("ROWPARTITION", Column::RowPartition),
    ("ROWOFFSET", Column::RowOffset),
];

impl Column {
    /// The pseudocolumn of this name, which no other column may have.
    pub(crate) fn pseudo(name: &str) -> Option<Self> {
        PSEUDOCOLUMNS
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, column)| *column)
    }

    pub(crate) fn is_window_bound(self) -> bool {
        matches!(self, Self::WindowStart | Self::WindowEnd)
    }
}

impl Source {
    /// The key columns, and then the value columns.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.key.columns.iter().chain(&self.value.columns)
    }

    /// The name of the column that gives `ROWTIME`, if one does.
    pub fn time_column_name(&self) -> Option<&str> {
        Some(self.name_of(self.time_column.as_ref()?.column))
    }

    /// The `cleanup.policy` of a new topic.
    pub(crate) fn cleanup_policy(&self) -> &'static str {
        match (self.kind, self.window) {
            (SourceKind::Stream, _) => "delete",
            (SourceKind::Table, None) => "compact",
            (SourceKind::Table, Some(_)) => "compact,delete",
        }
    }

    pub(crate) fn key_columns(&self) -> impl Iterator<Item = Column> + use<> {
        (0..self.key.columns.len()).map(Column::Key)
    }

    /// The columns that a query treats as values: the value's, and then the headers'.
    pub(crate) fn value_columns(&self) -> impl Iterator<Item = Column> + use<> {
        let headers = (0..self.headers.len()).map(Column::Header);
        (0..self.value.columns.len())
            .map(Column::Value)
            .chain(headers)
    }

    /// Every column that a query can name.
    pub(crate) fn columns(&self) -> impl Iterator<Item = Column> {
        let pseudocolumns = PSEUDOCOLUMNS.into_iter().map(|(_, column)| column);
        let pseudocolumns =
            pseudocolumns.filter(|column| self.window.is_some() || !column.is_window_bound());
        self.key_columns()
            .chain(self.value_columns())
            .chain(pseudocolumns)
    }

    pub(crate) fn column(&self, name: &str) -> Option<Column> {
        let exact = self.columns().find(|column| self.name_of(*column) == name);
        exact.or_else(|| {
            let folded = self.folds_names.then(|| name.to_uppercase())?;
            self.key_columns()
                .chain(self.value_columns())
                .find(|column| self.name_of(*column) == folded)
        })
    }

    pub(crate) fn name_of(&self, column: Column) -> &str {
        match column {
            Column::Key(index) => &self.key.columns[index].name,
            Column::Value(index) => &self.value.columns[index].name,
            Column::Header(index) => &self.headers[index].field.name,
            _ => PSEUDOCOLUMNS
                .iter()
                .find(|(_, known)| *known == column)
                .map_or("", |(name, _)| name),
        }
    }

    pub(crate) fn type_of(&self, column: Column) -> &SqlType {
        match column {
            Column::Key(index) => &self.key.columns[index].sql_type,
            Column::Value(index) => &self.value.columns[index].sql_type,
            Column::Header(index) => &self.headers[index].field.sql_type,
            Column::RowPartition => &SqlType::Int,
            _ => &SqlType::BigInt,
        }
    }
}
