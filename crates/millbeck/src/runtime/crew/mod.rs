//! The tasks of one application on one worker: whose turn it is, and when they commit.
//!
//! Work goes on while a commit is in flight, but only one is. If it fails, the tasks are dropped with
//! all that they have done since.

mod hands;

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Poll, Waker};

use millbeck_log::{PendingCommit, Receipt, TaskId, Transaction, Writer};
use millbeck_state::Share;

use self::hands::{Hand, Rest};
use super::{Ends, Environment, Event, Instance};
use crate::Result;
use crate::metrics::Tally;
use crate::task::Task;
use crate::time::millis;

/// Once the input is drained a commit waits only this long after the last, so a trickle shares syncs.
const DRAINED_COMMIT_MS: i64 = 5;
/// A task that is ahead in time still gets a turn after being passed over this often.
const MAX_TURNS_MISSED: u32 = 16;
/// A task goes on for this many turns, since its rows leave the processor's cache during the others'.
const TURNS_IN_A_ROW: u32 = 8;
/// How often a paused application asks the log how far behind it is.
const PAUSED_LAG_INTERVAL_MS: i64 = 1000;

struct InFlight {
    pending: Box<dyn PendingCommit>,
    /// Of the tasks that sealed, in their order. None of them leaves before it lands.
    tallies: Vec<Tally>,
    _buffers: Share,
}

/// What the last commit wrote, which the crew's own tasks may be about to read.
#[derive(Default)]
struct Echo {
    written: Ends,
    /// How long after that commit's seal the next may wait for them.
    longest_wait_ms: i64,
}

pub(super) struct Crew {
    environment: Arc<Environment>,
    instance: Arc<Instance>,
    writer: Arc<dyn Writer>,
    hands: Vec<Hand>,
    in_flight: Option<InFlight>,
    sealed_ms: i64,
    echo: Echo,
    /// The task whose streak it is, and how many more it may have.
    streak: Option<(TaskId, u32)>,
    is_restoring: bool,
    /// Each task's part of the limit on changes that wait to be emitted.
    max_coalesced_bytes: Option<usize>,
    lag_measured_ms: i64,
}

impl Crew {
    pub(super) fn new(
        environment: &Arc<Environment>,
        instance: &Arc<Instance>,
        writer: Arc<dyn Writer>,
    ) -> Self {
        let deployment = &instance.deployment;
        let share = |bytes: usize| bytes / deployment.tasks().len().max(1);
        Self {
            max_coalesced_bytes: deployment.settings.max_coalesced_bytes.map(share),
            streak: None,
            is_restoring: false,
            lag_measured_ms: i64::MIN,
            environment: environment.clone(),
            instance: instance.clone(),
            writer,
            hands: Vec::new(),
            in_flight: None,
            sealed_ms: environment.clock.now_ms(),
            echo: Echo::default(),
        }
    }

    pub(super) fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.hands.iter().map(|hand| &hand.task)
    }

    fn note_restoring(&mut self) {
        let is_restoring = self.tasks().any(Task::is_restoring);
        match (
            std::mem::replace(&mut self.is_restoring, is_restoring),
            is_restoring,
        ) {
            (false, true) => self.instance.lifecycle.note(Event::RestoreBegan),
            (true, false) => self.instance.lifecycle.note(Event::RestoreEnded),
            _ => {}
        }
    }

    fn is_paused(&self) -> bool {
        self.instance.lifecycle.is_paused()
    }

    pub(super) fn nudge(&self) {
        self.tasks().for_each(Task::nudge);
    }

    pub(super) fn is_quiet(&self, ends: &Ends) -> bool {
        self.in_flight.is_none()
            && match self.is_paused() {
                true => !self.is_restoring && !self.has_changes(),
                false => self
                    .tasks()
                    .all(|task| task.is_quiet() && task.has_reached(ends)),
            }
    }

    /// When to step again, if nothing wakes the worker before.
    pub(super) fn deadline_ms(&self) -> Option<i64> {
        let commit = (self.in_flight.is_none() && self.has_changes())
            .then(|| self.sealed_ms + self.drained_wait_ms());
        let lag = (self.is_paused() && !self.hands.is_empty())
            .then_some(self.lag_measured_ms.saturating_add(PAUSED_LAG_INTERVAL_MS));
        let saves = self.tasks().filter_map(Task::save_due_ms);
        let may_run = !self.is_full() && lag.is_none();
        // A task that has to shrink is woken by the commit in flight. With none, nothing would wake
        // it: another worker may have tipped the budget after this one's last look.
        let is_blocked = |task: &Task| self.in_flight.is_some() && task.must_shrink();
        let running = (self.hands.iter())
            .filter(|hand| hand.rest == Rest::Working)
            .map(|hand| &hand.task)
            .filter(|task| may_run && !is_blocked(task));
        running
            .filter_map(|task| {
                if task.is_runnable(i64::MIN) {
                    Some(i64::MIN)
                } else {
                    task.deadline_ms()
                }
            })
            .chain(commit)
            .chain(lag)
            .chain(saves.filter(|_| self.in_flight.is_none()))
            .min()
    }

    /// Does a bounded amount of work, and returns whether there was any. With `hurry`, somebody is
    /// waiting for all to be committed.
    pub(super) fn step(&mut self, now_ms: i64, hurry: bool, waker: &Waker) -> Result<bool> {
        let mut worked = false;
        if let Some(Poll::Ready(receipt)) = self
            .in_flight
            .as_mut()
            .map(|in_flight| in_flight.pending.poll(waker))
        {
            self.land(&receipt?, now_ms)?;
            worked = true;
        }
        if self.in_flight.is_none() {
            for hand in self.hands.iter_mut().filter(|it| it.task.must_shrink()) {
                worked |= hand.task.try_shrink()?;
            }
            for hand in &mut self.hands {
                worked |= hand.task.save_if_stale(now_ms)?;
            }
        }
        if self.is_paused()
            && now_ms.abs_diff(self.lag_measured_ms) >= PAUSED_LAG_INTERVAL_MS.unsigned_abs()
        {
            self.lag_measured_ms = now_ms;
            self.tasks().try_for_each(Task::measure_lag)?;
        }
        let turn = self.next_turn(now_ms);
        if let Some(index) = turn {
            let task = &mut self.hands[index].task;
            task.run(now_ms)?;
            if self.is_restoring {
                (self.instance).note_progress(task.id, task.changelog_progress());
                self.note_restoring();
            }
            worked = true;
            // Whoever has to make room may be asleep.
            if self.environment.budget.is_exceeded() {
                self.environment.wake_workers();
            }
        }
        if self.in_flight.is_none()
            && self.has_changes()
            && self.commit_is_due(now_ms, turn.is_none(), hurry)
        {
            self.seal(now_ms)?;
            worked = true;
        }
        Ok(worked)
    }

    /// The task that is furthest behind begins a streak, which keeps the skew across a shuffle small.
    /// One that is overdue breaks in for a single turn.
    fn next_turn(&mut self, now_ms: i64) -> Option<usize> {
        if self.is_full() {
            return None;
        }
        let (streak, is_paused) = (self.streak.filter(|&(_, left)| left > 0), self.is_paused());
        let is_ready = |Hand { task, rest, .. }: &Hand| {
            *rest == Rest::Working
                && !task.must_shrink()
                && (!is_paused || task.is_restoring())
                && task.is_runnable(now_ms)
        };
        let hands = self.hands.iter_mut().enumerate();
        let ranks = hands
            .filter(|(_, hand)| is_ready(hand))
            .map(|(index, hand)| {
                hand.turns_missed = hand.turns_missed.saturating_add(1);
                let overdue = hand.turns_missed.saturating_sub(MAX_TURNS_MISSED);
                let left = streak.and_then(|(id, left)| (id == hand.task.id).then_some(left));
                (Reverse(overdue), Reverse(left), hand.task.time(), index)
            });
        let Some((Reverse(overdue), Reverse(left), _, index)) = ranks.min() else {
            self.streak = None;
            return None;
        };
        let hand = &mut self.hands[index];
        hand.turns_missed = 0;
        if overdue == 0 {
            self.streak = Some((hand.task.id, left.unwrap_or(TURNS_IN_A_ROW) - 1));
        }
        Some(index)
    }

    fn has_changes(&self) -> bool {
        self.hands.iter().any(Hand::has_changes)
    }

    fn is_full(&self) -> bool {
        self.tasks().map(Task::output_bytes).sum::<usize>() >= self.environment.transaction_bytes
    }

    /// How long after the last seal a drained crew commits. On a cluster, what it has shuffled comes back
    /// a moment after it has landed, and would miss a commit that did not wait for it.
    fn drained_wait_ms(&self) -> i64 {
        match (self.tasks()).all(|task| task.has_reached(&self.echo.written)) {
            true => DRAINED_COMMIT_MS,
            false => DRAINED_COMMIT_MS.max(self.echo.longest_wait_ms),
        }
    }

    fn commit_is_due(&self, now_ms: i64, is_drained: bool, hurry: bool) -> bool {
        // By distance, so that a wall clock which is set back cannot put commits off.
        let waited_ms = now_ms.saturating_sub(self.sealed_ms).saturating_abs();
        waited_ms >= millis(self.instance.deployment.settings.commit_interval)
            || is_drained && (hurry || waited_ms >= self.drained_wait_ms())
            || self.is_full()
            || (self.hands.iter()).any(|hand| hand.rest == Rest::Asked && hand.has_changes())
            || self.tasks().any(Task::must_shrink)
            || self.tasks().any(Task::wants_commit)
            || self.max_coalesced_bytes.is_some_and(|limit| {
                self.tasks().map(Task::unsealed_bytes).sum::<usize>() > limit * self.hands.len()
            })
    }

    fn seal(&mut self, now_ms: i64) -> Result<()> {
        let (mut transaction, mut tallies) = (Transaction::default(), Vec::new());
        for hand in self.hands.iter_mut().filter(|hand| hand.has_changes()) {
            tallies.push(hand.task.seal(&mut transaction)?);
            hand.is_in_flight = true;
            if hand.rest == Rest::Asked {
                hand.rest = Rest::Sealed;
            }
        }
        let mut buffers = self.environment.budget.share();
        let batches = transaction.batches.iter();
        buffers.set(batches.map(|(_, batch)| batch.len_bytes()).sum());
        self.in_flight = Some(InFlight {
            pending: self.writer.commit(transaction),
            tallies,
            _buffers: buffers,
        });
        self.sealed_ms = now_ms;
        Ok(())
    }

    fn land(&mut self, receipt: &Receipt, now_ms: i64) -> Result<()> {
        let tallies = self.in_flight.take().map(|in_flight| in_flight.tallies);
        self.environment.commits.fetch_add(1, SeqCst);
        let sealed = self.hands.iter_mut().filter(|hand| hand.is_in_flight);
        for (hand, tally) in sealed.zip(tallies.into_iter().flatten()) {
            hand.is_in_flight = false;
            hand.task.committed(receipt, now_ms)?;
            hand.task.report(tally, now_ms);
            (self.instance).note_progress(hand.task.id, hand.task.changelog_progress());
        }
        let deployment = &self.instance.deployment;
        let took_ms = now_ms.saturating_sub(self.sealed_ms);
        deployment.monitor.commit_landed(took_ms);
        if self.environment.log.is_remote() {
            let interval_ms = millis(deployment.settings.commit_interval);
            self.echo = Echo {
                written: receipt.ends.clone(),
                longest_wait_ms: took_ms.saturating_mul(2).min(interval_ms),
            };
        }
        // A global store has caught up only once that is committed.
        if self.is_restoring {
            self.note_restoring();
        }
        Ok(())
    }
}
