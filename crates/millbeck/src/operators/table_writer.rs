//! Writing a table's rows to its store, and telling those below.
//!
//! Every stored table goes through here, so this is the one place that knows when results are
//! emitted. Coalescing needs no buffer of its own: the store's list of changes is that buffer.

use std::collections::HashMap;
use std::sync::Arc;

use millbeck_log::Headers;
use millbeck_state::{Layout, Stamped};

use super::{Context, Expiry, Inlet};
use crate::codec::{Codec, Data, decode_key};
use crate::record::Change;
use crate::stores::{RECENCY_STORE, Recency};
use crate::topology::{SharedStore, Wiring};
use crate::{Emission, Record, Result};

pub(crate) struct TableWriter<K, V> {
    pub(crate) store: SharedStore<V>,
    pub(crate) store_keys: Arc<dyn Codec<K>>,
    pub(crate) next: Inlet<K, Change<V>>,
    /// `None` if the operator emits by rules of its own.
    pub(crate) emission: Option<Emission>,
    sends_old: bool,
    /// A session's tombstone has the session's time, so only other deletions need theirs kept.
    notes_deletions: bool,
    /// What a coalesced update needs and the store does not keep: headers, and a deletion's time.
    notes: HashMap<Vec<u8>, (i64, Headers)>,
    /// Set if the number of rows is bounded.
    recency: Option<Recency>,
    /// Set if the rows have a time to live.
    pub(super) expiry: Option<Box<Expiry>>,
}

impl<K: Clone + 'static, V: Data> TableWriter<K, V> {
    pub(crate) fn new(wiring: &mut Wiring<'_>, store_keys: Arc<dyn Codec<K>>) -> Result<Self> {
        let recency = match wiring.node().store_settings.max_rows {
            Some(max_rows) => Some(Recency {
                store: wiring.store(wiring.id(), RECENCY_STORE)?,
                max_rows: max_rows.get(),
            }),
            None => None,
        };
        Ok(Self {
            recency,
            expiry: Expiry::new(wiring)?.map(Box::new),
            store: wiring.store(wiring.id(), 0)?,
            store_keys,
            next: wiring.next(),
            emission: Some(wiring.emission()),
            sends_old: wiring.sends_old(),
            notes_deletions: wiring.node().stores[0].layout == Layout::KeyValue,
            notes: HashMap::new(),
        })
    }

    /// Changes a row, because of a record with this timestamp and these headers. If `change` fails and
    /// that is skipped, the row stays as it was and nothing is emitted.
    #[inline]
    pub(crate) fn write(
        &mut self,
        context: &mut Context,
        stored_key: &[u8],
        cause: (i64, &Headers),
        change: impl FnOnce(&mut Option<Stamped<V>>) -> Result<()>,
    ) -> Result<()> {
        let before = self.time_if_expiring(stored_key)?;
        self.write_row(context, stored_key, cause, change)?;
        if let Some(expiry) = &self.expiry {
            let after = self.time_if_expiring(stored_key)?;
            expiry.deadlines.note(stored_key, before, after)?;
        }
        if self.recency.is_some() {
            self.keep_within_bound(context, stored_key, cause.0)?;
        }
        Ok(())
    }

    #[inline]
    fn time_if_expiring(&self, stored_key: &[u8]) -> Result<Option<i64>> {
        if self.expiry.is_none() {
            return Ok(None);
        }
        let mut store = self.store.borrow_mut();
        Ok(store.get(stored_key)?.map(|row| row.timestamp))
    }

    /// Deletes the rows that expire ahead of a record with this timestamp, or as many as a burst may.
    pub(super) fn expire(&mut self, context: &mut Context, timestamp: i64) -> Result<()> {
        let Some(expiry) = &mut self.expiry else {
            return Ok(());
        };
        for (moment, key) in expiry.take_due(context, &self.store, timestamp)? {
            self.write(context, &key, (moment, &Headers::default()), |row| {
                *row = None;
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Notes that a key was written, and deletes the rows for which there is then no room.
    #[inline(never)]
    fn keep_within_bound(
        &mut self,
        context: &mut Context,
        written: &[u8],
        timestamp: i64,
    ) -> Result<()> {
        let Some(recency) = &self.recency else {
            return Ok(());
        };
        match self.store.borrow_mut().get(written)? {
            Some(_) => recency.note_use(written)?,
            None => recency.forget(written)?,
        }
        while let Some(oldest) = self
            .recency
            .as_ref()
            .map_or(Ok(None), Recency::take_surplus)?
        {
            self.write_in_place(context, &oldest, (timestamp, &Headers::default()), |row| {
                *row = None;
                Ok(())
            })?;
        }
        Ok(())
    }

    #[inline]
    fn write_row(
        &mut self,
        context: &mut Context,
        stored_key: &[u8],
        cause: (i64, &Headers),
        change: impl FnOnce(&mut Option<Stamped<V>>) -> Result<()>,
    ) -> Result<()> {
        if !context.failures.may_skip {
            return self.write_in_place(context, stored_key, cause, change);
        }
        let mut copy = self.store.borrow_mut().get(stored_key)?.cloned();
        if context.attempt_for_row(|| change(&mut copy))?.is_none() {
            return Ok(());
        }
        self.write_in_place(context, stored_key, cause, |row| {
            *row = copy;
            Ok(())
        })
    }

    fn write_in_place(
        &mut self,
        context: &mut Context,
        stored_key: &[u8],
        (timestamp, headers): (i64, &Headers),
        change: impl FnOnce(&mut Option<Stamped<V>>) -> Result<()>,
    ) -> Result<()> {
        if self.emission == Some(Emission::EveryUpdate) {
            let (old, new) = self.store.borrow_mut().update(stored_key, |row| {
                let old = row
                    .as_ref()
                    .filter(|_| self.sends_old)
                    .map(|row| row.value.clone());
                change(row).map(|()| (old, row.clone()))
            })??;
            let timestamp = new.as_ref().map_or(timestamp, |row| row.timestamp);
            let value = Change::between(old, new.map(|row| row.value));
            let key = decode_key(&*self.store_keys, stored_key)?;
            return (self.next)(
                context,
                Record {
                    key,
                    value,
                    timestamp,
                    headers: headers.clone(),
                },
            );
        }
        let deleted = self
            .store
            .borrow_mut()
            .update(stored_key, |row| change(row).map(|()| row.is_none()))??;
        if self.emission.is_some()
            && (!headers.as_raw().is_empty() || deleted && self.notes_deletions)
        {
            self.notes
                .insert(stored_key.to_vec(), (timestamp, headers.clone()));
        } else if !self.notes.is_empty() {
            self.notes.remove(stored_key);
        }
        Ok(())
    }

    /// Emits each row's net change since the last commit, if that is when they are emitted.
    pub(crate) fn flush(&mut self, context: &mut Context) -> Result<()> {
        if self.emission != Some(Emission::Coalesced) {
            return Ok(());
        }
        let count = self.store.borrow().change_count();
        for index in 0..count {
            // The store is not borrowed meanwhile, since an operator below may look rows up in it.
            if let Some(record) = self.coalesced(index)? {
                (self.next)(context, record)?;
            }
        }
        self.notes.clear();
        Ok(())
    }

    fn coalesced(&self, index: usize) -> Result<Option<Record<K, Change<V>>>> {
        let store = self.store.borrow();
        let Some(change) = store.change(index) else {
            return Ok(None);
        };
        let note = self.notes.get(change.key);
        let deleted_at = || {
            note.map(|note| note.0)
                .or(change.old.map(|row| row.timestamp))
        };
        let value = |row: &Stamped<V>| row.value.clone();
        Ok(Some(Record {
            key: decode_key(&*self.store_keys, change.key)?,
            value: Change::between(
                change.old.filter(|_| self.sends_old).map(value),
                change.new.map(value),
            ),
            timestamp: change
                .new
                .map(|row| row.timestamp)
                .or_else(deleted_at)
                .unwrap_or_default(),
            headers: note.map(|note| note.1.clone()).unwrap_or_default(),
        }))
    }
}
