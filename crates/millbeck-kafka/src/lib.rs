//! Millbeck's log on an Apache Kafka cluster, for brokers from 3.0 on.
//!
//! [`KafkaLog::connect`] gives a log to hand to the runtime. The client is built for that one use:
//! it moves whole record batches, and does all its I/O on one thread of its own.

#![allow(dead_code, unused_imports)]

mod cluster;
mod compression;
mod config;
mod fault;
mod io;
mod log;
mod net;
mod retry;
mod security;

pub use config::{ConfigError, KafkaConfig};
pub use log::KafkaLog;
pub use security::TlsMaterial;
