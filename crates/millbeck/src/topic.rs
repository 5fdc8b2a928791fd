//! A topic's name together with its types.

use std::sync::Arc;

use millbeck_log::RecordRef;

use crate::codec::{Codec, Data, DataCodec};
use crate::{Error, Record, Result};

/// A topic, and how its keys and values are written.
///
/// Wherever one is wanted, a plain name will do if both types are [`Data`].
pub struct Topic<K, V> {
    pub(crate) name: Arc<str>,
    pub(crate) keys: Arc<dyn Codec<K>>,
    pub(crate) values: Arc<dyn Codec<V>>,
}

impl<K: Data, V: Data> Topic<K, V> {
    /// A topic in the types' own encodings.
    pub fn new(name: &str) -> Self {
        Self::with_codecs(name, DataCodec::default(), DataCodec::default())
    }
}

impl<K: 'static, V: 'static> Topic<K, V> {
    /// A topic in these encodings.
    pub fn with_codecs(name: &str, keys: impl Codec<K>, values: impl Codec<V>) -> Self {
        Self {
            name: name.into(),
            keys: Arc::new(keys),
            values: Arc::new(values),
        }
    }

    /// The topic's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    #[inline]
    pub(crate) fn decode(&self, raw: RecordRef<'_>) -> Result<Record<K, V>> {
        Ok(Record {
            key: self
                .keys
                .decode(raw.key)
                .map_err(|cause| Error::of_codec("the key", &cause))?,
            value: self
                .values
                .decode(raw.value)
                .map_err(|cause| Error::of_codec("the value", &cause))?,
            timestamp: raw.timestamp,
            headers: raw.headers.into(),
        })
    }
}

impl<K, V> Clone for Topic<K, V> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            keys: self.keys.clone(),
            values: self.values.clone(),
        }
    }
}

impl<K: Data, V: Data> From<&str> for Topic<K, V> {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl<K, V> From<&Topic<K, V>> for Topic<K, V> {
    fn from(topic: &Topic<K, V>) -> Self {
        topic.clone()
    }
}
