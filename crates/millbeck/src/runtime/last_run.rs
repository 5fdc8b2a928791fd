//! Comparing a topology with the one that last ran under its id, so that an edit cannot orphan state.
//!
//! The stores and repartition topics of each version are a record in a topic of the application's own.
//! One that has none has no such topic, and a start that changes nothing writes nothing.

use std::ops::ControlFlow;

use millbeck_log::{Log, Position, TopicPartition, Transaction};
use millbeck_state::Disk;
use serde::{Deserialize, Serialize};

use super::internal_topics::{self, FoundTopic, changelog_name, repartition_name, shape_topic};
use super::{Deployment, foreign, local_stores};
use crate::cursor::read_through;
use crate::output::TopicWriter;
use crate::topology::{Analysis, Part, PartKind};
use crate::{Error, Result, Warning};

/// Also covers the keys and values of the application's changelogs and repartition topics.
const VERSION: u32 = 1;
const KEY: &[u8] = b"shape";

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
        let new = graph.parts();
        let old = read_own(log, application, &new)?;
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
            } else if part.kind == PartKind::Repartition
                && counterpart(&new, part).is_some()
                && log.member_count(application)? > 0
            {
                // The member may be one of this version, which has started meanwhile.
                if read(log, application)? != old {
                    return Self::check(log, application, graph);
                }
                problems.push(format!(
                    "\n- the {} `{}` would be {harm}: first stop every instance of the earlier version, \
                     or wait for its session to expire",
                    part.kind,
                    part.label()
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

    /// Deletes the empty topics that are no longer used. While instances of an earlier version may be
    /// running, they stay, and stay in the record.
    pub(super) fn delete_unused(&mut self, log: &dyn Log, application: &str) -> Result<()> {
        let is_unused = |part: &&Part| counterpart(&self.new, part).is_none();
        let unused: Vec<_> = self.old.iter().filter(is_unused).cloned().collect();
        if !unused.is_empty() && log.member_count(application)? > 0 {
            self.new.extend(unused);
            return Ok(());
        }
        let mut topics = unused.iter().map(|part| topic_of(application, part));
        topics.try_for_each(|topic| internal_topics::delete_topic(log, &topic))
    }

    /// Adds the new shape to a transaction.
    pub(super) fn record(
        self,
        log: &dyn Log,
        deployment: &Deployment,
        opening: &[(TopicPartition, Position)],
        transaction: &mut Transaction,
        now_ms: i64,
    ) -> Result<()> {
        let application = &deployment.settings.application_id;
        let old = self.old;
        if old == self.new {
            return Ok(());
        }
        let mut positions = log.positions(application)?;
        // A first position, even at the end of its topic, does not mean that anything was read.
        for (partition, opens_at) in opening {
            if let Some(position) = positions.get_mut(partition) {
                position.clone_from(opens_at);
            }
        }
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

        let topic = internal_topics::shapes(log, &deployment.settings)?;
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
    let was_unlogged = local_stores::delete_unlogged(disk, application, Some(label))?;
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
        let topic = FoundTopic::existing(log, &topic_of(application, part))?;
        local_stores::delete_logged(disk, &topic)?;
        internal_topics::delete_topic(log, &topic.name)
    })
}

/// The changelogs and repartition topics that are an application's own.
pub(super) fn topics(log: &dyn Log, application: &str) -> Result<Vec<String>> {
    let (parts, _) = read_legible(log, application)?;
    Ok(parts
        .iter()
        .map(|part| topic_of(application, part))
        .collect())
}

/// The last run's parts. A topic of the `new` ones that is not among them must be empty.
fn read_own(log: &dyn Log, application: &str, new: &[Part]) -> Result<Vec<Part>> {
    let old = read(log, application)?;
    for part in new.iter().filter(|part| counterpart(&old, part).is_none()) {
        let name = topic_of(application, part);
        // An instance that is starting beside this one records its parts before it writes to them.
        if let Some(topic) = FoundTopic::find(log, &name)?
            && topic.was_written(log)?
        {
            return match read(log, application)? {
                newer if newer != old => read_own(log, application, new),
                _ => Err(foreign::taken(application, &format!("the topic `{name}`"))),
            };
        }
    }
    Ok(old)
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
    match read_legible(log, application)? {
        (parts, true) => Ok(parts),
        (_, false) => Err(Error::decode(
            format_args!("the last topology of `{application}`"),
            "it is damaged, or was written by a newer release",
        )),
    }
}

/// The same, from the last record that can be read, and whether that is the last of all.
fn read_legible(log: &dyn Log, application: &str) -> Result<(Vec<Part>, bool)> {
    let partition = TopicPartition::new(shape_topic(application), 0);
    let (mut last, mut is_last) = (Vec::new(), true);
    if log.topic(&partition.topic)?.is_some() {
        let _all = read_through(log, &partition, |raw| {
            (last, is_last) = match serde_json::from_slice(raw.value.unwrap_or_default()) {
                Ok(Shape {
                    version: VERSION,
                    parts,
                }) => (parts, true),
                _ => (std::mem::take(&mut last), false),
            };
            ControlFlow::Continue(())
        })?;
    }
    let mut kept = Vec::new();
    for part in last {
        if log.topic(&topic_of(application, &part))?.is_some() {
            kept.push(part);
        }
    }
    Ok((kept, is_last))
}
