//! Tables that are read before their streams.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::*;

use crate::support::{ms, stumble};

fn rows(name: &str) -> Topic<i64, Option<i64>> {
    Topic::new(name)
}

/// The table reaches the join through this many shuffles, which give each key back as it was.
fn topology(source: Source<i64, Option<i64>>, shuffles: usize) -> Topology {
    let builder = Builder::new();
    let table = (0..shuffles).fold(builder.table(source), |table, _| {
        table.to_stream().select_key(|key, _| *key).to_table()
    });
    let stream = builder.stream::<i64, i64>("stream");
    (stream.left_join_table(&table, |_, _, row| row.copied())).to("out");
    builder.build().unwrap()
}

/// Joins a backlog whose every row is later than every record. Returns how many records met anything
/// but the last row of their key.
fn misses(topology: &Topology, seed: u64, keys: i64) -> usize {
    let mut random = Rng::with_seed(seed);
    let options = TestDriver::options(topology).partitions(seed as u32 % 3 + 1);
    let settings = |settings: Settings| match seed % 2 {
        0 => settings.max_task_idle(None),
        _ => settings,
    };
    let options = options.configure(settings).memory_bytes(1 << 20);
    let (mut driver, mut model) = (options.start().unwrap(), BTreeMap::new());
    for key in 0..50 {
        let record = Record::new(key % keys, 0_i64, key);
        driver.enqueue(&Topic::new("stream"), &record).unwrap();
    }
    for number in 0..2500 {
        let row = Record::new(random.i64(0..keys), Some(number), 1000 + random.i64(0..99));
        driver.enqueue(&rows("table"), &row).unwrap();
        model.insert(row.key, number);
    }
    // It starts with the backlog in its topics.
    driver.commit_input().unwrap();
    driver.crash_and_recover().unwrap();
    (0..5).for_each(|_| stumble(&mut driver, &mut random));
    driver.run().unwrap();
    let joined = driver.read(&rows("out")).unwrap();
    assert_eq!(joined.len(), 50, "seed {seed}");
    let is_miss = |record: &&Record<_, _>| record.value != model.get(&record.key).copied();
    joined.iter().filter(is_miss).count()
}

#[test]
fn a_stream_waits_for_the_whole_table_even_across_shuffles() {
    for shuffles in 0..3 {
        let topology = topology(Source::from(rows("table")).preload(), shuffles);
        // With one key, some partitions of the table are empty.
        for (seed, keys) in [(0, 50), (1, 50), (2, 50), (5, 1)] {
            let misses = misses(&topology, seed, keys);
            assert_eq!(misses, 0, "{shuffles} shuffles, seed {seed}");
        }
    }
    assert_eq!(misses(&topology(rows("table").into(), 0), 1, 50), 50);
}

#[test]
fn an_empty_table_keeps_nothing_waiting_and_later_rows_go_first_too() {
    for shuffles in 0..2 {
        let topology = topology(Source::from(rows("table")).preload(), shuffles);
        let options = TestDriver::options(&topology).partitions(2);
        let (mut driver, stream) = (options.start().unwrap(), Topic::new("stream"));
        driver.send(&stream, 1_i64, 0_i64, 10).unwrap();
        let joined = driver.read(&rows("out")).unwrap();
        assert_eq!(joined, [Record::new(1, None, 10)]);
        if shuffles == 0 {
            driver.enqueue(&stream, &Record::new(1, 0, 20)).unwrap();
            driver.send(&rows("table"), 1, Some(7), 900).unwrap();
            let joined = driver.read(&rows("out")).unwrap();
            assert_eq!(joined, [Record::new(1, Some(7), 20)]);
        }
    }
}

#[test]
fn a_table_that_is_made_from_coalesced_updates_is_waited_for() {
    let builder = Builder::new();
    let source = builder.table(Source::from(rows("table")).preload());
    let table = source.stored().to_stream().to_table();
    let stream = builder.stream::<i64, i64>("stream");
    (stream.left_join_table(&table, |_, _, row| row.copied())).to("out");
    let topology = builder.build().unwrap();
    (0..3).for_each(|seed| assert_eq!(misses(&topology, seed, 50), 0, "seed {seed}"));
}

#[test]
fn rows_expire_by_the_streams_time_and_not_by_a_preloaded_tables() {
    let living = || StoreOptions::default().time_to_live(ms(100));
    let builder = Builder::new();
    let table = builder.table(Source::from(rows("table")).preload());
    let table = table.materialized(living());
    let joined = (builder.stream::<i64, i64>("stream")).join_table(&table, |_, _, row| *row);
    let counts = joined.group_by_key().count().materialized(living());
    counts.to_stream().to("counts");
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    driver.send(&rows("table"), 1, Some(1), 50).unwrap();
    driver.send(&rows("table"), 2, Some(2), 900_000).unwrap();
    for time in [10, 20, 150] {
        driver.crash_and_recover().unwrap();
        driver
            .send(&Topic::new("stream"), 1_i64, 0_i64, time)
            .unwrap();
    }
    let wanted = [(Some(1), 10), (Some(2), 20), (None, 120)];
    let wanted = wanted.map(|(count, time)| Record::new(1, count, time));
    assert_eq!(driver.read(&rows("counts")).unwrap(), wanted);
}

#[test]
fn preloaded_rows_whose_stream_never_comes_keep_no_window_open() {
    let builder = Builder::new();
    let table = builder.table(Source::from(rows("table")).preload());
    let table = table.materialized(StoreOptions::default().time_to_live(ms(100)));
    let joined = (builder.stream::<i64, i64>("stream")).join_table(&table, |_, _, row| *row);
    let seconds = TimeWindows::tumbling(ms(1000), ms(0));
    let groups = joined.group_by(|_, _| 0_i64).windowed_by(seconds);
    let counts = groups.emit_final().count().to_stream();
    counts.select_key(|it, _| it.key).to("counts");
    let options = TestDriver::options(&builder.build().unwrap()).partitions(3);
    let options = options.configure(|settings| settings.idle_timeout(ms(100)));
    let mut driver = options.start().unwrap();
    for key in 0..9 {
        driver.send(&rows("table"), key, Some(key), 5).unwrap();
    }
    driver
        .send(&Topic::new("stream"), 1_i64, 0_i64, 10)
        .unwrap();
    for _ in 0..4 {
        driver.advance_wall_clock(ms(5000));
        driver.run().unwrap();
    }
    let counts = driver.read(&rows("counts")).unwrap();
    assert_eq!(counts, [Record::new(0, Some(1), 10)]);
}

#[test]
fn a_shuffled_tables_time_lets_no_stream_run_ahead_of_another() {
    let builder = Builder::new();
    let table = builder.table(Source::from(rows("table")).preload());
    let table = table.to_stream().select_key(|key, _| *key).to_table();
    let stream = Topic::<i64, i64>::new("stream");
    let joined =
        (builder.stream(&stream)).left_join_table(&table, |_, value, _: Option<&i64>| value);
    let windows = TimeWindows::tumbling(ms(100), ms(0));
    let counts = joined.group_by(|_, _| 0_i64).windowed_by(windows).count();
    counts
        .to_stream()
        .select_key(|key, _| key.window.start)
        .to("out");
    let topology = builder.build().unwrap();

    let key_in = |partition| {
        let is_in = |key: &i64| log::partition_for_key(&key.to_be_bytes(), 2) == partition;
        (0..).find(is_in).unwrap()
    };
    for times in [[5000, 200], [200, 5000]] {
        let mut driver = TestDriver::options(&topology)
            .partitions(2)
            .start()
            .unwrap();
        for key in [0, 1].map(key_in) {
            driver
                .send(&rows("table"), key, Some(0), 1_000_000)
                .unwrap();
        }
        for (key, time) in [0, 1].map(key_in).into_iter().zip(times) {
            driver.enqueue(&stream, &Record::new(key, 0, time)).unwrap();
        }
        driver.run().unwrap();
        assert_eq!(driver.read(&rows("out")).unwrap().len(), 2, "{times:?}");
    }
}
