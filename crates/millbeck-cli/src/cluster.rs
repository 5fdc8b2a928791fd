//! The flags that name a Kafka cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use millbeck::log::Log;
use millbeck::{BoxError, Properties};
use millbeck_kafka::{KafkaConfig, KafkaLog};
use millbeck_sql::EngineOptions;

const SERVERS: &str = "bootstrap.servers";

type Entries = BTreeMap<String, String>;

#[derive(Args)]
pub(crate) struct ClusterArguments {
    /// Use the Kafka cluster that has these brokers
    #[arg(
        long,
        alias = "bootstrap-server",
        value_name = "HOST:PORT,...",
        global = true
    )]
    bootstrap: Option<String>,
    /// A Kafka client's or a Kafka Streams application's settings, such as those for TLS and SASL
    #[arg(long, alias = "command-config", value_name = "FILE", global = true)]
    properties: Option<PathBuf>,
}

/// What the flags come to.
pub(crate) struct Chosen {
    /// `None` means the embedded log.
    pub cluster: Option<KafkaConfig>,
    /// The settings that are not the client's.
    pub of_engine: Entries,
}

impl ClusterArguments {
    /// `set` wins over the file, and `--bootstrap` over both.
    pub(crate) fn choose(&self, set: &[(String, String)]) -> Result<Chosen, BoxError> {
        let mut entries = self.file_entries()?;
        let set = set.iter().map(|(key, value)| (key.clone(), value.clone()));
        entries.extend(set.chain(self.bootstrap.clone().map(|list| (SERVERS.into(), list))));
        choose_among(entries)
    }

    /// Of an application's own file, only what concerns the client is taken.
    fn file_entries(&self) -> Result<Entries, BoxError> {
        let Some(path) = &self.properties else {
            return Ok(Entries::new());
        };
        let entries = Properties::read(path)?;
        if !entries.contains_key("application.id") {
            return Ok(entries);
        }
        let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
        Ok(Properties::load(path)?
            .client_settings()
            .map(owned)
            .collect())
    }
}

/// Divides settings between the Kafka client and the engine.
pub(crate) fn choose_among(entries: Entries) -> Result<Chosen, BoxError> {
    let plain = |(key, value): (String, String)| {
        let plain = key.strip_prefix("ksql.streams.").unwrap_or(&key);
        (plain.to_owned(), value)
    };
    let entries: Entries = entries.into_iter().map(plain).collect();
    if !entries.contains_key(SERVERS) {
        return Ok(Chosen {
            cluster: None,
            of_engine: entries,
        });
    }
    let is_of_engine = |key: &str| {
        EngineOptions::has_setting(key) || key.starts_with("ksql.") || key.starts_with("millbeck.")
    };
    let (of_engine, of_client): (Entries, Entries) =
        entries.into_iter().partition(|(key, _)| is_of_engine(key));
    let cluster = Some(KafkaConfig::from_properties(of_client)?);
    Ok(Chosen { cluster, of_engine })
}

pub(crate) fn connect(config: KafkaConfig) -> Result<Arc<dyn Log>, BoxError> {
    Ok(Arc::new(KafkaLog::connect(config)?))
}
