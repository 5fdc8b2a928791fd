//! The options of sources, sinks and repartition topics.

use std::time::Duration;

use millbeck::log::{Clock, SystemClock, TopicSpec};
use millbeck::*;

use crate::failures::{numbers, start, values};
use crate::records::{TIMEOUT, drain, runtime_with, send};
use crate::support::ms;

fn copying(source: Source<i64, i64>) -> Topology {
    let builder = Builder::new();
    builder.stream(source).to("out");
    builder.build().unwrap()
}

/// Runs an application until it has read everything, and returns all the values in `out`.
fn run(runtime: &Runtime, topology: &Topology) -> Result<Vec<i64>> {
    let application = runtime.start(topology, "app")?;
    runtime.settle()?;
    application.close()?;
    let mut values = drain(&mut Consumer::new(runtime.log(), numbers("out"))?);
    values.sort_unstable();
    Ok(values)
}

#[test]
fn several_topics_are_merged_by_time() {
    let mut driver = TestDriver::new(&copying(Source::from("b").and("a"))).unwrap();
    for (topic, time) in [("a", 1), ("a", 4), ("b", 2), ("b", 3)] {
        driver
            .enqueue(&numbers(topic), &Record::new(0, time, time))
            .unwrap();
    }
    driver.run().unwrap();
    driver.crash_and_recover().unwrap();
    driver.send(&numbers("b"), 0, 5, 5).unwrap();
    assert_eq!(values(&mut driver, &numbers("out")), [1, 2, 3, 4, 5]);
}

#[test]
fn a_pattern_finds_its_topics_at_each_start() {
    let runtime = runtime_with(&[("a-1", 1), ("not-a-1", 1), ("out", 1)]);
    let builder = Builder::new();
    builder
        .stream::<i64, i64>(Source::matching("a.*"))
        .repartition(2)
        .to("out");
    let topology = builder.build().unwrap();
    send(&runtime, "a-1", [(0, 1)]);
    send(&runtime, "not-a-1", [(0, 9)]);
    assert_eq!(run(&runtime, &topology).unwrap(), [1]);
    // By now the pattern would match the application's repartition topic too.
    runtime
        .log()
        .create_topic("a-2", &TopicSpec::new(1))
        .unwrap();
    send(&runtime, "a-2", [(0, 2)]);
    assert_eq!(run(&runtime, &topology).unwrap(), [1, 2]);
}

#[test]
fn unsound_subscriptions_are_refused() {
    let runtime = runtime_with(&[("a", 1), ("b", 2), ("out", 1)]);
    let check = |draw: fn(&Builder), expected| {
        let builder = Builder::new();
        draw(&builder);
        let error = builder
            .build()
            .and_then(|topology| run(&runtime, &topology))
            .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    };
    check(
        |builder| drop(builder.stream::<i64, i64>(Source::matching("a)(b"))),
        "not a regular expression",
    );
    check(
        |builder| drop(builder.stream::<i64, i64>(Source::matching("c"))),
        "no topic matches `c`",
    );
    check(
        |builder| drop(builder.stream::<i64, i64>(Source::from("a").and("a"))),
        "read twice",
    );
    check(
        |builder| {
            drop(
                [Source::matching("."), "a".into()]
                    .map(|source| builder.stream::<i64, i64>(source)),
            )
        },
        "read twice",
    );
    check(
        |builder| {
            drop(
                builder
                    .stream::<i64, i64>(Source::matching("a|b"))
                    .group_by_key()
                    .count(),
            )
        },
        "`a` has 1 partitions and `b` has 2",
    );
    check(
        |builder| drop(builder.stream(Source::from(numbers("a")).start_at(StartAt::Committed))),
        "no position in a-0",
    );
}

#[test]
fn the_start_applies_only_the_first_time() {
    let hour = Duration::from_secs(3600);
    let cases = [
        (StartAt::Earliest, vec![1, 2, 3, 4]),
        (StartAt::Latest, vec![4]),
        (StartAt::Ago(hour * 2), vec![2, 3, 4]),
        (StartAt::Ago(Duration::ZERO), vec![4]),
    ];
    for (start_at, expected) in cases {
        let runtime = runtime_with(&[("in", 1), ("out", 1)]);
        let records = [(1, 5), (2, 1), (3, 9)]
            .map(|(value, hours)| Record::new(0, value, SystemClock.now_ms() - hours * 3_600_000));
        Sender::new(runtime.log(), "old")
            .unwrap()
            .send_all(&numbers("in"), &records)
            .wait(TIMEOUT)
            .unwrap();
        run(&runtime, &copying(Source::from("in").start_at(start_at))).unwrap();
        send(&runtime, "in", [(0, 4)]);
        assert_eq!(
            run(
                &runtime,
                &copying(Source::from("in").start_at(StartAt::Committed))
            )
            .unwrap(),
            expected
        );
    }
}

#[test]
fn time_policies_mend_or_drop_bad_times() {
    let times = |source: Source<i64, i64>| -> Result<Vec<i64>> {
        let mut driver = TestDriver::new(&copying(source))?;
        driver.advance_wall_clock(ms(77));
        for time in [20, 10, -1] {
            driver.send(&numbers("in"), 0, 0, time)?;
            driver.crash_and_recover()?;
        }
        Ok(driver
            .read(&numbers("out"))?
            .iter()
            .map(|record| record.timestamp)
            .collect())
    };
    let with = |policy| times(Source::from("in").time_policy(policy));
    assert!(
        with(TimePolicy::Fail)
            .unwrap_err()
            .to_string()
            .contains("-1 is before 1970")
    );
    assert_eq!(with(TimePolicy::Skip).unwrap(), [20, 10]);
    assert_eq!(with(TimePolicy::PartitionTime).unwrap(), [20, 10, 20]);
    assert_eq!(with(TimePolicy::WallClock).unwrap(), [77, 77, 77]);
    let after = Source::from("in").adjust_time(|record, time| record.timestamp * time.unwrap_or(1));
    assert_eq!(times(after).unwrap(), [20, 200]);
}

#[test]
fn a_routed_sink_needs_its_topics_to_exist() {
    let builder = Builder::new();
    builder
        .stream(numbers("in"))
        .to(Sink::routed("by-key", |record, _| {
            format!("out-{}", record.key)
        }));
    let options = TestDriver::options(&builder.build().unwrap())
        .topic("out-1", 1)
        .topic("out-2", 3);
    let mut driver = options
        .configure(|settings| settings.on_producing_error(OnError::Skip))
        .start()
        .unwrap();
    for key in [1, 2, 3, 1] {
        driver.send(&numbers("in"), key, key * 10, 0).unwrap();
    }
    assert_eq!(values(&mut driver, &numbers("out-1")), [10, 10]);
    assert_eq!(values(&mut driver, &numbers("out-2")), [20]);
    let expected =
        "at offset 2 of in-0: in `by-key`: cannot write a record: the topic `out-3` does not exist";
    assert_eq!(driver.metrics().first_skipped.unwrap(), expected);
}

#[test]
fn a_partitioner_picks_one_several_or_none() {
    let runtime = runtime_with(&[("in", 1), ("out", 4)]);
    let builder = Builder::new();
    builder
        .stream(numbers("in"))
        .to(
            Sink::from(numbers("out")).partitioner(|_, record, count| match record.value {
                0 => Partitions::Default,
                1 => Partitions::One(count - 1),
                2 => Partitions::Several(vec![2, 0, 2]),
                3 => Partitions::Several(vec![0, count]),
                _ => Partitions::None,
            }),
        );
    let settings = Settings::new("app").on_producing_error(OnError::Skip);
    let application = runtime.start(&builder.build().unwrap(), settings).unwrap();
    send(&runtime, "in", (0..5).map(|value| (7, value)));
    runtime.settle().unwrap();
    let mut consumer = Consumer::new(runtime.log(), numbers("out")).unwrap();
    let received = std::iter::from_fn(|| consumer.receive().wait(Duration::ZERO).ok());
    let mut places: Vec<_> = received
        .map(|at| (at.record.value, at.partition.partition))
        .collect();
    places.sort_unstable();
    assert_eq!(
        places,
        [
            (0, log::partition_for_key(&7_i64.to_be_bytes(), 4)),
            (1, 3),
            (2, 0),
            (2, 2)
        ]
    );
    let dropped = [(DropReason::Undeliverable, 1), (DropReason::NoPartition, 1)];
    assert_eq!(application.metrics().dropped, dropped.into());
}

#[test]
fn a_repartition_topic_takes_a_name_a_count_codecs_and_a_partitioner() {
    let builder = Builder::new();
    let options = Repartition::from(3).codecs(JsonCodec, JsonCodec);
    let options = options.partitioner(|_, _, count| Partitions::Several((0..count).collect()));
    builder
        .stream(numbers("in"))
        .repartition(options)
        .named("all")
        .to("out");
    let mut driver = start(builder, |settings| settings);
    driver
        .enqueue(&numbers("in"), &Record::new(1, 25, 0))
        .unwrap();
    let mut written = Vec::new();
    while driver.step().unwrap() {
        driver.advance_wall_clock(ms(100));
        if written.is_empty() {
            written = values(
                &mut driver,
                &Topic::<String, String>::new("test-all-repartition"),
            );
        }
    }
    assert_eq!(written, ["25"; 3]);
    driver.run().unwrap();
    assert_eq!(values(&mut driver, &numbers("out")), [25; 3]);
}
