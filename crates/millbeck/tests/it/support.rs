//! What the tests share.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use millbeck::log::TopicSpec;
use millbeck::{
    BoxError, Emission, Processor, ProcessorContext, Producer, Record, Runtime, RuntimeOptions,
    TestDriver, Topic, Topology,
};

pub(crate) fn ms(milliseconds: i64) -> Duration {
    Duration::from_millis(milliseconds.unsigned_abs())
}

/// The table that a stream of updates leaves.
pub(crate) fn fold<K: Ord, V>(updates: Vec<Record<K, Option<V>>>) -> BTreeMap<K, V> {
    let mut table = BTreeMap::new();
    for update in updates {
        match update.value {
            Some(value) => table.insert(update.key, value),
            None => table.remove(&update.key),
        };
    }
    table
}

/// A driver with a random number of partitions, kind of emission and memory budget.
pub(crate) fn random_driver(topology: &Topology, random: &mut Rng) -> TestDriver {
    let options = TestDriver::options(topology)
        .partitions(random.u32(1..=4))
        .emission([Emission::Coalesced, Emission::EveryUpdate][random.usize(0..2)])
        .memory_bytes([32 << 10, 64 << 20][random.usize(0..2)]);
    options.start().unwrap()
}

/// Works through part of the backlog, and perhaps crashes with work uncommitted or a commit in flight.
pub(crate) fn stumble(driver: &mut TestDriver, random: &mut Rng) {
    for _ in 0..random.u32(0..20) {
        driver.advance_wall_clock(ms(random.i64(0..80)));
        driver.step().unwrap();
    }
    match random.u32(0..8) {
        0 | 1 => driver.crash_and_recover().unwrap(),
        2 => driver.lose_state_and_recover().unwrap(),
        _ => {}
    }
}

/// A runtime in `directory`, with these topics of two partitions each.
pub(crate) fn runtime_in(directory: &Path, options: RuntimeOptions, topics: &[&str]) -> Runtime {
    let runtime = Runtime::open(directory, &options.threads(2.try_into().unwrap())).unwrap();
    for topic in topics {
        runtime
            .log()
            .create_topic(topic, &TopicSpec::new(2))
            .unwrap();
    }
    runtime
}

/// Commits a record for each key, with the value 1.
pub(crate) fn produce(runtime: &Runtime, topic: &str, keys: &[&str]) {
    let mut producer = Producer::new(runtime.log(), "producer").unwrap();
    for &key in keys {
        producer
            .send(&Topic::new(topic), &Record::new(key.to_owned(), 1_i64, 0))
            .unwrap();
    }
    producer.commit().unwrap();
}

type Step<S, V> = dyn Fn(&S, Record<String, V>) -> Result<Option<String>, BoxError>;

/// A processor that runs a function on its stores, and forwards what that returns.
pub(crate) struct Script<S, V>(S, Box<Step<S, V>>);

pub(crate) fn script<S, V>(
    stores: S,
    step: impl Fn(&S, Record<String, V>) -> Result<Option<String>, BoxError> + 'static,
) -> Script<S, V> {
    Script(stores, Box::new(step))
}

impl<S: 'static, V: 'static> Processor<String, V> for Script<S, V> {
    type Key = String;
    type Value = String;

    fn process(
        &mut self,
        record: Record<String, V>,
        context: &mut ProcessorContext<String, String>,
    ) -> Result<(), BoxError> {
        let (key, timestamp) = (record.key.clone(), record.timestamp);
        if let Some(value) = self.1(&self.0, record)? {
            context.forward(Record::new(key, value, timestamp));
        }
        Ok(())
    }
}
