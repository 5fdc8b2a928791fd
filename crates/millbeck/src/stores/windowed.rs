//! The handles of window and session stores.

use std::ops::{ControlFlow, Deref};
use std::sync::Arc;

use millbeck_state::{BoxError, Direction, Store, Version, Window, WindowOrder};

use super::{Declared, Writer};
use crate::codec::StoredWindowCodec;
use crate::{Codec, Data, Encoded, Error, Result, StoreReader, StoreRef, Windowed};

/// What a window store does with a second value for the same key and start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Duplicates {
    /// It replaces the first.
    Replace,
    /// Both are kept, in the order of writing. Such values cannot be deleted, and only expire.
    Retain,
}

#[derive(Clone, Copy)]
pub(crate) struct WindowShape {
    pub(crate) size_ms: i64,
    pub(crate) duplicates: Duplicates,
}

impl WindowShape {
    pub(crate) fn codec<K: 'static>(self, inner: Arc<dyn Codec<K>>) -> impl Codec<Windowed<K>> {
        let order = WindowOrder::Start;
        SizedWindows(StoredWindowCodec { inner, order }, self.size_ms)
    }
}

/// A window's end follows from its start, so the stored end serves to number duplicates, from 0.
struct SizedWindows<K>(StoredWindowCodec<K>, i64);

impl<K: 'static> Codec<Windowed<K>> for SizedWindows<K> {
    fn encode(&self, value: &Windowed<K>, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        let (from, start) = (out.len(), value.window.start);
        let encoded = self.0.inner.encode(&value.key, out)?;
        self.0.order.encode_key(out, from, Window { start, end: 0 });
        Ok(encoded)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<Windowed<K>, BoxError> {
        let mut key = self.0.decode(bytes)?;
        key.window.end = key.window.start.saturating_add(self.1);
        Ok(key)
    }

    fn encoding(&self) -> Option<&'static str> {
        self.0.encoding()
    }
}

/// A task's partition of a [window store](crate::Builder::window_store).
///
/// It is read through the [`StoreReader`] that it dereferences to, with
/// [`windows`](StoreReader::windows) and its like. A window is gone once the greatest start that has
/// been written is the retention beyond its own.
pub struct WindowStore<K, V> {
    pub(crate) writer: Writer<Windowed<K>, V>,
    pub(crate) shape: WindowShape,
}

impl<K: Clone + 'static, V: Data> WindowStore<K, V> {
    /// The value of the window with this start, or the first of its duplicates.
    pub fn fetch(&self, key: &K, start: i64) -> Result<Option<V>> {
        self.value(&windowed(key, start, start))
    }

    /// Writes the value of the window with this start. A null deletes it, unless duplicates are retained.
    ///
    /// Returns `false`, and counts a late record, if the window is past retention.
    pub fn put(&self, key: &K, start: i64, value: V) -> Result<bool> {
        self.write(key, start, Some(value))
    }

    /// Whether a window with this start is within retention, so that writing it would not be late.
    pub fn retains(&self, start: i64) -> Result<bool> {
        let (mut stored, end) = (Vec::new(), 0);
        WindowOrder::Start.encode_key(&mut stored, 0, Window { start, end });
        self.writer.retains(&stored)
    }

    /// As [`put`](Self::put) with a null.
    pub fn delete(&self, key: &K, start: i64) -> Result<bool> {
        self.write(key, start, None)
    }

    fn write(&self, key: &K, start: i64, value: Option<V>) -> Result<bool> {
        let row = self.writer.stamp(value);
        let key = checked(windowed(key, start, start))?;
        self.writer.with_key(&key, |stored, store| {
            if !self.writer.admit(stored, store)? {
                return Ok(false);
            }
            match self.shape.duplicates {
                Duplicates::Replace => store.put(stored, row)?,
                Duplicates::Retain if row.is_none() => None,
                Duplicates::Retain => {
                    let next = next_duplicate(store, stored)?;
                    store.put(&next, row)?
                }
            };
            Ok(true)
        })
    }
}

/// The stored key after the last duplicate of `first`.
fn next_duplicate<V: Clone>(store: &mut Store<V>, first: &[u8]) -> Result<Vec<u8>> {
    if store.get(first)?.is_none() {
        return Ok(first.to_vec());
    }
    let order = WindowOrder::Start;
    let (key, Window { start, .. }) = order.decode_key(first)?;
    let range = order.range_of(&key, start..=start);
    let mut last = Ok(0);
    store.scan(
        &range.going(Direction::Backward),
        Version::Current,
        |stored, _| {
            last = order.decode_key(stored).map(|(_, window)| window.end);
            ControlFlow::Break(())
        },
    )?;
    let (mut next, end) = (key.into_owned(), last? + 1);
    order.encode_key(&mut next, 0, Window { start, end });
    Ok(next)
}

/// A task's partition of a [session store](crate::Builder::session_store).
///
/// It is read through the [`StoreReader`] that it dereferences to, with
/// [`sessions`](StoreReader::sessions) and its like. A session is gone once the greatest end that has
/// been written is the retention beyond its own.
pub struct SessionStore<K, V> {
    pub(crate) writer: Writer<Windowed<K>, V>,
}

impl<K: Clone + 'static, V: Data> SessionStore<K, V> {
    /// The value of the session with exactly these bounds.
    pub fn fetch(&self, key: &K, session: Window) -> Result<Option<V>> {
        self.value(&windowed(key, session.start, session.end))
    }

    /// Writes a session's value. A null deletes it. Sessions that overlap are not merged.
    ///
    /// Returns `false`, and counts a late record, if the session is past retention.
    pub fn put(&self, key: &K, session: Window, value: V) -> Result<bool> {
        let row = self.writer.stamp(Some(value));
        let key = checked(windowed(key, session.start, session.end))?;
        self.writer.with_key(&key, |stored, store| {
            let admitted = self.writer.admit(stored, store)?;
            if admitted {
                store.put(stored, row)?;
            }
            Ok(admitted)
        })
    }

    /// Deletes a session, and returns the value that it had.
    pub fn delete(&self, key: &K, session: Window) -> Result<Option<V>> {
        let key = windowed(key, session.start, session.end);
        self.writer.with_key(&key, |stored, store| {
            Ok(match store.get(stored)? {
                Some(_) => store.put(stored, None)?.map(|row| row.value),
                None => None,
            })
        })
    }
}

fn windowed<K: Clone>(key: &K, start: i64, end: i64) -> Windowed<K> {
    Windowed {
        key: key.clone(),
        window: Window { start, end },
    }
}

fn checked<K>(key: Windowed<K>) -> Result<Windowed<K>> {
    match key.window {
        Window { start, end } if start < 0 || end < start => Err(Error::encode(
            format_args!("the window from {start} to {end}"),
            "it must start in 1970 or later, and not end before it starts",
        )),
        _ => Ok(key),
    }
}

macro_rules! readable {
    ($($handle:ident),*) => {$(
        impl<K, V> Deref for $handle<K, V> {
            type Target = StoreReader<'static, Windowed<K>, V>;

            fn deref(&self) -> &Self::Target {
                &self.writer.reader
            }
        }

        impl<K: 'static, V> Declared<$handle<K, V>> {
            /// A handle for [querying](crate::Application::store) the store.
            pub fn queryable(&self) -> StoreRef<Windowed<K>, V> {
                self.store_ref()
            }
        }
    )*};
}

readable!(WindowStore, SessionStore);
