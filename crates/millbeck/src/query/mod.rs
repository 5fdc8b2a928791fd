//! Reading stores, from a processor or from outside a running application.
//!
//! Both go through a [`StoreReader`], which turns keys into bytes and ranges into pages. Only the
//! [`Rows`] behind it differ: a processor's are its task's own, and a query's are a message away.

mod reach;
mod remote;
mod scan;
mod seed;
mod windows;

use std::cell::RefCell;
use std::ops::{Bound, RangeBounds};
use std::rc::Rc;
use std::sync::Arc;

use millbeck_log::partition_for_key;
use millbeck_state::{KeyRange, Layout, Stamped};
pub use reach::Reach;
pub(crate) use reach::{locate, locate_all};
pub(crate) use remote::{Host, ask_each, position};
pub(crate) use scan::Page;
pub use scan::Scan;
pub(crate) use seed::seed;

use crate::codec::encode_key;
use crate::dsl::TableKeys;
use crate::topology::NodeId;
use crate::{Data, Error, Result};

/// A store's rows, by their stored keys.
pub(crate) trait Rows<V> {
    fn partitions(&self) -> Result<u32>;

    fn get(&self, partition: u32, key: &[u8]) -> Result<Option<Stamped<V>>>;

    fn get_as_of(&self, partition: u32, key: &[u8], time: i64) -> Result<Option<Stamped<V>>>;

    fn count(&self, partition: u32) -> Result<u64>;

    fn page(&self, partition: u32, range: KeyRange, limit: usize) -> Result<Page<V>>;
    /// Learns of an error that is about to be handed to the user.
    fn note_failure(&self, _error: &crate::Error) {}
}

/// Names a table or store of a topology, for [querying](crate::Application::store) it once that runs.
pub struct StoreRef<K, V> {
    node: NodeId,
    keys: Arc<TableKeys<K>>,
    /// Each row is likely to be in its key's partition. A processor may put any key in its store.
    partitioned_by_key: bool,
    shows_open_windows: bool,
    values: std::marker::PhantomData<fn() -> V>,
}

impl<K, V> StoreRef<K, V> {
    pub(crate) fn new(node: NodeId, keys: Arc<TableKeys<K>>) -> Self {
        Self {
            node,
            keys,
            partitioned_by_key: true,
            shows_open_windows: false,
            values: std::marker::PhantomData,
        }
    }

    /// Lets queries on a table of [final results](crate::WindowedStream::emit_final) also see the
    /// windows that it has yet to emit, as they stand. Other tables hide nothing.
    pub fn with_open_windows(self) -> Self {
        Self {
            shows_open_windows: true,
            ..self
        }
    }

    pub(crate) fn with_keys_anywhere(self) -> Self {
        Self {
            partitioned_by_key: false,
            ..self
        }
    }
}

/// A [`StoreRef`] or a [`CustomRef`](crate::CustomRef).
pub trait Queryable {
    #[doc(hidden)]
    fn node(&self) -> NodeId;
}

impl<K, V> Queryable for StoreRef<K, V> {
    fn node(&self) -> NodeId {
        self.node
    }
}

impl<K, V> Clone for StoreRef<K, V> {
    fn clone(&self) -> Self {
        Self {
            keys: self.keys.clone(),
            ..*self
        }
    }
}

/// Reads a store. Keys are ordered by their bytes, so negative numbers come after the others.
///
/// In a processor it sees its task's rows, with every write so far. As a
/// [query](crate::Application::store) it sees the committed rows of all partitions, and waits while
/// they are being restored.
pub struct StoreReader<'a, K, V> {
    rows: Rc<dyn Rows<V> + 'a>,
    pub(crate) keys: Arc<TableKeys<K>>,
    partitioned_by_key: bool,
    buffer: RefCell<Vec<u8>>,
}

impl<'a, K, V> StoreReader<'a, K, V> {
    pub(crate) fn over(rows: impl Rows<V> + 'a, keys: Arc<TableKeys<K>>) -> Self {
        Self {
            rows: Rc::new(rows),
            keys,
            partitioned_by_key: false,
            buffer: RefCell::default(),
        }
    }
}

impl<'a, K: 'static, V: Data> StoreReader<'a, K, V> {
    pub(crate) fn new(host: &'a dyn Host, store: &StoreRef<K, V>, reach: Reach) -> Self {
        let rows = remote::Remote {
            reach,
            host,
            node: store.node,
            unemitted: match store.keys.layout {
                Layout::Windowed { order, .. } if !store.shows_open_windows => Some(order),
                _ => None,
            },
        };
        Self {
            partitioned_by_key: store.partitioned_by_key,
            ..Self::over(rows, store.keys.clone())
        }
    }

    /// The row of a key, with its timestamp. A null key has none.
    ///
    /// A query looks in every partition until it finds one, beginning for a table with the key's own.
    /// If that one is here, it does not miss those that other instances have.
    pub fn get(&self, key: &K) -> Result<Option<Stamped<V>>> {
        self.find(key, |partition, stored| self.rows.get(partition, stored))
    }

    /// The row that a key had at `time`. Before the history that is kept, only its latest can answer.
    ///
    /// # Errors
    ///
    /// If the store or table is not versioned.
    pub fn get_as_of(&self, key: &K, time: i64) -> Result<Option<Stamped<V>>> {
        self.find(key, |partition, stored| {
            self.rows.get_as_of(partition, stored, time)
        })
    }

    fn find(
        &self,
        key: &K,
        get: impl Fn(u32, &[u8]) -> Result<Option<Stamped<V>>>,
    ) -> Result<Option<Stamped<V>>> {
        let count = self.rows.partitions()?;
        let likely = self.likely_partition(key, count)?;
        let mut buffer = self.buffer.borrow_mut();
        let Some(stored) = encode_key(&*self.keys.in_stores, key, &mut buffer)? else {
            return Ok(None);
        };
        let (first, mut missed) = (likely.unwrap_or(0), None);
        for partition in (first..count).chain(0..first) {
            match get(partition, stored) {
                Ok(None) => {}
                Err(error @ Error::Elsewhere { .. }) => {
                    missed = missed.or(likely.is_none_or(|it| it == partition).then_some(error));
                }
                found => return found.inspect_err(|error| self.rows.note_failure(error)),
            }
        }
        missed.map_or(Ok(None), Err)
    }

    /// The value of a key.
    pub fn value(&self, key: &K) -> Result<Option<V>> {
        Ok(self.get(key)?.map(|row| row.value))
    }

    /// All rows, partition by partition. Within one they are in the order of their keys, and a key's
    /// windows in the order of time.
    pub fn scan(&self) -> Scan<'a, K, V> {
        // If the count is unknown, the first page says why.
        let partitions = self.rows.partitions().unwrap_or(1);
        self.select(0..partitions, KeyRange::all())
    }

    /// The rows whose keys lie in a range, in the order of their keys across all partitions.
    ///
    /// # Errors
    ///
    /// If a bound is null.
    pub fn range(&self, keys: impl RangeBounds<K>) -> Result<Scan<'a, K, V>> {
        let stored = |key: &K| self.stored_bound(key);
        self.in_key_order(KeyRange::new(
            map_bound(keys.start_bound(), stored)?,
            map_bound(keys.end_bound(), stored)?,
        ))
    }

    /// The rows whose keys' bytes begin with `prefix`, in the order of their keys.
    pub fn prefix(&self, prefix: impl AsRef<[u8]>) -> Result<Scan<'a, K, V>> {
        let prefix = prefix.as_ref();
        let from = Bound::Included(prefix.to_vec());
        self.in_key_order(KeyRange::to_end_of_prefix(from, prefix))
    }

    /// The number of rows, from a running count. That may include windows which have just expired or
    /// have yet to be emitted, and be off after a store larger than memory has been rebuilt.
    pub fn approximate_count(&self) -> Result<u64> {
        (0..self.rows.partitions()?)
            .map(|partition| self.rows.count(partition))
            .sum()
    }

    fn stored_bound(&self, key: &K) -> Result<Vec<u8>> {
        encode_key(&*self.keys.in_stores, key, &mut Vec::new())?
            .map(<[u8]>::to_vec)
            .ok_or_else(|| crate::Error::encode("a range's bound", "it is null"))
    }

    fn in_key_order(&self, range: KeyRange) -> Result<Scan<'a, K, V>> {
        let scan = self.select(0..self.rows.partitions()?, range);
        Ok(scan.merged(self.keys.layout == Layout::KeyValue))
    }

    fn select(&self, partitions: std::ops::Range<u32>, range: KeyRange) -> Scan<'a, K, V> {
        Scan::new(
            self.rows.clone(),
            self.keys.in_stores.clone(),
            partitions,
            range,
        )
    }

    /// Where murmur2 puts a key. Another partitioner, or another producer, may have put it elsewhere.
    fn likely_partition(&self, key: &K, count: u32) -> Result<Option<u32>> {
        if !self.partitioned_by_key || count == 1 {
            return Ok(None);
        }
        partition_of(&self.keys, key, count, &mut self.buffer.borrow_mut()).map(Some)
    }
}

fn partition_of<K: 'static>(
    keys: &TableKeys<K>,
    key: &K,
    count: u32,
    buffer: &mut Vec<u8>,
) -> Result<u32> {
    let codec = &*keys.on_topics;
    let key = encode_key(codec, key, buffer)?.unwrap_or_default();
    Ok(partition_for_key(codec.partitioning_bytes(key), count))
}

pub(crate) fn not_versioned() -> crate::Error {
    crate::Error::Topology("the store is not versioned, so it has no past".to_owned())
}

fn map_bound<K>(
    bound: Bound<&K>,
    stored: impl FnOnce(&K) -> Result<Vec<u8>>,
) -> Result<Bound<Vec<u8>>> {
    Ok(match bound {
        Bound::Included(key) => Bound::Included(stored(key)?),
        Bound::Excluded(key) => Bound::Excluded(stored(key)?),
        Bound::Unbounded => Bound::Unbounded,
    })
}
