//! The parts of [`Metrics`](super::Metrics).

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use millbeck_log::TopicPartition;

/// A summary of durations, each measured in whole milliseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Latency {
    /// How many were measured.
    pub count: u64,
    /// Their sum.
    pub total: Duration,
    /// The longest.
    pub max: Duration,
    /// The latest.
    pub last: Duration,
}

impl Latency {
    /// A negative duration, from a clock that was set back or a timestamp to come, counts as zero.
    pub(super) fn record(&mut self, elapsed_ms: i64) -> Duration {
        self.last = Duration::from_millis(elapsed_ms.max(0).unsigned_abs());
        self.count += 1;
        self.total = self.total.saturating_add(self.last);
        self.max = self.max.max(self.last);
        self.last
    }
}

/// The figures of one partition of a store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreMetrics {
    /// Its rows, with expired windows until they are dropped in bulk. It is an estimate once much of
    /// a changelog has been replayed into a store that is not all in memory.
    pub keys: u64,
    /// The memory that it uses.
    pub cache_bytes: u64,
    /// The size of its files.
    pub disk_bytes: u64,
    /// Accesses by key that the cache answered.
    pub cache_hits: u64,
    /// Accesses by key that went to the disk.
    pub cache_misses: u64,
    /// The keys and values read from the disk.
    pub bytes_read: u64,
    /// The keys and values written to the disk.
    pub bytes_written: u64,
    /// Changelog records that were replayed into it.
    pub records_restored: u64,
    /// The changelog's offsets that are yet to be replayed.
    pub restore_remaining: u64,
    /// The records replayed in a second, on average since the last restore began.
    pub restore_rate: u64,
}

/// Something that will probably make results wrong, and yet may be meant.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// A partition that feeds a join has a key which Kafka's default partitioner would put elsewhere.
    MisplacedKey {
        /// Where the key is.
        partition: TopicPartition,
        /// The offset of its record.
        offset: i64,
        /// The partition in which it was expected.
        expected: u32,
    },
    /// A table is read from a topic whose old records are deleted.
    TableNotCompacted {
        /// The topic.
        topic: String,
    },
    /// A topic that was made while the application ran matches a source's pattern, and is not being read.
    TopicNotRead {
        /// The topic.
        topic: String,
        /// Why not.
        reason: &'static str,
    },
    /// A store is new, and the application has already read part of a topic that feeds it.
    StoreStartsLate {
        /// The store.
        store: String,
        /// The topic.
        topic: String,
    },
    /// An earlier topology left this source out, and the log was free to clean what it got meanwhile.
    SourceReturned {
        /// A partition that has grown.
        partition: TopicPartition,
        /// How far it had been read.
        offset: i64,
    },
    /// Under [`AtLeastOnce`](crate::Guarantee::AtLeastOnce), there is state but no offset to go on from.
    OffsetsMissing {
        /// The topics that are read as if for the first time.
        topics: Vec<String>,
    },
    /// Records were deleted before they were read, and [that is allowed](crate::Settings::skip_lost_input).
    InputSkipped {
        /// The partition.
        partition: TopicPartition,
        /// The offsets that were missed.
        gap: Range<i64>,
    },
    /// The application's [properties](crate::Properties) name a Kafka cluster, but its runtime is on
    /// another log.
    ClusterIgnored {
        /// The value of `bootstrap.servers`.
        servers: String,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MisplacedKey {
                partition,
                offset,
                expected,
            } => write!(
                formatter,
                "the key at offset {offset} of {partition} belongs in partition {expected} by murmur2, so a \
                 join may miss its match; partition both sides alike, or call `repartition` before the join"
            ),
            Self::ClusterIgnored { servers } => write!(
                formatter,
                "`bootstrap.servers` is {servers:?}, but no Kafka cluster is contacted: all topics are read \
                 from and written to the runtime's own log; use `Runtime::on` with a `KafkaLog`, or \
                 remove the key"
            ),
            Self::OffsetsMissing { topics } => write!(
                formatter,
                "there is state, but no offset in {topics:?}, so records that it has counted may count \
                 again; unless the first commit was cut short, the offsets have expired or were deleted"
            ),
            Self::InputSkipped { partition, gap } => write!(
                formatter,
                "offsets {} to {} of {partition} were deleted before they were read, and are skipped",
                gap.start,
                gap.end - 1
            ),
            Self::TopicNotRead { topic, reason } => write!(
                formatter,
                "the new topic `{topic}` matches a source, but is not being read: {reason}"
            ),
            Self::TableNotCompacted { topic } => write!(
                formatter,
                "the table's topic `{topic}` is not compacted, so rows that are not updated will expire \
                 from it; give it `cleanup.policy=compact`"
            ),
            Self::SourceReturned { partition, offset } => write!(
                formatter,
                "{partition} is read again from offset {offset}, but an earlier topology left it out, so \
                 the log may have cleaned away some records since"
            ),
            Self::StoreStartsLate { store, topic } => write!(
                formatter,
                "the store `{store}` is new, and will lack the records of `{topic}` that the application \
                 has already read; to have them, start under a new id"
            ),
        }
    }
}
