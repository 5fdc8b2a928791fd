//! Reads every column of a source's records, outside any query.

use std::sync::Arc;

use millbeck::Rejection;
use millbeck::log::RecordRef;
use millbeck_formats::{Row, Schemas, Value};

use super::Result;
use super::data::Key;
use super::scan::Scanner;
use crate::catalog::{Column, Source};
use crate::plan::steps::Scan;

pub(crate) struct SourceReader {
    columns: Vec<Column>,
    scanner: Scanner,
}

impl SourceReader {
    /// `ROWTIME` is the record's own time, whatever the source's time column says.
    pub(crate) fn new(source: &Source, schemas: &Schemas) -> Result<Self> {
        let scan = Scan {
            columns: source.columns().collect(),
            source: Arc::new(Source {
                time_column: None,
                ..source.clone()
            }),
        };
        Ok(Self {
            scanner: Scanner::new(&scan, 0, &schemas.waiting())?,
            columns: scan.columns,
        })
    }

    /// The value columns of a record whose value is null are null.
    pub(crate) fn read(
        &self,
        partition: u32,
        record: &RecordRef<'_>,
    ) -> std::result::Result<impl Iterator<Item = (Column, Value)> + use<>, Rejection> {
        let (mut key, mut row) = (Key::NULL, Row::new());
        self.scanner.fill(partition, record, &mut key, &mut row)?;
        Ok(self.columns.clone().into_iter().zip(row))
    }
}
