//! What flows between operators.

use millbeck_log::Headers;
use millbeck_state::Window;

/// One event. A key or value that may be null has an `Option` for its type.
#[derive(Debug, Clone, PartialEq)]
pub struct Record<K, V> {
    /// The key, which decides the partition.
    pub key: K,
    /// The value.
    pub value: V,
    /// The event's time, in milliseconds since 1970.
    pub timestamp: i64,
    /// The headers, which operators pass along.
    pub headers: Headers,
}

impl<K, V> Record<K, V> {
    /// A record without headers.
    pub fn new(key: K, value: V, timestamp: i64) -> Self {
        Self {
            key,
            value,
            timestamp,
            headers: Headers::default(),
        }
    }

    #[inline]
    pub(crate) fn map_value<W>(self, map: impl FnOnce(&K, V) -> W) -> Record<K, W> {
        let value = map(&self.key, self.value);
        Record {
            key: self.key,
            value,
            timestamp: self.timestamp,
            headers: self.headers,
        }
    }
}

/// The key of a windowed aggregate.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Windowed<K> {
    /// The key that was grouped by.
    pub key: K,
    /// The window.
    pub window: Window,
}

/// What a table's operators exchange. [`GroupedTable::changes`](crate::GroupedTable::changes) shows them.
#[derive(Debug, Clone)]
pub struct Change<V> {
    /// The row's value, unless it is gone.
    pub new: Option<V>,
    /// The last value emitted for the key. It is filled in only if an operator below asks for it.
    pub old: Option<V>,
    /// False for an update that a versioned table has put behind a later one.
    pub(crate) is_latest: bool,
}

impl<V> Change<V> {
    /// A change of the current row.
    #[inline]
    pub(crate) fn between(old: Option<V>, new: Option<V>) -> Self {
        Self {
            new,
            old,
            is_latest: true,
        }
    }
}
