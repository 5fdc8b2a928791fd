//! A store together with its partition of a changelog.

use std::task::Waker;

use millbeck_log::{Log, Offset, Position, Receipt, TopicPartition, Transaction};
use millbeck_state::ChangelogRecord;

use super::inputs::Inputs;
use super::kept::{Kept, KeptStore};
use crate::Result;
use crate::cursor::Cursor;
use crate::metrics::RestoreStage;
use crate::operators::Context;
use crate::output::TopicWriter;

pub(super) struct LoggedStore {
    kept: Kept,
    changelog: TopicPartition,
    writer: TopicWriter,
    restoring: Option<Cursor>,
    /// The group's position in the changelog. It follows the checkpoint, so that the log keeps every
    /// tombstone which the disk has yet to see.
    held: Offset,
    trim: Option<Offset>,
    /// What it follows instead for a store with no checkpoint, or nothing would ever be compacted.
    settled: Offset,
}

impl LoggedStore {
    pub(super) fn open(
        log: &dyn Log,
        mut kept: Kept,
        changelog: TopicPartition,
        held: Offset,
    ) -> Result<Self> {
        let (offsets, store) = (log.offsets(&changelog)?, &kept.store);
        let checkpoint = store.borrow().checkpoint_offset();
        if checkpoint > 0 && !(offsets.start.max(held)..=offsets.end).contains(&checkpoint) {
            tracing::info!(%changelog, checkpoint, "rebuilding a store that its changelog cannot bring up to date");
            store.borrow_mut().wipe()?;
        }
        let from = store.borrow().checkpoint_offset().max(offsets.start);
        kept.meter
            .restoring(RestoreStage::Start, 0, from..offsets.end);
        Ok(Self {
            kept,
            writer: TopicWriter::new(changelog.topic.clone(), changelog.partition + 1),
            restoring: Some(Cursor::open(log, changelog.clone(), from)?),
            changelog,
            held,
            trim: None,
            settled: 0,
        })
    }

    fn position_to_hold(&self) -> Offset {
        match self.kept.store.borrow().checkpoint_offset() {
            0 if self.kept.in_memory => self.settled,
            checkpoint => checkpoint,
        }
    }
}

impl KeptStore for LoggedStore {
    fn kept(&self) -> &Kept {
        &self.kept
    }

    fn is_restoring(&self) -> bool {
        self.restoring.is_some()
    }

    fn restore_some(
        &mut self,
        _: &mut Context,
        max_bytes: usize,
        waker: &Waker,
    ) -> Result<Option<u64>> {
        let Some(cursor) = &mut self.restoring else {
            return Ok(None);
        };
        let fetched = cursor.fetch(max_bytes, waker)?;
        let (mut store, mut count) = (self.kept.store.borrow_mut(), 0);
        while let Some(applied) = cursor.next(|raw| {
            let record = ChangelogRecord {
                key: raw.key.unwrap_or_default(),
                value: raw.value,
                timestamp: raw.timestamp,
            };
            store
                .restore(raw.offset, record)
                .map_err(|error| crate::Error::from(error).at(&self.changelog, raw.offset))
        })? {
            applied?;
            count += 1;
        }
        let remaining = cursor.position()..cursor.end().unwrap_or(cursor.position());
        let finished = self
            .restoring
            .take_if(|cursor| cursor.is_caught_up())
            .is_some();
        if finished {
            self.settled = store.committed_offset();
        }
        let meter = &mut self.kept.meter;
        meter.replayed(&mut *store, fetched.then_some(count), remaining, finished);
        Ok((fetched || finished).then_some(count))
    }

    fn has_changes(&self) -> bool {
        let store = self.kept.store.borrow();
        store.has_changes() || self.trim.is_some() || self.position_to_hold() != self.held
    }

    fn seal(&mut self, _: &mut Context, _: &Inputs, transaction: &mut Transaction) -> Result<()> {
        let to_hold = self.position_to_hold();
        let mut store = self.kept.store.borrow_mut();
        let mut failure = None;
        store.seal(&mut |record| {
            if let Err(error) = self.writer.write_raw(
                self.changelog.partition,
                record.timestamp,
                record.key,
                record.value,
            ) {
                failure = Some(error);
            }
        })?;
        self.writer.drain_into(&mut transaction.batches);
        if self.held != to_hold {
            self.held = to_hold;
            transaction.positions.push((
                self.changelog.clone(),
                Position {
                    offset: self.held,
                    metadata: Vec::new(),
                },
            ));
        }
        transaction.trims.extend(
            self.trim
                .take()
                .map(|offset| (self.changelog.clone(), offset)),
        );
        failure.map_or(Ok(()), Err)
    }

    fn committed(&mut self, receipt: &Receipt, checkpoint_is_due: bool) -> Result<()> {
        let end = receipt.ends.get(&self.changelog).copied();
        let end = end.unwrap_or(self.kept.store.borrow().committed_offset());
        self.trim = self.kept.store.borrow_mut().commit(end)?;
        if checkpoint_is_due {
            self.settled = end;
            if self.kept.has_long_tail() {
                self.save(false)?;
            }
        }
        Ok(())
    }
}
