//! Millbeck's log on an Apache Kafka cluster, for brokers from 3.0 on.
//!
//! [`KafkaLog::connect`] gives a log to hand to the runtime. The client is built for that one use:
//! it moves whole record batches, and does all its I/O on one thread of its own.

mod admin;
mod cluster;
mod commit;
mod compression;
mod config;
mod coordinator;
mod fault;
mod fetch;
#[cfg(test)]
mod fuzz;
mod group;
mod io;
mod log;
mod net;
mod produce;
mod retry;
mod security;

pub use config::{ConfigError, KafkaConfig};
pub use log::KafkaLog;

// For Millbeck's other crates, and outside the promise.
#[doc(hidden)]
pub use security::TlsMaterial;

#[cfg(doctest)]
#[doc = include_str!("../docs/kafka-client.md")]
struct Manual;
