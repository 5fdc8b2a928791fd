//! Where the log's thread and the workers meet. Nothing here calls the log, or a user's code.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::Thread;

use millbeck_log::{Assignment, Clock, Participant, Report, TaskId, Writer};

use super::assignor::Policy;
use super::books::{Books, Duties, Duty, Presence, Slot};
use super::messages::{Orders, Petition, Profile, decode, encode};
use super::{identity, leader};
use crate::committer::lock;
use crate::metrics::Monitor;
use crate::runtime::late_topics::LateTopics;
use crate::runtime::{Deployment, Environment};
use crate::time::millis;
use crate::{Error, Result};

pub(crate) struct Roster {
    books: Mutex<Books>,
    /// Raised when duties change, so that a worker's every step need not take the lock.
    changes: AtomicU64,
    pub(super) profile: Profile,
    late_topics: Arc<LateTopics>,
    policy: Policy,
    cleanup_delay_ms: i64,
    clock: Arc<dyn Clock>,
    monitor: Arc<Monitor>,
    workers: Vec<Thread>,
}

impl Roster {
    pub(in crate::runtime) fn new(
        environment: &Environment,
        deployment: &Deployment,
        process_id: u128,
    ) -> Result<Self> {
        let workers = environment.workers.get().cloned().unwrap_or_default();
        let tasks = deployment.tasks();
        let mut books = Books {
            workers: workers.len().max(1),
            first_worker: environment.tasks_dealt.fetch_add(tasks.len(), SeqCst),
            ..Books::default()
        };
        for task in tasks {
            let is_global = deployment.is_global(task);
            let slot = Slot {
                is_global,
                duty: is_global.then_some(Duty::Run),
                offset: deployment.checkpointed(&*environment.disk, task)?,
                ..Slot::default()
            };
            books.slots.insert(task, slot);
        }
        books.deal();
        let settings = &deployment.settings.group;
        Ok(Self {
            profile: identity::profile(deployment, process_id, books.workers),
            books: Mutex::new(books),
            changes: AtomicU64::new(1),
            late_topics: deployment.late_topics.clone(),
            policy: settings.policy,
            cleanup_delay_ms: millis(settings.cleanup_delay),
            clock: environment.clock.clone(),
            monitor: deployment.monitor.clone(),
            workers,
        })
    }

    pub(super) fn application(&self) -> &str {
        &self.monitor.application
    }

    pub(super) fn books(&self) -> MutexGuard<'_, Books> {
        lock(&self.books)
    }

    fn change(&self, change: impl FnOnce(&mut Books)) {
        change(&mut self.books());
        self.changes.fetch_add(1, SeqCst);
        self.workers.iter().for_each(Thread::unpark);
    }

    pub(in crate::runtime) fn changes(&self) -> u64 {
        self.changes.load(SeqCst)
    }

    /// Fails if the instance is out of the group for good.
    pub(in crate::runtime) fn duties(&self, worker: usize) -> Result<Duties> {
        let books = self.books();
        (books.failure.clone()).map_or_else(|| Ok(books.duties(worker)), Err)
    }

    /// Takes all that a worker has. Returns whether to ask for a rebalance.
    pub(in crate::runtime) fn note_presence(
        &self,
        worker: usize,
        tasks: &BTreeMap<TaskId, Presence>,
    ) -> bool {
        let mut books = self.books();
        books.note_presence(worker, tasks);
        books.take_wish()
    }

    /// Takes how far a task's stores have come, with no lag if they are not open. Returns whether to
    /// ask for a rebalance.
    pub(in crate::runtime) fn note_progress(
        &self,
        task: TaskId,
        (offset, lag): (u64, Option<u64>),
    ) -> bool {
        let mut books = self.books();
        let slot = books.slots.entry(task).or_default();
        (slot.offset, slot.lag) = (offset, lag);
        books.take_wish()
    }

    /// A commit can tell of this before the log does.
    pub(in crate::runtime) fn end_tenure(&self, tenure: Option<u64>, cause: &Error) {
        self.change(|books| {
            if books.writer.is_some() && tenure.is_none_or(|it| it == books.tenure) {
                books.end_tenure();
                self.monitor.tenure_lost(cause);
            }
        });
    }

    /// The tasks whose stores a worker is to delete now. They are its own until it next says what it has.
    pub(in crate::runtime) fn take_stale(&self, worker: usize, now_ms: i64) -> Vec<TaskId> {
        let mut stale = Vec::new();
        self.change(|books| {
            for (&task, slot) in &mut books.slots {
                if slot.cleanup_ms.take_if(|due| *due <= now_ms).is_none() {
                    continue;
                }
                if slot.worker.is_some() {
                    // It is still being handed over.
                    slot.cleanup_ms = Some(now_ms.saturating_add(1000));
                } else {
                    (slot.worker, slot.offset) = (Some(worker), 0);
                    stale.push(task);
                }
            }
        });
        stale
    }

    /// From now on its workers open nothing, and it asks for no rebalance.
    pub(crate) fn close(&self) {
        self.change(|books| books.is_closing = true);
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.books().is_closing
    }

    /// Lets go of the writer, once the member has gone.
    pub(in crate::runtime) fn retire(&self) {
        let _writer = self.books().writer.take();
    }

    pub(in crate::runtime) fn is_in_place(&self) -> bool {
        self.books().is_in_place()
    }

    /// Whether it is the whole group, as far as it knows.
    pub(in crate::runtime) fn is_alone(&self) -> bool {
        self.books().orders.servers.len() == 1
    }

    /// The worker that has a task, or is about to.
    pub(in crate::runtime) fn worker_of(&self, task: TaskId) -> Option<usize> {
        self.books().slots.get(&task)?.worker
    }

    pub(in crate::runtime) fn tasks(&self, duty: Duty) -> Vec<TaskId> {
        let books = self.books();
        let own = books
            .slots
            .iter()
            .filter(|(_, slot)| slot.duty == Some(duty));
        own.map(|(&task, _)| task).collect()
    }

    fn read_orders(&self, data: &[u8]) -> Result<Orders> {
        // A static member that comes back to a group in mid-rebalance may be given nothing at all.
        let orders = match data {
            [] => Orders::default(),
            _ => decode(data).map_err(|why| {
                Error::Setup(format!(
                    "the assignment from the group's leader cannot be read: {why}"
                ))
            })?,
        };
        match orders.refusal {
            Some(refusal) => Err(Error::Setup(refusal)),
            None if orders.digest == self.profile.digest() => Ok(orders),
            // They were for the last process under this static id, whose tasks may have been others.
            None => Ok(Orders {
                hands_over: true,
                ..Orders::default()
            }),
        }
    }
}

impl Participant for Roster {
    fn report(&self) -> Report {
        let mut profile = self.profile.clone();
        for late in self.late_topics.report() {
            let inputs = &mut profile
                .subtopologies
                .entry(late.subtopology)
                .or_default()
                .inputs;
            inputs.insert(late.topic.name.to_string(), late.topic.partitions);
        }
        let inputs = profile.subtopologies.values();
        Report {
            topics: inputs.flat_map(|it| it.inputs.keys().cloned()).collect(),
            data: encode(&Petition {
                profile,
                digest: self.profile.digest(),
                tasks: self.books().holdings(),
            }),
        }
    }

    fn assign(&self, reports: &[Vec<u8>]) -> Vec<Assignment> {
        leader::assign(reports, self.policy)
    }

    fn assigned(&self, data: &[u8], writer: &Arc<dyn Writer>) {
        let cleanup_ms = self.clock.now_ms().saturating_add(self.cleanup_delay_ms);
        match self.read_orders(data) {
            Ok(orders) => {
                let (active, standby) = (orders.active.len(), orders.standby.len());
                self.monitor
                    .rebalanced(orders.servers.len(), active, standby);
                self.late_topics.grant();
                self.change(|books| books.obey(orders, writer, cleanup_ms));
            }
            Err(cause) => self.change(|books| books.failure = Some(cause)),
        }
    }

    fn lost(&self, cause: millbeck_log::Error) {
        self.end_tenure(None, &cause.into());
    }

    fn failed(&self, cause: millbeck_log::Error) {
        self.change(|books| books.failure = Some(cause.into()));
    }
}
