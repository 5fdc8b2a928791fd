//! Streams, and their operators that keep no state.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{GroupedStream, Outcome, Place, Sink};
use crate::operators::Inlet;
use crate::{Codec, Data, DataCodec, Error, Record};

/// An unbounded sequence of records.
///
/// Unless a method says otherwise, results keep their input's timestamp and headers, nulls reach
/// the given functions like any other key or value, and no store or topic is made.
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

    pub(super) fn with_same_keys<W: Clone + 'static>(&self, place: Place) -> Stream<K, W> {
        Stream::new(place, self.keys.clone(), self.key_changed)
    }

    /// Names the last operator. Its internal topic and the stores below it take their names from this.
    pub fn named(self, name: &str) -> Self {
        self.place.edit(|node| node.name = Some(name.to_owned()));
        self
    }

    /// Keeps the records for which `keep` is true.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let (input, output) = (Topic::<i64, i64>::new("input"), Topic::<i64, i64>::new("output"));
    /// # let builder = Builder::new();
    /// builder.stream(&input).filter(|_, value| *value > 0).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// driver.send(&input, 1, -5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 5, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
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

    /// Keeps the records for which `reject` is false. See [`filter`](Self::filter).
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    /// # let builder = Builder::new();
    /// builder.stream(&input).filter_not(|_, value| *value > 0).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// driver.send(&input, 1, -5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, -5, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn filter_not(&self, reject: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        self.filter(move |key, value| !reject(key, value))
    }

    /// Replaces each value. The key stays, so nothing need be shuffled afterwards.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let (input, output) = (Topic::<i64, i64>::new("input"), Topic::<i64, i64>::new("output"));
    /// # let builder = Builder::new();
    /// builder.stream(&input).map_values(|_, value| value * 2).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 10, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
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
    ///
    /// ```
    /// # use millbeck::*;
    /// # let (input, output) = (Topic::<i64, i64>::new("input"), Topic::<i64, i64>::new("output"));
    /// # let builder = Builder::new();
    /// builder.stream(&input).map(|key, value| (value, key)).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(5, 1, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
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
    ///
    /// ```
    /// # use millbeck::*;
    /// # let (input, output) = (Topic::<i64, i64>::new("input"), Topic::<i64, i64>::new("output"));
    /// # let builder = Builder::new();
    /// builder.stream(&input).select_key(|_, value| value % 3).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(2, 5, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn select_key<L: Data>(
        &self,
        select: impl Fn(&K, &V) -> L + Send + Sync + 'static,
    ) -> Stream<L, V> {
        self.map(move |key, value| (select(&key, &value), value))
    }

    /// Replaces each record by any number of keys and values. A later aggregation or join shuffles.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let (input, output) = (Topic::<i64, i64>::new("input"), Topic::<i64, i64>::new("output"));
    /// # let builder = Builder::new();
    /// builder.stream(&input).flat_map(|key, value| [(key, value), (value, key)]).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 5, 0), Record::new(5, 1, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn flat_map<L: Data, W: Clone + 'static, I: IntoIterator<Item = (L, W)>>(
        &self,
        map: impl Fn(K, V) -> I + Send + Sync + 'static,
    ) -> Stream<L, W> {
        Stream::new(
            self.add_flat_map("flat-map", map),
            DataCodec::shared(),
            true,
        )
    }

    /// Replaces each value by any number of values, under the same key. As an `Option` is at most one
    /// value, this is also a filter and a map in one.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let (input, output) = (Topic::<i64, i64>::new("input"), Topic::<i64, i64>::new("output"));
    /// # let builder = Builder::new();
    /// builder.stream(&input).flat_map_values(|_, value| 4..=value).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 4, 0), Record::new(1, 5, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn flat_map_values<W: Clone + 'static, I: IntoIterator<Item = W>>(
        &self,
        map: impl Fn(&K, V) -> I + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.with_same_keys(self.add_flat_map("flat-map-values", move |key, value| {
            let values = map(&key, value).into_iter();
            values.map(move |value| (key.clone(), value))
        }))
    }

    fn add_flat_map<L: Clone + 'static, W: Clone + 'static, I: IntoIterator<Item = (L, W)>>(
        &self,
        kind: &'static str,
        map: impl Fn(K, V) -> I + Send + Sync + 'static,
    ) -> Place {
        self.place
            .then(kind, move |context, record: Record<K, V>, next| {
                map(record.key, record.value)
                    .into_iter()
                    .try_for_each(|(key, value)| {
                        let (timestamp, headers) = (record.timestamp, record.headers.clone());
                        next(
                            context,
                            Record {
                                key,
                                value,
                                timestamp,
                                headers,
                            },
                        )
                    })
            })
    }

    /// Shows each record to a function, and passes it on.
    ///
    /// What the function does is outside the transaction: after a crash it sees some records again.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let (input, output) = (Topic::<i64, i64>::new("input"), Topic::<i64, i64>::new("output"));
    /// # let builder = Builder::new();
    /// builder.stream(&input).peek(|key, value| println!("{key} is {value}")).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 5, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn peek<R: Outcome>(&self, look: impl Fn(&K, &V) -> R + Send + Sync + 'static) -> Self {
        self.with_same_keys(
            self.place
                .then("peek", move |context, record: Record<K, V>, next| {
                    look(&record.key, &record.value)
                        .into_result()
                        .map_err(Error::function("peek"))?;
                    next(context, record)
                }),
        )
    }

    /// Gives each record to a function. As with [`peek`](Self::peek), some may come again after a crash.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    /// # let builder = Builder::new();
    /// let (sender, seen) = std::sync::mpsc::channel();
    /// builder.stream(&input).for_each(move |_, value| sender.send(value));
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// assert_eq!(seen.try_recv(), Ok(5));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn for_each<R: Outcome>(&self, act: impl Fn(K, V) -> R + Send + Sync + 'static) {
        self.place.then(
            "for-each",
            move |_, record: Record<K, V>, _: &mut Inlet<K, V>| {
                act(record.key, record.value)
                    .into_result()
                    .map_err(Error::function("for-each"))
            },
        );
    }

    /// Writes each record to a topic, which must exist, in the partition of its key.
    ///
    /// Timestamps, headers and nulls are written as they are. A record with a null key goes to the
    /// partition with its task's number, modulo the topic's count.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    /// # let builder = Builder::new();
    /// builder.stream(&input).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 20)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 5, 20)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn to(&self, sink: impl Into<Sink<K, V>>) {
        sink.into().add_below(&self.place);
    }
}

impl<K: Clone + 'static, V: Data> Stream<K, V> {
    /// Groups records by the key that they have.
    ///
    /// See [`GroupedStream`] for nulls, time, topics and stores.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    /// # let builder = Builder::new();
    /// let counts = builder.stream(&input).group_by_key().count().queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// driver.send(&input, 1, 6, 0)?;
    /// assert_eq!(driver.store(&counts).value(&1)?, Some(2));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn group_by_key(&self) -> GroupedStream<K, V> {
        GroupedStream {
            stream: self.clone(),
        }
    }

    /// Groups records by a new key, which takes a shuffle.
    ///
    /// See [`GroupedStream`] for nulls, time, topics and stores.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    /// # let builder = Builder::new();
    /// let counts = builder.stream(&input).group_by(|_, value| value % 2).count().queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 4, 0)?;
    /// driver.send(&input, 2, 6, 0)?;
    /// assert_eq!(driver.store(&counts).value(&0)?, Some(2));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn group_by<L: Data>(
        &self,
        select: impl Fn(&K, &V) -> L + Send + Sync + 'static,
    ) -> GroupedStream<L, V> {
        self.select_key(select).group_by_key()
    }
}
