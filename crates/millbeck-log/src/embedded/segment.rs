//! What the log knows of a partition's files without reading them.

use std::ops::Range;

use crate::Offset;
use crate::topic::Settings;

pub(super) type SegmentId = u64;

const INDEX_INTERVAL_BYTES: u64 = 1 << 20;

/// A file of batches, each of which begins at the offset where the last one ends.
///
/// A batch's checksum leaves out its base offset, so that rule is what shows damage there.
#[derive(Debug, Clone)]
pub(super) struct Segment {
    pub(super) id: SegmentId,
    pub(super) offsets: Range<Offset>,
    pub(super) len_bytes: u64,
    pub(super) created_ms: i64,
    pub(super) appended_ms: i64,
    /// A batch's base offset and byte position, about once in each `INDEX_INTERVAL_BYTES`.
    pub(super) index: Vec<(Offset, u64)>,
}

impl Segment {
    pub(super) fn new(id: SegmentId, base: Offset, created_ms: i64) -> Self {
        let (offsets, index) = (base..base, Vec::new());
        Self {
            id,
            offsets,
            len_bytes: 0,
            created_ms,
            appended_ms: created_ms,
            index,
        }
    }

    /// Accounts for one more batch, which ends at offset `end`.
    pub(super) fn grow(&mut self, end: Offset, batch_bytes: u64, at_ms: i64) {
        let indexed = self.index.last().map_or(0, |&(_, position)| position);
        if self.len_bytes.saturating_sub(indexed) >= INDEX_INTERVAL_BYTES {
            self.index.push((self.offsets.end, self.len_bytes));
        }
        self.offsets.end = end;
        // A length that no file can have is refused when recovery compares the two.
        self.len_bytes = self.len_bytes.saturating_add(batch_bytes);
        self.appended_ms = self.appended_ms.max(at_ms);
    }

    /// The base offset and position of a batch at or shortly before `offset`.
    pub(super) fn seek(&self, offset: Offset) -> (Offset, u64) {
        let before = self.index.partition_point(|&(base, _)| base <= offset);
        *self.index[..before]
            .last()
            .unwrap_or(&(self.offsets.start, 0))
    }

    /// Whether it is too old, or too large, to take `more_bytes`.
    pub(super) fn is_due_to_roll(&self, settings: &Settings, more_bytes: u64, now_ms: i64) -> bool {
        self.len_bytes + more_bytes > settings.segment_bytes
            || now_ms.saturating_sub(self.created_ms) >= settings.segment_ms
            || settings.compact && self.is_overdue(settings, now_ms)
    }

    /// Whether its first record is so old that what it has of dead records must go.
    pub(super) fn is_overdue(&self, settings: &Settings, now_ms: i64) -> bool {
        now_ms.saturating_sub(self.created_ms) >= settings.max_lag_ms
    }
}

/// A partition's segments, in order. Compaction leaves gaps between them, but none is empty.
#[derive(Debug, Clone, Default)]
pub(super) struct Segments {
    pub(super) list: Vec<Segment>,
    /// Whether the last segment may still grow. The others never change.
    pub(super) last_is_active: bool,
    pub(super) compacted: Compacted,
}

/// How far compaction has come.
#[derive(Debug, Clone, Default)]
pub(super) struct Compacted {
    /// No key occurs twice before this offset.
    pub(super) end: Offset,
    /// For the passes that left tombstones, oldest first: where each ended, and when.
    pub(super) tombstones: Vec<(Offset, i64)>,
}

impl Segments {
    pub(super) fn active(&self) -> Option<&Segment> {
        self.list.last().filter(|_| self.last_is_active)
    }

    pub(super) fn sealed(&self) -> &[Segment] {
        &self.list[..self.list.len() - usize::from(self.active().is_some())]
    }

    /// The first segment that covers `offset` or lies after it.
    pub(super) fn first_reaching(&self, offset: Offset) -> Option<&Segment> {
        self.list.get(self.count_before(offset))
    }

    /// Forgets the segments that lie wholly before `offset`.
    pub(super) fn remove_before(&mut self, offset: Offset) -> impl Iterator<Item = SegmentId> {
        let count = self.count_before(offset);
        self.last_is_active &= count < self.list.len();
        self.list.drain(..count).map(|segment| segment.id)
    }

    fn count_before(&self, offset: Offset) -> usize {
        self.list
            .partition_point(|segment| segment.offsets.end <= offset)
    }
}
