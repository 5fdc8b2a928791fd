//! Where stores are kept, and what they come back from.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use millbeck::log::TopicPartition;
use millbeck::{
    BoxError, Builder, Changelog, Codec, Consumer, CustomStore, DataCodec, Emission, Encoded,
    Record, RuntimeOptions, StoreOptions, StoreRef, TestDriver, Topic, Topology,
};

use crate::support::{fold, ms, produce, random_driver, runtime_in, script, stumble};

fn input() -> Topic<String, i64> {
    Topic::new("in")
}

fn counting(options: StoreOptions<i64>) -> (Topology, StoreRef<String, i64>) {
    let builder = Builder::new();
    let counts = builder
        .stream(input())
        .group_by_key()
        .count()
        .named("counts");
    let counts = counts.materialized(options);
    counts.to_stream().to("out");
    let counts = counts.queryable();
    (builder.build().unwrap(), counts)
}

#[test]
fn a_table_may_emit_in_its_own_way() {
    for (emission, updates) in [(Emission::EveryUpdate, 3), (Emission::Coalesced, 1)] {
        let (topology, _) = counting(StoreOptions::default().emission(emission));
        let mut driver = TestDriver::new(&topology).unwrap();
        for _ in 0..3 {
            driver
                .enqueue(&input(), &Record::new("a".to_owned(), 1, 0))
                .unwrap();
        }
        driver.run().unwrap();
        assert_eq!(
            driver
                .read(&Topic::<String, i64>::new("out"))
                .unwrap()
                .len(),
            updates
        );
    }
}

#[test]
fn a_store_in_memory_is_replayed_whole_and_one_without_a_changelog_survives_only_on_disk() {
    let plain = StoreOptions::default;
    for (options, count, restored) in [
        (plain(), 2, 0),
        (plain().in_memory(), 2, 1),
        (plain().without_changelog(), 2, 0),
        (plain().in_memory().without_changelog(), 1, 0),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in", "out"]);
        let (topology, counts) = counting(options);
        let run = || {
            let application = runtime.start(&topology, "app").unwrap();
            produce(&runtime, "in", &["a"]);
            runtime.settle().unwrap();
            let count = application.store(&counts).value(&"a".to_owned()).unwrap();
            (count, application.close().unwrap().records_restored)
        };
        assert_eq!([run(), run()], [(Some(1), 0), (Some(count), restored)]);
    }
}

#[test]
fn a_store_without_a_changelog_is_never_stale_after_a_crash() {
    let (topology, counts) = counting(StoreOptions::default().without_changelog());
    let options = TestDriver::options(&topology).memory_bytes(32 << 10);
    let mut driver = options.start().unwrap();
    // So many that they are evicted to the disk.
    for key in 0..5000 {
        driver
            .enqueue(&input(), &Record::new(key.to_string(), 1, 0))
            .unwrap();
    }
    driver.run().unwrap();
    driver.send(&input(), "0".to_owned(), 1, 0).unwrap();
    assert_eq!(driver.store(&counts).approximate_count().unwrap(), 5000);
    driver.crash_and_recover().unwrap();
    assert_eq!(driver.store(&counts).approximate_count().unwrap(), 0);
}

#[test]
fn a_store_in_memory_may_exceed_the_budget() {
    let (topology, counts) = counting(StoreOptions::default().in_memory());
    let mut driver = TestDriver::options(&topology)
        .memory_bytes(32 << 10)
        .start()
        .unwrap();
    for key in 0..5000 {
        driver
            .enqueue(&input(), &Record::new(key.to_string(), 1, 0))
            .unwrap();
    }
    driver.run().unwrap();
    driver.crash_and_recover().unwrap();
    driver.run().unwrap();
    assert_eq!(driver.store(&counts).approximate_count().unwrap(), 5000);
    assert_eq!(driver.metrics().records_restored, 5000);
}

struct Decimal;

impl Codec<i64> for Decimal {
    fn encode(&self, value: &i64, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        out.extend(value.to_string().bytes());
        Ok(Encoded::Bytes)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<i64, BoxError> {
        Ok(str::from_utf8(bytes.ok_or("null")?)?.parse()?)
    }
}

#[test]
fn the_changelog_has_the_chosen_codec_and_configs() {
    let directory = tempfile::tempdir().unwrap();
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in", "out"]);
    let options = StoreOptions::default().values(Decimal);
    let (topology, _) = counting(options.changelog_config("segment.bytes", "2000000"));
    let _application = runtime.start(&topology, "app").unwrap();
    produce(&runtime, "in", &["a"]);
    runtime.settle().unwrap();
    let name = "app-counts-changelog";
    let changelog = Topic::with_codecs(name, DataCodec::<Vec<u8>>::default(), Decimal);
    let mut consumer = Consumer::new(runtime.log(), changelog).unwrap();
    assert_eq!(consumer.poll().unwrap().unwrap().value, 1);
    let info = runtime.log().topic(name).unwrap().unwrap();
    assert!(format!("{info:?}").contains("2000000"), "{info:?}");
}

#[test]
fn a_read_only_store_comes_back_from_its_topic_to_just_where_its_task_had_come() {
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let (builder, rows) = (Builder::new(), Topic::<String, Option<i64>>::new("rows"));
        let table = builder.read_only_table(&rows);
        // Wrong old values, from a store that is ahead or behind, would spoil the count.
        let count = table
            .group_by(|_, value| ("all".to_owned(), value))
            .count()
            .queryable();
        let table = table.queryable();
        let mut driver = random_driver(&builder.build().unwrap(), &mut random);
        let mut updates = Vec::new();
        for time in 0..1500 {
            let value = (random.u32(0..4) > 0).then_some(time);
            updates.push(Record::new(random.u32(0..900).to_string(), value, time));
            driver.enqueue(&rows, &updates[updates.len() - 1]).unwrap();
            if time % 150 == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        driver.crash_and_recover().unwrap();
        let expected: Vec<_> = fold(updates).into_iter().collect();
        let found = driver.store(&table).range(..).unwrap().map(Result::unwrap);
        assert_eq!(
            found.map(|row| (row.key, row.value)).collect::<Vec<_>>(),
            expected
        );
        let count = driver.store(&count).value(&"all".to_owned()).unwrap();
        assert_eq!(count, Some(expected.len() as i64), "seed {seed}");
    }
}

#[test]
fn a_read_only_store_makes_no_topic_and_a_store_in_memory_lets_its_changelog_be_cleaned() {
    let directory = tempfile::tempdir().unwrap();
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in"]);
    let builder = Builder::new();
    let table = builder.read_only_table::<String, i64>("in");
    let copy = table
        .map_values(|_, value| value)
        .materialized(StoreOptions::default().in_memory());
    copy.named("copy");
    let topology = builder.build().unwrap();
    produce(&runtime, "in", &["a", "b", "c", "d"]);
    for _ in 0..2 {
        let _application = runtime.start(&topology, "app").unwrap();
        runtime.settle().unwrap();
    }
    let mut topics = runtime.log().topic_names().unwrap();
    topics.retain(|name| name.ends_with("-changelog"));
    assert_eq!(topics, ["app-copy-changelog"]);
    let positions = runtime.log().positions("app").unwrap();
    let held = |partition| positions[&TopicPartition::new("app-copy-changelog", partition)].offset;
    assert_eq!(held(0) + held(1), 4);
}

#[derive(Default)]
struct Members {
    all: BTreeSet<Vec<u8>>,
    changed: BTreeSet<Vec<u8>>,
}

impl CustomStore for Members {
    fn restore(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), BoxError> {
        match value {
            Some(_) => self.all.insert(key.to_vec()),
            None => self.all.remove(key),
        };
        Ok(())
    }

    fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    fn log_changes(&mut self, log: &mut Changelog<'_>) -> Result<(), BoxError> {
        for key in std::mem::take(&mut self.changed) {
            match self.all.contains(&key) {
                true => log.put(&key, &[]),
                false => log.delete(&key),
            }
        }
        Ok(())
    }
}

#[test]
fn a_custom_store_is_committed_and_restored_exactly_once() {
    for seed in 0..10 {
        let (builder, mut random) = (Builder::new(), Rng::with_seed(seed));
        let members = builder.custom_store("members", |_| Ok(Members::default()));
        builder
            .stream(input())
            .process(&members, |members: Rc<RefCell<Members>>| {
                script(members, |members, record: Record<String, i64>| {
                    let (mut members, key) = (members.borrow_mut(), record.key.into_bytes());
                    if !members.all.remove(&key) {
                        members.all.insert(key.clone());
                    }
                    members.changed.insert(key);
                    Ok(None)
                })
            });
        let mut driver = random_driver(&builder.build().unwrap(), &mut random);
        let mut expected = BTreeSet::new();
        for time in 0..300 {
            let key = random.u8(0..40).to_string();
            if !expected.remove(key.as_bytes()) {
                expected.insert(key.clone().into_bytes());
            }
            driver
                .enqueue(&input(), &Record::new(key, 0, time))
                .unwrap();
            if time % 20 == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        driver.advance_wall_clock(ms(60_000));
        driver.crash_and_recover().unwrap();
        let parts = driver.inspect(&members.queryable(), |members| members.all.clone());
        assert_eq!(
            parts
                .unwrap()
                .into_iter()
                .flatten()
                .collect::<BTreeSet<_>>(),
            expected
        );
    }
}

/// A count that it saves, with the changelog's offset, in a "file" that outlives it.
struct Saved {
    count: i64,
    logged: i64,
    file: Arc<Mutex<Option<(i64, i64)>>>,
}

impl CustomStore for Saved {
    fn restore(&mut self, _key: &[u8], value: Option<&[u8]>) -> Result<(), BoxError> {
        self.count = i64::from_be_bytes(value.unwrap().try_into()?);
        self.logged = self.count;
        Ok(())
    }

    fn has_changes(&self) -> bool {
        self.count != self.logged
    }

    fn log_changes(&mut self, log: &mut Changelog<'_>) -> Result<(), BoxError> {
        log.put(b"count", &self.count.to_be_bytes());
        self.logged = self.count;
        Ok(())
    }

    fn committed(&mut self, changelog_end: i64) -> Result<(), BoxError> {
        if self.logged <= 3 {
            *self.file.lock().unwrap() = Some((self.logged, changelog_end));
        }
        Ok(())
    }

    fn saved_offset(&self) -> Option<i64> {
        self.file.lock().unwrap().map(|(_, offset)| offset)
    }
}

#[test]
fn a_custom_store_with_files_replays_only_what_they_lack() {
    let (builder, file) = (Builder::new(), Arc::<Mutex<Option<(i64, i64)>>>::default());
    let saved = builder.custom_store("saved", move |_| {
        let (count, _) = file.lock().unwrap().unwrap_or_default();
        let (logged, file) = (count, file.clone());
        Ok(Saved {
            count,
            logged,
            file,
        })
    });
    builder
        .stream(input())
        .process(&saved, |saved: Rc<RefCell<Saved>>| {
            script(saved, |saved, _: Record<String, i64>| {
                saved.borrow_mut().count += 1;
                Ok(None)
            })
        });
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    for _ in 0..5 {
        driver.send(&input(), "a".to_owned(), 0, 0).unwrap();
    }
    driver.crash_and_recover().unwrap();
    driver.run().unwrap();
    let counts = driver.inspect(&saved.queryable(), |saved| saved.count);
    assert_eq!(
        (counts.unwrap(), driver.metrics().records_restored),
        (vec![5], 2)
    );
}
