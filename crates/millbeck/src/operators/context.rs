//! What a task lends to its operators.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use millbeck_log::{Offset, TopicPartition};

use crate::failure::{Failures, GuardedHooks};
use crate::metrics::Tally;
use crate::output::TopicWriter;
use crate::processor::Clock;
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
    /// The partitions that the task reads.
    pub(crate) inputs: Vec<TopicPartition>,
    /// The input and offset of the record that is being processed.
    origin: Option<(usize, Offset)>,
    /// Among all records that the task has taken from its inputs, but those that were preloaded for others.
    pub(crate) greatest_timestamp: i64,
    /// The wall clock when the task's turn began.
    pub(crate) now_ms: i64,
    pub(crate) alarms: Alarms,
    /// When, by the wall clock, an operator has asked for `on_time`.
    pub(crate) wake_ms: Option<i64>,
    pub(crate) commit_requested: bool,
    /// The operators that are asked before each record, upper ones first.
    pub(crate) gates: Vec<GuardedHooks>,
}

/// For each clock, no punctuation of the task is due before this.
pub(crate) struct Alarms([i64; 2]);

impl Default for Alarms {
    fn default() -> Self {
        Self([i64::MAX; 2])
    }
}

impl Alarms {
    pub(crate) fn clear(&mut self, clock: Clock) {
        self.0[clock as usize] = i64::MAX;
    }

    pub(crate) fn bring_forward(&mut self, clock: Clock, due: i64) {
        self.0[clock as usize] = self.0[clock as usize].min(due);
    }

    pub(crate) fn wall_clock_ms(&self) -> Option<i64> {
        Some(self.0[Clock::Wall as usize]).filter(|&due| due != i64::MAX)
    }
}

impl Context {
    #[inline]
    pub(crate) fn begin_record(&mut self, input: usize, offset: Offset, timestamp: i64) {
        self.origin = Some((input, offset));
        self.greatest_timestamp = self.greatest_timestamp.max(timestamp);
    }

    /// Stops the task before its next record if a punctuation has come due.
    #[inline]
    pub(crate) fn end_record(&mut self) {
        self.origin = None;
        let time = self.greatest_timestamp.min(self.time_limit);
        self.unfinished |= time >= self.alarms.0[Clock::Stream as usize];
    }

    pub(crate) fn origin(&self) -> Option<(&TopicPartition, Offset)> {
        self.origin
            .map(|(input, offset)| (&self.inputs[input], offset))
    }

    pub(crate) fn request_commit(&mut self) {
        self.commit_requested = true;
        // A punctuation does not end the turn, or a frequent one could keep records from theirs.
        self.unfinished |= self.origin.is_some();
    }

    pub(crate) fn drop_record(&mut self, reason: DropReason) -> Result<()> {
        if reason == DropReason::Late {
            return self.drop_late(None);
        }
        self.tally.count_drop(reason);
        Ok(())
    }

    /// Has `on_time` called when the wall clock comes here, or sooner. Each call of it must ask again.
    pub(crate) fn wake_at(&mut self, due_ms: i64) {
        self.wake_ms = Some(self.wake_ms.map_or(due_ms, |other| other.min(due_ms)));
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
