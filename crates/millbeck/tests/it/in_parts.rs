//! Aggregating before a shuffle saves records, and changes no result.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use fastrand::Rng;
use millbeck::*;

use crate::support::{fold, ms, script};

fn input() -> Topic<String, i64> {
    Topic::new("input")
}

fn output() -> Topic<String, Option<i64>> {
    Topic::new("output")
}

fn regrouped(builder: &Builder) -> GroupedStream<String, i64> {
    builder.stream(input()).group_by(|key, _| key.clone())
}

/// A sum's `merge`, which counts its calls.
fn merge(calls: &Arc<AtomicUsize>) -> impl Fn(&String, &mut i64, &i64) + use<> {
    let calls = calls.clone();
    move |_, sum, part| {
        calls.fetch_add(1, SeqCst);
        *sum += part;
    }
}

#[test]
fn the_same_records_are_late_and_the_same_results_come_out() {
    let (merges, mut late) = (Arc::default(), 0);
    for seed in 0..80 {
        println!("seed {seed}");
        let [whole, in_parts] = [false, true].map(|is_in_parts| {
            let (builder, mut random) = (Builder::new(), Rng::with_seed(seed));
            let (size, grace) = (random.i64(1..30), random.i64(0..20));
            let windows = TimeWindows::hopping(ms(size), ms(random.i64(1..=size)), ms(grace));
            let mut windowed = regrouped(&builder).windowed_by(windows.offset(ms(3)));
            if random.bool() {
                windowed = windowed.emit_final();
            }
            let add = |_: &String, value: &i64, sum: &mut i64| *sum += value;
            let sums = match is_in_parts {
                true => windowed.aggregate_in_parts(|| 0, add, merge(&merges)),
                false => windowed.aggregate(|| 0, add),
            };
            let named = |it: &Windowed<String>, _: &_| format!("{}@{}", it.key, it.window.start);
            sums.to_stream().select_key(named).to(output());
            let options = TestDriver::options(&builder.build().unwrap());
            let mut driver = options.emission(Emission::Coalesced).start().unwrap();
            for time in 40..440 {
                let (key, time) = (random.u8(..3).to_string(), time - random.i64(0..40));
                let record = Record::new(key, random.i64(1..100), time);
                driver.enqueue(&input(), &record).unwrap();
                if random.u8(..50) == 0 {
                    driver.run().unwrap();
                }
            }
            driver.close_windows().unwrap();
            (driver.read(&output()).unwrap(), driver.metrics().dropped)
        });
        late += whole.1.get(&DropReason::Late).unwrap_or(&0);
        assert_eq!(in_parts, whole);
    }
    let merges = merges.load(SeqCst);
    assert!(merges > 1000 && late > 1000, "{merges} {late}");
}

/// How many parts are merged when one key has ten records, which must come to their sum.
fn merges_of(
    configure: fn(Settings) -> Settings,
    below: fn(&Builder, Table<String, i64>) -> Table<String, i64>,
) -> usize {
    let (builder, merges) = (Builder::new(), Arc::default());
    let add = |_: &String, value: &i64, sum: &mut i64| *sum += value;
    let sums = regrouped(&builder).aggregate_in_parts(|| 0, add, merge(&merges));
    below(&builder, sums).to_stream().to(output());
    let options = TestDriver::options(&builder.build().unwrap()).emission(Emission::Coalesced);
    let mut driver = options.configure(configure).start().unwrap();
    for value in 1..=10 {
        let record = Record::new("a".to_owned(), value, 0);
        driver.enqueue(&input(), &record).unwrap();
    }
    driver.run().unwrap();
    assert_eq!(fold(driver.read(&output()).unwrap())["a"], 55);
    merges.load(SeqCst)
}

#[test]
fn records_go_one_by_one_wherever_each_may_matter() {
    assert_eq!(merges_of(|it| it, |_, sums| sums), 1);
    let settings: [fn(Settings) -> Settings; 3] = [
        |it| it.emission(Emission::EveryUpdate),
        |it| it.on_processing_error(OnError::Skip),
        |it| it.late_topic("late"),
    ];
    assert_eq!(settings.map(|it| merges_of(it, |_, sums| sums)), [0; 3]);
    let shapes: [fn(&Builder, _) -> _; 4] = [
        |_, sums: Table<_, _>| sums.materialized(StoreOptions::default().time_to_live(ms(5))),
        |_, sums| sums.materialized(StoreOptions::default().max_rows(5.try_into().unwrap())),
        |builder, sums| {
            let others = builder.stream::<String, i64>("others");
            others.join_table(&sums, |_, _, sum| *sum).to("joined");
            sums
        },
        |_, sums| {
            let processor = |()| script((), |(), _| Ok(None));
            sums.to_stream().process((), processor);
            sums
        },
    ];
    assert_eq!(shapes.map(|below| merges_of(|it| it, below)), [0; 4]);
}

#[test]
fn a_late_record_is_kept_with_its_own_value() {
    let builder = Builder::new();
    let windowed = regrouped(&builder).windowed_by(TimeWindows::tumbling(ms(10), ms(0)));
    windowed.aggregate_in_parts(|| 0, |_, value, sum| *sum += value, merge(&Arc::default()));
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options
        .configure(|it| it.late_topic("late"))
        .start()
        .unwrap();
    for (value, time) in [(1, 50), (2, 0)] {
        driver.send(&input(), "a".into(), value, time).unwrap();
    }
    let late = driver.read(&Topic::<String, i64>::new("late")).unwrap();
    assert_eq!(Vec::from_iter(late.iter().map(|it| it.value)), [2]);
}

#[test]
fn large_values_do_not_pile_up_until_the_commit() {
    let (builder, largest) = (Builder::new(), Arc::new(AtomicUsize::new(0)));
    let (seen, lengths) = (largest.clone(), builder.stream(input()));
    let texts = lengths.map(|key, length| (key, "x".repeat(length as usize)));
    texts.group_by_key().aggregate_in_parts(
        String::new,
        |_, text, all| *all += text,
        move |_, _, part| _ = seen.fetch_max(part.len(), SeqCst),
    );
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.emission(Emission::Coalesced).start().unwrap();
    for _ in 0..1000 {
        let record = Record::new("a".to_owned(), 10_000, 0);
        driver.enqueue(&input(), &record).unwrap();
    }
    driver.run().unwrap();
    assert!((500_000..1_200_000).contains(&largest.load(SeqCst)));
}

/// A driver that has been given these values of one key, and has yet to run.
fn given(builder: Builder, values: &[i64]) -> TestDriver {
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.emission(Emission::Coalesced).start().unwrap();
    for &value in values {
        let record = Record::new("a".to_owned(), value, 0);
        driver.enqueue(&input(), &record).unwrap();
    }
    driver
}

#[test]
fn a_failure_names_the_record_that_caused_it() {
    for (values, offset) in [([0, 1, 1], 0), ([1, 0, 1], 1), ([1, 1, 0], 2)] {
        let builder = Builder::new();
        let add = |_: &String, value: &i64, sum: &mut i64| *sum += 6 / value;
        regrouped(&builder).aggregate_in_parts(|| 0, add, merge(&Arc::default()));
        let message = given(builder, &values).run().unwrap_err().to_string();
        assert!(message.contains(&format!("offset {offset}")), "{message}");
    }
}

#[test]
fn after_a_null_aggregate_adding_starts_afresh() {
    let builder = Builder::new();
    let add = |_: &String, value: &i64, sum: &mut Option<i64>| {
        *sum = Some(sum.unwrap() + value).filter(|&sum| sum != 0);
    };
    let merge = move |key: &_, sum: &mut _, part: &Option<i64>| add(key, &part.unwrap_or(0), sum);
    let sums = regrouped(&builder).aggregate_in_parts(|| Some(0), add, merge);
    let sums = sums.queryable();
    let mut driver = given(builder, &[1, -1, 5]);
    driver.run().unwrap();
    assert_eq!(
        driver.store(&sums).value(&"a".into()).unwrap(),
        Some(Some(5))
    );
}

#[test]
fn large_aggregates_do_not_pile_up_until_the_commit() {
    let (builder, merges) = (Builder::new(), Arc::new(AtomicUsize::new(0)));
    let counted = merges.clone();
    regrouped(&builder).aggregate_in_parts(
        || "x".repeat(2 << 20),
        |_, _, _| (),
        move |_, _, _| _ = counted.fetch_add(1, SeqCst),
    );
    given(builder, &[1; 6]).run().unwrap();
    assert_eq!(merges.load(SeqCst), 3);
}
