//! The stream `KSQL_PROCESSING_LOG`, which has a row for each record or expression that fails.
//!
//! Workers hand entries to one thread, which writes them outside the queries' transactions. So a
//! crash may lose the last few, or repeat those of work that is done again.

use std::fmt::Display;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use millbeck::log::{Clock, Log, SystemClock, TopicSpec};
use millbeck::{Failure, Producer, Record, Topic};
use millbeck_formats::{DAY_MS, SqlType, Value};
use serde_json::json;

use super::tail::Copied;
use super::topics;
use crate::SqlError;
use crate::catalog::Source;

pub(super) const TOPIC: &str = "_millbeck-processing-log";

/// ksqlDB's columns, so that queries written for its log work on ours.
pub(super) fn declaration() -> String {
    format!(
        "CREATE SOURCE STREAM KSQL_PROCESSING_LOG (logger STRING, level STRING, time BIGINT,
           message STRUCT<type INT,
             deserializationError STRUCT<target STRING, errorMessage STRING, recordB64 STRING,
               cause ARRAY<STRING>, `topic` STRING>,
             recordProcessingError STRUCT<errorMessage STRING, record STRING, cause ARRAY<STRING>>,
             productionError STRUCT<errorMessage STRING>,
             serializationError STRUCT<target STRING, errorMessage STRING, record STRING,
               cause ARRAY<STRING>, `topic` STRING>,
             kafkaStreamsThreadError STRUCT<errorMessage STRING, threadName STRING,
               cause ARRAY<STRING>>>)
         WITH (KAFKA_TOPIC='{TOPIC}', VALUE_FORMAT='JSON')"
    )
}

/// A worker that finds this many entries waiting waits too.
const QUEUED_ENTRIES: usize = 1024;
const COMMIT_BYTES: usize = 1 << 20;
/// A cause can quote a value of any length.
const CAUSE_CHARS: usize = 2000;

enum Message {
    Entry {
        time_ms: i64,
        json: String,
    },
    /// Answered once all earlier entries are committed, with whether there were any since the last.
    Flush(Sender<bool>),
}

pub(super) struct ProcessingLog {
    log: Arc<dyn Log>,
    /// Started by the first failure.
    writer: OnceLock<Option<(SyncSender<Message>, JoinHandle<()>)>>,
}

impl ProcessingLog {
    pub(super) fn open(log: &Arc<dyn Log>) -> Result<Arc<Self>, SqlError> {
        let spec = TopicSpec::new(1).set("retention.ms", 7 * DAY_MS);
        topics::create_if_missing(&**log, TOPIC, &spec)?;
        Ok(Arc::new(Self {
            log: Arc::clone(log),
            writer: OnceLock::new(),
        }))
    }

    /// The record's bytes are given only if `with_record`, as they may be private.
    pub(super) fn undecodable(&self, query: &str, failure: &Failure<'_>, with_record: bool) {
        let cause = shortened(failure.error);
        let is_key = cause.starts_with("cannot decode the key");
        let mut details = json!({
            "target": if is_key { "key" } else { "value" },
            "errorMessage": cause,
            "cause": [cause],
        });
        if let Some((partition, record)) = failure.input {
            let place = format!("at offset {} of {partition}", record.offset);
            details["errorMessage"] = format!("{place}: {cause}").into();
            details["topic"] = partition.topic.to_string().into();
            let bytes = if is_key { record.key } else { record.value };
            if let Some(bytes) = bytes.filter(|_| with_record) {
                let bytes = Value::Bytes(bytes.into());
                details["recordB64"] = bytes.text(&SqlType::Bytes).to_string().into();
            }
        }
        self.add(
            query,
            &json!({ "type": 0, "deserializationError": details }),
        );
    }

    /// A record that a query which reads a topic directly has passed over.
    pub(super) fn skipped(
        &self,
        query: &str,
        source: &Source,
        record: &Copied,
        cause: &dyn Display,
    ) {
        // A query that reads the log would otherwise feed on its own failures for ever.
        if source.topic == TOPIC {
            return;
        }
        let (cause, topic) = (shortened(cause), &source.topic);
        let place = format!(
            "at offset {} of {topic}-{}",
            record.record().offset,
            record.partition
        );
        let details = json!({ "errorMessage": format!("{place}: {cause}"), "cause": [cause], "topic": topic });
        self.add(
            query,
            &json!({ "type": 0, "deserializationError": details }),
        );
    }

    pub(super) fn failed_expression(&self, query: &str, cause: &dyn Display) {
        let cause = shortened(cause);
        let details = json!({ "errorMessage": cause, "cause": [cause] });
        self.add(
            query,
            &json!({ "type": 1, "recordProcessingError": details }),
        );
    }

    pub(super) fn stopped(&self, query: &str, cause: &dyn Display) {
        let cause = shortened(cause);
        let details = json!({ "errorMessage": cause, "cause": [cause] });
        self.add(
            query,
            &json!({ "type": 4, "kafkaStreamsThreadError": details }),
        );
    }

    fn add(&self, query: &str, message: &serde_json::Value) {
        let time_ms = SystemClock.now_ms();
        let logger = format!("processing.{query}");
        let entry =
            json!({ "logger": logger, "level": "ERROR", "time": time_ms, "message": message });
        if let Some((sender, _)) = self.writer.get_or_init(|| start_writer(&self.log)) {
            let json = entry.to_string();
            // The thread outlives its sender.
            sender.send(Message::Entry { time_ms, json }).ok();
        }
    }

    /// Waits until every entry so far can be read. Says whether any is new since the last call.
    pub(super) fn flush(&self) -> bool {
        let Some(Some((sender, _))) = self.writer.get() else {
            return false;
        };
        let (reply, answer) = mpsc::channel();
        sender.send(Message::Flush(reply)).is_ok() && answer.recv() == Ok(true)
    }
}

impl Drop for ProcessingLog {
    fn drop(&mut self) {
        if let Some(Some((sender, thread))) = self.writer.take() {
            drop(sender);
            if thread.join().is_err() {
                tracing::error!("the processing log's thread panicked");
            }
        }
    }
}

fn shortened(cause: &dyn Display) -> String {
    let text = cause.to_string();
    match text.char_indices().nth(CAUSE_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

fn start_writer(log: &Arc<dyn Log>) -> Option<(SyncSender<Message>, JoinHandle<()>)> {
    let ((sender, messages), log) = (mpsc::sync_channel(QUEUED_ENTRIES), Arc::clone(log));
    let thread = thread::Builder::new().name("millbeck-processing-log".to_owned());
    let thread = thread.spawn(move || write(&log, &messages));
    let thread =
        thread.inspect_err(|error| tracing::error!(%error, "cannot keep a processing log"));
    Some((sender, thread.ok()?))
}

fn write(log: &Arc<dyn Log>, messages: &Receiver<Message>) {
    let (mut producer, mut is_fresh) = (None, false);
    while let Ok(first) = messages.recv() {
        let (mut records, mut replies, mut bytes) = (Vec::new(), Vec::new(), 0);
        for message in std::iter::once(first).chain(messages.try_iter()) {
            match message {
                Message::Entry { time_ms, json } => {
                    bytes += json.len();
                    records.push(Record::new(None, json, time_ms));
                }
                Message::Flush(reply) => replies.push(reply),
            }
            if bytes >= COMMIT_BYTES {
                break;
            }
        }
        // A log that cannot be written must not stop the queries, whose figures still count these.
        if let Err(error) = commit(log, &mut producer, &records) {
            tracing::warn!(%error, lost = records.len(), "cannot write the processing log");
            producer = None;
        }
        is_fresh |= !records.is_empty();
        for reply in replies {
            reply.send(std::mem::take(&mut is_fresh)).ok();
        }
    }
}

fn commit(
    log: &Arc<dyn Log>,
    producer: &mut Option<Producer>,
    records: &[Record<Option<String>, String>],
) -> millbeck::Result<()> {
    if records.is_empty() {
        return Ok(());
    }
    let producer = match producer {
        Some(producer) => producer,
        None => producer.insert(Producer::anonymous(log)?),
    };
    let topic = Topic::new(TOPIC);
    records
        .iter()
        .try_for_each(|record| producer.send(&topic, record))?;
    producer.commit()
}
