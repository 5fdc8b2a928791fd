//! Rankings, against sorting all rows afresh.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::{
    Builder, DropReason, Emission, OnError, Ranked, Record, TestDriver, TimeWindows, Top, Topic,
    Window, Windowed,
};

use crate::support::{fold, ms, random_driver, stumble};

/// A value is `100 * score + tag`, so rows can tie and still be told apart.
fn score(value: &i64) -> Reverse<i64> {
    Reverse(value / 100)
}

#[derive(Debug, Clone, Copy)]
struct Shape {
    count: u32,
    keeps_ties: bool,
}

impl Shape {
    fn random(random: &mut Rng) -> Self {
        Self {
            count: random.u32(1..5),
            keeps_ties: random.bool(),
        }
    }

    fn top(self) -> Top<i64, i64> {
        match self.keeps_ties {
            true => Top::rows(self.count, score).with_ties(),
            false => Top::rows(self.count, score),
        }
    }

    /// Ranks rows that are given in the order in which ties go.
    fn rank<G: Ord + Clone>(
        self,
        rows: impl IntoIterator<Item = (G, i64)>,
    ) -> BTreeMap<Ranked<G>, i64> {
        let mut groups = BTreeMap::<G, Vec<i64>>::new();
        for (group, value) in rows {
            groups.entry(group).or_default().push(value);
        }
        let mut ranks = BTreeMap::new();
        for (key, mut values) in groups {
            values.sort_by_key(score);
            let last = values.get(self.count as usize - 1).map(score);
            for (rank, value) in (1..).zip(values) {
                if rank <= self.count || self.keeps_ties && Some(score(&value)) == last {
                    let key = key.clone();
                    ranks.insert(Ranked { key, rank }, value);
                }
            }
        }
        ranks
    }
}

#[test]
fn a_streams_ranks_are_those_of_all_its_records() {
    let (input, output) = (Topic::new("input"), Topic::new("output"));
    for seed in 0..24 {
        let random = &mut Rng::with_seed(seed);
        let (shape, latest_first) = (Shape::random(random), random.bool());
        let top = match latest_first {
            true => shape.top().latest_first(),
            false => shape.top(),
        };
        let builder = Builder::new();
        let ranks = builder.stream(&input).group_by_key().top(top);
        ranks.to_stream().to(&output);
        let mut driver = random_driver(&builder.build().unwrap(), random);

        let (mut sent, mut updates) = (Vec::new(), Vec::new());
        for tag in 0..90 {
            let (key, value) = (random.i64(0..3), 100 * random.i64(0..3 + tag / 15) + tag);
            sent.insert(if latest_first { 0 } else { sent.len() }, (key, value));
            driver
                .enqueue(&input, &Record::new(key, value, tag))
                .unwrap();
            if tag % 10 == 9 {
                stumble(&mut driver, random);
                driver.run().unwrap();
                updates.extend(driver.read(&output).unwrap());
                let expected = shape.rank(sent.clone());
                assert_eq!(fold(updates.clone()), expected, "seed {seed}, {shape:?}");
            }
        }
    }
}

#[test]
fn a_tables_ranks_follow_its_updates_and_deletions() {
    let (input, output) = (Topic::new("input"), Topic::new("output"));
    for seed in 0..24 {
        let random = &mut Rng::with_seed(seed);
        let shape = Shape::random(random);
        let builder = Builder::new();
        let rows = builder.table::<i64, i64>(&input);
        let ranks = rows.top(|_, value| (value % 3, value), shape.top());
        ranks.to_stream().to(&output);
        let mut driver = random_driver(&builder.build().unwrap(), random);

        let (mut table, mut updates) = (BTreeMap::new(), Vec::new());
        for time in 0..160 {
            let key = random.i64(0..24);
            // The table fills, and then all but empties.
            let value = (random.i64(40..160) > time).then(|| random.i64(0..600));
            match value {
                Some(value) => table.insert(key, value),
                None => table.remove(&key),
            };
            driver
                .enqueue(&input, &Record::new(key, value, time))
                .unwrap();
            if time % 16 == 15 {
                stumble(&mut driver, random);
                driver.run().unwrap();
                updates.extend(driver.read(&output).unwrap());
                let expected = shape.rank(table.values().map(|&value| (value % 3, value)));
                assert_eq!(fold(updates.clone()), expected, "seed {seed}, {shape:?}");
            }
        }
    }
}

#[test]
fn each_window_has_ranks_of_its_own_until_it_expires() {
    const MINUTE: i64 = 60_000;
    let input = Topic::<i64, i64>::new("input");
    let output = Topic::<Windowed<Ranked<i64>>, Option<i64>>::new("output");
    for seed in 0..8 {
        let random = &mut Rng::with_seed(seed);
        let (shape, builder) = (Shape::random(random), Builder::new());
        let windows = TimeWindows::hopping(ms(2 * MINUTE), ms(MINUTE), ms(0));
        let groups = builder.stream(&input).group_by_key().windowed_by(windows);
        let sums = groups.reduce(|_, value, sum| *sum += value);
        let ranks = sums.top_in_windows(|row, sum| (row.key % 2, sum), shape.top());
        ranks.to_stream().to(&output);
        let store = ranks.queryable();
        let mut driver = random_driver(&builder.build().unwrap(), random);

        let mut sums = BTreeMap::new();
        for time in (MINUTE..9 * MINUTE).step_by(3_000) {
            // The last rows come one by one, so that every task sees time at its end.
            let is_last = time >= 9 * MINUTE - 30_000;
            let key = if is_last {
                time / 3_000 % 10
            } else {
                random.i64(0..10)
            };
            let value = random.i64(-200..200);
            for start in [0, MINUTE].map(|back| time - time % MINUTE - back) {
                *sums.entry((start, key)).or_default() += value;
            }
            driver
                .enqueue(&input, &Record::new(key, value, time))
                .unwrap();
            if is_last {
                driver.run().unwrap();
            } else if random.u32(0..20) == 0 {
                stumble(&mut driver, random);
            }
        }

        let rows = sums
            .iter()
            .map(|(&(start, key), &sum)| ((start, key % 2), sum));
        let in_window = |(
            Ranked {
                key: (start, key),
                rank,
            },
            sum,
        )| {
            let (key, end) = (Ranked { key, rank }, start + 2 * MINUTE);
            let window = Window { start, end };
            (Windowed { key, window }, sum)
        };
        let mut expected: BTreeMap<_, _> = shape.rank(rows).into_iter().map(in_window).collect();
        assert_eq!(fold(driver.read(&output).unwrap()), expected, "seed {seed}");
        let kept = driver.store(&store).scan().map(Result::unwrap);
        let kept: BTreeMap<_, _> = kept.map(|row| (row.key, row.value)).collect();
        assert!(kept.keys().all(|key| key.window.start >= 5 * MINUTE));
        expected.retain(|key, _| key.window.start >= 7 * MINUTE || kept.contains_key(key));
        assert_eq!(kept, expected, "seed {seed}");
    }
}

#[test]
fn only_ranks_that_change_are_emitted() {
    let (input, output) = (Topic::new("input"), Topic::new("output"));
    let builder = Builder::new();
    let rows = builder.table::<i64, i64>(&input);
    let ranks = rows.top(|_, value| (0_i64, value), Top::rows(3, score));
    let by_rank = ranks.to_stream().select_key(|key, _| i64::from(key.rank));
    by_rank.to(&output);
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.emission(Emission::EveryUpdate).start().unwrap();

    for (key, value, expected) in [
        (1, Some(900), &[(1, Some(900))][..]),
        (2, Some(500), &[(2, Some(500))]),
        (3, Some(700), &[(2, Some(700)), (3, Some(500))]),
        (4, Some(100), &[]),
        (4, Some(200), &[]),
        (3, Some(701), &[(2, Some(701))]),
        (3, Some(1000), &[(1, Some(1000)), (2, Some(900))]),
        (1, None, &[(2, Some(500)), (3, Some(200))]),
        (4, None, &[(3, None)]),
    ] {
        driver.send(&input, key, value, 0).unwrap();
        let updates = driver.read(&output).unwrap().into_iter();
        let updates: Vec<_> = updates.map(|it| (it.key, it.value)).collect();
        assert_eq!(updates, expected, "{key} became {value:?}");
    }
}

#[test]
fn a_duplicate_that_loses_gives_nothing_and_nulls_are_counted() {
    let input = Topic::<Option<i64>, Option<i64>>::new("input");
    let output = Topic::<Option<i64>, Option<Option<i64>>>::new("output");
    let builder = Builder::new();
    let least = Top::one(|value: &Option<i64>| *value);
    let least = builder.stream(&input).group_by_key().top(least);
    least.to_stream().to(&output);
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();

    let one = Some(1);
    for (key, value) in [(one, Some(5)), (one, Some(5)), (one, None), (None, one)] {
        driver.send(&input, key, value, 0).unwrap();
    }
    let updates = driver.read(&output).unwrap();
    assert_eq!(updates, [Record::new(one, Some(Some(5)), 0)]);
    let reasons = [DropReason::NullKey, DropReason::NullValue];
    assert_eq!(reasons.map(|it| driver.metrics().dropped[&it]), [1, 1]);
}

#[test]
fn a_row_that_cannot_be_ranked_is_absent_if_that_is_skipped() {
    let input = Topic::<i64, Option<String>>::new("input");
    let builder = Builder::new();
    let rows = builder.table(&input);
    let first = rows.top(|_, text| (true, text), Top::one(String::clone));
    let first = first.queryable();
    let options = TestDriver::options(&builder.build().unwrap());
    let too_long = Some("a".repeat(70_000));

    let mut driver = options.clone().start().unwrap();
    let error = driver.send(&input, 1, too_long.clone(), 0).unwrap_err();
    assert!(error.to_string().contains("more than 65000"), "{error}");

    let options = options.configure(|settings| settings.on_processing_error(OnError::Skip));
    let mut driver = options.start().unwrap();
    let text = |text: &str| Some(text.to_owned());
    for (key, value, expected) in [
        (1, text("b"), "b"),
        (2, text("c"), "b"),
        (1, too_long, "c"),
        (1, text("a"), "a"),
    ] {
        driver.send(&input, key, value, 0).unwrap();
        assert_eq!(driver.store(&first).value(&true).unwrap(), text(expected));
    }
    assert_eq!(driver.metrics().dropped[&DropReason::Failed], 1);
}

#[test]
fn a_ranking_of_no_rows_is_refused() {
    let builder = Builder::new();
    let groups = builder.stream::<i64, i64>("input").group_by_key();
    groups.top(Top::rows(0, score));
    let error = builder.build().err().unwrap().to_string();
    assert!(error.contains("from 1 to 10000 rows, not 0"), "{error}");
}

#[test]
fn records_from_several_partitions_are_put_in_time_order() {
    let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    for seed in 0..6 {
        let (random, builder) = (&mut Rng::with_seed(seed), Builder::new());
        let together = builder.stream(&input).select_key(|_, _| 0_i64);
        together.in_time_order(ms(0)).to(&output);
        let mut driver = random_driver(&builder.build().unwrap(), random);
        for time in 0..200 {
            let record = Record::new(random.i64(0..9), time, time);
            driver.enqueue(&input, &record).unwrap();
        }
        stumble(&mut driver, random);
        driver.run().unwrap();
        let values = driver.read(&output).unwrap().into_iter().map(|it| it.value);
        assert_eq!(
            Vec::from_iter(values),
            Vec::from_iter(0..200),
            "seed {seed}"
        );
    }
}
