//! Several instances of one application, each with its own client, in this process.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use millbeck::{
    Application, Builder, Emission, Location, Producer, Reach, Record, Runtime, RuntimeOptions,
    Settings, State, StoreRef, TimeWindows, Topic, Topology,
};
use millbeck_brokers::{run, shared, unique};
use millbeck_kafka::KafkaLog;
use millbeck_log::{Log, TopicSpec};

use crate::proxy::Proxy;
use crate::scene::{connect, eventually};

const WORDS: i64 = 20;
const ROUND_RECORDS: i64 = 200;

/// Counts words after a shuffle, in all and by windows that have no grace.
struct Play {
    id: String,
    log: Arc<dyn Log>,
    topology: Topology,
    counts: StoreRef<String, i64>,
    directory: tempfile::TempDir,
    sent: i64,
}

struct Instance {
    application: Application,
    runtime: Runtime,
}

impl Play {
    fn new() -> Self {
        let (id, log) = (unique("play"), connect(shared(), &[]));
        let [input, output] = ["in", "out"].map(|name| format!("{id}.{name}"));
        for topic in [&input, &output] {
            log.create_topic(topic, &TopicSpec::new(2)).unwrap();
        }
        let builder = Builder::new();
        let words = builder.stream::<i64, String>(&*input);
        let words = words.group_by(|_, word| word.clone());
        let windows = TimeWindows::tumbling(Duration::from_millis(10), Duration::ZERO);
        let _ = words.windowed_by(windows).count().named("windows");
        let counts = words.count().named("counts");
        let lines = counts.to_stream();
        (lines.map(|word, count| (word, count.unwrap().to_string()))).to(&*output);
        Self {
            counts: counts.queryable(),
            topology: builder.build().unwrap(),
            id,
            log: Arc::new(log),
            directory: tempfile::tempdir().unwrap(),
            sent: 0,
        }
    }

    fn settings(&self) -> Settings {
        Settings::new(&self.id)
            .emission(Emission::EveryUpdate)
            .session_timeout(Duration::from_secs(6))
            .acceptable_recovery_lag(10)
    }

    fn start(&self, name: &str, settings: Settings) -> Instance {
        self.start_on(connect(shared(), &[]), name, settings)
    }

    fn start_on(&self, log: KafkaLog, name: &str, settings: Settings) -> Instance {
        let directory = self.directory.path().join(name);
        let options = RuntimeOptions::default().threads(2.try_into().unwrap());
        let runtime = Runtime::on(Arc::new(log), directory, &options).unwrap();
        let application = runtime.start(&self.topology, settings.application_server(name));
        Instance {
            application: application.unwrap(),
            runtime,
        }
    }

    fn send_round(&mut self) {
        let mut producer = Producer::new(&self.log, &format!("{}.producer", self.id)).unwrap();
        let topic = Topic::new(&format!("{}.in", self.id));
        for time in self.sent..self.sent + ROUND_RECORDS {
            let record = Record::new(time, format!("w{}", time % WORDS), time);
            producer.send(&topic, &record).unwrap();
        }
        producer.commit().unwrap();
        self.sent += ROUND_RECORDS;
    }

    /// Waits until an instance knows these owners of the counts' partitions, in any order.
    fn await_owners(&self, instance: &Instance, owners: [&str; 2]) {
        eventually(|| {
            instance.application.check().unwrap();
            let all = instance.application.locate_all(&self.counts).unwrap();
            let owner = |location: Location| location.active?.server;
            let mut found: Vec<_> = all.into_iter().filter_map(owner).collect();
            found.sort();
            found == owners && instance.application.state() == State::Running
        });
    }

    /// By `kcat`'s reading, each word's count has gone up in steps of one to what was sent.
    fn assert_counted_once(&self, instance: &Instance) {
        instance.runtime.settle().unwrap();
        let mut kcat = Command::new("kcat");
        kcat.args(["-C", "-e", "-q", "-b", shared(), "-f", "%k %s\n"])
            .args(["-t", &format!("{}.out", self.id)])
            .args(["-X", "isolation.level=read_committed"]);
        // The commit's marker may reach the output a moment after the offsets.
        eventually(|| {
            let (lines, mut counts) = (run(&mut kcat, ""), BTreeMap::new());
            for (word, count) in lines.lines().filter_map(|line| line.split_once(' ')) {
                let count: i64 = count.parse().unwrap();
                assert_eq!(count, counts.insert(word, count).unwrap_or(0) + 1, "{word}");
            }
            assert!(counts.values().all(|&count| count <= self.sent / WORDS));
            counts.values().sum::<i64>() == self.sent
        });
        assert_eq!(instance.application.metrics().dropped, BTreeMap::new());
    }
}

#[test]
#[ignore = "needs Kafka"]
fn instances_come_and_go_under_input() {
    let mut play = Play::new();
    let one = play.start("one", play.settings());
    play.send_round();
    one.runtime.settle().unwrap();
    let counted = one.application.store(&play.counts).value(&"w0".to_owned());
    assert_eq!(counted.unwrap(), Some(ROUND_RECORDS / WORDS));

    let two = play.start("two", play.settings());
    play.send_round();
    play.await_owners(&two, ["one", "two"]);
    play.send_round();
    let metrics = one.application.close().unwrap();
    assert_eq!((metrics.rejoins, metrics.dropped.len()), (0, 0));
    play.send_round();
    play.assert_counted_once(&two);
}

#[test]
#[ignore = "needs Kafka"]
fn a_standby_takes_over_from_one_that_is_cut_off_in_mid_commit() {
    let (mut play, proxy) = (Play::new(), Proxy::new());
    let settings = play.settings().standby_replicas(1);
    let one = play.start_on(proxy.connect(&[]), "one", settings.clone());
    let two = play.start("two", settings);
    play.await_owners(&two, ["one", "two"]);
    play.send_round();
    two.runtime.settle().unwrap();
    let everywhere = two
        .application
        .store_with(&play.counts, Reach::default().standbys());
    assert_eq!(everywhere.scan().map(Result::unwrap).count() as i64, WORDS);

    // Its transaction stays open, and would not time out for ten minutes.
    proxy.hold(ApiKey::EndTxn);
    play.send_round();
    proxy.wait_until_held(ApiKey::EndTxn);
    let silenced = [ApiKey::Heartbeat, ApiKey::JoinGroup];
    silenced.into_iter().for_each(|api| proxy.hold(api));
    play.await_owners(&two, ["two", "two"]);
    play.assert_counted_once(&two);

    proxy.release(ApiKey::EndTxn);
    silenced.into_iter().for_each(|api| proxy.release(api));
    play.await_owners(&two, ["one", "two"]);
    play.send_round();
    play.assert_counted_once(&one);
    assert!(one.application.metrics().rejoins > 0);
}

#[test]
#[ignore = "needs Kafka"]
fn a_static_instance_has_its_tasks_back_with_nothing_to_restore() {
    let mut play = Play::new();
    let settings = play.settings().session_timeout(Duration::from_secs(60));
    let fixed = settings.clone().instance_id("two");
    let one = play.start("one", settings);
    play.await_owners(&one, ["one", "one"]);
    let two = play.start("two", fixed.clone());
    play.await_owners(&one, ["one", "two"]);
    play.send_round();
    one.runtime.settle().unwrap();
    two.runtime.settle().unwrap();
    let rebalances = one.application.metrics().rebalances;

    drop(two);
    let two = play.start("two", fixed);
    play.send_round();
    play.assert_counted_once(&two);
    assert_eq!(two.application.metrics().records_restored, 0);
    assert_eq!(one.application.metrics().rebalances, rebalances);
}
