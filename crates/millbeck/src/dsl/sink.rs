//! How a topic is written.

use super::Place;
use crate::topology::{Node, Role};
use crate::{Data, DropReason, Record, Topic};

/// A topic to write, with options. A [`Topic`], or a plain name, is one with the defaults.
pub struct Sink<K, V> {
    pub(super) topic: Topic<K, V>,
    pub(super) marks_time: bool,
}

impl<K, V> Sink<K, V> {
    /// Records in a side topic how far in time each writing task has come, so that another application
    /// can [wait for the slowest](crate::Source::written_by). The topic's own records are unchanged.
    pub fn with_time_marks(self) -> Self {
        Self {
            marks_time: true,
            ..self
        }
    }
}

impl<K, V> From<Topic<K, V>> for Sink<K, V> {
    fn from(topic: Topic<K, V>) -> Self {
        Self {
            topic,
            marks_time: false,
        }
    }
}

impl<K, V> From<&Topic<K, V>> for Sink<K, V> {
    fn from(topic: &Topic<K, V>) -> Self {
        topic.clone().into()
    }
}

impl<K: Data, V: Data> From<&str> for Sink<K, V> {
    fn from(name: &str) -> Self {
        Topic::new(name).into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NullKeys {
    /// They go to the partition with the task's own number, and so keep their order.
    Keep,
    Drop,
}

impl Place {
    pub(super) fn write_to<K: 'static, V: 'static>(
        &self,
        topic: Topic<K, V>,
        role: Role,
        null_keys: NullKeys,
    ) -> Self {
        let is_result = matches!(role, Role::Sink { .. });
        self.add(Node::new("sink", role, vec![self.id], move |wiring| {
            let (topic, writer) = (topic.clone(), wiring.writer());
            wiring.accept(0, move |context, record: Record<K, V>| {
                let keyless = (null_keys == NullKeys::Keep).then_some(context.partition.into());
                if !context.writers[writer].write(&topic, &record, keyless)? {
                    return context.drop_record(DropReason::NullKey);
                }
                context.tally.records_out += u64::from(is_result);
                Ok(())
            });
            Ok(())
        }))
    }
}
