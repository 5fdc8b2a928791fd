//! Compaction: dropping the records that a later one of the same key has replaced.
//!
//! A pass maps the keys of as much uncompacted log as fits in memory, copies what survives up to
//! there into new segments, and swaps them in with one journal entry. It reads only sealed
//! segments, so commits go on meanwhile.

use std::ops::{ControlFlow, Range};

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::Shared;
use super::change::Ledger;
use super::committer::Committer;
use super::rewrite::Rewrite;
use super::segment::{Compacted, Segment};
use super::subject::Subject;
use crate::sync::lock;
use crate::topic::{Settings, random_u64};
use crate::{Offset, RecordRef, Result, TopicPartition};

/// Beyond this many, a pass's tombstones wait for those of the next.
const MAX_TOMBSTONE_PASSES: usize = 32;

/// Compacts a partition if it is due, in as many passes as its keys need.
pub(super) fn compact(shared: &Shared, committer: &Committer, name: &TopicPartition) -> Result<()> {
    let plan = |limit| {
        let now_ms = shared.options.clock.now_ms();
        Pass::plan(shared, &lock(&shared.ledger), name, limit, now_ms)
    };
    let mut next = plan(Offset::MAX).filter(Pass::is_due);
    while let Some(pass) = next {
        let limit = pass.dirty.end;
        next = match pass.run(committer)? {
            Some(reached) if reached < limit => plan(limit),
            _ => None,
        };
    }
    Ok(())
}

struct Pass<'a> {
    subject: Subject<'a>,
    settings: Settings,
    planned_ms: i64,
    /// The segments that begin before `dirty.end`.
    inputs: Vec<Segment>,
    /// Not yet compacted, and before every group's position. It may be empty or reversed.
    dirty: Range<Offset>,
    compacted: Compacted,
    /// Tombstones before this offset have been kept for `delete.retention.ms`.
    expired_end: Option<Offset>,
}

impl<'a> Pass<'a> {
    fn plan(
        shared: &'a Shared,
        ledger: &Ledger,
        name: &'a TopicPartition,
        limit: Offset,
        now_ms: i64,
    ) -> Option<Self> {
        // The topic may have been deleted, or made again with other settings.
        let topic = ledger
            .topic(&name.topic)
            .ok()
            .filter(|topic| topic.settings.compact)?;
        let partition = ledger.partition(name).ok()?;
        let sealed = partition.stored.sealed();
        let limit = limit
            .min(sealed.last()?.offsets.end)
            .min(ledger.least_position(name));
        let inputs = sealed
            .iter()
            .take_while(|segment| segment.offsets.start < limit);
        let compacted = partition.stored.compacted.clone();
        // A reader that opens later cannot see these tombstones' rows, which an earlier pass removed.
        let read = limit.min(partition.least_reader());
        let expired = compacted.tombstones.iter().take_while(|&&(end, at_ms)| {
            end <= read && now_ms.saturating_sub(at_ms) >= topic.settings.delete_retention_ms
        });
        Some(Self {
            subject: Subject {
                shared,
                name,
                topic_id: topic.info.id,
            },
            planned_ms: now_ms,
            settings: topic.settings,
            inputs: inputs.cloned().collect(),
            dirty: compacted.end.max(partition.offsets.start)..limit,
            expired_end: expired.last().map(|&(end, _)| end),
            compacted,
        })
    }

    fn is_due(&self) -> bool {
        let (mut dirty_bytes, mut total_bytes) = (0.0, 0.0);
        for Segment {
            offsets, len_bytes, ..
        } in &self.inputs
        {
            let overlap = offsets.end.min(self.dirty.end) - offsets.start.max(self.dirty.start);
            let share = overlap.max(0) as f64 / (offsets.end - offsets.start) as f64;
            dirty_bytes += share * *len_bytes as f64;
            total_bytes += *len_bytes as f64;
        }
        // Only a whole segment counts, or each step of a slow reader through one would cost a pass.
        let is_overdue = |input: &Segment| {
            (self.dirty.start + 1..=self.dirty.end).contains(&input.offsets.end)
                && input.is_overdue(&self.settings, self.planned_ms)
        };
        self.expired_end.is_some()
            || self.inputs.iter().any(is_overdue)
            || dirty_bytes > 0.0 && dirty_bytes >= total_bytes * self.settings.min_dirty_ratio
    }

    /// Returns the offset that it reached, or `None` if its work had to be thrown away.
    fn run(self, committer: &Committer) -> Result<Option<Offset>> {
        let keys = self.map_keys()?;
        let reached = keys.end;
        let inputs = self
            .inputs
            .iter()
            .take_while(|input| input.offsets.start < reached);
        let Some(end) = inputs.clone().last().map(|last| last.offsets.end) else {
            return Ok(None);
        };
        let mut rewrite = Rewrite::new(&self.subject.shared.files, self.settings);
        for input in inputs {
            self.subject
                .for_each_batch(input, input.offsets.start, |batch| {
                    if let Some(kept) = batch.retain(|record| self.keeps(&keys, record))? {
                        rewrite.push(kept, input)?;
                    }
                    Ok(ControlFlow::Continue(()))
                })?;
        }
        let compacted = self.progress(&keys);
        drop(keys);
        let landed = (self.subject).replace(committer, end, rewrite, compacted, reached)?;
        Ok(landed.then_some(reached))
    }

    fn map_keys(&self) -> Result<KeyMap> {
        let mut keys = KeyMap::new(self.dirty.end);
        for input in self
            .inputs
            .iter()
            .filter(|input| input.offsets.end > self.dirty.start)
        {
            if input.offsets.start.max(self.dirty.start) >= keys.end {
                break;
            }
            self.subject
                .for_each_batch(input, self.dirty.start, |batch| {
                    for record in batch.records() {
                        let record = record?;
                        if record.offset >= keys.end {
                            return Ok(ControlFlow::Break(()));
                        }
                        if record.offset >= self.dirty.start {
                            keys.insert(&record, self.subject.shared.options.compaction_keys);
                        }
                    }
                    Ok(ControlFlow::Continue(()))
                })?;
        }
        Ok(keys)
    }

    fn keeps(&self, keys: &KeyMap, record: &RecordRef) -> bool {
        let Some(key) = record.key.filter(|_| record.offset < keys.end) else {
            return true;
        };
        let has_expired = self.expired_end.is_some_and(|end| record.offset < end);
        !(record.value.is_none() && has_expired || keys.is_replaced(key, record.offset))
    }

    fn progress(&self, keys: &KeyMap) -> Compacted {
        let mut tombstones = self.compacted.tombstones.clone();
        tombstones.retain(|&(end, _)| Some(end) > self.expired_end);
        if keys.has_tombstones {
            tombstones.truncate(MAX_TOMBSTONE_PASSES - 1);
            tombstones.push((keys.end, self.subject.shared.options.clock.now_ms()));
        }
        Compacted {
            end: self.compacted.end.max(keys.end),
            tombstones,
        }
    }
}

/// The last offset of each key before `end`. A key is known by a seeded 128-bit hash.
struct KeyMap {
    /// Two halves, since a `u128`'s alignment would make each entry a third larger.
    latest: foldhash::HashMap<(u64, u64), Offset>,
    seed: u64,
    end: Offset,
    has_tombstones: bool,
}

impl KeyMap {
    fn new(end: Offset) -> Self {
        Self {
            latest: foldhash::HashMap::default(),
            seed: random_u64(),
            end,
            has_tombstones: false,
        }
    }

    /// The record that fills the map is the last that the pass covers.
    fn insert(&mut self, record: &RecordRef, max_keys: usize) {
        let Some(key) = record.key else { return };
        self.latest.insert(self.hash(key), record.offset);
        self.has_tombstones |= record.value.is_none();
        if self.latest.len() >= max_keys {
            self.end = record.offset + 1;
        }
    }

    fn is_replaced(&self, key: &[u8], offset: Offset) -> bool {
        self.latest
            .get(&self.hash(key))
            .is_some_and(|&latest| latest > offset)
    }

    fn hash(&self, key: &[u8]) -> (u64, u64) {
        let hash = xxh3_128_with_seed(key, self.seed);
        (hash as u64, (hash >> 64) as u64)
    }
}
