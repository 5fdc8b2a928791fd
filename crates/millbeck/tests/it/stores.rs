//! Each kind of store against a plain model, read by its processor and by queries.

use std::collections::BTreeMap;
use std::ops::Bound;

use fastrand::Rng;
use millbeck::{
    Builder, Connect, DropReason, Duplicates, KeyValueStore, Placement, Record, Scan, SessionStore,
    StoreOptions, StoreReader, TestDriver, Topic, VersionedStore, Window, WindowStore, Windowed,
};

use crate::support::{ms, random_driver, script, stumble};

fn steps() -> Topic<String, i64> {
    Topic::new("steps")
}

fn random_options(random: &mut Rng) -> StoreOptions<i64> {
    match random.bool() {
        true => StoreOptions::default(),
        false => StoreOptions::default().in_memory(),
    }
}

/// Runs seeded steps in one task, with crashes, and compares what they return with the model's.
fn compare<C: Connect>(
    (builder, stores): (Builder, C),
    random: &mut Rng,
    step: fn(&C::Handles, &mut Rng, i64) -> String,
    mut model: impl FnMut(&mut Rng, i64) -> String,
) -> TestDriver {
    let stepping = move |handles| {
        script(handles, move |handles, record: Record<String, i64>| {
            let mut random = Rng::with_seed(record.value.cast_unsigned());
            Ok(Some(step(handles, &mut random, record.timestamp)))
        })
    };
    builder.stream(steps()).process(stores, stepping).to("out");
    let mut driver = random_driver(&builder.build().unwrap(), random);
    let mut expected = Vec::new();
    for time in 0..400 {
        let seed = random.i64(0..);
        expected.push(model(&mut Rng::with_seed(seed.cast_unsigned()), time));
        driver
            .enqueue(&steps(), &Record::new(String::new(), seed, time))
            .unwrap();
        if time % 40 == 0 {
            stumble(&mut driver, random);
        }
    }
    driver.run().unwrap();
    let results = driver.read(&Topic::<String, String>::new("out")).unwrap();
    assert_eq!(results.len(), expected.len());
    for (result, expected) in results.iter().zip(expected) {
        assert_eq!(result.value, expected, "step {}", result.timestamp);
    }
    driver
}

fn key(random: &mut Rng) -> String {
    (0..random.usize(0..4))
        .map(|_| ['\0', 'a', 'b'][random.usize(0..3)])
        .collect()
}

fn bounds(random: &mut Rng) -> (Bound<String>, Bound<String>) {
    let mut bound = || match random.u32(0..3) {
        0 => Bound::Included(key(random)),
        1 => Bound::Excluded(key(random)),
        _ => Bound::Unbounded,
    };
    (bound(), bound())
}

fn rows<K: 'static>(scan: Scan<'_, K, i64>, backward: bool) -> Vec<(K, i64)> {
    let scan = if backward { scan.backward() } else { scan };
    scan.map(|row| row.map(|row| (row.key, row.value)).unwrap())
        .collect()
}

fn going<T>(rows: impl Iterator<Item = T>, backward: bool) -> Vec<T> {
    let mut rows: Vec<T> = rows.collect();
    if backward {
        rows.reverse();
    }
    rows
}

fn read_keys(store: &StoreReader<'_, String, i64>, random: &mut Rng) -> String {
    let (range, prefix, backward) = (bounds(random), key(random), random.bool());
    let in_range = rows(store.range(range).unwrap(), backward);
    let with_prefix = rows(store.prefix(&prefix).unwrap(), backward);
    format!(
        "{in_range:?} {with_prefix:?} {}",
        store.approximate_count().unwrap()
    )
}

fn read_model_keys(model: &BTreeMap<String, i64>, random: &mut Rng) -> String {
    let (range, prefix, backward) = (bounds(random), key(random), random.bool());
    let in_range = model
        .iter()
        .filter(|row| std::ops::RangeBounds::contains(&range, row.0));
    let with_prefix = model.iter().filter(|row| row.0.starts_with(&prefix));
    let (in_range, with_prefix) = (going(in_range, backward), going(with_prefix, backward));
    format!("{in_range:?} {with_prefix:?} {}", model.len())
}

#[test]
fn a_key_value_store_is_a_sorted_map_and_with_a_limit_forgets_the_least_recently_used() {
    let step = |store: &KeyValueStore<String, i64>, random: &mut Rng, time| {
        let key = key(random);
        let value = match random.u32(0..6) {
            0 => store.put(&key, time),
            1 => store.put_if_absent(&key, time),
            2 => store.put_all([(key, time)]).map(|()| None),
            3 => store.delete(&key),
            4 => store.value(&key),
            _ => return read_keys(store, random),
        };
        format!("{:?}", value.unwrap())
    };
    for seed in 0..16 {
        let (builder, mut random) = (Builder::new(), Rng::with_seed(seed));
        let (options, limit) = (
            random_options(&mut random),
            [7, usize::MAX][seed as usize % 2],
        );
        let store = match limit {
            usize::MAX => builder.key_value_store("store", options),
            _ => builder.lru_store("store", limit.try_into().unwrap(), options),
        };
        let (mut model, mut uses) = (BTreeMap::new(), Vec::<String>::new());
        let driver = compare((builder, &store), &mut random, step, |random, time| {
            let key = key(random);
            let before = model.get(&key).copied();
            let (after, result) = match random.u32(0..6) {
                0 => (Some(time), before),
                1 => (before.or(Some(time)), before),
                2 => (Some(time), None),
                3 => (None, before),
                4 => (before, before),
                _ => return read_model_keys(&model, random),
            };
            model.remove(&key);
            uses.retain(|other| *other != key);
            model.extend(after.map(|value| (key.clone(), value)));
            uses.extend(after.map(|_| key));
            if uses.len() > limit {
                model.remove(&uses.remove(0));
            }
            format!("{result:?}")
        });
        let query = driver.store(&store.queryable());
        for (key, value) in &model {
            assert_eq!(query.value(key).unwrap(), Some(*value));
        }
    }
}

#[test]
fn a_query_merges_the_partitions_of_a_table_in_key_order() {
    let (builder, mut random) = (Builder::new(), Rng::with_seed(1));
    let topic = Topic::<String, Option<i64>>::new("rows");
    let table = builder.table(&topic).queryable();
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options
        .partitions(3)
        .memory_bytes(32 << 10)
        .start()
        .unwrap();
    let mut model = BTreeMap::new();
    for value in 0..3000 {
        let key = format!("{}{value}", key(&mut random));
        driver
            .enqueue(&topic, &Record::new(key.clone(), Some(value), 0))
            .unwrap();
        model.insert(key, value);
    }
    driver.run().unwrap();
    for _ in 0..12 {
        let expected = read_model_keys(&model, &mut random.clone());
        assert_eq!(read_keys(&driver.store(&table), &mut random), expected);
    }
}

const RETENTION_MS: i64 = 50;

type WindowRows = Vec<(Windowed<String>, i64)>;

fn near(time: i64, random: &mut Rng) -> i64 {
    (time / 10 * 10 - random.i64(0..8) * 10).max(0)
}

fn windowed(key: String, start: i64, end: i64) -> Windowed<String> {
    Windowed {
        key,
        window: Window { start, end },
    }
}

#[test]
fn a_window_store_keeps_windows_and_duplicates_until_they_expire() {
    let step = |store: &WindowStore<String, i64>, random: &mut Rng, time| {
        let (key, start, backward) = (key(random), near(time, random), random.bool());
        let scan = match random.u32(0..8) {
            0..4 => return store.put(&key, start, time).unwrap().to_string(),
            4 => return store.delete(&key, start).unwrap().to_string(),
            5 => return format!("{:?}", store.fetch(&key, start).unwrap()),
            6 => store.windows(&key, start..=start + 20),
            _ => store.windows_of_keys(bounds(random), start..=start + 20),
        };
        format!("{:?}", rows(scan.unwrap(), backward))
    };
    for seed in 0..12 {
        let (builder, mut random) = (Builder::new(), Rng::with_seed(seed));
        let duplicates = [Duplicates::Replace, Duplicates::Retain][seed as usize % 2];
        let options = random_options(&mut random);
        let store = builder.window_store("store", ms(10), ms(RETENTION_MS), duplicates, options);
        let (mut model, mut clock, mut late) = (WindowRows::new(), 0, 0);
        let driver = compare((builder, &store), &mut random, step, |random, time| {
            let (key, start, backward) = (key(random), near(time, random), random.bool());
            let (kind, window) = (random.u32(0..8), windowed(key.clone(), start, start + 10));
            if kind < 5 {
                clock = start.max(clock);
                model.retain(|row| row.0 != window || duplicates == Duplicates::Retain);
                model.extend((kind < 4).then_some((window, time)));
                model.retain(|row| row.0.window.start > clock - RETENTION_MS);
                model.sort();
                late += u64::from(start <= clock - RETENTION_MS);
                return (start > clock - RETENTION_MS).to_string();
            }
            let keys = match kind {
                5 => {
                    return format!(
                        "{:?}",
                        model.iter().find(|row| row.0 == window).map(|row| row.1)
                    );
                }
                6 => (Bound::Included(key.clone()), Bound::Included(key)),
                _ => bounds(random),
            };
            let chosen = model.iter().filter(|(row, _)| {
                std::ops::RangeBounds::contains(&keys, &row.key)
                    && (start..=start + 20).contains(&row.window.start)
            });
            format!("{:?}", going(chosen, backward))
        });
        assert_eq!(rows(driver.store(&store.queryable()).scan(), false), model);
        // A crash just after a commit has landed loses that commit's figures.
        assert!((1..=late).contains(&driver.metrics().dropped[&DropReason::Late]));
    }
}

#[test]
fn a_session_store_finds_the_sessions_that_reach_into_a_span() {
    fn session(time: i64, random: &mut Rng) -> Window {
        let end = near(time, random);
        Window {
            start: near(end, random),
            end,
        }
    }
    let step = |store: &SessionStore<String, i64>, random: &mut Rng, time| {
        let (key, session, backward) = (key(random), session(time, random), random.bool());
        let scan = match random.u32(0..8) {
            0..4 => return store.put(&key, session, time).unwrap().to_string(),
            4 => return format!("{:?}", store.delete(&key, session).unwrap()),
            5 => return format!("{:?}", store.fetch(&key, session).unwrap()),
            6 => store.sessions(&key, session.end, session.start),
            _ => store.sessions_of_keys(bounds(random), session.end, session.start),
        };
        format!("{:?}", rows(scan.unwrap(), backward))
    };
    for seed in 0..8 {
        let (builder, mut random) = (Builder::new(), Rng::with_seed(seed));
        let store = builder.session_store("store", ms(RETENTION_MS), random_options(&mut random));
        let (mut model, mut clock) = (BTreeMap::new(), 0);
        let as_row = |((key, end, start), value): (&(String, i64, i64), &i64)| {
            (windowed(key.clone(), *start, *end), *value)
        };
        let driver = compare((builder, &store), &mut random, step, |random, time| {
            let (key, Window { start, end }) = (key(random), session(time, random));
            let (backward, place) = (random.bool(), (key.clone(), end, start));
            let keys = match random.u32(0..8) {
                0..4 => {
                    clock = end.max(clock);
                    model.insert(place, time);
                    model.retain(|place, _| place.1 > clock - RETENTION_MS);
                    return (end > clock - RETENTION_MS).to_string();
                }
                4 => return format!("{:?}", model.remove(&place)),
                5 => return format!("{:?}", model.get(&place)),
                6 => (Bound::Included(key.clone()), Bound::Included(key)),
                _ => bounds(random),
            };
            let chosen = model.iter().filter(|(place, _)| {
                std::ops::RangeBounds::contains(&keys, &place.0)
                    && place.1 >= end
                    && place.2 <= start
            });
            format!("{:?}", going(chosen.map(as_row), backward))
        });
        let all = driver
            .store(&store.queryable())
            .sessions_of_keys(.., 0, i64::MAX);
        assert_eq!(
            rows(all.unwrap(), false),
            going(model.iter().map(as_row), false)
        );
    }
}

#[test]
fn a_versioned_store_tells_what_held_when() {
    let step = |store: &VersionedStore<String, i64>, random: &mut Rng, time| {
        let (key, at) = (key(random), near(time, random));
        let row = match random.u32(0..4) {
            0 | 1 => return format!("{:?}", store.put(&key, time, at).unwrap()),
            2 => store.delete(&key, at),
            _ => store.get_as_of(&key, at),
        };
        format!("{:?}", row.unwrap().map(|row| row.value))
    };
    for seed in 0..8 {
        let (builder, mut random) = (Builder::new(), Rng::with_seed(seed));
        let store = builder.versioned_store("store", ms(1000), random_options(&mut random));
        let mut model = BTreeMap::<String, BTreeMap<i64, Option<i64>>>::new();
        let driver = compare((builder, &store), &mut random, step, |random, time| {
            let (versions, at) = (model.entry(key(random)).or_default(), near(time, random));
            let held = versions
                .range(..=at)
                .next_back()
                .and_then(|version| *version.1);
            match random.u32(0..4) {
                0 | 1 => {
                    versions.insert(at, Some(time));
                    let next = versions.range(at + 1..).next();
                    let placement =
                        next.map_or(Placement::Latest, |next| Placement::Before(*next.0));
                    return format!("{placement:?}");
                }
                2 => drop(versions.insert(at, None)),
                _ => {}
            }
            format!("{held:?}")
        });
        let query = driver.store(&store.queryable());
        for (key, versions) in &model {
            for (&at, &value) in versions {
                assert_eq!(
                    query.get_as_of(key, at).unwrap().map(|row| row.value),
                    value
                );
            }
        }
    }
}
