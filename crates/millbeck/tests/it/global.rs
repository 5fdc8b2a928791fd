//! Global tables and stores.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::{
    Builder, Consumer, DropReason, KeyValueStore, Record, RuntimeOptions, StoreOptions,
    StoreReader, TestDriver, Topic,
};

use crate::support::{ms, produce, random_driver, runtime_in, script, stumble};

fn rows() -> Topic<String, Option<i64>> {
    Topic::new("rows")
}

#[test]
fn an_unnamed_global_table_joins_by_the_selected_key_and_drops_what_cannot_match() {
    type Nullable = Option<String>;
    let (builder, events) = (Builder::new(), Topic::<Nullable, Nullable>::new("events"));
    let rows = Topic::<Nullable, Option<i64>>::new("rows");
    let table = builder
        .global_table(&rows)
        .materialized(StoreOptions::default());
    let select = |_: &Nullable, value: &Nullable| value.clone().filter(|value| value != "null");
    let (stream, out) = (builder.stream(&events), Topic::<Nullable, i64>::new);
    stream
        .join_global(&table, select, |_, _, _, row| *row)
        .to(out("inner"));
    stream
        .left_join_global(&table, select, |_, _, _, row| *row.unwrap_or(&-1))
        .to(out("left"));
    let topology = builder.build().unwrap();
    assert_eq!(topology.shuffle_count(), 0);

    let mut driver = TestDriver::options(&topology)
        .topic("rows", 5)
        .start()
        .unwrap();
    let text = |text: &str| Some(text.to_owned());
    for (key, value) in [
        (text("a"), Some(1)),
        (text("b"), Some(2)),
        (text("b"), None),
        (None, Some(3)),
    ] {
        driver.send(&rows, key, value, 900).unwrap();
    }
    for value in [text("a"), text("b"), text("null"), None] {
        driver.send(&events, None, value, 7).unwrap();
    }
    assert_eq!(
        driver.read(&out("inner")).unwrap(),
        [Record::new(None, 1, 7)]
    );
    assert_eq!(
        driver.read(&out("left")).unwrap(),
        [1, -1, -1].map(|row| Record::new(None, row, 7))
    );
    let dropped = [
        (DropReason::NullKey, 2),
        (DropReason::NullValue, 2),
        (DropReason::NoMatch, 1),
    ];
    assert_eq!(driver.metrics().dropped, BTreeMap::from(dropped));
}

#[test]
fn after_any_crash_no_record_is_joined_until_the_table_has_caught_up() {
    for seed in 0..12 {
        let (builder, mut random) = (Builder::new(), Rng::with_seed(seed));
        let (events, out) = (Topic::<i64, String>::new("events"), Topic::new("out"));
        let mut table = builder.global_table(rows());
        if seed % 3 == 0 {
            table = table.materialized(StoreOptions::default().in_memory());
        }
        let stream = builder.stream(&events);
        stream
            .left_join_global(&table, |_, key| key.clone(), |_, _, _, row| row.copied())
            .to(&out);
        let mut driver = random_driver(&builder.build().unwrap(), &mut random);
        let mut model = BTreeMap::new();
        for _ in 0..4 {
            for value in 0..2500 {
                let (key, row) = (
                    random.u32(0..3000).to_string(),
                    Some(value).filter(|_| value % 5 > 0),
                );
                model.insert(key.clone(), row);
                driver
                    .enqueue(&rows(), &Record::new(key, row, value))
                    .unwrap();
            }
            stumble(&mut driver, &mut random);
            let mut expected = BTreeMap::new();
            for id in 0..200 {
                let key = random.u32(0..3000).to_string();
                expected.insert(id, model.get(&key).copied().flatten());
                driver.enqueue(&events, &Record::new(id, key, 0)).unwrap();
            }
            driver.commit_input().unwrap();
            driver.crash_and_recover().unwrap();
            driver.run().unwrap();
            let joined = driver.read(&out).unwrap().into_iter();
            let joined: BTreeMap<_, _> = joined.map(|record| (record.key, record.value)).collect();
            assert_eq!(joined, expected, "seed {seed}");
        }
    }
}

#[test]
fn a_global_stores_function_sees_each_record_once_across_crashes() {
    for seed in 0..12 {
        let (builder, mut random) = (Builder::new(), Rng::with_seed(seed));
        let votes = Topic::<i64, String>::new("votes");
        let tally = builder.global_store(&votes, |record, store: &KeyValueStore<String, i64>| {
            Ok(store.update(&record.value, |count| *count.get_or_insert(0) += 1)?)
        });
        let tally = tally.queryable();
        let mut driver = random_driver(&builder.build().unwrap(), &mut random);
        let mut model = BTreeMap::new();
        for voter in 0..6000 {
            let choice = random.u32(0..2000).to_string();
            *model.entry(choice.clone()).or_insert(0) += 1;
            driver
                .enqueue(&votes, &Record::new(voter, choice, 0))
                .unwrap();
            if voter % 500 == 0 {
                driver.advance_wall_clock(ms(random.i64(0..40_000)));
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        driver.crash_and_recover().unwrap();
        let found = driver.store(&tally).scan().map(Result::unwrap);
        let found: BTreeMap<_, _> = found.map(|row| (row.key, row.value)).collect();
        assert_eq!(found, model, "seed {seed}");
    }
}

#[test]
fn tasks_on_all_threads_read_one_table_that_is_larger_than_the_budget_and_resumes_after_a_close() {
    let directory = tempfile::tempdir().unwrap();
    let options = RuntimeOptions::default().memory_bytes(256 << 10);
    let runtime = runtime_in(directory.path(), options, &["rows", "events", "out"]);
    let builder = Builder::new();
    let table = builder.global_table(rows());
    let looking_up = |table: StoreReader<'static, String, i64>| {
        script(table, |table, record: Record<String, i64>| {
            Ok(table.value(&record.key)?.map(|row| row.to_string()))
        })
    };
    builder
        .stream("events")
        .process(&table, looking_up)
        .to("out");
    let topology = builder.build().unwrap();

    let keys: Vec<String> = (0..8000).map(|key| key.to_string()).collect();
    let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
    produce(&runtime, "rows", &keys);
    let mut out = Consumer::new(runtime.log(), Topic::<String, String>::new("out")).unwrap();
    for (rows_read, forget) in [(8000, false), (0, true), (8000, false)] {
        produce(&runtime, "events", &keys);
        let application = runtime.start(&topology, "app").unwrap();
        runtime.settle().unwrap();
        let metrics = application.close().unwrap();
        let joined = std::iter::from_fn(|| out.poll().unwrap()).count() as u64;
        assert!(joined >= 8000);
        assert_eq!(metrics.records_in, joined + rows_read);
        if forget {
            runtime.delete_application("app").unwrap();
        }
    }
    let topics = runtime.log().topic_names().unwrap();
    assert!(
        !topics.iter().any(|name| name.starts_with("app-rows")),
        "{topics:?}"
    );
}
