//! The Log seam's calls, each handed to the I/O thread.

use std::ops::Range;
use std::sync::Arc;

use millbeck_log::{
    GroupSpec, Log, Member, Offset, Participant, Position, Reader, Result, TopicChange, TopicInfo,
    TopicPartition, TopicSpec, Writer,
};

use crate::KafkaConfig;
use crate::admin::{groups, offsets, positions, topics};
use crate::cluster::Cluster;
use crate::commit::{Client, open_writer};
use crate::group::KafkaMember;
use crate::io::Io;
use crate::produce::Positions;
use crate::retry::retry;
use crate::security::Dialer;

/// A Kafka cluster, as a log. A clone shares the connections.
#[derive(Clone)]
pub struct KafkaLog {
    io: Arc<Io>,
    client: Arc<Client>,
}

impl KafkaLog {
    /// Connects to a cluster.
    ///
    /// # Errors
    ///
    /// If no broker answers within `socket.connection.setup.timeout.ms`, or one refuses us.
    pub fn connect(config: KafkaConfig) -> Result<Self> {
        let io = Arc::new(Io::start()?);
        let dialer = Dialer::new(&config)?;
        let cluster = Arc::new(Cluster::new(config, dialer));
        let asked = cluster.clone();
        io.block_on(async move {
            let met = retry(asked.config.connect_timeout, || asked.meet()).await;
            met.map_err(|fault| fault.into_error("connect to Kafka"))
        })?;
        let client = Arc::new(Client::new(cluster));
        Ok(Self { io, client })
    }

    fn call<T: Send + 'static, Call>(&self, call: impl FnOnce(Arc<Cluster>) -> Call) -> Result<T>
    where
        Call: Future<Output = Result<T>> + Send + 'static,
    {
        self.io.block_on(call(self.client.cluster.clone()))
    }
}

impl Log for KafkaLog {
    fn create_topic(&self, name: &str, spec: &TopicSpec) -> Result<TopicInfo> {
        let (name, spec) = (name.to_owned(), spec.clone());
        self.call(|cluster| async move { topics::create(&cluster, &name, &spec).await })
    }

    fn alter_topic(&self, name: &str, change: &TopicChange) -> Result<()> {
        let (name, change) = (name.to_owned(), change.clone());
        self.call(|cluster| async move { topics::alter(&cluster, &name, &change).await })
    }

    fn delete_topic(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.call(|cluster| async move { topics::delete(&cluster, &name).await })
    }

    fn topic(&self, name: &str) -> Result<Option<TopicInfo>> {
        let name = name.to_owned();
        self.call(|cluster| async move { topics::describe(&cluster, &name).await })
    }

    fn topic_names(&self) -> Result<Vec<String>> {
        self.call(|cluster| async move { topics::names(&cluster).await })
    }

    fn offsets(&self, partition: &TopicPartition) -> Result<Range<Offset>> {
        let partition = partition.clone();
        self.call(|cluster| async move { offsets::range(&cluster, &partition).await })
    }

    fn offset_at_time(&self, partition: &TopicPartition, timestamp_ms: i64) -> Result<Offset> {
        let partition = partition.clone();
        self.call(
            |cluster| async move { offsets::at_time(&cluster, &partition, timestamp_ms).await },
        )
    }

    fn reader(&self, partition: &TopicPartition, from: Offset) -> Result<Box<dyn Reader>> {
        Ok(self.client.fetcher.reader(&self.io, partition, from))
    }

    fn limit_buffers(&self, max_bytes: usize) {
        self.client.fetcher.limit_buffers(max_bytes);
    }

    fn writer(&self, group: Option<&str>) -> Result<Box<dyn Writer>> {
        let opening = open_writer(self.io.clone(), self.client.clone(), group.map(Into::into));
        Ok(Box::new(self.io.block_on(opening)?))
    }

    fn join(&self, spec: &GroupSpec, participant: Arc<dyn Participant>) -> Result<Box<dyn Member>> {
        let member = KafkaMember::join(&self.io, &self.client, spec, participant);
        Ok(Box::new(member))
    }

    fn positions(&self, group: &str) -> Result<Positions> {
        let (client, group) = (self.client.clone(), group.to_owned());
        self.io
            .block_on(async move { client.positions(&group).await })
    }

    fn positions_in(&self, group: &str, partitions: &[TopicPartition]) -> Result<Positions> {
        let (group, wanted) = (group.to_owned(), partitions.iter().cloned().collect());
        self.call(|cluster| async move { positions::stable(&cluster, &group, wanted).await })
    }

    fn set_positions(&self, group: &str, new: Vec<(TopicPartition, Position)>) -> Result<()> {
        let (group, new) = (group.to_owned(), new.into_iter().collect());
        self.call(|cluster| async move { positions::set(&cluster, &group, new).await })
    }

    fn delete_group(&self, group: &str) -> Result<()> {
        let group = group.to_owned();
        self.call(|cluster| async move { groups::delete(&cluster, &group).await })
    }

    fn group_names(&self) -> Result<Vec<String>> {
        self.call(|cluster| async move { groups::names(&cluster).await })
    }

    fn member_count(&self, group: &str) -> Result<usize> {
        let group = group.to_owned();
        self.call(|cluster| async move { groups::member_count(&cluster, &group).await })
    }

    fn cluster_id(&self) -> Option<String> {
        self.client.cluster.id()
    }

    fn is_remote(&self) -> bool {
        true
    }
}
