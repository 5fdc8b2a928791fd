//! Tables, and aggregates without windows.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::*;

use crate::support::{fold, random_driver, stumble};

fn rows() -> Topic<i64, Option<i64>> {
    Topic::new("rows")
}

fn output() -> Topic<i64, Option<i64>> {
    Topic::new("output")
}

fn contents(driver: &TestDriver, store: &StoreRef<i64, i64>) -> BTreeMap<i64, i64> {
    driver
        .store(store)
        .scan()
        .map(|row| row.map(|row| (row.key, row.value)).unwrap())
        .collect()
}

#[test]
fn a_sum_over_more_keys_than_fit_in_memory_counts_each_record_once() {
    for seed in 0..8 {
        println!("seed {seed}");
        let (mut random, input) = (Rng::with_seed(seed), Topic::<i64, i64>::new("input"));
        let builder = Builder::new();
        let sums = builder
            .stream(&input)
            .group_by(|_, value| *value)
            .aggregate(|| 0, |_, value, sum| *sum += value);
        sums.to_stream().to(output());
        let store = sums.queryable();
        let mut driver = random_driver(&builder.build().unwrap(), &mut random);

        let mut expected = BTreeMap::new();
        for _ in 0..10 {
            for _ in 0..1000 {
                let value = random.i64(0..6000);
                *expected.entry(value).or_default() += value;
                driver
                    .enqueue(&input, &Record::new(random.i64(..), value, 0))
                    .unwrap();
            }
            stumble(&mut driver, &mut random);
        }
        driver.run().unwrap();
        assert_eq!(fold(driver.read(&output()).unwrap()), expected);
        assert_eq!(contents(&driver, &store), expected);
    }
}

#[test]
fn an_aggregate_of_a_filtered_table_matches_a_recomputation() {
    for seed in 0..40 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let builder = Builder::new();
        let passing = builder
            .table(rows())
            .map_values(|_, value| value + 1)
            .filter(|_, value| value % 7 != 0);
        let groups = passing.group_by(|_, value| (value % 4, value));
        let sums = groups.aggregate(
            || 0,
            |_, value, sum| *sum += value,
            |_, value, sum| *sum -= value,
        );
        sums.filter(|_, sum| *sum != 0).to_stream().to(output());
        let mut driver = random_driver(&builder.build().unwrap(), &mut random);

        let mut sent = Vec::new();
        for time in 0..200 {
            sent.push(Record::new(
                random.i64(0..10),
                (random.u32(0..4) > 0).then(|| random.i64(0..50)),
                time,
            ));
            driver.enqueue(&rows(), &sent[sent.len() - 1]).unwrap();
            if random.u32(0..10) == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        let mut expected = BTreeMap::new();
        for value in fold(sent)
            .into_values()
            .map(|value| value + 1)
            .filter(|value| value % 7 != 0)
        {
            *expected.entry(value % 4).or_default() += value;
        }
        assert_eq!(fold(driver.read(&output()).unwrap()), expected);
    }
}

#[test]
fn coalescing_emits_a_key_once_a_commit_with_its_last_time_and_headers() {
    let builder = Builder::new();
    builder.table(rows()).stored().to_stream().to(output());
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    driver.send(&rows(), 2, Some(0), 1).unwrap();
    driver.read(&output()).unwrap();

    let mut last = Record::new(1, Some(11), 3);
    last.headers.push("trace", Some(b"abc"));
    let deletion = Record::new(2, None, 4);
    for record in [
        &Record::new(1, Some(10), 2),
        &last,
        &deletion,
        &Record::new(3, Some(1), 5),
        &Record::new(3, None, 6),
    ] {
        driver.enqueue(&rows(), record).unwrap();
    }
    driver.run().unwrap();
    assert_eq!(driver.read(&output()).unwrap(), [last, deletion]);
}

#[test]
fn a_query_sees_nothing_that_is_not_committed() {
    let builder = Builder::new();
    let store = builder.table(rows()).queryable();
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    driver.send(&rows(), 1, Some(1), 0).unwrap();
    driver
        .enqueue(&rows(), &Record::new(1, Some(2), 0))
        .unwrap();
    // The clock stands still, so the record is processed and no commit falls due.
    while driver.step().unwrap() {}
    assert_eq!(contents(&driver, &store), BTreeMap::from([(1, 1)]));
    driver.run().unwrap();
    assert_eq!(
        driver.store(&store).get(&1).unwrap(),
        Some(Stamped {
            value: 2,
            timestamp: 0
        })
    );
}

#[test]
fn a_join_takes_the_tables_row_first_on_equal_times_and_counts_what_it_drops() {
    let events = Topic::<Option<i64>, Option<i64>>::new("events");
    let table = Topic::<Option<i64>, Option<i64>>::new("table");
    let joined = Topic::<Option<i64>, i64>::new("joined");
    let builder = Builder::new();
    builder
        .stream(&events)
        .join_table(&builder.table(&table), |_, _, row| *row)
        .to(&joined);
    let mut driver = TestDriver::options(&builder.build().unwrap())
        .partitions(3)
        .start()
        .unwrap();
    for (key, value, time) in [
        (Some(1), Some(0), 4),
        (Some(1), Some(0), 5),
        (None, Some(0), 5),
        (Some(1), None, 5),
    ] {
        driver
            .enqueue(&events, &Record::new(key, value, time))
            .unwrap();
    }
    for (key, value, time) in [(Some(1), 50, 5), (Some(1), 60, 6), (None, 70, 7)] {
        driver
            .enqueue(&table, &Record::new(key, Some(value), time))
            .unwrap();
    }
    driver.run().unwrap();
    assert_eq!(driver.read(&joined).unwrap(), [Record::new(Some(1), 50, 5)]);
    let metrics = driver.metrics();
    assert_eq!((metrics.records_in, metrics.records_out), (7, 1));
    let dropped = [
        (DropReason::NullKey, 2),
        (DropReason::NullValue, 1),
        (DropReason::NoMatch, 1),
    ];
    assert_eq!(metrics.dropped, BTreeMap::from(dropped));
}

#[test]
fn two_stores_of_one_name_are_refused_until_one_is_named() {
    let build = |name: Option<&str>| {
        let builder = Builder::new();
        let stream = builder.stream::<i64, i64>("input");
        stream.group_by_key().count();
        let second = stream.filter(|_, value| *value > 0).group_by_key().count();
        name.map(|name| second.named(name));
        builder.build().map(drop).map_err(|error| error.to_string())
    };
    assert!(
        build(None)
            .unwrap_err()
            .contains("two stores would both be called `input-aggregate`")
    );
    assert_eq!(build(Some("positive")), Ok(()));
}

#[test]
fn a_filter_above_a_join_hides_needless_deletions_only_if_the_join_needs_old_values() {
    type Rows = Table<i64, i64>;
    let updates = |join: fn(&Rows, &Rows) -> Rows| {
        let (builder, others) = (Builder::new(), Topic::new("others"));
        let nothing = builder.table(rows()).filter(|_, _| false);
        join(&builder.table(&others), &nothing)
            .to_stream()
            .to(output());
        let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
        driver.send(&others, 1, Some(5), 0).unwrap();
        driver.read(&output()).unwrap();
        driver.send(&rows(), 1, Some(6), 0).unwrap();
        driver.read(&output()).unwrap().len()
    };
    assert_eq!(updates(|left, right| left.left_join(right, |_, _, _| 0)), 1);
    assert_eq!(
        updates(|left, right| left.outer_join(right, |_, _, _| 0)),
        0
    );
    assert_eq!(
        updates(|left, right| left
            .left_join(right, |_, _, _| 0)
            .stored()
            .filter(|_, _| true)),
        0
    );
}
