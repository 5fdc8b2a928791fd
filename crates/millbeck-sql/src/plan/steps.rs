//! A continuous query as a tree of steps, with every name resolved and every expression compiled.
//!
//! Between steps a record is a key, as bytes in a known format, and a flat row that holds only the
//! columns which the query uses.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use millbeck_formats::{Field, Format};

pub(crate) use super::members::Members;
pub(crate) use super::ranking::TopN;
pub(crate) use super::running::{Running, RunningCall};
use crate::catalog::{Column, KeyWindow, Lifetime, RecordPart, Source};
use crate::expr::{Aggregate, Compiled};
use crate::syntax::ast::{JoinKind, SourceKind, WindowShape, ZoneName};

/// A continuous query.
#[derive(Debug)]
#[non_exhaustive]
pub struct QueryPlan {
    /// The last step.
    pub(crate) root: Node,
    /// The window in the result's keys.
    pub(crate) window: Option<KeyWindow>,
    /// That of the stream or table that it writes.
    pub(crate) lifetime: Lifetime,
    /// Whether the result is a stream or a table.
    pub kind: SourceKind,
    /// Set if the query has a window, and its rows' times come from no column.
    pub untimed_window: Option<UntimedWindow>,
}

impl QueryPlan {
    pub(super) fn new(mut root: Node) -> Self {
        root.untangle();
        Self {
            window: root.key.window,
            lifetime: Lifetime::default(),
            kind: root.kind,
            untimed_window: None,
            root,
        }
    }

    /// The plan that reads a source's value columns, and does nothing more.
    pub(crate) fn whole(source: &Arc<Source>) -> Self {
        Self::new(Node::scan(Scan {
            source: Arc::clone(source),
            columns: source.value_columns().collect(),
        }))
    }

    /// The streams and tables that it reads, from the left.
    pub fn sources(&self) -> impl Iterator<Item = &Arc<Source>> {
        self.steps().filter_map(|step| match step {
            Step::Scan(scan) => Some(&scan.source),
            _ => None,
        })
    }

    /// The source after `FROM`, from which a sink inherits.
    pub(crate) fn leftmost(&self) -> &Arc<Source> {
        &self.root.leftmost().source
    }

    /// Whether rows pass through a repartition topic. A foreign-key join's own topics do not count.
    pub fn shuffles(&self) -> bool {
        self.root.nodes().into_iter().any(Node::shuffles)
    }

    /// The stream that its first `WINDOW` is over.
    pub(super) fn windowed_stream(&self) -> Option<&Arc<Source>> {
        let has_window = |node: &&Node| match &node.step {
            Step::Aggregate(step) => step.window.is_some_and(|it| !it.by_processing_time),
            _ => false,
        };
        Some(
            &self
                .root
                .nodes()
                .into_iter()
                .find(has_window)?
                .leftmost()
                .source,
        )
    }

    pub(crate) fn window_clause(&self) -> Option<Window> {
        self.steps().find_map(|step| match step {
            Step::Aggregate(aggregation) => aggregation.window,
            _ => None,
        })
    }

    /// Whether `PARTITION BY` gives it a new key.
    pub(crate) fn has_partition_by(&self) -> bool {
        self.steps()
            .any(|step| matches!(step, Step::PartitionBy(_)))
    }

    /// Whether it has `PARTITION BY NULL`, or a subquery that leaves its key out, and no later key.
    pub(crate) fn drops_key(&self) -> bool {
        self.root.key.part.columns.is_empty() && self.has_partition_by()
    }

    /// Has a key that the query computes encoded once, in the format that it is written in.
    pub(crate) fn write_keys_as(&mut self, part: &RecordPart) {
        self.root.write_keys_as(part);
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.root.nodes().into_iter().map(|node| &node.step)
    }
}

/// A window over a stream that has no `TIMESTAMP` property.
#[derive(Debug, Clone)]
pub struct UntimedWindow {
    /// The declared stream that the rows first came from.
    pub stream: Arc<Source>,
    /// A `TIMESTAMP` column of it, if it has one.
    pub suggestion: Option<String>,
}

/// A step, the steps that feed it, and what it gives.
#[derive(Debug)]
pub(crate) struct Node {
    pub step: Step,
    /// None for a scan, left and right for a join, the parts of a union, and otherwise one.
    pub inputs: Vec<Node>,
    pub kind: SourceKind,
    pub key: KeyLayout,
    /// How many columns its rows have.
    pub width: usize,
    /// The step's expressions as SQL, for `EXPLAIN` and for comparing plans.
    pub text: String,
}

#[derive(Debug)]
pub(crate) enum Step {
    Scan(Scan),
    /// Brings one side of a join to the partitions of the other.
    Shuffle(Arc<Shuffle>),
    /// Appends the right input's columns to the left's.
    Join(Join),
    /// Appends the key's columns.
    ReadKey,
    /// Appends `WINDOWSTART` or `WINDOWEND`, from the key.
    ReadBound(Column),
    /// Appends a stream's `ROWTIME`.
    ReadTime,
    /// Gives the rows of all inputs.
    Union,
    Filter(Compiled),
    /// Gives a stream a new key. The sink places each record by it, so this needs no shuffle.
    PartitionBy(Arc<PartitionBy>),
    /// Appends an item of each of these arrays, giving a row for each item of the longest.
    Explode(Arc<[Compiled]>),
    Aggregate(Arc<Aggregation>),
    TopN(Arc<TopN>),
    Running(Arc<Running>),
    Project(Vec<Compiled>),
}

impl Node {
    pub(super) fn scan(scan: Scan) -> Self {
        Self {
            inputs: Vec::new(),
            kind: scan.source.kind,
            key: KeyLayout::of(&scan.source),
            width: scan.columns.len(),
            text: String::new(),
            step: Step::Scan(scan),
        }
    }

    /// Adds a step that changes nothing about the records' shape, until the caller says otherwise.
    pub(super) fn then(self, step: Step, text: String) -> Self {
        Self {
            step,
            kind: self.kind,
            key: self.key.clone(),
            width: self.width,
            text,
            inputs: vec![self],
        }
    }

    /// Whether it makes at most one row from each, and stores nothing.
    pub(super) fn is_row_step(&self) -> bool {
        matches!(
            self.step,
            Step::ReadKey | Step::ReadBound(_) | Step::Filter(_) | Step::Project(_)
        )
    }

    /// The nearest step that is no row step, from this one towards the sources.
    pub(super) fn under_row_steps(&self) -> &Self {
        match self.is_row_step() {
            true => self.input().under_row_steps(),
            false => self,
        }
    }

    /// Whether pull queries can read its own store. A ranking's windows cannot be looked up in every
    /// kind of store.
    pub(crate) fn serves_pull_queries(&self) -> bool {
        match self.step {
            Step::Aggregate(_) => true,
            Step::TopN(_) => self.key.window.is_none(),
            _ => false,
        }
    }

    /// The only input, or a join's left one.
    pub(crate) fn input(&self) -> &Self {
        &self.inputs[0]
    }

    pub(crate) fn leftmost(&self) -> &Scan {
        match &self.step {
            Step::Scan(scan) => scan,
            _ => self.input().leftmost(),
        }
    }

    /// Whether its rows come from a repartition topic of its own.
    pub(super) fn shuffles(&self) -> bool {
        match &self.step {
            Step::Shuffle(_) => true,
            Step::Aggregate(aggregation) => aggregation.shuffles,
            Step::TopN(step) => step.shuffles,
            Step::Running(step) => step.shuffles,
            Step::Union => self.kind == SourceKind::Table,
            _ => false,
        }
    }

    /// All steps up to this one, each after its inputs.
    pub(crate) fn nodes(&self) -> Vec<&Self> {
        let inputs = self.inputs.iter().flat_map(Self::nodes);
        inputs.chain([self]).collect()
    }

    fn write_keys_as(&mut self, part: &RecordPart) {
        if self.key.origin != KeyOrigin::Computed {
            return;
        }
        self.key.part = part.internal();
        let sharing_key = match &self.step {
            Step::Shuffle(_) | Step::PartitionBy(_) => 0,
            Step::Aggregate(aggregation) if aggregation.shuffles => 0,
            Step::TopN(step) if step.shuffles => 0,
            Step::Join(join)
                if matches!(
                    join.method,
                    JoinMethod::ForeignKey(_) | JoinMethod::Global(_)
                ) =>
            {
                1
            }
            _ => self.inputs.len(),
        };
        for input in &mut self.inputs[..sharing_key] {
            input.write_keys_as(part);
        }
    }
}

/// How the keys after some step are written.
#[derive(Debug, Clone)]
pub(crate) struct KeyLayout {
    pub part: RecordPart,
    pub window: Option<KeyWindow>,
    pub origin: KeyOrigin,
}

/// What decides which partition a key is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyOrigin {
    /// Its bytes, and the partition count of a source's topic.
    Topic { partitions: u32 },
    /// Bytes with a schema's id in them, so no other topic can be relied on to agree.
    Registry,
    /// The query itself, which is free to choose the format.
    Computed,
    /// A subquery, which has chosen the format.
    Settled,
    /// Nothing that can be relied on: a record is wherever it was before it had this key.
    Scattered,
}

impl KeyOrigin {
    /// Whether murmur2 of a key's bytes says which partition it is in.
    pub(crate) fn is_reliable(self) -> bool {
        !matches!(self, Self::Registry | Self::Scattered)
    }
}

impl KeyLayout {
    pub(super) fn of(source: &Source) -> Self {
        let partitions = source.partitions;
        Self {
            part: source.key.internal(),
            window: source.window,
            origin: if source.key.format.uses_registry() && !source.key.columns.is_empty() {
                KeyOrigin::Registry
            } else {
                KeyOrigin::Topic { partitions }
            },
        }
    }

    pub(super) fn scattered(columns: Vec<Field>) -> Self {
        Self {
            origin: KeyOrigin::Scattered,
            ..Self::computed(columns, None)
        }
    }

    pub(super) fn computed(columns: Vec<Field>, window: Option<KeyWindow>) -> Self {
        let format = match Format::Kafka.check(&columns) {
            Ok(()) => Format::Kafka,
            Err(_) => Format::Json,
        };
        Self {
            part: RecordPart::new(columns, format, false),
            window,
            origin: KeyOrigin::Computed,
        }
    }
}

/// Reads a source.
#[derive(Debug, Clone)]
pub(crate) struct Scan {
    pub source: Arc<Source>,
    /// The row's columns, in their natural order.
    pub columns: Vec<Column>,
}

#[derive(Debug)]
pub(crate) struct Shuffle {
    pub key: NewKey,
    /// The places in the row that no later step reads, and which need not cross.
    pub spent: Vec<usize>,
}

#[derive(Debug)]
pub(crate) enum NewKey {
    /// The old one, perhaps in another format.
    Same,
    /// These columns of the old one.
    Reordered(Vec<usize>),
    Computed {
        columns: Vec<Compiled>,
        /// Whether a column may be null, without the whole key being so.
        takes_nulls: bool,
    },
}

#[derive(Debug)]
pub(crate) struct Join {
    pub kind: JoinKind,
    pub method: JoinMethod,
    /// What two rows with one key must pass to be partners. An inner join has a filter instead.
    pub condition: Option<Compiled>,
}

#[derive(Debug)]
pub(crate) enum JoinMethod {
    /// Two streams.
    Within(JoinWindow),
    /// A stream and a table.
    Lookup,
    /// A stream, and a table as it was at the time of each row.
    AsOf(History),
    /// A stream, whose rows give a key of a global table.
    Global(Vec<Compiled>),
    /// Two tables with the same key.
    PrimaryKey,
    /// Two tables, of which the left one's rows give a key of the right.
    ForeignKey(Vec<Compiled>),
}

/// `FOR SYSTEM_TIME AS OF` with its defaults filled in.
#[derive(Debug, Clone, Copy)]
pub(crate) struct History {
    /// `None` keeps every version.
    pub retention_ms: Option<i64>,
    pub grace_ms: Option<i64>,
}

/// `WITHIN` with its defaults filled in.
#[derive(Debug, Clone, Copy)]
pub(crate) struct JoinWindow {
    pub before_ms: i64,
    pub after_ms: i64,
    pub grace_ms: i64,
    /// Whether a row with no partner comes out at once, instead of when its window closes.
    pub is_eager: bool,
}

#[derive(Debug)]
pub(crate) struct PartitionBy {
    pub keys: Vec<Compiled>,
    /// For each, whether it can be computed for a record whose value is null.
    pub from_key_alone: Vec<bool>,
}

/// `GROUP BY` and its window.
///
/// It gives a row of the calls' results, then the window's bounds if there is a window, and then
/// the key's columns if `reads_key`.
#[derive(Debug)]
pub(crate) struct Aggregation {
    /// The grouping expressions, if there is a shuffle.
    pub keys: Vec<Compiled>,
    /// False if the records already have that key.
    pub shuffles: bool,
    /// The calls' arguments, end to end: all of a row that crosses the shuffle.
    pub arguments: Vec<Compiled>,
    pub calls: Vec<AggregateCall>,
    pub window: Option<Window>,
    pub reads_key: bool,
}

impl Aggregation {
    pub(super) fn calls_text(&self) -> String {
        let calls: Vec<&str> = self.calls.iter().map(|call| call.text.as_str()).collect();
        calls.join(", ")
    }

    /// Whether its groups can be aggregated in parts, with no change to their results.
    pub(crate) fn is_exact_in_parts(&self) -> bool {
        !self.keeps_members() && (self.calls.iter()).all(|it| it.function.is_exact_in_parts())
    }

    /// Whether it has a store of its groups' values, besides that of their states.
    pub(crate) fn keeps_members(&self) -> bool {
        self.calls.iter().any(|call| call.members.is_some())
    }
}

pub(crate) struct AggregateCall {
    pub function: Arc<Aggregate>,
    /// Its part of [`Aggregation::arguments`].
    pub arguments: Range<usize>,
    /// Its part of a group's state.
    pub state: Range<usize>,
    pub members: Option<Members>,
    pub text: String,
}

impl fmt::Debug for AggregateCall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// A window with its defaults filled in.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub shape: WindowShape,
    /// Less than the time from one window's start to the next, and not negative.
    pub offset_ms: i64,
    /// A calendar window's. With `None` it is UTC.
    pub zone: Option<ZoneName>,
    pub by_processing_time: bool,
    pub grace_ms: i64,
    /// `None` keeps every window.
    pub retention_ms: Option<i64>,
    pub emit_final: bool,
    /// Whether a final result is lost if its window expires as it closes, as it is in ksqlDB.
    pub loses_expired: bool,
}
