//! Lays out the transactions that will share one journal entry.

use std::collections::BTreeMap;

use super::Shared;
use super::change::{Change, Ledger};
use super::segment::{Segment, SegmentId};
use crate::{Batch, Offset, Receipt, Result, TopicPartition, Transaction};

/// Trims free only whole segments, so one that is being trimmed rolls at this size.
const TRIMMED_SEGMENT_BYTES: u64 = 16 << 20;

pub(super) struct Staging<'a> {
    shared: &'a Shared,
    now_ms: i64,
    ends: BTreeMap<TopicPartition, Offset>,
    /// The active segments as they will be, without their indexes.
    active: BTreeMap<TopicPartition, Segment>,
    writes: BTreeMap<SegmentId, Write>,
    changes: Vec<Change>,
    trims: Vec<Change>,
}

/// Batches that follow one another in a segment.
pub(super) struct Write {
    pub(super) position: u64,
    pub(super) batches: Vec<Batch>,
}

impl<'a> Staging<'a> {
    pub(super) fn new(shared: &'a Shared) -> Self {
        Self {
            shared,
            now_ms: shared.options.clock.now_ms(),
            ends: BTreeMap::new(),
            active: BTreeMap::new(),
            writes: BTreeMap::new(),
            changes: Vec::new(),
            trims: Vec::new(),
        }
    }

    /// Adds a transaction, or refuses it and adds nothing.
    pub(super) fn add(
        &mut self,
        ledger: &Ledger,
        group: &str,
        mut transaction: Transaction,
    ) -> Result<Receipt> {
        let receipt = ledger.prepare(&mut transaction, &self.ends)?;
        let Transaction {
            batches,
            positions,
            trims,
        } = transaction;
        self.ends.extend(receipt.ends.clone());
        for (partition, batch) in batches {
            self.append(ledger, partition, batch)?;
        }
        if !positions.is_empty() {
            self.changes.push(Change::SetPositions {
                group: group.to_owned(),
                positions,
            });
        }
        for (partition, start) in trims {
            if start > ledger.partition(&partition)?.offsets.start {
                self.trims.push(Change::Trim { partition, start });
            }
        }
        Ok(receipt)
    }

    fn append(&mut self, ledger: &Ledger, partition: TopicPartition, batch: Batch) -> Result<()> {
        let settings = &ledger.topic(&partition.topic)?.settings;
        let committed = ledger.partition(&partition)?;
        let (end, len_bytes, at_ms) = (batch.next_offset(), batch.len_bytes() as u64, self.now_ms);
        let has_room = |segment: &&Segment| {
            let is_being_trimmed = segment.offsets.start < committed.offsets.start;
            !(segment.is_due_to_roll(settings, len_bytes, at_ms)
                || is_being_trimmed && segment.len_bytes >= TRIMMED_SEGMENT_BYTES)
        };
        let active = self.active.get(&partition).or(committed.stored.active());
        let mut segment = match active.filter(has_room) {
            Some(active) => Segment {
                offsets: active.offsets.clone(),
                index: Vec::new(),
                ..*active
            },
            None => Segment::new(self.shared.files.new_id(), batch.base_offset(), at_ms),
        };
        let (id, position) = (segment.id, segment.len_bytes);
        segment.len_bytes += len_bytes;
        self.active.insert(partition.clone(), segment);
        let write = self.writes.entry(id).or_insert(Write {
            position,
            batches: Vec::new(),
        });
        write.batches.push(batch);
        self.changes.push(Change::Append {
            partition,
            segment: id,
            end,
            len_bytes,
            at_ms,
        });
        Ok(())
    }

    pub(super) fn finish(mut self) -> (BTreeMap<SegmentId, Write>, Vec<Change>) {
        // Trims go last, or one could free the segment that a later transaction appends to.
        self.changes.append(&mut self.trims);
        (self.writes, self.changes)
    }
}
