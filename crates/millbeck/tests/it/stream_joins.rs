//! Joins of two streams.

use fastrand::Rng;
use millbeck::*;

use crate::support::{ms, random_driver, stumble};

/// The values of the two sides. Each record has a value of its own, and 0 stands for no partner.
type Pair = (i64, i64);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Inner,
    Left,
    Outer,
}

fn topic(name: &str) -> Topic<Option<i64>, Option<i64>> {
    Topic::new(name)
}

type Side = Stream<Option<i64>, Option<i64>>;

fn join(left: &Side, right: &Side, kind: Kind, windows: JoinWindows) {
    fn pair(left: Option<&Option<i64>>, right: Option<&Option<i64>>) -> i64 {
        let value = |side: Option<&Option<i64>>| side.map_or(0, |value| value.unwrap());
        value(left) << 32 | value(right)
    }
    let joined = match kind {
        Kind::Inner => left.join(right, windows, |_, l, r| pair(Some(l), Some(r))),
        Kind::Left => left.left_join(right, windows, |_, l, r| pair(Some(l), r)),
        Kind::Outer => left.outer_join(right, windows, |_, l, r| pair(l, r)),
    };
    joined.to("joined");
}

fn start(kind: Kind, windows: JoinWindows) -> TestDriver {
    let builder = Builder::new();
    let [left, right] = ["left", "right"].map(|name| builder.stream(topic(name)));
    join(&left, &right, kind, windows);
    TestDriver::new(&builder.build().unwrap()).unwrap()
}

fn results(driver: &mut TestDriver) -> Vec<(Pair, i64)> {
    let records = driver.read(&Topic::<Option<i64>, i64>::new("joined"));
    let split = |record: Record<_, i64>| {
        let pair = (record.value >> 32, record.value & 0xffff_ffff);
        (pair, record.timestamp)
    };
    records.unwrap().into_iter().map(split).collect()
}

fn send(driver: &mut TestDriver, side: &str, key: i64, value: i64, time: i64) -> Vec<(Pair, i64)> {
    driver
        .send(&topic(side), Some(key), Some(value), time)
        .unwrap();
    results(driver)
}

type Event = Record<Option<i64>, Option<i64>>;

/// Every pair and every lone record, as a nested loop finds them.
fn model(sides: &[Vec<Event>; 2], kind: Kind, before: i64, after: i64) -> Vec<(Pair, i64)> {
    let [left, right] = sides;
    let meet = |l: &Event, r: &Event| {
        l.key.is_some()
            && l.key == r.key
            && (-before..=after).contains(&(r.timestamp - l.timestamp))
    };
    let mut expected = Vec::new();
    for l in left {
        let partners = right.iter().filter(|r| meet(l, r));
        let count = expected.len();
        expected.extend(partners.map(|r| {
            let pair = (l.value.unwrap(), r.value.unwrap());
            (pair, l.timestamp.max(r.timestamp))
        }));
        if kind != Kind::Inner && expected.len() == count {
            expected.push(((l.value.unwrap(), 0), l.timestamp));
        }
    }
    let lone = right.iter().filter(|r| !left.iter().any(|l| meet(l, r)));
    let lone = lone.filter(|_| kind == Kind::Outer);
    expected.extend(lone.map(|r| ((0, r.value.unwrap()), r.timestamp)));
    expected
}

#[test]
fn joins_match_a_nested_loop_through_shuffles_and_crashes() {
    const END: i64 = 1 << 30;
    for seed in 0..36 {
        let mut random = Rng::with_seed(seed);
        let kind = [Kind::Inner, Kind::Left, Kind::Outer][seed as usize % 3];
        // The larger unit spreads the buffers over several segments.
        let unit = [1, 10_000][random.usize(0..2)];
        let [before, after, grace] = [(); 3].map(|()| random.i64(0..6) * unit);
        let builder = Builder::new();
        let [left, right] = ["left", "right"].map(|name| match random.bool() {
            true => builder.stream(topic(name)).select_key(|key, _| *key),
            false => builder.stream(topic(name)),
        });
        let windows = JoinWindows::new(ms(before), ms(grace)).after(ms(after));
        join(&left, &right, kind, windows);
        let mut driver = random_driver(&builder.build().unwrap(), &mut random);

        let mut sides = [Vec::new(), Vec::new()];
        for step in 1..400 {
            let side = random.usize(0..2);
            let key = Some(random.i64(0..12)).filter(|&key| key > 0);
            let event = Record::new(key, Some(step), step / 2 * unit);
            let topic = topic(["left", "right"][side]);
            driver.enqueue(&topic, &event).unwrap();
            sides[side].push(event);
            if random.u32(0..30) == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        // One record for each partition, to close every window.
        (100..130).for_each(|key| {
            driver
                .send(&topic("left"), Some(key), Some(1), END)
                .unwrap()
        });

        let (mut found, mut expected) = (results(&mut driver), model(&sides, kind, before, after));
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected, "seed {seed}");
    }
}

#[test]
fn a_side_that_needs_no_shuffle_does_not_run_ahead_of_one_that_does() {
    for partitions in [1, 3] {
        let builder = Builder::new();
        let left = builder.stream(topic("left")).select_key(|key, _| *key);
        let windows = JoinWindows::new(ms(1), ms(0));
        join(&left, &builder.stream(topic("right")), Kind::Outer, windows);
        let options = TestDriver::options(&builder.build().unwrap());
        let mut driver = options.partitions(partitions).start().unwrap();
        for (side, time) in (1..=6000).flat_map(|time| [("left", time), ("right", time)]) {
            let event = Record::new(Some(time), Some(time), time);
            driver.enqueue(&topic(side), &event).unwrap();
        }
        driver.run().unwrap();
        let found = results(&mut driver);
        assert_eq!(found.len(), 6000);
        assert!(found.iter().all(|((left, right), _)| left == right));
    }
}

#[test]
fn each_unmatched_record_comes_out_as_soon_as_its_window_closes() {
    let mut driver = start(Kind::Left, JoinWindows::new(ms(4), ms(0)));
    let closed = [(1, 10), (2, 12), (3, 14), (4, 15), (5, 17), (6, 19)]
        .map(|(key, time)| send(&mut driver, "left", key, key, time));
    let lone = |value, time| vec![((value, 0), time)];
    assert_eq!(closed[3..], [lone(1, 10), lone(2, 12), lone(3, 14)]);
}

#[test]
fn a_window_includes_its_end_when_the_other_bound_is_zero() {
    let mut driver = start(Kind::Inner, JoinWindows::new(ms(7), ms(0)).before(ms(0)));
    send(&mut driver, "left", 1, 1, 20);
    send(&mut driver, "left", 2, 2, 27);
    assert_eq!(send(&mut driver, "right", 1, 3, 27), [((1, 3), 27)]);

    let mut driver = start(Kind::Inner, JoinWindows::new(ms(0), ms(0)));
    send(&mut driver, "right", 1, 1, 20);
    assert_eq!(send(&mut driver, "left", 1, 2, 20), [((2, 1), 20)]);
}

#[test]
fn an_eager_join_emits_a_lone_record_at_once_and_its_match_too() {
    let mut driver = start(Kind::Outer, JoinWindows::new(ms(5), ms(99)).emit_eagerly());
    assert_eq!(send(&mut driver, "left", 1, 1, 10), [((1, 0), 10)]);
    assert_eq!(send(&mut driver, "right", 1, 2, 12), [((1, 2), 12)]);
    assert_eq!(send(&mut driver, "right", 2, 3, 900), [((0, 3), 900)]);
}

#[test]
fn a_self_join_pairs_a_record_with_itself_once_and_with_a_neighbour_twice() {
    let builder = Builder::new();
    let both = builder.stream(topic("left")).select_key(|key, _| *key);
    join(&both, &both, Kind::Outer, JoinWindows::new(ms(5), ms(0)));
    let topology = builder.build().unwrap();
    assert_eq!(topology.shuffle_count(), 1);
    let mut driver = TestDriver::new(&topology).unwrap();
    assert_eq!(send(&mut driver, "left", 1, 1, 0), [((1, 1), 0)]);
    let pairs = [((2, 1), 3), ((1, 2), 3), ((2, 2), 3)];
    assert_eq!(send(&mut driver, "left", 1, 2, 3), pairs);
    assert_eq!(send(&mut driver, "left", 1, 3, 50), [((3, 3), 50)]);
}

#[test]
fn a_null_value_moves_time_but_releases_nothing_even_across_a_crash() {
    let mut driver = start(Kind::Left, JoinWindows::new(ms(5), ms(0)));
    let mut lone = Record::new(Some(1), Some(1), 0);
    lone.headers.push("trace", Some(b"7"));
    driver.enqueue(&topic("left"), &lone).unwrap();
    driver.send(&topic("right"), Some(1), None, 50).unwrap();
    driver.lose_state_and_recover().unwrap();
    // Its window has ended by that time, so it does not wait.
    assert_eq!(send(&mut driver, "left", 2, 2, 40), [((2, 0), 40)]);
    assert_eq!(driver.metrics().dropped[&DropReason::NullValue], 1);
    driver.send(&topic("right"), Some(3), Some(3), 50).unwrap();
    let released = driver.read(&Topic::<Option<i64>, i64>::new("joined"));
    assert_eq!(released.unwrap()[0].headers, lone.headers);
}

#[test]
fn a_burst_of_unmatched_records_comes_out_in_order_and_once() {
    let mut random = Rng::with_seed(1);
    let mut driver = start(Kind::Outer, JoinWindows::new(ms(9000), ms(0)));
    for time in 1..=5000 {
        let event = Record::new(Some(time), Some(time), time);
        let side = ["left", "right"][random.usize(0..2)];
        driver.enqueue(&topic(side), &event).unwrap();
    }
    driver.run().unwrap();
    let closing = Record::new(Some(0), Some(1), 99_000);
    driver.enqueue(&topic("left"), &closing).unwrap();
    (0..6).for_each(|_| stumble(&mut driver, &mut random));
    driver.run().unwrap();
    let times = results(&mut driver).into_iter().map(|(_, time)| time);
    assert!(times.eq(1..=5000));
}

#[test]
fn unequal_partition_counts_are_refused() {
    let builder = Builder::new();
    let [left, right] = ["left", "right"].map(|name| builder.stream(topic(name)));
    join(&left, &right, Kind::Inner, JoinWindows::new(ms(1), ms(0)));
    let options = TestDriver::options(&builder.build().unwrap()).topic("right", 3);
    let error = options.start().err().unwrap().to_string();
    assert!(
        error.contains("`left` has 1 and the topic `right` has 3"),
        "{error}"
    );
}

#[test]
fn a_repartition_drops_null_keys_whatever_join_lies_below() {
    let builder = Builder::new();
    let moved = builder.stream(topic("left")).repartition(None);
    moved.to(topic("tap"));
    let right = builder.stream(topic("right"));
    join(&moved, &right, Kind::Left, JoinWindows::new(ms(1), ms(0)));
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    driver.send(&topic("left"), None, Some(1), 0).unwrap();
    assert_eq!(driver.read(&topic("tap")).unwrap(), []);
    assert_eq!(results(&mut driver), []);
    assert_eq!(driver.metrics().dropped[&DropReason::NullKey], 1);
}
