//! A store together with its partition of a changelog.

use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;

use millbeck_log::{Offset, Position, Receipt, TopicPartition, Transaction};

use super::freshness::Freshness;
use super::inputs::Inputs;
use super::kept::{Kept, KeptStore};
use super::replay::Replay;
use crate::operators::Context;
use crate::output::TopicWriter;
use crate::runtime::{Environment, FoundTopic, Survey};
use crate::{Guarantee, Result};

pub(super) struct LoggedStore {
    pub(super) environment: Arc<Environment>,
    pub(super) kept: Kept,
    pub(super) changelog: TopicPartition,
    writer: TopicWriter,
    pub(super) replay: Option<Replay>,
    /// The group's position in the changelog, on a log that heeds one. It follows the checkpoint, so
    /// that the log keeps every tombstone which the disk has yet to see.
    pub(super) held: Option<Offset>,
    /// What it follows instead for a store with no checkpoint, or nothing would ever be compacted.
    pub(super) settled: Offset,
    /// What guards the tombstones on a remote log.
    pub(super) freshness: Option<Freshness>,
    /// The committed rows lack no record before this. It may be past a transaction's marker.
    complete_to: Offset,
    /// How many offsets a remote log adds after a commit's records.
    marker_offsets: Offset,
    sealed_ms: i64,
    trim: Option<Offset>,
}

impl LoggedStore {
    pub(super) fn open(
        environment: &Arc<Environment>,
        kept: Kept,
        (topic, partition): (&FoundTopic, u32),
        survey: &Survey,
        held: Offset,
    ) -> Result<Self> {
        let changelog = TopicPartition::new(topic.name.clone(), partition);
        let name = topic.store_name(partition);
        let mut store = Self {
            environment: environment.clone(),
            kept,
            writer: TopicWriter::new(topic.name.clone(), partition + 1),
            changelog,
            replay: None,
            held: (!environment.log.is_remote()).then_some(held),
            settled: 0,
            freshness: Freshness::open(environment, &name, topic.delete_retention_ms)?,
            complete_to: 0,
            marker_offsets: 0,
            sealed_ms: i64::MIN,
            trim: None,
        };
        store.begin_replay(survey.offsets(&store.changelog), false)?;
        Ok(store)
    }

    /// Makes it its task's, with the group's position in the changelog and the task's guarantee.
    pub(super) fn activate(
        &mut self,
        survey: &Survey,
        held: Offset,
        guarantee: Guarantee,
    ) -> Result<()> {
        self.held = self.held.and(Some(held));
        self.marker_offsets = (guarantee == Guarantee::ExactlyOnce).into();
        self.take_over(survey.offsets(&self.changelog))
    }

    /// Writes a checkpoint if enough has changed, or the last is getting old.
    pub(super) fn save_if_due(&mut self, checkpoint_is_due: bool) -> Result<()> {
        let is_ageing = (self.freshness.as_ref()).is_some_and(Freshness::wants_checkpoint);
        if self.kept.has_long_tail(checkpoint_is_due) || checkpoint_is_due && is_ageing {
            self.save(false)?;
        }
        Ok(())
    }

    pub(super) fn note_complete(&mut self, at_ms: i64, end: Offset) {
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
        self.replay.is_some()
    }

    fn restore_some(
        &mut self,
        _: &mut Context,
        max_bytes: usize,
        waker: &Waker,
    ) -> Result<Option<u64>> {
        self.restore(max_bytes, waker)
    }

    fn unapplied(&self) -> Range<Offset> {
        let committed = self.kept.store.borrow().committed_offset();
        self.replay_remaining().unwrap_or(committed..committed)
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
        self.save_if_due(checkpoint_is_due)
    }

    fn save(&mut self, evict: bool) -> Result<()> {
        self.kept.save(evict)?;
        if !self.is_restoring() {
            self.settled = self.kept.store.borrow().committed_offset();
        }
        let mut freshness = self.freshness.iter_mut().filter(|_| self.kept.is_saved());
        freshness.try_for_each(Freshness::checkpointed)
    }
}
