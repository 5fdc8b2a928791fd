//! A record that is within grace in its own partition is not dropped because of a shuffle.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::log::partition_for_key;
use millbeck::*;

use crate::support::{ms, random_driver, stumble};

fn input() -> Topic<i64, i64> {
    Topic::new("input")
}

/// A key that goes to this one of two partitions.
fn key_in(partition: u32) -> i64 {
    (0i64..)
        .find(|key| partition_for_key(&key.to_be_bytes(), 2) == partition)
        .unwrap()
}

/// Counts all records in final windows of 10 ms with no grace.
fn count(stream: &Stream<i64, i64>) {
    let windowed = stream
        .group_by(|_, _| 0i64)
        .windowed_by(TimeWindows::tumbling(ms(10), ms(0)));
    windowed
        .emit_final()
        .count()
        .to_stream()
        .select_key(|key, _| key.window.start)
        .to("counts");
}

fn counts(driver: &mut TestDriver) -> Vec<(i64, i64)> {
    let records = driver.read(&Topic::new("counts")).unwrap();
    let mut counts: Vec<_> = records
        .into_iter()
        .map(|record| (record.key, record.value))
        .collect();
    counts.sort_unstable();
    counts
}

fn two_writers() -> TestOptions {
    let builder = Builder::new();
    count(&builder.stream(input()));
    TestDriver::options(&builder.build().unwrap()).partitions(2)
}

#[test]
fn a_backlog_loses_nothing_through_several_shuffles_of_unequal_widths() {
    for seed in 0..12 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let builder = Builder::new();
        let narrowed = builder
            .stream(input())
            .select_key(|_, value| *value)
            .repartition(Some(random.u32(1..4)));
        count(
            &narrowed
                .select_key(|_, value| value % 3)
                .repartition(Some(random.u32(1..4))),
        );
        let mut driver = random_driver(&builder.build().unwrap(), &mut random);
        for time in 0..=12_000 {
            // Few keys, so that some partitions stay empty.
            driver
                .enqueue(
                    &input(),
                    &Record::new(random.i64(0..3), random.i64(0..50), time),
                )
                .unwrap();
            if random.u32(0..3000) == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        assert_eq!(
            counts(&mut driver),
            (0..1200)
                .map(|window| (window * 10, 10))
                .collect::<Vec<_>>()
        );
    }
}

#[test]
fn an_idle_writer_holds_time_for_its_delay_and_then_lets_go() {
    let mut driver = two_writers().idle_writer_delay(ms(1000)).start().unwrap();
    let wait = |driver: &mut TestDriver| {
        driver.advance_wall_clock(ms(1000));
        driver.run().unwrap();
    };
    wait(&mut driver);
    driver.send(&input(), key_in(0), 0, 1).unwrap();
    driver.send(&input(), key_in(0), 0, 25).unwrap();
    assert_eq!(
        driver
            .metrics()
            .time_held_by
            .into_values()
            .collect::<Vec<_>>(),
        ["writer 1 of test"]
    );
    driver.send(&input(), key_in(1), 0, 2).unwrap();
    assert_eq!(counts(&mut driver), []);

    (0..2).for_each(|_| wait(&mut driver));
    assert_eq!(counts(&mut driver), [(0, 2)]);
    assert_eq!(driver.metrics().dropped, BTreeMap::new());
}

#[test]
fn a_record_that_is_late_in_its_own_partition_is_still_dropped() {
    let mut driver = two_writers().start().unwrap();
    for time in [1, 25, 2] {
        driver.send(&input(), key_in(0), 0, time).unwrap();
    }
    assert_eq!(counts(&mut driver), [(0, 1)]);
    assert_eq!(
        driver.metrics().dropped,
        BTreeMap::from([(DropReason::Late, 1)])
    );
}

#[test]
fn with_one_writer_nothing_is_held_even_in_a_backlog() {
    let mut driver = two_writers().partitions(1).start().unwrap();
    for time in [1, 25, 2] {
        driver.enqueue(&input(), &Record::new(0, 0, time)).unwrap();
    }
    driver.run().unwrap();
    assert_eq!(counts(&mut driver), [(0, 1)]);
}
