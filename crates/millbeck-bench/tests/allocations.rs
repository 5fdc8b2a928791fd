//! The hot paths allocate for each batch and commit, and never for each record.
//!
//! The count is the whole process's, so this file has one test.

use std::alloc::System;
use std::num::NonZero;

use millbeck::log::TopicSpec;
use millbeck::{BoxError, Builder, Producer, Record, Stream, TestDriver, Topic};
use millbeck_sql::{Engine, EngineOptions};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const RECORDS: i64 = 60_000;
/// So many that an allocation for each changed key would show too.
const KEYS: i64 = RECORDS / 3;
const MOST_FOR_A_RECORD: f64 = 0.1;

fn for_a_record(work: impl FnOnce() -> Result<(), BoxError>) -> Result<f64, BoxError> {
    let region = Region::new(ALLOCATOR);
    work()?;
    let change = region.change();
    Ok((change.allocations + change.reallocations) as f64 / RECORDS as f64)
}

fn in_the_library(draw: fn(Stream<i64, i64>)) -> Result<f64, BoxError> {
    let (builder, input) = (Builder::new(), Topic::<i64, i64>::new("input"));
    draw(builder.stream(&input));
    let mut driver = TestDriver::new(&builder.build()?)?;
    for number in 0..RECORDS {
        driver.enqueue(&input, &Record::new(number % KEYS, number, number))?;
    }
    let count = for_a_record(|| Ok(driver.run()?))?;
    assert!(driver.read(&Topic::<i64, i64>::new("output"))?.len() >= KEYS as usize);
    Ok(count)
}

fn in_sql(query: &str) -> Result<f64, BoxError> {
    let mut options = EngineOptions::default();
    options.threads = Some(NonZero::<usize>::MIN);
    // So that a slow machine makes no more commits than a fast one.
    options.set("commit.interval.ms", "60000")?;
    let mut engine = Engine::open(&options)?;
    let log = engine.runtime().log().clone();
    log.create_topic("input", &TopicSpec::new(1))?;
    let (mut producer, input) = (Producer::anonymous(&log)?, Topic::new("input"));
    for number in 0..RECORDS {
        let order = format!(r#"{{"region":"north","amount":{number},"note":"leave at the door"}}"#);
        producer.send(
            &input,
            &Record::new(format!("c{}", number % KEYS), order, number),
        )?;
    }
    producer.commit()?;
    let mut execute = |sql: &str| -> Result<(), BoxError> {
        let outcome = engine.execute(sql, &mut ());
        outcome.map_err(|errors| errors[0].render(sql, None, false))?;
        Ok(())
    };
    execute(
        "CREATE STREAM orders (id STRING KEY, region STRING, amount BIGINT, note STRING) \
         WITH (KAFKA_TOPIC='input', VALUE_FORMAT='JSON');",
    )?;
    let count = for_a_record(|| execute(query))?;
    let output = millbeck::log::TopicPartition::new("OUTPUT", 0);
    assert!(log.offsets(&output)?.end >= KEYS);
    Ok(count)
}

#[test]
fn no_record_costs_an_allocation() -> Result<(), BoxError> {
    let counts = [
        in_the_library(|input| {
            let even = input.filter(|_, value| value % 2 == 0);
            even.map(|key, value| (key + 1, value * 2)).to("output");
        })?,
        in_the_library(|input| input.group_by_key().count().to_stream().to("output"))?,
        in_sql(
            "CREATE STREAM output AS SELECT id, region, amount * 2 AS twice FROM orders WHERE amount % 2 = 0;",
        )?,
        in_sql(
            "CREATE TABLE output AS SELECT id, COUNT(*) AS n, SUM(amount) AS total FROM orders GROUP BY id;",
        )?,
    ];
    println!("{counts:?}");
    assert!(counts.iter().all(|&count| count < MOST_FOR_A_RECORD));
    Ok(())
}
