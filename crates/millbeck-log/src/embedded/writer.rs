//! The only code that changes the log. It runs on the committer's thread.
//!
//! Every change goes the same way: its data to segments, then a journal entry, and only when that
//! is synced into the ledger, where readers see it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;

use super::Shared;
use super::change::{self, Change, Effects};
use super::journal::Journal;
use super::segment::SegmentId;
use super::staging::{Staging, Write};
use crate::membership::Membership;
use crate::sync::lock;
use crate::{Batch, Error, Receipt, Result, Transaction};

/// The most segment data that one journal entry carries.
const MAX_CARRIED_BYTES: usize = 8 << 20;

pub(super) struct Writer {
    pub(super) shared: Arc<Shared>,
    journal: Journal,
    /// Segments whose last bytes are durable only in the journal.
    unsynced: BTreeSet<SegmentId>,
    /// Whether a file has been made since the directory was last synced.
    has_new_files: bool,
    /// When a segment was first freed of whose bytes this journal may carry a copy.
    stale_since_ms: Option<i64>,
}

impl Writer {
    pub(super) fn new(shared: Arc<Shared>, journal: Journal) -> Self {
        Self {
            shared,
            journal,
            unsynced: BTreeSet::new(),
            has_new_files: false,
            stale_since_ms: None,
        }
    }

    /// Commits transactions with one journal entry, and returns the outcome of each.
    pub(super) fn commit(
        &mut self,
        commits: Vec<(Arc<Membership>, Transaction)>,
    ) -> Vec<Result<Receipt>> {
        let shared = self.shared.clone();
        let mut staging = Staging::new(&shared);
        let mut stage = |(member, transaction): (Arc<Membership>, _)| {
            member.attempt(transaction, |transaction| {
                staging.add(&lock(&shared.ledger), &member.group, transaction)
            })
        };
        let staged: Vec<_> = commits.into_iter().map(&mut stage).collect();
        let (writes, mut changes) = staging.finish();
        let landed = self
            .guarded(|writer| writer.write_segments(writes, &mut changes))
            .and_then(|()| self.record(changes))
            .map(|freed| shared.files.remove(freed));
        let outcome =
            |staged: Result<Receipt>| staged.and_then(|receipt| landed.clone().map(|()| receipt));
        staged.into_iter().map(outcome).collect()
    }

    /// A small write rides in the journal entry, which spares it a sync; a large one is synced in
    /// place, which spares writing it twice.
    fn write_segments(
        &mut self,
        writes: BTreeMap<SegmentId, Write>,
        changes: &mut Vec<Change>,
    ) -> Result<()> {
        let mut room_bytes = MAX_CARRIED_BYTES;
        let mut in_place = Vec::new();
        for (
            segment,
            Write {
                mut position,
                batches,
            },
        ) in writes
        {
            let is_new = position == 0;
            self.has_new_files |= is_new;
            let file = self.shared.files.open(segment, is_new)?;
            let len_bytes: usize = batches.iter().map(Batch::len_bytes).sum();
            if len_bytes <= self.shared.options.carry_bytes.min(room_bytes) {
                let bytes = batches
                    .iter()
                    .map(Batch::as_bytes)
                    .collect::<Vec<_>>()
                    .concat();
                file.write(&bytes, position)?;
                room_bytes -= len_bytes;
                self.unsynced.insert(segment);
                changes.push(Change::Carry {
                    segment,
                    position,
                    bytes: bytes.into(),
                });
            } else {
                for batch in batches {
                    file.write(batch.as_bytes(), position)?;
                    position += batch.len_bytes() as u64;
                }
                self.unsynced.remove(&segment);
                in_place.push(segment);
            }
        }
        // Syncing after all the writes lets the file system commit their metadata together.
        if in_place.is_empty() {
            Ok(())
        } else {
            self.sync_segments(in_place)
        }
    }

    fn sync_segments(&mut self, segments: impl IntoIterator<Item = SegmentId>) -> Result<()> {
        for segment in segments {
            self.shared.files.open(segment, false)?.sync()?;
        }
        if std::mem::take(&mut self.has_new_files) {
            self.shared.files.directory.sync()?;
        }
        Ok(())
    }

    /// Like [`Writer::record`], for changes that name files which were written and synced elsewhere.
    pub(super) fn record_with_new_files(&mut self, changes: Vec<Change>) -> Result<Vec<SegmentId>> {
        self.has_new_files = true;
        self.guarded(|writer| writer.sync_segments([]))?;
        self.record(changes)
    }

    /// Makes checked changes durable, then visible. The caller removes the files that they free.
    pub(super) fn record(&mut self, changes: Vec<Change>) -> Result<Vec<SegmentId>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let mut effects = Effects::default();
        self.guarded(|writer| {
            writer.journal.append(&changes)?;
            let mut ledger = lock(&writer.shared.ledger);
            changes
                .into_iter()
                .try_for_each(|change| change.apply(&mut ledger, &mut effects))
        })?;
        effects.wakers.into_iter().for_each(Waker::wake);
        for segment in &effects.freed {
            self.unsynced.remove(segment);
            let clock = &self.shared.options.clock;
            self.stale_since_ms.get_or_insert_with(|| clock.now_ms());
        }
        Ok(effects.freed)
    }

    pub(super) fn rotate_journal_if_long(&mut self) {
        if self.journal.has_outgrown(self.shared.options.journal_bytes) {
            // Nobody waits for this. A failure is logged, and is the answer to every later write.
            let _poisoned = self.rotate_journal();
        }
    }

    /// Erases the journal's copies of records that were removed at least `patience_ms` ago.
    pub(super) fn rotate_journal_if_stale(&mut self, patience_ms: i64) -> Result<()> {
        let now_ms = self.shared.options.clock.now_ms();
        match self.stale_since_ms {
            Some(since_ms) if now_ms.saturating_sub(since_ms) >= patience_ms => {
                self.rotate_journal()
            }
            _ => Ok(()),
        }
    }

    /// Leaves only a snapshot, which opens fastest, and in which no damage can pass for a torn entry.
    pub(super) fn close(mut self) {
        if self.journal.has_changes() {
            // A failure is logged, and the old journal is as good as after a crash.
            let _poisoned = self.rotate_journal();
        }
    }

    fn rotate_journal(&mut self) -> Result<()> {
        self.guarded(|writer| {
            let unsynced = std::mem::take(&mut writer.unsynced);
            writer.sync_segments(unsynced)?;
            let snapshot = change::snapshot(&lock(&writer.shared.ledger));
            writer.journal = Journal::create(&writer.shared.files.directory, &snapshot)?;
            writer.stale_since_ms = None;
            Ok(())
        })
    }

    /// After a failed sync the system may have dropped the pages, and a retry would falsely succeed.
    /// So the first failure ends all writing.
    fn guarded(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.shared.poison.get().is_none()
            && let Err(error) = write(self)
        {
            tracing::error!(%error, "the log takes no more writes until it is reopened");
            self.shared
                .poison
                .get_or_init(|| Error::Poisoned(Box::new(error)));
        }
        self.shared.poison.get().cloned().map_or(Ok(()), Err)
    }
}
