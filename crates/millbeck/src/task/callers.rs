//! A task's operators that wait for other services.

use std::task::Waker;

use crate::Result;
use crate::failure::GuardedHooks;
use crate::operators::{Caller, Context};

/// Upper ones come first.
pub(super) struct Callers(pub(super) Vec<GuardedHooks<dyn Caller>>);

impl Callers {
    /// Whether results may come out in another order than their records went in.
    pub(super) fn reorder(&self) -> bool {
        !self.0.is_empty()
    }

    /// The least timestamp of the inputs that wait for a call, if any do.
    pub(super) fn held(&self) -> Option<i64> {
        let callers = self.0.iter();
        let held = callers.filter_map(|caller| caller.hooks.borrow().held_timestamp());
        held.min()
    }

    /// Lowers a limit of the task's clocks, so that no result is late for having been slow.
    pub(super) fn hold(&self, limit: i64) -> i64 {
        self.held().map_or(limit, |held| held.min(limit))
    }

    pub(super) fn deadline_ms(&self) -> Option<i64> {
        let callers = self.0.iter();
        let deadlines = callers.filter_map(|caller| caller.hooks.borrow().deadline_ms());
        deadlines.min()
    }

    /// Returns whether anything happened.
    pub(super) fn drive(&self, context: &mut Context, waker: &Waker) -> Result<bool> {
        let mut worked = false;
        for caller in &self.0 {
            caller.call(context, |caller, context| {
                worked |= caller.drive(context, waker)?;
                Ok(())
            })?;
        }
        Ok(worked)
    }
}
