//! Topics' names and settings.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use crate::{Error, Result};

/// A record's place in its partition.
pub type Offset = i64;

/// One partition of one topic.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    /// The topic's name.
    pub topic: Arc<str>,
    /// The partition's number, from 0.
    pub partition: u32,
}

impl TopicPartition {
    /// Names a partition.
    pub fn new(topic: impl Into<Arc<str>>, partition: u32) -> Self {
        let topic = topic.into();
        Self { topic, partition }
    }
}

impl std::fmt::Display for TopicPartition {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}-{}", self.topic, self.partition)
    }
}

/// What a new topic should be like.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicSpec {
    /// How many partitions it has, from 1 to 100,000.
    pub partitions: u32,
    /// How many brokers keep each partition, if not the cluster's default. A log in this process
    /// keeps one copy, whatever this says.
    pub replication_factor: Option<u16>,
    /// Settings under Kafka's names. A log in this process knows `cleanup.policy`, `retention.ms`,
    /// `segment.ms`, `segment.bytes`, `min.cleanable.dirty.ratio`, `max.compaction.lag.ms` and
    /// `delete.retention.ms`.
    pub config: BTreeMap<String, String>,
}

impl TopicSpec {
    /// A topic with Kafka's default settings.
    pub fn new(partitions: u32) -> Self {
        Self {
            partitions,
            replication_factor: None,
            config: BTreeMap::new(),
        }
    }

    /// Gives a setting a value. It is checked when the topic is created.
    #[must_use]
    pub fn set(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.config.insert(key.into(), value.to_string());
        self
    }
}

/// What is to change about a topic.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TopicChange {
    /// The new number of partitions, which cannot be less than it has.
    pub partitions: Option<u32>,
    /// New values. `None` puts a setting back to its default.
    pub config: BTreeMap<String, Option<String>>,
}

/// A topic as it exists.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicInfo {
    /// Random, so it differs when a topic is made again under the same name.
    pub id: u128,
    /// How many partitions it has.
    pub partitions: u32,
    /// How many copies there are of each partition.
    pub replication_factor: u16,
    /// The settings that it has been given.
    pub config: BTreeMap<String, String>,
    /// A cluster's values for the other settings.
    pub defaults: BTreeMap<String, String>,
}

impl TopicInfo {
    /// The value of a setting, if the topic or its cluster gives it one.
    pub fn setting(&self, key: &str) -> Option<&str> {
        let value = self.config.get(key).or_else(|| self.defaults.get(key));
        value.map(|value| value.trim())
    }

    /// The topic as it would be after a change, which is checked.
    pub(crate) fn changed(&self, change: &TopicChange) -> Result<Self> {
        let mut info = self.clone();
        info.partitions = change.partitions.unwrap_or(self.partitions);
        if info.partitions < self.partitions {
            return Err(Error::InvalidSetting {
                key: "partitions".to_owned(),
                value: info.partitions.to_string(),
                reason: "a topic cannot lose partitions",
            });
        }
        for (key, value) in &change.config {
            match value {
                Some(value) => info.config.insert(key.clone(), value.clone()),
                None => info.config.remove(key),
            };
        }
        Settings::of(&info).map(|_| info)
    }

    /// A new topic, with one copy of each partition.
    #[doc(hidden)]
    pub fn new(spec: &TopicSpec) -> Self {
        Self {
            id: u128::from(random_u64()) << 64 | u128::from(random_u64()),
            partitions: spec.partitions,
            replication_factor: 1,
            config: spec.config.clone(),
            defaults: BTreeMap::new(),
        }
    }
}

/// The standard library seeds its hashers from the operating system, and no two alike.
pub(crate) fn random_u64() -> u64 {
    RandomState::new().hash_one(0_u8)
}

/// Fails if a name breaks Kafka's rules for topics.
pub fn check_topic_name(name: &str) -> Result<()> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let reason = if !name.bytes().all(allowed) {
        "only ASCII letters, digits, '.', '_' and '-' are allowed"
    } else if !(1..=249).contains(&name.len()) {
        "it must have from 1 to 249 characters"
    } else if name == "." || name == ".." {
        "'.' and '..' are reserved"
    } else {
        return Ok(());
    };
    let name = name.to_owned();
    Err(Error::InvalidTopicName { name, reason })
}

/// A topic's settings, checked and with the defaults filled in.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) compact: bool,
    delete: bool,
    retention_ms: i64,
    pub(crate) segment_ms: i64,
    pub(crate) segment_bytes: u64,
    pub(crate) min_dirty_ratio: f64,
    /// How long the bytes of a record that is replaced or trimmed wait for a pass to remove them.
    pub(crate) max_lag_ms: i64,
    pub(crate) delete_retention_ms: i64,
}

impl Settings {
    const DAY_MS: i64 = 24 * 60 * 60 * 1000;
    const DEFAULT: Self = Self {
        compact: false,
        delete: true,
        retention_ms: 7 * Self::DAY_MS,
        segment_ms: 7 * Self::DAY_MS,
        segment_bytes: 1 << 30,
        min_dirty_ratio: 0.5,
        max_lag_ms: Self::DAY_MS,
        delete_retention_ms: Self::DAY_MS,
    };

    pub(crate) fn of(info: &TopicInfo) -> Result<Self> {
        let refuse = |key: &str, value: &str, reason| Error::InvalidSetting {
            key: key.to_owned(),
            value: value.to_owned(),
            reason,
        };
        if !(1..=100_000).contains(&info.partitions) {
            let count = info.partitions.to_string();
            return Err(refuse("partitions", &count, "expected 1 to 100000"));
        }
        let mut settings = Self::DEFAULT;
        for (key, value) in &info.config {
            let outcome = settings.set(key, value.trim());
            outcome.map_err(|reason| refuse(key, value, reason))?;
        }
        Ok(settings)
    }

    fn set(&mut self, key: &str, value: &str) -> std::result::Result<(), &'static str> {
        let at_least = |least: i64| value.parse().ok().filter(|&number: &i64| number >= least);
        let positive = at_least(1).ok_or("expected a whole number, 1 or more");
        match key {
            "cleanup.policy" => {
                (self.compact, self.delete) = (false, false);
                for policy in value.split(',') {
                    match policy.trim() {
                        "compact" => self.compact = true,
                        "delete" => self.delete = true,
                        _ => return Err("expected 'delete', 'compact' or 'compact,delete'"),
                    }
                }
            }
            "retention.ms" => {
                self.retention_ms = at_least(-1).ok_or("expected milliseconds, or -1 to keep")?;
            }
            "max.compaction.lag.ms" => self.max_lag_ms = positive?,
            "segment.ms" => self.segment_ms = positive?,
            "segment.bytes" => self.segment_bytes = positive?.cast_unsigned(),
            "min.cleanable.dirty.ratio" => {
                let ratio = value
                    .parse()
                    .ok()
                    .filter(|ratio| (0.0..=1.0).contains(ratio));
                self.min_dirty_ratio = ratio.ok_or("expected a number from 0 to 1")?;
            }
            "delete.retention.ms" => {
                self.delete_retention_ms = at_least(0).ok_or("expected milliseconds, 0 or more")?;
            }
            _ => {
                return Err(
                    "the topic settings are cleanup.policy, retention.ms, segment.ms, \
                    segment.bytes, min.cleanable.dirty.ratio, max.compaction.lag.ms and \
                    delete.retention.ms",
                );
            }
        }
        Ok(())
    }

    /// How long records are kept, unless that is for ever.
    pub(crate) fn retention_ms(&self) -> Option<i64> {
        (self.delete && self.retention_ms >= 0).then_some(self.retention_ms)
    }
}
