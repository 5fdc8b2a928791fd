//! Random steps, and what a log shows after them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::task::{Poll, Waker};

use fastrand::Rng;

use crate::{
    Batch, BatchBuilder, Log, Offset, Position, RawHeaders, Result, TopicPartition, TopicSpec,
    Transaction, Writer,
};

pub(super) const GROUP: &str = "group";
const COMPACTED: &str = "compacted";
pub(super) const EXPIRING: &str = "expiring";

pub(super) enum Step {
    CreateTopic(&'static str),
    DeleteTopic(&'static str),
    Commit {
        batches: Vec<(TopicPartition, Batch)>,
        positions: Vec<(TopicPartition, Position)>,
        trims: Vec<(TopicPartition, Offset)>,
    },
    Clean,
}

impl Step {
    pub(super) fn random(model: &dyn Log, rng: &mut Rng) -> Self {
        let topic = [COMPACTED, EXPIRING, "plain"][rng.usize(..3)];
        match rng.u8(..40) {
            _ if model.topic(topic).unwrap().is_none() => Self::CreateTopic(topic),
            0 => Self::DeleteTopic(topic),
            1..8 => Self::Clean,
            _ => Self::random_commit(model, rng),
        }
    }

    fn random_commit(model: &dyn Log, rng: &mut Rng) -> Self {
        let (mut batches, mut positions, mut trims) = (Vec::new(), Vec::new(), Vec::new());
        for partition in partitions(model) {
            for _ in 0..rng.u8(..3) {
                batches.push((partition.clone(), random_batch(rng)));
            }
            let Range { start, end } = model.offsets(&partition).unwrap();
            if rng.bool() {
                let position = Position {
                    offset: rng.i64(start..=end),
                    metadata: vec![rng.u8(..)],
                };
                positions.push((partition.clone(), position));
            }
            if rng.u8(..10) == 0 {
                trims.push((partition, rng.i64(start..=end)));
            }
        }
        Self::Commit {
            batches,
            positions,
            trims,
        }
    }

    /// Cleaning is left to the caller, since the model has none.
    pub(super) fn apply(&self, log: &dyn Log, member: &dyn Writer) -> Result<()> {
        match self {
            Self::CreateTopic(name) => {
                let spec = TopicSpec::new(2)
                    .set(
                        "cleanup.policy",
                        if *name == COMPACTED {
                            "compact"
                        } else {
                            "delete"
                        },
                    )
                    .set("retention.ms", if *name == EXPIRING { 10 } else { -1 })
                    .set("max.compaction.lag.ms", 40)
                    .set("segment.bytes", 900)
                    .set("min.cleanable.dirty.ratio", 0.1)
                    .set("delete.retention.ms", 0);
                log.create_topic(name, &spec).map(drop)
            }
            Self::DeleteTopic(name) => log.delete_topic(name),
            Self::Commit {
                batches,
                positions,
                trims,
            } => {
                let (batches, positions, trims) =
                    (batches.clone(), positions.clone(), trims.clone());
                member
                    .commit(Transaction {
                        batches,
                        positions,
                        trims,
                    })
                    .wait()
                    .map(drop)
            }
            Self::Clean => Ok(()),
        }
    }
}

pub(super) fn random_batch(rng: &mut Rng) -> Batch {
    let mut builder = BatchBuilder::new();
    for _ in 0..rng.u8(1..5) {
        let value = vec![rng.u8(..); rng.usize(..60)];
        let value = (rng.u8(..5) > 0).then_some(&value[..]);
        builder
            .push(0, Some(&[rng.u8(..8)]), value, RawHeaders::NONE)
            .unwrap();
    }
    builder.finish()
}

pub(super) fn partitions(log: &dyn Log) -> Vec<TopicPartition> {
    let both = |name: String| [0, 1].map(|number| TopicPartition::new(&*name, number));
    log.topic_names()
        .unwrap()
        .into_iter()
        .flat_map(both)
        .collect()
}

/// All that cleaning must preserve: a plain topic's records, and a compacted topic's live ones.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct View {
    offsets: Vec<(TopicPartition, Range<Offset>)>,
    records: Vec<Vec<(Offset, Option<Vec<u8>>)>>,
    positions: BTreeMap<TopicPartition, Position>,
}

impl View {
    pub(super) fn of(log: &dyn Log) -> Self {
        let (mut offsets, mut records) = (Vec::new(), Vec::new());
        for partition in partitions(log) {
            let range = log.offsets(&partition).unwrap();
            records.push(lasting_records(log, &partition, range.start));
            offsets.push((partition, range));
        }
        Self {
            offsets,
            records,
            positions: log.positions(GROUP).unwrap(),
        }
    }
}

fn lasting_records(
    log: &dyn Log,
    partition: &TopicPartition,
    start: Offset,
) -> Vec<(Offset, Option<Vec<u8>>)> {
    let is_compacted = &*partition.topic == COMPACTED;
    let mut latest = BTreeMap::new();
    let mut reader = log.reader(partition, start).unwrap();
    while let Poll::Ready(fetched) = reader.poll_fetch(500, Waker::noop()) {
        let batches = fetched.unwrap().batches;
        if batches.is_empty() {
            break;
        }
        let records = batches.iter().flat_map(Batch::records).map(Result::unwrap);
        for record in records.filter(|record| record.offset >= start) {
            let identity = (
                record.key.map(<[u8]>::to_vec),
                (!is_compacted).then_some(record.offset),
            );
            latest.insert(identity, (record.offset, record.value.map(<[u8]>::to_vec)));
        }
    }
    latest
        .into_values()
        .filter(|(_, value)| value.is_some() || !is_compacted)
        .collect()
}
