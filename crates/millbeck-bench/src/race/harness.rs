//! The Java programs in `tools/race`, which load a broker and measure one contestant from outside.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use millbeck::BoxError;
use millbeck_brokers::Cluster;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::contestant::Workload;
use crate::name;

/// A broker that is slow to compile would hold back the fastest contestant most.
const BROKER_JVM: &str = "-Xmx1g -XX:+UseParallelGC";
/// These undo the peer's tuning for throughput.
const PEER_DEFAULTS: [&str; 4] = [
    "statestore.cache.max.bytes=10485760",
    "consumer.max.poll.records=1000",
    "producer.batch.size=16384",
    "topology.optimization=none",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entrant {
    Peer,
    Library,
    Sql,
}

impl Entrant {
    pub(super) const ALL: [Self; 3] = [Self::Peer, Self::Library, Self::Sql];

    fn command(self) -> Result<Vec<OsString>, BoxError> {
        let ours = std::env::current_exe()?.into();
        Ok(match self {
            Self::Peer => vec![script().into(), "peer".into()],
            Self::Library => vec![ours, "contestant".into(), "library".into()],
            Self::Sql => vec![ours, "contestant".into(), "sql".into()],
        })
    }
}

#[derive(Deserialize)]
pub(super) struct Run {
    input: f64,
    cpu_seconds: f64,
    pub(super) warm_per_cpu_second: f64,
    pub(super) peak_mib: f64,
    pub(super) digest: String,
}

impl Run {
    pub(super) fn per_cpu_second(&self) -> f64 {
        self.input / self.cpu_seconds
    }
}

#[derive(Deserialize)]
pub(super) struct Waits {
    pub(super) first_output_ms: f64,
    pub(super) median_ms: f64,
    pub(super) p99_ms: f64,
}

/// A broker of its own, which ends with it.
pub(super) struct Track(Cluster);

impl Track {
    pub(super) fn empty() -> Self {
        Self(Cluster::builder().jvm_options(BROKER_JVM).start())
    }

    pub(super) fn loaded(orders: u32) -> Result<Self, BoxError> {
        let track = Self::empty();
        output_of(track.command("load").arg(orders.to_string()))?;
        Ok(track)
    }

    pub(super) fn run(
        &self,
        entrant: Entrant,
        workload: Workload,
        guarantee: &str,
    ) -> Result<Run, BoxError> {
        let mut command = self.command("run");
        command.args([&name(workload), guarantee]);
        figures_of(command.args(entrant.command()?))
    }

    /// The track must be empty.
    pub(super) fn time(&self, entrant: Entrant) -> Result<Waits, BoxError> {
        let mut command = self.command("latency");
        command.args(entrant.command()?);
        figures_of(command.args(PEER_DEFAULTS.iter().filter(|_| entrant == Entrant::Peer)))
    }

    fn command(&self, action: &str) -> Command {
        let mut command = Command::new(script());
        command.args([action, &self.0.bootstrap()]);
        command
    }
}

fn script() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tools/race/race")
}

fn figures_of<T: DeserializeOwned>(command: &mut Command) -> Result<T, BoxError> {
    let line = output_of(command)?;
    eprint!("{line}");
    Ok(serde_json::from_str(&line)?)
}

fn output_of(command: &mut Command) -> Result<String, BoxError> {
    let output = command.stderr(Stdio::inherit()).output()?;
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => Err(format!("{command:?} ended with {}", output.status).into()),
    }
}
