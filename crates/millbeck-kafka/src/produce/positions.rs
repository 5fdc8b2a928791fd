//! Committing positions, in a transaction or outside one. Each function makes one attempt.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::{
    GroupId, HeartbeatRequest, OffsetCommitRequest, ProducerId, TxnOffsetCommitRequest,
};
use kafka_protocol::protocol::StrBytes;
use millbeck_log::{Position, TopicPartition};

use super::stamp::Identity;
use super::transactions::Transactions;
use crate::coordinator::Coordinator;
use crate::fault::Fault;
use crate::net::{by_topic, index, text};

pub(crate) type Positions = BTreeMap<TopicPartition, Position>;

/// Who commits. The group's coordinator refuses a member that is not of its current generation.
#[derive(Debug, Clone)]
pub(crate) struct Standing {
    pub(crate) group: GroupId,
    pub(crate) generation: i32,
    pub(crate) member_id: StrBytes,
    pub(crate) instance_id: Option<StrBytes>,
}

impl Standing {
    pub(crate) fn outside(group: &str) -> Self {
        Self {
            group: GroupId(text(group)),
            generation: -1,
            member_id: StrBytes::new(),
            instance_id: None,
        }
    }

    pub(crate) fn is_member(&self) -> bool {
        !self.member_id.is_empty()
    }

    pub(crate) async fn heartbeat(&self, coordinator: &Coordinator) -> Result<(), Fault> {
        let request = HeartbeatRequest::default()
            .with_group_id(self.group.clone())
            .with_generation_id(self.generation)
            .with_member_id(self.member_id.clone())
            .with_group_instance_id(self.instance_id.clone());
        let asked = coordinator.ask(&request, |response| Fault::check(response.error_code));
        asked.await
    }
}

pub(crate) async fn commit_positions(
    coordinator: &Coordinator,
    standing: &Standing,
    positions: &Positions,
) -> Result<(), Fault> {
    let entries = positions.iter().map(|(partition, position)| {
        let entry = OffsetCommitRequestPartition::default()
            .with_partition_index(index(partition))
            .with_committed_offset(position.offset)
            .with_committed_metadata(Some(position.metadata_text().into()));
        (partition, entry)
    });
    let topics = by_topic(entries, |name, partitions| {
        let topic = OffsetCommitRequestTopic::default().with_name(name);
        topic.with_partitions(partitions)
    });
    let request = OffsetCommitRequest::default()
        .with_group_id(standing.group.clone())
        .with_generation_id_or_member_epoch(standing.generation)
        .with_member_id(standing.member_id.clone())
        .with_group_instance_id(standing.instance_id.clone())
        .with_topics(topics);
    let asked = coordinator.ask(&request, |response| {
        Fault::check_topics(response.topics.iter().flat_map(|topic| {
            let answers = topic.partitions.iter();
            answers.map(move |answer| (&topic.name, answer.error_code))
        }))
    });
    asked.await
}

pub(super) async fn add_positions(
    coordinator: &Coordinator,
    standing: &Standing,
    positions: &Positions,
    (transactions, producer): (&Transactions, Identity),
) -> Result<(), Fault> {
    let entries = positions.iter().map(|(partition, position)| {
        let entry = TxnOffsetCommitRequestPartition::default()
            .with_partition_index(index(partition))
            .with_committed_offset(position.offset)
            .with_committed_metadata(Some(position.metadata_text().into()));
        (partition, entry)
    });
    let topics = by_topic(entries, |name, partitions| {
        let topic = TxnOffsetCommitRequestTopic::default().with_name(name);
        topic.with_partitions(partitions)
    });
    let request = TxnOffsetCommitRequest::default()
        .with_transactional_id(transactions.id.clone())
        .with_producer_id(ProducerId(producer.id))
        .with_producer_epoch(producer.epoch)
        .with_group_id(standing.group.clone())
        .with_generation_id(standing.generation)
        .with_member_id(standing.member_id.clone())
        .with_group_instance_id(standing.instance_id.clone())
        .with_topics(topics);
    let versions = transactions.versions::<TxnOffsetCommitRequest>(5);
    let asked = coordinator.ask_with(&request, versions, Duration::ZERO, |response| {
        Fault::check_topics(response.topics.iter().flat_map(|topic| {
            let answers = topic.partitions.iter();
            answers.map(move |answer| (&topic.name, answer.error_code))
        }))
    });
    asked.await
}
