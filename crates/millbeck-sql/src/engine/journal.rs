//! The statements that have been applied, kept in a topic of the log that they act on.
//!
//! Each statement has one entry, under its number. A later record of that number replaces the
//! entry, and a null takes it back.

use std::collections::BTreeMap;
use std::sync::Arc;

use millbeck::log::{Log, TopicSpec};
use millbeck::{Producer, Record, StartAt, Topic};
use millbeck_formats::registry::Resolved;
use serde::{Deserialize, Serialize};

use super::schemas::Written;
use super::session::Session;
use super::settings::Given;
use super::tail::{Copied, Next, Tail};
use super::topics;
use crate::SqlError;
use crate::plan::SchemaLookup;
use crate::syntax::ast::{Statement, StatementKind};
use crate::syntax::quote_name;

const TOPIC: &str = "_millbeck-catalog";
/// Goes up whenever an entry's form changes, or the same entry would give other topics or stores,
/// or other rows or aggregate states in them.
const PLANNER_VERSION: u32 = 1;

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
    /// That which a query of its own would have in its id.
    pub query_number: u64,
    pub found: Found,
    /// So that its query can start again while the registry is away.
    pub written_schemas: Written,
    /// What was inferred, as a list of columns in SQL.
    pub columns: Option<String>,
    pub load: Option<LoadState>,
    /// False while a load or a drop is under way.
    pub is_finished: bool,
}

impl Entry {
    pub(super) fn new(number: i64, statement: &Statement, session: &Session, found: Found) -> Self {
        Self {
            planner_version: PLANNER_VERSION,
            number,
            script: None,
            text: text_of(statement),
            settings: session.settings.given.clone(),
            keeps_windows: session.settings.planner.keeps_windows,
            query_number: session.catalog.next_query_number(),
            found,
            written_schemas: Vec::new(),
            columns: None,
            load: None,
            is_finished: true,
        }
    }
}

/// What an entry keeps of a statement. Entries last for ever and rows can be deleted, so of one that
/// names rows it keeps only a hash, by which a script is resumed.
pub(super) fn text_of(statement: &Statement) -> String {
    let target = match &statement.kind {
        StatementKind::InsertValues(insert) => quote_name(&insert.target.name),
        _ => return statement.normalised.clone(),
    };
    let hash = twox_hash::XxHash64::oneshot(0, statement.normalised.as_bytes());
    format!("INSERT INTO {target} VALUES ('rows whose hash is {hash:016x}')")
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

/// What a look at the topic has found.
pub(super) struct Followed {
    pub has_news: bool,
    pub is_caught_up: bool,
}

pub(super) struct Journal {
    stager: Stager,
    /// `None` after a write has failed.
    producer: Option<Producer>,
    tail: Tail,
    /// The offset after the last record that has been taken in.
    position: i64,
    entries: BTreeMap<i64, Entry>,
    /// Why each record that holds no entry does not, by its number if it has one.
    damaged: BTreeMap<Option<i64>, String>,
    /// Set once another release has written an entry. None may then be added.
    foreign: Option<SqlError>,
}

impl Journal {
    pub(super) fn open(log: &Arc<dyn Log>, service: Option<&str>) -> Result<Self, SqlError> {
        let name = service.map_or(TOPIC.to_owned(), |service| format!("{TOPIC}-{service}"));
        let spec = TopicSpec::new(1)
            .set("cleanup.policy", "compact")
            .set("segment.bytes", 4 << 20);
        topics::create_if_missing(&**log, &name, &spec)?;
        let mut journal = Self {
            stager: Stager(Topic::new(&name)),
            producer: None,
            tail: Tail::following(log, &name, StartAt::Earliest)?,
            position: 0,
            entries: BTreeMap::new(),
            damaged: BTreeMap::new(),
            foreign: None,
        };
        journal.take_over(log).map(|()| journal)
    }

    /// Fences every other writer, and then takes in all that they have written.
    pub(super) fn take_over(&mut self, log: &Arc<dyn Log>) -> Result<(), SqlError> {
        self.producer = None;
        self.producer = Some(Producer::new(log, self.topic()).map_err(SqlError::runtime)?);
        self.read_all(log)
    }

    /// Takes in all that has been committed by now.
    pub(super) fn read_all(&mut self, log: &Arc<dyn Log>) -> Result<(), SqlError> {
        // Only a new reader is sure to know of the latest end.
        self.tail.seek(log, self.stager.0.name(), self.position)?;
        while let Some(copied) = self.tail.next_certain()? {
            self.take_in(&copied);
        }
        self.foreign.clone().map_or(Ok(()), Err)
    }

    /// Takes in what has arrived, without waiting.
    pub(super) fn follow(&mut self) -> Result<Followed, SqlError> {
        let before = self.position;
        loop {
            match self.tail.next().map_err(SqlError::runtime)? {
                Next::Record(copied) => self.take_in(&copied),
                last => {
                    let (has_news, is_caught_up) =
                        (self.position != before, matches!(last, Next::CaughtUp));
                    return self.foreign.clone().map_or(
                        Ok(Followed {
                            has_news,
                            is_caught_up,
                        }),
                        Err,
                    );
                }
            }
        }
    }

    fn take_in(&mut self, copied: &Copied) {
        let record = copied.record();
        self.position = record.offset + 1;
        let number = record
            .key
            .and_then(|key| Some(i64::from_be_bytes(key.try_into().ok()?)));
        self.damaged.remove(&number);
        let version = record
            .value
            .and_then(|json| serde_json::from_slice(json).ok());
        if let Some(Versioned { planner_version }) =
            version.filter(|it: &Versioned| it.planner_version != PLANNER_VERSION)
        {
            self.foreign = Some(SqlError::runtime(format_args!(
                "the catalogue was written by another release, whose planner has version \
                 {planner_version}; this one's has {PLANNER_VERSION}"
            )));
        }
        let cause = match (number, record.value.map(serde_json::from_slice::<Entry>)) {
            _ if self.foreign.is_some() => return,
            (Some(number), None) => return drop(self.entries.remove(&number)),
            // There must be numbers left for the entries that follow.
            (_, Some(Ok(entry)))
                if entry.query_number.max(entry.number.cast_unsigned()) >= 1 << 62 =>
            {
                "its number is out of range".to_owned()
            }
            (Some(number), Some(Ok(entry))) if entry.number == number => return self.note(&entry),
            (_, Some(Err(cause))) => cause.to_string(),
            _ => "its key is not its number".to_owned(),
        };
        let (topic, offset) = (self.topic(), record.offset);
        let fault =
            format!("the catalogue's record at offset {offset} of {topic} cannot be read: {cause}");
        self.damaged.insert(number, fault);
    }

    /// Why each record that holds no entry does not.
    pub(super) fn faults(&self) -> Vec<String> {
        self.damaged.values().cloned().collect()
    }

    pub(super) fn topic(&self) -> &str {
        self.stager.0.name()
    }

    /// Whether it must [take over](Self::take_over) before it can write again.
    pub(super) fn has_lost_writer(&self) -> bool {
        self.producer.is_none()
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
        let mut number = self
            .entries
            .last_key_value()
            .map_or(0, |(number, _)| number + 1);
        // A damaged record is left for someone to look at.
        while self.damaged.contains_key(&Some(number)) {
            number += 1;
        }
        number
    }

    /// Adds or replaces an entry, durably.
    pub(super) fn write(&mut self, entry: &Entry) -> Result<(), SqlError> {
        self.commit(|stager, producer| stager.stage(producer, entry))?;
        self.note(entry);
        Ok(())
    }

    fn commit(
        &mut self,
        stage: impl FnOnce(&Stager, &mut Producer) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        let lost = || SqlError::runtime("an earlier write to the catalogue has failed");
        let mut producer = self.producer.take().ok_or_else(lost)?;
        stage(&self.stager, &mut producer)?;
        producer.commit().map_err(SqlError::runtime)?;
        self.producer = Some(producer);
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
        let tombstone = Record::new(number, None, 0);
        self.commit(|stager, producer| {
            producer
                .send(&stager.0, &tombstone)
                .map_err(SqlError::runtime)
        })?;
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
