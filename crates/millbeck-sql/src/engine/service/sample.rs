//! A look at a source's newest records, whether or not they can be read.

use std::cmp::Reverse;

use millbeck_formats::{Field, SqlType, Value};

use super::{Result, Service};
use crate::SqlError;
use crate::build::SourceReader;
use crate::catalog::Column;
use crate::engine::tail::{Copied, Tail};

/// A source's newest records.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Sample {
    /// The time of writing, and then the source's columns.
    pub columns: Vec<Field>,
    /// Newest first.
    pub records: Vec<SampledRecord>,
}

/// One of them.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SampledRecord {
    /// A value for each column. One that cannot be read has only its time.
    pub values: Vec<Value>,
    /// Whether its value is null.
    pub is_deletion: bool,
    /// Why it cannot be read.
    pub fault: Option<String>,
}

impl Service {
    /// At most `count` records of the stream or table of exactly this name.
    pub fn newest(&self, name: &str, count: usize) -> Result<Sample> {
        let view = self.view();
        let catalog = &view.session.catalog;
        let missing = || SqlError::unplaced_mistake(format!("there is no stream or table {name}"));
        let source = catalog.source(name).ok_or_else(missing)?;
        // On Kafka each transaction's marker takes an offset too.
        let mut tail = Tail::bounded(self.log(), &source.topic, Some(2 * count as i64))?;
        let mut newest: Vec<Copied> = Vec::new();
        while let Some(copied) = tail.next_certain()? {
            let age = |copied: &Copied| Reverse(copied.record().timestamp);
            newest.insert(
                newest.partition_point(|other| age(other) < age(&copied)),
                copied,
            );
            newest.truncate(count);
        }

        let bounds = [Column::WindowStart, Column::WindowEnd]
            .into_iter()
            .filter(|_| source.window.is_some());
        let shown: Vec<Column> = [Column::RowTime]
            .into_iter()
            .chain(source.key_columns())
            .chain(bounds)
            .chain(source.value_columns())
            .collect();
        let is_time = |column: Column| column == Column::RowTime || column.is_window_bound();
        let reader = SourceReader::new(source, catalog.schemas())?;
        let read = |copied: &Copied| {
            let record = copied.record();
            let row = reader
                .read(copied.partition, &record)
                .map(Iterator::collect::<Vec<_>>);
            let value = |row: &[(Column, Value)], column: &Column| match row
                .iter()
                .find(|(known, _)| known == column)
            {
                Some((_, Value::BigInt(ms))) if is_time(*column) => Value::Timestamp(*ms),
                found => found.map(|(_, value)| value.clone()).unwrap_or_default(),
            };
            SampledRecord {
                values: row
                    .as_ref()
                    .map_or(vec![Value::Timestamp(record.timestamp)], |row| {
                        shown.iter().map(|it| value(row, it)).collect()
                    }),
                is_deletion: record.value.is_none(),
                fault: row.err().map(|rejection| rejection.to_string()),
            }
        };
        let field = |column: &Column| {
            let sql_type = if is_time(*column) {
                &SqlType::Timestamp
            } else {
                source.type_of(*column)
            };
            Field::new(source.name_of(*column), sql_type.clone())
        };
        Ok(Sample {
            columns: shown.iter().map(field).collect(),
            records: newest.iter().map(read).collect(),
        })
    }
}
