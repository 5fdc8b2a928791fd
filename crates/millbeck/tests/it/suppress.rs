//! Holding a table's updates back.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::*;

use crate::support::{ms, stumble};
use crate::windowing::{
    disordered, drive, feed, input, list, output, refusal, results, send, write,
};

type Lists = Table<Windowed<i64>, String>;

/// One of the three kinds of window, with final results or with updates.
fn lists(grouped: &GroupedStream<i64, i64>, kind: u64, emit_final: bool) -> Lists {
    fn emitting<W>(
        windowed: WindowedStream<i64, i64, W>,
        emit_final: bool,
    ) -> WindowedStream<i64, i64, W> {
        if emit_final {
            windowed.emit_final()
        } else {
            windowed
        }
    }
    match kind % 3 {
        0 => emitting(
            grouped.windowed_by(TimeWindows::hopping(ms(6), ms(4), ms(3))),
            emit_final,
        )
        .aggregate(String::new, list),
        1 => emitting(
            grouped.windowed_by(SlidingWindows::new(ms(5), ms(2))),
            emit_final,
        )
        .aggregate(String::new, list),
        _ => emitting(
            grouped.windowed_by(SessionWindows::new(ms(3), ms(2))),
            emit_final,
        )
        .aggregate(String::new, list, |_, list, other| *list += &other),
    }
}

#[test]
fn suppressing_until_windows_close_gives_the_final_results() {
    for seed in 0..90 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let builder = Builder::new();
        let grouped = builder.stream(input()).group_by_key();
        write(&lists(&grouped, seed, false).suppress(Suppress::until_window_closes()));
        let finals = Topic::new("finals");
        lists(&grouped, seed, true)
            .named("finals")
            .to_stream()
            .map(|key, list| {
                (
                    crate::windowing::name(key.key, key.window.start, key.window.end),
                    list,
                )
            })
            .to(&finals);

        let records = disordered(&mut random, 9);
        let (mut driver, _) = feed(&builder.build().unwrap(), &records, &mut random);
        let [suppressed, finals] = [output(), finals].map(|topic| {
            let mut records = driver.read(&topic).unwrap();
            records.sort_by_key(|record| record.key.clone());
            records
        });
        assert!(!finals.is_empty());
        assert_eq!(suppressed, finals);
    }
}

#[test]
fn windows_that_include_their_end_are_not_released_a_millisecond_early() {
    let until_closed =
        |table: Table<Windowed<i64>, i64>| write(&table.suppress(Suppress::until_window_closes()));
    let mut driver = drive(|grouped| {
        until_closed(
            grouped
                .windowed_by(SlidingWindows::new(ms(20), ms(0)))
                .count(),
        )
    });
    assert!(send(&mut driver, 1, 50).is_empty());
    assert!(send(&mut driver, 1, 50).is_empty());
    assert_eq!(send(&mut driver, 2, 51), ["1@30/50=2"]);

    let mut driver = drive(|grouped| {
        until_closed(
            grouped
                .windowed_by(SessionWindows::new(ms(20), ms(0)))
                .count(),
        )
    });
    for (key, timestamp) in [(1, 50), (2, 70), (1, 70), (2, 90)] {
        assert!(send(&mut driver, key, timestamp).is_empty());
    }
    assert_eq!(send(&mut driver, 2, 91), ["1@50/70=2"]);
}

#[test]
fn more_windows_than_a_burst_close_at_once() {
    for emission in [Emission::Coalesced, Emission::EveryUpdate] {
        let builder = Builder::new();
        let counts = builder
            .stream(input())
            .group_by_key()
            .windowed_by(TimeWindows::tumbling(ms(10), ms(0)))
            .count();
        write(&counts.suppress(Suppress::until_window_closes()));
        let mut driver = TestDriver::options(&builder.build().unwrap())
            .emission(emission)
            .start()
            .unwrap();
        for key in 0..2000 {
            driver.enqueue(&input(), &Record::new(key, 0, 5)).unwrap();
        }
        driver.enqueue(&input(), &Record::new(0, 0, 10)).unwrap();
        let mut random = Rng::with_seed(1);
        (0..10).for_each(|_| stumble(&mut driver, &mut random));
        driver.run().unwrap();
        assert_eq!(results(&mut driver).len(), 2000);
    }
}

fn rows() -> Topic<i64, Option<String>> {
    Topic::new("rows")
}

fn calm() -> Topic<i64, Option<String>> {
    Topic::new("calm")
}

type Update = Record<i64, Option<String>>;

/// What one task emits, if `fits` says what its buffer has room for.
fn model(
    updates: &[Update],
    limit: i64,
    fits: impl Fn(&mut dyn Iterator<Item = &Update>) -> bool,
) -> Vec<Update> {
    let (mut held, mut emitted, mut time) = (BTreeMap::<i64, (i64, Update)>::new(), Vec::new(), 0);
    for update in updates {
        time = update.timestamp.max(time);
        let since = held
            .get(&update.key)
            .map_or(update.timestamp, |(since, _)| *since);
        held.insert(update.key, (since, update.clone()));
        while let Some((since, key)) = held.iter().map(|(key, (since, _))| (*since, *key)).min()
            && (since + limit <= time || !fits(&mut held.values().map(|(_, update)| update)))
        {
            emitted.extend(held.remove(&key).map(|(_, update)| update));
        }
    }
    emitted
}

#[test]
fn a_time_limit_with_bounds_matches_a_plain_buffer() {
    for seed in 0..60 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let (limit, records, bytes) = (random.i64(0..20), random.usize(0..6), random.usize(10..70));
        let bounded = Suppress::until_time_limit(ms(limit))
            .max_records(records as u64)
            .max_bytes(bytes as u64);
        let builder = Builder::new();
        // Each update reaches the buffer, as the model has it.
        builder
            .table(rows())
            .suppress(bounded.emit_early_when_full())
            .to_stream()
            .to(calm());
        let options =
            TestDriver::options(&builder.build().unwrap()).emission(Emission::EveryUpdate);
        let mut driver = options.partitions(2).start().unwrap();

        let mut tasks = [Vec::new(), Vec::new()];
        for record in disordered(&mut random, 9) {
            let value = random
                .usize(0..9)
                .checked_sub(1)
                .map(|length| "x".repeat(length));
            let mut update = Record::new(random.i64(0..9), value, record.timestamp);
            update.headers = random
                .bool()
                .then_some(("by", random.bool().then_some("ann")))
                .into_iter()
                .collect();
            driver.enqueue(&rows(), &update).unwrap();
            tasks[log::partition_for_key(&update.key.to_be_bytes(), 2) as usize].push(update);
            if random.u8(0..10) == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();

        let size = |update: &Update| {
            let headers = update
                .headers
                .iter()
                .map(|(name, value)| name.len() + value.unwrap_or_default().len());
            8 + update.value.as_ref().map_or(0, String::len) + headers.sum::<usize>()
        };
        let fits = |held: &mut dyn Iterator<Item = &Update>| {
            let sizes: Vec<_> = held.map(size).collect();
            sizes.len() <= records && sizes.iter().sum::<usize>() <= bytes
        };
        let expected = tasks
            .iter()
            .flat_map(|updates| model(updates, limit, fits))
            .collect();
        let [expected, actual] =
            [expected, driver.read(&calm()).unwrap()].map(|mut updates: Vec<_>| {
                updates.sort_by_key(|update| update.key);
                updates
            });
        assert_eq!(actual, expected);
    }
}

#[test]
fn a_full_buffer_stops_the_application() {
    let windows = TimeWindows::tumbling(ms(10), ms(0));
    let two = Suppress::until_window_closes().max_records(2);
    let mut driver = drive(|grouped| write(&grouped.windowed_by(windows).count().suppress(two)));
    for (key, timestamp) in [(1, 1), (2, 2), (1, 3), (3, 10), (4, 11)] {
        send(&mut driver, key, timestamp);
    }
    driver.crash_and_recover().unwrap();
    let failure = driver.send(&input(), 5, 0, 12).unwrap_err().to_string();
    assert!(
        failure.contains("a suppression holds 3 records, and may hold 2"),
        "{failure}"
    );
}

#[test]
fn joins_and_queries_see_only_what_has_been_emitted() {
    for emission in [Emission::Coalesced, Emission::EveryUpdate] {
        let builder = Builder::new();
        let table = builder
            .table(rows())
            .suppress(Suppress::until_time_limit(ms(10)));
        builder
            .stream(input())
            .left_join_table(&table, |_, _, row| row.cloned())
            .to(calm());
        let store = table.queryable();
        let mut driver = TestDriver::options(&builder.build().unwrap())
            .emission(emission)
            .start()
            .unwrap();
        let steps = [
            ("a", 0, None),
            ("b", 10, Some("b")),
            ("c", 11, Some("b")),
            ("d", 21, Some("d")),
        ];
        for (value, timestamp, seen) in steps {
            driver
                .send(&rows(), 1, Some(value.to_owned()), timestamp)
                .unwrap();
            driver.send(&input(), 1, 0, timestamp).unwrap();
            assert_eq!(driver.read(&calm()).unwrap()[0].value.as_deref(), seen);
            assert_eq!(
                driver
                    .store(&store)
                    .get(&1)
                    .unwrap()
                    .map(|row| row.value)
                    .as_deref(),
                seen
            );
        }
    }
}

#[test]
fn impossible_suppressions_are_refused() {
    let early = Suppress::until_window_closes()
        .max_records(9)
        .emit_early_when_full();
    assert!(
        refusal(|grouped| lists(&grouped, 0, false).suppress(early)).contains("cannot emit early")
    );
    let unlimited = refusal(|grouped| {
        grouped
            .windowed_by(UnlimitedWindows::starting_at(0))
            .count()
            .suppress(Suppress::until_window_closes())
    });
    assert!(unlimited.contains("never close"));

    let versioned = refusal(|grouped| {
        grouped
            .count()
            .versioned(ms(9))
            .suppress(Suppress::until_time_limit(ms(1)))
    });
    assert!(versioned.contains("a versioned table cannot be suppressed"));

    let builder = Builder::new();
    let keys = WindowedCodec::time(DataCodec::<i64>::default(), ms(10));
    let read = builder.table(Topic::with_codecs(
        "windows",
        keys,
        DataCodec::<Option<i64>>::default(),
    ));
    read.suppress(Suppress::until_window_closes());
    assert!(
        builder
            .build()
            .err()
            .unwrap()
            .to_string()
            .contains("needs a windowed aggregation")
    );
}

fn counts_by_ten(builder: &Builder) -> Table<Windowed<String>, i64> {
    let grouped = builder.stream::<String, i64>("in").group_by_key();
    grouped
        .windowed_by(TimeWindows::tumbling(ms(10), ms(5)))
        .count()
}

fn enqueue_all(driver: &mut TestDriver, records: impl IntoIterator<Item = (String, i64)>) {
    for (key, timestamp) in records {
        let record = Record::new(key, 1_i64, timestamp);
        driver.enqueue(&Topic::new("in"), &record).unwrap();
    }
}

#[test]
fn one_coalescing_table_among_eager_ones_loses_no_final_result() {
    let builder = Builder::new();
    let options = StoreOptions::default().emission(Emission::Coalesced);
    let counts = counts_by_ten(&builder).materialized(options);
    let finals = counts.suppress(Suppress::until_window_closes());
    finals
        .to_stream()
        .map(|key, count| (key.key, count))
        .to("out");
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.emission(Emission::EveryUpdate).start().unwrap();
    let records = [("b", 10), ("a", 5), ("b", 19)];
    enqueue_all(
        &mut driver,
        records.map(|(key, time)| (key.to_owned(), time)),
    );
    driver.run().unwrap();
    let finals = driver.read(&Topic::<String, i64>::new("out")).unwrap();
    assert_eq!(finals, [Record::new("a".to_owned(), 1, 5)]);
}

struct NeedsInit(bool);

type Lent<'a> = ProcessorContext<'a, String, i64>;

impl Processor<Windowed<String>, Option<i64>> for NeedsInit {
    type Key = String;
    type Value = i64;

    fn init(&mut self, _: &mut Lent) -> Result<(), BoxError> {
        self.0 = true;
        Ok(())
    }

    fn process(
        &mut self,
        record: Record<Windowed<String>, Option<i64>>,
        context: &mut Lent,
    ) -> Result<(), BoxError> {
        assert!(self.0, "a record came before `init`");
        context.forward(Record::new(record.key.key, 1, 0));
        Ok(())
    }
}

#[test]
fn a_commit_straight_after_restoring_releases_nothing_before_init() {
    let builder = Builder::new();
    let finals = counts_by_ten(&builder).suppress(Suppress::until_window_closes());
    finals
        .to_stream()
        .process((), |()| NeedsInit(false))
        .to("out");
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    let early = (0..3000).map(|key| (key.to_string(), 0));
    enqueue_all(&mut driver, early.chain([("last".to_owned(), 100)]));
    let (mut finals, mut crashed_at) = (0, 0);
    for _ in 0..200 {
        driver.advance_wall_clock(ms(200));
        driver.step().unwrap();
        finals += driver
            .read(&Topic::<String, i64>::new("out"))
            .unwrap()
            .len();
        if finals > crashed_at {
            crashed_at = finals;
            driver.crash_and_recover().unwrap();
        }
    }
    assert_eq!(finals, 3000);
}

#[test]
fn a_buffer_that_was_lost_is_not_counted_as_full() {
    let builder = Builder::new();
    let bounded = Suppress::until_time_limit(ms(100)).max_records(2);
    let table = builder.table::<String, i64>("in").suppress(bounded);
    table.materialized(StoreOptions::default().without_changelog());
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    for keys in [["a", "b"], ["c", "d"]] {
        driver.lose_state_and_recover().unwrap();
        enqueue_all(&mut driver, keys.map(|key| (key.to_owned(), 0)));
        driver.run().unwrap();
    }
    let third = driver.send(&Topic::new("in"), "e".to_owned(), 1_i64, 0);
    assert!(third.unwrap_err().to_string().contains("holds 3 records"));
}
