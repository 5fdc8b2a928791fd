//! Turns a stream's records, or a table's stored entries, into a pull query's rows.

use std::ops::Bound;
use std::slice::from_ref;

use millbeck::log::RecordRef;
use millbeck::{Reach, Record, Rejection};
use millbeck_formats::{Decoder, Encoder, Format, Nulls, RecordPart, Row, Value};

use super::Result;
use super::data::{Key, RecordKey, Store, Values};
use super::evaluate::ExpressionErrors;
use super::scan::{Scanner, time_of, window_bound};
use super::stored::{StoreHost, StoredTable};
use crate::SqlError;
use crate::catalog::{Catalog, Column};
use crate::plan::PullQuery;
use crate::plan::access::Access;

type TableRows<'a> = Box<dyn Iterator<Item = Result<Row>> + 'a>;

/// Runs a pull query's `WHERE` and projection. Its rows are for a [`Finisher`](super::Finisher).
pub struct PullReader<'a> {
    query: &'a PullQuery,
    scanner: Scanner,
    /// For a table in Protobuf without nulls, whose topic has zeros and empty text in their place.
    as_written: Option<(Encoder, Decoder)>,
    errors: ExpressionErrors,
}

impl<'a> PullReader<'a> {
    /// A reader for one run of `query`. It waits for any schema that it needs.
    pub fn new(query: &'a PullQuery, catalog: &Catalog) -> Result<Self> {
        let value = &query.source().value;
        let loses_nulls = matches!(
            value.format,
            Format::Protobuf { nulls: Nulls::Lost }
                | Format::ProtobufNoRegistry { nulls: Nulls::Lost }
        );
        let is_ours = loses_nulls
            && value.schema.pinned.is_none()
            && catalog.creator(&query.source().name).is_some();
        let bare = || {
            RecordPart::new(
                value.columns.clone(),
                Format::ProtobufNoRegistry { nulls: Nulls::Lost },
                true,
            )
        };
        let as_written = is_ours.then(bare).map(|part| {
            part.encoder()
                .and_then(|encoder| Ok((encoder, part.decoder()?)))
        });
        Ok(Self {
            query,
            as_written: as_written.transpose().map_err(SqlError::runtime)?,
            scanner: Scanner::new(&query.scan, 0, &catalog.schemas().waiting())?,
            errors: ExpressionErrors::default(),
        })
    }

    /// The expressions that have failed so far.
    pub(crate) fn errors(&self) -> &ExpressionErrors {
        &self.errors
    }

    /// The row that a stream's record gives, unless its value is null or `WHERE` turns it away.
    pub fn read_record(
        &self,
        partition: u32,
        record: &RecordRef<'_>,
    ) -> std::result::Result<Option<Row>, Rejection> {
        Ok(self
            .scanner
            .read(partition, record)?
            .row
            .and_then(|row| self.select(&row)))
    }

    /// The rows of a table that `host` is running the query for, fetched a page at a time. A scan of
    /// the whole table goes partition by partition, each in the order of its keys' bytes.
    pub fn read_table<'r>(
        &'r self,
        host: &'r impl StoreHost,
        table: &'r StoredTable,
        reach: Reach,
    ) -> Result<TableRows<'r>> {
        let Access {
            keys,
            key_range,
            times,
            ..
        } = &self.query.access;
        let keys = keys.as_ref().map(|keys| {
            keys.iter()
                .map(|key| table.key(key))
                .collect::<Result<Vec<Key>>>()
        });
        let bound = |bound: &Bound<Value>| match bound {
            Bound::Included(value) => table.key(from_ref(value)).map(Bound::Included),
            Bound::Excluded(value) => table.key(from_ref(value)).map(Bound::Excluded),
            Bound::Unbounded => Ok(Bound::Unbounded),
        };
        let range = (bound(&key_range.0)?, bound(&key_range.1)?);
        let has_range = !matches!(range, (Bound::Unbounded, Bound::Unbounded));
        let rows = match (&table.store, keys.transpose()?) {
            (Store::Plain(store), Some(keys)) => {
                let store = host.store(store, reach);
                let found = move |key| {
                    Ok(store
                        .get(&key)?
                        .map(|row| Record::new(key, row.value, row.timestamp)))
                };
                Ok(self.rows(
                    table,
                    keys.into_iter()
                        .map(found)
                        .filter_map(millbeck::Result::transpose),
                ))
            }
            (Store::Plain(store), None) if has_range => host
                .store(store, reach)
                .range(range)
                .map(|scan| self.rows(table, scan)),
            (Store::Plain(store), None) => Ok(self.rows(table, host.store(store, reach).scan())),
            // Only an aggregate's store keeps each key's windows together, and in the order of time.
            (Store::Windowed(store), _) if table.steps.is_none() => {
                Ok(self.rows(table, host.store(store, reach).scan()))
            }
            (Store::Windowed(store), Some(keys)) => {
                let store = host.store(store, reach);
                let scans = keys.iter().map(|key| store.windows(key, times.clone()));
                let scans = scans.collect::<millbeck::Result<Vec<_>>>();
                scans.map(|scans| self.rows(table, scans.into_iter().flatten()))
            }
            (Store::Windowed(store), None) => {
                let scan = host
                    .store(store, reach)
                    .windows_of_keys(range, times.clone());
                scan.map(|scan| self.rows(table, scan))
            }
        };
        rows.map_err(SqlError::runtime)
    }

    fn rows<'r, K: RecordKey>(
        &'r self,
        table: &'r StoredTable,
        entries: impl Iterator<Item = millbeck::Result<Record<K, Values>>> + 'r,
    ) -> TableRows<'r> {
        Box::new(entries.filter_map(move |entry| {
            let row =
                entry.map(|entry| self.entry(table, &entry.key, entry.value, entry.timestamp));
            row.map_err(SqlError::runtime).transpose()
        }))
    }

    fn entry(
        &self,
        table: &StoredTable,
        key: &impl RecordKey,
        Values(stored): Values,
        time_ms: i64,
    ) -> Option<Row> {
        let (window, scan) = (key.window(), &self.query.scan);
        let values = match &table.steps {
            Some(steps) => steps.apply(key, stored, &self.errors)?,
            None => self.as_written(stored)?,
        };
        let keys = table.keys.columns(key.key(), &self.errors);
        let stored_column = |column| match column {
            Column::Key(index) => keys[index].clone(),
            // A row that was stored before the query was replaced lacks the columns added since.
            Column::Value(index) => values.get(index).cloned().unwrap_or_default(),
            Column::Header(index) => values[scan.source.value.columns.len() + index].clone(),
            bound => window_bound(bound, window),
        };
        let column = |column: &Column| match (*column, &scan.source.time_column) {
            (Column::RowTime, Some(time)) => {
                time_of(time, &stored_column(time.column)).map_or(Value::Null, Value::BigInt)
            }
            (Column::RowTime, None) => Value::BigInt(time_ms),
            (other, _) => stored_column(other),
        };
        self.select(&scan.columns.iter().map(column).collect::<Row>())
    }

    fn as_written(&self, mut row: Row) -> Option<Row> {
        let Some((encoder, decoder)) = &self.as_written else {
            return Some(row);
        };
        let mut bytes = Vec::new();
        row.resize(self.query.source().value.columns.len(), Value::Null);
        self.errors.recover(encoder.encode(&row, &mut bytes))?;
        row.clear();
        self.errors.recover(decoder.decode(&bytes, &mut row))?;
        Some(row)
    }

    fn select(&self, row: &[Value]) -> Option<Row> {
        let passes = self
            .query
            .filter
            .as_ref()
            .is_none_or(|filter| self.errors.holds(filter, row));
        passes.then(|| self.errors.values(&self.query.projection, row))
    }
}
