//! A cluster of a test's own.

use std::fmt::Display;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::ports::{MAX_BROKERS, PORTS_PER_BROKER, Ports};
use crate::tools::{run, script};

/// What a [`Cluster`] should be like.
#[derive(Debug)]
#[must_use]
pub struct ClusterBuilder {
    brokers: u16,
    version: Option<String>,
    listeners: Vec<String>,
    arguments: Vec<String>,
    java_options: String,
    jvm: Option<String>,
}

impl ClusterBuilder {
    /// How many brokers there are, numbered from 1. Each is a controller too, so most must be up.
    /// With three, topics have three replicas by default, of which two must be in sync.
    pub fn brokers(mut self, count: u16) -> Self {
        assert!((1..=MAX_BROKERS).contains(&count));
        self.brokers = count;
        self
    }

    /// The release of Kafka, such as `3.9.1`.
    pub fn version(mut self, version: &str) -> Self {
        self.version = Some(version.into());
        self
    }

    /// Sets a property on every broker.
    pub fn set(mut self, key: &str, value: impl Display) -> Self {
        self.arguments.push(format!("{key}={value}"));
        self
    }

    /// Adds a listener with a security protocol, such as `SASL_SSL`.
    pub fn listener(mut self, name: &str, protocol: &str) -> Self {
        self.listeners.push(name.into());
        self.arguments
            .extend(["--listener".into(), format!("{name}:{protocol}")]);
        self
    }

    /// Gives the storage tool an argument, such as `--feature=transaction.version=0`.
    pub fn format_with(mut self, argument: &str) -> Self {
        self.arguments.extend(["--format".into(), argument.into()]);
        self
    }

    /// Has a class or package log in detail, until the broker is restarted.
    pub fn debug(mut self, logger: &str) -> Self {
        self.java_options += &format!(" -Dorg.slf4j.simpleLogger.log.{logger}=debug");
        self
    }

    /// Replaces the options that make the JVM small and quick to start.
    pub fn jvm_options(mut self, options: &str) -> Self {
        self.jvm = Some(options.into());
        self
    }

    /// Starts the brokers, and waits until all of them serve.
    pub fn start(self) -> Cluster {
        let directory = tempfile::TempDir::with_prefix("millbeck-kafka-");
        let directory = directory.expect("a temporary directory").keep();
        let guard = script("cluster")
            .arg("guard")
            .arg(&directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Ctrl-C must not reach it.
            .process_group(0)
            .spawn();
        let cluster = Cluster {
            guard: guard.expect("the cluster script"),
            directory,
            brokers: self.brokers,
            listeners: self.listeners,
            ports: Ports::reserve(),
        };
        let mut start = cluster.script("start");
        start
            .args(["--brokers", &self.brokers.to_string()])
            .args(["--port", &cluster.ports.first.to_string()])
            .args(self.arguments)
            .env("JDK_JAVA_OPTIONS", self.java_options)
            .envs(self.jvm.map(|options| ("KAFKA_JVM_OPTIONS", options)))
            .envs(self.version.map(|version| ("KAFKA_VERSION", version)));
        run(&mut start, "");
        cluster
    }
}

/// Running brokers. Dropping this kills them, and deletes their data.
#[derive(Debug)]
pub struct Cluster {
    /// Cleans up when its input closes, as it does even if this process is killed.
    guard: Child,
    directory: PathBuf,
    brokers: u16,
    listeners: Vec<String>,
    ports: Ports,
}

impl Cluster {
    /// One broker with a plain listener, unless told otherwise.
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder {
            brokers: 1,
            jvm: None,
            version: None,
            listeners: Vec::new(),
            arguments: Vec::new(),
            java_options: String::new(),
        }
    }

    /// The plain listeners' addresses, as `bootstrap.servers` takes them.
    pub fn bootstrap(&self) -> String {
        self.addresses(0)
    }

    /// The addresses of a listener that was added.
    pub fn listener(&self, name: &str) -> String {
        let index = self.listeners.iter().position(|added| added == name);
        self.addresses(2 + index.expect("a listener of that name") as u16)
    }

    /// Kills a broker, as by `kill -9`.
    pub fn kill(&self, broker: u16) {
        run(self.script("kill").arg(broker.to_string()), "");
    }

    /// Stops a broker cleanly, so that it first hands its partitions over.
    pub fn stop(&self, broker: u16) {
        run(self.script("stop").arg(broker.to_string()), "");
    }

    /// Starts a broker again on its data, and waits until it serves.
    pub fn restart(&self, broker: u16) {
        run(self.script("restart").arg(broker.to_string()), "");
    }

    /// Where a broker has its `server.properties`, its `broker.log` and its `data`.
    pub fn directory(&self, broker: u16) -> PathBuf {
        self.directory.join(broker.to_string())
    }

    fn addresses(&self, listener: u16) -> String {
        let ports = (0..self.brokers).map(|index| self.ports.first + index * PORTS_PER_BROKER);
        let addresses = ports.map(|port| format!("127.0.0.1:{}", port + listener));
        addresses.collect::<Vec<_>>().join(",")
    }

    fn script(&self, action: &str) -> Command {
        let mut command = script("cluster");
        command.arg(action).arg(&self.directory);
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes the guard's input.
        if !self.guard.wait().is_ok_and(|status| status.success()) {
            eprintln!("brokers may be left in {}", self.directory.display());
        }
    }
}
