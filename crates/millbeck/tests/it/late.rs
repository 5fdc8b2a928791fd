//! Records whose time is wrong: late ones are kept, and those from the future are refused.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use millbeck::log::partition_for_key;
use millbeck::*;

use crate::support::{ms, stumble};
use crate::windowing::{disordered, input, results, send, write};

fn kept() -> Topic<i64, i64> {
    Topic::new("kept")
}

fn options(draw: impl FnOnce(&Builder)) -> TestOptions {
    let builder = Builder::new();
    draw(&builder);
    TestDriver::options(&builder.build().unwrap()).configure(|it| it.late_topic("kept"))
}

fn header<K, V>(record: &Record<K, V>, name: &str) -> String {
    String::from_utf8_lossy(record.headers.last(name).unwrap_or_default()).into_owned()
}

fn place<K, V>(record: &Record<K, V>, prefix: &str) -> String {
    let parts = ["topic", "partition", "offset"];
    parts
        .map(|part| header(record, &format!("{prefix}.{part}")))
        .join(" ")
}

fn tumbling() -> TimeWindows {
    TimeWindows::tumbling(ms(10), ms(2))
}

#[test]
fn each_late_record_is_kept_once_with_its_place() {
    for seed in 0..10 {
        let mut random = Rng::with_seed(seed);
        let partitions = random.u32(1..=3);
        let draw = |builder: &Builder| {
            write(
                &builder
                    .stream(input())
                    .group_by_key()
                    .windowed_by(tumbling())
                    .count(),
            );
        };
        let mut driver = options(draw).partitions(partitions).start().unwrap();
        let (mut times, mut offsets, mut expected) = ([0; 3], [0; 3], Vec::new());
        for record in disordered(&mut random, 15) {
            let partition = partition_for_key(&record.key.to_be_bytes(), partitions) as usize;
            times[partition] = record.timestamp.max(times[partition]);
            if record.timestamp / 10 * 10 + 12 <= times[partition] {
                let place = format!("input {partition} {}", offsets[partition]);
                expected.push((record.value, record.key, record.timestamp, place));
            }
            offsets[partition] += 1;
            driver.enqueue(&input(), &record).unwrap();
            if random.u8(0..10) == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        let found = driver.read(&kept()).unwrap().into_iter();
        let found = found.map(|it| {
            (
                it.value,
                it.key,
                it.timestamp,
                place(&it, "__millbeck.late"),
            )
        });
        let mut found: Vec<_> = found.collect();
        found.sort();
        assert!(!expected.is_empty());
        assert_eq!(found, expected, "seed {seed}");
    }
}

#[test]
fn every_operator_that_drops_late_records_keeps_them() {
    let draw = |builder: &Builder| {
        let (stream, others) = (
            builder.stream(input()),
            builder.stream::<i64, i64>("others"),
        );
        let groups = stream.group_by_key();
        groups.windowed_by(tumbling()).count().named("tumbling");
        groups
            .windowed_by(SlidingWindows::new(ms(10), ms(0)))
            .count()
            .named("sliding");
        groups
            .windowed_by(SessionWindows::new(ms(10), ms(0)))
            .count()
            .named("sessions");
        stream
            .join(&others, JoinWindows::new(ms(10), ms(0)), |_, _, _| 0)
            .named("join");
        let rows = stream.map_values(|_, value| Some(value)).to_table();
        rows.versioned(ms(10)).named("versions");
        let recent = rows.versioned(ms(1_000_000)).named("recent");
        recent.group_by(|_, value| (0_i64, value)).count();
        let own = stream.transform_values::<i64>(|record, forward| {
            if record.timestamp < 10 {
                forward.count_drop(DropReason::Late);
            }
            Ok(())
        });
        own.named("own");
    };
    let mut driver = options(draw)
        .emission(Emission::EveryUpdate)
        .start()
        .unwrap();
    driver.send(&input(), 1, 7, 500_000).unwrap();
    driver.send(&input(), 1, 8, 3).unwrap();
    let found = driver.read(&kept()).unwrap();
    assert_eq!(driver.metrics().dropped[&DropReason::Late], 7);
    assert!(
        found
            .iter()
            .all(|it| (it.key, it.value, it.timestamp) == (1, 8, 3))
    );
    let operators = found
        .iter()
        .map(|it| header(it, "__millbeck.late.operator"));
    let expected = [
        "tumbling",
        "sliding",
        "sessions",
        "join",
        "versions",
        "own",
        "group-by #1 below recent",
    ];
    assert_eq!(
        BTreeSet::from_iter(operators),
        expected.map(String::from).into()
    );
}

#[test]
fn after_shuffles_the_original_is_kept_if_that_is_asked_for() {
    for keeps_originals in [false, true] {
        let draw = |builder: &Builder| {
            let moved = builder
                .stream(input())
                .map(|key, value| (key + 1, value * 10))
                .repartition(None);
            let groups = moved.group_by(|key, _| key + 1).windowed_by(tumbling());
            write(&groups.aggregate(|| 0_i64, |_, value, _| assert_ne!(*value, 0)));
        };
        let options = options(draw).partitions(2).configure(|settings| {
            let settings = settings.on_processing_error(OnError::dead_letter("failed"));
            settings.keep_originals(keeps_originals)
        });
        let mut driver = options.start().unwrap();
        let headers = Headers::from_iter([("trace", Some("abc"))]);
        for (value, timestamp) in [(1, 50), (2, 3), (0, 50)] {
            let headers = headers.clone();
            let record = Record {
                headers,
                ..Record::new(1, value, timestamp)
            };
            driver.enqueue(&input(), &record).unwrap();
            driver.run().unwrap();
        }
        let [late] = &driver.read(&kept()).unwrap()[..] else {
            panic!("one is late")
        };
        let [failed] = &driver.read(&Topic::<i64, i64>::new("failed")).unwrap()[..] else {
            panic!("one fails")
        };
        assert_eq!(header(late, "trace"), "abc");
        if keeps_originals {
            let partition = partition_for_key(&1_i64.to_be_bytes(), 2);
            assert_eq!((late.key, late.value, failed.key), (1, 2, 1));
            assert_eq!(
                place(late, "__millbeck.late"),
                format!("input {partition} 1")
            );
            assert_eq!(
                place(failed, "__streams.errors"),
                format!("input {partition} 2")
            );
        } else {
            assert_eq!((late.key, late.value, failed.key), (3, 20, 3));
        }
        assert_eq!(
            driver.read(&crate::windowing::output()).unwrap()[0].headers,
            headers
        );
    }
}

#[test]
fn a_late_result_that_has_no_input_record_is_kept_as_it_came() {
    let draw = |builder: &Builder| {
        let sums = builder
            .stream(input())
            .group_by_key()
            .reduce(|_, value, sum| *sum += value);
        sums.to_stream()
            .group_by_key()
            .windowed_by(tumbling())
            .count();
    };
    let mut driver = options(draw).start().unwrap();
    driver.send(&input(), 1, 7, 50).unwrap();
    driver.send(&input(), 2, 8, 3).unwrap();
    let [late] = &driver.read(&kept()).unwrap()[..] else {
        panic!("one is late")
    };
    assert_eq!((late.key, late.value, late.timestamp), (2, 8, 3));
    assert_eq!(place(late, "__millbeck.late"), " 0 -1");
}

#[test]
fn a_late_update_of_a_suppression_is_kept_under_its_key_on_topics() {
    let draw = |builder: &Builder| {
        let windows = TimeWindows::hopping(ms(100), ms(50), ms(0));
        let groups = builder.stream(input()).group_by_key();
        let delayed =
            (groups.windowed_by(windows).count()).suppress(Suppress::until_time_limit(ms(200)));
        delayed.suppress(Suppress::until_window_closes());
    };
    let options = options(draw).emission(Emission::EveryUpdate);
    let mut driver = options.start().unwrap();
    // The first key's update at 120 is let go before the second's at 99, and closes its first window.
    for (key, timestamp) in [(1, 50), (2, 99), (1, 120), (3, 251), (3, 400)] {
        driver.send(&input(), key, 0, timestamp).unwrap();
    }
    let keys = WindowedCodec::time(DataCodec::<i64>::default(), ms(100));
    let kept = Topic::with_codecs("kept", keys, DataCodec::<i64>::default());
    let [late] = &driver.read(&kept).unwrap()[..] else {
        panic!("one is late")
    };
    let window = Window { start: 0, end: 100 };
    assert_eq!((&late.key, late.value), (&Windowed { key: 2, window }, 1));
}

#[test]
fn a_final_result_that_is_lost_to_retention_is_noted_too() {
    let draw = |builder: &Builder| {
        let groups = builder.stream(input()).group_by_key();
        let windows = groups.windowed_by(tumbling());
        windows.emit_final_if_retained().count();
    };
    let mut driver = options(draw).start().unwrap();
    driver.send(&input(), 1, 7, 5).unwrap();
    driver.send(&input(), 1, 8, 1000).unwrap();
    assert_eq!(driver.metrics().dropped, [(DropReason::Late, 1)].into());
    let kept = Topic::<Option<i64>, Option<i64>>::new("kept");
    let [late] = &driver.read(&kept).unwrap()[..] else {
        panic!("one is late")
    };
    assert_eq!((late.key, late.value), (None, None));
}

#[test]
fn a_late_topic_that_is_an_input_is_refused() {
    let options = options(|builder| drop(builder.stream(kept())));
    let error = options.start().err().unwrap().to_string();
    assert!(error.contains("`kept` would get its own"), "{error}");
}

fn limited(source: Source<i64, i64>, policy: OnError) -> TestDriver {
    let draw = |builder: &Builder| {
        let groups = builder.stream(source).group_by(|key, _| *key);
        write(&groups.windowed_by(tumbling()).emit_final().count());
    };
    let limit = |settings: Settings| settings.max_time_ahead(ms(100)).on_decoding_error(policy);
    let mut driver = options(draw)
        .partitions(2)
        .configure(limit)
        .start()
        .unwrap();
    driver.advance_wall_clock(ms(1000));
    driver
}

#[test]
fn a_record_from_the_future_goes_to_the_policy_and_closes_nothing() {
    let mut driver = limited(input().into(), OnError::dead_letter("wrong"));
    for timestamp in [1000, 1101, i64::MAX, 1001] {
        send(&mut driver, 1, timestamp);
        driver.crash_and_recover().unwrap();
    }
    assert_eq!(results(&mut driver), [""; 0]);
    assert_eq!(send(&mut driver, 1, 1100), ["1@1000/1010=2"]);
    assert_eq!(
        driver.metrics().dropped,
        [(DropReason::BadTimestamp, 2)].into()
    );
    let letters = driver.read(&Topic::<i64, i64>::new("wrong")).unwrap();
    assert_eq!(
        Vec::from_iter(letters.iter().map(|it| it.value)),
        [1101, i64::MAX]
    );

    let error = limited(input().into(), OnError::Fail)
        .send(&input(), 1, 0, 1500)
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("1500 is 500 ms ahead of the wall clock, and the limit is 100 ms"),
        "{error}"
    );
}

#[test]
fn a_source_can_have_a_limit_of_its_own_and_a_shuffle_has_none() {
    let mut driver = limited(
        Source::from(input()).max_time_ahead(Duration::MAX),
        OnError::Fail,
    );
    send(&mut driver, 1, 5000);
    assert_eq!(send(&mut driver, 1, 6000), ["1@5000/5010=1"]);
}

#[test]
fn a_global_table_has_no_limit_whoever_sets_one() {
    let (builder, rows) = (Builder::new(), Topic::<i64, Option<i64>>::new("rows"));
    let source = Source::from(&rows).max_time_ahead(ms(100));
    let table = builder.global_table(source).queryable();
    let options = TestDriver::options(&builder.build().unwrap());
    let options = options.configure(|settings| settings.max_time_ahead(ms(100)));
    let mut driver = options.start().unwrap();
    driver.send(&rows, 1, Some(7), 5000).unwrap();
    assert_eq!(driver.store(&table).value(&1).unwrap(), Some(7));
}
