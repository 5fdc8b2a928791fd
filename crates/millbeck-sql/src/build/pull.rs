//! Turns a stream's records, or a table's stored entries, into a pull query's rows.

use millbeck::log::RecordRef;
use millbeck::{Application, Data, Record, Rejection, StoreReader, StoreRef, Table, TestDriver};
use millbeck_formats::{Row, Value};

use super::Result;
use super::data::{Key, RecordKey, Store, Values};
use super::evaluate::ExpressionErrors;
use super::keys::KeyFormat;
use super::row_steps::RowSteps;
use super::scan::{Scanner, time_of, window_bound};
use crate::SqlError;
use crate::catalog::{Catalog, Column};
use crate::plan::PullQuery;
use crate::plan::steps::Node;

/// The store in which a query keeps its table, and the steps from an entry there to a row.
#[derive(Clone)]
pub struct StoredTable {
    store: Store,
    keys: KeyFormat,
    /// `None` if the entries are the table's rows, and not an aggregate's states.
    steps: Option<RowSteps>,
}

impl StoredTable {
    pub(super) fn new<K: RecordKey>(
        entries: &Table<K, Values>,
        steps: Option<RowSteps>,
        root: &Node,
    ) -> Result<Self> {
        Ok(Self {
            store: K::store(entries.queryable()),
            keys: KeyFormat::new(&root.key.part)?,
            steps,
        })
    }
}

/// Something that runs a query, and so can read its stores.
pub trait StoreHost {
    /// Opens one of them.
    fn store<K: 'static, V: Data>(&self, store: &StoreRef<K, V>) -> StoreReader<'_, K, V>;
}

impl StoreHost for Application {
    fn store<K: 'static, V: Data>(&self, store: &StoreRef<K, V>) -> StoreReader<'_, K, V> {
        Application::store(self, store)
    }
}

impl StoreHost for TestDriver {
    fn store<K: 'static, V: Data>(&self, store: &StoreRef<K, V>) -> StoreReader<'_, K, V> {
        TestDriver::store(self, store)
    }
}

/// Runs a pull query's `WHERE` and projection. `LIMIT` is left to the caller.
pub struct PullReader<'a> {
    query: &'a PullQuery,
    scanner: Scanner,
    errors: ExpressionErrors,
}

impl<'a> PullReader<'a> {
    /// A reader for one run of `query`. It waits for any schema that it needs.
    pub fn new(query: &'a PullQuery, catalog: &Catalog) -> Result<Self> {
        Ok(Self {
            query,
            scanner: Scanner::new(&query.scan, 0, &catalog.schemas().waiting())?,
            errors: ExpressionErrors::default(),
        })
    }

    /// The expressions that have failed so far.
    pub fn errors(&self) -> &ExpressionErrors {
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

    /// The rows of a table that `host` is running the query for. They are fetched a page at a time.
    pub fn read_table<'r>(
        &'r self,
        host: &'r impl StoreHost,
        table: &'r StoredTable,
    ) -> Result<Box<dyn Iterator<Item = Result<Row>> + 'r>> {
        let encode = |keys: &Vec<Row>| {
            keys.iter()
                .map(|key| table.keys.encode(key))
                .collect::<std::result::Result<Vec<Key>, _>>()
        };
        let keys = self
            .query
            .keys
            .as_ref()
            .map(encode)
            .transpose()
            .map_err(SqlError::runtime)?;
        Ok(match (&table.store, keys) {
            (Store::Plain(store), Some(keys)) => {
                let store = host.store(store);
                let found = move |key| {
                    Ok(store
                        .get(&key)?
                        .map(|row| Record::new(key, row.value, row.timestamp)))
                };
                self.rows(
                    table,
                    keys.into_iter()
                        .map(found)
                        .filter_map(millbeck::Result::transpose),
                )
            }
            // Only an aggregate's store keeps each key's windows together.
            (Store::Windowed(store), Some(keys)) if table.steps.is_some() => {
                let store = host.store(store);
                let windows = keys
                    .iter()
                    .map(|key| store.windows(key, i64::MIN..=i64::MAX));
                let windows = windows
                    .collect::<millbeck::Result<Vec<_>>>()
                    .map_err(SqlError::runtime)?;
                self.rows(table, windows.into_iter().flatten())
            }
            (Store::Plain(store), None) => self.rows(table, host.store(store).scan()),
            (Store::Windowed(store), _) => self.rows(table, host.store(store).scan()),
        })
    }

    fn rows<'r, K: RecordKey>(
        &'r self,
        table: &'r StoredTable,
        entries: impl Iterator<Item = millbeck::Result<Record<K, Values>>> + 'r,
    ) -> Box<dyn Iterator<Item = Result<Row>> + 'r> {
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
            None => stored,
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

    fn select(&self, row: &[Value]) -> Option<Row> {
        let passes = self
            .query
            .filter
            .as_ref()
            .is_none_or(|filter| self.errors.holds(filter, row));
        passes.then(|| self.errors.values(&self.query.projection, row))
    }
}
