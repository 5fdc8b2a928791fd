//! The production runtime, stepped by hand on a log, a disk and a clock in memory.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use millbeck_log::{Log, ManualClock, MemoryLog, Offset, TaskId, TopicPartition, TopicSpec};
use millbeck_state::{Disk, MemoryDisk, Stamped};

use crate::query::{Host, Queryable, position, seed};
use crate::runtime::{Command, Environment, Instance, Job, Worker};
use crate::time::millis;
use crate::{
    Consumer, CustomRef, CustomStore, Data, Emission, Error, Metrics, Producer, Record, Result,
    Settings, StoreReader, StoreRef, Topic, Topology,
};

/// Runs a topology in a test, with no threads, no files and no sleeping.
///
/// It makes the topics that the topology reads and writes. See the [crate's example](crate).
pub struct TestDriver {
    environment: Arc<Environment>,
    clock: Arc<ManualClock>,
    options: TestOptions,
    instance: Arc<Instance>,
    worker: RefCell<Worker>,
    producer: Producer,
    /// The consumer of each topic that has been read.
    consumers: BTreeMap<Arc<str>, Box<dyn Any>>,
}

/// How a [`TestDriver`] is set up.
#[derive(Clone)]
pub struct TestOptions {
    topology: Topology,
    settings: Settings,
    partitions: u32,
    topics: BTreeMap<String, u32>,
    memory_bytes: usize,
}

impl TestOptions {
    /// The partitions of each topic; one by default.
    pub fn partitions(self, partitions: u32) -> Self {
        Self { partitions, ..self }
    }

    /// The partitions of one topic.
    pub fn topic(mut self, name: &str, partitions: u32) -> Self {
        self.topics.insert(name.to_owned(), partitions);
        self
    }

    /// Replaces all of the application's settings, the driver's own defaults included.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// When tables emit. As in production, updates are coalesced by default.
    pub fn emission(self, emission: Emission) -> Self {
        Self {
            settings: self.settings.emission(emission),
            ..self
        }
    }

    /// As [`Settings::idle_writer_delay`], by the driver's wall clock; zero by default.
    pub fn idle_writer_delay(self, delay: Duration) -> Self {
        Self {
            settings: self.settings.idle_writer_delay(delay),
            ..self
        }
    }

    /// Changes the application's settings.
    pub fn configure(self, change: impl FnOnce(Settings) -> Settings) -> Self {
        Self {
            settings: change(self.settings),
            ..self
        }
    }

    /// The memory budget. A small one makes stores evict.
    pub fn memory_bytes(self, memory_bytes: usize) -> Self {
        Self {
            memory_bytes,
            ..self
        }
    }

    /// Makes the topics and starts the topology.
    pub fn start(mut self) -> Result<TestDriver> {
        let log: Arc<dyn Log> = Arc::new(MemoryLog::new());
        for name in self.topology.0.named_topics(&self.settings) {
            self.topics
                .entry(name.to_string())
                .or_insert(self.partitions);
        }
        for (name, &partitions) in &self.topics {
            log.create_topic(name, &TopicSpec::new(partitions))?;
        }
        let clock = Arc::new(ManualClock::new(0));
        let (environment, instance, worker) =
            self.launch(log.clone(), Arc::new(MemoryDisk::default()), &clock)?;
        let producer = Producer::new(&log, "test-producer")?;
        let worker = RefCell::new(worker);
        let mut driver = TestDriver {
            environment,
            clock,
            options: self,
            instance,
            worker,
            producer,
            consumers: BTreeMap::new(),
        };
        driver.run().map(|()| driver)
    }

    fn launch(
        &self,
        log: Arc<dyn Log>,
        disk: Arc<dyn Disk>,
        clock: &Arc<ManualClock>,
    ) -> Result<(Arc<Environment>, Arc<Instance>, Worker)> {
        let environment = Arc::new(Environment::new(
            log,
            disk,
            clock.clone(),
            self.memory_bytes,
        ));
        let instance = Instance::join(&environment, self.topology.clone(), self.settings.clone())?;
        let mut worker = Worker::new(environment.clone(), 0);
        worker.obey(Command::Start(instance.clone(), mpsc::channel().0));
        instance.check().map(|()| (environment, instance, worker))
    }
}

impl TestDriver {
    /// Starts a topology with one partition for each topic.
    pub fn new(topology: &Topology) -> Result<Self> {
        Self::options(topology).start()
    }

    /// Sets a driver up in another way.
    pub fn options(topology: &Topology) -> TestOptions {
        let settings = Settings::new("test").idle_writer_delay(Duration::ZERO);
        TestOptions {
            topology: topology.clone(),
            settings,
            partitions: 1,
            topics: BTreeMap::new(),
            memory_bytes: 256 << 20,
        }
    }

    /// Sends a record, and processes and commits all that follows from it.
    pub fn send<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        key: K,
        value: V,
        timestamp: i64,
    ) -> Result<()> {
        self.enqueue(topic, &Record::new(key, value, timestamp))?;
        self.run()
    }

    /// Adds a record to its topic without processing it, to build up a backlog.
    pub fn enqueue<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        record: &Record<K, V>,
    ) -> Result<()> {
        self.producer.send(topic, record)
    }

    /// Processes and commits all that has been enqueued.
    pub fn run(&mut self) -> Result<()> {
        self.commit_input()?;
        let worker = self.worker.get_mut();
        worker.obey(Command::Settle(Arc::default(), mpsc::channel().0));
        while worker.step() {}
        self.instance.check()
    }

    /// [Runs](Self::run), and then does as [`Runtime::close_windows`](crate::Runtime::close_windows).
    pub fn close_windows(&mut self) -> Result<()> {
        self.run()?;
        self.environment.closings.fetch_add(1, SeqCst);
        let ran = self.run();
        self.environment.closings.fetch_sub(1, SeqCst);
        ran
    }

    /// Does a little work, as a worker thread would between two looks at the clock. Returns whether
    /// there was any. Move the wall clock between steps for commits to fall due.
    pub fn step(&mut self) -> Result<bool> {
        self.commit_input()?;
        let worked = self.worker.get_mut().step();
        self.instance.check().map(|()| worked)
    }

    /// Commits what has been enqueued to its topics, and processes none of it.
    pub fn commit_input(&mut self) -> Result<()> {
        if self.producer.pending_bytes() > 0 {
            self.producer.commit()
        } else {
            Ok(())
        }
    }

    /// Moves the wall clock, which otherwise stands still. Nothing runs until the next step.
    pub fn advance_wall_clock(&mut self, by: Duration) {
        self.clock.advance(millis(by));
    }

    /// The records committed to a topic since it was last read.
    pub fn read<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
    ) -> Result<Vec<Record<K, V>>> {
        if !self.consumers.contains_key(&topic.name) {
            let consumer = Consumer::new(&self.environment.log, topic)?;
            self.consumers
                .insert(topic.name.clone(), Box::new(consumer));
        }
        let consumer = self
            .consumers
            .get_mut(&topic.name)
            .and_then(|consumer| consumer.downcast_mut::<Consumer<K, V>>());
        let consumer = consumer.ok_or_else(|| {
            Error::Setup(format!("`{}` was first read with other types", topic.name))
        })?;
        std::iter::from_fn(|| consumer.poll().transpose()).collect()
    }

    /// Queries one of the topology's tables or stores.
    pub fn store<K: 'static, V: Data>(&self, store: &StoreRef<K, V>) -> StoreReader<'_, K, V> {
        StoreReader::new(self, store, crate::Reach::default())
    }

    /// Sets a row of a table or store, or with `None` deletes it, and then [runs](Self::run). The row
    /// goes to its key's partition. A table whose emission is [coalesced](Emission::Coalesced) emits it
    /// at the commit, as it does any change; otherwise nothing is forwarded.
    ///
    /// # Errors
    ///
    /// If the store is global or read-only, or has helper stores, as versioned and LRU ones do.
    pub fn put<K: 'static, V: Data>(
        &mut self,
        store: &StoreRef<K, V>,
        key: &K,
        value: Option<V>,
        timestamp: i64,
    ) -> Result<()> {
        seed(
            self,
            store,
            key,
            value.map(|value| Stamped { value, timestamp }),
        )?;
        self.run()
    }

    /// As [`Application::position`](crate::Application::position).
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

    /// What has been committed since the driver was started, across crashes.
    pub fn metrics(&self) -> Metrics {
        self.instance.metrics().clone()
    }

    /// Loses all that is in memory, as `kill -9` would, and starts again from the log and the disk.
    pub fn crash_and_recover(&mut self) -> Result<()> {
        self.restart(self.environment.disk.clone())
    }

    /// As [`crash_and_recover`](Self::crash_and_recover), on a machine that has lost its stores too.
    pub fn lose_state_and_recover(&mut self) -> Result<()> {
        self.restart(Arc::new(MemoryDisk::default()))
    }

    /// Closes the application in good order, which checkpoints its stores, and starts it again.
    pub fn close_and_reopen(&mut self) -> Result<()> {
        let worker = self.worker.get_mut();
        self.instance.roster.close();
        worker.obey_now(Command::Commit(self.instance.clone(), mpsc::channel().0));
        worker.obey(Command::Close(self.instance.clone(), mpsc::channel().0));
        self.instance.check()?;
        self.crash_and_recover()
    }

    fn restart(&mut self, disk: Arc<dyn Disk>) -> Result<()> {
        // In place of its session timing out.
        self.instance.leave();
        let (environment, instance, worker) =
            self.options
                .launch(self.environment.log.clone(), disk, &self.clock)?;
        *instance.metrics() = self.metrics();
        (self.environment, self.instance, self.worker) =
            (environment, instance, RefCell::new(worker));
        Ok(())
    }
}

#[cfg(test)]
impl TestDriver {
    /// The log, with the application gone from it until it recovers.
    pub(crate) fn abandoned_log(&self) -> Arc<dyn Log> {
        self.instance.leave();
        self.environment.log.clone()
    }
}

impl Host for TestDriver {
    fn instance(&self) -> &Instance {
        &self.instance
    }

    fn visit(&self, task: TaskId, job: Job) -> Result<()> {
        let mut worker = self.worker.borrow_mut();
        worker.obey_now(Command::Visit(self.instance.clone(), task, job));
        Ok(())
    }
}
