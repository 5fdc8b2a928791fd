//! An operator's own stream time.

use super::{CellId, Cells, Context};
use crate::topology::Wiring;

/// The greatest timestamp that an operator has seen, held back to the task's limit.
///
/// The task moves it too, while its input is quiet. It never goes back, not even across a restart.
/// It is `i64::MIN` before the first record.
#[derive(Clone, Copy)]
pub(crate) struct OperatorClock {
    greatest_timestamp: CellId,
    time: CellId,
}

impl OperatorClock {
    /// A clock for the node being built. `purpose` tells a node's clocks apart.
    pub(crate) fn new(wiring: &mut Wiring<'_>, purpose: &str) -> Self {
        let clock = Self {
            greatest_timestamp: wiring.cell(&format!("{purpose}/greatest")),
            time: wiring.cell(purpose),
        };
        wiring.add_clock(clock);
        clock
    }

    /// The time, as it would be if nothing held it back.
    pub(crate) fn greatest(self, cells: &Cells) -> i64 {
        cells[self.greatest_timestamp].max(cells[self.time])
    }

    /// Moves it on without a record, whatever the task's limit. Returns whether that was a move.
    pub(crate) fn move_to(self, cells: &mut Cells, time: i64) -> bool {
        let before = cells[self.time];
        cells[self.time] = before.max(time);
        before < time
    }

    /// Takes a record's timestamp into account, and returns the time.
    #[inline]
    pub(crate) fn observe(self, context: &mut Context, timestamp: i64) -> i64 {
        self.observe_within(context, timestamp, context.time_limit)
    }

    /// As [`observe`](Self::observe), for the clock of a join.
    pub(super) fn observe_joined(self, context: &mut Context, timestamp: i64) -> i64 {
        self.observe_within(context, timestamp, context.join_limit)
    }

    #[inline]
    fn observe_within(self, context: &mut Context, timestamp: i64, limit: i64) -> i64 {
        let greatest = context.cells[self.greatest_timestamp].max(timestamp);
        let time = context.cells[self.time].max(greatest.min(limit));
        context.cells[self.greatest_timestamp] = greatest;
        context.cells[self.time] = time;
        time
    }

    /// The time, which may have moved with the task's limit.
    #[inline]
    pub(super) fn now(self, context: &mut Context) -> i64 {
        self.observe(context, i64::MIN)
    }
}
