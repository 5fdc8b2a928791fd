//! The key-value store's handle.

use std::ops::Deref;
use std::rc::Rc;

use millbeck_state::Stamped;

use super::{Declared, Recency, Writer};
use crate::operators::Deadlines;
use crate::{Data, Error, Result, StoreReader, StoreRef};

/// A task's partition of a [key-value store](crate::Builder::key_value_store).
///
/// Ranges, prefixes and scans are those of the [`StoreReader`] that it dereferences to. A row takes
/// the timestamp of the record or punctuation that wrote it. Writing a null value deletes the row,
/// and writing under a null key is an error.
pub struct KeyValueStore<K, V> {
    pub(crate) writer: Writer<K, V>,
    pub(crate) recency: Option<Recency>,
    pub(crate) deadlines: Option<Rc<Deadlines>>,
}

impl<K: 'static, V: Data> KeyValueStore<K, V> {
    /// The row of a key, with its timestamp. In an LRU store this is a use.
    pub fn get(&self, key: &K) -> Result<Option<Stamped<V>>> {
        let row = self.writer.reader.get(key)?;
        if let (Some(recency), Some(_)) = (&self.recency, &row) {
            self.writer
                .with_stored_key(key, |stored| recency.note_use(stored))?;
        }
        Ok(row)
    }

    /// The value of a key. In an LRU store this is a use.
    pub fn value(&self, key: &K) -> Result<Option<V>> {
        Ok(self.get(key)?.map(|row| row.value))
    }

    /// Sets a key's value, and returns the one that it had.
    pub fn put(&self, key: &K, value: V) -> Result<Option<V>> {
        self.update(key, |stored| stored.replace(value))
    }

    /// As [`put`](Self::put), with a timestamp of the caller's choice, which must not be negative.
    pub fn put_stamped(&self, key: &K, row: Stamped<V>) -> Result<Option<V>> {
        if row.timestamp < 0 {
            return Err(Error::encode("a row", "its timestamp is before 1970"));
        }
        let row = Some(row).filter(|row| !row.value.is_null());
        let old = self.change_row(key, |stored| std::mem::replace(stored, row))?;
        Ok(old.map(|row| row.value))
    }

    /// Sets a key's value unless it has one, which is then returned.
    pub fn put_if_absent(&self, key: &K, value: V) -> Result<Option<V>> {
        match self.value(key)? {
            Some(present) => Ok(Some(present)),
            None => self.put(key, value),
        }
    }

    /// Sets several values, in turn.
    pub fn put_all(&self, rows: impl IntoIterator<Item = (K, V)>) -> Result<()> {
        rows.into_iter()
            .try_for_each(|(key, value)| self.put(&key, value).map(drop))
    }

    /// Deletes a key's row, and returns the value that it had.
    pub fn delete(&self, key: &K) -> Result<Option<V>> {
        self.update(key, Option::take)
    }

    /// Changes a key's value in place, with one lookup. Leaving `None` deletes the row.
    ///
    /// # Panics
    ///
    /// If `change` uses this store.
    pub fn update<R>(&self, key: &K, change: impl FnOnce(&mut Option<V>) -> R) -> Result<R> {
        self.change_row(key, |row| {
            let timestamp = row.as_ref().map(|row| row.timestamp);
            let value = row.take().map(|row| row.value);
            let mut lent = Lent {
                row,
                value,
                timestamp,
            };
            let result = change(&mut lent.value);
            *lent.row = self.writer.stamp(lent.value.take());
            result
        })
    }

    fn change_row<R>(
        &self,
        key: &K,
        change: impl FnOnce(&mut Option<Stamped<V>>) -> R,
    ) -> Result<R> {
        self.writer.with_key(key, |stored, store| {
            let time = |row: &Option<Stamped<V>>| row.as_ref().map(|row| row.timestamp);
            let (before, result, after) =
                store.update(stored, |row| (time(row), change(row), time(row)))?;
            if let Some(deadlines) = &self.deadlines {
                deadlines.note(stored, before, after)?;
            }
            match &self.recency {
                Some(recency) if after.is_some() => {
                    recency.note_use(stored)?;
                    while let Some(oldest) = recency.take_surplus()? {
                        store.put(&oldest, None)?;
                    }
                }
                Some(recency) => recency.forget(stored)?,
                None => {}
            }
            Ok(result)
        })
    }
}

/// A value that has been taken from its row, and goes back if the function that has it panics.
struct Lent<'a, V> {
    row: &'a mut Option<Stamped<V>>,
    value: Option<V>,
    timestamp: Option<i64>,
}

impl<V> Drop for Lent<'_, V> {
    fn drop(&mut self) {
        if let Some((value, timestamp)) = self.value.take().zip(self.timestamp) {
            *self.row = Some(Stamped { value, timestamp });
        }
    }
}

impl<K, V> Deref for KeyValueStore<K, V> {
    type Target = StoreReader<'static, K, V>;

    fn deref(&self) -> &Self::Target {
        &self.writer.reader
    }
}

impl<K: 'static, V> Declared<KeyValueStore<K, V>> {
    /// A handle for [querying](crate::Application::store) the store.
    pub fn queryable(&self) -> StoreRef<K, V> {
        self.store_ref()
    }
}
