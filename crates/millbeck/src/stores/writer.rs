//! What every typed handle is made of.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use millbeck_state::{KeyRange, Stamped, Store, Version};

use super::{Moment, SharedRows, Versions};
use crate::codec::encode_key;
use crate::dsl::TableKeys;
use crate::query::{Page, Rows, not_versioned};
use crate::topology::{NodeId, SharedStore, Wiring};
use crate::{Data, Error, Result, StoreReader};

/// A task's way to a store.
#[derive(Clone)]
pub(crate) enum Access<V> {
    Own(SharedStore<V>),
    Versioned(Versions<V>),
    Global(Arc<SharedRows<V>>),
}

impl<V: Data> Access<V> {
    /// To the store of a node in the same task.
    pub(crate) fn open(wiring: &mut Wiring<'_>, node: NodeId) -> Result<Self> {
        Ok(match wiring.is_versioned(node) {
            true => Self::Versioned(Versions::open(wiring, node)?),
            false => Self::Own(wiring.store(node, 0)?),
        })
    }

    pub(crate) fn reader<K>(
        self,
        keys: Arc<TableKeys<K>>,
        moment: &Rc<Moment>,
    ) -> StoreReader<'static, K, V> {
        let (access, moment) = (self, moment.clone());
        StoreReader::over(Watched { access, moment }, keys)
    }

    fn with<R>(&self, act: impl FnOnce(&mut Store<V>) -> R) -> R {
        match self {
            Self::Own(store) | Self::Versioned(Versions { latest: store, .. }) => {
                act(&mut store.borrow_mut())
            }
            Self::Global(rows) => act(&mut rows.write()),
        }
    }
}

/// Rows as a user's function reads them.
struct Watched<V> {
    access: Access<V>,
    moment: Rc<Moment>,
}

impl<V: Data> Rows<V> for Watched<V> {
    fn partitions(&self) -> Result<u32> {
        Ok(1)
    }

    fn get(&self, _partition: u32, key: &[u8]) -> Result<Option<Stamped<V>>> {
        match &self.access {
            Access::Global(rows) => rows.look_up(key, |row| row.cloned()),
            own => own.with(|store| Ok(store.get(key)?.cloned())),
        }
    }

    fn get_as_of(&self, _partition: u32, key: &[u8], time: i64) -> Result<Option<Stamped<V>>> {
        let Access::Versioned(versions) = &self.access else {
            return Err(not_versioned());
        };
        versions.with(|store| Ok(store.get_as_of(key, time, Version::Current)?))
    }

    fn count(&self, _partition: u32) -> Result<u64> {
        Ok(self
            .access
            .with(|store| store.approximate_count(Version::Current)))
    }

    fn page(&self, _partition: u32, range: KeyRange, limit: usize) -> Result<Page<V>> {
        self.access
            .with(|store| Page::read(store, &range, Version::Current, limit))
    }

    fn note_failure(&self, error: &Error) {
        self.moment.note_failure(error);
    }
}

pub(crate) struct Writer<K, V> {
    pub(super) reader: StoreReader<'static, K, V>,
    access: Access<V>,
    pub(super) moment: Rc<Moment>,
    buffer: RefCell<Vec<u8>>,
}

impl<K: 'static, V: Data> Writer<K, V> {
    pub(crate) fn new(access: Access<V>, keys: Arc<TableKeys<K>>, moment: &Rc<Moment>) -> Self {
        Self {
            reader: access.clone().reader(keys, moment),
            access,
            moment: moment.clone(),
            buffer: RefCell::default(),
        }
    }

    /// The value as a row of the present call. A null is no row.
    pub(super) fn stamp(&self, value: Option<V>) -> Option<Stamped<V>> {
        let timestamp = self.moment.timestamp.get();
        let value = value.filter(|value| !value.is_null())?;
        Some(Stamped { value, timestamp })
    }

    /// Shows a key's bytes, and the store, to a function.
    pub(super) fn with_key<R>(
        &self,
        key: &K,
        act: impl FnOnce(&[u8], &mut Store<V>) -> Result<R>,
    ) -> Result<R> {
        self.with_stored_key(key, |stored| self.access.with(|store| act(stored, store)))
    }

    pub(super) fn with_stored_key<R>(
        &self,
        key: &K,
        act: impl FnOnce(&[u8]) -> Result<R>,
    ) -> Result<R> {
        let mut buffer = self.buffer.borrow_mut();
        let stored = encode_key(&*self.reader.keys.in_stores, key, &mut buffer)?;
        act(stored.ok_or_else(|| Error::encode("a key for a store", "it is null"))?)
            .inspect_err(|error| self.moment.note_failure(error))
    }

    /// As [`admit`](Self::admit), but nothing moves and nothing is counted.
    pub(super) fn retains(&self, stored: &[u8]) -> Result<bool> {
        Ok(self.access.with(|store| store.admit(stored, i64::MIN))?)
    }

    /// Moves the store's clock to a window, and says whether that is still kept.
    pub(super) fn admit(&self, stored: &[u8], store: &mut Store<V>) -> Result<bool> {
        let admitted = store.admit(stored, self.moment.time_limit.get())?;
        if !admitted {
            self.moment.count_late_write();
        }
        Ok(admitted)
    }
}
