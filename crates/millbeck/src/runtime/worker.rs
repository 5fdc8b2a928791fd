//! One thread's share of all applications.
//!
//! A worker is a state machine: it is given commands and stepped. It never sleeps by itself, nor waits
//! for the network, so the pool's threads and the test driver run the same code.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::task::Waker;

use millbeck_log::{TaskId, current_thread_waker};

use super::station::Station;
use super::{Ends, Environment, Instance, Job};
use crate::Result;
use crate::failure::catching;

/// Each sender waits for its reply, which bounds the queue. A reply is given by dropping the `Sender`.
pub(crate) enum Command {
    /// Replies once it has opened the tasks that it can without waiting.
    Start(Arc<Instance>, Sender<()>),
    /// Replies once what the application has processed is committed.
    Commit(Arc<Instance>, Sender<()>),
    /// Checkpoints and closes its tasks, which must have come to rest.
    Close(Arc<Instance>, Sender<()>),
    Visit(Arc<Instance>, TaskId, Job),
    /// Replies once every task here has processed and committed all that it can read, and has reached
    /// those of these ends that concern it.
    Settle(Arc<Ends>, Sender<()>),
    /// Calls off the [`Settle`](Self::Settle) that has these very ends.
    Unsettle(Arc<Ends>),
}

pub(crate) struct Worker {
    environment: Arc<Environment>,
    /// Its place in the pool.
    index: usize,
    stations: Vec<Station>,
    settling: Vec<(Arc<Ends>, Sender<()>)>,
    waker: Waker,
}

/// Runs an application's code. If that fails or panics, the application stops and no other does.
fn guarded<T>(
    environment: &Environment,
    station: &mut Station,
    work: impl FnOnce(&mut Station) -> Result<T>,
) -> Option<T> {
    if station.instance.check().is_ok() {
        match catching(|| work(station)) {
            Ok(outcome) => return Some(outcome),
            Err(cause) => station.instance.fail(cause),
        }
    }
    environment.wake_workers();
    // Its tasks must not wait for somebody to close it.
    let instance = station.instance.clone();
    environment.errand(Waker::noop(), move || {
        instance.leave();
        Ok(())
    });
    None
}

impl Worker {
    /// A worker for the calling thread.
    pub(crate) fn new(environment: Arc<Environment>, index: usize) -> Self {
        Self {
            environment,
            index,
            stations: Vec::new(),
            settling: Vec::new(),
            waker: current_thread_waker(),
        }
    }

    pub(crate) fn obey(&mut self, command: Command) {
        match command {
            Command::Start(instance, _reply) => {
                let (now_ms, waker) = (self.environment.clock.now_ms(), self.waker.clone());
                (self.stations).push(Station::new(
                    &self.environment,
                    instance.clone(),
                    self.index,
                ));
                self.at_station(instance, |station| {
                    station.do_duties(now_ms, &waker).map(|_| true)
                });
            }
            Command::Commit(instance, reply) => self.at_station(instance, |station| {
                station.rest(reply);
                Ok(true)
            }),
            Command::Close(instance, _reply) => {
                self.at_station(instance, |station| station.close().map(|()| false));
            }
            Command::Visit(instance, task, job) => self.at_station(instance, |station| {
                station.visit(task, job);
                Ok(true)
            }),
            Command::Settle(ends, reply) => {
                self.stations.iter().for_each(Station::nudge);
                self.settling.push((ends, reply));
            }
            Command::Unsettle(ends) => self.settling.retain(|(it, _)| !Arc::ptr_eq(it, &ends)),
        }
    }

    /// `work` returns whether the station is to be kept.
    ///
    /// The instance is dropped here, before any reply, and so never last: a listener in it may own the
    /// runtime, which joins this thread.
    fn at_station(
        &mut self,
        instance: Arc<Instance>,
        work: impl FnOnce(&mut Station) -> Result<bool>,
    ) {
        let mut stations = self.stations.iter();
        if let Some(index) = stations.position(|it| Arc::ptr_eq(&it.instance, &instance))
            && guarded(&self.environment, &mut self.stations[index], work) != Some(true)
        {
            self.stations.remove(index);
        }
        drop(instance);
    }

    /// Gives each application a turn. Returns whether any had work.
    pub(crate) fn step(&mut self) -> bool {
        let (environment, hurry) = (&*self.environment, !self.settling.is_empty());
        let (now_ms, mut worked) = (environment.clock.now_ms(), false);
        self.stations.retain_mut(|station| {
            guarded(environment, station, |it| {
                it.step(now_ms, hurry, &self.waker)
            })
            .map(|had_work| worked |= had_work)
            .is_some()
        });
        let stations = &self.stations;
        (self.settling).retain(|(ends, _)| !stations.iter().all(|it| it.is_quiet(ends)));
        worked
    }

    /// When to step again, if nothing wakes the thread before.
    pub(crate) fn deadline_ms(&self) -> Option<i64> {
        self.stations.iter().filter_map(Station::deadline_ms).min()
    }

    /// Whether a query or a commit has been asked for, and not yet answered.
    pub(crate) fn is_awaited(&self) -> bool {
        self.stations.iter().any(Station::is_awaited)
    }

    /// Obeys, and steps until it has replied or can do no more. This is for a worker with no thread.
    pub(crate) fn obey_now(&mut self, command: Command) {
        self.obey(command);
        while self.is_awaited() && self.step() {}
    }
}
