//! How to reach a cluster, and how long to wait for it.

use std::time::Duration;

use millbeck_log::{Error, Result};

use crate::net::Address;

/// The settings of a [`KafkaLog`](crate::KafkaLog).
#[derive(Debug, Clone)]
pub struct KafkaConfig {
    /// `bootstrap.servers`
    pub(crate) bootstrap: Vec<Address>,
    /// `client.id`
    pub(crate) client_id: String,
    /// `socket.connection.setup.timeout.ms`: for one connection, and for the first contact.
    pub(crate) connect_timeout: Duration,
    /// `request.timeout.ms`: for one answer.
    pub(crate) request_timeout: Duration,
    /// `default.api.timeout.ms`: for a blocking call, with its retries.
    pub(crate) api_timeout: Duration,
    /// `delivery.timeout.ms`: for each step of a commit, with its retries.
    pub(crate) delivery_timeout: Duration,
    /// `transaction.timeout.ms`
    pub(crate) transaction_timeout: Duration,
    /// `metadata.max.age.ms`
    pub(crate) metadata_max_age: Duration,
    /// `max.request.size`
    pub(crate) max_request_bytes: usize,
}

impl KafkaConfig {
    /// The default settings, for brokers given as `host:port,host:port`.
    pub fn new(bootstrap_servers: &str) -> Result<Self> {
        let addresses = bootstrap_servers.split(',').map(Address::parse);
        let bootstrap = addresses.collect::<Option<_>>();
        let bootstrap = bootstrap.ok_or_else(|| Error::InvalidSetting {
            key: "bootstrap.servers".to_owned(),
            value: bootstrap_servers.to_owned(),
            reason: "expected host:port, or several with commas between",
        })?;
        Ok(Self {
            bootstrap,
            client_id: "millbeck".to_owned(),
            connect_timeout: Duration::from_secs(10),
            request_timeout: Duration::from_secs(30),
            api_timeout: Duration::from_secs(60),
            delivery_timeout: Duration::from_secs(120),
            transaction_timeout: Duration::from_secs(30),
            metadata_max_age: Duration::from_secs(300),
            max_request_bytes: 1 << 20,
        })
    }
}
