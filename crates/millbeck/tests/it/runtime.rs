//! The real runtime: threads, the embedded log and the disk store.

use std::num::NonZero;

use millbeck::log::TopicSpec;
use millbeck::*;

use crate::support::ms;

fn options() -> RuntimeOptions {
    RuntimeOptions::default()
        .threads(NonZero::new(3).unwrap())
        .memory_bytes(1 << 20)
}

fn input() -> Topic<i64, i64> {
    Topic::new("input")
}

fn with_topics(runtime: Result<Runtime>, topics: &[(&str, u32)]) -> Runtime {
    let runtime = runtime.unwrap();
    for &(name, partitions) in topics {
        runtime
            .log()
            .create_topic(name, &TopicSpec::new(partitions))
            .unwrap();
    }
    runtime
}

fn produce(runtime: &Runtime, numbers: std::ops::Range<i64>) {
    let mut producer = Producer::new(runtime.log(), "producer").unwrap();
    numbers.for_each(|number| {
        producer
            .send(&input(), &Record::new(number, number, number))
            .unwrap()
    });
    producer.commit().unwrap();
}

fn quick(id: &str) -> Settings {
    Settings::new(id).idle_writer_delay(ms(0))
}

fn counting() -> (Topology, StoreRef<i64, i64>) {
    let builder = Builder::new();
    let store = builder
        .stream(input())
        .group_by(|_, value| value % 20_000)
        .count()
        .queryable();
    (builder.build().unwrap(), store)
}

#[test]
fn state_larger_than_memory_survives_a_restart_and_the_loss_of_its_stores() {
    let (directory, (topology, store)) = (tempfile::tempdir().unwrap(), counting());
    drop(with_topics(
        Runtime::open(&directory, &options()),
        &[("input", 4)],
    ));
    let round = |round: i64| {
        let runtime = Runtime::open(&directory, &options()).unwrap();
        let application = runtime.start(&topology, quick("counts")).unwrap();
        produce(&runtime, 0..20_000);
        runtime.settle().unwrap();
        let counts: Vec<i64> = application
            .store(&store)
            .scan()
            .map(|row| row.unwrap().value)
            .collect();
        assert_eq!(counts, vec![round; 20_000]);
        application.close().unwrap()
    };
    round(1);
    let restarted = round(2);
    assert_eq!(
        (restarted.records_in, restarted.records_restored),
        (20_000, 0)
    );
    std::fs::remove_dir_all(directory.path().join("state")).unwrap();
    assert!(round(3).records_restored >= 20_000);
}

#[test]
fn time_is_held_across_the_sink_of_an_earlier_application() {
    let runtime = with_topics(
        Runtime::temporary(&options()),
        &[("input", 8), ("rekeyed", 3)],
    );
    let rekeyed = Topic::<i64, i64>::new("rekeyed");
    let builder = Builder::new();
    builder
        .stream(input())
        .select_key(|_, value| value % 7)
        .to(Sink::from(&rekeyed).with_time_marks());
    let _first = runtime
        .start(&builder.build().unwrap(), quick("first"))
        .unwrap();

    let builder = Builder::new();
    let windows = TimeWindows::tumbling(ms(100), ms(0)).retention(std::time::Duration::MAX);
    let stream = builder.stream(Source::from(&rekeyed).written_by("first"));
    let store = stream
        .group_by_key()
        .windowed_by(windows)
        .count()
        .queryable();
    let second = runtime
        .start(&builder.build().unwrap(), quick("second"))
        .unwrap();

    (0..10).for_each(|chunk| produce(&runtime, chunk * 5000..(chunk + 1) * 5000));
    runtime.settle().unwrap();
    assert_eq!(
        second
            .store(&store)
            .scan()
            .map(|row| row.unwrap().value)
            .sum::<i64>(),
        50_000
    );
}

#[test]
fn a_writer_whose_last_mark_says_idle_is_waited_for_once_it_has_input() {
    let runtime = with_topics(
        Runtime::temporary(&options()),
        &[("fast", 1), ("slow", 1), ("input", 1)],
    );
    let start_writer = |name: &str| {
        let builder = Builder::new();
        builder
            .stream(name)
            .to(Sink::from(input()).with_time_marks());
        runtime
            .start(&builder.build().unwrap(), quick(name))
            .unwrap()
    };
    let builder = Builder::new();
    let stream = builder.stream(Source::from(input()).written_by("fast").written_by("slow"));
    stream
        .group_by_key()
        .windowed_by(TimeWindows::tumbling(ms(10), ms(0)))
        .count();
    let reader = runtime
        .start(&builder.build().unwrap(), quick("reader"))
        .unwrap();
    let (_fast, slow) = (start_writer("fast"), start_writer("slow"));
    runtime.settle().unwrap();
    slow.close().unwrap();

    let mut producer = Producer::new(runtime.log(), "producer").unwrap();
    for (topic, time) in [("slow", 1), ("fast", 50)] {
        producer
            .send(&Topic::<i64, i64>::new(topic), &Record::new(0, 0, time))
            .unwrap();
    }
    producer.commit().unwrap();
    runtime.settle().unwrap();
    let _slow = start_writer("slow");
    runtime.settle().unwrap();
    let metrics = reader.metrics();
    assert_eq!((metrics.records_in, metrics.dropped.len()), (2, 0));
}

#[test]
fn a_panic_stops_its_own_application_and_no_other() {
    let runtime = with_topics(Runtime::temporary(&options()), &[("input", 2)]);
    let builder = Builder::new();
    builder
        .stream(input())
        .filter(|_, value| if *value == 7 { panic!("unlucky") } else { true });
    let faulty = runtime.start(&builder.build().unwrap(), "faulty").unwrap();
    let (topology, store) = counting();
    let sound = runtime.start(&topology, quick("sound")).unwrap();
    produce(&runtime, 0..10);

    let error = runtime.settle().unwrap_err().to_string();
    assert!(
        error.starts_with("faulty stopped: ") && error.ends_with("unlucky"),
        "{error}"
    );
    assert!(faulty.close().is_err());
    runtime.settle().unwrap();
    assert_eq!(sound.store(&store).scan().count(), 10);
}

#[test]
fn deleting_an_application_spares_one_whose_id_starts_the_same() {
    let runtime = with_topics(Runtime::temporary(&options()), &[("input", 2)]);
    let (topology, store) = counting();
    let other = runtime.start(&topology, quick("app-2")).unwrap();
    let before = runtime.log().topic_names().unwrap();
    let application = runtime.start(&topology, quick("app")).unwrap();
    produce(&runtime, 0..10);
    runtime.settle().unwrap();
    assert_eq!(
        runtime.delete_application("app").unwrap_err().to_string(),
        "the application `app` is running"
    );

    application.close().unwrap();
    runtime.delete_application("app").unwrap();
    assert_eq!(runtime.log().topic_names().unwrap(), before);
    assert_eq!(runtime.log().positions("app").unwrap().len(), 0);
    assert_eq!(other.store(&store).scan().count(), 10);
}

#[test]
fn a_missing_topic_is_refused_at_the_start() {
    let runtime = Runtime::temporary(&options()).unwrap();
    let error = runtime.start(&counting().0, "counts").err().unwrap();
    assert_eq!(error.to_string(), "the topic `input` does not exist");
}

#[test]
fn a_temporary_directory_lasts_as_long_as_its_log() {
    let runtime = Runtime::temporary(&RuntimeOptions::default()).unwrap();
    let log = runtime.log().clone();
    drop(runtime);
    (log.create_topic("late", &TopicSpec::new(1))).unwrap();
    let mut producer = Producer::new(&log, "producer").unwrap();
    let record = Record::new(1_i64, 1_i64, 0);
    (producer.send(&Topic::new("late"), &record)).unwrap();
    producer.commit().unwrap();
}
