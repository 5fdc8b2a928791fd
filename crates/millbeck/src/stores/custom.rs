//! Stores of the user's own making, which the runtime commits and restores like its own.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;

use millbeck_state::{BoxError, ChangelogRecord, Durable, StoreStats};

use super::Declared;
use crate::query::{Host, Queryable, ask_each};
use crate::topology::{ErasedStore, NodeId, Wiring};
use crate::{Result, TaskContext};

/// A data structure that takes part in commits, by describing its changes as keyed bytes.
///
/// Each task makes one, [restores](Self::restore) it, and then lends it to its processors. If a
/// commit fails the store is dropped and made again, so it must save nothing that is uncommitted.
///
/// ```
/// use millbeck::{BoxError, Changelog, CustomStore};
///
/// /// Which of 64 flags have been seen.
/// #[derive(Default)]
/// struct Flags {
///     seen: u64,
///     logged: u64,
/// }
///
/// impl CustomStore for Flags {
///     fn restore(&mut self, _key: &[u8], value: Option<&[u8]>) -> Result<(), BoxError> {
///         self.seen = u64::from_be_bytes(value.unwrap_or_default().try_into()?);
///         self.logged = self.seen;
///         Ok(())
///     }
///
///     fn has_changes(&self) -> bool {
///         self.seen != self.logged
///     }
///
///     fn log_changes(&mut self, log: &mut Changelog<'_>) -> Result<(), BoxError> {
///         log.put(b"flags", &self.seen.to_be_bytes());
///         self.logged = self.seen;
///         Ok(())
///     }
/// }
///
/// let builder = millbeck::Builder::new();
/// let flags = builder.custom_store("flags", |_task| Ok(Flags::default()));
/// ```
pub trait CustomStore: 'static {
    /// Runs first. A store with files opens them here, in the
    /// [`state_directory`](TaskContext::state_directory).
    fn init(&mut self, _context: &TaskContext) -> Result<(), BoxError> {
        Ok(())
    }

    /// Applies a record of the changelog, where `None` is a deletion. That is no change to be logged.
    ///
    /// The changelog is compacted, so only each key's last record is sure to come.
    fn restore(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), BoxError>;

    /// Whether it has changed since it last logged its changes.
    fn has_changes(&self) -> bool;

    /// Adds its changes to the commit that is being sealed. Processing goes on while that is in flight.
    fn log_changes(&mut self, log: &mut Changelog<'_>) -> Result<(), BoxError>;

    /// Learns that the changes which it last logged have landed, and where the changelog now ends.
    fn committed(&mut self, _changelog_end: i64) -> Result<(), BoxError> {
        Ok(())
    }

    /// For a store with files of its own: the `changelog_end` that they stand at. Restoring begins there.
    fn saved_offset(&self) -> Option<i64> {
        None
    }

    /// Forgets everything, because the changelog cannot bring its files up to date.
    fn wipe(&mut self) -> Result<(), BoxError> {
        Err("a custom store with a `saved_offset` must implement `wipe`".into())
    }

    /// The memory in use, which counts towards the budget.
    fn memory_bytes(&self) -> usize {
        0
    }
}

/// Where a [`CustomStore`] writes its changes.
pub struct Changelog<'a>(&'a mut dyn FnMut(ChangelogRecord<'_>));

impl Changelog<'_> {
    /// Logs a key's new value.
    pub fn put(&mut self, key: &[u8], value: &[u8]) {
        self.log(key, Some(value));
    }

    /// Logs that a key is gone.
    pub fn delete(&mut self, key: &[u8]) {
        self.log(key, None);
    }

    fn log(&mut self, key: &[u8], value: Option<&[u8]>) {
        (self.0)(ChangelogRecord {
            key,
            value,
            timestamp: 0,
        });
    }
}

/// Names a custom store, for [inspecting](crate::Application::inspect) it once its topology runs.
pub struct CustomRef<S>(NodeId, PhantomData<fn() -> S>);

impl<S> Queryable for CustomRef<S> {
    fn node(&self) -> NodeId {
        self.0
    }
}

impl<S: CustomStore> CustomRef<S> {
    pub(crate) fn inspect<T: Send + 'static>(
        &self,
        host: &dyn Host,
        read: impl Fn(&S) -> T + Clone + Send + 'static,
    ) -> Result<Vec<T>> {
        ask_each(host, self.0, move |store: &RefCell<S>| {
            read(&store.borrow())
        })
    }
}

impl<S: CustomStore> Declared<Rc<RefCell<S>>> {
    /// A handle for [inspecting](crate::Application::inspect) the store.
    pub fn queryable(&self) -> CustomRef<S> {
        CustomRef(self.place.id(), PhantomData)
    }
}

pub(crate) fn open_custom<S: CustomStore>(
    wiring: &mut Wiring<'_>,
    node: NodeId,
    make: impl FnOnce(millbeck_log::TaskId) -> Result<S, BoxError>,
) -> Result<Rc<RefCell<S>>> {
    wiring.typed_store((node, 0), |wiring| {
        let mut store = make(wiring.task()).map_err(millbeck_state::Error::Custom)?;
        store
            .init(&wiring.task_context(node))
            .map_err(millbeck_state::Error::Custom)?;
        let committed_offset = store.saved_offset().unwrap_or(0);
        let store = Rc::new(RefCell::new(store));
        Ok(ErasedStore {
            typed: store.clone(),
            durable: Rc::new(RefCell::new(Adapter {
                store,
                committed_offset,
            })),
        })
    })
}

struct Adapter<S> {
    store: Rc<RefCell<S>>,
    committed_offset: i64,
}

impl<S> Adapter<S> {
    fn call(
        &self,
        call: impl FnOnce(&mut S) -> Result<(), BoxError>,
    ) -> millbeck_state::Result<()> {
        call(&mut self.store.borrow_mut()).map_err(millbeck_state::Error::Custom)
    }
}

impl<S: CustomStore> Durable for Adapter<S> {
    fn checkpoint_offset(&self) -> i64 {
        self.store.borrow().saved_offset().unwrap_or(0)
    }

    fn committed_offset(&self) -> i64 {
        self.committed_offset
    }

    fn restore(&mut self, offset: i64, record: ChangelogRecord<'_>) -> millbeck_state::Result<()> {
        self.committed_offset = offset + 1;
        self.call(|store| store.restore(record.key, record.value))
    }

    fn has_changes(&self) -> bool {
        self.store.borrow().has_changes()
    }

    fn seal(&mut self, log: &mut dyn FnMut(ChangelogRecord<'_>)) -> millbeck_state::Result<()> {
        if !self.has_changes() {
            return Ok(());
        }
        self.call(|store| store.log_changes(&mut Changelog(log)))
    }

    fn commit(&mut self, offset: i64) -> millbeck_state::Result<Option<i64>> {
        if std::mem::replace(&mut self.committed_offset, offset) != offset {
            self.call(|store| store.committed(offset))?;
        }
        Ok(None)
    }

    fn checkpoint(&mut self) -> millbeck_state::Result<()> {
        Ok(())
    }

    fn evict(&mut self) -> millbeck_state::Result<()> {
        Ok(())
    }

    fn wipe(&mut self) -> millbeck_state::Result<()> {
        self.committed_offset = 0;
        self.call(S::wipe)
    }

    fn memory_bytes(&self) -> usize {
        self.store.borrow().memory_bytes()
    }

    fn unsealed_bytes(&self) -> usize {
        0
    }

    fn take_stats(&mut self) -> StoreStats {
        StoreStats::default()
    }
}
