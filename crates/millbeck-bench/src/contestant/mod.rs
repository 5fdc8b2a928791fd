//! Millbeck as a contestant in a race against Kafka Streams, on a Kafka cluster.
//!
//! The harness says what to run in the environment, watches the committed offsets, and ends the process.

mod library;
mod sql;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use millbeck::{BoxError, Runtime, RuntimeOptions};
use millbeck_kafka::{KafkaConfig, KafkaLog};

#[derive(Clone, Copy, ValueEnum)]
enum Door {
    /// An ordinary Rust program
    Library,
    /// The same workloads as SQL
    Sql,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Workload {
    Filter,
    Aggregate,
    Window,
    Backfill,
    Session,
    Enrich,
    Reconcile,
    ForeignKey,
}

#[derive(Args)]
pub(crate) struct Contestant {
    door: Door,
    /// Further settings, under Kafka Streams' names
    #[arg(value_name = "KEY=VALUE")]
    settings: Vec<String>,
    #[arg(long, env = "RACE_BOOTSTRAP")]
    bootstrap: String,
    #[arg(long, env = "RACE_WORKLOAD")]
    workload: Workload,
    #[arg(long, env = "RACE_APPLICATION_ID")]
    application_id: String,
    /// The topic to write, which exists
    #[arg(long, env = "RACE_OUTPUT")]
    output: String,
    #[arg(long, env = "RACE_STATE_DIR")]
    state_directory: PathBuf,
    #[arg(long, env = "RACE_GUARANTEE", default_value = "exactly_once_v2")]
    guarantee: String,
    #[arg(long, env = "RACE_COMMIT_MS", default_value = "100")]
    commit_ms: String,
    /// The memory budget, in MiB
    #[arg(long, default_value_t = 128)]
    memory_mib: u16,
}

impl Contestant {
    /// Returns only if the contestant fails.
    pub(crate) fn run(&self) -> Result<(), BoxError> {
        match self.door {
            Door::Library => library::run(self),
            Door::Sql => sql::run(self),
        }
    }

    fn runtime(&self) -> Result<Runtime, BoxError> {
        let log = KafkaLog::connect(KafkaConfig::new(&self.bootstrap)?)?;
        let options = RuntimeOptions::default()
            .threads(NonZero::<usize>::MIN)
            .memory_bytes(usize::from(self.memory_mib) << 20);
        Ok(Runtime::on(Arc::new(log), &self.state_directory, &options)?)
    }

    /// The harness's settings, and then the further ones.
    fn settings(&self) -> Result<Vec<(&str, &str)>, BoxError> {
        let mut all = vec![
            ("processing.guarantee", &*self.guarantee),
            ("commit.interval.ms", &*self.commit_ms),
        ];
        for setting in &self.settings {
            let pair = setting.split_once('=');
            all.push(pair.ok_or_else(|| format!("{setting:?} is not KEY=VALUE"))?);
        }
        Ok(all)
    }
}
