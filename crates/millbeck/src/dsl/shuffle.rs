//! Moving records to the partition of their key, through an internal topic.

use std::sync::Arc;

use super::sink::{Delivery, NullKeys, Partitioner};
use super::{Partitions, Place, Source, Stream};
use crate::topology::{Node, NodeId, Role};
use crate::{Codec, Data, DataCodec, Record, Topic};

/// The options of [`Stream::repartition`]. A number of partitions, or `None`, is one with the defaults.
pub struct Repartition<K, V> {
    partitions: Option<u32>,
    keys: Option<Arc<dyn Codec<K>>>,
    values: Option<Arc<dyn Codec<V>>>,
    partitioner: Option<Arc<Partitioner<K, V>>>,
}

impl<K, V> Repartition<K, V> {
    /// Writes the topic in these encodings. That of the keys then stays with the stream.
    pub fn codecs(self, keys: impl Codec<K>, values: impl Codec<V>) -> Self {
        Self {
            keys: Some(Arc::new(keys)),
            values: Some(Arc::new(values)),
            ..self
        }
    }

    /// As [`Sink::partitioner`](crate::Sink::partitioner). Joins and aggregations below trust it to send
    /// all records of a key to one partition.
    pub fn partitioner(
        self,
        partitioner: impl Fn(&str, &Record<K, V>, u32) -> Partitions + Send + Sync + 'static,
    ) -> Self {
        Self {
            partitioner: Some(Arc::new(partitioner)),
            ..self
        }
    }
}

impl<K, V> From<Option<u32>> for Repartition<K, V> {
    fn from(partitions: Option<u32>) -> Self {
        Self {
            partitions,
            keys: None,
            values: None,
            partitioner: None,
        }
    }
}

impl<K, V> From<u32> for Repartition<K, V> {
    fn from(partitions: u32) -> Self {
        Some(partitions).into()
    }
}

impl<K: Clone + 'static, V: Data> Stream<K, V> {
    /// Sends each record to the partition of its key now, through a topic with this many partitions,
    /// or as many as suit. Records with a null key are dropped and counted.
    ///
    /// Aggregations and joins do this by themselves when a key has changed.
    ///
    /// ```
    /// use millbeck::{Builder, Partitions, Repartition};
    ///
    /// let builder = Builder::new();
    /// let orders = builder.stream::<String, i64>("orders");
    /// orders.repartition(8).named("wide"); // Its topic is `<application>-wide-repartition`.
    /// let by_region = Repartition::<String, i64>::from(2)
    ///     .partitioner(|_topic, order, _count| Partitions::One(order.key.starts_with("eu-").into()));
    /// orders.repartition(by_region);
    /// # builder.build()?;
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn repartition(&self, options: impl Into<Repartition<K, V>>) -> Self {
        let options = options.into();
        let keys = options.keys.clone().unwrap_or_else(|| self.keys.clone());
        let place = self.shuffle(keys.clone(), options, NullKeys::Drop, |parent| {
            Node::new("shuffle", Role::Stateful, vec![parent], |wiring| {
                let next = wiring.next::<K, V>();
                wiring.accept(0, next);
                Ok(())
            })
        });
        Stream::new(place, keys, false)
    }

    /// Adds a node that needs all records of a key in one task, shuffling first if the key has changed.
    pub(super) fn add_keyed(
        &self,
        keys: Arc<dyn Codec<K>>,
        null_keys: NullKeys,
        node: impl FnOnce(NodeId) -> Node,
    ) -> Place {
        if self.key_changed {
            self.shuffle(keys, None.into(), null_keys, node)
        } else {
            self.place.add(node(self.place.id))
        }
    }

    /// This stream as one of a node's several inputs, shuffled first if its key has changed.
    pub(super) fn port(&self, keys: Arc<dyn Codec<K>>, null_keys: NullKeys) -> Place {
        if !self.key_changed {
            return self.place.clone();
        }
        self.shuffle(keys, None.into(), null_keys, |parent| {
            Node::new("port", Role::Port, vec![parent], |wiring| {
                let next = wiring.next::<K, V>();
                wiring.accept(0, next);
                Ok(())
            })
        })
    }

    fn shuffle(
        &self,
        keys: Arc<dyn Codec<K>>,
        options: Repartition<K, V>,
        null_keys: NullKeys,
        owner: impl FnOnce(NodeId) -> Node,
    ) -> Place {
        // The real name depends on the application's id, so the runtime supplies it.
        let topic = Topic::<K, V> {
            name: "".into(),
            keys,
            values: options.values.unwrap_or_else(|| DataCodec::shared()),
        };
        let delivery = Delivery {
            topic: topic.clone(),
            partitioner: options.partitioner,
            null_keys,
        };
        let writer = self.place.write_to(delivery, Role::Stateless);
        writer.note_encodings(topic.keys.encoding(), V::ENCODING);
        let reader = writer.add(Source::from(topic).into_node(Role::ShuffleIn, vec![writer.id]));
        let owner = reader.add(owner(reader.id));
        writer.edit(|node| {
            node.role = Role::ShuffleOut {
                owner: owner.id,
                partitions: options.partitions,
            }
        });
        owner
    }
}
