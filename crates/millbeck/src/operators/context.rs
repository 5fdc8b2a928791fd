//! What a task lends to its operators.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::failure::Failures;
use crate::metrics::Tally;
use crate::output::TopicWriter;
use crate::runtime::Environment;
use crate::stable_hash::stable_hash;
use crate::{DropReason, Result};

#[derive(Default)]
pub(crate) struct Context {
    pub(crate) partition: u32,
    pub(crate) writers: Vec<TopicWriter>,
    pub(crate) cells: Cells,
    pub(crate) tally: Tally,
    pub(crate) failures: Failures,
    /// Not for operators, which get what they may have of it from this type's methods.
    pub(crate) environment: Option<Arc<Environment>>,
    /// No clock may pass this, because a writer upstream has come no further.
    pub(crate) time_limit: i64,
    /// The limit for a clock by which one input's records make another's expire. It also waits for a
    /// lone writer, whose records are in order but may be far behind those of the other inputs.
    pub(crate) join_limit: i64,
    /// Some operator's `on_time` has work to do before the next record.
    pub(crate) unfinished: bool,
}

impl Context {
    pub(crate) fn drop_record(&mut self, reason: DropReason) -> Result<()> {
        self.tally.count_drop(reason);
        Ok(())
    }

    /// Breaks off a burst of results, so that the task can commit before it goes on.
    pub(crate) fn resume_later(&mut self) {
        self.unfinished = true;
    }
}

/// Small named numbers, such as clocks, that are committed with a task's positions.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Cells {
    /// The hash of each cell's name, and its value.
    pub(crate) entries: Vec<(u64, i64)>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct CellId(usize);

impl Cells {
    /// A cell starts at `i64::MIN`.
    pub(crate) fn add(&mut self, name: &str) -> CellId {
        self.entries.push((stable_hash(name), i64::MIN));
        CellId(self.entries.len() - 1)
    }

    pub(crate) fn restore(&mut self, saved: &Self) {
        for (name, value) in &mut self.entries {
            if let Some((_, saved)) = saved.entries.iter().find(|(other, _)| other == name) {
                *value = *saved;
            }
        }
    }
}

impl Index<CellId> for Cells {
    type Output = i64;

    #[inline]
    fn index(&self, id: CellId) -> &i64 {
        &self.entries[id.0].1
    }
}

impl IndexMut<CellId> for Cells {
    #[inline]
    fn index_mut(&mut self, id: CellId) -> &mut i64 {
        &mut self.entries[id.0].1
    }
}
