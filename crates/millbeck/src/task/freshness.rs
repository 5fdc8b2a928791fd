//! Whether a checkpoint is so old that a remote log may have dropped tombstones which it lacks.
//!
//! A broker keeps a tombstone for `delete.retention.ms` after it has cleaned away the row. So a store
//! that was up to date at some time can be brought up to date for that long afterwards, and so can one
//! whose rebuilding began then. The time is a note on the disk, written after the checkpoint.

use std::sync::Arc;

use millbeck_log::Offset;

use crate::Result;
use crate::runtime::{Environment, freshness_note};

const NOTE_VERSION: i64 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Sighting {
    at_ms: i64,
    /// The store lacked no record before this offset.
    end: Offset,
}

pub(super) struct Freshness {
    environment: Arc<Environment>,
    note: String,
    retention_ms: i64,
    /// Of the checkpoint.
    noted: Option<Sighting>,
    /// Of the committed rows.
    current: Sighting,
}

impl Freshness {
    /// There is none where the log spares what positions have yet to pass, or compacts nothing.
    pub(super) fn open(
        environment: &Arc<Environment>,
        store: &str,
        delete_retention_ms: Option<i64>,
    ) -> Result<Option<Self>> {
        let Some(retention_ms) = delete_retention_ms.filter(|_| environment.log.is_remote()) else {
            return Ok(None);
        };
        let note = freshness_note(store);
        let bytes = environment.disk.note(&note)?.unwrap_or_default();
        let numbers = bytes.as_chunks().0.iter().copied().map(i64::from_be_bytes);
        let noted = match numbers.collect::<Vec<_>>()[..] {
            [NOTE_VERSION, at_ms, end] => Some(Sighting { at_ms, end }),
            _ => None,
        };
        let at_ms = environment.clock.now_ms();
        Ok(Some(Self {
            environment: environment.clone(),
            note,
            retention_ms,
            noted,
            current: noted.unwrap_or(Sighting { at_ms, end: 0 }),
        }))
    }

    fn now_ms(&self) -> i64 {
        self.environment.clock.now_ms()
    }

    /// Whether the checkpoint must not be used, given where its topic ends now.
    pub(super) fn is_stale(&self, end: Offset) -> bool {
        self.noted.is_none_or(|noted| self.is_too_old(noted, end))
    }

    /// The same of the committed rows, for a standby that has been out of touch.
    pub(super) fn has_lapsed(&self, end: Offset) -> bool {
        self.is_too_old(self.current, end)
    }

    fn is_too_old(&self, sighting: Sighting, end: Offset) -> bool {
        // A tenth is left for clocks that differ, and for the replay itself.
        end > sighting.end && self.age_ms(sighting) >= self.retention_ms - self.retention_ms / 10
    }

    fn age_ms(&self, sighting: Sighting) -> i64 {
        self.now_ms().saturating_sub(sighting.at_ms)
    }

    /// The store is empty, and is about to be rebuilt.
    pub(super) fn start_over(&mut self) -> Result<()> {
        self.saw(self.now_ms(), 0);
        if self.noted.take().is_some() {
            self.environment.disk.set_note(&self.note, None)?;
        }
        Ok(())
    }

    /// The committed rows have all that was in the topic at this time, which ended at `end`.
    pub(super) fn saw(&mut self, at_ms: i64, end: Offset) {
        self.current = Sighting { at_ms, end };
    }

    /// Whether a checkpoint should be written, however little has changed.
    pub(super) fn wants_checkpoint(&self) -> bool {
        self.noted
            .is_none_or(|noted| self.age_ms(noted) >= self.retention_ms / 4)
    }

    /// The committed rows have been written to the disk.
    pub(super) fn checkpointed(&mut self) -> Result<()> {
        if self.noted != Some(self.current) {
            let note = [NOTE_VERSION, self.current.at_ms, self.current.end].map(i64::to_be_bytes);
            let disk = &self.environment.disk;
            disk.set_note(&self.note, Some(note.as_flattened()))?;
            self.noted = Some(self.current);
        }
        Ok(())
    }
}
