//! What the tests of sliding windows, other shapes, cogroups and suppression share.

use fastrand::Rng;
use millbeck::*;

use crate::support::stumble;

pub(crate) fn input() -> Topic<i64, i64> {
    Topic::new("input")
}

pub(crate) fn output() -> Topic<String, Option<String>> {
    Topic::new("output")
}

pub(crate) fn name(key: i64, start: i64, end: i64) -> String {
    format!("{key}@{start}/{end}")
}

pub(crate) fn write<A: Data + ToString>(table: &Table<Windowed<i64>, A>) {
    let named = |key: Windowed<i64>, value: Option<A>| {
        (
            name(key.key, key.window.start, key.window.end),
            value.map(|value| value.to_string()),
        )
    };
    table.to_stream().map(named).to(output());
}

/// An aggregate that shows which values it took, and in which order.
pub(crate) fn list(_key: &i64, value: &i64, list: &mut String) {
    *list += &format!("{value},");
}

/// A driver that emits every update of what `draw` makes of the input.
pub(crate) fn drive(draw: impl FnOnce(GroupedStream<i64, i64>)) -> TestDriver {
    let builder = Builder::new();
    draw(builder.stream(input()).group_by_key());
    let options = TestDriver::options(&builder.build().unwrap());
    options.emission(Emission::EveryUpdate).start().unwrap()
}

/// Why the topology that `draw` makes of the input cannot be built.
pub(crate) fn refusal<T>(draw: impl FnOnce(GroupedStream<i64, i64>) -> T) -> String {
    let builder = Builder::new();
    draw(builder.stream(input()).group_by_key());
    builder.build().err().unwrap().to_string()
}

/// Sends a record whose value is its timestamp, and returns the results as `key@start/end=value`.
pub(crate) fn send(driver: &mut TestDriver, key: i64, timestamp: i64) -> Vec<String> {
    driver.send(&input(), key, timestamp, timestamp).unwrap();
    results(driver)
}

pub(crate) fn results(driver: &mut TestDriver) -> Vec<String> {
    let records = driver.read(&output()).unwrap().into_iter();
    let show = |record: Record<String, Option<String>>| {
        format!("{}={}", record.key, record.value.unwrap_or_default())
    };
    let mut results: Vec<_> = records.map(show).collect();
    results.sort();
    results
}

/// Records of a few keys, numbered by their values, each up to `disorder` behind the newest.
pub(crate) fn disordered(random: &mut Rng, disorder: i64) -> Vec<Record<i64, i64>> {
    let mut time = 0;
    let record = |value| {
        time += if random.u8(0..12) == 0 {
            random.i64(0..40)
        } else {
            random.i64(0..3)
        };
        Record::new(
            random.i64(0..4),
            value,
            (time - random.i64(0..=disorder)).max(0),
        )
    };
    (0..120).map(record).collect()
}

/// Runs records through a random driver that crashes now and then. Also returns each task's share of them.
pub(crate) fn feed(
    topology: &Topology,
    records: &[Record<i64, i64>],
    random: &mut Rng,
) -> (TestDriver, Vec<Vec<Record<i64, i64>>>) {
    let partitions = random.u32(1..=3);
    let options = TestDriver::options(topology)
        .partitions(partitions)
        .emission([Emission::Coalesced, Emission::EveryUpdate][random.usize(0..2)])
        .memory_bytes([32 << 10, 64 << 20][random.usize(0..2)]);
    let (mut driver, mut tasks) = (
        options.start().unwrap(),
        vec![Vec::new(); partitions as usize],
    );
    for record in records {
        driver.enqueue(&input(), record).unwrap();
        tasks[log::partition_for_key(&record.key.to_be_bytes(), partitions) as usize]
            .push(record.clone());
        if random.u8(0..10) == 0 {
            stumble(&mut driver, random);
        }
    }
    driver.run().unwrap();
    (driver, tasks)
}
