//! The topics that the runtime makes for itself.

use std::collections::BTreeSet;
use std::sync::Arc;

use millbeck_log::{Log, TopicChange, TopicInfo, TopicPartition, TopicSpec};
use millbeck_state::Layout;

use crate::stores::StoreSettings;
use crate::time::marks_topic;
use crate::{Error, Result, Settings};

const CHANGELOG: &str = "-changelog";
const REPARTITION: &str = "-repartition";
/// Cleaning frees whole segments, so these are far smaller than a user's.
const SEGMENT_BYTES: &str = "33554432";
/// A task reads all the marks that are left when it starts.
const MARKS_SEGMENT_BYTES: &str = "1048576";
const DEFAULT_DELETE_RETENTION_MS: i64 = 24 * 60 * 60 * 1000;

/// The settings by which a log could lose records or their times, with Kafka's defaults.
const VITAL: [(&str, &str); 4] = [
    ("cleanup.policy", "delete"),
    ("retention.ms", "604800000"),
    ("retention.bytes", "-1"),
    ("message.timestamp.type", "CreateTime"),
];

/// How the settings begin that mean something only to a broker.
const OF_BROKERS: [&str; 13] = [
    "compression.",
    "file.",
    "flush.",
    "index.",
    "max.message.",
    "message.",
    "min.compaction.",
    "min.insync.",
    "preallocate",
    "retention.bytes",
    "segment.index.",
    "segment.jitter.",
    "unclean.",
];

/// A topic as it was found in the log.
#[derive(Debug, Clone)]
pub(crate) struct FoundTopic {
    pub(crate) name: Arc<str>,
    pub(crate) partitions: u32,
    /// It is compacted, or nothing in it expires.
    pub(super) keeps_every_key: bool,
    /// If it is compacted, the least time for which it keeps a tombstone.
    pub(crate) delete_retention_ms: Option<i64>,
    pub(super) id: u128,
}

impl FoundTopic {
    fn new(log: &dyn Log, name: &str, info: &TopicInfo) -> Self {
        let setting = |key| info.setting(key).unwrap_or_default();
        // To assume that a topic keeps its tombstones could bring deleted keys back.
        let is_compacted = is_hidden(log, info) || setting("cleanup.policy").contains("compact");
        let delete_retention_ms = setting("delete.retention.ms").parse();
        Self {
            keeps_every_key: is_compacted || setting("retention.ms") == "-1",
            delete_retention_ms: is_compacted
                .then(|| delete_retention_ms.unwrap_or(DEFAULT_DELETE_RETENTION_MS)),
            name: name.into(),
            partitions: info.partitions,
            id: info.id,
        }
    }

    pub(super) fn find(log: &dyn Log, name: &str) -> Result<Option<Self>> {
        Ok(log.topic(name)?.map(|info| Self::new(log, name, &info)))
    }

    /// A topic that is not ours to make.
    pub(crate) fn existing(log: &dyn Log, name: &str) -> Result<Self> {
        Self::find(log, name)?
            .ok_or_else(|| Error::Setup(format!("the topic `{name}` does not exist")))
    }

    pub(crate) fn all_partitions(&self) -> impl Iterator<Item = TopicPartition> {
        (0..self.partitions).map(|index| TopicPartition::new(self.name.clone(), index))
    }

    /// Stores are named by their changelogs' ids, so none may be opened once its topic is another.
    pub(super) fn refuse_if_replaced(&self, log: &dyn Log) -> Result<()> {
        match log.topic(&self.name)? {
            Some(info) if info.id != self.id => Err(Error::Setup(format!(
                "the topic `{}` has been deleted and made again since this instance started, as by \
                 `millbeck reset`, so its stores are out of date; start it again",
                self.name
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn was_written(&self, log: &dyn Log) -> Result<bool> {
        for partition in self.all_partitions() {
            if log.offsets(&partition)?.end > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A cluster's ACLs may hide a topic's settings.
fn is_hidden(log: &dyn Log, info: &TopicInfo) -> bool {
    info.config.is_empty() && info.defaults.is_empty() && log.is_remote()
}

/// Whether a topic is named as one of an application's own would be.
pub(super) fn is_internal(name: &str, application: &str) -> bool {
    name.starts_with(&format!("{application}-")) && has_internal_suffix(name)
}

pub(super) fn has_internal_suffix(name: &str) -> bool {
    is_changelog(name) || name.ends_with(REPARTITION)
}

pub(super) fn is_changelog(name: &str) -> bool {
    name.ends_with(CHANGELOG)
}

pub(super) fn repartition_name(application: &str, name: &str) -> String {
    format!("{application}-{name}{REPARTITION}")
}

pub(super) fn changelog_name(application: &str, store: &str) -> String {
    format!("{application}-{store}{CHANGELOG}")
}

/// Where the stateful shape of an application's topology is kept.
pub(super) fn shape_topic(application: &str) -> String {
    format!("_millbeck-topology-{application}")
}

fn ensure(log: &dyn Log, name: &str, mut spec: TopicSpec) -> Result<FoundTopic> {
    if !log.is_remote() {
        let is_of_brokers = |key: &str| OF_BROKERS.iter().any(|start| key.starts_with(start));
        spec.config.retain(|key, _| !is_of_brokers(key));
    }
    let info = match log.topic(name)? {
        Some(info) => info,
        // Another instance may be making it at this moment.
        None => log
            .create_topic(name, &spec)
            .or_else(|error| log.topic(name)?.ok_or(error))?,
    };
    if info.partitions != spec.partitions {
        return Err(Error::Setup(format!(
            "the internal topic `{name}` has {} partitions where {} are needed, so an input's count has changed; \
             delete the application, or start it under a new id",
            info.partitions, spec.partitions
        )));
    }
    let mut found = FoundTopic::new(log, name, &info);
    if !is_hidden(log, &info) {
        check_vital(name, &info, &spec)?;
    } else if let Some(Ok(asked_ms)) = spec.config.get("delete.retention.ms").map(|it| it.parse()) {
        // It may have been made before this was asked for, so the shorter time counts.
        found.delete_retention_ms = found.delete_retention_ms.min(Some(asked_ms));
    }
    Ok(found)
}

/// Somebody may have made the topic by hand, or altered it.
fn check_vital(name: &str, info: &TopicInfo, spec: &TopicSpec) -> Result<()> {
    fn words(list: &str) -> BTreeSet<&str> {
        list.split(',').map(str::trim).collect()
    }
    let deletes = spec.config["cleanup.policy"].contains("delete");
    for (key, default) in VITAL {
        let found = info.setting(key).unwrap_or(default);
        if let Some(needed) = spec.config.get(key)
            && (deletes || !key.starts_with("retention."))
            && words(found) != words(needed)
        {
            return Err(Error::Setup(format!(
                "the internal topic `{name}` has `{key}={found}`, by which it could lose what the \
                 application needs; run `millbeck topics alter {name} --config {key}={needed}`"
            )));
        }
    }
    Ok(())
}

/// Refuses the settings by which the log would delete what an application still needs.
pub(super) fn check_config<'a>(mut keys: impl Iterator<Item = &'a String>) -> Result<()> {
    match keys.find(|key| VITAL.iter().any(|(vital, _)| vital == key)) {
        Some(key) => Err(Error::Setup(format!(
            "internal topics cannot be given `{key}`, since that could lose state; they are trimmed as \
             their records are processed or expire"
        ))),
        None => Ok(()),
    }
}

/// None has a limit of time or size. A broker compares records' timestamps with its own clock, and so
/// would delete a replay of old data as it arrives.
fn configured(settings: &Settings, partitions: u32, policy: &str) -> TopicSpec {
    let mut spec = TopicSpec::new(partitions)
        .set("cleanup.policy", policy)
        .set("retention.ms", "-1")
        .set("retention.bytes", "-1")
        .set("message.timestamp.type", "CreateTime")
        .set("segment.bytes", SEGMENT_BYTES);
    spec.replication_factor = settings.replication_factor;
    spec.config.extend(settings.topic_config.clone());
    spec
}

/// Its reader trims what it has processed.
pub(super) fn repartition(
    log: &dyn Log,
    settings: &Settings,
    name: &str,
    partitions: u32,
) -> Result<FoundTopic> {
    let name = repartition_name(&settings.application_id, name);
    ensure(log, &name, configured(settings, partitions, "delete"))
}

/// A windowed store trims it as its segments expire, which a broker allows only under `delete`.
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
    let mut spec = configured(settings, partitions, policy);
    spec.config.extend(own.topic_configs.iter().cloned());
    ensure(log, &changelog_name(&settings.application_id, store), spec)
}

pub(super) fn shapes(log: &dyn Log, settings: &Settings) -> Result<FoundTopic> {
    let name = shape_topic(&settings.application_id);
    ensure(log, &name, configured(settings, 1, "compact"))
}

/// They grow with their topic, since a mark holds no state.
pub(super) fn marks(log: &dyn Log, settings: &Settings, data: &FoundTopic) -> Result<FoundTopic> {
    let name = marks_topic(&data.name);
    let is_short = |info: TopicInfo| info.partitions < data.partitions;
    let change = TopicChange {
        partitions: Some(data.partitions),
        ..TopicChange::default()
    };
    if log.topic(&name)?.is_some_and(is_short)
        && let Err(error) = log.alter_topic(&name, &change)
        && log.topic(&name)?.is_some_and(is_short)
    {
        return Err(error.into());
    }
    let spec = configured(settings, data.partitions, "compact");
    ensure(log, &name, spec.set("segment.bytes", MARKS_SEGMENT_BYTES))
}

/// Deletes a topic and its marks, whichever of them exist.
pub(super) fn delete_topic(log: &dyn Log, name: &str) -> Result<()> {
    for name in [&marks_topic(name), name] {
        match log.delete_topic(name) {
            Ok(()) | Err(millbeck_log::Error::UnknownTopic(_)) => {}
            // A name may be too long to have marks.
            Err(_) if log.topic(name)?.is_none() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
