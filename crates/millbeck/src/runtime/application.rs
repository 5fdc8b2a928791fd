//! A running topology.

use std::collections::BTreeMap;
use std::sync::Arc;

use millbeck_log::TaskId;

use super::{Command, Event, Instance, Job, Shared, State};
use crate::query::Host;
use crate::{CustomRef, CustomStore, Data, Error, Metrics, Result, StoreReader, StoreRef};

/// A topology that is running in a [`Runtime`](crate::Runtime), exactly once. Dropping it closes it.
///
/// On a worker, as in a listener or an operator, a call that would wait fails with
/// [`Error::OnWorker`]. Closing or dropping it there closes it in the background.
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
        self.runtime.pool.refuse_worker()?;
        self.instance.lifecycle.note(Event::Paused);
        self.runtime
            .ask(&self.instance, &self.workers, Command::Commit);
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
        self.runtime.pool.refuse_worker()?;
        self.runtime
            .stop(&self.instance, &std::mem::take(&mut self.workers));
        self.check().map(|()| self.metrics())
    }
}

impl Drop for Application {
    fn drop(&mut self) {
        let (runtime, instance) = (self.runtime.clone(), self.instance.clone());
        let workers = std::mem::take(&mut self.workers);
        let stop = move || runtime.stop(&instance, &workers);
        if self.runtime.pool.refuse_worker().is_ok() {
            stop();
        } else if let Err(error) = std::thread::Builder::new().spawn(stop) {
            self.instance.fail(Error::Setup(format!(
                "cannot start a thread to close it: {error}"
            )));
            self.runtime.environment.wake_workers();
        }
    }
}

impl Host for Application {
    fn instance(&self) -> &Instance {
        &self.instance
    }

    fn visit(&self, task: TaskId, job: Job) -> Result<()> {
        self.runtime.pool.refuse_worker()?;
        if let Some(&worker) = self.workers.get(&task) {
            self.runtime
                .pool
                .send(worker, Command::Visit(self.instance.clone(), task, job));
        }
        Ok(())
    }
}
