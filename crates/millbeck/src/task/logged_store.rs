//! A store together with its partition of a changelog.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::Waker;

use millbeck_log::{Log, Offset, Position, Receipt, TopicPartition, Transaction};
use millbeck_state::{ChangelogRecord, Durable};

use crate::Result;
use crate::cursor::Cursor;
use crate::metrics::{RestoreStage, StoreMeter};
use crate::output::TopicWriter;

/// A shorter tail is replayed faster than a checkpoint is written.
const CHECKPOINT_TAIL_RECORDS: i64 = 1000;

pub(super) struct LoggedStore {
    pub(super) store: Rc<RefCell<dyn Durable>>,
    changelog: TopicPartition,
    writer: TopicWriter,
    restoring: Option<Cursor>,
    /// The group's position in the changelog. It follows the checkpoint, so that the log keeps every
    /// tombstone which the disk has yet to see.
    held: Offset,
    trim: Option<Offset>,
    pub(super) meter: StoreMeter,
}

impl LoggedStore {
    pub(super) fn open(
        log: &dyn Log,
        store: Rc<RefCell<dyn Durable>>,
        changelog: TopicPartition,
        held: Offset,
        mut meter: StoreMeter,
    ) -> Result<Self> {
        let kept = log.offsets(&changelog)?;
        let checkpoint = store.borrow().checkpoint_offset();
        if checkpoint > 0 && !(kept.start.max(held)..=kept.end).contains(&checkpoint) {
            tracing::info!(%changelog, checkpoint, "rebuilding a store that its changelog cannot bring up to date");
            store.borrow_mut().wipe()?;
        }
        let from = store.borrow().checkpoint_offset().max(kept.start);
        meter.restoring(RestoreStage::Start, 0, from..kept.end);
        Ok(Self {
            store,
            writer: TopicWriter::new(changelog.topic.clone(), changelog.partition + 1),
            restoring: Some(Cursor::open(log, changelog.clone(), from)?),
            changelog,
            held,
            trim: None,
            meter,
        })
    }

    pub(super) fn is_restoring(&self) -> bool {
        self.restoring.is_some()
    }

    /// Replays one fetch. Returns how many records that was, or nothing if it has to wait.
    pub(super) fn restore_some(&mut self, max_bytes: usize, waker: &Waker) -> Result<Option<u64>> {
        let Some(cursor) = &mut self.restoring else {
            return Ok(None);
        };
        let fetched = cursor.fetch(max_bytes, waker)?;
        let (mut store, mut count) = (self.store.borrow_mut(), 0);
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
        if fetched {
            self.meter
                .restoring(RestoreStage::Progress, count, remaining.clone());
        }
        let finished = self
            .restoring
            .take_if(|cursor| cursor.is_caught_up())
            .is_some();
        if finished {
            self.meter.measure(&mut *store);
            self.meter.restoring(RestoreStage::End, 0, remaining);
        }
        Ok((fetched || finished).then_some(count))
    }

    pub(super) fn has_changes(&self) -> bool {
        let store = self.store.borrow();
        store.has_changes() || self.trim.is_some() || store.checkpoint_offset() != self.held
    }

    pub(super) fn seal(&mut self, transaction: &mut Transaction) -> Result<()> {
        let mut store = self.store.borrow_mut();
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
        if self.held != store.checkpoint_offset() {
            self.held = store.checkpoint_offset();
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

    pub(super) fn committed(&mut self, receipt: &Receipt, checkpoint_is_due: bool) -> Result<()> {
        let mut store = self.store.borrow_mut();
        let end = receipt
            .ends
            .get(&self.changelog)
            .copied()
            .unwrap_or(store.committed_offset());
        self.trim = store.commit(end)?;
        if checkpoint_is_due && end - store.checkpoint_offset() >= CHECKPOINT_TAIL_RECORDS {
            store.checkpoint()?;
        }
        Ok(())
    }
}
