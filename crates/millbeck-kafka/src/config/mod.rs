//! Settings, under the names that Kafka's own clients use.

mod given;
mod jaas;
mod sasl;
mod table;
mod tls;

use std::fmt;
use std::time::Duration;

pub(crate) use sasl::{Mechanism, OAuthConfig, ScramHash, TokenSource};
pub(crate) use tls::{Source, Store, TlsConfig};

use crate::compression::Compression;
use crate::net::Address;
use given::Given;

/// How to reach a cluster, and how to talk to it. `docs/kafka-client.md` lists the settings.
///
/// ```
/// use millbeck_kafka::KafkaConfig;
///
/// let config = KafkaConfig::from_properties([
///     ("bootstrap.servers", "kafka-1:9093,kafka-2:9093"),
///     ("security.protocol", "SSL"),
///     ("producer.compression.type", "zstd"),
///     ("linger.ms", "5"),
/// ])?;
/// assert!(config.notes()[0].starts_with("`linger.ms` has no effect"));
/// # Ok::<(), millbeck_kafka::ConfigError>(())
/// ```
#[derive(Debug, Clone)]
pub struct KafkaConfig {
    pub(crate) bootstrap: Vec<Address>,
    pub(crate) client_id: String,
    pub(crate) request_timeout: Duration,
    pub(crate) connect_timeout: Duration,
    /// How long a blocking call goes on trying.
    pub(crate) api_timeout: Duration,
    pub(crate) delivery_timeout: Duration,
    pub(crate) transaction_timeout: Duration,
    pub(crate) metadata_max_age: Duration,
    pub(crate) max_request_bytes: usize,
    pub(crate) max_in_flight: usize,
    pub(crate) compression: Compression,
    pub(crate) fetch: FetchConfig,
    pub(crate) tls: Option<TlsConfig>,
    pub(crate) sasl: Option<Mechanism>,
    notes: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct FetchConfig {
    pub(crate) max_wait: Duration,
    pub(crate) min_bytes: usize,
    pub(crate) max_bytes: usize,
    pub(crate) max_partition_bytes: usize,
    pub(crate) max_decompressed_bytes: usize,
}

/// Settings that cannot be used. It names each, on a line of its own, and never quotes a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Secret(pub(crate) String);

impl KafkaConfig {
    /// The defaults, without TLS or SASL, for a list such as `host:9092,other:9092`.
    ///
    /// # Errors
    ///
    /// If that is not a list of addresses.
    pub fn new(bootstrap_servers: &str) -> Result<Self, ConfigError> {
        Self::from_properties([("bootstrap.servers", bootstrap_servers)])
    }

    /// Reads a Kafka client's properties. Of a key that is given twice, the last value counts.
    ///
    /// # Errors
    ///
    /// If a key is unknown or refused, or a value is bad.
    pub fn from_properties(
        properties: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self, ConfigError> {
        let mut given = Given::new(properties);
        let mut config = Self::read(&mut given);
        config.notes = given.finish()?;
        for note in &config.notes {
            tracing::warn!("{note}");
        }
        Ok(config)
    }

    /// A sentence for each key that was accepted but has no effect. Each has been logged.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    fn read(given: &mut Given) -> Self {
        let protocols = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];
        let protocol = given.one_of("security.protocol", &protocols);
        Self {
            bootstrap: read_bootstrap(given),
            client_id: given.text("client.id").unwrap_or_default(),
            request_timeout: given.millis("request.timeout.ms", 1),
            connect_timeout: given.millis("socket.connection.setup.timeout.ms", 1),
            api_timeout: given.millis("default.api.timeout.ms", 1),
            delivery_timeout: given.millis("delivery.timeout.ms", 1),
            transaction_timeout: given.millis("transaction.timeout.ms", 1),
            metadata_max_age: given.millis("metadata.max.age.ms", 0),
            max_request_bytes: given.size("max.request.size", 1),
            max_in_flight: given.number("max.in.flight.requests.per.connection", 1..=5) as usize,
            compression: read_compression(given),
            fetch: FetchConfig {
                max_wait: given.millis("fetch.max.wait.ms", 1),
                min_bytes: given.size("fetch.min.bytes", 0).max(1),
                max_bytes: given.size("fetch.max.bytes", 1),
                max_partition_bytes: given.size("max.partition.fetch.bytes", 1),
                max_decompressed_bytes: given.size("fetch.max.decompressed.bytes", 1),
            },
            tls: protocol.ends_with("SSL").then(|| TlsConfig::read(given)),
            sasl: protocol
                .starts_with("SASL")
                .then(|| Mechanism::read(given))
                .flatten(),
            notes: Vec::new(),
        }
    }
}

fn read_bootstrap(given: &mut Given) -> Vec<Address> {
    const KEY: &str = "bootstrap.servers";
    let items = given.list(KEY);
    let addresses: Option<Vec<_>> = items.iter().map(|item| Address::parse(item)).collect();
    if items.is_empty() {
        given.problem(format!("`{KEY}` is missing"));
    } else if addresses.is_none() {
        given.reject(KEY, "a list such as `host:9092,[::1]:9092`");
    }
    addresses.unwrap_or_default()
}

fn read_compression(given: &mut Given) -> Compression {
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    match given.one_of("compression.type", &codecs) {
        "gzip" => {
            // Java's -1 stands for zlib's default.
            let level = u32::try_from(given.number("compression.gzip.level", -1..=9)).unwrap_or(6);
            Compression::Gzip { level }
        }
        "snappy" => Compression::Snappy,
        "lz4" => Compression::Lz4,
        "zstd" => {
            let level = given.number("compression.zstd.level", -131_072..=22);
            Compression::Zstd { level }
        }
        _ => Compression::None,
    }
}

impl From<ConfigError> for millbeck_log::Error {
    fn from(ConfigError(reason): ConfigError) -> Self {
        let action = "connect to Kafka".into();
        Self::Refused { action, reason }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<hidden>")
    }
}
