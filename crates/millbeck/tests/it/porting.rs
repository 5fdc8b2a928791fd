//! What `docs/kafka-streams.md` and `docs/errors.md` advise, where there is no operator of the same name.

use fastrand::Rng;
use millbeck::*;

use crate::support::{fold, ms, runtime_in};

fn numbers(name: &str) -> Topic<i64, i64> {
    Topic::new(name)
}

fn rows(name: &str) -> Topic<i64, Option<i64>> {
    Topic::new(name)
}

fn values(driver: &mut TestDriver, topic: &str) -> Vec<i64> {
    let records = driver.read(&numbers(topic)).unwrap();
    records.iter().map(|record| record.value).collect()
}

#[test]
fn a_router_is_told_where_the_input_record_is() {
    let builder = Builder::new();
    let by_origin = || {
        Sink::routed("by-origin", |_: &Record<i64, i64>, origin| {
            origin.map_or("held".to_owned(), |origin| {
                format!("{}-{}-{}", origin.topic, origin.partition, origin.offset)
            })
        })
    };
    let input = builder.stream(Source::from(numbers("a")).and("b"));
    input.to(by_origin());
    let counts = input.group_by_key().count().to_stream();
    counts.drop_null_values().to(by_origin());
    let options = TestDriver::options(&builder.build().unwrap());
    let outputs = ["a-0-0", "b-0-0", "b-0-1", "held"];
    let options = outputs
        .iter()
        .fold(options, |options, name| options.topic(name, 1));
    let mut driver = options.start().unwrap();
    for (topic, value) in [("b", 10), ("a", 20), ("b", 30)] {
        driver
            .enqueue(&numbers(topic), &Record::new(1, value, 0))
            .unwrap();
    }
    driver.run().unwrap();
    assert_eq!(
        outputs.map(|name| values(&mut driver, name)),
        [[20], [10], [30], [3]]
    );
}

#[test]
fn an_error_in_a_filter_or_below_a_joiner_goes_to_the_policy() {
    let builder = Builder::new();
    builder
        .stream(numbers("totals"))
        .try_filter(|_, total| Ok(u8::try_from(*total)? > 5))
        .join_table(&builder.table(rows("heads")), |_, total, heads| {
            (total, *heads)
        })
        .try_map_values(|_, (total, heads)| Ok(total.checked_div(heads).ok_or("nobody")?))
        .to("shares");
    let mut driver = TestDriver::options(&builder.build().unwrap())
        .configure(|settings| settings.on_processing_error(OnError::Skip))
        .start()
        .unwrap();
    driver.send(&rows("heads"), 1, Some(2), 0).unwrap();
    driver.send(&rows("heads"), 2, Some(0), 0).unwrap();
    for (key, total) in [(1, -1), (1, 4), (2, 8), (1, 8)] {
        driver.send(&numbers("totals"), key, total, 1).unwrap();
    }
    assert_eq!(values(&mut driver, "shares"), [4]);
    let metrics = driver.metrics();
    assert_eq!(metrics.dropped, [(DropReason::Failed, 2)].into());
    let first = metrics.first_skipped.unwrap();
    assert!(
        first.contains("offset 0 of totals-0") && first.contains("`try_filter` failed"),
        "{first}"
    );
}

#[test]
fn the_stores_of_a_stream_join_take_options() {
    let plain = StoreOptions::default;
    for (options, pairs) in [
        (plain().in_memory(), &[11, 21][..]),
        (plain().in_memory().without_changelog(), &[11]),
    ] {
        let builder = Builder::new();
        let [left, right] = ["left", "right"].map(|name| builder.stream(numbers(name)));
        let windows = JoinWindows::new(ms(10), ms(0));
        let joined = left.left_join(&right, windows, |_, left, right| left + right.unwrap_or(&0));
        joined.materialized(options).to("out");
        let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
        driver.send(&numbers("left"), 7, 1, 0).unwrap();
        driver.send(&numbers("right"), 7, 10, 1).unwrap();
        driver.crash_and_recover().unwrap();
        driver.send(&numbers("right"), 7, 20, 2).unwrap();
        assert_eq!(values(&mut driver, "out"), pairs);
    }
}

#[test]
fn options_that_a_stream_cannot_take_are_refused() {
    let refusal = |draw: fn(Stream<i64, i64>) -> Stream<i64, i64>| {
        let builder = Builder::new();
        draw(builder.stream("in")).to("out");
        builder.build().err().unwrap().to_string()
    };
    let misplaced = refusal(|input| input.materialized(StoreOptions::default()));
    assert!(misplaced.contains("straight after a join"), "{misplaced}");
    let encoded = refusal(|input| {
        let joined = input.join(&input, JoinWindows::new(ms(1), ms(0)), |_, left, _| *left);
        joined.materialized(StoreOptions::default().values(DataCodec::default()))
    });
    assert!(encoded.contains("no codec"), "{encoded}");
}

#[test]
fn a_suppressions_buffer_can_go_without_a_changelog() {
    let plain = StoreOptions::default;
    for (options, emitted) in [(plain(), &[5][..]), (plain().without_changelog(), &[])] {
        let builder = Builder::new();
        let calm = builder
            .table(rows("in"))
            .suppress(Suppress::until_time_limit(ms(10)));
        calm.materialized(options).to_stream().to("out");
        let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
        driver.send(&rows("in"), 1, Some(5), 0).unwrap();
        driver.lose_state_and_recover().unwrap();
        driver.send(&rows("in"), 2, Some(6), 10).unwrap();
        assert_eq!(values(&mut driver, "out"), emitted);
    }
}

#[test]
fn a_right_table_that_is_not_placed_by_murmur2_joins_once_it_is_repartitioned() {
    let builder = Builder::new();
    let in_reverse = Sink::from(rows("right")).partitioner(|_, row, count| {
        Partitions::One(count - 1 - u32::try_from(row.key).unwrap() % count)
    });
    builder.stream(rows("raw")).to(in_reverse);
    let right = builder
        .table(rows("right"))
        .to_stream()
        .repartition(None)
        .to_table();
    let left = builder.table(rows("left"));
    let joined = left.join_foreign(&right, |_, key| Some(*key), |_, _, value| *value);
    joined.to_stream().to("out");
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.partitions(3).start().unwrap();
    let mut random = Rng::with_seed(1);
    let foreign_keys: Vec<i64> = (0..20).map(|_| random.i64(0..8)).collect();
    for key in 0..8 {
        driver.send(&rows("raw"), key, Some(key * 10), 0).unwrap();
    }
    for (key, &foreign) in (0..).zip(&foreign_keys) {
        driver.send(&rows("left"), key, Some(foreign), 1).unwrap();
    }
    let expected = (0..).zip(foreign_keys.iter().map(|key| key * 10)).collect();
    assert_eq!(fold(driver.read(&rows("out")).unwrap()), expected);
}

#[test]
fn a_cluster_in_the_properties_is_warned_of() {
    let directory = tempfile::tempdir().unwrap();
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in", "out"]);
    let builder = Builder::new();
    builder.stream(numbers("in")).to("out");
    let topology = builder.build().unwrap();
    let warnings = |line: &str| {
        let properties: Properties = format!("application.id=app\n{line}").parse().unwrap();
        let application = runtime.start(&topology, properties.settings()).unwrap();
        application.close().unwrap().warnings
    };
    assert_eq!(warnings("client.id=mine"), []);
    for key in ["bootstrap.servers", "consumer.bootstrap.servers"] {
        let servers = "broker.invalid:9092".to_owned();
        assert_eq!(
            warnings(&format!("{key}={servers}")),
            [Warning::ClusterIgnored { servers }]
        );
    }
}

#[test]
fn a_query_finds_rows_that_another_partitioner_has_placed() {
    let builder = Builder::new();
    let to_last = Repartition::from(4).partitioner(|_, _, count| Partitions::One(count - 1));
    let grouped = builder
        .stream(numbers("in"))
        .repartition(to_last)
        .group_by_key();
    let totals = grouped.count().named("totals").queryable();
    let windows = TimeWindows::tumbling(ms(10), ms(0));
    let windowed = grouped.windowed_by(windows).count().queryable();
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    for key in 0..8 {
        driver.send(&numbers("in"), key, 0, 0).unwrap();
    }
    for key in 0..8 {
        assert_eq!(driver.store(&totals).value(&key).unwrap(), Some(1));
        assert_eq!(
            driver
                .store(&windowed)
                .windows(&key, 0..=0)
                .unwrap()
                .count(),
            1
        );
    }
    assert_eq!(driver.store(&totals).value(&8).unwrap(), None);
}

#[test]
fn windows_are_joined_and_regrouped_under_a_key_of_ones_own() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Period {
        start: i64,
    }
    impl Json for Period {}

    let builder = Builder::new();
    let count = |topic| {
        let grouped = builder.stream(numbers(topic)).group_by_key();
        grouped
            .windowed_by(TimeWindows::tumbling(ms(10), ms(50)))
            .count()
    };
    let pairs = count("views").join(&count("clicks"), |_, views, clicks| views * clicks);
    let by_period = pairs.group_by(|key, pairs| {
        (
            Period {
                start: key.window.start,
            },
            pairs,
        )
    });
    let sums = by_period.reduce(|_, pairs, sum| *sum += pairs, |_, pairs, sum| *sum -= pairs);
    let sums = sums.queryable();
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.partitions(3).start().unwrap();
    for (key, timestamp) in [(1, 0), (1, 1), (2, 2), (3, 12)] {
        for topic in ["views", "clicks"] {
            driver.send(&numbers(topic), key, 0, timestamp).unwrap();
        }
    }
    let sum = |start| driver.store(&sums).value(&Period { start }).unwrap();
    assert_eq!([0, 10].map(sum), [Some(5), Some(1)]);
}
