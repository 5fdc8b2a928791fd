//! Things that wait for a time, such as windows that have yet to close.
//!
//! The queue is a store, so it is committed, restored and kept within the memory budget like any
//! other. A key there is the big-endian time, which is never negative, and then the entry's own key.

use std::ops::{Bound, ControlFlow};

use millbeck_state::{Direction, KeyRange, Stamped, Store, Version};

use crate::Result;
use crate::topology::SharedStore;

const TIME_BYTES: usize = 8;

/// How many entries come out between two chances for the task to commit.
/// It is small in the simulation, so that crashes fall in the middle of bursts.
pub(super) const BURST_ENTRIES: usize = if cfg!(test) { 3 } else { 512 };

/// Entries in the order of their times, and then of their keys.
pub(super) struct TimeQueue<V> {
    store: SharedStore<V>,
    /// No entry is below this, so a scan never crosses what has been deleted. `None` if it is empty.
    floor: Option<Vec<u8>>,
    entry: Vec<u8>,
}

fn write_entry(entry: &mut Vec<u8>, time: i64, key: &[u8]) {
    entry.clear();
    entry.extend_from_slice(&time.to_be_bytes());
    entry.extend_from_slice(key);
}

/// The floor of a queue that has yet to be scanned is empty, and so is due at any time.
fn time_of(entry: &[u8]) -> i64 {
    entry
        .first_chunk()
        .map_or(i64::MIN, |time| i64::from_be_bytes(*time))
}

/// Whether a queue's store had this entry at the last commit.
pub(crate) fn is_queued(store: &mut Store<()>, time: i64, key: &[u8]) -> Result<bool> {
    let mut entry = Vec::new();
    write_entry(&mut entry, time, key);
    Ok(store.get_committed(&entry)?.is_some())
}

impl TimeQueue<()> {
    /// Adds an entry, unless it is there. So one that is needed again is not logged again.
    pub(super) fn ensure(&mut self, time: i64, key: &[u8]) -> Result<()> {
        write_entry(&mut self.entry, time, key);
        if self.store.borrow_mut().get(&self.entry)?.is_none() {
            self.set(time, key, Some(()))?;
        }
        Ok(())
    }
}

impl<V: Clone> TimeQueue<V> {
    pub(super) fn new(store: SharedStore<V>) -> Self {
        Self {
            store,
            floor: Some(Vec::new()),
            entry: Vec::new(),
        }
    }

    /// No entry has a lesser time. `None` means that there is no entry.
    pub(super) fn least_time(&self) -> Option<i64> {
        self.floor.as_deref().map(time_of)
    }

    /// The time of the last entry.
    pub(super) fn greatest_time(&mut self) -> Result<Option<i64>> {
        let Some(floor) = self.floor.clone() else {
            return Ok(None);
        };
        let waiting = KeyRange::new(Bound::Included(floor), Bound::Unbounded);
        let (waiting, mut greatest) = (waiting.going(Direction::Backward), None);
        let mut store = self.store.borrow_mut();
        store.scan(&waiting, Version::Current, |entry, _| {
            greatest = Some(time_of(entry));
            ControlFlow::Break(())
        })?;
        self.floor.take_if(|_| greatest.is_none());
        Ok(greatest)
    }

    pub(super) fn is_empty(&mut self) -> Result<bool> {
        self.take_until(i64::MIN, 0).map(|_| self.floor.is_none())
    }

    /// Whether [`take_until`](Self::take_until) is worth calling.
    pub(super) fn is_due(&self, time: i64) -> bool {
        self.least_time().is_some_and(|least| least <= time)
    }

    /// Adds, replaces or removes an entry, and returns the value that it had.
    pub(super) fn set(&mut self, time: i64, key: &[u8], value: Option<V>) -> Result<Option<V>> {
        write_entry(&mut self.entry, time, key);
        if value.is_some() && self.floor.as_ref().is_none_or(|floor| self.entry < *floor) {
            self.floor = Some(self.entry.clone());
        }
        // A row's timestamp is its changelog record's, and a broker refuses one that is far ahead.
        let row = value.map(|value| Stamped {
            value,
            timestamp: 0,
        });
        Ok(self
            .store
            .borrow_mut()
            .put(&self.entry, row)?
            .map(|row| row.value))
    }

    /// Removes up to `limit` entries whose time is `time` or less. Returns their keys, values and times.
    pub(super) fn take_until(
        &mut self,
        time: i64,
        limit: usize,
    ) -> Result<Vec<(Vec<u8>, Stamped<V>)>> {
        let Some(floor) = self.floor.take() else {
            return Ok(Vec::new());
        };
        let mut store = self.store.borrow_mut();
        let mut due = Vec::new();
        let waiting = KeyRange::new(Bound::Included(floor), Bound::Unbounded);
        store.scan(&waiting, Version::Current, |entry, _| {
            if time_of(entry) > time || due.len() == limit {
                self.floor = Some(entry.to_vec());
                return ControlFlow::Break(());
            }
            due.push(entry.to_vec());
            ControlFlow::Continue(())
        })?;
        let take = |mut entry: Vec<u8>| {
            let mut row = store.put(&entry, None)?.expect("the scan has just seen it");
            row.timestamp = time_of(&entry);
            entry.drain(..TIME_BYTES);
            Ok((entry, row))
        };
        due.into_iter().map(take).collect()
    }
}
