//! Fetch requests and their answers. In a session, each names only the partitions that have changed.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic, ForgottenTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use millbeck_log::{Error, Offset, TopicPartition};
use uuid::Uuid;

use super::chunk::Chunk;
use super::table::Key;
use crate::fault::Fault;
use crate::net::{index, millis, topic_name};

const READ_COMMITTED: i8 = 1;
const NO_SESSION: i32 = -1;
const NEW_SESSION: i32 = 0;

pub(super) struct Plan {
    pub(super) wanted: Vec<Wanted>,
    /// All of its readers have caught up.
    pub(super) is_held: bool,
    pub(super) wait: Duration,
    pub(super) min_bytes: usize,
    pub(super) max_bytes: usize,
}

pub(super) struct Wanted {
    pub(super) partition: TopicPartition,
    pub(super) ask: Ask,
    pub(super) readers: Vec<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Ask {
    pub(super) topic_id: u128,
    pub(super) leader_epoch: i32,
    pub(super) offset: Offset,
    pub(super) last_epoch: Option<i32>,
    pub(super) max_bytes: usize,
}

#[derive(Debug, Clone)]
pub(super) enum Answer {
    /// Nothing was learnt.
    Silent,
    Data(Ends, Option<Chunk>),
    Failed(Fault),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Ends {
    pub(super) high_watermark: Offset,
    /// The first offset of the oldest open transaction, if there is one.
    pub(super) stable: Offset,
}

pub(super) struct Session {
    id: i32,
    epoch: i32,
    /// What the broker remembers, and the ends that it last told.
    known: HashMap<TopicPartition, (Ask, Option<Ends>)>,
}

impl Wanted {
    pub(super) fn keys(&self) -> impl Iterator<Item = Key> {
        self.readers
            .iter()
            .map(|&number| (self.partition.clone(), number))
    }
}

impl Session {
    /// Brokers keep only so many sessions, so one is asked for only where it pays.
    pub(super) fn new(is_wanted: bool) -> Self {
        let epoch = if is_wanted { NEW_SESSION } else { NO_SESSION };
        Self {
            id: 0,
            epoch,
            known: HashMap::new(),
        }
    }

    /// The next request is a full one. It keeps the id, so that the broker closes the old session.
    pub(super) fn restart(&mut self) {
        self.epoch = self.epoch.min(NEW_SESSION);
        self.known.clear();
    }

    pub(super) fn request(&mut self, plan: &Plan) -> FetchRequest {
        let is_remade = |wanted: &Wanted| {
            let known = self.known.get(&wanted.partition);
            known.is_some_and(|(ask, _)| ask.topic_id != wanted.ask.topic_id)
        };
        if plan.wanted.iter().any(is_remade) {
            self.restart();
        }
        let kept: HashSet<_> = plan.wanted.iter().map(|wanted| &wanted.partition).collect();
        let dropped = self
            .known
            .extract_if(|partition, _| !kept.contains(partition));
        let forgotten = Vec::from_iter(dropped.map(|(partition, (ask, _))| {
            ForgottenTopic::default()
                .with_topic(topic_name(&partition.topic))
                .with_topic_id(Uuid::from_u128(ask.topic_id))
                .with_partitions(vec![index(&partition)])
        }));
        let mut topics: Vec<FetchTopic> = Vec::new();
        for Wanted { partition, ask, .. } in &plan.wanted {
            match self.known.get_mut(partition) {
                Some((known, _)) if known == ask => continue,
                Some((known, _)) => *known = *ask,
                None => drop(self.known.insert(partition.clone(), (*ask, None))),
            }
            let entry = FetchPartition::default()
                .with_partition(index(partition))
                .with_current_leader_epoch(ask.leader_epoch)
                .with_fetch_offset(ask.offset)
                .with_last_fetched_epoch(ask.last_epoch.unwrap_or(-1))
                .with_partition_max_bytes(ask.max_bytes as i32);
            match topics
                .last_mut()
                .filter(|last| last.topic.as_str() == &*partition.topic)
            {
                Some(last) => last.partitions.push(entry),
                None => topics.push(
                    FetchTopic::default()
                        .with_topic(topic_name(&partition.topic))
                        .with_topic_id(Uuid::from_u128(ask.topic_id))
                        .with_partitions(vec![entry]),
                ),
            }
        }
        FetchRequest::default()
            .with_max_wait_ms(millis(plan.wait))
            .with_min_bytes(plan.min_bytes as i32)
            .with_max_bytes(plan.max_bytes as i32)
            .with_isolation_level(READ_COMMITTED)
            .with_session_id(self.id)
            .with_session_epoch(self.epoch)
            .with_topics(topics)
            .with_forgotten_topics_data(forgotten)
    }

    /// An answer for each of the plan's partitions, from a response that has no error of its own.
    pub(super) fn answers(&mut self, plan: &Plan, response: &FetchResponse) -> Vec<Answer> {
        // A response has either names or ids, by its version.
        let (mut found, mut answer_bytes) = (HashMap::new(), 0);
        for topic in &response.responses {
            for data in &topic.partitions {
                found.insert(
                    (
                        topic.topic.as_str(),
                        topic.topic_id.as_u128(),
                        data.partition_index,
                    ),
                    data,
                );
                answer_bytes += data.records.as_ref().map_or(0, |records| records.len());
            }
        }
        // Over a quota, a broker answers with nothing, which does not mean that nothing has changed.
        let is_withheld = found.is_empty() && response.throttle_time_ms > 0;
        let answers = Vec::from_iter(plan.wanted.iter().map(|wanted| {
            let (partition, number) = (&wanted.partition, index(&wanted.partition));
            let data = found.get(&("", wanted.ask.topic_id, number));
            let data = data.or_else(|| found.get(&(&*partition.topic, 0, number)));
            let (_, ends) = self.known.get_mut(partition).expect("it was asked for");
            match (data, *ends) {
                (Some(data), _) => {
                    let answer = read(wanted, data, answer_bytes).unwrap_or_else(Answer::Failed);
                    *ends = if let Answer::Data(told, _) = &answer {
                        Some(*told)
                    } else {
                        None
                    };
                    answer
                }
                (None, _) if is_withheld => Answer::Silent,
                (None, Some(ends)) => Answer::Data(ends, None),
                (None, None) => Answer::Failed(Fault::incomplete()),
            }
        }));
        self.id = response.session_id;
        match self.id {
            0 => self.restart(),
            _ => self.epoch = self.epoch.checked_add(1).unwrap_or(1),
        }
        answers
    }
}

fn read(wanted: &Wanted, data: &PartitionData, answer_bytes: usize) -> Result<Answer, Fault> {
    Fault::check(data.error_code)?;
    let (partition, offset) = (|| wanted.partition.clone(), wanted.ask.offset);
    if let lost_from @ 0.. = data.diverging_epoch.end_offset {
        let partition = partition();
        return Err(Error::Truncated {
            partition,
            offset,
            lost_from,
        }
        .into());
    }
    let ends = Ends {
        high_watermark: data.high_watermark,
        stable: if data.last_stable_offset < 0 {
            data.high_watermark
        } else {
            data.last_stable_offset
        },
    };
    let aborts = data.aborted_transactions.iter().flatten();
    let aborts = aborts.map(|abort| (abort.first_offset, abort.producer_id.0));
    let chunk = Chunk::new(
        data.records.clone().unwrap_or_default(),
        aborts.collect(),
        answer_bytes,
    );
    let unreadable = |reason| Error::Unreadable {
        partition: partition(),
        offset,
        reason,
    };
    Ok(Answer::Data(ends, chunk.map_err(unreadable)?))
}
