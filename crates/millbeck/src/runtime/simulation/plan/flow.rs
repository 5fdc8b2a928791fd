//! A stream or a table of a plan, together with its model and what is known of its order and times.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Draft, round_ms};
use crate::{BoxError, Data, Stream, Table};

/// The values of all flows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::runtime::simulation) struct Amount(pub(in crate::runtime::simulation) i64);

impl Data for Amount {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Data::encode(&self.0, out)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        <i64 as Data>::decode(bytes).map(Self)
    }

    /// So that a few rows are enough to exceed a budget.
    fn heap_bytes(&self) -> Option<usize> {
        Some(12 << 10)
    }
}

/// An amount that depends on both, and on which is which.
pub(super) fn mix(left: i64, right: i64) -> i64 {
    (left * 31 + right * 7 + 1).rem_euclid(1_000_003)
}

pub(super) fn add(_: &i64, amount: &Amount, sum: &mut Amount) {
    sum.0 += amount.0;
}

pub(super) fn merge(key: &i64, sum: &mut Amount, part: &Amount) {
    add(key, part, sum);
}

pub(super) fn duration(ms: i64) -> Duration {
    Duration::from_millis(ms.unsigned_abs())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Row {
    pub(super) key: i64,
    pub(super) timestamp: i64,
    pub(super) amount: i64,
}

/// How far the order of a stream's records is that of its model.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Order {
    Unknown,
    OfEachKey,
    /// They are still in the source's tasks, under the source's keys.
    OfSource,
}

#[derive(Clone)]
pub(super) struct Events {
    pub(super) stream: Stream<i64, Amount>,
    pub(super) rows: Vec<Row>,
    pub(super) order: Order,
    pub(super) has_new_key: bool,
    /// No record is later than it was in the source, and so a shuffle must not make it late.
    pub(super) is_punctual: bool,
    /// How many of the steps above hold records back until time moves on.
    pub(super) holds: usize,
    pub(super) partitions: u32,
}

#[derive(Clone)]
pub(super) struct Rows {
    pub(super) table: Table<i64, Amount>,
    /// As it is in the end.
    pub(super) rows: BTreeMap<i64, i64>,
    pub(super) holds: usize,
    pub(super) partitions: u32,
}

#[derive(Clone)]
pub(super) enum Flow {
    Stream(Events),
    Table(Rows),
    /// It is checked, and gets no further step.
    Last(Box<Flow>),
}

impl Flow {
    pub(super) fn last(self) -> Self {
        Self::Last(Box::new(self))
    }
}

/// The round of closers by which all records have passed, for each count of steps that hold them. The
/// first such step holds the closers too, for one round.
pub(super) const LAST_ROUND: [u32; 3] = [0, 1, 3];

/// The count below one more step that holds records back, if there may be one.
pub(super) fn one_more_hold(holds: usize) -> Option<usize> {
    Some(holds + 1).filter(|&holds| holds < LAST_ROUND.len())
}

impl Events {
    pub(super) fn of_source(stream: Stream<i64, Amount>, rows: Vec<Row>, partitions: u32) -> Self {
        Self {
            stream,
            rows,
            order: Order::OfSource,
            has_new_key: false,
            is_punctual: true,
            holds: 0,
            partitions,
        }
    }

    /// The least grace with which no record may be dropped.
    pub(super) fn grace_ms(&self, draft: &Draft) -> i64 {
        match self.is_punctual {
            true => draft.disorder_ms,
            false => round_ms(LAST_ROUND[self.holds]),
        }
    }

    /// With all records of a key in one task, as a processor needs them.
    pub(super) fn by_key(&self) -> Stream<i64, Amount> {
        match self.has_new_key {
            true => self.stream.repartition(None),
            false => self.stream.clone(),
        }
    }

    /// Below a step that keeps each record's key, time and place in the order.
    pub(super) fn then(self, stream: Stream<i64, Amount>, rows: Vec<Row>) -> Self {
        Self {
            stream,
            rows,
            ..self
        }
    }

    /// Below a step whose results come in any order, and at any time.
    pub(super) fn scrambled(self, stream: Stream<i64, Amount>, rows: Vec<Row>) -> Self {
        Self {
            order: Order::Unknown,
            is_punctual: false,
            ..self.then(stream, rows)
        }
    }

    pub(super) fn into_table(self, table: Table<i64, Amount>, rows: BTreeMap<i64, i64>) -> Flow {
        Flow::Table(Rows {
            table,
            rows,
            holds: self.holds,
            partitions: self.partitions,
        })
    }
}

impl Rows {
    pub(super) fn then(self, table: Table<i64, Amount>, rows: BTreeMap<i64, i64>) -> Flow {
        Flow::Table(Self {
            table,
            rows,
            ..self
        })
    }
}

pub(super) fn sums(amounts: impl IntoIterator<Item = (i64, i64)>) -> BTreeMap<i64, i64> {
    let mut sums = BTreeMap::new();
    for (key, amount) in amounts {
        *sums.entry(key).or_default() += amount;
    }
    sums
}
