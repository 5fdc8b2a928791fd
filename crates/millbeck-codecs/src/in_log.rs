//! The built-in registry, whose changes are the records of one topic.

use std::sync::{Arc, Mutex, PoisonError};

use millbeck::log::{Log, TopicSpec};
use millbeck::{BoxError, Consumer, Producer, Record, Topic};
use millbeck_registry::{LocalRegistry, RegistryError, Store};

const TOPIC: &str = "_millbeck-schemas";

/// The registry that is kept in this log. Open it once, and share it.
///
/// A log that other processes share, as Kafka is, is refused: each would hand out the same ids.
pub fn registry_in(log: &Arc<dyn Log>) -> Result<LocalRegistry, RegistryError> {
    if log.is_remote() {
        return Err(RegistryError::NotConfigured);
    }
    let history = history(log).map_err(|error| RegistryError::Unavailable(error.to_string()))?;
    let store = LogStore {
        log: Arc::clone(log),
        producer: Mutex::new(None),
    };
    LocalRegistry::open(history, store)
}

fn history(log: &Arc<dyn Log>) -> millbeck::Result<Vec<String>> {
    let mut changes = Vec::new();
    if log.topic(TOPIC)?.is_some() {
        let mut consumer = Consumer::new(log, topic())?;
        while let Some(record) = consumer.poll()? {
            changes.push(record.value);
        }
    }
    Ok(changes)
}

fn topic() -> Topic<Option<String>, String> {
    Topic::new(TOPIC)
}

struct LogStore {
    log: Arc<dyn Log>,
    /// It and the topic are made at the first change, so a log that has no schemas shows neither.
    producer: Mutex<Option<Producer>>,
}

impl Store for LogStore {
    fn append(&self, change: &str) -> Result<(), BoxError> {
        let mut kept = self.producer.lock().unwrap_or_else(PoisonError::into_inner);
        if self.log.topic(TOPIC)?.is_none() {
            self.log
                .create_topic(TOPIC, &TopicSpec::new(1).set("retention.ms", -1))?;
        }
        // One that fails is dropped, with what it had not committed.
        let mut producer = kept
            .take()
            .map_or_else(|| Producer::new(&self.log, TOPIC), Ok)?;
        producer.send(&topic(), &Record::new(None, change.to_owned(), 0))?;
        producer.commit()?;
        *kept = Some(producer);
        Ok(())
    }
}
