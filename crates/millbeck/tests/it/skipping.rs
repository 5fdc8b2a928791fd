//! Skipped failures leave state sound: the results are those of an input without the faulty records.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::*;

use crate::failures::{letters, numbers};
use crate::support::{fold, ms, stumble};

fn is_faulty(value: i64) -> bool {
    value % 5 == 0
}

/// Fails after it has changed the aggregate, by an error or by a panic.
fn add(_: &i64, value: &i64, sum: &mut i64) -> Result<(), &'static str> {
    *sum += value;
    assert!(value % 10 != 0, "a multiple of ten");
    if is_faulty(*value) {
        Err("a multiple of five")
    } else {
        Ok(())
    }
}

fn checked(value: i64) -> i64 {
    assert!(!is_faulty(value), "a multiple of five");
    value
}

fn show<K: Clone + std::fmt::Debug + 'static>(table: &Table<K, i64>) {
    table
        .to_stream()
        .map(|key, sum| (format!("{key:?}"), sum))
        .to("out");
}

fn start(draw: impl Fn(&Builder), random: &mut Rng) -> TestDriver {
    let builder = Builder::new();
    draw(&builder);
    let options = TestDriver::options(&builder.build().unwrap())
        .partitions(random.u32(1..=3))
        .emission([Emission::Coalesced, Emission::EveryUpdate][random.usize(0..2)])
        .configure(|settings| settings.on_processing_error(OnError::dead_letter("letters")));
    options.start().unwrap()
}

fn results(driver: &mut TestDriver) -> BTreeMap<String, i64> {
    driver.run().unwrap();
    fold(driver.read(&Topic::new("out")).unwrap())
}

#[test]
fn aggregates_survive() {
    let aggregations: [fn(GroupedStream<i64, i64>); 5] = [
        |groups| show(&groups.aggregate(|| 0, add)),
        |groups| {
            show(
                &groups
                    .windowed_by(TimeWindows::hopping(ms(20), ms(5), ms(999)))
                    .aggregate(|| 0, add),
            )
        },
        |groups| {
            show(
                &groups
                    .windowed_by(TimeWindows::tumbling(ms(20), ms(999)))
                    .emit_final()
                    .aggregate(|| 0, add),
            )
        },
        |groups| {
            show(
                &groups
                    .windowed_by(SlidingWindows::new(ms(10), ms(999)))
                    .aggregate(|| 0, add),
            )
        },
        |groups| {
            let sessions = groups.windowed_by(SessionWindows::new(ms(8), ms(999)));
            show(&sessions.aggregate(
                || 0,
                add,
                |_, sum, other| add(&0, &1, sum).map(|()| *sum += other - 1),
            ));
        },
    ];
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let draw = |builder: &Builder| {
            aggregations[seed as usize % 5](builder.stream("in").group_by_key())
        };
        let (mut driver, mut model) = (start(draw, &mut random), start(draw, &mut random));
        let mut faulty = Vec::new();
        let records =
            (0..60).map(|_| Record::new(random.i64(0..3), random.i64(1..50), random.i64(0..150)));
        for record in records
            .collect::<Vec<_>>()
            .into_iter()
            .chain((0..3).map(|key| Record::new(key, 1, 9999)))
        {
            driver.enqueue(&numbers("in"), &record).unwrap();
            match is_faulty(record.value) {
                true => faulty.push(Some(record.value.to_be_bytes().to_vec())),
                false => model.enqueue(&numbers("in"), &record).unwrap(),
            }
            if random.u32(0..6) == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        let expected = results(&mut model);
        assert!(!expected.is_empty());
        assert_eq!(results(&mut driver), expected, "seed {seed}");
        let mut dead = crate::failures::values(&mut driver, &letters());
        dead.sort();
        faulty.sort();
        assert_eq!(dead, faulty, "seed {seed}");
    }
}

#[test]
fn a_row_that_fails_is_absent_below() {
    type Rows = Table<i64, i64>;
    let derivations: [fn(&Rows, &Rows) -> Rows; 6] = [
        |left, _| left.clone(),
        |left, _| left.map_values(|_, value| checked(value)),
        |left, right| left.join(right, |_, left, right| checked(*left) + 5 * right),
        |left, right| {
            right.left_join(&left.map_values(|_, value| checked(value)), |_, _, left| {
                *left.unwrap_or(&1)
            })
        },
        |left, right| {
            left.join_foreign(
                right,
                |_, value| Some(checked(*value) % 4),
                |_, left, right| left + 5 * right,
            )
        },
        |left, right| {
            left.left_join_foreign(
                right,
                |_, value| Some(value % 7).filter(|key| *key < 5),
                |_, left, _| checked(*left),
            )
        },
    ];
    for seed in 0..48 {
        let mut random = Rng::with_seed(seed);
        let draw = |builder: &Builder| {
            let rows =
                derivations[seed as usize % 6](&builder.table("left"), &builder.table("right"));
            let groups = rows.group_by(|key, value| (key % 2, checked(value)));
            show(&groups.aggregate(
                || 0,
                |_, value, sum| *sum += value,
                |_, value, sum| *sum -= value,
            ));
        };
        let (mut driver, mut model) = (start(draw, &mut random), start(draw, &mut random));
        for timestamp in 0..60 {
            let (side, key, value) = (
                ["left", "right"][random.usize(0..2)],
                random.i64(0..4),
                random.i64(1..50),
            );
            let kept = Some(value).filter(|&value| side == "right" || !is_faulty(value));
            driver
                .enqueue(&numbers(side), &Record::new(key, value, timestamp))
                .unwrap();
            model
                .enqueue(&Topic::new(side), &Record::new(key, kept, timestamp))
                .unwrap();
            if random.u32(0..3) == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        // A group that has emptied differs from one that never was.
        let sums = |driver| {
            results(driver)
                .into_iter()
                .filter(|(_, sum)| *sum != 0)
                .collect::<Vec<_>>()
        };
        assert_eq!(sums(&mut driver), sums(&mut model), "seed {seed}");
    }
}
