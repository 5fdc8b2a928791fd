//! One thread's share of all applications.
//!
//! A worker is a state machine: it is given commands and stepped. It never sleeps by itself, so the
//! pool's threads and the test driver run the same code.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::task::Waker;

use millbeck_log::{TaskId, current_thread_waker};

use super::crew::Crew;
use super::{Environment, Instance};
use crate::Result;
use crate::failure::catching;
use crate::task::Task;

/// Something to do with a task, between two of its records. Dropping it tells the asker that the task is gone.
pub(crate) struct Job {
    /// It cannot tell committed state from the rest, so there must be no other.
    pub(crate) commits_first: bool,
    pub(crate) run: Box<dyn FnOnce(&Task) + Send>,
}

/// Each sender waits for its reply, which bounds the queue. A reply is given by dropping the `Sender`.
pub(crate) enum Command {
    Start(Arc<Instance>, Vec<TaskId>, Sender<()>),
    /// Replies once what the application has processed is committed.
    Commit(Arc<Instance>, Sender<()>),
    Close(Arc<Instance>, Sender<()>),
    Visit(Arc<Instance>, TaskId, Job),
    /// Replies once every task here has processed and committed all that it can read.
    Settle(Sender<()>),
}

pub(crate) struct Worker {
    environment: Arc<Environment>,
    crews: Vec<Crew>,
    /// Jobs wait here while their task is restoring.
    visits: Vec<(Arc<Instance>, TaskId, Job)>,
    settling: Vec<Sender<()>>,
    waker: Waker,
}

/// Runs an application's code. If that fails or panics, the application stops and no other does.
fn guarded<T>(
    environment: &Environment,
    instance: &Instance,
    work: impl FnOnce() -> Result<T>,
) -> Option<T> {
    instance.check().ok()?;
    let outcome = catching(work);
    let stop = |cause| {
        instance.fail(cause);
        environment.wake_workers();
    };
    outcome.map_err(stop).ok()
}

impl Worker {
    /// A worker for the calling thread.
    pub(crate) fn new(environment: Arc<Environment>) -> Self {
        Self {
            environment,
            crews: Vec::new(),
            visits: Vec::new(),
            settling: Vec::new(),
            waker: current_thread_waker(),
        }
    }

    pub(crate) fn obey(&mut self, command: Command) {
        let environment = &self.environment;
        match command {
            Command::Start(instance, tasks, _reply) => {
                self.crews.extend(guarded(environment, &instance, || {
                    Crew::open(environment, instance.clone(), &tasks)
                }));
            }
            Command::Commit(instance, _reply) => {
                let crews = self.crews.iter_mut();
                for crew in crews.filter(|crew| Arc::ptr_eq(&crew.instance, &instance)) {
                    guarded(environment, &instance, || crew.commit_all());
                }
            }
            Command::Close(instance, _reply) => {
                for mut crew in self
                    .crews
                    .extract_if(.., |crew| Arc::ptr_eq(&crew.instance, &instance))
                {
                    guarded(environment, &instance, || crew.close());
                }
                // Before the reply, so never last: a listener in it may own the runtime, which joins this thread.
                drop(instance);
            }
            Command::Visit(instance, task, job) => {
                self.visits.push((instance, task, job));
                self.pay_visits();
            }
            Command::Settle(reply) => {
                self.crews.iter().for_each(Crew::nudge);
                self.settling.push(reply);
            }
        }
    }

    /// Gives each application a turn. Returns whether any had work.
    pub(crate) fn step(&mut self) -> bool {
        let (environment, hurry) = (&*self.environment, !self.settling.is_empty());
        let (now_ms, mut worked) = (environment.clock.now_ms(), false);
        self.crews.retain_mut(|crew| {
            let instance = crew.instance.clone();
            guarded(environment, &instance, || {
                crew.step(now_ms, hurry, &self.waker)
            })
            .map(|had_work| worked |= had_work)
            .is_some()
        });
        self.pay_visits();
        if hurry && self.crews.iter().all(Crew::is_quiet) {
            self.settling.clear();
        }
        worked
    }

    /// When to step again, if nothing wakes the thread before.
    pub(crate) fn deadline_ms(&self) -> Option<i64> {
        self.crews.iter().filter_map(Crew::deadline_ms).min()
    }

    pub(crate) fn has_visits(&self) -> bool {
        !self.visits.is_empty()
    }

    fn pay_visits(&mut self) {
        for (instance, id, job) in std::mem::take(&mut self.visits) {
            let crew = self
                .crews
                .iter_mut()
                .find(|crew| Arc::ptr_eq(&crew.instance, &instance));
            let Some(crew) = crew else { continue };
            if crew.task(id).is_some_and(|task| task.is_restoring()) {
                self.visits.push((instance, id, job));
                continue;
            }
            guarded(&self.environment, &instance, || {
                if job.commits_first {
                    crew.commit_all()?;
                }
                if let Some(task) = crew.task(id) {
                    (job.run)(task);
                    task.take_stock();
                }
                Ok(())
            });
        }
    }
}
