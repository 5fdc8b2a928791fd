//! A topic and a group of a test's own, and a reader that is not ours.

use std::process::Command;
use std::time::{Duration, Instant};

use millbeck_brokers::{run, unique};
use millbeck_kafka::{KafkaConfig, KafkaLog};
use millbeck_log::{Log, Offset, Position, Result, TopicPartition, TopicSpec, Transaction};

use crate::contract::support::batch;

/// Reached only by a test that fails.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) fn connect(bootstrap: &str, settings: &[(&str, &str)]) -> KafkaLog {
    try_connect(bootstrap, settings).unwrap()
}

/// No transaction times out during a test, so one that ends was ended by us.
pub(crate) fn try_connect(bootstrap: &str, settings: &[(&str, &str)]) -> Result<KafkaLog> {
    let usual = [
        ("bootstrap.servers", bootstrap),
        ("transaction.timeout.ms", "600000"),
    ];
    let config = KafkaConfig::from_properties(usual.iter().chain(settings).copied());
    KafkaLog::connect(config?)
}

pub(crate) fn is_kafka_3() -> bool {
    std::env::var("KAFKA_VERSION").is_ok_and(|version| version.starts_with("3."))
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "it did not come to pass");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub(crate) struct Scene {
    pub(crate) bootstrap: String,
    pub(crate) log: KafkaLog,
    pub(crate) topic: String,
    pub(crate) group: String,
}

impl Scene {
    pub(crate) fn new() -> Self {
        Self::on(millbeck_brokers::shared(), &TopicSpec::new(1))
    }

    pub(crate) fn on(bootstrap: &str, spec: &TopicSpec) -> Self {
        let (log, topic) = (connect(bootstrap, &[]), unique("topic"));
        log.create_topic(&topic, spec).unwrap();
        Self {
            bootstrap: bootstrap.to_owned(),
            log,
            topic,
            group: unique("group"),
        }
    }

    pub(crate) fn partition(&self, number: u32) -> TopicPartition {
        TopicPartition::new(&*self.topic, number)
    }

    pub(crate) fn writing(&self, records: &str) -> Transaction {
        Transaction {
            batches: vec![(self.partition(0), batch(records))],
            ..Transaction::default()
        }
    }

    /// Writes records, and moves the group's position.
    pub(crate) fn step(&self, records: &str, offset: Offset) -> Transaction {
        Transaction {
            positions: vec![(self.partition(0), Position::at(offset))],
            ..self.writing(records)
        }
    }

    /// It fails if a transaction that would move the position stays open.
    pub(crate) fn position(&self) -> Option<Offset> {
        let found = self.log.positions_in(&self.group, &[self.partition(0)]);
        found.unwrap().into_values().next().map(|it| it.offset)
    }

    /// The keys that are committed in a partition, once every transaction there has ended.
    pub(crate) fn settled_keys(&self, number: u32) -> String {
        let last = unique("last");
        let transaction = Transaction {
            batches: vec![(self.partition(number), batch(&format!("{last}=")))],
            ..Transaction::default()
        };
        let writer = self.log.writer(None).unwrap();
        writer.commit(transaction).wait().unwrap();
        let mut keys = String::new();
        eventually(|| {
            keys = self.visible_keys(number);
            keys.ends_with(&last)
        });
        let keys = keys.split(' ').filter(|key| !key.starts_with("last-"));
        Vec::from_iter(keys).join(" ")
    }

    pub(crate) fn visible_keys(&self, number: u32) -> String {
        let mut kcat = Command::new("kcat");
        kcat.args(["-C", "-e", "-q", "-b", &self.bootstrap, "-t", &self.topic])
            .args(["-p", &number.to_string(), "-o", "beginning", "-f", "%k "])
            .args(["-X", "isolation.level=read_committed"])
            .args(["-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10"]);
        run(&mut kcat, "").trim().to_owned()
    }
}
