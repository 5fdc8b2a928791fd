//! Tables with a bound on their rows.

use std::num::NonZero;

use fastrand::Rng;
use millbeck::*;

use crate::support::{fold, ms, stumble};

fn three_rows() -> StoreOptions<i64> {
    StoreOptions::default().max_rows(NonZero::new(3).unwrap())
}

/// Moves a key's row to the end, and keeps the last three.
fn write(rows: &mut Vec<(i64, i64)>, key: i64, change: impl Fn(Option<i64>) -> Option<i64>) {
    let old = rows
        .iter()
        .position(|row| row.0 == key)
        .map(|index| rows.remove(index).1);
    rows.extend(change(old).map(|value| (key, value)));
    rows.drain(..rows.len().saturating_sub(3));
}

#[test]
fn the_rows_that_were_written_last_stay_and_the_rest_are_deleted_below() {
    let rows = Topic::<i64, Option<i64>>::new;
    let builder = Builder::new();
    let input = builder.stream(rows("in"));
    let latest = input.to_table().materialized(three_rows());
    latest.to_stream().to("latest");
    let sizes = latest.group_by(|_, value| (0_i64, value)).count();
    sizes.to_stream().to("sizes");
    let counts = input.drop_null_values().group_by_key().count();
    counts.materialized(three_rows()).to_stream().to("counts");
    let topology = builder.build().unwrap();
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let emission = [Emission::Coalesced, Emission::EveryUpdate][seed as usize % 2];
        let mut driver = TestDriver::options(&topology)
            .emission(emission)
            .start()
            .unwrap();
        let (mut latest, mut counts) = (Vec::new(), Vec::new());
        for time in 0..60 {
            let (key, value) = (random.i64(0..6), (random.u8(0..5) > 0).then_some(time));
            write(&mut latest, key, |_| value);
            if value.is_some() {
                write(&mut counts, key, |count| Some(count.unwrap_or(0) + 1));
            }
            driver
                .enqueue(&rows("in"), &Record::new(key, value, time))
                .unwrap();
            stumble(&mut driver, &mut random);
        }
        driver.run().unwrap();
        let sizes = vec![(0, latest.len() as i64)];
        for (name, model) in [("latest", latest), ("counts", counts), ("sizes", sizes)] {
            let table = fold(driver.read(&rows(name)).unwrap());
            assert_eq!(table, model.into_iter().collect(), "{name}, seed {seed}");
        }
    }
}

#[test]
fn a_bound_that_cannot_be_kept_is_refused() {
    type Draw = fn(&Builder) -> Table<i64, i64>;
    let draws: [Draw; 3] = [
        |builder| builder.read_only_table("in"),
        |builder| builder.table("in").versioned(ms(5)),
        |builder| {
            builder
                .table("in")
                .suppress(Suppress::until_time_limit(ms(5)))
        },
    ];
    for draw in draws {
        let builder = Builder::new();
        draw(&builder).materialized(three_rows());
        let error = builder.build().err().unwrap().to_string();
        assert!(error.contains("`max_rows`"), "{error}");
    }
}
