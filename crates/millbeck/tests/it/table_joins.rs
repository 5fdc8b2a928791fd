//! Joins of two tables, by primary and by foreign key, and the views of tables.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::*;

use crate::support::{fold, ms, random_driver, stumble};

type Rows = BTreeMap<i64, i64>;

fn topic(name: &str) -> Topic<i64, Option<i64>> {
    Topic::new(name)
}

fn pair(left: Option<&i64>, right: Option<&i64>) -> i64 {
    left.unwrap_or(&0) * 100 + right.unwrap_or(&0)
}

fn rows(driver: &mut TestDriver, name: &str) -> Rows {
    fold(driver.read(&topic(name)).unwrap())
}

fn values(driver: &mut TestDriver) -> Vec<Option<i64>> {
    let updates = driver.read(&topic("joined")).unwrap();
    updates.into_iter().map(|update| update.value).collect()
}

/// Updates both tables at random, and returns what they hold at the end.
fn churn(driver: &mut TestDriver, random: &mut Rng, names: [&str; 2]) -> [Rows; 2] {
    let mut updates: BTreeMap<&str, Vec<_>> = names.map(|name| (name, Vec::new())).into();
    for _ in 0..300 {
        let (name, value) = (names[random.usize(0..2)], random.i64(0..14) - 3);
        let value = Some(value).filter(|&value| value > 0);
        let update = Record::new(random.i64(0..9), value, random.i64(0..50));
        driver.enqueue(&topic(name), &update).unwrap();
        updates.get_mut(name).unwrap().push(update);
        if random.u32(0..8) == 0 {
            stumble(driver, random);
        }
    }
    driver.run().unwrap();
    names.map(|name| fold(updates[name].clone()))
}

/// Writes a table, and the sum of its rows, which is right only if its old values are.
fn write_with_sum(joined: &Table<i64, i64>) {
    joined.to_stream().to(topic("joined"));
    let grouped = joined.group_by(|_, value| (0i64, value));
    let sum = grouped.aggregate(
        || 0,
        |_, value, sum| *sum += value,
        |_, value, sum| *sum -= value,
    );
    sum.to_stream().to(topic("sum"));
}

fn assert_rows_and_sum(driver: &mut TestDriver, expected: &Rows, seed: u64) {
    assert_eq!(rows(driver, "joined"), *expected, "seed {seed}");
    let sum = rows(driver, "sum").get(&0).copied().unwrap_or(0);
    assert_eq!(sum, expected.values().sum::<i64>(), "seed {seed}");
}

/// Two tables, or every fourth time one table twice.
fn sides(builder: &Builder, seed: u64) -> ([&'static str; 2], [Table<i64, i64>; 2]) {
    let left = builder.table(topic("left")).stored();
    match seed % 4 {
        0 => (["left"; 2], [left.clone(), left]),
        _ => (
            ["left", "right"],
            [left, builder.table(topic("right")).stored()],
        ),
    }
}

#[test]
fn primary_key_joins_match_a_model_in_their_rows_old_values_and_lookups() {
    for seed in 0..36 {
        let (mut random, builder, kind) = (Rng::with_seed(seed), Builder::new(), seed % 3);
        let (names, [left, right]) = sides(&builder, seed);
        let right = right.filter_not(|_, value| *value == 5);
        let joined = match kind {
            0 => left.join(&right, |_, l, r| pair(Some(l), Some(r))),
            1 => left.left_join(&right, |_, l, r| pair(Some(l), r)),
            _ => left.outer_join(&right, |_, l, r| pair(l, r)),
        };
        write_with_sum(&joined);
        let probes = builder.stream(topic("probes"));
        let found = probes.left_join_table(&joined, |_, _, row| row.copied());
        found.to(topic("found"));
        let mut driver = random_driver(&builder.build().unwrap(), &mut random);

        let [left, mut right] = churn(&mut driver, &mut random, names);
        right.retain(|_, value| *value != 5);
        let row = |key| match (left.get(&key), right.get(&key)) {
            (None, None) => None,
            (None, _) if kind < 2 => None,
            (_, None) if kind == 0 => None,
            (left, right) => Some((key, pair(left, right))),
        };
        let expected = (0..9).filter_map(row).collect();
        assert_rows_and_sum(&mut driver, &expected, seed);
        (0..9).for_each(|key| driver.send(&topic("probes"), key, Some(1), 0).unwrap());
        assert_eq!(rows(&mut driver, "found"), expected, "seed {seed}");
    }
}

#[test]
fn foreign_key_joins_match_a_model() {
    let foreign_key = |key: &i64, value: &i64| (*value != 1).then_some((key + value) % 4);
    for seed in 0..48 {
        let (mut random, builder, is_left) = (Rng::with_seed(seed), Builder::new(), seed % 3 == 0);
        let (names, [left, right]) = sides(&builder, seed);
        write_with_sum(&match is_left {
            true => left.left_join_foreign(&right, foreign_key, |_, l, r| pair(Some(l), r)),
            false => left.join_foreign(&right, foreign_key, |_, l, r| pair(Some(l), Some(r))),
        });
        let options = TestDriver::options(&builder.build().unwrap())
            .partitions(random.u32(1..=4))
            .topic("right", random.u32(1..=4))
            .emission([Emission::Coalesced, Emission::EveryUpdate][random.usize(0..2)]);
        let mut driver = options.start().unwrap();

        let [left, right] = churn(&mut driver, &mut random, names);
        let row = |(key, value)| {
            let partner = foreign_key(key, value).and_then(|key| right.get(&key));
            (is_left || partner.is_some()).then(|| (*key, pair(Some(value), partner)))
        };
        assert_rows_and_sum(&mut driver, &left.iter().filter_map(row).collect(), seed);
    }
}

#[test]
fn a_row_with_many_subscribers_stops_for_commits_and_goes_on_after_a_crash() {
    const SUBSCRIBERS: usize = 6000;
    let builder = Builder::new();
    let [left, right] = ["left", "right"].map(|name| builder.table(topic(name)));
    let joined = left.join_foreign(&right, |_, _| Some(0), |_, _, right| *right);
    joined.to_stream().to(topic("joined"));
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    for key in 0..SUBSCRIBERS as i64 {
        let update = Record::new(key, Some(1), 0);
        driver.enqueue(&topic("left"), &update).unwrap();
    }
    driver.run().unwrap();

    let update = Record::new(0, Some(7), 1);
    driver.enqueue(&topic("right"), &update).unwrap();
    let mut updates = Vec::new();
    while updates.is_empty() {
        driver.advance_wall_clock(ms(1000));
        driver.step().unwrap();
        updates = driver.read(&topic("joined")).unwrap();
    }
    // With no more input, only the bookmark in the changelog can bring the rest.
    driver.lose_state_and_recover().unwrap();
    assert!(updates.len() < SUBSCRIBERS / 2, "{}", updates.len());
    driver.run().unwrap();
    updates.extend(driver.read(&topic("joined")).unwrap());
    assert_eq!(updates.len(), SUBSCRIBERS);
    let expected = (0..SUBSCRIBERS as i64).map(|key| (key, 7));
    assert_eq!(fold(updates), expected.collect());
}

#[test]
fn two_foreign_key_joins_of_the_same_tables_need_one_name() {
    let build = |name: Option<&str>| {
        let builder = Builder::new();
        let [left, right] = ["left", "right"].map(|name| builder.table(topic(name)));
        let join = || left.join_foreign(&right, |_, value| Some(*value), |_, _, right| *right);
        let (_first, second) = (join(), join());
        let _named = name.map(|name| second.named(name));
        builder.build()
    };
    assert!(build(None).err().unwrap().to_string().contains("`named`"));
    assert_eq!(build(Some("second")).unwrap().shuffle_count(), 4);
}

#[test]
fn a_row_that_changes_on_both_sides_in_one_commit_gives_one_update() {
    let builder = Builder::new();
    let [left, right] = ["left", "right"].map(|name| builder.table(topic(name)));
    let joined = left.join(&right, |_, l, r| pair(Some(l), Some(r)));
    joined.to_stream().to(topic("joined"));
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    let update = Record::new(0, Some(1), 9);
    driver.enqueue(&topic("left"), &update).unwrap();
    driver.send(&topic("right"), 0, Some(2), 4).unwrap();
    let updates = driver.read(&topic("joined")).unwrap();
    assert_eq!(updates, [Record::new(0, Some(102), 9)]);
}

#[test]
fn a_filter_skips_deletions_of_absent_rows_only_where_it_knows_old_values() {
    type Step = fn(&Builder, Table<i64, i64>) -> Table<i64, i64>;
    fn none(table: &Table<i64, i64>) -> Table<i64, i64> {
        table.filter(|_, _| false)
    }
    let cases: [(Step, bool); 8] = [
        (|_, table| none(&table), false),
        (|_, table| none(&table.stored().map_values(|_, v| v)), true),
        (|_, table| none(&table).stored(), false),
        (|_, table| none(&table.versioned(ms(9))), false),
        (
            |_, table| table.stored().filter_map_values(|_, _| None),
            false,
        ),
        (
            |_, table| {
                let stored = none(&table).stored();
                none(&stored);
                stored
            },
            true,
        ),
        (
            |_, table| {
                let view = none(&table);
                view.group_by(|key, value| (*key, value)).count();
                view
            },
            true,
        ),
        (
            |builder, table| {
                let probes = builder.stream(topic("probes"));
                probes.join_table(&table, |_, _, row| *row);
                none(&table)
            },
            false,
        ),
    ];
    for (index, (step, skips)) in cases.into_iter().enumerate() {
        let builder = Builder::new();
        let table = step(&builder, builder.table(topic("left")));
        table.to_stream().to(topic("joined"));
        let options = TestDriver::options(&builder.build().unwrap());
        let mut driver = options.emission(Emission::EveryUpdate).start().unwrap();
        driver.send(&topic("left"), 0, Some(1), 0).unwrap();
        assert_eq!(values(&mut driver).is_empty(), skips, "case {index}");
    }
}

#[test]
fn joins_and_aggregations_ignore_the_out_of_order_updates_of_a_versioned_table() {
    let builder = Builder::new();
    let left = builder.table(topic("left")).versioned(ms(100));
    left.to_stream().to(topic("all"));
    let right = builder.table(topic("right"));
    write_with_sum(&left.left_join(&right, |_, l, r| pair(Some(l), r)));
    let foreign = left.left_join_foreign(&right, |_, _| None, |_, left, _| *left);
    foreign.to_stream().to(topic("foreign"));
    let grouped = left.group_by(|_, value| (value, value));
    grouped.count().to_stream().to(topic("counts"));
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    for (value, time) in [(1, 500), (2, 450), (3, 399)] {
        driver.send(&topic("left"), 0, Some(value), time).unwrap();
    }
    assert_eq!(rows(&mut driver, "all"), [(0, 2)].into());
    assert_eq!(rows(&mut driver, "foreign"), [(0, 1)].into());
    assert_eq!(rows(&mut driver, "counts"), [(1, 1)].into());
    assert_rows_and_sum(&mut driver, &[(0, 100)].into(), 0);
}
