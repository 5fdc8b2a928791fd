//! Deleting the records that commits have done with.
//!
//! Kafka cannot do this in a transaction, so it follows the commit, which does not wait. A trim that
//! fails costs only disk, and the next one makes up for it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kafka_protocol::messages::DeleteRecordsRequest;
use kafka_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use millbeck_log::{Offset, TopicPartition};

use crate::cluster::Cluster;
use crate::fault::Fault;
use crate::io::lock;
use crate::net::{Address, Pool, by_topic, index};
use crate::retry::retry;

/// Each trim makes a broker write and sync a file, so they are gathered for this long.
const INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct Trimmer {
    cluster: Arc<Cluster>,
    /// Its own, as a leader answers only once its followers have trimmed too.
    pool: Pool,
    /// `None` while no task is running.
    wanted: Mutex<Option<Trims>>,
    sending: tokio::sync::Mutex<()>,
}

/// With each offset, the id of the topic that it is meant for.
type Trims = BTreeMap<TopicPartition, (Option<u128>, Offset)>;

impl Trimmer {
    pub(super) fn new(cluster: Arc<Cluster>) -> Self {
        Self {
            pool: cluster.new_pool(),
            cluster,
            wanted: Mutex::new(None),
            sending: tokio::sync::Mutex::default(),
        }
    }

    pub(super) fn request(self: &Arc<Self>, trims: Vec<(TopicPartition, Offset)>) {
        // To a broker, -1 means everything.
        for (partition, offset) in trims.into_iter().filter(|(_, offset)| *offset > 0) {
            let trim = (self.cluster.last_id(&partition.topic), offset);
            let mut wanted = lock(&self.wanted);
            let wanted = wanted.get_or_insert_with(|| {
                tokio::spawn(self.clone().run());
                Trims::new()
            });
            let earlier = wanted.entry(partition).or_insert(trim);
            if earlier.0 != trim.0 || earlier.1 < offset {
                *earlier = trim;
            }
        }
    }

    async fn run(self: Arc<Self>) {
        loop {
            self.flush().await;
            tokio::time::sleep(INTERVAL).await;
            if lock(&self.wanted).take_if(|it| it.is_empty()).is_some() {
                return;
            }
        }
    }

    pub(crate) async fn flush(&self) {
        let _sending = self.sending.lock().await;
        let trims = lock(&self.wanted).as_mut().map(std::mem::take);
        let trims = Vec::from_iter(trims.unwrap_or_default());
        for trims in trims.chunk_by(|one, next| one.0.topic == next.0.topic) {
            let topic = &*trims[0].0.topic;
            if let Err(fault) = retry(INTERVAL, || self.trim(topic, trims)).await {
                tracing::warn!(topic, %fault, "cannot delete records that are no longer needed");
            }
        }
    }

    async fn trim(
        &self,
        topic: &str,
        trims: &[(TopicPartition, (Option<u128>, Offset))],
    ) -> Result<(), Fault> {
        // The request names the topic, which may have been deleted and made again.
        if self.cluster.look_up(topic).await?.is_none() {
            return Ok(());
        }
        let mut by_leader: BTreeMap<Address, Vec<_>> = BTreeMap::new();
        for (partition, (topic_id, offset)) in trims {
            let leader = self.cluster.leader(partition).await?;
            if topic_id.is_none_or(|id| id == leader.topic_id) {
                let entry = DeleteRecordsPartition::default().with_offset(*offset);
                let entry = (partition, entry.with_partition_index(index(partition)));
                by_leader.entry(leader.broker).or_default().push(entry);
            }
        }
        for (broker, entries) in by_leader {
            let topics = by_topic(entries, |name, partitions| {
                let topic = DeleteRecordsTopic::default().with_name(name);
                topic.with_partitions(partitions)
            });
            let request = DeleteRecordsRequest::default()
                .with_topics(topics)
                .with_timeout_ms(self.cluster.broker_timeout_ms());
            let response = self.pool.send(&broker, &request).await?;
            let mut answers = response.topics.iter().flat_map(|topic| &topic.partitions);
            answers.try_for_each(|answer| Fault::check(answer.error_code))?;
        }
        Ok(())
    }
}
