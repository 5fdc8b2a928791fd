//! The topics that the runtime makes for itself, and their removal.

use std::collections::BTreeSet;
use std::sync::Arc;

use millbeck_log::{Log, TopicInfo, TopicPartition, TopicSpec};
use millbeck_state::{Disk, Layout, remove_store};

use crate::stable_hash::stable_hash;
use crate::stores::StoreSettings;
use crate::time::marks_topic;
use crate::{Error, Result, Settings};

const CHANGELOG: &str = "-changelog";
const REPARTITION: &str = "-repartition";
/// Cleaning frees whole segments, so these are far smaller than a user's.
const SEGMENT_BYTES: &str = "33554432";
/// A task reads all the marks that are left when it starts.
const MARKS_SEGMENT_BYTES: &str = "1048576";

/// A topic as it was found in the log.
#[derive(Debug, Clone)]
pub(crate) struct FoundTopic {
    pub(crate) name: Arc<str>,
    pub(crate) partitions: u32,
    /// It is compacted, or nothing in it expires.
    pub(super) keeps_every_key: bool,
    id: u128,
}

impl FoundTopic {
    fn new(name: &str, info: &TopicInfo) -> Self {
        let setting = |key| info.config.get(key).map_or("", |value| value.trim());
        Self {
            keeps_every_key: setting("cleanup.policy").contains("compact")
                || setting("retention.ms") == "-1",
            name: name.into(),
            partitions: info.partitions,
            id: info.id,
        }
    }

    /// A topic that is not ours to make.
    pub(crate) fn existing(log: &dyn Log, name: &str) -> Result<Self> {
        let info = log
            .topic(name)?
            .ok_or_else(|| Error::Setup(format!("the topic `{name}` does not exist")))?;
        Ok(Self::new(name, &info))
    }

    pub(crate) fn all_partitions(&self) -> impl Iterator<Item = TopicPartition> {
        (0..self.partitions).map(|index| TopicPartition::new(self.name.clone(), index))
    }

    /// A store is named by its changelog's id, so it can never be taken for that of another topic which
    /// once had the same name.
    pub(crate) fn store_name(&self, partition: u32) -> String {
        format!("{:032x}-{partition}", self.id)
    }
}

fn unlogged_prefix(application: &str, node: Option<&str>) -> String {
    let node = node.map_or(String::new(), |node| format!("{:016x}-", stable_hash(node)));
    format!("u{:016x}-{node}", stable_hash(application))
}

/// A store with no changelog is named by its application and node, and by the topics that it is rebuilt from.
pub(super) fn unlogged_store_name(
    application: &str,
    (node, store): (&str, &str),
    sources: &[FoundTopic],
    partition: u32,
) -> String {
    let ids: Vec<u128> = sources.iter().map(|topic| topic.id).collect();
    let identity = stable_hash(&format!("{store}/{ids:x?}"));
    format!(
        "{}{identity:016x}-{partition}",
        unlogged_prefix(application, Some(node))
    )
}

/// The name of the note in which a global store keeps its positions.
pub(crate) fn positions_note(store: &str) -> String {
    format!("{store}-positions")
}

/// Whether a topic is named as one of an application's own would be.
pub(super) fn is_internal(name: &str, application: &str) -> bool {
    name.starts_with(&format!("{application}-"))
        && (name.ends_with(CHANGELOG) || name.ends_with(REPARTITION))
}

pub(super) fn ensure(log: &dyn Log, name: &str, spec: &TopicSpec) -> Result<FoundTopic> {
    let info = match log.topic(name)? {
        Some(info) => info,
        // Another application may be making it at this moment.
        None => log
            .create_topic(name, spec)
            .or_else(|error| log.topic(name)?.ok_or(error))?,
    };
    if info.partitions != spec.partitions {
        return Err(Error::Setup(format!(
            "the internal topic `{name}` has {} partitions where {} are needed, so an input's count has changed; \
             delete the application, or start it under a new id",
            info.partitions, spec.partitions
        )));
    }
    Ok(FoundTopic::new(name, &info))
}

/// Refuses the settings by which the log would delete what an application still needs.
pub(super) fn check_config<'a>(mut keys: impl Iterator<Item = &'a String>) -> Result<()> {
    let refused = ["cleanup.policy", "retention.ms", "retention.bytes"];
    match keys.find(|key| refused.contains(&key.as_str())) {
        Some(key) => Err(Error::Setup(format!(
            "internal topics cannot be given `{key}`, since that could lose state; they are trimmed as \
             their records are processed or expire"
        ))),
        None => Ok(()),
    }
}

fn configured(settings: &Settings, partitions: u32) -> TopicSpec {
    let mut spec = TopicSpec::new(partitions)
        .set("retention.ms", "-1")
        .set("segment.bytes", SEGMENT_BYTES);
    spec.config.extend(settings.topic_config.clone());
    spec
}

/// It has no time limit: its reader trims what it has processed.
pub(super) fn repartition(
    log: &dyn Log,
    settings: &Settings,
    name: &str,
    partitions: u32,
) -> Result<FoundTopic> {
    let name = repartition_name(&settings.application_id, name);
    ensure(log, &name, &configured(settings, partitions))
}

pub(super) fn repartition_name(application: &str, name: &str) -> String {
    format!("{application}-{name}{REPARTITION}")
}

/// Where the stateful shape of an application's topology is kept.
pub(super) fn shape_topic(application: &str) -> String {
    format!("_millbeck-topology-{application}")
}

pub(super) fn changelog_name(application: &str, store: &str) -> String {
    format!("{application}-{store}{CHANGELOG}")
}

/// It has no time limit: a windowed store trims it as its segments expire, by event time.
pub(super) fn changelog(
    log: &dyn Log,
    settings: &Settings,
    store: &str,
    (layout, own): (Layout, &StoreSettings),
    partitions: u32,
) -> Result<FoundTopic> {
    check_config(own.topic_configs.iter().map(|(key, _)| key))?;
    let policy = if layout == Layout::KeyValue {
        "compact"
    } else {
        "compact,delete"
    };
    let mut spec = configured(settings, partitions).set("cleanup.policy", policy);
    spec.config.extend(own.topic_configs.iter().cloned());
    ensure(log, &changelog_name(&settings.application_id, store), &spec)
}

pub(super) fn marks(log: &dyn Log, data: &FoundTopic) -> Result<FoundTopic> {
    let spec = TopicSpec::new(data.partitions).set("cleanup.policy", "compact");
    ensure(
        log,
        &marks_topic(&data.name),
        &spec.set("segment.bytes", MARKS_SEGMENT_BYTES),
    )
}

/// Deletes a topic and its marks, whichever of them exist.
pub(super) fn delete_topic(log: &dyn Log, name: &str) -> Result<()> {
    for name in [&marks_topic(name), name] {
        if log.topic(name)?.is_some() {
            log.delete_topic(name)?;
        }
    }
    Ok(())
}

/// Deletes an internal topic, and if it is a changelog, what the disk has of its stores.
pub(super) fn delete_with_stores(log: &dyn Log, disk: &dyn Disk, name: &str) -> Result<()> {
    delete_logged(log, disk, name)?;
    delete_topic(log, name)
}

fn delete_logged(log: &dyn Log, disk: &dyn Disk, name: &str) -> Result<()> {
    if name.ends_with(CHANGELOG) {
        let topic = FoundTopic::existing(log, name)?;
        (0..topic.partitions)
            .try_for_each(|partition| remove_store(disk, &topic.store_name(partition)))?;
    }
    Ok(())
}

/// Deletes the stores with no changelog of one node, or of all. Returns whether the disk had any.
pub(super) fn delete_unlogged(
    disk: &dyn Disk,
    application: &str,
    node: Option<&str>,
) -> Result<bool> {
    let (prefix, trees) = (unlogged_prefix(application, node), disk.tree_names()?);
    let stores = trees.iter().filter_map(|tree| tree.split('.').next());
    let stores: BTreeSet<_> = stores.filter(|store| store.starts_with(&prefix)).collect();
    for store in &stores {
        disk.set_note(&positions_note(store), None)?;
        remove_store(disk, store)?;
    }
    Ok(!stores.is_empty())
}

/// Its positions say which topics are its own. A prefix alone could match another application's.
fn topics_of(log: &dyn Log, application: &str) -> Result<BTreeSet<Arc<str>>> {
    let partitions = log.positions(application)?.into_keys();
    let topics = partitions.map(|partition| partition.topic);
    Ok(topics
        .filter(|name| is_internal(name, application))
        .collect())
}

/// Deletes all of an application's stores from the disk, and nothing from the log.
pub(super) fn delete_stores(log: &dyn Log, disk: &dyn Disk, application: &str) -> Result<()> {
    for name in &topics_of(log, application)? {
        delete_logged(log, disk, name)?;
    }
    delete_unlogged(disk, application, None).map(drop)
}

/// The group goes last, so that this can be repeated after a crash.
pub(super) fn delete_application(log: &dyn Log, disk: &dyn Disk, application: &str) -> Result<()> {
    for name in &topics_of(log, application)? {
        delete_with_stores(log, disk, name)?;
    }
    delete_topic(log, &shape_topic(application))?;
    delete_unlogged(disk, application, None)?;
    Ok(log.delete_group(application)?)
}
