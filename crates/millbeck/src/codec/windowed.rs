//! Windowed keys: on topics as Kafka Streams writes them, in their own encoding, and in stores.

use std::sync::Arc;
use std::time::Duration;

use millbeck_state::{BoxError, Window, WindowOrder};

use super::{Codec, Data, DataCodec, Encoded};
use crate::Windowed;
use crate::time::millis;

/// Windowed keys in Kafka Streams' layout. All windows of one key go to the same partition.
pub struct WindowedCodec<K> {
    pub(crate) inner: Arc<dyn Codec<K>>,
    /// Sessions have none, and write their end instead.
    pub(crate) size_ms: Option<i64>,
}

impl<K> WindowedCodec<K> {
    /// For tumbling and hopping windows: the key, then the start.
    pub fn time(inner: impl Codec<K>, size: Duration) -> Self {
        Self {
            inner: Arc::new(inner),
            size_ms: Some(millis(size)),
        }
    }

    /// For sessions: the key, then the end, then the start.
    pub fn session(inner: impl Codec<K>) -> Self {
        Self {
            inner: Arc::new(inner),
            size_ms: None,
        }
    }
}

fn split_time(bytes: &[u8]) -> Result<(&[u8], i64), BoxError> {
    let (rest, time) = bytes
        .split_last_chunk()
        .ok_or("it is too short to end in a window")?;
    Ok((rest, i64::from_be_bytes(*time)))
}

impl<K: 'static> Codec<Windowed<K>> for WindowedCodec<K> {
    fn encoding(&self) -> Option<&'static str> {
        self.inner.encoding()
    }

    fn encode(&self, value: &Windowed<K>, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        let encoded = self.inner.encode(&value.key, out)?;
        if self.size_ms.is_none() {
            out.extend_from_slice(&value.window.end.to_be_bytes());
        }
        out.extend_from_slice(&value.window.start.to_be_bytes());
        Ok(encoded)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<Windowed<K>, BoxError> {
        let (rest, start) = split_time(bytes.ok_or("a windowed key cannot be null")?)?;
        let (key, end) = match self.size_ms {
            Some(size_ms) => (rest, start.saturating_add(size_ms)),
            None => split_time(rest)?,
        };
        Ok(Windowed {
            key: self.inner.decode(Some(key))?,
            window: Window { start, end },
        })
    }

    fn partitioning_bytes<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        let window_bytes = if self.size_ms.is_some() { 8 } else { 16 };
        self.inner
            .partitioning_bytes(&key[..key.len().saturating_sub(window_bytes)])
    }
}

const NULL_KEY: u8 = 0;
const KEY: u8 = 1;
const BOUNDS_BYTES: usize = 16;

/// A tag, the key, the start and the end, so any window can be a new key or a value. Kafka Streams
/// cannot read this; for that, use a [`WindowedCodec`].
///
/// All windows of one key go to that key's partition, where a windowed aggregate has them too.
impl<K: Data> Data for Windowed<K> {
    const ENCODING: Option<&'static str> = Some("windowed");

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        if self.key.is_null() {
            out.push(NULL_KEY);
        } else {
            out.push(KEY);
            self.key.encode(out)?;
        }
        out.extend_from_slice(&self.window.start.to_be_bytes());
        out.extend_from_slice(&self.window.end.to_be_bytes());
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        let (rest, end) = split_time(bytes)?;
        let (rest, start) = split_time(rest)?;
        let key = match rest {
            [NULL_KEY] => None,
            [KEY, key @ ..] => Some(key),
            _ => {
                return Err(
                    "it is not a `Windowed` in its own encoding; try a `WindowedCodec`".into(),
                );
            }
        };
        Ok(Self {
            key: DataCodec::<K>::default().decode(key)?,
            window: Window { start, end },
        })
    }

    fn partitioning_bytes(key: &[u8]) -> &[u8] {
        match &key[..key.len().saturating_sub(BOUNDS_BYTES)] {
            [KEY, inner @ ..] => K::partitioning_bytes(inner),
            _ => key,
        }
    }

    fn heap_bytes(&self) -> Option<usize> {
        self.key.heap_bytes()
    }
}

/// Windowed keys as a store orders them.
pub(crate) struct StoredWindowCodec<K> {
    pub(crate) inner: Arc<dyn Codec<K>>,
    pub(crate) order: WindowOrder,
}

impl<K: 'static> Codec<Windowed<K>> for StoredWindowCodec<K> {
    fn encoding(&self) -> Option<&'static str> {
        self.inner.encoding()
    }

    fn encode(&self, value: &Windowed<K>, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        let from = out.len();
        let encoded = self.inner.encode(&value.key, out)?;
        self.order.encode_key(out, from, value.window);
        Ok(encoded)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<Windowed<K>, BoxError> {
        let (key, window) = self.order.decode_key(bytes.unwrap_or_default())?;
        Ok(Windowed {
            key: self.inner.decode(Some(&key))?,
            window,
        })
    }
}
