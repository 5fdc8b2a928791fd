//! Two services in one process, on a log in memory that passes for a cluster.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use millbeck::log::{
    self, GroupSpec, Log, Member, MemoryLog, Offset, Participant, Position, Reader, TopicChange,
    TopicInfo, TopicPartition, TopicSpec, Writer,
};
use millbeck::{Producer, Record, Runtime, Topic};
use millbeck_formats::{Row, Value};
use millbeck_sql::service::{Cluster, Forwarded, Peers, Service};
use millbeck_sql::syntax::ast::StatementKind;
use millbeck_sql::{EngineOptions, RowSink};

use crate::pull_model::Rows;

struct Remote(MemoryLog);

macro_rules! delegate {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($argument: $kind),*) -> log::Result<$result> {
            self.0.$name($($argument),*)
        }
    )*};
}

impl Log for Remote {
    delegate! {
        fn alter_topic(name: &str, change: &TopicChange) -> ();
        fn delete_topic(name: &str) -> ();
        fn topic(name: &str) -> Option<TopicInfo>;
        fn topic_names() -> Vec<String>;
        fn offsets(partition: &TopicPartition) -> Range<Offset>;
        fn reader(partition: &TopicPartition, from: Offset) -> Box<dyn Reader>;
        fn writer(group: Option<&str>) -> Box<dyn Writer>;
        fn join(spec: &GroupSpec, participant: Arc<dyn Participant>) -> Box<dyn Member>;
        fn positions(group: &str) -> BTreeMap<TopicPartition, Position>;
        fn delete_group(group: &str) -> ();
        fn group_names() -> Vec<String>;
        fn member_count(group: &str) -> usize;
    }

    fn create_topic(&self, name: &str, spec: &TopicSpec) -> log::Result<TopicInfo> {
        let (mut spec, of_brokers) = (spec.clone(), ["retention.bytes", "message.timestamp.type"]);
        spec.config.retain(|key, _| !of_brokers.contains(&&**key));
        self.0.create_topic(name, &spec)
    }

    fn is_remote(&self) -> bool {
        true
    }
}

/// A service's address is its position here.
#[derive(Default)]
struct Network {
    services: Mutex<Vec<Service>>,
    forwarded: AtomicUsize,
}

impl Network {
    fn service(&self, index: usize) -> Service {
        self.services.lock().unwrap()[index].clone()
    }
}

struct Gathered(Vec<Row>);

impl RowSink for Gathered {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        self.0.push(values.iter().cloned().collect());
        Ok(())
    }
}

impl Peers for Network {
    fn pull(
        &self,
        server: &str,
        _: &str,
        request: &Forwarded,
    ) -> io::Result<Box<dyn Iterator<Item = io::Result<Row>>>> {
        let (service, mut rows) = (self.service(server.parse().unwrap()), Gathered(Vec::new()));
        (service.answer_forwarded(request, &mut rows)).map_err(io::Error::other)?;
        self.forwarded.fetch_add(1, Relaxed);
        Ok(Box::new(rows.0.into_iter().map(Ok)))
    }
}

pub(crate) struct Servers(Arc<Network>);

impl Servers {
    pub(crate) fn start(options: impl Fn(Arc<dyn Log>) -> EngineOptions) -> Self {
        let (log, network) = (
            Arc::new(Remote(MemoryLog::new())),
            Arc::<Network>::default(),
        );
        for address in ["0", "1"] {
            let cluster = Cluster {
                address: address.to_owned(),
                peers: network.clone(),
                proposed_secret: "secret".to_owned(),
            };
            let service = Service::open(&options(log.clone()), Some(cluster)).unwrap();
            network.services.lock().unwrap().push(service);
        }
        Self(network)
    }

    /// How many partitions one server has read for the other.
    pub(crate) fn forwarded(&self) -> usize {
        self.0.forwarded.load(Relaxed)
    }

    /// Runs statements on one of the two, and gives the rows of those that are queries.
    pub(crate) fn run(&self, server: usize, sql: &str) -> Vec<String> {
        let (mut client, mut rows) = (self.0.service(server).client(), Rows::default());
        for statement in client.parse(sql).unwrap() {
            if let StatementKind::Select(_) = statement.kind {
                let query = client.query(&statement).unwrap();
                rows.columns.clone_from(&query.header().columns);
                query.run(&mut rows).unwrap();
            } else {
                client.execute(&statement, &mut ()).unwrap();
            }
        }
        rows.texts.take()
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        let services = std::mem::take(&mut *self.0.services.lock().unwrap());
        let stopped: Vec<_> = services.iter().map(Service::stop).collect();
        assert!(
            std::thread::panicking() || stopped.iter().all(Result::is_ok),
            "{stopped:?}"
        );
    }
}

#[test]
fn a_newer_secret_is_refused() {
    let log: Arc<dyn Log> = Arc::new(Remote(MemoryLog::new()));
    let topic = Topic::<String, String>::new("_millbeck-cluster-later");
    log.create_topic(topic.name(), &TopicSpec::new(1)).unwrap();
    let mut producer = Producer::anonymous(&log).unwrap();
    let newer = Record::new("secret/2".to_owned(), "{}".to_owned(), 0);
    producer.send(&topic, &newer).unwrap();
    producer.commit().unwrap();

    let mut options = EngineOptions::default();
    options.set("ksql.service.id", "later").unwrap();
    options.runtime = Some(Runtime::in_memory(log, Arc::new(log::SystemClock)).unwrap());
    let cluster = Cluster {
        address: "0".to_owned(),
        peers: Arc::<Network>::default(),
        proposed_secret: "secret".to_owned(),
    };
    let error = format!("{:?}", Service::open(&options, Some(cluster)).err());
    assert!(error.contains("written by a newer release"), "{error}");
}
