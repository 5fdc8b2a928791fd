//! Requests and answers, on connections to single brokers.

mod address;
mod api;
mod buffers;
mod connection;
mod frame;
mod pool;
mod wire;

use std::time::Duration;

use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;
use millbeck_log::TopicPartition;

pub(crate) use address::Address;
pub(crate) use api::Api;
pub(crate) use buffers::Buffer;
pub(crate) use connection::Connection;
pub(crate) use pool::Pool;
pub(crate) use wire::{Stream, Wire};

/// A string as requests hold it.
pub(crate) fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

pub(crate) fn topic_name(name: &str) -> TopicName {
    TopicName(text(name))
}

/// Nests entries under their topics, as requests list them. A topic's entries must be adjacent.
pub(crate) fn by_topic<'a, Entry, Topic>(
    entries: impl IntoIterator<Item = (&'a TopicPartition, Entry)>,
    topic: impl Fn(TopicName, Vec<Entry>) -> Topic,
) -> Vec<Topic> {
    let mut nested: Vec<(&str, Vec<Entry>)> = Vec::new();
    for (partition, entry) in entries {
        match nested.last_mut() {
            Some((name, entries)) if **name == *partition.topic => entries.push(entry),
            _ => nested.push((&partition.topic, vec![entry])),
        }
    }
    let nested = nested.into_iter();
    nested
        .map(|(name, entries)| topic(topic_name(name), entries))
        .collect()
}

/// A partition's number as requests hold it. One that is too large becomes one that no topic has.
pub(crate) fn index(partition: &TopicPartition) -> i32 {
    i32::try_from(partition.partition).unwrap_or(i32::MAX)
}

pub(crate) fn millis(duration: Duration) -> i32 {
    i32::try_from(duration.as_millis()).unwrap_or(i32::MAX)
}
