//! Policies, dead letters, and what errors say.

use std::sync::{Arc, Mutex};

use millbeck::*;

use crate::support::ms;

pub(crate) fn numbers(name: &str) -> Topic<i64, i64> {
    Topic::new(name)
}

pub(crate) fn letters() -> Topic<Option<Vec<u8>>, Option<Vec<u8>>> {
    Topic::new("letters")
}

pub(crate) fn values<K: 'static, V: 'static>(
    driver: &mut TestDriver,
    topic: &Topic<K, V>,
) -> Vec<V> {
    driver
        .read(topic)
        .unwrap()
        .into_iter()
        .map(|record| record.value)
        .collect()
}

pub(crate) fn start(builder: Builder, configure: impl FnOnce(Settings) -> Settings) -> TestDriver {
    TestDriver::options(&builder.build().unwrap())
        .configure(configure)
        .start()
        .unwrap()
}

pub(crate) fn header<K, V>(letter: &Record<K, V>, name: &str) -> Option<String> {
    let mut headers = letter.headers.iter();
    let (_, value) = headers
        .find(|(other, _)| *other == format!("__streams.errors.{name}"))
        .unwrap();
    value.map(|value| String::from_utf8(value.to_vec()).unwrap())
}

fn not_13(value: i64) -> i64 {
    assert!(value != 13, "unlucky");
    value
}

fn to_letters(settings: Settings) -> Settings {
    let policy = OnError::dead_letter("letters");
    let settings = settings
        .on_decoding_error(policy.clone())
        .on_processing_error(policy.clone());
    settings.on_producing_error(policy)
}

#[test]
fn a_failure_names_its_record_and_operator() {
    let check = |draw: fn(Stream<i64, i64>), expected: &str| {
        let builder = Builder::new();
        draw(builder.stream("in").map_values(|_, value| value));
        let mut driver = start(builder, |settings| settings);
        driver.send(&numbers("in"), 1, 1, 0).unwrap();
        let error = driver.send(&numbers("in"), 1, 13, 0).unwrap_err();
        assert_eq!(error.to_string(), format!("test stopped: {expected}"));
    };
    check(
        |stream| stream.map_values(|_, value| not_13(value)).to("out"),
        "at offset 1 of in-0: in `map-values #2 below in`: panicked: unlucky",
    );
    check(
        |stream| {
            stream
                .try_map(|key, value| Ok((key, i64::from(i8::try_from(value * 10)?))))
                .named("narrow")
                .to("out")
        },
        "at offset 1 of in-0: in `narrow`: `try_map` failed: out of range integral type conversion attempted",
    );
    check(
        |stream| {
            drop(
                stream
                    .group_by_key()
                    .aggregate(|| 0, |_, value, sum| *sum += not_13(*value)),
            )
        },
        "at offset 1 of in-0: in `in-aggregate`: panicked: unlucky",
    );
    check(
        |stream| {
            stream.to(Sink::from("out")
                .partitioner(|_, record, _| Partitions::One((record.value / 2_i64) as u32)))
        },
        "at offset 1 of in-0: in `sink to out`: cannot write a record: `out` has 1 partitions, so none is number 6",
    );
    check(
        |stream| {
            let latest = stream
                .map_values(|_, value| Some(value))
                .to_table()
                .stored();
            latest.map_values(|_, value| not_13(value)).named("late");
        },
        "in `late`: panicked: unlucky",
    );
}

#[test]
fn a_dead_letter_is_the_raw_record_and_then_its_reasons() {
    let builder = Builder::new();
    builder.stream(numbers("in")).to("out");
    let mut driver = start(builder, to_letters);
    let mut record = Record::new(7_i64, "bad".to_owned(), 55);
    record.headers.push("trace", Some(b"t"));
    driver.send(&numbers("in"), 1, 1, 0).unwrap();
    driver.enqueue(&Topic::new("in"), &record).unwrap();
    driver.send(&numbers("in"), 2, 2, 0).unwrap();

    assert_eq!(values(&mut driver, &numbers("out")), [1, 2]);
    let [letter] = &driver.read(&letters()).unwrap()[..] else {
        panic!("expected one letter")
    };
    assert_eq!(letter.key.as_deref(), Some(&7_i64.to_be_bytes()[..]));
    assert_eq!(
        (letter.value.as_deref(), letter.timestamp),
        (Some(&b"bad"[..]), 55)
    );
    let message = "cannot decode the value: an i64 takes 8 bytes, not 3";
    let headers = [
        ("trace", "t"),
        ("__streams.errors.exception", "millbeck::Error::Decode"),
        ("__streams.errors.message", message),
        (
            "__streams.errors.stacktrace",
            &format!("at offset 1 of in-0: in `source in`: {message}"),
        ),
        ("__streams.errors.topic", "in"),
        ("__streams.errors.partition", "0"),
        ("__streams.errors.offset", "1"),
    ];
    assert_eq!(
        letter.headers,
        headers
            .iter()
            .map(|&(name, value)| (name, Some(value)))
            .collect()
    );
    assert_eq!(
        driver.metrics().dropped,
        [(DropReason::Undecodable, 1)].into()
    );
}

#[test]
fn a_skipped_failure_spares_other_branches_and_other_results() {
    let builder = Builder::new();
    let stream = builder
        .stream(numbers("in"))
        .flat_map_values(|_, value| [value, value + 1]);
    stream.map_values(|_, value| not_13(value)).to("picky");
    stream.to("all");
    let mut driver = start(builder, |settings| {
        settings.on_processing_error(OnError::Skip)
    });
    driver.send(&numbers("in"), 1, 13, 0).unwrap();
    assert_eq!(values(&mut driver, &numbers("picky")), [14]);
    assert_eq!(values(&mut driver, &numbers("all")), [13, 14]);
    assert_eq!(driver.metrics().dropped, [(DropReason::Failed, 1)].into());
}

#[test]
fn a_callback_sees_the_raw_record_and_decides() {
    let (builder, seen) = (Builder::new(), Arc::new(Mutex::new(Vec::new())));
    builder
        .stream(numbers("in"))
        .filter(|_, value| not_13(*value) > 0)
        .named("luck")
        .to("out");
    let notes = seen.clone();
    let policy = OnError::ask(move |failure| {
        let (partition, raw) = failure.input.unwrap();
        let note = format!(
            "{:?} {} {partition} {:?} {}",
            failure.stage,
            failure.operator,
            raw.value.unwrap()[7],
            failure.error
        );
        notes.lock().unwrap().push(note);
        match raw.offset {
            0 => OnError::Skip,
            1 => OnError::dead_letter("out"),
            _ => OnError::dead_letter("nowhere"),
        }
    });
    let mut driver = start(builder, |settings| settings.on_processing_error(policy));
    (0..2).for_each(|key| driver.send(&numbers("in"), key, 13, 0).unwrap());
    assert_eq!(
        *seen.lock().unwrap(),
        ["Processing luck in-0 13 panicked: unlucky"; 2]
    );
    assert_eq!(values(&mut driver, &numbers("out")), [13]);
    assert_eq!(
        driver
            .send(&numbers("in"), 2, 13, 0)
            .unwrap_err()
            .to_string(),
        "test stopped: at offset 2 of in-0: in `luck`: panicked: unlucky; handling that failed too: \
         cannot write a record: the topic `nowhere` does not exist"
    );
}

#[test]
fn a_source_overrides_the_application() {
    let builder = Builder::new();
    let strict = builder.stream(Source::from(numbers("strict")).on_processing_error(OnError::Fail));
    builder
        .stream(numbers("in"))
        .merge(&strict)
        .map_values(|_, value| not_13(value));
    let mut driver = start(builder, |settings| {
        settings.on_processing_error(OnError::Skip)
    });
    driver.send(&numbers("in"), 1, 13, 0).unwrap();
    let error = driver.send(&numbers("strict"), 1, 13, 0).unwrap_err();
    assert!(error.to_string().contains("of strict-0"), "{error}");
}

#[test]
fn a_stores_error_is_never_skipped() {
    let builder = Builder::new();
    builder.stream::<String, i64>("in").group_by_key().count();
    let mut driver = start(builder, to_letters);
    let error = driver
        .send(&Topic::new("in"), "k".repeat(1 << 20), 1_i64, 0)
        .unwrap_err();
    assert!(error.to_string().contains("too long to store"), "{error}");
}

#[test]
fn a_skipped_panic_hides_no_failure_below() {
    let builder = Builder::new();
    let stream = builder
        .stream(numbers("in"))
        .transform_values(|record, forward| {
            forward.send(record);
            panic!("afterwards")
        });
    stream.to(Sink::from(numbers("out")).partitioner(|_, _, _| Partitions::One(5)));
    let mut driver = start(builder, |settings| {
        settings.on_processing_error(OnError::Skip)
    });
    let error = driver.send(&numbers("in"), 1, 1, 0).unwrap_err();
    assert!(error.to_string().contains("none is number 5"), "{error}");
}

#[test]
fn a_held_result_that_fails_blames_no_record_and_loses_no_other() {
    for emit_final in [false, true] {
        let builder = Builder::new();
        let mut windows = builder
            .stream(numbers("in"))
            .group_by_key()
            .windowed_by(TimeWindows::tumbling(ms(10), ms(0)));
        if emit_final {
            windows = windows.emit_final();
        }
        let sums = windows
            .aggregate(|| 0, |_, value, sum| *sum += value)
            .to_stream();
        sums.map(|key, sum| (key.key, not_13(sum.unwrap())))
            .filter(|_, sum| *sum > 0)
            .to("out");
        let mut driver = start(builder, to_letters);
        for (key, value, timestamp) in [(1, 12, 0), (2, 13, 0), (3, 14, 0), (4, 0, 10)] {
            driver
                .enqueue(&numbers("in"), &Record::new(key, value, timestamp))
                .unwrap();
        }
        driver.run().unwrap();
        assert_eq!(values(&mut driver, &numbers("out")), [12, 14]);
        let [letter] = &driver.read(&letters()).unwrap()[..] else {
            panic!("expected one letter")
        };
        assert_eq!(
            (&letter.key, &letter.value, header(letter, "topic")),
            (&None, &None, None)
        );
        assert_eq!(header(letter, "offset").unwrap(), "-1");
    }
}

#[test]
fn a_stream_join_goes_on_past_a_pair_that_fails() {
    let builder = Builder::new();
    let (left, right) = (
        builder.stream(numbers("left")),
        builder.stream(numbers("right")),
    );
    let join = |_: &i64, left: &i64, right: Option<&i64>| not_13(left + right.unwrap_or(&0));
    left.left_join(&right, JoinWindows::new(ms(5), ms(0)), join)
        .to("out");
    let mut driver = start(builder, to_letters);
    for (topic, key, value, timestamp) in [
        ("right", 1, 3, 0),
        ("left", 1, 10, 1), // Fails with its one partner, and is matched all the same.
        ("right", 1, 4, 2),
        ("left", 2, 13, 3), // Fails when its window closes.
        ("left", 3, 20, 3),
        ("right", 9, 0, 100),
    ] {
        driver.send(&numbers(topic), key, value, timestamp).unwrap();
    }
    assert_eq!(values(&mut driver, &numbers("out")), [14, 20]);
    let topics: Vec<_> = driver
        .read(&letters())
        .unwrap()
        .iter()
        .map(|letter| header(letter, "topic"))
        .collect();
    assert_eq!(topics, [Some("left".to_owned()), None]);
}

#[test]
fn a_source_cannot_take_its_own_dead_letters() {
    let builder = Builder::new();
    builder.stream(letters());
    let options = TestDriver::options(&builder.build().unwrap()).configure(to_letters);
    assert!(
        options
            .start()
            .err()
            .unwrap()
            .to_string()
            .contains("its own dead letters")
    );
}
