//! Dropping repeated records, beside a plain model.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use millbeck::log::partition_for_key;
use millbeck::*;

use crate::support::{ms, random_driver, stumble};

const PERIOD: i64 = 30;

type Event = Record<i64, Option<i64>>;

fn events(name: &str) -> Topic<i64, Option<i64>> {
    Topic::new(name)
}

/// Those of one task's records that pass.
fn firsts(all: &[Event], identity: fn(&Event) -> Option<(i64, i64)>) -> Vec<Event> {
    let (mut passed, mut now) = (Vec::<Event>::new(), 0);
    for event in all {
        let Some(own) = identity(event) else {
            passed.push(event.clone());
            continue;
        };
        now = event.timestamp.max(now);
        let is_repeated = |other: &Event| {
            let is_near = (other.timestamp - event.timestamp).abs() < PERIOD;
            identity(other) == Some(own) && is_near && other.timestamp + PERIOD > now
        };
        if !passed.iter().any(is_repeated) {
            passed.push(event.clone());
        }
    }
    passed
}

#[test]
fn a_record_passes_unless_one_like_it_has_passed_within_the_period() {
    let builder = Builder::new();
    let input = builder.stream(events("in"));
    input.deduplicate(ms(PERIOD)).to("by-key");
    let by_value = input.deduplicate_by(ms(PERIOD), |_, value| *value);
    by_value.named("by-value").to("by-value");
    let topology = builder.build().unwrap();
    for seed in 0..9 {
        let (mut random, partitions) = (Rng::with_seed(seed), seed as u32 % 3 + 1);
        let options = TestDriver::options(&topology).partitions(partitions);
        let mut driver = options.start().unwrap();
        let task_of = |event: &Event| partition_for_key(&event.key.to_be_bytes(), partitions);
        let (mut tasks, mut now) = (BTreeMap::<u32, Vec<Event>>::new(), 59_800);
        for _ in 0..120 {
            now += random.i64(0..6);
            let time = now - random.i64(0..50) * i64::from(random.u8(0..4) == 0);
            let value = Some(random.i64(0..3)).filter(|value| *value > 0);
            let event = Record::new(random.i64(0..4), value, time);
            driver.enqueue(&events("in"), &event).unwrap();
            tasks.entry(task_of(&event)).or_default().push(event);
            if random.u8(0..4) == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        let mut check = |name, identity| {
            let wanted: Vec<_> = tasks.values().flat_map(|it| firsts(it, identity)).collect();
            let mut passed = driver.read(&events(name)).unwrap();
            passed.sort_by_key(task_of);
            assert_eq!(passed, wanted, "{name}, seed {seed}");
        };
        check("by-key", |event| Some((event.key, 0)));
        check("by-value", |event| Some((event.key, event.value?)));
    }
}

#[test]
fn a_partition_that_runs_ahead_does_not_let_the_others_duplicates_through() {
    let builder = Builder::new();
    let by_id = builder.stream(events("in")).select_key(|_, id| *id);
    by_id.deduplicate(ms(PERIOD)).to("out");
    let topology = builder.build().unwrap();
    for seed in 0..4 {
        let mut random = Rng::with_seed(seed);
        let options = TestDriver::options(&topology).partitions(3);
        let mut driver = options.memory_bytes(64 << 10).start().unwrap();
        // An id comes back every 50 ms, each time from three senders.
        for (number, _) in (0..1500).flat_map(|number| [(number, ()); 3]) {
            let event = Record::new(random.i64(..), Some(number % 5), 10 * number);
            driver.enqueue(&events("in"), &event).unwrap();
        }
        (0..4).for_each(|_| stumble(&mut driver, &mut random));
        driver.run().unwrap();
        let passed = driver.read(&events("out")).unwrap();
        let mut times: Vec<_> = passed.iter().map(|event| event.timestamp / 10).collect();
        times.sort_unstable();
        assert!(times.into_iter().eq(0..1500), "seed {seed}");
    }
}

#[test]
fn duplicates_are_counted_and_null_keys_are_never_alike() {
    let [input, output] = ["in", "out"].map(Topic::<Option<i64>, i64>::new);
    let builder = Builder::new();
    (builder.stream(&input).deduplicate(Duration::MAX)).to(&output);
    let mut driver = random_driver(&builder.build().unwrap(), &mut Rng::with_seed(1));
    for (key, time) in [(None, 5), (None, 5), (Some(1), 5), (Some(1), 1 << 60)] {
        driver.send(&input, key, 0, time).unwrap();
        driver.lose_state_and_recover().unwrap();
    }
    assert_eq!(driver.read(&output).unwrap().len(), 3);
    let dropped = [(DropReason::Duplicate, 1)].into();
    assert_eq!(driver.metrics().dropped, dropped);

    let builder = Builder::new();
    builder.stream(&input).deduplicate(Duration::ZERO);
    let error = builder.build().err().unwrap().to_string();
    assert!(error.contains("at least a millisecond"), "{error}");
}
