//! The catalogue's journal, an entry to a line, from which an engine is opened.
//!
//! Opening only plans the entries again. It loads no file and starts no query.

use std::sync::Arc;

use millbeck::log::{Log, ManualClock, MemoryLog, TopicSpec};
use millbeck::{Consumer, Producer, Record, Runtime, Topic};

use crate::{Engine, EngineOptions, SqlError};

const SCRIPT: &str = "
    CREATE TYPE place AS STRUCT<x INT, y INT>;
    CREATE STREAM s (k STRING KEY, a INT, p place) WITH (VALUE_FORMAT='AVRO', PARTITIONS=1);
    SET 'auto.offset.reset' = 'latest';
    CREATE STREAM again WITH (KAFKA_TOPIC='S', VALUE_FORMAT='AVRO');
    CREATE TABLE t AS SELECT k, COUNT(*) AS n FROM s GROUP BY k;
    DROP STREAM again;";

fn topic() -> Topic<i64, Option<String>> {
    Topic::new("_millbeck-catalog")
}

pub(super) fn options(log: &Arc<dyn Log>) -> EngineOptions {
    let runtime = Runtime::in_memory(Arc::clone(log), Arc::new(ManualClock::new(0)));
    let mut options = EngineOptions::default();
    (options.runtime, options.starts_queries) = (Some(runtime.unwrap()), false);
    options
}

fn open(log: &Arc<dyn Log>) -> Result<Engine, SqlError> {
    Engine::open(&options(log))
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let log: Arc<dyn Log> = Arc::new(MemoryLog::new());
    let mut engine = open(&log).expect("the log is empty");
    engine
        .execute(SCRIPT, &mut ())
        .expect("the script is valid");
    let mut consumer = Consumer::new(&log, topic()).expect("it has a catalogue");
    let records = std::iter::from_fn(|| consumer.poll().expect("it is in memory"));
    let entries: Vec<String> = records.filter_map(|record| record.value).collect();
    vec![entries.join("\n").into()]
}

pub(super) fn run(input: &[u8]) -> bool {
    let log: Arc<dyn Log> = Arc::new(MemoryLog::new());
    let write = || -> millbeck::Result<()> {
        log.create_topic(topic().name(), &TopicSpec::new(1))?;
        let mut producer = Producer::anonymous(&log)?;
        for line in String::from_utf8_lossy(input).lines() {
            let entry = serde_json::from_str::<serde_json::Value>(line).unwrap_or_default();
            let number = entry["number"].as_i64().unwrap_or(0);
            producer.send(&topic(), &Record::new(number, Some(line.to_owned()), 0))?;
        }
        producer.commit()
    };
    write().expect("it is in memory");
    let next = "CREATE STREAM more (a INT); CREATE STREAM most AS SELECT a FROM more;";
    open(&log).is_ok_and(|mut engine| engine.execute(next, &mut ()).is_ok())
}

#[test]
fn an_entry_with_the_last_number_is_damaged() {
    let journal = String::from_utf8(seeds().remove(0)).unwrap();
    assert!(run(journal.as_bytes()));
    for (name, last) in [("number", i64::MAX as u64), ("query_number", u64::MAX)] {
        let edited = journal.replace(&format!("\"{name}\":0,"), &format!("\"{name}\":{last},"));
        assert!(!run(edited.as_bytes()), "{name}");
    }
}
