//! Figures and warnings.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use metrics::{Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, SharedString, Unit};
use millbeck::log::{TopicPartition, TopicSpec, partition_for_key};
use millbeck::*;

use crate::support::{ms, produce, runtime_in};

/// Keeps each series under its name and the values of its labels. A histogram keeps its last value.
#[derive(Default)]
struct Recorder(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

struct Last(Arc<AtomicU64>);

impl HistogramFn for Last {
    fn record(&self, value: f64) {
        self.0.store(value.to_bits(), SeqCst);
    }
}

impl Recorder {
    fn series(&self, key: &Key) -> Arc<AtomicU64> {
        let name = key.labels().fold(key.name().to_owned(), |name, label| {
            name + " " + label.value()
        });
        self.0.lock().unwrap().entry(name).or_default().clone()
    }

    fn count(&self, name: &str) -> u64 {
        self.0.lock().unwrap()[name].load(SeqCst)
    }

    fn value(&self, name: &str) -> f64 {
        f64::from_bits(self.count(name))
    }
}

impl metrics::Recorder for Recorder {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.series(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.series(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(Arc::new(Last(self.series(key))))
    }
}

fn counting() -> (Topology, Topic<Option<String>, i64>) {
    let (builder, input) = (Builder::new(), Topic::new("in"));
    builder
        .stream(&input)
        .group_by_key()
        .count()
        .named("counts")
        .to_stream()
        .to("out");
    (builder.build().unwrap(), input)
}

#[test]
fn the_recorder_gets_the_figures_of_metrics_and_the_manual_lists_them() {
    let (recorder, (topology, input)) = (Recorder::default(), counting());
    let figures = metrics::with_local_recorder(&recorder, || {
        let mut driver = TestDriver::new(&topology).unwrap();
        driver.advance_wall_clock(ms(5000));
        for (key, time) in [
            (Some("a"), 3000),
            (Some("b"), 3500),
            (Some("a"), 4000),
            (None, 4000),
        ] {
            driver
                .enqueue(&input, &Record::new(key.map(str::to_owned), 1, time))
                .unwrap();
        }
        driver.run().unwrap();
        driver.metrics()
    });
    let store = figures.stores[&("counts".to_owned(), 0)];
    for (name, figure, expected) in [
        ("millbeck_records_in_total test", figures.records_in, 4),
        ("millbeck_records_out_total test", figures.records_out, 2),
        (
            "millbeck_records_dropped_total test null key",
            figures.dropped[&DropReason::NullKey],
            1,
        ),
        (
            "millbeck_store_cache_hits_total test counts 0",
            store.cache_hits,
            3,
        ),
    ] {
        assert_eq!(
            (recorder.count(name), figure),
            (expected, expected),
            "{name}"
        );
    }
    assert_eq!(
        (
            recorder.value("millbeck_store_keys test counts 0"),
            store.keys
        ),
        (2.0, 2)
    );
    assert_eq!(
        recorder.value("millbeck_end_to_end_latency_seconds test"),
        2.0
    );
    assert_eq!(
        (figures.end_to_end_latency.max, figures.commit_latency.count),
        (ms(2000), 1)
    );
    assert_eq!(recorder.value("millbeck_state test running"), 1.0);
    assert_eq!(recorder.value("millbeck_state test restoring"), 0.0);

    let manual = include_str!("../../../../docs/running.md");
    for series in recorder.0.lock().unwrap().keys() {
        let name = series.split(' ').next().unwrap();
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn lag_is_what_is_yet_to_be_committed() {
    let (topology, input) = counting();
    let mut driver = TestDriver::new(&topology).unwrap();
    for key in 0..10_000 {
        driver
            .enqueue(&input, &Record::new(Some(key.to_string()), 1, 0))
            .unwrap();
    }
    let lag = |driver: &TestDriver| driver.metrics().lag[&TopicPartition::new("in", 0)];
    while driver.metrics().records_in == 0 {
        driver.advance_wall_clock(ms(100));
        driver.step().unwrap();
    }
    assert!(lag(&driver) > 0);
    assert_eq!(lag(&driver), 10_000 - driver.metrics().records_in);
    driver.run().unwrap();
    assert_eq!(lag(&driver), 0);
}

fn joining() -> Topology {
    let builder = Builder::new();
    let table = builder.table::<String, i64>("prices");
    builder
        .stream::<String, i64>("orders")
        .join_table(&table, |_, _, _| 0_i64)
        .to("out");
    builder.stream::<String, i64>("unjoined").to("out");
    builder.build().unwrap()
}

#[test]
fn a_misplaced_key_is_warned_of_once_and_only_if_it_is_joined() {
    struct ByFirstByte;
    impl Codec<String> for ByFirstByte {
        fn encode(&self, key: &String, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
            Data::encode(key, out).map(|()| Encoded::Bytes)
        }
        fn decode(&self, bytes: Option<&[u8]>) -> Result<String, BoxError> {
            String::decode(bytes.unwrap())
        }
        fn partitioning_bytes<'a>(&self, key: &'a [u8]) -> &'a [u8] {
            &key[..1]
        }
    }
    let mut driver = TestDriver::options(&joining())
        .partitions(4)
        .start()
        .unwrap();
    let at_start = driver.metrics().warnings.len();
    for key in (0..50).map(|key| format!("k{key}")) {
        driver
            .send(&Topic::new("prices"), key.clone(), 1_i64, 0)
            .unwrap();
        for name in ["orders", "unjoined"] {
            let topic = Topic::with_codecs(name, ByFirstByte, DataCodec::default());
            driver.send(&topic, key.clone(), 1_i64, 0).unwrap();
        }
    }
    let warnings = driver.metrics().warnings;
    let [
        Warning::MisplacedKey {
            partition,
            offset,
            expected,
        },
    ] = &warnings[at_start..]
    else {
        panic!("{warnings:?}");
    };
    assert_eq!(
        *partition,
        TopicPartition::new("orders", partition_for_key(b"k", 4))
    );
    assert_eq!(
        *expected,
        partition_for_key(format!("k{offset}").as_bytes(), 4)
    );
}

#[test]
fn a_table_on_a_topic_that_loses_rows_is_warned_of() {
    let warning = Warning::TableNotCompacted {
        topic: "prices".to_owned(),
    };
    for (policy, expected) in [("delete", vec![warning]), ("compact", vec![])] {
        let directory = tempfile::tempdir().unwrap();
        let runtime = runtime_in(
            directory.path(),
            RuntimeOptions::default(),
            &["orders", "unjoined", "out"],
        );
        runtime
            .log()
            .create_topic("prices", &TopicSpec::new(2).set("cleanup.policy", policy))
            .unwrap();
        let application = runtime.start(&joining(), "app").unwrap();
        produce(&runtime, "orders", &["a", "b", "c", "d"]);
        runtime.settle().unwrap();
        assert_eq!(application.metrics().warnings, expected);
    }
}
