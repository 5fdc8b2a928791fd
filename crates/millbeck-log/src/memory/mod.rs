//! The log for tests and simulation.

mod coordinator;
mod group;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use self::coordinator::Coordinator;
use self::group::Group;
use crate::ledger::{Bookmark, Ledger, Partition};
use crate::membership::Membership;
use crate::sync::lock;
use crate::{
    Batch, Fetched, GroupSpec, Log, Member, Offset, Participant, PendingCommit, Position, Reader,
    Receipt, Result, TopicChange, TopicInfo, TopicPartition, TopicSpec, Transaction, Writer,
};

type SharedLedger = Arc<Mutex<Ledger<VecDeque<Batch>>>>;

/// A log in memory. Clones share it.
///
/// It has no threads and no clock: a commit lands before [`Writer::commit`] returns. It honours
/// trims, and checks topics' settings, but has neither retention nor compaction. Its groups have
/// any number of members, whose sessions end only when a test [says so](MemoryLog::expire).
#[derive(Clone, Default)]
pub struct MemoryLog {
    coordinator: Arc<Mutex<Coordinator>>,
    ledger: SharedLedger,
}

impl MemoryLog {
    /// A log with no topics.
    pub fn new() -> Self {
        Self::default()
    }
}

impl std::fmt::Debug for MemoryLog {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("MemoryLog").finish_non_exhaustive()
    }
}

impl Log for MemoryLog {
    fn create_topic(&self, name: &str, spec: &TopicSpec) -> Result<TopicInfo> {
        let info = TopicInfo::new(spec);
        lock(&self.ledger).create_topic(name, info.clone())?;
        Ok(info)
    }

    fn alter_topic(&self, name: &str, change: &TopicChange) -> Result<()> {
        let mut ledger = lock(&self.ledger);
        let info = ledger.topic(name)?.info.changed(change)?;
        ledger.alter_topic(name, info)
    }

    fn delete_topic(&self, name: &str) -> Result<()> {
        let mut topic = lock(&self.ledger).delete_topic(name)?;
        topic
            .partitions
            .iter_mut()
            .flat_map(Partition::take_wakers)
            .for_each(Waker::wake);
        Ok(())
    }

    fn topic(&self, name: &str) -> Result<Option<TopicInfo>> {
        Ok(lock(&self.ledger).topic_info(name))
    }

    fn topic_names(&self) -> Result<Vec<String>> {
        Ok(lock(&self.ledger).topic_names())
    }

    fn offsets(&self, partition: &TopicPartition) -> Result<Range<Offset>> {
        Ok(lock(&self.ledger).partition(partition)?.offsets.clone())
    }

    fn reader(&self, partition: &TopicPartition, from: Offset) -> Result<Box<dyn Reader>> {
        let bookmark = lock(&self.ledger).open_reader(partition, from)?;
        let ledger = self.ledger.clone();
        Ok(Box::new(MemoryReader { ledger, bookmark }))
    }

    fn writer(&self, group: Option<&str>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(MemoryWriter {
            membership: lock(&self.ledger).join(group),
            ledger: self.ledger.clone(),
        }))
    }

    fn join(&self, spec: &GroupSpec, participant: Arc<dyn Participant>) -> Result<Box<dyn Member>> {
        Ok(Box::new(self.seat(spec, participant)))
    }

    fn positions(&self, group: &str) -> Result<BTreeMap<TopicPartition, Position>> {
        Ok(lock(&self.ledger).positions(group))
    }

    fn group_names(&self) -> Result<Vec<String>> {
        let mut names = self.groups_with_members();
        names.extend(lock(&self.ledger).group_names());
        Ok(names.into_iter().collect())
    }

    fn member_count(&self, group: &str) -> Result<usize> {
        Ok(self.members(group).len() + lock(&self.ledger).member_count(group))
    }

    fn delete_group(&self, group: &str) -> Result<()> {
        self.change_group(group, Group::fence_all);
        lock(&self.ledger).delete_group(group);
        Ok(())
    }
}

struct MemoryWriter {
    ledger: SharedLedger,
    membership: Arc<Membership>,
}

impl MemoryWriter {
    fn land(&self, transaction: Transaction, wakers: &mut Vec<Waker>) -> Result<Receipt> {
        let mut ledger = lock(&self.ledger);
        let (receipt, transaction) = self.membership.attempt(transaction, |mut transaction| {
            Ok((
                ledger.prepare(&mut transaction, &BTreeMap::new())?,
                transaction,
            ))
        })?;
        for (name, batch) in transaction.batches {
            let partition = ledger.partition_mut(&name)?;
            partition.offsets.end = batch.next_offset();
            partition.stored.push_back(batch);
            wakers.extend(partition.take_wakers());
        }
        ledger.set_positions(&self.membership.group, transaction.positions);
        for (name, offset) in transaction.trims {
            let partition = ledger.partition_mut(&name)?;
            partition.offsets.start = partition.offsets.start.max(offset);
            partition
                .stored
                .drain(..first_reaching(&partition.stored, offset));
        }
        Ok(receipt)
    }
}

impl Writer for MemoryWriter {
    fn commit(&self, transaction: Transaction) -> Box<dyn PendingCommit> {
        let mut wakers = Vec::new();
        let outcome = self.land(transaction, &mut wakers);
        wakers.into_iter().for_each(Waker::wake);
        Box::new(Ended(outcome))
    }
}

struct Ended(Result<Receipt>);

impl PendingCommit for Ended {
    fn poll(&mut self, _: &Waker) -> Poll<Result<Receipt>> {
        Poll::Ready(std::mem::replace(&mut self.0, Ok(Receipt::default())))
    }
}

struct MemoryReader {
    ledger: SharedLedger,
    bookmark: Bookmark,
}

impl Reader for MemoryReader {
    fn poll_fetch(&mut self, max_bytes: usize, waker: &Waker) -> Poll<Result<Fetched>> {
        let mut ledger = lock(&self.ledger);
        let partition = ledger.resume(&self.bookmark)?;
        let first = first_reaching(&partition.stored, self.bookmark.next);
        let mut batches = Vec::new();
        let mut total_bytes = 0;
        for batch in partition.stored.range(first..) {
            total_bytes += batch.len_bytes();
            if total_bytes > max_bytes && !batches.is_empty() {
                break;
            }
            self.bookmark.next = batch.next_offset();
            batches.push(batch.clone());
        }
        if batches.is_empty() {
            return Poll::Ready(Ok(self.bookmark.catch_up(partition, waker)));
        }
        let (next, end) = (self.bookmark.next, partition.offsets.end);
        Poll::Ready(Ok(Fetched { batches, next, end }))
    }
}

impl Drop for MemoryReader {
    fn drop(&mut self) {
        // Dropping a waker runs its owner's code, so that waits until the lock is released.
        let _waker = lock(&self.ledger).close_reader(&self.bookmark);
    }
}

/// The index of the first batch that covers `offset` or lies after it.
fn first_reaching(batches: &VecDeque<Batch>, offset: Offset) -> usize {
    batches.partition_point(|batch| batch.next_offset() <= offset)
}
