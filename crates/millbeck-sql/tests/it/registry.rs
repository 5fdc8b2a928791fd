//! Queries while their Schema Registry is away, and the manual of formats.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use millbeck::log::{Log, MemoryLog, SystemClock};
use millbeck::{Consumer, Producer, Record, Runtime, Topic, Wait};
use millbeck_formats::registry::{
    Language, LocalRegistry, RegistryError, Schema, SchemaRegistry, SubjectVersion, Version,
};
use millbeck_sql::testing::{Mode, TestFile};
use millbeck_sql::{Engine, EngineOptions, ErrorKind, Script};

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Default)]
struct Remote {
    held: LocalRegistry,
    is_away: AtomicBool,
    refusals: AtomicUsize,
}

impl Remote {
    fn reach(&self) -> Result<&LocalRegistry, RegistryError> {
        if self.is_away.load(SeqCst) {
            self.refusals.fetch_add(1, SeqCst);
            return Err(RegistryError::Unavailable("it is away".to_owned()));
        }
        Ok(&self.held)
    }
}

impl SchemaRegistry for Remote {
    fn schema(&self, id: i32) -> Result<Option<Schema>, RegistryError> {
        self.reach()?.schema(id)
    }

    fn version(
        &self,
        subject: &str,
        version: Version,
    ) -> Result<Option<SubjectVersion>, RegistryError> {
        self.reach()?.version(subject, version)
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<i32, RegistryError> {
        self.reach()?.register(subject, schema)
    }

    fn check(&self, subject: &str, schema: &Schema) -> Result<(), RegistryError> {
        self.reach()?.check(subject, schema)
    }

    fn delete_subject(&self, subject: &str) -> Result<Vec<i32>, RegistryError> {
        self.reach()?.delete_subject(subject)
    }

    fn is_remote(&self) -> bool {
        true
    }
}

type Bytes = Topic<Option<Vec<u8>>, Vec<u8>>;

/// The runtime has one worker, which all queries share.
fn open(log: &Arc<dyn Log>, remote: &Arc<Remote>) -> Engine {
    let mut options = EngineOptions::default();
    options.runtime =
        Some(Runtime::in_memory(Arc::clone(log), Arc::new(SystemClock)).expect("a runtime"));
    options.schema_registry = Some(remote.clone());
    Engine::open(&options).expect("an engine")
}

fn send(log: &Arc<dyn Log>, topic: &str, values: &[&[u8]]) {
    let mut producer = Producer::new(log, "test").expect("a producer");
    for value in values {
        producer
            .send(&Bytes::new(topic), &Record::new(None, value.to_vec(), 0))
            .expect("a topic");
    }
    producer.commit().expect("a commit");
}

#[test]
fn an_outage_stalls_only_the_query_that_lacks_a_schema_and_loses_nothing() {
    let (log, remote): (Arc<dyn Log>, _) =
        (Arc::new(MemoryLog::new()), Arc::new(Remote::default()));
    let schema = r#"{"type":"record","name":"R","fields":[{"name":"kg","type":"int"}]}"#;
    remote
        .register("PARCELS-value", &Schema::new(Language::Avro, schema))
        .unwrap();
    let script = "CREATE STREAM parcels WITH (VALUE_FORMAT='AVRO');
                  CREATE STREAM weights WITH (VALUE_FORMAT='JSON') AS SELECT kg FROM parcels;
                  CREATE STREAM notes (note STRING);
                  CREATE STREAM copies WITH (VALUE_FORMAT='AVRO') AS SELECT * FROM notes;";
    open(&log, &remote).execute(script, &mut ()).unwrap();

    // A new engine has the columns and its sinks' ids from the catalogue, but no writer's schema.
    remote.is_away.store(true, SeqCst);
    send(
        &log,
        "PARCELS",
        &[
            b"rubbish",
            b"\0\0\0\0\x01\x02",
            b"\0\0\0\0\x63\x02",
            b"\0\0\0\0\x01\x04",
        ],
    );
    let mut engine = open(&log, &remote);
    let refused = engine.execute(
        "CREATE STREAM more WITH (KAFKA_TOPIC='PARCELS', VALUE_FORMAT='AVRO');",
        &mut (),
    );
    assert_eq!(refused.unwrap_err()[0].kind(), ErrorKind::Runtime);
    let refusals = remote.refusals.load(SeqCst);
    let settling =
        std::thread::spawn(move || engine.execute("DEFINE x = '1';", &mut ()).map(|_| engine));
    while remote.refusals.load(SeqCst) == refusals {
        std::thread::sleep(Duration::from_millis(2));
    }
    send(&log, "NOTES", &[br#"{"NOTE":"a"}"#]);
    let [mut weights, mut copies] =
        ["WEIGHTS", "COPIES"].map(|name| Consumer::new(&log, Bytes::new(name)).unwrap());
    assert_eq!(
        copies.receive().wait(PATIENCE).unwrap().record.value,
        b"\0\0\0\0\x02\x02\x02a"
    );
    assert!(weights.poll().unwrap().is_none() && !settling.is_finished());

    remote.is_away.store(false, SeqCst);
    let engine = settling.join().unwrap().unwrap();
    for expected in [br#"{"KG":1}"#, br#"{"KG":2}"#] {
        assert_eq!(weights.poll().unwrap().unwrap().value, expected);
    }
    let metrics = &engine.reports()[0].metrics;
    assert_eq!((metrics.records_in, metrics.records_out), (4, 2));
}

#[test]
fn the_manuals_examples_pass_as_tests_and_run_as_scripts() {
    let blocks = include_str!("../../../../docs/formats.md")
        .split("```sql\n")
        .skip(1);
    let examples: Vec<_> = blocks
        .filter_map(|block| Some(block.split_once("```")?.0))
        .collect();
    assert_eq!(examples.len(), 3);
    let options = EngineOptions::default();
    for example in examples {
        let file = TestFile::new(Script::new(example)).unwrap();
        let outcomes: Vec<_> = file
            .tests()
            .map(|test| test.run(&options, Mode::Crashing))
            .collect();
        assert_eq!(outcomes, [Ok(())]);
        let (script, _) = example.split_once("ASSERT").unwrap();
        Engine::open(&options)
            .unwrap()
            .execute(script, &mut ())
            .unwrap();
    }
}
