//! A task's stores, whatever each of them is rebuilt from.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::task::Waker;

use millbeck_log::{Offset, Receipt, Transaction};
use millbeck_state::Durable;

use super::inputs::Inputs;
use crate::Result;
use crate::metrics::StoreMeter;
use crate::operators::Context;
use crate::runtime::Deployment;
use crate::topology::{ErasedStore, NodeId};

/// A shorter tail is replayed faster than a checkpoint is written.
/// The simulation's tails are all short.
const CHECKPOINT_TAIL_RECORDS: i64 = if cfg!(test) { 5 } else { 1000 };
/// A longer one would hold up a start after a crash, so it does not wait for the interval.
const MAX_TAIL_RECORDS: i64 = 500_000;

/// What every store of a task has.
pub(super) struct Kept {
    pub(super) store: Rc<RefCell<dyn Durable>>,
    pub(super) meter: StoreMeter,
    /// It is never checkpointed, and so cannot evict.
    pub(super) in_memory: bool,
}

impl Kept {
    pub(super) fn new(
        deployment: &Deployment,
        place: (NodeId, usize),
        partition: u32,
        store: &ErasedStore,
    ) -> Self {
        let graph = &deployment.topology.0;
        Self {
            store: store.durable.clone(),
            meter: StoreMeter::new(&deployment.monitor, graph.store_name(place), partition),
            in_memory: graph.nodes[place.0].store_settings.in_memory,
        }
    }

    /// Whether so much has been committed since the last checkpoint that another is worth writing.
    pub(super) fn has_long_tail(&self, checkpoint_is_due: bool) -> bool {
        let store = self.store.borrow();
        let limit = match checkpoint_is_due {
            true => CHECKPOINT_TAIL_RECORDS,
            false => MAX_TAIL_RECORDS,
        };
        store.committed_offset() - store.checkpoint_offset() >= limit
    }

    /// Whether it has a checkpoint, and that has all its committed rows.
    pub(super) fn is_saved(&self) -> bool {
        let store = self.store.borrow();
        store.checkpoint_offset() > 0 && store.checkpoint_offset() == store.committed_offset()
    }

    pub(super) fn save(&self, evict: bool) -> Result<()> {
        Ok(match (self.in_memory, evict) {
            (true, _) => Ok(()),
            (false, true) => self.store.borrow_mut().evict(),
            (false, false) => self.store.borrow_mut().checkpoint(),
        }?)
    }
}

/// A store together with what it is rebuilt from.
pub(super) trait KeptStore {
    fn kept(&self) -> &Kept;

    fn is_restoring(&self) -> bool {
        false
    }

    /// The offsets of its changelog that are yet to be applied, which begin where it stands.
    fn unapplied(&self) -> Range<Offset> {
        0..0
    }

    /// Whether it is a global store that has yet to commit all that its topic had at the start.
    fn is_catching_up(&self) -> bool {
        false
    }

    /// Replays one fetch. Returns how many records that was, or nothing if it has to wait.
    fn restore_some(
        &mut self,
        _context: &mut Context,
        _max_bytes: usize,
        _waker: &Waker,
    ) -> Result<Option<u64>> {
        Ok(None)
    }

    fn has_changes(&self) -> bool {
        self.kept().store.borrow().has_changes()
    }

    /// This comes before the inputs are sealed.
    fn seal(
        &mut self,
        context: &mut Context,
        inputs: &Inputs,
        transaction: &mut Transaction,
    ) -> Result<()>;

    fn committed(&mut self, receipt: &Receipt, checkpoint_is_due: bool) -> Result<()>;

    /// Writes a checkpoint, and then perhaps evicts. No commit may be in flight.
    fn save(&mut self, evict: bool) -> Result<()> {
        self.kept().save(evict)
    }
}
