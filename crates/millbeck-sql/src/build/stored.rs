//! The store in which a query keeps its table, and where its parts are.

use std::collections::{BTreeMap, BTreeSet};

use millbeck::log::{Offset, TopicPartition, partition_for_key};
use millbeck::{Application, Data, Location, Reach, StoreReader, StoreRef, Table, TestDriver};
use millbeck_formats::Value;

use super::Result;
use super::data::{Key, RecordKey, Store, Values};
use super::keys::KeyFormat;
use super::row_steps::RowSteps;
use crate::SqlError;
use crate::plan::PullQuery;
use crate::plan::steps::{KeyOrigin, Node};

/// The store in which a query keeps its table, and the steps from an entry there to a row.
#[derive(Clone)]
pub struct StoredTable {
    pub(super) store: Store,
    pub(super) keys: KeyFormat,
    /// `None` if the entries are the table's rows, and not an aggregate's states.
    pub(super) steps: Option<RowSteps>,
    origin: KeyOrigin,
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
            origin: root.key.origin,
        })
    }

    /// Which instances of the query's application hold each partition of the store.
    pub(crate) fn locations(&self, application: &Application) -> Result<Vec<Location>> {
        let locations = match &self.store {
            Store::Plain(store) => application.locate_all(store),
            Store::Windowed(store) => application.locate_all(store),
        };
        locations.map_err(SqlError::runtime)
    }

    /// How far the store reflects each partition of the topics that it is made from.
    pub(crate) fn position(
        &self,
        application: &Application,
    ) -> Result<BTreeMap<TopicPartition, Offset>> {
        let position = match &self.store {
            Store::Plain(store) => application.position(store),
            Store::Windowed(store) => application.position(store),
        };
        position.map_err(SqlError::runtime)
    }

    /// The partitions, of `count`, in which murmur2 puts the keys that `query` looks up. `None` if
    /// its rows can be in any.
    pub(crate) fn partitions(&self, query: &PullQuery, count: u32) -> Option<BTreeSet<u32>> {
        let keys = query.keys().filter(|_| self.origin.is_reliable())?;
        let partition = |key: Key| Some(partition_for_key(key.bytes()?, count));
        keys.iter()
            .map(|key| partition(self.key(key).ok()?))
            .collect()
    }

    pub(super) fn key(&self, columns: &[Value]) -> Result<Key> {
        self.keys.encode(columns).map_err(SqlError::runtime)
    }
}

/// Something that runs a query, and so can read its stores.
pub trait StoreHost {
    /// Opens one of them.
    fn store<K: 'static, V: Data>(
        &self,
        store: &StoreRef<K, V>,
        reach: Reach,
    ) -> StoreReader<'_, K, V>;
}

impl StoreHost for Application {
    fn store<K: 'static, V: Data>(
        &self,
        store: &StoreRef<K, V>,
        reach: Reach,
    ) -> StoreReader<'_, K, V> {
        self.store_with(store, reach)
    }
}

/// It has every partition, and reads them all.
impl StoreHost for TestDriver {
    fn store<K: 'static, V: Data>(
        &self,
        store: &StoreRef<K, V>,
        _: Reach,
    ) -> StoreReader<'_, K, V> {
        TestDriver::store(self, store)
    }
}
