//! Streams joined to versioned tables, with and without a grace.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::*;

use crate::support::{ms, random_driver, stumble};

fn events() -> Topic<Option<i64>, i64> {
    Topic::new("events")
}

fn rows() -> Topic<Option<i64>, Option<i64>> {
    Topic::new("rows")
}

/// Each event's value is its key here, beside the row that it met.
fn met() -> Topic<i64, Option<i64>> {
    Topic::new("met")
}

fn topology(history_ms: Option<i64>, grace_ms: Option<i64>, shuffles: bool) -> Result<Topology> {
    let builder = Builder::new();
    let (mut stream, mut table) = (builder.stream(events()), builder.table(rows()));
    if shuffles {
        stream = stream.select_key(|key, _| *key);
    }
    if let Some(history_ms) = history_ms {
        table = table.versioned(ms(history_ms));
    }
    let table = table.map_values(|_, row| -row);
    let join = |_: &Option<i64>, event, row: Option<&i64>| (event, row.map(|row| -row));
    let joined = match grace_ms {
        Some(grace_ms) => stream
            .with_grace(ms(grace_ms))
            .left_join_table(&table, join),
        None => stream.left_join_table(&table, join),
    };
    joined.map(|_, pair| pair).to(met());
    builder.build()
}

fn read(driver: &mut TestDriver) -> Vec<(i64, Option<i64>)> {
    let records = driver.read(&met()).unwrap().into_iter();
    records.map(|record| (record.key, record.value)).collect()
}

#[test]
fn with_a_grace_each_record_meets_the_row_of_its_time_though_that_comes_later() {
    const DELAY: i64 = 10;
    for seed in 0..24 {
        let mut random = Rng::with_seed(seed);
        let topology = topology(Some(10_000), Some(DELAY + 1), seed % 2 == 0).unwrap();
        let mut driver = random_driver(&topology, &mut random);
        let (mut versions, mut sent) = (BTreeMap::new(), Vec::new());
        for now in DELAY..300 {
            let (key, time) = (random.i64(0..5), now - random.i64(0..=DELAY));
            if random.bool() {
                let row = Some(now).filter(|_| random.u32(0..4) > 0);
                driver
                    .enqueue(&rows(), &Record::new(Some(key), row, time))
                    .unwrap();
                versions.insert((key, time), row);
            } else {
                driver
                    .enqueue(&events(), &Record::new(Some(key), now, time))
                    .unwrap();
                sent.push((now, key, time));
            }
            if random.u32(0..10) == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        (0..5).for_each(|key| driver.send(&events(), Some(key), 0, 9000).unwrap());

        let row_at = |key, time| *versions.range((key, 0)..=(key, time)).next_back()?.1;
        let expected = sent
            .iter()
            .map(|&(event, key, time)| (event, row_at(key, time)));
        let mut found = read(&mut driver);
        found.sort_unstable();
        assert_eq!(found, expected.collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn a_table_keeps_its_history_for_records_that_are_still_in_a_shuffle() {
    for partitions in [1, 3] {
        let options = TestDriver::options(&topology(Some(2), None, true).unwrap());
        let mut driver = options.partitions(partitions).start().unwrap();
        for time in 0..5000 {
            let key = Some(time % 7);
            driver
                .enqueue(&rows(), &Record::new(key, Some(time), time))
                .unwrap();
            driver
                .enqueue(&events(), &Record::new(key, time, time))
                .unwrap();
        }
        driver.run().unwrap();
        let found = read(&mut driver);
        assert_eq!(found.len(), 5000);
        assert!(found.iter().all(|&(event, row)| row == Some(event)));
    }
}

#[test]
fn before_its_history_a_table_has_only_its_latest_rows() {
    let mut driver = TestDriver::new(&topology(Some(10), None, false).unwrap()).unwrap();
    for (key, row, time) in [(1, 1, 0), (2, 2, 0), (2, 3, 999_000), (1, 4, 5)] {
        driver.send(&rows(), Some(key), Some(row), time).unwrap();
    }
    assert_eq!(driver.metrics().dropped[&DropReason::Late], 1);
    driver.lose_state_and_recover().unwrap();
    for (key, time) in [(1, 7), (2, 998_989), (2, 998_990)] {
        driver.send(&events(), Some(key), key, time).unwrap();
    }
    assert_eq!(read(&mut driver), [(1, Some(1)), (2, None), (2, Some(2))]);
}

#[test]
fn a_null_key_does_not_wait_for_the_grace() {
    for shuffles in [false, true] {
        let mut driver = TestDriver::new(&topology(Some(9), Some(3), shuffles).unwrap()).unwrap();
        driver.send(&events(), Some(1), 1, 0).unwrap();
        driver.send(&events(), None, 2, 50).unwrap();
        assert_eq!(read(&mut driver), [(2, None)]);
    }
}

#[test]
fn a_grace_needs_a_history_that_covers_it() {
    let mistake = |history| {
        topology(history, Some(5), false)
            .err()
            .map(|error| error.to_string())
    };
    assert!(mistake(None).unwrap().contains("`versioned`"));
    assert!(mistake(Some(4)).unwrap().contains("history, 4 ms"));
    assert_eq!(mistake(Some(5)), None);
}
