//! Several instances on one memory log, stepped by hand on one thread.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};

use millbeck_log::{Log, ManualClock, MemoryLog, TaskId, TopicSpec};
use millbeck_state::{Disk, MemoryDisk};

use crate::query::Host;
use crate::runtime::group::{Duty, process_id};
use crate::runtime::{Command, Environment, Instance, Job, Worker};
use crate::{Consumer, Data, Metrics, Producer, Record, Result, Settings, Topic, Topology};

pub(super) const GROUP: &str = "app";

pub(super) struct Cluster {
    pub(super) log: MemoryLog,
    pub(super) clock: Arc<ManualClock>,
    pub(super) nodes: BTreeMap<u128, Node>,
    disks: BTreeMap<u128, Arc<dyn Disk>>,
}

pub(super) struct Node {
    pub(super) instance: Arc<Instance>,
    worker: std::cell::RefCell<Worker>,
}

impl Cluster {
    pub(super) fn new(topics: &[&str]) -> Self {
        let log = MemoryLog::new();
        for topic in topics {
            log.create_topic(topic, &TopicSpec::new(4)).unwrap();
        }
        Self {
            log,
            clock: Arc::default(),
            nodes: BTreeMap::new(),
            disks: BTreeMap::new(),
        }
    }

    /// A process that has run before has its disk.
    pub(super) fn start(&mut self, process: u128, topology: &Topology, settings: &Settings) {
        let disk = self.disks.entry(process).or_insert_with(|| {
            let disk = MemoryDisk::default();
            (disk.set_note("process-id", Some(&process.to_be_bytes()))).unwrap();
            Arc::new(disk)
        });
        assert_eq!(process_id(&**disk).unwrap(), process);
        let log = Arc::new(self.log.clone());
        let mut environment = Environment::new(log, disk.clone(), self.clock.clone(), 64 << 20);
        // One batch at a time, so that a step is small and a transaction can take several.
        environment.fetch_bytes = 1;
        let settings = settings
            .clone()
            .application_server(format!("host-{process}"));
        let instance = Instance::join(&environment, topology.clone(), settings).unwrap();
        let mut worker = Worker::new(Arc::new(environment), 0);
        worker.obey(Command::Start(instance.clone(), mpsc::channel().0));
        let worker = worker.into();
        self.nodes.insert(process, Node { instance, worker });
    }

    /// Its session lasts until it is expired, or the process starts again.
    pub(super) fn crash(&mut self, process: u128) {
        self.nodes.remove(&process);
    }

    pub(super) fn close(&mut self, process: u128) {
        let Node { instance, worker } = self.nodes.remove(&process).unwrap();
        let mut worker = worker.into_inner();
        instance.roster.close();
        worker.obey(Command::Commit(instance.clone(), mpsc::channel().0));
        while worker.is_awaited() {
            worker.step();
        }
        instance.leave();
        worker.obey(Command::Close(instance.clone(), mpsc::channel().0));
        instance.check().unwrap();
    }

    pub(super) fn step(&self, process: u128) -> bool {
        let node = &self.nodes[&process];
        let worked = node.worker.borrow_mut().step();
        node.instance.check().unwrap();
        worked
    }

    /// Steps some processes until none has anything to do.
    pub(super) fn run_only(&self, processes: &[u128]) {
        let mut idle_rounds = 0;
        for _ in 0..100_000 {
            let worked = processes.iter().filter(|&&it| self.step(it)).count() > 0;
            idle_rounds = if worked { 0 } else { idle_rounds + 1 };
            match idle_rounds {
                0 => {}
                1 => self.clock.advance(5),
                _ => return,
            }
        }
        panic!("the instances never come to rest");
    }

    pub(super) fn run(&self) {
        self.run_only(&self.nodes.keys().copied().collect::<Vec<_>>());
    }

    pub(super) fn send(&self, topic: &str, records: impl IntoIterator<Item = (i64, i64, i64)>) {
        let log: Arc<dyn Log> = Arc::new(self.log.clone());
        let mut producer = Producer::new(&log, "producer").unwrap();
        for (key, value, timestamp) in records {
            let record = Record::new(key, value, timestamp);
            producer.send(&Topic::new(topic), &record).unwrap();
        }
        producer.commit().unwrap();
    }

    pub(super) fn read<K: Data, V: Data>(&self, topic: &str) -> Vec<Record<K, V>> {
        let log: Arc<dyn Log> = Arc::new(self.log.clone());
        let mut consumer = Consumer::new(&log, Topic::new(topic)).unwrap();
        std::iter::from_fn(|| consumer.poll().unwrap()).collect()
    }

    pub(super) fn active(&self, process: u128) -> Vec<TaskId> {
        self.nodes[&process].instance.roster.tasks(Duty::Run)
    }

    pub(super) fn metrics(&self, process: u128) -> Metrics {
        self.nodes[&process].instance.metrics().clone()
    }

    pub(super) fn trees(&self, process: u128) -> Vec<String> {
        self.disks[&process].tree_names().unwrap()
    }
}

impl Host for Node {
    fn instance(&self) -> &Instance {
        &self.instance
    }

    fn visit(&self, task: TaskId, job: Job) -> Result<()> {
        let mut worker = self.worker.borrow_mut();
        worker.obey_now(Command::Visit(self.instance.clone(), task, job));
        Ok(())
    }
}
