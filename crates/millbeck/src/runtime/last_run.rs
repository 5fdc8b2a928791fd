//! Comparing a topology with the one that last ran under its id, so that an edit cannot orphan state.
//!
//! The stores and repartition topics of each version are a record in a topic of the application's own.
//! One that has none has no such topic, and a start that changes nothing writes nothing.

use millbeck_log::{Log, TopicPartition, TopicSpec, Transaction, current_thread_waker};
use millbeck_state::Disk;
use serde::{Deserialize, Serialize};

use super::Deployment;
use super::internal_topics::{self, FoundTopic, changelog_name, repartition_name, shape_topic};
use crate::cursor::Cursor;
use crate::output::TopicWriter;
use crate::topology::{Analysis, Part, PartKind};
use crate::{Error, Result, Warning};

const VERSION: u32 = 1;
const KEY: &[u8] = b"shape";
const FETCH_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Shape {
    version: u32,
    parts: Vec<Part>,
}

/// The step from the last run's parts to the new topology's, once it is known to lose nothing.
pub(super) struct Edit {
    old: Vec<Part>,
    new: Vec<Part>,
}

impl Edit {
    pub(super) fn check(log: &dyn Log, application: &str, graph: &Analysis) -> Result<Self> {
        let (old, new) = (read(log, application)?, graph.parts());
        let mut problems = Vec::new();
        for part in &old {
            let harm = match counterpart(&new, part).map(|new| part.conflicts(new)) {
                Some(conflicts) if conflicts.is_empty() => continue,
                Some(conflicts) => format!("misread ({})", conflicts.join("; ")),
                None => "abandoned".to_owned(),
            };
            if holds_data(log, application, part)? {
                let (kind, label, remedy) = (part.kind, part.label(), remedy(part, &new));
                problems.push(format!(
                    "\n- the {kind} `{label}` would be {harm}: {remedy}, or drop what it holds with \
                     `Runtime::discard_store({application:?}, {label:?})`"
                ));
            }
        }
        match problems.is_empty() {
            true => Ok(Self { old, new }),
            false => Err(Error::Setup(format!(
                "the topology does not fit the state that `{application}` has. Start it under a new id, \
                 which leaves that state alone, or see to each of these:{}",
                problems.concat()
            ))),
        }
    }

    /// Deletes the empty topics that are no longer used.
    pub(super) fn delete_unused(&self, log: &dyn Log, application: &str) -> Result<()> {
        let mut unused = self
            .old
            .iter()
            .filter(|part| counterpart(&self.new, part).is_none());
        unused.try_for_each(|part| internal_topics::delete_topic(log, &topic_of(application, part)))
    }

    /// Adds the new shape to the transaction that has the opening positions.
    pub(super) fn record(
        self,
        log: &dyn Log,
        deployment: &Deployment,
        transaction: &mut Transaction,
        now_ms: i64,
    ) -> Result<()> {
        let application = &deployment.settings.application_id;
        let old = self.old;
        if old == self.new {
            return Ok(());
        }
        let mut positions = log.positions(application)?;
        positions.extend(transaction.positions.iter().cloned());
        for store in self
            .new
            .iter()
            .filter(|part| part.kind == PartKind::Store && counterpart(&old, part).is_none())
        {
            let mut read = positions.iter().filter(|(_, position)| position.offset > 0);
            if let Some((input, _)) = read.find(|(input, _)| store.sources.contains(&*input.topic))
            {
                let (store, topic) = (store.name.clone(), input.topic.to_string());
                deployment
                    .monitor
                    .warn(Warning::StoreStartsLate { store, topic });
            }
        }

        let spec = TopicSpec::new(1).set("cleanup.policy", "compact");
        let topic = internal_topics::ensure(log, &shape_topic(application), &spec)?;
        let shape = Shape {
            version: VERSION,
            parts: self.new,
        };
        let value =
            serde_json::to_vec(&shape).map_err(|cause| Error::encode("a topology", cause))?;
        let mut writer = TopicWriter::new(topic.name, 1);
        writer.write_raw(0, now_ms, KEY, Some(&value))?;
        writer.drain_into(&mut transaction.batches);
        Ok(())
    }
}

/// Deletes a store with the rest of its group, or a repartition topic.
pub(super) fn discard(
    log: &dyn Log,
    disk: &dyn Disk,
    application: &str,
    label: &str,
) -> Result<()> {
    let parts = read(log, application)?;
    let was_unlogged = internal_topics::delete_unlogged(disk, application, Some(label))?;
    let Some(named) = parts.iter().find(|part| part.label() == label) else {
        if was_unlogged {
            return Ok(());
        }
        let labels: Vec<_> = parts.iter().map(Part::label).collect();
        return Err(Error::Setup(format!(
            "`{application}` has no store `{label}`; it has {labels:?}"
        )));
    };
    let is_sibling = |part: &&Part| {
        [part.kind, named.kind] == [PartKind::Store; 2]
            && part.group == named.group
            && *part != named
    };
    // The named one goes last, so that this can be repeated after a crash.
    let mut doomed = parts.iter().filter(is_sibling).chain([named]);
    doomed.try_for_each(|part| {
        internal_topics::delete_with_stores(log, disk, &topic_of(application, part))
    })
}

fn counterpart<'a>(parts: &'a [Part], of: &Part) -> Option<&'a Part> {
    parts
        .iter()
        .find(|part| (part.kind, &part.name) == (of.kind, &of.name))
}

fn topic_of(application: &str, part: &Part) -> String {
    match part.kind {
        PartKind::Store => changelog_name(application, &part.name),
        PartKind::Repartition => repartition_name(application, &part.name),
    }
}

fn remedy(part: &Part, new: &[Part]) -> String {
    match part.kind {
        PartKind::Repartition => "run the earlier version until it has no lag there".to_owned(),
        PartKind::Store if counterpart(new, part).is_some() => "undo that change".to_owned(),
        PartKind::Store => format!(
            "if its operator is still there, give it `.named({:?})`",
            part.group
        ),
    }
}

/// Whether a store has ever been written, or a repartition topic has records that are yet to be read.
fn holds_data(log: &dyn Log, application: &str, part: &Part) -> Result<bool> {
    let positions = match part.kind {
        PartKind::Store => Default::default(),
        PartKind::Repartition => log.positions(application)?,
    };
    for partition in FoundTopic::existing(log, &topic_of(application, part))?.all_partitions() {
        let read = positions
            .get(&partition)
            .map_or(0, |position| position.offset);
        if log.offsets(&partition)?.end > read {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The parts that were last recorded, but for those that have since been discarded.
fn read(log: &dyn Log, application: &str) -> Result<Vec<Part>> {
    let partition = TopicPartition::new(shape_topic(application), 0);
    if log.topic(&partition.topic)?.is_none() {
        return Ok(Vec::new());
    }
    let start = log.offsets(&partition)?.start;
    let (mut cursor, waker) = (Cursor::open(log, partition, start)?, current_thread_waker());
    let mut last = None;
    while !cursor.is_caught_up() {
        if !cursor.fetch(FETCH_BYTES, &waker)? && !cursor.is_caught_up() {
            std::thread::park();
        }
        while cursor
            .next(|raw| last = raw.value.map(<[u8]>::to_vec))?
            .is_some()
        {}
    }
    let Some(last) = last else {
        return Ok(Vec::new());
    };
    let Ok(Shape {
        version: VERSION,
        parts,
    }) = serde_json::from_slice(&last)
    else {
        return Err(Error::decode(
            format_args!("the last topology of `{application}`"),
            "it is damaged, or was written by a newer release",
        ));
    };
    let mut kept = Vec::new();
    for part in parts {
        if log.topic(&topic_of(application, &part))?.is_some() {
            kept.push(part);
        }
    }
    Ok(kept)
}
