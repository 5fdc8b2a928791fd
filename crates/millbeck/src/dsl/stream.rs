//! Streams, and their operators that keep no state.

use std::marker::PhantomData;
use std::sync::Arc;

use millbeck_state::BoxError;

use super::sink::NullKeys;
use super::{GroupedStream, Place, Sink};
use crate::operators::{Context, Inlet};
use crate::topology::Role;
use crate::{Codec, Data, DataCodec, DropReason, Error, Record, Result};

/// An unbounded sequence of records.
///
/// Unless a method says otherwise, results keep their input's timestamp and headers, and nulls reach
/// the given functions like any other key or value.
pub struct Stream<K, V> {
    pub(super) place: Place,
    pub(super) keys: Arc<dyn Codec<K>>,
    /// Records may be in another partition than their key's.
    pub(super) key_changed: bool,
    values: PhantomData<fn() -> V>,
}

impl<K, V> Clone for Stream<K, V> {
    fn clone(&self) -> Self {
        Self {
            place: self.place.clone(),
            keys: self.keys.clone(),
            ..*self
        }
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Stream<K, V> {
    pub(super) fn new(place: Place, keys: Arc<dyn Codec<K>>, key_changed: bool) -> Self {
        Self {
            place,
            keys,
            key_changed,
            values: PhantomData,
        }
    }

    fn with_same_keys<W: Clone + 'static>(&self, place: Place) -> Stream<K, W> {
        Stream::new(place, self.keys.clone(), self.key_changed)
    }

    /// Names the last operator. Its internal topic and the stores below it take their names from this.
    pub fn named(self, name: &str) -> Self {
        self.place.edit(|node| node.name = Some(name.to_owned()));
        self
    }

    /// Keeps the records for which `keep` is true.
    pub fn filter(&self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        self.with_same_keys(self.place.then(
            "filter",
            move |context, record: Record<K, V>, next| {
                if keep(&record.key, &record.value) {
                    next(context, record)
                } else {
                    Ok(())
                }
            },
        ))
    }

    /// Replaces each value. The key stays, so nothing need be shuffled afterwards.
    pub fn map_values<W: Clone + 'static>(
        &self,
        map: impl Fn(&K, V) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.with_same_keys(
            self.place
                .then("map-values", move |context, record: Record<K, V>, next| {
                    next(context, record.map_value(&map))
                }),
        )
    }

    /// Replaces each key and value. A later aggregation or join shuffles.
    pub fn map<L: Data, W: Clone + 'static>(
        &self,
        map: impl Fn(K, V) -> (L, W) + Send + Sync + 'static,
    ) -> Stream<L, W> {
        let place = self
            .place
            .then("map", move |context, record: Record<K, V>, next| {
                let (key, value) = map(record.key, record.value);
                next(
                    context,
                    Record {
                        key,
                        value,
                        timestamp: record.timestamp,
                        headers: record.headers,
                    },
                )
            });
        Stream::new(place, DataCodec::shared(), true)
    }

    /// Replaces each key. A later aggregation or join shuffles.
    pub fn select_key<L: Data>(
        &self,
        select: impl Fn(&K, &V) -> L + Send + Sync + 'static,
    ) -> Stream<L, V> {
        self.map(move |key, value| (select(&key, &value), value))
    }

    /// Gives each whole record to a function, which may forward any records, count a drop, or fail and
    /// so stop the application. A later aggregation or join shuffles.
    pub fn transform<L: Data, W: Clone + 'static>(
        &self,
        transform: impl Fn(Record<K, V>, &mut Forward<'_, L, W>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Stream<L, W> {
        Stream::new(self.add_transform(transform), DataCodec::shared(), true)
    }

    /// As [`transform`](Self::transform), for a function that forwards records only under the key that
    /// it was given. So nothing need be shuffled afterwards.
    pub fn transform_values<W: Clone + 'static>(
        &self,
        transform: impl Fn(Record<K, V>, &mut Forward<'_, K, W>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Stream<K, W> {
        self.with_same_keys(self.add_transform(transform))
    }

    fn add_transform<L: Clone + 'static, W: Clone + 'static>(
        &self,
        transform: impl Fn(Record<K, V>, &mut Forward<'_, L, W>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Place {
        self.place.then("transform", move |context, record, next| {
            let mut forward = Forward {
                context,
                next,
                failure: None,
            };
            let outcome = transform(record, &mut forward);
            forward
                .failure
                .map_or_else(|| outcome.map_err(Error::function("transform")), Err)
        })
    }

    /// Writes each record to a topic, which must exist, in the partition of its key.
    pub fn to(&self, sink: impl Into<Sink<K, V>>) {
        let Sink { topic, marks_time } = sink.into();
        let role = Role::Sink {
            topic: topic.name.clone(),
            marks_time,
        };
        self.place.write_to(topic, role, NullKeys::Keep);
    }
}

impl<K: Clone + 'static, V: Data> Stream<K, V> {
    /// Groups records by the key that they have.
    pub fn group_by_key(&self) -> GroupedStream<K, V> {
        GroupedStream {
            stream: self.clone(),
        }
    }

    /// Groups records by a new key, which takes a shuffle.
    pub fn group_by<L: Data>(
        &self,
        select: impl Fn(&K, &V) -> L + Send + Sync + 'static,
    ) -> GroupedStream<L, V> {
        self.select_key(select).group_by_key()
    }
}

/// Where a [transform](Stream::transform) sends its results.
pub struct Forward<'a, K, V> {
    context: &'a mut Context,
    next: &'a mut Inlet<K, V>,
    /// Kept here rather than returned, so that a function cannot swallow it.
    failure: Option<Error>,
}

impl<K, V> Forward<'_, K, V> {
    /// Runs a record through the operators below. One with a negative time is dropped and counted.
    #[inline]
    pub fn send(&mut self, record: Record<K, V>) {
        if record.timestamp < 0 {
            self.count_drop(DropReason::BadTimestamp);
        } else if self.failure.is_none()
            && let Err(failure) = (self.next)(self.context, record)
        {
            self.failure = Some(failure);
        }
    }

    /// Counts a record that leads to nothing, in the application's [`Metrics`](crate::Metrics).
    pub fn count_drop(&mut self, reason: DropReason) {
        self.context.tally.count_drop(reason);
    }
}
