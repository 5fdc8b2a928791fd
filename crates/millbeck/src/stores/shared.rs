//! Global stores: one copy in a process, written by one task and read by all.
//!
//! These are the only locks on a task's path, and only tasks that use a global store meet them. A row
//! that is in the cache is read under a shared lock, so lookups on different threads run side by side.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockWriteGuard, Weak};
use std::task::Waker;

use millbeck_state::{ChangelogRecord, Durable, Stamped, Store, StoreStats};

use crate::Result;
use crate::topology::NodeId;

/// Lookups fill the cache, so after this many misses the store's task is woken to look at its memory.
const MISSES_PER_WAKE: u32 = 64;

pub(crate) struct SharedRows<V> {
    store: RwLock<Store<V>>,
    misses: AtomicU32,
    owner: Arc<OnceLock<Waker>>,
}

impl<V: Clone> SharedRows<V> {
    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, Store<V>> {
        self.store.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn read(&self) -> std::sync::RwLockReadGuard<'_, Store<V>> {
        self.store.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Shows a key's row, if it has one, to a function.
    pub(crate) fn look_up<R>(
        &self,
        key: &[u8],
        show: impl FnOnce(Option<&Stamped<V>>) -> R,
    ) -> Result<R> {
        if let Some(row) = self.read().peek(key) {
            return Ok(show(row));
        }
        let row = self.write().get(key)?.cloned();
        if (self.misses.fetch_add(1, Relaxed)).is_multiple_of(MISSES_PER_WAKE)
            && let Some(owner) = self.owner.get()
        {
            owner.wake_by_ref();
        }
        Ok(show(row.as_ref()))
    }

    /// The store as its own task commits it.
    pub(crate) fn durable(self: Arc<Self>) -> impl Durable {
        Locked(self)
    }
}

struct Locked<V>(Arc<SharedRows<V>>);

impl<V: Clone> Durable for Locked<V> {
    fn checkpoint_offset(&self) -> i64 {
        self.0.read().checkpoint_offset()
    }

    fn committed_offset(&self) -> i64 {
        self.0.read().committed_offset()
    }

    fn restore(&mut self, offset: i64, record: ChangelogRecord<'_>) -> millbeck_state::Result<()> {
        self.0.write().restore(offset, record)
    }

    fn has_changes(&self) -> bool {
        self.0.read().has_changes()
    }

    fn seal(&mut self, log: &mut dyn FnMut(ChangelogRecord<'_>)) -> millbeck_state::Result<()> {
        self.0.write().seal(log)
    }

    fn commit(&mut self, offset: i64) -> millbeck_state::Result<Option<i64>> {
        self.0.write().commit(offset)
    }

    fn checkpoint(&mut self) -> millbeck_state::Result<()> {
        self.0.write().checkpoint()
    }

    fn evict(&mut self) -> millbeck_state::Result<()> {
        self.0.write().evict()
    }

    fn wipe(&mut self) -> millbeck_state::Result<()> {
        self.0.write().wipe()
    }

    fn check(&self) -> millbeck_state::Result<()> {
        self.0.read().check()
    }

    fn memory_bytes(&self) -> usize {
        self.0.read().memory_bytes()
    }

    fn unsealed_bytes(&self) -> usize {
        self.0.read().unsealed_bytes()
    }

    fn take_stats(&mut self) -> StoreStats {
        self.0.write().take_stats()
    }
}

/// The global stores of one running application.
#[derive(Default)]
pub(crate) struct Globals(Mutex<State>);

#[derive(Default)]
struct State {
    stores: BTreeMap<NodeId, Slot>,
    waiting: Vec<Waker>,
}

#[derive(Default)]
struct Slot {
    /// Weak, so that the store is closed with the last task that uses it.
    rows: Option<Weak<dyn Any + Send + Sync>>,
    owner: Arc<OnceLock<Waker>>,
    is_caught_up: bool,
}

impl Globals {
    pub(crate) fn new(nodes: impl Iterator<Item = NodeId>) -> Self {
        Self(Mutex::new(State {
            stores: nodes.map(|node| (node, Slot::default())).collect(),
            waiting: Vec::new(),
        }))
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A node's store, which is opened by whoever asks first.
    pub(crate) fn store<V: Send + Sync + 'static>(
        &self,
        node: NodeId,
        open: impl FnOnce() -> Result<Store<V>>,
    ) -> Result<Arc<SharedRows<V>>> {
        let mut state = self.state();
        let slot = state.stores.entry(node).or_default();
        if let Some(rows) = slot.rows.as_ref().and_then(Weak::upgrade) {
            return Ok(rows.downcast().expect("the DSL's types match"));
        }
        let rows = Arc::new(SharedRows {
            store: RwLock::new(open()?),
            misses: AtomicU32::new(0),
            owner: slot.owner.clone(),
        });
        slot.rows = Some(Arc::<SharedRows<V>>::downgrade(&rows));
        Ok(rows)
    }

    /// Says how to wake the task that keeps a store.
    pub(crate) fn set_owner(&self, node: NodeId, waker: &Waker) {
        self.state().stores[&node]
            .owner
            .get_or_init(|| waker.clone());
    }

    pub(crate) fn note_caught_up(&self, node: NodeId) {
        let mut state = self.state();
        state.stores.entry(node).or_default().is_caught_up = true;
        state.waiting.drain(..).for_each(Waker::wake);
    }

    /// Whether every store has all that its topic had at the start. If not, `waker` will be woken.
    pub(crate) fn poll_caught_up(&self, waker: &Waker) -> bool {
        let mut state = self.state();
        let caught_up = state.stores.values().all(|slot| slot.is_caught_up);
        if !caught_up && !state.waiting.iter().any(|other| other.will_wake(waker)) {
            state.waiting.push(waker.clone());
        }
        caught_up
    }
}
