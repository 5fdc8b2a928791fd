//! The statements that have been applied, kept in a topic of the log that they act on.
//!
//! Each statement has one entry, under its number. A later record of that number replaces the
//! entry, and a null takes it back.

use std::collections::BTreeMap;
use std::sync::Arc;

use millbeck::log::{Log, TopicSpec};
use millbeck::{Consumer, Producer, Record, Topic};
use millbeck_formats::registry::Resolved;
use serde::{Deserialize, Serialize};

use super::schemas::Written;
use super::settings::Given;
use super::topics;
use crate::SqlError;
use crate::plan::SchemaLookup;

const TOPIC: &str = "_millbeck-catalog";
/// Goes up whenever an entry's form changes, or the same entry would give other topics or stores.
pub(super) const PLANNER_VERSION: u32 = 1;

/// A statement, with all that its plan depended on but the catalogue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub planner_version: u32,
    pub number: i64,
    /// The script that it was a part of, unless that cannot be resumed.
    pub script: Option<ScriptId>,
    pub text: String,
    pub settings: Given,
    pub keeps_windows: bool,
    pub found: Found,
    /// So that its query can start again while the registry is away.
    pub written_schemas: Written,
    /// What was inferred, as a list of columns in SQL.
    pub columns: Option<String>,
    pub load: Option<LoadState>,
    /// False while a load or a drop is under way.
    pub is_finished: bool,
}

/// What the planner asked about, and was told.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Found {
    /// The partition counts of existing topics.
    pub topics: BTreeMap<String, u32>,
    pub schemas: Vec<(SchemaLookup, Arc<Resolved>)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ScriptId {
    /// The number of its first entry.
    pub first: i64,
    pub path: Option<String>,
}

/// How far a load has come. It is committed together with the rows that it counts.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct LoadState {
    pub target: String,
    /// That of the file. A pipe has none.
    pub fingerprint: Option<String>,
    /// The time of a file's rows, if they have none of their own.
    pub started_ms: i64,
    pub rows: u64,
    /// A hash of those rows.
    pub digest: u64,
    pub skipped_rows: u64,
    /// The rows that earlier pipes gave, before this one was appended to them.
    pub earlier_rows: u64,
    /// Whether it stopped at something that it could not read, which the user is free to mend.
    pub has_failed: bool,
}

#[derive(Deserialize)]
struct Versioned {
    planner_version: u32,
}

pub(super) struct Journal {
    stager: Stager,
    producer: Producer,
    entries: BTreeMap<i64, Entry>,
}

impl Journal {
    pub(super) fn open(log: &Arc<dyn Log>, service: Option<&str>) -> Result<Self, SqlError> {
        let name = service.map_or(TOPIC.to_owned(), |service| format!("{TOPIC}-{service}"));
        let topic = Topic::<i64, Option<String>>::new(&name);
        let spec = TopicSpec::new(1)
            .set("cleanup.policy", "compact")
            .set("segment.bytes", 4 << 20);
        topics::create_if_missing(&**log, &name, &spec)?;
        // First, so that no other process adds an entry after they have been read.
        let producer = Producer::new(log, &name).map_err(SqlError::runtime)?;
        let mut consumer = Consumer::new(&**log, &topic).map_err(SqlError::runtime)?;
        let mut entries = BTreeMap::new();
        while let Some(record) = consumer.poll().map_err(SqlError::runtime)? {
            match record.value {
                Some(json) => entries.insert(record.key, decode(&json)?),
                None => entries.remove(&record.key),
            };
        }
        let stager = Stager(topic);
        Ok(Self {
            stager,
            producer,
            entries,
        })
    }

    pub(super) fn stager(&self) -> &Stager {
        &self.stager
    }

    /// A producer for rows and their entry. It fences an earlier one for the same job in this catalogue.
    pub(super) fn producer(&self, log: &Arc<dyn Log>, job: &str) -> millbeck::Result<Producer> {
        Producer::new(log, &format!("{}:{job}", self.stager.0.name()))
    }

    /// In the order of their numbers.
    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.values()
    }

    pub(super) fn next_number(&self) -> i64 {
        self.entries
            .last_key_value()
            .map_or(0, |(number, _)| number + 1)
    }

    /// Adds or replaces an entry, durably.
    pub(super) fn write(&mut self, entry: &Entry) -> Result<(), SqlError> {
        self.stager.stage(&mut self.producer, entry)?;
        self.producer.commit().map_err(SqlError::runtime)?;
        self.note(entry);
        Ok(())
    }

    /// Takes note of an entry that another producer has [staged](Stager::stage) and committed.
    pub(super) fn note(&mut self, entry: &Entry) {
        self.entries.insert(entry.number, entry.clone());
    }

    /// Notes that a load has stopped at something which the user may now mend.
    pub(super) fn mark_failed(&mut self, number: i64) -> Result<(), SqlError> {
        let Some(mut entry) = self.entries.get(&number).cloned() else {
            return Ok(());
        };
        entry
            .load
            .iter_mut()
            .for_each(|load| load.has_failed = true);
        self.write(&entry)
    }

    /// Takes back the entry of a statement that has had no effect after all.
    pub(super) fn retract(&mut self, number: i64) -> Result<(), SqlError> {
        let sent = self
            .producer
            .send(&self.stager.0, &Record::new(number, None, 0));
        sent.and_then(|()| self.producer.commit())
            .map_err(SqlError::runtime)?;
        self.entries.remove(&number);
        Ok(())
    }
}

/// The journal's topic.
#[derive(Clone)]
pub(super) struct Stager(Topic<i64, Option<String>>);

impl Stager {
    /// Puts an entry in a producer's open transaction, so that it lands with the rows there.
    pub(super) fn stage(&self, producer: &mut Producer, entry: &Entry) -> Result<(), SqlError> {
        let json = serde_json::to_string(entry).map_err(SqlError::runtime)?;
        producer
            .send(&self.0, &Record::new(entry.number, Some(json), 0))
            .map_err(SqlError::runtime)
    }
}

fn decode(json: &str) -> Result<Entry, SqlError> {
    let damaged = |cause| SqlError::runtime(format_args!("the catalogue cannot be read: {cause}"));
    let Versioned { planner_version } = serde_json::from_str(json).map_err(damaged)?;
    if planner_version != PLANNER_VERSION {
        return Err(SqlError::runtime(format_args!(
            "the data directory was written by another release, whose planner has version \
             {planner_version}; this one's has {PLANNER_VERSION}"
        )));
    }
    serde_json::from_str(json).map_err(damaged)
}
