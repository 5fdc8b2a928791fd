//! One partition of one sub-topology.
//!
//! A task lives on one thread and takes no locks. Tasks meet only through committed records, so each
//! can seal its share of a commit whenever it is between two records, without waiting for the others.

mod callers;
mod freshness;
mod global_store;
mod idle;
mod inputs;
mod kept;
mod key_check;
mod logged_store;
mod lookahead;
mod lost_input;
mod memory;
mod metadata;
mod open;
mod open_stores;
mod patience;
mod preload;
mod processors;
mod replay;
mod report;
mod standby;
mod unlogged_store;
mod upkeep;

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::thread::Thread;

use callers::Callers;
use idle::Idle;
use inputs::Inputs;
use kept::KeptStore;
use lookahead::Lookahead;
pub(crate) use metadata::{Aside, Skips, check_is_known};
use millbeck_log::{Position, Receipt, TaskId, TopicPartition, Transaction};
use millbeck_state::Share;
use processors::Processors;
pub(crate) use standby::{Replica, Standby};

use crate::Result;
use crate::failure::GuardedHooks;
use crate::metrics::{Monitor, Tally};
use crate::operators::{Cells, Context};
use crate::runtime::{Ends, Environment, Errand};
use crate::stores::Globals;
use crate::time::{Announcer, Holdback, Holding, Progress, Reached};
use crate::topology::NodeId;

const CHECKPOINT_INTERVAL_MS: u64 = 30_000;

/// Says that a task may have something to do, and wakes its worker.
struct Signal {
    raised: AtomicBool,
    worker: Thread,
}

impl Signal {
    fn raised() -> Self {
        Self {
            raised: AtomicBool::new(true),
            worker: std::thread::current(),
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.raised.store(true, SeqCst);
        self.worker.unpark();
    }
}

fn tell_of_time(hooks: &[GuardedHooks], context: &mut Context) -> Result<()> {
    let tell = |hooks: &GuardedHooks| hooks.call(context, |hooks, context| hooks.on_time(context));
    hooks.iter().try_for_each(tell)
}

pub(crate) struct Task {
    pub(crate) id: TaskId,
    environment: Arc<Environment>,
    monitor: Arc<Monitor>,
    context: Context,
    inputs: Inputs,
    hooks: Vec<GuardedHooks>,
    processors: Processors,
    callers: Callers,
    stores: Vec<Box<dyn KeptStore>>,
    /// It reads a global store's topic, and its positions are that store's.
    is_global: bool,
    /// Set until the application's global stores have caught up.
    awaited_globals: Option<Arc<Globals>>,
    typed_stores: BTreeMap<(NodeId, usize), Rc<dyn Any>>,
    holdback: Holdback,
    idle: Idle,
    announcers: Vec<Announcer>,
    signal: Arc<Signal>,
    waker: Waker,
    share: Share,
    evictable_bytes: usize,
    sealed_cells: Cells,
    has_changes: bool,
    checkpointed_ms: i64,
    /// When a commit first landed that its stores' checkpoints may lack.
    unsaved_since_ms: Option<i64>,
    lag_errand: Cell<Option<Errand<()>>>,
}

impl Task {
    /// Whether one of its stores is not yet fit to be read.
    pub(crate) fn is_restoring(&self) -> bool {
        self.is_replaying() || self.is_catching_up()
    }

    fn is_replaying(&self) -> bool {
        self.stores.iter().any(|store| store.is_restoring())
    }

    fn is_catching_up(&self) -> bool {
        self.is_global && self.stores.iter().any(|store| store.is_catching_up())
    }

    pub(crate) fn is_runnable(&self, now_ms: i64) -> bool {
        self.signal.raised.load(SeqCst)
            || self
                .deadline_ms()
                .is_some_and(|deadline| deadline <= now_ms)
    }

    /// Makes it look at its inputs again.
    pub(crate) fn nudge(&self) {
        self.signal.raised.store(true, SeqCst);
    }

    pub(crate) fn deadline_ms(&self) -> Option<i64> {
        let punctuation = self.context.alarms.wall_clock_ms();
        let others = [punctuation, self.context.wake_ms, self.idle.deadline_ms()];
        others
            .into_iter()
            .flatten()
            .chain(self.callers.deadline_ms())
            .chain(self.end_of_wait_ms())
            .min()
    }

    /// When it stops waiting for an input or a writer.
    fn end_of_wait_ms(&self) -> Option<i64> {
        self.holdback
            .deadline_ms()
            .into_iter()
            .chain(self.inputs.deadline_ms())
            .min()
    }

    /// Whether it has nothing to read, nothing to commit, and nothing to wait for but a punctuation.
    pub(crate) fn is_quiet(&self) -> bool {
        !self.signal.raised.load(SeqCst)
            && self.end_of_wait_ms().is_none()
            && !self.holdback.is_probing()
            && self.callers.held().is_none()
            && !self.has_changes
            && !self.is_restoring()
            && self.inputs.is_drained()
    }

    pub(crate) fn input_count(&self) -> usize {
        self.inputs.0.len()
    }

    /// Whether it has read up to those of these ends that concern it.
    pub(crate) fn has_reached(&self, ends: &Ends) -> bool {
        let inputs = self.inputs.0.iter();
        let inputs = inputs.map(|input| (&input.cursor.partition, input.position()));
        (inputs.chain(self.holdback.positions()))
            .all(|(partition, offset)| ends.get(partition).is_none_or(|&end| offset >= end))
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.has_changes
    }

    /// Whether it has something to commit that should not wait for the interval.
    pub(crate) fn wants_commit(&self) -> bool {
        // Every other task is waiting for a global store that has just caught up.
        self.has_changes
            && (self.context.commit_requested || self.is_catching_up() && self.inputs.is_drained())
    }

    /// The greatest timestamp that it has processed. A global store is outside time, and so goes first.
    pub(crate) fn time(&self) -> i64 {
        match self.is_global {
            true => i64::MIN,
            false => self.inputs.time(),
        }
    }

    /// Does a bounded amount of work.
    pub(crate) fn run(&mut self, now_ms: i64) -> Result<()> {
        // Lowered first, so that a record which arrives during the turn raises it again.
        self.signal.raised.store(false, SeqCst);
        self.awaited_globals
            .take_if(|globals| globals.poll_caught_up(&self.waker));
        let worked = if self.is_replaying() {
            self.restore_some()?
        } else {
            self.awaited_globals.is_none() && self.process_some(now_ms)?
        };
        if worked {
            self.nudge();
        }
        self.take_stock();
        Ok(())
    }

    fn restore_some(&mut self) -> Result<bool> {
        let mut worked = false;
        for store in &mut self.stores {
            if let Some(count) =
                store.restore_some(&mut self.context, self.environment.fetch_bytes, &self.waker)?
            {
                self.context.tally.records_restored += count;
                worked = true;
            }
        }
        Ok(worked)
    }

    fn process_some(&mut self, now_ms: i64) -> Result<bool> {
        let context = &mut self.context;
        context.now_ms = now_ms;
        let mut worked = self
            .inputs
            .refill(context, self.environment.fetch_bytes, &self.waker)?;
        self.inputs.keep_time(now_ms);
        // After the fetch, since marks come in the same transactions as the records.
        worked |= self
            .holdback
            .advance(&self.environment, &self.inputs, now_ms, &self.waker)?;
        self.note_loaded()?;
        let context = &mut self.context;
        let limits = (
            self.holdback.time_limit(),
            self.holdback
                .join_limit(&*self.environment.log, &self.inputs)?,
        );
        let limits = (self.callers.hold(limits.0), self.callers.hold(limits.1));
        let time_moved = (context.time_limit, context.join_limit) != limits;
        (context.time_limit, context.join_limit) = limits;
        self.processors.start(context)?;
        let is_woken = context.wake_ms.take_if(|due| *due <= now_ms).is_some();
        if std::mem::take(&mut context.unfinished) || time_moved || is_woken {
            tell_of_time(&self.hooks, context)?;
            worked = true;
        }
        worked |= self.callers.drive(context, &self.waker)?;
        worked |= self.processors.punctuate(context)?;
        let first_timestamp = context.tally.first_timestamp.or(self.inputs.least_staged());
        let lookahead = Lookahead::for_stores(self.stores.iter().map(|store| store.kept()));
        if self.inputs.process(context, &lookahead)? {
            context.tally.first_timestamp = first_timestamp;
            worked = true;
        }
        Ok(self.move_idle_time(now_ms, worked)? || worked)
    }

    /// Reports its memory, and works out whether it has anything to commit.
    pub(crate) fn take_stock(&mut self) {
        let unsent_bytes = self.unsent_bytes();
        self.report_memory(unsent_bytes);
        self.has_changes = !self.is_replaying()
            && (self.inputs.has_moved()
                || unsent_bytes > 0
                || self.context.cells != self.sealed_cells
                || self.context.tally.records_restored > 0
                || self.stores.iter().any(|store| store.has_changes())
                || self
                    .announcers
                    .iter()
                    .any(|announcer| announcer.has_news(&self.progress())));
        self.context.commit_requested &= self.has_changes;
    }

    fn progress(&self) -> Progress {
        let (mut held, mut expiry) = (i64::MAX, i64::MAX);
        for hooks in &self.hooks {
            let hooks = hooks.hooks.borrow();
            held = hooks.held_timestamp().map_or(held, |it| it.min(held));
            expiry = hooks.next_expiry().map_or(expiry, |it| it.min(expiry));
        }
        let is_idle =
            self.inputs.is_drained() && !self.context.unfinished && self.callers.held().is_none();
        let upstream = self.holdback.idle_until().filter(|_| is_idle);
        let own = self.holding(held, expiry);
        Progress {
            frontier: match self.inputs.is_loading() {
                true => i64::MIN,
                false => (self.inputs.frontier(self.holdback.bound())).min(held.min(expiry)),
            },
            disordered: self.holdback.is_disordered() || self.callers.reorder(),
            holding: upstream.map_or(Holding::NOTHING, |(_, above)| own.and(above)),
            idle_until: upstream.map(|(upstream, _)| {
                upstream
                    .iter()
                    .cloned()
                    .chain(self.inputs.origins())
                    .collect()
            }),
        }
    }

    /// Adds all that it has done since the last seal to a transaction, and returns the figures for it.
    pub(crate) fn seal(&mut self, transaction: &mut Transaction) -> Result<Tally> {
        // A commit can come straight after restoring. Nothing may be forwarded then, since processors
        // have had no `init` and global stores may be behind.
        let mut hooks = self.hooks.iter().filter(|_| self.processors.are_started());
        hooks.try_for_each(|hooks| {
            hooks.call(&mut self.context, |hooks, context| {
                hooks.before_commit(context)
            })
        })?;
        let progress = self.progress();
        for announcer in &mut self.announcers {
            let mut writers = self.context.writers.iter();
            let has_records =
                writers.any(|writer| writer.name == announcer.topic && writer.pending_bytes() > 0);
            announcer.seal(&progress, has_records, transaction)?;
        }
        self.context
            .writers
            .iter_mut()
            .for_each(|writer| writer.drain_into(&mut transaction.batches));
        self.stores
            .iter_mut()
            .try_for_each(|store| store.seal(&mut self.context, &self.inputs, transaction))?;
        match self.is_global {
            true => self.inputs.seal(&self.context, &mut Transaction::default()),
            false => self.inputs.seal(&self.context, transaction),
        }
        self.context.commit_requested = false;
        if !self.environment.log.is_remote() {
            let hold =
                |(marks, offset): (&TopicPartition, _)| (marks.clone(), Position::at(offset));
            transaction
                .positions
                .extend(self.holdback.positions().map(hold));
        }
        self.sealed_cells.clone_from(&self.context.cells);
        let tally = std::mem::take(&mut self.context.tally);
        // Flushing may have begun a burst.
        if self.inputs.finish_loading() || self.context.unfinished || self.is_moving_time() {
            self.nudge();
        }
        self.take_stock();
        Ok(tally)
    }

    /// Learns that what it sealed has landed.
    pub(crate) fn committed(&mut self, receipt: &Receipt, now_ms: i64) -> Result<()> {
        for input in &mut self.inputs.0 {
            input.committed_position = input.sealed_position;
        }
        if !self.stores.is_empty() {
            self.unsaved_since_ms.get_or_insert(now_ms);
        }
        let checkpoint_is_due = now_ms.abs_diff(self.checkpointed_ms) >= CHECKPOINT_INTERVAL_MS;
        if checkpoint_is_due {
            self.checkpointed_ms = now_ms;
        }
        self.stores
            .iter_mut()
            .try_for_each(|store| store.committed(receipt, checkpoint_is_due))?;
        self.announcers
            .iter_mut()
            .for_each(|announcer| announcer.committed(receipt));
        self.take_stock();
        Ok(())
    }

    /// Tells its processors that the application is being closed.
    pub(crate) fn close(&mut self) -> Result<()> {
        self.processors.close(&mut self.context)
    }
}
