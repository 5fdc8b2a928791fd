//! A random topology, its input, and what must come out of it.
//!
//! It is a tree of *steps*. Each adds operators below a [flow](flow) of the tree, and does the same to
//! that flow's model, which is a plain list or map. Every flow is written to a topic, and checked. To
//! add an operator, write such a function and list it in [`STREAM_STEPS`] or [`TABLE_STEPS`].
//!
//! A step must give one result however the tasks interleave. So aggregates are sums, tables that a
//! stream looks up are loaded first, and a grace is as long as the flow says it has to be.
//!
//! Negative keys are *closers*. They come in rounds after all other input, to move every clock on. Each
//! step lets them through under their own keys, and the model knows nothing of them.

mod check;
mod flow;
mod joins;
mod processors;
mod streams;
mod tables;
mod windows;

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck_log::partition_for_key;

use self::check::Expected;
pub(super) use self::flow::Amount;
use self::flow::{Events, Flow, Order, Row, Rows};
use crate::{Builder, StoreOptions, Topology};

/// It returns nothing if it does not suit the flow, and has then added no operator.
type Step<Above> = (&'static str, fn(&mut Draft, Above) -> Option<Flow>);

const STREAM_STEPS: &[Step<Events>] = &[
    ("step: filter", streams::filter),
    ("step: flat map", streams::flat_map),
    ("step: split and merge", streams::split_and_merge),
    ("step: new key", streams::select_key),
    ("step: repartition", streams::repartition),
    ("step: aggregate", streams::aggregate),
    ("step: cogroup", streams::cogroup),
    ("step: to table", streams::to_table),
    ("step: time windows", windows::by_time),
    ("step: sliding windows", windows::sliding),
    ("step: sessions", windows::sessions),
    ("step: stream join", joins::inner),
    ("step: outer stream join", joins::outer),
    ("step: table lookup", joins::table),
    ("step: global lookup", joins::global),
    ("step: versioned lookup", joins::versioned),
    ("step: numbering processor", processors::numbering),
    ("step: batching processor", processors::batching),
];

const TABLE_STEPS: &[Step<Rows>] = &[
    ("step: table filter", tables::filter),
    ("step: table aggregate", tables::regroup),
    ("step: table join", tables::join),
    ("step: foreign-key join", tables::join_foreign),
    ("step: suppress", tables::suppress),
];

pub(super) fn step_names() -> impl Iterator<Item = &'static str> {
    (STREAM_STEPS.iter().map(|step| step.0)).chain(TABLE_STEPS.iter().map(|step| step.0))
}

/// Streams have the keys below this.
const KEYS: i64 = 16;
const MAX_PARTITIONS: u32 = 3;
/// A flow with more records than this gets no further step.
const MAX_RECORDS: usize = 200;
/// The input's times begin here, and span enough for stores to drop segments.
const START_MS: i64 = 100_000;

/// The time of a round of closers. That of round 0 is after all other input.
fn round_ms(round: u32) -> i64 {
    2_000_000 * 4_i64.pow(round)
}

/// Keys that reach every partition, however many there are.
fn closers() -> Vec<i64> {
    let first_in = |partition, count| {
        let is_in = |key: &i64| partition_for_key(&key.to_be_bytes(), count) == partition;
        (1..).map(|key: i64| -key).find(is_in).unwrap()
    };
    let counts = 1..=MAX_PARTITIONS;
    let keys = counts.flat_map(|count| (0..count).map(move |index| first_in(index, count)));
    let mut keys: Vec<_> = keys.collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

pub(super) struct Input {
    pub(super) topic: String,
    pub(super) key: i64,
    pub(super) amount: Option<i64>,
    pub(super) timestamp: i64,
}

impl Input {
    fn new(topic: &str, key: i64, amount: Option<i64>, timestamp: i64) -> Self {
        Self {
            topic: topic.to_owned(),
            key,
            amount,
            timestamp,
        }
    }
}

pub(super) struct Plan {
    /// The second has one more filter, and a sub-topology that renumbers the others.
    pub(super) versions: [Topology; 2],
    /// Each step's kind, and where it is.
    pub(super) steps: Vec<(&'static str, String)>,
    /// The sources and sinks, with their counts of partitions.
    pub(super) topics: BTreeMap<String, u32>,
    /// What is in the log before anything starts.
    pub(super) preloaded: Vec<Input>,
    /// The input, and then each round of closers. Each waits until all before it has been processed.
    pub(super) rounds: Vec<Vec<Input>>,
    expected: Vec<Expected>,
}

/// A plan while it is being drawn.
struct Draft {
    random: Rng,
    builder: Builder,
    /// That of the step which is being added, for its stores and topics.
    name: String,
    /// How far a record of the source may be behind an earlier one.
    disorder_ms: i64,
    end_ms: i64,
    steps: Vec<(&'static str, String)>,
    topics: BTreeMap<String, u32>,
    preloaded: Vec<Input>,
    /// Each with the time at which it is sent, which its timestamp is not after.
    live: Vec<(i64, Input)>,
}

impl Plan {
    pub(super) fn draw(seed: u64) -> Self {
        let ((earlier, _), (mut draft, expected)) =
            (Draft::grow(seed, false), Draft::grow(seed, true));
        draft.live.sort_by_key(|(sent_ms, _)| *sent_ms);
        let mut rounds = vec![draft.live.into_iter().map(|(_, input)| input).collect()];
        for round in 1..=expected.iter().map(|it| it.rounds).max().unwrap_or(0) {
            let closer = |key| Input::new("in", key, Some(round.into()), round_ms(round));
            rounds.push(closers().into_iter().map(closer).collect());
        }
        Self {
            versions: [earlier.builder, draft.builder].map(|builder| builder.build().unwrap()),
            steps: draft.steps,
            topics: draft.topics,
            preloaded: draft.preloaded,
            rounds,
            expected,
        }
    }
}

impl Draft {
    fn grow(seed: u64, is_later: bool) -> (Self, Vec<Expected>) {
        let mut random = Rng::with_seed(seed);
        let mut draft = Self {
            disorder_ms: random.choice([0, 4000, 15_000]).unwrap(),
            random,
            builder: Builder::new(),
            name: String::new(),
            end_ms: START_MS,
            steps: Vec::new(),
            topics: [("spare".to_owned(), 1), ("unread".to_owned(), 1)].into(),
            preloaded: Vec::new(),
            live: Vec::new(),
        };
        if is_later {
            draft.builder.stream::<i64, Amount>("spare").to("unread");
        }
        let mut source = draft.source();
        if is_later {
            source.stream = source.stream.filter(|_, _| true);
        }
        // Half begin with a shuffle, since most that can go wrong is behind one.
        let root = match draft.random.bool() {
            true => (
                "a new key",
                streams::select_key(&mut draft, source).unwrap(),
            ),
            false => ("the source", Flow::Stream(source)),
        };
        let (mut flows, mut expected) = (vec![(root.0.to_owned(), root.1)], Vec::new());
        let count = draft.random.usize(2..=5);
        for attempt in 0..30 {
            let last = flows.len() - 1;
            let index = draft.random.usize(0..=3 * last).min(last);
            let (above, flow) = &flows[index];
            draft.name = format!("s{attempt}");
            if let Some((kind, below)) = draft.add_step(flow) {
                (draft.steps).push((kind, format!("{} below {above}", draft.name)));
                expected.push(draft.expect(&below));
                flows.push((draft.name.clone(), below));
            }
            if expected.len() == count {
                break;
            }
        }
        (draft, expected)
    }

    fn source(&mut self) -> Events {
        let (partitions, keys) = (self.partition_count(), self.random.i64(3..=KEYS));
        self.topics.insert("in".to_owned(), partitions);
        let mut rows = Vec::new();
        for _ in 0..self.random.usize(30..100) {
            // Round times meet the edges of windows.
            self.end_ms += self.random.i64(0..=10) * 1000;
            let row = Row {
                key: self.random.i64(0..keys),
                amount: self.random.i64(1..1000),
                timestamp: self.end_ms - self.random.i64(0..=self.disorder_ms / 1000) * 1000,
            };
            let input = Input::new("in", row.key, Some(row.amount), row.timestamp);
            self.live.push((self.end_ms, input));
            rows.push(row);
        }
        Events {
            stream: self.builder.stream("in"),
            rows,
            order: Order::OfSource,
            has_new_key: false,
            is_punctual: true,
            holds: 0,
            partitions,
        }
    }

    /// A step begins below an operator with its name, so no two steps' stores have the same one.
    fn add_step(&mut self, above: &Flow) -> Option<(&'static str, Flow)> {
        match above.clone() {
            Flow::Stream(events) if events.rows.len() > MAX_RECORDS => None,
            Flow::Stream(mut events) => {
                let (kind, step) = self.random.choice(STREAM_STEPS)?;
                events.stream = events.stream.filter(|_, _| true).named(&self.name);
                Some((*kind, step(self, events)?))
            }
            Flow::Table(mut rows) => {
                let (kind, step) = self.random.choice(TABLE_STEPS)?;
                rows.table = rows.table.filter(|_, _| true).named(&self.name);
                Some((*kind, step(self, rows)?))
            }
        }
    }

    fn partition_count(&mut self) -> u32 {
        self.random.u32(1..=MAX_PARTITIONS + 1).min(MAX_PARTITIONS)
    }

    fn store_options<V: 'static>(&mut self) -> StoreOptions<V> {
        match self.random.u32(0..5) {
            0 => StoreOptions::default().in_memory(),
            _ => StoreOptions::default(),
        }
    }

    /// Makes a topic for a table of the step's own, with a row for each closer. Returns its name, and
    /// updates and deletions of these keys, at times that rise from 1 to `end_ms`.
    fn table_topic(&mut self, partitions: u32, keys: &[i64], end_ms: i64) -> (String, Vec<Input>) {
        let topic = format!("{}-table", self.name);
        self.topics.insert(topic.clone(), partitions);
        let closers = closers().into_iter();
        (self.preloaded).extend(closers.map(|key| Input::new(&topic, key, Some(0), 0)));
        let count = self.random.i64(10..40);
        let update = |number| {
            let amount = Some(self.random.i64(1..1000)).filter(|amount| amount % 4 > 0);
            let key = keys[self.random.usize(..keys.len())];
            Input::new(&topic, key, amount, end_ms * number / count)
        };
        let updates = (1..=count).map(update).collect();
        (topic, updates)
    }
}

/// The table that some updates leave.
fn latest<'a>(updates: impl IntoIterator<Item = &'a Input>) -> BTreeMap<i64, i64> {
    let last: BTreeMap<_, _> = (updates.into_iter())
        .map(|it| (it.key, it.amount))
        .collect();
    (last.into_iter())
        .filter_map(|(key, amount)| Some((key, amount?)))
        .collect()
}
