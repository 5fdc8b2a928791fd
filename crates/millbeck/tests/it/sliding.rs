//! Sliding windows.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use millbeck::*;

use crate::support::{fold, ms};
use crate::windowing::{
    disordered, drive, feed, input, list, name, output, refusal, results, send, write,
};

/// Keeps every record, and after each works all its key's open windows out afresh. Gives each window's
/// values and whether it has closed.
fn model(
    records: &[Record<i64, i64>],
    difference: i64,
    grace: i64,
) -> Vec<(String, (Vec<i64>, bool))> {
    let (mut windows, mut taken, mut time) = (BTreeMap::new(), Vec::new(), 0);
    for record in records {
        time = record.timestamp.max(time);
        taken.extend((record.timestamp + difference >= time - grace).then_some(record));
        let seen = || taken.iter().filter(|other| other.key == record.key);
        let ends = seen().flat_map(|other| {
            [
                other.timestamp.max(difference),
                other.timestamp + difference + 1,
            ]
        });
        for end in ends.filter(|&end| end >= time - grace) {
            let inside = seen().filter(|other| (end - difference..=end).contains(&other.timestamp));
            windows.insert(
                (record.key, end),
                inside.map(|other| other.value).collect::<Vec<_>>(),
            );
        }
    }
    let named = |((key, end), values)| {
        (
            name(key, end - difference, end),
            (values, end < time - grace),
        )
    };
    windows.into_iter().map(named).collect()
}

/// Now and then the aggregate becomes null, and starts again.
fn list_or_null(value: i64, aggregate: &mut Option<String>) {
    match value % 11 {
        0 => *aggregate = None,
        _ => list(&0, &value, aggregate.get_or_insert_default()),
    }
}

#[test]
fn sliding_windows_match_a_recount_however_late_records_are() {
    for seed in 0..150 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let (difference, grace, emit_final) = (random.i64(0..9), random.i64(0..5), random.bool());
        let builder = Builder::new();
        let grouped = builder.stream(input()).group_by_key();
        let windowed = grouped.windowed_by(SlidingWindows::new(ms(difference), ms(grace)));
        let windowed = if emit_final {
            windowed.emit_final()
        } else {
            windowed
        };
        let lists = windowed.aggregate(
            || None,
            |_, value, aggregate| list_or_null(*value, aggregate),
        );
        write(&lists.map_values(|_, list| list.unwrap()));

        let records = disordered(&mut random, 14);
        let (mut driver, tasks) = feed(&builder.build().unwrap(), &records, &mut random);
        let windows = tasks
            .iter()
            .flat_map(|records| model(records, difference, grace));
        let expected: BTreeMap<_, _> = windows
            .filter_map(|(name, (values, is_closed))| {
                let mut aggregate = None;
                values
                    .into_iter()
                    .for_each(|value| list_or_null(value, &mut aggregate));
                Some((name, aggregate.filter(|_| is_closed || !emit_final)?))
            })
            .collect();
        let updates = driver.read(&output()).unwrap();
        let distinct: BTreeSet<_> = updates.iter().map(|update| &update.key).collect();
        assert!(!emit_final || distinct.len() == updates.len());
        assert_eq!(fold(updates), expected);
    }
}

fn lists(difference: i64) -> TestDriver {
    let windows = SlidingWindows::new(ms(difference), ms(0));
    drive(|grouped| write(&grouped.windowed_by(windows).aggregate(String::new, list)))
}

#[test]
fn a_record_that_is_late_for_some_windows_still_counts_in_the_others() {
    let mut driver = lists(10);
    send(&mut driver, 2, 100);
    assert!(send(&mut driver, 1, 95).is_empty());
    driver.crash_and_recover().unwrap();
    assert_eq!(
        send(&mut driver, 1, 103),
        ["1@93/103=95,103,", "1@96/106=103,"]
    );
    assert_eq!(driver.metrics().dropped, [(DropReason::Late, 1)].into());
}

#[test]
fn a_window_that_starts_after_one_record_and_ends_at_the_next_is_emitted_once() {
    let mut driver = lists(10);
    send(&mut driver, 1, 47);
    send(&mut driver, 1, 50);
    assert_eq!(send(&mut driver, 1, 61), ["1@51/61=61,"]);
}

#[test]
fn the_ends_of_time_do_not_overflow() {
    let mut driver = lists(10);
    assert_eq!(send(&mut driver, 1, 0), ["1@0/10=0,"]);
    assert_eq!(send(&mut driver, 1, i64::MAX - 1).len(), 1);
    assert_eq!(send(&mut driver, 1, i64::MAX).len(), 1);
    let mut driver = lists(i64::MAX);
    send(&mut driver, 1, 5);
    driver.send(&input(), 1, 6, i64::MAX).unwrap();
    assert_eq!(results(&mut driver), [format!("1@0/{}=5,6,", i64::MAX)]);
}

#[test]
fn retention_must_cover_two_windows() {
    let windows = SlidingWindows::new(ms(10), ms(3)).retention(ms(22));
    assert_eq!(
        refusal(|grouped| grouped.windowed_by(windows).count()),
        "a retention of 22 ms is less than twice the window's time difference plus grace, 23 ms"
    );
}
