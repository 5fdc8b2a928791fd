//! A running topology.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use millbeck_log::TaskId;

use super::{Command, Event, Instance, Job, Shared, State};
use crate::query::Host;
use crate::{CustomRef, CustomStore, Data, Metrics, Result, StoreReader, StoreRef};

/// A topology that is running in a [`Runtime`](crate::Runtime), exactly once. Dropping it closes it.
pub struct Application {
    pub(super) runtime: Arc<Shared>,
    pub(super) instance: Arc<Instance>,
    /// The worker of each task. It is empty once the application is closed.
    pub(super) workers: BTreeMap<TaskId, usize>,
}

impl Application {
    /// The id that it was started under.
    pub fn id(&self) -> &str {
        self.instance.id()
    }

    /// What it is doing. [`Settings::on_state_change`](crate::Settings::on_state_change) tells of changes.
    pub fn state(&self) -> State {
        self.instance.lifecycle.state()
    }

    /// Stops processing and punctuating, and returns once all that was processed is committed.
    ///
    /// Stores are still restored and can still be queried, and the lag is still measured.
    pub fn pause(&self) -> Result<()> {
        self.instance.lifecycle.note(Event::Paused);
        self.ask_workers(Command::Commit);
        self.check()
    }

    /// Goes on after a [pause](Self::pause).
    pub fn resume(&self) {
        self.instance.lifecycle.note(Event::Resumed);
        self.runtime.environment.wake_workers();
    }

    /// The error that has stopped it, if one has.
    pub fn check(&self) -> Result<()> {
        self.instance.check()
    }

    /// What it has committed so far.
    pub fn metrics(&self) -> Metrics {
        self.instance.metrics().clone()
    }

    /// Queries one of its tables or stores.
    pub fn store<K: 'static, V: Data>(&self, store: &StoreRef<K, V>) -> StoreReader<'_, K, V> {
        StoreReader::new(self, store)
    }

    /// Shows each partition of a custom store to a function, between two of its task's records. Unlike a
    /// query, that may see changes which have yet to be committed.
    pub fn inspect<S: CustomStore, T: Send + 'static>(
        &self,
        store: &CustomRef<S>,
        read: impl Fn(&S) -> T + Clone + Send + 'static,
    ) -> Result<Vec<T>> {
        store.inspect(self, read)
    }

    /// Commits what has been processed, and stops. Returns the final figures.
    pub fn close(mut self) -> Result<Metrics> {
        self.stop();
        self.check().map(|()| self.metrics())
    }

    fn ask_workers(&self, command: fn(Arc<Instance>, Sender<()>) -> Command) {
        self.runtime.pool.ask_all(|worker, reply| {
            self.workers
                .values()
                .any(|&owner| owner == worker)
                .then(|| command(self.instance.clone(), reply))
        });
    }

    fn stop(&mut self) {
        self.instance.lifecycle.note(Event::Closing);
        self.ask_workers(Command::Close);
        self.workers.clear();
        self.runtime
            .running()
            .retain(|other| !Arc::ptr_eq(other, &self.instance));
        self.instance.lifecycle.note(Event::Closed);
    }
}

impl Drop for Application {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Host for Application {
    fn instance(&self) -> &Instance {
        &self.instance
    }

    fn visit(&self, task: TaskId, job: Job) {
        if let Some(&worker) = self.workers.get(&task) {
            self.runtime
                .pool
                .send(worker, Command::Visit(self.instance.clone(), task, job));
        }
    }
}
