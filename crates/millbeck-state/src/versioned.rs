//! Each key's values over time.
//!
//! The latest value of each key is a row of a key-value store, and stays until it is replaced. An
//! earlier one is a window of a second store, from its own timestamp up to that of the next version,
//! so it expires in bulk by its end. A deletion is a window of no length, there only to tell a late
//! write where it must end.

use std::ops::ControlFlow;

use crate::{Layout, Result, Stamped, Store, Version, Window, WindowOrder};

/// A row of a history store: a value that has been replaced, or `None` for a deletion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PastVersion<V>(pub Option<V>);

/// Where a write went among its key's versions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// It is the latest.
    Latest,
    /// It came out of order, and holds until the version with this timestamp.
    Before(i64),
    /// It is older than the history that is kept, and changed nothing.
    Refused,
}

/// Two stores, used as one versioned store.
///
/// Its clock is that of `history`, which writes move. It knows what each key held at any time from
/// that clock less the history's length.
pub struct VersionedStore<'a, V> {
    /// The latest value of each key that has one, in [`Layout::KeyValue`].
    pub latest: &'a mut Store<V>,
    /// The other versions, in [`Layout::history`].
    pub history: &'a mut Store<PastVersion<V>>,
}

impl Layout {
    /// The layout of [`VersionedStore::history`], if that is to be this long.
    pub fn history(history_ms: i64) -> Self {
        Self::Windowed {
            order: WindowOrder::End,
            retention_ms: history_ms.saturating_add(1),
        }
    }
}

impl<V: Clone> VersionedStore<'_, V> {
    /// Adds a version, or with `None` a deletion. One with the same timestamp is replaced.
    ///
    /// The clock moves to `timestamp`, but not past `time_limit`.
    pub fn put(
        &mut self,
        key: &[u8],
        value: Option<V>,
        timestamp: i64,
        time_limit: i64,
    ) -> Result<Placement> {
        if timestamp < self.history.oldest_visible(Version::Current) {
            return Ok(Placement::Refused);
        }
        self.history.advance_clock(timestamp.min(time_limit));
        let latest_since = self.latest.get(key)?.map(|row| row.timestamp);
        let mut next_version = None;
        if latest_since.is_none_or(|since| since > timestamp) {
            next_version = self.cut_history(key, timestamp)?.or(latest_since);
        }
        let is_deletion = value.is_none();
        if let Some(until) = next_version {
            let end = if is_deletion { timestamp } else { until };
            self.remember(key, timestamp, end, value)?;
            return Ok(Placement::Before(until));
        }
        let row = value.map(|value| Stamped { value, timestamp });
        let replaced = self.latest.put(key, row)?;
        if let Some(replaced) = replaced.filter(|row| row.timestamp < timestamp) {
            self.remember(key, replaced.timestamp, timestamp, Some(replaced.value))?;
        }
        if is_deletion {
            self.remember(key, timestamp, timestamp, None)?;
        }
        Ok(Placement::Latest)
    }

    /// The value with the greatest timestamp, unless a deletion is later.
    pub fn get(&mut self, key: &[u8], version: Version) -> Result<Option<&Stamped<V>>> {
        match version {
            Version::Current => self.latest.get(key),
            Version::Committed => self.latest.get_committed(key),
        }
    }

    /// The value that held at `time`. Before the history that is kept, only the latest can answer.
    pub fn get_as_of(
        &mut self,
        key: &[u8],
        time: i64,
        version: Version,
    ) -> Result<Option<Stamped<V>>> {
        if let Some(latest) = self.get(key, version)?.filter(|row| row.timestamp <= time) {
            return Ok(Some(latest.clone()));
        }
        if time < self.history.oldest_visible(version) {
            return Ok(None);
        }
        let past = self.first_ending_after(key, time, version)?;
        let past = past.filter(|(window, _)| window.start <= time);
        Ok(past.and_then(|(window, value)| {
            Some(Stamped {
                value: value?,
                timestamp: window.start,
            })
        }))
    }

    /// Makes room for a version at `timestamp`. Returns the timestamp of the next one in the history.
    fn cut_history(&mut self, key: &[u8], timestamp: i64) -> Result<Option<i64>> {
        let deletion = past_key(key, timestamp, timestamp);
        if self.history.get(&deletion)?.is_some() {
            self.history.put(&deletion, None)?;
        }
        let Some((next, value)) = self.first_ending_after(key, timestamp, Version::Current)? else {
            return Ok(None);
        };
        if next.start > timestamp {
            return Ok(Some(next.start));
        }
        self.history
            .put(&past_key(key, next.start, next.end), None)?;
        if next.start < timestamp {
            self.remember(key, next.start, timestamp, value)?;
        }
        Ok(Some(next.end))
    }

    fn first_ending_after(
        &mut self,
        key: &[u8],
        time: i64,
        version: Version,
    ) -> Result<Option<(Window, Option<V>)>> {
        let Some(least_end) = time.checked_add(1) else {
            return Ok(None);
        };
        let mut first = None;
        let later = WindowOrder::End.range_of(key, least_end..=i64::MAX);
        self.history.scan(&later, version, |stored, row| {
            let window = WindowOrder::End.decode_key(stored);
            first = Some(window.map(|(_, window)| (window, row.value.0.clone())));
            ControlFlow::Break(())
        })?;
        first.transpose()
    }

    fn remember(&mut self, key: &[u8], start: i64, end: i64, value: Option<V>) -> Result<()> {
        let row = Stamped {
            value: PastVersion(value),
            timestamp: start,
        };
        self.history
            .put(&past_key(key, start, end), Some(row))
            .map(drop)
    }
}

fn past_key(key: &[u8], start: i64, end: i64) -> Vec<u8> {
    let mut stored = Vec::with_capacity(key.len() + 32);
    stored.extend_from_slice(key);
    WindowOrder::End.encode_key(&mut stored, 0, Window { start, end });
    stored
}
