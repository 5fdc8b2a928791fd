//! The windows that have yet to close, in the order in which they will.
//!
//! The queue is a store, so it is committed, restored and kept within the memory budget like any
//! other. A key is a window's big-endian end, which is never negative, and then its stored key.

use std::ops::{Bound, ControlFlow};

use millbeck_state::{KeyRange, Stamped, Store, Version};

use crate::Result;
use crate::topology::SharedStore;

const END_BYTES: usize = 8;

pub(super) struct ClosingQueue {
    store: SharedStore<()>,
    /// No entry is below this, so a scan never crosses what has been deleted. `None` if it is empty.
    floor: Option<Vec<u8>>,
    entry: Vec<u8>,
}

fn write_entry(entry: &mut Vec<u8>, end: i64, stored_key: &[u8]) {
    entry.clear();
    entry.extend_from_slice(&end.to_be_bytes());
    entry.extend_from_slice(stored_key);
}

fn end_of(entry: &[u8]) -> i64 {
    entry
        .first_chunk()
        .map_or(0, |end| i64::from_be_bytes(*end))
}

/// Whether a window was in the queue at the last commit.
pub(crate) fn is_awaiting_close(
    store: &mut Store<()>,
    end: i64,
    stored_key: &[u8],
) -> Result<bool> {
    let mut entry = Vec::new();
    write_entry(&mut entry, end, stored_key);
    Ok(store.get_committed(&entry)?.is_some())
}

impl ClosingQueue {
    pub(super) fn new(store: SharedStore<()>) -> Self {
        Self {
            store,
            floor: Some(Vec::new()),
            entry: Vec::new(),
        }
    }

    /// No waiting window ends before this.
    pub(super) fn least_end(&self) -> Option<i64> {
        self.floor.as_deref().map(end_of)
    }

    pub(super) fn set_waiting(&mut self, end: i64, stored_key: &[u8], waiting: bool) -> Result<()> {
        write_entry(&mut self.entry, end, stored_key);
        let row = waiting.then_some(Stamped {
            value: (),
            timestamp: end,
        });
        self.store.borrow_mut().put(&self.entry, row)?;
        if waiting && self.floor.as_ref().is_none_or(|floor| self.entry < *floor) {
            self.floor = Some(self.entry.clone());
        }
        Ok(())
    }

    /// Removes up to `limit` windows that end at `end` or before, and returns their stored keys.
    pub(super) fn take_until(&mut self, end: i64, limit: usize) -> Result<Vec<Vec<u8>>> {
        let Some(floor) = self.floor.take() else {
            return Ok(Vec::new());
        };
        let mut store = self.store.borrow_mut();
        let mut taken = Vec::new();
        let waiting = KeyRange::new(Bound::Included(floor), Bound::Unbounded);
        store.scan(&waiting, Version::Current, |entry, _| {
            if end_of(entry) > end || taken.len() == limit {
                self.floor = Some(entry.to_vec());
                return ControlFlow::Break(());
            }
            taken.push(entry.to_vec());
            ControlFlow::Continue(())
        })?;
        for entry in &mut taken {
            store.put(entry, None)?;
            entry.drain(..END_BYTES);
        }
        Ok(taken)
    }
}
