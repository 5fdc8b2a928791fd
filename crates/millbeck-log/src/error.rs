use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::{Offset, TopicPartition};

/// The result of a call on a log.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call on a log failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name is taken.
    #[error("topic '{0}' already exists")]
    TopicExists(String),

    /// There is no such topic, or it was deleted while in use.
    #[error("topic '{0}' does not exist")]
    UnknownTopic(String),

    /// The topic has fewer partitions.
    #[error("partition {partition} does not exist: its topic has {partitions}")]
    UnknownPartition {
        /// The partition asked for.
        partition: TopicPartition,
        /// How many the topic has.
        partitions: u32,
    },

    /// The name breaks Kafka's rules for topics.
    #[error("'{name}' is not a valid topic name: {reason}")]
    InvalidTopicName {
        /// The name given.
        name: String,
        /// The rule that it breaks.
        reason: &'static str,
    },

    /// A topic setting is unknown, or has a bad value.
    #[error("cannot set '{key}' to '{value}': {reason}")]
    InvalidSetting {
        /// The setting's name.
        key: String,
        /// The value given.
        value: String,
        /// What would be accepted.
        reason: &'static str,
    },

    /// The offset is no longer kept, or is not yet written.
    #[error("offset {offset} is outside {partition}, which has offsets {available:?}")]
    OffsetOutOfRange {
        /// The partition.
        partition: TopicPartition,
        /// The offset asked for.
        offset: Offset,
        /// The partition's start and end.
        available: Range<Offset>,
    },

    /// Records that were read are gone from the log's end, and others may take their offsets.
    #[error(
        "{partition} has lost its records from offset {lost_from}, and was read up to {offset}; \
         was a replica that was out of sync made its leader?"
    )]
    Truncated {
        /// The partition.
        partition: TopicPartition,
        /// The offset that was to be read next.
        offset: Offset,
        /// The first offset at which the log differs from what was read.
        lost_from: Offset,
    },

    /// A record batch in a cluster cannot be read.
    #[error("cannot read {partition} at offset {offset}: {reason}")]
    Unreadable {
        /// The partition.
        partition: TopicPartition,
        /// Where the batch begins.
        offset: Offset,
        /// What is wrong with it.
        reason: String,
    },

    /// What was asked can be done only to a group with no members.
    #[error("group '{group}' has members; stop them first")]
    GroupInUse {
        /// The group's name.
        group: String,
    },

    /// A position cannot be committed.
    #[error("cannot commit a position in {partition}: {reason}")]
    InvalidPosition {
        /// The partition.
        partition: TopicPartition,
        /// What is wrong with the position.
        reason: String,
    },

    /// The member has been replaced, or its group deleted.
    #[error("this member of group '{group}' was fenced: another joined, or the group was deleted")]
    Fenced {
        /// The group's name.
        group: String,
    },

    /// The member's tenure has ended, and its tasks may be another's. It can join again.
    #[error("this member of group '{group}' lost its place: {reason}")]
    Lost {
        /// The group's name.
        group: String,
        /// What ended the tenure.
        reason: String,
    },

    /// A record is larger than 64 MiB.
    #[error("a record of {size_bytes} bytes is over the limit of {limit_bytes}")]
    RecordTooLarge {
        /// The size of its key, value and headers.
        size_bytes: usize,
        /// The most allowed.
        limit_bytes: usize,
    },

    /// A batch has no room for another record.
    #[error("a record batch cannot grow past {limit_bytes} bytes")]
    BatchTooLarge {
        /// The most allowed.
        limit_bytes: usize,
    },

    /// Bytes are not a well-formed record batch.
    #[error("invalid record batch: {0}")]
    InvalidBatch(&'static str),

    /// A batch is compressed.
    #[error("a record batch is compressed with {0}; only uncompressed batches can be read")]
    UnsupportedCompression(&'static str),

    /// Another process, or another handle in this one, has the log open.
    #[error("the log in {} is already in use; only one process can open it", directory.display())]
    Locked {
        /// The log's directory.
        directory: PathBuf,
    },

    /// Committed data is damaged.
    #[error("{} is damaged at byte {byte_offset}: {reason}", file.display())]
    Corrupt {
        /// The damaged file.
        file: PathBuf,
        /// Where the damaged batch or entry begins.
        byte_offset: u64,
        /// What is wrong there.
        reason: String,
    },

    /// A later release wrote the log.
    #[error("{} has format version {found}, and this release reads up to {supported}", file.display())]
    NewerFormat {
        /// The file that carries the version.
        file: PathBuf,
        /// Its version.
        found: u32,
        /// The newest that this release reads.
        supported: u32,
    },

    /// The operating system refused an operation.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was being done.
        action: &'static str,
        /// The file or directory.
        path: PathBuf,
        /// The system's error.
        cause: Arc<std::io::Error>,
    },

    /// An earlier write or sync failed, so what the disk holds is unknown until it is reopened.
    #[error("the log takes no more writes until it is reopened, after this failure: {0}")]
    Poisoned(Box<Error>),

    /// A cluster could not be reached, or was not ready, for as long as we were willing to try.
    #[error("cannot {action}: {reason}")]
    Unavailable {
        /// What was being done, and to what.
        action: String,
        /// Why the last attempt failed.
        reason: String,
    },

    /// A cluster said no, and would again: to credentials, rights, a setting or a record.
    #[error("cannot {action}: {reason}")]
    Refused {
        /// What was being done, and to what.
        action: String,
        /// The cause, with Kafka's name for it.
        reason: String,
    },

    /// The log was dropped while a member or a reader was still in use.
    #[error("the log is closed")]
    Closed,
}
