//! Windowed keys: on topics as Kafka Streams writes them, and in stores.

use std::sync::Arc;
use std::time::Duration;

use millbeck_state::{BoxError, Window, WindowOrder};

use super::{Codec, Encoded};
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
