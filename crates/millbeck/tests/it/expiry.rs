//! Rows with a time to live, beside a plain model.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::time::Duration;

use fastrand::Rng;
use millbeck::log::partition_for_key;
use millbeck::*;

use crate::support::{fold, ms, random_driver, runtime_in, script, stumble};

const LIFE: i64 = 40;

type Update = Record<i64, Option<i64>>;

fn rows(name: &str) -> Topic<i64, Option<i64>> {
    Topic::new(name)
}

fn living(length_ms: i64) -> StoreOptions<i64> {
    StoreOptions::default().time_to_live(ms(length_ms))
}

/// One task's table, which looks at every row whenever time may have moved.
#[derive(Default)]
struct Model {
    rows: BTreeMap<i64, Stamped<i64>>,
    now: i64,
    updates: Vec<Update>,
}

impl Model {
    fn reach(&mut self, time: i64) {
        self.now = self.now.max(time);
        let is_over = |row: &Stamped<i64>| row.timestamp > 0 && row.timestamp + LIFE <= self.now;
        let over = self.rows.extract_if(.., |_, row| is_over(row));
        let mut over: Vec<_> = over.map(|(key, row)| (row.timestamp + LIFE, key)).collect();
        over.sort_unstable();
        (self.updates).extend(over.iter().map(|&(end, key)| Record::new(key, None, end)));
    }

    fn write(&mut self, key: i64, value: Option<i64>, timestamp: i64) {
        match value {
            Some(value) => self.rows.insert(key, Stamped { value, timestamp }),
            None => self.rows.remove(&key),
        };
        self.updates.push(Record::new(key, value, timestamp));
        self.reach(timestamp);
    }

    fn count(&mut self, key: i64, time: i64) {
        let old = self.rows.get(&key);
        let (count, latest) = old.map_or((0, 0), |row| (row.value, row.timestamp));
        self.write(key, Some(count + 1), latest.max(time));
    }
}

/// Mostly in order, sometimes far behind, and now and then with no time.
fn some_time(now: &mut i64, random: &mut Rng) -> i64 {
    *now += random.i64(0..9);
    match random.u8(0..12) {
        0 => 0,
        1 | 2 => *now - random.i64(0..60),
        _ => *now,
    }
}

#[test]
fn tables_and_aggregates_lose_their_old_rows_and_tell_those_below() {
    let builder = Builder::new();
    let input = builder.stream(rows("in"));
    let latest = input.to_table().materialized(living(LIFE));
    latest.to_stream().to("latest");
    let sizes = latest.group_by(|_, value| (0_i64, value)).count();
    sizes.to_stream().to("sizes");
    let counts = input.drop_null_values().group_by_key().count();
    counts.materialized(living(LIFE)).to_stream().to("counts");
    let topology = builder.build().unwrap();
    for seed in 0..12 {
        let (mut random, partitions) = (Rng::with_seed(seed), seed as u32 % 3 + 1);
        let emission = [Emission::Coalesced, Emission::EveryUpdate][seed as usize % 2];
        let options = TestDriver::options(&topology).partitions(partitions);
        let mut driver = options.emission(emission).start().unwrap();
        let task_of = |key: i64| partition_for_key(&key.to_be_bytes(), partitions);
        let (mut tasks, mut now) = (BTreeMap::<u32, [Model; 2]>::new(), 100);
        for number in 0..80 {
            let (key, value) = (random.i64(0..9), (random.u8(0..6) > 0).then_some(number));
            let time = some_time(&mut now, &mut random);
            let [latest, counts] = tasks.entry(task_of(key)).or_default();
            latest.reach(time);
            latest.write(key, value, time);
            counts.reach(time);
            value.inspect(|_| counts.count(key, time));
            let record = Record::new(key, value, time);
            driver.enqueue(&rows("in"), &record).unwrap();
            if random.bool() {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        for (index, name) in ["latest", "counts"].into_iter().enumerate() {
            let models = tasks.values().map(|models| &models[index]);
            let wanted: Vec<_> = models.flat_map(|it| it.updates.clone()).collect();
            let mut updates = driver.read(&rows(name)).unwrap();
            updates.sort_by_key(|update| task_of(update.key));
            if emission == Emission::EveryUpdate {
                assert_eq!(updates, wanted, "{name}, seed {seed}");
            }
            assert_eq!(fold(updates), fold(wanted), "{name}, seed {seed}");
        }
        let size: usize = tasks.values().map(|[latest, _]| latest.rows.len()).sum();
        let sizes = fold(driver.read(&rows("sizes")).unwrap());
        assert_eq!(sizes[&0], size as i64, "seed {seed}");
    }
}

#[test]
fn a_processor_never_sees_a_row_that_has_expired() {
    let (input, output) = (Topic::new("in"), Topic::<String, String>::new("out"));
    for seed in 0..8 {
        let builder = Builder::new();
        let store = match seed % 2 {
            0 => builder.key_value_store("visits", living(LIFE)),
            // It has room for every key, unless those that have expired keep their places.
            _ => builder.lru_store("visits", NonZero::new(9).unwrap(), living(LIFE)),
        };
        let count = |store: &KeyValueStore<i64, i64>, visit: Record<String, i64>| {
            let count = store.value(&visit.value)?.unwrap_or(0) + 1;
            store.put(&visit.value, count)?;
            Ok(Some(count.to_string()))
        };
        let visits = builder.stream(&input);
        (visits.process(&store, move |store| script(store, count))).to(&output);
        let store = store.queryable();
        let mut random = Rng::with_seed(seed);
        let mut driver = random_driver(&builder.build().unwrap(), &mut random);
        let (mut model, mut now, mut wanted) = (Model::default(), 100, Vec::new());
        for _ in 0..60 {
            let (key, time) = (random.i64(0..9), some_time(&mut now, &mut random));
            model.reach(time);
            let count = model.rows.get(&key).map_or(0, |row| row.value) + 1;
            model.write(key, Some(count), time);
            wanted.push(Record::new("one task".to_owned(), count.to_string(), time));
            let visit = Record::new("one task".to_owned(), key, time);
            driver.enqueue(&input, &visit).unwrap();
            stumble(&mut driver, &mut random);
        }
        driver.run().unwrap();
        assert_eq!(driver.read(&output).unwrap(), wanted, "seed {seed}");
        let left = driver.store(&store).scan().map(|row| row.unwrap().key);
        assert!(left.eq(model.rows.into_keys()), "seed {seed}");
    }
}

#[test]
fn a_shuffled_stream_meets_exactly_the_rows_that_live_at_its_time() {
    let builder = Builder::new();
    let table = builder.table(rows("table")).materialized(living(LIFE));
    let stream = builder.stream::<i64, i64>("stream");
    let by_value = stream.select_key(|_, wanted| *wanted);
    (by_value.left_join_table(&table, |_, _, row| row.copied())).to("out");
    let topology = builder.build().unwrap();
    for seed in 0..10 {
        let mut random = Rng::with_seed(seed);
        let (mut driver, mut wanted) = (random_driver(&topology, &mut random), Vec::new());
        // The row with the key `k` is written at `10 * k`, so the first has no time.
        for key in 0..40 {
            let row = Record::new(key, Some(key), 10 * key);
            driver.enqueue(&rows("table"), &row).unwrap();
            let sought = (key - random.i64(0..8)).max(0) * i64::from(key % 9 != 0);
            let time = 10 * key + random.i64(0..2) * 9;
            let is_alive = sought == 0 || time < 10 * sought + LIFE;
            wanted.push(Record::new(sought, is_alive.then_some(sought), time));
            let record = Record::new(random.i64(..), sought, time);
            driver.enqueue(&Topic::new("stream"), &record).unwrap();
            if key % 10 == 9 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        let mut joined = driver.read(&rows("out")).unwrap();
        joined.sort_by_key(|record| record.timestamp);
        assert_eq!(joined, wanted, "seed {seed}");
    }
}

#[test]
fn a_burst_of_expiries_stops_for_commits_and_goes_on_after_a_crash() {
    const ROWS: i64 = 3000;
    let builder = Builder::new();
    let table = builder.table(rows("in")).materialized(living(10 * ROWS));
    table.to_stream().to("out");
    let options = TestDriver::options(&builder.build().unwrap()).emission(Emission::EveryUpdate);
    let mut driver = options.memory_bytes(256 << 10).start().unwrap();
    // Half of the rows are written again, and so are later than their places in the queue.
    let time_of = |key: i64| 1 + key + key % 2 * 700;
    for time in [|key| 1 + key, time_of] {
        for row in (0..ROWS).map(|key| Record::new(key, Some(key), time(key))) {
            driver.enqueue(&rows("in"), &row).unwrap();
        }
    }
    driver.run().unwrap();
    driver.read(&rows("out")).unwrap();

    let last = Record::new(-1, Some(0), 100 * ROWS);
    driver.enqueue(&rows("in"), &last).unwrap();
    let (mut updates, mut commits) = (Vec::new(), 0);
    while updates.last() != Some(&last) {
        driver.advance_wall_clock(ms(100));
        assert!(driver.step().unwrap());
        let committed = driver.read(&rows("out")).unwrap();
        if !committed.is_empty() {
            commits += 1;
            if commits == 2 {
                driver.crash_and_recover().unwrap();
            }
        }
        updates.extend(committed);
    }
    let deletion = |key| Record::new(key, None, time_of(key) + 10 * ROWS);
    let mut wanted: Vec<_> = (0..ROWS).map(deletion).chain([last]).collect();
    assert!(updates.is_sorted_by_key(|update| update.timestamp));
    for updates in [&mut updates, &mut wanted] {
        updates.sort_by_key(|update| update.key);
    }
    assert_eq!(updates, wanted);
    assert!(commits >= 5, "{commits} commits");
}

#[test]
fn a_time_to_live_can_be_given_to_rows_that_are_there_and_then_changed() {
    let directory = tempfile::tempdir().unwrap();
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in"]);
    let mut producer = Producer::new(runtime.log(), "producer").unwrap();
    // Each key's row has the key for its time. The last two are in different partitions.
    let other = |key: &i64| partition_for_key(&key.to_be_bytes(), 2) == 1;
    let last = [(2000..).find(other), (2000..).find(|key| !other(key))];
    for row in (0..1500).map(|key| Record::new(key, Some(key), key)) {
        producer.send(&rows("in"), &row).unwrap();
    }
    for row in last.map(|key| Record::new(key.unwrap(), Some(0), 2000)) {
        producer.send(&rows("in"), &row).unwrap();
    }
    producer.commit().unwrap();
    let runs = [
        (StoreOptions::default(), 1502),
        (living(1900), 1402),
        (living(600), 102),
    ];
    for (options, count) in runs {
        let builder = Builder::new();
        let table = builder.table(rows("in")).materialized(options).queryable();
        let application = runtime.start(&builder.build().unwrap(), "app").unwrap();
        runtime.settle().unwrap();
        assert_eq!(application.store(&table).scan().count(), count);
        assert_eq!(application.store(&table).value(&0).unwrap(), Some(0));
        application.close().unwrap();
    }
}

#[test]
fn a_time_to_live_that_cannot_be_kept_is_refused() {
    fn table(builder: &Builder) -> Table<i64, i64> {
        builder.table("in")
    }
    fn expire<K: Clone + 'static>(table: &Table<K, i64>) {
        table.materialized(living(5));
    }
    let draws: [fn(&Builder); 8] = [
        |builder| expire(&builder.read_only_table::<i64, i64>("in")),
        |builder| expire(&table(builder).versioned(ms(5))),
        |builder| expire(&table(builder).suppress(Suppress::until_time_limit(ms(5)))),
        |builder| expire(&table(builder).group_by(|key, value| (value, *key)).count()),
        |builder| {
            let groups = builder.stream::<i64, i64>("in").group_by_key();
            expire(&(groups.windowed_by(TimeWindows::tumbling(ms(5), ms(0)))).count());
        },
        |builder| drop((builder.global_table::<i64, i64>("in")).materialized(living(5))),
        |builder| drop(builder.versioned_store::<i64, i64>("store", ms(5), living(5))),
        |builder| drop(table(builder).materialized(living(0))),
    ];
    for draw in draws {
        let builder = Builder::new();
        draw(&builder);
        let error = builder.build().err().unwrap().to_string();
        assert!(error.contains("`time_to_live`"), "{error}");
    }
}

#[test]
fn in_quiet_rows_expire_before_the_windows_of_their_tombstones_close() {
    let builder = Builder::new();
    let table = builder.table(rows("in")).materialized(living(5000));
    let updates = table.to_stream();
    let ends = updates.flat_map_values(|_, row| row.is_none().then_some(1_i64));
    for (name, ends) in [
        ("here", ends.clone()),
        ("shuffled", ends.select_key(|key, _| *key)),
    ] {
        let seconds = TimeWindows::tumbling(ms(1000), ms(0));
        // The rows themselves start the windows' clocks, and count for nothing.
        let starts = updates.flat_map_values(|_, row| row.map(|_| 0_i64));
        let groups = ends.merge(&starts).group_by_key().windowed_by(seconds);
        let sums = groups.emit_final().reduce(|_, one, sum| *sum += one);
        let sums = sums
            .named(name)
            .to_stream()
            .filter(|_, sum| *sum == Some(1));
        sums.map(|it, _| (it.key, Some(it.window.start))).to(name);
    }
    let topology = builder.build().unwrap();
    for seed in 0..4 {
        let mut random = Rng::with_seed(seed);
        let options = TestDriver::options(&topology).partitions(seed as u32 % 3 + 1);
        let options = options.configure(|settings| settings.idle_timeout(ms(100)));
        let mut driver = options.start().unwrap();
        for key in 1..7 {
            (driver.send(&rows("in"), key, Some(key), 700 * key)).unwrap();
        }
        for _ in 0..12 {
            stumble(&mut driver, &mut random);
            driver.run().unwrap();
            driver.advance_wall_clock(ms(20_000));
            driver.run().unwrap();
        }
        let wanted = (1..7).map(|key| (key, (700 * key + 5000) / 1000 * 1000));
        let wanted: BTreeMap<_, _> = wanted.collect();
        for name in ["here", "shuffled"] {
            let found = fold(driver.read(&rows(name)).unwrap());
            assert_eq!(found, wanted, "{name}, seed {seed}");
        }
    }
}

#[test]
fn the_end_of_the_input_closes_windows_below_a_table_and_leaves_its_rows_alive() {
    let builder = Builder::new();
    let table = builder.table(rows("table")).materialized(living(LIFE));
    let joined = (builder.stream::<i64, i64>("stream")).join_table(&table, |_, _, row| *row);
    for (name, joined) in [
        ("here", joined.clone()),
        ("shuffled", joined.select_key(|key, _| *key)),
    ] {
        let seconds = TimeWindows::tumbling(ms(1000), ms(0));
        let counts = joined
            .group_by_key()
            .windowed_by(seconds)
            .emit_final()
            .count();
        (counts.named(name).to_stream())
            .select_key(|it, _| it.key)
            .to(name);
    }
    let table = table.queryable();
    let topology = builder.build().unwrap();
    for timeout in [ms(60_000), Duration::MAX] {
        let options = TestDriver::options(&topology).partitions(2);
        let options = options.configure(|settings| settings.idle_timeout(timeout));
        let mut driver = options.start().unwrap();
        for key in 0..4 {
            driver.send(&rows("table"), key, Some(key), 10).unwrap();
            driver.send(&Topic::new("stream"), key, 0_i64, 20).unwrap();
        }
        driver.close_windows().unwrap();
        for name in ["here", "shuffled"] {
            let counts = fold(driver.read(&rows(name)).unwrap());
            assert_eq!(counts, (0..4).map(|key| (key, 1)).collect(), "{name}");
        }
        assert_eq!(driver.store(&table).scan().count(), 4);
    }
}
