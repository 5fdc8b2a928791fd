//! A trace as it is written: a topology, steps with their outputs, and the stores at the end.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::functions::{Mapper, Predicate, Selector};

/// Every key and value in a trace is a string or null.
pub(super) type Text = Option<String>;

#[derive(Deserialize)]
pub(super) struct Trace {
    #[serde(default)]
    pub(super) compare: Comparison,
    pub(super) topology: Vec<Node>,
    pub(super) steps: Vec<Step>,
    pub(super) stores: BTreeMap<String, Vec<Row>>,
}

#[derive(Deserialize, Default, Clone, Copy, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(super) enum Comparison {
    /// Each key's outputs at each step, with their timestamps and headers.
    #[default]
    Exact,
    /// Only the tables that the outputs leave.
    Final,
}

#[derive(Deserialize)]
pub(super) struct Step {
    #[serde(flatten)]
    pub(super) action: Action,
    pub(super) outputs: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(super) enum Action {
    Send(Event),
    Wait { advance_wall_clock: Millis },
}

/// A record in a topic.
#[derive(Deserialize, Clone, PartialEq)]
pub(super) struct Event {
    #[serde(alias = "sink")]
    pub(super) topic: String,
    pub(super) key: Text,
    pub(super) value: Text,
    pub(super) timestamp: i64,
    #[serde(default)]
    pub(super) headers: Vec<(String, Text)>,
}

/// An entry of a store.
#[derive(Deserialize)]
pub(super) struct Row {
    pub(super) key: String,
    pub(super) value: String,
    pub(super) timestamp: Option<i64>,
}

#[derive(Clone, Copy)]
pub(super) struct Millis(pub(super) Duration);

impl<'de> Deserialize<'de> for Millis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u64::deserialize(deserializer)
            .map(Duration::from_millis)
            .map(Self)
    }
}

#[derive(Deserialize)]
pub(super) struct Node {
    pub(super) id: String,
    pub(super) inputs: Vec<String>,
    pub(super) store: Option<String>,
    /// Makes the store versioned.
    pub(super) history: Option<Millis>,
    #[serde(flatten)]
    pub(super) op: Op,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Op {
    Stream {
        topic: String,
    },
    Table {
        topic: String,
    },
    To {
        topic: String,
    },
    Filter {
        predicate: Predicate,
    },
    FilterNot {
        predicate: Predicate,
    },
    MapValues {
        mapper: Mapper,
    },
    SelectKey {
        selector: Selector,
    },
    Map {
        selector: Selector,
        mapper: Mapper,
    },
    FlatMap,
    FlatMapValues,
    Branch {
        predicates: Vec<Predicate>,
    },
    Merge,
    Repartition,
    ToTable,
    ToStream {
        windowed_key: Option<WindowedKey>,
    },
    TableFilter {
        predicate: Predicate,
    },
    TableFilterNot {
        predicate: Predicate,
    },
    TableMapValues {
        mapper: Mapper,
    },
    Suppress(Suppression),
    Aggregate(Aggregation),
    TableAggregate {
        #[serde(rename = "fn")]
        function: Function,
        group_by: Selector,
    },
    Cogroup {
        window: Option<WindowShape>,
        retention: Option<Millis>,
    },
    StreamJoin {
        r#type: JoinKind,
        before: Millis,
        after: Millis,
        grace: Millis,
    },
    StreamTableJoin {
        r#type: JoinKind,
        grace: Option<Millis>,
    },
    TableJoin {
        r#type: JoinKind,
    },
    ForeignKeyJoin {
        r#type: JoinKind,
        selector: Selector,
    },
    GlobalTable {
        topic: String,
    },
    GlobalJoin {
        r#type: JoinKind,
        selector: Selector,
    },
    Process {
        stream_time_interval: Option<Millis>,
        wall_clock_interval: Option<Millis>,
    },
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "camelCase")]
pub(super) enum WindowedKey {
    Render,
    Strip,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(
    tag = "until",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub(super) enum Suppression {
    WindowCloses,
    TimeLimit {
        limit: Millis,
        max_records: Option<u64>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Aggregation {
    #[serde(rename = "fn")]
    pub(super) function: Function,
    pub(super) group_by: Option<Selector>,
    pub(super) window: Option<WindowShape>,
    pub(super) emit: Option<Emit>,
    pub(super) retention: Option<Millis>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "camelCase")]
pub(super) enum Function {
    Count,
    Reduce,
    Aggregate,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(super) enum Emit {
    Update,
    Final,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(super) enum WindowShape {
    Tumbling {
        size: Millis,
        grace: Millis,
    },
    Hopping {
        size: Millis,
        advance: Millis,
        grace: Millis,
    },
    Sliding {
        size: Millis,
        grace: Millis,
    },
    Session {
        gap: Millis,
        grace: Millis,
    },
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "camelCase")]
pub(super) enum JoinKind {
    Inner,
    Left,
    Outer,
}
