//! Moving records to the partition of their key, through an internal topic.

use std::sync::Arc;

use super::sink::NullKeys;
use super::{Place, Source, Stream};
use crate::topology::{Node, NodeId, Role};
use crate::{Codec, Data, DataCodec, Topic};

impl<K: Clone + 'static, V: Data> Stream<K, V> {
    /// Sends each record to the partition of its key now, through a topic with this many partitions,
    /// or as many as suit. Records with a null key are dropped and counted.
    ///
    /// Aggregations and joins do this by themselves when a key has changed.
    pub fn repartition(&self, partitions: Option<u32>) -> Self {
        let place = self.shuffle(self.keys.clone(), partitions, NullKeys::Drop, |parent| {
            Node::new("shuffle", Role::Stateful, vec![parent], |wiring| {
                let next = wiring.next::<K, V>();
                wiring.accept(0, next);
                Ok(())
            })
        });
        Stream::new(place, self.keys.clone(), false)
    }

    /// Adds a node that needs all records of a key in one task, shuffling first if the key has changed.
    pub(super) fn add_keyed(
        &self,
        keys: Arc<dyn Codec<K>>,
        null_keys: NullKeys,
        node: impl FnOnce(NodeId) -> Node,
    ) -> Place {
        if self.key_changed {
            self.shuffle(keys, None, null_keys, node)
        } else {
            self.place.add(node(self.place.id))
        }
    }

    /// This stream as one of a node's several inputs, shuffled first if its key has changed.
    pub(super) fn port(&self, keys: Arc<dyn Codec<K>>, null_keys: NullKeys) -> Place {
        if !self.key_changed {
            return self.place.clone();
        }
        self.shuffle(keys, None, null_keys, |parent| {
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
        partitions: Option<u32>,
        null_keys: NullKeys,
        owner: impl FnOnce(NodeId) -> Node,
    ) -> Place {
        // The real name depends on the application's id, so the runtime supplies it.
        let topic = Topic::<K, V> {
            name: "".into(),
            keys,
            values: DataCodec::shared(),
        };
        let writer = self
            .place
            .write_to(topic.clone(), Role::Stateless, null_keys);
        let reader = writer.add(Source::from(topic).into_node(Role::ShuffleIn, vec![writer.id]));
        let owner = reader.add(owner(reader.id));
        writer.edit(|node| {
            node.role = Role::ShuffleOut {
                owner: owner.id,
                partitions,
            }
        });
        owner
    }
}
