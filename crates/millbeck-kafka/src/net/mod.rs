//! Requests and answers, on connections to single brokers.

mod address;
mod api;
mod connection;
mod frame;
mod pool;
mod wire;

use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;

pub(crate) use address::Address;
pub(crate) use api::Api;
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
