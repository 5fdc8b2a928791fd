//! What a task's stores need even when it has nothing to process.

use super::Task;
use crate::Result;

impl Task {
    /// When it is to checkpoint, however little has changed. Until it does, a deleted row stays in its
    /// tree, and the log spares the changelog.
    pub(crate) fn save_due_ms(&self) -> Option<i64> {
        let since_ms = self.unsaved_since_ms?;
        Some(since_ms.saturating_add_unsigned(self.environment.max_unsaved_ms))
    }

    /// Checkpoints if that is due, and returns whether it was. No commit may be in flight.
    pub(crate) fn save_if_stale(&mut self, now_ms: i64) -> Result<bool> {
        // By distance, so that a wall clock which is set back cannot put it off.
        let is_stale = |since_ms| now_ms.abs_diff(since_ms) >= self.environment.max_unsaved_ms;
        if !self.unsaved_since_ms.is_some_and(is_stale) {
            return Ok(false);
        }
        self.unsaved_since_ms = None;
        self.checkpoint()?;
        self.take_stock();
        Ok(true)
    }

    /// Fails if the files of one of its stores have been found damaged.
    pub(crate) fn check_stores(&self) -> Result<()> {
        Ok(self
            .kept()
            .try_for_each(|kept| kept.store.borrow().check())?)
    }
}
