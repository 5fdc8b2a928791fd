//! What an application has done so far. Only committed work is counted.

mod figures;
mod group;
mod monitor;
mod store_meter;

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

pub use figures::{Latency, StoreMetrics, Warning};
use millbeck_log::{TaskId, TopicPartition};
pub(crate) use monitor::Monitor;
pub use store_meter::{Restore, RestoreStage};
pub(crate) use store_meter::{RestoreListener, StoreMeter};

/// Why a record led to nothing. Records that a filter turns away are not drops.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DropReason {
    /// A window that it belongs to had closed.
    Late,
    /// It had no key, where one is needed.
    NullKey,
    /// It had no value, where one is needed.
    NullValue,
    /// An inner join found no row for it.
    NoMatch,
    /// Its key or value could not be decoded.
    Undecodable,
    /// Its time was missing, unreadable or negative.
    BadTimestamp,
    /// Its time lies in no window.
    NoWindow,
    /// An operator's function failed on it.
    Failed,
    /// It could not be written to a topic.
    Undeliverable,
    /// A partitioner gave it no partition.
    NoPartition,
    /// It was [passed over on request](crate::Admin::skip).
    Skipped,
    /// It [repeats](crate::Stream::deduplicate) a recent record.
    Duplicate,
}

impl DropReason {
    const ALL: [Self; 12] = [
        Self::Late,
        Self::NullKey,
        Self::NullValue,
        Self::NoMatch,
        Self::Undecodable,
        Self::BadTimestamp,
        Self::NoWindow,
        Self::Failed,
        Self::Undeliverable,
        Self::NoPartition,
        Self::Skipped,
        Self::Duplicate,
    ];
}

impl fmt::Display for DropReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Late => "late",
            Self::NullKey => "null key",
            Self::NullValue => "null value",
            Self::NoMatch => "no match",
            Self::Undecodable => "undecodable",
            Self::BadTimestamp => "bad timestamp",
            Self::NoWindow => "no window",
            Self::Failed => "failed",
            Self::Undeliverable => "undeliverable",
            Self::NoPartition => "no partition",
            Self::Skipped => "skipped on request",
            Self::Duplicate => "duplicate",
        })
    }
}

/// An application's figures since it was started in this process.
///
/// They move at each commit, and go to the `metrics` crate's recorder too, if one is installed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metrics {
    /// Records read from source topics.
    pub records_in: u64,
    /// Records written to sink topics.
    pub records_out: u64,
    /// Records dropped, for each reason that has occurred.
    pub dropped: BTreeMap<DropReason, u64>,
    /// Those of the dropped records that were written to a dead-letter topic.
    pub dead_letters: u64,
    /// Where the first record was that failed and was skipped, and why.
    pub first_skipped: Option<String>,
    /// Changelog records that were replayed into stores.
    pub records_restored: u64,
    /// For each task that has processed a record, its greatest timestamp, as of its last commit's landing.
    pub stream_time: BTreeMap<TaskId, i64>,
    /// For each task whose time is being held back, the writer that it waits for.
    pub time_held_by: BTreeMap<TaskId, String>,
    /// For each input partition, repartition topics included, the offsets that are yet to be committed.
    pub lag: BTreeMap<TopicPartition, u64>,
    /// When the last commit landed. An application with nothing to read commits nothing, so its age
    /// is a worry only while there is lag.
    pub last_commit: Option<SystemTime>,
    /// From the beginning of each commit until it was durable.
    pub commit_latency: Latency,
    /// From a record's timestamp until its results were durable, for each task's first in each commit.
    pub end_to_end_latency: Latency,
    /// By the store's name and partition.
    pub stores: BTreeMap<(String, u32), StoreMetrics>,
    /// How many assignments it has been given, the first included.
    pub rebalances: u64,
    /// How often it has lost its place in its group, and with it what it had not committed.
    pub rejoins: u64,
    /// For each standby and warm-up here, the changelog offsets that it has yet to apply.
    pub standby_lag: BTreeMap<TaskId, u64>,
    /// Likely mistakes that do not stop the application. Each is logged too.
    pub warnings: Vec<Warning>,
}

/// What one task has done since its last seal.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) records_in: u64,
    pub(crate) records_out: u64,
    pub(crate) records_restored: u64,
    pub(crate) dead_letters: u64,
    pub(crate) first_skipped: Option<String>,
    /// The timestamp of the first record that it processed.
    pub(crate) first_timestamp: Option<i64>,
    dropped: [u64; DropReason::ALL.len()],
}

impl Tally {
    pub(crate) fn count_drop(&mut self, reason: DropReason) {
        self.count_drops(reason, 1);
    }

    pub(crate) fn count_drops(&mut self, reason: DropReason, count: u64) {
        self.dropped[reason as usize] += count;
    }
}
