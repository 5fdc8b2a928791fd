//! One partition of the simulated log, with Kafka's open transactions, markers and compaction.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use millbeck_log::{Batch, BatchBuilder, Offset, RecordRef};

use super::reader::Watch;

#[derive(Default)]
pub(super) struct Partition {
    /// Its end is after the records of open transactions too.
    pub(super) offsets: Range<Offset>,
    /// Each with the number of its transaction. Aborted ones leave a gap, as markers do.
    batches: Vec<(u64, Batch)>,
    /// The first offset of each transaction that has no marker here yet.
    open: BTreeMap<u64, Offset>,
    /// How far each cleaning came, and when.
    cleanings: Vec<(Offset, i64)>,
    pub(super) watches: Vec<Arc<Watch>>,
    /// Where each open reader's last fetch began.
    pub(super) readers: Vec<Weak<AtomicI64>>,
}

/// What a log's cleaning spares.
pub(super) struct Spared {
    /// All records from here on.
    pub(super) from: Offset,
    /// Tombstones from here on.
    pub(super) tombstones_from: Offset,
    /// Other tombstones, for this long after they were first cleaned, and for that cleaning.
    pub(super) tombstones_ms: i64,
}

/// The first field of a batch is outside its checksum.
fn at_offset(batch: &Batch, offset: Offset) -> Batch {
    let bytes = [&offset.to_be_bytes(), &batch.as_bytes()[8..]].concat();
    Batch::parse(bytes.into()).unwrap()
}

fn alone(record: RecordRef<'_>) -> Batch {
    let mut builder = BatchBuilder::new();
    (builder.push(record.timestamp, record.key, record.value, record.headers)).unwrap();
    at_offset(&builder.finish(), record.offset)
}

impl Partition {
    /// Nothing from here on can be read yet.
    pub(super) fn stable_end(&self) -> Offset {
        let first_open = self.open.values().copied().min();
        first_open.map_or(self.offsets.end, |first| first.max(self.offsets.start))
    }

    /// Returns the offset after the batch.
    pub(super) fn append(&mut self, transaction: u64, batch: &Batch) -> Offset {
        let batch = at_offset(batch, self.offsets.end);
        self.open.entry(transaction).or_insert(self.offsets.end);
        self.offsets.end = batch.next_offset();
        self.batches.push((transaction, batch));
        self.offsets.end
    }

    pub(super) fn close(&mut self, transaction: u64, lands: bool, has_marker: bool) {
        self.open.remove(&transaction);
        self.offsets.end += Offset::from(has_marker);
        if !lands {
            self.batches.retain(|(number, _)| *number != transaction);
        }
    }

    /// The batches that can be read, from the one that covers an offset or lies after it.
    pub(super) fn from(&self, offset: Offset) -> impl Iterator<Item = &Batch> {
        let first = (self.batches).partition_point(|(_, batch)| batch.next_offset() <= offset);
        let (batches, end) = (self.batches[first..].iter(), self.stable_end());
        (batches.map(|(_, batch)| batch)).take_while(move |batch| batch.base_offset() < end)
    }

    pub(super) fn trim(&mut self, offset: Offset) {
        assert!(offset <= self.offsets.end, "a trim is past the end");
        self.offsets.start = self.offsets.start.max(offset);
        (self.batches).retain(|(_, batch)| batch.next_offset() > offset);
    }

    pub(super) fn least_reader(&self) -> Offset {
        let open = self.readers.iter().filter_map(Weak::upgrade);
        open.fold(Offset::MAX, |least, offset| least.min(offset.load(SeqCst)))
    }

    /// Compacts. Returns how many records were superseded, and how many other tombstones went.
    pub(super) fn clean(&mut self, spared: &Spared, now_ms: i64) -> (u64, u64) {
        let limit = spared.from.min(self.stable_end());
        let old =
            (self.cleanings.iter()).filter(|(_, at_ms)| now_ms - at_ms >= spared.tombstones_ms);
        let horizon = old.map(|&(limit, _)| limit).max().unwrap_or(0);
        let horizon = horizon.min(spared.tombstones_from);
        self.cleanings.push((limit, now_ms));

        let batches = std::mem::take(&mut self.batches);
        let records = batches.iter().flat_map(|(_, batch)| batch.records());
        let latest: BTreeMap<_, _> = (records.map(Result::unwrap))
            .filter(|record| record.offset < limit)
            .map(|record| (record.key, record.offset))
            .collect();
        let (mut superseded, mut tombstones) = (0, 0);
        let mut stays = |record: &RecordRef<'_>| {
            if record.offset >= limit {
                true
            } else if latest[&record.key] != record.offset {
                superseded += 1;
                false
            } else {
                let has_expired = record.value.is_none() && record.offset < horizon;
                tombstones += u64::from(has_expired);
                !has_expired
            }
        };
        for (number, batch) in &batches {
            let records = batch.records().map(Result::unwrap);
            let kept: Vec<_> = records.filter(&mut stays).collect();
            if kept.len() == batch.record_count() {
                self.batches.push((*number, batch.clone()));
            } else {
                (self.batches).extend(kept.into_iter().map(|record| (*number, alone(record))));
            }
        }
        (superseded, tombstones)
    }
}
