//! Time without records: idle timeouts, closing windows at the end of input, and processing time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use millbeck::log::ManualClock;
use millbeck::*;

use crate::remote::cluster;
use crate::support::{fold, ms, produce, stumble};
use crate::windowing::{disordered, feed, input, output, results, send, write};

fn tumbling(size_ms: i64) -> TimeWindows {
    TimeWindows::tumbling(ms(size_ms), ms(0))
}

fn options(timeout: Duration, draw: impl FnOnce(&Builder)) -> TestOptions {
    let builder = Builder::new();
    draw(&builder);
    TestDriver::options(&builder.build().unwrap()).configure(|it| it.idle_timeout(timeout))
}

fn final_counts(builder: &Builder) {
    let groups = builder.stream(input()).group_by_key();
    write(&groups.windowed_by(tumbling(10_000)).emit_final().count());
}

fn wait(driver: &mut TestDriver, wait_ms: i64) -> Vec<String> {
    driver.advance_wall_clock(ms(wait_ms));
    driver.run().unwrap();
    results(driver)
}

const NOTHING: [&str; 0] = [];

#[test]
fn time_goes_on_from_the_last_record_and_a_restart_does_not_take_it_back() {
    let mut driver = options(ms(3000), final_counts).start().unwrap();
    assert_eq!(wait(&mut driver, 50_000), NOTHING);
    send(&mut driver, 1, 9000);
    assert_eq!(wait(&mut driver, 2999), NOTHING, "the timeout is not over");
    assert_eq!(wait(&mut driver, 1), ["1@0/10000=1"]);

    driver.crash_and_recover().unwrap();
    send(&mut driver, 1, 9500);
    assert_eq!(driver.metrics().dropped, [(DropReason::Late, 1)].into());
    send(&mut driver, 1, 13_000);
    assert_eq!(wait(&mut driver, 6000), NOTHING, "it is 19,000");
    assert_eq!(wait(&mut driver, 1000), ["1@10000/20000=1"]);
}

#[test]
fn neither_a_backlog_nor_a_restore_is_quiet() {
    for seed in 0..3 {
        let mut random = Rng::with_seed(seed);
        let options = options(ms(0), final_counts).memory_bytes(32 << 10);
        let mut driver = options.start().unwrap();
        for key in 0..6000 {
            let record = Record::new(key % 2000, 0, 5000);
            driver.enqueue(&input(), &record).unwrap();
        }
        let (mut crashes, mut counts) = (0, Vec::new());
        for _ in 0..2000 {
            driver.step().unwrap();
            driver.advance_wall_clock(ms(60_000));
            if crashes < 2 && driver.metrics().records_in > 0 && random.bool() {
                driver.lose_state_and_recover().unwrap();
                crashes += 1;
            }
            counts.extend(results(&mut driver));
            if counts.len() >= 2000 {
                break;
            }
        }
        assert_eq!(crashes, 2);
        assert_eq!(counts.len(), 2000);
        assert!(counts.iter().all(|count| count.ends_with("=3")));
    }
}

#[test]
fn an_outage_is_not_quiet_even_once_it_is_over() {
    let (cluster, clock) = (cluster(), Arc::new(ManualClock::new(0)));
    let runtime = Runtime::in_memory(cluster.clone(), clock.clone()).unwrap();
    let builder = Builder::new();
    let groups = builder.stream::<String, i64>("rows").group_by_key();
    let counts = groups.windowed_by(tumbling(60_000)).emit_final().count();
    counts
        .to_stream()
        .select_key(|key, _| key.key.clone())
        .to("out");
    let settings = Settings::new("app").idle_timeout(ms(1000));
    let application = runtime.start(&builder.build().unwrap(), settings).unwrap();
    let patience = Instant::now() + Duration::from_secs(60);
    let pass = |wait_ms| {
        assert!(Instant::now() < patience);
        clock.advance(wait_ms);
        runtime.settle().unwrap();
        std::thread::sleep(ms(2));
    };
    produce(&runtime, "rows", &["a"]);
    runtime.settle().unwrap();

    *cluster.outages.lock().unwrap() = 3;
    while *cluster.outages.lock().unwrap() > 1 {
        pass(3_600_000);
    }
    *cluster.outages.lock().unwrap() = 0;
    (0..10).for_each(|_| pass(1000));
    produce(&runtime, "rows", &["a"]);
    while application.metrics().records_out == 0 {
        pass(1000);
    }
    let mut consumer = Consumer::<String, i64>::new(runtime.log(), "out").unwrap();
    let first = std::iter::repeat_with(|| consumer.poll().unwrap()).take(9);
    assert_eq!(first.flatten().next().unwrap().value, 2);
}

/// Counts each value in windows of 500 ms, and after a second shuffle adds those up in windows of 2 s.
fn rolled_up(builder: &Builder) {
    let groups = builder.stream(input()).group_by(|_, value| *value);
    let short = groups.windowed_by(TimeWindows::tumbling(ms(500), ms(3000)));
    let counts = short.emit_final().count().to_stream();
    let counts = counts.map(|key, count| (key.key % 2, count.unwrap()));
    let add = |_: &i64, count: &i64, sum: &mut i64| *sum += count;
    let long = counts.group_by_key().windowed_by(tumbling(2000));
    write(&long.emit_final().reduce(add));
}

fn totals(records: &[Record<i64, i64>]) -> Vec<String> {
    let mut totals = BTreeMap::<_, i64>::new();
    for record in records {
        let start = record.timestamp / 2000 * 2000;
        let name = format!("{}@{start}/{}", record.value % 2, start + 2000);
        *totals.entry(name).or_default() += 1;
    }
    let mut totals = Vec::from_iter(totals.iter().map(|(name, sum)| format!("{name}={sum}")));
    totals.sort();
    totals
}

#[test]
fn live_input_with_silences_and_crashes_gives_each_window_once_across_shuffles() {
    for seed in 0..10 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let options = options(ms(random.i64(0..1500)), rolled_up);
        let mut driver = options.partitions(random.u32(1..=3)).start().unwrap();
        let (mut now, mut records) = (0, Vec::new());
        for _ in 0..40 {
            let most_ms = [200, 200, 200, 6000][random.usize(0..4)];
            let wait_ms = random.i64(0..most_ms);
            driver.advance_wall_clock(ms(wait_ms));
            now += wait_ms;
            for _ in 0..random.u32(0..30) {
                driver.step().unwrap();
            }
            match random.u32(0..12) {
                0 => driver.crash_and_recover().unwrap(),
                1 => driver.lose_state_and_recover().unwrap(),
                2..6 => {}
                _ => {
                    records.push(Record::new(random.i64(0..5), random.i64(0..6), now));
                    driver.enqueue(&input(), records.last().unwrap()).unwrap();
                }
            }
        }
        let mut found: Vec<_> = (0..6).flat_map(|_| wait(&mut driver, 6000)).collect();
        found.sort();
        assert_eq!(found, totals(&records));
        assert_eq!(driver.metrics().dropped, [].into());
    }
}

#[test]
fn old_input_whose_partitions_end_far_apart_is_closed_upstream_first() {
    for seed in 0..8 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let is_closed = seed % 2 == 0;
        let timeout = if is_closed { Duration::MAX } else { ms(60_000) };
        let mut driver = options(timeout, rolled_up).partitions(3).start().unwrap();
        // The values drift, so that some are never seen again.
        let record =
            |time: i64| Record::new(random.i64(0..4), time / 30 + random.i64(0..2), time * 300);
        let records: Vec<_> = (0..100).map(record).collect();
        for part in records.chunks(25) {
            part.iter()
                .for_each(|it| driver.enqueue(&input(), it).unwrap());
            stumble(&mut driver, &mut random);
        }
        driver.run().unwrap();
        let mut found = results(&mut driver);
        assert!(found.len() < totals(&records).len());
        for _ in 0..3 {
            match is_closed {
                true => driver.close_windows().unwrap(),
                false => found.extend(wait(&mut driver, 60_000)),
            }
        }
        found.extend(results(&mut driver));
        found.sort();
        assert_eq!(found, totals(&records));
    }
}

#[test]
fn a_window_waits_for_what_an_operator_above_holds_and_not_for_one_beside_it() {
    let draw = |builder: &Builder| {
        let calm = Suppress::until_time_limit(ms(20_000));
        let rows = builder.table(Topic::<i64, Option<i64>>::new("input"));
        let slow = rows.suppress(calm).to_stream().group_by_key();
        write(&slow.windowed_by(tumbling(1000)).emit_final().count());
        let quick = rows.to_stream().group_by_key();
        write(&quick.windowed_by(tumbling(2000)).emit_final().count());
    };
    let mut driver = options(ms(1000), draw).start().unwrap();
    send(&mut driver, 1, 0);
    assert_eq!(wait(&mut driver, 10_000), ["1@0/2000=1"]);
    send(&mut driver, 2, 10_000);
    assert_eq!(wait(&mut driver, 10_000), ["2@10000/12000=1"]);
    let rest: Vec<_> = (0..30).flat_map(|_| wait(&mut driver, 1000)).collect();
    assert_eq!(rest, ["1@0/1000=1", "2@10000/11000=1"]);
}

#[test]
fn closing_gives_the_last_update_of_each_kind_of_window_once() {
    type Draw = fn(GroupedStream<i64, i64>, bool) -> Table<Windowed<i64>, i64>;
    macro_rules! counting {
        ($windows:expr) => {
            |groups, is_final| match is_final {
                true => groups.windowed_by($windows).emit_final().count(),
                false => groups.windowed_by($windows).count(),
            }
        };
    }
    let kinds: [Draw; 4] = [
        counting!(TimeWindows::hopping(ms(30), ms(10), ms(5))),
        counting!(SlidingWindows::new(ms(10), ms(5))),
        counting!(SessionWindows::new(ms(4), ms(5))),
        |groups, is_final| match (groups.windowed_by(tumbling(20)).count(), is_final) {
            (counts, true) => counts.suppress(Suppress::until_window_closes()),
            (counts, false) => counts,
        },
    ];
    for (seed, draw) in (0..8).zip(kinds.iter().cycle()) {
        let run = |is_final| {
            let (builder, mut random) = (Builder::new(), Rng::with_seed(seed));
            write(&draw(builder.stream(input()).group_by_key(), is_final));
            let records = disordered(&mut random, 8);
            let (mut driver, _) = feed(&builder.build().unwrap(), &records, &mut random);
            driver.close_windows().unwrap();
            driver.crash_and_recover().unwrap();
            driver.close_windows().unwrap();
            driver.read(&output()).unwrap()
        };
        let (finals, updates) = (run(true), fold(run(false)));
        assert_eq!(finals.len(), updates.len(), "seed {seed}");
        assert_eq!(fold(finals), updates, "seed {seed}");
    }
}

#[test]
fn closing_goes_no_further_than_it_must() {
    let mut driver = options(Duration::MAX, final_counts).start().unwrap();
    send(&mut driver, 1, 9999);
    driver.close_windows().unwrap();
    assert_eq!(results(&mut driver), ["1@0/10000=1"]);
    send(&mut driver, 1, 9999);
    assert_eq!(send(&mut driver, 1, 10_000), NOTHING);
    assert_eq!(send(&mut driver, 1, 20_000), ["1@10000/20000=1"]);
}

#[test]
fn records_that_wait_in_joins_come_out() {
    let (right, rows) = (
        Topic::<i64, i64>::new("right"),
        Topic::<i64, Option<i64>>::new("rows"),
    );
    let draw = |builder: &Builder| {
        let (left, windows) = (builder.stream(input()), JoinWindows::new(ms(1000), ms(500)));
        let show =
            |_: &i64, left: Option<&i64>, right: Option<&i64>| Some(format!("{left:?}+{right:?}"));
        let pairs = left.outer_join(&builder.stream(&right), windows, show);
        let rows = builder.table(&rows).versioned(ms(60_000));
        let found = left
            .with_grace(ms(3000))
            .left_join_table(&rows, |_, _, row| Some(format!("{row:?}")));
        for results in [pairs, found] {
            results.select_key(|key, _| key.to_string()).to(output());
        }
    };
    for is_closed in [false, true] {
        let mut driver = options(ms(100), draw).partitions(2).start().unwrap();
        send(&mut driver, 1, 5000);
        driver.send(&right, 2, 7, 5000).unwrap();
        driver.send(&rows, 1, Some(9), 4000).unwrap();
        assert_eq!(wait(&mut driver, 1500), NOTHING);
        driver.crash_and_recover().unwrap();
        driver.run().unwrap();
        if is_closed {
            driver.close_windows().unwrap();
        }
        let found = wait(&mut driver, if is_closed { 0 } else { 1500 });
        assert_eq!(found, ["1=Some(5000)+None", "1=Some(9)", "2=None+Some(7)"]);
    }
}

#[test]
fn windows_of_processing_time_follow_the_wall_clock_alone() {
    let (builder, mut random) = (Builder::new(), Rng::with_seed(1));
    let groups = builder.stream(input()).group_by(|_, value| *value % 2);
    let windows = groups.windowed_by(tumbling(2000)).by_processing_time();
    write(&windows.emit_final().count());
    let options = TestDriver::options(&builder.build().unwrap());
    let (mut driver, mut now) = (options.partitions(3).start().unwrap(), 0);
    let (mut arrivals, mut found) = (Vec::new(), Vec::new());
    for value in 0..40 {
        driver
            .send(&input(), value, value, random.i64(0..1 << 40))
            .unwrap();
        arrivals.push(Record::new(0, value, now));
        if random.u8(0..6) == 0 {
            driver.crash_and_recover().unwrap();
        }
        let wait_ms = random.i64(0..900);
        now += wait_ms;
        found.extend(wait(&mut driver, wait_ms));
        found.sort();
        let closed = arrivals.partition_point(|it| it.timestamp < now / 2000 * 2000);
        assert_eq!(found, totals(&arrivals[..closed]));
    }
}
