//! A task's part in keeping to the memory budget.

use super::Task;
use super::kept::Kept;
use crate::Result;

/// Evicting less than this is not worth a checkpoint.
pub(super) const MIN_EVICTION_BYTES: usize = 64 << 10;

fn evictable_bytes(kept: &Kept) -> usize {
    match kept.in_memory {
        true => 0,
        false => kept.store.borrow().memory_bytes(),
    }
}

/// The memory of some stores: that which can be evicted, and that which cannot.
pub(super) fn of_stores<'a>(stores: impl Iterator<Item = &'a Kept>) -> (usize, usize) {
    stores.fold((0, 0), |(evictable, pinned), kept| {
        let bytes = kept.store.borrow().memory_bytes();
        match kept.in_memory {
            true => (evictable, pinned + bytes),
            false => (evictable + bytes, pinned),
        }
    })
}

impl Task {
    pub(super) fn kept(&self) -> impl Iterator<Item = &Kept> {
        self.stores.iter().map(|store| store.kept())
    }

    /// The memory taken by the changes to its stores since the last seal.
    pub(crate) fn unsealed_bytes(&self) -> usize {
        let stores = self.kept().map(|kept| kept.store.borrow());
        stores.map(|store| store.unsealed_bytes()).sum()
    }

    pub(crate) fn output_bytes(&self) -> usize {
        let writers = self.context.writers.iter();
        writers.map(|writer| writer.pending_bytes()).sum()
    }

    /// Its output, and what its operators have yet to forward at the next seal.
    pub(super) fn unsent_bytes(&self) -> usize {
        let operators = self.hooks.iter().map(|it| it.hooks.borrow());
        self.output_bytes() + operators.map(|it| it.held_bytes()).sum::<usize>()
    }

    pub(super) fn report_memory(&mut self, unsent_bytes: usize) {
        let (evictable_bytes, pinned_bytes) = of_stores(self.kept());
        self.evictable_bytes = evictable_bytes;
        let buffer_bytes = self.inputs.buffered_bytes() + unsent_bytes;
        self.share.set(self.evictable_bytes + buffer_bytes);
        self.share.pin(pinned_bytes);
    }

    /// Whether it must give memory back before it goes on.
    pub(crate) fn must_shrink(&self) -> bool {
        self.evictable_bytes >= MIN_EVICTION_BYTES && self.share.should_shrink()
    }

    /// Evicts from its stores, if all their changes are committed. No commit may be in flight.
    pub(crate) fn try_shrink(&mut self) -> Result<bool> {
        if self
            .kept()
            .any(|kept| !kept.in_memory && kept.store.borrow().has_changes())
        {
            return Ok(false);
        }
        let worth_it = self.evictable_bytes / self.stores.len().max(1) / 2;
        let stores = self.stores.iter_mut();
        for store in stores.filter(|store| evictable_bytes(store.kept()) >= worth_it.max(1)) {
            store.save(true)?;
        }
        self.take_stock();
        Ok(true)
    }

    /// Writes its committed state to disk. No commit may be in flight.
    pub(crate) fn checkpoint(&mut self) -> Result<()> {
        self.stores
            .iter_mut()
            .try_for_each(|store| store.save(false))
    }
}
