//! Getting batches to their leaders: in order, and once each.
//!
//! A broker recognises a repeat of any of a producer's last five batches in a partition, and refuses
//! one that is out of sequence. So after any fault it is safe to send again, unchanged, everything
//! from a partition's first batch that was not acknowledged.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

use futures_util::future::try_join_all;
use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::{ProduceRequest, ProduceResponse, TransactionalId};
use millbeck_log::{Batch, Offset, TopicPartition};

use super::Failure;
use super::pack::pack;
use super::stamp::{Identity, advance, stamp};
use crate::cluster::Cluster;
use crate::fault::Fault;
use crate::net::{Address, Pool, by_topic, index};
use crate::retry::Retry;

const REMEMBERED_BATCHES: usize = 5;
const ALL_REPLICAS: i16 = -1;

/// One partition's share of a transaction.
pub(super) struct Lane {
    pub(super) partition: TopicPartition,
    /// Those not yet acknowledged.
    batches: VecDeque<Batch>,
    /// The sequence of the first of them.
    pub(super) sequence: i32,
    /// How many of them are in flight.
    sent: usize,
    /// The offset after the last acknowledged record.
    pub(super) end: Option<Offset>,
    /// Lowered whenever the broker finds a batch too large.
    pub(super) limit_bytes: usize,
    /// Stops the lane until the next round.
    fault: Option<Fault>,
}

/// What all of a transaction's requests share.
pub(super) struct Delivery<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) pool: &'a Pool,
    pub(super) producer: Identity,
    pub(super) transactional_id: Option<TransactionalId>,
    pub(super) versions: RangeInclusive<i16>,
}

impl Delivery<'_> {
    /// Empties the lanes. Returns whether a request went unanswered, and so may yet arrive.
    pub(super) async fn run(&self, lanes: &mut [Lane]) -> Result<bool, Failure> {
        let mut retry = Retry::within(self.cluster.config.delivery_timeout);
        let mut has_strays = false;
        loop {
            let mut by_leader: BTreeMap<Address, Vec<&mut Lane>> = BTreeMap::new();
            for lane in lanes.iter_mut().filter(|lane| !lane.batches.is_empty()) {
                match self.cluster.leader(&lane.partition).await {
                    Ok(leader) => by_leader.entry(leader.broker).or_default().push(lane),
                    Err(fault) => lane.stop(fault)?,
                }
            }
            let pipelines = by_leader.iter_mut();
            try_join_all(pipelines.map(|(broker, lanes)| self.pipeline(broker, lanes))).await?;

            let mut stopped = None;
            for lane in lanes.iter_mut() {
                lane.sent = 0;
                if let Some(fault) = lane.fault.take() {
                    has_strays |= fault.is_indefinite();
                    if fault.code() != Some(Code::ConcurrentTransactions) {
                        self.cluster.doubt(&lane.partition.topic);
                    }
                    stopped = Some((&*lane, fault));
                }
            }
            let Some((lane, fault)) = stopped else {
                return Ok(has_strays);
            };
            if fault.code() != Some(Code::MessageTooLarge) {
                let paused = retry.after(fault).await;
                paused.map_err(|fault| lane.failure(fault))?;
            }
        }
    }

    /// Sends to one broker until each of its lanes is empty or stopped.
    async fn pipeline(&self, broker: &Address, lanes: &mut [&mut Lane]) -> Result<(), Failure> {
        let window = self
            .cluster
            .config
            .max_in_flight
            .clamp(1, REMEMBERED_BATCHES);
        let connection = match self.pool.get(broker).await {
            Ok(connection) => connection,
            Err(fault) => return lanes.iter_mut().try_for_each(|it| it.stop(fault.clone())),
        };
        let mut in_flight = VecDeque::new();
        loop {
            while in_flight.len() < window
                && let Some((request, carried)) = self.next_request(lanes)
            {
                let versions = self.versions.clone();
                let answer = connection.send_with(&request, versions, Default::default());
                in_flight.push_back((answer, carried));
                // Lets the request go out, and heartbeats too, before the next is compressed.
                tokio::task::yield_now().await;
            }
            let Some((answer, carried)) = in_flight.pop_front() else {
                return Ok(());
            };
            let response = answer.await;
            if response.is_err() {
                self.cluster.shun(broker);
            }
            for lane in carried {
                let lane = &mut *lanes[lane];
                let response = response.as_ref().map_err(Fault::clone);
                lane.settle(response.and_then(|it| base_offset(it, &lane.partition)))?;
            }
        }
    }

    /// A request with the next batch of as many lanes as fit, and which lanes those are.
    fn next_request(&self, lanes: &mut [&mut Lane]) -> Option<(ProduceRequest, Vec<usize>)> {
        let config = &self.cluster.config;
        let (mut carried, mut entries, mut size_bytes) = (Vec::new(), Vec::new(), 0);
        for (number, lane) in lanes.iter_mut().enumerate() {
            let Some((batch, sequence)) = lane.next_batch() else {
                continue;
            };
            size_bytes += batch.len_bytes();
            if size_bytes > config.max_request_bytes && !carried.is_empty() {
                break;
            }
            let is_transactional = self.transactional_id.is_some();
            let encoded = config.compression.encode(batch);
            let records = stamp(encoded, self.producer, sequence, is_transactional);
            let entry = PartitionProduceData::default().with_index(index(&lane.partition));
            lane.sent += 1;
            carried.push(number);
            entries.push((&lane.partition, entry.with_records(Some(records))));
        }
        let topics = by_topic(entries, |name, partitions| {
            let topic = TopicProduceData::default().with_name(name);
            topic.with_partition_data(partitions)
        });
        let request = ProduceRequest::default()
            .with_transactional_id(self.transactional_id.clone())
            .with_acks(ALL_REPLICAS)
            .with_timeout_ms(self.cluster.broker_timeout_ms())
            .with_topic_data(topics);
        (!carried.is_empty()).then_some((request, carried))
    }
}

impl Lane {
    pub(super) fn new(
        partition: TopicPartition,
        batches: Vec<Batch>,
        sequence: i32,
        limit_bytes: usize,
    ) -> Result<Self, Failure> {
        Ok(Self {
            partition,
            batches: pack(batches, limit_bytes)?,
            sequence,
            sent: 0,
            end: None,
            limit_bytes,
            fault: None,
        })
    }

    fn next_batch(&self) -> Option<(&Batch, i32)> {
        // A broker that has no record of this producer takes any sequence, so the second batch
        // could land after the first was refused.
        if self.fault.is_some() || (self.end.is_none() && self.sent > 0) {
            return None;
        }
        let ahead = self.batches.iter().take(self.sent).map(Batch::record_count);
        let sequence = advance(self.sequence, ahead.sum());
        Some((self.batches.get(self.sent)?, sequence))
    }

    /// Takes the answer for the first batch in flight. Those behind a fault are sent again.
    fn settle(&mut self, base_offset: Result<Offset, Fault>) -> Result<(), Failure> {
        if self.fault.is_some() {
            return Ok(());
        }
        match base_offset {
            Ok(base_offset) => {
                let records = self.batches.pop_front().map_or(0, |it| it.record_count());
                self.sent -= 1;
                self.sequence = advance(self.sequence, records);
                self.end = Some(base_offset + records as i64);
                Ok(())
            }
            Err(Fault::Code(Code::MessageTooLarge | Code::RecordListTooLarge, _)) => self.split(),
            Err(fault) => self.stop(fault),
        }
    }

    /// Asking for a topic's limit needs a right that writing does not, so it is found by trying.
    /// Sequences count records, so the batches behind this one keep theirs.
    fn split(&mut self) -> Result<(), Failure> {
        let Some(refused) = self.batches.pop_front() else {
            return Ok(());
        };
        let size_bytes = refused.len_bytes();
        if refused.record_count() == 1 {
            let action = format!("write a record of {size_bytes} bytes to {}", self.partition);
            return Err(Failure::new(action, Code::MessageTooLarge));
        }
        self.limit_bytes = self.limit_bytes.min(size_bytes / 2);
        for piece in pack(vec![refused], self.limit_bytes)?.into_iter().rev() {
            self.batches.push_front(piece);
        }
        self.fault = Some(Code::MessageTooLarge.into());
        Ok(())
    }

    fn stop(&mut self, fault: Fault) -> Result<(), Failure> {
        if !fault.is_transient() {
            return Err(self.failure(fault));
        }
        self.fault = Some(fault);
        Ok(())
    }

    fn failure(&self, fault: Fault) -> Failure {
        Failure::new(format_args!("write to {}", self.partition), fault)
    }
}

fn base_offset(response: &ProduceResponse, partition: &TopicPartition) -> Result<Offset, Fault> {
    let topics = response.responses.iter();
    let topics = topics.filter(|topic| topic.name.as_str() == &*partition.topic);
    let mut answers = topics.flat_map(|topic| &topic.partition_responses);
    let answer: &PartitionProduceResponse = answers
        .find(|answer| answer.index == index(partition))
        .ok_or_else(Fault::incomplete)?;
    let culprit = answer.record_errors.first();
    let message = culprit.and_then(|culprit| culprit.batch_index_error_message.as_ref());
    Fault::check_with(answer.error_code, message.or(answer.error_message.as_ref()))?;
    Ok(answer.base_offset)
}
