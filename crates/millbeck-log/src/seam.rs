//! The Log seam: all that the runtime asks of a log.
//!
//! Nothing on the record path blocks. A call that cannot be answered yet takes a [`Waker`], and
//! wakes it when asking again is worthwhile. Only committed records are ever visible.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Poll, Waker};

use crate::{
    Batch, Error, GroupSpec, Member, Offset, Participant, Position, Result, TopicChange, TopicInfo,
    TopicPartition, TopicSpec,
};

/// A set of partitioned topics, with atomic commits across them.
///
/// Only Millbeck's own logs implement it: the methods that move records are not public API.
pub trait Log: Send + Sync {
    /// Creates a topic, durably. Fails with `TopicExists` if the name is taken.
    fn create_topic(&self, name: &str, spec: &TopicSpec) -> Result<TopicInfo>;

    /// Changes a topic's settings, and gives it more partitions.
    #[doc(hidden)]
    fn alter_topic(&self, name: &str, change: &TopicChange) -> Result<()>;

    /// Deletes a topic, its records, and every group's position in it.
    fn delete_topic(&self, name: &str) -> Result<()>;

    /// Describes a topic, if there is one of that name.
    fn topic(&self, name: &str) -> Result<Option<TopicInfo>>;

    /// The names of all topics, in order.
    fn topic_names(&self) -> Result<Vec<String>>;

    /// The first offset that is kept, and one after every record whose commit has been decided. A
    /// reader reaches that end once the transactions that are open have ended.
    fn offsets(&self, partition: &TopicPartition) -> Result<std::ops::Range<Offset>>;

    /// The offset of the first record whose timestamp is at least this, or else the partition's end.
    fn offset_at_time(&self, partition: &TopicPartition, timestamp_ms: i64) -> Result<Offset> {
        let kept = self.offsets(partition)?;
        let reader = self.reader(partition, kept.start)?;
        crate::search::first_at_time(reader, kept, timestamp_ms)
    }

    /// Opens a reader at `from`, which must lie within [`Log::offsets`], the end included.
    #[doc(hidden)]
    fn reader(&self, partition: &TopicPartition, from: Offset) -> Result<Box<dyn Reader>>;

    /// Opens a writer that takes no part in rebalances.
    ///
    /// With a group, it can commit that group's positions, and the group's earlier writer is fenced:
    /// by the time this returns, each of its commits has either landed or never will.
    #[doc(hidden)]
    fn writer(&self, group: Option<&str>) -> Result<Box<dyn Writer>>;

    /// Starts to join a group, and does not wait for an assignment.
    #[doc(hidden)]
    fn join(&self, spec: &GroupSpec, participant: Arc<dyn Participant>) -> Result<Box<dyn Member>>;

    /// The positions that a group has committed.
    #[doc(hidden)]
    fn positions(&self, group: &str) -> Result<BTreeMap<TopicPartition, Position>>;

    /// A group's positions in some partitions, once no commit that would move them is under way.
    #[doc(hidden)]
    fn positions_in(
        &self,
        group: &str,
        partitions: &[TopicPartition],
    ) -> Result<BTreeMap<TopicPartition, Position>> {
        let mut all = self.positions(group)?;
        let found = partitions.iter().filter_map(|it| all.remove_entry(it));
        Ok(found.collect())
    }

    /// Fences a group's members and forgets its positions, so that it holds back no cleaning.
    fn delete_group(&self, group: &str) -> Result<()>;

    /// The names of the groups that have positions or members, in order.
    fn group_names(&self) -> Result<Vec<String>>;

    /// How many members a group has now.
    fn member_count(&self, group: &str) -> Result<usize>;

    /// Moves the positions of a group that is stopped. Fails with `GroupInUse` if it has members.
    #[doc(hidden)]
    fn set_positions(&self, group: &str, positions: Vec<(TopicPartition, Position)>) -> Result<()> {
        if self.member_count(group)? > 0 {
            let group = group.to_owned();
            return Err(Error::GroupInUse { group });
        }
        let transaction = Transaction {
            positions,
            ..Transaction::default()
        };
        self.writer(Some(group))?
            .commit(transaction)
            .wait()
            .map(drop)
    }

    /// Whether a failure, such as a full disk, has ended all writing until the log is reopened.
    #[doc(hidden)]
    fn is_poisoned(&self) -> bool {
        false
    }

    /// The id of its cluster, if it is one and that is known.
    #[doc(hidden)]
    fn cluster_id(&self) -> Option<String> {
        None
    }

    /// Whether this is a cluster that other programs share. Its calls then wait for the network, its
    /// cleaning takes no heed of positions, and its tools read every position as a consumer's.
    #[doc(hidden)]
    fn is_remote(&self) -> bool {
        false
    }

    /// Bounds what the log keeps in memory for its readers, if it fetches ahead of them.
    #[doc(hidden)]
    fn limit_buffers(&self, _max_bytes: usize) {}
}

/// Reads one partition in order.
pub trait Reader: Send {
    /// Returns the next batches: about `max_bytes` of them, and at least one if there is any.
    ///
    /// The first batch may begin before the offset asked for; skip those records. `Pending` means
    /// that there may be records which are not here yet. `waker` is woken after `Pending` and after
    /// a fetch with no batches, once there is more to read.
    fn poll_fetch(&mut self, max_bytes: usize, waker: &Waker) -> Poll<Result<Fetched>>;
}

/// The answer to a fetch. No batches means that the reader has caught up.
#[derive(Debug)]
pub struct Fetched {
    /// Whole batches whose checksums hold, sharing one buffer where they can.
    pub batches: Vec<Batch>,
    /// The reader's offset after these batches. Compaction leaves gaps, so it may be further on
    /// than their last record.
    pub next: Offset,
    /// The partition's committed end.
    pub end: Offset,
}

/// The only way to write.
pub trait Writer: Send + Sync {
    /// Starts to commit a transaction, and returns without waiting for the disk or the network.
    ///
    /// Transactions land in the order given, and those that wait together may share one sync. Once
    /// one fails, so do all later ones of this writer. Callers bound the queue: each keeps at most
    /// one transaction in flight.
    fn commit(&self, transaction: Transaction) -> Box<dyn PendingCommit>;
}

/// A commit in flight. Dropping it does not cancel it.
pub trait PendingCommit: Send {
    /// `Ready(Ok)` once the transaction is durable and visible. Not to be polled after `Ready`.
    fn poll(&mut self, waker: &Waker) -> Poll<Result<Receipt>>;

    /// Blocks until the commit has ended.
    fn wait(&mut self) -> Result<Receipt> {
        let waker = crate::wake::current_thread();
        loop {
            match self.poll(&waker) {
                Poll::Ready(result) => return result,
                Poll::Pending => std::thread::park(),
            }
        }
    }
}

/// Everything that lands together, or not at all. To abort one, drop it.
#[derive(Debug, Clone, Default)]
pub struct Transaction {
    /// Batches to append. Those of one partition keep their order.
    pub batches: Vec<(TopicPartition, Batch)>,
    /// The group's new positions. Cleaning spares all records at or after any group's position.
    pub positions: Vec<(TopicPartition, Position)>,
    /// Records before these offsets are no longer needed, whatever the topic's policy and whoever
    /// has a position there. An offset below the partition's start changes nothing.
    pub trims: Vec<(TopicPartition, Offset)>,
}

/// Where a committed transaction's records went.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Receipt {
    /// For each partition written, the offset after the transaction's last record there, or after
    /// the last of those that were merged with it. On a cluster, a marker takes the next offset.
    pub ends: BTreeMap<TopicPartition, Offset>,
}

/// One partition of one sub-topology.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    /// The sub-topology's place in its topology.
    pub subtopology: u32,
    /// The partition of each input that the task reads.
    pub partition: u32,
}

impl std::fmt::Display for TaskId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}_{}", self.subtopology, self.partition)
    }
}
