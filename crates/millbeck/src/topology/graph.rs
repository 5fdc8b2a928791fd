//! Nodes, and what each says about itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use millbeck_state::Layout;

use super::Wiring;
use crate::failure::Policies;
use crate::operators::WindowRules;
use crate::stores::StoreSettings;
use crate::subscription::Subscription;
use crate::{Result, StartAt};

pub(crate) type NodeId = usize;

/// The [kinds](Node::kind) that the analysis goes by.
pub(crate) const COMBINER: &str = "combine";
pub(crate) const PROCESSOR: &str = "process";

/// The part of an encoded key that decides its partition.
pub(crate) type PartitioningBytes = dyn Fn(&[u8]) -> &[u8] + Send + Sync;

type Build = dyn Fn(&mut Wiring<'_>) -> Result<()> + Send + Sync;

#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<Node>,
    /// Kept until the graph is built, so that chains of calls need no `?` at each step.
    pub(crate) mistakes: Vec<String>,
}

pub(crate) struct Node {
    pub(crate) kind: &'static str,
    pub(crate) role: Role,
    pub(crate) parents: Vec<NodeId>,
    /// Tables in which it looks up rows, and declared stores that it uses.
    pub(crate) lookups: Vec<NodeId>,
    /// Global stores that it reads. They are in no task of its own.
    pub(crate) globals: Vec<NodeId>,
    /// It needs all records of a key in one task, whichever input they come from.
    pub(crate) copartitions: bool,
    /// It finds its inputs' keys even if murmur2 has not placed them.
    pub(crate) follows_placement: bool,
    /// The name that the user gave it.
    pub(crate) name: Option<String>,
    /// Set if the user sees it as a part of a later node: that node, and what to add to its name.
    pub(crate) part_of: Option<(NodeId, &'static str)>,
    pub(crate) stores: Vec<StoreSpec>,
    pub(crate) store_settings: StoreSettings,
    /// Set if what it emits are a table's changes.
    pub(crate) table: Option<TableKind>,
    /// Whether it wants old values from its parents.
    pub(crate) old_values: Demand,
    /// The ports at which it wants them only if something below wants its own.
    pub(crate) spared_ports: Vec<usize>,
    /// Set if it aggregates in windows.
    pub(crate) windows: Option<WindowRules>,
    /// Set if it is a versioned table or a view of one: how far back its rows can be looked up.
    pub(crate) history_ms: Option<i64>,
    /// It aggregates a table, and so takes old values back out of its rows.
    pub(crate) subtracts: bool,
    /// What decides how its stores or its repartition topic are read, and so may not change between runs.
    pub(crate) facts: BTreeMap<&'static str, String>,
    pub(crate) build: Box<Build>,
}

pub(crate) enum Role {
    Source(SourceSpec),
    Sink {
        topic: Arc<str>,
        marks_time: bool,
    },
    /// Writes a repartition topic, which is named after `owner`.
    ShuffleOut {
        owner: NodeId,
        partitions: Option<u32>,
    },
    /// Reads the topic that its one parent writes.
    ShuffleIn,
    /// Owns the shuffle before one of a node's several inputs, and is named after that node and input.
    Port,
    Stateless,
    /// Adds its kind to the names of all that is below it.
    Stateful,
}

#[derive(Clone)]
pub(crate) struct SourceSpec {
    /// The topic, or a name for all of them.
    pub(crate) topic: Arc<str>,
    pub(crate) subscription: Subscription,
    pub(crate) policies: Policies,
    pub(crate) is_table: bool,
    pub(crate) is_preloaded: bool,
    pub(crate) start_at: Option<StartAt>,
    /// The applications whose time marks it follows.
    pub(crate) writers: Vec<Arc<str>>,
    pub(crate) partitioning_bytes: Arc<PartitioningBytes>,
}

#[derive(Clone, Copy)]
pub(crate) struct StoreSpec {
    /// Tells a node's stores apart.
    pub(crate) suffix: &'static str,
    pub(crate) layout: Layout,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TableKind {
    Stored,
    /// Has a store only if something below needs one.
    StoredOnDemand,
    /// Computed from its parent whenever it is looked up.
    View,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Demand {
    No,
    /// Only if that needs no further store.
    IfStored,
    Yes,
}

impl Node {
    pub(crate) fn new(
        kind: &'static str,
        role: Role,
        parents: Vec<NodeId>,
        build: impl Fn(&mut Wiring<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            kind,
            role,
            parents,
            lookups: Vec::new(),
            globals: Vec::new(),
            copartitions: false,
            follows_placement: false,
            name: None,
            part_of: None,
            stores: Vec::new(),
            store_settings: StoreSettings::default(),
            table: None,
            old_values: Demand::No,
            spared_ports: Vec::new(),
            windows: None,
            history_ms: None,
            subtracts: false,
            facts: BTreeMap::new(),
            build: Box::new(build),
        }
    }

    /// Makes it a table that is kept in its first store.
    pub(crate) fn storing(mut self, kind: TableKind, layout: Layout) -> Self {
        self.table = Some(kind);
        self.stores.push(StoreSpec { suffix: "", layout });
        self
    }

    pub(crate) fn reads_topic(&self) -> bool {
        matches!(self.role, Role::Source(_) | Role::ShuffleIn)
    }

    /// The nodes that must be in the same task.
    pub(crate) fn neighbours(&self) -> impl Iterator<Item = NodeId> {
        self.parents
            .iter()
            .chain(&self.lookups)
            .copied()
            .filter(|_| !self.reads_topic())
    }
}
