//! Finding the rows whose time to live is over.
//!
//! A second store queues keys by timestamp, and has for each row an entry that is no later than the
//! row. An update leaves the entry where it is, so a busy key costs nothing more: when the entry
//! comes due and the row has moved on, it is queued again. The time to live is in no entry, so it may
//! differ from run to run.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::rc::Rc;

use millbeck_state::{KeyRange, Layout, Stamped, Version};

use super::time_queue::{BURST_ENTRIES, TimeQueue};
use super::{CellId, Context, Hooks, OperatorClock};
use crate::Result;
use crate::stores::{Backing, Recency};
use crate::topology::{SharedStore, StoreSpec, Wiring};

/// When a row expires, unless it has no time, for which the timestamp 0 stands.
pub(crate) fn end_of_life<V>(row: &Stamped<V>, time_to_live_ms: i64) -> Option<i64> {
    (row.timestamp > 0).then(|| row.timestamp.saturating_add(time_to_live_ms))
}

/// The queue, which all who write the rows share.
pub(crate) struct Deadlines(RefCell<TimeQueue<()>>);

impl Deadlines {
    /// It is the last of its node's stores.
    pub(crate) const SPEC: StoreSpec = StoreSpec {
        suffix: "-expiry",
        layout: Layout::KeyValue,
    };

    pub(crate) fn new(store: SharedStore<()>) -> Self {
        Self(RefCell::new(TimeQueue::new(store)))
    }

    /// Notes that a row's timestamp has changed. `None` is no row.
    pub(crate) fn note(&self, key: &[u8], before: Option<i64>, after: Option<i64>) -> Result<()> {
        let is_queued = |after| before.is_some_and(|before| (1..=after).contains(&before));
        if let Some(time) = after.filter(|&after| after > 0 && !is_queued(after)) {
            self.0.borrow_mut().set(time, key, Some(()))?;
        }
        Ok(())
    }
}

pub(crate) struct Expiry {
    pub(super) deadlines: Rc<Deadlines>,
    time_to_live_ms: i64,
    /// It follows all of the task's records, so that a stream expires the rows that it is joined to.
    clock: OperatorClock,
    /// Unset while only preloaded rows have come. Quiet does not move a clock that has not started.
    has_started: bool,
    /// How many entries may yet come out before the task has a chance to commit.
    allowance: usize,
    /// The rows that may have no entry, such as those of a run that had no time to live.
    unqueued: Option<KeyRange>,
    /// Above zero once all rows have had entries.
    is_complete: CellId,
    /// A crash can leave the queue behind the rows, so each start goes through them.
    may_be_torn: bool,
}

impl Expiry {
    /// That of the node being built, if its rows expire.
    pub(crate) fn new(wiring: &mut Wiring<'_>) -> Result<Option<Self>> {
        let node = wiring.id();
        let (Some(time_to_live_ms), Some(deadlines)) =
            (wiring.time_to_live_ms(node), wiring.deadlines(node)?)
        else {
            return Ok(None);
        };
        let is_logged = wiring.node().store_settings.backing == Backing::Changelog;
        Ok(Some(Self {
            deadlines,
            time_to_live_ms,
            clock: OperatorClock::new(wiring, "expiry"),
            has_started: true,
            allowance: 0,
            unqueued: Some(KeyRange::all()),
            is_complete: wiring.cell("queued"),
            may_be_torn: wiring.may_be_torn() || !is_logged,
        }))
    }

    /// The task has had its chance to commit.
    pub(super) fn renew_allowance(&mut self) {
        self.allowance = BURST_ENTRIES;
    }

    /// No row that there is now expires before this. `None` if none is on its way to expiring.
    pub(super) fn next_ms(&self) -> Option<i64> {
        let least = self.deadlines.0.borrow().least_time();
        let least = self.unqueued.as_ref().map_or(least, |_| Some(0))?;
        (self.has_started).then(|| least.saturating_add(self.time_to_live_ms))
    }

    /// The keys that the caller must delete ahead of a record with this timestamp, each with the moment
    /// at which it expired, earliest first. If there are more, the task is asked to come back.
    pub(super) fn take_due<V: Clone>(
        &mut self,
        context: &mut Context,
        rows: &SharedStore<V>,
        timestamp: i64,
    ) -> Result<Vec<(i64, Vec<u8>)>> {
        let reached = timestamp.max(context.greatest_timestamp);
        let now = self.clock.observe_joined(context, reached);
        self.has_started = now > i64::MIN;
        let (horizon, mut due) = (now.saturating_sub(self.time_to_live_ms), Vec::new());
        if self.unqueued.is_some() && !self.queue_old_rows(context, rows)? {
            context.resume_later();
            return Ok(due);
        }
        let mut queue = self.deadlines.0.borrow_mut();
        if !queue.is_due(horizon) {
            return Ok(due);
        }
        let entries = queue.take_until(horizon, self.allowance)?;
        self.allowance -= entries.len();
        // A row that is later than an entry which is still there waits for its turn.
        let turn = queue.least_time().unwrap_or(horizon).min(horizon);
        for (key, _) in entries {
            match rows.borrow_mut().get(&key)? {
                Some(row) if row.timestamp > turn => {
                    queue.set(row.timestamp, &key, Some(()))?;
                }
                Some(row) => due.extend(end_of_life(row, self.time_to_live_ms).zip(Some(key))),
                None => {}
            }
        }
        if queue.is_due(horizon) {
            context.resume_later();
        }
        due.sort_unstable();
        // A row that was deleted and written again has two entries.
        due.dedup();
        Ok(due)
    }

    /// Gives some more rows their entries. Returns whether all have one.
    fn queue_old_rows<V: Clone>(
        &mut self,
        context: &mut Context,
        rows: &SharedStore<V>,
    ) -> Result<bool> {
        let is_trusted = context.cells[self.is_complete] > 0 && !self.may_be_torn;
        let Some(range) = self.unqueued.take().filter(|_| !is_trusted) else {
            return Ok(true);
        };
        let (mut found, mut has_more) = (Vec::new(), false);
        rows.borrow_mut()
            .scan(&range, Version::Current, |key, row| {
                has_more = found.len() == self.allowance;
                if has_more {
                    return ControlFlow::Break(());
                }
                found.push((key.to_vec(), row.timestamp));
                ControlFlow::Continue(())
            })?;
        self.allowance -= found.len();
        for (key, timestamp) in &found {
            self.deadlines.note(key, None, Some(*timestamp))?;
        }
        match (has_more, found.pop()) {
            (false, _) => context.cells[self.is_complete] = 1,
            (true, Some((last, _))) => self.unqueued = Some(range.after(last)),
            (true, None) => self.unqueued = Some(range),
        }
        Ok(!has_more)
    }
}

/// Deletes the expired rows of a processor's store, which has nobody below it to tell.
pub(crate) struct StoreSweeper<V> {
    pub(crate) rows: SharedStore<V>,
    pub(crate) recency: Option<Recency>,
    pub(crate) expiry: Expiry,
}

impl<V: Clone> StoreSweeper<V> {
    fn sweep(&mut self, context: &mut Context, timestamp: i64) -> Result<()> {
        for (_, key) in self.expiry.take_due(context, &self.rows, timestamp)? {
            self.rows.borrow_mut().put(&key, None)?;
            self.recency.iter().try_for_each(|it| it.forget(&key))?;
        }
        Ok(())
    }
}

impl<V: Clone> Hooks for StoreSweeper<V> {
    fn is_gate(&self) -> bool {
        true
    }

    fn admits(&mut self, context: &mut Context, timestamp: i64) -> Result<bool> {
        self.sweep(context, timestamp).map(|()| true)
    }

    fn on_time(&mut self, context: &mut Context) -> Result<()> {
        self.expiry.renew_allowance();
        self.sweep(context, i64::MIN)
    }

    fn before_commit(&mut self, context: &mut Context) -> Result<()> {
        self.sweep(context, i64::MIN)
    }
}
