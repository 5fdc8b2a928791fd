//! From types that have a null to types that have none.

use std::sync::Arc;

use millbeck_state::BoxError;

use super::Stream;
use crate::{Codec, DropReason, Encoded, Record};

impl<K: Clone + 'static, V: Clone + 'static> Stream<Option<K>, V> {
    /// Drops and counts the records with no key, and unwraps the others'. No shuffle is needed for it.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let (input, output) = (Topic::<Option<i64>, i64>::new("input"), Topic::<i64, i64>::new("output"));
    /// # let builder = Builder::new();
    /// builder.stream(&input).drop_null_keys().to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, None, 4, 0)?;
    /// driver.send(&input, Some(1), 5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 5, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn drop_null_keys(&self) -> Stream<K, V> {
        let place = self.place.then(
            "drop-null-keys",
            |context, record: Record<Option<K>, V>, next| {
                let Record {
                    key: Some(key),
                    value,
                    timestamp,
                    headers,
                } = record
                else {
                    return context.drop_record(DropReason::NullKey);
                };
                next(
                    context,
                    Record {
                        key,
                        value,
                        timestamp,
                        headers,
                    },
                )
            },
        );
        Stream::new(
            place,
            Arc::new(Present(self.keys.clone())),
            self.key_changed,
        )
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Stream<K, Option<V>> {
    /// Drops and counts the records with no value, and unwraps the others'.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let (input, output) = (Topic::<i64, Option<i64>>::new("input"), Topic::<i64, i64>::new("output"));
    /// # let builder = Builder::new();
    /// builder.stream(&input).drop_null_values().to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, None, 0)?;
    /// driver.send(&input, 1, Some(5), 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 5, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn drop_null_values(&self) -> Stream<K, V> {
        self.with_same_keys(self.place.then(
            "drop-null-values",
            |context, record: Record<K, Option<V>>, next| {
                let Record {
                    key,
                    value: Some(value),
                    timestamp,
                    headers,
                } = record
                else {
                    return context.drop_record(DropReason::NullValue);
                };
                next(
                    context,
                    Record {
                        key,
                        value,
                        timestamp,
                        headers,
                    },
                )
            },
        ))
    }
}

/// Writes keys as they were written before they were unwrapped, so that they keep their partitions.
struct Present<K>(Arc<dyn Codec<Option<K>>>);

impl<K: Clone + 'static> Codec<K> for Present<K> {
    fn encoding(&self) -> Option<&'static str> {
        self.0.encoding()
    }

    fn encode(&self, key: &K, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        self.0.encode(&Some(key.clone()), out)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<K, BoxError> {
        self.0.decode(bytes)?.ok_or_else(|| "it is null".into())
    }

    fn partitioning_bytes<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        self.0.partitioning_bytes(key)
    }
}
