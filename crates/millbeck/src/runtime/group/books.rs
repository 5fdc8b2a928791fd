//! What an instance is to hold, and what it does hold.
//!
//! All of exactly-once across instances rests on one rule here. A task is *owned* from the moment it
//! is granted until its worker has seen its last commit land, and all that is owned is reported.

use std::collections::BTreeMap;
use std::sync::Arc;

use millbeck_log::{TaskId, Writer};

use super::messages::{Holding, Orders};
use crate::Error;

/// What a worker is to do with a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::runtime) enum Duty {
    Run,
    /// Keep its stores up to date, as a standby.
    Follow,
}

/// What a worker has of a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::runtime) enum Presence {
    Opening(Duty),
    Open(Duty),
    /// It will commit no more, but its stores are still open.
    Closing,
}

/// One worker's part of the books.
pub(in crate::runtime) struct Duties {
    /// A number that no other tenure has, and its writer.
    pub(in crate::runtime) tenure: Option<(u64, Arc<dyn Writer>)>,
    pub(in crate::runtime) tasks: BTreeMap<TaskId, Duty>,
    /// When the disk next has stores that are due to be deleted.
    pub(in crate::runtime) cleanup_ms: Option<i64>,
}

#[derive(Default)]
pub(super) struct Slot {
    pub(super) is_global: bool,
    /// It changes only while the task is nowhere, so no two workers ever have a store open.
    pub(super) worker: Option<usize>,
    pub(super) duty: Option<Duty>,
    pub(super) presence: Option<Presence>,
    pub(super) is_owned: bool,
    /// As in [`Holding`].
    pub(super) offset: u64,
    pub(super) lag: Option<u64>,
    /// When what the disk has of it is to be deleted.
    pub(super) cleanup_ms: Option<i64>,
}

#[derive(Default)]
pub(super) struct Books {
    pub(super) slots: BTreeMap<TaskId, Slot>,
    pub(super) orders: Orders,
    pub(super) writer: Option<Arc<dyn Writer>>,
    pub(super) tenure: u64,
    pub(super) failure: Option<Error>,
    pub(super) is_closing: bool,
    pub(super) workers: usize,
    /// Where the dealing of tasks begins, so that small applications do not all get the first worker.
    pub(super) first_worker: usize,
}

impl Books {
    /// What is no longer wanted is deleted at `cleanup_ms`.
    pub(super) fn obey(&mut self, orders: Orders, writer: &Arc<dyn Writer>, cleanup_ms: i64) {
        if !(self.writer.as_ref()).is_some_and(|known| Arc::ptr_eq(known, writer)) {
            self.end_tenure();
            self.writer = Some(writer.clone());
        }
        for (&task, slot) in self.slots.iter_mut().filter(|(_, slot)| !slot.is_global) {
            let runs = orders.active.contains(&task.into());
            let follows = orders.standby.contains(&task.into());
            slot.duty = (runs.then_some(Duty::Run)).or(follows.then_some(Duty::Follow));
            slot.is_owned |= runs;
            let is_left = slot.duty.is_none() && (slot.offset > 0 || slot.worker.is_some());
            slot.cleanup_ms = is_left.then(|| slot.cleanup_ms.unwrap_or(cleanup_ms));
        }
        self.orders = orders;
        self.deal();
    }

    /// Gives each new task to the worker that has fewest of its kind.
    pub(super) fn deal(&mut self) {
        let is_new = |slot: &Slot| slot.duty.is_some() && slot.worker.is_none();
        while let Some((&task, new)) = self.slots.iter().find(|(_, slot)| is_new(slot)) {
            let load = |&worker: &usize| {
                let slots = self.slots.iter();
                let own = slots.filter(|(_, it)| it.worker == Some(worker) && it.duty == new.duty);
                let alike = own
                    .clone()
                    .filter(|(it, _)| it.subtopology == task.subtopology);
                (alike.count(), own.count())
            };
            let workers =
                (0..self.workers).map(|it| self.first_worker.wrapping_add(it) % self.workers);
            let worker = workers.min_by_key(load);
            self.slots.entry(task).or_default().worker = worker;
        }
    }

    /// Its writer can commit no more, so nothing is owned. Standbys go on.
    pub(super) fn end_tenure(&mut self) {
        (self.writer, self.orders, self.tenure) = (None, Orders::default(), self.tenure + 1);
        for slot in self.slots.values_mut().filter(|slot| !slot.is_global) {
            slot.is_owned = false;
            slot.duty.take_if(|duty| *duty == Duty::Run);
        }
    }

    pub(super) fn duties(&self, worker: usize) -> Duties {
        let slots = self.slots.iter();
        let own = slots.filter(|(_, slot)| slot.worker == Some(worker));
        let cleanups = self.slots.values().filter_map(|slot| slot.cleanup_ms);
        Duties {
            tenure: self.writer.clone().map(|writer| (self.tenure, writer)),
            tasks: own
                .filter_map(|(&task, it)| Some((task, it.duty?)))
                .collect(),
            cleanup_ms: cleanups.min().filter(|_| self.writer.is_some()),
        }
    }

    pub(super) fn note_presence(&mut self, worker: usize, tasks: &BTreeMap<TaskId, Presence>) {
        let slots = self.slots.iter_mut();
        for (task, slot) in slots.filter(|(_, slot)| slot.worker == Some(worker)) {
            slot.presence = tasks.get(task).copied();
            let may_commit = matches!(
                slot.presence,
                Some(Presence::Opening(Duty::Run) | Presence::Open(Duty::Run))
            );
            slot.is_owned &= may_commit || slot.duty == Some(Duty::Run);
            if slot.presence.is_none() && slot.duty.is_none() {
                slot.worker = None;
            }
        }
    }

    /// Whether it has just become able to do what the leader asked to be told of.
    pub(super) fn take_wish(&mut self) -> bool {
        let orders = &mut self.orders;
        let is_leaving = |slot: &Slot| slot.is_owned && slot.duty != Some(Duty::Run);
        let has_handed_over = orders.hands_over && !self.slots.values().any(is_leaving);
        let mut warmups = orders.warmups.iter();
        let is_warm = warmups.any(|&task| {
            let lag = self.slots.get(&task.into()).and_then(|slot| slot.lag);
            lag.is_some_and(|lag| lag <= orders.acceptable_lag)
        });
        orders.hands_over &= !has_handed_over;
        if has_handed_over || is_warm {
            orders.warmups.clear();
        }
        (has_handed_over || is_warm) && !self.is_closing
    }

    pub(super) fn holdings(&self) -> Vec<Holding> {
        let slots = self.slots.iter().filter(|(_, slot)| !slot.is_global);
        let all = slots.map(|(&task, slot)| Holding {
            task: task.into(),
            owns: slot.is_owned,
            follows: slot.duty == Some(Duty::Follow),
            awaits: self.orders.incoming.contains(&task.into()),
            offset: slot.offset,
            lag: slot.lag,
        });
        all.filter(|it| it.owns || it.follows || it.awaits || it.offset > 0)
            .collect()
    }

    /// Whether it has a tenure, and runs just the tasks that it should.
    pub(super) fn is_in_place(&self) -> bool {
        let running = Some(Presence::Open(Duty::Run));
        let agrees = |slot: &Slot| (slot.duty == Some(Duty::Run)) == (slot.presence == running);
        self.writer.is_some() && self.slots.values().all(agrees)
    }
}
