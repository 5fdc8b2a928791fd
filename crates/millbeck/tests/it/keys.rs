//! Keys that are selected, windowed, placed or stored in a way of the user's choice.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::*;

use crate::support::{fold, ms, random_driver, script, stumble};

fn numbers(name: &str) -> Topic<i64, i64> {
    Topic::new(name)
}

fn rows(name: &str) -> Topic<i64, Option<i64>> {
    Topic::new(name)
}

#[test]
fn a_global_joiner_has_both_keys_and_values_without_an_encoding() {
    #[derive(Clone)]
    struct Order(i64);
    impl MaybeNull for Order {}

    let builder = Builder::new();
    let table = builder.global_table(rows("rows"));
    builder
        .stream(numbers("in"))
        .map_values(|_, value| Order(value))
        .join_global(
            &table,
            |_, order| order.0,
            |key, selected, _, row| (*key, *selected, *row),
        )
        .left_join_global(
            &table,
            |_, _| 9,
            |_, selected, first, row| format!("{first:?} {selected} {row:?}"),
        )
        .to("out");
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    driver.send(&rows("rows"), 2, Some(3), 0).unwrap();
    driver.send(&numbers("in"), 1, 2, 0).unwrap();
    let out = driver.read(&Topic::<i64, String>::new("out")).unwrap();
    assert_eq!(out, [Record::new(1, "(1, 2, 3) 9 None".to_owned(), 0)]);
}

#[test]
fn a_foreign_key_join_follows_the_partitioners_of_both_sides() {
    let place = |key: &i64, count: u32| count - 1 - *key as u32 % count;
    let builder = Builder::new();
    let [left, right] = ["left", "right"].map(|name| {
        let sink = Sink::from(rows(name))
            .partitioner(move |_, row, count| Partitions::One(place(&row.key, count)));
        builder.stream(rows(&format!("raw-{name}"))).to(sink);
        builder.table(rows(name))
    });
    let joined = left.join_foreign(
        right.partitioned_by(place),
        |_, key| Some(*key),
        |_, _, value| *value,
    );
    joined.to_stream().to("out");
    let topology = builder.build().unwrap();
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let mut driver = random_driver(&topology, &mut random);
        let mut model = [BTreeMap::new(), BTreeMap::new()];
        for time in 0..60 {
            let (side, key) = (random.usize(0..2), random.i64(0..8));
            let value = (random.u8(0..5) > 0).then(|| random.i64(0..8));
            model[side].insert(key, value);
            let topic = rows(["raw-left", "raw-right"][side]);
            driver
                .enqueue(&topic, &Record::new(key, value, time))
                .unwrap();
            stumble(&mut driver, &mut random);
        }
        driver.run().unwrap();
        let join =
            |(key, foreign): (&i64, &Option<i64>)| Some((*key, (*model[1].get(&(*foreign)?)?)?));
        let expected = model[0].iter().filter_map(join).collect();
        assert_eq!(
            fold(driver.read(&rows("out")).unwrap()),
            expected,
            "seed {seed}"
        );
        let is_misplaced = |warning: &Warning| matches!(warning, Warning::MisplacedKey { .. });
        assert!(!driver.metrics().warnings.iter().any(is_misplaced));
    }
}

#[test]
fn a_foreign_partition_that_does_not_exist_is_a_failure() {
    let builder = Builder::new();
    let right = builder
        .table(rows("right"))
        .partitioned_by(|_, count| count);
    builder
        .table(rows("left"))
        .join_foreign(right, |_, key| Some(*key), |_, _, value| *value);
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    let error = driver.send(&rows("left"), 1, Some(1), 0).unwrap_err();
    assert!(error.to_string().contains("none is number 1"), "{error}");
}

#[test]
fn a_windowed_key_can_be_a_new_key_and_meets_the_aggregate_of_its_window() {
    let builder = Builder::new();
    let grouped = builder.stream(numbers("in")).group_by_key();
    let counts = grouped
        .windowed_by(TimeWindows::tumbling(ms(10), ms(50)))
        .count();
    let by_parity = counts.group_by(|key, count| {
        (
            Windowed {
                key: key.key % 2,
                window: key.window,
            },
            count,
        )
    });
    let sums = by_parity.reduce(|_, count, sum| *sum += count, |_, count, sum| *sum -= count);
    let copy = counts
        .to_stream()
        .select_key(|key, _| key.clone())
        .to_table();
    let squares = copy.join(&counts, |_, copy, count| copy * count);
    sums.to_stream().to("sums");
    squares.to_stream().to("squares");
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.partitions(3).start().unwrap();
    for key in 0..8 {
        for time in [0, 1, 12] {
            driver.send(&numbers("in"), key, 0, time).unwrap();
        }
        driver.lose_state_and_recover().unwrap();
    }
    let expected = |keys: i64, [first, second]: [i64; 2]| -> BTreeMap<_, _> {
        let row = |key, start, value| {
            (
                Windowed {
                    key,
                    window: Window {
                        start,
                        end: start + 10,
                    },
                },
                value,
            )
        };
        (0..keys)
            .flat_map(|key| [row(key, 0, first), row(key, 10, second)])
            .collect()
    };
    let mut table = |name| {
        fold(
            driver
                .read(&Topic::<Windowed<i64>, Option<i64>>::new(name))
                .unwrap(),
        )
    };
    assert_eq!(table("sums"), expected(2, [8, 4]));
    assert_eq!(table("squares"), expected(8, [4, 1]));
}

#[test]
fn a_windowed_key_keeps_a_null_apart_from_an_empty_key() {
    for key in [None, Some(String::new()), Some("a".to_owned())] {
        let window = Window {
            start: 3,
            end: i64::MAX,
        };
        let (windowed, mut bytes) = (Windowed { key, window }, Vec::new());
        windowed.encode(&mut bytes).unwrap();
        assert_eq!(Windowed::decode(&bytes).ok(), Some(windowed));
        assert!(Windowed::<String>::decode(&bytes[..16]).is_err());
    }
}

/// Orders keys from last to first.
struct Inverted;

impl Codec<String> for Inverted {
    fn encode(&self, key: &String, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        out.extend(key.bytes().map(|byte| !byte));
        Ok(Encoded::Bytes)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<String, BoxError> {
        let bytes = bytes.ok_or("null")?.iter().map(|byte| !byte);
        Ok(String::from_utf8(bytes.collect())?)
    }
}

#[test]
fn stores_keep_their_keys_in_the_chosen_encoding() {
    let (builder, input) = (Builder::new(), Topic::<String, Option<i64>>::new("in"));
    let options = || StoreOptions::<i64>::default().keys(Inverted);
    let stream = builder.stream(&input);
    let table = stream.to_table().materialized(options());
    let asked = builder
        .stream::<String, i64>("asked")
        .select_key(|key, _| key.clone());
    asked.join_table(&table, |_, _, row| *row).to("found");
    let plain = builder.key_value_store::<String, i64>("plain", options());
    let sessions = builder.session_store::<String, i64>("sessions", ms(10), options());
    stream
        .drop_null_values()
        .process((&plain, &sessions), |stores| {
            script(stores, |(plain, sessions), record: Record<String, i64>| {
                plain.put(&record.key, record.value)?;
                sessions.put(&record.key, Window { start: 0, end: 0 }, record.value)?;
                Ok(None)
            })
        });
    let (stores, sessions) = ([table.queryable(), plain.queryable()], sessions.queryable());
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.partitions(3).start().unwrap();
    let keys = ["d", "c", "b", "a"];
    for key in keys {
        driver.send(&input, key.to_owned(), Some(1), 0).unwrap();
    }
    driver.lose_state_and_recover().unwrap();
    for store in &stores {
        let rows = driver.store(store).range(..).unwrap();
        assert_eq!(rows.map(|row| row.unwrap().key).collect::<Vec<_>>(), keys);
    }
    let rows = driver
        .store(&sessions)
        .sessions_of_keys("c".to_owned()..="b".to_owned(), 0, 0);
    assert_eq!(rows.unwrap().count(), 2);
    for key in keys {
        driver
            .send(&Topic::new("asked"), key.to_owned(), 0_i64, 1)
            .unwrap();
    }
    assert_eq!(
        driver
            .read(&Topic::<String, i64>::new("found"))
            .unwrap()
            .len(),
        4
    );
}

#[test]
fn a_key_codec_that_cannot_be_used_is_refused() {
    let options = || StoreOptions::default().keys(Inverted);
    let builder = Builder::new();
    builder.table(rows("in")).materialized(options());
    let error = builder.build().err().unwrap().to_string();
    assert!(error.contains("for another type"), "{error}");

    let builder = Builder::new();
    let counts = builder.stream::<String, i64>("in").group_by_key().count();
    counts.materialized(options());
    let error = builder.build().err().unwrap().to_string();
    assert!(error.contains("nor a store yet"), "{error}");
}
