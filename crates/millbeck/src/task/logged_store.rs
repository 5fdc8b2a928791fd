//! A store together with its partition of a changelog.

use std::sync::Arc;
use std::task::Waker;

use millbeck_log::{Offset, Position, Receipt, TopicPartition, Transaction};
use millbeck_state::ChangelogRecord;

use super::freshness::Freshness;
use super::inputs::Inputs;
use super::kept::{Kept, KeptStore};
use super::open::Positions;
use crate::cursor::Cursor;
use crate::metrics::RestoreStage;
use crate::operators::Context;
use crate::output::TopicWriter;
use crate::runtime::{Environment, FoundTopic};
use crate::{Guarantee, Result};

pub(super) struct LoggedStore {
    environment: Arc<Environment>,
    kept: Kept,
    changelog: TopicPartition,
    writer: TopicWriter,
    restoring: Option<Replay>,
    /// The group's position in the changelog, on a log that heeds one. It follows the checkpoint, so
    /// that the log keeps every tombstone which the disk has yet to see.
    held: Option<Offset>,
    /// What it follows instead for a store with no checkpoint, or nothing would ever be compacted.
    settled: Offset,
    /// What guards the tombstones on a remote log.
    freshness: Option<Freshness>,
    /// The committed rows lack no record before this. It may be past a transaction's marker.
    complete_to: Offset,
    /// How many offsets a remote log adds after a commit's records.
    marker_offsets: Offset,
    sealed_ms: i64,
    trim: Option<Offset>,
}

struct Replay {
    cursor: Cursor,
    /// The changelog's end when it began. What a fetch knows can be less, since another writer's open
    /// transaction hides the committed records behind it.
    end: Offset,
    began_ms: i64,
}

impl LoggedStore {
    pub(super) fn open(
        environment: &Arc<Environment>,
        kept: Kept,
        (topic, partition): (&FoundTopic, u32),
        positions: &Positions,
        guarantee: Guarantee,
    ) -> Result<Self> {
        let changelog = TopicPartition::new(topic.name.clone(), partition);
        let held = positions.get(&changelog).map_or(0, |held| held.offset);
        let name = topic.store_name(partition);
        let mut store = Self {
            environment: environment.clone(),
            kept,
            writer: TopicWriter::new(topic.name.clone(), partition + 1),
            changelog,
            restoring: None,
            held: (!environment.log.is_remote()).then_some(held),
            settled: 0,
            freshness: Freshness::open(environment, &name, topic.delete_retention_ms)?,
            complete_to: 0,
            marker_offsets: (guarantee == Guarantee::ExactlyOnce).into(),
            sealed_ms: i64::MIN,
            trim: None,
        };
        store.begin_replay(false)?;
        Ok(store)
    }

    /// Starts from the checkpoint, if the changelog can bring that up to date, and else from nothing.
    fn begin_replay(&mut self, must_rebuild: bool) -> Result<()> {
        let (log, began_ms) = (&*self.environment.log, self.environment.clock.now_ms());
        let (offsets, mut store) = (log.offsets(&self.changelog)?, self.kept.store.borrow_mut());
        let checkpoint = store.checkpoint_offset();
        let least = offsets.start.max(self.held.unwrap_or(0));
        let is_stale = |freshness: &Freshness| freshness.is_stale(offsets.end);
        let is_useless = !(least..=offsets.end).contains(&checkpoint)
            || self.freshness.as_ref().is_some_and(is_stale);
        if must_rebuild || checkpoint > 0 && is_useless {
            tracing::info!(changelog = %self.changelog, checkpoint, "rebuilding a store that its changelog cannot bring up to date");
            store.wipe()?;
        }
        if store.checkpoint_offset() == 0 {
            self.freshness
                .iter_mut()
                .try_for_each(Freshness::start_over)?;
        }
        let from = store.checkpoint_offset().max(offsets.start);
        self.kept
            .meter
            .restoring(RestoreStage::Start, 0, from..offsets.end);
        self.restoring = Some(Replay {
            cursor: Cursor::open(log, self.changelog.clone(), from)?,
            end: offsets.end,
            began_ms,
        });
        Ok(())
    }

    fn note_complete(&mut self, at_ms: i64, end: Offset) {
        self.complete_to = self.complete_to.max(end);
        if let Some(freshness) = &mut self.freshness {
            freshness.saw(at_ms, self.complete_to);
        }
    }

    /// What the group's position should become, if that differs from what it is.
    fn position_to_hold(&self) -> Option<Offset> {
        let offset = match self.kept.store.borrow().checkpoint_offset() {
            0 if self.kept.in_memory => self.settled,
            checkpoint => checkpoint,
        };
        (self.held? != offset).then_some(offset)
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
        let Some(Replay {
            cursor,
            end,
            began_ms,
        }) = &mut self.restoring
        else {
            return Ok(None);
        };
        let (end, began_ms) = (*end, *began_ms);
        let fetched = match cursor.position() < end {
            true => cursor.fetch(max_bytes, waker),
            false => Ok(false),
        };
        let fetched = match fetched {
            // The last owner's trim may reach a broker late.
            Err(error) if error.as_out_of_range().is_some() => {
                return self.begin_replay(true).map(|()| Some(0));
            }
            fetched => fetched?,
        };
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
        let position = cursor.position();
        let (remaining, finished) = (position..end.max(position), position >= end);
        let meter = &mut self.kept.meter;
        meter.replayed(&mut *store, fetched.then_some(count), remaining, finished);
        let restored_to = store.committed_offset();
        drop(store);
        if finished {
            (self.restoring, self.settled) = (None, restored_to);
            self.note_complete(began_ms, position);
        }
        Ok((fetched || finished).then_some(count))
    }

    fn has_changes(&self) -> bool {
        let store = self.kept.store.borrow();
        store.has_changes() || self.trim.is_some() || self.position_to_hold().is_some()
    }

    fn seal(&mut self, _: &mut Context, _: &Inputs, transaction: &mut Transaction) -> Result<()> {
        let to_hold = self.position_to_hold();
        self.sealed_ms = self.environment.clock.now_ms();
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
        if let Some(offset) = to_hold {
            self.held = to_hold;
            let position = (self.changelog.clone(), Position::at(offset));
            transaction.positions.push(position);
        }
        transaction.trims.extend(
            self.trim
                .take()
                .map(|offset| (self.changelog.clone(), offset)),
        );
        failure.map_or(Ok(()), Err)
    }

    fn committed(&mut self, receipt: &Receipt, checkpoint_is_due: bool) -> Result<()> {
        let written = receipt.ends.get(&self.changelog).copied();
        let end = written.unwrap_or(self.kept.store.borrow().committed_offset());
        self.trim = self.kept.store.borrow_mut().commit(end)?;
        // The commit shows that this task still owned the changelog when it sealed.
        let complete_to = written.map_or(end, |end| end + self.marker_offsets);
        self.note_complete(self.sealed_ms, complete_to);
        if checkpoint_is_due {
            self.settled = end;
        }
        let is_ageing = self
            .freshness
            .as_ref()
            .is_some_and(Freshness::wants_checkpoint);
        if self.kept.has_long_tail(checkpoint_is_due) || checkpoint_is_due && is_ageing {
            self.save(false)?;
        }
        Ok(())
    }

    fn save(&mut self, evict: bool) -> Result<()> {
        self.kept.save(evict)?;
        let mut freshness = self.freshness.iter_mut().filter(|_| self.kept.is_saved());
        freshness.try_for_each(Freshness::checkpointed)
    }
}
