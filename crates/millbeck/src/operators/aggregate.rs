//! Tables whose rows are changed by key, with no windows: aggregates, and plain stored tables.

use std::sync::Arc;

use millbeck_log::Headers;
use millbeck_state::{BoxError, Stamped};

use super::{Context, Hooks, TableWriter};
use crate::codec::{Data, encode_key};
use crate::failure::{EncodeValue, Late};
use crate::record::Change;
use crate::{DropReason, Error, Record, Result};

/// Adds a value to an aggregate, or takes one out. There is no aggregate yet for a new key.
pub(crate) type Fold<K, V, A> =
    Arc<dyn Fn(&K, &V, &mut Option<A>) -> Result<(), BoxError> + Send + Sync>;

/// Adds a session's aggregate to that of the session which replaces it.
pub(crate) type Merge<K, A> =
    Arc<dyn Fn(&K, &mut Option<A>, A) -> Result<(), BoxError> + Send + Sync>;

/// A record on its way into an aggregate. Its value is hidden, so one operator serves inputs of any types.
pub(crate) struct Addition<'a, K, A> {
    pub(crate) key: &'a K,
    pub(crate) timestamp: i64,
    pub(crate) headers: &'a Headers,
    pub(crate) is_null: bool,
    pub(crate) add: &'a dyn Fn(&mut Option<A>) -> Result<(), BoxError>,
    pub(crate) value: EncodeValue<'a>,
    /// More than one, if they were added up before their shuffle.
    pub(crate) records: u32,
}

impl<K, A> Addition<'_, K, A> {
    /// `key` is its key, encoded.
    pub(super) fn drop_late(&self, context: &mut Context, key: &[u8]) -> Result<()> {
        let others = self.records.saturating_sub(1);
        context.tally.count_drops(DropReason::Late, others.into());
        context.drop_late(Some(Late {
            key,
            value: self.value,
            timestamp: self.timestamp,
            headers: self.headers,
        }))
    }
}

/// An operator that keeps aggregates, with or without windows.
pub(crate) trait Aggregator<K, A>: Hooks {
    fn add(&mut self, context: &mut Context, record: &Addition<'_, K, A>) -> Result<()>;
}

/// Changes a row's aggregate. Its time never goes back, and a null deletes it.
#[inline]
pub(crate) fn fold_row<A: Data>(
    row: &mut Option<Stamped<A>>,
    timestamp: i64,
    fold: impl FnOnce(&mut Option<A>) -> Result<(), BoxError>,
) -> Result<()> {
    let timestamp = row
        .as_ref()
        .map_or(timestamp, |row| row.timestamp.max(timestamp));
    let mut aggregate = row.take().map(|row| row.value);
    fold(&mut aggregate).map_err(Error::function("aggregate"))?;
    *row = aggregate
        .filter(|value| !value.is_null())
        .map(|value| Stamped { value, timestamp });
    Ok(())
}

pub(crate) struct KeyedUpdate<K, A> {
    table: TableWriter<K, A>,
    key: Vec<u8>,
}

impl<K: Clone + 'static, A: Data> KeyedUpdate<K, A> {
    pub(crate) fn new(table: TableWriter<K, A>) -> Self {
        Self {
            table,
            key: Vec::new(),
        }
    }

    pub(crate) fn has_row(&mut self, key: &K) -> Result<bool> {
        match encode_key(&*self.table.store_keys, key, &mut self.key)? {
            Some(key) => Ok(self.table.store.borrow_mut().get(key)?.is_some()),
            None => Ok(false),
        }
    }

    /// Replaces a row, in the order of arrival whatever the timestamps.
    pub(crate) fn upsert(
        &mut self,
        context: &mut Context,
        record: Record<K, Change<A>>,
    ) -> Result<()> {
        let Some(key) = encode_key(&*self.table.store_keys, &record.key, &mut self.key)? else {
            return context.drop_record(DropReason::NullKey);
        };
        if !self
            .table
            .store
            .borrow_mut()
            .admit(key, context.time_limit)?
        {
            // A window that is already past retention is still news to those below.
            return (self.table.next)(context, record);
        }
        let Record {
            value,
            timestamp,
            headers,
            ..
        } = record;
        self.table
            .write(context, key, (timestamp, &headers), |row| {
                *row = value
                    .new
                    .filter(|value| !value.is_null())
                    .map(|value| Stamped { value, timestamp });
                Ok(())
            })
    }
}

impl<K: Clone + 'static, A: Data> Aggregator<K, A> for KeyedUpdate<K, A> {
    fn add(&mut self, context: &mut Context, record: &Addition<'_, K, A>) -> Result<()> {
        if record.is_null {
            return context.drop_record(DropReason::NullValue);
        }
        let Some(key) = encode_key(&*self.table.store_keys, record.key, &mut self.key)? else {
            return context.drop_record(DropReason::NullKey);
        };
        let cause = (record.timestamp, record.headers);
        self.table.write(context, key, cause, |row| {
            fold_row(row, record.timestamp, record.add)
        })
    }
}

impl<K: Clone + 'static, A: Data> Hooks for KeyedUpdate<K, A> {
    fn is_gate(&self) -> bool {
        self.table.expiry.is_some()
    }

    fn admits(&mut self, context: &mut Context, timestamp: i64) -> Result<bool> {
        self.table.expire(context, timestamp).map(|()| true)
    }

    fn on_time(&mut self, context: &mut Context) -> Result<()> {
        if let Some(expiry) = &mut self.table.expiry {
            expiry.renew_allowance();
        }
        self.table.expire(context, i64::MIN)
    }

    fn before_commit(&mut self, context: &mut Context) -> Result<()> {
        // The last record may have written a row that was already past its time.
        self.table.expire(context, i64::MIN)?;
        self.table.flush(context)
    }

    fn next_expiry(&self) -> Option<i64> {
        self.table.expiry.as_ref()?.next_ms()
    }
}
