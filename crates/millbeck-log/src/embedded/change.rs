//! The changes that the journal records. A live log and recovery apply them with the same code.

use std::ops::Range;
use std::task::Waker;

use bytes::Bytes;

use super::segment::{Compacted, Segment, SegmentId, Segments};
use crate::{Offset, Position, Result, TopicInfo, TopicPartition};

pub(super) type Ledger = crate::ledger::Ledger<Segments>;

pub(super) enum Change {
    CreateTopic {
        name: String,
        info: TopicInfo,
    },
    AlterTopic {
        name: String,
        info: TopicInfo,
    },
    DeleteTopic {
        name: String,
    },
    SetPositions {
        group: String,
        positions: Vec<(TopicPartition, Position)>,
    },
    DeleteGroup {
        group: String,
    },
    /// One batch, which ends at offset `end`. A segment that is not the last is a new one.
    Append {
        partition: TopicPartition,
        segment: SegmentId,
        end: Offset,
        len_bytes: u64,
        at_ms: i64,
    },
    /// A copy of bytes that were written to a segment but not synced there.
    Carry {
        segment: SegmentId,
        position: u64,
        bytes: Bytes,
    },
    /// The active segment grows no more.
    Seal {
        partition: TopicPartition,
    },
    Trim {
        partition: TopicPartition,
        start: Offset,
    },
    /// Compacted segments take the place of those before offset `end`.
    Replace {
        partition: TopicPartition,
        end: Offset,
        segments: Vec<Segment>,
        compacted: Compacted,
    },
    /// A whole partition, in a snapshot.
    Restore {
        partition: TopicPartition,
        offsets: Range<Offset>,
        segments: Segments,
    },
}

/// What is left to do once the ledger's lock is released.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) wakers: Vec<Waker>,
    pub(super) freed: Vec<SegmentId>,
}

impl Change {
    pub(super) fn apply(self, ledger: &mut Ledger, effects: &mut Effects) -> Result<()> {
        match self {
            Self::CreateTopic { name, info } => ledger.create_topic(&name, info)?,
            Self::AlterTopic { name, info } => ledger.alter_topic(&name, info)?,
            Self::DeleteTopic { name } => {
                for mut partition in ledger.delete_topic(&name)?.partitions {
                    effects.wakers.extend(partition.take_wakers());
                    effects
                        .freed
                        .extend(partition.stored.remove_before(Offset::MAX));
                }
            }
            Self::SetPositions { group, positions } => ledger.set_positions(&group, positions),
            Self::DeleteGroup { group } => ledger.delete_group(&group),
            Self::Append {
                partition,
                segment,
                end,
                len_bytes,
                at_ms,
            } => {
                let partition = ledger.partition_mut(&partition)?;
                let list = &mut partition.stored.list;
                let last = match list.last_mut() {
                    Some(last) if last.id == segment => last,
                    _ => list.push_mut(Segment::new(segment, partition.offsets.end, at_ms)),
                };
                last.grow(end, len_bytes, at_ms);
                partition.stored.last_is_active = true;
                partition.offsets.end = end;
                effects.wakers.extend(partition.take_wakers());
            }
            Self::Carry { .. } => {}
            Self::Seal { partition } => {
                ledger.partition_mut(&partition)?.stored.last_is_active = false;
            }
            Self::Trim { partition, start } => {
                let partition = ledger.partition_mut(&partition)?;
                partition.offsets.start = partition.offsets.start.max(start);
                effects.freed.extend(partition.stored.remove_before(start));
            }
            Self::Replace {
                partition,
                end,
                segments,
                compacted,
            } => {
                let partition = ledger.partition_mut(&partition)?;
                let stored = &mut partition.stored;
                effects.freed.extend(stored.remove_before(end));
                stored.list.splice(..0, segments);
                stored.compacted = compacted;
                // A trim may have landed while the compactor worked.
                effects
                    .freed
                    .extend(stored.remove_before(partition.offsets.start));
            }
            Self::Restore {
                partition,
                offsets,
                segments,
            } => {
                let partition = ledger.partition_mut(&partition)?;
                partition.offsets = offsets;
                partition.stored = segments;
            }
        }
        Ok(())
    }
}

/// The changes that make `ledger` from an empty one.
pub(super) fn snapshot(ledger: &Ledger) -> Vec<Change> {
    let topics = ledger
        .topics
        .iter()
        .map(|(name, topic)| Change::CreateTopic {
            name: name.to_string(),
            info: topic.info.clone(),
        });
    let partitions = ledger
        .written_partitions()
        .map(|(name, _, partition)| Change::Restore {
            partition: name,
            offsets: partition.offsets.clone(),
            segments: partition.stored.clone(),
        });
    let groups = ledger
        .groups
        .iter()
        .map(|(group, positions)| Change::SetPositions {
            group: group.clone(),
            positions: positions.clone().into_iter().collect(),
        });
    topics.chain(partitions).chain(groups).collect()
}
