//! The versioned store's handle, and the two stores behind it and behind a versioned table.

use std::ops::Deref;

use millbeck_state::{Layout, PastVersion, Placement, Stamped};

use super::{Declared, Writer};
use crate::topology::{NodeId, SharedStore, StoreSpec, Wiring};
use crate::{Data, Error, Result, StoreReader, StoreRef};

/// The place of the past versions among a node's stores. The latest come first.
pub(crate) const HISTORY_STORE: usize = 1;

#[derive(Clone)]
pub(crate) struct Versions<V> {
    pub(crate) latest: SharedStore<V>,
    pub(crate) history: SharedStore<PastVersion<V>>,
}

impl StoreSpec {
    pub(crate) fn history(history_ms: i64) -> Self {
        Self {
            suffix: "-history",
            layout: Layout::history(history_ms),
        }
    }
}

impl<V: Data> Versions<V> {
    pub(crate) fn open(wiring: &mut Wiring<'_>, node: NodeId) -> Result<Self> {
        Ok(Self {
            latest: wiring.store(node, 0)?,
            history: wiring.store(node, HISTORY_STORE)?,
        })
    }

    pub(crate) fn with<T>(
        &self,
        act: impl FnOnce(&mut millbeck_state::VersionedStore<'_, V>) -> Result<T>,
    ) -> Result<T> {
        act(&mut millbeck_state::VersionedStore {
            latest: &mut self.latest.borrow_mut(),
            history: &mut self.history.borrow_mut(),
        })
    }
}

/// A task's partition of a [versioned store](crate::Builder::versioned_store).
///
/// It is read through the [`StoreReader`] that it dereferences to: [`get_as_of`](StoreReader::get_as_of)
/// sees the past, and all else each key's latest version. A write that is more than the history older
/// than the newest of any key is refused, and counted as late.
pub struct VersionedStore<K, V> {
    pub(crate) writer: Writer<K, V>,
    pub(crate) versions: Versions<V>,
}

impl<K: 'static, V: Data> VersionedStore<K, V> {
    /// Adds a version, in place of any with the same timestamp. A null value is a deletion.
    pub fn put(&self, key: &K, value: V, timestamp: i64) -> Result<Placement> {
        self.write(key, Some(value).filter(|value| !value.is_null()), timestamp)
    }

    /// Adds a deletion, which is a version like any other. Returns the row that held at its time.
    pub fn delete(&self, key: &K, timestamp: i64) -> Result<Option<Stamped<V>>> {
        let held = self.get_as_of(key, timestamp)?;
        let placement = self.write(key, None, timestamp)?;
        Ok(held.filter(|_| placement != Placement::Refused))
    }

    fn write(&self, key: &K, value: Option<V>, timestamp: i64) -> Result<Placement> {
        if timestamp < 0 {
            return Err(Error::encode("a version", "its timestamp is before 1970"));
        }
        let (moment, versions) = (&self.writer.moment, &self.versions);
        let placement = self.writer.with_stored_key(key, |stored| {
            versions
                .with(|store| Ok(store.put(stored, value, timestamp, moment.time_limit.get())?))
        })?;
        if placement == Placement::Refused {
            moment.count_late_write();
        }
        Ok(placement)
    }
}

impl<K, V> Deref for VersionedStore<K, V> {
    type Target = StoreReader<'static, K, V>;

    fn deref(&self) -> &Self::Target {
        &self.writer.reader
    }
}

impl<K: 'static, V> Declared<VersionedStore<K, V>> {
    /// A handle for [querying](crate::Application::store) the store.
    pub fn queryable(&self) -> StoreRef<K, V> {
        self.store_ref()
    }
}
