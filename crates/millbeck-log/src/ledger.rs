//! The topics, offsets and groups of a log that lives in this process.
//!
//! The in-memory and the embedded log share these rules, and differ in `Stored`: what a partition
//! keeps of its records.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;

use crate::membership::Membership;
use crate::topic::{Settings, check_topic_name};
use crate::{Error, Offset, Position, Receipt, Result, TopicInfo, TopicPartition, Transaction};

#[derive(Default)]
pub(crate) struct Ledger<Stored> {
    pub(crate) topics: BTreeMap<Arc<str>, Topic<Stored>>,
    pub(crate) groups: BTreeMap<String, BTreeMap<TopicPartition, Position>>,
    members: BTreeMap<String, Arc<Membership>>,
    readers_opened: u64,
}

pub(crate) struct Topic<Stored> {
    pub(crate) info: TopicInfo,
    pub(crate) settings: Settings,
    pub(crate) partitions: Vec<Partition<Stored>>,
}

#[derive(Default)]
pub(crate) struct Partition<Stored> {
    pub(crate) offsets: Range<Offset>,
    pub(crate) stored: Stored,
    /// By reader, so that each has at most one.
    waiting: BTreeMap<u64, Waker>,
    /// By reader, where its last fetch began.
    readers: BTreeMap<u64, Offset>,
}

impl<Stored> Partition<Stored> {
    /// The readers to wake, once the ledger's lock is released.
    pub(crate) fn take_wakers(&mut self) -> impl Iterator<Item = Waker> + use<Stored> {
        std::mem::take(&mut self.waiting).into_values()
    }

    /// The offset from which an open reader may lack a tombstone whose row it has read.
    pub(crate) fn least_reader(&self) -> Offset {
        self.readers.values().copied().min().unwrap_or(Offset::MAX)
    }
}

/// Where a reader stands.
pub(crate) struct Bookmark {
    reader: u64,
    topic_id: u128,
    partition: TopicPartition,
    pub(crate) next: Offset,
}

impl<Stored: Default> Ledger<Stored> {
    pub(crate) fn check_new_topic(&self, name: &str, info: &TopicInfo) -> Result<Settings> {
        check_topic_name(name)?;
        if self.topics.contains_key(name) {
            return Err(Error::TopicExists(name.to_owned()));
        }
        Settings::of(info)
    }

    pub(crate) fn create_topic(&mut self, name: &str, info: TopicInfo) -> Result<()> {
        let settings = self.check_new_topic(name, &info)?;
        let partitions = (0..info.partitions).map(|_| Partition::default()).collect();
        self.topics.insert(
            name.into(),
            Topic {
                info,
                settings,
                partitions,
            },
        );
        Ok(())
    }

    /// `info` comes from [`TopicInfo::changed`].
    pub(crate) fn alter_topic(&mut self, name: &str, info: TopicInfo) -> Result<()> {
        let topic = self.topics.get_mut(name);
        let topic = topic.ok_or_else(|| unknown_topic(name))?;
        topic.settings = Settings::of(&info)?;
        let count = info.partitions as usize;
        topic.partitions.resize_with(count, Partition::default);
        topic.info = info;
        Ok(())
    }

    pub(crate) fn delete_topic(&mut self, name: &str) -> Result<Topic<Stored>> {
        let topic = self
            .topics
            .remove(name)
            .ok_or_else(|| unknown_topic(name))?;
        for positions in self.groups.values_mut() {
            positions.retain(|partition, _| &*partition.topic != name);
        }
        Ok(topic)
    }

    pub(crate) fn topic(&self, name: &str) -> Result<&Topic<Stored>> {
        self.topics.get(name).ok_or_else(|| unknown_topic(name))
    }

    pub(crate) fn topic_info(&self, name: &str) -> Option<TopicInfo> {
        self.topics.get(name).map(|topic| topic.info.clone())
    }

    pub(crate) fn topic_names(&self) -> Vec<String> {
        self.topics.keys().map(ToString::to_string).collect()
    }

    pub(crate) fn partition(&self, name: &TopicPartition) -> Result<&Partition<Stored>> {
        let topic = self.topic(&name.topic)?;
        let partition = topic.partitions.get(name.partition as usize);
        partition.ok_or_else(|| unknown_partition(name, &topic.info))
    }

    pub(crate) fn partition_mut(
        &mut self,
        name: &TopicPartition,
    ) -> Result<&mut Partition<Stored>> {
        let topic = self
            .topics
            .get_mut(&name.topic)
            .ok_or_else(|| unknown_topic(&name.topic))?;
        let partition = topic.partitions.get_mut(name.partition as usize);
        partition.ok_or_else(|| unknown_partition(name, &topic.info))
    }

    /// Every partition that has ever had a record.
    pub(crate) fn written_partitions(
        &self,
    ) -> impl Iterator<Item = (TopicPartition, &Settings, &Partition<Stored>)> {
        self.topics.iter().flat_map(|(name, topic)| {
            let numbered = (0..).zip(&topic.partitions);
            numbered
                .filter(|(_, partition)| partition.offsets.end > 0)
                .map(|(number, partition)| {
                    (
                        TopicPartition::new(name.clone(), number),
                        &topic.settings,
                        partition,
                    )
                })
        })
    }

    /// The offset from which cleaning must spare a partition's records.
    pub(crate) fn least_position(&self, name: &TopicPartition) -> Offset {
        let positions = self
            .groups
            .values()
            .filter_map(|positions| positions.get(name));
        positions
            .map(|position| position.offset)
            .min()
            .unwrap_or(Offset::MAX)
    }

    /// Fences the group's earlier writer.
    pub(crate) fn join(&mut self, group: Option<&str>) -> Arc<Membership> {
        let Some(group) = group else {
            return Arc::new(Membership::new(""));
        };
        let membership = Arc::new(Membership::new(group));
        if let Some(earlier) = self.members.insert(group.to_owned(), membership.clone()) {
            earlier.fence();
        }
        membership
    }

    pub(crate) fn delete_group(&mut self, group: &str) {
        self.groups.remove(group);
        if let Some(member) = self.members.remove(group) {
            member.fence();
        }
    }

    pub(crate) fn member_count(&self, group: &str) -> usize {
        let member = self.members.get(group);
        member.map_or(0, |member| usize::from(Arc::strong_count(member) > 1))
    }

    pub(crate) fn group_names(&self) -> Vec<String> {
        let in_use = |group: &&String| {
            self.member_count(group) > 0
                || self.groups.get(*group).is_some_and(|held| !held.is_empty())
        };
        let names = self.groups.keys().chain(self.members.keys());
        let names: BTreeSet<_> = names.filter(in_use).cloned().collect();
        names.into_iter().collect()
    }

    pub(crate) fn positions(&self, group: &str) -> BTreeMap<TopicPartition, Position> {
        self.groups.get(group).cloned().unwrap_or_default()
    }

    pub(crate) fn set_positions(
        &mut self,
        group: &str,
        positions: Vec<(TopicPartition, Position)>,
    ) {
        if !positions.is_empty() {
            self.groups
                .entry(group.to_owned())
                .or_default()
                .extend(positions);
        }
    }

    /// Checks a transaction, so that applying it cannot fail, and gives its batches their offsets.
    ///
    /// `ahead` holds the ends of the transactions that will be applied before it.
    pub(crate) fn prepare(
        &self,
        transaction: &mut Transaction,
        ahead: &BTreeMap<TopicPartition, Offset>,
    ) -> Result<Receipt> {
        let offsets = |name: &TopicPartition, receipt: &Receipt| {
            let committed = &self.partition(name)?.offsets;
            let end = receipt.ends.get(name).or_else(|| ahead.get(name));
            Ok(committed.start..*end.unwrap_or(&committed.end))
        };
        let mut receipt = Receipt::default();
        for (name, batch) in std::mem::take(&mut transaction.batches) {
            let end = offsets(&name, &receipt)?.end;
            if batch.record_count() > 0 {
                let batch = batch.with_base_offset(end);
                receipt.ends.insert(name.clone(), batch.next_offset());
                transaction.batches.push((name, batch));
            }
        }
        for (name, position) in &transaction.positions {
            self.partition(name)?;
            position.check(name)?;
        }
        for (name, offset) in &transaction.trims {
            let available = offsets(name, &receipt)?;
            check_offset(name, available.start.max(*offset), &available)?;
        }
        Ok(receipt)
    }

    pub(crate) fn open_reader(&mut self, name: &TopicPartition, from: Offset) -> Result<Bookmark> {
        self.readers_opened += 1;
        let bookmark = Bookmark {
            reader: self.readers_opened,
            topic_id: self.topic(&name.topic)?.info.id,
            partition: name.clone(),
            next: from,
        };
        self.resume(&bookmark)?;
        Ok(bookmark)
    }

    /// The partition that a reader is in, unless its topic or its offset has gone.
    pub(crate) fn resume(&mut self, bookmark: &Bookmark) -> Result<&mut Partition<Stored>> {
        let name = &bookmark.partition;
        if self.topic(&name.topic)?.info.id != bookmark.topic_id {
            return Err(unknown_topic(&name.topic));
        }
        let partition = self.partition_mut(name)?;
        check_offset(name, bookmark.next, &partition.offsets)?;
        partition.readers.insert(bookmark.reader, bookmark.next);
        Ok(partition)
    }

    pub(crate) fn close_reader(&mut self, bookmark: &Bookmark) -> Option<Waker> {
        let partition = self.partition_mut(&bookmark.partition).ok()?;
        partition.readers.remove(&bookmark.reader);
        partition.waiting.remove(&bookmark.reader)
    }
}

impl Bookmark {
    /// Moves to the partition's end, and asks to be woken when there is more.
    pub(crate) fn catch_up<Stored>(
        &mut self,
        partition: &mut Partition<Stored>,
        waker: &Waker,
    ) -> crate::Fetched {
        partition.waiting.insert(self.reader, waker.clone());
        self.next = partition.offsets.end;
        crate::Fetched {
            batches: Vec::new(),
            next: self.next,
            end: self.next,
        }
    }
}

fn unknown_topic(name: &str) -> Error {
    Error::UnknownTopic(name.to_owned())
}

fn unknown_partition(name: &TopicPartition, info: &TopicInfo) -> Error {
    Error::UnknownPartition {
        partition: name.clone(),
        partitions: info.partitions,
    }
}

fn check_offset(name: &TopicPartition, offset: Offset, available: &Range<Offset>) -> Result<()> {
    if (available.start..=available.end).contains(&offset) {
        return Ok(());
    }
    Err(Error::OffsetOutOfRange {
        partition: name.clone(),
        offset,
        available: available.clone(),
    })
}
