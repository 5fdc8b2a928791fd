//! Comparing what was committed with the model.

use std::collections::BTreeMap;
use std::fmt::Debug;

use millbeck_log::RecordRef;

use super::super::world::World;
use super::flow::{Amount, Flow, LAST_ROUND, Order, Row};
use super::{Draft, Plan};
use crate::{Record, Topic};

/// What a topic must have in the end.
pub(super) struct Expected {
    /// What writes it.
    writer: &'static str,
    topic: String,
    /// How many rounds of closers that takes.
    pub(super) rounds: u32,
    contents: Contents,
}

enum Contents {
    /// Each of these once, with its timestamp.
    Records(Vec<Row>),
    /// And each key's in this order.
    RecordsInOrder(Vec<Row>),
    /// Updates that leave this table.
    Updates(BTreeMap<i64, i64>),
    /// Records that were set aside, each once. These are their keys and timestamps.
    Copies(Vec<(i64, i64)>),
}

impl Expected {
    pub(super) fn copies(topic: &str, mut records: Vec<(i64, i64)>) -> Self {
        records.sort_unstable();
        Self {
            writer: "the runtime",
            topic: topic.to_owned(),
            rounds: 0,
            contents: Contents::Copies(records),
        }
    }
}

impl Draft {
    /// Writes a flow to a topic.
    pub(super) fn expect(&mut self, step: &'static str, flow: &Flow) -> Expected {
        let topic = format!("{}-out", self.name);
        self.topics.insert(topic.clone(), 1);
        let (holds, contents) = match flow {
            Flow::Last(flow) => return self.expect(step, flow),
            Flow::Stream(events) => {
                events.stream.to(&*topic);
                let contents = match events.order {
                    Order::Unknown => Contents::Records(events.rows.clone()),
                    _ => Contents::RecordsInOrder(events.rows.clone()),
                };
                (events.holds, contents)
            }
            Flow::Table(rows) => {
                rows.table.to_stream().to(&*topic);
                (rows.holds, Contents::Updates(rows.rows.clone()))
            }
        };
        Expected {
            writer: step,
            topic,
            rounds: LAST_ROUND[holds],
            contents,
        }
    }
}

impl Plan {
    /// Says how the first step that is wrong differs from its model.
    pub(in crate::runtime::simulation) fn check(&self, world: &World) -> Result<(), String> {
        for Expected {
            writer,
            topic,
            contents,
            ..
        } in &self.expected
        {
            let batches = world.topics[&**topic].partitions[0].from(0);
            let records = batches.flat_map(|batch| batch.records());
            // Whatever has a closer's key begins with it.
            let records = records
                .map(Result::unwrap)
                .filter(|it| !matches!(it.key, Some([0x80..=0xff, ..])));
            contents.check(records).map_err(|how| {
                let Self { closing, steps, .. } = self;
                format!("{topic} ({writer}) {how}; it ends by {closing:?}, and has {steps:?}")
            })?;
        }
        Ok(())
    }
}

fn decode(raw: RecordRef<'_>) -> Record<i64, Option<Amount>> {
    Topic::new("").decode(raw).unwrap()
}

impl Contents {
    fn check<'a>(&self, records: impl Iterator<Item = RecordRef<'a>>) -> Result<(), String> {
        let mut expected = match self {
            Self::Records(rows) | Self::RecordsInOrder(rows) => rows.clone(),
            Self::Copies(copies) => {
                let key = |raw: &RecordRef<'_>| Some(i64::from_be_bytes(raw.key?.try_into().ok()?));
                let mut found: Vec<_> = records.map(|raw| (key(&raw), raw.timestamp)).collect();
                found.sort_unstable();
                return compare(
                    found,
                    copies
                        .iter()
                        .map(|&(key, time)| (Some(key), time))
                        .collect(),
                );
            }
            Self::Updates(rows) => {
                let last: BTreeMap<_, _> =
                    records.map(decode).map(|it| (it.key, it.value)).collect();
                let found = last.into_iter().filter_map(|(key, it)| Some((key, it?.0)));
                return compare(found.collect(), rows.clone().into_iter().collect());
            }
        };
        let row = |record: Record<i64, Option<Amount>>| Row {
            key: record.key,
            timestamp: record.timestamp,
            amount: record.value.expect("a stream has no nulls").0,
        };
        let mut found: Vec<_> = records.map(decode).map(row).collect();
        for rows in [&mut found, &mut expected] {
            match self {
                Self::RecordsInOrder(_) => rows.sort_by_key(|row| row.key),
                _ => rows.sort(),
            }
        }
        compare(found, expected)
    }
}

fn compare<T: PartialEq + Debug>(found: Vec<T>, mut missing: Vec<T>) -> Result<(), String> {
    if found == missing {
        return Ok(());
    }
    let (count, mut extra) = (missing.len(), Vec::new());
    for row in found {
        match missing.iter().position(|other| *other == row) {
            Some(index) => _ = missing.remove(index),
            None => extra.push(row),
        }
    }
    let some = |rows: &[T]| format!("{} {:?}", rows.len(), &rows[..rows.len().min(3)]);
    Err(match missing.is_empty() && extra.is_empty() {
        true => "has a key's records out of order".to_owned(),
        false => format!(
            "of {count} lacks {}, and has besides {}",
            some(&missing),
            some(&extra)
        ),
    })
}
