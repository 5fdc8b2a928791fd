//! What the runtime does differently on a log that says it is a cluster.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use millbeck::log::{
    self, Fetched, GroupSpec, Log, Member, MemoryLog, Offset, Participant, Position, Reader,
    TopicChange, TopicInfo, TopicPartition, TopicSpec, Transaction, Writer,
};
use millbeck::*;

use crate::support::{ms, produce};

const CHANGELOG: &str = "app-counts-changelog";

/// A log in memory that passes for a cluster, and shows what it was asked.
#[derive(Default)]
pub(crate) struct Cluster {
    log: MemoryLog,
    specs: Mutex<BTreeMap<String, TopicSpec>>,
    /// How often workers have waited for a partition's offsets.
    worker_calls: Mutex<usize>,
    /// Whether batches with a tombstone have been cleaned from the changelog.
    is_cleaned: Mutex<bool>,
    hides_settings: Mutex<bool>,
    /// How many of the next errands that ask for offsets meet an outage.
    pub(crate) outages: Mutex<usize>,
}

macro_rules! delegate {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($argument: $kind),*) -> log::Result<$result> {
            self.log.$name($($argument),*)
        }
    )*};
}

impl Log for Cluster {
    delegate! {
        fn alter_topic(name: &str, change: &TopicChange) -> ();
        fn delete_topic(name: &str) -> ();
        fn topic_names() -> Vec<String>;
        fn writer(group: Option<&str>) -> Box<dyn Writer>;
        fn join(spec: &GroupSpec, participant: Arc<dyn Participant>) -> Box<dyn Member>;
        fn positions(group: &str) -> BTreeMap<TopicPartition, Position>;
        fn delete_group(group: &str) -> ();
        fn group_names() -> Vec<String>;
        fn member_count(group: &str) -> usize;
    }

    fn topic(&self, name: &str) -> log::Result<Option<TopicInfo>> {
        let mut info = self.log.topic(name)?;
        if let Some(info) = &mut info
            && *self.hides_settings.lock().unwrap()
        {
            info.config.clear();
            info.defaults.clear();
        }
        Ok(info)
    }

    fn create_topic(&self, name: &str, spec: &TopicSpec) -> log::Result<TopicInfo> {
        self.specs.lock().unwrap().insert(name.into(), spec.clone());
        let mut local = spec.clone();
        let of_brokers = [
            "retention.bytes",
            "message.timestamp.type",
            "min.insync.replicas",
        ];
        local.config.retain(|key, _| !of_brokers.contains(&&**key));
        self.log.create_topic(name, &local)
    }

    fn offsets(&self, partition: &TopicPartition) -> log::Result<Range<Offset>> {
        let is_worker = std::thread::current()
            .name()
            .is_some_and(|name| name.starts_with("millbeck-worker"));
        *self.worker_calls.lock().unwrap() += usize::from(is_worker);
        let mut outages = self.outages.lock().unwrap();
        if *outages > 0 && std::thread::current().name() == Some("millbeck-errand") {
            *outages -= 1;
            return Err(log::Error::Unavailable {
                action: "list offsets".into(),
                reason: "no broker answers".into(),
            });
        }
        self.log.offsets(partition)
    }

    fn reader(&self, partition: &TopicPartition, from: Offset) -> log::Result<Box<dyn Reader>> {
        Ok(Box::new(Distant {
            reader: self.log.reader(partition, from)?,
            is_cleaned: *self.is_cleaned.lock().unwrap() && &*partition.topic == CHANGELOG,
            has_asked: false,
        }))
    }

    fn is_remote(&self) -> bool {
        true
    }
}

struct Distant {
    reader: Box<dyn Reader>,
    is_cleaned: bool,
    has_asked: bool,
}

impl Reader for Distant {
    fn poll_fetch(&mut self, max_bytes: usize, waker: &Waker) -> Poll<log::Result<Fetched>> {
        if !std::mem::replace(&mut self.has_asked, true) {
            waker.wake_by_ref();
            return Poll::Pending;
        }
        self.reader
            .poll_fetch(max_bytes, waker)
            .map_ok(|mut fetched| {
                if self.is_cleaned {
                    // The tests' rows are alone in their batches, and the first is the one that is deleted.
                    fetched.batches.retain(|batch| {
                        batch.base_offset() > 0
                            && batch.records().all(|raw| raw.unwrap().value.is_some())
                    });
                }
                fetched
            })
    }
}

pub(crate) fn cluster() -> Arc<Cluster> {
    let cluster = Arc::new(Cluster::default());
    for (topic, partitions) in [("in", 2), ("out", 2), ("rows", 1)] {
        cluster
            .create_topic(topic, &TopicSpec::new(partitions))
            .unwrap();
    }
    cluster
}

fn as_log(cluster: &Arc<Cluster>) -> Arc<dyn Log> {
    cluster.clone()
}

fn instance(cluster: &Arc<Cluster>, directory: impl AsRef<Path>) -> Runtime {
    let options = RuntimeOptions::default().threads(1.try_into().unwrap());
    Runtime::on(cluster.clone(), directory, &options).unwrap()
}

fn counting() -> Topology {
    let builder = Builder::new();
    let counts = builder
        .stream::<String, i64>("in")
        .group_by(|key, _| key.to_uppercase())
        .count();
    counts.named("counts").to_stream().to("out");
    builder.build().unwrap()
}

fn settings() -> Settings {
    Settings::new("app").idle_writer_delay(ms(0))
}

fn run(runtime: &Runtime, topology: &Topology, settings: Settings) -> Result<Metrics> {
    let application = runtime.start(topology, settings)?;
    runtime.settle()?;
    application.close()
}

fn refusal(runtime: &Runtime) -> String {
    run(runtime, &counting(), settings())
        .unwrap_err()
        .to_string()
}

fn last_counts(log: &Arc<dyn Log>) -> BTreeMap<String, i64> {
    let mut consumer = Consumer::<String, i64>::new(log, "out").unwrap();
    let records = std::iter::from_fn(|| consumer.poll().unwrap());
    records.map(|record| (record.key, record.value)).collect()
}

#[test]
fn the_group_has_the_positions_of_inputs_alone_and_topics_never_expire() {
    let (cluster, directory) = (cluster(), tempfile::tempdir().unwrap());
    let runtime = instance(&cluster, &directory);
    produce(&runtime, "in", &["a", "b", "a"]);
    let properties: Properties =
        "application.id=app\nreplication.factor=3\ntopic.min.insync.replicas=2"
            .parse()
            .unwrap();
    run(
        &runtime,
        &counting(),
        properties.settings().idle_writer_delay(ms(0)),
    )
    .unwrap();
    assert_eq!(
        last_counts(&as_log(&cluster)),
        [("A".into(), 2), ("B".into(), 1)].into()
    );

    let positions = cluster.positions("app").unwrap();
    let topics: Vec<_> = positions
        .keys()
        .map(|partition| &*partition.topic)
        .collect();
    assert_eq!(
        topics,
        [
            "app-counts-repartition",
            "app-counts-repartition",
            "in",
            "in"
        ]
    );
    for (partition, position) in &positions {
        assert_eq!(cluster.offsets(partition).unwrap().end, position.offset);
    }
    let internal = Admin::new(&as_log(&cluster), "app")
        .internal_topics()
        .unwrap();
    assert_eq!(internal.len(), 4, "{internal:?}");
    for topic in internal {
        let spec = &cluster.specs.lock().unwrap()[&topic];
        let values = ["retention.ms", "retention.bytes", "min.insync.replicas"]
            .map(|key| &*spec.config[key]);
        assert_eq!(
            (spec.replication_factor, values),
            (Some(3), ["-1", "-1", "2"]),
            "{topic}"
        );
    }
}

#[test]
fn a_worker_asks_for_no_offsets_once_its_tasks_are_open() {
    let (cluster, directory) = (cluster(), tempfile::tempdir().unwrap());
    let runtime = instance(&cluster, &directory);
    let application = runtime.start(&counting(), settings()).unwrap();
    runtime.settle().unwrap();
    *cluster.worker_calls.lock().unwrap() = 0;
    produce(&runtime, "in", &["a"]);
    runtime.settle().unwrap();
    application.pause().unwrap();
    produce(&runtime, "in", &["a", "a"]);
    await_lag(&application, 2);
    assert_eq!(*cluster.worker_calls.lock().unwrap(), 0);
}

fn await_lag(application: &Application, lag: u64) {
    let patience = Instant::now() + Duration::from_secs(60);
    while application.metrics().lag.values().sum::<u64>() != lag {
        assert!(Instant::now() < patience && application.state() != State::Failed);
        std::thread::sleep(ms(10));
    }
}

#[test]
fn probes_and_measures_of_lag_outlast_an_outage() {
    let (cluster, directory) = (cluster(), tempfile::tempdir().unwrap());
    let runtime = instance(&cluster, &directory);
    let application = runtime.start(&counting(), settings()).unwrap();
    runtime.settle().unwrap();
    *cluster.outages.lock().unwrap() = 3;
    produce(&runtime, "in", &["a"]);
    runtime.settle().unwrap();
    assert_eq!(*cluster.outages.lock().unwrap(), 0);

    application.pause().unwrap();
    // One for each task.
    *cluster.outages.lock().unwrap() = 4;
    produce(&runtime, "in", &["a", "a"]);
    await_lag(&application, 2);
    assert_eq!(*cluster.outages.lock().unwrap(), 0);
    application.close().unwrap();
}

#[test]
fn what_kafka_streams_left_is_refused_and_not_reset() {
    let directory = tempfile::tempdir().unwrap();
    let with_offsets = cluster();
    let java = Position::from_text(0, "AgAAAAAAAAAB");
    with_offsets
        .set_positions("app", vec![(TopicPartition::new("in", 1), java)])
        .unwrap();
    assert!(refusal(&instance(&with_offsets, &directory)).contains("left an offset in in-1"));
    assert_eq!(with_offsets.topic_names().unwrap().len(), 3);
    let error = Admin::new(&as_log(&with_offsets), "app")
        .reset()
        .unwrap_err();
    assert!(error.to_string().contains("another program"), "{error}");

    for topic in [
        CHANGELOG,
        "app-KSTREAM-AGGREGATE-STATE-STORE-0000000001-changelog",
    ] {
        let cluster = cluster();
        let spec = TopicSpec::new(2).set("cleanup.policy", "compact");
        cluster.create_topic(topic, &spec).unwrap();
        let runtime = instance(&cluster, &directory);
        produce(&runtime, topic, &["java"]);
        assert!(refusal(&runtime).contains(&format!("left the topic `{topic}`")));
    }
}

#[test]
fn a_topic_made_by_hand_is_taken_once_its_settings_are_safe() {
    let (cluster, directory) = (cluster(), tempfile::tempdir().unwrap());
    cluster
        .create_topic(CHANGELOG, &TopicSpec::new(2).set("segment.ms", 9000))
        .unwrap();
    let runtime = instance(&cluster, &directory);
    let message = refusal(&runtime);
    assert!(
        message.contains("--config cleanup.policy=compact"),
        "{message}"
    );
    let config = [("cleanup.policy".to_owned(), Some("compact".to_owned()))].into();
    cluster
        .alter_topic(
            CHANGELOG,
            &TopicChange {
                partitions: None,
                config,
            },
        )
        .unwrap();
    run(&runtime, &counting(), settings()).unwrap();
}

#[test]
fn state_whose_offsets_have_expired_is_refused_until_it_is_reset() {
    let (cluster, directory) = (cluster(), tempfile::tempdir().unwrap());
    let runtime = instance(&cluster, &directory);
    produce(&runtime, "in", &["a"]);
    run(&runtime, &counting(), settings()).unwrap();
    cluster.delete_group("app").unwrap();
    assert!(refusal(&runtime).contains("would count its input twice"));

    Admin::new(&as_log(&cluster), "app").reset().unwrap();
    assert_eq!(cluster.topic_names().unwrap(), ["in", "out", "rows"]);
    run(&runtime, &counting(), settings()).unwrap();
    assert_eq!(last_counts(&as_log(&cluster)), [("A".into(), 1)].into());
}

#[test]
fn at_least_once_expired_offsets_give_a_warning() {
    let (cluster, directory) = (cluster(), tempfile::tempdir().unwrap());
    let runtime = instance(&cluster, &directory);
    produce(&runtime, "in", &["a"]);
    let warnings = || {
        let settings = settings().guarantee(Guarantee::AtLeastOnce);
        run(&runtime, &counting(), settings).unwrap().warnings
    };
    assert_eq!([warnings(), warnings()], [[], []]);
    cluster.delete_group("app").unwrap();
    let topics = vec!["app-counts-repartition".into(), "in".into()];
    assert_eq!(warnings(), [Warning::OffsetsMissing { topics }]);
}

#[test]
fn expired_offsets_must_be_given_again_in_every_input() {
    let (cluster, directory) = (cluster(), tempfile::tempdir().unwrap());
    let runtime = instance(&cluster, &directory);
    produce(&runtime, "in", &["a"]);
    run(&runtime, &counting(), settings()).unwrap();
    let positions = cluster.positions("app").unwrap();
    cluster.delete_group("app").unwrap();
    for (partition, position) in positions {
        let message = refusal(&runtime);
        assert!(
            message.contains(&format!("{:?}", partition.topic)),
            "{message}"
        );
        let offsets = [(partition, position.offset)].into();
        Admin::new(&as_log(&cluster), "app")
            .move_to(&offsets)
            .unwrap();
    }
    produce(&runtime, "in", &["a"]);
    run(&runtime, &counting(), settings()).unwrap();
    assert_eq!(last_counts(&as_log(&cluster)), [("A".into(), 2)].into());
}

#[test]
fn lost_input_stops_the_application_unless_it_may_be_skipped() {
    let (cluster, directory) = (cluster(), tempfile::tempdir().unwrap());
    let runtime = instance(&cluster, &directory);
    produce(&runtime, "in", &["a"]);
    run(&runtime, &counting(), settings()).unwrap();
    produce(&runtime, "in", &["a", "a", "a"]);
    let partition = TopicPartition::new("in", log::partition_for_key(b"a", 2));
    let trim = Transaction {
        trims: vec![(partition.clone(), 3)],
        ..Transaction::default()
    };
    cluster.writer(None).unwrap().commit(trim).wait().unwrap();
    assert!(refusal(&runtime).contains(&format!("offsets 1 to 2 of {partition} were deleted")));

    let metrics = run(&runtime, &counting(), settings().skip_lost_input(true)).unwrap();
    assert_eq!(
        metrics.warnings,
        [Warning::InputSkipped {
            partition,
            gap: 1..3
        }]
    );
    assert_eq!(last_counts(&as_log(&cluster)), [("A".into(), 2)].into());
}

/// One instance has a row on its disk. Another deletes it, and then the first comes back.
fn rows_after_an_absence(
    cluster: Arc<Cluster>,
    delete_retention_ms: i64,
    is_cleaned: bool,
) -> (Vec<String>, u64) {
    let builder = Builder::new();
    let rows = builder
        .table::<String, i64>("rows")
        .named("counts")
        .queryable();
    let topology = builder.build().unwrap();
    let settings = || settings().topic_config("delete.retention.ms", delete_retention_ms);
    let directory = tempfile::tempdir().unwrap();
    for (host, key, value) in [
        ("a", "gone", Some(1_i64)),
        ("a", "kept", Some(2)),
        ("b", "gone", None),
        ("b", "later", Some(3)),
    ] {
        let runtime = instance(&cluster, directory.path().join(host));
        let mut producer = Producer::new(runtime.log(), "producer").unwrap();
        producer
            .send(&Topic::new("rows"), &Record::new(key.to_owned(), value, 0))
            .unwrap();
        producer.commit().unwrap();
        run(&runtime, &topology, settings()).unwrap();
    }
    *cluster.is_cleaned.lock().unwrap() = is_cleaned;
    let runtime = instance(&cluster, directory.path().join("a"));
    let application = runtime.start(&topology, settings()).unwrap();
    runtime.settle().unwrap();
    let has_row = |key: &String| application.store(&rows).get(key).unwrap().is_some();
    let keys = ["gone", "kept"]
        .map(String::from)
        .into_iter()
        .filter(has_row)
        .collect();
    let store = application.metrics().stores[&("counts".to_owned(), 0)];
    assert_eq!(store.disk_bytes > 0, !is_cleaned);
    (keys, store.records_restored)
}

#[test]
fn a_store_that_may_have_missed_a_tombstone_is_rebuilt() {
    for hides_settings in [false, true] {
        let cluster = cluster();
        *cluster.hides_settings.lock().unwrap() = hides_settings;
        assert_eq!(
            rows_after_an_absence(cluster, 0, true),
            (vec!["kept".into()], 2)
        );
    }
}

#[test]
fn a_fresh_store_replays_only_the_tail() {
    assert_eq!(
        rows_after_an_absence(cluster(), 86_400_000, false),
        (vec!["kept".into()], 2)
    );
}

#[test]
fn two_instances_cannot_share_a_directory() {
    let (cluster, directory) = (cluster(), tempfile::tempdir().unwrap());
    let _first = instance(&cluster, &directory);
    let second = Runtime::on(cluster, &directory, &RuntimeOptions::default());
    assert!(
        second
            .err()
            .unwrap()
            .to_string()
            .contains("used by another process")
    );
}

#[test]
fn a_properties_file_gives_the_client_its_keys() {
    let text = "application.id=app\nbootstrap.servers=broker:9092\nproducer.compression.type=lz4\n\
                sasl.mechanism=PLAIN\nproducer.linger.ms=5\ncommit.interval.ms=50\nown.key=1";
    let properties: Properties = text.parse().unwrap();
    let keys: Vec<_> = properties.client_settings().map(|(key, _)| key).collect();
    assert_eq!(
        keys,
        [
            "bootstrap.servers",
            "producer.compression.type",
            "sasl.mechanism"
        ]
    );
    let (cluster, directory) = (cluster(), tempfile::tempdir().unwrap());
    let settings = properties.settings().idle_writer_delay(ms(0));
    let metrics = run(&instance(&cluster, &directory), &counting(), settings).unwrap();
    assert_eq!(metrics.warnings, []);
    assert!(metrics.last_commit.is_some());
}

#[test]
fn stream_time_is_reported_again_after_a_restart() {
    let (cluster, directory) = (cluster(), tempfile::tempdir().unwrap());
    let runtime = instance(&cluster, &directory);
    produce(&runtime, "in", &["a"]);
    for _ in 0..2 {
        let application = runtime.start(&counting(), settings()).unwrap();
        runtime.settle().unwrap();
        let times = Vec::from_iter(application.metrics().stream_time.into_values());
        assert_eq!(times, [0, 0]);
        application.close().unwrap();
    }
}
