//! A running topology.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use millbeck_log::{Offset, TaskId, TopicPartition};

use super::{Command, Event, Instance, Job, Shared, State};
use crate::query::{Host, Queryable, locate, locate_all, position};
use crate::{
    CustomRef, CustomStore, Data, Error, Location, Metrics, Reach, Result, StoreReader, StoreRef,
};

/// A topology that is running in a [`Runtime`](crate::Runtime), exactly once. Dropping it closes it.
///
/// On a worker, as in a listener or an operator, a call that would wait fails with
/// [`Error::OnWorker`]. Closing or dropping it there closes it in the background.
pub struct Application {
    runtime: Arc<Shared>,
    instance: Arc<Instance>,
}

impl Application {
    pub(super) fn new(runtime: Arc<Shared>, instance: Arc<Instance>) -> Self {
        Self { runtime, instance }
    }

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
        self.runtime.ask(&self.instance, Command::Commit);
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

    /// Queries one of its tables or stores. A query that needs a partition which another instance has
    /// fails with [`Error::Elsewhere`].
    pub fn store<K: 'static, V: Data>(&self, store: &StoreRef<K, V>) -> StoreReader<'_, K, V> {
        self.store_with(store, Reach::default())
    }

    /// As [`store`](Self::store), for some partitions only, or with standbys.
    pub fn store_with<K: 'static, V: Data>(
        &self,
        store: &StoreRef<K, V>,
        reach: Reach,
    ) -> StoreReader<'_, K, V> {
        StoreReader::new(self, store, reach)
    }

    /// Which instances hold the partition in which murmur2 puts a key. A window's bounds play no part.
    pub fn locate<K: 'static, V>(&self, store: &StoreRef<K, V>, key: &K) -> Result<Location> {
        locate(self, store, key)
    }

    /// Which instances hold each partition of a store. A global store has one, and every instance has it.
    pub fn locate_all(&self, store: &impl Queryable) -> Result<Vec<Location>> {
        locate_all(self, store.node())
    }

    /// The offset of the next record to read, in each partition that a store's tasks read, as committed.
    /// After a shuffle, those are of a repartition topic.
    ///
    /// A query that is made afterwards reflects at least the records before these offsets.
    pub fn position(&self, store: &impl Queryable) -> Result<BTreeMap<TopicPartition, Offset>> {
        position(self, store.node())
    }

    /// Shows each partition of a custom store to a function. Its task commits first if it has to, so
    /// the function sees only what is committed.
    pub fn inspect<S: CustomStore, T: Send + 'static>(
        &self,
        store: &CustomRef<S>,
        read: impl Fn(&S) -> T + Clone + Send + 'static,
    ) -> Result<Vec<T>> {
        store.inspect(self, read)
    }

    /// Commits what has been processed, and stops. Returns the final figures.
    ///
    /// Other instances take its tasks over at once, unless it is [static](crate::Settings::instance_id).
    pub fn close(self) -> Result<Metrics> {
        self.stop()
    }

    /// As [`close`](Self::close), for one that is shared. Queries then fail with [`Error::Closed`].
    pub fn stop(&self) -> Result<Metrics> {
        self.runtime.pool.refuse_worker()?;
        self.runtime.stop(&self.instance);
        self.check().map(|()| self.metrics())
    }

    /// As [`close`](Self::close), but waits no longer than `timeout`.
    ///
    /// # Errors
    ///
    /// [`Error::TimedOut`] if the time runs out. Closing then goes on in the background, and the id
    /// counts as running until the [listener](crate::Settings::on_state_change) hears that it has ended.
    pub fn close_within(self, timeout: Duration) -> Result<Metrics> {
        self.runtime.pool.refuse_worker()?;
        let (reply, outcome) = mpsc::channel();
        // If nobody waits any more, a failure has still been logged and told to the listener.
        let close = move || drop(reply.send(self.close()));
        let spawned = std::thread::Builder::new().spawn(close);
        spawned.map_err(no_closing_thread)?;
        outcome
            .recv_timeout(timeout)
            .unwrap_or(Err(Error::TimedOut(timeout)))
    }
}

fn no_closing_thread(error: std::io::Error) -> Error {
    Error::Setup(format!("cannot start a thread to close it: {error}"))
}

impl Drop for Application {
    fn drop(&mut self) {
        if self.instance.roster.is_closing() {
            return;
        }
        let (runtime, instance) = (self.runtime.clone(), self.instance.clone());
        let stop = move || runtime.stop(&instance);
        if self.runtime.pool.refuse_worker().is_ok() {
            stop();
        } else if let Err(error) = std::thread::Builder::new().spawn(stop) {
            self.instance.fail(no_closing_thread(error));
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
        if let Some(worker) = self.instance.roster.worker_of(task) {
            self.runtime
                .pool
                .send(worker, Command::Visit(self.instance.clone(), task, job));
        }
        Ok(())
    }
}
