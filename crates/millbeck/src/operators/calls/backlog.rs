//! The inputs whose calls have not ended, and whose turn it is.
//!
//! They are rows of a store, under big-endian numbers in the order of their arrival. The oldest are
//! also indexed in memory, up to a bound at which the task stops reading. There can be more, since one
//! record may set off many: those are only in the store, and are read when there is room.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::{Bound, ControlFlow, Range};

use millbeck_state::{Direction, KeyRange, Stamped, Version};

use crate::codec::Pending;
use crate::topology::SharedStore;
use crate::{Data, Error, Result};

const INDEXED: &str = "only an input that is in the store is indexed";

pub(super) struct Backlog<V> {
    store: SharedStore<Pending<V>>,
    capacity: usize,
    /// The timestamp and number of each input that is indexed.
    indexed: BTreeSet<(i64, u64)>,
    /// Those with no earlier input of their key, and no call yet.
    ready: BTreeSet<u64>,
    /// For each key that is ready or has a call, its later inputs.
    behind: HashMap<Vec<u8>, VecDeque<u64>>,
    /// The numbers that are not indexed. Its end is the next to be given.
    unread: Range<u64>,
    /// None of those has a lesser timestamp.
    least_unread: i64,
    /// The store is restored after the operator is made, so its first use opens it.
    is_open: bool,
}

fn number_of(key: &[u8]) -> Result<u64> {
    let bytes = key.try_into();
    let bytes = bytes.map_err(|cause| Error::decode("the number of a pending call", cause))?;
    Ok(u64::from_be_bytes(bytes))
}

impl<V: Data> Backlog<V> {
    pub(super) fn new(store: SharedStore<Pending<V>>, capacity: usize) -> Self {
        Self {
            store,
            capacity,
            indexed: BTreeSet::new(),
            ready: BTreeSet::new(),
            behind: HashMap::new(),
            unread: 0..0,
            least_unread: 0,
            is_open: false,
        }
    }

    fn has_unread(&self) -> bool {
        !self.is_open || !self.unread.is_empty()
    }

    pub(super) fn has_room(&self) -> bool {
        !self.has_unread() && self.indexed.len() < self.capacity
    }

    /// No input has a lesser one. `None` means that there is no input.
    pub(super) fn least_timestamp(&self) -> Option<i64> {
        let indexed = self.indexed.first().map(|&(timestamp, _)| timestamp);
        let unread = self.has_unread().then_some(self.least_unread);
        indexed.into_iter().chain(unread).min()
    }

    fn open(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_open, true) {
            return Ok(());
        }
        let (all, mut last) = (KeyRange::all().going(Direction::Backward), None);
        self.store
            .borrow_mut()
            .scan(&all, Version::Current, |key, _| {
                last = Some(number_of(key));
                ControlFlow::Break(())
            })?;
        self.unread = 0..last.transpose()?.map_or(0, |last| last + 1);
        Ok(())
    }

    pub(super) fn add(&mut self, input: Pending<V>, timestamp: i64) -> Result<()> {
        self.open()?;
        let number = self.unread.end;
        if self.has_room() {
            self.index(number, input.key.clone(), timestamp);
            self.unread.start += 1;
        } else if self.has_unread() {
            self.least_unread = self.least_unread.min(timestamp);
        } else {
            self.least_unread = timestamp;
        }
        self.unread.end += 1;
        let row = Stamped {
            value: input,
            timestamp,
        };
        self.store
            .borrow_mut()
            .put(&number.to_be_bytes(), Some(row))?;
        Ok(())
    }

    fn index(&mut self, number: u64, key: Option<Vec<u8>>, timestamp: i64) {
        self.indexed.insert((timestamp, number));
        if let Some(later) = key.as_ref().and_then(|key| self.behind.get_mut(key)) {
            return later.push_back(number);
        }
        self.behind.extend(key.map(|key| (key, VecDeque::new())));
        self.ready.insert(number);
    }

    /// Indexes the unread inputs that there is room for. Returns whether anything has changed.
    pub(super) fn read_on(&mut self) -> Result<bool> {
        let room = self.capacity - self.indexed.len();
        if !self.has_unread() || room == 0 {
            return Ok(false);
        }
        self.open()?;
        let from = Bound::Included(self.unread.start.to_be_bytes().to_vec());
        let (range, mut found) = (KeyRange::new(from, Bound::Unbounded), Vec::new());
        self.store
            .borrow_mut()
            .scan(&range, Version::Current, |key, row| {
                found.push((number_of(key), row.value.key.clone(), row.timestamp));
                match found.len() < room {
                    true => ControlFlow::Continue(()),
                    false => ControlFlow::Break(()),
                }
            })?;
        for (number, key, timestamp) in found {
            let number = number?;
            self.index(number, key, timestamp);
            self.unread.start = number + 1;
        }
        Ok(true)
    }

    /// The oldest input whose call may begin.
    pub(super) fn take_ready(&mut self) -> Option<u64> {
        self.ready.pop_first()
    }

    pub(super) fn get(&self, number: u64) -> Result<Pending<V>> {
        let mut store = self.store.borrow_mut();
        let row = store.get(&number.to_be_bytes())?;
        Ok(row.expect(INDEXED).value.clone())
    }

    /// Takes out an input whose call has ended, which lets the next of its key have its turn.
    pub(super) fn remove(&mut self, number: u64) -> Result<Stamped<Pending<V>>> {
        let row = self.store.borrow_mut().put(&number.to_be_bytes(), None)?;
        let row = row.expect(INDEXED);
        self.indexed.remove(&(row.timestamp, number));
        if let Some(key) = &row.value.key {
            let next = self.behind.get_mut(key).and_then(VecDeque::pop_front);
            self.ready.extend(next);
            if next.is_none() {
                self.behind.remove(key);
            }
        }
        Ok(row)
    }
}
