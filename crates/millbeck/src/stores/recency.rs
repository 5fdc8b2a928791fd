//! The order in which an LRU store's keys were last used.
//!
//! It is a store of its own, so that a restart evicts the same keys as a run without one. Each use
//! gets the next number. The rows are `BY_KEY ‖ key -> use`, `BY_USE ‖ use ‖ key`, and three counters.

use std::ops::{Bound, ControlFlow};

use millbeck_state::{KeyRange, Layout, Stamped, Version};

use crate::Result;
use crate::topology::{SharedStore, StoreSpec};

/// Its place among the stores of an LRU store's node.
pub(crate) const RECENCY_STORE: usize = 1;

const COUNT: &[u8] = &[0];
const LAST_USE: &[u8] = &[1];
/// No key's last use is below this, so a search never crosses what has been deleted.
const FLOOR: &[u8] = &[2];
const BY_KEY: &[u8] = &[3];
const BY_USE: &[u8] = &[4];

pub(crate) struct Recency {
    pub(crate) store: SharedStore<i64>,
    pub(crate) max_rows: usize,
}

fn by_use(number: i64, key: &[u8]) -> Vec<u8> {
    [BY_USE, &number.to_be_bytes(), key].concat()
}

impl Recency {
    pub(crate) const SPEC: StoreSpec = StoreSpec {
        suffix: "-recency",
        layout: Layout::KeyValue,
    };

    pub(crate) fn note_use(&self, key: &[u8]) -> Result<()> {
        self.forget(key)?;
        let number = self.add(LAST_USE, 1)?;
        self.set(&by_use(number, key), Some(number))?;
        self.set(&[BY_KEY, key].concat(), Some(number))?;
        self.add(COUNT, 1).map(drop)
    }

    pub(crate) fn forget(&self, key: &[u8]) -> Result<()> {
        if let Some(number) = self.set(&[BY_KEY, key].concat(), None)? {
            self.set(&by_use(number, key), None)?;
            self.add(COUNT, -1)?;
        }
        Ok(())
    }

    /// Forgets the key that was used longest ago and returns it, if there are too many.
    pub(crate) fn take_surplus(&self) -> Result<Option<Vec<u8>>> {
        if self.counter(COUNT)? as usize <= self.max_rows {
            return Ok(None);
        }
        let from = Bound::Included(by_use(self.counter(FLOOR)?, &[]));
        let (range, mut oldest) = (KeyRange::new(from, Bound::Unbounded), None);
        self.store
            .borrow_mut()
            .scan(&range, Version::Current, |entry, row| {
                oldest = Some((row.value, entry[by_use(0, &[]).len()..].to_vec()));
                ControlFlow::Break(())
            })?;
        // A commit that has landed in part can leave a count without a use, or a use without a key.
        let Some((number, key)) = oldest else {
            return self.set(COUNT, None).map(|_| None);
        };
        self.set(&by_use(number, &key), None)?;
        self.set(FLOOR, Some(number))?;
        self.forget(&key).map(|()| Some(key))
    }

    fn counter(&self, name: &[u8]) -> Result<i64> {
        let mut store = self.store.borrow_mut();
        Ok(store.get(name)?.map_or(0, |row| row.value))
    }

    fn add(&self, name: &[u8], amount: i64) -> Result<i64> {
        let sum = self.counter(name)? + amount;
        self.set(name, Some(sum)).map(|_| sum)
    }

    fn set(&self, key: &[u8], value: Option<i64>) -> Result<Option<i64>> {
        let row = value.map(|value| Stamped {
            value,
            timestamp: 0,
        });
        Ok(self.store.borrow_mut().put(key, row)?.map(|row| row.value))
    }
}
