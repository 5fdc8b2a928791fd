//! A copy of another instance's task, kept up to date from its changelogs.
//!
//! Its operators are built and never run. So taking the task over needs no store to be reopened: they
//! only read on to the changelogs' ends.

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use millbeck_log::{Offset, TaskId, TopicPartition};
use millbeck_state::Share;

use super::kept::{Kept, KeptStore};
use super::logged_store::LoggedStore;
use super::memory::{self, MIN_EVICTION_BYTES};
use super::{CHECKPOINT_INTERVAL_MS, Signal, Task};
use crate::Result;
use crate::runtime::{Deployment, Ends, Environment, Survey};
use crate::topology::{NodeId, Parts, SharedStore, Wiring};

pub(super) type Followers = BTreeMap<(NodeId, usize), LoggedStore>;

pub(crate) struct Standby {
    pub(crate) id: TaskId,
    /// For its worker, which takes standbys in turn.
    pub(crate) last_turn: u64,
    environment: Arc<Environment>,
    parts: Parts,
    stores: Followers,
    signal: Arc<Signal>,
    waker: Waker,
    share: Share,
    evictable_bytes: usize,
    checkpointed_ms: i64,
    /// When all its stores were last checkpointed, however little they had changed.
    saved_ms: i64,
}

impl Standby {
    pub(crate) fn open(
        environment: &Arc<Environment>,
        deployment: &Deployment,
        id: TaskId,
        survey: &Survey,
    ) -> Result<Self> {
        let parts = Wiring::build(deployment, &environment.disk, id)?;
        let mut stores = Followers::new();
        for (&place, store) in &parts.stores {
            if let Some(topic) = deployment.changelogs.get(&place) {
                let kept = Kept::new(deployment, place, id.partition, store);
                // The group's position in the changelog follows the owner's checkpoint, not this one.
                let (changelog, held) = ((topic, id.partition), 0);
                let store = LoggedStore::open(environment, kept, changelog, survey, held)?;
                stores.insert(place, store);
            }
        }
        let signal = Arc::new(Signal::raised());
        Ok(Self {
            id,
            last_turn: 0,
            environment: environment.clone(),
            parts,
            stores,
            waker: signal.clone().into(),
            signal,
            share: environment.budget.share(),
            evictable_bytes: 0,
            checkpointed_ms: environment.clock.now_ms(),
            saved_ms: environment.clock.now_ms(),
        })
    }

    pub(super) fn promote(self) -> (Parts, Followers) {
        (self.parts, self.stores)
    }

    pub(crate) fn is_runnable(&self, now_ms: i64) -> bool {
        self.signal.raised.load(SeqCst)
            || self.must_shrink()
            || now_ms.abs_diff(self.checkpointed_ms) >= CHECKPOINT_INTERVAL_MS
    }

    pub(crate) fn deadline_ms(&self) -> i64 {
        match self.is_runnable(self.checkpointed_ms) {
            true => i64::MIN,
            false => (self.checkpointed_ms).saturating_add_unsigned(CHECKPOINT_INTERVAL_MS),
        }
    }

    fn must_shrink(&self) -> bool {
        self.evictable_bytes >= MIN_EVICTION_BYTES && self.share.should_shrink()
    }

    /// Applies one fetch of each changelog. Without `is_in_touch`, hearing nothing proves nothing.
    pub(crate) fn run(&mut self, now_ms: i64, is_in_touch: bool) -> Result<()> {
        self.signal.raised.store(false, SeqCst);
        let checkpoint_is_due = now_ms.abs_diff(self.checkpointed_ms) >= CHECKPOINT_INTERVAL_MS;
        if checkpoint_is_due {
            self.checkpointed_ms = now_ms;
        }
        let must_shrink = self.must_shrink();
        for store in self.stores.values_mut() {
            if store.follow(self.environment.fetch_bytes, &self.waker, is_in_touch)? {
                self.signal.raised.store(true, SeqCst);
            }
            match must_shrink {
                true => store.save(true)?,
                false => store.save_if_due(checkpoint_is_due)?,
            }
        }
        if now_ms.abs_diff(self.saved_ms) >= self.environment.max_unsaved_ms {
            self.saved_ms = now_ms;
            self.checkpoint()?;
        }
        self.report_memory();
        Ok(())
    }

    pub(crate) fn report_memory(&mut self) {
        let (evictable, pinned) = memory::of_stores(self.stores.values().map(KeptStore::kept));
        self.evictable_bytes = evictable;
        self.share.set(evictable);
        self.share.pin(pinned);
    }

    /// The sum of the offsets that it has reached, and how far that is from the ends that it knows of.
    pub(crate) fn progress(&self) -> (u64, u64) {
        super::replay::sum_progress(self.stores.values().map(|store| store as &dyn KeptStore))
    }

    /// Whether no store has only part of a transaction.
    pub(crate) fn is_whole(&self) -> bool {
        self.stores.values().all(LoggedStore::is_whole)
    }

    pub(crate) fn is_quiet(&self, ends: &Ends) -> bool {
        !self.signal.raised.load(SeqCst) && self.stores.values().all(|it| it.has_reached(ends))
    }

    pub(crate) fn checkpoint(&mut self) -> Result<()> {
        (self.stores.values_mut()).try_for_each(|store| store.save(false))
    }
}

/// The stores of a task, as a query sees them.
#[derive(Clone, Copy)]
pub(crate) enum Replica<'a> {
    Active(&'a Task),
    Standby(&'a Standby),
}

impl Replica<'_> {
    pub(crate) fn store<V: 'static>(self, node: NodeId, index: usize) -> Option<SharedStore<V>> {
        self.typed_store(node, index)
    }

    pub(crate) fn typed_store<S: 'static>(self, node: NodeId, index: usize) -> Option<Rc<S>> {
        let store: &Rc<dyn Any> = match self {
            Self::Active(task) => task.typed_stores.get(&(node, index))?,
            Self::Standby(standby) => &standby.parts.stores.get(&(node, index))?.typed,
        };
        store.clone().downcast().ok()
    }

    /// A standby reads no input, and so has none.
    pub(crate) fn committed_positions(self) -> Vec<(TopicPartition, Offset)> {
        match self {
            Self::Active(task) => task.committed_positions(),
            Self::Standby(_) => Vec::new(),
        }
    }
}
