//! Every kind of store at once, on real threads and short of memory, while the application is disturbed.

use std::num::NonZero;

use fastrand::Rng;
use millbeck::log::TopicSpec;
use millbeck::*;

use crate::support::ms;

const KEYS: i64 = 4000;
const ROUNDS: i64 = 4;

/// Adds the table's value to each record, and notes the time now and then.
struct Enrich(KeyValueStore<i64, i64>, StoreReader<'static, i64, i64>);

type Lent<'a> = ProcessorContext<'a, i64, i64>;

impl Processor<i64, i64> for Enrich {
    type Key = i64;
    type Value = i64;

    fn init(&mut self, context: &mut Lent) -> Result<(), BoxError> {
        Ok(context.schedule("tick", Schedule::wall_clock(ms(1000)))?)
    }

    fn process(&mut self, record: Record<i64, i64>, context: &mut Lent) -> Result<(), BoxError> {
        let seen = self
            .0
            .update(&record.key, |seen| *seen.insert(seen.unwrap_or(0) + 1))?;
        let value = seen + record.value + self.1.value(&record.key)?.ok_or("no row")?;
        context.forward(Record::new(record.key + 1, value, record.timestamp));
        Ok(())
    }

    fn punctuate(&mut self, _: &str, time: i64, _: &mut Lent) -> Result<(), BoxError> {
        Ok(self.0.put(&-1, time).map(drop)?)
    }
}

fn topology() -> (Topology, StoreRef<i64, i64>) {
    let builder = Builder::new();
    let global = builder.global_table::<i64, i64>("global");
    let table = builder.read_only_table::<i64, i64>("table");
    let seen = builder.key_value_store("seen", StoreOptions::default().without_changelog());
    let stream = builder.stream::<i64, i64>("in");
    let sums = stream
        .join_global(&global, |key, _| *key, |_, _, value, row| value + row)
        .process((&seen, &table), |(seen, table)| Enrich(seen, table))
        .group_by_key()
        .reduce(|_, value, sum| *sum += value);
    let counts = stream.group_by_key().count().named("counts");
    counts.materialized(StoreOptions::default().in_memory());
    let sums = sums.queryable();
    (builder.build().unwrap(), sums)
}

fn fill(runtime: &Runtime, topic: &str, value: i64, timestamp: i64) {
    let (mut producer, topic) = (
        Producer::new(runtime.log(), "fill").unwrap(),
        Topic::new(topic),
    );
    for key in 0..KEYS {
        producer
            .send(&topic, &Record::new(key, value, timestamp))
            .unwrap();
    }
    producer.commit().unwrap();
}

#[test]
fn pausing_querying_and_restarting_under_pressure_count_each_record_once() {
    let (directory, (topology, sums)) = (tempfile::tempdir().unwrap(), topology());
    let options = RuntimeOptions::default().memory_bytes(512 << 10);
    let options = options.threads(NonZero::new(3).unwrap());
    let runtime = Runtime::open(directory.path(), &options).unwrap();
    for topic in ["global", "table", "in"] {
        runtime
            .log()
            .create_topic(topic, &TopicSpec::new(2))
            .unwrap();
    }
    fill(&runtime, "global", 100, 0);
    fill(&runtime, "table", 1000, 0);
    let settings = Settings::new("app").idle_writer_delay(ms(0));
    let settings = settings.max_task_idle(Some(ms(2)));
    let start = || runtime.start(&topology, settings.clone()).unwrap();
    let (mut application, mut random) = (start(), Rng::with_seed(1));
    for round in 1..=ROUNDS {
        fill(&runtime, "in", 10, round);
        for _ in 0..8 {
            std::thread::sleep(ms(random.i64(0..20)));
            match random.u32(0..4) {
                0 => {
                    application.close().unwrap();
                    application = start();
                }
                1 => {
                    application.pause().unwrap();
                    runtime.settle().unwrap();
                    application.resume();
                }
                _ => drop(application.store(&sums).get(&random.i64(0..KEYS)).unwrap()),
            }
        }
    }
    runtime.settle().unwrap();
    let expected: i64 = (1..=ROUNDS).map(|seen| seen + 1110).sum();
    let rows: Vec<_> = application
        .store(&sums)
        .scan()
        .map(|row| row.unwrap().value)
        .collect();
    assert_eq!(rows, vec![expected; KEYS as usize]);
    let stores = application.close().unwrap().stores;
    assert!(stores.values().any(|store| store.cache_misses > 0));
}
