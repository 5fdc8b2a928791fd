//! Cogroups, and aggregates of aggregates.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::*;

use crate::support::{fold, ms, random_driver, stumble};
use crate::windowing::{input, name, output, results, send, write};

fn words() -> Topic<i64, String> {
    Topic::new("words")
}

/// Sums numbers by their key, again by another, and the lengths of words by a third.
fn sums(builder: &Builder) -> Cogroup<i64, i64> {
    let numbers = builder.stream(input());
    let by_length = builder
        .stream(words())
        .group_by(|_, word| word.len() as i64);
    numbers
        .group_by_key()
        .cogroup(|_, number, sum: &mut i64| *sum += number)
        .cogroup(
            &numbers.group_by(|_, number| number % 4),
            |_, number, sum| *sum += number * 1000,
        )
        .cogroup(&by_length, |_, word, sum| *sum -= word.len() as i64)
}

#[test]
fn a_cogroup_with_shuffled_inputs_matches_a_plain_sum() {
    for seed in 0..40 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let builder = Builder::new();
        write(
            &sums(&builder)
                .windowed_by(TimeWindows::tumbling(ms(50), ms(200)))
                .aggregate(|| 0),
        );
        let mut driver = random_driver(&builder.build().unwrap(), &mut random);
        let mut expected = BTreeMap::new();
        for timestamp in 0..150 {
            let start = timestamp - timestamp % 50;
            let mut add =
                |key, amount| *expected.entry(name(key, start, start + 50)).or_insert(0) += amount;
            let (key, number) = (random.i64(0..5), random.i64(0..6));
            if random.bool() {
                driver
                    .enqueue(&input(), &Record::new(key, number, timestamp))
                    .unwrap();
                add(key, number);
                add(number % 4, number * 1000);
            } else {
                driver
                    .enqueue(
                        &words(),
                        &Record::new(key, "x".repeat(number as usize), timestamp),
                    )
                    .unwrap();
                add(number, -number);
            }
            if random.u8(0..10) == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        let expected = expected
            .into_iter()
            .map(|(key, sum)| (key, sum.to_string()))
            .collect();
        assert_eq!(fold(driver.read(&output()).unwrap()), expected);
    }
}

#[test]
fn each_shuffled_input_has_a_topic_of_its_own() {
    let builder = Builder::new();
    let numbers = builder.stream(input());
    let sums = numbers
        .group_by(|_, number| number / 10)
        .cogroup(|_, _, sum: &mut i64| *sum += 10)
        .cogroup(&numbers.group_by(|_, number| number % 10), |_, _, sum| {
            *sum += 1
        })
        .aggregate(|| 0)
        .queryable();
    let topology = builder.build().unwrap();
    assert_eq!(topology.shuffle_count(), 2);
    let mut driver = TestDriver::options(&topology)
        .partitions(3)
        .start()
        .unwrap();
    driver.send(&input(), 0, 47, 0).unwrap();
    driver.send(&input(), 0, 74, 0).unwrap();
    let sum = |key| driver.store(&sums).get(&key).unwrap().unwrap().value;
    assert_eq!((sum(4), sum(7)), (11, 11));
}

#[test]
fn a_window_closes_for_all_inputs_at_once() {
    let check = |windowed: fn(Cogroup<i64, i64>) -> Table<Windowed<i64>, i64>, expected: &str| {
        let builder = Builder::new();
        let counted = builder
            .stream(input())
            .group_by_key()
            .cogroup(|_, _, count: &mut i64| *count += 1);
        write(&windowed(counted.cogroup(
            &builder.stream(words()).group_by_key(),
            |_, _, count| *count += 10,
        )));
        let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
        driver.send(&words(), 1, "early".to_owned(), 25).unwrap();
        send(&mut driver, 1, 25);
        assert_eq!(send(&mut driver, 1, 90), [expected]);
        driver.send(&words(), 1, "late".to_owned(), 25).unwrap();
        assert!(results(&mut driver).is_empty());
        assert_eq!(driver.metrics().dropped, [(DropReason::Late, 1)].into());
    };
    check(
        |both| {
            both.windowed_by(TimeWindows::tumbling(ms(10), ms(0)))
                .emit_final()
                .aggregate(|| 0)
        },
        "1@20/30=11",
    );
    check(
        |both| {
            both.windowed_by(SlidingWindows::new(ms(10), ms(0)))
                .emit_final()
                .aggregate(|| 0)
        },
        "1@15/25=11",
    );
    check(
        |both| {
            both.windowed_by(SessionWindows::new(ms(10), ms(0)))
                .emit_final()
                .aggregate(|| 0, |_, count, other| *count += other)
        },
        "1@25/25=11",
    );
}

#[test]
fn a_new_keys_initial_aggregate_is_not_subtracted_below() {
    for emission in [Emission::EveryUpdate, Emission::Coalesced] {
        let builder = Builder::new();
        let counts = builder.stream(input()).group_by_key().count();
        let keys = counts
            .group_by(|_, count| (0_i64, count))
            .count()
            .queryable();
        let mut driver = TestDriver::options(&builder.build().unwrap())
            .emission(emission)
            .start()
            .unwrap();
        for key in [1, 2, 3, 4, 1] {
            driver.send(&input(), key, 0, 0).unwrap();
        }
        assert_eq!(driver.store(&keys).get(&0).unwrap().unwrap().value, 4);
    }
}
