//! A global store, as the one task that reads its topic keeps it.
//!
//! That task's positions belong to the store and not to the group: they are a note on the disk, beside
//! each checkpoint. The store's own offset is their sum. The group's positions only follow the
//! checkpoints, so that the log keeps every tombstone which the disk has yet to see. With them goes
//! how far dead letters have been written, so that a rebuild repeats none. On a remote log every
//! instance has a copy of its own, so the group has no such positions.

use std::ops::Range;
use std::sync::Arc;

use millbeck_log::{Offset, Position, Receipt, TopicPartition, Transaction};
use millbeck_state::Disk;

use super::freshness::Freshness;
use super::inputs::Inputs;
use super::kept::{Kept, KeptStore};
use super::metadata::{Aside, lettered_before};
use super::open::Positions;
use crate::Result;
use crate::metrics::RestoreStage;
use crate::operators::Context;
use crate::runtime::{Deployment, Environment, Survey, positions_note};
use crate::stores::Globals;
use crate::topology::NodeId;

const NOTE_VERSION: i64 = 1;

/// Each list has an offset for each of `partitions`.
pub(super) struct GlobalStore {
    kept: Kept,
    node: NodeId,
    globals: Arc<Globals>,
    disk: Arc<dyn Disk>,
    note: String,
    partitions: Vec<TopicPartition>,
    /// The ends at the start, until they have been reached.
    catch_up_to: Option<Vec<Offset>>,
    sealed: Vec<Offset>,
    committed: Vec<Offset>,
    /// What the group's positions are to be.
    saved: Vec<Offset>,
    held: Vec<Offset>,
    lettered: Vec<Offset>,
    sealed_records: u64,
    is_remote: bool,
    freshness: Option<Freshness>,
    /// When its inputs were found drained, if they were at the last seal.
    sealed_drained_ms: Option<i64>,
}

impl GlobalStore {
    pub(super) fn open(
        environment: &Arc<Environment>,
        deployment: &Deployment,
        (node, kept): (NodeId, Kept),
        survey: &Survey,
    ) -> Result<Self> {
        let topics = deployment.topics_of(deployment.topology.0.nodes[node].parents[0]);
        let partitions: Vec<_> = topics
            .iter()
            .flat_map(|topic| topic.all_partitions())
            .collect();
        let kept_offsets: Vec<_> = partitions.iter().map(|it| survey.offsets(it)).collect();
        let positions = &survey.positions;
        let held = |partition| positions.get(partition).map_or(0, |held| held.offset);
        let held: Vec<Offset> = partitions.iter().map(held).collect();

        let lettered = |partition| positions.get(partition).map_or(0, lettered_before);
        let lettered = partitions.iter().map(lettered).collect();
        let name = deployment.name_on_disk((node, 0), 0);
        let retentions = topics.iter().filter_map(|topic| topic.delete_retention_ms);
        let mut freshness = Freshness::open(environment, &name, retentions.min())?;
        let end = kept_offsets.iter().map(|kept| kept.end).sum();
        let is_stale = freshness.iter().any(|freshness| freshness.is_stale(end));
        let note = positions_note(&name);
        let numbers = environment.disk.note(&note)?.unwrap_or_default();
        let numbers = numbers
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(i64::from_be_bytes);
        let can_go_on = |saved: &[Offset]| {
            let mut bounds = saved.iter().zip(&kept_offsets).zip(&held);
            saved.len() == partitions.len()
                && saved.iter().sum::<i64>() == kept.store.borrow().checkpoint_offset()
                && bounds
                    .all(|((saved, kept), &held)| (kept.start.max(held)..=kept.end).contains(saved))
        };
        let saved = match &numbers.collect::<Vec<_>>()[..] {
            [NOTE_VERSION, saved @ ..] if can_go_on(saved) && !is_stale => saved.to_vec(),
            _ => {
                kept.store.borrow_mut().wipe()?;
                freshness.iter_mut().try_for_each(Freshness::start_over)?;
                kept_offsets.iter().map(|kept| kept.start).collect()
            }
        };
        let mut store = Self {
            kept,
            node,
            globals: deployment.globals.clone(),
            disk: environment.disk.clone(),
            note,
            partitions,
            catch_up_to: Some(kept_offsets.iter().map(|kept| kept.end).collect()),
            sealed: saved.clone(),
            committed: saved.clone(),
            saved,
            held,
            lettered,
            sealed_records: 0,
            is_remote: environment.log.is_remote(),
            freshness,
            sealed_drained_ms: None,
        };
        let remaining = store.remaining();
        store
            .kept
            .meter
            .restoring(RestoreStage::Start, 0, remaining);
        store.note_progress(None);
        Ok(store)
    }

    /// Where its task begins to read.
    pub(super) fn start(&self) -> Positions {
        self.positions(&self.committed).collect()
    }

    fn positions(&self, offsets: &[Offset]) -> impl Iterator<Item = (TopicPartition, Position)> {
        let position = |(&offset, &lettered)| Position {
            offset,
            metadata: Aside::Global(lettered).encode(),
        };
        self.partitions
            .iter()
            .cloned()
            .zip(offsets.iter().zip(&self.lettered).map(position))
    }

    /// What is left of catching up, as sums over the partitions.
    fn remaining(&self) -> Range<Offset> {
        let (at, ends) = (self.committed.iter(), self.catch_up_to.iter().flatten());
        let left: Offset = at
            .clone()
            .zip(ends)
            .map(|(at, end)| (end - at).max(0))
            .sum();
        let at: Offset = at.sum();
        at..at + left
    }

    fn note_progress(&mut self, records: Option<u64>) {
        if self.catch_up_to.is_none() {
            return;
        }
        let remaining = self.remaining();
        let (finished, Kept { store, meter, .. }) = (remaining.is_empty(), &mut self.kept);
        meter.replayed(&mut *store.borrow_mut(), records, remaining, finished);
        if finished {
            self.catch_up_to = None;
            self.globals.note_caught_up(self.node);
        }
    }
}

impl KeptStore for GlobalStore {
    fn kept(&self) -> &Kept {
        &self.kept
    }

    fn is_catching_up(&self) -> bool {
        self.catch_up_to.is_some()
    }

    fn has_changes(&self) -> bool {
        self.kept.store.borrow().has_changes() || !self.is_remote && self.held != self.saved
    }

    fn seal(
        &mut self,
        context: &mut Context,
        inputs: &Inputs,
        transaction: &mut Transaction,
    ) -> Result<()> {
        for (partition, sealed) in self.partitions.iter().zip(&mut self.sealed) {
            let input = inputs
                .0
                .iter()
                .find(|input| input.cursor.partition == *partition);
            *sealed = input.expect("its task reads every partition").position();
        }
        self.sealed_records = context.tally.records_in;
        let has_skipped = context.tally.first_skipped.is_some();
        if has_skipped {
            for (lettered, &sealed) in self.lettered.iter_mut().zip(&self.sealed) {
                *lettered = sealed.max(*lettered);
            }
        }
        self.sealed_drained_ms = inputs.is_drained().then_some(context.now_ms);
        if !self.is_remote && (self.held != self.saved || has_skipped) {
            self.held.clone_from(&self.saved);
            transaction.positions.extend(self.positions(&self.held));
        }
        Ok(self.kept.store.borrow_mut().seal(&mut |_| {})?)
    }

    fn committed(&mut self, _: &Receipt, checkpoint_is_due: bool) -> Result<()> {
        self.committed.clone_from(&self.sealed);
        self.kept
            .store
            .borrow_mut()
            .commit(self.committed.iter().sum())?;
        self.note_progress(Some(self.sealed_records));
        if let Some((freshness, at_ms)) = self.freshness.as_mut().zip(self.sealed_drained_ms) {
            freshness.saw(at_ms, self.committed.iter().sum());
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
        // The note goes first. After a crash before the checkpoint is whole, the sums differ and the
        // store is rebuilt; so no record is ever applied to rows that have it already.
        if self.saved != self.committed && !self.kept.in_memory {
            let numbers = [NOTE_VERSION].iter().chain(&self.committed);
            let note: Vec<u8> = numbers.flat_map(|number| number.to_be_bytes()).collect();
            self.disk.set_note(&self.note, Some(&note))?;
        }
        self.saved.clone_from(&self.committed);
        self.kept.save(evict)?;
        let mut freshness = self.freshness.iter_mut().filter(|_| self.kept.is_saved());
        freshness.try_for_each(Freshness::checkpointed)
    }
}
