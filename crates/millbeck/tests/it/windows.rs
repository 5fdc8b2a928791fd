//! Tumbling, hopping and session windows.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use millbeck::*;

use crate::support::{fold, ms, random_driver, stumble};

/// A key, a window's start and its end.
type Key = (i64, i64, i64);

const GRACE: i64 = 6;

fn input() -> Topic<i64, i64> {
    Topic::new("input")
}

fn output() -> Topic<String, Option<i64>> {
    Topic::new("output")
}

fn write(table: &Table<Windowed<i64>, i64>) {
    let name = |key: &Windowed<i64>| format!("{} {} {}", key.key, key.window.start, key.window.end);
    table
        .to_stream()
        .select_key(move |key, _| name(key))
        .to(output());
}

fn read(driver: &mut TestDriver) -> Vec<Record<Key, Option<i64>>> {
    let parse = |record: Record<String, Option<i64>>| {
        let parts: Vec<i64> = record
            .key
            .split(' ')
            .map(|part| part.parse().unwrap())
            .collect();
        Record::new(
            (parts[0], parts[1], parts[2]),
            record.value,
            record.timestamp,
        )
    };
    driver
        .read(&output())
        .unwrap()
        .into_iter()
        .map(parse)
        .collect()
}

/// Records that are out of order, but never by more than the grace.
fn jittered(random: &mut Rng) -> Vec<Record<i64, i64>> {
    let mut time = GRACE;
    let record = |_| {
        time += random.i64(0..3) + if random.u32(0..40) == 0 { 70_000 } else { 0 };
        Record::new(
            random.i64(0..12),
            random.i64(1..100),
            time - random.i64(0..=GRACE),
        )
    };
    (0..300).map(record).collect()
}

/// Feeds records in bursts with crashes, and then closes every window in every partition.
fn feed(topology: &Topology, records: &[Record<i64, i64>], random: &mut Rng) -> TestDriver {
    let mut driver = random_driver(topology, random);
    for burst in records.chunks(random.usize(1..80)) {
        burst
            .iter()
            .for_each(|record| driver.enqueue(&input(), record).unwrap());
        stumble(&mut driver, random);
    }
    (0..12).for_each(|key| {
        driver
            .enqueue(&input(), &Record::new(key, key, END))
            .unwrap()
    });
    driver.run().unwrap();
    driver
}

const END: i64 = 1 << 40;

fn check(mut driver: TestDriver, emit_final: bool, expected: &BTreeMap<Key, i64>) {
    let mut updates = read(&mut driver);
    updates.retain(|update| update.key.2 < END);
    if emit_final {
        assert_eq!(updates.len(), expected.len(), "each window comes out once");
    }
    assert_eq!(&fold(updates), expected);
    assert_eq!(driver.metrics().dropped, BTreeMap::new());
}

#[test]
fn time_windows_after_a_shuffle_match_a_batch_count() {
    for seed in 0..60 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let (size, emit_final) = (random.i64(1..20), random.bool());
        let advance = if random.bool() {
            size
        } else {
            random.i64(1..=size)
        };
        let builder = Builder::new();
        let windows = TimeWindows::hopping(ms(size), ms(advance), ms(GRACE));
        let windowed = builder
            .stream(input())
            .group_by(|_, value| value % 5)
            .windowed_by(windows);
        let windowed = if emit_final {
            windowed.emit_final()
        } else {
            windowed
        };
        write(&windowed.aggregate(|| 0, |_, value, sum| *sum += value));

        let records = jittered(&mut random);
        let mut expected = BTreeMap::new();
        for record in &records {
            let starts = (record.timestamp - size + 1..=record.timestamp)
                .filter(|start| *start >= 0 && start % advance == 0);
            starts.for_each(|start| {
                *expected
                    .entry((record.value % 5, start, start + size))
                    .or_default() += record.value
            });
        }
        check(
            feed(&builder.build().unwrap(), &records, &mut random),
            emit_final,
            &expected,
        );
    }
}

#[test]
fn sessions_after_a_shuffle_match_a_batch_count() {
    for seed in 0..60 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let (gap, emit_final) = (random.i64(1..10), random.bool());
        let builder = Builder::new();
        let windowed = builder
            .stream(input())
            .group_by(|_, value| value % 5)
            .windowed_by(SessionWindows::new(ms(gap), ms(GRACE)));
        write(
            &if emit_final {
                windowed.emit_final()
            } else {
                windowed
            }
            .count(),
        );

        let records = jittered(&mut random);
        let mut sorted: Vec<_> = records
            .iter()
            .map(|record| (record.value % 5, record.timestamp))
            .collect();
        sorted.sort_unstable();
        let sessions = sorted.chunk_by(|left, right| left.0 == right.0 && right.1 - left.1 <= gap);
        let expected = sessions
            .map(|run| ((run[0].0, run[0].1, run[run.len() - 1].1), run.len() as i64))
            .collect();
        check(
            feed(&builder.build().unwrap(), &records, &mut random),
            emit_final,
            &expected,
        );
    }
}

fn final_counts(windows: TimeWindows) -> (Topology, StoreRef<Windowed<i64>, i64>) {
    let builder = Builder::new();
    let counts = builder
        .stream(input())
        .group_by_key()
        .windowed_by(windows)
        .emit_final()
        .count();
    write(&counts);
    let store = counts.queryable();
    (builder.build().unwrap(), store)
}

#[test]
fn a_window_closes_at_its_end_plus_grace_and_a_restart_does_not_reopen_it() {
    let mut driver =
        TestDriver::new(&final_counts(TimeWindows::tumbling(ms(10), ms(5))).0).unwrap();
    for timestamp in [1, 14, 9] {
        driver.send(&input(), 1, 0, timestamp).unwrap();
    }
    assert_eq!(read(&mut driver), []);
    driver.send(&input(), 2, 0, 15).unwrap();
    assert_eq!(read(&mut driver), [Record::new((1, 0, 10), Some(2), 9)]);

    driver.lose_state_and_recover().unwrap();
    driver.send(&input(), 1, 0, 9).unwrap();
    assert_eq!(read(&mut driver), []);
    assert_eq!(
        driver.metrics().dropped,
        BTreeMap::from([(DropReason::Late, 1)])
    );
}

#[test]
fn a_burst_of_closing_windows_stops_for_commits_and_survives_crashes() {
    let (topology, _) = final_counts(TimeWindows::tumbling(ms(10), ms(0)));
    let mut driver = TestDriver::new(&topology).unwrap();
    (0..3000).for_each(|key| driver.enqueue(&input(), &Record::new(key, 0, 0)).unwrap());
    driver.run().unwrap();
    driver
        .enqueue(&input(), &Record::new(0, 0, 1_000_000))
        .unwrap();

    let mut commits = Vec::new();
    for round in 0..40 {
        driver.advance_wall_clock(ms(100));
        driver.step().unwrap();
        commits.push(read(&mut driver));
        if round % 3 == 2 {
            driver.crash_and_recover().unwrap();
        }
    }
    assert!(commits.iter().all(|commit| commit.len() < 1500));
    let emitted: Vec<i64> = commits
        .into_iter()
        .flatten()
        .map(|record| record.key.0)
        .collect();
    assert_eq!(emitted, (0..3000).collect::<Vec<_>>());
}

#[test]
fn queries_see_only_the_final_windows_that_have_been_emitted() {
    let (topology, store) =
        final_counts(TimeWindows::tumbling(ms(10), ms(0)).retention(Duration::MAX));
    let mut driver = TestDriver::options(&topology)
        .partitions(3)
        .start()
        .unwrap();
    for timestamp in [5, 1_000_000, 1_000_001, 2_000_000] {
        driver.send(&input(), 7, 0, timestamp).unwrap();
    }
    let windows = |times| {
        let rows = driver
            .store(&store)
            .windows(&7, times)
            .unwrap()
            .map(Result::unwrap);
        rows.map(|row| (row.key.window.start, row.value))
            .collect::<Vec<_>>()
    };
    assert_eq!(windows(0..=i64::MAX), [(0, 1), (1_000_000, 2)]);
    assert_eq!(windows(1..=i64::MAX), [(1_000_000, 2)]);
    assert_eq!(driver.store(&store.with_open_windows()).scan().count(), 3);
}

#[test]
fn a_record_at_the_end_of_time_overflows_nothing() {
    let builder = Builder::new();
    let grouped = builder.stream(input()).group_by_key();
    let hops = grouped
        .windowed_by(TimeWindows::hopping(ms(10), ms(5), Duration::MAX))
        .count()
        .queryable();
    let sessions = grouped
        .windowed_by(SessionWindows::new(Duration::MAX, Duration::MAX))
        .count()
        .queryable();
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    driver.send(&input(), 1, 0, i64::MAX).unwrap();
    assert_eq!(driver.store(&hops).scan().count(), 2);
    assert_eq!(driver.store(&sessions).scan().count(), 1);
}

#[test]
fn impossible_windows_are_refused_when_the_topology_is_built() {
    let refusal = |windows: TimeWindows| {
        let builder = Builder::new();
        builder
            .stream(input())
            .group_by_key()
            .windowed_by(windows)
            .count();
        builder.build().err().unwrap().to_string()
    };
    assert_eq!(
        refusal(TimeWindows::tumbling(ms(10), ms(5)).retention(ms(14))),
        "a retention of 14 ms is less than the window's size plus grace, 15 ms"
    );
    assert_eq!(
        refusal(TimeWindows::hopping(ms(10), ms(11), ms(0))),
        "a window of 10 ms must advance by 1 to 10 ms, not 11"
    );
    assert_eq!(
        refusal(TimeWindows::tumbling(ms(0), ms(0))),
        "a window's size must be at least a millisecond"
    );
}

#[test]
fn windows_in_slices_give_the_same_records_as_whole_ones() {
    let (mut results, mut drops) = (0, 0);
    for seed in 0..60 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let size = random.i64(1..30);
        // The grace is short, so that some records are late for a part of their windows.
        let windows = TimeWindows::hopping(ms(size), ms(random.i64(1..=size)), ms(2));
        let (windows, records) = (windows.offset(ms(random.i64(0..5))), jittered(&mut random));
        let [whole, sliced] = [false, true].map(|is_sliced| {
            let (builder, mut random) = (Builder::new(), Rng::with_seed(seed));
            let windowed = builder.stream(input()).group_by_key().windowed_by(windows);
            let add = |_: &i64, value: &i64, sum: &mut i64| *sum += value;
            write(&match is_sliced {
                true => windowed.aggregate_in_slices(|| 0, add, |_, sum, slice| *sum += slice),
                false => windowed.emit_final().aggregate(|| 0, add),
            });
            let topology = builder.build().unwrap();
            // Partitions may take their turns in another order.
            let mut results = read(&mut feed(&topology, &records, &mut random));
            results.sort_by_key(|result| result.key);
            // A crash loses the counts of the commit in flight, so these are from a run without any.
            let mut calm = TestDriver::new(&topology).unwrap();
            (records.iter()).for_each(|record| calm.enqueue(&input(), record).unwrap());
            calm.run().unwrap();
            (results, calm.metrics().dropped)
        });
        (results, drops) = (results + whole.0.len(), drops + whole.1.len());
        assert_eq!(sliced, whole);
    }
    assert!(results > 5000 && drops > 20, "{results} {drops}");
}

#[test]
fn a_late_record_stays_out_of_a_closed_window_of_slices_that_is_still_waiting() {
    // More windows close at once than come out in one burst, and the next record follows with no pause.
    let builder = Builder::new();
    let timed = builder.stream(input()).transform_values(|record, forward| {
        for timestamp in [5000, 6900, 5000] {
            forward.send(Record::new(record.key, 1, timestamp));
        }
        Ok(())
    });
    let windows = TimeWindows::hopping(ms(2000), ms(1), ms(0));
    let add = |_: &i64, one: &i64, sum: &mut i64| *sum += one;
    let windowed = timed.group_by_key().windowed_by(windows);
    write(&windowed.aggregate_in_slices(|| 0, add, |_, sum, slice| *sum += slice));
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    driver.send(&input(), 0, 0, 6900).unwrap();
    driver.close_windows().unwrap();
    let results = read(&mut driver);
    assert!(results.is_sorted_by_key(|result| result.key));
    let counts = fold(results);
    assert_eq!((counts[&(0, 4800, 6800)], counts[&(0, 4950, 6950)]), (1, 3));
}
