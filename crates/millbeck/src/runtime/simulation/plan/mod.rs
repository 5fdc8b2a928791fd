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
//! step lets them through under their own keys, and the model knows nothing of them. Some plans have
//! [another way](Closing) to move the clocks on.

mod calendar;
mod calls;
mod check;
mod expiry;
mod flow;
mod joins;
mod processors;
mod rankings;
mod streams;
mod tables;
mod windows;

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use millbeck_log::partition_for_key;

use self::check::Expected;
pub(super) use self::flow::Amount;
use self::flow::{Events, Flow, Order, Row, Rows};
use crate::{Builder, OnError, Settings, StoreOptions, Topology};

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
    ("step: calendar windows", calendar::days),
    ("step: processing time", calendar::processing_time),
    ("step: stream join", joins::inner),
    ("step: outer stream join", joins::outer),
    ("step: table lookup", joins::table),
    ("step: preloaded lookup", joins::preloaded),
    ("step: global lookup", joins::global),
    ("step: versioned lookup", joins::versioned),
    ("step: numbering processor", processors::numbering),
    ("step: batching processor", processors::batching),
    ("step: top of a stream", rankings::of_stream),
    ("step: time order", rankings::in_time_order),
    ("step: sums that restart", expiry::restarting_sums),
    ("step: sums that expire", expiry::expiring_sums),
    ("step: first in a period", expiry::first_in_period),
    ("step: repeats", expiry::repeats),
    ("step: async map", calls::map_async),
];

const TABLE_STEPS: &[Step<Rows>] = &[
    ("step: table filter", tables::filter),
    ("step: table aggregate", tables::regroup),
    ("step: table join", tables::join),
    ("step: foreign-key join", tables::join_foreign),
    ("step: suppress", tables::suppress),
    ("step: top of a table", rankings::of_table),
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

const LATE_TOPIC: &str = "late";
const DEAD_LETTER_TOPIC: &str = "dead";
/// A time that is centuries ahead of the wall clock.
const FUTURE_MS: i64 = 9_000_000_000_000;

/// What releases the results that are still held back when the input has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Closing {
    Closers,
    /// A timeout of so many milliseconds. All input is in the log beforehand, so none may be late.
    IdleTime(u64),
    /// `Runtime::close_windows`, on every instance.
    Command,
}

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
    pub(super) closing: Closing,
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
    /// Whether steps may hold back the clocks of the source's tasks. The model then cannot tell them.
    may_hold_source: bool,
    closing: Closing,
    /// The key and timestamp of each record that must reach the late topic, and the dead letters.
    late: Vec<(i64, i64)>,
    refused: Vec<(i64, i64)>,
    steps: Vec<(&'static str, String)>,
    topics: BTreeMap<String, u32>,
    preloaded: Vec<Input>,
    /// Each with the time at which it is sent, which its timestamp is not after.
    live: Vec<(i64, Input)>,
}

impl Plan {
    pub(super) fn draw(seed: u64) -> Self {
        let ((earlier, _), (mut draft, mut expected)) =
            (Draft::grow(seed, false), Draft::grow(seed, true));
        draft.live.sort_by_key(|(sent_ms, _)| *sent_ms);
        let mut rounds: Vec<Vec<_>> =
            vec![draft.live.into_iter().map(|(_, input)| input).collect()];
        let mut last_round = 0;
        match draft.closing {
            Closing::Closers => {
                last_round = expected.iter().fold(0, |last, it| it.rounds.max(last))
            }
            Closing::IdleTime(_) => draft.preloaded.extend(rounds.remove(0)),
            Closing::Command => {}
        }
        expected.push(Expected::copies(LATE_TOPIC, draft.late));
        expected.push(Expected::copies(DEAD_LETTER_TOPIC, draft.refused));
        for round in 1..=last_round {
            let closer = |key| Input::new("in", key, Some(round.into()), round_ms(round));
            rounds.push(closers().into_iter().map(closer).collect());
        }
        Self {
            versions: [earlier.builder, draft.builder].map(|builder| builder.build().unwrap()),
            steps: draft.steps,
            topics: draft.topics,
            preloaded: draft.preloaded,
            rounds,
            closing: draft.closing,
            expected,
        }
    }

    pub(super) fn configure(&self, settings: Settings) -> Settings {
        let settings = (settings.late_topic(LATE_TOPIC))
            .max_time_ahead(Duration::from_mins(1))
            .on_decoding_error(OnError::dead_letter(DEAD_LETTER_TOPIC));
        match self.closing {
            Closing::Closers => settings,
            Closing::IdleTime(ms) => settings.idle_timeout(Duration::from_millis(ms)),
            Closing::Command => settings.idle_timeout(Duration::MAX),
        }
    }

    /// It is longer than any wait for the wall clock that the plan or the settings ask for.
    pub(super) fn longest_wait_ms(&self) -> i64 {
        match self.closing {
            Closing::IdleTime(_) => round_ms(4),
            _ => 3000,
        }
    }
}

impl Draft {
    fn grow(seed: u64, is_later: bool) -> (Self, Vec<Expected>) {
        let mut random = Rng::with_seed(seed);
        let mut draft = Self {
            disorder_ms: random.choice([0, 4000, 15_000]).unwrap(),
            closing: match random.u32(0..10) {
                0 | 1 => Closing::IdleTime(random.choice([1, 150, 1500]).unwrap()),
                2 => Closing::Command,
                _ => Closing::Closers,
            },
            late: Vec::new(),
            refused: Vec::new(),
            may_hold_source: random.u32(0..3) == 0,
            random,
            builder: Builder::new(),
            name: String::new(),
            end_ms: START_MS,
            steps: Vec::new(),
            topics: ["spare", "unread", LATE_TOPIC, DEAD_LETTER_TOPIC]
                .map(|name| (name.to_owned(), 1))
                .into(),
            preloaded: Vec::new(),
            live: Vec::new(),
        };
        if is_later {
            draft.builder.stream::<i64, Amount>("spare").to("unread");
        }
        let mut source = draft.source();
        if draft.may_hold_source {
            source.order = Order::OfEachKey;
        }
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
                expected.push(draft.expect(kind, &below));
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
            if self.random.u32(0..50) == 0 {
                let input = Input::new("in", row.key, Some(row.amount), FUTURE_MS);
                self.live.push((self.end_ms, input));
                self.refused.push((row.key, FUTURE_MS));
            }
        }
        Events::of_source(self.builder.stream("in"), rows, partitions)
    }

    /// Sends rows to a topic that only the present step reads, and that gets no round of closers.
    fn own_source(&mut self, rows: Vec<Row>) -> Events {
        let (topic, partitions) = (format!("{}-in", self.name), self.partition_count());
        for (index, row) in (0..).zip(&rows) {
            let sent_ms = START_MS + (self.end_ms - START_MS) * index / rows.len() as i64;
            let input = Input::new(&topic, row.key, Some(row.amount), row.timestamp);
            self.live.push((sent_ms, input));
        }
        let stream = self.builder.stream(&*topic);
        self.topics.insert(topic, partitions);
        Events::of_source(stream, rows, partitions)
    }

    /// A step begins below an operator with its name, so no two steps' stores have the same one.
    fn add_step(&mut self, above: &Flow) -> Option<(&'static str, Flow)> {
        match above.clone() {
            Flow::Last(_) => None,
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
