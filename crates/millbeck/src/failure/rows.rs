//! Functions of a table's rows, which run again for an old value and at each lookup.
//!
//! Dropping an update that fails would leave those below with a row whose old value they are never
//! told. So where failures may be skipped, a row on which the function fails is absent from the result.
//! That is reported once, when the row is new.

use super::catching;
use crate::Result;
use crate::operators::Context;
use crate::record::Change;

/// Runs a function again on a row that it has been given before.
#[inline]
pub(crate) fn recompute<T>(may_skip: bool, function: impl FnOnce() -> Option<T>) -> Option<T> {
    if may_skip {
        catching(|| Ok(function())).ok().flatten()
    } else {
        function()
    }
}

impl Context {
    /// Runs a function on a new row.
    #[inline]
    pub(crate) fn compute<T>(&mut self, function: impl FnOnce() -> Option<T>) -> Result<Option<T>> {
        Ok(self.attempt(|_| Ok(function()))?.flatten())
    }

    #[inline]
    pub(crate) fn map_change<V, W>(
        &mut self,
        change: Change<V>,
        map: impl Fn(V) -> Option<W>,
    ) -> Result<Change<W>> {
        Ok(Change {
            new: self.compute(|| change.new.and_then(&map))?,
            old: recompute(self.failures.may_skip, || change.old.and_then(&map)),
            is_latest: change.is_latest,
        })
    }
}
