//! What is said to the transaction coordinator. Each method makes one attempt.
//!
//! There are two protocols, and a request's version picks one. In the first, partitions are added to
//! a transaction before they are written, and one epoch serves many transactions. In the second
//! (KIP-890) the brokers add them, and every transaction has an epoch of its own.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest, GroupId,
    InitProducerIdRequest, InitProducerIdResponse, ProducerId, TransactionalId,
};
use millbeck_log::TopicPartition;

use super::stamp::Identity;
use crate::cluster::Cluster;
use crate::coordinator::Coordinator;
use crate::fault::Fault;
use crate::net::{Api, Pool, by_topic, index, millis, text};
use crate::retry::retry;

pub(super) struct Transactions {
    pub(super) id: TransactionalId,
    pub(super) is_v2: bool,
    coordinator: Coordinator,
    timeout: Duration,
}

impl Transactions {
    pub(super) fn new(cluster: &Arc<Cluster>, pool: &Arc<Pool>, id: &str) -> Self {
        Self {
            id: TransactionalId(text(id)),
            is_v2: false,
            coordinator: Coordinator::of_transactions(cluster, pool, id),
            timeout: cluster.config.transaction_timeout,
        }
    }

    pub(super) async fn cluster_has_v2(&self) -> Result<bool, Fault> {
        let connection = self.coordinator.connection().await?;
        Ok(connection.versions().transaction_version >= 2)
    }

    /// The versions of a request that belong to the protocol in use.
    pub(super) fn versions<R: Api>(&self, in_v2: i16) -> RangeInclusive<i16> {
        if self.is_v2 { in_v2..=in_v2 } else { R::SPOKEN }
    }

    /// Takes a new epoch, once the id's open transaction, if any, has been aborted. With `current`
    /// it fails if another producer has taken the id; without, it fences that one.
    pub(super) async fn take_epoch(&self, current: Option<Identity>) -> Result<Identity, Fault> {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(self.id.clone()))
            .with_transaction_timeout_ms(millis(self.timeout))
            .with_producer_id(ProducerId(current.map_or(-1, |current| current.id)))
            .with_producer_epoch(current.map_or(-1, |current| current.epoch));
        self.coordinator.ask(&request, identity).await
    }

    pub(super) async fn add_partitions(
        &self,
        producer: Identity,
        partitions: &[TopicPartition],
    ) -> Result<(), Fault> {
        let entries = partitions.iter().map(|it| (it, index(it)));
        let topics = by_topic(entries, |name, indexes| {
            let topic = AddPartitionsToTxnTopic::default().with_name(name);
            topic.with_partitions(indexes)
        });
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.id.clone())
            .with_v3_and_below_producer_id(ProducerId(producer.id))
            .with_v3_and_below_producer_epoch(producer.epoch)
            .with_v3_and_below_topics(topics);
        let asked = self.coordinator.ask(&request, |response| {
            let topics = response.results_by_topic_v3_and_below.iter();
            Fault::check_topics(topics.flat_map(|topic| {
                let answers = topic.results_by_partition.iter();
                answers.map(move |answer| (&topic.name, answer.partition_error_code))
            }))
        });
        asked.await
    }

    pub(super) async fn add_group(&self, producer: Identity, group: GroupId) -> Result<(), Fault> {
        let request = AddOffsetsToTxnRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(ProducerId(producer.id))
            .with_producer_epoch(producer.epoch)
            .with_group_id(group);
        let asked = self
            .coordinator
            .ask(&request, |it| Fault::check(it.error_code));
        asked.await
    }

    /// Returns the identity for the next transaction.
    pub(super) async fn commit(&self, producer: Identity) -> Result<Identity, Fault> {
        let request = EndTxnRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(ProducerId(producer.id))
            .with_producer_epoch(producer.epoch)
            .with_committed(true);
        let versions = self.versions::<EndTxnRequest>(5);
        let asked = self
            .coordinator
            .ask_with(&request, versions, Duration::ZERO, |response| {
                Fault::check(response.error_code)?;
                let (id, epoch) = (response.producer_id.0, response.producer_epoch);
                Ok(if self.is_v2 {
                    Identity { id, epoch }
                } else {
                    producer
                })
            });
        asked.await
    }
}

pub(super) fn identity(response: InitProducerIdResponse) -> Result<Identity, Fault> {
    Fault::check(response.error_code)?;
    Ok(Identity {
        id: response.producer_id.0,
        epoch: response.producer_epoch,
    })
}

/// Ends the open transaction of another's id, and all its later ones. A commit that was already
/// decided lands first.
pub(crate) async fn fence(cluster: &Arc<Cluster>, id: &str) -> Result<(), Fault> {
    let transactions = Transactions::new(cluster, &cluster.pool, id);
    let fenced = retry(cluster.config.api_timeout, || transactions.take_epoch(None));
    fenced.await.map(drop)
}
