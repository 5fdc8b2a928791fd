//! Operators that keep nothing between records.

use std::sync::mpsc;

use millbeck::*;

fn numbers(name: &str) -> Topic<i64, i64> {
    Topic::new(name)
}

fn values(driver: &mut TestDriver, topic: &str) -> Vec<i64> {
    let records = driver.read(&numbers(topic)).unwrap();
    records.into_iter().map(|record| record.value).collect()
}

#[test]
fn a_record_takes_the_first_branch_that_matches_or_none() {
    let builder = Builder::new();
    let mut split = builder.stream(numbers("input")).split();
    let even = split.branch(|_, value| value % 2 == 0);
    split.branch(|_, value| value % 5 == 0);
    split
        .branch(|_, value| value % 3 == 0)
        .to(numbers("thirds"));
    even.merge(&even).to(numbers("even"));
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    for value in [6, 7, 9, 15] {
        driver.send(&numbers("input"), 0, value, 0).unwrap();
    }
    assert_eq!(values(&mut driver, "even"), [6, 6]);
    assert_eq!(values(&mut driver, "thirds"), [9]);
}

#[test]
fn flat_maps_keep_timestamps_and_headers() {
    let builder = Builder::new();
    let input = builder
        .stream(numbers("input"))
        .filter_not(|_, value| *value < 0);
    input
        .flat_map(|key, value| [(key, value), (value, key)])
        .flat_map_values(|_, value| 0..value)
        .to(numbers("output"));
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    let record = |key, value| Record {
        headers: [("trace", Some("7"))].into_iter().collect(),
        ..Record::new(key, value, 40)
    };
    driver.enqueue(&numbers("input"), &record(1, 2)).unwrap();
    driver.send(&numbers("input"), 1, -2, 0).unwrap();
    assert_eq!(
        driver.read(&numbers("output")).unwrap(),
        [record(1, 0), record(1, 1), record(2, 0)]
    );
}

#[test]
fn only_a_changed_key_costs_a_shuffle() {
    let shuffles = |change: fn(Stream<i64, i64>) -> Stream<i64, i64>| {
        let builder = Builder::new();
        change(builder.stream::<Option<i64>, i64>("input").drop_null_keys())
            .group_by_key()
            .count();
        builder.build().unwrap().shuffle_count()
    };
    assert_eq!(
        shuffles(|input| input.flat_map_values(|_, value| [value]).peek(|_, _| ())),
        0
    );
    assert_eq!(
        shuffles(|input| input.merge(&input.split().default_branch())),
        0
    );
    assert_eq!(
        shuffles(|input| input
            .flat_map(|key, value| [(key, value)])
            .split()
            .default_branch()),
        1
    );
    assert_eq!(
        shuffles(|input| input.merge(&input.select_key(|_, value| *value))),
        1
    );
}

#[test]
fn aggregating_a_merge_of_unlike_topics_is_refused() {
    let builder = Builder::new();
    builder
        .stream(numbers("web"))
        .merge(&builder.stream(numbers("shop")))
        .group_by_key()
        .count();
    let start = TestDriver::options(&builder.build().unwrap())
        .topic("web", 3)
        .start();
    let refusal = start.err().unwrap().to_string();
    assert!(
        refusal.contains("`web` has 3 and the topic `shop` has 1"),
        "{refusal}"
    );
}

#[test]
fn dropped_nulls_are_counted() {
    let input = Topic::<Option<i64>, Option<i64>>::new("input");
    let builder = Builder::new();
    let present = builder.stream(&input).drop_null_keys().drop_null_values();
    let sums = present
        .group_by_key()
        .reduce(|_, value, sum| *sum += value)
        .queryable();
    let mut driver = TestDriver::options(&builder.build().unwrap())
        .partitions(4)
        .start()
        .unwrap();
    for (key, value) in [
        (Some(1), Some(2)),
        (None, Some(3)),
        (None, None),
        (Some(1), None),
        (Some(1), Some(5)),
    ] {
        driver.send(&input, key, value, 0).unwrap();
    }
    assert_eq!(driver.store(&sums).get(&1).unwrap().unwrap().value, 7);
    assert_eq!(
        driver.metrics().dropped,
        [(DropReason::NullKey, 2), (DropReason::NullValue, 1)].into()
    );
}

#[test]
fn side_effects_see_each_record_and_can_fail() {
    let (sender, seen) = mpsc::channel();
    let builder = Builder::new();
    let checked = builder
        .stream(numbers("input"))
        .peek(|_, value| u8::try_from(*value).map(drop));
    checked.for_each(move |key, value| sender.send((key, value)));
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    driver.send(&numbers("input"), 1, 2, 0).unwrap();
    let failure = driver
        .send(&numbers("input"), 1, 256, 0)
        .unwrap_err()
        .to_string();
    assert!(failure.contains("`peek` failed"), "{failure}");
    assert_eq!(seen.try_iter().collect::<Vec<_>>(), [(1, 2)]);
}

#[test]
fn printing_appends_lines_to_a_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("lines");
    let builder = Builder::new();
    let input = builder.stream(numbers("input"));
    input.print(Printer::file(&path).label("seen"));
    input.print(Printer::file(&path).format(|key, value| format!("{key}={value}")));
    let topology = builder.build().unwrap();
    let mut driver = TestDriver::new(&topology).unwrap();
    driver.send(&numbers("input"), 1, 2, 0).unwrap();
    driver.crash_and_recover().unwrap();
    driver.send(&numbers("input"), 3, 4, 0).unwrap();
    assert_eq!(
        std::fs::read_to_string(&path).unwrap(),
        "[seen]: 1, 2\n1=2\n[seen]: 3, 4\n3=4\n"
    );

    directory.close().unwrap();
    let refusal = TestDriver::new(&topology).err().unwrap().to_string();
    assert!(refusal.contains("cannot print to"), "{refusal}");
}
